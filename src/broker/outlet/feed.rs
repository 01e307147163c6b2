//! A consumer's backlog, kept as the very records that will go to its socket, in blocks.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::broker::model::content::Content;
use crate::destination::Destination;
use crate::wire::codec::{Put, Reader};
use crate::wire::record::{self, MAX_RECORD_BYTES, Part, Record};

/// A quiet consumer keeps a buffer of its own up to this size. A busy one borrows blocks.
const OWN_BUFFER_BYTES: usize = 4096;
const BLOCK_BYTES: usize = MAX_RECORD_BYTES;
/// Blocks kept for reuse: 8 MB.
const POOLED_BLOCKS: usize = 128;
/// The most that precedes a message in its record.
const PREFIX_BYTES: usize = 8;
/// More than any note but a part: a name of 249 characters has up to 996 bytes.
const NOTE_BYTES: usize = 1024;

/// Empty blocks, shared by a shard's feeds.
#[derive(Debug, Default)]
pub struct Pool {
    blocks: Vec<Vec<u8>>,
    /// Blocks that feeds hold.
    lent: usize,
}

impl Pool {
    pub fn lent_bytes(&self) -> usize {
        self.lent * BLOCK_BYTES
    }

    fn lend(&mut self) -> Vec<u8> {
        self.lent += 1;
        self.blocks.pop().unwrap_or_else(|| Vec::with_capacity(BLOCK_BYTES))
    }

    fn take_back(&mut self, mut buffer: Vec<u8>) {
        if buffer.capacity() >= BLOCK_BYTES {
            self.lent -= 1;
            if self.blocks.len() < POOLED_BLOCKS {
                buffer.clear();
                self.blocks.push(buffer);
            }
        }
    }
}

/// What a consumer has said that it will take.
#[derive(Debug, Clone, Copy, Default)]
pub struct Allowance {
    pub messages: u64,
    /// Bytes of records. The last block taken may overdraw it.
    pub bytes: i64,
}

#[derive(Debug, Default)]
pub struct Feed {
    /// The newest records. Kept outside `sealed` so that an append follows no pointer to it.
    tail: Block,
    sealed: VecDeque<Entry>,
    /// The feed's own buffer, empty, while a block is the tail. Without it, each burst would
    /// grow a new one.
    parked: Vec<u8>,
    bytes: usize,
    long_bytes: usize,
    sealed_messages: u64,
}

#[derive(Debug, Default)]
struct Block {
    records: Vec<u8>,
    /// Records before this offset have been taken.
    start: usize,
    messages: u64,
}

#[derive(Debug)]
enum Entry {
    Block(Block),
    Long { alias: u32, message: Bytes, offset: usize },
}

impl Feed {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The bytes that are this feed's alone. Long messages are shared, and charged elsewhere.
    pub fn copied_bytes(&self) -> usize {
        self.bytes - self.long_bytes
    }

    /// The messages that it has not begun to give.
    pub fn messages(&self) -> u64 {
        self.sealed_messages + self.tail.messages
    }

    /// Whether it has given some parts of a long message, and not all.
    pub fn is_mid_message(&self) -> bool {
        matches!(self.sealed.front(), Some(Entry::Long { offset: 1.., .. }))
    }

    #[inline(always)]
    pub fn push(&mut self, alias: u32, content: Content<'_>, pool: &mut Pool) {
        match content {
            Content::Short(bytes) => self.push_short(alias, bytes, pool),
            Content::Long(bytes) => self.push_long(alias, bytes),
        }
    }

    pub fn push_name(&mut self, alias: u32, destination: &Destination, pool: &mut Pool) {
        let (kind, name) = (destination.kind(), destination.name());
        self.push_note(Record::Name { alias, kind, name }, pool);
    }

    /// Makes `alias`, which stands for what is `named`, stand for `destination`.
    pub fn rename(
        &mut self,
        alias: u32,
        named: &mut Option<Destination>,
        destination: &Destination,
        pool: &mut Pool,
    ) {
        if named.as_ref() != Some(destination) {
            self.push_name(alias, destination, pool);
            *named = Some(destination.clone());
        }
    }

    #[inline(always)]
    fn push_short(&mut self, alias: u32, message: &[u8], pool: &mut Pool) {
        let records = self.room_for(PREFIX_BYTES + message.len(), pool);
        let before = records.len();
        record::write_message(records, alias, message);
        self.bytes += self.tail.records.len() - before;
        self.tail.messages += 1;
    }

    pub fn push_note(&mut self, note: Record<'_>, pool: &mut Pool) {
        let records = self.room_for(NOTE_BYTES, pool);
        let before = records.len();
        note.write(records);
        self.bytes += self.tail.records.len() - before;
    }

    fn push_long(&mut self, alias: u32, message: &Bytes) {
        self.seal();
        self.sealed.push_back(Entry::Long { alias, message: message.clone(), offset: 0 });
        self.bytes += message.len();
        self.long_bytes += message.len();
        self.sealed_messages += 1;
    }

    #[inline(always)]
    fn room_for(&mut self, bytes: usize, pool: &mut Pool) -> &mut Vec<u8> {
        if self.tail.records.capacity() - self.tail.records.len() < bytes {
            self.grow(bytes, pool);
        }
        &mut self.tail.records
    }

    #[cold]
    fn grow(&mut self, bytes: usize, pool: &mut Pool) {
        let records = &mut self.tail.records;
        let needed = records.len() + bytes;
        if needed <= OWN_BUFFER_BYTES {
            return records.reserve_exact(needed.next_power_of_two() - records.len());
        }
        self.seal();
        self.tail.records = pool.lend();
    }

    /// An empty tail stays, and is never one of the pool's blocks.
    fn seal(&mut self) {
        if !self.tail.records.is_empty() {
            self.sealed_messages += self.tail.messages;
            self.sealed.push_back(Entry::Block(std::mem::take(&mut self.tail)));
        }
    }

    /// Moves up to a block of records to `out`, as far as `allowance` goes, and returns by how
    /// many bytes the feed shrank.
    pub fn take(&mut self, allowance: &mut Allowance, out: &mut Vec<u8>, pool: &mut Pool) -> usize {
        if allowance.bytes <= 0 {
            return 0;
        }
        let (before, allowed) = (out.len(), allowance.messages);
        let (taken, is_spent) = match self.sealed.front_mut() {
            None => self.tail.take(allowance, out),
            Some(Entry::Block(block)) => block.take(allowance, out),
            Some(Entry::Long { offset: 0, .. }) if allowance.messages == 0 => (0, false),
            Some(Entry::Long { alias, message, offset }) => {
                let part = Part::of(*alias, message, *offset);
                Record::Part(part).write(out);
                allowance.messages -= u64::from(*offset == 0);
                *offset = part.end();
                self.long_bytes -= part.bytes.len();
                (part.bytes.len(), part.is_last())
            }
        };
        if !self.sealed.is_empty() {
            self.sealed_messages -= allowed - allowance.messages;
        }
        if is_spent {
            self.drop_front(pool);
        }
        allowance.bytes -= (out.len() - before) as i64;
        self.bytes -= taken;
        taken
    }

    fn drop_front(&mut self, pool: &mut Pool) {
        match self.sealed.pop_front() {
            Some(Entry::Block(block)) if block.records.capacity() <= OWN_BUFFER_BYTES => {
                self.parked = block.records;
                self.parked.clear();
            }
            Some(Entry::Block(block)) => pool.take_back(block.records),
            Some(Entry::Long { .. }) => {}
            None if self.tail.records.capacity() > OWN_BUFFER_BYTES => {
                pool.take_back(std::mem::take(&mut self.tail).records);
                self.tail.records = std::mem::take(&mut self.parked);
            }
            None => {
                self.tail.records.clear();
                self.tail.start = 0;
            }
        }
    }

    pub fn discard(mut self, pool: &mut Pool) {
        while !self.sealed.is_empty() {
            self.drop_front(pool);
        }
        pool.take_back(self.tail.records);
    }
}

impl Block {
    /// Returns the number of bytes moved to `out`, and whether that was the rest of the block.
    fn take(&mut self, allowance: &mut Allowance, out: &mut Vec<u8>) -> (usize, bool) {
        let rest = &self.records[self.start..];
        let messages = self.messages.min(allowance.messages);
        let taken =
            if messages == self.messages { rest } else { &rest[..length_of(messages, rest)] };
        out.put(taken);
        allowance.messages -= messages;
        self.messages -= messages;
        self.start += taken.len();
        (taken.len(), self.start == self.records.len())
    }
}

/// The length of the first `messages` messages in `records`, with the notes among them.
fn length_of(mut messages: u64, records: &[u8]) -> usize {
    let mut reader = Reader::new(records);
    while messages > 0 {
        let record = Record::read(&mut reader).expect("a feed holds whole records");
        messages -= u64::from(matches!(record, Record::Message { .. }));
    }
    records.len() - reader.rest().len()
}
