//! `ringcast send`

use std::io::{self, BufRead, BufReader, BufWriter, Read, Stdout, Write};
use std::num::NonZeroU64;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Args;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::arguments::Server;
use super::compose::{Body, Labels, Target, Terms, apply_terms, from_input};
use super::{WrongUsage, notice};
use crate::message::MAX_BODY_BYTES;
use crate::{Connection, Destination, Error, ErrorCode, Message, Producer};

const INPUT_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Debug, Args)]
#[command(after_help = "With neither BODY nor --file, each line of stdin is a message.")]
pub struct Send {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    body: Body,
    /// Send at most this many messages a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU64>,
    /// Print each confirmed message's position, from 1, as its confirmation arrives
    #[arg(long)]
    print_confirmed: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    labels: Labels,
    /// Set JMSReplyTo: a queue's name, queue:NAME or topic:NAME
    #[arg(long, value_name = "DESTINATION", value_parser = parse_reply_to)]
    reply_to: Option<Destination>,
    #[command(flatten)]
    server: Server,
}

impl Send {
    pub fn run(self) -> anyhow::Result<()> {
        let destination = self.target.destination()?;
        let message = self.body.read()?.map(|message| self.decorate(message)).transpose()?;
        let connection = Connection::connect(self.server.options()?)?;
        connection.check_destination(destination)?;
        let mut producer = connection.producer(self.terms.mode.into())?;
        apply_terms!(self.terms, producer)?;
        let mut sender = Sender::new(producer, destination, &self);
        let outcome = match message {
            Some(message) => sender.feed(message),
            None => self.feed_lines(&mut sender),
        };
        // Even after a failure, what was sent before it is seen through and reported.
        let settled = sender.settle();
        outcome.and(settled)?;
        sender.verdict()?;
        Ok(connection.close()?)
    }

    fn feed_lines(&self, sender: &mut Sender<'_>) -> anyhow::Result<()> {
        let mut input = BufReader::with_capacity(INPUT_BUFFER_BYTES, io::stdin());
        let mut line = Vec::new();
        for number in 1u64.. {
            if !input.buffer().contains(&b'\n') {
                if stdin_is_ready() { sender.report() } else { sender.settle() }?;
            }
            line.clear();
            (&mut input)
                .take(MAX_BODY_BYTES as u64 + 3)
                .read_until(b'\n', &mut line)
                .context("cannot read stdin")?;
            if line.is_empty() || sender.refusal.is_some() {
                break;
            }
            let message = self.decorate(from_input(&line, number == 1))?;
            sender.feed(message).with_context(|| format!("line {number}"))?;
        }
        Ok(())
    }

    fn decorate<'a>(&self, message: Message<'a>) -> Result<Message<'a>, WrongUsage> {
        self.labels.apply(match &self.reply_to {
            Some(destination) => message.with_reply_to(destination),
            None => message,
        })
    }
}

/// A producer that is paced, and that keeps account of what the broker has said.
struct Sender<'a> {
    producer: Producer,
    destination: &'a Destination,
    rate: Option<NonZeroU64>,
    next_due: Instant,
    /// Where confirmations are printed, if they are.
    out: Option<BufWriter<Stdout>>,
    reported: u64,
    refused: Vec<Range<u64>>,
    /// Left unconfirmed by a reconnect, and not yet passed by `reported`.
    doubted: Vec<Range<u64>>,
    /// The first refusal. Nothing more is sent after it.
    refusal: Option<Error>,
}

impl<'a> Sender<'a> {
    fn new(producer: Producer, destination: &'a Destination, command: &Send) -> Self {
        let prints = command.print_confirmed && producer.confirms(destination);
        if command.print_confirmed && !prints {
            notice(
                "the broker does not confirm sends in this mode, so --print-confirmed prints nothing",
            );
        }
        let (rate, out) = (command.rate, prints.then(|| BufWriter::new(io::stdout())));
        Self {
            producer,
            destination,
            rate,
            next_due: Instant::now(),
            out,
            reported: 0,
            refused: Vec::new(),
            doubted: Vec::new(),
            refusal: None,
        }
    }

    fn feed(&mut self, message: Message<'_>) -> anyhow::Result<()> {
        if let Some(rate) = self.rate {
            self.pace(rate)?;
        }
        let outcome = self.producer.feed(self.destination, &message);
        Ok(self.note(outcome).map(drop)?)
    }

    fn pace(&mut self, rate: NonZeroU64) -> anyhow::Result<()> {
        const LEAST_SLEEP: Duration = Duration::from_millis(1);
        const CATCH_UP: Duration = Duration::from_millis(50);
        let now = Instant::now();
        if self.next_due > now + LEAST_SLEEP {
            self.settle()?;
            std::thread::sleep(self.next_due.saturating_duration_since(Instant::now()));
        } else if now > self.next_due + CATCH_UP {
            // A pause in the input does not earn a burst.
            self.next_due = now;
        }
        self.next_due += Duration::from_secs_f64(1.0 / rate.get() as f64);
        Ok(())
    }

    /// Keeps a refusal for the end, and passes any other error on.
    fn note<T>(&mut self, outcome: crate::Result<T>) -> crate::Result<Option<T>> {
        match outcome {
            Err(Error::SendRefused { sequences, refusal })
                if refusal.code() == ErrorCode::CONNECTION_LOST =>
            {
                notice(format_args!("messages up to {} may be lost: {refusal}", sequences.end));
                self.doubted.extend(self.out.is_some().then_some(sequences));
                Ok(None)
            }
            Err(ref error @ Error::SendRefused { ref sequences, .. }) => {
                self.refused.push(sequences.clone());
                self.refusal.get_or_insert_with(|| error.clone());
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Repeats `call` until it has no more refusals to report.
    fn persist<T>(&mut self, call: fn(&mut Producer) -> crate::Result<T>) -> crate::Result<T> {
        loop {
            let outcome = call(&mut self.producer);
            if let Some(result) = self.note(outcome)? {
                return Ok(result);
            }
        }
    }

    /// Waits until the broker has answered for everything.
    fn settle(&mut self) -> anyhow::Result<()> {
        let synced = self.persist(Producer::sync);
        self.report()?;
        Ok(synced?)
    }

    /// Prints the confirmations that have come.
    fn report(&mut self) -> anyhow::Result<()> {
        let confirmed = self.persist(Producer::confirmed_sequence)?;
        let Some(out) = &mut self.out else { return Ok(()) };
        for sequence in std::mem::replace(&mut self.reported, confirmed)..confirmed {
            if !self.refused.iter().chain(&self.doubted).any(|range| range.contains(&sequence)) {
                writeln!(out, "{}", sequence + 1)?;
            }
        }
        self.doubted.retain(|doubted| doubted.end > confirmed);
        Ok(out.flush()?)
    }

    fn verdict(&self) -> anyhow::Result<()> {
        let Some(Error::SendRefused { sequences, refusal }) = &self.refusal else { return Ok(()) };
        let count: u64 = self.refused.iter().map(|refused| refused.end - refused.start).sum();
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        bail!("the broker refused message {}{others}: {refusal}", sequences.start + 1)
    }
}

fn stdin_is_ready() -> bool {
    let stdin = io::stdin();
    rustix::event::poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default()))
        == Ok(1)
}

fn parse_reply_to(text: &str) -> anyhow::Result<Destination> {
    Ok(match text.strip_prefix("topic:") {
        Some(name) => Destination::topic(name)?,
        None => Destination::queue(text.strip_prefix("queue:").unwrap_or(text))?,
    })
}
