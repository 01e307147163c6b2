//! Virtual time, and what carries bytes and batches in it: sockets, and the rings between cores.
//! Both keep their order and lose nothing, but may stall.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use ringcast::broker::{Batch, ShardId};

/// A time since the start of the run, or a span of it.
pub type Micros = u64;
pub const MILLISECOND: Micros = 1000;
pub const NEVER: Micros = Micros::MAX;

/// One direction of a TCP connection.
#[derive(Default)]
pub struct Pipe {
    bytes: Vec<u8>,
    start: usize,
    pub stalled_until: Micros,
    /// Whether the writer has shut it down.
    pub is_shut: bool,
}

impl Pipe {
    pub fn write(&mut self, bytes: &[u8]) {
        if self.start > self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn unread_bytes(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// Takes what has come, cut anywhere.
    pub fn read(&mut self, random: &mut Rng) -> Vec<u8> {
        let unread = self.unread_bytes();
        let length = match random.u32(..8) {
            0 => random.usize(1..8).min(unread),
            1 | 2 => random.usize(..=unread),
            _ => unread,
        };
        self.start += length;
        self.bytes[self.start - length..self.start].to_vec()
    }

    /// Ends the stream anywhere in what is still on its way.
    pub fn cut(&mut self, random: &mut Rng) {
        self.bytes.truncate(random.usize(self.start..=self.bytes.len()));
        self.is_shut = true;
    }

    pub fn has_ended(&self) -> bool {
        self.is_shut && self.unread_bytes() == 0
    }

    /// When the reader has something to learn.
    pub fn readable_at(&self) -> Micros {
        if self.unread_bytes() > 0 || self.is_shut { self.stalled_until } else { NEVER }
    }
}

#[derive(Default)]
pub struct Socket {
    pub to_broker: Pipe,
    pub to_client: Pipe,
    /// A write of the broker's ends once the client has at most this much left to read.
    pub buffer_bytes: usize,
    /// The client is gone, so the broker's side ends with an error.
    pub is_reset: bool,
}

pub type SharedSocket = Rc<RefCell<Socket>>;

impl Socket {
    pub fn reset(&mut self, random: &mut Rng) {
        self.to_broker.cut(random);
        self.is_reset = true;
    }
}

/// The stations that `rings` join: the shards, then the storage station.
pub fn stations(rings: usize) -> impl Iterator<Item = ShardId> {
    ShardId::all(rings - 1).chain([ShardId::STORAGE])
}

/// Carries one core's batches to another.
pub struct Ring {
    batches: VecDeque<(Micros, Batch)>,
    slots: usize,
}

impl Ring {
    pub fn new(slots: usize) -> Self {
        Self { batches: VecDeque::new(), slots }
    }

    pub fn has_room(&self) -> bool {
        self.batches.len() < self.slots
    }

    pub fn send(&mut self, batch: Batch, arrival: Micros) {
        self.batches.push_back((arrival, batch));
    }

    pub fn readable_at(&self) -> Micros {
        self.batches.front().map_or(NEVER, |&(arrival, _)| arrival)
    }

    pub fn receive(&mut self, now: Micros) -> Option<Batch> {
        (self.readable_at() <= now).then(|| self.batches.pop_front().unwrap().1)
    }
}
