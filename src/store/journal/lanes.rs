//! All of a store's lanes, and the count that they keep of what is live in each segment.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use slab::Slab;

use crate::destination::Destination;
use crate::store::Holder;
use crate::store::lane::{Entry, Lane};
use crate::store::log::Log;

/// A message's bytes, and its topic.
pub type Loaded = (Bytes, Option<Arc<Destination>>);

#[derive(Debug, Default)]
pub struct Lanes {
    by_number: HashMap<u32, Lane>,
    numbers: HashMap<Holder, u32>,
    /// Numbers are not reused while a record may have them: after 2³² lanes, none does.
    next_number: u32,
    /// The messages that are kept in memory, once for each of their lanes.
    pub held: Slab<Loaded>,
    live_bytes: u64,
    /// About what the records that number the lanes take.
    name_bytes: u64,
}

/// More than the record that gives `holder`'s lane its number.
pub fn name_bytes(holder: &Holder) -> usize {
    32 + if let Holder::Queue(queue) = holder { queue.name().len() } else { 0 }
}

impl Lanes {
    pub fn starting_at(next_number: u32) -> Self {
        Self { next_number, ..Self::default() }
    }

    pub fn number(&self, holder: &Holder) -> Option<u32> {
        self.numbers.get(holder).copied()
    }

    pub fn get(&mut self, number: u32) -> Option<&mut Lane> {
        self.by_number.get_mut(&number)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.by_number.values()
    }

    /// The bytes of the live messages, and with those of the records that must stay for them.
    pub fn live_bytes(&self) -> (u64, u64) {
        (self.live_bytes, self.live_bytes + self.name_bytes)
    }

    pub fn find_or_make(&mut self, holder: &Holder) -> (u32, &mut Lane) {
        let number = self.number(holder).unwrap_or_else(|| {
            while self.by_number.contains_key(&self.next_number) {
                self.next_number = self.next_number.wrapping_add(1);
            }
            let number = self.next_number;
            self.next_number = number.wrapping_add(1);
            self.insert(number, Lane::new(holder.clone(), Vec::new()));
            number
        });
        (number, self.by_number.get_mut(&number).expect("the two maps hold the same lanes"))
    }

    fn insert(&mut self, number: u32, lane: Lane) {
        self.name_bytes += name_bytes(&lane.holder) as u64;
        self.numbers.insert(lane.holder.clone(), number);
        self.by_number.insert(number, lane);
    }

    /// Adds a lane that recovery has found.
    pub fn adopt(&mut self, number: u32, lane: Lane, log: &mut Log) {
        lane.live().for_each(|entry| tally(entry, true, &mut self.live_bytes, log));
        self.insert(number, lane);
    }

    /// Returns the holder if its reader must be told.
    pub fn push(&mut self, number: u32, entry: Entry, log: &mut Log) -> Option<Holder> {
        let lane = self.by_number.get_mut(&number)?;
        tally(&entry, true, &mut self.live_bytes, log);
        lane.push(entry);
        let is_first_scheduled = entry.is_scheduled() && lane.unread().scheduled == 1;
        (std::mem::take(&mut lane.is_at_end) || is_first_scheduled).then(|| lane.holder.clone())
    }

    /// Points a lane at a copy of one of its records.
    pub fn relocate(&mut self, number: u32, copy: Entry, log: &mut Log) {
        if let Some(entry) = self.by_number.get_mut(&number).and_then(|lane| lane.get_mut(copy.id))
        {
            tally(entry, false, &mut self.live_bytes, log);
            tally(&copy, true, &mut self.live_bytes, log);
            *entry = copy;
        }
    }

    pub fn remove(&mut self, number: u32, ids: &Range<u64>, log: &mut Log) {
        let Some(lane) = self.by_number.get_mut(&number) else { return };
        lane.remove(ids, |entry| match entry.memory_key() {
            Some(key) => drop(self.held.remove(key)),
            None => tally(entry, false, &mut self.live_bytes, log),
        });
        // One that has a number in the journal keeps it until that record is compacted away.
        if lane.is_empty() && !lane.is_named {
            self.forget(number);
        }
    }

    pub fn forget(&mut self, number: u32) {
        if let Some(lane) = self.by_number.remove(&number) {
            self.name_bytes -= name_bytes(&lane.holder) as u64;
            self.numbers.remove(&lane.holder);
        }
    }
}

fn tally(entry: &Entry, is_added: bool, total: &mut u64, log: &mut Log) {
    let Some(segment) = log.segment(entry.position.segment) else { return };
    for (count, amount) in [
        (&mut segment.live_entries, 1),
        (&mut segment.live_bytes, entry.weight()),
        (total, entry.weight()),
    ] {
        *count = if is_added { *count + amount } else { *count - amount };
    }
}
