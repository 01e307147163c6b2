//! The last station: the consumers whose connections this shard serves, and the fan-out of each
//! owner's topics to them. It tells the edge what needs doing, and calls nobody.

mod consumer;
mod consumers;
mod feed;
mod pending;
mod shared;
mod slow_path;

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use self::consumer::{Consumer, UNNAMED};
use self::consumers::{Consumers, OVERRUN_BYTES};
pub use self::shared::Report;
use super::mail::ToOutlet;
use super::metrics::counters::Counters;
use super::model::attributes::Filter;
use super::model::content::Content;
use super::model::denial::Denial;
use super::model::ids::{ClientKey, ConsumerKey, ShardId, TopicId};
use super::model::limits::PRELOAD_TOPICS;
use super::model::profile::Profile;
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
    fan_outs: Vec<Vec<Option<FanOut>>>,
    consumers: Consumers,
}

#[derive(Debug)]
struct FanOut {
    /// Sorted by consumer.
    recipients: SmallVec<[Recipient; 1]>,
    profile: Arc<Profile>,
}

#[derive(Debug, Clone, Copy)]
struct Recipient {
    consumer: ConsumerKey,
    /// What the consumer calls this topic, from its first message on.
    alias: u32,
}

impl Outlets {
    pub fn new(config: &Config, shard_count: usize) -> Self {
        let fan_outs = (0..shard_count).map(|_| Vec::new()).collect();
        Self { fan_outs, consumers: Consumers::new(config, shard_count) }
    }

    pub fn reconfigure(&mut self, config: &Config, shard_count: usize) {
        self.consumers.reconfigure(config, shard_count);
    }

    /// `is_watched` says that a monitor wants to hear of messages.
    pub fn set_conditions(&mut self, now_ms: u64, is_watched: bool) {
        (self.consumers.shared.now_ms, self.consumers.shared.is_watched) = (now_ms, is_watched);
    }

    /// `address` is its client, and that one's number for it.
    pub fn add_subscriber(
        &mut self,
        address: (ClientKey, u32),
        counts_messages: bool,
        filter: Option<Arc<Filter>>,
    ) -> ConsumerKey {
        self.consumers
            .by_key
            .insert_with_key(|key| Consumer::new(key, address, counts_messages, filter))
    }

    pub fn add_queue_consumer(
        &mut self,
        address: (ClientKey, u32),
        queue: Option<&Destination>,
    ) -> ConsumerKey {
        let key = self.add_subscriber(address, false, None);
        if let Some(queue) = queue {
            self.consumers.by_key[key].switch_to(queue, &mut self.consumers.shared.pool);
        }
        key
    }

    /// Drops the consumer and its backlog. Returns the DRAIN requests that it leaves unanswered.
    pub fn remove(&mut self, key: ConsumerKey) -> Vec<u32> {
        let consumer = self.consumers.by_key.remove(key);
        consumer.map(|consumer| consumer.close(&mut self.consumers.shared)).unwrap_or_default()
    }

    /// Holds a subscriber's messages back until it has had a listing from each of so many `owners`.
    /// Returns false if it waits for one already.
    pub fn open_listing(&mut self, key: ConsumerKey, is_snapshot: bool, owners: usize) -> bool {
        let consumer = self.consumers.by_key.get_mut(key);
        consumer.is_some_and(|consumer| consumer.slow_path().open_listing(is_snapshot, owners))
    }

    /// The client of a consumer, and its number for it.
    pub fn address(&self, key: ConsumerKey) -> Option<(ClientKey, u32)> {
        self.consumers.by_key.get(key).map(|consumer| (consumer.client, consumer.handle))
    }

    pub fn grant(&mut self, key: ConsumerKey, messages: u32, bytes: u32, now: Instant) {
        if let Some((consumer, _)) = self.consumers.list(key) {
            consumer.grant(messages, bytes, now);
        }
    }

    /// Whether a queue consumer's feed is within what its messages alone could make it.
    pub fn has_room_for_note(&self, key: ConsumerKey) -> bool {
        self.consumers
            .by_key
            .get(key)
            .is_none_or(|consumer| consumer.feed.copied_bytes() < OVERRUN_BYTES)
    }

    /// Keeps a DRAIN request for so many `owners` to answer, unless the consumer has too many.
    #[must_use]
    pub fn open_drain(&mut self, key: ConsumerKey, request: u32, owners: usize) -> bool {
        let consumer = self.consumers.by_key.get_mut(key);
        let Some(consumer) = consumer.filter(|it| it.drains.len() < MAX_OPEN_DRAINS) else {
            return false;
        };
        consumer.drains.push(request);
        consumer.owners_draining += owners;
        true
    }

    /// Once every owner has answered, so are the open requests, after what can be delivered.
    fn finish_drain(&mut self, key: ConsumerKey) {
        if let Some((consumer, _)) = self.consumers.list(key) {
            consumer.owners_draining -= 1;
            if consumer.owners_draining == 0 {
                consumer.drains_due = consumer.drains.len();
            }
        }
    }

    pub fn needs_preload(&self, owner: ShardId) -> bool {
        self.fan_outs.get(owner.index()).is_some_and(|fan_outs| fan_outs.len() > PRELOAD_TOPICS)
    }

    /// Reads the fan-outs that messages of these topics will need.
    pub fn preload(&self, owner: ShardId, topics: &[TopicId]) {
        let Some(fan_outs) = self.fan_outs.get(owner.index()) else { return };
        for fan_out in topics.iter().filter_map(|topic| fan_outs.get(topic.0 as usize)?.as_ref()) {
            std::hint::black_box(fan_out.recipients.first().map(|recipient| recipient.alias));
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
        if let Some(Some(FanOut { recipients, profile })) =
            self.fan_outs[owner.index()].get_mut(topic.0 as usize)
        {
            for Recipient { consumer, alias } in recipients {
                self.consumers.pass(*consumer, alias, profile, Content::Short(bytes), counters);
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
        if let Some(Some(FanOut { recipients, profile })) =
            self.fan_outs[owner.index()].get_mut(topic.0 as usize)
        {
            for Recipient { consumer, alias } in
                recipients.iter_mut().filter(|it| !skipped.contains(&it.consumer))
            {
                match content {
                    Content::Short(_) if is_ordinary => {
                        self.consumers.pass(*consumer, alias, profile, content, counters)
                    }
                    _ => self.consumers.offer(*consumer, Some(alias), profile, content, counters),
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
            ToOutlet::Subscribers { topic, profile, consumers } => {
                self.set_subscribers(from, topic, profile, &consumers)
            }
            ToOutlet::FanOut(topic) => {
                self.fan_out_with_care(from, topic, content(), (&[], false), counters)
            }
            ToOutlet::FanOutBut { topic, skipped, is_ordinary } => {
                self.fan_out_with_care(from, topic, content(), (&skipped, is_ordinary), counters)
            }
            ToOutlet::Offer { consumer, profile } => {
                self.consumers.offer(consumer, None, &profile, content(), counters)
            }
            ToOutlet::Deliver { consumer, count, destination } => {
                let Some((consumer, shared)) = self.consumers.list(consumer) else { return };
                if let Some(destination) = destination {
                    consumer.switch_to(&destination, &mut shared.pool);
                }
                consumer.deliver(count, content(), &mut shared.pool);
                counters.messages_delivered += 1;
            }
            ToOutlet::Restart(consumer) => {
                let Some((consumer, shared)) = self.consumers.list(consumer) else { return };
                consumer.feed.push_note(Record::Restart, &mut shared.pool);
            }
            ToOutlet::Listing { consumer, part } => {
                let Some((consumer, shared)) = self.consumers.list(consumer) else { return };
                counters.messages_delivered += part.messages.len() as u64;
                consumer.slow_path().add_part(from, *part, shared);
            }
            ToOutlet::Gap { consumer, messages } => {
                let Some((consumer, _)) = self.consumers.list(consumer) else { return };
                consumer.miss(messages);
                counters.messages_missed += messages;
            }
            ToOutlet::Drained(consumer) => self.finish_drain(consumer),
            ToOutlet::End(consumer) => {
                self.consumers.list(consumer).into_iter().for_each(|(it, _)| it.is_ending = true)
            }
        }
    }

    /// Replaces a fan-out. Consumers that stay on it keep their alias.
    fn set_subscribers(
        &mut self,
        owner: ShardId,
        topic: TopicId,
        profile: Arc<Profile>,
        consumers: &[ConsumerKey],
    ) {
        let (fan_outs, index) = (&mut self.fan_outs[owner.index()], topic.0 as usize);
        fan_outs.resize_with(fan_outs.len().max(index + 1), || None);
        let mut recipients: SmallVec<_> =
            consumers.iter().map(|&consumer| Recipient { consumer, alias: UNNAMED }).collect();
        let previous = fan_outs[index].take().into_iter().flat_map(|fan_out| fan_out.recipients);
        for recipient in previous.filter(|recipient| recipient.alias != UNNAMED) {
            if let Ok(position) = consumers.binary_search(&recipient.consumer) {
                recipients[position] = recipient;
            } else if let Some(consumer) = self.consumers.by_key.get_mut(recipient.consumer) {
                consumer.free_alias(recipient.alias);
            }
        }
        fan_outs[index] = (!recipients.is_empty()).then_some(FanOut { recipients, profile });
    }

    /// Appends one frame for a consumer that was signalled ready. Returns by how many bytes its
    /// feed shrank; after 0 it will be signalled again when there is more.
    pub fn write(&mut self, key: ConsumerKey, out: &mut Vec<u8>, now: Instant) -> usize {
        let Some(consumer) = self.consumers.by_key.get_mut(key) else { return 0 };
        let taken = consumer.write(out, &mut self.consumers.shared, now);
        consumer.is_listed = taken > 0;
        taken
    }

    /// Judges the lagging subscribers, and exchanges the empty `signals` for this turn's.
    pub fn take_signals(&mut self, now: Instant, signals: &mut Vec<(ConsumerKey, Signal)>) {
        self.consumers.take_signals(now, signals);
    }

    /// Exchanges the empty `reports` for those that have been made.
    pub fn take_reports(&mut self, reports: &mut Vec<Report>) {
        std::mem::swap(&mut self.consumers.shared.reports, reports);
    }

    pub fn has_signals(&self) -> bool {
        self.consumers.has_signals()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.consumers.deadline()
    }

    /// A consumer's backlog in bytes, and how many messages it has missed.
    pub fn lag(&self, key: ConsumerKey) -> Option<(usize, u64)> {
        self.consumers.by_key.get(key).map(|it| (it.backlog_bytes(), it.missed_in_all))
    }

    pub fn block_bytes(&self) -> usize {
        self.consumers.shared.pool.lent_bytes()
    }

    pub fn backlog_bytes(&self) -> usize {
        self.consumers.by_key.values().map(Consumer::backlog_bytes).sum()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("consumers", &[], self.consumers.by_key.len() as u64));
        rows.push(Statistic::new("consumer_backlog_bytes", &[], self.backlog_bytes() as u64));
    }
}
