//! One topic, and whom its messages go to.

use std::sync::Arc;

use smallvec::SmallVec;

use super::routes::Crossing;
use super::subscriptions::{Durable, Subscriptions};
use crate::broker::context::Context;
use crate::broker::mail::ToOutlet;
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{ConsumerId, ShardId, Subscriber, TopicId};
use crate::broker::model::profile::Profile;
use crate::broker::owner::Room;
use crate::broker::owner::channels::Channels;
use crate::config::Policy;
use crate::multicast::TopicHandle;
use crate::store::Holder;

pub const OUTDATED: u64 = u64::MAX;

/// What each message needs, in one cache line.
#[derive(Debug)]
pub struct Topic {
    /// The subscriptions' generation, while a message with no headers needs only passing on.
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
    pub profile: Arc<Profile>,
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
    pub durables: Vec<Arc<Durable>>,
    /// The holder of each of the `durables`.
    pub holders: Arc<[Holder]>,
    /// The routes that want it. Their subscribers and outboxes are among those above.
    pub crossings: Box<[Crossing]>,
    /// Whether it is plain, or would be but for those.
    pub is_plain: bool,
}

impl Topic {
    pub fn new(profile: Arc<Profile>) -> Self {
        let details = Details {
            pins: profile.is_static.into(),
            profile,
            matched_in: OUTDATED,
            producers: 0,
            is_deleted: false,
            subscribers: Vec::new(),
            excluded: Vec::new(),
            durables: Vec::new(),
            holders: Arc::default(),
            crossings: Box::default(),
            is_plain: false,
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
        live.chain(self.details.durables.iter().map(|durable| Subscriber::Durable(durable.id)))
    }

    #[cold]
    pub fn match_again(
        &mut self,
        id: TopicId,
        subscriptions: &Subscriptions,
        channels: &mut Channels,
        context: &mut Context,
    ) {
        let Details { profile, excluded, durables, holders, crossings, .. } = &mut *self.details;
        let (mut subscribers, mut has_listener) = (Vec::new(), false);
        excluded.clear();
        subscriptions.for_each_subscriber(profile, context, |consumer, excludes| {
            excluded.extend(excludes);
            if profile.channel.is_some_and(|channel| channels.has_listener(channel, consumer)) {
                has_listener = true;
            } else {
                subscribers.push(consumer);
            }
        });
        *durables = subscriptions.durables(profile, context);
        let has_durables = !durables.is_empty();
        *crossings = subscriptions.routes.crossings(profile, context);
        subscribers.extend(crossings.iter().filter_map(|crossing| crossing.subscriber));
        durables.extend(crossings.iter().filter_map(|crossing| crossing.outbox.clone()));
        let crosses = !crossings.is_empty();
        let is_open = crosses && crossings.iter().all(Crossing::is_open);
        *holders = match durables.is_empty() {
            true => Arc::default(),
            false => durables.iter().map(|durable| Holder::Durable(durable.id)).collect(),
        };
        let is_plain = *profile.policy == Policy::default()
            && !has_durables
            && excluded.is_empty()
            && !self.details.is_deleted
            && !context.monitor.watches_messages();
        self.details.matched_in = subscriptions.generation;
        self.details.is_plain = is_plain;
        self.plain_in = if is_plain && !crosses { subscriptions.generation } else { OUTDATED };
        self.open_in = if is_plain && is_open { subscriptions.generation } else { OUTDATED };
        subscribers.sort_unstable();
        self.set_subscribers(id, subscribers, context);
        self.set_on_air(has_listener, channels);
    }

    /// Sends one copy to each shard that has a subscriber.
    #[inline]
    pub fn forward(
        &self,
        id: TopicId,
        content: Content<'_>,
        is_ordinary: bool,
        bypassed: &[ConsumerId],
        context: &mut Context,
    ) {
        for &home in &self.homes {
            let mut skipped =
                bypassed.iter().filter(|it| it.home == home).map(|it| it.key).peekable();
            if skipped.peek().is_some() {
                let mail =
                    ToOutlet::FanOutBut { topic: id, skipped: skipped.collect(), is_ordinary };
                context.tell_outlet(home, mail, Some(content));
            } else if is_ordinary {
                context.forward(home, id, content);
            } else {
                context.tell_outlet(home, ToOutlet::FanOut(id), Some(content));
            }
        }
    }

    #[inline(always)]
    pub fn multicast(
        &mut self,
        content: Content<'_>,
        channels: &mut Channels,
    ) -> Result<Room, Denial> {
        match &mut self.on_air {
            Some((channel, handle)) => channels.publish(*channel as usize, handle, content),
            None => Ok(Room::Ample),
        }
    }

    pub fn adopt(
        &mut self,
        id: TopicId,
        profile: Arc<Profile>,
        channels: &mut Channels,
        context: &mut Context,
    ) {
        if profile.channel != self.details.profile.channel {
            self.set_on_air(false, channels);
        }
        self.details.profile = profile;
        self.homes.iter().for_each(|&home| self.tell_home(id, home, context));
        self.outdate();
    }

    fn tell_home(&self, id: TopicId, home: ShardId, context: &mut Context) {
        let Details { profile, subscribers, .. } = &*self.details;
        let consumers = share_of(subscribers, home).iter().map(|consumer| consumer.key).collect();
        let mail = ToOutlet::Subscribers { topic: id, profile: profile.clone(), consumers };
        context.tell_outlet(home, mail, None);
    }

    pub fn close(&mut self, id: TopicId, channels: &mut Channels, context: &mut Context) {
        self.set_subscribers(id, Vec::new(), context);
        self.set_on_air(false, channels);
    }

    /// Makes the sorted `subscribers` this topic's, and tells each shard whose share changes.
    fn set_subscribers(
        &mut self,
        id: TopicId,
        subscribers: Vec<ConsumerId>,
        context: &mut Context,
    ) {
        let previous = std::mem::replace(&mut self.details.subscribers, subscribers);
        let subscribers = &self.details.subscribers;
        let mut homes: SmallVec<[ShardId; 8]> =
            subscribers.iter().map(|consumer| consumer.home).collect();
        homes.dedup();
        homes.shrink_to_fit();
        let vacated = self.homes.iter().filter(|home| !homes.contains(home));
        for &home in homes.iter().chain(vacated) {
            if share_of(subscribers, home) != share_of(&previous, home) {
                self.tell_home(id, home, context);
            }
        }
        self.homes = homes;
    }

    fn set_on_air(&mut self, wanted: bool, channels: &mut Channels) {
        let profile = &self.details.profile;
        match (self.on_air, profile.channel) {
            (None, Some(channel)) if wanted => {
                let handle = channels.open_topic(channel, profile.destination.clone());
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
