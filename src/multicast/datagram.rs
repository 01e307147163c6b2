//! The four kinds of datagram, and their checksum. Integers are little-endian.
//!
//! ```text
//! all        u32 CRC-32 of the rest | "RC" | u8 version | u8 kind | u64 stream id
//! data       u48 datagram | u16 offset of the first record | u64 sequence | payload
//! heartbeat  u64 next datagram | u64 sequence | u64 oldest datagram
//! NAK        u64 token | (u48 first datagram | u16 count)…
//! gone       u64 oldest datagram
//! ```

use std::ops::{Range, RangeInclusive};

use super::StreamPosition;
use crate::wire::codec::{Malformed, Put, Reader};

/// What a channel's payload size may be. With the header, the largest fills an MTU of 9,000.
pub const PAYLOAD_BYTES: RangeInclusive<usize> = 256..=8_940;
/// What precedes the payload of a data datagram.
pub const HEADER_BYTES: usize = 32;
/// Keeps a NAK within the 576 bytes that every IPv4 host takes.
pub const MAX_NAK_RANGES: usize = 64;
/// The most datagrams that one NAK asks for. Their repairs arrive as a burst, which the
/// receiver's socket has to hold.
pub const MAX_NAK_DATAGRAMS: u64 = 256;

const MAGIC: [u8; 2] = *b"RC";
const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 4;
const RANGE_BYTES: usize = 8;

const DATA: u8 = 1;
const HEARTBEAT: u8 = 2;
const NAK: u8 = 3;
const GONE: u8 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Datagram<'a> {
    Data(Data<'a>),
    /// `next` is what the next data datagram will carry; nothing before `oldest` can be repaired.
    Heartbeat {
        next: StreamPosition,
        oldest: u64,
    },
    Nak {
        token: u64,
        ranges: Ranges<'a>,
    },
    /// Answers a NAK that reached back before `oldest`.
    Gone {
        oldest: u64,
    },
}

/// Why a datagram was dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejected {
    /// It belongs to another program, version or stream.
    Foreign,
    /// It claims to be of this stream, but its checksum or its fields are wrong.
    Damaged,
}

impl<'a> Datagram<'a> {
    /// Checks and reads a datagram that came from the network.
    #[inline]
    pub fn read(bytes: &'a [u8], stream_id: u64) -> Result<Self, Rejected> {
        let mut reader = Reader::new(bytes);
        let (checksum, kind) = read_preamble(&mut reader, stream_id).ok_or(Rejected::Foreign)?;
        if checksum != crc32fast::hash(&bytes[CHECKSUM_BYTES..]) {
            return Err(Rejected::Damaged);
        }
        Self::read_fields(kind, reader).map_err(|_| Rejected::Damaged)
    }

    #[inline]
    fn read_fields(kind: u8, mut fields: Reader<'a>) -> Result<Self, Malformed> {
        Ok(match kind {
            DATA => Self::Data(Data::read_fields(fields)?),
            HEARTBEAT => Self::Heartbeat {
                next: StreamPosition {
                    datagram: read_count(&mut fields)?,
                    sequence: read_count(&mut fields)?,
                },
                oldest: read_count(&mut fields)?,
            },
            NAK => Self::Nak { token: fields.u64()?, ranges: Ranges::read(fields.rest())? },
            GONE => Self::Gone { oldest: read_count(&mut fields)? },
            _ => return Err(Malformed("a datagram is of no known kind")),
        })
    }
}

/// Returns the checksum and the kind, if the datagram is of this version and stream.
#[inline]
fn read_preamble(reader: &mut Reader<'_>, stream_id: u64) -> Option<(u32, u8)> {
    let checksum = reader.u32().ok()?;
    let [magic @ .., version, kind] = reader.array::<4>().ok()?;
    (magic == MAGIC && version == VERSION && reader.u64().ok()? == stream_id)
        .then_some((checksum, kind))
}

/// Reads a number that counts up from zero. The bound means that counting on cannot overflow.
#[inline]
fn read_count(fields: &mut Reader<'_>) -> Result<u64, Malformed> {
    match fields.u64()? {
        count if count < 1 << 63 => Ok(count),
        _ => Err(Malformed("a number does not fit in 63 bits")),
    }
}

/// A piece of the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Data<'a> {
    pub header: DataHeader,
    pub payload: &'a [u8],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DataHeader {
    pub number: u64,
    /// How many bytes of the payload continue a record from an earlier datagram: maybe all.
    pub first_record: u16,
    /// How many messages end before the first record that starts in or after this datagram.
    pub sequence: u64,
}

impl<'a> Data<'a> {
    /// Reads a datagram that this process wrote, without checking its checksum.
    pub fn read_own(bytes: &'a [u8]) -> Option<Self> {
        const PREAMBLE_BYTES: usize = 16;
        Self::read_fields(Reader::new(bytes.get(PREAMBLE_BYTES..)?)).ok()
    }

    #[inline]
    fn read_fields(mut fields: Reader<'a>) -> Result<Self, Malformed> {
        let header = DataHeader {
            number: fields.u48()?,
            first_record: fields.u16()?,
            sequence: read_count(&mut fields)?,
        };
        let payload = fields.rest();
        if payload.len() > *PAYLOAD_BYTES.end() || usize::from(header.first_record) > payload.len()
        {
            return Err(Malformed("a payload is too long, or ends before its first record"));
        }
        Ok(Self { header, payload })
    }
}

impl DataHeader {
    /// Fills in the first [`HEADER_BYTES`] of `datagram`, whose payload is in place.
    pub fn write(&self, datagram: &mut [u8], stream_id: u64) {
        let mut out = Overwrite(datagram);
        write_preamble(&mut out, DATA, stream_id);
        out.put_u48(self.number);
        out.put_u16(self.first_record);
        out.put_u64(self.sequence);
        write_checksum(datagram);
    }
}

struct Overwrite<'a>(&'a mut [u8]);

impl Put for Overwrite<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let (written, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        written.copy_from_slice(bytes);
        self.0 = rest;
    }
}

/// The ranges of datagram numbers in a NAK, known to be within the limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ranges<'a>(&'a [[u8; RANGE_BYTES]]);

impl<'a> Ranges<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (entries, rest) = bytes.as_chunks();
        let datagrams = || Self(entries).iter().map(|range| range.end - range.start).sum::<u64>();
        if !rest.is_empty() || entries.len() > MAX_NAK_RANGES || datagrams() > MAX_NAK_DATAGRAMS {
            return Err(Malformed("a NAK is cut short or asks for too much"));
        }
        Ok(Self(entries))
    }

    pub fn iter(self) -> impl Iterator<Item = Range<u64>> + 'a {
        self.0.iter().map(|&[a, b, c, d, e, f, low, high]| {
            let first = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]);
            first..first + u64::from(u16::from_le_bytes([low, high]))
        })
    }
}

/// Replaces `out` with a heartbeat.
pub fn write_heartbeat(out: &mut Vec<u8>, stream_id: u64, next: StreamPosition, oldest: u64) {
    write_control(out, HEARTBEAT, stream_id, |out| {
        out.put_u64(next.datagram);
        out.put_u64(next.sequence);
        out.put_u64(oldest);
    });
}

/// Replaces `out` with a NAK.
pub fn write_nak(out: &mut Vec<u8>, stream_id: u64, token: u64, ranges: &[Range<u64>]) {
    write_control(out, NAK, stream_id, |out| {
        out.put_u64(token);
        for range in ranges {
            out.put_u48(range.start);
            out.put_u16((range.end - range.start) as u16);
        }
    });
}

/// Replaces `out` with the answer that all before `oldest` is gone.
pub fn write_gone(out: &mut Vec<u8>, stream_id: u64, oldest: u64) {
    write_control(out, GONE, stream_id, |out| out.put_u64(oldest));
}

fn write_control(out: &mut Vec<u8>, kind: u8, stream_id: u64, fields: impl FnOnce(&mut Vec<u8>)) {
    out.clear();
    write_preamble(out, kind, stream_id);
    fields(out);
    write_checksum(out);
}

#[inline]
fn write_preamble(out: &mut impl Put, kind: u8, stream_id: u64) {
    out.put(&[0; CHECKSUM_BYTES]);
    out.put(&MAGIC);
    out.put(&[VERSION, kind]);
    out.put_u64(stream_id);
}

fn write_checksum(datagram: &mut [u8]) {
    let (checksum, rest) = datagram.split_at_mut(CHECKSUM_BYTES);
    checksum.copy_from_slice(&crc32fast::hash(rest).to_le_bytes());
}
