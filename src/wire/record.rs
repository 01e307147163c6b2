//! Records: how messages travel, the same in PUBLISH frames, DELIVER frames and multicast streams.
//!
//! ```text
//! message   varint length (not 0) | varint alias | the encoded message
//! note      0x00 | u8 kind | varint length | fields
//! ```
//!
//! An alias stands for a destination. A `Name` note defines it before its first use.

use super::codec::{Malformed, Put, Reader, utf8, varint_length};
use crate::destination::DestinationKind;

/// The longest message that travels as one record, and the most bytes in one part of a longer one.
pub const MAX_WHOLE_BYTES: usize = 64 * 1024;
/// The longest encoded record, of any kind.
pub const MAX_RECORD_BYTES: usize = MAX_WHOLE_BYTES + 64;
/// The longest encoded message: a body of 512 MB, and 1 MB for its headers and properties.
pub const MAX_MESSAGE_BYTES: usize = 513 * 1024 * 1024;

const NAME: u8 = 1;
const FORGET: u8 = 2;
const PART: u8 = 3;
const GAP: u8 = 4;
const REDELIVERY: u8 = 5;
const RESTART: u8 = 6;
const LAST_VALUE: u8 = 7;

const TOO_LONG: Malformed = Malformed("a record is empty or longer than 64 KB");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Record<'a> {
    Message {
        alias: u32,
        bytes: &'a [u8],
    },
    /// From here on `alias` stands for this destination, whatever it stood for before.
    Name {
        alias: u32,
        kind: DestinationKind,
        name: &'a str,
    },
    /// `alias` stands for nothing any more.
    Forget {
        alias: u32,
    },
    Part(Part<'a>),
    /// This many messages were dropped at this point.
    Gap {
        messages: u64,
    },
    /// The next message has been delivered before: this is its delivery number, 2 or more.
    Redelivery {
        count: u32,
    },
    /// Answers a RECOVER: the broker has taken back every message before this.
    Restart,
    /// The next message is part of a snapshot.
    LastValue,
    /// A note from a later version, which readers skip.
    Unknown,
}

/// A piece of a message that is longer than [`MAX_WHOLE_BYTES`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part<'a> {
    pub alias: u32,
    /// The length of the whole message.
    pub total: u32,
    pub offset: u32,
    pub bytes: &'a [u8],
}

impl<'a> Part<'a> {
    /// The longest part of `message` that starts at `offset`.
    pub fn of(alias: u32, message: &'a [u8], offset: usize) -> Self {
        let end = message.len().min(offset + MAX_WHOLE_BYTES);
        Self {
            alias,
            total: message.len() as u32,
            offset: offset as u32,
            bytes: &message[offset..end],
        }
    }

    /// The offset of the part after this one.
    pub fn end(&self) -> usize {
        self.offset as usize + self.bytes.len()
    }

    pub fn is_last(&self) -> bool {
        self.end() == self.total as usize
    }

    /// How many bytes its record has.
    pub fn record_length(&self) -> usize {
        let fields = self.fields_length();
        2 + varint_length(fields as u64) + fields
    }

    fn fields_length(&self) -> usize {
        let numbers = [self.alias, self.total, self.offset];
        numbers.into_iter().map(|it| varint_length(it.into())).sum::<usize>() + self.bytes.len()
    }
}

impl<'a> Record<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        if let Some((alias, bytes)) = read_message(reader)? {
            return Ok(Self::Message { alias, bytes });
        }
        reader.u8()?;
        let kind = reader.u8()?;
        let mut fields = Reader::new(reader.bytes()?);
        Ok(match kind {
            NAME => Self::Name {
                alias: fields.varint32()?,
                kind: read_kind(&mut fields)?,
                name: utf8(fields.bytes()?)?,
            },
            FORGET => Self::Forget { alias: fields.varint32()? },
            PART => Self::Part(read_part(fields)?),
            GAP => Self::Gap { messages: fields.varint()? },
            REDELIVERY => Self::Redelivery { count: fields.varint32()? },
            RESTART => Self::Restart,
            LAST_VALUE => Self::LastValue,
            _ => Self::Unknown,
        })
    }

    /// Appends this record. [`Record::Unknown`] has no encoding.
    pub fn write(&self, out: &mut impl Put) {
        let length = |value: u32| varint_length(value.into());
        match *self {
            Self::Message { alias, bytes } => {
                out.put_varints([bytes.len() as u32, alias]);
                out.put(bytes);
            }
            Self::Name { alias, kind, name } => {
                let name_length = length(name.len() as u32) + name.len();
                start_note(out, NAME, length(alias) + 1 + name_length);
                out.put_varint(alias);
                write_kind(out, kind);
                out.put_text(name);
            }
            Self::Forget { alias } => write_number_note(out, FORGET, alias.into()),
            Self::Part(part) => {
                start_note(out, PART, part.fields_length());
                out.put_varints([part.alias, part.total, part.offset]);
                out.put(part.bytes);
            }
            Self::Gap { messages } => write_number_note(out, GAP, messages),
            Self::Redelivery { count } => write_number_note(out, REDELIVERY, count.into()),
            Self::Restart => start_note(out, RESTART, 0),
            Self::LastValue => start_note(out, LAST_VALUE, 0),
            Self::Unknown => {}
        }
    }
}

/// The alias and the bytes of the next record, if there is one and it is a message. Loops that see
/// every message use this, since a [`Record`] is too large to stay in registers.
#[inline(always)]
pub fn read_message<'a>(reader: &mut Reader<'a>) -> Result<Option<(u32, &'a [u8])>, Malformed> {
    if matches!(reader.rest(), [] | [0, ..]) {
        return Ok(None);
    }
    let length = reader.varint()?;
    if !(1..=MAX_WHOLE_BYTES as u64).contains(&length) {
        return Err(TOO_LONG);
    }
    Ok(Some((reader.varint32()?, reader.take(length as usize)?)))
}

/// Appends a message record. `message` is not empty, and at most [`MAX_WHOLE_BYTES`] long.
#[inline(always)]
pub fn write_message(out: &mut Vec<u8>, alias: u32, message: &[u8]) {
    write_message_prefix(out, alias, message.len());
    out.put(message);
}

/// Appends what precedes a message of `length` bytes in its record. It needs room for 8 bytes,
/// however few it keeps: one store costs far less than a byte at a time.
#[inline(always)]
pub fn write_message_prefix(out: &mut Vec<u8>, alias: u32, length: usize) {
    debug_assert!((1..=MAX_WHOLE_BYTES).contains(&length));
    let ((length, length_bytes), (alias, alias_bytes)) =
        (varint_word(length as u32), varint_word(alias));
    let end = out.len() + length_bytes + alias_bytes;
    out.put_u64(length | alias << (8 * length_bytes));
    out.truncate(end);
}

/// The bytes of a varint in a word, and their number.
#[inline(always)]
fn varint_word(value: u32) -> (u64, usize) {
    let value = u64::from(value);
    match value {
        0..0x80 => (value, 1),
        0x80..0x4000 => (value & 0x7f | 0x80 | value >> 7 << 8, 2),
        _ => long_varint_word(value),
    }
}

#[inline(never)]
fn long_varint_word(value: u64) -> (u64, usize) {
    let bytes = varint_length(value);
    let groups = (0..5).fold(0, |word, index| word | (value >> (7 * index) & 0x7f) << (8 * index));
    (groups | 0x80_8080_8080 >> (8 * (6 - bytes)), bytes)
}

fn start_note(out: &mut impl Put, kind: u8, length: usize) {
    out.put(&[0, kind]);
    out.put_varint(length as u64);
}

fn write_number_note(out: &mut impl Put, kind: u8, number: u64) {
    start_note(out, kind, varint_length(number));
    out.put_varint(number);
}

fn read_part(mut fields: Reader<'_>) -> Result<Part<'_>, Malformed> {
    let part = Part {
        alias: fields.varint32()?,
        total: fields.varint32()?,
        offset: fields.varint32()?,
        bytes: fields.take_rest(),
    };
    if part.bytes.len() > MAX_WHOLE_BYTES {
        Err(TOO_LONG)
    } else if part.total as usize > MAX_MESSAGE_BYTES {
        Err(Malformed("a message is longer than 512 MB"))
    } else if part.bytes.is_empty() || part.end() > part.total as usize {
        Err(Malformed("a part is empty or runs past the end of its message"))
    } else {
        Ok(part)
    }
}

pub fn read_kind(reader: &mut Reader<'_>) -> Result<DestinationKind, Malformed> {
    match reader.u8()? {
        0 => Ok(DestinationKind::Queue),
        1 => Ok(DestinationKind::Topic),
        _ => Err(Malformed("a destination is neither a queue nor a topic")),
    }
}

pub fn write_kind(out: &mut impl Put, kind: DestinationKind) {
    out.put_u8(match kind {
        DestinationKind::Queue => 0,
        DestinationKind::Topic => 1,
    });
}
