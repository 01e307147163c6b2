//! The layout of an encoded message. This much is all that the broker checks.
//!
//! ```text
//! u8 flags        bits 0-1 delivery mode, 2-4 body kind, 5 id, 6 timestamp, 7 headers
//! [u64 producer id | u48 sequence]
//! [u48 timestamp, in milliseconds since 1970]
//! [varint length | header block]
//! body, to the end
//! ```

use std::fmt;

use super::header::{self, Header};
use crate::wire::codec::{Malformed, Put, Reader, varint_length};

const HAS_ID: u8 = 1 << 5;
const HAS_TIMESTAMP: u8 = 1 << 6;
pub const HAS_HEADERS: u8 = 1 << 7;
const ID_BYTES: usize = 14;
const TIMESTAMP_BYTES: usize = 6;

/// The longest header block, properties included.
pub const MAX_HEADER_BYTES: usize = 1_000_000;

/// The longest that a block is once the broker has added a user's name, an origin and the like.
pub const MAX_STAMPED_HEADER_BYTES: usize = MAX_HEADER_BYTES + 8192;

/// The most that an encoded message has besides its body.
pub const MAX_OVERHEAD_BYTES: usize = MAX_STAMPED_HEADER_BYTES + 32;

/// What the broker promises for a message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeliveryMode {
    /// Kept in the destination's store, and confirmed. A topic keeps it for durable subscribers.
    #[default]
    Persistent = 0,
    /// Held in memory, and confirmed if the broker's `npsend_check_mode` says so. A lagging
    /// subscriber holds the publisher back.
    NonPersistent = 1,
    /// Held in memory and never confirmed, not even by a refusal. A lagging subscriber misses
    /// messages, and is told.
    Reliable = 2,
}

impl DeliveryMode {
    /// The mode of the encoded message that starts with `flags`.
    #[inline(always)]
    pub(crate) fn from_flags(flags: u8) -> Result<Self, Malformed> {
        match flags & 3 {
            0 => Ok(Self::Persistent),
            1 => Ok(Self::NonPersistent),
            2 => Ok(Self::Reliable),
            _ => Err(Malformed("a message has an unknown delivery mode")),
        }
    }
}

/// `persistent`, `non-persistent` or `reliable`
impl fmt::Display for DeliveryMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Persistent => "persistent",
            Self::NonPersistent => "non-persistent",
            Self::Reliable => "reliable",
        })
    }
}

/// What a body is declared to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BodyKind {
    /// There is no body.
    None = 0,
    /// UTF-8.
    Text = 1,
    /// Any bytes.
    Bytes = 2,
    /// Named values.
    Map = 3,
    /// A sequence of values.
    Stream = 4,
    /// An object that the application has serialized.
    Object = 5,
}

impl BodyKind {
    #[inline(always)]
    fn from_flags(flags: u8) -> Result<Self, Malformed> {
        match flags >> 2 & 7 {
            0 => Ok(Self::None),
            1 => Ok(Self::Text),
            2 => Ok(Self::Bytes),
            3 => Ok(Self::Map),
            4 => Ok(Self::Stream),
            5 => Ok(Self::Object),
            _ => Err(Malformed("a message has an unknown body kind")),
        }
    }
}

/// Names one message. It prints as JMSMessageID does: `ID:` and two hexadecimal numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MessageId {
    producer: u64,
    sequence: u64,
}

impl MessageId {
    /// The id with these two parts.
    #[inline]
    pub fn new(producer: u64, sequence: u64) -> Self {
        Self { producer, sequence }
    }

    /// The random number that the sending producer drew when it was made.
    pub fn producer(self) -> u64 {
        self.producer
    }

    /// How many messages that producer had sent before this one.
    pub fn sequence(self) -> u64 {
        self.sequence
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ID:{:016x}:{:x}", self.producer, self.sequence)
    }
}

/// The headers that a producer sets as it sends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub mode: DeliveryMode,
    pub id: Option<MessageId>,
    pub timestamp_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Envelope<'a> {
    pub stamp: Stamp,
    pub body_kind: BodyKind,
    pub headers: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Splits an encoded message, and checks its headers. Properties and body stay unread.
    #[inline(always)]
    pub fn read(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        let flags = reader.u8()?;
        let mut stamp =
            Stamp { mode: DeliveryMode::from_flags(flags)?, id: None, timestamp_ms: None };
        let body_kind = BodyKind::from_flags(flags)?;
        if flags & HAS_ID != 0 {
            stamp.id = Some(MessageId { producer: reader.u64()?, sequence: reader.u48()? });
        }
        if flags & HAS_TIMESTAMP != 0 {
            stamp.timestamp_ms = Some(reader.u48()?);
        }
        let mut headers: &[u8] = &[];
        if flags & HAS_HEADERS != 0 {
            headers = reader.bytes()?;
            header::check(headers)?;
        }
        Ok(Self { stamp, body_kind, headers, body: reader.rest() })
    }

    /// Whether the body is compressed.
    #[inline(always)]
    pub fn is_deflated(&self) -> bool {
        !self.headers.is_empty() && header::find(self.headers, Header::Compression).is_some()
    }

    /// How many bytes [`write`](Self::write) appends.
    #[inline(always)]
    pub fn length(&self) -> usize {
        let headers = match self.headers.len() {
            0 => 0,
            length => varint_length(length as u64) + length,
        };
        1 + self.stamp.id.map_or(0, |_| ID_BYTES)
            + self.stamp.timestamp_ms.map_or(0, |_| TIMESTAMP_BYTES)
            + headers
            + self.body.len()
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        let Stamp { mode, id, timestamp_ms } = self.stamp;
        let flags = mode as u8
            | (self.body_kind as u8) << 2
            | id.map_or(0, |_| HAS_ID)
            | timestamp_ms.map_or(0, |_| HAS_TIMESTAMP)
            | if self.headers.is_empty() { 0 } else { HAS_HEADERS };
        if let (Some(id), Some(timestamp_ms)) = (id, timestamp_ms) {
            // The usual case: the same 21 bytes, put together in registers.
            let sequence = id.sequence << 16 >> 16;
            out.put_u64(u64::from(flags) | id.producer << 8);
            out.put_u64(id.producer >> 56 | sequence << 8 | timestamp_ms << 56);
            out.put(&(timestamp_ms >> 8).to_le_bytes()[..5]);
        } else {
            out.put_u8(flags);
            if let Some(id) = id {
                out.put_u64(id.producer);
                out.put_u48(id.sequence);
            }
            if let Some(timestamp_ms) = timestamp_ms {
                out.put_u48(timestamp_ms);
            }
        }
        if !self.headers.is_empty() {
            out.put_bytes(self.headers);
        }
        out.put(self.body);
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.length());
        self.write(&mut out);
        out
    }
}
