//! This shard's part in transactions. Sends wait here unseen. At the commit, they and the acks are
//! staged with the storage station, and its decision is carried out.

use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;

use super::Owner;
use super::links::Target;
use super::queue::{Message, cost};
use super::queues::QueueId;
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::ids::{Asker, ClientKey, ConsumerId, ShardId, TransactionId};
use crate::broker::mail::Content;
use crate::broker::memory::Charge;
use crate::broker::storage::mail::{Caller, ToStorage};

#[derive(Debug, Default)]
pub struct Transactions {
    open: HashMap<OpenTransaction, Sends>,
    /// Those whose commit has begun.
    committing: HashMap<TransactionId, Commit>,
}

/// A transaction that takes sends, by its client's number for it.
pub type OpenTransaction = (ShardId, ClientKey, u32);

/// Each pins its destination.
#[derive(Debug)]
struct Sends {
    messages: Vec<(Target, Bytes)>,
    charge: Charge,
    veto: Option<Denial>,
}

#[derive(Debug, Default)]
struct Commit {
    sends: Option<Sends>,
    /// Each pins its queue.
    acks: Vec<(QueueId, Vec<Message>)>,
    caller: Option<Caller>,
}

impl Owner {
    #[cold]
    pub(super) fn stage_send(
        &mut self,
        id: OpenTransaction,
        target: Target,
        content: Content<'_>,
        context: &mut Context,
    ) {
        let new =
            || Sends { messages: Vec::new(), charge: Charge::new(&context.memory), veto: None };
        let sends = self.transactions.open.entry(id).or_insert_with(new);
        let denial = match target {
            Target::None | Target::Staged => Denial::TooManyDestinations,
            _ if !sends.charge.grow(cost(content.bytes().len()), context.headroom()) => {
                Denial::OutOfMemory
            }
            Target::Queue(queue) => {
                self.queues.pin(queue);
                return sends.messages.push((target, content.to_shared()));
            }
            Target::Topic(topic) => {
                self.topics.pin(topic);
                return sends.messages.push((target, content.to_shared()));
            }
        };
        context.counters.count_refusal(denial);
        sends.veto = Some(denial);
    }

    pub(super) fn stage_acks(
        &mut self,
        id: TransactionId,
        consumer: ConsumerId,
        tags: Range<u64>,
        context: &mut Context,
    ) {
        if let Some((queue, slot)) = self.queues.find(consumer) {
            self.queues.pin(queue);
            let messages = self.queues.touch(queue).stage(slot, tags, id, context);
            self.transactions.committing.entry(id).or_default().acks.push((queue, messages));
        }
    }

    /// `number` is the client's for the transaction whose sends this commits.
    pub(super) fn prepare(
        &mut self,
        id: TransactionId,
        number: u32,
        asker: Asker,
        participants: usize,
        veto: Option<Denial>,
        context: &mut Context,
    ) {
        let sends = self.transactions.open.remove(&(id.edge, id.client, number));
        let veto = veto.or(sends.as_ref().and_then(|sends| sends.veto));
        for (target, bytes) in sends.iter().flat_map(|sends| &sends.messages) {
            let placement = match *target {
                Target::Queue(queue) => Some(self.queues.touch(queue).backing.add_behind(1)),
                Target::Topic(topic) => self.topics.placement(topic, &mut self.channels, context),
                Target::None | Target::Staged => None,
            };
            if let (Some(placement), None) = (placement, veto) {
                context.tell_storage(ToStorage::StagePut(id, placement), Some(Content::of(bytes)));
            }
        }
        let commit = self.transactions.committing.entry(id).or_default();
        (commit.sends, commit.caller) = (sends, Some(Caller { edge: id.edge, asker }));
        context.awaiting_storage += 1;
        context.tell_storage(ToStorage::Prepared { transaction: id, participants, veto }, None);
    }

    pub(super) fn decide(
        &mut self,
        id: TransactionId,
        result: Result<(), Denial>,
        context: &mut Context,
    ) {
        let Commit { sends, acks, caller } =
            self.transactions.committing.remove(&id).unwrap_or_default();
        for (target, bytes) in sends.into_iter().flat_map(|sends| sends.messages) {
            match (target, result) {
                (Target::Queue(queue), Err(_)) => self.queues.touch(queue).backing.catch_up(None),
                (Target::Topic(topic), Ok(())) => {
                    // A commit that has begun finishes, even for a subscriber that is full.
                    if let Err(denial) =
                        self.topics.publish(topic, Content::of(&bytes), &mut self.channels, context)
                    {
                        context.counters.count_refusal(denial);
                    }
                }
                _ => {}
            }
            self.unpin(target, context);
        }
        for (queue, messages) in acks {
            if result.is_ok() {
                context.counters.messages_acknowledged += messages.len() as u64;
                self.queues.touch(queue).discard(messages, context);
            } else {
                self.queues.touch(queue).take_back(messages);
            }
            self.queues.unpin(queue);
        }
        caller.into_iter().for_each(|caller| context.answer(caller, result));
    }

    pub(super) fn roll_back(&mut self, id: OpenTransaction, context: &mut Context) {
        let sends = self.transactions.open.remove(&id).into_iter().flat_map(|sends| sends.messages);
        sends.for_each(|(target, _)| self.unpin(target, context));
    }
}
