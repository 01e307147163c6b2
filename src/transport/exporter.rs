//! A transport's consumers at the broker, one for each entry with `export`. They take whatever
//! comes at once, so that no publisher waits for them. A consumer's number is its requests' too.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::backlog::{Backlog, Parcel};
use super::coverage::{Coverage, Difference};
use super::mapping;
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::peers::Peer;
use crate::wire::codec::Reader;
use crate::wire::record::Record;
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Refusal, Subscribe};

pub struct Exporter {
    transport: String,
    peer: Arc<Peer>,
    coverage: Coverage,
    consumers: HashMap<u32, Consumer>,
    unanswered: usize,
    /// The patterns that the broker has refused in this round of alignments.
    refused: HashSet<Pattern>,
    /// Whether the broker has ended a consumer, which may still be wanted.
    pub has_cancelled: bool,
}

struct Consumer {
    pattern: Pattern,
    aliases: HashMap<u32, Destination>,
    /// The parts so far of a long message.
    partial: Vec<u8>,
}

impl Exporter {
    pub fn new(transport: &str, peer: Arc<Peer>) -> Self {
        let (coverage, consumers, refused) = Default::default();
        let transport = transport.into();
        Self { transport, peer, coverage, consumers, unanswered: 0, refused, has_cancelled: false }
    }

    pub fn is_answered(&self) -> bool {
        self.unanswered == 0
    }

    /// Has the next alignment try the refused patterns again.
    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    /// Only while every request is answered, since it uses their numbers again.
    pub fn align(&mut self, mut wanted: Vec<Pattern>, out: &mut Vec<u8>) {
        wanted.retain(|pattern| !self.refused.contains(pattern));
        let Difference { added, removed } = self.coverage.align(&wanted);
        for (number, pattern) in added {
            let subscribe = Subscribe {
                request: number,
                consumer: number,
                no_acknowledge: true,
                ..Subscribe::new(DestinationKind::Topic, pattern.as_str())
            };
            ClientFrame::Subscribe(subscribe).write(out);
            self.unanswered += 1;
            let (aliases, partial) = Default::default();
            self.consumers.insert(number, Consumer { pattern, aliases, partial });
        }
        removed.into_iter().for_each(|number| self.unsubscribe(number, out));
    }

    pub fn take(
        &mut self,
        frame: BrokerFrame<'_>,
        outbox: &mut Backlog,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        match frame {
            BrokerFrame::Subscribed { request: consumer, window_bytes: bytes, .. } => {
                self.unanswered -= 1;
                ClientFrame::Credit { consumer, messages: 0, bytes }.write(out);
            }
            BrokerFrame::Done { .. } => self.unanswered -= 1,
            BrokerFrame::Failed { request, refusal } => {
                self.unanswered -= 1;
                if let Some(Consumer { pattern, .. }) = self.consumers.remove(&request) {
                    let name = &self.transport;
                    tracing::warn!("transport {name:?} cannot export {pattern}: {refusal}");
                    self.coverage.remove(&pattern);
                    self.refused.insert(pattern);
                }
            }
            BrokerFrame::Cancel { consumer, refusal } => {
                if let Some(Consumer { pattern, .. }) = self.consumers.get(&consumer) {
                    self.coverage.remove(pattern);
                    // A deleted topic takes its entry with it.
                    self.has_cancelled |= refusal.code() != ErrorCode::NO_SUCH_DESTINATION;
                    self.unsubscribe(consumer, out);
                }
            }
            BrokerFrame::Deliver { consumer, records }
                if self.consumers.contains_key(&consumer) =>
            {
                let bytes = records.len() as u32;
                ClientFrame::Credit { consumer, messages: 0, bytes }.write(out);
                self.take_records(consumer, records, outbox)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn unsubscribe(&mut self, number: u32, out: &mut Vec<u8>) {
        ClientFrame::Unsubscribe { request: number, consumer: number, read: 0 }.write(out);
        self.unanswered += 1;
        self.consumers.remove(&number);
    }

    fn take_records(
        &mut self,
        number: u32,
        records: &[u8],
        outbox: &mut Backlog,
    ) -> Result<(), Refusal> {
        let Some(Consumer { aliases, partial, .. }) = self.consumers.get_mut(&number) else {
            return Ok(());
        };
        let mut reader = Reader::new(records);
        while !reader.is_empty() {
            let (alias, piece, length) = match Record::read(&mut reader)? {
                Record::Message { alias, bytes } => (alias, bytes, bytes.len()),
                Record::Part(part) if part.is_last() => (part.alias, part.bytes, part.total as _),
                Record::Part(part) if part.total as usize <= outbox.room.max_bytes => {
                    partial.extend_from_slice(part.bytes);
                    continue;
                }
                Record::Name { alias, kind, name } => {
                    aliases.insert(alias, Destination::new(kind, name)?);
                    continue;
                }
                Record::Gap { messages } => {
                    self.peer.note_dropped(messages, "the transport lags behind its topics");
                    continue;
                }
                _ => continue,
            };
            let mut bytes = std::mem::take(partial);
            let is_answerable = |it: &&Destination| self.coverage.is_answerable(number, it.name());
            let Some(destination) = aliases.get(&alias).filter(is_answerable) else { continue };
            bytes.extend_from_slice(piece);
            if bytes.len() < length {
                outbox.room.refuse_oversized(destination, length);
            } else if !mapping::has_crossed(&bytes, &self.transport) {
                outbox.push(Parcel { destination: destination.clone(), bytes });
            }
        }
        Ok(())
    }
}
