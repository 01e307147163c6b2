//! Strangers send well-formed frames with arbitrary fields, and damaged ones, beside model clients.
//! No shard may panic, and the model clients' checks must all still hold.

mod shapes;

use fastrand::Rng;
use ringcast::destination::temporary_prefix;
use ringcast::wire::framing::Deframer;
use ringcast::wire::record::{self, MAX_MESSAGE_BYTES, MAX_WHOLE_BYTES, Part, Record};
use ringcast::wire::{
    AckRanges, BrokerFrame, ClientFrame, Consumed, Publish, Subscribe, TagRanges,
};
use ringcast::{DestinationKind, ErrorCode, Refusal};

use crate::client::hello;
use crate::network::{MILLISECOND, SharedSocket};
use crate::scenario::{Scenario, name_on_shard, one_in, pick, seeds};
use crate::world::World;

const ROUNDS: u64 = 1000;
const NAMES: [&str; 6] =
    ["junk.a", "junk.b", "junk.air.a", "junk.air.b", "junk.x.b", "junk.paced.a"];
const ODD_NAMES: [&str; 13] = [
    "",
    ">",
    "junk.>",
    "junk.*.a",
    "junk..a",
    "$sys.x",
    "junk.\0é",
    "x",
    "$sys.undelivered",
    "$sys.redelivery.delay",
    "$sys.monitor.Q.*.junk.>",
    "$TMP$.>",
    "$TMP$.0.a",
];

struct Stranger {
    socket: SharedSocket,
    deframer: Deframer,
    random: Rng,
    /// One field in this many is wild. The tame ones take a connection deep before it is closed.
    tameness: u32,
    damages_bytes: bool,
    next_sequence: u64,
    next_request: u32,
    was_told_why: bool,
    /// What the names of its temporary destinations start with, once it knows.
    prefix: Option<String>,
    shards: usize,
    now_ms: u64,
    /// A bit for each consumer that has asked for snapshots.
    snapshot_takers: u8,
}

impl Stranger {
    fn new(world: &mut World) -> Self {
        let (socket, mut random) = (world.connect(), world.context.random.fork());
        let mut stranger = Self {
            socket,
            deframer: Deframer::default(),
            tameness: pick(&mut random, &[4, 30, 200]),
            damages_bytes: one_in(&mut random, 3),
            random,
            next_sequence: 0,
            next_request: 0,
            was_told_why: false,
            prefix: None,
            shards: world.context.scenario.shards,
            now_ms: world.context.now / MILLISECOND,
            snapshot_takers: 0,
        };
        let mut bytes = Vec::new();
        hello().write(&mut bytes);
        let (id, transaction) = (u64::MAX - stranger.random.u64(..4), stranger.random.u32(..2));
        ClientFrame::OpenProducer { producer: 0, id, transaction }.write(&mut bytes);
        let mut records = Vec::new();
        for (alias, name) in (0..).zip(NAMES) {
            Record::Name { alias, kind: stranger.kind(), name }.write(&mut records);
        }
        stranger.publish(&records).write(&mut bytes);
        (0..4).for_each(|consumer| stranger.subscribe(consumer, &mut bytes));
        stranger.send(bytes);
        stranger
    }

    fn is_wild(&mut self) -> bool {
        one_in(&mut self.random, self.tameness)
    }

    fn wide(&mut self, tame: u64) -> u64 {
        let any = self.random.u64(..) >> self.random.u32(..64);
        let wild = pick(&mut self.random, &[0, 1, any, 1 << 31, (1 << 48) - 1, u64::MAX]);
        if self.is_wild() { wild } else { tame }
    }

    /// Below `bound`, unless it is wild.
    fn number(&mut self, bound: u32) -> u32 {
        let tame = self.random.u32(..bound);
        self.wide(tame.into()) as u32
    }

    fn request(&mut self) -> u32 {
        self.next_request += 1;
        self.wide(self.next_request.into()) as u32
    }

    fn kind(&mut self) -> DestinationKind {
        pick(&mut self.random, &[DestinationKind::Queue, DestinationKind::Topic])
    }

    fn name(&mut self) -> String {
        match (self.is_wild(), self.random.u32(..4)) {
            (false, 0) if self.random.bool() => self.temporary_name(),
            (false, _) => pick(&mut self.random, &NAMES).into(),
            (true, 0) => pick(&mut self.random, &["\u{1}", "a.", "é"]).repeat(60_000),
            (true, _) => pick(&mut self.random, &ODD_NAMES).into(),
        }
    }

    fn temporary_name(&mut self) -> String {
        let stem = format!(
            "{}{}",
            self.prefix.as_deref().unwrap_or("junk."),
            pick(&mut self.random, &["a", "b"])
        );
        name_on_shard(&stem, 0, self.shards)
    }

    fn message(&mut self, length: usize) -> Vec<u8> {
        if self.random.bool() {
            let is_wild = self.is_wild();
            return shapes::message(length, is_wild, self.now_ms, &mut self.random);
        }
        let mut bytes = vec![0; length];
        self.random.fill(&mut bytes[..length.min(32)]);
        if !self.is_wild() {
            bytes[0] = self.random.u8(..3);
        }
        bytes
    }

    fn write_record(&mut self, out: &mut Vec<u8>) {
        let alias = self.number(NAMES.len() as u32);
        match self.random.u32(..40) {
            0..4 => Record::Name { alias, kind: self.kind(), name: &self.name() }.write(out),
            4 => {
                let message = self.message(MAX_WHOLE_BYTES + 100);
                for offset in [0, MAX_WHOLE_BYTES] {
                    let mut part = Part::of(alias, &message, offset);
                    part.offset = self.wide(offset as u64) as u32;
                    if self.is_wild() {
                        part.total =
                            pick(&mut self.random, &[1, 1 << 20, MAX_MESSAGE_BYTES]) as u32;
                    }
                    Record::Part(part).write(out);
                }
            }
            5 if self.is_wild() => Record::Forget { alias }.write(out),
            6 if self.is_wild() => Record::Gap { messages: self.wide(1) }.write(out),
            _ => {
                let length = pick(&mut self.random, &[1, 2, 30, 30, 5000]);
                record::write_message(out, alias, &self.message(length));
            }
        }
    }

    fn publish<'a>(&mut self, records: &'a [u8]) -> ClientFrame<'a> {
        self.next_sequence += 100;
        ClientFrame::Publish(Publish {
            producer: self.number(1),
            wants_confirmation: self.random.bool(),
            first_sequence: self.wide(self.next_sequence),
            records,
        })
    }

    fn subscribe(&mut self, consumer: u32, out: &mut Vec<u8>) {
        let kind = self.kind();
        let is_durable = kind == DestinationKind::Topic && one_in(&mut self.random, 3);
        let (pattern, is_wild) = (self.name(), self.is_wild());
        let selector = shapes::selector(is_wild, &mut self.random);
        let (is_queue, is_shared) = (kind == DestinationKind::Queue, self.random.bool());
        let mut flag = |is_allowed: bool| self.random.bool() && (is_allowed || is_wild);
        let (browses, wants_snapshot) = (flag(is_queue), flag(!is_queue && !is_durable));
        let (is_transient, no_local) = (flag(is_durable && is_shared), flag(!is_durable));
        self.snapshot_takers &= !(1 << (consumer % 8));
        self.snapshot_takers |= u8::from(wants_snapshot) << (consumer % 8);
        let subscribe = Subscribe {
            request: self.request(),
            consumer,
            name: if is_durable { pick(&mut self.random, &["a", "b"]) } else { "" },
            is_shared,
            is_transient,
            no_local,
            browses,
            wants_snapshot,
            selector: &selector,
            no_acknowledge: self.random.bool() && (!is_durable || self.is_wild()),
            accepts_multicast: self.random.bool(),
            prefetch: self.number(10),
            ..Subscribe::new(kind, &pattern)
        };
        ClientFrame::Subscribe(subscribe).write(out);
    }

    fn write_frame(&mut self, out: &mut Vec<u8>) {
        let (request, consumer) = (self.request(), self.number(4));
        let (mut bytes, name) = (Vec::new(), self.name());
        let temporary = if self.is_wild() { name.clone() } else { self.temporary_name() };
        let frame = match self.random.u32(..37) {
            0..8 => {
                while bytes.len() < MAX_WHOLE_BYTES && !one_in(&mut self.random, 5) {
                    self.write_record(&mut bytes);
                }
                self.publish(&bytes)
            }
            8..12 => {
                let (messages, bytes) = (self.number(20), self.number(100_000));
                ClientFrame::Credit { consumer, messages, bytes }
            }
            12..14 => {
                let (one, other) = (self.wide(0), self.number(50).into());
                AckRanges::append(&mut bytes, one.min(other)..one.max(other));
                ClientFrame::Ack { consumer, ranges: AckRanges(&bytes) }
            }
            14..16 => {
                let read = self.number(10).into();
                ClientFrame::Unsubscribe { request, consumer, read: self.wide(read) }.write(out);
                return self.subscribe(consumer, out);
            }
            16 => ClientFrame::Drain { request, consumer },
            17 => ClientFrame::Lookup { request, kind: self.kind(), name: &name },
            18 => {
                let (channel, sequence) = (self.number(2), self.number(50).into());
                ClientFrame::MoveToTcp { consumer, channel, sequence: self.wide(sequence) }
            }
            19 => ClientFrame::AnnounceNames { channel: self.number(2) },
            20 if one_in(&mut self.random, 4) => ClientFrame::Statistics { request },
            21 if self.is_wild() => {
                ClientFrame::CloseProducer { producer: self.number(1) }.write(out);
                ClientFrame::OpenProducer {
                    producer: self.number(1),
                    id: u64::MAX,
                    transaction: self.number(2),
                }
            }
            22 if self.is_wild() => return self.subscribe(consumer, out),
            23 if self.is_wild() && self.random.bool() => hello(),
            23 if self.is_wild() => ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, name)),
            24..26 => {
                Consumed::append(&mut bytes, consumer, self.number(10).into());
                let consumed = Consumed(if self.random.bool() { &bytes } else { &[] });
                ClientFrame::Commit {
                    request,
                    transaction: self.number(1).saturating_add(1),
                    consumed,
                }
            }
            26 => ClientFrame::RollBack { transaction: self.number(2) },
            27 if one_in(&mut self.random, 4) => {
                ClientFrame::Recover { consumer, read: self.number(10).into() }
            }
            28 => ClientFrame::DeleteDurable { request, name: "a" },
            29..31 if self.snapshot_takers >> (consumer % 8) & 1 == 1 || self.is_wild() => {
                ClientFrame::Snapshot { consumer }
            }
            31..33 => ClientFrame::CreateTemporary { request, kind: self.kind(), name: &temporary },
            33 => ClientFrame::DeleteTemporary { request, kind: self.kind(), name: &temporary },
            34 => {
                let first = self.number(10).into();
                AckRanges::append(&mut bytes, first..self.wide(first + 2).max(first));
                ClientFrame::Reject { consumer, ranges: AckRanges(&bytes) }
            }
            35 => {
                let first = self.number(10).into();
                TagRanges::append(&mut bytes, consumer, first..self.wide(first + 2).max(first));
                let transaction = self.number(1).saturating_add(1);
                ClientFrame::CommitTags { request, transaction, acks: TagRanges(&bytes) }
            }
            36 if one_in(&mut self.random, 4) => {
                let read = self.number(10).into();
                ClientFrame::Release { request, consumer, read: self.wide(read) }
            }
            _ => ClientFrame::Heartbeat,
        };
        frame.write(out);
    }

    fn send(&mut self, mut bytes: Vec<u8>) {
        while self.damages_bytes && !bytes.is_empty() && one_in(&mut self.random, 4) {
            let within = pick(&mut self.random, &[16, 200, usize::MAX]).min(bytes.len());
            let index = self.random.usize(..within);
            match self.random.u32(..4) {
                0 => drop(bytes.remove(index)),
                1 => bytes.insert(index, self.random.u8(..)),
                _ => bytes[index] ^= 1 << self.random.u32(..8),
            }
        }
        self.socket.borrow_mut().to_broker.write(&bytes);
    }

    /// Returns whether the connection is still open.
    fn act(&mut self, now_ms: u64) -> bool {
        self.now_ms = now_ms;
        let bytes = self.socket.borrow_mut().to_client.read(&mut self.random);
        let result = self.deframer.feed(&bytes, |frame_type, payload| {
            let frame = BrokerFrame::read(frame_type, payload)?;
            self.was_told_why |= matches!(frame, BrokerFrame::Close(_));
            if let BrokerFrame::Welcome(welcome) = frame {
                self.prefix = Some(temporary_prefix(welcome.connection_id));
            }
            Ok(())
        });
        result.expect("the broker's own frames are well formed");
        let has_ended = self.socket.borrow().to_client.has_ended();
        assert!(!has_ended || self.was_told_why, "the broker hung up without a reason");

        let mut bytes = Vec::new();
        (0..self.random.u32(1..4)).for_each(|_| self.write_frame(&mut bytes));
        self.send(bytes);
        !has_ended && !one_in(&mut self.random, 100)
    }
}

impl Drop for Stranger {
    fn drop(&mut self) {
        if let Ok(mut socket) = self.socket.try_borrow_mut() {
            socket.reset(&mut self.random);
        }
    }
}

#[test]
fn arbitrary_frames_and_damaged_bytes_harm_no_other_client() {
    for seed in seeds(0..12) {
        let mut scenario = Scenario::new(seed);
        scenario.config.max_msg_memory = u64::MAX;
        let (shards, duration) = (1 + seed as usize % 3, 200 * MILLISECOND);
        let mut world =
            World::new(Scenario { shards, duration, clients: 2, longest_stall: 200, ..scenario });
        let mut strangers = Vec::new();
        for _ in 0..ROUNDS {
            strangers.resize_with(3, || Stranger::new(&mut world));
            strangers.retain_mut(|stranger| stranger.act(world.context.now / MILLISECOND));
            world.churn(duration / ROUNDS);
        }
        drop(strangers);
        let statistics = world.finish();
        for reason in ["protocol_violation", "malformed_frame"] {
            assert!(statistics.get("disconnects", reason) > 0, "no stranger met {reason}");
        }
    }
}
