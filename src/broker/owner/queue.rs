//! One queue, or one durable subscription: its waiting messages, its consumers, and what each of
//! them holds unacknowledged. Of messages that are in a store it has only the next few.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use slab::Slab;

use super::backing::{Backing, Report};
use crate::broker::context::Context;
use crate::broker::ids::{ConsumerId, TransactionId};
use crate::broker::mail::{Content, ToOutlet};
use crate::broker::outlet::QUEUE_FEED_BYTES;
use crate::broker::storage::mail::{StoredAs, ToStorage, wanted_bytes};
use crate::destination::Destination;
use crate::wire::record::MAX_WHOLE_BYTES;

/// Short messages are copied into slabs, which start small and grow with the queue's depth. A
/// message that lingers pins one slab of its own queue, never a receive buffer.
const SLAB_BYTES: Range<usize> = 1024..32 * 1024;
/// Consumers may hold this much unacknowledged, or `max_msg_memory` if that is more, before the
/// queue stops fetching from its store.
const HELD_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub struct Queue {
    pub backing: Backing,
    is_exclusive: bool,
    /// In order of arrival.
    waiting: VecDeque<Message>,
    waiting_bytes: usize,
    next_arrival: u64,
    slab: BytesMut,
    consumers: Slab<Consumer>,
    /// The consumers in the order in which they came.
    seniority: VecDeque<usize>,
    /// The consumers that can take a message, the next in turn first.
    rotation: VecDeque<usize>,
    /// The consumers whose DRAIN waits for the store.
    draining: Vec<usize>,
    /// The messages that are waiting or held, and their size.
    messages: usize,
    bytes: usize,
}

#[derive(Debug)]
pub struct Message {
    arrival: u64,
    deliveries: u32,
    bytes: Bytes,
    source: Source,
}

/// How a message came to the queue.
#[derive(Debug)]
pub enum Source {
    /// Straight from its producer. Such a message counts toward `max_msg_memory`.
    Direct,
    Storage {
        stored: Option<StoredAs>,
        topic: Option<Arc<Destination>>,
    },
}

#[derive(Debug)]
struct Consumer {
    id: ConsumerId,
    no_acknowledge: bool,
    credit: u32,
    /// Room in the consumer's outlet. One message may overdraw it.
    room_bytes: isize,
    is_in_rotation: bool,
    next_tag: u64,
    /// Delivered and not yet acknowledged, by ascending tag.
    held: VecDeque<(u64, Message)>,
}

impl Message {
    fn stored(&self) -> Option<StoredAs> {
        match &self.source {
            Source::Storage { stored, .. } => stored.clone(),
            Source::Direct => None,
        }
    }
}

/// What a message of `length` bytes costs in memory. A long one carries its own charge.
pub fn cost(length: usize) -> u64 {
    (size_of::<(u64, Message)>() + if length > MAX_WHOLE_BYTES { 0 } else { length }) as u64
}

impl Queue {
    pub fn new(backing: Backing, is_exclusive: bool) -> Self {
        Self {
            backing,
            is_exclusive,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            next_arrival: 0,
            slab: BytesMut::new(),
            consumers: Slab::new(),
            seniority: VecDeque::new(),
            rotation: VecDeque::new(),
            draining: Vec::new(),
            messages: 0,
            bytes: 0,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.messages == 0 && self.consumers.is_empty() && !self.backing.is_behind()
    }

    pub fn consumers(&self) -> impl Iterator<Item = ConsumerId> {
        self.consumers.iter().map(|(_, consumer)| consumer.id)
    }

    pub fn gauges(&self) -> [(&'static str, usize); 4] {
        let unacknowledged = self.messages - self.waiting.len();
        [
            ("messages", self.messages),
            ("bytes", self.bytes),
            ("unacknowledged", unacknowledged),
            ("consumers", self.consumers.len()),
        ]
    }

    /// The messages that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        self.waiting.iter().filter(|message| message.stored().is_none()).count()
    }

    #[inline]
    pub fn enqueue(&mut self, content: Content<'_>, deliveries: u32, source: Source) {
        let length = content.bytes().len();
        let bytes = match content {
            Content::Long(bytes) => bytes.clone(),
            Content::Short(bytes) => {
                if !self.slab.try_reclaim(length) {
                    // A whole number of such messages, so that no tail of the slab is wasted.
                    let wanted = self.bytes.clamp(SLAB_BYTES.start, SLAB_BYTES.end);
                    self.slab = BytesMut::with_capacity(wanted.next_multiple_of(length));
                }
                self.slab.extend_from_slice(bytes);
                self.slab.split().freeze()
            }
        };
        self.waiting.push_back(Message { arrival: self.next_arrival, deliveries, bytes, source });
        self.next_arrival += 1;
        self.messages += 1;
        self.bytes += length;
        self.waiting_bytes += wanted_bytes(length);
    }

    /// Deals waiting messages to the consumers that have credit, one each in turn.
    pub fn dispatch(&mut self, context: &mut Context) {
        let mut counts = Report::new(&self.backing, ToStorage::Count);
        while let Some(&slot) = self.rotation.front()
            && let Some(mut message) = self.waiting.pop_front()
        {
            self.waiting_bytes -= wanted_bytes(message.bytes.len());
            message.deliveries = message.deliveries.saturating_add(1);
            counts.add(message.stored(), message.deliveries, context);
            let consumer = &mut self.consumers[slot];
            consumer.deliver(message, context);
            consumer.is_in_rotation = consumer.can_take();
            if consumer.is_in_rotation {
                self.rotation.rotate_left(1);
            } else {
                self.rotation.pop_front();
            }
        }
        counts.send(context);
        for slot in std::mem::take(&mut self.draining) {
            if self.consumers[slot].is_in_rotation && self.backing.is_behind() {
                self.draining.push(slot);
            } else {
                self.finish_drain(slot, context);
            }
        }
        let held_bytes = self.bytes.saturating_sub(self.waiting_bytes) as u64;
        if !self.consumers.is_empty() && held_bytes <= HELD_BYTES.max(context.config.max_msg_memory)
        {
            self.backing.read_ahead(self.waiting_bytes, context);
        }
        // Give back the room of a backlog that has drained.
        if self.waiting.capacity() > 4 * self.waiting.len().max(16 * 1024) {
            self.waiting.shrink_to(self.waiting.capacity() / 2);
        }
    }

    /// Adds a consumer, with no credit yet, and returns its slot.
    pub fn attach(&mut self, id: ConsumerId, no_acknowledge: bool) -> usize {
        let slot = self.consumers.insert(Consumer {
            id,
            no_acknowledge,
            credit: 0,
            room_bytes: QUEUE_FEED_BYTES as isize,
            is_in_rotation: false,
            next_tag: 0,
            held: VecDeque::new(),
        });
        if self.is_exclusive {
            self.seniority.push_back(slot);
        }
        slot
    }

    /// Removes a consumer and takes back what it held. After an orderly close, `first_unread`
    /// says which of those the application never saw.
    pub fn detach(&mut self, slot: usize, first_unread: Option<u64>, context: &mut Context) {
        let first_unread = first_unread.unwrap_or(u64::MAX);
        if self.consumers[slot].no_acknowledge {
            context.counters.messages_abandoned += self.release(slot, 0..first_unread, context);
        }
        self.recover(slot, first_unread, context);
        self.leave_rotation(slot);
        self.consumers.remove(slot);
        self.draining.retain(|&other| other != slot);
        remove_first(&mut self.seniority, slot);
        if let Some(&senior) = self.seniority.front() {
            self.enter_rotation(senior);
        }
    }

    /// Takes back all that a consumer holds. What it has not read returns as if never delivered.
    pub fn recover(&mut self, slot: usize, first_unread: u64, context: &mut Context) {
        let mut counts = Report::new(&self.backing, ToStorage::Count);
        let mut messages = Vec::new();
        for (tag, mut message) in self.consumers[slot].held.drain(..) {
            if tag >= first_unread {
                message.deliveries -= 1;
                counts.add(message.stored(), message.deliveries, context);
            }
            messages.push(message);
        }
        counts.send(context);
        self.take_back(messages);
    }

    /// Puts messages back in their order of arrival. Only messages that were themselves taken
    /// back can be older than them, so only the front of the queue is sorted.
    pub fn take_back(&mut self, mut front: Vec<Message>) {
        self.waiting_bytes +=
            front.iter().map(|message| wanted_bytes(message.bytes.len())).sum::<usize>();
        let newest = front.iter().map(|message| message.arrival).max().unwrap_or(0);
        let older = self.waiting.partition_point(|message| message.arrival < newest);
        front.extend(self.waiting.drain(..older));
        front.sort_by_key(|message| message.arrival);
        front.into_iter().rev().for_each(|message| self.waiting.push_front(message));
    }

    pub fn credit(&mut self, slot: usize, messages: u32, bytes: usize) {
        let consumer = &mut self.consumers[slot];
        consumer.credit = consumer.credit.saturating_add(messages);
        consumer.room_bytes = (consumer.room_bytes + bytes as isize).min(QUEUE_FEED_BYTES as isize);
        self.enter_rotation(slot);
    }

    /// Delivers what the consumer's credit allows, from the store if need be, and cancels the rest.
    pub fn drain(&mut self, slot: usize, context: &mut Context) {
        self.draining.push(slot);
        self.dispatch(context);
    }

    fn finish_drain(&mut self, slot: usize, context: &mut Context) {
        self.leave_rotation(slot);
        let consumer = &mut self.consumers[slot];
        consumer.credit = 0;
        context.tell_outlet(consumer.id.home, ToOutlet::Drained(consumer.id.key), None);
    }

    fn enter_rotation(&mut self, slot: usize) {
        let consumer = &mut self.consumers[slot];
        let is_entitled = !self.is_exclusive || self.seniority[0] == slot;
        if is_entitled && consumer.can_take() && !consumer.is_in_rotation {
            consumer.is_in_rotation = true;
            self.rotation.push_back(slot);
        }
    }

    fn leave_rotation(&mut self, slot: usize) {
        if std::mem::take(&mut self.consumers[slot].is_in_rotation) {
            remove_first(&mut self.rotation, slot);
        }
    }

    /// Deletes the messages that the consumer holds under `tags`, and returns their number.
    pub fn release(&mut self, slot: usize, tags: Range<u64>, context: &mut Context) -> u64 {
        let mut acks =
            Report::new(&self.backing, |holder, stored, _| ToStorage::Ack(holder, stored));
        let before = self.messages;
        for message in self.consumers[slot].take(tags) {
            acks.add(message.stored(), 0, context);
            forget(&message, &mut self.messages, &mut self.bytes, context);
        }
        acks.send(context);
        (before - self.messages) as u64
    }

    /// Takes these messages from the consumer, for a transaction to acknowledge. They must come
    /// back through [`Self::discard`] or [`Self::take_back`].
    pub fn stage(
        &mut self,
        slot: usize,
        tags: Range<u64>,
        transaction: TransactionId,
        context: &mut Context,
    ) -> Vec<Message> {
        let messages: Vec<_> = self.consumers[slot].take(tags).collect();
        let mut acks = Report::new(&self.backing, |holder, stored, _| {
            ToStorage::StageAck(transaction, holder, stored)
        });
        messages.iter().for_each(|message| acks.add(message.stored(), 0, context));
        acks.send(context);
        messages
    }

    /// Deletes messages that their store, if any, has done with.
    pub fn discard(&mut self, messages: Vec<Message>, context: &mut Context) {
        messages
            .iter()
            .for_each(|message| forget(message, &mut self.messages, &mut self.bytes, context));
    }
}

fn forget(message: &Message, messages: &mut usize, bytes: &mut usize, context: &mut Context) {
    *messages -= 1;
    *bytes -= message.bytes.len();
    if let Source::Direct = message.source {
        context.account.refund(cost(message.bytes.len()));
    }
}

/// Consumers mostly leave in the order in which they came, so this seldom looks far.
fn remove_first(slots: &mut VecDeque<usize>, slot: usize) {
    if let Some(index) = slots.iter().position(|&other| other == slot) {
        slots.remove(index);
    }
}

impl Consumer {
    fn can_take(&self) -> bool {
        self.credit > 0 && self.room_bytes > 0
    }

    fn take(&mut self, tags: Range<u64>) -> impl Iterator<Item = Message> {
        let start = self.held.partition_point(|&(tag, _)| tag < tags.start);
        let end = self.held.partition_point(|&(tag, _)| tag < tags.end);
        self.held.drain(start..end).map(|(_, message)| message)
    }

    fn deliver(&mut self, message: Message, context: &mut Context) {
        context.counters.messages_redelivered += u64::from(message.deliveries > 1);
        let topic = match &message.source {
            Source::Storage { topic, .. } => topic.clone(),
            Source::Direct => None,
        };
        let mail = ToOutlet::Deliver { consumer: self.id.key, count: message.deliveries, topic };
        context.tell_outlet(self.id.home, mail, Some(Content::of(&message.bytes)));
        self.credit -= 1;
        self.room_bytes -= message.bytes.len() as isize;
        self.held.push_back((self.next_tag, message));
        self.next_tag += 1;
    }
}
