//! What a shard and the routing thread tell each other.
//!
//! A route is a privileged client, known by its client id. It has a subscriber, and a durable
//! subscription named as the client id is, its outbox. Its other durable subscriptions hold nothing:
//! each is a pattern for which the outbox collects even while the route is down.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

pub use super::{ConsumerMode, Parting};
use crate::broker::model::denial::Denial;
pub use crate::broker::model::identity::{client_id, peer_of};
pub use crate::broker::model::ids::ConsumerId;
use crate::config::Zone;
use crate::destination::{Destination, Pattern};
use crate::selector::Selector;
use crate::store::DurableName;

/// What comes by a route is not passed to the routes of the same side: a 1hop zone, or one peer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Side(Arc<str>);

impl Side {
    pub fn of(peer: &str, zone: &Zone) -> Self {
        let (noun, name) = if zone.is_one_hop { ("zone", &*zone.name) } else { ("server", peer) };
        Self(format!("{noun} {name}").into())
    }

    /// The inverse of [`name_of_interest`].
    pub(in crate::broker) fn of_interest(name: &DurableName, pattern: &Pattern) -> Option<Self> {
        Some(Self(name.name.strip_prefix(pattern.as_str())?.strip_prefix(" for ")?.into()))
    }
}

/// The name of the durable subscription that says that a peer wants `pattern`.
pub fn name_of_interest(client_id: &str, pattern: &Pattern, Side(side): &Side) -> DurableName {
    let name = format!("{pattern} for {side}").into();
    DurableName { client_id: client_id.into(), name, is_transient: false }
}

/// From a shard.
#[derive(Debug)]
pub enum News {
    /// A subscription has come, or with false, gone.
    Want(Want, bool),
    /// All the durable subscriptions that the broker started with have been reported.
    EndOfCensus,
    /// A consumer has come to a queue that another broker owns.
    Borrow(ConsumerId, Box<Loan>),
    /// With the queue's owner.
    Act(ConsumerId, Arc<str>, Act),
}

#[derive(Debug, Clone)]
pub struct Want {
    pub pattern: Pattern,
    pub is_durable: bool,
    /// `None` for a client's.
    pub side: Option<Side>,
}

#[derive(Debug)]
pub struct Loan {
    pub queue: Destination,
    pub owner: Arc<str>,
    pub selector: Option<Selector>,
    pub mode: ConsumerMode,
}

/// What the consumer of another broker's queue does.
#[derive(Debug)]
pub enum Act {
    /// `bytes` have left its outlet.
    Credit {
        messages: u32,
        bytes: usize,
    },
    Acknowledge(Range<u64>),
    Reject(Range<u64>),
    Recover {
        first_unread: u64,
    },
    Drain,
    Release(Parting),
    Detach(Option<Parting>),
}

/// What such a consumer hears.
#[derive(Debug)]
pub enum Relayed {
    /// The message's envelope has been checked.
    Deliver {
        count: u32,
        message: Bytes,
    },
    Restart,
    Drained,
    End,
    Parted(Parting),
    Cancel(Denial),
}
