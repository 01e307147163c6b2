//! Turns a consumer's inbox into events. It runs on the application's thread, without the
//! connection's lock, and allocates only for a new name or a long or compressed message.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::course::Course;
use super::stream::Stream;
use crate::client::engine::{Allowance, Consumers, Inbox, Mark, Origin, Progress, Restart};
use crate::client::{Delivery, DeliveryTag, Event, Gap};
use crate::wire::codec::{self, Malformed};
use crate::wire::joining::{Joined, join_in_place};
use crate::wire::record::{Record, read_message};

/// Past this many, a plain subscriber's oldest unacknowledged message cannot be had again.
const MAX_UNACKNOWLEDGED: usize = 1_000_000;

#[derive(Debug)]
pub struct Reader {
    inbox: Inbox,
    /// The unread part of the run of records that is in hand, which ends at a mark.
    position: usize,
    end: usize,
    origin: Origin,
    /// That of `origin`, and that of the other.
    stream: Stream,
    other_stream: Stream,
    pub progress: Arc<Progress>,
    pub course: Course,
    /// The tag of the next delivery.
    pub next_tag: DeliveryTag,
    /// Bytes read of what came by TCP, up to the position `counted`.
    pub bytes_read: u64,
    counted: usize,
    /// Whether messages go straight to the application: none is kept, replayed or skipped.
    is_direct: bool,
    /// How many RECOVER frames the broker has yet to answer. It has taken back what comes first.
    restarts_awaited: usize,
    skipped: u64,
    /// A plain topic subscription's unacknowledged messages, if they can be asked for again. The
    /// broker keeps none.
    unacknowledged: Option<Unacknowledged>,
    /// What it has passed of a reconnect, for its consumer to act on.
    pub news: Option<News>,
}

#[derive(Debug, Default)]
pub struct News {
    pub restart: Option<Restart>,
    /// From a broker that has confirmed the subscription since.
    pub allowance: Option<Allowance>,
}

#[derive(Debug, Default)]
struct Unacknowledged {
    /// By ascending tag.
    deliveries: VecDeque<Delivery<'static>>,
    /// How many of the last of them are to be delivered again.
    to_replay: usize,
}

/// What came of a step off the direct way.
enum Step {
    Nothing,
    /// A message for this alias.
    Message(u32, Place),
    Event(Event<'static>),
    End,
}

/// Where a message's bytes are.
enum Place {
    Inbox(Range<usize>),
    Assembled(Vec<u8>),
}

impl Place {
    fn bytes<'a>(&'a self, inbox: &'a Inbox) -> &'a [u8] {
        match self {
            Self::Inbox(range) => &inbox.records[range.clone()],
            Self::Assembled(bytes) => bytes,
        }
    }
}

impl Reader {
    pub fn new(course: Course, keeps_unacknowledged: bool) -> Self {
        static CONSUMERS: AtomicU64 = AtomicU64::new(0);
        Self {
            inbox: Inbox::default(),
            position: 0,
            end: 0,
            origin: Origin::default(),
            stream: Stream::default(),
            other_stream: Stream::default(),
            progress: Arc::default(),
            course,
            next_tag: DeliveryTag {
                consumer: CONSUMERS.fetch_add(1, Ordering::Relaxed),
                number: 0,
            },
            bytes_read: 0,
            counted: 0,
            is_direct: !keeps_unacknowledged,
            restarts_awaited: 0,
            skipped: 0,
            unacknowledged: keeps_unacknowledged.then(Unacknowledged::default),
            news: None,
        }
    }

    /// The messages that have reached the application from the broker, less those it will see again.
    pub fn messages_seen(&self) -> u64 {
        self.next_tag.number
            - self.skipped
            - self.unacknowledged.as_ref().map_or(0, |kept| kept.to_replay as u64)
    }

    pub fn await_restart(&mut self) {
        (self.restarts_awaited, self.is_direct) = (self.restarts_awaited + 1, false);
    }

    /// Drops the inbox that is in hand.
    pub fn discard(&mut self) {
        (self.inbox, self.position, self.end, self.counted) = Default::default();
    }

    /// What follows comes from another broker.
    pub fn restart(&mut self, epoch: u64) {
        (self.stream, self.other_stream) = Default::default();
        (self.restarts_awaited, self.is_direct) = (0, self.unacknowledged.is_none());
        self.course.restart();
        let restart = Restart { epoch, tag: self.next_tag.number, bytes: self.bytes_read };
        self.news = Some(News { restart: Some(restart), allowance: None });
    }

    pub fn replay(&mut self) {
        self.unacknowledged.iter_mut().for_each(|kept| kept.to_replay = kept.deliveries.len());
    }

    /// Drops the kept messages that have these tags, and that the application has in hand.
    pub fn forget(&mut self, tags: Range<u64>) {
        if let Some(Unacknowledged { deliveries, to_replay }) = &mut self.unacknowledged {
            let index = |number| {
                deliveries
                    .partition_point(|kept| kept.tag.number < number)
                    .min(deliveries.len() - *to_replay)
            };
            deliveries.drain(index(tags.start)..index(tags.end));
        }
    }

    /// Exchanges the spent inbox for what has come for `consumer`, if anything has.
    pub fn take_inbox(
        &mut self,
        consumers: &mut Consumers,
        consumer: u32,
    ) -> Option<crate::Result<()>> {
        let taken = consumers.take_inbox(consumer, &mut self.inbox)?;
        Some(taken.map(|()| (self.position, self.end, self.counted) = (0, 0, 0)))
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
        while events < max {
            if self.is_direct
                && let Some((alias, bytes)) = self.take_message()?
            {
                let tag = take_tag(&mut self.next_tag, &self.progress);
                self.stream.hand_over(alias, &self.inbox.records[bytes], tag, handle)?;
                events += 1;
            } else if let Some(handed) = self.read_aside(handle)? {
                events += handed;
            } else {
                break;
            }
        }
        self.count_bytes();
        Ok(events)
    }

    /// Takes one step off the direct way. Returns how many events that made, unless all is read.
    #[cold]
    fn read_aside(
        &mut self,
        handle: &mut dyn FnMut(Event<'_>),
    ) -> Result<Option<usize>, Malformed> {
        match self.step()? {
            Step::Nothing => return Ok(Some(0)),
            Step::End => return Ok(None),
            Step::Event(event) => handle(event),
            Step::Message(alias, place) if self.is_direct => {
                let tag = take_tag(&mut self.next_tag, &self.progress);
                self.stream.hand_over(alias, place.bytes(&self.inbox), tag, handle)?
            }
            Step::Message(alias, place) => match self.divert(alias, &place)? {
                Some(event) => handle(event),
                None => return Ok(Some(0)),
            },
        }
        Ok(Some(1))
    }

    /// The alias of the next record and where its bytes are, if it is a message.
    #[inline(always)]
    fn take_message(&mut self) -> Result<Option<(u32, Range<usize>)>, Malformed> {
        let mut records = codec::Reader::new(&self.inbox.records[self.position..self.end]);
        Ok(read_message(&mut records)?.map(|(alias, bytes)| {
            self.position = self.end - records.rest().len();
            (alias, self.position - bytes.len()..self.position)
        }))
    }

    /// Skips a message, or keeps it.
    fn divert(&mut self, alias: u32, place: &Place) -> Result<Option<Event<'static>>, Malformed> {
        let tag = take_tag(&mut self.next_tag, &self.progress);
        let Some(Unacknowledged { deliveries, .. }) = &mut self.unacknowledged else {
            self.skipped += 1;
            self.progress.skipped.store(self.skipped, Ordering::Relaxed);
            return Ok(None);
        };
        let delivery = self.stream.deliver(alias, place.bytes(&self.inbox), tag)?.into_owned();
        if deliveries.len() == MAX_UNACKNOWLEDGED {
            deliveries.pop_front();
        }
        deliveries.push_back(delivery.clone());
        Ok(Some(Event::inflating(delivery)))
    }

    fn step(&mut self) -> Result<Step, Malformed> {
        if let Some(Unacknowledged { deliveries, to_replay: to_replay @ 1.. }) =
            &mut self.unacknowledged
        {
            let index = deliveries.len() - *to_replay;
            (*to_replay, deliveries[index].count) =
                (*to_replay - 1, deliveries[index].count.saturating_add(1));
            return Ok(Step::Event(Event::inflating(deliveries[index].clone())));
        } else if self.position == self.end {
            return Ok(self.pass_mark());
        } else if let Some((alias, bytes)) = self.take_message()? {
            return Ok(Step::Message(alias, Place::Inbox(bytes)));
        } else if self.stream.assembler.is_idle()
            && let Some(Joined { alias, message, end }) =
                join_in_place(&mut self.inbox.records[..self.end], self.position)
        {
            self.position = end;
            return Ok(Step::Message(alias, Place::Inbox(message)));
        }
        let mut records = codec::Reader::new(&self.inbox.records[self.position..self.end]);
        let note = Record::read(&mut records)?;
        self.position = self.end - records.rest().len();
        match note {
            Record::Name { alias, kind, name } => self.stream.define(alias, kind, name)?,
            Record::Redelivery { count } => {
                self.stream.note(self.next_tag, |next| next.count = count)
            }
            Record::LastValue => self.stream.note(self.next_tag, |next| next.is_snapshot = true),
            Record::Gap { messages } => {
                self.course.pass_gap(self.origin);
                return Ok(Step::Event(Event::Gap(Gap { messages })));
            }
            Record::Part(part) => {
                if let Some(whole) = self.stream.assembler.push(part)? {
                    return Ok(Step::Message(part.alias, Place::Assembled(whole)));
                }
            }
            Record::Restart => {
                self.restarts_awaited = self.restarts_awaited.saturating_sub(1);
                self.is_direct = self.restarts_awaited == 0 && self.unacknowledged.is_none();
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
            Mark::End => return self.course.pass_end().map_or(Step::Nothing, Step::Event),
            Mark::Origin(origin) if origin != self.origin => {
                self.origin = origin;
                std::mem::swap(&mut self.stream, &mut self.other_stream);
            }
            Mark::Origin(_) => {}
            Mark::Restart { epoch } => self.restart(epoch),
            Mark::Resubscribed => return Step::Event(Event::Resubscribed),
            Mark::Allowance(allowance) => {
                self.news.get_or_insert_default().allowance = Some(allowance);
            }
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

#[inline(always)]
fn take_tag(next: &mut DeliveryTag, progress: &Progress) -> DeliveryTag {
    let tag = *next;
    next.number += 1;
    progress.messages.store(next.number, Ordering::Relaxed);
    tag
}
