//! Time as a number that processes on one machine can compare, and this thread's use of the CPU.

use std::fs;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub const SECOND_NS: u64 = 1_000_000_000;

#[inline]
pub fn now_ns() -> u64 {
    read_ns(ClockId::Monotonic)
}

#[inline]
fn read_ns(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * SECOND_NS + time.tv_nsec as u64
}

pub const fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

/// Equal in two processes only if their [`now_ns`] is the same clock. `None` if that is unknown.
pub fn identity() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    // A kernel without time namespaces has no such file, and no offsets.
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    Some(boot + &offsets)
}

/// Measures from when it is made.
#[derive(Debug)]
pub struct Stopwatch {
    start_ns: u64,
    cpu_start_ns: u64,
}

/// Time passed, and how much of it this thread spent on a CPU.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub elapsed: Duration,
    pub cpu: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { start_ns: now_ns(), cpu_start_ns: read_ns(ClockId::ThreadCPUTime) }
    }

    pub fn usage(&self) -> Usage {
        Usage {
            cpu: Duration::from_nanos(read_ns(ClockId::ThreadCPUTime) - self.cpu_start_ns),
            elapsed: Duration::from_nanos(now_ns() - self.start_ns),
        }
    }
}

/// Something to do every so often, starting one period from now.
#[derive(Debug)]
pub struct Every {
    period_ns: u64,
    next_ns: u64,
}

impl Every {
    pub fn new(period: Duration) -> Self {
        Self { period_ns: nanoseconds(period), next_ns: now_ns() + nanoseconds(period) }
    }

    #[inline]
    pub fn is_due(&mut self, now_ns: u64) -> bool {
        let is_due = now_ns >= self.next_ns;
        if is_due {
            self.next_ns = now_ns + self.period_ns;
        }
        is_due
    }
}
