//! `ringcast send`

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Stdout, Write};
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{ArgGroup, Args};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::arguments::{Mode, Server};
use super::notice;
use crate::{Connection, Destination, Error, Message, Producer, Value};

const MAX_BODY_BYTES: u64 = 512 << 20;
const INPUT_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("destination").required(true)))]
pub struct Send {
    /// Send to this queue
    #[arg(long, value_name = "NAME", group = "destination", value_parser = Destination::queue)]
    queue: Option<Destination>,
    /// Publish to this topic
    #[arg(long, value_name = "NAME", group = "destination", value_parser = Destination::topic)]
    topic: Option<Destination>,
    /// The text of one message. With neither this nor --file, each line of stdin is a message
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,
    /// Send this file as one bytes message; `-` is stdin
    #[arg(long, value_name = "PATH", conflicts_with = "body")]
    file: Option<PathBuf>,
    /// The delivery mode
    #[arg(long, default_value = "persistent")]
    mode: Mode,
    /// Set JMSCorrelationID
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// Set JMSType
    #[arg(long = "type", value_name = "NAME")]
    message_type: Option<String>,
    /// Set JMSReplyTo: a queue's name, queue:NAME or topic:NAME
    #[arg(long, value_name = "DESTINATION", value_parser = parse_reply_to)]
    reply_to: Option<Destination>,
    /// Set a property: NAME=TEXT, or NAME:TYPE=VALUE with bool, byte, short, int, long, float,
    /// double or string; may be repeated
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = parse_property)]
    properties: Vec<(String, Value)>,
    /// Send at most this many messages a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU64>,
    /// Print each confirmed message's position, from 1, as its confirmation arrives
    #[arg(long)]
    print_confirmed: bool,
    #[command(flatten)]
    server: Server,
}

impl Send {
    pub fn run(self) -> anyhow::Result<()> {
        let destination =
            self.queue.as_ref().or(self.topic.as_ref()).context("no destination is given")?;
        let file = self.file.as_deref().map(read_file).transpose()?;
        let connection = Connection::connect(self.server.options()?)?;
        connection.check_destination(destination)?;
        let mut sender = Sender::new(connection.producer(self.mode.into())?, destination, &self);
        let outcome = match (&self.body, file) {
            (Some(text), _) => sender.feed(self.decorate(Message::text(text))),
            (None, Some(bytes)) => sender.feed(self.decorate(Message::bytes(bytes))),
            (None, None) => self.feed_lines(&mut sender),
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
                .take(MAX_BODY_BYTES + 3)
                .read_until(b'\n', &mut line)
                .context("cannot read stdin")?;
            if line.is_empty() || sender.refusal.is_some() {
                break;
            }
            let body = line
                .strip_suffix(b"\n")
                .map_or(&*line, |body| body.strip_suffix(b"\r").unwrap_or(body));
            let body =
                body.strip_prefix("\u{feff}".as_bytes()).filter(|_| number == 1).unwrap_or(body);
            // A line that is not UTF-8 cannot be text, and goes unchanged as bytes.
            let message = str::from_utf8(body).map_or_else(|_| Message::bytes(body), Message::text);
            sender.feed(self.decorate(message)).with_context(|| format!("line {number}"))?;
        }
        Ok(())
    }

    fn decorate<'a>(&self, mut message: Message<'a>) -> Message<'a> {
        if let Some(id) = &self.correlation_id {
            message = message.with_correlation_id(id);
        }
        if let Some(name) = &self.message_type {
            message = message.with_type(name);
        }
        if let Some(destination) = &self.reply_to {
            message = message.with_reply_to(destination);
        }
        self.properties
            .iter()
            .fold(message, |message, (name, value)| message.with_property(name, value.clone()))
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
        let confirmed = self.persist(Producer::confirmed)?;
        let Some(out) = &mut self.out else { return Ok(()) };
        for sequence in std::mem::replace(&mut self.reported, confirmed)..confirmed {
            if !self.refused.iter().any(|refused| refused.contains(&sequence)) {
                writeln!(out, "{}", sequence + 1)?;
            }
        }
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

fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(MAX_BODY_BYTES + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    let length = outcome.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        length as u64 <= MAX_BODY_BYTES,
        "{} is larger than 512 MB, the limit for a message",
        path.display()
    );
    Ok(bytes)
}

fn parse_reply_to(text: &str) -> anyhow::Result<Destination> {
    Ok(match text.strip_prefix("topic:") {
        Some(name) => Destination::topic(name)?,
        None => Destination::queue(text.strip_prefix("queue:").unwrap_or(text))?,
    })
}

fn parse_property(text: &str) -> anyhow::Result<(String, Value)> {
    let (key, value) = text.split_once('=').context("the form is NAME=TEXT or NAME:TYPE=VALUE")?;
    let (name, kind) = key.split_once(':').unwrap_or((key, "string"));
    ensure!(!name.is_empty(), "the property has no name");
    let parsed = match kind.to_ascii_lowercase().as_str() {
        "string" | "text" => Some(value.into()),
        "bool" | "boolean" => value.to_ascii_lowercase().parse().ok().map(Value::Bool),
        "byte" => value.parse().ok().map(Value::Byte),
        "short" => value.parse().ok().map(Value::Short),
        "int" => value.parse().ok().map(Value::Int),
        "long" => value.parse().ok().map(Value::Long),
        "float" => value.parse().ok().map(Value::Float),
        "double" => value.parse().ok().map(Value::Double),
        _ => bail!("{kind:?} is not bool, byte, short, int, long, float, double or string"),
    };
    Ok((name.to_owned(), parsed.ok_or_else(|| anyhow!("{value:?} is not a valid {kind}"))?))
}
