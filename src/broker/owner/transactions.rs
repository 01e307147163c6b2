//! This shard's part in transactions. Sends wait here unseen. At the commit, they and the acks are
//! staged with the storage station, and its decision is carried out.
//!
//! A transaction that has begun may finish past `flowControl`. One that begins by sending to a full
//! destination waits at its commit, unless it acknowledges, since that may be what makes room.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::destinations::Target;
use super::links::Link;
use super::outages::must_leave;
use super::queue::{Staged, cost};
use super::queues::QueueId;
use super::{Owner, Room};
use crate::broker::buffers::memory::Charge;
use crate::broker::context::Context;
use crate::broker::mail::routes::Act;
use crate::broker::mail::storage::{Placement, ToStorage};
use crate::broker::mail::{Committer, Preparation, ToEdge};
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ClientKey, ConsumerId, LinkId, Origin, ShardId, TransactionId};
use crate::broker::model::load::Load;
use crate::message::DeliveryMode;
use crate::store::Receipt;

#[derive(Debug, Default)]
pub struct Transactions {
    open: HashMap<OpenTransaction, Sends>,
    /// Those whose commit waits for room.
    waiting: Vec<(Preparation, Sends)>,
    /// Those whose commit has begun.
    committing: HashMap<TransactionId, Commit>,
}

/// A transaction that takes sends, by its client's number for it. That of a bridge has 0.
pub type OpenTransaction = (ShardId, ClientKey, u32);

#[derive(Debug)]
struct Sends {
    messages: Vec<Send>,
    targets: BTreeSet<Target>,
    publisher: Arc<Identity>,
    charge: Charge,
    veto: Option<Denial>,
    /// Whether some target was full when the first message for it came.
    began_held_back: bool,
}

/// It pins its target.
#[derive(Debug)]
struct Send {
    target: Target,
    link: (LinkId, Origin),
    sequence: Option<u64>,
    message: Bytes,
    /// Once it has been counted for its holders.
    placement: Option<Placement>,
    /// Its target is full, so the commit succeeds only if the message had been stored before.
    is_recalled: bool,
}

#[derive(Debug, Default)]
struct Commit {
    sends: Option<Sends>,
    /// Each pins its queue.
    acks: Vec<(QueueId, Staged)>,
    /// Those for other brokers' queues, which are sent once the commit has succeeded.
    borrowed_acks: Vec<(ConsumerId, Range<u64>)>,
    committer: Option<Committer>,
}

impl Owner {
    /// With the message's `sequence` number, a store recognises it if it is sent again.
    #[cold]
    pub(super) fn stage_send(
        &mut self,
        edge: ShardId,
        link: LinkId,
        sequence: Option<u64>,
        content: Content<'_>,
        context: &mut Context,
    ) {
        let target = self.links.follow(edge, link, &mut self.destinations, context);
        let Link { origin, publisher, .. } = self.links.get(edge, link);
        let id = (edge, origin.client, origin.transaction);
        let sends = self.transactions.open.entry(id).or_insert_with(|| Sends {
            messages: Vec::new(),
            targets: BTreeSet::new(),
            publisher: publisher.clone(),
            charge: Charge::new(&context.memory),
            veto: None,
            began_held_back: false,
        });
        let staged = target.and_then(|target| {
            let stamped = self.destinations.stamp(target, content, publisher, context)?;
            let message = stamped.unwrap_or_else(|| content.to_shared());
            let fits = sends.charge.grow(cost(message.len()), context.headroom());
            let send = Send {
                target,
                link: (link, *origin),
                sequence,
                message,
                placement: None,
                is_recalled: false,
            };
            fits.then_some(send).ok_or(Denial::OutOfMemory)
        });
        match staged {
            Ok(send) => {
                if sends.targets.insert(send.target) {
                    sends.began_held_back |= self.destinations.is_held_back(send.target);
                }
                self.destinations.pin(send.target);
                sends.messages.push(send);
            }
            Err(denial) => sends.veto = Some(denial),
        }
    }

    pub(super) fn stage_acks(
        &mut self,
        id: TransactionId,
        consumer: ConsumerId,
        tags: Range<u64>,
        context: &mut Context,
    ) {
        let queues = &mut self.destinations.queues;
        if let Some((queue, slot)) = queues.find(consumer) {
            queues.pin(queue);
            let messages = queues.touch(queue).stage(slot, tags, id, context);
            self.transactions.committing.entry(id).or_default().acks.push((queue, messages));
        } else if self.borrowers.contains(consumer) {
            self.transactions
                .committing
                .entry(id)
                .or_default()
                .borrowed_acks
                .push((consumer, tags));
        }
    }

    pub(super) fn prepare(&mut self, preparation: Preparation, context: &mut Context) {
        let Preparation { transaction, number, may_wait, .. } = preparation;
        match self.transactions.open.remove(&(transaction.edge, transaction.client, number)) {
            Some(sends) if may_wait && sends.began_held_back && self.must_wait(&sends, context) => {
                context.counters.producers_paused += 1;
                self.transactions.waiting.push((preparation, sends));
            }
            sends => self.stage(preparation, sends, context),
        }
    }

    fn must_wait(&mut self, sends: &Sends, context: &mut Context) -> bool {
        sends.targets.iter().any(|&target| self.destinations.engage(target, context))
    }

    pub(super) fn resume_commits(&mut self, context: &mut Context) {
        for (preparation, sends) in std::mem::take(&mut self.transactions.waiting) {
            if self.must_wait(&sends, context) {
                self.transactions.waiting.push((preparation, sends));
            } else {
                self.stage(preparation, Some(sends), context);
            }
        }
    }

    /// Fails the commit that waits for room, if any, of a producer that has gone.
    pub(super) fn give_up_waiting(&mut self, edge: ShardId, origin: Origin, context: &mut Context) {
        let is_its = |(Preparation { transaction, number, .. }, _): &(Preparation, Sends)| {
            (transaction.edge, transaction.client, *number)
                == (edge, origin.client, origin.transaction)
        };
        if let Some(index) = self.transactions.waiting.iter().position(is_its) {
            let (preparation, sends) = self.transactions.waiting.remove(index);
            let veto = Some(Denial::SenderGone);
            self.stage(Preparation { veto, ..preparation }, Some(sends), context);
        }
    }

    fn stage(&mut self, preparation: Preparation, mut sends: Option<Sends>, context: &mut Context) {
        let Preparation { transaction, committer, participants, mut veto, receipt, .. } =
            preparation;
        if let (Some(sends), None) = (&mut sends, veto) {
            veto = sends.veto.or_else(|| self.place(transaction, sends, context).err());
            // The edge counts a bridged message when it gives up on it.
            if let (Some(denial), Committer::Client(_)) = (veto, committer) {
                context.count_refusal(denial);
            }
        }
        let commit = self.transactions.committing.entry(transaction).or_default();
        (commit.sends, commit.committer) = (sends, Some(committer));
        context.awaiting_storage += 1;
        context
            .tell_storage(ToStorage::Prepared { transaction, participants, veto, receipt }, None);
    }

    fn place(
        &mut self,
        id: TransactionId,
        sends: &mut Sends,
        context: &mut Context,
    ) -> Result<(), Denial> {
        let all = &mut self.destinations;
        for Send { target, link: (_, origin), sequence, message, placement, is_recalled } in
            &mut sends.messages
        {
            let content = Content::of(message);
            let accepted = match *target {
                Target::Queue(queue) => {
                    let queue = all.queues.touch(queue);
                    queue.accept_for_store(content, context).map(|placement| {
                        queue.undecided = queue.undecided.plus(Load::of(message.len()));
                        Some(placement)
                    })
                }
                Target::Topic(topic) => {
                    all.topics.accept(topic, content, &sends.publisher, &mut all.channels, context)
                }
            };
            let receipt = sequence.map(|sequence| Receipt { source: origin.producer_id, sequence });
            if let (Err(Denial::DestinationFull), Some(receipt)) = (&accepted, receipt)
                && content.mode() == DeliveryMode::Persistent
            {
                *is_recalled = true;
                let store = all.profile(*target).store;
                context.tell_storage(ToStorage::StageRecall(id, store, receipt), None);
                continue;
            }
            *placement = accepted?;
            if let Some(placement) = placement.clone() {
                context.tell_storage(ToStorage::StagePut(id, placement, receipt), Some(content));
            }
        }
        Ok(())
    }

    pub(super) fn decide(
        &mut self,
        id: TransactionId,
        result: Result<(), Denial>,
        context: &mut Context,
    ) {
        let Commit { sends, acks, borrowed_acks, committer } =
            self.transactions.committing.remove(&id).unwrap_or_default();
        for (queue, messages) in acks {
            self.destinations.queues.touch(queue).conclude(messages, result.is_ok(), context);
            self.destinations.queues.unpin(queue);
        }
        for (consumer, tags) in borrowed_acks.into_iter().filter(|_| result.is_ok()) {
            self.borrowers.report(consumer, Act::Acknowledge(tags), context);
        }
        let publisher_mark = sends.as_ref().map_or(0, |sends| sends.publisher.mark);
        let has_session = sends.as_ref().is_some_and(|sends| sends.publisher.session.is_some());
        let has_recalled = sends.iter().flat_map(|sends| &sends.messages).any(|it| it.is_recalled);
        for send in sends.into_iter().flat_map(|sends| sends.messages) {
            if let (Target::Queue(queue), Some(_)) = (send.target, &send.placement) {
                let queue = self.destinations.queues.touch(queue);
                queue.undecided = queue.undecided.minus(Load::of(send.message.len()));
            }
            match (result, &send.placement) {
                (Ok(()), _) if send.is_recalled => {}
                (Ok(()), _) => self.release(id.edge, &send, publisher_mark, context),
                (Err(_), Some(placement)) => {
                    self.destinations.write_off(placement, send.message.len())
                }
                (Err(_), None) => {}
            }
            self.destinations.unpin(send.target, context);
        }
        match (committer, result) {
            (Some(Committer::Bridge { .. }), Err(denial))
                if must_leave(has_session, denial, context) =>
            {
                return self.dismissed.dismiss(id.edge, id.client, context);
            }
            (Some(Committer::Client(_)), Err(denial @ Denial::DestinationFull)) if has_recalled => {
                context.count_refusal(denial)
            }
            _ => {}
        }
        let answer = committer.map(|committer| match committer {
            Committer::Client(asker) => ToEdge::Answer { asker, result },
            Committer::Bridge { producer } => {
                ToEdge::Bridged { client: id.client, producer, result }
            }
        });
        answer.into_iter().for_each(|answer| context.postbox.post(id.edge, answer));
    }

    fn release(&mut self, edge: ShardId, send: &Send, publisher_mark: u64, context: &mut Context) {
        let all = &mut self.destinations;
        let room = match send.target {
            Target::Topic(topic) => all.topics.release(
                topic,
                Content::of(&send.message),
                publisher_mark,
                &mut all.channels,
                context,
            ),
            Target::Queue(_) => Ok(Room::Ample),
        };
        room.err().into_iter().for_each(|denial| context.count_refusal(denial));
        let is_full = all.engage(send.target, context) || room == Ok(Room::Full);
        // A client's own transaction is never paused, since its commit could not pass.
        let (link, origin) = send.link;
        let is_linked = self.links.find(edge, link).is_some_and(|link| link.origin == origin);
        if is_full && origin.transaction == 0 && is_linked {
            self.links.pause(edge, link, 0, context);
        }
    }

    pub(super) fn roll_back(&mut self, id: OpenTransaction, context: &mut Context) {
        let sends = self.transactions.open.remove(&id).into_iter().flat_map(|sends| sends.messages);
        sends.for_each(|send| self.destinations.unpin(send.target, context));
    }
}
