//! How messages come into a queue's backlog: from producers, from a store, and back from consumers.

use std::ops::Range;

use super::Queue;
use super::message::{Body, Message, cost};
use crate::broker::buffers::line::Place;
use crate::broker::context::Context;
use crate::broker::context::monitor::Step;
use crate::broker::mail::storage::{Arrival, Placement};
use crate::broker::model::attributes::Attributes;
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::load::{Load, Shift};
use crate::broker::model::reason::Reason;
use crate::config::Overflow;
use crate::message::DeliveryMode;
use crate::store::Attempts;

/// Short messages are copied into slabs, which start small and grow with the queue's depth. A
/// message that lingers pins one slab of its own queue, never a receive buffer. A slab of more
/// than 14 KB would cost an extra page in jemalloc.
const SLAB_BYTES: Range<u64> = 1024..14 * 1024;

impl Queue {
    /// Takes a message into memory, or says where in a store it must go.
    #[inline]
    pub fn accept(
        &mut self,
        content: Content<'_>,
        context: &mut Context,
    ) -> Result<Option<Placement>, Denial> {
        let (length, backing) = (content.bytes().len(), &self.accounting.backing);
        let must_store = content.mode() == DeliveryMode::Persistent && !backing.is_transient();
        if must_store || backing.behind().messages > 0 {
            return self.accept_for_store(content, context).map(Some);
        }
        self.check_limits(length, context)?;
        let fits = matches!(content, Content::Short(_)) || !context.memory.is_exceeded();
        if !fits || !context.account.spend(cost(length)) {
            return match context.config.msg_swapping {
                true => self.accept_for_store(content, context).map(Some),
                false => Err(Denial::OutOfMemory),
            };
        }
        let attributes = Attributes::of(content.bytes());
        context.observe(
            Step::Received,
            &self.accounting.profile,
            attributes.handling,
            Some(content),
        );
        let body = self.keep(content);
        let message = Message { is_direct: true, ..self.make(attributes, length, body) };
        self.accounting.enter(&message);
        self.line_up(message, attributes.schedule.due_ms, context);
        Ok(None)
    }

    /// Counts a message as the queue's, though it is to come by way of a store.
    pub fn accept_for_store(
        &mut self,
        content: Content<'_>,
        context: &mut Context,
    ) -> Result<Placement, Denial> {
        let length = content.bytes().len();
        self.check_limits(length, context)?;
        let handling = Attributes::of(content.bytes()).handling;
        context.observe(Step::Received, &self.accounting.profile, handling, Some(content));
        Ok(self.accounting.backing.add_behind(Load::of(length)))
    }

    #[inline]
    fn check_limits(&self, length: usize, context: &mut Context) -> Result<(), Denial> {
        let profile = &self.accounting.profile;
        if self.is_deleted {
            return Err(Denial::NoSuchTemporary);
        } else if profile.has_limits() {
            let staying = if profile.discards_old() { Load::default() } else { self.load() };
            if profile.is_exceeded_by(staying.plus(Load::of(length))) {
                context.announce_limit(profile);
                return Err(Denial::DestinationFull);
            }
        }
        Ok(())
    }

    /// Takes the next message from the storage station. It comes whole, or as a summary.
    pub fn arrive(
        &mut self,
        arrival: Arrival,
        content: Option<Content<'_>>,
        context: &mut Context,
    ) {
        let (attributes, length, body) = match (content, arrival.summary) {
            (Some(whole), _) => {
                (Attributes::of(whole.bytes()), whole.bytes().len(), self.keep(whole))
            }
            (None, Some(summary)) => {
                (summary.attributes, summary.length as usize, Body::Away(summary.fingerprint))
            }
            (None, None) => unreachable!("an arrival is whole, or has a summary"),
        };
        self.accounting.backing.catch_up(&arrival, length, attributes.schedule.priority);
        let Arrival { stored, attempts, topic, recovered_bytes, .. } = arrival;
        let topic = topic.map(|topic| context.profile(&topic));
        let message = Message { stored, attempts, topic, ..self.make(attributes, length, body) };
        let is_delayed = attributes.schedule.due_ms > context.now_ms;
        // What was there before the start was within the limits, or they have been lowered since.
        let fits = self.make_room(&message, is_delayed, context) || recovered_bytes.is_some();
        self.accounting.enter(&message);
        if recovered_bytes.is_some() {
            self.accounting.count_backlog(&message, Shift::Up, context);
        }
        if !fits {
            self.accounting.discard(&message, Reason::Overflow, context);
        } else if attempts.deliveries > 0 {
            self.redeliver(message, context);
        } else {
            self.line_up(message, attributes.schedule.due_ms, context);
        }
    }

    /// Returns whether a subscription's message is within its topic's limits, after any discards
    /// that the topic allows. What consumers hold cannot be discarded.
    fn make_room(&mut self, message: &Message, is_delayed: bool, context: &mut Context) -> bool {
        let Some(topic) = &message.topic else {
            // Nothing is sent to `$sys.undelivered`, so nothing has been refused for it.
            let (profile, load) =
                (&self.accounting.profile, self.accounting.load.plus(Load::of(message.length())));
            return !profile.is_undelivered
                || profile.discards_old()
                || !profile.is_exceeded_by(load);
        };
        while self.accounting.quota.is_full(topic, message.length()) {
            if topic.policy.overflow != Overflow::DiscardOld
                || topic.is_exceeded_by(Load::of(message.length()))
            {
                return false;
            }
            let oldest =
                self.accounting.quota.places(topic).find_map(|place| self.backlog.remove(place));
            match oldest {
                Some(oldest) => self.accounting.discard(&oldest, Reason::Overflow, context),
                None => return !is_delayed,
            }
        }
        true
    }

    #[inline]
    pub(super) fn keep(&mut self, content: Content<'_>) -> Body {
        let slab_bytes = self.accounting.load.bytes.clamp(SLAB_BYTES.start, SLAB_BYTES.end);
        Body::Here(self.copier.keep(content, slab_bytes as usize))
    }

    #[inline]
    fn make(&mut self, attributes: Attributes, length: usize, body: Body) -> Message {
        self.arrivals += 1;
        Message {
            place: Place::new(attributes.schedule.priority, self.arrivals),
            expires_ms: attributes.schedule.expires_ms,
            attempts: Attempts::default(),
            length: length as u32,
            handling: attributes.handling,
            is_direct: false,
            body,
            stored: None,
            topic: None,
        }
    }

    /// Puts a new message at the end of its priority, or aside until it is due.
    #[inline]
    fn line_up(&mut self, message: Message, due_ms: u64, context: &Context) {
        if due_ms > context.now_ms {
            self.backlog.delay(message, due_ms);
        } else {
            self.backlog.insert(message);
            self.consumers.wake();
        }
    }

    /// Puts a message in the place that it was given when it came.
    pub(super) fn reinstate(&mut self, message: Message) {
        self.consumers.for_each_selective(|scanner| scanner.revisit(&message, &self.backlog));
        self.backlog.insert(message);
        self.consumers.wake();
    }

    /// Takes back a message whose delivery has failed, which may count toward `maxRedelivery`.
    pub(super) fn fail(&mut self, mut message: Message, counts: bool, context: &mut Context) {
        if self.accounting.profile.policy.max_redelivery.is_some() {
            message.attempts.strikes = message.attempts.strikes.saturating_add(counts.into());
            self.accounting.backing.count(&message, message.attempts, context);
        }
        self.redeliver(message, context);
    }

    fn redeliver(&mut self, message: Message, context: &mut Context) {
        let policy = &self.accounting.profile.policy;
        if policy.max_redelivery.is_some_and(|limit| message.attempts.strikes >= limit) {
            self.accounting.discard(&message, Reason::MaxRedelivery, context);
        } else if policy.redelivery_delay.is_zero() {
            self.reinstate(message);
        } else {
            // The clock is read in whole milliseconds, and the pause must not be short.
            let due_ms = context.now_ms + policy.redelivery_delay.as_millis() as u64 + 1;
            self.backlog.delay(message, due_ms);
        }
    }
}
