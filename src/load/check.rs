//! Checks that each message arrives once, and in order for its publisher and topic. No I/O.

use serde::{Deserialize, Serialize};

use super::stamp::Id;

/// How far back duplicates are recognised, over all publishers. One that comes later still fails
/// the run, as a message out of order.
const REMEMBERED_MESSAGES: usize = 1 << 21;
/// A sequence number this many words ahead of the newest cannot be from this run.
const IMPLAUSIBLE_WORDS: u64 = 1 << 26;

/// What arrived at one subscriber of a topic, or at any number of a queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Distinct messages.
    pub received: u64,
    pub duplicated: u64,
    pub reordered: u64,
    /// Messages that this run did not send.
    pub foreign: u64,
    pub digest: u64,
}

/// What the publishers sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    pub messages: u64,
    pub digest: u64,
}

impl Tally {
    pub fn plus(self, other: Self) -> Self {
        Self {
            received: self.received.saturating_add(other.received),
            duplicated: self.duplicated.saturating_add(other.duplicated),
            reordered: self.reordered.saturating_add(other.reordered),
            foreign: self.foreign.saturating_add(other.foreign),
            digest: self.digest.wrapping_add(other.digest),
        }
    }

    /// Takes out the duplicates that only a comparison with what was sent reveals: those that went
    /// to different processes. What is then missing from `received` was lost.
    pub fn settle(mut self, sent: Sent) -> Self {
        let surplus = match self.received.checked_sub(sent.messages) {
            // At least one message stands in for another.
            Some(0) if self.digest != sent.digest => self.received.min(1),
            surplus => surplus.unwrap_or(0),
        };
        self.received -= surplus;
        self.duplicated = self.duplicated.saturating_add(surplus);
        self
    }
}

/// Counts the messages that one topic subscriber, or all of a queue's together, should get.
#[derive(Debug)]
pub struct Ledger {
    windows: Vec<Window>,
    pub tally: Tally,
}

impl Ledger {
    pub fn new(publishers: usize) -> Self {
        let words = (REMEMBERED_MESSAGES / 64 / publishers).next_power_of_two();
        let windows = (0..publishers).map(|_| Window { words: vec![0; words], end: 0 }).collect();
        Self { windows, tally: Tally::default() }
    }

    /// Counts consecutive messages that came to the subscriber with this `order`, and returns how
    /// many of them are new.
    pub fn record(&mut self, mut first: Id, mut messages: u64, order: &mut Order) -> u64 {
        let mut tally = self.tally;
        while messages > 0 {
            let in_word = messages.min(64 - first.sequence() % 64);
            let window = self.windows.get_mut(first.publisher());
            match window.and_then(|window| window.insert(first.sequence(), in_word)) {
                Some(mut new) => {
                    tally.received += u64::from(new.count_ones());
                    tally.duplicated += in_word - u64::from(new.count_ones());
                    while new != 0 {
                        let id = first.plus(new.trailing_zeros().into());
                        tally.reordered += u64::from(!order.advance(id));
                        id.add_to(&mut tally.digest);
                        new &= new - 1;
                    }
                }
                None => tally.foreign += in_word,
            }
            (first, messages) = (first.plus(in_word), messages - in_word);
        }
        tally.received - std::mem::replace(&mut self.tally, tally).received
    }
}

/// A ring of bits, one for each of a publisher's recent sequence numbers.
#[derive(Debug)]
struct Window {
    words: Vec<u64>,
    /// One past the newest word, counted from the start of the run.
    end: u64,
}

impl Window {
    /// Marks `count` numbers that lie in one word. Returns a bit for each that is new, the lowest
    /// for `first`, or `None` if the publisher cannot have sent them.
    #[inline]
    fn insert(&mut self, first: u64, count: u64) -> Option<u64> {
        let (word, shift, length) = (first / 64, first % 64, self.words.len() as u64);
        let all = u64::MAX >> (64 - count);
        if word >= self.end {
            if word - self.end >= IMPLAUSIBLE_WORDS {
                return None;
            }
            for reused in self.end..(word + 1).min(self.end + length) {
                self.words[(reused & (length - 1)) as usize] = 0;
            }
            self.end = word + 1;
        } else if word + length < self.end {
            return Some(all);
        }
        let bits = &mut self.words[(word & (length - 1)) as usize];
        let new = all & !(*bits >> shift);
        *bits |= all << shift;
        Some(new)
    }
}

/// The newest sequence number that one subscriber has from each publisher on each topic.
#[derive(Debug)]
pub struct Order {
    topics: u64,
    /// A multiple of `topics`, near the latest sequence number.
    round_start: u64,
    newest: Vec<u64>,
}

impl Order {
    pub fn new(publishers: usize, topics: usize) -> Self {
        Self { topics: topics as u64, round_start: 0, newest: vec![0; publishers * topics] }
    }

    /// False if a later message of the same publisher and topic came first.
    #[inline]
    fn advance(&mut self, id: Id) -> bool {
        let stream = id.publisher() as u64 * self.topics + self.topic_of(id.sequence());
        let newest = &mut self.newest[stream as usize];
        *newest = id.sequence().max(*newest);
        *newest == id.sequence()
    }

    /// `sequence % topics`. Dividing each time would cost more than the rest of the check.
    #[inline]
    fn topic_of(&mut self, sequence: u64) -> u64 {
        match sequence.wrapping_sub(self.round_start) {
            ahead if ahead < self.topics => {}
            ahead if ahead < 2 * self.topics => self.round_start += self.topics,
            _ => self.round_start = sequence - sequence % self.topics,
        }
        sequence - self.round_start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(topics: usize, sequences: impl IntoIterator<Item = u64>) -> Tally {
        let (mut ledger, mut order) = (Ledger::new(1), Order::new(1, topics));
        for sequence in sequences {
            ledger.record(Id::new(0, sequence), 1, &mut order);
        }
        ledger.tally
    }

    /// Lost, duplicated and reordered, when `messages` were sent.
    fn faults(tally: Tally, messages: u64) -> (u64, u64, u64) {
        let mut digest = 0;
        (0..messages).for_each(|sequence| Id::new(0, sequence).add_to(&mut digest));
        let settled = tally.settle(Sent { messages, digest });
        (messages - settled.received, settled.duplicated, settled.reordered)
    }

    #[test]
    fn a_whole_stream_is_clean_however_often_the_window_wraps() {
        let messages = 2 * REMEMBERED_MESSAGES as u64 + 100;
        assert_eq!(faults(tally(7, 0..messages), messages), (0, 0, 0));
    }

    #[test]
    fn loss_is_found_at_the_start_in_the_middle_and_at_the_end() {
        assert_eq!(faults(tally(1, [1, 2, 4]), 6), (3, 0, 0));
    }

    #[test]
    fn a_duplicate_does_not_hide_a_loss() {
        assert_eq!(faults(tally(1, [0, 1, 1, 3]), 4), (1, 1, 0));
    }

    #[test]
    fn a_late_message_is_reordered_and_not_lost() {
        assert_eq!(faults(tally(1, [0, 2, 3, 1]), 4), (0, 0, 1));
    }

    #[test]
    fn order_matters_within_a_topic_and_not_across_topics() {
        assert_eq!(faults(tally(2, [1, 3, 0, 2]), 4), (0, 0, 0));
        assert_eq!(faults(tally(2, [1, 3, 2, 0]), 4), (0, 0, 1));
    }

    #[test]
    fn a_duplicate_older_than_the_window_is_still_found() {
        let messages = REMEMBERED_MESSAGES as u64 + 1_000;
        assert_eq!(faults(tally(1, (0..messages).chain([5])), messages), (0, 1, 1));
    }

    #[test]
    fn consecutive_messages_count_the_same_together_as_one_by_one() {
        let mut random = fastrand::Rng::with_seed(7);
        let batches: Vec<_> = (0..200).map(|_| (random.u64(..5_000), random.u64(..150))).collect();
        let (mut ledger, mut order) = (Ledger::new(1), Order::new(1, 13));
        for &(first, messages) in &batches {
            ledger.record(Id::new(0, first), messages, &mut order);
        }
        let singly = tally(13, batches.iter().flat_map(|&(first, count)| first..first + count));
        assert_eq!(ledger.tally, singly);
        assert!(singly.duplicated > 0 && singly.reordered > 0);
    }

    #[test]
    fn publishers_are_checked_apart_and_strangers_are_ignored() {
        let (mut ledger, mut order) = (Ledger::new(2), Order::new(2, 1));
        for (publisher, sequence) in [(1, 0), (1, 1), (0, 0), (2, 0), (0, 1 << 40), (0, 1)] {
            ledger.record(Id::new(publisher, sequence), 1, &mut order);
        }
        let Tally { received, duplicated, reordered, foreign, .. } = ledger.tally;
        assert_eq!((received, duplicated, reordered, foreign), (4, 0, 0, 2));
    }

    #[test]
    fn a_queue_message_that_two_subscribers_get_is_a_duplicate() {
        let (mut ledger, mut orders) = (Ledger::new(1), [Order::new(1, 1), Order::new(1, 1)]);
        for (subscriber, sequence) in [(0, 1), (0, 3), (1, 0), (1, 2), (1, 3)] {
            ledger.record(Id::new(0, sequence), 1, &mut orders[subscriber]);
        }
        assert_eq!(faults(ledger.tally, 4), (0, 1, 0));
    }

    #[test]
    fn a_queue_shared_by_processes_is_checked_by_its_digest() {
        let shared = |first: &[u64], second: &[u64]| {
            faults(tally(1, first.to_vec()).plus(tally(1, second.to_vec())), 4)
        };
        assert_eq!(shared(&[0, 3], &[1, 2]), (0, 0, 0));
        assert_eq!(shared(&[0, 1, 3], &[1, 2]), (0, 1, 0));
        assert_eq!(shared(&[0, 2], &[2, 3]), (1, 1, 0));
    }
}
