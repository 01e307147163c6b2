//! What owners and the storage station tell each other.

use std::ops::Range;
use std::sync::Arc;

use crate::broker::buffers::line::Place;
use crate::broker::model::attributes::Attributes;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{
    Asker, Caller, ConsumerId, Origin, ShardId, Ticket, TransactionId,
};
use crate::broker::model::reason::Reason;
use crate::destination::Destination;
use crate::selector::Fingerprint;
use crate::store::{Attempts, Definition, Holder, Receipt};

/// Some consecutive messages, or the pieces of one, in a store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredAs {
    pub store: u16,
    pub ids: Range<u64>,
    pub is_persistent: bool,
}

impl StoredAs {
    pub fn is_followed_by(&self, next: &Self) -> bool {
        (self.store, self.ids.end, self.is_persistent)
            == (next.store, next.ids.start, next.is_persistent)
    }
}

/// Some stores, and of more than 64, perhaps others too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StoreSet(u64);

impl StoreSet {
    pub const ALL: Self = Self(u64::MAX);

    pub fn insert(&mut self, store: u16) {
        self.0 |= 1 << (store % 64);
    }

    pub fn contains(self, store: u16) -> bool {
        self.0 & (1 << (store % 64)) != 0
    }
}

/// Whom a message is fetched for, and its place in its queue.
#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub consumer: ConsumerId,
    pub place: Place,
}

/// Who must hear if a message is refused.
#[derive(Debug, Clone, Copy)]
pub struct Sender {
    pub edge: ShardId,
    pub origin: Origin,
    pub sequence: u64,
    /// Whether it reconnects and sends again by itself.
    pub has_session: bool,
}

/// Where a message is to be kept.
#[derive(Debug, Clone)]
pub struct Placement {
    pub store: u16,
    pub holders: Arc<[Holder]>,
    pub topic: Option<Destination>,
    /// Whether no holder outlasts the broker, so that not even a PERSISTENT message need.
    pub is_transient: bool,
}

/// What a holder adds to its order with the station.
#[derive(Debug, Clone, Copy)]
pub struct ReadRequest {
    /// Where the holder's new messages go, if that is one store.
    pub store: Option<u16>,
    /// Of whole messages.
    pub bytes: usize,
    /// When no more bytes are wanted, messages can still come as summaries. They do so as far as
    /// the last one that has a schedule, or as `reach` says.
    pub summaries: usize,
    pub reach: Reach,
}

/// What makes a holder look past the messages that it wants whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reach {
    pub lists_all: bool,
    /// It has a message below the default priority, which any that is yet to come may outrank.
    pub has_low_priority: bool,
    /// It must have, whole, every message that was delivered before the start.
    pub wants_attempted: bool,
}

/// A holder's next message. It comes with this, unless there is a summary.
#[derive(Debug)]
pub struct Arrival {
    pub stored: Option<StoredAs>,
    pub attempts: Attempts,
    pub topic: Option<Arc<Destination>>,
    /// If it is from before the start: its share of the bytes in `RestoreQueue`.
    pub recovered_bytes: Option<u32>,
    pub summary: Option<Summary>,
}

/// What a queue needs to know of a message that stays in its store until it is fetched.
#[derive(Debug, Clone, Copy)]
pub struct Summary {
    pub length: u32,
    pub attributes: Attributes,
    pub fingerprint: Fingerprint,
}

/// A message that is to move to `$sys.undelivered`. It comes with this, unless it is in a store.
#[derive(Debug)]
pub struct Undelivered {
    pub origin: Destination,
    pub reason: Reason,
    /// When it expires there, if ever.
    pub expires_ms: Option<u64>,
    /// The origin's store, in which it stays.
    pub store: u16,
    pub stored: Option<(Holder, StoredAs)>,
}

#[derive(Debug)]
pub enum ToStorage {
    /// Comes with the message.
    Put {
        placement: Placement,
        receipt: Option<Receipt>,
        sender: Option<Sender>,
    },
    /// A full destination refuses this message, unless its store has had it before.
    Recall {
        store: u16,
        receipt: Receipt,
        sender: Option<Sender>,
    },
    Ack(Holder, StoredAs),
    Count(Holder, StoredAs, Attempts),
    Want(Holder, ReadRequest),
    /// Echo this number once the holder has been sent all that is safe.
    Poll(Holder, u64),
    /// Send a message that has come as a summary.
    Fetch(Holder, StoredAs, Claim),
    Preserve(Box<Undelivered>),
    /// The holder wants no more.
    Unwant(Holder),
    /// Echo this once all that the sender has put since its last `Settle` is safe or refused.
    Settle(ShardId, Ticket),
    /// Answer once every ack so far is safe in these stores.
    Flush(Caller, StoreSet),
    /// Answer once the subscription is stored, and every shard collects for it.
    Define(Definition, Caller),
    Undefine(u64, Option<Caller>),
    /// The sender has taken note of the last `Interest`.
    Noted,
    /// A transaction's message, which comes with this.
    StagePut(TransactionId, Placement, Option<Receipt>),
    /// As `Recall`, for a transaction's message in this store.
    StageRecall(TransactionId, u16, Receipt),
    StageAck(TransactionId, Holder, StoredAs),
    /// The sender has staged all of its part, unless it has a reason to refuse.
    Prepared {
        transaction: TransactionId,
        participants: usize,
        veto: Option<Denial>,
        receipt: Option<Receipt>,
    },
    /// From an edge: answer whether the commit with this receipt has taken effect.
    Outcome(Asker, Receipt),
}

#[derive(Debug)]
pub enum FromStorage {
    Arrive(Holder, Arrival),
    /// Comes with the message, unless that has gone.
    Fetched(Claim),
    /// Whether messages that are yet to come may rank above those that have.
    Sorting(Holder, bool),
    Polled(Holder, u64),
    /// A message that was put will not arrive: it was refused, or else had been stored before.
    NotStored {
        placement: Placement,
        length: usize,
        sender: Option<Sender>,
        denial: Option<Denial>,
    },
    /// The message of a `Recall` is new.
    NotRecalled(Option<Sender>),
    Settled(ShardId, Ticket),
    Flushed(Caller),
    Defined {
        id: u64,
        caller: Caller,
        result: Result<(), Denial>,
    },
    /// A durable subscription collects as its definition says, or with none, has gone.
    Interest {
        id: u64,
        definition: Option<Arc<Definition>>,
        wants_note: bool,
    },
    Decided(TransactionId, Result<(), Denial>),
    /// At the start: a queue has this much stored.
    RestoreQueue {
        queue: Destination,
        messages: u64,
        bytes: u64,
    },
    /// At the start: a durable subscription exists.
    RestoreDurable(Definition),
}

/// What a message of `length` bytes takes of what its holder wants. A tiny one is not free.
pub fn wanted_bytes(length: usize) -> usize {
    length + 64
}
