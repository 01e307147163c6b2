//! The results of a run: adds up what the subscribers got, and writes it for people and programs.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::check::{Sent, Tally};
use super::clock::Usage;
use super::latency::{Latency, PERCENTILES};
use super::options::Output;
use super::plan::Plan;
use super::plot;
use super::sink::Outcome;

#[derive(Debug)]
pub struct Report {
    pub sent: u64,
    /// Distinct messages, added up over the subscribers, as are the counts below.
    pub received: u64,
    pub lost: u64,
    pub duplicated: u64,
    pub reordered: u64,
    /// Messages on the destinations that this run did not send, or that came damaged.
    pub foreign: u64,
    /// Over all subscribers, after the warm-up.
    pub deliveries_per_second: f64,
    /// Empty unless every subscriber has the publisher's clock.
    pub one_way: Latency,
    /// Of a sample of the messages, when the subscribers are other processes.
    pub round_trip: Latency,
    /// How many subscribers got their messages each way.
    pub paths: BTreeMap<String, usize>,
    plan: Plan,
    usage: Usage,
}

impl Report {
    /// For all the subscribers of a run.
    pub(super) fn new(plan: Plan, sent: Sent, outcomes: Vec<Outcome>, usage: Usage) -> Self {
        let mut tallies: Vec<_> = outcomes.iter().flat_map(|each| each.tallies.clone()).collect();
        if plan.is_queue {
            tallies = vec![total(tallies)];
        }
        let expected = sent.messages.saturating_mul(tallies.len() as u64);
        let tally = total(tallies.into_iter().map(|tally| tally.settle(sent)));

        let (mut timed, mut span, mut one_way) = (0.0, plan.duration, Latency::default());
        let mut paths = BTreeMap::new();
        let shares_clock = outcomes.iter().all(|each| each.latency.samples() == each.timed);
        for outcome in outcomes {
            timed += outcome.timed as f64;
            span = span.max(Duration::from_nanos(outcome.span_ns));
            if shares_clock {
                one_way.add(&outcome.latency);
            }
            outcome.paths.into_iter().for_each(|path| *paths.entry(path).or_default() += 1);
        }
        Self {
            sent: sent.messages,
            received: tally.received,
            lost: expected - tally.received,
            duplicated: tally.duplicated,
            reordered: tally.reordered,
            foreign: tally.foreign,
            deliveries_per_second: timed / span.as_secs_f64(),
            one_way,
            round_trip: Latency::default(),
            paths,
            plan,
            usage,
        }
    }

    /// For one subscribing process, to which the rest of a queue's messages are not lost.
    pub(super) fn of_member(
        plan: Plan,
        sent: Sent,
        received_by_all: u64,
        outcome: Outcome,
        usage: Usage,
    ) -> Self {
        let mut report = Self::new(plan, sent, vec![outcome], usage);
        if report.plan.is_queue {
            report.lost = sent.messages.saturating_sub(received_by_all);
        }
        report
    }

    pub(super) fn with_round_trip(self, round_trip: Latency) -> Self {
        Self { round_trip, ..self }
    }

    pub fn subscribers(&self) -> usize {
        self.paths.values().sum()
    }

    /// Received by each subscriber, on average.
    pub fn messages_per_second(&self) -> f64 {
        self.deliveries_per_second / self.subscribers().max(1) as f64
    }

    /// Fails unless every message arrived once and in order.
    pub fn verdict(&self) -> Result<()> {
        let Self { lost, duplicated, reordered, .. } = *self;
        ensure!(
            (lost, duplicated, reordered) == (0, 0, 0),
            "{lost} lost, {duplicated} duplicated and {reordered} out of order"
        );
        Ok(())
    }

    /// Prints the report to `out`, and saves the files that `output` asks for.
    pub fn write(&self, output: &Output, out: &mut impl Write) -> Result<()> {
        let printed =
            if output.json { writeln!(out, "{}", self.to_json()) } else { write!(out, "{self}") };
        let (kind, latency) = self.latency();
        let title = format!("Latency, {kind}: {}", self.describe_load());
        let forms: [(_, &dyn Fn() -> String); 2] = [
            (&output.hdr, &|| latency.to_hdr_text()),
            (&output.plot, &|| plot::svg(&title, latency)),
        ];
        for (path, render) in forms {
            if let Some(path) = path {
                ensure!(latency.samples() > 0, "no latency was measured to save in {path:?}");
                fs::write(path, render()).with_context(|| format!("cannot write {path:?}"))?;
            }
        }
        Ok(printed?)
    }

    /// The best measure that there is, and what kind it is.
    fn latency(&self) -> (&'static str, &Latency) {
        match self.one_way.samples() {
            0 => ("round trip", &self.round_trip),
            _ => ("one way", &self.one_way),
        }
    }

    pub fn to_json(&self) -> Value {
        let (kind, latency) = self.latency();
        json!({
            "sent": self.sent,
            "received": self.received,
            "lost": self.lost,
            "duplicated": self.duplicated,
            "reordered": self.reordered,
            "foreign": self.foreign,
            "msgs_per_sec": self.messages_per_second(),
            "deliveries_per_sec": self.deliveries_per_second,
            "latency": (latency.samples() > 0).then_some(kind),
            "latency_us": latency.to_json(),
            "round_trip_us": self.round_trip.to_json(),
            "size": self.plan.size_bytes,
            "rate": self.plan.rate,
            "publishers": self.plan.publishers,
            "subscribers": self.subscribers(),
            "topics": self.plan.topics,
            "paths": self.paths,
            "elapsed_sec": self.usage.elapsed.as_secs_f64(),
            "cpu_sec": self.usage.cpu.as_secs_f64(),
            "cpu_percent": self.cpu_percent(),
        })
    }

    /// Of a queue's rate, these subscribers are held to the share that they received.
    fn fell_behind(&self) -> bool {
        let Plan { rate: Some(rate), is_queue, .. } = self.plan else { return false };
        let copies = if is_queue {
            self.received as f64 / self.sent as f64
        } else {
            self.subscribers() as f64
        };
        self.deliveries_per_second < 0.98 * rate as f64 * copies
    }

    fn cpu_percent(&self) -> f64 {
        100.0 * self.usage.cpu.div_duration_f64(self.usage.elapsed)
    }

    fn describe_load(&self) -> String {
        let Plan { size_bytes, publishers, topics, rate, .. } = self.plan;
        let mut pace = match rate {
            Some(rate) => format!("{} msg/s", grouped(rate)),
            None => format!("{} in flight", grouped(self.plan.in_flight)),
        };
        if let Some(most) = self.plan.unconfirmed {
            pace += &format!(", at most {} unconfirmed", grouped(most));
        }
        let destinations = match topics {
            _ if self.plan.is_queue => "a queue".into(),
            1 => "a topic".into(),
            _ => format!("{} topics", grouped(topics as u64)),
        };
        let paths: Vec<_> =
            self.paths.iter().map(|(path, n)| format!("{n} by {}", path.escape_debug())).collect();
        format!(
            "{size_bytes} bytes, {pace}, {destinations}, {publishers} → {}",
            paths.join(" and ")
        )
    }

    fn write_percentiles(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [("one way", &self.one_way), ("round trip", &self.round_trip)];
        let mut rows = rows.into_iter().filter(|(_, latency)| latency.samples() > 0).peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        write!(f, "\nlatency, µs")?;
        PERCENTILES.iter().try_for_each(|(_, heading, _)| write!(f, " {heading:>8}"))?;
        for (kind, latency) in rows {
            write!(f, "\n{kind:11}")?;
            for (_, _, quantile) in PERCENTILES {
                write!(f, " {:8.1}", latency.microseconds_at(quantile))?;
            }
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [lost, duplicated, reordered] =
            [self.lost, self.duplicated, self.reordered].map(grouped);
        let rate = self.messages_per_second();
        writeln!(f, "load        {}", self.describe_load())?;
        writeln!(f, "sent        {}", grouped(self.sent))?;
        write!(f, "received    {}", grouped(self.received))?;
        writeln!(f, " ({lost} lost, {duplicated} duplicated, {reordered} out of order)")?;
        if self.foreign > 0 {
            writeln!(f, "ignored     {} that this run did not send", grouped(self.foreign))?;
        }
        writeln!(f, "rate        {} msg/s for each subscriber", grouped(rate.round() as u64))?;
        if self.fell_behind() {
            writeln!(f, "            which is less than the rate that was asked for")?;
        }
        writeln!(f, "CPU         {:.0}% of one, in this process", self.cpu_percent())?;
        self.write_percentiles(f)?;
        if self.one_way.samples() == 0 && self.deliveries_per_second > 0.0 {
            writeln!(f, "\nThe hosts' clocks differ, so the publisher measures round trips.")?;
        }
        Ok(())
    }
}

fn total(tallies: impl IntoIterator<Item = Tally>) -> Tally {
    tallies.into_iter().fold(Tally::default(), Tally::plus)
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1_000), number % 1_000),
    }
}
