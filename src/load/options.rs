//! The command-line flags that shape a load and its output, shared by every program that runs one.

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;

use super::plan::{MAX_CLIENTS, MAX_DURATION, MAX_IN_FLIGHT, MAX_RATE, MAX_SIZE_BYTES, MAX_TOPICS};
use super::stamp::STAMP_BYTES;
use crate::Idle;
use crate::config::{idle_parser, units};

/// Which end of the load a process is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    /// Publish and subscribe in this process
    Both,
    /// Wait for subscribers elsewhere, publish, and report for all of them
    Publish,
    /// Wait for a publisher elsewhere, which chooses the load
    Subscribe,
}

#[derive(Debug, Clone, clap::Args)]
#[group(id = "load")]
pub struct Options {
    /// Bytes in each body, from 16
    #[arg(long, value_name = "BYTES", default_value = "64", value_parser = body_size)]
    pub size: usize,

    /// Messages a second, over all publishers [default: as many as arrive without loss]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_RATE))]
    pub rate: Option<u64>,

    /// How long to measure
    #[arg(long, default_value = "5s", value_parser = positive_duration)]
    pub duration: Duration,

    /// How long to run first; these messages are counted and checked, but not timed
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration)]
    pub warmup: Duration,

    /// Publishers, each with its own connection
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(MAX_CLIENTS))]
    pub publishers: usize,

    /// Subscribers, each with its own connection; with --role publish, how many to wait for
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(MAX_CLIENTS))]
    pub subscribers: usize,

    /// Spread the messages over this many topics, NAME.0 and up
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(MAX_TOPICS))]
    pub topics: usize,

    /// The most messages sent and not yet received [default: by their size]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_IN_FLIGHT))]
    pub in_flight: Option<u64>,

    /// The most sends of each publisher that the broker has yet to confirm; 1 waits on each
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_IN_FLIGHT))]
    pub unconfirmed: Option<u64>,

    /// What this process does while it has no work
    #[arg(long, default_value_t, value_parser = idle_parser())]
    pub idle: Idle,

    /// Which end of the load this process is
    #[arg(long, value_enum, default_value_t = Role::Both)]
    pub role: Role,

    /// How long to wait for the other role to turn up
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    pub wait: Duration,

    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
}

impl Default for Options {
    /// The defaults of the flags.
    fn default() -> Self {
        use clap::{Args, FromArgMatches};
        let no_flags = Self::augment_args(clap::Command::new("load")).get_matches_from(["load"]);
        Self::from_arg_matches(&no_flags).expect("every flag has a valid default")
    }
}

/// Where a report goes.
#[derive(Debug, Clone, clap::Args)]
pub struct Output {
    /// Print the results as one JSON object
    #[arg(long)]
    pub json: bool,

    /// Save the latency distribution as HdrHistogram text, in microseconds
    #[arg(long, value_name = "FILE")]
    pub hdr: Option<PathBuf>,

    /// Save a chart of latency by percentile
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

fn count(most: usize) -> clap::builder::RangedU64ValueParser<usize> {
    (1..=most as u64).into()
}

fn body_size(text: &str) -> Result<usize, String> {
    let bytes = units::parse_size(text).map_err(|error| error.to_string())?;
    if !(STAMP_BYTES as u64..=MAX_SIZE_BYTES as u64).contains(&bytes) {
        let most = units::format_size(MAX_SIZE_BYTES as u64);
        return Err(format!("a body has from {STAMP_BYTES} bytes to {most}"));
    }
    Ok(bytes as usize)
}

fn duration(text: &str) -> Result<Duration, String> {
    match units::parse_duration(text, Some(Duration::from_secs(1))) {
        Ok(duration) if duration > MAX_DURATION => Err("the limit is one day".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "it cannot be 0".into())
}
