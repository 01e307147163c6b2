//! A token bucket of bytes, for a channel's `maxrate` and for each receiver's cap on repairs.

use std::time::{Duration, Instant};

#[derive(Debug, Clone)]
pub struct TokenBucket {
    bytes_per_second: f64,
    burst_bytes: f64,
    bytes: f64,
    updated: Instant,
}

impl TokenBucket {
    /// A full bucket.
    pub fn new(bytes_per_second: u64, burst_bytes: u64, now: Instant) -> Self {
        let burst_bytes = burst_bytes as f64;
        let bytes_per_second = bytes_per_second.max(1) as f64;
        Self { bytes_per_second, burst_bytes, bytes: burst_bytes, updated: now }
    }

    pub fn refill(&mut self, now: Instant) {
        let elapsed = now.saturating_duration_since(self.updated);
        self.updated = self.updated.max(now);
        self.add(elapsed.as_secs_f64() * self.bytes_per_second);
    }

    /// Adds to what time has brought.
    pub fn grant(&mut self, bytes: u64) {
        self.add(bytes as f64);
    }

    fn add(&mut self, bytes: f64) {
        self.bytes = (self.bytes + bytes).min(self.burst_bytes);
    }

    pub fn available_bytes(&self) -> usize {
        self.bytes as usize
    }

    pub fn take(&mut self, bytes: usize) {
        self.bytes -= bytes as f64;
    }

    /// When `bytes`, which is at most the burst, will be available.
    pub fn ready_at(&self, bytes: usize) -> Instant {
        if self.available_bytes() >= bytes {
            return self.updated;
        }
        // One byte and one nanosecond over, so that rounding cannot leave it short then.
        let seconds = (bytes as f64 + 1.0 - self.bytes) / self.bytes_per_second;
        self.updated + Duration::from_secs_f64(seconds) + Duration::from_nanos(1)
    }
}
