//! One simulated subscriber. It checks every event against what was published: in order, once,
//! whole, under the right name, and with each sequence number accounted for.

use std::collections::HashMap;
use std::net::SocketAddrV4;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ringcast::multicast::{Receiver, StreamEvent};

/// What the network does to a host's datagrams. The shares are from 0 to 1.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub loss: f64,
    pub nak_loss: f64,
    pub duplication: f64,
    pub corruption: f64,
    pub delay: Duration,
    /// A random extra delay of up to this much, which reorders.
    pub jitter: Duration,
}

impl Link {
    pub const CLEAN: Self = Self::losing(0.0);

    /// Loses this share in both directions.
    pub const fn losing(loss: f64) -> Self {
        let (delay, jitter) = (Duration::from_micros(50), Duration::ZERO);
        Self { loss, nak_loss: loss, duplication: 0.0, corruption: 0.0, delay, jitter }
    }
}

#[derive(Debug)]
pub struct Published {
    pub topic: String,
    pub bytes: &'static [u8],
    pub at: Instant,
}

/// Bytes that differ from those of the messages nearby.
pub fn message_bytes(sequence: usize, length: usize) -> &'static [u8] {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut noise = vec![0; 2 << 20];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        noise
    });
    &NOISE[sequence % 65_521..][..length]
}

pub struct Host {
    pub receiver: Receiver,
    pub address: SocketAddrV4,
    pub token: u64,
    pub link: Link,
    pub log: Log,
}

#[derive(Default)]
pub struct Log {
    pub next_sequence: u64,
    pub names: HashMap<u32, String>,
    pub gaps: Vec<Range<u64>>,
    /// One for each message delivered.
    pub latencies: Vec<Duration>,
}

impl Log {
    pub fn record(&mut self, event: StreamEvent<'_>, published: &[Published], now: Instant) {
        match event {
            StreamEvent::Name { alias, name } => {
                let earlier = self.names.insert(alias, name.to_owned());
                assert!(earlier.is_none_or(|earlier| earlier == name), "alias {alias} was reused");
            }
            StreamEvent::Forget { alias } => assert!(self.names.remove(&alias).is_some()),
            StreamEvent::Message { alias, sequence, bytes } => {
                assert_eq!(sequence, self.next_sequence);
                let original = &published[sequence as usize];
                assert_eq!(self.names.get(&alias), Some(&original.topic));
                assert!(bytes == original.bytes, "message {sequence} changed on its way");
                self.latencies.push(now - original.at);
                self.next_sequence += 1;
            }
            StreamEvent::Gap { first_sequence, messages } => {
                assert_eq!(first_sequence, self.next_sequence);
                assert!(messages > 0);
                self.next_sequence += messages;
                self.gaps.push(first_sequence..self.next_sequence);
            }
        }
    }
}

impl Host {
    pub fn count(&self, name: &str) -> u64 {
        find_counter(self.receiver.counters(), name)
    }

    /// Each gap as its first sequence number and the one after its last.
    pub fn gaps(&self) -> Vec<(u64, u64)> {
        self.log.gaps.iter().map(|gap| (gap.start, gap.end)).collect()
    }

    pub fn latency_at(&self, quantile: f64) -> Duration {
        let mut latencies = self.log.latencies.clone();
        let index = ((latencies.len() - 1) as f64 * quantile) as usize;
        *latencies.select_nth_unstable(index).1
    }
}

pub fn find_counter(mut counters: impl Iterator<Item = (&'static str, u64)>, name: &str) -> u64 {
    counters.find(|&(other, _)| other == name).unwrap_or_else(|| panic!("no counter {name}")).1
}
