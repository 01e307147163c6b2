//! One topic, and whom its messages go to.

use std::sync::Arc;

use smallvec::SmallVec;

use super::audience::{Audience, Collector};
use super::routes::Crossing;
use crate::broker::context::Context;
use crate::broker::ids::{ConsumerId, ShardId, TopicId};
use crate::broker::mail::{Subscriber, ToOutlet};
use crate::broker::owner::channels::Channels;
use crate::broker::subject::Subject;
use crate::config::Policy;
use crate::multicast::TopicHandle;
use crate::store::Holder;

pub const OUTDATED: u64 = u64::MAX;

/// What each message needs, in one cache line.
#[derive(Debug)]
pub struct Topic {
    /// The audience's generation, while a message with no headers needs only passing on.
    pub plain_in: u64,
    /// The same, where some subscribers are routes, which take all but PERSISTENT messages and those
    /// of other routes.
    pub open_in: u64,
    /// The shards with a TCP subscriber.
    pub homes: SmallVec<[ShardId; 8]>,
    /// Present while the topic has a multicast subscriber.
    pub on_air: Option<(u32, TopicHandle)>,
    pub details: Box<Details>,
}

#[derive(Debug)]
pub struct Details {
    pub subject: Arc<Subject>,
    pub matched_in: u64,
    /// A static topic has one for that.
    pub pins: usize,
    pub producers: u32,
    /// Whether this is a temporary topic that has ended, and is still linked to.
    pub is_deleted: bool,
    /// The TCP subscribers, sorted.
    pub subscribers: Vec<ConsumerId>,
    /// The publishers whose messages some subscriber leaves out, by their marks.
    pub excluded: Vec<u64>,
    pub collectors: Vec<Arc<Collector>>,
    /// The holder of each of the `collectors`.
    pub holders: Arc<[Holder]>,
    /// The routes that want it. Their subscribers and outboxes are among those above.
    pub crossings: Box<[Crossing]>,
    /// Whether it would be plain but for those.
    pub only_crosses: bool,
}

impl Topic {
    pub fn new(subject: Arc<Subject>) -> Self {
        let details = Details {
            pins: subject.is_static.into(),
            subject,
            matched_in: OUTDATED,
            producers: 0,
            is_deleted: false,
            subscribers: Vec::new(),
            excluded: Vec::new(),
            collectors: Vec::new(),
            holders: Arc::default(),
            crossings: Box::default(),
            only_crosses: false,
        };
        Self {
            plain_in: OUTDATED,
            open_in: OUTDATED,
            homes: SmallVec::new(),
            on_air: None,
            details: details.into(),
        }
    }

    pub fn outdate(&mut self) {
        (self.plain_in, self.open_in, self.details.matched_in) = (OUTDATED, OUTDATED, OUTDATED);
    }

    /// The subscribers whose backlogs the broker holds.
    pub fn subscribers(&self) -> impl Iterator<Item = Subscriber> {
        let live = self.details.subscribers.iter().copied().map(Subscriber::Live);
        live.chain(self.details.collectors.iter().map(|durable| Subscriber::Durable(durable.id)))
    }

    #[cold]
    pub fn match_again(
        &mut self,
        id: TopicId,
        audience: &Audience,
        channels: &mut Channels,
        context: &mut Context,
    ) {
        let Details { subject, excluded, collectors, holders, crossings, .. } = &mut *self.details;
        let (mut subscribers, mut has_listener) = (Vec::new(), false);
        excluded.clear();
        audience.for_each_subscriber(subject, context, |consumer, excludes| {
            excluded.extend(excludes);
            if subject.channel.is_some_and(|channel| channels.has_listener(channel, consumer)) {
                has_listener = true;
            } else {
                subscribers.push(consumer);
            }
        });
        *collectors = audience.collectors(subject, context);
        let has_collectors = !collectors.is_empty();
        *crossings = audience.routes.crossings(subject, context);
        subscribers.extend(crossings.iter().filter_map(|crossing| crossing.subscriber));
        collectors.extend(crossings.iter().filter_map(|crossing| crossing.outbox.clone()));
        let crosses = !crossings.is_empty();
        let is_open = crosses && crossings.iter().all(Crossing::is_open);
        *holders = match collectors.is_empty() {
            true => Arc::default(),
            false => collectors.iter().map(|durable| Holder::Durable(durable.id)).collect(),
        };
        let is_plain = *subject.policy == Policy::default()
            && !has_collectors
            && excluded.is_empty()
            && !self.details.is_deleted
            && !context.monitor.watches_messages();
        self.details.matched_in = audience.generation;
        self.details.only_crosses = is_plain && crosses;
        self.plain_in = if is_plain && !crosses { audience.generation } else { OUTDATED };
        self.open_in = if is_plain && is_open { audience.generation } else { OUTDATED };
        subscribers.sort_unstable();
        self.route(id, subscribers, context);
        self.set_on_air(has_listener, channels);
    }

    pub fn adopt(
        &mut self,
        id: TopicId,
        subject: Arc<Subject>,
        channels: &mut Channels,
        context: &mut Context,
    ) {
        if subject.channel != self.details.subject.channel {
            self.set_on_air(false, channels);
        }
        self.details.subject = subject;
        self.homes.iter().for_each(|&home| self.send_route(id, home, context));
        self.outdate();
    }

    fn send_route(&self, id: TopicId, home: ShardId, context: &mut Context) {
        let Details { subject, subscribers, .. } = &*self.details;
        let consumers = share_of(subscribers, home).iter().map(|consumer| consumer.key).collect();
        let route = ToOutlet::Route { topic: id, subject: subject.clone(), consumers };
        context.tell_outlet(home, route, None);
    }

    pub fn close(&mut self, id: TopicId, channels: &mut Channels, context: &mut Context) {
        self.route(id, Vec::new(), context);
        self.set_on_air(false, channels);
    }

    /// Makes the sorted `subscribers` this topic's, and tells each shard whose share changes.
    fn route(&mut self, id: TopicId, subscribers: Vec<ConsumerId>, context: &mut Context) {
        let previous = std::mem::replace(&mut self.details.subscribers, subscribers);
        let subscribers = &self.details.subscribers;
        let mut homes: SmallVec<[ShardId; 8]> =
            subscribers.iter().map(|consumer| consumer.home).collect();
        homes.dedup();
        homes.shrink_to_fit();
        let vacated = self.homes.iter().filter(|home| !homes.contains(home));
        for &home in homes.iter().chain(vacated) {
            if share_of(subscribers, home) != share_of(&previous, home) {
                self.send_route(id, home, context);
            }
        }
        self.homes = homes;
    }

    fn set_on_air(&mut self, wanted: bool, channels: &mut Channels) {
        let subject = &self.details.subject;
        match (self.on_air, subject.channel) {
            (None, Some(channel)) if wanted => {
                let handle = channels.open_topic(channel, subject.destination.clone());
                self.on_air = Some((channel as u32, handle));
            }
            (Some((channel, handle)), _) if !wanted => {
                channels.close_topic(channel as usize, handle);
                self.on_air = None;
            }
            _ => {}
        }
    }
}

fn share_of(sorted: &[ConsumerId], home: ShardId) -> &[ConsumerId] {
    let start = sorted.partition_point(|consumer| consumer.home < home);
    &sorted[start..sorted.partition_point(|consumer| consumer.home <= home)]
}
