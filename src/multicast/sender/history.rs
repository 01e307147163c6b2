//! The stream as finished datagrams, back to back in recycled blocks: written once, then sent,
//! repaired and replayed from where they lie.
//!
//! ```text
//! gone | oldest … kept for repair … | unsent … sealed … | the open datagram
//! ```

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::SenderSettings;
use crate::multicast::StreamPosition;
use crate::multicast::datagram::{Data, DataHeader, HEADER_BYTES};
use crate::wire::codec::Put;
use crate::wire::record::{self, MAX_WHOLE_BYTES, Part, Record};

/// The most that UDP over IPv4 takes in one send.
const MAX_RUN_BYTES: usize = 65_507;
/// The most segments that every kernel with UDP GSO takes in one send.
pub const MAX_RUN_DATAGRAMS: usize = 64;
/// A block holds whole runs, so that a busy channel's sends are all of full size.
const RUNS_PER_BLOCK: usize = 4;
/// The byte cap evicts a block at a time, so a small history gets small blocks.
const MIN_BLOCKS: usize = 8;
const MAX_SPARE_BLOCKS: usize = 16;
/// Datagrams age out in this many steps, so they outlive `maxtime` by at most that share of it.
const AGE_STEPS: u32 = 256;
/// As good as for ever, and safe to add to an `Instant`.
const MAX_KEEP_TIME: Duration = Duration::from_secs(365 * 24 * 3600);
/// More than the length and the alias of a message that fits in a datagram.
const MESSAGE_PREFIX_BYTES: usize = 8;

#[derive(Debug, Default)]
struct Block {
    first_datagram: u64,
    bytes: Vec<u8>,
    /// Where each sealed datagram ends in `bytes`.
    ends: Vec<u32>,
}

impl Block {
    fn end_datagram(&self) -> u64 {
        self.first_datagram + self.ends.len() as u64
    }

    fn start_of(&self, number: u64) -> usize {
        let index = (number - self.first_datagram) as usize;
        index.checked_sub(1).map_or(0, |previous| self.ends[previous] as usize)
    }
}

#[derive(Debug)]
pub struct History {
    /// The block being written.
    current: Block,
    /// How long `current.bytes` may get before its open datagram is full. With no open datagram,
    /// its length.
    open_limit: usize,
    open_header: Option<DataHeader>,
    next_sequence: u64,
    full: VecDeque<Block>,
    spare: Vec<Block>,
    oldest: u64,
    unsent: u64,
    /// Totals since the start: of all blocks before `current`, and of what was sent.
    earlier_bytes: u64,
    sent_bytes: u64,
    /// At each of these times, the datagrams before that number have aged out.
    expiries: VecDeque<(Instant, u64)>,
    stream_id: u64,
    datagram_bytes: usize,
    block_bytes: usize,
    max_sent_blocks: usize,
    keep_time: Duration,
}

impl History {
    pub fn new(settings: &SenderSettings, stream_id: u64) -> Self {
        let datagram_bytes = settings.datagram_bytes();
        let block_datagrams = (settings.history_bytes / MIN_BLOCKS / datagram_bytes)
            .clamp(1, RUNS_PER_BLOCK * run_datagrams(datagram_bytes));
        let block_bytes = block_datagrams * datagram_bytes;
        Self {
            current: Block::default(),
            open_limit: 0,
            open_header: None,
            next_sequence: 0,
            full: VecDeque::new(),
            spare: Vec::new(),
            oldest: 0,
            unsent: 0,
            earlier_bytes: 0,
            sent_bytes: 0,
            expiries: VecDeque::new(),
            stream_id,
            datagram_bytes,
            block_bytes,
            max_sent_blocks: (settings.history_bytes / block_bytes).saturating_sub(1),
            keep_time: settings.history_time.min(MAX_KEEP_TIME),
        }
    }

    #[inline]
    pub fn append_message(&mut self, alias: u32, message: &[u8]) {
        if message.len() + MESSAGE_PREFIX_BYTES <= self.room() {
            record::write_message(&mut self.current.bytes, alias, message);
            self.next_sequence += 1;
        } else {
            self.append_spanning_message(alias, message);
        }
    }

    #[inline(never)]
    fn append_spanning_message(&mut self, alias: u32, message: &[u8]) {
        if message.len() <= MAX_WHOLE_BYTES {
            return Record::Message { alias, bytes: message }.write(&mut self.start_record(true));
        }
        for offset in (0..message.len()).step_by(MAX_WHOLE_BYTES) {
            self.append_part(Part::of(alias, message, offset));
        }
    }

    pub fn append_part(&mut self, part: Part<'_>) {
        Record::Part(part).write(&mut self.start_record(part.is_last()));
    }

    pub fn append_note(&mut self, note: Record<'_>) {
        note.write(&mut self.start_record(false));
    }

    /// Numbers a message without keeping it. Only for an empty history.
    pub fn skip_message(&mut self) {
        debug_assert_eq!(self.oldest, self.end());
        self.next_sequence += 1;
    }

    fn start_record(&mut self, ends_message: bool) -> RecordWriter<'_> {
        if self.room() == 0 {
            self.open_datagram();
        }
        self.next_sequence += u64::from(ends_message);
        RecordWriter { history: self, has_spilled: false }
    }

    #[inline]
    fn room(&self) -> usize {
        self.open_limit - self.current.bytes.len()
    }

    fn open_datagram(&mut self) {
        self.seal();
        if self.current.bytes.capacity() - self.current.bytes.len() < self.datagram_bytes {
            self.start_block();
        }
        self.open_limit = self.current.bytes.len() + self.datagram_bytes;
        self.current.bytes.put(&[0; HEADER_BYTES]);
        let number = self.sealed_end();
        self.open_header =
            Some(DataHeader { number, first_record: 0, sequence: self.next_sequence });
    }

    fn start_block(&mut self) {
        let mut block = self.spare.pop().unwrap_or_default();
        block.first_datagram = self.sealed_end();
        block.ends.clear();
        block.bytes.clear();
        block.bytes.reserve_exact(self.block_bytes);
        let filled = std::mem::replace(&mut self.current, block);
        self.earlier_bytes += filled.bytes.len() as u64;
        if !filled.ends.is_empty() {
            self.full.push_back(filled);
        }
    }

    /// Finishes the open datagram, if there is one, however little it holds.
    pub fn seal(&mut self) {
        let Some(header) = self.open_header.take() else { return };
        let start = self.open_limit - self.datagram_bytes;
        header.write(&mut self.current.bytes[start..], self.stream_id);
        self.open_limit = self.current.bytes.len();
        self.current.ends.push(self.open_limit as u32);
    }

    #[inline]
    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    pub fn oldest(&self) -> u64 {
        self.oldest
    }

    /// The first datagram that has not been sent.
    pub fn unsent(&self) -> u64 {
        self.unsent
    }

    pub fn sealed_end(&self) -> u64 {
        self.current.end_datagram()
    }

    /// One past the last datagram, the open one included.
    pub fn end(&self) -> u64 {
        self.sealed_end() + u64::from(self.open_header.is_some())
    }

    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes
    }

    #[inline]
    pub fn backlog_bytes(&self) -> usize {
        (self.earlier_bytes + self.current.bytes.len() as u64 - self.sent_bytes) as usize
    }

    pub fn memory_bytes(&self) -> usize {
        (self.full.len() + self.spare.len()) * self.block_bytes + self.current.bytes.capacity()
    }

    /// The bytes in a full run of full datagrams.
    pub fn run_bytes(&self) -> usize {
        run_datagrams(self.datagram_bytes) * self.datagram_bytes
    }

    /// What the header of the first unsent datagram says, or will say.
    pub fn unsent_position(&self) -> StreamPosition {
        let header = self.data(self.unsent).map(|data| data.header).or(self.open_header);
        let sequence = header.map_or(self.next_sequence, |header| header.sequence);
        StreamPosition { datagram: self.unsent, sequence }
    }

    /// A datagram, if it is sealed and still kept.
    pub fn data(&self, number: u64) -> Option<Data<'_>> {
        let is_kept = (self.oldest..self.sealed_end()).contains(&number);
        Data::read_own(is_kept.then(|| self.bytes(number..number + 1))?)
    }

    /// The bytes of one datagram or of a [`Self::run`].
    pub fn bytes(&self, datagrams: Range<u64>) -> &[u8] {
        let block = self.block_of(datagrams.start);
        &block.bytes[block.start_of(datagrams.start)..block.start_of(datagrams.end)]
    }

    /// As many of `wanted`, which are sealed and kept, as one send can take: adjacent in memory,
    /// and of one size except that the last may be shorter. At least one, whatever `most_bytes`.
    pub fn run(&self, wanted: Range<u64>, most_bytes: usize) -> Range<u64> {
        let block = self.block_of(wanted.start);
        let length = |number| block.start_of(number + 1) - block.start_of(number);
        let segment_bytes = length(wanted.start);
        let most_datagrams = run_datagrams(segment_bytes) as u64;
        let limit = wanted.end.min(block.end_datagram()).min(wanted.start + most_datagrams);
        let (mut end, mut bytes) = (wanted.start + 1, segment_bytes);
        while end < limit
            && length(end - 1) == segment_bytes
            && length(end) <= segment_bytes
            && bytes + length(end) <= most_bytes
        {
            bytes += length(end);
            end += 1;
        }
        wanted.start..end
    }

    fn block_of(&self, number: u64) -> &Block {
        self.full.get(self.full_blocks_before(number)).unwrap_or(&self.current)
    }

    fn full_blocks_before(&self, number: u64) -> usize {
        if number >= self.current.first_datagram {
            return self.full.len();
        }
        self.full.partition_point(|block| block.end_datagram() <= number)
    }

    /// Notes that the first unsent datagrams have left, and evicts what that puts over the cap.
    pub fn mark_sent(&mut self, run: Range<u64>, now: Instant) {
        debug_assert_eq!(run.start, self.unsent);
        self.unsent = run.end;
        self.sent_bytes += self.bytes(run).len() as u64;
        match self.expiries.back_mut() {
            Some((time, end)) if *time >= now + self.keep_time => *end = self.unsent,
            _ => {
                let time = now + self.keep_time + self.keep_time / AGE_STEPS;
                self.expiries.push_back((time, self.unsent));
            }
        }
        let excess = self.full_blocks_before(self.unsent).saturating_sub(self.max_sent_blocks);
        if excess > 0 {
            self.evict_before(self.full[excess - 1].end_datagram());
        }
    }

    #[inline]
    pub fn next_expiry(&self) -> Option<Instant> {
        self.expiries.front().map(|&(time, _)| time)
    }

    /// Evicts what has aged out. A history that this leaves empty gives its memory back.
    pub fn expire(&mut self, now: Instant) {
        while let Some(&(time, end)) = self.expiries.front()
            && time <= now
        {
            self.expiries.pop_front();
            self.evict_before(end);
        }
        if self.oldest == self.end() {
            self.clear();
        }
    }

    fn evict_before(&mut self, end: u64) {
        self.oldest = self.oldest.max(end);
        let evicted = self.full.drain(..self.full_blocks_before(self.oldest));
        self.spare.extend(evicted.take(MAX_SPARE_BLOCKS - self.spare.len()));
    }

    /// Drops everything, sent or not. The numbering goes on.
    pub fn clear(&mut self) {
        let end = self.end();
        self.current = Block { first_datagram: end, ..Block::default() };
        (self.open_limit, self.open_header) = (0, None);
        (self.full, self.spare, self.expiries) = Default::default();
        (self.oldest, self.unsent, self.earlier_bytes) = (end, end, self.sent_bytes);
    }
}

fn run_datagrams(datagram_bytes: usize) -> usize {
    (MAX_RUN_BYTES / datagram_bytes).min(MAX_RUN_DATAGRAMS)
}

/// Writes one record, opening datagrams as it fills them.
struct RecordWriter<'a> {
    history: &'a mut History,
    has_spilled: bool,
}

impl Put for RecordWriter<'_> {
    #[inline]
    fn put(&mut self, mut bytes: &[u8]) {
        let history = &mut *self.history;
        while !bytes.is_empty() {
            if history.room() == 0 {
                history.open_datagram();
                self.has_spilled = true;
            }
            let (fitting, rest) = bytes.split_at(bytes.len().min(history.room()));
            history.current.bytes.put(fitting);
            if let (true, Some(header)) = (self.has_spilled, &mut history.open_header) {
                header.first_record += fitting.len() as u16;
            }
            bytes = rest;
        }
    }
}
