//! The files that wait to become segments. They are made ahead of use, so an append never needs
//! new room: a full disk shows here, as a file that cannot be made, and never as a failed write.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use crate::store::Settings;
use crate::store::disk::{Op, Purpose, Task};
use crate::store::format::SegmentHeader;
use crate::store::slot::Slot;

/// Spares beyond the reserve, so that a busy journal does not wait for one to be made.
const AHEAD: usize = 2;
/// Spares beyond those wanted that are kept all the same, since a load that comes and goes would
/// soon make them again.
const SLACK: usize = 2;
const RETRY: Duration = Duration::from_millis(250);

/// What a write is for, which decides how far into the spares it may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// May take the last spare, since it gives one back.
    Compaction = 0,
    /// Lets consumers drain a full store.
    Ack = 1,
    Message = 2,
}

#[derive(Debug)]
pub struct Spares {
    /// The header of a spare.
    label: SegmentHeader,
    slots: VecDeque<Slot>,
    next_slot: Slot,
    /// What the job that is waiting needs.
    demand: usize,
    is_making: bool,
    /// Why the last one could not be made, and when to try again.
    failure: Option<(io::ErrorKind, Instant)>,
}

impl Spares {
    pub fn new(label: SegmentHeader, slots: VecDeque<Slot>, next_slot: Slot) -> Self {
        Self { label, slots, next_slot, demand: 0, is_making: false, failure: None }
    }

    pub fn label(&self) -> SegmentHeader {
        self.label
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_busy(&self) -> bool {
        self.is_making
    }

    /// Why there can be no more for now.
    pub fn shortage(&self) -> Option<io::ErrorKind> {
        self.failure.map(|(cause, _)| cause)
    }

    /// Whether a write that opens `segments` new ones may go ahead. If not, more are made.
    pub fn cover(&mut self, segments: usize, claim: Claim) -> bool {
        let needed = segments + claim as usize;
        self.demand = if needed > self.slots.len() { needed } else { 0 };
        self.demand == 0
    }

    /// Says that nothing waits for spares any more, and gives up those that are too many.
    pub fn withdraw_demand(&mut self, settings: &Settings, segments: usize) -> VecDeque<Slot> {
        self.demand = 0;
        let kept =
            if settings.shrinks { self.wanted(settings, segments.max(1)) } else { usize::MAX };
        self.slots.split_off(kept.min(self.slots.len()))
    }

    pub fn take(&mut self) -> Slot {
        self.slots.pop_front().expect("a write is covered before it begins")
    }

    pub fn give(&mut self, slot: Slot) {
        self.slots.push_back(slot);
    }

    /// A store that has never been used has no files.
    fn wanted(&self, settings: &Settings, segments: usize) -> usize {
        let for_minimum = (settings.minimum_bytes.div_ceil(settings.segment_bytes.into()) as usize)
            .saturating_sub(segments);
        let usual =
            if segments == 0 { 0 } else { for_minimum.max(Claim::Message as usize + AHEAD) };
        usual.max(self.demand)
    }

    /// Whether a file that is given up should be kept.
    pub fn has_use_for_more(&self, settings: &Settings, segments: usize) -> bool {
        !settings.shrinks || self.slots.len() < self.wanted(settings, segments) + SLACK
    }

    pub fn poll_task(
        &mut self,
        settings: &Settings,
        segments: usize,
        now: Instant,
    ) -> Option<Task> {
        if self.is_making || self.slots.len() >= self.wanted(settings, segments) {
            self.failure.take_if(|_| !self.is_making);
            return None;
        }
        if self.failure.as_ref().is_some_and(|&(_, retry_at)| now < retry_at) {
            return None;
        }
        let slot = self.next_slot;
        (self.next_slot, self.is_making) = (Slot(slot.0 + 1), true);
        Some(Task {
            op: Op::Create { length: self.label.size.into(), is_filled: settings.is_failsafe },
            path: slot.path(&settings.directory).into(),
            buffer: self.label.encode(),
            purpose: Purpose::Spare(slot),
        })
    }

    pub fn made(&mut self, slot: Slot, outcome: io::Result<()>, settings: &Settings, now: Instant) {
        self.is_making = false;
        match outcome {
            Ok(()) => {
                self.failure = None;
                self.give(slot);
            }
            Err(error) => {
                if self.failure.is_none() {
                    tracing::warn!(
                        "store {} cannot grow in {}: {error}",
                        settings.name,
                        settings.directory.display()
                    );
                }
                (self.failure, self.next_slot) = (Some((error.kind(), now + RETRY)), slot);
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.failure.as_ref().filter(|_| !self.is_making).map(|&(_, retry_at)| retry_at)
    }
}
