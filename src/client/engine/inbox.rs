//! What has come for one consumer, as records in order of arrival. The consumer takes all of it
//! at once and reads it without the connection's lock.

use std::collections::VecDeque;

use super::Allowance;
use crate::client::Fallback;

const KEPT_BYTES: usize = 4 << 20;

/// How records came. Each way has aliases of its own, and only TCP uses credit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Tcp,
    Multicast,
}

#[derive(Debug)]
pub enum Mark {
    /// The records from here on came this way.
    Origin(Origin),
    Fallback(Box<Fallback>),
    /// The end of a snapshot, or of browsing.
    End,
    /// The broker was lost here. The next one has tags and aliases of its own.
    Restart {
        epoch: u64,
    },
    /// The next broker's messages begin here, and any number may have been missed.
    Resubscribed,
    /// The next broker has confirmed the subscription.
    Allowance(Allowance),
}

#[derive(Debug, Default)]
pub struct Inbox {
    pub records: Vec<u8>,
    /// By offset in `records`. The first is at 0.
    pub marks: VecDeque<(usize, Mark)>,
    /// Of the last records.
    origin: Option<Origin>,
}

impl Inbox {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.marks.is_empty()
    }

    /// The buffer to append records to that came by `origin`.
    #[inline(always)]
    pub(super) fn records_from(&mut self, origin: Origin) -> &mut Vec<u8> {
        if self.origin != Some(origin) {
            self.origin = Some(origin);
            self.mark(Mark::Origin(origin));
        }
        &mut self.records
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        self.marks.push_back((self.records.len(), mark));
    }

    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.records.shrink_to(KEPT_BYTES);
        self.marks.clear();
        self.origin = None;
    }
}
