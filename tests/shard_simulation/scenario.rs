//! What a seed decides before a run starts: the broker's configuration and the kind of load.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use fastrand::Rng;
use ringcast::Destination;
use ringcast::config::Config;
use ringcast::wire::record::MAX_WHOLE_BYTES;

use crate::faults::Fault;
use crate::network::{MILLISECOND, Micros};

pub const QUEUES: [&str; 4] = ["orders.new", "orders.paid", EXCLUSIVE_QUEUE, "orders.pull"];
pub const EXCLUSIVE_QUEUE: &str = "orders.solo";
pub const TOPICS: [&str; 7] = [
    "market.bonds.de",
    "market.bonds.us",
    "market.shares.de",
    "market.shares.us",
    "market.news",
    "market.fx.de",
    "market.fx.us",
];
pub const WILDCARDS: [&str; 5] =
    ["market.>", "market.*", "market.*.de", "market.bonds.*", "market.fx.>"];
/// A queue or topic that the configuration does not allow.
pub const UNLISTED: &str = "unlisted";

/// Names under `junk` are for clients that the ledger knows nothing of.
const FILES: [(&str, &str); 5] = [
    (
        "ringcast.conf",
        "multicast = on\nflow_control = on\nnpsend_check_mode = always\n\
         client_heartbeat_server = 300ms\nserver_heartbeat_client = 300ms",
    ),
    (
        "queues.conf",
        "orders.>\norders.paid failsafe\norders.solo exclusive\norders.pull prefetch=none\n\
         junk.>\njunk.*.a maxmsgs=20,overflowPolicy=discardOld,maxRedelivery=2,preserveUndelivered\n\
         junk.*.b exclusive,maxbytes=100KB,redeliveryDelay=2msec,sender_name\n\
         junk.paced.* flowControl=10KB,expiration=20msec",
    ),
    (
        "topics.conf",
        "market.>\nmarket.fx.> channel=fx\njunk.>\njunk.air.> channel=junk\n\
         junk.*.a lastValue=key,conflate=key,maxmsgs=5,overflowPolicy=discardOld\n\
         junk.*.b lastValue,maxbytes=100KB,overflowPolicy=rejectIncoming,sender_name_enforced\n\
         junk.paced.* flowControl=10KB,expiration=20msec,preserveUndelivered",
    ),
    ("bridges.conf", "[topic:junk.b]\nqueue=junk.x.b selector=\"key > 0\"\ntopic=junk.air.a"),
    ("channels.conf", "[fx]\naddress = 239.255.0.1:7223\n[junk]\naddress = 239.255.0.2:7223"),
];

static CONFIG: LazyLock<Config> = LazyLock::new(|| load(&FILES));

/// The configuration in these files, each a name and a text.
pub fn load(files: &[(&str, &str)]) -> Config {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Config::load(folder.path()).unwrap().config
}

/// The seeds for a test: `usual`, unless the environment names others.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SHARD_SEED") else { return usual };
    let number = |text: &str| text.parse::<u64>().expect("SHARD_SEED is N or N..M");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn one_in(random: &mut Rng, count: u32) -> bool {
    random.u32(..count) == 0
}

/// A name that starts with `stem`, and hashes to `shard`. A temporary destination's name holds its
/// connection's random id, which must not decide where it lives if a seed is to replay.
pub fn name_on_shard(stem: &str, shard: usize, shards: usize) -> String {
    let mut names = (1000..).map(|suffix| format!("{stem}{suffix}"));
    names.find(|name| crc32fast::hash(name.as_bytes()) as usize % shards == shard).unwrap()
}

#[derive(Clone)]
pub struct Scenario {
    pub seed: u64,
    pub config: Config,
    pub shards: usize,
    pub ring_slots: usize,
    /// How many clients are connected at a time.
    pub clients: usize,
    /// How long they come and go before the run settles.
    pub duration: Micros,
    /// The longest that a socket, a ring or a core stalls.
    pub longest_stall: Micros,
    /// The percentage of messages and consumers that are a queue's.
    pub queue_share: u32,
    /// The largest of the usual bodies. A few are far larger.
    pub usual_body_bytes: usize,
    pub fault: Option<Fault>,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(!seed);
        let mut config = CONFIG.clone();
        config.max_subscriber_backlog = pick(random, &[64 << 10, 64 << 10, 512 << 10, 64 << 20]);
        config.max_msg_memory = pick(random, &[1 << 20, u64::MAX, u64::MAX, u64::MAX]);
        config.max_client_msg_size = pick(random, &[60_000, 200_000, 2 << 20, 2 << 20]);
        config.channels[0].max_rate = pick(random, &[None, Some(16 << 20)]);
        config.channels[0].history_time = Duration::from_secs(3600);
        config.channels[0].history_bytes = 1 << 30;
        config.msg_swapping = seed.is_multiple_of(3);
        if seed.is_multiple_of(6) {
            config.max_msg_memory = 8 << 10;
        }
        config.stores.iter_mut().for_each(|store| store.segment_bytes = 256 << 10);
        Self {
            seed,
            config,
            shards: 1 + (seed % 8) as usize,
            ring_slots: pick(random, &[1, 2, 8]),
            clients: random.usize(2..=6),
            duration: pick(random, &[5, 100, 3000]) * MILLISECOND,
            longest_stall: pick(random, &[50, MILLISECOND, 10 * MILLISECOND]),
            queue_share: pick(random, &[10, 50, 90]),
            usual_body_bytes: pick(random, &[64, 2000, 20_000]),
            fault: None,
        }
    }

    pub fn is_short_of_memory(&self) -> bool {
        self.config.max_msg_memory != u64::MAX
    }

    pub fn draws_queue(&self, random: &mut Rng) -> bool {
        random.u32(..100) < self.queue_share
    }

    pub fn destination(&self, random: &mut Rng) -> Destination {
        let is_queue = self.draws_queue(random);
        let listed = pick(random, if is_queue { &QUEUES } else { &TOPICS });
        let name = if one_in(random, 50) { UNLISTED } else { listed };
        if is_queue { Destination::queue(name) } else { Destination::topic(name) }.unwrap()
    }

    pub fn body_bytes(&self, random: &mut Rng) -> usize {
        match random.u32(..2000) {
            0 => random.usize(1 << 20..3 << 19),
            1..10 => random.usize(MAX_WHOLE_BYTES..4 * MAX_WHOLE_BYTES),
            // With its envelope, just either side of the longest that travels whole.
            10..20 => MAX_WHOLE_BYTES - random.usize(13..18),
            _ => random.usize(..=self.usual_body_bytes),
        }
    }
}
