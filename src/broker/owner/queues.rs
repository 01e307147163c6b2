//! This shard's queues, its durable subscriptions' among them: making and removing them, and
//! finding the one that a request is about. A queue exists while it has a message, a consumer or
//! something pinning it, such as a producer's link.

use std::ops::Range;

use foldhash::HashMap;
use slab::Slab;

use super::MAX_DESTINATIONS;
use super::backing::Backing;
use super::queue::{Queue, Source, cost};
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::ids::ConsumerId;
use crate::broker::mail::{Content, ToOutlet};
use crate::broker::storage::mail::Placement;
use crate::config::Properties;
use crate::destination::Destination;
use crate::message::DeliveryMode;
use crate::store::Holder;
use crate::wire::Statistic;

/// How many of a shard's queues the statistics name.
pub const MAX_LISTED: usize = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueueId(u32);

#[derive(Debug, Default)]
pub struct Queues {
    queues: Slab<Entry>,
    by_holder: HashMap<Holder, QueueId>,
    /// Each consumer's queue, and its slot there.
    consumers: HashMap<ConsumerId, (QueueId, usize)>,
    /// The queues to dispatch, or to remove, at the end of the turn.
    touched: Vec<QueueId>,
    durables: usize,
}

#[derive(Debug)]
struct Entry {
    queue: Queue,
    pins: usize,
    is_touched: bool,
}

impl Queues {
    /// The queue for `destination`, pinned.
    pub fn link(&mut self, destination: Destination, properties: Properties) -> Option<QueueId> {
        let holder = Holder::Queue(destination);
        let id = match self.by_holder.get(&holder) {
            Some(&id) => id,
            None if self.queues.len() >= MAX_DESTINATIONS => return None,
            None => self.insert(Queue::new(
                Backing::new(holder, Some(properties.store)),
                properties.exclusive,
            )),
        };
        self.pin(id);
        Some(id)
    }

    /// A queue for a durable subscription. It lasts until it is deleted.
    pub fn make_durable(&mut self, id: u64, is_exclusive: bool) -> QueueId {
        self.durables += 1;
        self.insert(Queue::new(Backing::new(Holder::Durable(id), None), is_exclusive))
    }

    fn insert(&mut self, queue: Queue) -> QueueId {
        let id = QueueId(self.queues.vacant_key() as u32);
        self.by_holder.insert(queue.backing.holder().clone(), id);
        self.queues.insert(Entry { queue, pins: 0, is_touched: false });
        id
    }

    /// Deletes a durable subscription's queue, with its messages and any consumers.
    pub fn delete_durable(&mut self, id: QueueId, context: &mut Context) {
        self.durables -= 1;
        self.touched.retain(|&other| other != id);
        for consumer in self.remove(id, context).consumers() {
            self.consumers.remove(&consumer);
        }
    }

    fn remove(&mut self, id: QueueId, context: &mut Context) -> Queue {
        let Entry { queue, .. } = self.queues.remove(id.0 as usize);
        queue.backing.close(context);
        self.by_holder.remove(queue.backing.holder());
        queue
    }

    pub fn get(&self, id: QueueId) -> &Queue {
        &self.queues[id.0 as usize].queue
    }

    pub fn is_pinned(&self, id: QueueId) -> bool {
        self.queues[id.0 as usize].pins > 0
    }

    /// The queue, which will be looked at when the turn ends.
    #[inline]
    pub fn touch(&mut self, id: QueueId) -> &mut Queue {
        let entry = &mut self.queues[id.0 as usize];
        if !std::mem::replace(&mut entry.is_touched, true) {
            self.touched.push(id);
        }
        &mut entry.queue
    }

    pub fn touch_holder(&mut self, holder: &Holder) -> Option<&mut Queue> {
        Some(self.touch(*self.by_holder.get(holder)?))
    }

    /// The consumer's queue and slot, unless its attachment failed.
    pub fn find(&self, consumer: ConsumerId) -> Option<(QueueId, usize)> {
        self.consumers.get(&consumer).copied()
    }

    fn touch_for(&mut self, consumer: ConsumerId) -> Option<(&mut Queue, usize)> {
        let (id, slot) = self.find(consumer)?;
        Some((self.touch(id), slot))
    }

    pub fn pin(&mut self, id: QueueId) {
        self.queues[id.0 as usize].pins += 1;
    }

    pub fn unpin(&mut self, id: QueueId) {
        self.touch(id);
        self.queues[id.0 as usize].pins -= 1;
    }

    /// Takes a message into memory, or says where in a store it must go.
    #[inline(never)]
    pub fn enqueue(
        &mut self,
        id: QueueId,
        content: Content<'_>,
        context: &mut Context,
    ) -> Result<Option<Placement>, Denial> {
        let queue = self.touch(id);
        if content.mode() != DeliveryMode::Persistent && !queue.backing.is_behind() {
            let fits = matches!(content, Content::Short(_)) || !context.memory.is_exceeded();
            if fits && context.account.spend(cost(content.bytes().len())) {
                queue.enqueue(content, 0, Source::Direct);
                return Ok(None);
            } else if !context.config.msg_swapping {
                return Err(Denial::OutOfMemory);
            }
        }
        Ok(Some(queue.backing.add_behind(1)))
    }

    pub fn attach(&mut self, id: QueueId, consumer: ConsumerId, no_acknowledge: bool) {
        let slot = self.touch(id).attach(consumer, no_acknowledge);
        self.consumers.insert(consumer, (id, slot));
    }

    /// Returns whether the consumer may have acknowledged stored messages.
    pub fn detach(
        &mut self,
        consumer: ConsumerId,
        first_unread: Option<u64>,
        context: &mut Context,
    ) -> bool {
        let Some((id, slot)) = self.consumers.remove(&consumer) else { return false };
        let queue = self.touch(id);
        queue.detach(slot, first_unread, context);
        queue.backing.is_in_use()
    }

    pub fn credit(&mut self, consumer: ConsumerId, messages: u32, bytes: usize) {
        if let Some((queue, slot)) = self.touch_for(consumer) {
            queue.credit(slot, messages, bytes);
        }
    }

    pub fn acknowledge(&mut self, consumer: ConsumerId, tags: Range<u64>, context: &mut Context) {
        if let Some((queue, slot)) = self.touch_for(consumer) {
            context.counters.messages_acknowledged += queue.release(slot, tags, context);
        }
    }

    pub fn recover(&mut self, consumer: ConsumerId, first_unread: u64, context: &mut Context) {
        if let Some((queue, slot)) = self.touch_for(consumer) {
            queue.recover(slot, first_unread, context);
        }
        context.tell_outlet(consumer.home, ToOutlet::Restart(consumer.key), None);
    }

    pub fn drain(&mut self, consumer: ConsumerId, context: &mut Context) {
        match self.touch_for(consumer) {
            Some((queue, slot)) => queue.drain(slot, context),
            None => context.tell_outlet(consumer.home, ToOutlet::Drained(consumer.key), None),
        }
    }

    pub fn dispatch(&mut self, context: &mut Context) {
        let mut touched = std::mem::take(&mut self.touched);
        for id in touched.drain(..) {
            let Entry { queue, pins, is_touched } = &mut self.queues[id.0 as usize];
            *is_touched = false;
            queue.dispatch(context);
            if *pins == 0 && queue.is_unused() && matches!(queue.backing.holder(), Holder::Queue(_))
            {
                self.remove(id, context);
            }
        }
        self.touched = touched;
    }

    /// The messages that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        self.queues.iter().map(|(_, entry)| entry.queue.unstored()).sum()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("queues", &[], (self.queues.len() - self.durables) as u64));
        for (_, Entry { queue, .. }) in self.queues.iter().take(MAX_LISTED) {
            if let Holder::Queue(destination) = queue.backing.holder() {
                list(queue, "queue", destination.name(), rows);
            }
        }
    }
}

pub fn list(queue: &Queue, kind: &str, name: &str, rows: &mut Vec<Statistic>) {
    rows.extend(queue.gauges().map(|(what, value)| {
        Statistic::new(format!("{kind}_{what}"), &[(kind, name)], value as u64)
    }));
}
