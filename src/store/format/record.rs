//! A record, and what its head says.
//!
//! ```text
//! u32 crc | u32 head length | u32 body length | head | body
//! ```

use std::ops::Range;

use super::checksum;
use crate::destination::Destination;
use crate::store::{Holder, Receipt};
use crate::wire::codec::{Malformed, Put, Reader, utf8};

pub const RECORD_HEADER_BYTES: usize = 12;

const PUT: u8 = 1;
const ACK: u8 = 2;
const COUNT: u8 = 3;
const LANE: u8 = 4;
const RECEIPTS: u8 = 5;
const PREPARE: u8 = 6;
const COMMIT: u8 = 7;
const ABORT: u8 = 8;

const GROUPED: u8 = 1;
const SWAPPED: u8 = 2;
const CONTINUED: u8 = 4;
const HAS_RECEIPT: u8 = 8;
const SEQUEL: u8 = 16;

/// A record, with its head still encoded.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub head: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn length(&self) -> usize {
        RECORD_HEADER_BYTES + self.head.len() + self.body.len()
    }

    /// Appends this record, as it will be at `offset` of its segment.
    pub fn encode(&self, salt: u64, offset: u32, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_u32(0);
        out.put_u32(self.head.len() as u32);
        out.put_u32(self.body.len() as u32);
        out.put(self.head);
        out.put(self.body);
        let crc = checksum(salt, offset, &out[start + 4..]);
        out[start..start + 4].copy_from_slice(&crc.to_le_bytes());
    }

    /// The record that `bytes` start with, which came from `offset` of their segment.
    pub fn decode(bytes: &'a [u8], salt: u64, offset: u32) -> Option<Self> {
        let record = Self::decode_unchecked(bytes)?;
        (bytes[..4] == checksum(salt, offset, &bytes[4..record.length()]).to_le_bytes())
            .then_some(record)
    }

    /// For bytes that have not been on a disk.
    pub fn decode_unchecked(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Reader::new(bytes.get(4..)?);
        let (head, body) = (fields.u32().ok()?, fields.u32().ok()?);
        Some(Self {
            head: fields.take(head as usize).ok()?,
            body: fields.take(body as usize).ok()?,
        })
    }
}

/// What a record says. One that is `grouped` takes effect only with the next `Commit`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Head<'a> {
    Put(Piece<'a>),
    Ack {
        grouped: bool,
        lane: u32,
        ids: Range<u64>,
    },
    Count {
        lane: u32,
        ids: Range<u64>,
        deliveries: u32,
    },
    /// Gives a holder's lane its number. It may come after records that use the number.
    Lane {
        lane: u32,
        holder: Holder,
    },
    /// Sequence numbers of one source that have been stored.
    Receipts {
        source: u64,
        sequences: Vec<Range<u64>>,
    },
    /// The open group commits if some other store has this receipt.
    Prepare(Receipt),
    Commit(Option<Receipt>),
    Abort,
}

/// A message, or a piece of a long one, whose bytes are the record's body.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Piece<'a> {
    pub grouped: bool,
    pub is_swapped: bool,
    /// The next id is the next piece of the same message.
    pub is_continued: bool,
    /// It is not the first piece. Without this, a message that had lost its start would look whole.
    pub is_sequel: bool,
    pub id: u64,
    pub receipt: Option<Receipt>,
    pub shares: Shares<'a>,
    /// Empty for a queue's message.
    pub topic: &'a [u8],
    /// The message's priority, expiration and delivery time, as a header block.
    pub schedule: &'a [u8],
}

/// The lanes that hold a message, each with its number of deliveries so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shares<'a>(pub &'a [u8]);

impl Shares<'_> {
    pub fn append(encoded: &mut Vec<u8>, lane: u32, deliveries: u32) {
        encoded.put_varints([lane, deliveries]);
    }
}

impl Iterator for Shares<'_> {
    type Item = (u32, u32);

    #[inline]
    fn next(&mut self) -> Option<(u32, u32)> {
        let mut reader = Reader::new(self.0);
        let share = (reader.varint32().ok()?, reader.varint32().ok()?);
        self.0 = reader.rest();
        Some(share)
    }
}

impl<'a> Head<'a> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let flag = |set, flag| if set { flag } else { 0 };
        match *self {
            Self::Put(piece) => {
                let flags = flag(piece.grouped, GROUPED)
                    | flag(piece.is_swapped, SWAPPED)
                    | flag(piece.is_continued, CONTINUED)
                    | flag(piece.is_sequel, SEQUEL);
                start(out, PUT, flags, piece.receipt);
                out.put_varint(piece.id);
                [piece.shares.0, piece.topic, piece.schedule]
                    .into_iter()
                    .for_each(|field| out.put_bytes(field));
            }
            Self::Ack { grouped, lane, ref ids } => {
                start(out, ACK, flag(grouped, GROUPED), None);
                out.put_varints([lane.into(), ids.start, ids.end - ids.start]);
            }
            Self::Count { lane, ref ids, deliveries } => {
                start(out, COUNT, 0, None);
                out.put_varints([lane.into(), ids.start, ids.end - ids.start, deliveries.into()]);
            }
            Self::Lane { lane, ref holder } => {
                start(out, LANE, 0, None);
                out.put_varint(lane);
                match holder {
                    Holder::Queue(queue) => {
                        out.put_u8(0);
                        out.put_text(queue.name());
                    }
                    Holder::Durable(id) => {
                        out.put_u8(1);
                        out.put_u64(*id);
                    }
                    Holder::Definitions => out.put_u8(2),
                }
            }
            Self::Receipts { source, ref sequences } => {
                start(out, RECEIPTS, 0, None);
                out.put_u64(source);
                sequences.iter().for_each(|run| out.put_varints([run.start, run.end - run.start]));
            }
            Self::Prepare(transaction) => start(out, PREPARE, 0, Some(transaction)),
            Self::Commit(transaction) => start(out, COMMIT, 0, transaction),
            Self::Abort => start(out, ABORT, 0, None),
        }
    }

    #[inline]
    pub fn decode(head: &'a [u8]) -> Result<Self, Malformed> {
        let fields = &mut Reader::new(head);
        let (kind, flags) = (fields.u8()?, fields.u8()?);
        let grouped = flags & GROUPED != 0;
        let receipt = match flags & HAS_RECEIPT {
            0 => None,
            _ => Some(Receipt { source: fields.u64()?, sequence: fields.varint()? }),
        };
        Ok(match (kind, receipt) {
            (PUT, _) => Self::Put(Piece {
                grouped,
                is_swapped: flags & SWAPPED != 0,
                is_continued: flags & CONTINUED != 0,
                is_sequel: flags & SEQUEL != 0,
                receipt,
                id: check_id(fields.varint()?)?,
                shares: Shares(fields.bytes()?),
                topic: fields.bytes()?,
                schedule: fields.bytes()?,
            }),
            (ACK, _) => Self::Ack { grouped, lane: fields.varint32()?, ids: read_ids(fields)? },
            (COUNT, _) => Self::Count {
                lane: fields.varint32()?,
                ids: read_ids(fields)?,
                deliveries: fields.varint32()?,
            },
            (LANE, _) => Self::Lane { lane: fields.varint32()?, holder: read_holder(fields)? },
            (RECEIPTS, _) => {
                let source = fields.u64()?;
                let runs = std::iter::from_fn(|| (!fields.is_empty()).then(|| read_run(fields)));
                Self::Receipts { source, sequences: runs.collect::<Result<_, _>>()? }
            }
            (PREPARE, Some(transaction)) => Self::Prepare(transaction),
            (COMMIT, _) => Self::Commit(receipt),
            (ABORT, _) => Self::Abort,
            _ => return Err(Malformed("a record is of an unknown kind")),
        })
    }
}

fn start(out: &mut Vec<u8>, kind: u8, flags: u8, receipt: Option<Receipt>) {
    out.put(&[kind, flags | receipt.map_or(0, |_| HAS_RECEIPT)]);
    if let Some(Receipt { source, sequence }) = receipt {
        out.put_u64(source);
        out.put_varint(sequence);
    }
}

fn read_run(fields: &mut Reader<'_>) -> Result<Range<u64>, Malformed> {
    let (first, count) = (fields.varint()?, fields.varint()?);
    Ok(first..first.saturating_add(count))
}

fn read_ids(fields: &mut Reader<'_>) -> Result<Range<u64>, Malformed> {
    read_run(fields).and_then(|ids| Ok(ids.start..check_id(ids.end)?))
}

/// The bound means that counting on cannot overflow.
#[inline]
fn check_id(id: u64) -> Result<u64, Malformed> {
    if id < 1 << 63 { Ok(id) } else { Err(Malformed("an id does not fit in 63 bits")) }
}

fn read_holder(fields: &mut Reader<'_>) -> Result<Holder, Malformed> {
    match fields.u8()? {
        0 => Destination::queue(fields.text()?)
            .map(Holder::Queue)
            .map_err(|_| Malformed("a queue's name is not valid")),
        1 => Ok(Holder::Durable(fields.u64()?)),
        2 => Ok(Holder::Definitions),
        _ => Err(Malformed("a lane's holder is of an unknown kind")),
    }
}

pub fn read_topic(name: &[u8]) -> Result<Destination, Malformed> {
    Destination::topic(utf8(name)?).map_err(|_| Malformed("a topic's name is not valid"))
}
