//! One producer's PERSISTENT messages to bridges' sources. Each must be stored together with its
//! copies or not at all, so they are committed as transactions that the client never sees.
//!
//! One commit is under way at a time, and takes all that has come meanwhile. If it is refused, its
//! messages are tried one by one, so that only those at fault fail.
//!
//! A message of another mode needs no commit, but waits here behind any that do, to keep its place.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use super::binding::Fork;
use super::bus::Bus;
use super::replies::Replies;
use super::transacting::Transacting;
use crate::broker::mail::{Committer, Preparation, ToOwner};
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{ShardSet, Ticket};
use crate::message::DeliveryMode;

#[derive(Debug, Default)]
pub struct Bridging {
    waiting: VecDeque<BridgedMessage>,
    /// How many of them are being committed, and how many owners have yet to answer for that.
    committing: usize,
    answers_awaited: usize,
    /// How many of them go one by one.
    suspects: usize,
}

#[derive(Debug)]
pub struct BridgedMessage {
    /// Its frame's, which waits for it as for an owner.
    pub ticket: Ticket,
    pub sequence: u64,
    /// The same, if its producer is to hear of a refusal.
    pub receipt: Option<u64>,
    pub fork: Arc<Fork>,
    pub message: Bytes,
}

impl BridgedMessage {
    fn needs_commit(&self) -> bool {
        Content::of(&self.message).mode() == DeliveryMode::Persistent
    }

    /// Sends one that needs no commit. Returns its ticket, and how many owners will settle that.
    fn pass(self, bus: &mut Bus) -> (Ticket, usize) {
        let (Self { ticket, receipt, fork, message, .. }, mut owners) = (self, ShardSet::default());
        fork.pass(Content::of(&message), receipt, &mut owners, bus);
        owners.iter().for_each(|owner| bus.tell(owner, ToOwner::Settle(ticket)));
        fork.release(bus);
        (ticket, owners.iter().count())
    }
}

impl Bridging {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn push(&mut self, bridged: BridgedMessage) {
        self.waiting.push_back(bridged);
    }

    /// Sends the first message if it needs no commit, as [`BridgedMessage::pass`] does.
    pub fn pass_next(&mut self, bus: &mut Bus) -> Option<(Ticket, usize)> {
        self.waiting.front().filter(|first| !first.needs_commit())?;
        Some(self.waiting.pop_front()?.pass(bus))
    }

    /// Begins the next commit, unless one is under way.
    pub fn advance(&mut self, transacting: &mut Transacting, bus: &mut Bus) {
        let Some(first) = self.waiting.front().filter(|_| self.committing == 0) else { return };
        let most = if self.suspects > 0 { 1 } else { usize::MAX };
        self.committing = self.waiting.iter().take(most).take_while(|it| it.needs_commit()).count();
        let mut owners = ShardSet::default();
        for BridgedMessage { sequence, fork, message, .. } in self.waiting.range(..self.committing)
        {
            let envelope = envelope_of(message);
            for (owner, link) in [fork.source].into_iter().chain(fork.copies(&envelope)) {
                owners.insert(owner);
                let mail = ToOwner::StageSend { link, sequence: *sequence };
                bus.tell_with(owner, mail, Some(Content::of(message)));
            }
        }
        self.answers_awaited = owners.iter().count();
        let preparation = Preparation {
            transaction: transacting.next_id(bus),
            number: 0,
            committer: Committer::Bridge { producer: first.ticket.producer },
            participants: self.answers_awaited,
            veto: None,
            may_wait: false,
            receipt: None,
        };
        owners.iter().for_each(|owner| bus.tell(owner, ToOwner::Prepare(preparation)));
    }

    /// Takes one owner's word of the outcome, and returns the tickets of the messages that are done.
    pub fn answer(
        &mut self,
        result: Result<(), Denial>,
        replies: &mut Replies,
        bus: &mut Bus,
    ) -> Vec<Ticket> {
        self.answers_awaited -= 1;
        if self.answers_awaited > 0 {
            return Vec::new();
        }
        let count = std::mem::take(&mut self.committing);
        if result.is_err() && count > 1 {
            self.suspects = count;
            return Vec::new();
        }
        self.suspects = self.suspects.saturating_sub(1);
        let finish = |BridgedMessage { ticket, sequence, fork, .. }| {
            if let Err(denial) = result {
                bus.context.count_refusal(denial);
                replies.refuse(ticket.producer, sequence, denial);
            }
            Fork::release(fork, bus);
            ticket
        };
        self.waiting.drain(..count).map(finish).collect()
    }

    /// The connection has ended. None of these messages has been confirmed.
    pub fn close(self, bus: &mut Bus) {
        for (index, bridged) in self.waiting.into_iter().enumerate() {
            if !bridged.needs_commit() {
                bridged.pass(bus);
                continue;
            } else if index >= self.committing {
                bus.context.count_refusal(Denial::SenderGone);
            }
            bridged.fork.release(bus);
        }
    }
}
