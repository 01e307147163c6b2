//! The receiving half of a consumer: its credit, the decoding of its deliveries, and their order.

use std::collections::{BTreeMap, VecDeque};

use ringcast::message::RawMessage;
use ringcast::wire::codec::Reader;
use ringcast::wire::joining::Assembler;
use ringcast::wire::record::Record;
use ringcast::{Message, MessageId};

use super::book::{Book, Role};
use super::places::{Keeper, UNDELIVERED};
use crate::network::Micros;

#[derive(Default)]
pub struct Inbox {
    /// Its holder's number in the book, and its visit's there.
    pub seat: (usize, usize),
    /// When each unused credit for a message was given.
    pub credits: VecDeque<Micros>,
    /// With their delivery counts.
    pub unread: VecDeque<(MessageId, u32)>,
    pub received: u64,
    pub read: u64,
    /// Whether the broker has been asked to take back what is on its way.
    pub is_dropping: bool,
    assembler: Assembler,
    count: Option<u32>,
    is_last_value: bool,
    /// The newest message of each sender, priority and, where that matters, key.
    newest: BTreeMap<(u64, u8, u8), MessageId>,
}

impl Inbox {
    pub fn new(seat: (usize, usize)) -> Self {
        Self { seat, ..Self::default() }
    }

    /// Returns whether a RECOVER has been answered.
    pub fn decode(&mut self, records: &[u8], book: &mut Book, now: Micros) -> bool {
        let (mut reader, mut has_restarted) = (Reader::new(records), false);
        while !reader.is_empty() {
            match Record::read(&mut reader).unwrap() {
                Record::Message { bytes, .. } => self.receive(bytes, book, now),
                Record::Part(part) => {
                    if let Some(bytes) = self.assembler.push(part).unwrap() {
                        self.receive(&bytes, book, now);
                    }
                }
                Record::Gap { messages } => {
                    book.holders[self.seat.0].visits[self.seat.1].missed += messages
                }
                Record::Redelivery { count } => self.count = Some(count),
                Record::LastValue => self.is_last_value = true,
                Record::Restart => {
                    assert!(self.is_dropping, "nothing asked for a RESTART");
                    (self.is_dropping, self.read, has_restarted) = (false, self.received, true);
                    self.newest.clear();
                }
                Record::Name { .. } | Record::Forget { .. } | Record::Unknown => {}
            }
        }
        has_restarted
    }

    fn receive(&mut self, bytes: &[u8], book: &mut Book, now: Micros) {
        let (message, count) = (Message::decode(bytes).unwrap(), self.count.take().unwrap_or(1));
        let (id, is_last_value) = (message.id().unwrap(), std::mem::take(&mut self.is_last_value));
        let granted_at = self.credits.pop_front().expect("a delivery exceeds the message credit");
        self.received += 1;
        if self.is_dropping || book.holders[self.seat.0].visits[self.seat.1].has_left() {
            return;
        }
        book.check_delivery(self.seat, &message, granted_at, now);
        if book.holders[self.seat.0].place.name == UNDELIVERED.name {
            let origin = message.undelivered_origin().expect("it has its origin");
            let reason = message.undelivered_reason().expect("it has its reason");
            book.undelivered.push((id, origin.name().into(), reason.into()));
        } else if count == 1 && !is_last_value {
            self.check_order(id, book, now);
        }
        let visit = &mut book.holders[self.seat.0].visits[self.seat.1];
        assert!(!is_last_value || visit.received.is_empty(), "a snapshot follows its stream");
        if is_last_value { &mut visit.snapshot } else { &mut visit.received }.push(id);
        self.unread.push_back((id, count));
    }

    /// A message may follow a later one if it was delayed, or another consumer gave it back unread.
    fn check_order(&mut self, id: MessageId, book: &Book, now: Micros) {
        let (letter, holder) = (book.letter(id), &book.holders[self.seat.0]);
        let visit = &holder.visits[self.seat.1];
        if letter.due_ms.is_some() {
            return;
        }
        // A conflated message takes the place of the one that it replaces.
        let key = if holder.place.has("conflate") { letter.key } else { 0 };
        // A bridge's target has streams from its own senders, and from those of the source.
        let stream = (id.producer() << 1) + u64::from(letter.place.name != holder.place.name);
        let newest = self.newest.entry((stream, letter.priority, key)).or_insert(id);
        let since = book.letter(*newest).sent_at.max(visit.asked_at);
        let may_have_returned = holder.keeper != Keeper::Live
            && visit.role != Role::Sweeper
            && holder.returns.iter().any(|&(start, end)| start <= now && end >= since);
        let name = &holder.destination;
        assert!(id >= *newest || may_have_returned, "{name} gave {id} after {newest}");
        *newest = id.max(*newest);
    }
}
