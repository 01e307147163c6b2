//! The flags that say what to send and how, which `send`, `request` and `reply` share.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;

use super::WrongUsage;
use super::arguments::{Mode, parse_duration};
use crate::message::MAX_BODY_BYTES;
use crate::{Destination, Message, Value};

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// Send to this queue
    #[arg(long, value_name = "NAME", value_parser = Destination::queue)]
    queue: Option<Destination>,
    /// Publish to this topic
    #[arg(long, value_name = "NAME", value_parser = Destination::topic)]
    topic: Option<Destination>,
}

impl Target {
    pub fn destination(&self) -> anyhow::Result<&Destination> {
        self.queue.as_ref().or(self.topic.as_ref()).context("no destination is given")
    }
}

#[derive(Debug, Args)]
pub struct Body {
    /// The message's text
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,
    /// Send this file as one bytes message; `-` is stdin
    #[arg(long, value_name = "PATH", conflicts_with = "body")]
    file: Option<PathBuf>,
}

impl Body {
    /// The message, if the command line gives its body.
    pub fn read(&self) -> anyhow::Result<Option<Message<'_>>> {
        let file = self.file.as_deref().map(read_file).transpose()?;
        Ok(self.body.as_ref().map(Message::text).or(file.map(Message::bytes)))
    }
}

/// What a producer sets as it sends.
#[derive(Debug, Args)]
#[command(next_help_heading = "Message")]
pub struct Terms {
    /// The delivery mode
    #[arg(long, default_value = "persistent")]
    pub mode: Mode,
    /// From 0 to 9; a queue delivers the higher first
    #[arg(long, value_name = "0-9", default_value_t = 4, value_parser = clap::value_parser!(u8).range(..=9))]
    pub priority: u8,
    /// Expire this long after sending; 0 is never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = parse_duration)]
    pub ttl: Duration,
    /// Deliver no sooner than this long after sending
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = parse_duration)]
    pub delay: Duration,
}

/// Gives `$terms` to `$sender`, which is of any of the client's types that send.
macro_rules! apply_terms {
    ($terms:expr, $sender:expr) => {{
        $sender.set_time_to_live($terms.ttl);
        $sender.set_delivery_delay($terms.delay);
        $sender.set_priority($terms.priority)
    }};
}

pub(super) use apply_terms;

/// The headers and properties that the application sets.
#[derive(Debug, Args)]
#[command(next_help_heading = "Message")]
pub struct Labels {
    /// Set JMSCorrelationID
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// Set JMSType
    #[arg(long = "type", value_name = "NAME")]
    message_type: Option<String>,
    /// Set a property: NAME=TEXT, or NAME:TYPE=VALUE with bool, byte, short, int, long, float,
    /// double or string; may be repeated
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = parse_property)]
    properties: Vec<(String, Value)>,
    /// Compress the body for the broker; consumers see it plain
    #[arg(long)]
    compress: bool,
}

impl Labels {
    pub fn apply<'a>(&self, mut message: Message<'a>) -> Result<Message<'a>, WrongUsage> {
        if let Some(id) = &self.correlation_id {
            message = message.with_correlation_id(id);
        }
        if let Some(name) = &self.message_type {
            message = message.with_message_type(name);
        }
        if self.compress {
            message = message.with_compression();
        }
        let mut properties = self.properties.iter();
        properties
            .try_fold(message, |message, (name, value)| message.with_property(name, value.clone()))
            .map_err(WrongUsage::new)
    }
}

/// Input without its line ending. What is not UTF-8 cannot be text, and goes unchanged as bytes.
pub fn from_input(input: &[u8], is_first: bool) -> Message<'_> {
    let body =
        input.strip_suffix(b"\n").map_or(input, |body| body.strip_suffix(b"\r").unwrap_or(body));
    let body = body.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_first).unwrap_or(body);
    str::from_utf8(body).map_or_else(|_| Message::bytes(body), Message::text)
}

pub fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    let length = outcome.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        length <= MAX_BODY_BYTES,
        "{} is larger than 512 MB, the limit for a message",
        path.display()
    );
    Ok(bytes)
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
    let parsed = parsed.ok_or_else(|| anyhow!("{value:?} is not a valid {kind}"))?;
    Message::empty().with_property(name, parsed.clone())?;
    Ok((name.to_owned(), parsed))
}
