//! Which datagrams are missing, and when to ask for each.
//!
//! Only the first [`MAX_NAK_DATAGRAMS`] missing ones are asked for at a time. So a long hole is
//! repaired at the pace at which the receiver reads, and does not overrun its socket again.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::multicast::datagram::{MAX_NAK_DATAGRAMS, MAX_NAK_RANGES};

/// Above a LAN's round trip plus the sender's wait for other NAKs, and short enough that a repair
/// can be lost three times within 5 ms.
const MIN_RETRY: Duration = Duration::from_millis(1);
/// Several retries fit in the 400 ms for which a stopping sender waits.
const MAX_RETRY: Duration = Duration::from_millis(50);
/// How many NAKs for a hole are followed by the shortest wait, before it starts to double.
const QUICK_ATTEMPTS: u32 = 3;

#[derive(Debug)]
pub struct Holes {
    /// Ascending, disjoint and none empty.
    holes: VecDeque<Hole>,
    /// A low estimate of the time from a NAK to its repair.
    round_trip: Duration,
    /// A time in the past, at which a new hole is due.
    created: Instant,
    due_ranges: Vec<Range<u64>>,
}

#[derive(Debug, Clone)]
struct Hole {
    datagrams: Range<u64>,
    due: Instant,
    /// The last NAK, or the last repair next to the hole's start.
    touched: Instant,
    attempts: u32,
    /// The first NAK, or that repair. `None` until asked for.
    waiting_since: Option<Instant>,
    /// Whether `waiting_since` is the time of a NAK, and so measures a round trip.
    is_timed: bool,
}

impl Holes {
    pub fn new(now: Instant) -> Self {
        Self {
            holes: VecDeque::new(),
            round_trip: Duration::ZERO,
            created: now,
            due_ranges: Vec::new(),
        }
    }

    /// Adds datagrams that come after all the others.
    pub fn add(&mut self, datagrams: Range<u64>) {
        match self.holes.back_mut() {
            Some(last) if last.datagrams.end == datagrams.start && last.waiting_since.is_none() => {
                last.datagrams.end = datagrams.end;
            }
            _ => self.holes.push_back(Hole {
                datagrams,
                due: self.created,
                touched: self.created,
                attempts: 0,
                waiting_since: None,
                is_timed: false,
            }),
        }
    }

    pub fn contains(&self, number: u64) -> bool {
        self.index_of(number).is_some()
    }

    fn index_of(&self, number: u64) -> Option<usize> {
        let index = self.holes.partition_point(|hole| hole.datagrams.end <= number);
        self.holes.get(index)?.datagrams.contains(&number).then_some(index)
    }

    /// Notes that a missing datagram has arrived.
    pub fn fill(&mut self, number: u64, now: Instant) {
        let Some(index) = self.index_of(number) else { return };
        let mut after = self.holes[index].clone();
        after.datagrams.start = number + 1;
        if let Some(since) = after.waiting_since {
            if after.is_timed {
                self.measure(now.saturating_duration_since(since));
            }
            // Repairs come in ascending order, so the rest is probably on its way.
            (after.due, after.touched) = (now + self.retry_interval(1), now);
            (after.attempts, after.waiting_since, after.is_timed) = (1, Some(now), false);
        }
        let before = &mut self.holes[index];
        (before.datagrams.end, before.is_timed) = (number, false);
        match (before.datagrams.is_empty(), after.datagrams.is_empty()) {
            (true, true) => drop(self.holes.remove(index)),
            (true, false) => *before = after,
            (false, true) => {}
            (false, false) => self.holes.insert(index + 1, after),
        }
    }

    /// Falls at once and rises slowly, because a sample is too long whenever a repair was lost.
    fn measure(&mut self, sample: Duration) {
        self.round_trip = sample.min(self.round_trip + self.round_trip.max(MIN_RETRY) / 8);
    }

    fn retry_interval(&self, attempts: u32) -> Duration {
        let doublings = attempts.saturating_sub(QUICK_ATTEMPTS).min(6);
        ((2 * self.round_trip).max(MIN_RETRY) * (1 << doublings)).min(MAX_RETRY)
    }

    pub fn remove_before(&mut self, end: u64) {
        while let Some(first) = self.holes.front_mut()
            && first.datagrams.start < end
        {
            if first.datagrams.end <= end {
                self.holes.pop_front();
            } else {
                first.datagrams.start = end;
                (first.due, first.attempts, first.waiting_since) = (self.created, 0, None);
            }
        }
    }

    /// The ranges for one NAK, which are then counted as asked for.
    #[inline]
    pub fn take_due(&mut self, now: Instant) -> &[Range<u64>] {
        self.due_ranges.clear();
        let due = self.within_window().enumerate().filter(|(_, hole)| hole.due <= now);
        let Some((last_due, _)) = due.last() else { return &[] };
        let mut window = MAX_NAK_DATAGRAMS;
        for index in 0..=last_due {
            // An earlier hole that has backed off goes along. The sender serves a NAK in order, so
            // later holes cannot use up the repair allowance while the first one starves.
            let hole = &self.holes[index];
            if hole.due <= now || hole.touched + self.retry_interval(1) <= now {
                self.ask(index, window, now);
            }
            if self.due_ranges.len() == MAX_NAK_RANGES {
                break;
            }
            window = window.saturating_sub(self.holes[index].length());
        }
        &self.due_ranges
    }

    fn ask(&mut self, index: usize, most_datagrams: u64, now: Instant) {
        if self.holes[index].length() > most_datagrams {
            let mut rest = self.holes[index].clone();
            rest.datagrams.start += most_datagrams;
            self.holes[index].datagrams.end = rest.datagrams.start;
            self.holes.insert(index + 1, rest);
        }
        let attempts = self.holes[index].attempts.saturating_add(1);
        let due = now + self.retry_interval(attempts);
        let hole = &mut self.holes[index];
        (hole.attempts, hole.due, hole.touched) = (attempts, due, now);
        if hole.waiting_since.is_none() {
            (hole.waiting_since, hole.is_timed) = (Some(now), true);
        }
        self.due_ranges.push(hole.datagrams.clone());
    }

    /// When [`Self::take_due`] next has something.
    pub fn deadline(&self) -> Option<Instant> {
        self.within_window().map(|hole| hole.due).min()
    }

    /// The holes that hold the first [`MAX_NAK_DATAGRAMS`] missing datagrams.
    fn within_window(&self) -> impl Iterator<Item = &Hole> {
        let mut window = MAX_NAK_DATAGRAMS;
        self.holes.iter().take_while(move |hole| {
            let is_within = window > 0;
            window = window.saturating_sub(hole.length());
            is_within
        })
    }

    pub fn first_unanswered_since(&self) -> Option<Instant> {
        self.holes.front()?.waiting_since
    }
}

impl Hole {
    fn length(&self) -> u64 {
        self.datagrams.end - self.datagrams.start
    }
}
