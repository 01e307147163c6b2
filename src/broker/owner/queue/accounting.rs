//! A queue's accounts. Every message is entered here, and leaves through here: acknowledged, or
//! discarded for a reason.

use std::sync::Arc;

use super::backing::Backing;
use super::message::{Message, cost};
use crate::broker::buffers::quota::Quota;
use crate::broker::context::Context;
use crate::broker::context::discard::Discard;
use crate::broker::context::monitor::Step;
use crate::broker::model::ids::Subscriber;
use crate::broker::model::load::{Load, Shift};
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::store::Holder;

#[derive(Debug)]
pub struct Accounting {
    /// A subscription's is bare: its messages have the properties of their topics.
    pub profile: Arc<Profile>,
    pub backing: Backing,
    /// The messages that have been entered and have not left.
    pub load: Load,
    /// How many of those are below the default priority.
    pub low_priority: u64,
    pub quota: Quota,
}

impl Accounting {
    pub fn new(profile: Arc<Profile>, backing: Backing) -> Self {
        Self { profile, backing, load: Load::default(), low_priority: 0, quota: Quota::default() }
    }

    #[inline]
    pub fn enter(&mut self, message: &Message) {
        self.load = self.load.plus(Load::of(message.length()));
        self.low_priority += u64::from(message.has_low_priority());
        if let Some(topic) = &message.topic {
            self.quota.add(topic, message.place, message.length());
        }
    }

    #[inline]
    pub fn observe(&self, step: Step, message: &Message, context: &mut Context) {
        context.observe(step, self.profile_of(message), message.handling, message.content());
    }

    #[inline]
    pub fn acknowledge(&mut self, message: &Message, context: &mut Context) {
        self.backing.acknowledge(message, context);
        self.settle(message, context);
    }

    /// As [`Self::acknowledge`], for a message that its store has done with.
    #[inline]
    pub fn settle(&mut self, message: &Message, context: &mut Context) {
        context.counters.messages_acknowledged += 1;
        self.observe(Step::Acknowledged, message, context);
        self.remove(message, context);
    }

    /// For a message that a NO_ACKNOWLEDGE consumer may or may not have read.
    pub fn abandon(&mut self, message: &Message, context: &mut Context) {
        context.counters.messages_abandoned += 1;
        self.backing.acknowledge(message, context);
        self.remove(message, context);
    }

    pub fn discard(&mut self, message: &Message, reason: Reason, context: &mut Context) {
        let discard = Discard {
            profile: self.profile_of(message),
            handling: message.handling,
            content: message.content(),
            stored: message.stored.as_ref().map(|stored| (self.backing.holder(), stored)),
        };
        if !context.discard(discard, reason) {
            self.backing.acknowledge(message, context);
        }
        self.remove(message, context);
    }

    #[inline]
    fn remove(&mut self, message: &Message, context: &mut Context) {
        self.load = self.load.minus(Load::of(message.length()));
        self.low_priority -= u64::from(message.has_low_priority());
        if message.is_direct {
            context.account.refund(cost(message.length()));
        } else if let Some(topic) = &message.topic {
            self.quota.remove(topic, message.place, message.length());
            self.count_backlog(message, Shift::Down, context);
        }
    }

    /// Tells the owner of a message's topic that this subscription's backlog has changed by it.
    pub fn count_backlog(&self, message: &Message, shift: Shift, context: &mut Context) {
        if let (Some(topic), &Holder::Durable(id)) = (&message.topic, self.backing.holder()) {
            context.count_backlog(topic, Subscriber::Durable(id), shift, message.length());
        }
    }

    #[inline]
    fn profile_of<'a>(&'a self, message: &'a Message) -> &'a Profile {
        message.topic.as_ref().unwrap_or(&self.profile)
    }
}
