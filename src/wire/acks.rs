//! The lists that end the frames which acknowledge. They stay encoded, and are read as iterators.

use std::ops::Range;

use super::codec::{Malformed, Put, Reader};

/// Ranges of delivery tags, each encoded as its first tag and its length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AckRanges<'a>(pub &'a [u8]);

impl AckRanges<'_> {
    /// Appends `tags` to the bytes of an `AckRanges`.
    pub fn append(encoded: &mut Vec<u8>, tags: Range<u64>) {
        encoded.put_varint(tags.start);
        encoded.put_varint(tags.end - tags.start);
    }
}

impl Iterator for AckRanges<'_> {
    type Item = Result<Range<u64>, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = Reader::new(std::mem::take(&mut self.0));
        (!reader.is_empty()).then(|| {
            let (first, count) = (reader.varint()?, reader.varint()?);
            self.0 = reader.rest();
            Ok(first..first.saturating_add(count))
        })
    }
}

/// Consumers, each with the number of its deliveries that the application has read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Consumed<'a>(pub &'a [u8]);

impl Consumed<'_> {
    /// Appends a consumer to the bytes of a `Consumed`.
    pub fn append(encoded: &mut Vec<u8>, consumer: u32, read: u64) {
        encoded.put_varints([consumer.into(), read]);
    }
}

impl Iterator for Consumed<'_> {
    type Item = Result<(u32, u64), Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = Reader::new(std::mem::take(&mut self.0));
        (!reader.is_empty()).then(|| {
            let pair = (reader.varint32()?, reader.varint()?);
            self.0 = reader.rest();
            Ok(pair)
        })
    }
}

/// Ranges of delivery tags, each with its consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TagRanges<'a>(pub &'a [u8]);

impl TagRanges<'_> {
    /// Appends a range to the bytes of a `TagRanges`.
    pub fn append(encoded: &mut Vec<u8>, consumer: u32, tags: Range<u64>) {
        encoded.put_varint(consumer);
        AckRanges::append(encoded, tags);
    }
}

impl Iterator for TagRanges<'_> {
    type Item = Result<(u32, Range<u64>), Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = Reader::new(std::mem::take(&mut self.0));
        (!reader.is_empty()).then(|| {
            let (consumer, first, count) = (reader.varint32()?, reader.varint()?, reader.varint()?);
            self.0 = reader.rest();
            Ok((consumer, first..first.saturating_add(count)))
        })
    }
}
