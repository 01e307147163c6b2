//! Where one holder's messages are, in order. This is all the memory that a backlog on disk
//! takes: 24 bytes a message.

use std::collections::VecDeque;
use std::ops::Range;

use super::Holder;
use super::format::{Piece, Position};
use crate::message::header::{DEFAULT_PRIORITY, Schedule};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: u64,
    /// With `IN_MEMORY`, the offset is the message's key among those held.
    pub position: Position,
    /// Of the record.
    pub length: u32,
    pub deliveries: u16,
    /// How many lanes the record was written for, as far as that fits.
    sharers: u8,
    flags: u8,
}

const SWAPPED: u8 = 1;
const CONTINUED: u8 = 2;
const IN_MEMORY: u8 = 4;
const DEAD: u8 = 8;
/// The message has a priority, an expiration or a delivery time.
const SCHEDULED: u8 = 16;
/// Its priority is not the default.
const RANKED: u8 = 32;

#[inline]
fn flags_for(schedule: &[u8]) -> u8 {
    match schedule {
        [] => 0,
        _ if Schedule::read(schedule).priority == DEFAULT_PRIORITY => SCHEDULED,
        _ => SCHEDULED | RANKED,
    }
}

impl Entry {
    /// The entries of a record, each with its lane.
    #[inline]
    pub fn for_piece(
        piece: Piece<'_>,
        position: Position,
        length: u32,
    ) -> impl Iterator<Item = (u32, Self)> {
        let sharers = piece.shares.count().min(u8::MAX.into()) as u8;
        let flags = (u8::from(piece.is_swapped) * SWAPPED)
            | (u8::from(piece.is_continued) * CONTINUED)
            | flags_for(piece.schedule);
        let entry = Self { id: piece.id, position, length, deliveries: 0, sharers, flags };
        piece.shares.map(move |(lane, deliveries)| {
            (lane, Self { deliveries: saturate(deliveries), ..entry })
        })
    }

    pub fn in_memory(id: u64, key: usize, length: usize, schedule: &[u8]) -> Self {
        let position = Position { segment: 0, offset: key as u32 };
        Self {
            id,
            position,
            length: length as u32,
            deliveries: 0,
            sharers: 1,
            flags: IN_MEMORY | flags_for(schedule),
        }
    }

    pub fn is_persistent(&self) -> bool {
        self.flags & (SWAPPED | IN_MEMORY) == 0
    }

    pub fn is_continued(&self) -> bool {
        self.flags & CONTINUED != 0
    }

    pub fn memory_key(&self) -> Option<usize> {
        (self.flags & IN_MEMORY != 0).then_some(self.position.offset as usize)
    }

    pub fn is_scheduled(&self) -> bool {
        self.flags & SCHEDULED != 0
    }

    fn is_dead(&self) -> bool {
        self.flags & DEAD != 0
    }

    /// This lane's share of the record's bytes. It understates a record that the other lanes are
    /// done with, until compaction writes it again for those that are not.
    pub fn weight(&self) -> u64 {
        self.length.div_ceil(self.sharers.into()).into()
    }
}

fn saturate(deliveries: u32) -> u16 {
    deliveries.try_into().unwrap_or(u16::MAX)
}

#[derive(Debug)]
pub struct Partial {
    pub first_id: u64,
    pub bytes: Vec<u8>,
    pub record_bytes: u32,
}

/// What has not been read of a lane.
#[derive(Debug, Clone, Copy, Default)]
pub struct Unread {
    pub messages: u64,
    /// Of their records.
    pub bytes: u64,
    /// The entries with each of these flags.
    pub scheduled: u64,
    pub ranked: u64,
}

impl Unread {
    #[inline]
    fn count(&mut self, entry: &Entry, sign: i64) {
        for (total, amount) in [
            (&mut self.messages, i64::from(!entry.is_continued())),
            (&mut self.bytes, i64::from(entry.length)),
            (&mut self.scheduled, i64::from(entry.is_scheduled())),
            (&mut self.ranked, i64::from(entry.flags & RANKED != 0)),
        ] {
            *total = total.wrapping_add_signed(sign * amount);
        }
    }
}

#[derive(Debug)]
pub struct Lane {
    pub holder: Holder,
    /// Whether the journal has a record that gives this lane its number.
    pub is_named: bool,
    /// Whether the reader has been told that there is no more.
    pub is_at_end: bool,
    pub is_reading: bool,
    /// What has been read so far of a long message.
    pub partial: Option<Box<Partial>>,
    /// The id after that of the last message that was delivered before the lane was recovered.
    pub attempted_end: u64,
    /// By ascending id.
    entries: VecDeque<Entry>,
    /// The index of the first entry that has not been read.
    cursor: usize,
    dead: usize,
    unread: Unread,
}

impl Lane {
    pub fn new(holder: Holder, entries: Vec<Entry>) -> Self {
        let mut unread = Unread::default();
        entries.iter().for_each(|entry| unread.count(entry, 1));
        let entries = entries.into();
        Self {
            holder,
            is_named: false,
            is_at_end: true,
            is_reading: false,
            partial: None,
            attempted_end: 0,
            entries,
            cursor: 0,
            dead: 0,
            unread,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn unread(&self) -> Unread {
        self.unread
    }

    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.is_dead())
    }

    pub fn push(&mut self, entry: Entry) {
        // Doubling would take a deep backlog to twice the memory that it needs.
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact((self.entries.len() / 2).max(4));
        }
        self.unread.count(&entry, 1);
        self.entries.push_back(entry);
    }

    /// The entries that have not been read.
    pub fn ahead(&self) -> impl Iterator<Item = &Entry> {
        self.entries.range(self.cursor..).filter(|entry| !entry.is_dead())
    }

    /// Moves past the first of [`Self::ahead`].
    pub fn advance(&mut self) {
        while let Some(&entry) = self.entries.get(self.cursor) {
            self.cursor += 1;
            if !entry.is_dead() {
                return self.unread.count(&entry, -1);
            }
        }
    }

    /// The entries with these ids, read or not.
    pub fn among(&self, ids: &Range<u64>) -> impl Iterator<Item = &Entry> + use<'_> {
        self.entries.range(self.indexes(ids)).filter(|entry| !entry.is_dead())
    }

    fn indexes(&self, ids: &Range<u64>) -> Range<usize> {
        // Ids ascend, so an entry is no further from the front than its id is from the first one.
        let first = self.entries.front().map_or(0, |entry| entry.id);
        let index = |id: u64| {
            let (mut low, mut high) = (
                0,
                self.entries
                    .len()
                    .min(usize::try_from(id.saturating_sub(first)).unwrap_or(usize::MAX)),
            );
            while low < high {
                let middle = low.midpoint(high);
                if self.entries[middle].id < id { low = middle + 1 } else { high = middle }
            }
            low
        };
        index(ids.start)..index(ids.end)
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut Entry> {
        let indexes = self.indexes(&(id..id + 1));
        self.entries.range_mut(indexes).find(|entry| !entry.is_dead())
    }

    pub fn set_deliveries(&mut self, ids: &Range<u64>, deliveries: u32) {
        let indexes = self.indexes(ids);
        self.entries.range_mut(indexes).for_each(|entry| entry.deliveries = saturate(deliveries));
    }

    /// Notes how far the recovered messages that have been delivered reach.
    pub fn note_attempts(&mut self) {
        let attempted = self.entries.iter().rfind(|entry| entry.deliveries > 0);
        self.attempted_end = attempted.map_or(0, |entry| entry.id + 1);
    }

    /// Removes the entries with these ids, and shows each to `removed`.
    pub fn remove(&mut self, ids: &Range<u64>, mut removed: impl FnMut(&Entry)) {
        for index in self.indexes(ids) {
            let entry = self.entries[index];
            if !entry.is_dead() {
                self.entries[index].flags |= DEAD;
                self.dead += 1;
                if index >= self.cursor {
                    self.unread.count(&entry, -1);
                }
                removed(&entry);
            }
        }
        while self.entries.front().is_some_and(Entry::is_dead) {
            self.entries.pop_front();
            (self.cursor, self.dead) = (self.cursor.saturating_sub(1), self.dead - 1);
        }
        if self.dead > self.entries.len() / 2 {
            self.cursor =
                self.entries.range(..self.cursor).filter(|entry| !entry.is_dead()).count();
            self.entries.retain(|entry| !entry.is_dead());
            self.dead = 0;
        }
        if self.entries.capacity() > 4 * self.entries.len().max(1024) {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }
}
