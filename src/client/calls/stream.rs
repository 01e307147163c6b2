//! What the notes of one origin have set up for its messages: names, parts, and marks.

use std::borrow::Cow;

use crate::client::{Delivery, DeliveryTag, Event};
use crate::destination::{Destination, DestinationKind};
use crate::message::envelope::Envelope;
use crate::message::{Message, RawMessage};
use crate::wire::codec::Malformed;
use crate::wire::joining::Assembler;

/// Far more topics than a broker holds, so that a bad alias cannot make the table huge.
const MAX_ALIASES: usize = 1 << 26;

#[derive(Debug, Default)]
pub struct Stream {
    names: Vec<Option<Destination>>,
    pub assembler: Assembler,
    /// The tag of the latest message that notes came before, and what they said.
    noted: Option<(u64, Notes)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Notes {
    pub count: u32,
    pub is_snapshot: bool,
}

impl Stream {
    #[inline(always)]
    fn notes(&self, tag: DeliveryTag) -> Notes {
        match self.noted {
            Some((number, notes)) if number == tag.number => notes,
            _ => Notes { count: 1, is_snapshot: false },
        }
    }

    /// Notes something about the message that will have `tag`.
    pub fn note(&mut self, tag: DeliveryTag, change: impl FnOnce(&mut Notes)) {
        let mut notes = self.notes(tag);
        change(&mut notes);
        self.noted = Some((tag.number, notes));
    }

    pub fn deliver<'a>(
        &'a self,
        alias: u32,
        bytes: &'a [u8],
        tag: DeliveryTag,
    ) -> Result<Delivery<'a>, Malformed> {
        Ok(self.delivery(self.destination(alias)?, Envelope::read(bytes)?, tag))
    }

    /// Builds a message's event in the very call of `handle`. An event is too large to be moved in
    /// registers, and one that came back in a `Result` would be copied several times.
    #[inline(always)]
    pub fn hand_over(
        &self,
        alias: u32,
        bytes: &[u8],
        tag: DeliveryTag,
        handle: &mut (impl FnMut(Event<'_>) + ?Sized),
    ) -> Result<(), Malformed> {
        let (destination, envelope) = (self.destination(alias)?, Envelope::read(bytes)?);
        if envelope.is_deflated() {
            return self.hand_over_deflated(alias, bytes, tag, &mut |event| handle(event));
        }
        handle(Event::Message(self.delivery(destination, envelope, tag)));
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn hand_over_deflated(
        &self,
        alias: u32,
        bytes: &[u8],
        tag: DeliveryTag,
        handle: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Malformed> {
        self.deliver(alias, bytes, tag).map(Event::inflating).map(handle)
    }

    #[inline(always)]
    fn destination(&self, alias: u32) -> Result<&Destination, Malformed> {
        let name = self.names.get(alias as usize).and_then(Option::as_ref);
        name.ok_or(Malformed("a message has an undefined alias"))
    }

    #[inline(always)]
    fn delivery<'a>(
        &self,
        destination: &'a Destination,
        envelope: Envelope<'a>,
        tag: DeliveryTag,
    ) -> Delivery<'a> {
        let Notes { count, is_snapshot } = self.notes(tag);
        let (message, destination) = (Message::of(envelope), Cow::Borrowed(destination));
        Delivery { message, destination, tag, count, is_snapshot }
    }

    pub fn define(
        &mut self,
        alias: u32,
        kind: DestinationKind,
        name: &str,
    ) -> Result<(), Malformed> {
        let index = alias as usize;
        if index >= MAX_ALIASES {
            return Err(Malformed("an alias is out of range"));
        }
        self.names.resize(self.names.len().max(index + 1), None);
        self.names[index] =
            Some(Destination::new(kind, name).map_err(|_| Malformed("a name is not valid"))?);
        Ok(())
    }
}
