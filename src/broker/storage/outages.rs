//! Stores whose database is out of reach. What would be new to one is refused. What was on its way
//! there may have been stored, so its sender is neither confirmed nor refused: it waits, for
//! `ft_activation` at most, and is then disconnected, which leaves the outcome open.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use super::mail::FromStorage;
use super::{Storage, Token};
use crate::broker::Denial;
use crate::broker::mail::ToEdge;
use crate::store::{Keeping, NewMessage};

#[derive(Debug, Default)]
pub struct Outages {
    stores: BTreeSet<usize>,
    /// When those who wait are next disconnected.
    pub deadline: Option<Instant>,
}

impl Storage {
    /// Where each store is.
    pub fn directories(&self) -> impl Iterator<Item = &Path> {
        self.desk.stores.iter().map(|store| &*store.settings().directory)
    }

    pub fn set_outage(&mut self, store: usize, is_out: bool, now: Instant) {
        let Outages { stores, deadline } = &mut self.outages;
        if is_out {
            stores.insert(store);
            deadline.get_or_insert(now + self.config.failover.activation);
            self.desk.stores[store].refuse_unstarted();
        } else if stores.remove(&store) && stores.is_empty() {
            *deadline = None;
        }
    }

    /// Whether every store that can be flushed is.
    pub fn is_flushed_but_for_outages(&self) -> bool {
        let mut stores = self.desk.stores.iter().enumerate();
        stores.all(|(store, journal)| journal.is_flushed() || self.outages.stores.contains(&store))
    }

    /// A message that is sent again waits, as its original does.
    pub(super) fn check_reach(
        &self,
        store: u16,
        message: NewMessage,
    ) -> Result<NewMessage, Denial> {
        let journal = &self.desk.stores[usize::from(store)];
        let is_refused = self.outages.stores.contains(&store.into())
            && message.keeping != Keeping::InMemory
            && !message.receipt.is_some_and(|receipt| journal.has_receipt(receipt));
        if is_refused { Err(Denial::DatabaseDown) } else { Ok(message) }
    }

    pub(super) fn endure_outages(&mut self, now: Instant) {
        for &store in &self.outages.stores {
            self.desk.stores[store].refuse_unstarted();
        }
        if self.outages.deadline.is_some_and(|deadline| deadline <= now) {
            self.outages.deadline = Some(now + self.config.failover.activation);
            self.expel_waiting();
        }
    }

    fn expel_waiting(&mut self) {
        let (mut stuck, mut clients) = (self.outages.stores.clone(), Vec::new());
        // A transaction of several stores holds up the others, and the transactions behind it.
        let tokens =
            self.outages.stores.iter().flat_map(|&store| self.desk.stores[store].waiting());
        for token in tokens {
            if let Token::Share(id) = *token {
                let (stores, transactions) = self.transactions.held_up_by(id);
                stuck.extend(stores.iter().map(|&store| usize::from(store)));
                clients.extend(transactions.map(|id| (id.edge, id.client)));
            }
        }
        for token in stuck.iter().flat_map(|&store| self.desk.stores[store].waiting()) {
            match *token {
                Token::Barrier(key) => match self.barriers[key].2 {
                    FromStorage::Settled(edge, ticket) => clients.push((edge, ticket.client)),
                    FromStorage::Flushed(caller) => {
                        clients.push((caller.edge, caller.asker.client))
                    }
                    _ => {}
                },
                Token::Share(id) => clients.push((id.edge, id.client)),
                Token::Definition => {
                    clients.extend(self.definitions.callers().map(|it| (it.edge, it.asker.client)))
                }
                Token::Put { .. } | Token::Burial => {}
            }
        }
        clients.dedup();
        for (edge, client) in clients {
            self.desk.postbox.post(edge, ToEdge::Expel { client, denial: Denial::DatabaseSilent });
        }
    }
}
