//! Holds the datagrams that arrived ahead of a hole, within a bound, in buffers that it reuses.

use std::collections::VecDeque;

use crate::multicast::datagram::{Data, DataHeader};

/// Half a second of a gigabit link.
const MAX_BYTES: usize = 64 << 20;
/// Room that new data may not take, so that a full buffer still accepts the repairs asked for.
const REPAIR_RESERVE_BYTES: usize = 4 << 20;
/// Enough for the datagrams that arrive during an ordinary repair.
const MAX_SPARE_BUFFERS: usize = 1024;

#[derive(Debug, Default)]
pub struct ReorderBuffer {
    /// Ascending. New data goes to the back and repairs near the front, so inserting moves little.
    held: VecDeque<Held>,
    held_bytes: usize,
    spare: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct Held {
    header: DataHeader,
    payload: Vec<u8>,
}

impl Held {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.payload.capacity()
    }
}

impl ReorderBuffer {
    /// Keeps a copy of a datagram that is not held yet. False if there is no room.
    pub fn insert(&mut self, data: Data<'_>, is_repair: bool) -> bool {
        let reserve_bytes = if is_repair { 0 } else { REPAIR_RESERVE_BYTES };
        if self.held_bytes + reserve_bytes >= MAX_BYTES {
            return false;
        }
        let mut payload = self.spare.pop().unwrap_or_default();
        payload.clear();
        payload.reserve_exact(data.payload.len());
        payload.extend_from_slice(data.payload);
        let held = Held { header: data.header, payload };
        self.held_bytes += held.memory_bytes();
        if is_repair {
            let index = self.held.partition_point(|other| other.header.number < held.header.number);
            self.held.insert(index, held);
        } else {
            self.held.push_back(held);
        }
        true
    }

    #[inline]
    pub fn first(&self) -> Option<Data<'_>> {
        self.held.front().map(|held| Data { header: held.header, payload: &held.payload })
    }

    pub fn remove_first(&mut self) {
        let Some(held) = self.held.pop_front() else { return };
        self.held_bytes -= held.memory_bytes();
        if self.spare.len() < MAX_SPARE_BUFFERS {
            self.spare.push(held.payload);
        }
        if self.held.is_empty() {
            self.held.shrink_to(2 * MAX_SPARE_BUFFERS);
        }
    }
}
