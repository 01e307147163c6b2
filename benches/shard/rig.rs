//! Shards with a publisher and consumers, but no sockets or threads: frames go in, and the bytes
//! that come out are counted. `tests/allocations.rs` uses it too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ringcast::broker::{Batch, ClientKey, Memory, Sent, Shard, ShardId, Station};
use ringcast::config::Config;
use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::session::{Admission, Sessions};
use ringcast::wire::record::{self, Record};
use ringcast::wire::{AckRanges, ClientFrame, Hello, Publish, Subscribe, VERSION};
use ringcast::{BodyKind, DeliveryMode, DestinationKind, MessageId};

/// A round sends this many messages, or one to each topic if those are more.
const MESSAGES_PER_ROUND: u32 = 10_000;
/// About 44 KB.
const MESSAGES_PER_FRAME: u32 = 500;
/// A body of 64 bytes, with an id and a timestamp.
const MESSAGE_BYTES: usize = 85;
/// More than a message's share of its record, frame or datagram, and of the replies.
const OVERHEAD_BYTES: usize = 10;
const NOW_MS: u64 = 1_800_000_000_000;
const FRAME_INTERVAL: Duration = Duration::from_micros(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Reliable quotes, to this many subscribers by TCP.
    Topics { subscribers: usize },
    /// Reliable quotes, to a channel with one listener.
    Multicast,
    /// Confirmed messages, to one consumer that acknowledges them.
    Queue,
}

impl Route {
    fn kind(self) -> DestinationKind {
        if self == Self::Queue { DestinationKind::Queue } else { DestinationKind::Topic }
    }

    /// The standalone configuration multicasts `quotes.>`.
    fn prefix(self) -> &'static str {
        if self == Self::Multicast { "quotes" } else { "prices" }
    }

    /// How many copies of each message leave the broker.
    pub fn copies(self) -> usize {
        if let Self::Topics { subscribers } = self { subscribers } else { 1 }
    }
}

/// What the broker has besides the route.
#[derive(Debug, Clone, Copy)]
pub struct Crowd {
    pub topics: u32,
    /// Subscriptions that match none of the topics. Every other one has a wildcard.
    pub unrelated: u32,
    /// Whether the topics take their turns in another order than they were made in.
    pub is_shuffled: bool,
}

impl Crowd {
    pub const USUAL: Self = Self { topics: 10_000, unrelated: 0, is_shuffled: false };
}

/// The publisher is on the first shard, and the consumers are on the last.
pub struct Rig {
    route: Route,
    shards: Vec<Sessions>,
    publisher: ClientKey,
    consumers: Vec<ClientKey>,
    /// The records of each frame of a round.
    frames: Vec<Vec<u8>>,
    next_sequence: u64,
    now: Instant,
    input: Vec<u8>,
    output: Vec<u8>,
    ranges: Vec<u8>,
    batch: Batch,
}

impl Rig {
    /// `config` is the standalone one, perhaps with other limits.
    pub fn new(route: Route, shard_count: usize, crowd: Crowd, config: Config) -> Self {
        let (memory, now) = (Memory::new(config.max_msg_memory), Instant::now());
        let config = Arc::new(config);
        let sessions = |id| {
            let shard = Shard::new(id, shard_count, config.clone(), &memory, now);
            Sessions::new(shard, config.clone(), Admission::default(), now)
        };
        let mut shards: Vec<_> = ShardId::all(shard_count).map(sessions).collect();
        let publisher = connect(
            &mut shards[0],
            [ClientFrame::OpenProducer { producer: 0, id: 1, transaction: 0 }],
        );
        let pattern =
            if route == Route::Queue { "prices.0" } else { &format!("{}.>", route.prefix()) };
        let subscribe = ClientFrame::Subscribe(Subscribe {
            request: 0,
            consumer: 0,
            no_acknowledge: route != Route::Queue,
            accepts_multicast: true,
            prefetch: MESSAGES_PER_FRAME,
            ..Subscribe::new(route.kind(), pattern)
        });
        let home = &mut shards[shard_count - 1];
        let consumers = (0..route.copies()).map(|_| connect(home, [subscribe.clone()])).collect();
        let name = |number| format!("news.{number}{}", ["", ".>"][number as usize % 2]);
        let names: Vec<_> = (0..crowd.unrelated).map(name).collect();
        for names in names.chunks(50_000) {
            let subscribe = |(consumer, name)| {
                let plain = Subscribe::new(DestinationKind::Topic, String::as_str(name));
                ClientFrame::Subscribe(Subscribe { request: consumer, consumer, ..plain })
            };
            connect(home, (0..).zip(names).map(subscribe));
        }
        let mut rig = Self {
            route,
            shards,
            publisher,
            consumers,
            frames: Vec::new(),
            next_sequence: 0,
            now,
            input: Vec::new(),
            output: Vec::new(),
            ranges: Vec::new(),
            batch: Batch::default(),
        };
        rig.run_until_idle();
        // The first round defines the aliases, on the way in and on the way out.
        rig.frames = frames(route, crowd, true);
        rig.send_round();
        rig.frames = frames(route, crowd, false);
        rig
    }

    /// Does the cores' part in a scrape of the metrics.
    #[allow(dead_code, reason = "one of the two benchmarks that share this file uses it")]
    pub fn survey(&mut self) {
        self.shards.iter_mut().for_each(|it| _ = std::hint::black_box(it.shard().statistics()));
    }

    pub fn messages_per_round(&self) -> u32 {
        self.frames.len() as u32 * MESSAGES_PER_FRAME
    }

    /// Sends a round, and checks by their size that all of its messages came out.
    pub fn round(&mut self) {
        let bytes_each =
            self.send_round() / self.route.copies() / self.messages_per_round() as usize;
        assert!((MESSAGE_BYTES..MESSAGE_BYTES + OVERHEAD_BYTES).contains(&bytes_each));
    }

    /// Returns the number of bytes that came out.
    fn send_round(&mut self) -> usize {
        let mut bytes = 0;
        for index in 0..self.frames.len() {
            self.now += FRAME_INTERVAL;
            self.shards.iter_mut().for_each(|sessions| sessions.start_turn(self.now, NOW_MS));
            self.make_room();
            // This copy stands for the read from a socket.
            self.input.clear();
            let publish = Publish {
                producer: 0,
                wants_confirmation: self.route == Route::Queue,
                first_sequence: self.next_sequence,
                records: &self.frames[index],
            };
            ClientFrame::Publish(publish).write(&mut self.input);
            self.shards[0].receive(self.publisher, &self.input);
            self.next_sequence += u64::from(MESSAGES_PER_FRAME);
            bytes += self.run_until_idle();
        }
        bytes
    }

    /// Each consumer acknowledges the last frame's messages, and grants credit for the next.
    fn make_room(&mut self) {
        self.input.clear();
        if self.route == Route::Queue {
            self.ranges.clear();
            AckRanges::append(&mut self.ranges, 0..self.next_sequence);
            ClientFrame::Ack { consumer: 0, ranges: AckRanges(&self.ranges) }
                .write(&mut self.input);
        }
        ClientFrame::Credit { consumer: 0, messages: MESSAGES_PER_FRAME, bytes: 1 << 16 }
            .write(&mut self.input);
        let home = self.shards.last_mut().expect("there is a shard");
        self.consumers.iter().for_each(|&consumer| home.receive(consumer, &self.input));
    }

    /// Ends each shard's turn until no mail is left. Returns the number of bytes that came out.
    fn run_until_idle(&mut self) -> usize {
        let (mut bytes, mut has_mail, count) = (0, true, self.shards.len());
        while std::mem::take(&mut has_mail) {
            for from in ShardId::all(count) {
                bytes += end_turn(&mut self.shards[from.index()], &mut self.output);
                for to in ShardId::all(count) {
                    let sender = self.shards[from.index()].shard();
                    if sender.has_mail(to) {
                        has_mail = true;
                        sender.take_mail(to, &mut self.batch);
                        self.shards[to.index()].shard().receive_mail(from, &mut self.batch);
                    }
                }
            }
        }
        bytes
    }
}

fn connect<'a>(
    sessions: &mut Sessions,
    requests: impl IntoIterator<Item = ClientFrame<'a>>,
) -> ClientKey {
    let (key, mut bytes) = (sessions.accept_internal("trader".into(), false), Vec::new());
    let hello = Hello { oldest_version: VERSION, newest_version: VERSION, ..Hello::default() };
    ClientFrame::Hello(hello).write(&mut bytes);
    requests.into_iter().for_each(|request| request.write(&mut bytes));
    sessions.receive(key, &bytes);
    key
}

/// Returns the number of bytes for sockets, of either kind.
fn end_turn(sessions: &mut Sessions, output: &mut Vec<u8>) -> usize {
    let mut bytes = 0;
    sessions.end_turn();
    sessions.shard().transmit(|_, transmit| {
        bytes += transmit.bytes.len();
        Sent::Taken
    });
    while let Some((key, _)) = sessions.poll_action() {
        loop {
            output.clear();
            sessions.write_output(key, output);
            if std::hint::black_box(&output).is_empty() {
                break;
            }
            bytes += output.len();
        }
    }
    bytes
}

fn frames(route: Route, crowd: Crowd, defines_aliases: bool) -> Vec<Vec<u8>> {
    let (mode, destinations) = match route {
        Route::Queue => (DeliveryMode::NonPersistent, 1),
        _ => (DeliveryMode::Reliable, crowd.topics),
    };
    let mut aliases: Vec<_> =
        (0..destinations).cycle().take(destinations.max(MESSAGES_PER_ROUND) as usize).collect();
    if crowd.is_shuffled && !defines_aliases {
        fastrand::Rng::with_seed(1).shuffle(&mut aliases);
    }
    let mut frames = vec![Vec::new(); aliases.len() / MESSAGES_PER_FRAME as usize];
    for (number, alias) in (0..).zip(aliases) {
        let records = &mut frames[(number / MESSAGES_PER_FRAME) as usize];
        if defines_aliases && number < destinations {
            let name = &format!("{}.{alias}", route.prefix());
            Record::Name { alias, kind: route.kind(), name }.write(records);
        }
        let id = Some(MessageId::new(1, number.into()));
        let stamp = Stamp { mode, id, timestamp_ms: Some(NOW_MS) };
        let quote = Envelope { stamp, body_kind: BodyKind::Bytes, headers: &[], body: &[7; 64] };
        record::write_message(records, alias, &quote.to_vec());
    }
    frames
}
