//! A journal whose database is out of reach. What it has appended may or may not be stored, so that
//! waits. What it has not is certainly not stored, and is refused.

use std::io::ErrorKind;

use super::Journal;
use crate::store::{Event, Job, Keeping};

impl<T> Journal<T> {
    /// Refuses the messages and transactions that have yet to begin, but for duplicates.
    pub fn refuse_unstarted(&mut self) {
        for job in std::mem::take(&mut self.jobs) {
            let event = match job {
                Job::Put(message, token) if message.keeping != Keeping::InMemory => {
                    if message.receipt.is_some_and(|receipt| self.receipts.contains(receipt)) {
                        Event::Duplicate(token)
                    } else {
                        Event::Full(token, ErrorKind::NotConnected)
                    }
                }
                Job::Transact(_, _, token) => Event::Full(token, ErrorKind::NotConnected),
                job => {
                    self.jobs.push_back(job);
                    continue;
                }
            };
            self.events.push_back(event);
        }
    }

    /// Everyone who has yet to be answered.
    pub fn waiting(&self) -> impl Iterator<Item = &T> {
        let unstarted = self.jobs.iter().filter_map(|job| match job {
            Job::Put(_, token) | Job::Transact(_, _, token) => Some(token),
            Job::Barrier(token) | Job::Mark(token) => Some(token),
            _ => None,
        });
        let appended = self.awaiting_safe.iter().chain(&self.awaiting_sync).map(|(_, token)| token);
        appended.chain(self.group.iter().flat_map(|group| &group.token)).chain(unstarted)
    }
}
