//! The frames that a broker sends. Bytes after the last known field are left for later versions.

use std::net::{Ipv4Addr, SocketAddrV4};

use super::codec::{Malformed, Put, Reader};
use super::framing::{self, CLOSE, HEARTBEAT};
use super::{Refusal, Statistic, Welcome};

const WELCOME: u8 = 0x81;
const DONE: u8 = 0x82;
const FAILED: u8 = 0x83;
const WINDOW: u8 = 0x84;
const CONFIRM: u8 = 0x85;
const REFUSE: u8 = 0x86;
const PAUSE: u8 = 0x87;
const RESUME: u8 = 0x88;
const SUBSCRIBED: u8 = 0x89;
const DELIVER: u8 = 0x8a;
const JOIN: u8 = 0x8b;
const STREAM_END: u8 = 0x8c;
const STATISTIC: u8 = 0x8d;
const SNAPSHOT_AT: u8 = 0x8e;
const END: u8 = 0x8f;
const ANSWER: u8 = 0x90;
const CANCEL: u8 = 0x91;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BrokerFrame<'a> {
    Welcome(Welcome),
    Heartbeat,
    Close(Refusal),
    Done {
        request: u32,
    },
    Failed {
        request: u32,
        refusal: Refusal,
    },
    /// The client's publishing window grows by this much.
    Window {
        bytes: u32,
    },
    /// Every message before `next_sequence` has been accepted, but for those that were refused.
    Confirm {
        producer: u32,
        next_sequence: u64,
    },
    /// `count` messages, from `sequence` on, were refused.
    Refuse {
        producer: u32,
        sequence: u64,
        count: u32,
        refusal: Refusal,
    },
    /// The destination behind `alias` is full: hold messages for it until `Resume`.
    Pause {
        producer: u32,
        alias: u32,
    },
    Resume {
        producer: u32,
        alias: u32,
    },
    /// The subscription is live. A `prefetch` of 0 means: fetch on each receive.
    Subscribed {
        request: u32,
        prefetch: u32,
        /// How many bytes of records the consumer should let the broker send ahead.
        window_bytes: u32,
    },
    /// The snapshot that follows covers the channel's messages before `sequence`, and no others.
    SnapshotAt {
        consumer: u32,
        channel: u32,
        sequence: u64,
    },
    /// Among the consumer's deliveries: its snapshot, or its browsing, ends here.
    End {
        consumer: u32,
    },
    Deliver {
        consumer: u32,
        records: &'a [u8],
    },
    /// Some of the consumer's topics come on this multicast channel.
    Join {
        consumer: u32,
        invite: ChannelInvite,
    },
    /// The broker is stopping, and the channel's last message was the one before `next_sequence`.
    StreamEnd {
        channel: u32,
        next_sequence: u64,
    },
    Statistic {
        request: u32,
        statistic: Statistic,
    },
    /// A piece of the answer to ADMIN or RESOLVE. It may end anywhere.
    Answer {
        request: u32,
        bytes: &'a [u8],
    },
    /// The broker has ended the consumer, and taken back what it held.
    Cancel {
        consumer: u32,
        refusal: Refusal,
    },
}

/// What a subscriber needs to receive a multicast channel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChannelInvite {
    pub channel: u32,
    pub name: String,
    pub group: SocketAddrV4,
    /// The interface that the broker sends on, which a client on the same host listens on.
    pub interface: Ipv4Addr,
    pub stream_id: u64,
    pub token: u64,
    pub first_datagram: u64,
    pub first_sequence: u64,
}

impl<'a> BrokerFrame<'a> {
    pub fn read(frame_type: u8, payload: &'a [u8]) -> Result<Self, Malformed> {
        let fields = &mut Reader::new(payload);
        Ok(match frame_type {
            DELIVER => Self::Deliver { consumer: fields.varint32()?, records: fields.take_rest() },
            WELCOME => Self::Welcome(Welcome::read(fields)?),
            HEARTBEAT => Self::Heartbeat,
            CLOSE => Self::Close(Refusal::read(fields)?),
            DONE => Self::Done { request: fields.varint32()? },
            FAILED => Self::Failed { request: fields.varint32()?, refusal: Refusal::read(fields)? },
            WINDOW => Self::Window { bytes: fields.varint32()? },
            CONFIRM => {
                Self::Confirm { producer: fields.varint32()?, next_sequence: fields.varint()? }
            }
            REFUSE => Self::Refuse {
                producer: fields.varint32()?,
                sequence: fields.varint()?,
                count: fields.varint32()?,
                refusal: Refusal::read(fields)?,
            },
            PAUSE => Self::Pause { producer: fields.varint32()?, alias: fields.varint32()? },
            RESUME => Self::Resume { producer: fields.varint32()?, alias: fields.varint32()? },
            SUBSCRIBED => Self::Subscribed {
                request: fields.varint32()?,
                prefetch: fields.varint32()?,
                window_bytes: fields.varint32()?,
            },
            SNAPSHOT_AT => Self::SnapshotAt {
                consumer: fields.varint32()?,
                channel: fields.varint32()?,
                sequence: fields.varint()?,
            },
            END => Self::End { consumer: fields.varint32()? },
            JOIN => {
                Self::Join { consumer: fields.varint32()?, invite: ChannelInvite::read(fields)? }
            }
            STREAM_END => {
                Self::StreamEnd { channel: fields.varint32()?, next_sequence: fields.varint()? }
            }
            STATISTIC => {
                Self::Statistic { request: fields.varint32()?, statistic: Statistic::read(fields)? }
            }
            ANSWER => Self::Answer { request: fields.varint32()?, bytes: fields.bytes()? },
            CANCEL => {
                Self::Cancel { consumer: fields.varint32()?, refusal: Refusal::read(fields)? }
            }
            _ => return Err(Malformed("a frame's type is not one that brokers send")),
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let start = framing::start(out, self.frame_type());
        match *self {
            Self::Welcome(ref welcome) => welcome.write(out),
            Self::Heartbeat => {}
            Self::Close(ref reason) => reason.write(out),
            Self::Done { request: number }
            | Self::End { consumer: number }
            | Self::Window { bytes: number } => out.put_varint(number),
            Self::Failed { request: number, ref refusal }
            | Self::Cancel { consumer: number, ref refusal } => {
                out.put_varint(number);
                refusal.write(out);
            }
            Self::Answer { request, bytes } => {
                out.put_varint(request);
                out.put_bytes(bytes);
            }
            Self::Confirm { producer: number, next_sequence }
            | Self::StreamEnd { channel: number, next_sequence } => {
                out.put_varints([number.into(), next_sequence]);
            }
            Self::Refuse { producer, sequence, count, ref refusal } => {
                out.put_varints([producer.into(), sequence, count.into()]);
                refusal.write(out);
            }
            Self::Pause { producer, alias } | Self::Resume { producer, alias } => {
                out.put_varints([producer, alias]);
            }
            Self::Subscribed { request, prefetch, window_bytes } => {
                out.put_varints([request, prefetch, window_bytes])
            }
            Self::SnapshotAt { consumer, channel, sequence } => {
                out.put_varints([consumer.into(), channel.into(), sequence])
            }
            Self::Deliver { consumer, records } => {
                out.put_varint(consumer);
                out.put(records);
            }
            Self::Join { consumer, ref invite } => {
                out.put_varint(consumer);
                invite.write(out);
            }
            Self::Statistic { request, ref statistic } => {
                out.put_varint(request);
                statistic.write(out);
            }
        }
        framing::finish(out, start);
    }

    /// Starts a DELIVER frame whose records the caller appends. End it with [`framing::finish`].
    pub fn start_deliver(out: &mut Vec<u8>, consumer: u32) -> usize {
        let start = framing::start(out, DELIVER);
        out.put_varint(consumer);
        start
    }

    fn frame_type(&self) -> u8 {
        match self {
            Self::Welcome(_) => WELCOME,
            Self::Heartbeat => HEARTBEAT,
            Self::Close(_) => CLOSE,
            Self::Done { .. } => DONE,
            Self::Failed { .. } => FAILED,
            Self::Window { .. } => WINDOW,
            Self::Confirm { .. } => CONFIRM,
            Self::Refuse { .. } => REFUSE,
            Self::Pause { .. } => PAUSE,
            Self::Resume { .. } => RESUME,
            Self::Subscribed { .. } => SUBSCRIBED,
            Self::Deliver { .. } => DELIVER,
            Self::Join { .. } => JOIN,
            Self::StreamEnd { .. } => STREAM_END,
            Self::Statistic { .. } => STATISTIC,
            Self::SnapshotAt { .. } => SNAPSHOT_AT,
            Self::End { .. } => END,
            Self::Answer { .. } => ANSWER,
            Self::Cancel { .. } => CANCEL,
        }
    }
}

impl ChannelInvite {
    fn read(fields: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            channel: fields.varint32()?,
            name: fields.text()?.to_owned(),
            group: SocketAddrV4::new(fields.array::<4>()?.into(), fields.u16()?),
            interface: fields.array::<4>()?.into(),
            stream_id: fields.u64()?,
            token: fields.u64()?,
            first_datagram: fields.varint()?,
            first_sequence: fields.varint()?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_varint(self.channel);
        out.put_text(&self.name);
        out.put(&self.group.ip().octets());
        out.put_u16(self.group.port());
        out.put(&self.interface.octets());
        out.put_u64(self.stream_id);
        out.put_u64(self.token);
        out.put_varints([self.first_datagram, self.first_sequence]);
    }
}
