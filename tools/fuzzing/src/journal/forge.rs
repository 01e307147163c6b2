//! Makes a store's files from an input's steps. Checksums are computed here, so that the fuzzer
//! gets past them, and the last kinds of step then damage the finished files.

use std::path::{Path, PathBuf};

use ringcast::store::format::{
    BATCH_HEADER_BYTES, BatchHeader, DATA_START, Head, Index, Position, Record, SegmentHeader,
    read_topic,
};
use ringcast::wire::codec::Reader;

use crate::disk::MemoryDisk;
use crate::input::{padded, steps};

pub const DIRECTORY: &str = "store";
pub const SEGMENT_BYTES: u32 = 4096;

/// The length of a head in one byte, the head, and the body.
pub const RECORD: u8 = 0;
/// Ends a batch, which is synced before the next unless this step has more bytes.
pub const BATCH: u8 = 1;
/// Ends a segment, which gets an index unless this step has more bytes.
pub const SEGMENT: u8 = 2;
/// Ends a batch, with these four numbers in its header.
const FALSE_BATCH: u8 = 3;
/// A file, and these three numbers in its header.
const FALSE_HEADER: u8 = 4;
/// A file, an offset of two bytes, and bits to flip from there on.
pub const FLIP: u8 = 5;
/// A file, and its new length.
const CUT: u8 = 6;
const REMOVE: u8 = 7;

#[derive(Default)]
struct Forge<'a> {
    files: Vec<(PathBuf, Vec<u8>)>,
    header: SegmentHeader,
    segment: Vec<u8>,
    index: Index,
    batch: Vec<Record<'a>>,
    synced: Position,
}

/// The disk, and whether something under a valid checksum is what no broker writes.
pub fn forge(input: &[u8]) -> (MemoryDisk, bool) {
    let (mut forge, mut has_lies) = (Forge::default(), false);
    forge.start_segment();
    for (action, rest) in steps(input) {
        has_lies |= matches!(action % 8, FALSE_BATCH | FALSE_HEADER);
        match (action % 8, rest) {
            (RECORD, [length, rest @ ..]) => {
                let (head, body) = rest.split_at(rest.len().min((*length).into()));
                has_lies |= !is_plausible(head);
                forge.add(Record { head, body });
            }
            (BATCH, _) => forge.end_batch(rest.is_empty(), None),
            (FALSE_BATCH, _) => forge.end_batch(true, Some(numbers(rest))),
            (SEGMENT, _) => forge.end_segment(rest.is_empty()),
            _ => {}
        }
    }
    forge.end_segment(false);
    steps(input).for_each(|(action, rest)| forge.damage(action % 8, rest));
    (MemoryDisk(std::cell::RefCell::new(forge.files.into_iter().collect())), has_lies)
}

fn is_plausible(head: &[u8]) -> bool {
    // A store whose ids are nearly used up cannot be expected to go on.
    let is_early = |id: u64| id < 1 << 62;
    match Head::decode(head) {
        Ok(Head::Put(it)) => {
            is_early(it.id) && (it.topic.is_empty() || read_topic(it.topic).is_ok())
        }
        Ok(Head::Ack { ids, .. } | Head::Count { ids, .. }) => is_early(ids.end),
        head => head.is_ok(),
    }
}

fn numbers<const N: usize>(varints: &[u8]) -> [u32; N] {
    let mut reader = Reader::new(varints);
    [(); N].map(|()| reader.varint32().unwrap_or(u32::MAX))
}

impl<'a> Forge<'a> {
    fn start_segment(&mut self) {
        let (number, previous_length) = (self.header.number + 1, self.segment.len() as u32);
        let salt = number.into();
        self.header =
            SegmentHeader { size: SEGMENT_BYTES, store: 1, salt, number, previous_length };
        self.segment = self.header.encode();
    }

    fn batch_bytes(&self) -> usize {
        self.batch.iter().map(Record::length).sum()
    }

    fn add(&mut self, record: Record<'a>) {
        let room = SEGMENT_BYTES as usize - BATCH_HEADER_BYTES;
        if self.segment.len() + self.batch_bytes() + record.length() > room {
            self.end_segment(true);
        }
        if DATA_START as usize + record.length() <= room {
            self.batch.push(record);
        }
    }

    fn end_batch(&mut self, syncs: bool, false_fields: Option<[u32; 4]>) {
        let (start, salt, synced) = (self.segment.len(), self.header.salt, self.synced);
        if start + BATCH_HEADER_BYTES > SEGMENT_BYTES as usize {
            return;
        }
        let true_fields = [self.batch_bytes() as u32, 1, synced.segment, synced.offset];
        let [length, oldest, segment, offset] = false_fields.unwrap_or(true_fields);
        self.segment.resize(start + BATCH_HEADER_BYTES, 0);
        let header = BatchHeader { length, oldest, synced: Position { segment, offset } };
        header.encode(salt, start as u32, &mut self.segment[start..]);
        for record in self.batch.drain(..) {
            let offset = self.segment.len() as u32;
            self.index.add(offset, record.length() as u32, record.head);
            record.encode(salt, offset, &mut self.segment);
        }
        if syncs {
            self.synced =
                Position { segment: self.header.number, offset: self.segment.len() as u32 };
        }
    }

    fn end_segment(&mut self, has_index: bool) {
        self.end_batch(true, None);
        let path = Path::new(DIRECTORY).join(format!("{:08}.journal", self.header.number));
        let index = std::mem::take(&mut self.index);
        if has_index {
            let index = index.finish(self.header.salt, self.segment.len() as u32);
            self.files.push((path.with_extension("index"), index));
        }
        let mut file = vec![0; SEGMENT_BYTES as usize];
        file[..self.segment.len()].copy_from_slice(&self.segment);
        self.files.push((path, file));
        self.start_segment();
    }

    fn damage(&mut self, action: u8, step: &[u8]) {
        let Some((&file, rest)) = step.split_first().filter(|_| !self.files.is_empty()) else {
            return;
        };
        let file = usize::from(file) % self.files.len();
        let (bytes, offset) = (&mut self.files[file].1, u16::from_le_bytes(padded(rest)).into());
        match (action, SegmentHeader::decode(bytes)) {
            (FALSE_HEADER, Ok(header)) => {
                let [number, previous_length, size] = numbers(rest);
                // Using up the segment numbers takes petabytes of writes, and is not provided for.
                let number = if number == u32::MAX { number } else { number.min(u32::MAX - 100) };
                // A segment takes as much memory as its size, which is no blow-up.
                let size = size % (16 * SEGMENT_BYTES);
                let header = SegmentHeader { number, previous_length, size, ..header }.encode();
                bytes.iter_mut().zip(header).for_each(|(old, new)| *old = new);
            }
            (FLIP, _) => {
                let flips = bytes.iter_mut().skip(offset).zip(rest.iter().skip(2));
                flips.for_each(|(byte, bits)| *byte ^= bits);
            }
            (CUT, _) => bytes.truncate(offset),
            (REMOVE, _) => drop(self.files.remove(file)),
            _ => {}
        }
    }
}
