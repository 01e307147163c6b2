//! A message's way through its topic. Most need only [`Topics::broadcast`]. Any other is first
//! accepted, which decides who keeps it, and then released to the live subscribers: at once, or when
//! its transaction commits.

use std::sync::Arc;

use bytes::Bytes;

use super::Topics;
use super::audience::{Audience, Collector};
use super::routes::bypassed;
use super::scales::Scales;
use super::topic::{Details, Topic};
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::discard::{Doomed, Reason};
use crate::broker::identity::Identity;
use crate::broker::ids::{ConsumerId, TopicId};
use crate::broker::mail::{Content, Shift, Subscriber, ToOutlet, envelope_of};
use crate::broker::monitor::Step;
use crate::broker::owner::Room;
use crate::broker::owner::channels::Channels;
use crate::broker::storage::mail::Placement;
use crate::broker::subject::{Load, Subject};
use crate::broker::traits::{Filter, Traits};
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
    /// The audience's serial when it was sent. Later subscribers do not get it.
    serial: u64,
    publisher_mark: u64,
}

impl Topics {
    /// Whether a message with no headers needs only [`Self::broadcast`].
    #[inline(always)]
    pub fn is_plain(&self, id: TopicId) -> bool {
        self.topics[id.0 as usize].plain_in == self.audience.generation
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
        Ok(if self.presses(id, content) { Room::Full } else { room })
    }

    /// Whether a client's message needs only [`Self::broadcast`], though routes want its topic.
    #[inline]
    pub fn crosses_freely(&self, id: TopicId, content: Content<'_>) -> bool {
        self.topics[id.0 as usize].open_in == self.audience.generation
            && !content.has_headers()
            && content.mode() != DeliveryMode::Persistent
    }

    /// Whether the message needs only [`Self::broadcast_across`].
    #[inline]
    pub fn only_crosses(&self, id: TopicId, content: Content<'_>) -> bool {
        let details = &self.topics[id.0 as usize].details;
        details.only_crosses
            && details.matched_in == self.audience.generation
            && !content.has_headers()
            && content.mode() != DeliveryMode::Persistent
    }

    /// As [`Self::broadcast`], where some of the subscribers are routes.
    pub fn broadcast_across(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        publisher_mark: u64,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let topic = &mut self.topics[id.0 as usize];
        let room = topic.multicast(content, channels)?;
        let bypassed = bypassed(&topic.details.crossings, content, publisher_mark);
        topic.forward(id, content, true, &bypassed, context);
        let presses = !self.full.is_empty()
            && !content.is_reliable()
            && self.feeds_a_full_subscriber(id, &bypassed);
        Ok(if presses { Room::Full } else { room })
    }

    /// Whether the message adds to a backlog that holds its publishers back.
    #[inline(always)]
    fn presses(&self, id: TopicId, content: Content<'_>) -> bool {
        !self.full.is_empty() && !content.is_reliable() && self.feeds_a_full_subscriber(id, &[])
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
        let subject = &details.subject;
        if details.is_deleted {
            return Err(Denial::NoSuchTemporary);
        }
        let collects = |durable: &&Arc<Collector>| {
            let filter = durable.filter.as_deref();
            filter.is_none_or(|filter| filter.excluded != Some(publisher.mark))
                && admits(filter, content)
                && !details
                    .crossings
                    .iter()
                    .any(|it| it.withholds(durable.id, content, publisher.mark))
        };
        if subject.rejects() {
            let durables = details.collectors.iter().filter(collects);
            let bypassed = bypassed(&details.crossings, content, publisher.mark);
            let live = details
                .subscribers
                .iter()
                .filter(|consumer| !bypassed.contains(consumer))
                .filter(|&&consumer| wants(&self.audience, consumer, content));
            let mut takers = durables
                .map(|durable| Subscriber::Durable(durable.id))
                .chain(live.clone().copied().map(Subscriber::Live));
            let more = Load::of(content.bytes().len());
            let load = |taker| self.scales.prospect(taker, &subject.destination).plus(more);
            if takers.any(|taker| subject.is_exceeded_by(load(taker))) {
                context.announce_limit(subject);
                return Err(Denial::DestinationFull);
            }
            for &consumer in live {
                self.scales.promise(Subscriber::Live(consumer), &subject.destination, more);
            }
        }
        context.observe(Step::Received, subject, Traits::of(content.bytes()).wishes, Some(content));
        if details.collectors.is_empty() {
            return Ok(None);
        }
        let mut is_transient = true;
        let durables = details.collectors.iter().filter(collects);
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
        let topic = Some(subject.destination.clone());
        let placement = Placement { store: subject.store, holders, topic, is_transient };
        if subject.is_weighed() {
            self.weigh_placed(&placement, Shift::Up, content.bytes().len());
        }
        Ok(Some(placement))
    }

    /// Counts a message toward, or no longer toward, the backlogs of those that it is kept for.
    pub fn weigh_placed(&mut self, placement: &Placement, shift: Shift, length: usize) {
        for holder in placement.holders.iter() {
            if let (&Holder::Durable(id), Some(topic)) = (holder, &placement.topic) {
                self.weigh(Subscriber::Durable(id), topic, shift, Load::of(length));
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
        let (serial, traits) = (self.audience.serial, Traits::of(content.bytes()));
        let topic = self.refresh(id, channels, context);
        let keeps_values = topic.details.subject.policy.last_value.is_some();
        if topic.homes.is_empty() && topic.on_air.is_none() && !keeps_values {
            return Ok(Room::Ample);
        } else if traits.schedule.due_ms <= context.now_ms {
            return self.spread(id, content, traits, (serial, publisher_mark), channels, context);
        }
        let message = context.memory.hold(content).ok_or(Denial::OutOfMemory)?;
        topic.details.pins += 1;
        // One that misses a last value would show a stale one.
        let serial = if keeps_values { u64::MAX } else { serial };
        self.delays += 1;
        let key = (traits.schedule.due_ms.min(traits.schedule.expires_ms), self.delays);
        self.delayed.insert(key, Delayed { topic: id, message, serial, publisher_mark });
        Ok(Room::Ample)
    }

    /// Sends a message that is due to the subscribers that there were at `serial`.
    fn spread(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        traits: Traits,
        (serial, publisher_mark): (u64, u64),
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let Schedule { due_ms, expires_ms, .. } = traits.schedule;
        let bypassed =
            bypassed(&self.topics[id.0 as usize].details.crossings, content, publisher_mark);
        let room = if expires_ms <= context.now_ms {
            let (subject, wishes) = (self.subject(id), traits.wishes);
            let doomed = Doomed { subject, wishes, content: Some(content), stored: None };
            context.discard(doomed, Reason::Expired);
            Room::Ample
        } else if serial < self.audience.serial
            && let Some(mut early) = self.early_subscribers(id, serial, context)
        {
            // A route may serve subscribers that were there.
            let routes =
                self.topics[id.0 as usize].details.crossings.iter().filter_map(|it| it.subscriber);
            early.extend(routes.filter(|route| !bypassed.contains(route)));
            self.offer_to(&early, id, content, context);
            Room::Ample
        } else {
            self.fan_out(id, content, traits, &bypassed, channels, context)?
        };
        // One that has expired on its way still outdates the value before it.
        let details = &self.topics[id.0 as usize].details;
        if !details.is_deleted
            && due_ms < expires_ms
            && self.last_values.keep((id, &details.subject), content, expires_ms, context)
        {
            self.pin(id);
        }
        Ok(room)
    }

    fn fan_out(
        &mut self,
        id: TopicId,
        content: Content<'_>,
        traits: Traits,
        bypassed: &[ConsumerId],
        channels: &mut Channels,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let room = self.topics[id.0 as usize].multicast(content, channels)?;
        let topic = &self.topics[id.0 as usize];
        let Details { subject, subscribers, .. } = &*topic.details;
        if topic.on_air.is_some() {
            context.observe(Step::Sent, subject, traits.wishes, Some(content));
        }
        let takers = subscribers.iter().filter(|subscriber| !bypassed.contains(subscriber));
        weigh_for(takers, subject, content, &self.audience, &mut self.scales);
        let is_ordinary =
            traits.are_ordinary() && subject.is_ordinary() && !context.monitor.watches_messages();
        topic.forward(id, content, is_ordinary, bypassed, context);
        let presses = !self.full.is_empty()
            && !subject.may_drop(content)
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
        self.audience.for_each_subscriber(self.subject(id), context, |consumer, _| {
            match self.audience.get(consumer) {
                Some(subscription) if subscription.serial < serial => early.push(consumer),
                _ => has_latecomer = true,
            }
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
        let subject = &self.topics[id.0 as usize].details.subject;
        weigh_for(subscribers.iter(), subject, content, &self.audience, &mut self.scales);
        for &ConsumerId { home, key } in subscribers {
            let offer = ToOutlet::Offer { consumer: key, subject: subject.clone() };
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
            let (content, traits) = (Content::of(&message), Traits::of(&message));
            if let Err(denial) =
                self.spread(topic, content, traits, (serial, publisher_mark), channels, context)
            {
                context.count_refusal(denial);
            }
            self.unpin(topic, channels, context);
        }
    }
}

impl Topic {
    /// Sends one copy to each shard that has a subscriber.
    #[inline]
    fn forward(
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
    fn multicast(&mut self, content: Content<'_>, channels: &mut Channels) -> Result<Room, Denial> {
        match &mut self.on_air {
            Some((channel, handle)) => channels.publish(*channel as usize, handle, content),
            None => Ok(Room::Ample),
        }
    }
}

fn admits(filter: Option<&Filter>, content: Content<'_>) -> bool {
    filter.is_none_or(|filter| filter.admits(&envelope_of(content.bytes()), 1))
}

fn wants(audience: &Audience, consumer: ConsumerId, content: Content<'_>) -> bool {
    audience.get(consumer).is_some_and(|it| admits(it.filter.as_deref(), content))
}

/// Counts a message toward the backlogs of those of the `subscribers` that want it.
fn weigh_for<'a>(
    subscribers: impl Iterator<Item = &'a ConsumerId>,
    topic: &Subject,
    content: Content<'_>,
    audience: &Audience,
    scales: &mut Scales,
) {
    if topic.is_weighed() {
        let load = Load::of(content.bytes().len());
        for &consumer in subscribers.filter(|&&it| wants(audience, it, content)) {
            scales.add(Subscriber::Live(consumer), &topic.destination, load);
        }
    }
}
