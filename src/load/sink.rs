//! The subscribers of a process: polls them, checks what they get, and times it by the batch.

use std::os::fd::BorrowedFd;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::check::{Ledger, Order, Tally};
use super::clock::now_ns;
use super::latency::Latency;
use super::plan::{Plan, Route};
use super::stamp::{self, UNTIMED};
use super::{Subscriber, Transport};

/// Messages due this close together are timed as one, from the first, which errs on the slow side.
const COHORT_NS: u64 = 1_000;

/// Messages that arrived together and were due together.
#[derive(Debug, Clone, Copy)]
pub struct Cohort {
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
            any_came |= self.poll_one(index)?;
            if !self.cohorts.is_empty() {
                self.time_cohorts();
                self.cohorts.drain(..).for_each(&mut observe);
            }
        }
        Ok(any_came)
    }

    fn poll_one(&mut self, index: usize) -> Result<bool> {
        let (run, size_bytes, last_ledger) = (self.run, self.size_bytes, self.ledgers.len() - 1);
        let (subscriber, order) = &mut self.subscribers[index];
        let (ledger, cohorts) = (&mut self.ledgers[index.min(last_ledger)], &mut self.cohorts);
        let before = ledger.tally;
        subscriber.poll(|body| match stamp::read(body, run) {
            Some((id, due_ns)) if body.len() == size_bytes => {
                if ledger.record(id, order) {
                    match cohorts.last_mut() {
                        Some(last) if due_ns.wrapping_sub(last.due_ns) < COHORT_NS => {
                            last.messages += 1;
                        }
                        _ => cohorts.push(Cohort { due_ns, messages: 1 }),
                    }
                }
            }
            _ => ledger.tally.foreign += 1,
        })?;
        Ok(ledger.tally != before)
    }

    fn time_cohorts(&mut self) {
        let now_ns = now_ns();
        for cohort in self.cohorts.iter().filter(|cohort| cohort.due_ns != UNTIMED) {
            self.outcome.timed += cohort.messages;
            self.outcome.span_ns = now_ns - *self.first_timed_ns.get_or_insert(now_ns);
            if self.shares_clock {
                self.outcome.latency.record(now_ns.saturating_sub(cohort.due_ns), cohort.messages);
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
