//! Reads messages back out of the history, for a subscriber that moves from multicast to TCP.

use super::history::History;
use super::topics::Topics;
use crate::destination::Destination;
use crate::multicast::decoder::{Decoder, Sink};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replayed<'a> {
    Message {
        destination: &'a Destination,
        bytes: &'a [u8],
    },
    /// This many messages are no longer in the history.
    Gap {
        messages: u64,
    },
}

/// Visits the sealed messages from `cursor` on, and advances it: at least one, and until
/// `budget_bytes` are spent.
pub fn replay(
    history: &History,
    topics: &Topics,
    cursor: &mut u64,
    budget_bytes: usize,
    visit: impl FnMut(Replayed<'_>),
) {
    let mut numbers = first_datagram(history, *cursor)..history.sealed_end();
    let mut replay = Replay { topics, cursor, budget_bytes: budget_bytes.max(1), visit };
    let mut decoder = Decoder::default();
    while replay.budget_bytes > 0 {
        let Some(data) = numbers.next().and_then(|number| history.data(number)) else {
            return replay.skip_to(history.next_sequence());
        };
        let outcome = decoder.decode(data, &mut replay);
        debug_assert_eq!(outcome, Ok(()), "the history holds only what the sender wrote");
    }
}

/// The datagram in which the message before `sequence` starts its last record, else the oldest.
fn first_datagram(history: &History, sequence: u64) -> u64 {
    let (mut low, mut high) = (history.oldest(), history.sealed_end());
    while high - low > 1 {
        let middle = low.midpoint(high);
        match history.data(middle) {
            Some(data) if data.header.sequence < sequence => low = middle,
            _ => high = middle,
        }
    }
    low
}

struct Replay<'a, F> {
    topics: &'a Topics,
    cursor: &'a mut u64,
    budget_bytes: usize,
    visit: F,
}

impl<F: FnMut(Replayed<'_>)> Replay<'_, F> {
    fn skip_to(&mut self, sequence: u64) {
        if sequence > *self.cursor {
            (self.visit)(Replayed::Gap { messages: sequence - *self.cursor });
            *self.cursor = sequence;
        }
    }
}

impl<F: FnMut(Replayed<'_>)> Sink for Replay<'_, F> {
    fn message(&mut self, alias: u32, sequence: u64, bytes: &[u8]) {
        if sequence >= *self.cursor
            && self.budget_bytes > 0
            && let Some(destination) = self.topics.destination(alias)
        {
            self.skip_to(sequence);
            (self.visit)(Replayed::Message { destination, bytes });
            *self.cursor += 1;
            self.budget_bytes = self.budget_bytes.saturating_sub(bytes.len());
        }
    }
}
