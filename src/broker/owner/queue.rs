//! One queue: its waiting messages, its consumers, and what each of them holds unacknowledged.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Bytes, BytesMut};
use slab::Slab;

use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::ids::ConsumerId;
use crate::broker::mail::{Content, ToOutlet};
use crate::broker::memory::Account;
use crate::broker::outlet::QUEUE_FEED_BYTES;
use crate::destination::Destination;
use crate::wire::record::MAX_WHOLE_BYTES;

/// Short messages are copied into slabs, which start small and grow with the queue's depth. A
/// message that lingers pins one slab of its own queue, never a receive buffer.
const SLAB_BYTES: Range<usize> = 1024..32 * 1024;

#[derive(Debug)]
pub struct Queue {
    pub destination: Destination,
    is_exclusive: bool,
    /// In order of arrival.
    waiting: VecDeque<Stored>,
    next_arrival: u64,
    slab: BytesMut,
    consumers: Slab<Consumer>,
    /// The consumers in the order in which they came.
    seniority: Vec<usize>,
    /// The consumers that can take a message, the next in turn first.
    rotation: VecDeque<usize>,
    /// The messages that are waiting or held, and their size.
    messages: usize,
    bytes: usize,
}

#[derive(Debug)]
struct Stored {
    arrival: u64,
    deliveries: u32,
    bytes: Bytes,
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
    held: VecDeque<(u64, Stored)>,
}

impl Stored {
    fn is_long(&self) -> bool {
        self.bytes.len() > MAX_WHOLE_BYTES
    }
}

/// What a message of `length` bytes costs a queue. A long one carries its own charge.
fn cost(length: usize) -> u64 {
    (size_of::<(u64, Stored)>() + if length > MAX_WHOLE_BYTES { 0 } else { length }) as u64
}

impl Queue {
    pub fn new(destination: Destination, is_exclusive: bool) -> Self {
        Self {
            destination,
            is_exclusive,
            waiting: VecDeque::new(),
            next_arrival: 0,
            slab: BytesMut::new(),
            consumers: Slab::new(),
            seniority: Vec::new(),
            rotation: VecDeque::new(),
            messages: 0,
            bytes: 0,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.messages == 0 && self.consumers.is_empty()
    }

    pub fn can_dispatch(&self) -> bool {
        !self.waiting.is_empty() && !self.rotation.is_empty()
    }

    pub fn gauges(&self) -> [(&'static str, usize); 4] {
        [
            ("queue_messages", self.messages),
            ("queue_bytes", self.bytes),
            ("queue_unacknowledged", self.messages - self.waiting.len()),
            ("queue_consumers", self.consumers.len()),
        ]
    }

    #[inline]
    pub fn enqueue(&mut self, content: Content<'_>, account: &mut Account) -> Result<(), Denial> {
        let length = content.bytes().len();
        if !account.spend(cost(length)) {
            return Err(Denial::OutOfMemory);
        }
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
        self.waiting.push_back(Stored { arrival: self.next_arrival, deliveries: 0, bytes });
        self.next_arrival += 1;
        self.messages += 1;
        self.bytes += length;
        Ok(())
    }

    /// Deals waiting messages to the consumers that have credit, one each in turn.
    pub fn dispatch(&mut self, context: &mut Context) {
        while let Some(&slot) = self.rotation.front()
            && let Some(message) = self.waiting.pop_front()
        {
            let consumer = &mut self.consumers[slot];
            consumer.deliver(message, context);
            consumer.is_in_rotation = consumer.can_take();
            if consumer.is_in_rotation {
                self.rotation.rotate_left(1);
            } else {
                self.rotation.pop_front();
            }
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
        self.seniority.push(slot);
        slot
    }

    /// Removes a consumer and takes back what it held. After an orderly close, `first_unread`
    /// says which of those the application never saw; they return as if never delivered.
    pub fn detach(
        &mut self,
        slot: usize,
        first_unread: Option<u64>,
        account: &mut Account,
        context: &mut Context,
    ) {
        let first_unread = first_unread.unwrap_or(u64::MAX);
        if self.consumers[slot].no_acknowledge {
            context.counters.messages_abandoned += self.release(slot, 0..first_unread, account);
        }
        let held = self.consumers.remove(slot).held;
        self.take_back(held.into_iter().map(|(tag, mut message)| {
            message.deliveries -= u32::from(tag >= first_unread);
            message
        }));
        self.seniority.retain(|&other| other != slot);
        self.rotation.retain(|&other| other != slot);
        if let Some(&senior) = self.seniority.first() {
            self.enter_rotation(senior);
        }
    }

    /// Puts messages back in their order of arrival. Only messages that were themselves taken
    /// back can be older than them, so only the front of the queue is sorted.
    fn take_back(&mut self, messages: impl Iterator<Item = Stored>) {
        let mut front: Vec<_> = messages.collect();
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

    pub fn cancel_credit(&mut self, slot: usize) {
        let consumer = &mut self.consumers[slot];
        consumer.credit = 0;
        if std::mem::take(&mut consumer.is_in_rotation) {
            self.rotation.retain(|&other| other != slot);
        }
    }

    fn enter_rotation(&mut self, slot: usize) {
        let consumer = &mut self.consumers[slot];
        let is_entitled = !self.is_exclusive || self.seniority[0] == slot;
        if is_entitled && consumer.can_take() && !consumer.is_in_rotation {
            consumer.is_in_rotation = true;
            self.rotation.push_back(slot);
        }
    }

    /// Deletes the messages that the consumer holds under `tags`, and returns their number.
    pub fn release(&mut self, slot: usize, tags: Range<u64>, account: &mut Account) -> u64 {
        let held = &mut self.consumers[slot].held;
        let start = held.partition_point(|&(tag, _)| tag < tags.start);
        let end = held.partition_point(|&(tag, _)| tag < tags.end);
        for (_, message) in held.drain(start..end) {
            self.bytes -= message.bytes.len();
            account.refund(cost(message.bytes.len()));
        }
        self.messages -= end - start;
        (end - start) as u64
    }
}

impl Consumer {
    fn can_take(&self) -> bool {
        self.credit > 0 && self.room_bytes > 0
    }

    fn deliver(&mut self, mut message: Stored, context: &mut Context) {
        message.deliveries = message.deliveries.saturating_add(1);
        context.counters.messages_redelivered += u64::from(message.deliveries > 1);
        let content = if message.is_long() {
            Content::Long(&message.bytes)
        } else {
            Content::Short(&message.bytes)
        };
        let mail = ToOutlet::Deliver { consumer: self.id.key, count: message.deliveries };
        context.tell_outlet(self.id.home, mail, Some(content));
        self.credit -= 1;
        self.room_bytes -= message.bytes.len() as isize;
        self.held.push_back((self.next_tag, message));
        self.next_tag += 1;
    }
}
