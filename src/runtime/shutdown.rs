//! Brings all cores to a stop together, so that what was accepted is still delivered.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::session::Sessions;

/// How long backlogs and multicast repairs get to finish.
const FLUSH_TIME: Duration = Duration::from_secs(3);
/// How long clients get to read why they are closed.
const CLOSE_TIME: Duration = Duration::from_secs(1);
/// How often a stopping core looks at the others.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(2);

/// Counts steps: one for the request to stop, then one for each core at the end of each stage.
#[derive(Debug, Clone, Default)]
pub struct StopSignal(Arc<AtomicUsize>);

impl StopSignal {
    pub fn raise(&self) {
        self.0.fetch_max(1, Ordering::AcqRel);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Serving,
    /// No more messages are taken, and those in the mail are reaching their owners.
    Settling,
    Flushing {
        until: Instant,
    },
    Closing {
        until: Instant,
    },
}

#[derive(Debug)]
pub struct Shutdown {
    signal: StopSignal,
    core_count: usize,
    stage: Stage,
    /// The signal's count at which the next stage begins.
    awaited: usize,
    has_arrived: bool,
}

impl Shutdown {
    pub fn new(signal: StopSignal, core_count: usize) -> Self {
        Self { signal, core_count, stage: Stage::Serving, awaited: 1, has_arrived: true }
    }

    pub fn has_begun(&self) -> bool {
        self.stage != Stage::Serving
    }

    /// Whether every core is ready for the next stage. Read it before taking the turn's mail, so
    /// that all they sent on the way is in that mail.
    pub fn is_due(&self) -> bool {
        self.has_arrived && self.signal.0.load(Ordering::Acquire) >= self.awaited
    }

    pub fn enter_next_stage(&mut self, sessions: &mut Sessions, now: Instant) {
        (self.awaited, self.has_arrived) = (self.awaited + self.core_count, false);
        self.stage = match self.stage {
            Stage::Serving => {
                sessions.stop_taking_messages();
                Stage::Settling
            }
            Stage::Settling => {
                sessions.shard().stop_channels();
                Stage::Flushing { until: now + FLUSH_TIME }
            }
            Stage::Flushing { .. } | Stage::Closing { .. } => {
                sessions.close_all();
                Stage::Closing { until: now + CLOSE_TIME }
            }
        };
    }

    /// Called at the end of a turn. Returns whether the core may exit.
    pub fn check(&mut self, sessions: &mut Sessions, has_unsent_mail: bool, now: Instant) -> bool {
        let is_done = match self.stage {
            Stage::Serving => false,
            Stage::Settling => !has_unsent_mail,
            Stage::Flushing { until } => {
                now >= until || (!has_unsent_mail && sessions.shard().is_flushed())
            }
            Stage::Closing { until } => return now >= until || sessions.is_empty(),
        };
        if is_done && !std::mem::replace(&mut self.has_arrived, true) {
            self.signal.0.fetch_add(1, Ordering::AcqRel);
        }
        false
    }
}
