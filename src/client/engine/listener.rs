//! How multicast reaches one consumer's inbox. A channel carries everything, so the selector and
//! noLocal are applied here, and what comes while a snapshot is open is held back.

use std::ops::Range;

use slab::Slab;

use super::hold::{Hold, Move, Released};
use super::inbox::{Inbox, Mark, Origin};
use crate::destination::Destination;
use crate::message::envelope::Envelope;
use crate::message::header::Header;
use crate::selector::Selector;
use crate::wire::ClientFrame;
use crate::wire::record::{self, MAX_WHOLE_BYTES, Part, Record};

/// What a consumer may hold unread before it misses multicast, for which there is no credit.
const MAX_INBOX_BYTES: usize = 64 << 20;

/// Which messages a consumer wants of those that match its pattern.
#[derive(Debug, Default)]
pub struct Filter {
    pub selector: Option<Selector>,
    /// With noLocal: the mark on its connection's own messages.
    pub own_mark: Option<u64>,
}

impl Filter {
    fn passes_all(&self) -> bool {
        self.selector.is_none() && self.own_mark.is_none()
    }

    fn passes(&self, message: &[u8]) -> bool {
        // The reader reports a malformed message, as it does without a filter.
        let Ok(envelope) = Envelope::read(message) else { return true };
        let is_marked = |mark: u64| envelope.header(Header::Publisher) == Some(&mark.to_le_bytes());
        !self.own_mark.is_some_and(is_marked)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(&envelope, 1))
    }
}

#[derive(Debug)]
pub struct Listener {
    pub inbox: Inbox,
    /// While the inbox has less than this, messages go straight in. It is 0 with a filter or a
    /// hold, so that the others make one comparison for all three.
    direct_bytes: usize,
    missed: u64,
    aliases: Slab<()>,
    filter: Filter,
    hold: Option<Box<Hold>>,
}

impl Listener {
    pub fn new(filter: Filter) -> Self {
        let (inbox, aliases) = Default::default();
        let mut listener = Self { inbox, direct_bytes: 0, missed: 0, aliases, filter, hold: None };
        listener.replace_hold(None);
        listener
    }

    fn replace_hold(&mut self, hold: Option<Box<Hold>>) -> Option<Box<Hold>> {
        let is_direct = hold.is_none() && self.filter.passes_all();
        self.direct_bytes = if is_direct { MAX_INBOX_BYTES } else { 0 };
        std::mem::replace(&mut self.hold, hold)
    }

    pub fn hold(&mut self) -> Option<&mut Hold> {
        self.hold.as_deref_mut()
    }

    /// Forgets a lost broker's channels. What is in the inbox stays.
    pub fn restart(&mut self, wants_snapshot: bool) {
        self.report_gap();
        self.aliases.clear();
        self.replace_hold(wants_snapshot.then(Box::default));
    }

    pub fn change_own_mark(&mut self, mark: u64) {
        self.filter.own_mark = self.filter.own_mark.and(Some(mark));
    }

    /// A snapshot is being asked for.
    pub fn begin_hold(&mut self) {
        self.report_gap();
        self.replace_hold(Some(Box::default()));
    }

    /// The broker's END has come: marks it, and lets what was held follow. Returns each channel's
    /// cut, since the stream may not have reached it yet.
    pub fn end(&mut self, consumer: u32, out: &mut Vec<u8>) -> Vec<(u32, u64)> {
        self.inbox.mark(Mark::End);
        let Some(hold) = self.replace_hold(None) else { return Vec::new() };
        let cuts = hold.cuts();
        hold.release(|released| match released {
            Released::Name { alias, topic } => self.write_name(alias, topic),
            Released::Message { alias, bytes } => self.admit(alias, bytes),
            Released::Gap { messages } => self.missed = self.missed.saturating_add(messages),
            Released::Move(to_tcp) => self.move_to_tcp(consumer, to_tcp, out),
        });
        cuts
    }

    /// A new alias for a multicast topic, announced in the inbox.
    pub fn name_topic(&mut self, topic: &Destination) -> u32 {
        let alias = self.aliases.insert(()) as u32;
        match self.hold() {
            Some(hold) => hold.push_name(alias, topic),
            None => self.write_name(alias, topic),
        }
        alias
    }

    fn write_name(&mut self, alias: u32, topic: &Destination) {
        Record::Name { alias, kind: topic.kind(), name: topic.name() }
            .write(self.inbox.records_from(Origin::Multicast));
    }

    pub fn forget_topic(&mut self, alias: u32) {
        self.aliases.remove(alias as usize);
    }

    #[inline(always)]
    pub fn push(&mut self, channel: u32, sequence: u64, alias: u32, message: &[u8]) {
        if self.inbox.records.len() >= self.direct_bytes {
            return self.sift(channel, sequence, alias, message);
        }
        self.write_message(alias, message);
    }

    #[cold]
    fn sift(&mut self, channel: u32, sequence: u64, alias: u32, message: &[u8]) {
        if self.filter.passes(message) {
            match self.hold() {
                Some(hold) => hold.push_message(channel, sequence, alias, message),
                None => self.admit(alias, message),
            }
        }
    }

    fn admit(&mut self, alias: u32, message: &[u8]) {
        if self.inbox.records.len() >= MAX_INBOX_BYTES {
            self.missed = self.missed.saturating_add(1);
        } else {
            self.write_message(alias, message);
        }
    }

    #[inline(always)]
    fn write_message(&mut self, alias: u32, message: &[u8]) {
        self.report_gap();
        let records = self.inbox.records_from(Origin::Multicast);
        if message.len() <= MAX_WHOLE_BYTES {
            record::write_message(records, alias, message);
        } else {
            let offsets = (0..message.len()).step_by(MAX_WHOLE_BYTES);
            offsets
                .for_each(|offset| Record::Part(Part::of(alias, message, offset)).write(records));
        }
    }

    /// Notes that these messages of a channel will never come.
    pub fn miss(&mut self, channel: u32, sequences: Range<u64>) {
        match self.hold() {
            _ if sequences.is_empty() => {}
            Some(hold) => hold.push_gap(channel, sequences),
            None => self.missed = self.missed.saturating_add(sequences.end - sequences.start),
        }
    }

    #[inline(always)]
    pub fn report_gap(&mut self) {
        if self.missed > 0 {
            Record::Gap { messages: std::mem::take(&mut self.missed) }
                .write(self.inbox.records_from(Origin::Multicast));
        }
    }

    /// Asks for a channel's messages by TCP, and tells the application. With a snapshot open, that
    /// waits until its cut is known.
    pub fn move_to_tcp(&mut self, consumer: u32, to_tcp: Move, out: &mut Vec<u8>) {
        if let Some(hold) = self.hold() {
            return hold.push_move(to_tcp);
        }
        let Move { channel, sequence, fallback } = to_tcp;
        self.report_gap();
        self.inbox.mark(Mark::Fallback(fallback.into()));
        ClientFrame::MoveToTcp { consumer, channel, sequence }.write(out);
    }
}
