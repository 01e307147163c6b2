//! `ringcast receive`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};

use super::WrongUsage;
use super::arguments::{Reception, Server};
use super::render::Format;
use super::source::{Intake, Source, checked};
use crate::wire::MAX_PREFETCH;
use crate::{Acknowledge, Connection, Idle, Subscription, config};

/// Messages written between two flushes, and so between two acknowledgements.
const BATCH: usize = 4096;
/// Small, so that the broker sees progress even when stdout is read slowly.
const OUTPUT_BUFFER_BYTES: usize = 8 * 1024;

#[derive(Debug, Args)]
pub struct Receive {
    #[command(flatten)]
    source: Source,
    /// Subscribe durably under this name, so that messages are collected while it is away
    #[arg(long, value_name = "NAME", conflicts_with = "queue", value_parser = NonEmptyStringValueParser::new())]
    durable: Option<String>,
    /// Share the topics' messages with other consumers of this name; with --durable, give no name
    #[arg(long, value_name = "NAME", conflicts_with = "queue", value_parser = NonEmptyStringValueParser::new())]
    shared: Option<Option<String>>,
    /// Print the queue's messages without taking them, and exit at its end
    #[arg(long, conflicts_with_all = ["topic", "ack"])]
    browse: bool,
    /// Begin with the last values of the topics that keep them, and get them again after a gap
    #[arg(long, conflicts_with_all = ["queue", "durable", "shared"])]
    snapshot: bool,
    /// Leave out what this connection publishes; a durable subscription remembers it
    #[arg(long, conflicts_with_all = ["queue", "shared"])]
    no_local: bool,
    /// Print an object a line, with the headers and properties
    #[arg(long)]
    json: bool,
    /// Write the raw body to this file; takes one message unless --count says more
    #[arg(long, value_name = "PATH", conflicts_with = "json")]
    output: Option<PathBuf>,
    /// The acknowledge mode [default: none for a topic that is neither durable nor shared, else auto]
    #[arg(long)]
    ack: Option<Ack>,
    /// How many messages to hold unread, unless it takes topics with --ack none [default: the
    /// destination's prefetch]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_PREFETCH)))]
    prefetch: Option<u32>,
    #[command(flatten)]
    reception: Reception,
    /// What to do while waiting for messages
    #[arg(long, default_value_t, value_parser = config::idle_parser())]
    idle: Idle,
    /// Names this connection, and with --durable, whose subscription it is
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    #[command(flatten)]
    server: Server,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Ack {
    /// Each batch, once it is written out
    Auto,
    /// The same, by one cumulative acknowledgement
    Client,
    /// Once written out, telling the broker lazily
    DupsOk,
    /// Each message, once it is written out
    Explicit,
    /// Never: what this command holds when it dies is lost
    None,
}

impl From<Ack> for Acknowledge {
    /// The library's automatic modes would acknowledge before the output is flushed.
    fn from(ack: Ack) -> Self {
        match ack {
            Ack::Auto | Ack::Client => Self::Client,
            Ack::DupsOk => Self::ExplicitDupsOk,
            Ack::Explicit => Self::Explicit,
            Ack::None => Self::None,
        }
    }
}

impl Receive {
    pub fn run(mut self) -> anyhow::Result<()> {
        self.source.count = self.source.count.or(self.output.is_some().then_some(1));
        let subscription = self.subscription()?;
        let (format, sink): (_, Box<dyn Write>) = match &self.output {
            Some(path) => {
                let file = File::create(path)
                    .with_context(|| format!("cannot create {}", path.display()))?;
                (Format::Raw, Box::new(file))
            }
            None => (Format::printed(self.json), Box::new(io::stdout())),
        };
        let mut intake = Intake::open(&self.connect()?, subscription, &self.source)?;
        let (mut out, mut written) = (BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, sink), Ok(()));
        while intake.next_batch(BATCH, |delivery| {
            if written.is_ok() {
                written = format.write(&delivery, &mut out);
            }
        })? {
            let outcome = std::mem::replace(&mut written, Ok(())).and_then(|()| out.flush());
            outcome.context("cannot write a message out")?;
            if self.is_held() || self.ack() != Ack::None {
                intake.acknowledge()?;
            }
        }
        intake.close(self.is_held())
    }

    /// Whether the broker keeps messages until they are acknowledged.
    fn is_held(&self) -> bool {
        (self.source.is_queue() && !self.browse) || self.durable.is_some() || self.shared.is_some()
    }

    fn ack(&self) -> Ack {
        self.ack.unwrap_or(if self.is_held() { Ack::Auto } else { Ack::None })
    }

    fn subscription(&self) -> anyhow::Result<Subscription> {
        let plain = self.source.subscription(self.browse)?;
        let mut subscription = match (&self.durable, &self.shared) {
            (None, None) => plain,
            (Some(name), None) => plain.durable(name),
            (Some(name), Some(None)) => plain.shared_durable(name),
            (None, Some(Some(name))) => plain.shared(name),
            _ => Err(WrongUsage::new("give --shared NAME, or --durable NAME --shared"))?,
        };
        if self.snapshot {
            subscription = subscription.snapshot();
        }
        if self.no_local {
            subscription = subscription.no_local();
        }
        let subscription =
            subscription.acknowledge(self.ack().into()).multicast(self.reception.multicast());
        checked(subscription.prefetch(self.prefetch.unwrap_or(0)))
    }

    fn connect(&self) -> anyhow::Result<Connection> {
        let client_id = self.client_id.clone().unwrap_or_default();
        let options = self.server.options()?.idle(self.idle).client_id(client_id);
        Ok(Connection::connect(self.reception.apply(options))?)
    }
}
