//! Visits every record that can be read, and where recovery would stop at damage, steps over it.
//! Each record has a checksum of its own, so damage takes no more than the records that it touches.

use std::path::Path;

use super::Damage;
use crate::store::format::{
    BATCH_HEADER_BYTES, BatchHeader, DATA_START, Head, Index, Position, Record, SegmentHeader,
};
use crate::store::scan::{Found, Listing, SegmentFile, find_batches, read_batch};
use crate::store::slot::Slot;
use crate::store::{Disk, StoreError};

#[derive(Debug)]
pub enum Step<'a> {
    /// One without a body is damaged, and known from its segment's index.
    Record(&'a SegmentFile, Found<'a>, Head<'a>),
    /// Records are missing here.
    Gap(Damage),
    /// Damage that takes no record from this place in the journal.
    Flaw(Damage),
    /// A crash cut the journal short here. Nothing follows.
    Torn,
}

/// Visits the journal in `directory`, in order.
pub fn walk<E: From<StoreError>>(
    disk: &dyn Disk,
    directory: &Path,
    mut visit: impl FnMut(Step<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (segments, flaws) = find_segments(disk, directory)?;
    flaws.into_iter().try_for_each(|flaw| visit(Step::Flaw(flaw)))?;

    let (mut bytes, mut synced, mut oldest) = (Vec::new(), Position::default(), u32::MAX);
    for file in &segments {
        file.load(disk, &mut bytes)?;
        for (_, batch) in find_batches(&bytes, file.header.salt, DATA_START) {
            (synced, oldest) = (synced.max(batch.synced), batch.oldest);
        }
    }
    let mut expected = oldest;
    for (index, file) in segments.iter().enumerate() {
        let number = file.header.number;
        if expected < number {
            let problem = match number - expected {
                1 => format!("segment {expected}, which comes before it, is missing"),
                _ => format!(
                    "segments {expected} to {}, which come before it, are missing",
                    number - 1
                ),
            };
            visit(Step::Gap(Damage { path: file.path.clone(), bytes: 0..0, problem }))?;
        }
        expected = number.saturating_add(1);
        let next = segments.get(index + 1).map(|next| next.header);
        let length = next
            .filter(|next| next.number == expected && next.previous_length > 0)
            .map(|next| next.previous_length);
        file.load(disk, &mut bytes)?;
        let end = Segment { disk, file, bytes: &bytes, length, synced }.walk(&mut visit)?;
        if length != Some(end) && synced.segment <= number {
            // Recovery goes on from here with a warning, since nothing is left to prove a loss.
            if file.file_bytes < file.header.size.into() {
                let (path, bytes) = (file.path.clone(), file.file_bytes..file.header.size.into());
                visit(Step::Flaw(Damage { path, bytes, problem: "the file is cut short".into() }))?;
            }
            let has_more =
                next.is_some() || find_batches(&bytes, file.header.salt, end).next().is_some();
            return if has_more { visit(Step::Torn) } else { Ok(()) };
        }
    }
    Ok(())
}

/// The store's segments by number, and the files that are wrong.
fn find_segments(
    disk: &dyn Disk,
    directory: &Path,
) -> Result<(Vec<SegmentFile>, Vec<Damage>), StoreError> {
    let mut names = disk.list(directory).map_err(StoreError::io("list", directory))?;
    names.sort_unstable();
    let (mut listing, mut headless, mut flaws) = (Listing::default(), Vec::new(), Vec::new());
    let mut flaw = |path: &Path, length, problem: &str| {
        flaws.push(Damage { path: path.into(), bytes: 0..length, problem: problem.into() })
    };
    for (name, file_bytes) in names.into_iter().filter(|(name, _)| name.ends_with(".journal")) {
        match SegmentFile::read(disk, directory.join(name), file_bytes) {
            Ok(file) => listing.segments.push(file),
            Err(StoreError::Foreign { path, problem }) => {
                flaw(&path, file_bytes, &format!("it {problem}"))
            }
            Err(StoreError::Damaged { path, problem, .. }) => {
                headless.push((path, file_bytes, problem))
            }
            Err(error) => return Err(error),
        }
    }
    let (store, mut segments) = (listing.store(), Vec::<SegmentFile>::new());
    listing.segments.sort_by_key(|file| file.header.number);
    for file in listing.segments {
        if Some(file.header.store) != store {
            flaw(&file.path, file.file_bytes, "it belongs to another store");
        } else if segments.last().is_some_and(|last| last.header.number == file.header.number) {
            flaw(&file.path, file.file_bytes, "it holds the same segment as another file");
        } else if file.header.number > 0 {
            segments.push(file);
        }
    }
    for (path, file_bytes, problem) in headless {
        match guess_header(disk, &path, file_bytes, &segments)? {
            Some(header) => {
                flaw(&path, DATA_START.into(), &problem);
                let place = segments.partition_point(|file| file.header.number < header.number);
                segments
                    .insert(place, SegmentFile { slot: Slot::default(), path, header, file_bytes });
            }
            None => flaw(&path, file_bytes, &problem),
        }
    }
    Ok((segments, flaws))
}

/// What a damaged header must have said, if its salt is whole. The segment is the first that no
/// other file has, and that its batches can be from.
fn guess_header(
    disk: &dyn Disk,
    path: &Path,
    file_bytes: u64,
    others: &[SegmentFile],
) -> Result<Option<SegmentHeader>, StoreError> {
    let (size, mut bytes) = (u32::try_from(file_bytes).unwrap_or(u32::MAX), Vec::new());
    disk.read(path, 0, size as usize, &mut bytes).map_err(StoreError::io("read", path))?;
    Ok(SegmentHeader::unchecked_salt(&bytes).and_then(|salt| {
        let earliest = find_batches(&bytes, salt, DATA_START)
            .map(|(_, batch)| batch.synced.segment.max(1))
            .max()?;
        let number = (earliest..=u32::MAX)
            .find(|&number| others.iter().all(|other| other.header.number != number))?;
        Some(SegmentHeader { size, salt, number, ..SegmentHeader::default() })
    }))
}

struct Segment<'a> {
    disk: &'a dyn Disk,
    file: &'a SegmentFile,
    bytes: &'a [u8],
    /// As the next segment gives it.
    length: Option<u32>,
    /// How far the journal is known to have been synced.
    synced: Position,
}

impl Segment<'_> {
    /// Returns where the segment ends.
    fn walk<E>(&self, visit: &mut impl FnMut(Step<'_>) -> Result<(), E>) -> Result<u32, E> {
        let header = &self.file.header;
        let synced_length = if header.number == self.synced.segment {
            self.synced.offset
        } else if header.number < self.synced.segment {
            self.length.unwrap_or(header.size)
        } else {
            0
        };
        let (mut offset, mut records) = (DATA_START, Vec::new());
        // Where the records of the last batch end, so that a lost last record is missed.
        let mut batch_end = DATA_START;
        loop {
            if let Some((_, end)) = read_batch(self.bytes, header, offset, &mut records) {
                records.iter().try_for_each(|&found| visit(self.step(found)))?;
                offset = end;
            } else if offset >= synced_length {
                return Ok(offset);
            } else if let Some(batch) = BatchHeader::decode(self.bytes, header.salt, offset) {
                offset += BATCH_HEADER_BYTES as u32;
                batch_end = offset.saturating_add(batch.length);
            } else if let Some(found) = self.record_at(offset) {
                visit(self.step(found))?;
                offset += found.length;
            } else {
                let is_valid = |&offset: &u32| {
                    BatchHeader::decode(self.bytes, header.salt, offset).is_some()
                        || self.record_at(offset).is_some()
                };
                let is_length_known = self.length.is_some() || header.number == self.synced.segment;
                // What the file says of its length may reach gigabytes past its end.
                let present = synced_length.min(self.bytes.len() as u32);
                let end = match (offset..present).find(is_valid) {
                    Some(end) => end,
                    None if is_length_known => synced_length,
                    None if offset < batch_end => batch_end,
                    None => return Ok(offset),
                };
                self.step_over(offset..end, visit)?;
                offset = end;
            }
        }
    }

    fn record_at(&self, offset: u32) -> Option<Found<'_>> {
        let bytes = self.bytes.get(offset as usize..)?;
        // Most places fail this, which is much quicker than a checksum.
        Head::decode(Record::decode_unchecked(bytes)?.head).ok()?;
        let record = Record::decode(bytes, self.file.header.salt, offset)?;
        let position = Position { segment: self.file.header.number, offset };
        Some(Found {
            position,
            length: record.length() as u32,
            head: record.head,
            body: Some(record.body),
        })
    }

    fn step<'a>(&'a self, found: Found<'a>) -> Step<'a> {
        let start = u64::from(found.position.offset);
        match Head::decode(found.head) {
            Ok(head) => Step::Record(self.file, found, head),
            Err(fault) => Step::Gap(Damage {
                path: self.file.path.clone(),
                bytes: start..start + u64::from(found.length),
                problem: fault.to_string(),
            }),
        }
    }

    /// Reports damage, and what the segment's index says was there.
    fn step_over<E>(
        &self,
        range: std::ops::Range<u32>,
        visit: &mut impl FnMut(Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_cut = range.end as usize > self.bytes.len();
        let problem =
            if is_cut { "the file is cut short" } else { "synced data fails its checksum" };
        let damage = Damage {
            path: self.file.path.clone(),
            bytes: range.start.into()..range.end.into(),
            problem: problem.into(),
        };
        let mut index = Vec::new();
        let has_index =
            self.disk.read(&Slot::index_beside(&self.file.path), 0, usize::MAX, &mut index).is_ok();
        let Some(entries) = self
            .length
            .filter(|_| has_index)
            .and_then(|length| Index::read(&index, self.file.header.salt, length))
        else {
            return visit(Step::Gap(damage));
        };
        visit(Step::Flaw(damage))?;
        entries.filter(|(offset, ..)| range.contains(offset)).try_for_each(
            |(offset, length, head)| {
                let position = Position { segment: self.file.header.number, offset };
                visit(self.step(Found { position, length, head, body: None }))
            },
        )
    }
}
