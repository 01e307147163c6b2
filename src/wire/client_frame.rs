//! The frames that a client sends. Bytes after the last known field are left for later versions.

use super::codec::{Malformed, Put, Reader};
use super::framing::{self, CLOSE, HEARTBEAT};
use super::record::{Record, read_kind, write_kind};
use super::{AckRanges, Consumed, Hello, Refusal, Subscribe, TagRanges};
use crate::destination::DestinationKind;

const HELLO: u8 = 0x01;
const OPEN_PRODUCER: u8 = 0x02;
const CLOSE_PRODUCER: u8 = 0x03;
const PUBLISH: u8 = 0x04;
const SUBSCRIBE: u8 = 0x05;
const UNSUBSCRIBE: u8 = 0x06;
const CREDIT: u8 = 0x07;
const ACK: u8 = 0x08;
const DRAIN: u8 = 0x09;
const LOOKUP: u8 = 0x0a;
const MOVE_TO_TCP: u8 = 0x0b;
const ANNOUNCE_NAMES: u8 = 0x0c;
const STATISTICS: u8 = 0x0d;
const COMMIT: u8 = 0x0e;
const ROLL_BACK: u8 = 0x0f;
const RECOVER: u8 = 0x10;
const DELETE_DURABLE: u8 = 0x11;
const SNAPSHOT: u8 = 0x12;
const CREATE_TEMPORARY: u8 = 0x13;
const DELETE_TEMPORARY: u8 = 0x14;
const ADMIN: u8 = 0x15;
const RESOLVE: u8 = 0x16;
const REJECT: u8 = 0x17;
const COMMIT_TAGS: u8 = 0x18;
const RELEASE: u8 = 0x19;
const NUMBERED_COMMIT: u8 = 0x1a;
const OUTCOME: u8 = 0x1b;

const WANTS_CONFIRMATION: u8 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClientFrame<'a> {
    Hello(Hello<'a>),
    Heartbeat,
    Close(Refusal),
    /// `transaction` is the client's number for the one that it sends in, or 0.
    OpenProducer {
        producer: u32,
        id: u64,
        transaction: u32,
    },
    /// Commit the transaction's sends, and acks for all that these consumers have read.
    Commit {
        request: u32,
        transaction: u32,
        consumed: Consumed<'a>,
    },
    /// As `Commit`, with acks for just these deliveries.
    CommitTags {
        request: u32,
        transaction: u32,
        acks: TagRanges<'a>,
    },
    /// As `Commit`, under a `number` by which a later connection of the session may ask about it.
    NumberedCommit {
        request: u32,
        transaction: u32,
        number: u64,
        consumed: Consumed<'a>,
    },
    /// Has the session's commit of this `number` taken effect? If not, it never will.
    Outcome {
        request: u32,
        number: u64,
    },
    /// Deliver these again. They count as having failed.
    Reject {
        consumer: u32,
        ranges: AckRanges<'a>,
    },
    /// Drop the transaction's sends.
    RollBack {
        transaction: u32,
    },
    /// Deliver again all that the consumer holds. `read` is as for `Unsubscribe`.
    Recover {
        consumer: u32,
        read: u64,
    },
    DeleteDurable {
        request: u32,
        name: &'a str,
    },
    /// Send the consumer its topics' last values again.
    Snapshot {
        consumer: u32,
    },
    CreateTemporary {
        request: u32,
        kind: DestinationKind,
        name: &'a str,
    },
    DeleteTemporary {
        request: u32,
        kind: DestinationKind,
        name: &'a str,
    },
    CloseProducer {
        producer: u32,
    },
    Publish(Publish<'a>),
    Subscribe(Subscribe<'a>),
    /// `read` is how many of the consumer's deliveries the application has seen.
    Unsubscribe {
        request: u32,
        consumer: u32,
        read: u64,
    },
    /// As `Unsubscribe`, but the consumer keeps what it has read, and its number.
    Release {
        request: u32,
        consumer: u32,
        read: u64,
    },
    Credit {
        consumer: u32,
        messages: u32,
        bytes: u32,
    },
    Ack {
        consumer: u32,
        ranges: AckRanges<'a>,
    },
    /// Deliver what the consumer's credit allows right now, then cancel its message credit.
    Drain {
        request: u32,
        consumer: u32,
    },
    /// Would a send to this destination be allowed?
    Lookup {
        request: u32,
        kind: DestinationKind,
        name: &'a str,
    },
    /// Deliver this channel's messages by TCP, from `sequence` on.
    MoveToTcp {
        consumer: u32,
        channel: u32,
        sequence: u64,
    },
    AnnounceNames {
        channel: u32,
    },
    Statistics {
        request: u32,
    },
    /// Which destination or connection factory goes by this name?
    Resolve {
        request: u32,
        name: &'a str,
    },
    /// Run one admin command.
    Admin {
        request: u32,
        command: &'a str,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Publish<'a> {
    pub producer: u32,
    pub wants_confirmation: bool,
    /// The sequence number of the first message that ends in this frame.
    pub first_sequence: u64,
    pub records: &'a [u8],
}

impl<'a> ClientFrame<'a> {
    pub fn read(frame_type: u8, payload: &'a [u8]) -> Result<Self, Malformed> {
        let fields = &mut Reader::new(payload);
        Ok(match frame_type {
            PUBLISH => Self::Publish(Publish {
                producer: fields.varint32()?,
                wants_confirmation: fields.u8()? & WANTS_CONFIRMATION != 0,
                first_sequence: fields.u48()?,
                records: fields.take_rest(),
            }),
            HELLO => Self::Hello(Hello::read(fields)?),
            HEARTBEAT => Self::Heartbeat,
            CLOSE => Self::Close(Refusal::read(fields)?),
            OPEN_PRODUCER => Self::OpenProducer {
                producer: fields.varint32()?,
                id: fields.u64()?,
                transaction: fields.varint32()?,
            },
            COMMIT => Self::Commit {
                request: fields.varint32()?,
                transaction: fields.varint32()?,
                consumed: Consumed(fields.take_rest()),
            },
            COMMIT_TAGS => Self::CommitTags {
                request: fields.varint32()?,
                transaction: fields.varint32()?,
                acks: TagRanges(fields.take_rest()),
            },
            NUMBERED_COMMIT => Self::NumberedCommit {
                request: fields.varint32()?,
                transaction: fields.varint32()?,
                number: fields.varint()?,
                consumed: Consumed(fields.take_rest()),
            },
            OUTCOME => Self::Outcome { request: fields.varint32()?, number: fields.varint()? },
            REJECT => {
                Self::Reject { consumer: fields.varint32()?, ranges: AckRanges(fields.take_rest()) }
            }
            ROLL_BACK => Self::RollBack { transaction: fields.varint32()? },
            RECOVER => Self::Recover { consumer: fields.varint32()?, read: fields.varint()? },
            DELETE_DURABLE => {
                Self::DeleteDurable { request: fields.varint32()?, name: fields.text()? }
            }
            RESOLVE => Self::Resolve { request: fields.varint32()?, name: fields.text()? },
            RELEASE => Self::Release {
                request: fields.varint32()?,
                consumer: fields.varint32()?,
                read: fields.varint()?,
            },
            ADMIN => Self::Admin { request: fields.varint32()?, command: fields.text()? },
            SNAPSHOT => Self::Snapshot { consumer: fields.varint32()? },
            CREATE_TEMPORARY => Self::CreateTemporary {
                request: fields.varint32()?,
                kind: read_kind(fields)?,
                name: fields.text()?,
            },
            DELETE_TEMPORARY => Self::DeleteTemporary {
                request: fields.varint32()?,
                kind: read_kind(fields)?,
                name: fields.text()?,
            },
            CLOSE_PRODUCER => Self::CloseProducer { producer: fields.varint32()? },
            SUBSCRIBE => Self::Subscribe(Subscribe::read(fields)?),
            UNSUBSCRIBE => Self::Unsubscribe {
                request: fields.varint32()?,
                consumer: fields.varint32()?,
                read: fields.varint()?,
            },
            CREDIT => Self::Credit {
                consumer: fields.varint32()?,
                messages: fields.varint32()?,
                bytes: fields.varint32()?,
            },
            ACK => {
                Self::Ack { consumer: fields.varint32()?, ranges: AckRanges(fields.take_rest()) }
            }
            DRAIN => Self::Drain { request: fields.varint32()?, consumer: fields.varint32()? },
            LOOKUP => Self::Lookup {
                request: fields.varint32()?,
                kind: read_kind(fields)?,
                name: fields.text()?,
            },
            MOVE_TO_TCP => Self::MoveToTcp {
                consumer: fields.varint32()?,
                channel: fields.varint32()?,
                sequence: fields.varint()?,
            },
            ANNOUNCE_NAMES => Self::AnnounceNames { channel: fields.varint32()? },
            STATISTICS => Self::Statistics { request: fields.varint32()? },
            _ => return Err(Malformed("a frame's type is not one that clients send")),
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let start = framing::start(out, self.frame_type());
        match *self {
            Self::Hello(ref hello) => hello.write(out),
            Self::Heartbeat => {}
            Self::Close(ref reason) => reason.write(out),
            Self::OpenProducer { producer, id, transaction } => {
                out.put_varint(producer);
                out.put_u64(id);
                out.put_varint(transaction);
            }
            Self::Commit { request, transaction, consumed: Consumed(acks) }
            | Self::CommitTags { request, transaction, acks: TagRanges(acks) } => {
                out.put_varints([request, transaction]);
                out.put(acks);
            }
            Self::NumberedCommit { request, transaction, number, consumed: Consumed(acks) } => {
                out.put_varints([request.into(), transaction.into(), number]);
                out.put(acks);
            }
            Self::Recover { consumer: first, read: second }
            | Self::Outcome { request: first, number: second } => {
                out.put_varints([first.into(), second])
            }
            Self::CloseProducer { producer: number }
            | Self::RollBack { transaction: number }
            | Self::Snapshot { consumer: number }
            | Self::AnnounceNames { channel: number }
            | Self::Statistics { request: number } => out.put_varint(number),
            Self::Admin { request, command: text }
            | Self::DeleteDurable { request, name: text }
            | Self::Resolve { request, name: text } => {
                out.put_varint(request);
                out.put_text(text);
            }
            Self::Publish(publish) => {
                out.put_varint(publish.producer);
                out.put_u8(if publish.wants_confirmation { WANTS_CONFIRMATION } else { 0 });
                out.put_u48(publish.first_sequence);
                out.put(publish.records);
            }
            Self::Subscribe(subscribe) => subscribe.write(out),
            Self::Unsubscribe { request: first, consumer: second, read: third }
            | Self::Release { request: first, consumer: second, read: third }
            | Self::MoveToTcp { consumer: first, channel: second, sequence: third } => {
                out.put_varints([first.into(), second.into(), third]);
            }
            Self::Credit { consumer, messages, bytes } => {
                out.put_varints([consumer, messages, bytes]);
            }
            Self::Ack { consumer, ranges } | Self::Reject { consumer, ranges } => {
                out.put_varint(consumer);
                out.put(ranges.0);
            }
            Self::Drain { request, consumer } => out.put_varints([request, consumer]),
            Self::Lookup { request, kind, name }
            | Self::CreateTemporary { request, kind, name }
            | Self::DeleteTemporary { request, kind, name } => {
                out.put_varint(request);
                write_kind(out, kind);
                out.put_text(name);
            }
        }
        framing::finish(out, start);
    }

    fn frame_type(&self) -> u8 {
        match self {
            Self::Hello(_) => HELLO,
            Self::Heartbeat => HEARTBEAT,
            Self::Close(_) => CLOSE,
            Self::OpenProducer { .. } => OPEN_PRODUCER,
            Self::CloseProducer { .. } => CLOSE_PRODUCER,
            Self::Publish(_) => PUBLISH,
            Self::Subscribe(_) => SUBSCRIBE,
            Self::Unsubscribe { .. } => UNSUBSCRIBE,
            Self::Credit { .. } => CREDIT,
            Self::Ack { .. } => ACK,
            Self::Drain { .. } => DRAIN,
            Self::Lookup { .. } => LOOKUP,
            Self::MoveToTcp { .. } => MOVE_TO_TCP,
            Self::AnnounceNames { .. } => ANNOUNCE_NAMES,
            Self::Statistics { .. } => STATISTICS,
            Self::Commit { .. } => COMMIT,
            Self::CommitTags { .. } => COMMIT_TAGS,
            Self::NumberedCommit { .. } => NUMBERED_COMMIT,
            Self::Outcome { .. } => OUTCOME,
            Self::Reject { .. } => REJECT,
            Self::RollBack { .. } => ROLL_BACK,
            Self::Recover { .. } => RECOVER,
            Self::DeleteDurable { .. } => DELETE_DURABLE,
            Self::Snapshot { .. } => SNAPSHOT,
            Self::Admin { .. } => ADMIN,
            Self::Release { .. } => RELEASE,
            Self::Resolve { .. } => RESOLVE,
            Self::CreateTemporary { .. } => CREATE_TEMPORARY,
            Self::DeleteTemporary { .. } => DELETE_TEMPORARY,
        }
    }
}

impl Publish<'_> {
    /// How much of the connection's window this frame uses. An empty frame is not free, so that
    /// the window bounds the number of frames in flight too.
    pub fn cost(&self) -> usize {
        self.records.len() + 64
    }

    /// Appends this frame, with `last` after its records.
    pub fn write_with(self, last: Record<'_>, out: &mut Vec<u8>) {
        let start = out.len() + framing::HEADER_BYTES;
        ClientFrame::Publish(self).write(out);
        last.write(out);
        framing::finish(out, start);
    }
}
