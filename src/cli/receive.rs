//! `ringcast receive`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::{ArgGroup, Args, ValueEnum};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::arguments::{Server, parse_duration};
use super::notice;
use super::render::Format;
use crate::destination::Pattern;
use crate::{
    Acknowledge, Connection, Consumer, Destination, Event, Idle, Multicast, Subscription, config,
};

/// Messages written between two flushes, and so between two acknowledgements.
const BATCH: usize = 4096;
/// Small, so that the broker sees progress even when stdout is read slowly.
const OUTPUT_BUFFER_BYTES: usize = 8 * 1024;
/// How soon an interrupt is noticed.
const INTERRUPT_CHECK: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("source").required(true)))]
pub struct Receive {
    /// Consume from this queue
    #[arg(long, value_name = "NAME", group = "source", value_parser = Destination::queue)]
    queue: Option<Destination>,
    /// Subscribe to the topics that match: `*` is one element, `>` one or more at the end
    #[arg(long, value_name = "PATTERN", group = "source", value_parser = Pattern::new)]
    topic: Option<Pattern>,
    /// Subscribe durably under this name, so that messages are collected while it is away
    #[arg(long, value_name = "NAME", conflicts_with = "queue", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    durable: Option<String>,
    /// Share the durable subscription's messages with other consumers of it
    #[arg(long, requires = "durable")]
    shared: bool,
    /// Stop after this many messages, and take no more than that
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Stop after this long with no message; exit 1 if --count was not reached
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print an object a line, with the headers and properties
    #[arg(long)]
    json: bool,
    /// Write the raw body to this file; takes one message unless --count says more
    #[arg(long, value_name = "PATH", conflicts_with = "json")]
    output: Option<PathBuf>,
    /// The acknowledge mode [default: none for a topic that is not durable, else auto]
    #[arg(long)]
    ack: Option<Ack>,
    /// How many messages to hold unread [default: the destination's prefetch]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    prefetch: Option<u32>,
    /// Whether to take multicast topics by multicast
    #[arg(long, default_value = "auto")]
    multicast: Multicast,
    /// Listen for multicast on this interface [default: the one that reaches the broker]
    #[arg(long, value_name = "ADDR", value_parser = config::parse_interface)]
    interface: Option<Ipv4Addr>,
    /// What to do while waiting for messages
    #[arg(long, default_value = "adaptive")]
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
    pub fn run(self) -> anyhow::Result<()> {
        let count = self.count.or(self.output.is_some().then_some(1));
        let (format, sink): (_, Box<dyn Write>) = match &self.output {
            Some(path) => {
                let file = File::create(path)
                    .with_context(|| format!("cannot create {}", path.display()))?;
                (Format::Raw, Box::new(file))
            }
            None => (if self.json { Format::Json } else { Format::Line }, Box::new(io::stdout())),
        };
        let (mut consumer, source) = self.subscribe(count)?;
        // Before the line that scripts wait for, so that they may interrupt at once.
        let interrupted = catch_interrupts()?;
        let transport = if consumer.is_multicast() { "multicast" } else { "tcp" };
        notice(format_args!("subscribed to {source} by {transport}"));
        let out = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, sink);
        let received = self.copy(&mut consumer, count, format, out, &interrupted)?;
        match (consumer.close(), received, count) {
            (_, Outcome::TimedOut(received), Some(count)) => {
                bail!("timed out after {received} of {count} messages")
            }
            // A plain subscription has no acknowledgements that could have been lost.
            (closed, ..) if self.queue.is_some() || self.durable.is_some() => Ok(closed?),
            _ => Ok(()),
        }
    }

    /// Returns the consumer, and what it consumes in words.
    fn subscribe(&self, count: Option<u64>) -> anyhow::Result<(Consumer, String)> {
        let (subscription, default_ack, source) = match (&self.queue, &self.topic) {
            (Some(queue), _) => (Subscription::queue(queue.name())?, Ack::Auto, queue.to_string()),
            (None, Some(pattern)) => {
                (Subscription::topic(pattern.as_str())?, Ack::None, format!("topic {pattern}"))
            }
            (None, None) => bail!("no destination is given"),
        };
        let (subscription, default_ack) = match &self.durable {
            Some(name) if self.shared => (subscription.shared_durable(name), Ack::Auto),
            Some(name) => (subscription.durable(name), Ack::Auto),
            None => (subscription, default_ack),
        };
        let subscription = subscription
            .acknowledge(self.ack.unwrap_or(default_ack).into())
            .multicast(self.multicast)
            .prefetch(self.prefetch.unwrap_or(0))
            .max_messages(count.unwrap_or(u64::MAX));
        let mut options = self
            .server
            .options()?
            .idle(self.idle)
            .client_id(self.client_id.clone().unwrap_or_default());
        if let Some(interface) = self.interface {
            options = options.multicast_interface(interface);
        }
        let consumer = Connection::connect(options)?.subscribe(subscription)?;
        consumer
            .warning()
            .into_iter()
            .for_each(|warning| notice(format_args!("warning: {warning}")));
        Ok((consumer, source))
    }

    fn copy(
        &self,
        consumer: &mut Consumer,
        count: Option<u64>,
        format: Format,
        mut out: impl Write,
        interrupted: &AtomicBool,
    ) -> anyhow::Result<Outcome> {
        let (mut received, mut last_message, mut tags) = (0, Instant::now(), Vec::new());
        while count != Some(received) && !interrupted.load(Ordering::Relaxed) {
            let remaining = self
                .timeout
                .map_or(Duration::MAX, |timeout| timeout.saturating_sub(last_message.elapsed()));
            let mut written = Ok(());
            let events = consumer.receive_batch(
                BATCH,
                remaining.min(INTERRUPT_CHECK),
                |event| match event {
                    Event::Message(delivery) if written.is_ok() => {
                        written = format.write(&delivery, &mut out);
                        tags.push(delivery.tag());
                    }
                    Event::Message(_) => {}
                    Event::Gap(gap) => {
                        notice(format_args!("gap: {} messages were lost", gap.messages()))
                    }
                    Event::MovedToTcp(fallback) => notice(format_args!("moved to tcp: {fallback}")),
                },
            )?;
            written.and_then(|()| out.flush()).context("cannot write a message out")?;
            if !tags.is_empty() {
                (received, last_message) = (received + tags.len() as u64, Instant::now());
                if self.queue.is_some()
                    || self.durable.is_some()
                    || self.ack.is_some_and(|ack| ack != Ack::None)
                {
                    consumer.acknowledge(tags.iter().copied())?;
                }
                tags.clear();
            } else if events == 0 && remaining <= INTERRUPT_CHECK {
                return Ok(Outcome::TimedOut(received));
            }
        }
        Ok(Outcome::Done)
    }
}

#[derive(Debug, Clone, Copy)]
enum Outcome {
    Done,
    /// With this many messages received.
    TimedOut(u64),
}

/// The first signal asks for an orderly close, and a second one ends the process.
pub fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
}
