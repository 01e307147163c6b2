//! What a run will send and where. The publisher chooses it, and tells subscribers elsewhere.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::options::{Options, Role};
use super::stamp::STAMP_BYTES;
use crate::random::random_u64;

pub const MAX_SIZE_BYTES: usize = 512 << 20;
pub const MAX_RATE: u64 = 1_000_000_000;
pub const MAX_DURATION: Duration = Duration::from_secs(86_400);
pub const MAX_CLIENTS: usize = 10_000;
pub const MAX_TOPICS: usize = 1_000_000;
pub const MAX_IN_FLIGHT: u64 = 1_000_000;
/// Each subscriber keeps 8 bytes for each publisher and topic, so this is 512 MB.
const MAX_STREAMS: usize = 1 << 26;

/// Enough to keep a broker busy, and little enough to stay in caches and socket buffers.
const CLOSED_LOOP_BYTES: u64 = 2 << 20;
/// With a rate, the limit only stops this thread from overrunning its own subscribers.
const OPEN_LOOP_BYTES: u64 = 16 << 20;
/// About what a protocol adds to a body.
const OVERHEAD_BYTES: u64 = 32;
/// How many bursts are in flight at once: several keep every stage busy.
pub const BURSTS: u64 = 4;
const MAX_BURST_BYTES: u64 = 512 << 10;

/// The destinations that one publisher or subscriber uses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    name: String,
    topics: usize,
    is_queue: bool,
    is_control: bool,
}

impl Route {
    pub fn topic(name: &str) -> Self {
        Self { name: name.into(), topics: 1, is_queue: false, is_control: false }
    }

    pub fn queue(name: &str) -> Self {
        Self { is_queue: true, ..Self::topic(name) }
    }

    /// Whether subscribers share the messages, instead of each getting all.
    pub fn is_queue(&self) -> bool {
        self.is_queue
    }

    /// Whether this carries the engine's own talk between processes, which must go by TCP.
    pub fn is_control(&self) -> bool {
        self.is_control
    }

    /// The names to send to, by topic index.
    pub fn names(&self) -> impl Iterator<Item = String> {
        (0..self.topics).map(|index| match self.topics {
            1 => self.name.clone(),
            _ => format!("{}.{index}", self.name),
        })
    }

    /// What to subscribe to.
    pub fn pattern(&self) -> String {
        if self.topics == 1 { self.name.clone() } else { format!("{}.*", self.name) }
    }

    pub(super) fn spread_over(self, topics: usize) -> Self {
        Self { topics, ..self }
    }

    /// The topic on which the processes that load this route talk in one `direction`.
    pub(super) fn control(&self, direction: &str) -> Self {
        let kind = if self.is_queue { "queue" } else { "topic" };
        Self { is_control: true, ..Self::topic(&format!("_perf.{direction}.{kind}.{}", self.name)) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// Random. It tells this run's messages from any others on the same destinations.
    pub run: u64,
    pub is_queue: bool,
    pub size_bytes: usize,
    pub rate: Option<u64>,
    pub warmup: Duration,
    pub duration: Duration,
    pub publishers: usize,
    pub subscribers: usize,
    pub topics: usize,
    /// The most messages that may be sent and not yet received.
    pub in_flight: u64,
    /// The most that each publisher may have sent and not yet had confirmed.
    pub unconfirmed: Option<u64>,
}

impl Plan {
    pub fn new(route: &Route, options: &Options) -> Result<Self> {
        let fitting = |bytes: u64| (bytes / (options.size as u64 + OVERHEAD_BYTES)).max(1);
        let in_flight = options.in_flight.unwrap_or(match (options.rate, options.role) {
            // Even large messages should overlap.
            (None, _) => fitting(CLOSED_LOOP_BYTES).max(fitting(OPEN_LOOP_BYTES).min(BURSTS)),
            (Some(_), Role::Both) => fitting(OPEN_LOOP_BYTES),
            // A feed does not wait for subscribers on other hosts.
            (Some(_), _) => u64::MAX,
        });
        let plan = Self {
            run: random_u64(),
            is_queue: route.is_queue,
            size_bytes: options.size,
            rate: options.rate,
            warmup: options.warmup,
            duration: options.duration,
            publishers: options.publishers,
            subscribers: options.subscribers,
            topics: options.topics,
            in_flight,
            unconfirmed: options.unconfirmed,
        };
        plan.check(options.subscribers)?;
        Ok(plan)
    }

    /// Refuses a plan that a process with this many subscribers could not follow.
    pub fn check(&self, subscribers: usize) -> Result<()> {
        ensure!(
            (STAMP_BYTES..=MAX_SIZE_BYTES).contains(&self.size_bytes)
                && (1..=MAX_CLIENTS).contains(&self.publishers)
                && (1..=MAX_CLIENTS).contains(&self.subscribers)
                && (1..=MAX_TOPICS).contains(&self.topics)
                && self.rate.is_none_or(|rate| (1..=MAX_RATE).contains(&rate))
                && self.warmup.max(self.duration) <= MAX_DURATION
                && !self.duration.is_zero(),
            "the load is out of range: {self:?}"
        );
        ensure!(!self.is_queue || self.topics == 1, "--topics does not go with a queue");
        ensure!(
            self.publishers * self.topics * subscribers <= MAX_STREAMS,
            "publishers × topics × subscribers is over {MAX_STREAMS}, too many to check for order"
        );
        Ok(())
    }

    /// The most messages to send in one turn.
    pub fn burst(&self) -> u64 {
        let fitting = MAX_BURST_BYTES / (self.size_bytes as u64 + OVERHEAD_BYTES);
        let window = self.in_flight.min(self.unconfirmed.unwrap_or(u64::MAX));
        (window / BURSTS).min(fitting).max(1)
    }
}
