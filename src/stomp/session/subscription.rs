//! One subscription: turns its native deliveries into MESSAGE frames, and keeps what is not yet
//! acknowledged and the credit that has been earned.

use std::collections::VecDeque;
use std::fmt::Write;
use std::ops::Range;

use foldhash::HashMap;

use super::message_frame;
use super::output::Output;
use crate::message::{Message, MessageId, RawMessage};
use crate::stomp::codec::Version;
use crate::textual::names;
use crate::wire::codec::Malformed;
use crate::wire::joining::Assembler;
use crate::wire::record::Record;
use crate::wire::{AckRanges, ClientFrame, PREFETCH_UNCOUNTED};

/// Small, so that a slow client's backlog stays at the broker, which limits and conflates it.
const WINDOW_BYTES: u32 = 512 * 1024;
/// An ACK frame is sent once its ranges take this much.
const ACK_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AckMode {
    #[default]
    Auto,
    Client,
    ClientIndividual,
}

/// What SUBSCRIBE has asked for.
#[derive(Debug, Default)]
pub struct Terms {
    pub id: Box<str>,
    pub mode: AckMode,
    /// Whether the broker keeps each message until it is acknowledged, as it does for no plain
    /// subscriber to a topic.
    pub is_kept: bool,
    pub wants_snapshots: bool,
    /// The client's name for it, if the destination is temporary.
    pub private_name: Option<Box<str>>,
}

#[derive(Debug, Default)]
pub struct Subscription {
    pub terms: Terms,
    consumer: u32,
    /// With its tag, this makes an id for a message that has none.
    stand_in: u64,
    /// By alias.
    destinations: HashMap<u32, String>,
    assembler: Assembler,
    /// What that holds.
    pub unfinished_bytes: usize,
    notes: Notes,
    snapshot: Snapshot,
    /// How many messages have left for the client, which is the next one's tag.
    pub delivered: u64,
    /// By ascending tag.
    pub unacknowledged: VecDeque<(u64, MessageId)>,
    prefetch: u32,
    granted_messages: u64,
    earned_bytes: u32,
    acks: Vec<u8>,
    open_ack: Range<u64>,
    scratch: String,
    /// Whether it is listed as having something to report.
    pub is_listed: bool,
}

/// What has been said of the next message.
#[derive(Debug, Default)]
struct Notes {
    delivery_count: Option<u32>,
    missed: u64,
    is_last_value: bool,
}

#[derive(Debug, Default)]
struct Snapshot {
    is_open: bool,
    is_due: bool,
}

impl Subscription {
    pub fn new(consumer: u32, terms: Terms) -> Self {
        let snapshot = Snapshot { is_open: terms.wants_snapshots, is_due: false };
        Self { terms, consumer, snapshot, stand_in: crate::random::random_u64(), ..Self::default() }
    }

    pub fn start(&mut self, prefetch: u32, window_bytes: u32) {
        (self.prefetch, self.earned_bytes) = (prefetch, window_bytes.min(WINDOW_BYTES));
    }

    pub fn end_snapshot(&mut self) {
        self.snapshot.is_open = false;
    }

    /// `length` is that of the record as it came.
    pub fn take(
        &mut self,
        record: Record<'_>,
        length: usize,
        output: &mut Output,
    ) -> Result<(), Malformed> {
        self.earned_bytes += length as u32;
        match record {
            Record::Message { alias, bytes } => self.deliver(alias, bytes, output)?,
            Record::Part(part) => {
                self.unfinished_bytes = if part.is_last() { 0 } else { part.end() };
                if let Some(bytes) = self.assembler.push(part)? {
                    self.deliver(part.alias, &bytes, output)?;
                }
            }
            Record::Name { alias, kind, name } => {
                self.destinations.insert(alias, names::spell(kind, name));
            }
            Record::Gap { messages } => {
                self.notes.missed += messages;
                self.snapshot.is_due = self.terms.wants_snapshots;
            }
            Record::Redelivery { count } => self.notes.delivery_count = Some(count),
            Record::LastValue => self.notes.is_last_value = true,
            Record::Forget { .. } | Record::Restart | Record::Unknown => {}
        }
        Ok(())
    }

    fn deliver(&mut self, alias: u32, bytes: &[u8], output: &mut Output) -> Result<(), Malformed> {
        let message = Message::decode(bytes)?;
        let destination = (self.terms.private_name.as_deref())
            .or_else(|| self.destinations.get(&alias).map(String::as_str))
            .ok_or(Malformed("a delivery has an alias with no name"))?;
        let (tag, notes, version) =
            (self.delivered, std::mem::take(&mut self.notes), output.version);
        let id = message.id().unwrap_or(MessageId::new(self.stand_in, tag));
        output.frame("MESSAGE", |mut frame| {
            frame.header("destination", destination);
            frame.header("subscription", &self.terms.id);
            frame.plain("message-id", spell_id(id, version, &mut self.scratch));
            if self.terms.mode != AckMode::Auto {
                self.scratch.clear();
                // Writing to a string cannot fail.
                let _ = write!(self.scratch, "{}-{tag}", self.consumer);
                frame.plain("ack", &self.scratch);
            }
            if let Some(count) = notes.delivery_count {
                frame.plain("redelivered", "true");
                frame.number("delivery-count", count.into());
            }
            if notes.missed > 0 {
                frame.number("messages-missed", notes.missed);
            }
            if notes.is_last_value {
                frame.plain("last-value", "true");
            }
            message_frame::finish(frame, message);
        });
        self.delivered += 1;
        match self.terms.mode {
            AckMode::Auto => self.acknowledge(tag),
            _ => self.unacknowledged.push_back((tag, id)),
        }
        Ok(())
    }

    /// Notes an ack, to be sent with the next report.
    pub fn acknowledge(&mut self, tag: u64) {
        if !self.terms.is_kept {
            return;
        } else if self.open_ack.end != tag {
            self.close_ack_range();
            self.open_ack = tag..tag;
        }
        self.open_ack.end += 1;
    }

    pub fn has_many_acks(&self) -> bool {
        self.acks.len() >= ACK_BYTES
    }

    fn close_ack_range(&mut self) {
        if !self.open_ack.is_empty() {
            AckRanges::append(&mut self.acks, std::mem::take(&mut self.open_ack));
        }
    }

    pub fn write_acks(&mut self, out: &mut Vec<u8>) {
        self.close_ack_range();
        if !self.acks.is_empty() {
            ClientFrame::Ack { consumer: self.consumer, ranges: AckRanges(&self.acks) }.write(out);
            self.acks.clear();
        }
    }

    /// Asks for as much as the client has made room for.
    pub fn write_credit(&mut self, out: &mut Vec<u8>) {
        let (consumer, settled) =
            (self.consumer, self.delivered - self.unacknowledged.len() as u64);
        // Where the broker does not count messages, their credit still shows it progress.
        let ahead = if self.prefetch == PREFETCH_UNCOUNTED { 0 } else { self.prefetch };
        let messages = (settled + u64::from(ahead)).saturating_sub(self.granted_messages);
        self.granted_messages += messages;
        let (messages, bytes) = (messages as u32, std::mem::take(&mut self.earned_bytes));
        if messages > 0 || bytes > 0 {
            ClientFrame::Credit { consumer, messages, bytes }.write(out);
        }
        if self.snapshot.is_due && !self.snapshot.is_open {
            self.snapshot = Snapshot { is_open: true, is_due: false };
            ClientFrame::Snapshot { consumer }.write(out);
        }
    }
}

/// JMSMessageID, with its colons as `version` needs them.
fn spell_id(id: MessageId, version: Version, text: &mut String) -> &str {
    let colon = if version == Version::V1_0 { ":" } else { "\\c" };
    let digits = |number: u64, count: u32| {
        (0..count)
            .rev()
            .map(move |place| b"0123456789abcdef"[(number >> (4 * place) & 15) as usize])
    };
    text.clear();
    text.extend(["ID", colon]);
    text.extend(digits(id.producer(), 16).map(char::from));
    text.push_str(colon);
    text.extend(digits(id.sequence(), (id.sequence() | 1).ilog2() / 4 + 1).map(char::from));
    text
}
