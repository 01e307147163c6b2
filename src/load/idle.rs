//! What the load's thread does after a turn without work: spin, yield or sleep.

use std::num::NonZeroU64;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use smallvec::SmallVec;

use super::clock::{SECOND_NS, nanoseconds};
use crate::Idle;

/// As long as the broker spins.
const ADAPTIVE_SPIN_NS: u64 = 200_000;
/// Clients keep timers of their own, for repairs and heartbeats, which run only when polled.
const LONGEST_SLEEP_NS: u64 = 1_000_000;
/// Waking takes tens of microseconds, and longer the longer the CPU has slept.
const SHORTEST_LEAD_NS: u64 = 50_000;
const LONGEST_LEAD_NS: u64 = 500_000;

#[derive(Debug)]
pub struct Idler {
    idle: Idle,
    /// How long before a message is due to be awake, so that waking is not measured as latency.
    lead_ns: u64,
    quiet_since_ns: Option<u64>,
}

impl Idler {
    pub fn new(idle: Idle, rate: Option<u64>) -> Result<Self> {
        // The default lets every timer fire 50 µs late.
        rustix::thread::set_current_timer_slack(NonZeroU64::new(1))
            .context("cannot set this thread's timer slack")?;
        let half_interval_ns = rate.map_or(0, |rate| SECOND_NS / rate / 2);
        let lead_ns = half_interval_ns.clamp(SHORTEST_LEAD_NS, LONGEST_LEAD_NS);
        Ok(Self { idle, lead_ns, quiet_since_ns: None })
    }

    #[inline]
    pub fn note_work(&mut self) {
        self.quiet_since_ns = None;
    }

    /// Returns by `due_ns`, and as soon as one of `sockets` is readable.
    pub fn rest<'a>(
        &mut self,
        now_ns: u64,
        due_ns: Option<u64>,
        sockets: impl Iterator<Item = BorrowedFd<'a>>,
    ) -> Result<()> {
        let quiet_ns = now_ns - *self.quiet_since_ns.get_or_insert(now_ns);
        let spare_ns = due_ns.unwrap_or(u64::MAX).saturating_sub(now_ns + self.lead_ns);
        match self.idle {
            Idle::Spin => {}
            // Yielding, since another process of the load may be waiting for this CPU.
            Idle::Adaptive if quiet_ns < ADAPTIVE_SPIN_NS => std::thread::yield_now(),
            _ if spare_ns == 0 => std::thread::yield_now(),
            _ => return sleep(Duration::from_nanos(spare_ns.min(LONGEST_SLEEP_NS)), sockets),
        }
        Ok(())
    }
}

/// Waits until one of `sockets` is readable, for at most `timeout`, which is under a second.
pub fn sleep<'a>(timeout: Duration, sockets: impl Iterator<Item = BorrowedFd<'a>>) -> Result<()> {
    let mut sockets: SmallVec<[_; 32]> =
        sockets.map(|socket| PollFd::from_borrowed_fd(socket, PollFlags::IN)).collect();
    match poll(&mut sockets, Some(&Timespec { tv_sec: 0, tv_nsec: nanoseconds(timeout) as _ })) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error).context("cannot wait for messages"),
    }
}
