//! The last station: the consumers whose connections this shard serves, and the routes by which
//! owners' topics fan out to them. It tells the edge what needs doing, and calls nobody.

mod consumer;
mod feed;

use std::time::{Duration, Instant};

use slotmap::SlotMap;
use smallvec::SmallVec;

use self::consumer::{Consumer, SPARE_ALIAS};
use self::feed::Pool;
use super::Denial;
use super::counters::Counters;
use super::ids::{ClientKey, ConsumerKey, ShardId, TopicId};
use super::mail::{Content, ToOutlet};
use crate::config::Config;
use crate::destination::Destination;
use crate::wire::Statistic;
use crate::wire::record::Record;

/// What a queue may put in a consumer's feed ahead of the socket.
pub const QUEUE_FEED_BYTES: usize = 1 << 20;
/// How long a subscriber may hold publishers back without taking anything.
const PATIENCE: Duration = Duration::from_secs(1);
/// How far past its cap a backlog may grow from what paused publishers had in flight: 256 windows.
const OVERRUN_BYTES: usize = 256 << 20;
/// Each subscriber's cap while all backlogs together are over the shard's share of memory.
const SCARCE_CAP_BYTES: usize = 1 << 20;
/// A client has several open only if it gave up waiting for the earlier ones.
const MAX_OPEN_DRAINS: usize = 64;
const UNNAMED: u32 = u32::MAX;

/// Something that the edge must act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// The consumer may have something to write.
    Ready,
    Backlog {
        is_full: bool,
    },
    Expel(Denial),
}

#[derive(Debug)]
pub struct Outlets {
    /// By owner, then by topic.
    routes: Vec<Vec<Option<Route>>>,
    homes: Homes,
    /// The consumers that hold publishers back.
    pressed: Vec<ConsumerKey>,
    configured_cap: usize,
    share_bytes: usize,
}

/// What a delivery touches.
#[derive(Debug)]
struct Homes {
    consumers: SlotMap<ConsumerKey, Consumer>,
    pool: Pool,
    cap: usize,
    signals: Vec<(ConsumerKey, Signal)>,
    /// Consumers that went over their cap in this turn with a message that may not be dropped.
    overfilled: Vec<ConsumerKey>,
}

#[derive(Debug)]
struct Route {
    /// Sorted by consumer.
    stops: SmallVec<[Stop; 1]>,
    /// Boxed, since only a first message needs it, and every message reads the route.
    destination: Box<Destination>,
}

#[derive(Debug, Clone, Copy)]
struct Stop {
    consumer: ConsumerKey,
    /// What the consumer calls this topic, from its first message on.
    alias: u32,
}

impl Outlets {
    pub fn new(config: &Config, shard_count: usize) -> Self {
        let cap = config.max_subscriber_backlog;
        let share = usize::try_from(config.max_msg_memory).unwrap_or(usize::MAX) / shard_count;
        Self {
            routes: (0..shard_count).map(|_| Vec::new()).collect(),
            homes: Homes {
                consumers: SlotMap::with_key(),
                pool: Pool::default(),
                cap,
                signals: Vec::new(),
                overfilled: Vec::new(),
            },
            pressed: Vec::new(),
            configured_cap: cap,
            share_bytes: share.max(cap.saturating_mul(2)),
        }
    }

    pub fn add_subscriber(
        &mut self,
        client: ClientKey,
        handle: u32,
        counts_messages: bool,
    ) -> ConsumerKey {
        self.homes.consumers.insert(Consumer::new(client, handle, counts_messages))
    }

    pub fn add_queue_consumer(
        &mut self,
        client: ClientKey,
        handle: u32,
        queue: Option<&Destination>,
    ) -> ConsumerKey {
        let mut consumer = Consumer::new(client, handle, false);
        queue
            .into_iter()
            .for_each(|queue| consumer.announce(SPARE_ALIAS, queue, &mut self.homes.pool));
        self.homes.consumers.insert(consumer)
    }

    /// Drops the consumer and its backlog. Returns the DRAIN requests that it leaves unanswered.
    pub fn remove(&mut self, key: ConsumerKey) -> Vec<u32> {
        let Some(consumer) = self.homes.consumers.remove(key) else { return Vec::new() };
        consumer.feed.discard(&mut self.homes.pool);
        consumer.drains
    }

    /// The client of a consumer, and its number for it.
    pub fn address(&self, key: ConsumerKey) -> Option<(ClientKey, u32)> {
        self.homes.consumers.get(key).map(|consumer| (consumer.client, consumer.handle))
    }

    pub fn grant(&mut self, key: ConsumerKey, messages: u32, bytes: u32, now: Instant) {
        if let Some((consumer, _)) = self.homes.list(key) {
            consumer.grant(messages, bytes, now);
        }
    }

    /// Whether a queue consumer's feed is within what its messages alone could make it.
    pub fn has_room_for_note(&self, key: ConsumerKey) -> bool {
        self.homes
            .consumers
            .get(key)
            .is_none_or(|consumer| consumer.feed.copied_bytes() < OVERRUN_BYTES)
    }

    /// Keeps a DRAIN request until it is answered, unless the consumer has too many.
    #[must_use]
    pub fn open_drain(&mut self, key: ConsumerKey, request: u32) -> bool {
        let consumer = self.homes.consumers.get_mut(key);
        let with_room = consumer.filter(|consumer| consumer.drains.len() < MAX_OPEN_DRAINS);
        with_room.map(|consumer| consumer.drains.push(request)).is_some()
    }

    /// Answers the next open DRAIN request once all that can be delivered has been.
    pub fn finish_drain(&mut self, key: ConsumerKey) {
        if let Some((consumer, _)) = self.homes.list(key) {
            consumer.drains_due += 1;
        }
    }

    #[inline(always)]
    pub fn fan_out(
        &mut self,
        owner: ShardId,
        topic: TopicId,
        content: Content<'_>,
        counters: &mut Counters,
    ) {
        let Some(Some(route)) = self.routes[owner.index()].get_mut(topic.0 as usize) else {
            return;
        };
        for stop in &mut route.stops {
            let Some((consumer, pool)) = self.homes.admit(stop.consumer, content, counters) else {
                continue;
            };
            if stop.alias == UNNAMED {
                stop.alias = consumer.new_alias(&route.destination, pool);
            }
            consumer.push(stop.alias, content, pool);
        }
    }

    #[inline]
    pub fn handle(
        &mut self,
        from: ShardId,
        mail: ToOutlet,
        parcel: Option<Content<'_>>,
        counters: &mut Counters,
    ) {
        let content = || parcel.expect("this mail comes with a message");
        match mail {
            ToOutlet::Route { topic, destination, consumers } => {
                self.route(from, topic, destination, &consumers)
            }
            ToOutlet::FanOut(topic) => self.fan_out(from, topic, content(), counters),
            ToOutlet::Restart(consumer) => {
                self.homes
                    .list(consumer)
                    .into_iter()
                    .for_each(|(consumer, pool)| consumer.feed.push_note(Record::Restart, pool));
            }
            ToOutlet::Deliver { consumer, count, topic } => {
                let Some((consumer, pool)) = self.homes.list(consumer) else { return };
                topic.into_iter().for_each(|topic| consumer.switch_topic(topic, pool));
                if count > 1 {
                    consumer.feed.push_note(Record::Redelivery { count }, pool);
                }
                consumer.push(SPARE_ALIAS, content(), pool);
                counters.messages_delivered += 1;
            }
            ToOutlet::Replay { consumer, destination } => {
                let Some((consumer, pool)) = self.homes.admit(consumer, content(), counters) else {
                    return;
                };
                consumer.announce(SPARE_ALIAS, &destination, pool);
                consumer.push(SPARE_ALIAS, content(), pool);
            }
            ToOutlet::Gap { consumer, messages } => {
                let Some((consumer, _)) = self.homes.list(consumer) else { return };
                consumer.missed += messages;
                counters.messages_missed += messages;
            }
            ToOutlet::Drained(consumer) => self.finish_drain(consumer),
        }
    }

    /// Replaces a route. Consumers that stay on it keep their alias.
    fn route(
        &mut self,
        owner: ShardId,
        topic: TopicId,
        destination: Destination,
        consumers: &[ConsumerKey],
    ) {
        let (routes, index) = (&mut self.routes[owner.index()], topic.0 as usize);
        routes.resize_with(routes.len().max(index + 1), || None);
        let mut stops: SmallVec<_> =
            consumers.iter().map(|&consumer| Stop { consumer, alias: UNNAMED }).collect();
        let previous = routes[index].take().into_iter().flat_map(|route| route.stops);
        for stop in previous.filter(|stop| stop.alias != UNNAMED) {
            if let Ok(position) = consumers.binary_search(&stop.consumer) {
                stops[position] = stop;
            } else if let Some(consumer) = self.homes.consumers.get_mut(stop.consumer) {
                consumer.free_alias(stop.alias);
            }
        }
        routes[index] =
            (!stops.is_empty()).then(|| Route { stops, destination: destination.into() });
    }

    /// Appends one frame for a consumer that was signalled ready. Returns by how many bytes its
    /// feed shrank; after 0 it will be signalled again when there is more.
    pub fn write(&mut self, key: ConsumerKey, out: &mut Vec<u8>, now: Instant) -> usize {
        let Some(consumer) = self.homes.consumers.get_mut(key) else { return 0 };
        let taken = consumer.write(out, &mut self.homes.pool, now);
        consumer.is_listed = taken > 0;
        taken
    }

    /// Judges the lagging subscribers, and exchanges the empty `signals` for this turn's.
    pub fn take_signals(&mut self, now: Instant, signals: &mut Vec<(ConsumerKey, Signal)>) {
        let Homes { consumers, pool, cap, signals: raised, overfilled } = &mut self.homes;
        for key in overfilled.drain(..) {
            let Some(consumer) = consumers.get_mut(key) else { continue };
            if consumer.pressed.is_none() {
                consumer.pressed = Some(now);
                self.pressed.push(key);
                raised.push((key, Signal::Backlog { is_full: true }));
            }
        }
        self.pressed.retain(|&key| {
            let Some(consumer) = consumers.get_mut(key) else { return false };
            let signal = if consumer.feed.bytes() <= *cap / 2 {
                Signal::Backlog { is_full: false }
            } else if consumer.pressed.is_some_and(|since| now >= since + PATIENCE) {
                Signal::Expel(Denial::StoppedConsuming)
            } else if consumer.feed.copied_bytes()
                > self.configured_cap.saturating_add(OVERRUN_BYTES)
            {
                Signal::Expel(Denial::BacklogOverrun)
            } else {
                return true;
            };
            consumer.pressed = None;
            raised.push((key, signal));
            false
        });
        let is_scarce = pool.lent_bytes() > self.share_bytes;
        *cap =
            if is_scarce { self.configured_cap.min(SCARCE_CAP_BYTES) } else { self.configured_cap };
        std::mem::swap(raised, signals);
    }

    pub fn has_signals(&self) -> bool {
        !self.homes.signals.is_empty() || !self.homes.overfilled.is_empty()
    }

    /// When a subscriber that holds publishers back next needs judging.
    pub fn deadline(&self) -> Option<Instant> {
        let consumers = self.pressed.iter().filter_map(|&key| self.homes.consumers.get(key));
        let has_room = |consumer: &Consumer| consumer.feed.bytes() <= self.homes.cap / 2;
        let wait = |consumer| if has_room(consumer) { Duration::ZERO } else { PATIENCE };
        consumers.filter_map(|consumer| Some(consumer.pressed? + wait(consumer))).min()
    }

    pub fn backlog_bytes(&self) -> usize {
        self.homes.consumers.values().map(|consumer| consumer.feed.bytes()).sum()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("consumers", &[], self.homes.consumers.len() as u64));
        rows.push(Statistic::new("consumer_backlog_bytes", &[], self.backlog_bytes() as u64));
    }
}

impl Homes {
    /// The consumer, if it still exists, with the edge told to look at it.
    #[inline(always)]
    fn list(&mut self, key: ConsumerKey) -> Option<(&mut Consumer, &mut Pool)> {
        let consumer = self.consumers.get_mut(key)?;
        list(consumer, key, &mut self.signals);
        Some((consumer, &mut self.pool))
    }

    /// The subscriber, if it is to get this topic message. One that is at its cap misses a
    /// RELIABLE message; any other it gets, and publishers are held back.
    #[inline(always)]
    fn admit(
        &mut self,
        key: ConsumerKey,
        content: Content<'_>,
        counters: &mut Counters,
    ) -> Option<(&mut Consumer, &mut Pool)> {
        let consumer = self.consumers.get_mut(key)?;
        list(consumer, key, &mut self.signals);
        let is_full = consumer.feed.bytes() >= self.cap;
        if is_full || consumer.missed > 0 {
            if is_full && content.is_reliable() {
                consumer.missed += 1;
                counters.messages_missed += 1;
                return None;
            }
            if is_full && consumer.pressed.is_none() {
                self.overfilled.push(key);
            }
            consumer.report_gap(&mut self.pool);
        }
        counters.messages_delivered += 1;
        Some((consumer, &mut self.pool))
    }
}

#[inline(always)]
fn list(consumer: &mut Consumer, key: ConsumerKey, signals: &mut Vec<(ConsumerKey, Signal)>) {
    if !consumer.is_listed {
        consumer.is_listed = true;
        signals.push((key, Signal::Ready));
    }
}
