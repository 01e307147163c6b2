//! Brings all cores to a stop together, so that what was accepted is still delivered and stored.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::session::Sessions;
use crate::wire::{ErrorCode, Refusal};

/// How long confirmations, backlogs and multicast repairs get to finish.
const FLUSH_TIME: Duration = Duration::from_secs(3);
/// How long clients get to read why they are closed.
const CLOSE_TIME: Duration = Duration::from_secs(1);
/// How often a stopping core looks at the others.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Default)]
pub struct StopSignal(Arc<Stop>);

#[derive(Debug, Default)]
struct Stop {
    /// One for the request to stop, then one for each core at the end of each stage.
    steps: AtomicUsize,
    reason: OnceLock<Refusal>,
}

impl StopSignal {
    /// The first reason given is the one that clients hear.
    pub fn raise(&self, reason: Refusal) {
        self.0.reason.get_or_init(|| reason);
        self.0.steps.fetch_max(1, Ordering::AcqRel);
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
    /// The last acks are going from their owners to the storage station.
    Leaving,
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
        self.has_arrived && self.signal.0.steps.load(Ordering::Acquire) >= self.awaited
    }

    pub fn enter_next_stage(&mut self, sessions: &mut Sessions, now: Instant) {
        let Some(reason) = self.signal.0.reason.get() else { return };
        (self.awaited, self.has_arrived) = (self.awaited + self.core_count, false);
        self.stage = match self.stage {
            Stage::Serving => {
                sessions.stop_taking_messages();
                Stage::Settling
            }
            Stage::Settling => {
                sessions.shard().stop_channels();
                // A failed store will answer nothing more.
                Stage::Flushing {
                    until: now
                        + if reason.code() == ErrorCode::STORE_FAILED {
                            Duration::ZERO
                        } else {
                            FLUSH_TIME
                        },
                }
            }
            Stage::Flushing { .. } => {
                sessions.close_all(reason);
                Stage::Closing { until: now + CLOSE_TIME }
            }
            Stage::Closing { .. } | Stage::Leaving => {
                if let messages @ 1.. = sessions.shard().unstored() {
                    tracing::warn!("{messages} queued messages were not persistent, and are gone");
                }
                Stage::Leaving
            }
        };
    }

    /// Called at the end of a turn. Returns whether the core may exit.
    pub fn check(
        &mut self,
        sessions: &mut Sessions,
        has_unsent_mail: bool,
        has_mail_to_store: bool,
        now: Instant,
    ) -> bool {
        let is_done = match self.stage {
            Stage::Serving => false,
            Stage::Settling => true,
            Stage::Flushing { until } => now >= until || sessions.shard().is_flushed(),
            Stage::Closing { until } => now >= until || sessions.is_empty(),
            Stage::Leaving => return !has_mail_to_store,
        };
        if is_done && !has_unsent_mail && !std::mem::replace(&mut self.has_arrived, true) {
            self.signal.0.steps.fetch_add(1, Ordering::AcqRel);
        }
        false
    }
}
