//! The storage station: a state machine beside the shards, which owns every store.
//!
//! A message that must be kept goes from its owner to here, and comes back to its queue or durable
//! subscription once it is safe and is wanted. So a backlog stays on disk, a consumer is fed the
//! same way whether it keeps up or lags, and no core ever waits for the disk.

mod admin;
mod definitions;
mod fetches;
mod opening;
mod outages;
mod outcomes;
mod putting;
mod readers;
mod statistics;
mod transactions;
mod undelivered;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use slab::Slab;

use self::definitions::Definitions;
use self::fetches::{Fetches, Purpose};
use self::outages::Outages;
use self::readers::Readers;
use self::transactions::{Transactions, Vote};
use super::buffers::copier::Copier;
use super::buffers::memory::{Charge, Memory};
use super::mail::postbox::{Batch, Item, Postbox, Station};
use super::mail::storage::{FromStorage, Placement, Sender, StoredAs, ToStorage};
use super::mail::{Mail, ToEdge};
use super::model::content::Content;
use super::model::denial::Denial;
use super::model::ids::{Caller, ShardId, TransactionId};
use crate::config::{Config, NONFAILSAFE_STORE};
use crate::destination::Destination;
use crate::peers::Peers;
use crate::store::{Ack, Event, Holder, Job, Journal, Receipt, StoreError, Task};

/// Whom a store's answer is for.
#[derive(Debug)]
enum Token {
    Put {
        owner: ShardId,
        placement: Placement,
        length: usize,
        sender: Option<Sender>,
    },
    /// A message that its destination has no room for, and may have had before.
    Recall {
        owner: ShardId,
        receipt: Receipt,
        sender: Option<Sender>,
    },
    /// A write that shows the stores to be this broker's still, for a commit that has no receipt.
    Fence(Caller),
    Undelivered,
    /// A key of `Storage::barriers`.
    Barrier(usize),
    Definition,
    Share(TransactionId),
}

/// What the parts of this station work with.
#[derive(Debug)]
struct StorageContext {
    /// In the order of the configuration, then any that only the disk knows.
    stores: Vec<Journal<Token>>,
    /// Which of them are in a database.
    databases: Vec<u16>,
    postbox: Postbox,
    shard_count: usize,
    /// The unread messages of the subscriptions that have been deleted.
    deleted: u64,
}

#[derive(Debug)]
pub struct Storage {
    context: StorageContext,
    readers: Readers,
    fetches: Fetches,
    definitions: Definitions,
    transactions: Transactions,
    outages: Outages,
    config: Arc<Config>,
    memory: Memory,
    /// With swapping off, what is stored counts as if it were in memory.
    stored_charge: Charge,
    copier: Copier,
    /// The stores that each shard has put to since its last settle, and whether it must wait for
    /// them to be safe.
    unsettled: Vec<Vec<(u16, bool)>>,
    /// How many stores each echo waits for.
    barriers: Slab<(usize, ShardId, FromStorage)>,
    /// Mail that follows this turn's messages, so that a confirmed message is there to receive.
    echoes: Vec<(ShardId, FromStorage)>,
    /// The queues that have messages and were not in the configuration at the start.
    orphans: Vec<Destination>,
    duplicates: u64,
    swapped: u64,
    not_preserved: u64,
    /// They are listed with this station's statistics.
    pub peers: Peers,
}

impl Storage {
    /// Handles and empties a batch from shard `from`.
    pub fn receive_mail(&mut self, from: ShardId, batch: &mut Batch) {
        batch.drain(|item| match item {
            Item::Mail(Mail::Storage(mail), parcel) => self.handle(from, mail, parcel),
            Item::Mail(Mail::Statistics(asker), _) => self
                .context
                .postbox
                .post(from, ToEdge::Statistics { asker, rows: self.statistics() }),
            _ => unreachable!("shards send nothing else here"),
        });
    }

    fn handle(&mut self, from: ShardId, mail: ToStorage, parcel: Option<Content<'_>>) {
        let content = || parcel.expect("this mail comes with a message");
        match mail {
            ToStorage::Put { placement, receipt, sender } => {
                self.put(from, placement, content(), receipt, sender)
            }
            ToStorage::Recall { store, receipt, sender } => {
                self.recall(from, store, receipt, sender)
            }
            ToStorage::StageRecall(transaction, store, receipt) => {
                self.stage_recall(transaction, store, receipt)
            }
            ToStorage::Ack(holder, stored) => self.context.acknowledge(holder, stored),
            ToStorage::Count(holder, stored, attempts) => {
                self.context.submit(
                    stored.store,
                    Job::Count(Ack { holder, ids: stored.ids }, attempts.pack()),
                );
            }
            ToStorage::Want(holder, want) => self.readers.want(holder, from, want),
            ToStorage::Poll(holder, number) => self.readers.poll(holder, number),
            ToStorage::Fetch(holder, stored, claim) => {
                self.fetches.push(holder, stored, Purpose::Deliver { home: from, claim })
            }
            ToStorage::Preserve(undelivered) => match (parcel, &undelivered.stored) {
                (Some(content), _) => self.preserve(*undelivered, content.bytes()),
                (None, Some((holder, stored))) => self.fetches.push(
                    holder.clone(),
                    stored.clone(),
                    Purpose::Preserve(undelivered),
                ),
                (None, None) => unreachable!("a message is in a store, or at hand"),
            },
            ToStorage::Unwant(holder) => self.readers.unwant(&holder),
            ToStorage::Settle(edge, ticket) => {
                let mut stores = std::mem::take(&mut self.unsettled[from.index()]);
                self.echo_after(stores.drain(..), from, FromStorage::Settled(edge, ticket));
                self.unsettled[from.index()] = stores;
            }
            ToStorage::Flush(caller, wanted) => {
                let stores =
                    (0..self.context.stores.len() as u16).filter(|&it| wanted.contains(it));
                let stores = Vec::from_iter(stores.map(|store| (store, true)));
                self.echo_after(stores.into_iter(), from, FromStorage::Flushed(caller));
            }
            ToStorage::Define(definition, caller) => {
                self.definitions.define(definition, from, caller)
            }
            ToStorage::Undefine(id, caller) => self.definitions.undefine(id, from, caller),
            ToStorage::Noted => self.definitions.noted(),
            ToStorage::StagePut(transaction, placement, receipt) => {
                self.stage_put(transaction, from, placement, content(), receipt)
            }
            ToStorage::StageAck(transaction, holder, stored) => {
                self.transactions.stage_ack(
                    transaction,
                    stored.store,
                    Ack { holder, ids: stored.ids },
                );
            }
            ToStorage::Prepared { transaction, participants, veto, receipt } => {
                let vote = Vote { shard: from, participants, veto, receipt };
                self.transactions.prepared(transaction, vote, &self.context)
            }
            ToStorage::Outcome(asker, receipt) => {
                self.ask_outcome(receipt, Caller { edge: from, asker })
            }
        }
    }

    /// Sends `echo` to shard `to` once each of `stores` has done its jobs so far, and if so marked,
    /// has made them safe.
    fn echo_after(
        &mut self,
        stores: impl ExactSizeIterator<Item = (u16, bool)>,
        to: ShardId,
        echo: FromStorage,
    ) {
        if stores.len() == 0 {
            return self.echoes.push((to, echo));
        }
        let key = self.barriers.insert((stores.len(), to, echo));
        for (store, must_be_safe) in stores {
            self.context.submit(
                store,
                if must_be_safe { Job::Barrier } else { Job::Mark }(Token::Barrier(key)),
            );
        }
    }

    /// Does all that the mail and the finished tasks allow. After an error the broker must stop.
    pub fn end_turn(&mut self, now: Instant) -> Result<(), StoreError> {
        loop {
            self.definitions.advance(&mut self.context)?;
            self.transactions.advance(&mut self.context, &self.definitions, &mut self.echoes);
            self.endure_outages(now);
            let mut has_news = false;
            for store in 0..self.context.stores.len() {
                self.context.stores[store].work(now)?;
                while let Some(event) = self.context.stores[store].poll_event() {
                    has_news = true;
                    self.hear(store as u16, event);
                }
            }
            // Reading a swapped message frees its room, which may let a store do more.
            has_news |= self.serve_fetches()?;
            if !self.readers.serve(&mut self.context)? && !has_news {
                break;
            }
        }
        self.echoes.drain(..).for_each(|(to, echo)| self.context.postbox.post(to, echo));
        if !self.config.msg_swapping {
            self.stored_charge.set(self.context.stores.iter().map(Journal::live_bytes).sum());
        }
        Ok(())
    }

    /// Returns whether that gave a store a job.
    fn serve_fetches(&mut self) -> Result<bool, StoreError> {
        let undelivered = self.fetches.serve(&mut self.context)?;
        let has_jobs = !undelivered.is_empty();
        undelivered
            .into_iter()
            .for_each(|(undelivered, message)| self.preserve(undelivered, &message));
        Ok(has_jobs)
    }

    fn hear(&mut self, store: u16, event: Event<Token>) {
        let (token, result) = match event {
            Event::Grew(holder) => return self.readers.wake(holder),
            Event::Done(token) => (token, Ok(())),
            Event::Duplicate(token) => {
                self.duplicates += 1;
                (token, Ok(()))
            }
            Event::Full(token, kind) => (token, Err(Denial::from_io(kind))),
        };
        match token {
            Token::Put { owner, placement, length, sender } => {
                let denial = result.err();
                self.context
                    .postbox
                    .post(owner, FromStorage::NotStored { placement, length, sender, denial });
            }
            Token::Recall { owner, receipt, sender } => {
                if self.context.stores[usize::from(store)].has_receipt(receipt) {
                    self.duplicates += 1;
                } else {
                    self.context.postbox.post(owner, FromStorage::NotRecalled(sender));
                }
            }
            Token::Fence(caller) => self.fenced(caller, result),
            Token::Undelivered => self.not_preserved += u64::from(result.is_err()),
            Token::Barrier(key) => {
                self.barriers[key].0 -= 1;
                if self.barriers[key].0 == 0 {
                    let (_, to, echo) = self.barriers.remove(key);
                    self.echoes.push((to, echo));
                }
            }
            Token::Definition => self.definitions.written(result),
            Token::Share(transaction) => self.transactions.written(transaction, store, result),
        }
    }

    /// The next I/O to start, and the number of its store.
    pub fn poll_task(&mut self) -> Option<(usize, Task)> {
        self.context
            .stores
            .iter_mut()
            .enumerate()
            .find_map(|(store, journal)| Some((store, journal.poll_task()?)))
    }

    /// Takes a task's outcome. After an error the broker must stop.
    pub fn complete(
        &mut self,
        store: usize,
        task: Task,
        outcome: io::Result<()>,
        now: Instant,
    ) -> Result<(), StoreError> {
        self.context.stores[store].complete(task, outcome, now)
    }

    /// When a turn is next needed even if nothing comes.
    pub fn deadline(&self) -> Option<Instant> {
        self.context.stores.iter().filter_map(Journal::deadline).chain(self.outages.deadline).min()
    }

    /// No more mail will come: syncs everything.
    pub fn close(&mut self) {
        (self.readers, self.fetches) = Default::default();
        self.context.stores.iter_mut().for_each(Journal::close);
    }

    pub fn is_flushed(&self) -> bool {
        self.context.stores.iter().all(Journal::is_flushed)
    }
}

impl Station for Storage {
    fn has_mail(&self, to: ShardId) -> bool {
        self.context.postbox.has_mail(to)
    }

    fn take_mail(&mut self, to: ShardId, batch: &mut Batch) {
        self.context.postbox.swap(to, batch);
    }
}

impl StorageContext {
    /// The store for what a partner must see: one in a database, if there is any.
    fn witness(&self) -> u16 {
        self.databases.last().copied().unwrap_or(NONFAILSAFE_STORE)
    }

    fn submit(&mut self, store: u16, job: Job<Token>) {
        self.stores[usize::from(store)].submit(job);
    }

    fn acknowledge(&mut self, holder: Holder, stored: StoredAs) {
        let job = if stored.is_persistent { Job::Ack } else { Job::Forget };
        self.submit(stored.store, job(Ack { holder, ids: stored.ids }));
    }
}
