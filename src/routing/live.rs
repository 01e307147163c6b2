//! Publishes the peer's topic messages that are not PERSISTENT. Quotes come this way. Both ends
//! number topics as they first meet them, so most records are only looked at, and pass in one piece.

use std::collections::VecDeque;

use super::desk::Desk;
use super::frames::{Frame, LIVE_STREAM, STREAM_WINDOW_BYTES};
use super::terms::{Filter, Terms};
use super::unpacking::{Credit, Joined, Joiner, undefined_alias};
use crate::broker::Denial;
use crate::destination::{Destination, DestinationKind, is_system};
use crate::message::envelope::{Envelope, HAS_HEADERS};
use crate::random::random_u64;
use crate::wire::codec::Reader;
use crate::wire::record::{Record, read_message, write_message};
use crate::wire::refusals::{over_limit, violation};
use crate::wire::{ClientFrame, MAX_ALIASES, Refusal};

pub const PRODUCER: u32 = 0;
/// The rest are for the other streams' producers.
const MAX_TOPICS: usize = MAX_ALIASES - 65_536;
/// A PUBLISH frame is ended once it has this much.
const FRAME_BYTES: usize = 64 * 1024;

#[derive(Debug, Default)]
pub struct Live {
    /// By the peer's alias.
    topics: Vec<Option<Topic>>,
    /// The same, for those whose messages need no look.
    open_aliases: Vec<Option<u32>>,
    /// How many aliases the producer has.
    aliases: u32,
    batches: VecDeque<Vec<u8>>,
    unread_bytes: usize,
    credit: Credit,
    joiner: Joiner,
    pub pauses: usize,
    /// Those of the next PUBLISH frame, with the sequence numbers that they span.
    records: Vec<u8>,
    first_sequence: u64,
    next_sequence: u64,
}

#[derive(Debug)]
struct Topic {
    destination: Destination,
    filter: Option<Filter>,
    /// The producer's, from the first time that it was admitted.
    alias: Option<u32>,
}

impl Live {
    pub fn open(desk: &mut Desk) -> Self {
        let (producer, id) = (PRODUCER, random_u64());
        desk.own.send(&ClientFrame::OpenProducer { producer, id, transaction: 0 });
        Self::default()
    }

    pub fn receive(&mut self, records: &[u8], desk: &mut Desk) -> Result<(), Refusal> {
        self.credit.spend(records.len())?;
        if self.batches.is_empty() && self.may_publish(desk) {
            return self.publish(records, desk);
        } else if !records.is_empty() {
            self.unread_bytes += records.len();
            self.batches.push_back(records.into());
        }
        Ok(())
    }

    /// Credit goes back in large steps, so that a lone quote draws no reply, and at each tick.
    pub fn advance(&mut self, is_tick: bool, desk: &mut Desk) -> Result<(), Refusal> {
        while self.may_publish(desk)
            && let Some(records) = self.batches.pop_front()
        {
            self.unread_bytes -= records.len();
            self.publish(&records, desk)?;
        }
        let bytes = self.credit.owed(self.unread_bytes);
        if bytes >= if is_tick { 1 } else { STREAM_WINDOW_BYTES / 4 } {
            self.credit.grant(bytes);
            Frame::Grant { stream: LIVE_STREAM, bytes, settled: 0 }.write(&mut desk.to_peer);
        }
        Ok(())
    }

    /// The terms have changed.
    pub fn revise(&mut self, desk: &mut Desk) {
        for index in 0..self.topics.len() {
            self.judge(index, &mut desk.terms);
            self.flush_if_full(desk);
        }
        self.flush(desk);
    }

    fn may_publish(&self, desk: &Desk) -> bool {
        self.pauses == 0 && desk.own.is_clear()
    }

    fn publish(&mut self, records: &[u8], desk: &mut Desk) -> Result<(), Refusal> {
        let (mut records, before) = (Reader::new(records), self.next_sequence);
        while !records.is_empty() {
            if self.pass_unchanged(&mut records, desk)? {
                continue;
            }
            match read_message(&mut records)? {
                Some((theirs, bytes)) => self.rewrite(theirs, bytes, desk)?,
                None => self.note(Record::read(&mut records)?, desk)?,
            }
        }
        self.flush(desk);
        desk.terms.peer.count_received(self.next_sequence - before);
        Ok(())
    }

    /// Passes on up to a frame of the messages that need no look, and have the same alias here.
    /// Returns whether there were any.
    fn pass_unchanged(
        &mut self,
        records: &mut Reader<'_>,
        desk: &mut Desk,
    ) -> Result<bool, Refusal> {
        let (all, mut ahead) = (records.rest(), *records);
        while all.len() - records.rest().len() < FRAME_BYTES
            && let Some((alias, bytes)) = read_message(&mut ahead)?
            && self.open_alias(alias, bytes) == Some(alias)
        {
            *records = ahead;
            self.next_sequence += 1;
        }
        let run = &all[..all.len() - records.rest().len()];
        if self.records.is_empty() && (records.is_empty() || run.len() >= FRAME_BYTES) {
            desk.own.publish(PRODUCER, self.first_sequence, run);
            self.first_sequence = self.next_sequence;
        } else if !run.is_empty() {
            self.records.extend_from_slice(run);
            self.flush_if_full(desk);
        }
        Ok(!run.is_empty())
    }

    fn rewrite(&mut self, theirs: u32, message: &[u8], desk: &mut Desk) -> Result<(), Refusal> {
        let alias = match self.open_alias(theirs, message) {
            None => self.examine(theirs, message, desk)?,
            open => open,
        };
        if let Some(alias) = alias {
            write_message(&mut self.records, alias, message);
            self.next_sequence += 1;
            self.flush_if_full(desk);
        }
        Ok(())
    }

    /// The producer's alias for a message that needs no look.
    #[inline]
    fn open_alias(&self, theirs: u32, message: &[u8]) -> Option<u32> {
        self.open_aliases.get(theirs as usize)?.filter(|_| message[0] & HAS_HEADERS == 0)
    }

    /// The producer's alias for a message, if that may come in.
    fn examine(
        &mut self,
        theirs: u32,
        message: &[u8],
        desk: &mut Desk,
    ) -> Result<Option<u32>, Refusal> {
        let topic = self.topics.get(theirs as usize).and_then(Option::as_ref);
        let (topic, message) = (topic.ok_or_else(undefined_alias)?, Envelope::read(message)?);
        let Some(filter) = &topic.filter else {
            desk.terms.peer.count_dropped(1);
            return Ok(None);
        };
        let alias = topic.alias.filter(|_| filter.admits(&message));
        Ok(alias.inspect(|_| desk.stand_ins.prepare_for(&message, &mut desk.own)))
    }

    fn note(&mut self, note: Record<'_>, desk: &mut Desk) -> Result<(), Refusal> {
        match note {
            Record::Name { alias, .. } if alias as usize >= MAX_TOPICS => {
                return Err(over_limit(format_args!(
                    "a route carries {MAX_TOPICS} topics at most"
                )));
            }
            Record::Name { alias, kind: DestinationKind::Topic, name } if !is_system(name) => {
                let (index, destination) = (alias as usize, Destination::topic(name)?);
                let length = self.topics.len().max(index + 1);
                self.topics.resize_with(length, || None);
                self.open_aliases.resize(length, None);
                let alias = self.topics[index].take().and_then(|topic| topic.alias);
                if let Some(alias) = alias {
                    Record::Name { alias, kind: destination.kind(), name }.write(&mut self.records);
                }
                self.topics[index] = Some(Topic { destination, filter: None, alias });
                self.judge(index, &mut desk.terms);
                self.flush_if_full(desk);
            }
            Record::Name { .. } => return Err(violation("the live stream is only for topics")),
            Record::Part(part) => match self.joiner.push(part, desk.terms.longest_message())? {
                Joined::Unfinished => {}
                Joined::Whole(whole) => {
                    if let Some(alias) = self.examine(part.alias, &whole, desk)? {
                        self.flush(desk);
                        desk.own.publish_one(PRODUCER, self.next_sequence, alias, &whole);
                        self.next_sequence += 1;
                        self.first_sequence = self.next_sequence;
                    }
                }
                Joined::Skipped => {
                    let topic = self.topics.get(part.alias as usize).and_then(Option::as_ref);
                    let topic = &topic.ok_or_else(undefined_alias)?.destination;
                    desk.terms.note_dropped(1, topic, Denial::TooLarge.reason());
                }
            },
            Record::Gap { messages } => {
                desk.terms.peer.note_dropped(messages, "the route has fallen behind")
            }
            _ => {}
        }
        Ok(())
    }

    fn judge(&mut self, index: usize, terms: &mut Terms) {
        let Some(topic) = &mut self.topics[index] else { return };
        topic.filter = terms.admit(&topic.destination);
        if topic.filter.is_some() && topic.alias.is_none() {
            let (alias, name) = (self.aliases, topic.destination.name());
            Record::Name { alias, kind: DestinationKind::Topic, name }.write(&mut self.records);
            (topic.alias, self.aliases) = (Some(alias), alias + 1);
        }
        let is_open = topic.filter.as_ref().is_some_and(Filter::is_open);
        self.open_aliases[index] = topic.alias.filter(|_| is_open);
    }

    #[inline]
    fn flush_if_full(&mut self, desk: &mut Desk) {
        if self.records.len() >= FRAME_BYTES {
            self.flush(desk);
        }
    }

    fn flush(&mut self, desk: &mut Desk) {
        if !self.records.is_empty() {
            desk.own.publish(PRODUCER, self.first_sequence, &self.records);
            self.records.clear();
            self.first_sequence = self.next_sequence;
        }
    }
}
