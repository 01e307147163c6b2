//! One consumer as its queue knows it: its credit, and what it holds.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::accounting::Accounting;
use super::message::{Body, Message};
use super::purging::Progress;
use super::scanner::Scanner;
use super::selection::Selection;
use crate::broker::buffers::line::Place;
use crate::broker::context::Context;
use crate::broker::context::monitor::Step;
use crate::broker::mail::{ConsumerMode, ToOutlet};
use crate::broker::model::content::Content;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::ConsumerId;
use crate::broker::model::undelivered::origin_of;
use crate::broker::outlet::QUEUE_FEED_BYTES;

const MAX_CLAIMED: usize = 1024;

#[derive(Debug)]
pub struct Consumer {
    pub id: ConsumerId,
    pub mode: ConsumerMode,
    /// A purge has none.
    pub identity: Option<Arc<Identity>>,
    /// For a consumer that does not simply take the first in line.
    pub scanner: Option<Box<Scanner>>,
    pub purge: Option<Box<Progress>>,
    pub credit: u32,
    /// Room in the consumer's outlet. One message may overdraw it.
    room_bytes: isize,
    next_tag: u64,
    /// Dealt to it, and waiting until the first has been fetched.
    claimed: VecDeque<Message>,
    /// Delivered and not yet acknowledged, by ascending tag.
    held: VecDeque<(u64, Message)>,
}

impl Consumer {
    pub fn new(
        id: ConsumerId,
        mode: ConsumerMode,
        selection: Selection,
        identity: Option<Arc<Identity>>,
    ) -> Self {
        Self {
            id,
            mode,
            identity,
            scanner: Scanner::unless_needless(selection, mode),
            purge: (mode == ConsumerMode::Purges).then(Box::default),
            credit: 0,
            room_bytes: QUEUE_FEED_BYTES as isize,
            next_tag: 0,
            claimed: VecDeque::new(),
            held: VecDeque::new(),
        }
    }

    #[inline]
    pub fn can_take(&self) -> bool {
        self.credit > 0 && self.room_bytes > 0 && self.claimed.len() < MAX_CLAIMED
    }

    /// Whether what it gives back counts toward `maxRedelivery`. The broker's own only move messages.
    pub fn can_fail(&self) -> bool {
        self.identity.as_ref().is_some_and(|identity| !identity.is_privileged)
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn has_claims(&self) -> bool {
        !self.claimed.is_empty()
    }

    pub fn grant(&mut self, messages: u32, bytes: usize) {
        self.credit = self.credit.saturating_add(messages);
        self.room_bytes = (self.room_bytes + bytes as isize).min(QUEUE_FEED_BYTES as isize);
    }

    #[inline]
    fn spend(&mut self, message: &Message) {
        self.credit -= 1;
        self.room_bytes -= message.length() as isize;
    }

    #[inline]
    pub fn give(&mut self, message: Message, accounting: &mut Accounting, context: &mut Context) {
        self.spend(&message);
        if message.is_away() {
            accounting.backing.fetch(&message, self.id, context);
        } else if self.claimed.is_empty() {
            return self.deliver(message, accounting, context);
        }
        self.claimed.push_back(message);
    }

    /// Sends a browser a copy.
    pub fn show(
        &mut self,
        message: &Message,
        content: Content<'_>,
        accounting: &Accounting,
        context: &mut Context,
    ) {
        self.spend(message);
        self.send(message, content, message.next_count(), accounting, context);
    }

    /// Takes the answer to a fetch, and delivers what has waited for it. Returns the message if its
    /// store no longer has it.
    pub fn fetched(
        &mut self,
        place: Place,
        body: Option<Body>,
        accounting: &mut Accounting,
        context: &mut Context,
    ) -> Option<Message> {
        let index = self.claimed.iter().position(|message| message.place == place)?;
        let lost = match body {
            Some(body) => {
                self.claimed[index].body = body;
                None
            }
            None => self.claimed.remove(index).inspect(|lost| self.grant(1, lost.length())),
        };
        while self.claimed.front().is_some_and(|message| !message.is_away())
            && let Some(message) = self.claimed.pop_front()
        {
            self.deliver(message, accounting, context);
        }
        lost
    }

    #[inline]
    fn deliver(
        &mut self,
        mut message: Message,
        accounting: &mut Accounting,
        context: &mut Context,
    ) {
        message.attempts.deliveries = message.next_count();
        context.counters.messages_redelivered += u64::from(message.attempts.deliveries > 1);
        // If the broker dies, the consumer has vanished, which counts against its oldest message.
        let mut after_a_crash = message.attempts;
        if self.held.is_empty() && accounting.profile.policy.max_redelivery.is_some() {
            after_a_crash.strikes = after_a_crash.strikes.saturating_add(1);
        }
        accounting.backing.count(&message, after_a_crash, context);
        accounting.observe(Step::Sent, &message, context);
        if let Some(content) = message.content() {
            self.send(&message, content, message.attempts.deliveries, accounting, context);
        }
        self.held.push_back((self.next_tag, message));
        self.next_tag += 1;
    }

    #[inline]
    fn send(
        &self,
        message: &Message,
        content: Content<'_>,
        count: u32,
        accounting: &Accounting,
        context: &mut Context,
    ) {
        let destination = match &message.topic {
            Some(topic) => Some(topic.destination.clone()),
            None if accounting.profile.is_undelivered => origin_of(content.bytes()),
            None => None,
        };
        let mail = ToOutlet::Deliver { consumer: self.id.key, count, destination };
        context.tell_outlet(self.id.home, mail, Some(content));
    }

    /// The messages that it holds under `tags`, each with its own.
    #[inline]
    pub fn take(&mut self, tags: Range<u64>) -> impl Iterator<Item = (u64, Message)> {
        let start = self.held.partition_point(|&(tag, _)| tag < tags.start);
        let end = self.held.partition_point(|&(tag, _)| tag < tags.end);
        self.held.drain(start..end)
    }

    /// What was dealt to it and has not been delivered. It has its credit for them again.
    pub fn take_claimed(&mut self) -> VecDeque<Message> {
        let claimed = std::mem::take(&mut self.claimed);
        claimed.iter().for_each(|message| self.grant(1, message.length()));
        claimed
    }
}
