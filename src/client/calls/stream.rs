//! What the notes of one origin have set up for its messages: names, parts, and marks.

use std::borrow::Cow;

use crate::client::{Delivery, DeliveryTag, Event};
use crate::destination::{Destination, DestinationKind};
use crate::message::{Message, RawMessage};
use crate::wire::codec::Malformed;
use crate::wire::record::Assembler;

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

    #[inline(always)]
    pub fn deliver<'a>(
        &'a self,
        alias: u32,
        bytes: &'a [u8],
        tag: DeliveryTag,
    ) -> Result<Delivery<'a>, Malformed> {
        let Some(Some(destination)) = self.names.get(alias as usize) else {
            return Err(Malformed("a message has an undefined alias"));
        };
        let Notes { count, is_snapshot } = self.notes(tag);
        let (message, destination) = (Message::decode(bytes)?, Cow::Borrowed(destination));
        Ok(Delivery { message, destination, tag, count, is_snapshot })
    }

    /// Decodes a compressed message afresh, so that plain ones can stay in registers.
    #[cold]
    #[inline(never)]
    pub fn deliver_deflated<'a>(
        &'a self,
        alias: u32,
        bytes: &'a [u8],
        tag: DeliveryTag,
    ) -> Result<Event<'a>, Malformed> {
        self.deliver(alias, bytes, tag).map(Event::inflating)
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
