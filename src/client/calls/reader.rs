//! Turns a consumer's inbox into events. It runs on the application's thread, without the
//! connection's lock, and allocates only for a new name or a long message.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::client::engine::{Inbox, Mark, Origin, Progress};
use crate::client::{Delivery, Event, Gap, Tag};
use crate::destination::Destination;
use crate::message::Message;
use crate::wire::codec::{self, Malformed};
use crate::wire::record::{Assembler, Record};

/// Far more topics than a broker holds, so that a bad alias cannot make the table huge.
const MAX_ALIASES: usize = 1 << 26;

#[derive(Debug)]
pub struct Reader {
    pub inbox: Inbox,
    /// The offset of the first unread record.
    pub position: usize,
    origin: Origin,
    tcp: Stream,
    multicast: Stream,
    pub progress: Arc<Progress>,
    /// The tag of the next delivery.
    pub next_tag: Tag,
    pub bytes_read: u64,
}

/// What the records of one origin have set up.
#[derive(Debug, Default)]
struct Stream {
    names: Vec<Option<Destination>>,
    assembler: Assembler,
    /// The delivery count of the next message, if it is not the first.
    redelivery: Option<u32>,
}

impl Reader {
    pub fn new() -> Self {
        static CONSUMERS: AtomicU64 = AtomicU64::new(0);
        Self {
            inbox: Inbox::default(),
            position: 0,
            origin: Origin::default(),
            tcp: Stream::default(),
            multicast: Stream::default(),
            progress: Arc::default(),
            next_tag: Tag { consumer: CONSUMERS.fetch_add(1, Ordering::Relaxed), number: 0 },
            bytes_read: 0,
        }
    }

    /// Hands up to `max` events to `handle`, and returns how many.
    #[inline(always)]
    pub fn read(
        &mut self,
        max: usize,
        handle: &mut impl FnMut(Event<'_>),
    ) -> Result<usize, Malformed> {
        let mut events = 0;
        while events < max {
            let end =
                self.inbox.marks.front().map_or(self.inbox.records.len(), |&(offset, _)| offset);
            if self.position < end {
                events += self.read_records(end, max - events, handle)?;
                continue;
            }
            match self.inbox.marks.pop_front() {
                Some((_, Mark::Origin(origin))) => self.origin = origin,
                Some((_, Mark::Fallback(fallback))) => {
                    handle(Event::MovedToTcp(*fallback));
                    events += 1;
                }
                None => break,
            }
        }
        Ok(events)
    }

    #[inline(always)]
    fn read_records(
        &mut self,
        end: usize,
        max: usize,
        handle: &mut impl FnMut(Event<'_>),
    ) -> Result<usize, Malformed> {
        let uses_credit = self.origin == Origin::Tcp;
        let stream = if uses_credit { &mut self.tcp } else { &mut self.multicast };
        let mut records = codec::Reader::new(&self.inbox.records[self.position..end]);
        let mut events = 0;
        while events < max && !records.is_empty() {
            let record = Record::read(&mut records)?;
            // Progress is stored first, so that it is right even if `handle` unwinds.
            let length = end - records.rest().len() - self.position;
            self.position += length;
            if uses_credit {
                self.bytes_read += length as u64;
                self.progress.bytes.store(self.bytes_read, Ordering::Relaxed);
            }
            let long;
            let (alias, bytes) = match record {
                Record::Message { alias, bytes } => (alias, bytes),
                Record::Part(part) => {
                    let Some(whole) = stream.assembler.push(part)? else { continue };
                    long = whole;
                    (part.alias, long.as_slice())
                }
                Record::Gap { messages } => {
                    handle(Event::Gap(Gap { messages }));
                    events += 1;
                    continue;
                }
                note => {
                    stream.handle_note(note)?;
                    continue;
                }
            };
            let Some(Some(destination)) = stream.names.get(alias as usize) else {
                return Err(Malformed("a message has an undefined alias"));
            };
            let (message, tag) = (Message::decode(bytes)?, self.next_tag);
            self.next_tag.number += 1;
            self.progress.messages.store(self.next_tag.number, Ordering::Relaxed);
            let count = stream.redelivery.take().unwrap_or(1);
            handle(Event::Message(Delivery {
                message,
                destination: Cow::Borrowed(destination),
                tag,
                count,
            }));
            events += 1;
        }
        Ok(events)
    }
}

impl Stream {
    #[cold]
    fn handle_note(&mut self, note: Record<'_>) -> Result<(), Malformed> {
        match note {
            Record::Name { alias, kind, name } => {
                let index = alias as usize;
                if index >= MAX_ALIASES {
                    return Err(Malformed("an alias is out of range"));
                }
                self.names.resize(self.names.len().max(index + 1), None);
                self.names[index] = Some(
                    Destination::new(kind, name).map_err(|_| Malformed("a name is not valid"))?,
                );
            }
            Record::Redelivery { count } => self.redelivery = Some(count),
            _ => {}
        }
        Ok(())
    }
}
