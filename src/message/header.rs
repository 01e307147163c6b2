//! The header block: the headers that most quotes lack, and so take no bytes when absent.
//!
//! ```text
//! (u8 tag | varint length | field)…     by ascending tag; unknown tags are carried along
//! ```

use super::envelope::MAX_STAMPED_HEADER_BYTES;
use crate::wire::codec::{Malformed, Put, Reader};

pub const DEFAULT_PRIORITY: u8 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Header {
    Priority = 1,
    Expiration = 2,
    DeliveryTime = 3,
    CorrelationId = 4,
    ReplyTo = 5,
    Type = 6,
    /// The connection that sent the message, where a `noLocal` subscriber must know it.
    Publisher = 7,
    /// How the body is compressed.
    Compression = 8,
    /// The properties whose names start with `JMS_`.
    ProviderProperties = 0x3f,
    /// Last, so that finding any other header does not pass over them.
    Properties = 0x40,
}

/// Checks what the broker and the accessors rely on: the block's shape, and the fixed-size fields.
pub(super) fn check(block: &[u8]) -> Result<(), Malformed> {
    if block.len() > MAX_STAMPED_HEADER_BYTES {
        return Err(Malformed(
            "a message's headers and properties are longer than 1,000,000 bytes",
        ));
    }
    let mut reader = Reader::new(block);
    let mut previous_tag = 0;
    while !reader.is_empty() {
        let (tag, field) = (reader.u8()?, reader.bytes()?);
        if tag <= previous_tag {
            return Err(Malformed("a message's headers are not in ascending order"));
        } else if tag == Header::Priority as u8 && !matches!(field, [0..=9]) {
            return Err(Malformed("a message's priority is not from 0 to 9"));
        } else if (tag == Header::Expiration as u8 && !matches!(field.len(), 6 | 7))
            || (tag == Header::DeliveryTime as u8 && field.len() != 6)
        {
            return Err(Malformed("a time in a message's headers is not 6 bytes long"));
        }
        previous_tag = tag;
    }
    Ok(())
}

/// Each tag of a checked `block`, with its field.
#[inline]
pub fn fields(block: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut reader = Reader::new(block);
    std::iter::from_fn(move || Some((reader.u8().ok()?, reader.bytes().ok()?)))
}

#[inline]
pub fn find(block: &[u8], header: Header) -> Option<&[u8]> {
    fields(block).find(|&(tag, _)| tag == header as u8).map(|(_, field)| field)
}

/// Follows the time in an `Expiration` header that a destination has set. Consumers see none.
pub const IMPOSED: u8 = 1;
/// A time that never comes.
pub const NEVER: u64 = u64::MAX;

/// When a message may be delivered, and before which others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    pub priority: u8,
    /// Milliseconds since 1970, or [`NEVER`].
    pub expires_ms: u64,
    /// Milliseconds since 1970, or 0 for at once.
    pub due_ms: u64,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { priority: DEFAULT_PRIORITY, expires_ms: NEVER, due_ms: 0 }
    }
}

impl Schedule {
    /// That of a checked `block`.
    #[inline]
    pub fn read(block: &[u8]) -> Self {
        let mut schedule = Self::default();
        let time = |field| Reader::new(field).u48().ok().filter(|&time| time > 0);
        for (tag, field) in fields(block) {
            match tag {
                _ if tag == Header::Priority as u8 => {
                    schedule.priority = field.first().map_or(DEFAULT_PRIORITY, |&rank| rank.min(9))
                }
                _ if tag == Header::Expiration as u8 => {
                    schedule.expires_ms = time(field).unwrap_or(NEVER)
                }
                _ if tag == Header::DeliveryTime as u8 => {
                    schedule.due_ms = time(field).unwrap_or(0)
                }
                _ => break,
            }
        }
        schedule
    }
}

/// The start of a checked `block` that holds its priority, expiration and delivery time.
pub fn schedule(block: &[u8]) -> &[u8] {
    let mut rest = Reader::new(block);
    while rest.rest().first().is_some_and(|&tag| tag <= Header::DeliveryTime as u8)
        && rest.u8().and(rest.bytes()).is_ok()
    {}
    &block[..block.len() - rest.rest().len()]
}

/// `block` with `header` set to `field`.
pub fn with(block: &[u8], header: Header, field: &[u8]) -> Vec<u8> {
    let before = fields(block).filter(|&(tag, _)| tag < header as u8);
    let after = fields(block).filter(|&(tag, _)| tag > header as u8);
    let mut out = Vec::with_capacity(block.len() + field.len() + 4);
    for (tag, field) in before.chain([(header as u8, field)]).chain(after) {
        out.put_u8(tag);
        out.put_bytes(field);
    }
    out
}

/// `block` without `header`.
pub fn without(block: &[u8], header: Header) -> Vec<u8> {
    let mut out = Vec::with_capacity(block.len());
    for (tag, field) in fields(block).filter(|&(tag, _)| tag != header as u8) {
        out.put_u8(tag);
        out.put_bytes(field);
    }
    out
}
