//! A model subscriber or queue consumer. It decodes deliveries and checks them against its credit
//! as they come, then reads, acknowledges and grants more at its own pace.

use std::collections::{BTreeMap, VecDeque};

use ringcast::DestinationKind;
use ringcast::wire::codec::Reader;
use ringcast::wire::joining::Assembler;
use ringcast::wire::record::Record;
use ringcast::wire::{AckRanges, BrokerFrame, ClientFrame, PREFETCH_UNCOUNTED, Subscribe};

use super::line::{Line, Request};
use crate::ledger::{Ledger, Moment};
use crate::scenario::{QUEUES, TOPICS, UNLISTED, WILDCARDS, one_in, pick};
use crate::world::Context;

/// More than the longest message.
const AMPLE_BYTES: i64 = 2 << 20;

pub struct Habits {
    kind: DestinationKind,
    pattern: &'static str,
    no_acknowledge: bool,
    accepts_multicast: bool,
    /// 0 takes the destination's.
    prefetch: u32,
    /// The bytes that it will hold unread.
    byte_window: i64,
    /// The records that it reads each time its client acts, or `None` for all as they come.
    pace: Option<usize>,
    acknowledges_in_order: bool,
}

impl Habits {
    pub fn plain(queue: &'static str) -> Self {
        Self {
            kind: DestinationKind::Queue,
            pattern: queue,
            no_acknowledge: false,
            accepts_multicast: false,
            prefetch: 100,
            byte_window: AMPLE_BYTES,
            pace: None,
            acknowledges_in_order: true,
        }
    }

    pub fn draw(context: &mut Context) -> Self {
        let random = &mut context.random;
        let (kind, names): (_, &[_]) = match context.scenario.draws_queue(random) {
            true => (DestinationKind::Queue, &QUEUES),
            false if random.bool() => (DestinationKind::Topic, &TOPICS),
            false => (DestinationKind::Topic, &WILDCARDS),
        };
        Self {
            kind,
            pattern: if one_in(random, 30) { UNLISTED } else { pick(random, names) },
            no_acknowledge: one_in(random, if kind == DestinationKind::Queue { 6 } else { 2 }),
            accepts_multicast: random.bool(),
            prefetch: pick(random, &[0, 0, 0, 1, 7, 200]),
            byte_window: pick(random, &[1, 30_000, AMPLE_BYTES, AMPLE_BYTES]),
            pace: pick(random, &[None, None, Some(1), Some(10)]),
            acknowledges_in_order: random.bool(),
        }
    }
}

pub struct Consumer {
    number: u32,
    /// Its number in the ledger.
    pub entry: usize,
    habits: Habits,
    /// Known from SUBSCRIBED on. 0 fetches on demand.
    prefetch: Option<u32>,
    is_stopped: bool,
    is_leaving: bool,
    names: BTreeMap<u32, String>,
    assembler: Assembler,
    next_count: u32,
    /// Each unread record's length, and whether it ends a message.
    inbox: VecDeque<(i64, bool)>,
    unread_bytes: i64,
    byte_credit: i64,
    /// Running totals of messages.
    granted: u64,
    received: u64,
    read: u64,
    unacknowledged: Vec<u64>,
    open_drains: u32,
    /// The channels that it has not left for TCP yet, each with its first sequence number.
    channels: Vec<(u32, u64)>,
}

impl Consumer {
    pub fn subscribe(number: u32, habits: Habits, line: &mut Line, context: &mut Context) -> Self {
        let Habits { kind, pattern, no_acknowledge, accepts_multicast, prefetch, .. } = habits;
        let entry = context.ledger.add_consumer(kind, pattern, no_acknowledge);
        let request = line.open(Request::Subscribe(entry));
        line.send(ClientFrame::Subscribe(Subscribe {
            request,
            consumer: number,
            no_acknowledge,
            accepts_multicast,
            prefetch,
            ..Subscribe::new(kind, pattern)
        }));
        Self {
            number,
            entry,
            habits,
            prefetch: None,
            is_stopped: false,
            is_leaving: false,
            names: BTreeMap::new(),
            assembler: Assembler::default(),
            next_count: 1,
            inbox: VecDeque::new(),
            unread_bytes: 0,
            byte_credit: 0,
            granted: 0,
            received: 0,
            read: 0,
            unacknowledged: Vec::new(),
            open_drains: 0,
            channels: Vec::new(),
        }
    }

    pub fn start(&mut self, prefetch: u32) {
        self.prefetch = Some(prefetch);
        match prefetch {
            PREFETCH_UNCOUNTED => self.granted = u64::MAX,
            // Short of bytes, it could not tell whether a DRAIN had cancelled its credit.
            0 => (self.habits.byte_window, self.habits.pace) = (AMPLE_BYTES, None),
            _ => {}
        }
    }

    /// Takes nothing more until the run calms down.
    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn unsubscribe(&mut self, line: &mut Line, context: &mut Context) {
        if std::mem::replace(&mut self.is_leaving, true) {
            return;
        }
        let request = line.open(Request::Unsubscribe(self.entry));
        line.send(ClientFrame::Unsubscribe { request, consumer: self.number, read: self.read });
        context.ledger.consumer(self.entry).read = Some(self.read as usize);
        self.note_ending(context.ledger.moment(), context);
    }

    pub fn note_ending(&self, moment: Moment, context: &mut Context) {
        let record = context.ledger.consumer(self.entry);
        record.leaving_at = record.leaving_at.min(moment);
        record.unused_credit = self.granted - self.received;
    }

    pub fn drained(&mut self) {
        self.open_drains -= 1;
        // When it is leaving, the answer may only mean that the consumer is gone.
        if !self.is_leaving {
            self.granted = self.received;
        }
    }

    pub fn handle(&mut self, frame: BrokerFrame<'_>, ledger: &mut Ledger) {
        match frame {
            BrokerFrame::Join { invite, .. } => {
                self.channels.push((invite.channel, invite.first_sequence))
            }
            BrokerFrame::Deliver { records, .. } => {
                assert!(self.byte_credit > 0, "a delivery exceeds the byte credit");
                self.byte_credit -= records.len() as i64;
                self.unread_bytes += records.len() as i64;
                let mut reader = Reader::new(records);
                while !reader.is_empty() {
                    let (before, received) = (reader.rest().len(), self.received);
                    self.decode(Record::read(&mut reader).unwrap(), ledger);
                    let length = (before - reader.rest().len()) as i64;
                    self.inbox.push_back((length, self.received > received));
                }
            }
            _ => unreachable!("{frame:?} is not a consumer's"),
        }
    }

    fn decode(&mut self, record: Record<'_>, ledger: &mut Ledger) {
        if matches!(record, Record::Message { .. } | Record::Part(_)) {
            assert!(self.received < self.granted, "a delivery exceeds the message credit");
        }
        let is_part = matches!(record, Record::Part(_));
        assert!(is_part || self.assembler.is_idle(), "a long message is interrupted");
        match record {
            Record::Message { alias, bytes } => self.receive(alias, bytes, ledger),
            Record::Part(part) => {
                if let Some(message) = self.assembler.push(part).unwrap() {
                    self.receive(part.alias, &message, ledger);
                }
            }
            Record::Name { alias, name, .. } => drop(self.names.insert(alias, name.into())),
            Record::Forget { alias } => drop(self.names.remove(&alias)),
            Record::Gap { messages } => ledger.consumer(self.entry).missed += messages,
            Record::Redelivery { count } => self.next_count = count,
            Record::Restart | Record::LastValue | Record::Unknown => {
                panic!("a delivery has an unknown note")
            }
        }
    }

    fn receive(&mut self, alias: u32, bytes: &[u8], ledger: &mut Ledger) {
        let count = std::mem::replace(&mut self.next_count, 1);
        ledger.deliver(self.entry, &self.names[&alias], bytes, count);
        self.received += 1;
    }

    pub fn work(&mut self, acts: bool, line: &mut Line, context: &mut Context) {
        let Some(prefetch) = self.prefetch else { return };
        let is_calm = context.is_calm;
        if self.is_leaving || (self.is_stopped && !is_calm) {
            return;
        }
        match self.habits.pace {
            Some(records) if !is_calm => self.read(if acts { records } else { 0 }),
            _ => self.read(usize::MAX),
        }
        if !self.unacknowledged.is_empty() {
            self.acknowledge(line, context);
        }
        if !self.channels.is_empty() && (is_calm || (acts && one_in(&mut context.random, 4))) {
            for (channel, sequence) in self.channels.drain(..) {
                line.send(ClientFrame::MoveToTcp { consumer: self.number, channel, sequence });
            }
        }
        match prefetch {
            PREFETCH_UNCOUNTED => self.grant(0, line),
            0 if self.open_drains > 0 => {}
            0 if is_calm => self.grant(self.read + 1 - self.granted, line),
            0 if acts => self.fetch(line, context),
            0 => {}
            _ => self.grant(self.read + u64::from(prefetch) - self.granted, line),
        }
    }

    fn read(&mut self, records: usize) {
        for (length, ends_message) in self.inbox.drain(..records.min(self.inbox.len())) {
            self.unread_bytes -= length;
            if ends_message && self.habits.kind == DestinationKind::Queue {
                self.unacknowledged.push(self.read);
            }
            self.read += u64::from(ends_message);
        }
    }

    fn acknowledge(&mut self, line: &mut Line, context: &mut Context) {
        let keeps_some = !self.habits.acknowledges_in_order && !context.is_calm;
        let (kept, tags): (_, Vec<_>) = std::mem::take(&mut self.unacknowledged)
            .into_iter()
            .partition(|_| keeps_some && !one_in(&mut context.random, 3));
        self.unacknowledged = kept;
        let mut runs: Vec<_> = tags.chunk_by(|tag, next| tag + 1 == *next).collect();
        if keeps_some {
            context.random.shuffle(&mut runs);
        }
        let mut ranges = Vec::new();
        for run in runs {
            AckRanges::append(&mut ranges, run[0]..run[0] + run.len() as u64);
        }
        line.send(ClientFrame::Ack { consumer: self.number, ranges: AckRanges(&ranges) });
        let deliveries = &mut context.ledger.consumer(self.entry).deliveries;
        tags.into_iter().for_each(|tag| deliveries[tag as usize].is_acknowledged = true);
    }

    /// Grants `messages`, and the bytes that reading has freed.
    fn grant(&mut self, messages: u64, line: &mut Line) {
        let bytes = self.habits.byte_window - self.unread_bytes - self.byte_credit;
        if messages > 0 || bytes > 0 {
            self.granted += messages;
            self.byte_credit += bytes;
            let (messages, bytes) = (messages as u32, bytes as u32);
            line.send(ClientFrame::Credit { consumer: self.number, messages, bytes });
        }
    }

    /// A receive that does not wait. One that is cancelled and tried again drains twice.
    fn fetch(&mut self, line: &mut Line, context: &mut Context) {
        self.grant(1, line);
        self.open_drains = pick(&mut context.random, &[1, 1, 1, 2]);
        for _ in 0..self.open_drains {
            let request = line.open(Request::Drain(self.entry));
            line.send(ClientFrame::Drain { request, consumer: self.number });
        }
    }
}
