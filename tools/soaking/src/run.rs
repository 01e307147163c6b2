//! A whole run: rounds of faults, then draining, checking and the report.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use ringcast::Statistic;

use crate::cast::{self, CAST};
use crate::check;
use crate::faults::Fault;
use crate::growth::{self, Sample};
use crate::history::{Entry, History, SECOND, now};
use crate::plants::Plant;
use crate::rig::Rig;
use crate::site::Site;

/// The share of a run after which no broker is ended, so that a leak has time to show.
const RESTARTING_SHARE: f64 = 0.5;
const MINUTES_TO_JUDGE_GROWTH: u64 = 10;

#[derive(clap::Args)]
pub struct Options {
    /// How long to go on. Each fault comes once in any case. From 10, growth is judged too
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=240))]
    minutes: u64,
    /// Chooses the faults' order, victims and lengths
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Only these faults, joined by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    faults: Vec<Fault>,
    /// Breaks a guarantee on purpose, so that the run must fail
    #[arg(long)]
    plant: Option<Plant>,
    /// The `ringcast` program to run [default: a release build]
    #[arg(long, env = "SOAK_BROKER", hide_env = true)]
    broker: PathBuf,
    /// Where to make the run's folder of histories and logs, which is kept if it fails
    /// [default: target/soak]
    #[arg(long, env = "SOAK_FOLDER", hide_env = true)]
    folder: PathBuf,
    #[arg(long, env = "SOAK_LAN", hide = true)]
    lan: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let program = fs::canonicalize(&options.broker)
        .with_context(|| format!("cannot find the broker {}", options.broker.display()))?;
    let folder = std::path::absolute(options.folder.join(now().to_string()))?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    println!("Seed {}, in {}", options.seed, folder.display());
    let mut rig = Rig::new(Site::create(folder, options.lan.clone())?, program, options.seed)?;

    let samples = go_through_faults(&mut rig, options)?;
    if let Some(plant) = options.plant {
        println!("Planting {}", name(&plant));
        plant.inflict(&mut rig).and_then(|()| rig.restore()).context("while planting")?;
    }
    drain(&mut rig).context("while draining")?;

    print_totals(&rig.histories);
    let is_flat = options.minutes < MINUTES_TO_JUDGE_GROWTH || print_growth(&samples)?;
    let findings = check::check(&rig.histories, &rig.crashes);
    print!("{findings}");
    ensure!(findings.kinds().is_empty(), "the history breaks the guarantees");
    ensure!(is_flat, "a broker grows");
    rig.verify_stores()?;

    crate::site::complete(std::process::Command::new("umount").arg(rig.site.disk()))?;
    fs::remove_dir_all(&rig.site.folder)?;
    println!("Passed");
    Ok(())
}

fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

/// Each round has every fault once. Returns a sample from after each fault since a broker started.
fn go_through_faults(rig: &mut Rig, options: &Options) -> Result<Vec<Sample>> {
    let chosen = if options.faults.is_empty() { Fault::value_variants() } else { &options.faults };
    let (start, length) = (Instant::now(), Duration::from_secs(options.minutes * 60));
    let (mut counts, mut samples) = (BTreeMap::<Fault, u32>::new(), Vec::new());
    rig.restore().context("at the start")?;
    while counts.is_empty() || start.elapsed() < length {
        let mut round = chosen.to_vec();
        rig.random.shuffle(&mut round);
        for fault in round {
            let (is_repeat, elapsed) = (counts.contains_key(&fault), start.elapsed());
            if is_repeat && elapsed >= length {
                continue;
            }
            if is_repeat {
                rig.pause(0..2000)?;
            }
            if !(is_repeat && fault.ends_a_broker() && elapsed > length.mul_f64(RESTARTING_SHARE)) {
                let is_brief = is_repeat && fault.can_be_brief() && rig.random.u32(..3) == 0;
                let label = name(&fault) + if is_brief { ", briefly" } else { "" };
                println!("{:7.1} s  {label} (at {})", start.elapsed().as_secs_f64(), now());
                fault.inflict(rig, is_brief).with_context(|| format!("during {label}"))?;
                rig.restore().with_context(|| format!("after {label}"))?;
                *counts.entry(fault).or_default() += 1;
                if fault.ends_a_broker() {
                    samples.clear();
                }
                samples.push(growth::sample(rig.broker_ids()?, &rig.site.stores())?);
            }
        }
    }
    let counts: Vec<_> = counts.iter().map(|(it, count)| format!("{} {count}", name(it))).collect();
    println!("Faults in {} s: {}", start.elapsed().as_secs(), counts.join(", "));
    Ok(samples)
}

/// Ends the senders, lets the receivers take all that is left, and stops everything.
fn drain(rig: &mut Rig) -> Result<()> {
    // The subscriptions of tapes that were killed linger for a while.
    let is_backlog = |it: &Statistic| {
        matches!(
            it.name.split_once('_'),
            Some(("queue" | "durable", "messages" | "unacknowledged"))
        ) && !it.labels.iter().any(|(_, name)| name.contains("$FT$"))
    };
    rig.kill_clients(&cast::senders())?;
    // One look could fall between the two halves of a transaction.
    let mut last_backlog = now();
    rig.wait_until("the queues and durables are empty", |rig| {
        let asked = now();
        if rig.total(is_backlog) != Some(0) {
            last_backlog = now();
        }
        asked > last_backlog + SECOND
    })?;
    rig.kill_clients(&cast::everyone())?;
    rig.stop_broker(1 - rig.active)?;
    rig.stop_broker(rig.active)
}

fn print_totals(histories: &[History]) {
    for (client, history) in CAST.iter().zip(histories) {
        let mut totals = BTreeMap::<&str, u64>::new();
        let mut add = |what, count| *totals.entry(what).or_default() += count;
        for (_, entry) in history {
            match entry {
                Entry::Connected => add("connections", 1),
                Entry::Sending(span) => add("sent", span.numbers.end - span.numbers.start),
                Entry::Refused(span) => add("refused", span.numbers.end - span.numbers.start),
                Entry::Quotes(span) => add("received", span.numbers.end - span.numbers.start),
                Entry::Received(receipts) => {
                    add("received", receipts.len() as u64);
                    add("redelivered", receipts.iter().filter(|it| it.1).count() as u64);
                }
                Entry::Committed => add("commits", 1),
                Entry::RolledBack => add("rollbacks", 1),
                Entry::Gap(messages) => add("in gaps", *messages),
                Entry::Repaired(datagrams) => add("repairs", *datagrams),
                Entry::Resubscribed => add("resubscriptions", 1),
                Entry::MovedToTcp => add("moves to TCP", 1),
                _ => {}
            }
        }
        let totals: Vec<_> = totals.iter().map(|(what, count)| format!("{what} {count}")).collect();
        println!("{:19} {}", client.name, totals.join(", "));
    }
}

/// Returns whether all is flat.
fn print_growth(samples: &[Sample]) -> Result<bool> {
    let trends = growth::trends(samples)?;
    println!("Medians by quarter of the {} samples since a broker last started:", samples.len());
    for trend in &trends {
        let verdict = if trend.is_flat() { "flat" } else { "GROWS" };
        println!("{:22} {:?}, bound {}: {verdict}", trend.gauge, trend.medians, trend.bound);
    }
    Ok(trends.iter().all(growth::Trend::is_flat))
}
