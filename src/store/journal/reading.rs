//! Reads lanes. A reader that keeps up is served from the batches just written, and one that lags
//! from large reads; both lie in one small cache.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::Journal;
use super::lanes::Loaded;
use crate::destination::Destination;
use crate::store::disk::{Op, Purpose, Task};
use crate::store::format::{Head, Position, Record, read_topic};
use crate::store::lane::{Entry, Partial};
use crate::store::{Holder, Kept, Next, Outlook, StoreError};

const CACHE_BYTES: usize = 4 << 20;
const CACHE_BLOCKS: usize = 256;
/// A read takes a lane's next records as far as this, and stops at a long stretch of others'.
const READ_BYTES: u32 = 512 * 1024;
const SKIPPED_BYTES: u32 = 64 * 1024;
/// So few that what they bring is used before the cache drops it.
const READS_IN_FLIGHT: usize = 4;
const TOPICS_KEPT: usize = 65_536;

#[derive(Debug, Default)]
pub(super) struct Cache {
    /// The newest last.
    blocks: VecDeque<Block>,
    bytes: usize,
    reads: VecDeque<Task>,
    reads_in_flight: usize,
    /// All that has been read from the disk for lanes.
    pub read_bytes: u64,
    topics: HashMap<Box<[u8]>, Arc<Destination>>,
}

#[derive(Debug)]
struct Block {
    start: Position,
    bytes: Bytes,
    capacity: usize,
    /// Whether it has come back from the disk, so that its records must be checked.
    was_read: bool,
}

impl Cache {
    pub fn keep_written(&mut self, start: Position, bytes: Vec<u8>) {
        self.keep(start, bytes, false);
    }

    fn keep(&mut self, start: Position, bytes: Vec<u8>, was_read: bool) {
        while self.bytes > CACHE_BYTES || self.blocks.len() >= CACHE_BLOCKS {
            self.bytes -= self.blocks.pop_front().map_or(0, |block| block.capacity);
        }
        self.bytes += bytes.capacity();
        self.blocks.push_back(Block {
            start,
            capacity: bytes.capacity(),
            bytes: bytes.into(),
            was_read,
        });
    }

    /// The bytes of an entry's record, and whether they came from the disk.
    fn find(&self, entry: &Entry) -> Option<(Bytes, bool)> {
        self.blocks.iter().rev().find_map(|block| {
            let start = entry.position.offset.checked_sub(block.start.offset)? as usize;
            let end = start + entry.length as usize;
            let is_inside =
                block.start.segment == entry.position.segment && end <= block.bytes.len();
            is_inside.then(|| (block.bytes.slice(start..end), block.was_read))
        })
    }

    pub fn poll_task(&mut self) -> Option<Task> {
        self.reads.pop_front()
    }

    fn topic(&mut self, name: &[u8]) -> Option<Option<Arc<Destination>>> {
        if name.is_empty() {
            return Some(None);
        } else if !self.topics.contains_key(name) {
            if self.topics.len() == TOPICS_KEPT {
                self.topics.clear();
            }
            self.topics.insert(name.into(), read_topic(name).ok()?.into());
        }
        Some(self.topics.get(name).cloned())
    }
}

impl<T> Journal<T> {
    /// Takes the next message of `holder`'s lane. A persistent one stays stored until it is
    /// acknowledged, but is not read again before a restart.
    pub fn next(&mut self, holder: &Holder) -> Result<Next, StoreError> {
        self.next_or_leave(holder, |_| false)
    }

    /// As [`Self::next`], but a message that the reader `leaves` can be [fetched](Self::fetch)
    /// later, persistent or not, until it is acknowledged or forgotten.
    pub fn next_or_leave(
        &mut self,
        holder: &Holder,
        leaves: impl Fn(&[u8]) -> bool,
    ) -> Result<Next, StoreError> {
        let Some(number) = self.lanes.number(holder) else { return Ok(Next::End) };
        loop {
            let Some(lane) = self.lanes.get(number) else { return Ok(Next::End) };
            let Some(entry) = lane.ahead().next().copied() else {
                lane.is_at_end = true;
                return Ok(Next::End);
            };
            let Some((bytes, topic)) = self.load(number, &entry, u64::MAX)? else {
                return Ok(Next::Wait);
            };
            let Some(lane) = self.lanes.get(number) else { return Ok(Next::End) };
            lane.advance();
            let (mut first_id, mut bytes, mut record_bytes) = (entry.id, bytes, entry.length);
            if entry.is_continued() || lane.partial.is_some() {
                let start = || Partial { first_id, bytes: Vec::new(), record_bytes: 0 }.into();
                let mut partial = lane.partial.take().unwrap_or_else(start);
                partial.bytes.extend_from_slice(&bytes);
                partial.record_bytes += entry.length;
                if entry.is_continued() {
                    lane.partial = Some(partial);
                    continue;
                }
                (first_id, record_bytes) = (partial.first_id, partial.record_bytes);
                bytes = partial.bytes.into();
            }
            let ids = first_id..entry.id + 1;
            let stays = entry.is_persistent() || leaves(&bytes);
            if !stays {
                self.lanes.remove(number, &ids, &mut self.log);
            }
            return Ok(Next::Message(Kept {
                ids: stays.then_some(ids),
                is_persistent: entry.is_persistent(),
                recovered_bytes: (first_id < self.first_new_id).then_some(record_bytes),
                deliveries: entry.deliveries.into(),
                topic,
                bytes,
            }));
        }
    }

    /// What [`Self::next`] has yet to give of `holder`'s lane.
    pub fn outlook(&mut self, holder: &Holder) -> Outlook {
        let lane = self.lanes.number(holder).and_then(|number| self.lanes.get(number));
        let Some(lane) = lane else { return Outlook::default() };
        let (unread, next) = (lane.unread(), lane.ahead().next().copied());
        let has_attempted = next.is_some_and(|entry| entry.id < lane.attempted_end);
        Outlook {
            is_ready: next.is_some_and(|entry| self.is_safe(&entry)),
            has_scheduled: unread.scheduled > 0,
            has_ranked: unread.ranked > 0,
            has_attempted,
        }
    }

    /// Reads again the message, or the piece of one, that has the first of `ids`. The others will
    /// be wanted next, so they may share its read.
    pub fn fetch(&mut self, holder: &Holder, ids: Range<u64>) -> Result<Next<Bytes>, StoreError> {
        let Some(number) = self.lanes.number(holder) else { return Ok(Next::End) };
        let entry = self.lanes.get(number).and_then(|lane| lane.get_mut(ids.start).copied());
        let Some(entry) = entry else { return Ok(Next::End) };
        Ok(self
            .load(number, &entry, ids.end)?
            .map_or(Next::Wait, |(bytes, _)| Next::Message(bytes)))
    }

    fn is_safe(&self, entry: &Entry) -> bool {
        let is_gated = self.gates.front().is_some_and(|&(_, first_id)| entry.id >= first_id);
        entry.memory_key().is_some() || (!is_gated && entry.position < self.log.safe())
    }

    /// The bytes and the topic of an entry, unless it must be waited for. A read for it may take in
    /// the entries before `end_id`.
    fn load(
        &mut self,
        lane: u32,
        entry: &Entry,
        end_id: u64,
    ) -> Result<Option<Loaded>, StoreError> {
        if let Some(key) = entry.memory_key() {
            return Ok(Some(self.lanes.held[key].clone()));
        } else if !self.is_safe(entry) {
            return Ok(None);
        }
        let Some((bytes, was_read)) = self.cache.find(entry) else {
            self.start_reading(lane, entry.position, entry.id..end_id);
            return Ok(None);
        };
        let Position { segment, offset } = entry.position;
        let segment = self.log.segment(segment).expect("a segment with a live entry is kept");
        let record = if was_read {
            Record::decode(&bytes, segment.header.salt, offset)
        } else {
            Record::decode_unchecked(&bytes)
        };
        let loaded = record.and_then(|record| match Head::decode(record.head) {
            Ok(Head::Put(piece)) if piece.id == entry.id => {
                Some((bytes.slice_ref(record.body), self.cache.topic(piece.topic)?))
            }
            _ => None,
        });
        loaded.map(Some).ok_or_else(|| {
            StoreError::damaged(&*segment.path, offset, "a message fails its checksum")
        })
    }

    fn start_reading(&mut self, number: u32, start: Position, ids: Range<u64>) {
        let Some(lane) = self.lanes.get(number).filter(|lane| !lane.is_reading) else { return };
        if self.cache.reads_in_flight == READS_IN_FLIGHT {
            return;
        }
        let (safe, mut end) = (self.log.safe(), start.offset);
        for Entry { position, length, .. } in
            lane.among(&ids).filter(|entry| entry.memory_key().is_none())
        {
            let is_near = position.segment == start.segment
                && (end..=end + SKIPPED_BYTES).contains(&position.offset);
            if !is_near || *position >= safe || end - start.offset >= READ_BYTES {
                break;
            }
            end = position.offset + length;
        }
        let Some(segment) = self.log.segment(start.segment) else { return };
        lane.is_reading = true;
        self.cache.reads_in_flight += 1;
        self.cache.reads.push_back(Task {
            op: Op::Read { offset: start.offset.into(), length: (end - start.offset) as usize },
            path: segment.path.clone(),
            buffer: Vec::new(),
            purpose: Purpose::Feed { lane: number, start },
        });
    }

    pub(super) fn finish_reading(
        &mut self,
        lane: u32,
        start: Position,
        task: Task,
        is_stale: bool,
    ) -> Result<(), StoreError> {
        self.cache.reads_in_flight -= 1;
        self.cache.read_bytes += task.buffer.len() as u64;
        self.lanes.get(lane).into_iter().for_each(|lane| lane.is_reading = false);
        match task.op {
            _ if is_stale => {}
            Op::Read { length, .. } if task.buffer.len() < length => {
                return Err(StoreError::damaged(
                    &*task.path,
                    start.offset,
                    "the file has been cut short",
                ));
            }
            _ => self.cache.keep(start, task.buffer, true),
        }
        Ok(())
    }
}
