//! The journal's files: places records in segments, and sees them written and synced. It knows
//! nothing of what records say.
//!
//! One write and one sync are in flight at most. Whatever is appended meanwhile is the next batch.

mod spares;

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use spares::{Claim, Spares};

use super::Settings;
use super::disk::{Op, Purpose, Task};
use super::format::{
    BATCH_HEADER_BYTES, BatchHeader, DATA_START, Index, Position, Record, SegmentHeader,
};
use super::slot::Slot;
use crate::random::random_u64;

/// What nobody waits for is synced this long after it is appended.
const SYNC_DELAY: Duration = Duration::from_millis(10);
/// A little under a power of two, so that the last record seldom doubles the buffer.
const BATCH_BYTES: usize = 448 * 1024;
/// Appending waits while this much is unwritten, or this many segments are unsynced.
const MAX_UNWRITTEN_BYTES: usize = 2 << 20;
const MAX_UNSYNCED_SEGMENTS: u32 = 8;

#[derive(Debug)]
pub struct Segment {
    pub header: SegmentHeader,
    pub slot: Slot,
    pub path: Arc<Path>,
    /// How far it has been appended to.
    pub length: u32,
    /// Until it has been written out.
    pub index: Option<Index>,
    /// The lanes' entries that are in it, and their bytes.
    pub live_entries: u64,
    pub live_bytes: u64,
    /// The lanes that it gives their numbers.
    pub lanes: Vec<u32>,
}

impl Segment {
    pub fn new(
        header: SegmentHeader,
        slot: Slot,
        length: u32,
        index: Option<Index>,
        settings: &Settings,
    ) -> Self {
        let path = slot.path(&settings.directory).into();
        Self {
            header,
            slot,
            path,
            length,
            index,
            live_entries: 0,
            live_bytes: 0,
            lanes: Vec::new(),
        }
    }

    fn end(&self) -> Position {
        Position { segment: self.header.number, offset: self.length }
    }
}

/// Bytes for one write: a batch, after the segment's header if it is the first.
#[derive(Debug)]
struct Batch {
    start: Position,
    bytes: Vec<u8>,
}

#[derive(Debug)]
pub struct Log {
    pub settings: Settings,
    pub spares: Spares,
    /// Consecutive. The last is the one being appended to.
    segments: VecDeque<Segment>,
    /// Segments that are given up once the journal is synced this far, the oldest first.
    retiring: VecDeque<(Segment, Position)>,
    is_retiring: bool,
    unwritten: VecDeque<Batch>,
    is_writing: bool,
    written: Position,
    /// The end of the sync in flight.
    syncing: Option<Position>,
    synced: Position,
    /// How far someone waits for a sync.
    sync_wanted: Position,
    /// How much must be written before the next sync is of use to those who wait.
    sync_after: Position,
    /// The end of the last record, and how much a batch has vouched for as synced.
    records_end: Position,
    attested: Position,
    timer: Option<Instant>,
    /// The segments before this one have their index, if the store keeps any.
    next_to_index: u32,
    housekeeping: VecDeque<Task>,
    /// The length of all `segments`.
    bytes: u64,
    pub syncs: u64,
}

impl Log {
    /// Everything in `segments` has been synced.
    pub fn new(settings: Settings, spares: Spares, segments: VecDeque<Segment>) -> Self {
        let end = segments.back().map_or(Position::default(), Segment::end);
        Self {
            settings,
            spares,
            next_to_index: segments.front().map_or(1, |segment| segment.header.number),
            bytes: segments.iter().map(|segment| u64::from(segment.length)).sum(),
            segments,
            retiring: VecDeque::new(),
            is_retiring: false,
            unwritten: VecDeque::new(),
            is_writing: false,
            written: end,
            syncing: None,
            synced: end,
            sync_wanted: end,
            sync_after: end,
            records_end: end,
            // What recovery found may have been synced only by recovery.
            attested: Position::default(),
            timer: None,
            housekeeping: VecDeque::new(),
            syncs: 0,
        }
    }

    pub fn end(&self) -> Position {
        self.segments.back().map_or(Position::default(), Segment::end)
    }

    pub fn synced(&self) -> Position {
        self.synced
    }

    /// What is before this is as safe as the store's mode promises.
    pub fn safe(&self) -> Position {
        if self.settings.is_failsafe { self.synced } else { self.written }
    }

    /// The length of all batches.
    pub fn bytes(&self) -> u64 {
        self.bytes - self.segments.len() as u64 * u64::from(DATA_START)
    }

    pub fn file_bytes(&self) -> u64 {
        (self.segments.len() + self.retiring.len() + self.spares.len()) as u64
            * u64::from(self.settings.segment_bytes)
    }

    pub fn segment(&mut self, number: u32) -> Option<&mut Segment> {
        let first = self.segments.front()?.header.number;
        self.segments.get_mut(number.checked_sub(first)? as usize)
    }

    /// The oldest segment, if it is full and all written.
    pub fn oldest_full(&self) -> Option<&Segment> {
        self.segments.front().filter(|segment| segment.header.number < self.written.segment)
    }

    /// The longest head, and the longest body, of a record.
    pub fn piece_bytes(&self) -> usize {
        self.settings.segment_bytes as usize / 8
    }

    pub fn is_backed_up(&self) -> bool {
        self.unwritten.iter().map(|batch| batch.bytes.len()).sum::<usize>() > MAX_UNWRITTEN_BYTES
            || self.end().segment - self.synced.segment > MAX_UNSYNCED_SEGMENTS
    }

    /// Whether records of `bytes` in all may be appended. If not, room is being made.
    pub fn reserve(&mut self, bytes: usize, claim: Claim) -> bool {
        // Each record might start a batch, and a segment's last quarter might not fit the next.
        let (bytes, room) = (bytes + 2 * BATCH_HEADER_BYTES + bytes / 64, self.room());
        let usable =
            self.settings.segment_bytes as usize - 2 * self.piece_bytes() - 2 * DATA_START as usize;
        self.spares.cover(if bytes <= room { 0 } else { bytes.div_ceil(usable) }, claim)
    }

    /// Whether records of these lengths may be appended at once. The count is exact, so that on a
    /// full disk the one spare that is left can take whatever lay in one segment before.
    pub fn reserve_for_compaction(&mut self, lengths: impl Iterator<Item = usize>) -> bool {
        let (mut segments, mut room) = (0, self.room());
        let mut batch = self.unwritten.back().map_or(BATCH_BYTES, |batch| batch.bytes.len());
        // The last is the empty batch that giving up a segment may need.
        for length in lengths.chain([0]) {
            let header = if batch < BATCH_BYTES { 0 } else { BATCH_HEADER_BYTES };
            if room < header + length {
                segments += 1;
                batch = DATA_START as usize + BATCH_HEADER_BYTES;
                room = self.settings.segment_bytes as usize - batch;
            } else if header > 0 {
                (batch, room) = (header, room - header);
            }
            (batch, room) = (batch + length, room.saturating_sub(length));
        }
        self.spares.cover(segments, Claim::Compaction)
    }

    /// Says that nothing waits for room any more, and gives back the files that were made for it.
    pub fn withdraw_demand(&mut self) {
        for slot in self.spares.withdraw_demand(&self.settings, self.segments.len()) {
            let path = slot.path(&self.settings.directory).into();
            self.housekeeping.push_back(Task {
                op: Op::Remove,
                path,
                buffer: Vec::new(),
                purpose: Purpose::Housekeeping,
            });
        }
    }

    fn room(&self) -> usize {
        self.segments.back().map_or(0, |segment| (segment.header.size - segment.length) as usize)
    }

    /// Appends a record, for which room has been reserved, and returns where.
    pub fn append(&mut self, record: Record<'_>) -> Position {
        let length = record.length();
        let (segment, batch) = self.open_batch(length);
        let position = segment.end();
        record.encode(segment.header.salt, position.offset, &mut batch.bytes);
        if let Some(index) = &mut segment.index {
            index.add(position.offset, length as u32, record.head);
        }
        segment.length += length as u32;
        self.bytes += length as u64;
        self.records_end = self.end();
        position
    }

    /// The last segment and its last batch, with room for `bytes`.
    fn open_batch(&mut self, bytes: usize) -> (&mut Segment, &mut Batch) {
        let has_open = self.unwritten.back().is_some_and(|batch| batch.bytes.len() < BATCH_BYTES);
        let starts_segment = self.room() < bytes + if has_open { 0 } else { BATCH_HEADER_BYTES };
        if starts_segment || !has_open {
            let mut batch = Batch { start: self.end(), bytes: Vec::new() };
            if starts_segment {
                let (number, previous_length) = (batch.start.segment + 1, batch.start.offset);
                let header = SegmentHeader {
                    salt: random_u64(),
                    number,
                    previous_length,
                    ..self.spares.label()
                };
                let index = self.settings.keeps_index.then(Index::default);
                self.segments.push_back(Segment::new(
                    header,
                    self.spares.take(),
                    0,
                    index,
                    &self.settings,
                ));
                batch = Batch { start: self.end(), bytes: header.encode() };
            }
            batch.bytes.resize(batch.bytes.len() + BATCH_HEADER_BYTES, 0);
            self.bytes += batch.bytes.len() as u64;
            self.segments.back_mut().expect("there is a segment by now").length +=
                batch.bytes.len() as u32;
            self.unwritten.push_back(batch);
        }
        self.segments
            .back_mut()
            .zip(self.unwritten.back_mut())
            .expect("both have just been made sure of")
    }

    /// Has all that is appended synced as soon as may be, and returns its end.
    pub fn want_sync(&mut self) -> Position {
        self.want_sync_to(self.end());
        self.end()
    }

    fn want_sync_to(&mut self, end: Position) {
        if self.sync_wanted <= self.synced {
            self.sync_after = end;
        }
        self.sync_wanted = self.sync_wanted.max(end);
    }

    /// Gives up the oldest segment, of which nothing is needed that has not been appended again.
    /// Room for an empty batch has been reserved.
    pub fn retire_oldest(&mut self) {
        // Recovery must find a batch that names the new oldest before it misses the old one.
        self.open_batch(0);
        self.records_end = self.end();
        if let Some(segment) = self.segments.pop_front() {
            self.bytes -= u64::from(segment.length);
            if self.settings.keeps_index {
                let path = Slot::index_beside(&segment.path).into();
                self.housekeeping.push_back(Task {
                    op: Op::Remove,
                    path,
                    buffer: Vec::new(),
                    purpose: Purpose::Housekeeping,
                });
            }
            self.retiring.push_back((segment, self.end()));
        }
    }

    /// Whether a file is on its way to being a spare.
    pub fn expects_spare(&self) -> bool {
        !self.retiring.is_empty() || self.is_retiring
    }

    /// Starts what waits for the timer: a sync, or after one, an empty batch to vouch for it. That
    /// batch is what lets recovery tell damage to the last records from a torn tail.
    pub fn flush(&mut self) {
        if self.synced < self.records_end {
            self.want_sync_to(self.records_end);
        } else if self.attested < self.records_end && self.reserve(0, Claim::Ack) {
            self.open_batch(0);
        }
    }

    /// Whether all is synced and vouched for, as far as there is room.
    pub fn is_flushed(&self) -> bool {
        self.synced == self.end() && !self.is_retiring && !self.spares.is_busy()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.timer.into_iter().chain(self.spares.deadline()).min()
    }

    pub fn poll_task(&mut self, is_closing: bool, now: Instant) -> Option<Task> {
        if self.timer.take_if(|due| *due <= now).is_some() {
            self.flush();
        }
        if self.attested < self.records_end {
            self.timer.get_or_insert(now + SYNC_DELAY);
        }
        let urgent = self.poll_sync().or_else(|| self.poll_write());
        if urgent.is_some() || is_closing {
            return urgent;
        }
        self.poll_retirement()
            .or_else(|| self.spares.poll_task(&self.settings, self.segments.len(), now))
            .or_else(|| self.housekeeping.pop_front())
            .or_else(|| self.poll_index())
    }

    fn find(&self, number: u32) -> &Segment {
        let retiring = self.retiring.iter().map(|(segment, _)| segment);
        let mut newest_first = self.segments.iter().rev().chain(retiring.rev());
        newest_first
            .find(|segment| segment.header.number == number)
            .expect("a segment is kept until it is synced")
    }

    fn poll_sync(&mut self) -> Option<Task> {
        let is_full = self.synced.segment < self.written.segment;
        let is_wanted = self.sync_wanted > self.synced && self.written >= self.sync_after;
        if self.syncing.is_some() || self.written <= self.synced || !(is_wanted || is_full) {
            return None;
        }
        let is_finished = self.synced.segment == 0
            || self.synced.offset == self.previous_length_of(self.synced.segment + 1);
        let segment = self.find(self.synced.segment + u32::from(is_full && is_finished));
        let (end, path) = (segment.end().min(self.written), segment.path.clone());
        self.syncing = Some(end);
        Some(Task { op: Op::Sync, path, buffer: Vec::new(), purpose: Purpose::Sync })
    }

    fn previous_length_of(&self, number: u32) -> u32 {
        if number > self.end().segment {
            u32::MAX
        } else {
            self.find(number).header.previous_length
        }
    }

    fn poll_write(&mut self) -> Option<Task> {
        // What comes during a failsafe store's sync must wait for the next one in any case.
        let may_grow =
            self.settings.is_failsafe && self.syncing.is_some() && self.unwritten.len() == 1;
        // Recovery could not tell a first segment that never reached the disk from one that is missing.
        let is_early = self.synced.segment == 0 && self.unwritten.front()?.start.segment > 1;
        if self.is_writing || may_grow || is_early {
            return None;
        }
        let Batch { start, mut bytes } = self.unwritten.pop_front()?;
        let (segment, offset) = (self.find(start.segment), start.offset.max(DATA_START));
        let batch = &mut bytes[(offset - start.offset) as usize..];
        let length = (batch.len() - BATCH_HEADER_BYTES) as u32;
        let oldest = self.segments.front().map_or(start.segment, |oldest| oldest.header.number);
        BatchHeader { length, oldest, synced: self.synced }.encode(
            segment.header.salt,
            offset,
            batch,
        );
        let path = segment.path.clone();
        (self.is_writing, self.attested) = (true, self.synced);
        Some(Task {
            op: Op::Write { offset: start.offset.into() },
            path,
            buffer: bytes,
            purpose: Purpose::Append(start),
        })
    }

    /// One at a time and in order, so that the segments on disk are always consecutive.
    fn poll_retirement(&mut self) -> Option<Task> {
        if self.is_retiring || self.retiring.front()?.1 > self.synced {
            return None;
        }
        let (Segment { slot, path, header, .. }, _) = self.retiring.pop_front()?;
        self.is_retiring = true;
        let label = self.spares.label();
        let is_kept = header.size == label.size
            && self.spares.has_use_for_more(&self.settings, self.segments.len());
        let (op, buffer) =
            if is_kept { (Op::Relabel, label.encode()) } else { (Op::Remove, Vec::new()) };
        Some(Task { op, path, buffer, purpose: Purpose::Retire(is_kept.then_some(slot)) })
    }

    /// An index is written only for a synced segment, so that it can stand in for it.
    fn poll_index(&mut self) -> Option<Task> {
        while self.next_to_index < self.synced.segment {
            self.next_to_index += 1;
            if let Some(segment) = self.segment(self.next_to_index - 1)
                && let Some(index) = segment.index.take()
            {
                let (path, buffer) = (
                    Slot::index_beside(&segment.path).into(),
                    index.finish(segment.header.salt, segment.length),
                );
                return Some(Task {
                    op: Op::Replace,
                    path,
                    buffer,
                    purpose: Purpose::Housekeeping,
                });
            }
        }
        None
    }

    /// Takes the outcome of one of this log's tasks. After an error the log must not be used again:
    /// a sync that has failed once may later succeed without having saved anything.
    pub fn complete(
        &mut self,
        task: &Task,
        outcome: io::Result<()>,
        now: Instant,
    ) -> io::Result<()> {
        match task.purpose {
            Purpose::Spare(slot) => self.spares.made(slot, outcome, &self.settings, now),
            Purpose::Append(start) => {
                outcome?;
                self.is_writing = false;
                self.written =
                    Position { offset: start.offset + task.buffer.len() as u32, ..start };
            }
            Purpose::Sync => {
                outcome?;
                self.synced = self.syncing.take().unwrap_or(self.synced);
                self.sync_after = self.sync_wanted;
                self.syncs += 1;
            }
            Purpose::Retire(slot) => {
                outcome?;
                self.is_retiring = false;
                slot.into_iter().for_each(|slot| self.spares.give(slot));
            }
            Purpose::Housekeeping => {}
            Purpose::Feed { .. } | Purpose::Compact => outcome?,
        }
        Ok(())
    }
}
