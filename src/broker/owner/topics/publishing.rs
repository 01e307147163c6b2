//! A message's way through its topic. Most need only [`Topics::broadcast`]. Any other is first
//! accepted, which decides who keeps it, and then released to the live subscribers: at once, or when
//! its transaction commits.

use std::sync::Arc;

use bytes::Bytes;

use super::Topics;
use super::backlogs::Backlogs;
use super::routes::bypassed;
use super::subscriptions::{Durable, Subscriptions};
use super::topic::Details;
use crate::broker::context::Context;
use crate::broker::context::discard::Discard;
use crate::broker::context::monitor::Step;
use crate::broker::mail::ToOutlet;
use crate::broker::mail::storage::Placement;
use crate::broker::model::attributes::{Attributes, Filter};
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ConsumerId, Subscriber, TopicId};
use crate::broker::model::load::{Load, Shift};
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::broker::owner::Room;
use crate::broker::owner::channels::Channels;
use crate::message::DeliveryMode;
use crate::message::header::Schedule;
use crate::store::Holder;

/// How many delayed messages are released in a turn.
const RELEASES_PER_TURN: usize = 4096;

/// A message that is not due yet. It pins its topic.
#[derive(Debug)]
pub struct Delayed {
    pub topic: TopicId,
    message: Bytes,
    /// The subscriptions' serial when it was sent. Later subscribers do not get it.
    serial: u64,
    publisher_mark: u64,
}

impl Topics {
    /// Whether a message with no headers needs only [`Self::broadcast`].
    #[inline(always)]
    pub fn is_plain(&self, id: TopicId) -> bool {
        self.topics[id.0 as usize].plain_in == self.subscriptions.generation
    }

    #[inline(always)]
    pub fn broadcast(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let topic = &mut self.topics[id.0 as usize];
        let room = topic.multicast(content, channels)?;
        for &home in &topic.homes {
            context.forward(home, id, content);
        }
        Ok(if self.presses(id, content, &[]) { Room::Full } else { room })
    }

    /// As [`Self::broadcast`], for a message with no headers on a topic that is plain but for the
    /// routes that want it. `None`, with nothing done, for any other.
    #[inline]
    pub fn broadcast_routed(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        publisher: &Identity,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Option<Result<Room, Denial>> {
        let (topic, generation) = (&mut self.topics[id.0 as usize], self.subscriptions.generation);
        if content.has_headers() || content.mode() == DeliveryMode::Persistent {
            return None;
        } else if topic.open_in == generation && publisher.route().is_none() {
            // No route can be bypassed, so the topic's details stay out of the cache.
            return Some(self.broadcast(id, content, channels, context));
        } else if !topic.details.is_plain || topic.details.matched_in != generation {
            return None;
        }
        let room = match topic.multicast(content, channels) {
            Ok(room) => room,
            denied => return Some(denied),
        };
        let bypassed = bypassed(&topic.details.crossings, content, publisher.mark);
        topic.forward(id, content, true, &bypassed, context);
        Some(Ok(if self.presses(id, content, &bypassed) { Room::Full } else { room }))
    }

    /// Whether the message adds to a backlog that holds its publishers back.
    #[inline(always)]
    fn presses(&self, id: TopicId, content: Content<'_>, bypassed: &[ConsumerId]) -> bool {
        !self.full.is_empty()
            && !content.is_reliable()
            && self.feeds_a_full_subscriber(id, bypassed)
    }

    /// Returns where the message must be kept, if anywhere.
    pub fn accept(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        publisher: &Identity,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Option<Placement>, Denial> {
        self.refresh(id, channels, context);
        let details = &*self.topics[id.0 as usize].details;
        let profile = &details.profile;
        if details.is_deleted {
            return Err(Denial::NoSuchTemporary);
        }
        let collects = |durable: &&Arc<Durable>| {
            let filter = durable.filter.as_deref();
            filter.is_none_or(|filter| filter.excluded != Some(publisher.mark))
                && admits(filter, content)
                && !details
                    .crossings
                    .iter()
                    .any(|it| it.withholds(durable.id, content, publisher.mark))
        };
        if profile.rejects() {
            let durables = details.durables.iter().filter(collects);
            let bypassed = bypassed(&details.crossings, content, publisher.mark);
            let live = details
                .subscribers
                .iter()
                .filter(|consumer| !bypassed.contains(consumer))
                .filter(|&&consumer| wants(&self.subscriptions, consumer, content));
            let mut takers = durables
                .map(|durable| Subscriber::Durable(durable.id))
                .chain(live.clone().copied().map(Subscriber::Live));
            let more = Load::of(content.bytes().len());
            let load = |taker| self.backlogs.prospect(taker, &profile.destination).plus(more);
            if takers.any(|taker| profile.is_exceeded_by(load(taker))) {
                context.announce_limit(profile);
                return Err(Denial::DestinationFull);
            }
            for &consumer in live {
                self.backlogs.promise(Subscriber::Live(consumer), &profile.destination, more);
            }
        }
        context.observe(
            Step::Received,
            profile,
            Attributes::of(content.bytes()).handling,
            Some(content),
        );
        if details.durables.is_empty() {
            return Ok(None);
        }
        let mut is_transient = true;
        let durables = details.durables.iter().filter(collects);
        self.holders.clear();
        for durable in durables {
            is_transient &= durable.is_transient;
            self.holders.push(Holder::Durable(durable.id));
        }
        let holders = match self.holders.len() {
            0 => return Ok(None),
            all if all == details.holders.len() => details.holders.clone(),
            _ => self.holders.as_slice().into(),
        };
        let topic = Some(profile.destination.clone());
        let placement = Placement { store: profile.store, holders, topic, is_transient };
        if profile.counts_backlogs() {
            self.count_placed(&placement, Shift::Up, content.bytes().len());
        }
        Ok(Some(placement))
    }

    /// Counts a message toward, or no longer toward, the backlogs of those that it is kept for.
    pub fn count_placed(&mut self, placement: &Placement, shift: Shift, length: usize) {
        for holder in placement.holders.iter() {
            if let (&Holder::Durable(id), Some(topic)) = (holder, &placement.topic) {
                self.count_backlog(Subscriber::Durable(id), topic, shift, Load::of(length));
            }
        }
    }

    pub fn release(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        publisher_mark: u64,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let (serial, attributes) = (self.subscriptions.serial, Attributes::of(content.bytes()));
        let topic = self.refresh(id, channels, context);
        let keeps_values = topic.details.profile.policy.last_value.is_some();
        if topic.homes.is_empty() && topic.on_air.is_none() && !keeps_values {
            return Ok(Room::Ample);
        } else if attributes.schedule.due_ms <= context.now_ms {
            return self.spread(
                id,
                content,
                attributes,
                (serial, publisher_mark),
                channels,
                context,
            );
        }
        let message = context.memory.hold(content).ok_or(Denial::OutOfMemory)?;
        topic.details.pins += 1;
        // One that misses a last value would show a stale one.
        let serial = if keeps_values { u64::MAX } else { serial };
        self.delays += 1;
        let key = (attributes.schedule.due_ms.min(attributes.schedule.expires_ms), self.delays);
        self.delayed.insert(key, Delayed { topic: id, message, serial, publisher_mark });
        Ok(Room::Ample)
    }

    /// Sends a message that is due to the subscribers that there were at `serial`.
    fn spread(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        attributes: Attributes,
        (serial, publisher_mark): (u64, u64),
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let Schedule { due_ms, expires_ms, .. } = attributes.schedule;
        let bypassed =
            bypassed(&self.topics[id.0 as usize].details.crossings, content, publisher_mark);
        let room = if expires_ms <= context.now_ms {
            let (profile, handling) = (self.profile(id), attributes.handling);
            let discard = Discard { profile, handling, content: Some(content), stored: None };
            context.discard(discard, Reason::Expired);
            Room::Ample
        } else if serial < self.subscriptions.serial
            && let Some(mut early) = self.early_subscribers(id, serial, context)
        {
            // A route may serve subscribers that were there.
            let routes =
                self.topics[id.0 as usize].details.crossings.iter().filter_map(|it| it.subscriber);
            early.extend(routes.filter(|route| !bypassed.contains(route)));
            self.offer_to(&early, id, content, context);
            Room::Ample
        } else {
            self.fan_out(id, content, attributes, &bypassed, channels, context)?
        };
        // One that has expired on its way still outdates the value before it.
        let details = &self.topics[id.0 as usize].details;
        if !details.is_deleted
            && due_ms < expires_ms
            && self.last_values.keep((id, &details.profile), content, expires_ms, context)
        {
            self.pin(id);
        }
        Ok(room)
    }

    fn fan_out(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        attributes: Attributes,
        bypassed: &[ConsumerId],
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let room = self.topics[id.0 as usize].multicast(content, channels)?;
        let topic = &self.topics[id.0 as usize];
        let Details { profile, subscribers, .. } = &*topic.details;
        if topic.on_air.is_some() {
            context.observe(Step::Sent, profile, attributes.handling, Some(content));
        }
        let takers = subscribers.iter().filter(|subscriber| !bypassed.contains(subscriber));
        count_for(takers, profile, content, &self.subscriptions, &mut self.backlogs);
        let is_ordinary = attributes.are_ordinary()
            && profile.is_ordinary()
            && !context.monitor.watches_messages();
        topic.forward(id, content, is_ordinary, bypassed, context);
        let presses = !self.full.is_empty()
            && !profile.may_drop(content)
            && self.feeds_a_full_subscriber(id, bypassed);
        Ok(if presses { Room::Full } else { room })
    }

    /// The topic's subscribers that there were at `serial`, unless that is all of them.
    fn early_subscribers(
        &self,
        id: TopicId,
        serial: u64,
        context: &Context,
    ) -> Option<Vec<ConsumerId>> {
        let (mut early, mut has_latecomer) = (Vec::new(), false);
        self.subscriptions.for_each_subscriber(self.profile(id), context, |consumer, _| match self
            .subscriptions
            .get(consumer)
        {
            Some(subscription) if subscription.serial < serial => early.push(consumer),
            _ => has_latecomer = true,
        });
        has_latecomer.then_some(early)
    }

    /// By TCP even to those that listen to multicast, which would reach the others too.
    fn offer_to(
        &mut self,
        subscribers: &[ConsumerId],
        id: TopicId,
        content: Content<'_>,
        context: &mut Context,
    ) {
        let profile = &self.topics[id.0 as usize].details.profile;
        count_for(subscribers.iter(), profile, content, &self.subscriptions, &mut self.backlogs);
        for &ConsumerId { home, key } in subscribers {
            let offer = ToOutlet::Offer { consumer: key, profile: profile.clone() };
            context.tell_outlet(home, offer, Some(content));
        }
    }

    pub(super) fn release_due(&mut self, channels: &mut Channels, context: &mut Context) {
        for _ in 0..RELEASES_PER_TURN {
            let first = self.delayed.first_entry().filter(|first| first.key().0 <= context.now_ms);
            let Some(Delayed { topic, message, serial, publisher_mark }) =
                first.map(|first| first.remove())
            else {
                return;
            };
            self.refresh(topic, channels, context);
            let (content, attributes) = (Content::of(&message), Attributes::of(&message));
            if let Err(denial) =
                self.spread(topic, content, attributes, (serial, publisher_mark), channels, context)
            {
                context.count_refusal(denial);
            }
            self.unpin(topic, channels, context);
        }
    }
}

fn admits(filter: Option<&Filter>, content: Content<'_>) -> bool {
    filter.is_none_or(|filter| filter.admits(&envelope_of(content.bytes()), 1))
}

fn wants(subscriptions: &Subscriptions, consumer: ConsumerId, content: Content<'_>) -> bool {
    subscriptions.get(consumer).is_some_and(|it| admits(it.filter.as_deref(), content))
}

/// Counts a message toward the backlogs of those of the `subscribers` that want it.
fn count_for<'a>(
    subscribers: impl Iterator<Item = &'a ConsumerId>,
    topic: &Profile,
    content: Content<'_>,
    subscriptions: &Subscriptions,
    backlogs: &mut Backlogs,
) {
    if topic.counts_backlogs() {
        let load = Load::of(content.bytes().len());
        for &consumer in subscribers.filter(|&&it| wants(subscriptions, it, content)) {
            backlogs.add(Subscriber::Live(consumer), &topic.destination, load);
        }
    }
}
