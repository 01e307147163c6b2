//! The publishers of a process: decides how many messages to send in each turn, and stamps them.

use std::os::fd::BorrowedFd;

use anyhow::Result;

use super::check::Sent;
use super::clock::{SECOND_NS, nanoseconds};
use super::plan::{Plan, Route};
use super::stamp::{self, Id, UNTIMED};
use super::{Publisher, Transport};

/// How long past its end a feed that is behind its rate keeps trying to catch up.
const GRACE_NS: u64 = 2 * SECOND_NS;

#[derive(Debug)]
pub struct Feed<P> {
    plan: Plan,
    /// Each with its next sequence number.
    publishers: Vec<(P, u64)>,
    whose_turn: usize,
    /// How many more that publisher may send before it needs a confirmation.
    window: u64,
    burst: u64,
    body: Vec<u8>,
    sent: Sent,
    start_ns: u64,
}

impl<P: Publisher> Feed<P> {
    pub fn connect(
        transport: &mut impl Transport<Publisher = P>,
        route: &Route,
        plan: &Plan,
    ) -> Result<Self> {
        let publishers = (0..plan.publishers).map(|_| Ok((transport.publisher(route)?, 0)));
        Ok(Self {
            plan: plan.clone(),
            publishers: publishers.collect::<Result<_>>()?,
            whose_turn: 0,
            window: u64::MAX,
            burst: plan.burst(),
            body: (0..plan.size_bytes).map(|position| position as u8).collect(),
            sent: Sent::default(),
            start_ns: 0,
        })
    }

    pub fn start(&mut self, now_ns: u64) {
        self.start_ns = now_ns;
    }

    pub fn sent(&self) -> Sent {
        self.sent
    }

    pub fn is_finished(&self, now_ns: u64) -> bool {
        let end_ns = self.start_ns + self.length_ns();
        match self.schedule() {
            Some(schedule) => self.sent.messages == schedule.total || now_ns >= end_ns + GRACE_NS,
            None => now_ns >= end_ns,
        }
    }

    /// When the next message is due, if there is a rate and room to send it.
    pub fn due_ns(&self, received: u64) -> Option<u64> {
        let schedule = self.schedule().filter(|_| self.room(received) > 0)?;
        Some(schedule.due_ns(self.sent.messages))
    }

    /// The socket to wait on, if sending is held up for confirmations.
    pub fn awaited_socket(&self) -> Option<BorrowedFd<'_>> {
        self.publishers[self.whose_turn].0.socket().filter(|_| self.window < self.burst)
    }

    /// Sends what is due, given how many the slowest subscriber has. False if that is nothing.
    pub fn send(&mut self, now_ns: u64, received: u64) -> Result<bool> {
        if let Some(most) = self.plan.unconfirmed {
            self.window = most.saturating_sub(self.publishers[self.whose_turn].0.unconfirmed()?);
        }
        let (sent, room) = (self.sent.messages, self.room(received));
        let (count, first_due_ns, step) = match self.schedule() {
            Some(schedule) => {
                let count = schedule.due_by(now_ns).saturating_sub(sent).min(room).min(self.burst);
                (count, schedule.due_ns(sent), schedule.step())
            }
            // Whole bursts only, or the batches would shrink to whatever the last read freed.
            None => (if room < self.burst { 0 } else { self.burst }, now_ns, 0),
        };
        if count > 0 {
            self.send_burst(count, first_due_ns, step)?;
        }
        Ok(count > 0)
    }

    pub fn maintain(&mut self) -> Result<()> {
        self.publishers.iter_mut().try_for_each(|(publisher, _)| publisher.maintain())
    }

    /// The next publisher sends `count` messages, due `step` apart.
    fn send_burst(&mut self, count: u64, first_due_ns: u64, step: u64) -> Result<()> {
        let timed_from_ns = self.start_ns + nanoseconds(self.plan.warmup);
        let (index, run, topics) = (self.whose_turn, self.plan.run, self.plan.topics);
        self.whose_turn = (index + 1) % self.publishers.len();
        let (publisher, sequence) = &mut self.publishers[index];
        let mut topic = (*sequence % topics as u64) as usize;
        for position in 0..count {
            let id = Id::new(index, *sequence + position);
            let due_ns = first_due_ns + ((position * step) >> STEP_FRACTION_BITS);
            let due_ns = if due_ns < timed_from_ns { UNTIMED } else { due_ns };
            stamp::write(&mut self.body, run, id, due_ns);
            id.add_to(&mut self.sent.digest);
            publisher.feed(topic, &self.body)?;
            topic = if topic + 1 == topics { 0 } else { topic + 1 };
        }
        *sequence += count;
        self.sent.messages += count;
        publisher.flush()
    }

    fn room(&self, received: u64) -> u64 {
        let in_flight = self.sent.messages.saturating_sub(received);
        self.plan.in_flight.saturating_sub(in_flight).min(self.window)
    }

    fn length_ns(&self) -> u64 {
        nanoseconds(self.plan.warmup + self.plan.duration)
    }

    fn schedule(&self) -> Option<Schedule> {
        self.plan.rate.map(|rate| Schedule::new(self.start_ns, self.length_ns(), rate))
    }
}

const STEP_FRACTION_BITS: u32 = 16;

/// Message `n` is due `n / rate` seconds after the start, whatever happened to those before it.
#[derive(Debug, Clone, Copy)]
struct Schedule {
    start_ns: u64,
    rate: u64,
    total: u64,
}

impl Schedule {
    fn new(start_ns: u64, length_ns: u64, rate: u64) -> Self {
        Self { start_ns, rate, total: scale(length_ns - 1, rate, SECOND_NS) + 1 }
    }

    fn due_ns(self, message: u64) -> u64 {
        self.start_ns + scale(message, SECOND_NS, self.rate)
    }

    /// How many messages are due at `now_ns` or before.
    fn due_by(self, now_ns: u64) -> u64 {
        (scale(now_ns - self.start_ns, self.rate, SECOND_NS) + 1).min(self.total)
    }

    /// The time between messages, in fixed point so that a burst needs no division.
    fn step(self) -> u64 {
        (SECOND_NS << STEP_FRACTION_BITS) / self.rate
    }
}

/// `value × times / over`, rounded down, for `times` and `over` up to a billion.
#[inline]
fn scale(value: u64, times: u64, over: u64) -> u64 {
    value / over * times + value % over * times / over
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_does_not_drift_when_the_interval_is_no_whole_number() {
        let day_ns = 86_400 * SECOND_NS;
        let schedule = Schedule::new(5, day_ns, 30_000_000);
        assert_eq!(schedule.total, 86_400 * 30_000_000);
        assert_eq!(schedule.due_ns(schedule.total), 5 + day_ns);
        assert_eq!(schedule.due_by(5), 1);
        assert_eq!(schedule.due_by(5 + SECOND_NS), 30_000_001);
        assert_eq!(schedule.due_by(5 + 2 * day_ns), schedule.total);
    }
}
