//! When things may leave: data under `maxrate`, and heartbeats after it.

use std::time::{Duration, Instant};

use super::bucket::TokenBucket;

/// The burst is what the rate allows in 5 ms, so that a late timer costs no throughput.
const BURSTS_PER_SECOND: u64 = 200;
/// A backlog leaves in steps of a millisecond's worth, so that sends stay large.
const STEPS_PER_SECOND: u64 = 1000;

const FIRST_HEARTBEAT: Duration = Duration::from_millis(1);
const IDLE_HEARTBEAT: Duration = Duration::from_millis(250);
const STOPPING_HEARTBEAT: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct RateLimit {
    bucket: TokenBucket,
    step_bytes: usize,
}

impl RateLimit {
    pub fn new(bytes_per_second: u64, datagram_bytes: usize, now: Instant) -> Self {
        let burst_bytes = (bytes_per_second / BURSTS_PER_SECOND).max(2 * datagram_bytes as u64);
        let step_bytes = usize::try_from(bytes_per_second / STEPS_PER_SECOND).unwrap_or(usize::MAX);
        Self {
            bucket: TokenBucket::new(bytes_per_second, burst_bytes, now),
            step_bytes: step_bytes.max(datagram_bytes),
        }
    }

    /// How much may leave now, if that is a step or the whole backlog.
    pub fn allowance(&mut self, backlog_bytes: usize, now: Instant) -> Option<usize> {
        self.bucket.refill(now);
        let available = self.bucket.available_bytes();
        (available >= backlog_bytes.min(self.step_bytes)).then_some(available)
    }

    pub fn ready_at(&self, backlog_bytes: usize) -> Instant {
        self.bucket.ready_at(backlog_bytes.min(self.step_bytes))
    }

    pub fn spend(&mut self, bytes: usize) {
        self.bucket.take(bytes);
    }
}

/// Quick at first, so that the loss of the last datagram shows at once; then ever slower.
#[derive(Debug)]
pub struct HeartbeatTimer {
    due: Option<Instant>,
    interval: Duration,
    longest_interval: Duration,
}

impl HeartbeatTimer {
    pub fn stopped() -> Self {
        Self { due: None, interval: FIRST_HEARTBEAT, longest_interval: IDLE_HEARTBEAT }
    }

    #[inline]
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Starts over after a datagram that every receiver should have heard.
    pub fn restart(&mut self, now: Instant) {
        self.interval = FIRST_HEARTBEAT;
        self.due = Some(now + FIRST_HEARTBEAT);
    }

    /// Starts over, without putting off a heartbeat that is about to leave.
    pub fn hasten(&mut self, now: Instant) {
        let soon = now + FIRST_HEARTBEAT;
        self.interval = FIRST_HEARTBEAT;
        self.due = Some(self.due.map_or(soon, |due| due.min(soon)));
    }

    pub fn back_off(&mut self, now: Instant) {
        self.interval = (2 * self.interval).min(self.longest_interval);
        self.due = Some(now + self.interval);
    }

    pub fn stay_quick(&mut self) {
        self.longest_interval = STOPPING_HEARTBEAT;
    }

    pub fn stop(&mut self) {
        self.due = None;
    }
}
