//! Topics, and the subscriptions that match them.
//!
//! A topic remembers whom its messages go to, and matches its name again only after a change of
//! subscriptions that could concern it. It exists while a producer is linked to it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::channels::Channels;
use super::{MAX_DESTINATIONS, Room};
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::ids::{ConsumerId, ShardId, TopicId};
use crate::broker::mail::{Content, ToOutlet};
use crate::broker::storage::mail::Placement;
use crate::config::Properties;
use crate::destination::{Destination, Pattern, PatternTree};
use crate::multicast::TopicHandle;
use crate::store::Holder;
use crate::wire::Statistic;

#[derive(Debug, Default)]
pub struct Topics {
    topics: Slab<Topic>,
    by_name: HashMap<Destination, TopicId>,
    subscriptions: HashMap<ConsumerId, Pattern>,
    tree: PatternTree<ConsumerId>,
    /// The patterns of the durable subscriptions, by id.
    durables: HashMap<u64, Pattern>,
    durable_tree: PatternTree<u64>,
    /// Grows when a wildcard subscription comes or goes, which outdates every topic's match.
    generation: u64,
    /// Subscribers whose backlog is full.
    full: HashSet<ConsumerId>,
}

/// What each message needs, in less than a cache line.
#[derive(Debug)]
struct Topic {
    matched_in: u64,
    /// The shards with a TCP subscriber.
    homes: SmallVec<[ShardId; 8]>,
    /// Present while the topic has a multicast subscriber.
    on_air: Option<(u32, TopicHandle)>,
    has_durables: bool,
    details: Box<Details>,
}

#[derive(Debug)]
struct Details {
    destination: Destination,
    channel: Option<usize>,
    /// The store, and the durable subscriptions that collect the topic.
    placement: Placement,
    links: usize,
    /// The TCP subscribers, sorted.
    subscribers: Vec<ConsumerId>,
}

const OUTDATED: u64 = u64::MAX;

impl Topics {
    pub fn link(&mut self, destination: Destination, properties: Properties) -> Option<TopicId> {
        if let Some(&id) = self.by_name.get(&destination) {
            self.topics[id.0 as usize].details.links += 1;
            return Some(id);
        }
        if self.topics.len() >= MAX_DESTINATIONS {
            return None;
        }
        let id = TopicId(self.topics.vacant_key() as u32);
        self.by_name.insert(destination.clone(), id);
        let placement = Placement {
            store: properties.store,
            holders: Arc::default(),
            topic: Some(destination.clone()),
        };
        let details = Details {
            destination,
            placement,
            channel: properties.channel,
            links: 1,
            subscribers: Vec::new(),
        };
        let homes = SmallVec::new();
        self.topics.insert(Topic {
            matched_in: OUTDATED,
            homes,
            on_air: None,
            has_durables: false,
            details: details.into(),
        });
        Some(id)
    }

    pub fn pin(&mut self, id: TopicId) {
        self.topics[id.0 as usize].details.links += 1;
    }

    pub fn unlink(&mut self, id: TopicId, channels: &mut Channels, context: &mut Context) {
        let topic = &mut self.topics[id.0 as usize];
        topic.details.links -= 1;
        if topic.details.links == 0 {
            topic.route(id, Vec::new(), context);
            topic.set_on_air(false, channels);
            self.by_name.remove(&topic.details.destination);
            self.topics.remove(id.0 as usize);
        }
    }

    /// Sends a message to the live subscribers. Also returns whether any durable ones want it.
    #[inline(always)]
    pub(super) fn publish(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<(Room, bool), Denial> {
        let topic = &mut self.topics[id.0 as usize];
        if topic.matched_in != self.generation {
            topic.match_again(id, &self.tree, &self.durable_tree, channels, context);
            topic.matched_in = self.generation;
        }
        let mut room = Room::Ample;
        if let Some((channel, handle)) = &mut topic.on_air {
            room = channels.publish(*channel as usize, handle, content)?;
        }
        for &home in &topic.homes {
            context.forward(home, id, content);
        }
        if !self.full.is_empty() && !content.is_reliable() && topic.feeds_any(&self.full) {
            room = Room::Full;
        }
        Ok((room, topic.has_durables))
    }

    /// Where the topic's messages must be kept, if anywhere.
    pub fn placement(
        &mut self,
        id: TopicId,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Option<Placement> {
        let topic = &mut self.topics[id.0 as usize];
        if std::mem::replace(&mut topic.matched_in, self.generation) != self.generation {
            topic.match_again(id, &self.tree, &self.durable_tree, channels, context);
        }
        topic.has_durables.then(|| topic.details.placement.clone())
    }

    /// Notes that a durable subscription collects `pattern`, or with none, has gone.
    pub fn set_durable(&mut self, id: u64, pattern: Option<Pattern>) {
        self.durables
            .remove(&id)
            .into_iter()
            .for_each(|previous| self.durable_tree.remove(&previous, &id));
        if let Some(pattern) = pattern {
            self.durable_tree.insert(&pattern, id);
            self.durables.insert(id, pattern);
        }
        self.generation += 1;
    }

    pub fn has_room(&self, id: TopicId, channels: &Channels) -> bool {
        let topic = &self.topics[id.0 as usize];
        let channel_is_full =
            topic.on_air.is_some_and(|(channel, _)| channels.is_full(channel as usize));
        !channel_is_full && !topic.feeds_any(&self.full)
    }

    pub fn subscribe(&mut self, consumer: ConsumerId, pattern: Pattern) {
        self.tree.insert(&pattern, consumer);
        self.subscriptions.insert(consumer, pattern);
        self.rematch_for(consumer);
    }

    /// Returns whether the subscriber was holding publishers back.
    pub fn unsubscribe(&mut self, consumer: ConsumerId) -> bool {
        self.rematch_for(consumer);
        if let Some(pattern) = self.subscriptions.remove(&consumer) {
            self.tree.remove(&pattern, &consumer);
        }
        self.full.remove(&consumer)
    }

    /// Outdates the match of each topic that `consumer` could be subscribed to.
    pub fn rematch_for(&mut self, consumer: ConsumerId) {
        let Some(pattern) = self.subscriptions.get(&consumer) else { return };
        match Destination::topic(pattern.as_str()) {
            Ok(literal) => {
                if let Some(id) = self.by_name.get(&literal) {
                    self.topics[id.0 as usize].matched_in = OUTDATED;
                }
            }
            Err(_has_wildcards) => self.generation += 1,
        }
    }

    pub fn pattern(&self, consumer: ConsumerId) -> Option<&Pattern> {
        self.subscriptions.get(&consumer)
    }

    pub fn set_full(&mut self, consumer: ConsumerId, is_full: bool) {
        if is_full {
            self.full.insert(consumer);
        } else {
            self.full.remove(&consumer);
        }
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("topics", &[], self.topics.len() as u64));
    }
}

impl Topic {
    #[cold]
    fn match_again(
        &mut self,
        id: TopicId,
        tree: &PatternTree<ConsumerId>,
        durables: &PatternTree<u64>,
        channels: &mut Channels,
        context: &mut Context,
    ) {
        let (mut subscribers, mut has_listener) = (Vec::new(), false);
        tree.for_each_match(self.details.destination.name(), |&consumer| {
            if self.details.channel.is_some_and(|channel| channels.has_listener(channel, consumer))
            {
                has_listener = true;
            } else {
                subscribers.push(consumer);
            }
        });
        subscribers.sort_unstable();
        self.route(id, subscribers, context);
        self.set_on_air(has_listener, channels);
        let mut holders = Vec::new();
        durables.for_each_match(self.details.destination.name(), |&id| {
            holders.push(Holder::Durable(id))
        });
        self.has_durables = !holders.is_empty();
        self.details.placement.holders =
            if self.has_durables { holders.into() } else { Arc::default() };
    }

    /// Makes the sorted `subscribers` this topic's, and tells each shard whose share changes.
    fn route(&mut self, id: TopicId, subscribers: Vec<ConsumerId>, context: &mut Context) {
        let previous = std::mem::replace(&mut self.details.subscribers, subscribers);
        let Details { destination, subscribers, .. } = &*self.details;
        let mut homes: SmallVec<[ShardId; 8]> =
            subscribers.iter().map(|consumer| consumer.home).collect();
        homes.dedup();
        homes.shrink_to_fit();
        let vacated = self.homes.iter().filter(|home| !homes.contains(home));
        for &home in homes.iter().chain(vacated) {
            let share = share_of(subscribers, home);
            if share != share_of(&previous, home) {
                let consumers = share.iter().map(|consumer| consumer.key).collect();
                let route =
                    ToOutlet::Route { topic: id, destination: destination.clone(), consumers };
                context.tell_outlet(home, route, None);
            }
        }
        self.homes = homes;
    }

    fn set_on_air(&mut self, wanted: bool, channels: &mut Channels) {
        match (self.on_air, self.details.channel) {
            (None, Some(channel)) if wanted => {
                let handle = channels.open_topic(channel, self.details.destination.clone());
                self.on_air = Some((channel as u32, handle));
            }
            (Some((channel, handle)), _) if !wanted => {
                channels.close_topic(channel as usize, handle);
                self.on_air = None;
            }
            _ => {}
        }
    }

    #[cold]
    fn feeds_any(&self, consumers: &HashSet<ConsumerId>) -> bool {
        self.details.subscribers.iter().any(|subscriber| consumers.contains(subscriber))
    }
}

fn share_of(sorted: &[ConsumerId], home: ShardId) -> &[ConsumerId] {
    let start = sorted.partition_point(|consumer| consumer.home < home);
    &sorted[start..sorted.partition_point(|consumer| consumer.home <= home)]
}
