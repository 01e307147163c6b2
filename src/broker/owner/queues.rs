//! This shard's queues, its subscriptions' among them: making and removing them, finding the one
//! that a request is about, and keeping their timers. A queue exists while it has a message, a
//! consumer or something pinning it, such as a producer's link.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::queue::{Backing, Queue, Selection};
use crate::broker::context::Context;
use crate::broker::mail::storage::StoreSet;
use crate::broker::mail::{AttachRequest, Listed};
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::ConsumerId;
use crate::broker::model::profile::Profile;
use crate::destination::{Destination, is_temporary};
use crate::message::header::NEVER;
use crate::store::{Definition, Holder};
use crate::wire::Statistic;

/// How many of a shard's queues the statistics name.
pub const MAX_LISTED: usize = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueId(u32);

#[derive(Debug, Default)]
pub struct Queues {
    queues: Slab<Entry>,
    by_holder: HashMap<Holder, QueueId>,
    /// Each consumer's queue, and its slot there.
    consumers: HashMap<ConsumerId, (QueueId, usize)>,
    /// The queues to dispatch, or to remove, at the end of the turn.
    touched: Vec<QueueId>,
    /// Those that ran out of budget in this turn. Some may have been removed since.
    unfinished: Vec<QueueId>,
    timers: BTreeSet<(u64, QueueId)>,
    /// How many are neither subscriptions' nor the system's nor deleted, and how many of those are
    /// not static.
    ordinary: usize,
    dynamic: usize,
}

#[derive(Debug)]
struct Entry {
    queue: Queue,
    pins: usize,
    is_touched: bool,
    /// When it is in `timers`, which is no later than the queue needs.
    timer_ms: u64,
}

impl Queues {
    /// The queue for `destination`, pinned.
    pub fn open(
        &mut self,
        destination: Destination,
        context: &mut Context,
    ) -> Result<QueueId, Denial> {
        let id = match self.by_holder.get(&Holder::Queue(destination.clone())) {
            Some(&id) => id,
            None => self.make(context.create(destination, self.dynamic)?, context),
        };
        self.pin(id);
        Ok(id)
    }

    /// The queue for messages that a store has had since before the start, whatever the limit.
    pub fn restore(&mut self, destination: Destination, context: &mut Context) -> QueueId {
        match self.by_holder.get(&Holder::Queue(destination.clone())) {
            Some(&id) => id,
            None => self.make(
                Profile::new(destination, &context.config, context.shard_count).into(),
                context,
            ),
        }
    }

    fn make(&mut self, profile: Arc<Profile>, context: &Context) -> QueueId {
        self.ordinary += usize::from(!profile.is_undelivered);
        self.dynamic += usize::from(!profile.is_static);
        // The storage station itself fills `$sys.undelivered`.
        let store = (!profile.is_undelivered).then_some(profile.store);
        let holder = Holder::Queue(profile.destination.clone());
        let backing = Backing::new(holder, store, is_temporary(profile.destination.name()));
        let mut queue = Queue::new(profile.clone(), backing, profile.is_exclusive);
        queue.set_quotas(None, &context.config);
        self.insert(queue)
    }

    /// A queue for a durable or shared subscription. It lasts until it is deleted.
    pub fn make_durable(&mut self, definition: &Definition, context: &Context) -> QueueId {
        let stand_in = Destination::queue("$sys.subscription").expect("the name is valid");
        let profile = Arc::new(Profile::bare(stand_in, context.shard));
        let backing =
            Backing::new(Holder::Durable(definition.id), None, definition.name.is_transient);
        let mut queue = Queue::new(profile, backing, !definition.is_shared);
        queue.set_quotas(Some(definition), &context.config);
        self.insert(queue)
    }

    fn insert(&mut self, queue: Queue) -> QueueId {
        let id = QueueId(self.queues.vacant_key() as u32);
        self.by_holder.insert(queue.backing().holder().clone(), id);
        let pins = queue.profile().is_static.into();
        self.queues.insert(Entry { queue, pins, is_touched: true, timer_ms: NEVER });
        self.touched.push(id);
        id
    }

    /// A temporary queue that has ended stays while producers are linked to it, as a replier is to
    /// every queue that it has answered on. It does not count toward the limit.
    pub fn set_deleted(&mut self, id: QueueId, is_deleted: bool) {
        if std::mem::replace(&mut self.touch(id).is_deleted, is_deleted) != is_deleted {
            self.tally(if is_deleted { -1 } else { 1 });
        }
    }

    fn tally(&mut self, dynamic_queues: isize) {
        self.ordinary = self.ordinary.wrapping_add_signed(dynamic_queues);
        self.dynamic = self.dynamic.wrapping_add_signed(dynamic_queues);
    }

    /// Deletes a queue, with its messages and any consumers.
    pub fn remove(&mut self, id: QueueId, context: &mut Context) {
        let Entry { mut queue, is_touched, timer_ms, .. } = self.queues.remove(id.0 as usize);
        queue.close(context);
        self.by_holder.remove(queue.backing().holder());
        self.timers.remove(&(timer_ms, id));
        queue.consumers().for_each(|consumer| _ = self.consumers.remove(&consumer));
        if is_touched {
            self.touched.retain(|&other| other != id);
        }
    }

    #[inline]
    pub fn get(&self, id: QueueId) -> &Queue {
        &self.queues[id.0 as usize].queue
    }

    /// What is at a place of the table, unless that is past its end.
    pub fn at(&self, index: usize) -> Option<Option<(QueueId, &Queue)>> {
        let entry = self.queues.get(index).map(|entry| (QueueId(index as u32), &entry.queue));
        (index < self.queues.capacity()).then_some(entry)
    }

    /// Brings a queue, or the subscription with this definition, into line with the configuration.
    pub fn revise(&mut self, id: QueueId, definition: Option<&Definition>, context: &Context) {
        let Entry { queue, pins, .. } = &mut self.queues[id.0 as usize];
        if let Holder::Queue(destination) = queue.backing().holder() {
            let new = Profile::new(destination.clone(), &context.config, context.shard_count);
            let [was_static, is_static] =
                [queue.profile().is_static, new.is_static].map(usize::from);
            *pins = *pins + is_static - was_static;
            self.dynamic = self.dynamic + was_static - is_static;
            if new != **queue.profile() {
                queue.adopt(new.into());
            }
        }
        queue.set_quotas(definition, &context.config);
        queue.renew_clearances(definition, &context.config);
        self.touch(id);
    }

    /// A commit that is under way pins its queues.
    pub fn is_pinned(&self, id: QueueId) -> bool {
        self.queues[id.0 as usize].pins > 0
    }

    pub fn is_in_use(&self, id: QueueId) -> bool {
        self.is_pinned(id) || self.get(id).consumers().len() > 0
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

    pub fn touch_for(&mut self, consumer: ConsumerId) -> Option<(&mut Queue, usize)> {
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

    pub fn attach(
        &mut self,
        id: QueueId,
        consumer: ConsumerId,
        request: AttachRequest,
        definition: Option<&Definition>,
        context: &Context,
    ) {
        let slot = self.touch(id).attach(consumer, request, definition, &context.config);
        self.consumers.insert(consumer, (id, slot));
    }

    pub fn attach_purger(&mut self, id: QueueId, purger: ConsumerId, selection: Selection) {
        let slot = self.touch(id).attach_purger(purger, selection);
        self.consumers.insert(purger, (id, slot));
    }

    /// Returns the stores whose messages the consumer may have acknowledged.
    pub fn detach(
        &mut self,
        consumer: ConsumerId,
        first_unread: Option<u64>,
        context: &mut Context,
    ) -> Option<StoreSet> {
        let (id, slot) = self.consumers.remove(&consumer)?;
        let queue = self.touch(id);
        queue.detach(slot, first_unread, context);
        queue.backing().sources()
    }

    /// Returns the ids of the subscriptions that are to end, having lost their last consumer.
    pub fn dispatch(&mut self, context: &mut Context) -> Vec<u64> {
        while let Some(&(timer_ms, id)) = self.timers.first()
            && timer_ms <= context.now_ms
        {
            self.timers.pop_first();
            self.queues[id.0 as usize].timer_ms = NEVER;
            self.touch(id);
        }
        let (mut touched, mut deserted) = (std::mem::take(&mut self.touched), Vec::new());
        for id in touched.drain(..) {
            let Entry { queue, is_touched, timer_ms, .. } = &mut self.queues[id.0 as usize];
            *is_touched = false;
            // One that is out of budget goes on in the next turn, not in this one.
            let next_ms = queue.dispatch(context);
            if next_ms <= context.now_ms {
                self.unfinished.push(id);
            } else if next_ms < *timer_ms {
                self.timers.remove(&(std::mem::replace(timer_ms, next_ms), id));
                self.timers.insert((next_ms, id));
            }
            let queue = self.get(id);
            match queue.backing().holder() {
                _ if self.is_in_use(id) => {}
                &Holder::Durable(durable) if queue.backing().is_transient() => {
                    deserted.push(durable)
                }
                Holder::Queue(_) if queue.load().messages == 0 => {
                    // Static queues, and the system's, are pinned for good.
                    self.tally(if queue.is_deleted { 0 } else { -1 });
                    self.remove(id, context);
                }
                _ => {}
            }
        }
        self.touched = touched;
        deserted
    }

    /// Lets the queues that ran out of budget go on.
    pub fn start_turn(&mut self) {
        while let Some(id) = self.unfinished.pop() {
            if self.queues.contains(id.0 as usize) {
                self.touch(id);
            }
        }
    }

    pub fn timer_ms(&self) -> u64 {
        if self.unfinished.is_empty() && self.touched.is_empty() {
            self.timers.first().map_or(NEVER, |&(timer_ms, _)| timer_ms)
        } else {
            0
        }
    }

    /// What `$sys.redelivery.delay` shows of this shard. Every queue with any has a timer.
    pub fn awaiting_redelivery(&self) -> Vec<Listed> {
        let timed = self.timers.iter().map(|&(_, id)| id).chain(self.touched.iter().copied());
        let ids: BTreeSet<_> = timed.chain(self.unfinished.iter().copied()).collect();
        let entries = ids.into_iter().filter_map(|id| self.queues.get(id.0 as usize));
        entries.flat_map(|entry| entry.queue.awaiting_redelivery()).collect()
    }

    /// The messages that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        self.queues.iter().map(|(_, entry)| entry.queue.unstored()).sum()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        rows.push(Statistic::new("queues", &[], self.ordinary as u64));
        let named = self.queues.iter().filter_map(|(_, Entry { queue, .. })| {
            let Holder::Queue(destination) = queue.backing().holder() else { return None };
            (!queue.is_deleted).then(|| (queue, destination.name()))
        });
        named.take(MAX_LISTED).for_each(|(queue, name)| list(queue, "queue", name, rows));
    }
}

pub fn list(queue: &Queue, kind: &str, name: &str, rows: &mut Vec<Statistic>) {
    let row = |(what, value)| Statistic::new(format!("{kind}_{what}"), &[(kind, name)], value);
    rows.extend(queue.gauges().map(row));
}
