//! The last station: the consumers whose connections this shard serves, and the routes by which
//! owners' topics fan out to them. It tells the edge what needs doing, and calls nobody.

mod consumer;
mod feed;
mod hall;
mod homes;
mod lobby;
mod usher;

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use self::consumer::{Consumer, UNNAMED};
pub use self::hall::Report;
use self::homes::{Homes, OVERRUN_BYTES};
use super::Denial;
use super::counters::Counters;
use super::ids::{ClientKey, ConsumerKey, ShardId, TopicId};
use super::mail::{Content, ToOutlet};
use super::subject::Subject;
use super::traits::Filter;
use super::warming::CROWD;
use crate::config::Config;
use crate::destination::Destination;
use crate::wire::Statistic;
use crate::wire::record::Record;

/// What a queue may put in a consumer's feed ahead of the socket.
pub const QUEUE_FEED_BYTES: usize = 1 << 20;
/// A client has several open only if it gave up waiting for the earlier ones.
const MAX_OPEN_DRAINS: usize = 64;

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
}

#[derive(Debug)]
struct Route {
    /// Sorted by consumer.
    stops: SmallVec<[Stop; 1]>,
    subject: Arc<Subject>,
}

#[derive(Debug, Clone, Copy)]
struct Stop {
    consumer: ConsumerKey,
    /// What the consumer calls this topic, from its first message on.
    alias: u32,
}

impl Outlets {
    pub fn new(config: &Config, shard_count: usize) -> Self {
        let routes = (0..shard_count).map(|_| Vec::new()).collect();
        Self { routes, homes: Homes::new(config, shard_count) }
    }

    pub fn reconfigure(&mut self, config: &Config, shard_count: usize) {
        self.homes.reconfigure(config, shard_count);
    }

    /// `is_watched` says that a monitor wants to hear of messages.
    pub fn set_conditions(&mut self, now_ms: u64, is_watched: bool) {
        (self.homes.hall.now_ms, self.homes.hall.is_watched) = (now_ms, is_watched);
    }

    /// `address` is its client, and that one's number for it.
    pub fn add_subscriber(
        &mut self,
        address: (ClientKey, u32),
        counts_messages: bool,
        filter: Option<Arc<Filter>>,
    ) -> ConsumerKey {
        self.homes
            .consumers
            .insert_with_key(|key| Consumer::new(key, address, counts_messages, filter))
    }

    pub fn add_queue_consumer(
        &mut self,
        address: (ClientKey, u32),
        queue: Option<&Destination>,
    ) -> ConsumerKey {
        let key = self.add_subscriber(address, false, None);
        if let Some(queue) = queue {
            self.homes.consumers[key].switch_to(queue, &mut self.homes.hall.pool);
        }
        key
    }

    /// Drops the consumer and its backlog. Returns the DRAIN requests that it leaves unanswered.
    pub fn remove(&mut self, key: ConsumerKey) -> Vec<u32> {
        let consumer = self.homes.consumers.remove(key);
        consumer.map(|consumer| consumer.close(&mut self.homes.hall)).unwrap_or_default()
    }

    /// Holds a subscriber's messages back until it has had a listing from each of so many `owners`.
    /// Returns false if it waits for one already.
    pub fn open_listing(&mut self, key: ConsumerKey, is_snapshot: bool, owners: usize) -> bool {
        let consumer = self.homes.consumers.get_mut(key);
        consumer.is_some_and(|consumer| consumer.usher().open_listing(is_snapshot, owners))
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

    /// Keeps a DRAIN request for so many `owners` to answer, unless the consumer has too many.
    #[must_use]
    pub fn open_drain(&mut self, key: ConsumerKey, request: u32, owners: usize) -> bool {
        let consumer = self.homes.consumers.get_mut(key);
        let Some(consumer) = consumer.filter(|it| it.drains.len() < MAX_OPEN_DRAINS) else {
            return false;
        };
        consumer.drains.push(request);
        consumer.owners_draining += owners;
        true
    }

    /// Once every owner has answered, so are the open requests, after what can be delivered.
    fn finish_drain(&mut self, key: ConsumerKey) {
        if let Some((consumer, _)) = self.homes.list(key) {
            consumer.owners_draining -= 1;
            if consumer.owners_draining == 0 {
                consumer.drains_due = consumer.drains.len();
            }
        }
    }

    pub fn is_crowded(&self, owner: ShardId) -> bool {
        self.routes.get(owner.index()).is_some_and(|routes| routes.len() > CROWD)
    }

    /// Reads the routes that messages of these topics will take.
    pub fn warm(&self, owner: ShardId, topics: &[TopicId]) {
        let Some(routes) = self.routes.get(owner.index()) else { return };
        for route in topics.iter().filter_map(|topic| routes.get(topic.0 as usize)?.as_ref()) {
            std::hint::black_box(route.stops.first().map(|stop| stop.alias));
        }
    }

    /// For a message and a topic that are ordinary.
    #[inline(always)]
    pub fn fan_out(
        &mut self,
        owner: ShardId,
        topic: TopicId,
        bytes: &[u8],
        counters: &mut Counters,
    ) {
        if let Some(Some(Route { stops, subject })) =
            self.routes[owner.index()].get_mut(topic.0 as usize)
        {
            for Stop { consumer, alias } in stops {
                self.homes.pass(*consumer, alias, subject, Content::Short(bytes), counters);
            }
        }
    }

    fn fan_out_with_care(
        &mut self,
        owner: ShardId,
        topic: TopicId,
        content: Content<'_>,
        (skipped, is_ordinary): (&[ConsumerKey], bool),
        counters: &mut Counters,
    ) {
        if let Some(Some(Route { stops, subject })) =
            self.routes[owner.index()].get_mut(topic.0 as usize)
        {
            for Stop { consumer, alias } in
                stops.iter_mut().filter(|it| !skipped.contains(&it.consumer))
            {
                match content {
                    Content::Short(_) if is_ordinary => {
                        self.homes.pass(*consumer, alias, subject, content, counters)
                    }
                    _ => self.homes.offer(*consumer, Some(alias), subject, content, counters),
                }
            }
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
            ToOutlet::Route { topic, subject, consumers } => {
                self.route(from, topic, subject, &consumers)
            }
            ToOutlet::FanOut(topic) => {
                self.fan_out_with_care(from, topic, content(), (&[], false), counters)
            }
            ToOutlet::FanOutBut { topic, skipped, is_ordinary } => {
                self.fan_out_with_care(from, topic, content(), (&skipped, is_ordinary), counters)
            }
            ToOutlet::Offer { consumer, subject } => {
                self.homes.offer(consumer, None, &subject, content(), counters)
            }
            ToOutlet::Deliver { consumer, count, destination } => {
                let Some((consumer, hall)) = self.homes.list(consumer) else { return };
                if let Some(destination) = destination {
                    consumer.switch_to(&destination, &mut hall.pool);
                }
                consumer.deliver(count, content(), &mut hall.pool);
                counters.messages_delivered += 1;
            }
            ToOutlet::Restart(consumer) => {
                let Some((consumer, hall)) = self.homes.list(consumer) else { return };
                consumer.feed.push_note(Record::Restart, &mut hall.pool);
            }
            ToOutlet::Listing { consumer, part } => {
                let Some((consumer, hall)) = self.homes.list(consumer) else { return };
                counters.messages_delivered += part.messages.len() as u64;
                consumer.usher().add_part(from, *part, hall);
            }
            ToOutlet::Gap { consumer, messages } => {
                let Some((consumer, _)) = self.homes.list(consumer) else { return };
                consumer.miss(messages);
                counters.messages_missed += messages;
            }
            ToOutlet::Drained(consumer) => self.finish_drain(consumer),
            ToOutlet::End(consumer) => {
                self.homes.list(consumer).into_iter().for_each(|(it, _)| it.is_ending = true)
            }
        }
    }

    /// Replaces a route. Consumers that stay on it keep their alias.
    fn route(
        &mut self,
        owner: ShardId,
        topic: TopicId,
        subject: Arc<Subject>,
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
        routes[index] = (!stops.is_empty()).then_some(Route { stops, subject });
    }

    /// Appends one frame for a consumer that was signalled ready. Returns by how many bytes its
    /// feed shrank; after 0 it will be signalled again when there is more.
    pub fn write(&mut self, key: ConsumerKey, out: &mut Vec<u8>, now: Instant) -> usize {
        let Some(consumer) = self.homes.consumers.get_mut(key) else { return 0 };
        let taken = consumer.write(out, &mut self.homes.hall, now);
        consumer.is_listed = taken > 0;
        taken
    }

    /// Judges the lagging subscribers, and exchanges the empty `signals` for this turn's.
    pub fn take_signals(&mut self, now: Instant, signals: &mut Vec<(ConsumerKey, Signal)>) {
        self.homes.take_signals(now, signals);
    }

    /// Exchanges the empty `reports` for those that have been made.
    pub fn take_reports(&mut self, reports: &mut Vec<Report>) {
        std::mem::swap(&mut self.homes.hall.reports, reports);
    }

    pub fn has_signals(&self) -> bool {
        self.homes.has_signals()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.homes.deadline()
    }

    /// A consumer's backlog in bytes, and how many messages it has missed.
    pub fn lag(&self, key: ConsumerKey) -> Option<(usize, u64)> {
        self.homes.consumers.get(key).map(|it| (it.backlog_bytes(), it.missed_in_all))
    }

    pub fn backlog_bytes(&self) -> usize {
        self.homes.consumers.values().map(Consumer::backlog_bytes).sum()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("consumers", &[], self.homes.consumers.len() as u64));
        rows.push(Statistic::new("consumer_backlog_bytes", &[], self.backlog_bytes() as u64));
    }
}
