//! Random work for a world.

use ringcast::store::{Ending, Keeping, Receipt};

use crate::world::{Crash, LANES, Share, World};

impl World {
    /// Does this many things, unless the process dies first.
    pub fn act(&mut self, actions: usize) {
        for _ in 0..actions {
            if !self.is_up() {
                return;
            }
            self.act_once();
            for _ in 0..self.random.usize(..6) {
                self.step();
            }
        }
    }

    fn act_once(&mut self) {
        let store = self.random.usize(..2);
        let delivered = self.stores[store].delivered.len();
        match self.random.u32(..100) {
            0..22 => {
                let (lanes, length) = (self.some_lanes(), self.some_length());
                let source = self.random.u64(..3);
                let next = self.new_receipt(source);
                let resent = Receipt {
                    sequence: next.sequence.saturating_sub(self.random.u64(1..8)),
                    ..next
                };
                let receipt = [None, Some(resent), Some(next), Some(next)][self.random.usize(..4)];
                self.put(store, &lanes, length, Keeping::Persistent, receipt);
            }
            22..28 => {
                let (lanes, length) = (self.some_lanes(), self.some_length());
                let keeping = if self.random.bool() { Keeping::Swapped } else { Keeping::InMemory };
                self.put(store, &lanes, length, keeping, None);
            }
            28..55 => {
                // The last lane's reader lags, so that compaction has messages to copy.
                let lanes = if self.random.u32(..8) == 0 { LANES } else { LANES - 1 };
                let lane = self.random.usize(..lanes);
                (0..6).all(|_| self.read(store, lane));
            }
            55..76 => {
                for left in (1..=delivered).rev().take(4) {
                    let left = left.min(self.stores[store].delivered.len());
                    if let Some(index) = self.random.choice(0..left) {
                        self.ack(store, index);
                    }
                }
            }
            76..80 if delivered > 0 => {
                let index = self.random.usize(..delivered);
                self.count(store, index);
            }
            80..84 => {
                let share = self.some_share(store);
                self.transact(store, share, Ending::Commit);
            }
            84..88 if self.can_transact_over_both() => {
                let (first, second) = (self.some_share(store), self.some_share(1 - store));
                self.transact_over_both(store, first, second);
            }
            88..95 => self.barrier(store),
            95..99 => self.pass(11),
            99 => self.settle(),
            _ => {}
        }
    }

    fn some_lanes(&mut self) -> Vec<usize> {
        match self.random.usize(..4) {
            queue @ (0 | 1) => vec![queue],
            _ => {
                let members = self.random.usize(1..8);
                (2..LANES).filter(|lane| members >> (lane - 2) & 1 != 0).collect()
            }
        }
    }

    /// A piece has 512 bytes.
    fn some_length(&mut self) -> usize {
        match self.random.u32(..40) {
            0 => self.random.usize(2000..10_000),
            1..5 => self.random.usize(510..1600),
            _ => self.random.usize(8..400),
        }
    }

    fn some_share(&mut self, store: usize) -> Share {
        let mut share = Share::default();
        for _ in 0..self.random.usize(..3) {
            let keeping =
                if self.random.u32(..6) == 0 { Keeping::Swapped } else { Keeping::Persistent };
            share.messages.push((self.some_lanes(), self.some_length(), keeping));
        }
        share
            .acks
            .extend((0..self.random.usize(..3)).filter_map(|_| self.stores[store].delivered.pop()));
        share
    }

    pub fn some_crash(&mut self) -> Crash {
        [Crash::Kill, Crash::Kill, Crash::PowerCut(0), Crash::PowerCut(50), Crash::PowerCut(90)]
            [self.random.usize(..5)]
    }

    /// Has the process die within this many calls of the disk.
    pub fn doom(&mut self, calls: u64) {
        let mut disk = self.disk.state();
        disk.dies_at = Some(disk.steps + self.random.u64(..calls));
    }

    /// Crashes, then dies in some recoveries before one succeeds.
    pub fn restart_badly(&mut self) {
        while self.random.u32(..3) == 0 {
            let crash = self.some_crash();
            self.crash(crash);
            self.doom(70);
            if let Err(error) = self.start() {
                assert!(self.disk.state().is_dead(), "{error}");
            }
        }
        let crash = self.some_crash();
        self.restart(crash);
    }
}
