//! What owners and the storage station tell each other.

use std::ops::Range;
use std::sync::Arc;

use crate::broker::Denial;
use crate::broker::ids::{Asker, Origin, ShardId, Ticket, TransactionId};
use crate::destination::{Destination, Pattern};
use crate::store::{Definition, Holder, Receipt};

/// Some consecutive messages, or the pieces of one, in a store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredAs {
    pub store: u16,
    pub ids: Range<u64>,
}

/// Who must hear if a message is refused.
#[derive(Debug, Clone, Copy)]
pub struct Sender {
    pub edge: ShardId,
    pub origin: Origin,
    pub sequence: u64,
}

/// A request of a client on `edge`.
#[derive(Debug, Clone, Copy)]
pub struct Caller {
    pub edge: ShardId,
    pub asker: Asker,
}

/// Where a message is to be kept.
#[derive(Debug, Clone)]
pub struct Placement {
    pub store: u16,
    pub holders: Arc<[Holder]>,
    pub topic: Option<Destination>,
}

#[derive(Debug)]
pub enum ToStorage {
    /// Comes with the message.
    Put {
        placement: Placement,
        receipt: Option<Receipt>,
        sender: Option<Sender>,
    },
    Ack(Holder, StoredAs),
    /// These messages have now been delivered this many times.
    Count(Holder, StoredAs, u32),
    /// Send this many more bytes of the holder's messages. `store` is where its new ones go, if
    /// that is one store.
    Want {
        holder: Holder,
        store: Option<u16>,
        bytes: usize,
    },
    /// The holder wants no more.
    Unwant(Holder),
    /// Echo this once all that the sender has put since its last `Settle` is safe or refused.
    Settle(ShardId, Ticket),
    /// Answer once every ack so far is safe.
    Flush(Caller),
    /// Answer once the subscription is stored, and every shard collects for it.
    Define(Definition, Caller),
    Undefine(u64, Option<Caller>),
    /// The sender has taken note of the last `Interest`.
    Noted,
    /// A transaction's message, which comes with this.
    StagePut(TransactionId, Placement),
    StageAck(TransactionId, Holder, StoredAs),
    /// The sender has staged all of its part, unless it has a reason to refuse.
    Prepared {
        transaction: TransactionId,
        participants: usize,
        veto: Option<Denial>,
    },
}

#[derive(Debug)]
pub enum FromStorage {
    /// The holder's next message, which comes with this.
    Arrive {
        holder: Holder,
        stored: Option<StoredAs>,
        deliveries: u32,
        topic: Option<Arc<Destination>>,
    },
    /// A message that was put will not arrive: it was refused, or else had been stored before.
    NotStored {
        holders: Arc<[Holder]>,
        sender: Option<Sender>,
        denial: Option<Denial>,
    },
    Settled(ShardId, Ticket),
    Flushed(Caller),
    Defined {
        id: u64,
        caller: Caller,
        result: Result<(), Denial>,
    },
    /// A durable subscription collects the topics of this pattern, or with none, has gone.
    Interest {
        id: u64,
        pattern: Option<Pattern>,
        wants_note: bool,
    },
    Decided(TransactionId, Result<(), Denial>),
    /// At the start: a queue has this many messages stored.
    RestoreQueue(Destination, u64),
    /// At the start: a durable subscription exists.
    RestoreDurable(Definition),
}

/// What a message of `length` bytes takes of what its holder wants. A tiny one is not free.
pub fn wanted_bytes(length: usize) -> usize {
    length + 64
}
