//! What a core does between turns: spin or sleep.

use std::time::{Duration, Instant};

use crate::Idle;

/// Waking costs about 20 µs. Spinning this long after a message avoids that at any rate above
/// 5,000 a second, and costs a quiet feed next to nothing.
const ADAPTIVE_SPIN: Duration = Duration::from_micros(200);
/// About as long as a sync takes on a fast disk.
const DEFER_TO_STORAGE: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub struct Idler {
    strategy: Idle,
    /// Whether another core is pinned to the same CPU, and needs the time that spinning takes.
    shares_cpu: bool,
    /// Whether the storage thread has a CPU that no core is pinned to.
    storage_has_cpu: bool,
    spin_until: Instant,
    /// Until then, spinning yields: the storage thread and the kernel's I/O workers need this CPU.
    defer_until: Instant,
}

impl Idler {
    pub fn new(strategy: Idle, shares_cpu: bool, storage_has_cpu: bool, now: Instant) -> Self {
        Self { strategy, shares_cpu, storage_has_cpu, spin_until: now, defer_until: now }
    }

    /// Notes that messages have moved. Heartbeats and timers are no reason to spin.
    pub fn note_traffic(&mut self, now: Instant) {
        self.spin_until = now + ADAPTIVE_SPIN;
    }

    /// Notes that the storage thread has work from this core.
    pub fn note_storage(&mut self, now: Instant) {
        if !self.storage_has_cpu {
            self.defer_until = now + DEFER_TO_STORAGE;
        }
    }

    pub fn should_sleep(&self, now: Instant) -> bool {
        match self.strategy {
            Idle::Spin => false,
            Idle::Adaptive => self.shares_cpu || now >= self.spin_until,
            Idle::Sleep => true,
        }
    }

    /// One round of spinning.
    pub fn relax(&self, now: Instant) {
        if self.shares_cpu || now < self.defer_until {
            std::thread::yield_now();
        } else {
            std::hint::spin_loop();
        }
    }
}
