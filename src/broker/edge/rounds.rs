//! Visits all of a shard's clients, a few producers and consumers at a time: to list them, or to
//! hold them to a new configuration.

use super::Edge;
use super::bus::Bus;
use super::client::Client;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::ClientKey;
use crate::broker::model::rows::{ConnectionRow, ConsumerRow};

/// How far a visit has come.
#[derive(Debug)]
pub struct Round {
    /// The last is the one in hand.
    clients: Vec<ClientKey>,
    pub(super) cursor: Cursor,
    /// What is left of this step.
    budget: usize,
}

/// What comes next of the client in hand.
#[derive(Debug, Default)]
pub(super) struct Cursor {
    pub consumer: u64,
    pub producer: u64,
    pub alias: usize,
}

impl Round {
    /// Returns whether any client is left.
    pub fn begin_step(&mut self, budget: usize) -> bool {
        self.budget = budget;
        !self.clients.is_empty()
    }

    /// Returns whether this step may visit one more thing.
    pub(super) fn spend(&mut self) -> bool {
        self.budget.checked_sub(1).map(|left| self.budget = left).is_some()
    }
}

impl Edge {
    pub fn begin_round(&self) -> Round {
        Round { clients: self.clients.keys().collect(), cursor: Cursor::default(), budget: 0 }
    }

    /// `visit` returns whether it has done with the client.
    fn go_round(
        &mut self,
        round: &mut Round,
        mut visit: impl FnMut(&mut Client, &mut Round) -> bool,
    ) {
        while let Some(&key) = round.clients.last()
            && round.spend()
            && self.with_client(key, |client| visit(client, round)).unwrap_or(true)
        {
            round.clients.pop();
            round.cursor = Cursor::default();
        }
    }

    pub fn describe_clients(&mut self, round: &mut Round, bus: &Bus) -> Vec<ConnectionRow> {
        let mut rows = Vec::new();
        self.go_round(round, |Client { identity, publishing, consuming, connected_ms, .. }, _| {
            rows.push(ConnectionRow {
                connection_id: identity.connection_id,
                user: identity.user.clone(),
                client_id: identity.client_id.to_string(),
                peer: identity.label.clone(),
                core: bus.context.shard.index(),
                connected_ms: *connected_ms,
                producers: publishing.len() as u64,
                consumers: consuming.len() as u64,
            });
            true
        });
        rows
    }

    pub fn describe_consumers(&mut self, round: &mut Round, bus: &Bus) -> Vec<ConsumerRow> {
        let mut rows = Vec::new();
        self.go_round(round, |client, round| {
            client
                .consuming
                .visit(round, |_, consumer| rows.extend(consumer.describe(&client.identity, bus)))
        });
        rows
    }

    pub fn revise(&mut self, round: &mut Round, bus: &mut Bus) {
        self.go_round(round, |Client { identity, publishing, consuming, replies, .. }, round| {
            let has_done = consuming.visit(round, |handle, consumer| {
                if let Err(denial) = consumer.check(identity, bus) {
                    consumer.cancel(handle, denial, identity, replies, bus);
                }
            });
            has_done && publishing.revise(round, bus)
        });
    }

    /// Returns whether there is such a client.
    pub fn expel(&mut self, connection_id: u64, denial: Denial) -> bool {
        let found = self.clients.iter().find(|(_, it)| it.identity.connection_id == connection_id);
        found.map(|(key, _)| self.expelled.push((key, denial))).is_some()
    }
}
