//! What administrators do to a shard. A core serves messages between any two calls, so whatever
//! visits many things is a [`Walk`], which does a little at each.

use std::sync::Arc;

use slotmap::Key;

use super::edge::Round;
use super::ids::{Asker, ClientKey, ConsumerId, ShardId};
use super::owner::Scope;
use super::rows::{ConnectionRow, ConsumerRow, DestinationRow, DurableRow, Purge};
use super::storage::mail::Caller;
use super::switchboard::Switchboard;
use super::{Denial, Shard};
use crate::config::Config;
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::store::{Definition, DurableName};
use crate::wire::Statistic;

/// How many things a step of a walk visits: a few hundred microseconds' work at most.
pub const STEP: usize = 128;

/// Call it until it gives `None`. What comes or goes meanwhile may be missed.
pub trait Walk<T>: FnMut(&mut Shard) -> Option<Vec<T>> + Send + 'static {}

impl<T, F: FnMut(&mut Shard) -> Option<Vec<T>> + Send + 'static> Walk<T> for F {}

/// A walk over a table by index. `visit` gives `None` past its end.
fn by_index<T, I: IntoIterator<Item = T>>(
    mut visit: impl FnMut(&mut Switchboard, usize) -> Option<I> + Send + 'static,
) -> impl Walk<T> {
    let mut next = Some(0);
    move |shard: &mut Shard| {
        let (start, mut found) = (next.take()?, Vec::new());
        for index in start..start + STEP {
            match visit(&mut shard.board, index) {
                Some(more) => found.extend(more),
                None => return Some(found),
            }
        }
        next = Some(start + STEP);
        Some(found)
    }
}

/// A walk over the clients that there are at its first step.
fn by_client<T>(
    mut step: impl FnMut(&mut Shard, &mut Round) -> Vec<T> + Send + 'static,
) -> impl Walk<T> {
    let mut round = None;
    move |shard: &mut Shard| {
        let round = round.get_or_insert_with(|| shard.edge.begin_round());
        round.begin_step(STEP).then(|| step(shard, round))
    }
}

pub fn destinations(kind: DestinationKind, pattern: Option<Pattern>) -> impl Walk<DestinationRow> {
    by_index(move |board, index| {
        let is_wanted = |name: &str| pattern.as_ref().is_none_or(|pattern| pattern.matches(name));
        board.owner.describe(kind, index, is_wanted, &board.context)
    })
}

/// Their messages are only those that their queues have had from the storage station.
pub fn durables() -> impl Walk<DurableRow> {
    by_index(|board, index| board.owner.describe_durable(index))
}

/// How many messages each consumer of this shard's queues holds.
pub fn holdings() -> impl Walk<(ConsumerId, u64)> {
    by_index(|board, index| board.owner.holdings(index))
}

pub fn connections() -> impl Walk<ConnectionRow> {
    by_client(|shard, round| shard.edge.describe_clients(round, &shard.board))
}

pub fn consumers() -> impl Walk<ConsumerRow> {
    by_client(|shard, round| shard.edge.describe_consumers(round, &shard.board))
}

/// The topics that are in use.
pub fn busy_topics() -> impl Walk<Destination> {
    by_index(|board, index| board.owner.busy_topic(index))
}

/// Brings the destinations into line with the configuration that the shard has been given.
pub fn revise_destinations() -> impl Walk<()> {
    by_index(|board, index| board.owner.revise(index, &mut board.context).then_some(None))
}

/// Makes the channels forget what may no longer be multicast. It follows [`revise_destinations`].
pub fn revise_channels() -> impl Walk<()> {
    by_index(|board, index| {
        board.owner.channels_mut().revise(index, &board.context).then_some(None)
    })
}

/// Does the same for producers and consumers.
pub fn revise_clients() -> impl Walk<()> {
    by_client(|shard, round| {
        shard.edge.revise(round, &mut shard.board);
        Vec::new()
    })
}

/// Begins a purge. [`Shard::purged`] says when it has ended.
pub fn purge(what: Purge, number: u32) -> impl Walk<()> {
    let scope = Scope::new(what);
    by_index(move |board, index| {
        board.owner.purge(index, &scope, number, &mut board.context).then_some(None)
    })
}

/// A request whose outcome comes later, from [`Shard::take_outcome`].
#[derive(Debug)]
pub enum Chore {
    CreateDurable(Definition),
    /// Its consumers are cancelled.
    DeleteDurable(DurableName),
    /// Make every ack so far safe.
    Flush,
}

impl Chore {
    /// The shard, of `count`, that must do it, if not any.
    pub fn home(&self, count: usize) -> Option<ShardId> {
        match self {
            Self::CreateDurable(Definition { name, .. }) | Self::DeleteDurable(name) => {
                Some(ShardId::of_durable(name, count))
            }
            Self::Flush => None,
        }
    }
}

impl Shard {
    /// What exists already keeps its old terms until it is revised.
    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.board.context.reconfigure(config);
        self.board.owner.rematch();
    }

    pub fn begin(&mut self, chore: Chore, number: u32) {
        let Switchboard { owner, context, .. } = &mut self.board;
        let asker = Asker { client: ClientKey::null(), request: number };
        owner.begin(chore, Caller { edge: context.shard, asker }, context);
    }

    pub fn take_outcome(&mut self, number: u32) -> Option<Result<(), Denial>> {
        self.edge.outcomes.remove(&number)
    }

    /// How many messages a purge has discarded here, once it has ended.
    pub fn purged(&mut self, number: u32) -> Option<u64> {
        self.board.owner.purged(number, &mut self.board.context)
    }

    /// Returns whether the connection is this shard's.
    pub fn disconnect(&mut self, connection_id: u64) -> bool {
        self.edge.expel(connection_id, Denial::Disconnected)
    }

    pub fn announce_change(&mut self, user: &str, what: &str) {
        self.board.context.announce("admin.change", |details| {
            details.add("conn_username", user).add("event_description", what);
        });
    }

    pub fn statistics(&self) -> Vec<Statistic> {
        self.edge.statistics(&self.board)
    }
}
