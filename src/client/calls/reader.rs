//! Turns a consumer's inbox into events. It runs on the application's thread, without the
//! connection's lock, and allocates only for a new name or a long message.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::client::engine::{Inbox, Mark, Origin, Progress};
use crate::client::{Delivery, Event, Gap, Tag};
use crate::destination::{Destination, DestinationKind};
use crate::message::Message;
use crate::wire::codec::{self, Malformed};
use crate::wire::record::{Assembler, Record, read_message};

/// Far more topics than a broker holds, so that a bad alias cannot make the table huge.
const MAX_ALIASES: usize = 1 << 26;

#[derive(Debug)]
pub struct Reader {
    pub inbox: Inbox,
    /// The unread part of the run of records that is in hand, which ends at a mark.
    position: usize,
    end: usize,
    origin: Origin,
    /// That of `origin`, and that of the other.
    stream: Stream,
    other_stream: Stream,
    /// The message that the last part completed.
    long: Vec<u8>,
    pub progress: Arc<Progress>,
    /// The tag of the next delivery.
    pub next_tag: Tag,
    /// Bytes read of what came by TCP, up to the position `counted`.
    pub bytes_read: u64,
    counted: usize,
}

/// What the records of one origin have set up.
#[derive(Debug, Default)]
struct Stream {
    names: Vec<Option<Destination>>,
    assembler: Assembler,
    /// The tag and the delivery count of the latest message that is not a first delivery.
    redelivery: Option<(u64, u32)>,
}

/// What came of anything but a message record.
enum Step {
    Nothing,
    /// A message for this alias is in `long`.
    Long(u32),
    Event(Event<'static>),
    End,
}

impl Reader {
    pub fn new() -> Self {
        static CONSUMERS: AtomicU64 = AtomicU64::new(0);
        Self {
            inbox: Inbox::default(),
            position: 0,
            end: 0,
            origin: Origin::default(),
            stream: Stream::default(),
            other_stream: Stream::default(),
            long: Vec::new(),
            progress: Arc::default(),
            next_tag: Tag { consumer: CONSUMERS.fetch_add(1, Ordering::Relaxed), number: 0 },
            bytes_read: 0,
            counted: 0,
        }
    }

    /// Call this when the inbox has been exchanged for a new one.
    pub fn rewind(&mut self) {
        (self.position, self.end, self.counted) = (0, 0, 0);
    }

    /// Hands up to `max` events to `handle`, and returns how many. The reader is always past an
    /// event before `handle` sees it, so it stays sound if that unwinds.
    #[inline(always)]
    pub fn read(
        &mut self,
        max: usize,
        handle: &mut impl FnMut(Event<'_>),
    ) -> Result<usize, Malformed> {
        let mut events = 0;
        // One call of `handle`, so that it is inlined, and what it ignores is never decoded.
        while events < max
            && let Some(event) = self.next_event()?
        {
            handle(event);
            events += 1;
        }
        self.long = Vec::new();
        self.count_bytes();
        Ok(events)
    }

    #[inline(always)]
    fn next_event(&mut self) -> Result<Option<Event<'_>>, Malformed> {
        let (alias, bytes) = loop {
            let mut records = codec::Reader::new(&self.inbox.records[self.position..self.end]);
            if let Some((alias, bytes)) = read_message(&mut records)? {
                self.position = self.end - records.rest().len();
                break (alias, &self.inbox.records[self.position - bytes.len()..self.position]);
            }
            match self.step()? {
                Step::Nothing => {}
                Step::Long(alias) => break (alias, self.long.as_slice()),
                Step::Event(event) => return Ok(Some(event)),
                Step::End => return Ok(None),
            }
        };
        let Some(Some(destination)) = self.stream.names.get(alias as usize) else {
            return Err(Malformed("a message has an undefined alias"));
        };
        let (message, tag) = (Message::decode(bytes)?, self.next_tag);
        self.next_tag.number += 1;
        self.progress.messages.store(self.next_tag.number, Ordering::Relaxed);
        let count = self
            .stream
            .redelivery
            .filter(|&(number, _)| number == tag.number)
            .map_or(1, |(_, count)| count);
        Ok(Some(Event::Message(Delivery {
            message,
            destination: Cow::Borrowed(destination),
            tag,
            count,
        })))
    }

    #[cold]
    fn step(&mut self) -> Result<Step, Malformed> {
        if self.position == self.end {
            return Ok(self.pass_mark());
        }
        let mut records = codec::Reader::new(&self.inbox.records[self.position..self.end]);
        let note = Record::read(&mut records)?;
        self.position = self.end - records.rest().len();
        match note {
            Record::Name { alias, kind, name } => self.stream.define(alias, kind, name)?,
            Record::Redelivery { count } => {
                self.stream.redelivery = Some((self.next_tag.number, count))
            }
            Record::Gap { messages } => return Ok(Step::Event(Event::Gap(Gap { messages }))),
            Record::Part(part) => {
                if let Some(whole) = self.stream.assembler.push(part)? {
                    self.long = whole;
                    return Ok(Step::Long(part.alias));
                }
            }
            Record::Message { .. } | Record::Forget { .. } | Record::Unknown => {}
        }
        Ok(Step::Nothing)
    }

    /// Moves on to the next run of records.
    fn pass_mark(&mut self) -> Step {
        self.count_bytes();
        let Some((_, mark)) = self.inbox.marks.pop_front() else { return Step::End };
        self.end = self.inbox.marks.front().map_or(self.inbox.records.len(), |&(offset, _)| offset);
        match mark {
            Mark::Fallback(fallback) => return Step::Event(Event::MovedToTcp(*fallback)),
            Mark::Origin(origin) if origin != self.origin => {
                self.origin = origin;
                std::mem::swap(&mut self.stream, &mut self.other_stream);
            }
            Mark::Origin(_) => {}
        }
        Step::Nothing
    }

    fn count_bytes(&mut self) {
        let bytes = self.position - std::mem::replace(&mut self.counted, self.position);
        if self.origin == Origin::Tcp {
            self.bytes_read += bytes as u64;
            self.progress.bytes.store(self.bytes_read, Ordering::Relaxed);
        }
    }
}

impl Stream {
    fn define(&mut self, alias: u32, kind: DestinationKind, name: &str) -> Result<(), Malformed> {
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
