//! Which of each producer's sequence numbers a store has taken, so that a resend is recognised
//! even after the original has been consumed. The set is exact: a message that was refused, or
//! that went to another store, is never taken for a duplicate.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Receipt;

/// How long a producer is remembered after its last message.
const MEMORY: Duration = Duration::from_secs(3600);
/// Past this many producers or runs in all, the least recent producers are forgotten sooner.
const MAX_SOURCES: usize = 100_000;
const MAX_RUNS: usize = 1_000_000;
/// A producer that skips numbers has many runs. This is more than a window can hold unconfirmed.
const MAX_RUNS_EACH: usize = 65_536;
/// How many runs are written in one record.
pub const RUNS_PER_RECORD: usize = 64;

#[derive(Debug, Default)]
pub struct Receipts {
    sources: HashMap<u64, Source>,
    runs: usize,
}

#[derive(Debug)]
struct Source {
    /// Ascending, and not touching.
    runs: VecDeque<Range<u64>>,
    /// The oldest segment that has some of this.
    segment: u32,
    used_at: Instant,
}

impl Receipts {
    pub fn contains(&self, receipt: Receipt) -> bool {
        self.sources.get(&receipt.source).is_some_and(|source| {
            let runs = &source.runs;
            runs.get(runs.partition_point(|run| run.end <= receipt.sequence))
                .is_some_and(|run| run.contains(&receipt.sequence))
        })
    }

    pub fn add_one(&mut self, receipt: Receipt, segment: u32, now: Instant) {
        self.add(
            receipt.source,
            receipt.sequence..receipt.sequence.saturating_add(1),
            segment,
            now,
        );
    }

    /// Notes sequence numbers that a record in `segment` gives.
    pub fn add(&mut self, source: u64, mut new: Range<u64>, segment: u32, now: Instant) {
        let Source { runs, used_at, .. } = self.sources.entry(source).or_insert(Source {
            runs: VecDeque::new(),
            segment,
            used_at: now,
        });
        *used_at = now;
        if let Some(last) = runs.back_mut().filter(|last| last.end == new.start) {
            last.end = new.end;
            return;
        }
        let before = runs.len();
        let touching = runs.partition_point(|run| run.end < new.start)
            ..runs.partition_point(|run| run.start <= new.end);
        for run in runs.drain(touching.clone()) {
            new = new.start.min(run.start)..new.end.max(run.end);
        }
        runs.insert(touching.start, new);
        if runs.len() > MAX_RUNS_EACH {
            runs.pop_front();
        }
        self.runs = self.runs + runs.len() - before;
        if self.sources.len() > MAX_SOURCES || self.runs > MAX_RUNS {
            self.forget_least_recent(source);
        }
    }

    #[cold]
    fn forget_least_recent(&mut self, spared: u64) {
        let mut by_age: Vec<_> =
            self.sources.iter().map(|(&id, source)| (source.used_at, source.segment, id)).collect();
        by_age.sort_unstable();
        for &(.., id) in
            by_age.iter().take(by_age.len().div_ceil(8)).filter(|&&(.., id)| id != spared)
        {
            self.runs -= self.sources.remove(&id).map_or(0, |source| source.runs.len());
        }
    }

    /// About how many bytes it takes to write all of this down.
    pub fn bytes(&self) -> u64 {
        (self.sources.len() * 24 + self.runs * 8) as u64
    }

    /// What must be written again before `segment` is given up. The rest of what it has is too old.
    pub fn kept_in(&mut self, segment: u32, now: Instant) -> Vec<(u64, Vec<Range<u64>>)> {
        let expired = self
            .sources
            .extract_if(|_, source| source.segment <= segment && now - source.used_at > MEMORY);
        self.runs -= expired.map(|(_, source)| source.runs.len()).sum::<usize>();
        let kept = self.sources.iter().filter(|(_, source)| source.segment <= segment);
        let mut kept: Vec<_> =
            kept.map(|(&id, source)| (id, source.runs.iter().cloned().collect())).collect();
        kept.sort_unstable_by_key(|&(id, _)| id);
        kept
    }

    /// Notes that all of a source has been written again, from `segment` on.
    pub fn moved(&mut self, source: u64, segment: u32) {
        self.sources.entry(source).and_modify(|source| source.segment = segment);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_is_exact_whatever_the_order() {
        let (mut random, now) = (fastrand::Rng::with_seed(1), Instant::now());
        let (mut receipts, mut model) = (Receipts::default(), [false; 64]);
        for _ in 0..40 {
            let first = random.u64(..61);
            let run = first..first + random.u64(1..=3);
            run.clone().for_each(|sequence| model[sequence as usize] = true);
            receipts.add(7, run, 1, now);
            let has = |source, sequence| receipts.contains(Receipt { source, sequence });
            assert!(
                (0..64)
                    .all(|sequence| has(7, sequence) == model[sequence as usize]
                        && !has(8, sequence))
            );
            assert_eq!(receipts.runs, model.chunk_by(PartialEq::eq).filter(|run| run[0]).count());
        }
    }

    #[test]
    fn a_producer_is_written_forward_for_an_hour_and_then_forgotten() {
        let (mut receipts, now) = (Receipts::default(), Instant::now());
        receipts.add(7, 0..5, 1, now);
        assert_eq!(receipts.kept_in(1, now + MEMORY), [(7, vec![0..5; 1])]);
        receipts.moved(7, 3);
        assert_eq!(receipts.kept_in(2, now + 2 * MEMORY), []);
        assert!(receipts.contains(Receipt { source: 7, sequence: 4 }));
        assert_eq!(receipts.kept_in(3, now + 2 * MEMORY), []);
        assert!(!receipts.contains(Receipt { source: 7, sequence: 4 }));
    }
}
