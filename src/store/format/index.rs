//! The index of an `mstore` segment, which recovery reads in its place.

use super::checksum;
use crate::wire::codec::{Put, Reader};

const INDEX_MAGIC: [u8; 8] = *b"RCSTINDX";

/// A segment's records without their bodies.
///
/// ```text
/// (varint offset | varint record length | bytes head)… | "RCSTINDX" | u32 crc
/// ```
#[derive(Debug, Default)]
pub struct Index(Vec<u8>);

impl Index {
    pub fn add(&mut self, offset: u32, length: u32, head: &[u8]) {
        self.0.put_varints([offset, length]);
        self.0.put_bytes(head);
    }

    /// The file for the segment with this salt and this length.
    pub fn finish(self, salt: u64, length: u32) -> Vec<u8> {
        let Self(mut file) = self;
        file.put(&INDEX_MAGIC);
        file.put_u32(checksum(salt, length, &file));
        file
    }

    /// The offset, length and head of each record, if `file` is whole and is that segment's.
    pub fn read(
        file: &[u8],
        salt: u64,
        length: u32,
    ) -> Option<impl Iterator<Item = (u32, u32, &[u8])>> {
        let (checked, crc) = file.split_last_chunk()?;
        let mut entries = Reader::new(checked.strip_suffix(&INDEX_MAGIC)?);
        (u32::from_le_bytes(*crc) == checksum(salt, length, checked)).then_some(())?;
        Some(std::iter::from_fn(move || {
            Some((entries.varint32().ok()?, entries.varint32().ok()?, entries.bytes().ok()?))
        }))
    }
}
