//! Stores: where persistent messages, and backlogs that do not fit in memory, are kept.
//! `docs/store-format.md` describes the files.
//!
//! A store keeps one **lane** of messages for each holder. This file is the vocabulary that the
//! broker uses with any store: it submits [`Job`]s, which are done in order, hears [`Event`]s, and
//! reads lanes. [`Journal`] does that with files, as a state machine that hands out [`Task`]s and
//! does no I/O itself. Only recovery reads a [`Disk`] directly.

mod definition;
pub(crate) mod disk;
pub mod format;
pub mod inspect;
mod journal;
mod lane;
mod log;
pub(crate) mod postgres;
mod receipts;
mod recovery;
pub mod scan;
mod slot;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use definition::LEASE_PREFIX;
pub use definition::{Definition, DurableName};
pub use disk::{Disk, Files, Op, Task};
pub use journal::Journal;
pub use recovery::Recovery;

use crate::destination::Destination;

/// How one store is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    pub name: String,
    pub directory: PathBuf,
    /// Whether a message is synced before it is confirmed and delivered, or only written.
    pub is_failsafe: bool,
    /// Whether each full segment gets an index file, which recovery reads in its place.
    pub keeps_index: bool,
    pub segment_bytes: u32,
    /// The store keeps at least this much in files, once it is in use.
    pub minimum_bytes: u64,
    /// Whether files that are no longer needed are deleted, or kept for reuse.
    pub shrinks: bool,
}

/// Whom a lane of messages is kept for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Queue(Destination),
    /// A durable subscription, by the random number that it got when it was made.
    Durable(u64),
    /// The broker itself, whose "messages" define the durable subscriptions.
    Definitions,
}

/// Names a message, or a transaction, for as long as it might be asked about again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipt {
    pub source: u64,
    pub sequence: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    /// On disk until it is acknowledged.
    Persistent,
    /// On disk until it is read from its lane, and gone after a restart.
    Swapped,
    /// In memory until it is read from its lane. It is here only to keep its place in line.
    InMemory,
}

#[derive(Debug, Clone)]
pub struct NewMessage {
    /// It is stored once, however many these are.
    pub holders: Arc<[Holder]>,
    /// The topic, for a durable subscription's message.
    pub topic: Option<Destination>,
    pub bytes: Bytes,
    pub keeping: Keeping,
    /// A second message with the same receipt is not stored.
    pub receipt: Option<Receipt>,
}

/// Messages of one lane that are done with, by their ids.
#[derive(Debug, Clone)]
pub struct Ack {
    pub holder: Holder,
    pub ids: Range<u64>,
}

/// Changes that take effect together or not at all.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    pub messages: Vec<NewMessage>,
    pub acks: Vec<Ack>,
}

/// How a store's share of a transaction ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The transaction has no other share.
    Commit,
    /// Sync it, then do nothing more until [`Journal::resolve`].
    Prepare(Receipt),
    /// The other shares are prepared. Syncing this one commits them all.
    Decide(Receipt),
}

/// `T` is the caller's note of whom to tell.
#[derive(Debug)]
pub enum Job<T> {
    /// Answered only if it is not stored.
    Put(NewMessage, T),
    Ack(Ack),
    /// An ack for messages that are not persistent, which needs no record.
    Forget(Ack),
    /// These messages have now had these [`Attempts`], packed.
    Count(Ack, u32),
    Transact(Changes, Ending, T),
    /// Answered once everything before it is as safe as the store's mode promises.
    Barrier(T),
    /// Answered once everything before it has been accepted or refused.
    Mark(T),
    /// Forgets a lane, without a record: its holder no longer exists.
    DropLane(Holder),
}

#[derive(Debug)]
pub enum Event<T> {
    Done(T),
    /// The message had been stored before.
    Duplicate(T),
    /// There is no room, because making a file has failed in this way. `NotConnected` is an outage.
    Full(T, std::io::ErrorKind),
    /// A lane that had been read to its end has more, or has its first unread message with a
    /// schedule.
    Grew(Holder),
}

/// The next message of a lane.
#[derive(Debug)]
pub enum Next<T = Kept> {
    Message(T),
    /// There is one, but it has yet to be synced or read.
    Wait,
    End,
}

#[derive(Debug)]
pub struct Kept {
    /// What to acknowledge it by, if it stays in its lane. A long message has an id for each piece.
    pub ids: Option<Range<u64>>,
    pub is_persistent: bool,
    /// If it was there when the store was opened: its share of the bytes that its lane had then.
    pub recovered_bytes: Option<u32>,
    /// Its [`Attempts`], packed.
    pub deliveries: u32,
    pub topic: Option<Arc<Destination>>,
    pub bytes: Bytes,
}

/// What is unread of a lane.
#[derive(Debug, Clone, Copy, Default)]
pub struct Outlook {
    /// Whether there is a next message, and it needs no sync.
    pub is_ready: bool,
    /// Whether any message has a priority, an expiration or a delivery time.
    pub has_scheduled: bool,
    /// Whether any has a priority other than the default.
    pub has_ranked: bool,
    /// Whether any was delivered before the store was opened.
    pub has_attempted: bool,
}

/// How often a message has been delivered, and how many of those count toward `maxRedelivery`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Attempts {
    pub deliveries: u32,
    pub strikes: u8,
}

impl Attempts {
    /// The one number that a store keeps: a byte of each.
    pub fn pack(self) -> u32 {
        self.deliveries.min(u8::MAX.into()) | u32::from(self.strikes) << 8
    }

    pub fn unpack(packed: u32) -> Self {
        Self { deliveries: packed & 0xff, strikes: (packed >> 8) as u8 }
    }
}

/// Why a store cannot be opened, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: std::io::Error },
    #[error(
        "{} is damaged at offset {offset}: {problem}; nothing has been changed, and `ringcast store salvage` recovers the rest",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u32, problem: String },
    #[error("{} {problem}; move it out of the store's folder", path.display())]
    Foreign { path: PathBuf, problem: &'static str },
    #[error(
        "{} has store format {version}, and this Ringcast reads up to {}; use a newer one",
        path.display(),
        format::VERSION
    )]
    Newer { path: PathBuf, version: u32 },
    #[error("cannot use the database {address}: {problem}")]
    Database { address: String, problem: String },
    #[error(
        "$sys.meta is in a database now, and {} has the durable subscriptions from before; move \
         that folder away to start without them, or make $sys.meta a file store again",
        path.display()
    )]
    MetaLeftBehind { path: PathBuf },
}

impl StoreError {
    pub(crate) fn io(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }

    pub(crate) fn damaged(path: impl Into<PathBuf>, offset: u32, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), offset, problem: problem.to_string() }
    }
}
