//! What a client records, one JSON line at a time. An intent is written before the call and an
//! outcome after it, each straight to the kernel, so a kill leaves at worst an unknown outcome.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Microseconds on the monotonic clock, which all of a run's processes share.
pub type Time = u64;

pub const SECOND: Time = 1_000_000;

pub fn now() -> Time {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as Time * SECOND + time.tv_nsec as Time / 1000
}

/// Names a message. A client is a new producer on each connection that it makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(u64, u64)", into = "(u64, u64)")]
pub struct Id {
    pub producer: u64,
    pub number: u64,
}

impl From<(u64, u64)> for Id {
    fn from((producer, number): (u64, u64)) -> Self {
        Self { producer, number }
    }
}

impl From<Id> for (u64, u64) {
    fn from(id: Id) -> Self {
        (id.producer, id.number)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[{},{}]", self.producer, self.number)
    }
}

/// Consecutive messages of one producer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Span {
    pub producer: u64,
    pub numbers: Range<u64>,
}

impl Span {
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        let producer = self.producer;
        self.numbers.clone().map(move |number| Id { producer, number })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Entry {
    Connected,
    /// The connection was given up, for this reason.
    Ended(String),
    Sending(Span),
    /// For a full disk.
    Refused(Span),
    /// The broker has taken those of these that it has not refused.
    Confirmed(Span),
    Subscribing,
    /// Each with whether it was marked as redelivered.
    Received(Vec<(Id, bool)>),
    Acknowledging(Vec<Id>),
    /// The consumer closed in order and had never reconnected, which confirms its acknowledgements.
    Closed,
    /// These consumed messages, together with the last `Sending`.
    Committing(Vec<Id>),
    Committed,
    RolledBack,
    Quotes(Span),
    Gap(u64),
    Resubscribed,
    MovedToTcp,
    /// This many more datagrams were repaired.
    Repaired(u64),
}

impl Entry {
    /// Whether a client that records this is getting its work done.
    pub fn is_progress(&self) -> bool {
        matches!(
            self,
            Self::Confirmed(_) | Self::Acknowledging(_) | Self::Committed | Self::Quotes(_)
        )
    }
}

pub type History = Vec<(Time, Entry)>;

/// A client's end of its history file.
pub struct Recorder(File);

impl Recorder {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(File::options().append(true).open(path)?))
    }

    pub fn record(&self, entry: Entry) -> Result<()> {
        let mut line = serde_json::to_vec(&(now(), entry))?;
        line.push(b'\n');
        (&self.0).write_all(&line).context("cannot write the history")
    }
}

/// The run's end of a history file, which it reads as it grows.
pub struct Follower {
    file: BufReader<File>,
    line: Vec<u8>,
}

impl Follower {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: BufReader::new(File::create_new(path)?), line: Vec::new() })
    }

    pub fn read_into(&mut self, history: &mut History) -> Result<()> {
        while self.file.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            history.push(serde_json::from_slice(&self.line).context("a history is damaged")?);
            self.line.clear();
        }
        Ok(())
    }

    /// Removes what has been read of a line that a kill cut short.
    pub fn drop_torn_line(&mut self) -> Result<()> {
        let end = self.file.seek(SeekFrom::Current(-(self.line.len() as i64)))?;
        self.line.clear();
        Ok(self.file.get_ref().set_len(end)?)
    }
}
