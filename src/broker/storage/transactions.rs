//! Commits transactions, once every shard that has a part in one has staged it here.
//!
//! With one store, a transaction is one group of records there. With several, all but the last
//! prepare their share and sync it; the last then syncs its own with the transaction's receipt,
//! which is the commit. A prepared store does nothing else, so such transactions take turns.
//! A session's transaction brings its own receipt, and is always decided by syncing that.
//! A store in a database decides if it can, since a partner may see no other.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::definitions::Definitions;
use super::outcomes::Outcomes;
use super::{StorageContext, Token};
use crate::broker::mail::storage::FromStorage;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{Caller, ShardId, TransactionId};
use crate::random::random_u64;
use crate::store::{Ack, Changes, Ending, Job, NewMessage, Receipt};

#[derive(Debug)]
pub struct Transactions {
    open: HashMap<TransactionId, Transaction>,
    /// Those that can take their next step.
    ready: VecDeque<TransactionId>,
    /// Those with several stores. The first is under way.
    line: VecDeque<TransactionId>,
    next_receipt: Receipt,
    pub outcomes: Outcomes,
}

/// One shard's word that it has staged its part.
#[derive(Debug)]
pub struct Vote {
    pub shard: ShardId,
    pub participants: usize,
    pub veto: Option<Denial>,
    pub receipt: Option<Receipt>,
}

#[derive(Debug, Default)]
struct Transaction {
    /// What has yet to be submitted, by store.
    shares: BTreeMap<u16, Changes>,
    participants: Vec<ShardId>,
    veto: Option<Denial>,
    /// Its session's, or else present once it has had its turn among those with several stores.
    receipt: Option<Receipt>,
    answers_awaited: usize,
    prepared: Vec<u16>,
    /// What to tell the owners of its messages that had been stored before, if it commits.
    duplicates: Vec<(ShardId, FromStorage)>,
}

impl Transactions {
    pub fn new() -> Self {
        let next_receipt = Receipt { source: random_u64(), sequence: 0 };
        Self {
            open: HashMap::default(),
            ready: VecDeque::new(),
            line: VecDeque::new(),
            next_receipt,
            outcomes: Outcomes::default(),
        }
    }

    pub fn stage_put(
        &mut self,
        id: TransactionId,
        store: u16,
        message: Result<NewMessage, Denial>,
    ) {
        let transaction = self.open.entry(id).or_default();
        match message {
            Ok(message) => transaction.shares.entry(store).or_default().messages.push(message),
            Err(denial) => transaction.veto = Some(denial),
        }
    }

    /// A duplicate's store gets a share all the same, since the original may not be safe there yet.
    pub fn stage_share(&mut self, id: TransactionId, store: u16) {
        self.open.entry(id).or_default().shares.entry(store).or_default();
    }

    pub fn stage_duplicate(
        &mut self,
        id: TransactionId,
        store: u16,
        owner: ShardId,
        notice: FromStorage,
    ) {
        self.stage_share(id, store);
        self.open.entry(id).or_default().duplicates.push((owner, notice));
    }

    pub fn stage_ack(&mut self, id: TransactionId, store: u16, ack: Ack) {
        self.open.entry(id).or_default().shares.entry(store).or_default().acks.push(ack);
    }

    pub(super) fn prepared(&mut self, id: TransactionId, vote: Vote, context: &StorageContext) {
        let transaction = self.open.entry(id).or_default();
        transaction.participants.push(vote.shard);
        transaction.veto = transaction.veto.or(vote.veto);
        if transaction.participants.len() == vote.participants {
            if let (Some(receipt), None) = (vote.receipt, transaction.veto) {
                match self.outcomes.begin(receipt, context) {
                    true => transaction.receipt = Some(receipt),
                    false => transaction.veto = Some(Denial::RolledBack),
                }
                let can_decide =
                    |store| context.databases.is_empty() || context.databases.contains(store);
                if !transaction.shares.keys().any(can_decide) {
                    transaction.shares.insert(context.witness(), Changes::default());
                }
            }
            let must_queue = transaction.shares.len() > 1;
            self.line.extend(must_queue.then_some(id));
            self.ready.extend((!must_queue || self.line.len() == 1).then_some(id));
        }
    }

    /// The stores and the other transactions that cannot go on until `id` has ended.
    pub fn held_up_by(&self, id: TransactionId) -> (&[u16], impl Iterator<Item = &TransactionId>) {
        let prepared = self.open.get(&id).map_or(&[][..], |transaction| &transaction.prepared);
        let is_first = self.line.front() == Some(&id);
        (prepared, self.line.iter().skip(1).filter(move |_| is_first))
    }

    /// Those who have asked what becomes of a transaction.
    pub fn askers(&self, id: TransactionId) -> &[Caller] {
        let receipt = self.open.get(&id).and_then(|transaction| transaction.receipt);
        receipt.map_or(&[], |receipt| self.outcomes.askers(receipt))
    }

    /// Takes a store's answer for its share.
    pub fn written(&mut self, id: TransactionId, store: u16, result: Result<(), Denial>) {
        let Some(transaction) = self.open.get_mut(&id) else { return };
        match result {
            Ok(()) if !transaction.shares.is_empty() => transaction.prepared.push(store),
            Ok(()) => {}
            Err(denial) => transaction.veto = Some(denial),
        }
        transaction.answers_awaited -= 1;
        self.ready.extend((transaction.answers_awaited == 0).then_some(id));
    }

    pub(super) fn advance(
        &mut self,
        context: &mut StorageContext,
        definitions: &Definitions,
        echoes: &mut Vec<(ShardId, FromStorage)>,
    ) {
        while let Some(id) = self.ready.pop_front() {
            let Some(transaction) = self.open.get_mut(&id) else { continue };
            if transaction.veto.is_some() || transaction.shares.is_empty() {
                self.conclude(id, context, echoes);
                continue;
            }
            let (count, ending) = match (transaction.shares.len(), transaction.receipt) {
                (1, None) => (1, Ending::Commit),
                (1, Some(receipt)) => (1, Ending::Decide(receipt)),
                (stores, Some(receipt)) => (stores - 1, Ending::Prepare(receipt)),
                (stores, None) => {
                    self.next_receipt.sequence += 1;
                    (stores - 1, Ending::Prepare(*transaction.receipt.insert(self.next_receipt)))
                }
            };
            transaction.answers_awaited = count;
            let mut stores = Vec::from_iter(transaction.shares.keys().rev().copied());
            stores.sort_by_key(|store| context.databases.contains(store));
            for store in stores.into_iter().take(count) {
                let mut changes = transaction.shares.remove(&store).unwrap_or_default();
                changes.messages.retain_mut(|message| definitions.prune(message));
                context.submit(store, Job::Transact(changes, ending, Token::Share(id)));
            }
        }
    }

    fn conclude(
        &mut self,
        id: TransactionId,
        context: &mut StorageContext,
        echoes: &mut Vec<(ShardId, FromStorage)>,
    ) {
        let Some(Transaction { participants, veto, prepared, duplicates, receipt, .. }) =
            self.open.remove(&id)
        else {
            return;
        };
        prepared
            .into_iter()
            .for_each(|store| context.stores[usize::from(store)].resolve(veto.is_none()));
        receipt.into_iter().for_each(|receipt| self.outcomes.end(receipt, veto.is_none(), context));
        echoes.extend(duplicates.into_iter().filter(|_| veto.is_none()));
        echoes.extend(
            participants
                .into_iter()
                .map(|shard| (shard, FromStorage::Decided(id, veto.map_or(Ok(()), Err)))),
        );
        if self.line.front() == Some(&id) {
            self.line.pop_front();
            self.ready.extend(self.line.front());
        }
    }
}
