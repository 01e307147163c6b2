//! `ringcast perf`

use std::io;

use clap::Args;

use super::arguments::{Mode, Reception, Server};
use super::notice;
use super::process::raise_open_file_limit;
use crate::Destination;
use crate::load::{self, Options, Output, Ringcast, Route};
use crate::wire::MAX_PREFETCH;

#[derive(Debug, Args)]
#[command(after_help = "With --rate, latency counts from when each message was due, so a stall \
    shows in full. Without it, the load goes as fast as messages arrive, and its latency is mostly \
    queueing. Exits 1 if a message was lost, duplicated or out of order.\n\n\
    For several hosts, run --role subscribe on each, and --role publish --subscribers N on one, in \
    any order and with the same --topic or --queue. They talk on topics under `_perf`. Where their \
    clocks differ, the publisher measures round trips.")]
pub struct Perf {
    /// The topic to load
    #[arg(long, value_name = "NAME", default_value = "quotes.perf", value_parser = Destination::topic)]
    topic: Destination,
    /// Load this queue instead; any other messages on it are consumed too
    #[arg(long, value_name = "NAME", value_parser = Destination::queue)]
    #[arg(conflicts_with_all = ["topic", "topics"])]
    queue: Option<Destination>,
    /// The delivery mode
    #[arg(long, default_value = "reliable")]
    mode: Mode,
    #[command(flatten)]
    reception: Reception,
    /// How many messages a queue's subscriber holds unread [default: the queue's prefetch]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_PREFETCH)))]
    #[arg(requires = "queue", conflicts_with_all = ["topic", "topics"])]
    prefetch: Option<u32>,
    #[command(flatten)]
    options: Options,
    #[command(flatten, next_help_heading = "Results")]
    output: Output,
    #[command(flatten)]
    server: Server,
}

impl Perf {
    pub fn run(self) -> anyhow::Result<()> {
        raise_open_file_limit();
        let connect = self.reception.apply(self.server.options()?.idle(self.options.idle));
        let mut transport = Ringcast {
            connect,
            mode: self.mode.into(),
            multicast: self.reception.multicast(),
            prefetch: self.prefetch,
            warn: Some(|warning| notice(format_args!("warning: {warning}"))),
        };
        let route = match &self.queue {
            Some(queue) => Route::queue(queue.name()),
            None => Route::topic(self.topic.name()),
        };
        let report = load::run(&mut transport, route, &self.options)?;
        let written = report.write(&self.output, &mut io::stdout());
        report.verdict().and(written)
    }
}
