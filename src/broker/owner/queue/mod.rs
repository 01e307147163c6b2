//! One queue, or one durable or shared subscription: its waiting messages, its consumers, and what
//! each of them holds unacknowledged.
//!
//! Of messages that are in a store it has only the next few. Where their order, their times or a
//! selector make it look further, it keeps a summary of each, and fetches the message when needed.

mod accounting;
mod backing;
mod backlog;
mod consumer;
mod consumers;
mod dispatching;
mod entering;
mod message;
mod purging;
mod revising;
mod scanner;
mod selection;

use std::ops::Range;
use std::sync::Arc;

use self::accounting::Accounting;
pub use self::backing::Backing;
use self::backlog::Backlog;
use self::consumer::Consumer;
use self::consumers::Consumers;
use self::message::Message;
pub use self::message::cost;
pub use self::selection::Selection;
use crate::broker::buffers::copier::Copier;
use crate::broker::buffers::line::Place;
use crate::broker::context::Context;
use crate::broker::mail::{AttachRequest, ConsumerMode, Listed};
use crate::broker::model::content::Content;
use crate::broker::model::ids::{ConsumerId, TransactionId};
use crate::broker::model::load::Load;
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::config::Config;
use crate::store::Definition;

#[derive(Debug)]
pub struct Queue {
    accounting: Accounting,
    backlog: Backlog,
    consumers: Consumers,
    copier: Copier,
    arrivals: u64,
    waits: Vec<Wait>,
    /// Whether consumers hold so much that no more is fetched.
    awaits_acks: bool,
    /// The messages that are counted for it and whose transactions are yet to be decided.
    pub undecided: Load,
    /// Whether it has limits that no send is checked against, and so must count all that comes.
    pub has_quotas: bool,
    /// Whether this is a temporary queue that has ended, and is still linked to.
    pub is_deleted: bool,
    pub producers: u32,
}

/// Messages whose acks a transaction holds.
#[derive(Debug)]
pub struct Staged {
    messages: Vec<Message>,
    can_fail: bool,
}

/// A drain, a browse or a purge, which is yet to end.
#[derive(Debug)]
struct Wait {
    slot: usize,
    is_drain: bool,
    /// Sent once it had had all that the queue knew of.
    poll: Option<u64>,
}

impl Queue {
    pub fn new(profile: Arc<Profile>, backing: Backing, is_exclusive: bool) -> Self {
        Self {
            backlog: Backlog::new(profile.discards_old()),
            accounting: Accounting::new(profile, backing),
            consumers: Consumers::new(is_exclusive),
            copier: Copier::default(),
            arrivals: 0,
            waits: Vec::new(),
            awaits_acks: false,
            undecided: Load::default(),
            has_quotas: false,
            is_deleted: false,
            producers: 0,
        }
    }

    #[inline]
    pub fn profile(&self) -> &Arc<Profile> {
        &self.accounting.profile
    }

    pub fn backing(&self) -> &Backing {
        &self.accounting.backing
    }

    pub fn backing_mut(&mut self) -> &mut Backing {
        &mut self.accounting.backing
    }

    /// All that the queue has taken and is not done with.
    #[inline]
    pub fn load(&self) -> Load {
        self.accounting.load.plus(self.accounting.backing.behind())
    }

    /// Whether `flowControl` makes producers wait. It leaves out what no consumer can take yet, or
    /// two commits that each waited for room could each be what fills the other's queue.
    #[inline]
    pub fn is_held_back(&self) -> bool {
        self.accounting.profile.is_held_back_by(self.load().minus(self.undecided))
    }

    pub fn consumers(&self) -> impl ExactSizeIterator<Item = ConsumerId> {
        self.consumers.iter().map(|consumer| consumer.id)
    }

    /// Whether it has no consumer but those that only keep what they have read.
    pub fn is_vacant(&self) -> bool {
        self.consumers.slots().into_iter().all(|slot| self.consumers.is_retired(slot))
    }

    /// Where others put the messages, the storage station adds those that it has not sent.
    pub fn gauges(&self) -> [(&'static str, u64); 4] {
        let Load { messages, bytes } = self.load().minus(self.undecided);
        [
            ("messages", messages),
            ("bytes", bytes),
            ("unacknowledged", self.accounting.load.messages - self.backlog.len() as u64),
            ("consumers", self.consumers().len() as u64),
        ]
    }

    /// The messages that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        let messages = self.backlog.line().from(Place::default()).chain(self.backlog.delayed());
        messages
            .filter(|message| message.stored.as_ref().is_none_or(|it| !it.is_persistent))
            .count()
    }

    /// The messages that wait out the `redeliveryDelay`.
    pub fn awaiting_redelivery(&self) -> impl Iterator<Item = Listed> {
        let has_delay = !self.accounting.profile.policy.redelivery_delay.is_zero();
        let delayed = self.backlog.delayed().take_while(move |_| has_delay);
        delayed.filter(|message| message.attempts.deliveries > 0).filter_map(|message| {
            let (profile, count) = (self.accounting.profile.clone(), message.next_count());
            Some(Listed { profile, count, message: message.bytes()?.clone() })
        })
    }

    /// How many messages each consumer holds.
    pub fn holdings(&self) -> impl Iterator<Item = (ConsumerId, u64)> {
        self.consumers.iter().map(|consumer| (consumer.id, consumer.held() as u64))
    }

    /// Adds a consumer, with no credit yet, and returns its slot. A subscription's queue is given
    /// its `definition`.
    pub fn attach(
        &mut self,
        id: ConsumerId,
        AttachRequest { mode, selector, identity }: AttachRequest,
        definition: Option<&Definition>,
        config: &Arc<Config>,
    ) -> usize {
        let clearance = self.clearance(&identity, mode, definition, config);
        let selection = Selection { selector, clearance, topics: None };
        self.add_consumer(Consumer::new(id, mode, selection, Some(identity)))
    }

    fn add_consumer(&mut self, consumer: Consumer) -> usize {
        let has_an_end = !consumer.mode.is_recipient();
        let slot = self.consumers.insert(consumer);
        self.waits.extend(has_an_end.then_some(Wait { slot, is_drain: false, poll: None }));
        slot
    }

    /// Removes a consumer and takes back what it held. After an orderly close, `first_unread`
    /// says which of those the application never saw.
    pub fn detach(&mut self, slot: usize, first_unread: Option<u64>, context: &mut Context) {
        if self.consumers[slot].mode == ConsumerMode::NeverAcknowledges {
            for (_, message) in self.consumers[slot].take(0..first_unread.unwrap_or(u64::MAX)) {
                self.accounting.abandon(&message, context);
            }
        }
        self.recover(slot, first_unread, context);
        self.consumers.remove(slot);
        self.waits.retain(|wait| wait.slot != slot);
        self.accounting.backing.flush(context);
    }

    /// Takes back what a consumer has not read, and gives it no more.
    pub fn release(&mut self, slot: usize, first_unread: u64, context: &mut Context) {
        self.consumers.dismiss(slot);
        self.take_back_unread(slot, first_unread, context);
    }

    /// Takes back all that a consumer holds. If it has vanished, only its oldest message is taken
    /// to have failed.
    pub fn recover(&mut self, slot: usize, first_unread: Option<u64>, context: &mut Context) {
        self.take_back_unread(slot, first_unread.unwrap_or(u64::MAX), context);
        let read: Vec<_> = self.consumers[slot].take(0..u64::MAX).collect();
        for (index, (_, message)) in read.into_iter().enumerate() {
            let counts = self.consumers[slot].can_fail() && (first_unread.is_some() || index == 0);
            self.fail(message, counts, context);
        }
        self.consumers.enter(slot);
    }

    /// They return as if never delivered.
    fn take_back_unread(&mut self, slot: usize, first_unread: u64, context: &mut Context) {
        let unread: Vec<_> = self.consumers[slot].take(first_unread..u64::MAX).collect();
        for (_, mut message) in unread {
            message.attempts.deliveries -= 1;
            self.accounting.backing.count(&message, message.attempts, context);
            self.reinstate(message);
        }
        self.consumers[slot].take_claimed().into_iter().for_each(|message| self.reinstate(message));
    }

    pub fn credit(&mut self, slot: usize, messages: u32, bytes: usize) {
        self.consumers[slot].grant(messages, bytes);
        self.consumers.enter(slot);
    }

    /// Delivers what the consumer's credit allows, from the store if need be, and cancels the rest.
    pub fn drain(&mut self, slot: usize, context: &mut Context) {
        self.waits.push(Wait { slot, is_drain: true, poll: None });
        self.dispatch(context);
    }

    /// Takes the storage station's answer to a fetch.
    pub fn fetched(
        &mut self,
        slot: usize,
        place: Place,
        content: Option<Content<'_>>,
        context: &mut Context,
    ) {
        if let Some(scanner) = &mut self.consumers[slot].scanner {
            scanner.fetched(place, content, &self.backlog);
            return self.consumers.wake();
        }
        let body = content.map(|content| self.keep(content));
        if let Some(lost) = self.consumers[slot].fetched(place, body, &mut self.accounting, context)
        {
            self.accounting.discard(&lost, Reason::Deleted, context);
        }
        self.consumers.enter(slot);
    }

    pub fn acknowledge(&mut self, slot: usize, tags: Range<u64>, context: &mut Context) {
        self.consumers[slot]
            .take(tags)
            .for_each(|(_, message)| self.accounting.acknowledge(&message, context));
    }

    /// Takes these messages back from the consumer, each as having failed.
    pub fn reject(&mut self, slot: usize, tags: Range<u64>, context: &mut Context) {
        let held: Vec<_> = self.consumers[slot].take(tags).collect();
        for (_, message) in held {
            self.fail(message, self.consumers[slot].can_fail(), context);
        }
    }

    /// Takes these messages from the consumer, for a transaction to acknowledge. They must come
    /// back through [`Self::conclude`].
    pub fn stage(
        &mut self,
        slot: usize,
        tags: Range<u64>,
        transaction: TransactionId,
        context: &mut Context,
    ) -> Staged {
        let messages: Vec<_> =
            self.consumers[slot].take(tags).map(|(_, message)| message).collect();
        self.accounting.backing.stage_acks(transaction, &messages, context);
        Staged { messages, can_fail: self.consumers[slot].can_fail() }
    }

    pub fn conclude(&mut self, staged: Staged, has_committed: bool, context: &mut Context) {
        for message in staged.messages {
            if has_committed {
                self.accounting.settle(&message, context);
            } else {
                self.fail(message, staged.can_fail, context);
            }
        }
    }

    /// Ends the queue, with any messages that it has.
    pub fn close(&mut self, context: &mut Context) {
        context.counters.count_discards(Reason::Deleted, self.accounting.load.messages);
        self.accounting.backing.close(context);
    }
}
