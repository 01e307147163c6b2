//! This shard's topics: making and removing them, and keeping up with who subscribes.
//!
//! A topic remembers whom its messages go to, and matches its name again only after a change of
//! subscriptions that could concern it. It exists while something pins it: a producer's link, a
//! subscription to its very name, a delayed message or a last value.

mod admin;
mod backlogs;
mod last_values;
mod publishing;
mod routes;
mod subscriptions;
mod topic;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;

use self::backlogs::Backlogs;
use self::last_values::LastValues;
use self::publishing::Delayed;
pub use self::routes::Route;
use self::subscriptions::{Subscription, Subscriptions};
use self::topic::Topic;
use super::channels::Channels;
use crate::broker::context::Context;
use crate::broker::mail::Listed;
use crate::broker::model::attributes::Filter;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ConsumerId, Subscriber, TopicId};
use crate::broker::model::load::{Load, Shift};
use crate::broker::model::profile::Profile;
use crate::destination::{Destination, Pattern};
use crate::message::header::NEVER;
use crate::store::{Definition, Holder};
use crate::wire::Statistic;

#[derive(Debug, Default)]
pub struct Topics {
    topics: Slab<Topic>,
    by_name: HashMap<Destination, TopicId>,
    /// How many of them are not static.
    dynamic: usize,
    subscriptions: Subscriptions,
    /// Subscribers whose backlog is at its cap.
    full: HashSet<ConsumerId>,
    backlogs: Backlogs,
    last_values: LastValues,
    /// By the time of release, then by `delays`, which counts them.
    delayed: BTreeMap<(u64, u64), Delayed>,
    delays: u64,
    /// Room in which to gather a message's holders.
    holders: Vec<Holder>,
}

impl Topics {
    /// The topic for `destination`, pinned.
    pub fn open(
        &mut self,
        destination: Destination,
        context: &mut Context,
    ) -> Result<TopicId, Denial> {
        let id = match self.by_name.get(&destination) {
            Some(&id) => id,
            None => {
                let profile = context.create(destination.clone(), self.dynamic)?;
                self.dynamic += usize::from(!profile.is_static);
                let id = TopicId(self.topics.insert(Topic::new(profile)) as u32);
                self.by_name.insert(destination, id);
                id
            }
        };
        self.pin(id);
        Ok(id)
    }

    pub fn len(&self) -> usize {
        self.topics.len()
    }

    pub fn preload(&self, ids: &[TopicId]) {
        for topic in ids.iter().filter_map(|id| self.topics.get(id.0 as usize)) {
            std::hint::black_box((topic.plain_in, topic.homes.len(), topic.on_air.is_some()));
        }
    }

    pub fn pin(&mut self, id: TopicId) {
        self.topics[id.0 as usize].details.pins += 1;
    }

    pub fn unpin(&mut self, id: TopicId, channels: &mut Channels, context: &mut Context) {
        let topic = &mut self.topics[id.0 as usize];
        topic.details.pins -= 1;
        // A static topic is pinned for good.
        if topic.details.pins == 0 {
            topic.close(id, channels, context);
            self.by_name.remove(&topic.details.profile.destination);
            self.topics.remove(id.0 as usize);
            self.dynamic -= 1;
        }
    }

    /// Makes a pinned temporary topic refuse messages, or take them again.
    pub fn set_deleted(&mut self, id: TopicId, is_deleted: bool) {
        let topic = &mut self.topics[id.0 as usize];
        topic.details.is_deleted = is_deleted;
        let values = self.last_values.clear(&topic.details.profile.destination);
        topic.details.pins -= usize::from(values.is_some());
        topic.outdate();
    }

    #[inline]
    pub fn profile(&self, id: TopicId) -> &Arc<Profile> {
        &self.topics[id.0 as usize].details.profile
    }

    /// The topic, with its match up to date.
    #[inline]
    fn refresh(
        &mut self,
        id: TopicId,
        channels: &mut Channels,
        context: &mut Context,
    ) -> &mut Topic {
        let topic = &mut self.topics[id.0 as usize];
        if topic.details.matched_in != self.subscriptions.generation {
            topic.match_again(id, &self.subscriptions, channels, context);
        }
        topic
    }

    /// Whether a subscriber leaves out the messages of the publisher with this mark.
    pub fn excludes(
        &mut self,
        id: TopicId,
        mark: u64,
        channels: &mut Channels,
        context: &mut Context,
    ) -> bool {
        self.refresh(id, channels, context).details.excluded.contains(&mark)
    }

    pub fn subscribe(
        &mut self,
        consumer: ConsumerId,
        pattern: Pattern,
        filter: Option<Arc<Filter>>,
        identity: Arc<Identity>,
        context: &mut Context,
    ) -> Result<(), Denial> {
        let literal = Destination::topic(pattern.as_str()).ok();
        let topic = literal.map(|topic| self.open(topic, context)).transpose()?;
        let serial = self.subscriptions.serial;
        self.subscriptions.insert(
            consumer,
            Subscription { pattern, filter, identity, topic, serial },
            context,
        );
        self.rematch_for(consumer);
        Ok(())
    }

    /// Returns whether the subscriber's backlog was at its cap.
    pub fn unsubscribe(
        &mut self,
        consumer: ConsumerId,
        channels: &mut Channels,
        context: &mut Context,
    ) -> bool {
        self.rematch_for(consumer);
        if let Some(topic) = self.subscriptions.remove(consumer, context).and_then(|it| it.topic) {
            self.unpin(topic, channels, context);
        }
        self.backlogs.forget(Subscriber::Live(consumer));
        self.full.remove(&consumer)
    }

    /// Outdates the match of each topic that `consumer` could be subscribed to.
    pub fn rematch_for(&mut self, consumer: ConsumerId) {
        match self.subscriptions.get(consumer).map(|subscription| subscription.topic) {
            Some(Some(id)) => self.topics[id.0 as usize].outdate(),
            Some(None) => self.rematch_all(),
            None => {}
        }
    }

    pub fn rematch_all(&mut self) {
        self.subscriptions.generation += 1;
    }

    /// Notes that a durable or shared subscription collects as defined, or with none, has gone.
    pub fn set_durable(&mut self, id: u64, definition: Option<&Definition>, context: &mut Context) {
        self.subscriptions.set_durable(id, definition, context);
        self.backlogs.forget(Subscriber::Durable(id));
    }

    pub fn change_route(&mut self, peer: &str, change: impl FnOnce(&mut Route)) {
        self.subscriptions.routes.change(peer, change);
        self.rematch_all();
    }

    /// Every shard has the same.
    pub fn route_statistics(&self, rows: &mut Vec<Statistic>) {
        self.subscriptions.routes.statistics(rows);
    }

    pub fn pattern(&self, consumer: ConsumerId) -> Option<&Pattern> {
        Some(&self.subscriptions.get(consumer)?.pattern)
    }

    /// The last values of the topics that `consumer` subscribes to.
    pub fn snapshot(&self, consumer: ConsumerId, context: &Context) -> Vec<Listed> {
        let Some(subscription) = self.subscriptions.get(consumer) else { return Vec::new() };
        self.last_values.list(&subscription.pattern, |topic| subscription.may_see(topic, context))
    }

    pub fn producers(&mut self, id: TopicId) -> &mut u32 {
        &mut self.topics[id.0 as usize].details.producers
    }

    pub fn set_full(&mut self, consumer: ConsumerId, is_full: bool) {
        if is_full {
            self.full.insert(consumer);
        } else {
            self.full.remove(&consumer);
        }
    }

    /// Takes a subscriber's word that its backlog has changed. It may have gone since.
    pub fn count_backlog(
        &mut self,
        subscriber: Subscriber,
        topic: &Destination,
        shift: Shift,
        by: Load,
    ) {
        let exists = match subscriber {
            Subscriber::Live(consumer) => self.subscriptions.get(consumer).is_some(),
            Subscriber::Durable(id) => self.subscriptions.has_durable(id),
        };
        if exists {
            self.backlogs.shift(subscriber, topic, shift, by);
        }
    }

    /// Whether some subscriber's backlog is over the topic's `flowControl`.
    pub fn is_held_back(&self, id: TopicId) -> bool {
        let topic = &self.topics[id.0 as usize];
        let profile = &topic.details.profile;
        let load = |subscriber| self.backlogs.load(subscriber, &profile.destination);
        profile.policy.flow_control.is_some()
            && topic.subscribers().any(|subscriber| profile.is_held_back_by(load(subscriber)))
    }

    /// Whether neither a subscriber at its cap nor the topic's channel holds publishers back.
    pub fn has_room(&self, id: TopicId, channels: &Channels) -> bool {
        let on_air = self.topics[id.0 as usize].on_air;
        !on_air.is_some_and(|(channel, _)| channels.is_full(channel as usize))
            && !self.feeds_a_full_subscriber(id, &[])
    }

    #[cold]
    fn feeds_a_full_subscriber(&self, id: TopicId, bypassed: &[ConsumerId]) -> bool {
        let subscribers = &self.topics[id.0 as usize].details.subscribers;
        subscribers.iter().any(|it| self.full.contains(it) && !bypassed.contains(it))
    }

    pub fn keep_time(&mut self, channels: &mut Channels, context: &mut Context) {
        self.backlogs.start_turn();
        self.release_due(channels, context);
        if self.last_values.timer_ms() <= context.now_ms {
            for id in self.last_values.sweep(context.now_ms) {
                self.unpin(id, channels, context);
            }
        }
    }

    pub fn timer_ms(&self) -> u64 {
        let due_ms = self.delayed.first_key_value().map_or(NEVER, |(key, _)| key.0);
        due_ms.min(self.last_values.timer_ms())
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("topics", &[], self.topics.len() as u64));
        rows.push(Statistic::new("topic_messages_delayed", &[], self.delayed.len() as u64));
        self.last_values.statistics(rows);
    }
}
