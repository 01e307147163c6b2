//! The journal's bytes. A segment file is a header, then batches; a batch is a header, then
//! records. Every checksum after the file's header is salted with the segment's random salt and
//! the offset, so neither a recycled file nor a message's body can pass for a record.
//!
//! ```text
//! segment   "RCSTJRNL" | u32 version | u32 size | u64 store | u64 salt | u32 number |
//!           u32 length of the segment before | u32 crc | zeros to offset 512
//! batch     "BTCH" | u32 crc | u32 length | u32 oldest segment | u32, u32 synced position
//! record    u32 crc | u32 head length | u32 body length | head | body
//! ```

mod index;
mod record;

pub use self::index::Index;
pub use self::record::{Head, Piece, RECORD_HEADER_BYTES, Record, Shares, read_topic};
use crate::wire::codec::{Malformed, Put, Reader};

pub const VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"RCSTJRNL";
pub const BATCH_MAGIC: [u8; 4] = *b"BTCH";
/// The segment's header has a sector to itself, so that no later write touches it.
pub const DATA_START: u32 = 512;
pub const BATCH_HEADER_BYTES: usize = 24;

/// A place in the journal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub segment: u32,
    pub offset: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SegmentHeader {
    pub size: u32,
    /// Random, and the same in all of a store's files.
    pub store: u64,
    pub salt: u64,
    /// Segments are numbered from 1. A file that waits for reuse has 0.
    pub number: u32,
    pub previous_length: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeaderFault {
    NotAJournal,
    Newer(u32),
    Damaged,
}

impl SegmentHeader {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.put_u32(VERSION);
        out.put_u32(self.size);
        out.put_u64(self.store);
        out.put_u64(self.salt);
        out.put_u32(self.number);
        out.put_u32(self.previous_length);
        out.put_u32(crc32fast::hash(&out));
        out.resize(DATA_START as usize, 0);
        out
    }

    /// What stands in the salt's place, in a header that may be damaged.
    pub fn unchecked_salt(bytes: &[u8]) -> Option<u64> {
        Reader::new(bytes.get(24..)?).u64().ok()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, HeaderFault> {
        let mut fields = Reader::new(bytes.strip_prefix(&MAGIC).ok_or(HeaderFault::NotAJournal)?);
        let mut read = || -> Result<_, Malformed> {
            let (version, size, store, salt) =
                (fields.u32()?, fields.u32()?, fields.u64()?, fields.u64()?);
            let header =
                Self { size, store, salt, number: fields.u32()?, previous_length: fields.u32()? };
            Ok((version, header, fields.u32()? == crc32fast::hash(&bytes[..40])))
        };
        // Every version keeps this checksum, so that damage to the number is not taken for one.
        match read() {
            Ok((version, _, true)) if version > VERSION => Err(HeaderFault::Newer(version)),
            Ok((VERSION, header, true)) if header.size > DATA_START && header.number < u32::MAX => {
                Ok(header)
            }
            _ => Err(HeaderFault::Damaged),
        }
    }
}

fn checksum(salt: u64, offset: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&(u128::from(salt) | u128::from(offset) << 64).to_le_bytes()[..12]);
    hasher.update(bytes);
    hasher.finalize()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchHeader {
    /// Of the records.
    pub length: u32,
    /// No segment from this one on had been given up when the batch was written.
    pub oldest: u32,
    /// Everything before this had been synced when the batch was written.
    pub synced: Position,
}

impl BatchHeader {
    /// Fills in the start of `batch`, which will be written at `offset`.
    pub fn encode(&self, salt: u64, offset: u32, batch: &mut [u8]) {
        let fields = [self.length, self.oldest, self.synced.segment, self.synced.offset]
            .map(u32::to_le_bytes);
        batch[..4].copy_from_slice(&BATCH_MAGIC);
        batch[4..8].copy_from_slice(&checksum(salt, offset, fields.as_flattened()).to_le_bytes());
        batch[8..BATCH_HEADER_BYTES].copy_from_slice(fields.as_flattened());
    }

    /// The header at `offset` of a segment's bytes, if a valid one is there.
    pub fn decode(segment: &[u8], salt: u64, offset: u32) -> Option<Self> {
        let header = segment.get(offset as usize..)?.get(..BATCH_HEADER_BYTES)?;
        let mut fields = Reader::new(header.strip_prefix(&BATCH_MAGIC)?);
        (fields.u32().ok()? == checksum(salt, offset, fields.rest())).then_some(())?;
        let (length, oldest) = (fields.u32().ok()?, fields.u32().ok()?);
        Some(Self {
            length,
            oldest,
            synced: Position { segment: fields.u32().ok()?, offset: fields.u32().ok()? },
        })
    }
}
