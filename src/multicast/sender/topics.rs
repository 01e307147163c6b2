//! The aliases of a stream's topics, and when their names need announcing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::destination::Destination;

/// Announcing lengthens the stream for everybody, so a receiver that keeps losing data can cause
/// it only this often.
const MIN_ANNOUNCE_INTERVAL: Duration = Duration::from_millis(50);
const NEVER_ANNOUNCED: u32 = 0;

/// A topic that is open on a channel. [`super::Sender::publish`] updates it, so keep one copy.
#[derive(Debug, Clone, Copy)]
pub struct TopicHandle {
    pub(super) alias: u32,
    /// The epoch in which the name was last written to the stream.
    pub(super) announced_epoch: u32,
}

impl TopicHandle {
    pub(super) fn was_announced(self) -> bool {
        self.announced_epoch != NEVER_ANNOUNCED
    }
}

#[derive(Debug)]
pub struct Topics {
    epoch: u32,
    /// The open topics, and the closed ones whose messages a replay may still meet.
    names: HashMap<u32, Destination>,
    /// Closed aliases, each with the datagram before which its last message lies.
    closed: VecDeque<(u32, u64)>,
    /// How many have left `closed`.
    forgotten: u64,
    next_alias: u32,
    is_epoch_wanted: bool,
    earliest_wanted_epoch: Instant,
}

impl Topics {
    pub fn new(now: Instant) -> Self {
        Self {
            epoch: NEVER_ANNOUNCED + 1,
            names: HashMap::default(),
            closed: VecDeque::new(),
            forgotten: 0,
            next_alias: 0,
            is_epoch_wanted: false,
            earliest_wanted_epoch: now,
        }
    }

    pub fn open(&mut self, destination: Destination) -> TopicHandle {
        // Only after 2³² topics does the count come round to aliases that are taken.
        while self.names.contains_key(&self.next_alias) {
            self.next_alias = self.next_alias.wrapping_add(1);
        }
        let alias = self.next_alias;
        self.next_alias = alias.wrapping_add(1);
        self.names.insert(alias, destination);
        TopicHandle { alias, announced_epoch: NEVER_ANNOUNCED }
    }

    pub fn remove(&mut self, alias: u32) {
        self.names.remove(&alias);
    }

    /// Keeps the name until the history begins at `end_datagram` or later.
    pub fn remove_after(&mut self, alias: u32, end_datagram: u64) {
        self.closed.push_back((alias, end_datagram));
    }

    pub fn history_begins_at(&mut self, oldest: u64) {
        while let Some(&(alias, end_datagram)) = self.closed.front()
            && end_datagram <= oldest
        {
            self.closed.pop_front();
            self.forgotten += 1;
            self.remove(alias);
        }
    }

    pub fn next_closed(&self, cursor: &mut u64) -> Option<&Destination> {
        let index = cursor.saturating_sub(self.forgotten);
        let &(alias, _) = self.closed.get(index as usize)?;
        *cursor = self.forgotten + index + 1;
        self.destination(alias)
    }

    pub fn destination(&self, alias: u32) -> Option<&Destination> {
        self.names.get(&alias)
    }

    #[inline]
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// Makes each topic's next message be preceded by its name.
    pub fn start_epoch(&mut self) {
        self.epoch = self.epoch.checked_add(1).unwrap_or(NEVER_ANNOUNCED + 1);
        self.is_epoch_wanted = false;
    }

    /// Asks for a new epoch as soon as the limit on their rate allows.
    pub fn want_epoch(&mut self) {
        self.is_epoch_wanted = true;
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.is_epoch_wanted.then_some(self.earliest_wanted_epoch)
    }

    #[inline]
    pub fn run_timer(&mut self, now: Instant) {
        if self.deadline().is_some_and(|due| due <= now) {
            self.start_epoch();
            self.earliest_wanted_epoch = now + MIN_ANNOUNCE_INTERVAL;
        }
    }
}
