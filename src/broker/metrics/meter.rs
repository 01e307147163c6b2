//! How busy a core is, and how long its turns take. A message that needs no disk leaves in the turn
//! in which it came, so that is its time in the core.

use std::time::Duration;

use crate::wire::Statistic;

const BOUNDS_US: [u64; 13] = [2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20_000, 100_000];

#[derive(Debug, Default)]
pub struct Meter {
    busy: Duration,
    /// Of the turns in which messages moved. The last is for those past every bound.
    turns: [u64; BOUNDS_US.len() + 1],
    turns_time: Duration,
    longest_chore: Duration,
}

impl Meter {
    pub fn note_turn(&mut self, time: Duration, had_traffic: bool) {
        self.busy += time;
        if had_traffic {
            let time_ns = time.as_nanos() as u64;
            self.turns[BOUNDS_US.partition_point(|&bound| 1000 * bound < time_ns)] += 1;
            self.turns_time += time;
        }
    }

    /// Notes the CPU time of a turn that did an errand or took on connections.
    pub fn note_chore(&mut self, cpu_time: Duration) {
        self.longest_chore = self.longest_chore.max(cpu_time);
    }

    pub(in crate::broker) fn statistics(
        &self,
        core: usize,
        messages: u64,
        rows: &mut Vec<Statistic>,
    ) {
        let core = core.to_string();
        let label = ("core", core.as_str());
        let totals = [
            ("core_busy_us", self.busy.as_micros() as u64),
            ("core_messages", messages),
            ("core_turn_us_sum", self.turns_time.as_micros() as u64),
            ("core_turn_us_count", self.turns.iter().sum()),
            ("core_longest_chore_us", self.longest_chore.as_micros() as u64),
        ];
        rows.extend(totals.map(|(name, value)| Statistic::new(name, &[label], value)));
        let bounds = BOUNDS_US.iter().map(u64::to_string).chain(["+Inf".into()]);
        let mut so_far = 0;
        for (bound, turns) in bounds.zip(self.turns) {
            so_far += turns;
            rows.push(Statistic::new("core_turn_us_bucket", &[label, ("le", &bound)], so_far));
        }
    }
}
