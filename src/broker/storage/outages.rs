//! Stores whose database is out of reach. What would be new to one is refused. What was on its way
//! there may have been stored, so its sender is neither confirmed nor refused: it waits, for
//! `ft_activation` at most, and is then disconnected, which leaves the outcome open.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use super::outcomes::answer;
use super::{Storage, Token};
use crate::broker::mail::ToEdge;
use crate::broker::mail::storage::FromStorage;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{Caller, ClientKey, ShardId};
use crate::store::{Changes, Ending, Job, Keeping, NewMessage, Receipt};

#[derive(Debug, Default)]
pub struct Outages {
    stores: BTreeSet<usize>,
    /// When those who wait are next disconnected.
    pub deadline: Option<Instant>,
}

impl Storage {
    /// Where each store is.
    pub fn directories(&self) -> impl Iterator<Item = &Path> {
        self.context.stores.iter().map(|store| &*store.settings().directory)
    }

    pub fn set_outage(&mut self, store: usize, is_out: bool, now: Instant) {
        let Outages { stores, deadline } = &mut self.outages;
        if is_out {
            stores.insert(store);
            deadline.get_or_insert(now + self.config.failover.activation);
            self.context.stores[store].refuse_unstarted();
        } else if stores.remove(&store) && stores.is_empty() {
            *deadline = None;
        }
    }

    /// Whether every store that can be flushed is. One that awaits a database's decision cannot.
    pub fn is_flushed_but_for_outages(&self) -> bool {
        let mut stuck = self.outages.stores.clone();
        for token in self.outages.stores.iter().flat_map(|&it| self.context.stores[it].waiting()) {
            if let Token::Share(id) = *token {
                stuck.extend(self.transactions.held_up_by(id).0.iter().map(|&it| usize::from(it)));
            }
        }
        let mut stores = self.context.stores.iter().enumerate();
        stores.all(|(store, journal)| journal.is_flushed() || stuck.contains(&store))
    }

    /// A message that is sent again waits, as its original does.
    pub(super) fn check_reach(
        &self,
        store: u16,
        message: NewMessage,
    ) -> Result<NewMessage, Denial> {
        let journal = &self.context.stores[usize::from(store)];
        let is_refused = self.outages.stores.contains(&store.into())
            && message.keeping != Keeping::InMemory
            && !message.receipt.is_some_and(|receipt| journal.has_receipt(receipt));
        if is_refused { Err(Denial::DatabaseDown) } else { Ok(message) }
    }

    pub(super) fn endure_outages(&mut self, now: Instant) {
        for &store in &self.outages.stores {
            self.context.stores[store].refuse_unstarted();
        }
        if self.outages.deadline.is_some_and(|deadline| deadline <= now) {
            self.outages.deadline = Some(now + self.config.failover.activation);
            self.expel_waiting();
        }
    }

    /// This broker may have been replaced unawares, and the commit made at its partner. So it says
    /// "no" only once a write that began after the question has succeeded.
    pub(super) fn ask_outcome(&mut self, receipt: Receipt, caller: Caller) {
        let has_partner = self.config.failover.partner.is_some();
        if has_partner && !self.outages.stores.is_empty() {
            return self.expel(client_of(caller));
        }
        match self.transactions.outcomes.ask(receipt, caller, &mut self.context) {
            true if has_partner => {
                let fence = Job::Transact(Changes::default(), Ending::Commit, Token::Fence(caller));
                self.context.submit(self.context.witness(), fence);
            }
            true => self.fenced(caller, Ok(())),
            false => {}
        }
    }

    /// Takes the outcome of that write.
    pub(super) fn fenced(&mut self, caller: Caller, result: Result<(), Denial>) {
        match result {
            Ok(()) => answer(caller, Err(Denial::RolledBack), &mut self.context),
            Err(Denial::DatabaseDown) => self.expel(client_of(caller)),
            Err(denial) => answer(caller, Err(denial), &mut self.context),
        }
    }

    fn expel_waiting(&mut self) {
        let waiting = |store: &usize| self.context.stores[*store].waiting();
        let (mut stuck, mut transactions) = (self.outages.stores.clone(), Vec::new());
        // A transaction of several stores holds up the others, and the transactions behind it.
        for token in self.outages.stores.iter().flat_map(waiting) {
            if let Token::Share(id) = *token {
                let (stores, behind) = self.transactions.held_up_by(id);
                stuck.extend(stores.iter().map(|&store| usize::from(store)));
                transactions.extend(behind);
            }
        }
        let mut clients = Vec::new();
        for token in stuck.iter().flat_map(waiting) {
            match *token {
                Token::Barrier(key) => match self.barriers[key].2 {
                    FromStorage::Settled(edge, ticket) => clients.push((edge, ticket.client)),
                    FromStorage::Flushed(caller) => clients.push(client_of(caller)),
                    _ => {}
                },
                Token::Share(id) => transactions.push(id),
                Token::Definition => clients.extend(self.definitions.callers().map(client_of)),
                Token::Fence(caller) => clients.push(client_of(caller)),
                Token::Put { .. } | Token::Recall { .. } | Token::Undelivered => {}
            }
        }
        for id in transactions {
            clients.push((id.edge, id.client));
            clients.extend(self.transactions.askers(id).iter().copied().map(client_of));
        }
        clients.dedup();
        clients.into_iter().for_each(|client| self.expel(client));
    }

    fn expel(&mut self, (edge, client): (ShardId, ClientKey)) {
        self.context.postbox.post(edge, ToEdge::Expel { client, denial: Denial::DatabaseSilent });
    }
}

fn client_of(caller: Caller) -> (ShardId, ClientKey) {
    (caller.edge, caller.asker.client)
}
