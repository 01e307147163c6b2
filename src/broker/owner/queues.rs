//! This shard's queues: making and removing them, and finding the one that a request is about.
//! A queue exists while it has a message, a consumer or a linked producer.

use std::ops::Range;

use foldhash::HashMap;
use slab::Slab;

use super::MAX_DESTINATIONS;
use super::queue::Queue;
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::ids::ConsumerId;
use crate::broker::mail::{Content, ToOutlet};
use crate::broker::memory::{Account, Memory};
use crate::config::Properties;
use crate::destination::Destination;
use crate::wire::Statistic;

/// How many of a shard's queues the statistics name.
const MAX_LISTED: usize = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueueId(u32);

#[derive(Debug)]
pub struct Queues {
    queues: Slab<Entry>,
    by_name: HashMap<Destination, QueueId>,
    /// Each consumer's queue, and its slot there.
    consumers: HashMap<ConsumerId, (QueueId, usize)>,
    /// The queues to dispatch, or to remove, at the end of the turn.
    touched: Vec<QueueId>,
    account: Account,
}

#[derive(Debug)]
struct Entry {
    queue: Queue,
    links: usize,
    is_touched: bool,
}

impl Queues {
    pub fn new(memory: &Memory) -> Self {
        Self {
            queues: Slab::new(),
            by_name: HashMap::default(),
            consumers: HashMap::default(),
            touched: Vec::new(),
            account: Account::new(memory),
        }
    }

    fn find_or_make(
        &mut self,
        destination: Destination,
        properties: Properties,
    ) -> Option<QueueId> {
        if let Some(&id) = self.by_name.get(&destination) {
            return Some(id);
        }
        (self.queues.len() < MAX_DESTINATIONS).then(|| {
            let queue = Queue::new(destination.clone(), properties.exclusive);
            let id =
                QueueId(self.queues.insert(Entry { queue, links: 0, is_touched: false }) as u32);
            self.by_name.insert(destination, id);
            id
        })
    }

    #[inline]
    fn touch(&mut self, id: QueueId) -> (&mut Entry, &mut Account) {
        let entry = &mut self.queues[id.0 as usize];
        if !std::mem::replace(&mut entry.is_touched, true) {
            self.touched.push(id);
        }
        (entry, &mut self.account)
    }

    /// The consumer's queue and slot, unless its attachment failed.
    fn touch_for(&mut self, consumer: ConsumerId) -> Option<(&mut Queue, usize, &mut Account)> {
        let &(id, slot) = self.consumers.get(&consumer)?;
        let (entry, account) = self.touch(id);
        Some((&mut entry.queue, slot, account))
    }

    pub fn link(&mut self, destination: Destination, properties: Properties) -> Option<QueueId> {
        let id = self.find_or_make(destination, properties)?;
        self.touch(id).0.links += 1;
        Some(id)
    }

    pub fn unlink(&mut self, id: QueueId) {
        self.touch(id).0.links -= 1;
    }

    #[inline(never)]
    pub fn enqueue(&mut self, id: QueueId, content: Content<'_>) -> Result<(), Denial> {
        let (entry, account) = self.touch(id);
        entry.queue.enqueue(content, account)
    }

    pub fn attach(
        &mut self,
        consumer: ConsumerId,
        destination: Destination,
        properties: Properties,
        no_acknowledge: bool,
    ) -> Result<(), Denial> {
        let id = self.find_or_make(destination, properties).ok_or(Denial::TooManyDestinations)?;
        let slot = self.touch(id).0.queue.attach(consumer, no_acknowledge);
        self.consumers.insert(consumer, (id, slot));
        Ok(())
    }

    pub fn detach(
        &mut self,
        consumer: ConsumerId,
        first_unread: Option<u64>,
        context: &mut Context,
    ) {
        if let Some((queue, slot, account)) = self.touch_for(consumer) {
            queue.detach(slot, first_unread, account, context);
            self.consumers.remove(&consumer);
        }
    }

    pub fn credit(&mut self, consumer: ConsumerId, messages: u32, bytes: usize) {
        if let Some((queue, slot, _)) = self.touch_for(consumer) {
            queue.credit(slot, messages, bytes);
        }
    }

    pub fn acknowledge(&mut self, consumer: ConsumerId, tags: Range<u64>, context: &mut Context) {
        if let Some((queue, slot, account)) = self.touch_for(consumer) {
            context.counters.messages_acknowledged += queue.release(slot, tags, account);
        }
    }

    pub fn drain(&mut self, consumer: ConsumerId, context: &mut Context) {
        if let Some((queue, slot, _)) = self.touch_for(consumer) {
            queue.dispatch(context);
            queue.cancel_credit(slot);
        }
        context.tell_outlet(consumer.home, ToOutlet::Drained(consumer.key), None);
    }

    pub fn dispatch(&mut self, context: &mut Context) {
        for id in self.touched.drain(..) {
            let Entry { queue, links, is_touched } = &mut self.queues[id.0 as usize];
            *is_touched = false;
            if queue.can_dispatch() {
                queue.dispatch(context);
            } else if *links == 0 && queue.is_unused() {
                self.by_name.remove(&queue.destination);
                self.queues.remove(id.0 as usize);
            }
        }
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("queues", &[], self.queues.len() as u64));
        for (_, Entry { queue, .. }) in self.queues.iter().take(MAX_LISTED) {
            let labels = [("queue", queue.destination.name())];
            rows.extend(
                queue.gauges().map(|(name, value)| Statistic::new(name, &labels, value as u64)),
            );
        }
    }
}
