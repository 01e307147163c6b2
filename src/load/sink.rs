//! The subscribers of a process: polls them, checks what they get, and times it by the batch.

use std::os::fd::BorrowedFd;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::check::{Ledger, Order, Tally};
use super::clock::now_ns;
use super::latency::Latency;
use super::plan::{Plan, Route};
use super::stamp::{self, Id, UNTIMED};
use super::{Subscriber, Transport};

/// Messages due this close together are timed as one, from the first, which errs on the slow side.
const COHORT_NS: u64 = 1_000;

/// Consecutive messages that arrived together and were due together. The work for each message is
/// only to see that it extends one, and the checking and timing are by the cohort.
#[derive(Debug, Clone, Copy)]
pub struct Cohort {
    first: Id,
    pub due_ns: u64,
    pub messages: u64,
}

/// All that the subscribers of one process got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// One for each subscriber of a topic; one in all for a queue.
    pub tallies: Vec<Tally>,
    /// Deliveries after the warm-up.
    pub timed: u64,
    /// From the first timed delivery to the last.
    pub span_ns: u64,
    /// One way. Empty if the publisher's clock is another.
    pub latency: Latency,
    /// How each subscriber got its messages.
    pub paths: Vec<String>,
}

#[derive(Debug)]
pub struct Sink<S> {
    subscribers: Vec<(S, Order)>,
    ledgers: Vec<Ledger>,
    run: u64,
    size_bytes: usize,
    shares_clock: bool,
    cohorts: Vec<Cohort>,
    first_timed_ns: Option<u64>,
    outcome: Outcome,
}

impl<S: Subscriber> Sink<S> {
    pub fn connect(
        transport: &mut impl Transport<Subscriber = S>,
        route: &Route,
        plan: &Plan,
        subscribers: usize,
        shares_clock: bool,
    ) -> Result<Self> {
        let ledgers = if plan.is_queue { 1 } else { subscribers };
        let subscribers = (0..subscribers)
            .map(|_| Ok((transport.subscriber(route)?, Order::new(plan.publishers, plan.topics))));
        Ok(Self {
            subscribers: subscribers.collect::<Result<_>>()?,
            ledgers: (0..ledgers).map(|_| Ledger::new(plan.publishers)).collect(),
            run: plan.run,
            size_bytes: plan.size_bytes,
            shares_clock,
            cohorts: Vec::new(),
            first_timed_ns: None,
            outcome: Outcome::default(),
        })
    }

    /// Polls each subscriber once, and shows `observe` the new messages. False if nothing came.
    pub fn poll(&mut self, mut observe: impl FnMut(Cohort)) -> Result<bool> {
        let mut any_came = false;
        for index in 0..self.subscribers.len() {
            let foreign = self.collect_cohorts(index)?;
            if foreign > 0 || !self.cohorts.is_empty() {
                self.check_and_time(index, foreign);
                self.cohorts.drain(..).for_each(&mut observe);
                any_came = true;
            }
        }
        Ok(any_came)
    }

    /// Polls one subscriber. Returns how many of its messages have the wrong size for this run.
    fn collect_cohorts(&mut self, index: usize) -> Result<u64> {
        let (run, size_bytes, cohorts) = (self.run, self.size_bytes, &mut self.cohorts);
        let mut open = Cohort { first: Id::new(0, 0), due_ns: UNTIMED, messages: 0 };
        let mut foreign = 0;
        self.subscribers[index].0.poll(|body| match stamp::read(body, run) {
            Some((id, due_ns)) if body.len() == size_bytes => {
                let is_next = id == open.first.plus(open.messages);
                if is_next && due_ns.wrapping_sub(open.due_ns) < COHORT_NS {
                    open.messages += 1;
                } else {
                    close(
                        std::mem::replace(&mut open, Cohort { first: id, due_ns, messages: 1 }),
                        cohorts,
                    );
                }
            }
            _ => foreign += 1,
        })?;
        close(open, cohorts);
        Ok(foreign)
    }

    /// Leaves each cohort with the number of its messages that were new.
    fn check_and_time(&mut self, index: usize, foreign: u64) {
        let (now_ns, last_ledger) = (now_ns(), self.ledgers.len() - 1);
        let (ledger, outcome) = (&mut self.ledgers[index.min(last_ledger)], &mut self.outcome);
        let (_, order) = &mut self.subscribers[index];
        ledger.tally.foreign += foreign;
        for cohort in &mut self.cohorts {
            cohort.messages = ledger.record(cohort.first, cohort.messages, order);
        }
        // Topics on different cores interleave, and break one burst into many cohorts.
        for burst in self.cohorts.chunk_by(|first, second| first.due_ns == second.due_ns) {
            let (due_ns, messages) =
                (burst[0].due_ns, burst.iter().map(|each| each.messages).sum());
            if due_ns != UNTIMED && messages > 0 {
                outcome.timed += messages;
                outcome.span_ns = now_ns - *self.first_timed_ns.get_or_insert(now_ns);
                if self.shares_clock {
                    outcome.latency.record(now_ns.saturating_sub(due_ns), messages);
                }
            }
        }
    }

    /// How many messages the slowest subscriber of a topic has, or those of a queue together.
    pub fn received(&self) -> u64 {
        self.ledgers.iter().map(|ledger| ledger.tally.received).min().unwrap_or(0)
    }

    pub fn latency(&self) -> &Latency {
        &self.outcome.latency
    }

    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.subscribers.iter().flat_map(|(subscriber, _)| subscriber.sockets())
    }

    pub fn finish(self) -> Outcome {
        Outcome {
            tallies: self.ledgers.iter().map(|ledger| ledger.tally).collect(),
            paths: self
                .subscribers
                .iter()
                .map(|(subscriber, _)| subscriber.path().into())
                .collect(),
            ..self.outcome
        }
    }
}

/// Kept out of line, so that what is left of the work for each message inlines into the client.
#[inline(never)]
fn close(cohort: Cohort, cohorts: &mut Vec<Cohort>) {
    if cohort.messages > 0 {
        cohorts.push(cohort);
    }
}
