//! Reads a journal's files and changes nothing: finds its segments, visits its records in order,
//! and tells a torn tail from damage.
//!
//! The journal ends at the first place that holds no valid batch. If any later batch says that
//! this place had been synced, the journal is damaged. Otherwise a crash tore it there, and nothing
//! from there on was ever confirmed as safe.

use std::path::{Path, PathBuf};

use super::format::{
    BATCH_HEADER_BYTES, BATCH_MAGIC, BatchHeader, DATA_START, HeaderFault, Index, Position, Record,
    SegmentHeader,
};
use super::slot::Slot;
use super::{Disk, StoreError};
use crate::wire::codec::Malformed;

#[derive(Debug, Clone)]
pub struct SegmentFile {
    pub slot: Slot,
    pub path: PathBuf,
    pub header: SegmentHeader,
    pub file_bytes: u64,
}

/// What is in a store's folder.
#[derive(Debug, Default)]
pub struct Listing {
    /// By number.
    pub segments: Vec<SegmentFile>,
    pub spares: Vec<SegmentFile>,
    /// Files that a crash left half made.
    pub drafts: Vec<PathBuf>,
}

impl Listing {
    pub fn read(disk: &dyn Disk, directory: &Path) -> Result<Self, StoreError> {
        let mut listing = Self::default();
        for (name, file_bytes) in disk.list(directory).map_err(StoreError::io("list", directory))? {
            let path = directory.join(&name);
            if name.ends_with(".draft") {
                listing.drafts.push(path);
            } else if name.ends_with(".journal") {
                let file = SegmentFile::read(disk, path, file_bytes)?;
                if file.header.number == 0 { &mut listing.spares } else { &mut listing.segments }
                    .push(file);
            }
        }
        listing.segments.sort_by_key(|file| (file.header.number, file.slot));
        listing.check_kinship()?;
        Ok(listing)
    }

    /// The number that all of this store's files carry.
    pub fn store(&self) -> Option<u64> {
        let mut stores: Vec<_> = self.files().map(|file| file.header.store).collect();
        stores.sort_unstable();
        stores.chunk_by(PartialEq::eq).max_by_key(|files| files.len()).map(|files| files[0])
    }

    pub fn files(&self) -> impl Iterator<Item = &SegmentFile> {
        self.segments.iter().chain(&self.spares)
    }

    fn check_kinship(&self) -> Result<(), StoreError> {
        let foreign = |file: &SegmentFile, problem| {
            Err(StoreError::Foreign { path: file.path.clone(), problem })
        };
        let store = self.store();
        if let Some(file) = self.files().find(|file| Some(file.header.store) != store) {
            return foreign(file, "belongs to another store");
        }
        match self.segments.windows(2).find(|pair| pair[0].header.number == pair[1].header.number) {
            Some(pair) => foreign(&pair[1], "holds the same segment as another file"),
            None => Ok(()),
        }
    }
}

impl SegmentFile {
    pub fn read(disk: &dyn Disk, path: PathBuf, file_bytes: u64) -> Result<Self, StoreError> {
        let mut bytes = Vec::new();
        disk.read(&path, 0, DATA_START as usize, &mut bytes)
            .map_err(StoreError::io("read", &path))?;
        match (Slot::of(&path), SegmentHeader::decode(&bytes)) {
            (_, Err(HeaderFault::Newer(version))) => Err(StoreError::Newer { path, version }),
            (None, _) => {
                Err(StoreError::Foreign { path, problem: "is not named as a journal's files are" })
            }
            (_, Err(HeaderFault::NotAJournal)) => {
                Err(StoreError::damaged(path, 0, "it does not start as a Ringcast journal does"))
            }
            (_, Err(HeaderFault::Damaged)) => {
                Err(StoreError::damaged(path, 0, "its header fails its checksum"))
            }
            (Some(slot), Ok(header)) => Ok(Self { slot, path, header, file_bytes }),
        }
    }

    pub fn load(&self, disk: &dyn Disk, bytes: &mut Vec<u8>) -> Result<(), StoreError> {
        disk.read(&self.path, 0, self.header.size as usize, bytes)
            .map_err(StoreError::io("read", &self.path))
    }
}

/// A record as a scan finds it.
#[derive(Debug, Clone, Copy)]
pub struct Found<'a> {
    pub position: Position,
    pub length: u32,
    pub head: &'a [u8],
    /// `None` if it was found in an index.
    pub body: Option<&'a [u8]>,
}

/// Visits the records of a segment's batch at `offset`, if all of the batch is valid, and returns
/// its header and its end.
pub fn read_batch<'a>(
    bytes: &'a [u8],
    segment: &SegmentHeader,
    offset: u32,
    records: &mut Vec<Found<'a>>,
) -> Option<(BatchHeader, u32)> {
    records.clear();
    let header = BatchHeader::decode(bytes, segment.salt, offset)?;
    let mut offset = offset + BATCH_HEADER_BYTES as u32;
    let end = offset.checked_add(header.length)?;
    while offset < end {
        let record =
            Record::decode(bytes.get(offset as usize..end as usize)?, segment.salt, offset)?;
        let (position, length) =
            (Position { segment: segment.number, offset }, record.length() as u32);
        records.push(Found { position, length, head: record.head, body: Some(record.body) });
        offset += length;
    }
    Some((header, end))
}

/// Every valid batch header in a segment from `start` on, with its offset, whatever lies between.
pub fn find_batches(
    bytes: &[u8],
    salt: u64,
    start: u32,
) -> impl Iterator<Item = (u32, BatchHeader)> {
    let offsets =
        memchr::memmem::find_iter(bytes.get(start as usize..).unwrap_or_default(), &BATCH_MAGIC);
    offsets
        .map(move |offset| start + offset as u32)
        .filter_map(move |offset| Some((offset, BatchHeader::decode(bytes, salt, offset)?)))
}

/// What a scan tells its caller.
pub trait Visitor {
    fn record(&mut self, found: Found<'_>) -> Result<(), Malformed>;

    /// The segment's valid batches end at `length`.
    fn segment(&mut self, file: &SegmentFile, length: u32, was_indexed: bool);
}

/// Where a journal ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct End {
    /// How many of the listed segments are part of it. Any others hold only what was torn.
    pub segments: usize,
    /// Whether a crash left something after the end.
    pub is_torn: bool,
    /// How far the journal is known to have been synced.
    pub synced: Position,
}

/// Visits the journal. With `uses_index`, a segment that has a valid index is not read itself.
pub(crate) fn scan(
    disk: &dyn Disk,
    listing: &Listing,
    uses_index: bool,
    visitor: &mut impl Visitor,
) -> Result<End, StoreError> {
    let (mut bytes, mut oldest, mut synced) = (Vec::new(), u32::MAX, Position::default());
    for (index, file) in listing.segments.iter().enumerate() {
        let later = &listing.segments[index + 1..];
        let successor = later.first().filter(|next| next.header.number - 1 == file.header.number);
        let full_length = successor.map(|next| next.header.previous_length);
        if let Some(length) = full_length.filter(|_| uses_index)
            && visit_index(disk, file, length, &mut bytes, visitor)?
        {
            synced = Position { segment: file.header.number, offset: length };
            continue;
        }
        file.load(disk, &mut bytes)?;
        let (mut length, mut records) = (DATA_START, Vec::new());
        while let Some((header, end)) = read_batch(&bytes, &file.header, length, &mut records) {
            records.iter().try_for_each(|&found| visit(file, found, visitor))?;
            (length, oldest, synced) = (end, header.oldest, synced.max(header.synced));
        }
        visitor.segment(file, length, false);
        if full_length != Some(length) {
            let first = &listing.segments[0];
            if first.header.number > oldest {
                return Err(StoreError::damaged(
                    &first.path,
                    0,
                    format_args!("segment {oldest}, which comes before it, is missing"),
                ));
            }
            let is_torn = check_tail(disk, file, length, later, bytes)?;
            if file.file_bytes < file.header.size.into() {
                let path = file.path.display();
                tracing::warn!("{path} is cut short, and no crash does that; messages may be lost");
            }
            return Ok(End { segments: index + 1, is_torn, synced });
        }
    }
    Ok(End::default())
}

fn visit(
    file: &SegmentFile,
    found: Found<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), StoreError> {
    visitor
        .record(found)
        .map_err(|problem| StoreError::damaged(&file.path, found.position.offset, problem))
}

/// Returns whether the segment has a usable index. One that is missing or damaged is no error.
fn visit_index(
    disk: &dyn Disk,
    file: &SegmentFile,
    length: u32,
    bytes: &mut Vec<u8>,
    visitor: &mut impl Visitor,
) -> Result<bool, StoreError> {
    if file.file_bytes < length.into()
        || disk.read(&Slot::index_beside(&file.path), 0, usize::MAX, bytes).is_err()
    {
        return Ok(false);
    }
    let Some(entries) = Index::read(bytes, file.header.salt, length) else { return Ok(false) };
    for (offset, length, head) in entries {
        let position = Position { segment: file.header.number, offset };
        visit(file, Found { position, length, head, body: None }, visitor)?;
    }
    visitor.segment(file, length, true);
    Ok(true)
}

/// Returns whether anything was written after the end, or fails if that proves damage. `bytes` are
/// those of `last`.
fn check_tail(
    disk: &dyn Disk,
    last: &SegmentFile,
    length: u32,
    later: &[SegmentFile],
    mut bytes: Vec<u8>,
) -> Result<bool, StoreError> {
    let end = Position { segment: last.header.number, offset: length };
    let mut synced =
        find_batches(&bytes, last.header.salt, length).map(|(_, batch)| batch.synced).max();
    for file in later {
        file.load(disk, &mut bytes)?;
        synced = synced.max(
            find_batches(&bytes, file.header.salt, DATA_START).map(|(_, batch)| batch.synced).max(),
        );
    }
    if synced <= Some(end) {
        return Ok(synced.is_some() || !later.is_empty());
    }
    let problem = match later.first() {
        Some(next)
            if next.header.number - 1 > end.segment
                && synced.is_some_and(|synced| synced.segment > end.segment) =>
        {
            format!("segment {}, which comes after it, is missing", end.segment + 1)
        }
        _ => "a batch that had been synced is cut short or fails its checksum".to_owned(),
    };
    Err(StoreError::damaged(&last.path, length, problem))
}
