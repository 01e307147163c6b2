//! Takes messages in: decides whether each goes to disk or stays in memory, and hands it to its
//! store or to its transaction.

use super::{Storage, Token};
use crate::broker::mail::storage::{FromStorage, Placement, Sender};
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{ShardId, TransactionId};
use crate::message::DeliveryMode;
use crate::store::{Job, Keeping, NewMessage, Receipt};

/// Short messages wait for their journal in slabs of this size.
const SLAB_BYTES: usize = 256 * 1024;

impl Storage {
    pub(super) fn put(
        &mut self,
        owner: ShardId,
        placement: Placement,
        content: Content<'_>,
        receipt: Option<Receipt>,
        sender: Option<Sender>,
    ) {
        let (store, length) = (placement.store, content.bytes().len());
        let admitted = self.admit(&placement, content, Keeping::InMemory, receipt);
        let must_be_safe = match admitted.and_then(|message| self.check_reach(store, message)) {
            Ok(mut message) => {
                let is_on_disk = message.keeping != Keeping::InMemory;
                if self.definitions.prune(&mut message) {
                    let token = Token::Put { owner, placement, length, sender };
                    self.context.submit(store, Job::Put(message, token));
                }
                is_on_disk
            }
            Err(denial) => {
                // The store has no part in it, so its sender need not wait for that.
                let denial = Some(denial);
                let notice = FromStorage::NotStored { placement, length, sender, denial };
                return self.context.postbox.post(owner, notice);
            }
        };
        self.note_unsettled(owner, store, must_be_safe);
    }

    /// Looks for the receipt once the store has done its jobs so far, one of which may be the original.
    pub(super) fn recall(
        &mut self,
        owner: ShardId,
        store: u16,
        receipt: Receipt,
        sender: Option<Sender>,
    ) {
        self.context.submit(store, Job::Mark(Token::Recall { owner, receipt, sender }));
        self.note_unsettled(owner, store, true);
    }

    pub(super) fn stage_recall(
        &mut self,
        transaction: TransactionId,
        store: u16,
        receipt: Receipt,
    ) {
        if self.context.stores[usize::from(store)].has_receipt(receipt) {
            self.duplicates += 1;
            self.transactions.stage_share(transaction, store);
        } else {
            self.transactions.stage_put(transaction, store, Err(Denial::DestinationFull));
        }
    }

    fn note_unsettled(&mut self, owner: ShardId, store: u16, must_be_safe: bool) {
        let unsettled = &mut self.unsettled[owner.index()];
        match unsettled.iter_mut().find(|(other, _)| *other == store) {
            Some((_, is_awaited)) => *is_awaited |= must_be_safe,
            None => unsettled.push((store, must_be_safe)),
        }
    }

    pub(super) fn stage_put(
        &mut self,
        transaction: TransactionId,
        owner: ShardId,
        placement: Placement,
        content: Content<'_>,
        receipt: Option<Receipt>,
    ) {
        let journal = &self.context.stores[usize::from(placement.store)];
        if receipt.is_some_and(|receipt| journal.has_receipt(receipt)) {
            self.duplicates += 1;
            let (store, length) = (placement.store, content.bytes().len());
            let notice = FromStorage::NotStored { placement, length, sender: None, denial: None };
            return self.transactions.stage_duplicate(transaction, store, owner, notice);
        }
        // Even one that is not persistent goes to disk: there its group keeps it unseen.
        let message = self.admit(&placement, content, Keeping::Swapped, receipt);
        self.transactions.stage_put(transaction, placement.store, message);
    }

    /// Finds memory for a message, or decides to swap it. `otherwise` is how to keep one that need
    /// not outlast the broker.
    pub(super) fn admit(
        &mut self,
        placement: &Placement,
        content: Content<'_>,
        otherwise: Keeping,
        receipt: Option<Receipt>,
    ) -> Result<NewMessage, Denial> {
        let is_persistent = content.mode() == DeliveryMode::Persistent && !placement.is_transient;
        let keeping = if is_persistent { Keeping::Persistent } else { otherwise };
        let held = if keeping == Keeping::InMemory { self.memory.hold(content) } else { None };
        let (bytes, keeping) = match (held, keeping) {
            (Some(bytes), _) => (bytes, keeping),
            _ if !self.config.msg_swapping
                && (keeping == Keeping::InMemory
                    || !self.stored_charge.grow(content.bytes().len() as u64, 0)) =>
            {
                return Err(Denial::OutOfMemory);
            }
            (None, Keeping::InMemory) => {
                self.swapped += 1;
                (self.copier.keep(content, SLAB_BYTES), Keeping::Swapped)
            }
            (None, _) => (self.copier.keep(content, SLAB_BYTES), keeping),
        };
        let (holders, topic) = (placement.holders.clone(), placement.topic.clone());
        Ok(NewMessage {
            holders,
            topic,
            bytes,
            keeping,
            receipt: receipt.filter(|_| is_persistent),
        })
    }
}
