//! What administrators do to a shard. A core serves messages between any two calls, so whatever
//! visits many things is a [`Walk`], which does a little at each.

use std::sync::Arc;

use slotmap::Key;

use super::Shard;
use super::edge::Round;
use super::edge::bus::Bus;
use super::model::denial::Denial;
use super::model::ids::{Asker, Caller, ClientKey, ConsumerId};
pub(crate) use super::model::limits::WALK_STEP;
use super::model::rows::{ConnectionRow, ConsumerRow, DestinationRow, DurableRow, Purge};
pub(crate) use super::owner::AdminRequest;
use super::owner::Scope;
use crate::config::Config;
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::wire::Statistic;

/// Call it until it gives `None`. What comes or goes meanwhile may be missed.
pub trait Walk<T>: FnMut(&mut Shard) -> Option<Vec<T>> + Send + 'static {}

impl<T, F: FnMut(&mut Shard) -> Option<Vec<T>> + Send + 'static> Walk<T> for F {}

/// A walk over a table by index. `visit` gives `None` past its end.
fn by_index<T, I: IntoIterator<Item = T>>(
    mut visit: impl FnMut(&mut Bus, usize) -> Option<I> + Send + 'static,
) -> impl Walk<T> {
    let mut next = Some(0);
    move |shard: &mut Shard| {
        let (start, mut found) = (next.take()?, Vec::new());
        for index in start..start + WALK_STEP {
            match visit(&mut shard.bus, index) {
                Some(more) => found.extend(more),
                None => return Some(found),
            }
        }
        next = Some(start + WALK_STEP);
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
        round.begin_step(WALK_STEP).then(|| step(shard, round))
    }
}

pub(crate) fn destinations(
    kind: DestinationKind,
    pattern: Option<Pattern>,
) -> impl Walk<DestinationRow> {
    by_index(move |bus, index| {
        let is_wanted = |name: &str| pattern.as_ref().is_none_or(|pattern| pattern.matches(name));
        bus.owner.describe(kind, index, is_wanted, &bus.context)
    })
}

/// Their messages are only those that their queues have had from the storage station.
pub(crate) fn durables() -> impl Walk<DurableRow> {
    by_index(|bus, index| bus.owner.describe_durable(index))
}

/// How many messages each consumer of this shard's queues holds.
pub(crate) fn holdings() -> impl Walk<(ConsumerId, u64)> {
    by_index(|bus, index| bus.owner.holdings(index))
}

pub(crate) fn connections() -> impl Walk<ConnectionRow> {
    by_client(|shard, round| shard.edge.describe_clients(round, &shard.bus))
}

pub(crate) fn consumers() -> impl Walk<ConsumerRow> {
    by_client(|shard, round| shard.edge.describe_consumers(round, &shard.bus))
}

/// The topics that are in use.
pub(crate) fn busy_topics() -> impl Walk<Destination> {
    by_index(|bus, index| bus.owner.busy_topic(index))
}

/// Brings the destinations into line with the configuration that the shard has been given.
pub fn revise_destinations() -> impl Walk<()> {
    by_index(|bus, index| bus.owner.revise(index, &mut bus.context).then_some(None))
}

/// Makes the channels forget what may no longer be multicast. It follows [`revise_destinations`].
pub(crate) fn revise_channels() -> impl Walk<()> {
    by_index(|bus, index| bus.owner.channels_mut().revise(index, &bus.context).then_some(None))
}

/// Does the same for producers and consumers.
pub(crate) fn revise_clients() -> impl Walk<()> {
    by_client(|shard, round| {
        shard.edge.revise(round, &mut shard.bus);
        Vec::new()
    })
}

/// Begins a purge. [`Shard::purged`] says when it has ended.
pub(crate) fn purge(what: Purge, number: u32) -> impl Walk<()> {
    let scope = Scope::new(what);
    by_index(move |bus, index| {
        bus.owner.purge(index, &scope, number, &mut bus.context).then_some(None)
    })
}

impl Shard {
    /// What exists already keeps its old terms until it is revised.
    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.bus.context.reconfigure(config);
        self.bus.owner.rematch();
    }

    pub fn begin(&mut self, request: AdminRequest, number: u32) {
        let Bus { owner, context, .. } = &mut self.bus;
        let asker = Asker { client: ClientKey::null(), request: number };
        owner.begin(request, Caller { edge: context.shard, asker }, context);
    }

    pub fn take_outcome(&mut self, number: u32) -> Option<Result<(), Denial>> {
        self.edge.outcomes.remove(&number)
    }

    /// How many messages a purge has discarded here, once it has ended.
    pub fn purged(&mut self, number: u32) -> Option<u64> {
        self.bus.owner.purged(number, &mut self.bus.context)
    }

    /// Returns whether the connection is this shard's.
    pub fn disconnect(&mut self, connection_id: u64) -> bool {
        self.edge.expel(connection_id, Denial::Disconnected)
    }

    pub fn announce_change(&mut self, user: &str, what: &str) {
        self.bus.context.announce("admin.change", |details| {
            details.add("conn_username", user).add("event_description", what);
        });
    }

    pub fn statistics(&self) -> Vec<Statistic> {
        self.edge.statistics(&self.bus)
    }
}
