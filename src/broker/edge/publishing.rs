//! A client's producers, and the window that they share.
//!
//! A PUBLISH frame takes from the window, and becomes a ticket that every owner of its messages
//! must settle. Only then is the window given back and the frame confirmed, so a slow shard holds
//! back the producers that feed it and nothing piles up between the two.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::bridging::Bridging;
use super::bus::Bus;
use super::producer::Producer;
use super::replies::Replies;
use super::rounds::Round;
use super::transacting::{Transacting, Work};
use crate::broker::mail::ToOwner;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ClientKey, Origin, Ticket};
use crate::broker::model::limits::WINDOW_BYTES;
use crate::wire::refusals::violation;
use crate::wire::{BrokerFrame, ErrorCode, MAX_ALIASES, Publish, Refusal};

const MAX_PRODUCERS: usize = 65_536;
/// The window is given back in steps this large, so that a lone quote draws no reply.
const WINDOW_STEP_BYTES: usize = WINDOW_BYTES / 4;

#[derive(Debug)]
pub struct Publishing {
    client: ClientKey,
    publisher: Arc<Identity>,
    producers: BTreeMap<u32, Entry>,
    /// What the client may still send, as far as it knows.
    window: usize,
    /// Settled, and not yet given back.
    earned: usize,
    aliases: usize,
}

#[derive(Debug)]
struct Entry {
    /// `None` once closed. The entry stays until its frames are settled.
    producer: Option<Producer>,
    bridging: Bridging,
    unsettled: VecDeque<Frame>,
    /// The ticket number of the first of `unsettled`.
    first_ticket: u64,
}

#[derive(Debug)]
struct Frame {
    owners_awaited: usize,
    cost: usize,
    /// The sequence number to confirm up to, if that is wanted.
    confirms: Option<u64>,
}

impl Publishing {
    pub fn new(client: ClientKey, publisher: Arc<Identity>) -> Self {
        Self {
            client,
            publisher,
            producers: BTreeMap::new(),
            window: WINDOW_BYTES,
            earned: 0,
            aliases: 0,
        }
    }

    pub fn open(&mut self, handle: u32, id: u64, transaction: u32) -> Result<(), Refusal> {
        if self.producers.contains_key(&handle) {
            return Err(violation("a producer has the number of an earlier one"));
        } else if self.producers.len() >= MAX_PRODUCERS {
            return Err(Refusal::new(
                ErrorCode::LIMIT_EXCEEDED,
                "the connection has 65,536 producers",
            ));
        }
        let origin = Origin {
            client: self.client,
            producer: handle,
            alias: 0,
            producer_id: id,
            transaction,
        };
        let producer = Some(Producer::new(origin, self.publisher.clone()));
        let (bridging, unsettled) = Default::default();
        self.producers.insert(handle, Entry { producer, bridging, unsettled, first_ticket: 0 });
        Ok(())
    }

    pub fn close(&mut self, handle: u32, bus: &mut Bus) -> Result<(), Refusal> {
        let entry = self.producers.get_mut(&handle).ok_or_else(unknown_producer)?;
        let producer = entry.producer.take().ok_or_else(unknown_producer)?;
        self.aliases -= producer.alias_count();
        producer.close(bus);
        if entry.unsettled.is_empty() {
            self.producers.remove(&handle);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.producers.len()
    }

    /// Goes on from where `round` is. Returns whether it has revised the last binding.
    pub fn revise(&mut self, round: &mut Round, bus: &mut Bus) -> bool {
        let Ok(first) = u32::try_from(round.cursor.producer) else { return true };
        for (&handle, entry) in self.producers.range_mut(first..) {
            if round.cursor.producer != u64::from(handle) {
                (round.cursor.producer, round.cursor.alias) = (handle.into(), 0);
            }
            while let Some(producer) = &mut entry.producer
                && round.cursor.alias < producer.alias_count()
            {
                if !round.spend() {
                    return false;
                }
                producer.revise(round.cursor.alias, entry.bridging.len() > 0, bus);
                round.cursor.alias += 1;
            }
        }
        true
    }

    pub fn close_all(self, bus: &mut Bus) {
        for Entry { producer, bridging, .. } in self.producers.into_values() {
            producer.into_iter().for_each(|producer| producer.close(bus));
            bridging.close(bus);
        }
    }

    pub fn publish(
        &mut self,
        frame: Publish<'_>,
        replies: &mut Replies,
        transacting: &mut Transacting,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        let entry = self.producers.get_mut(&frame.producer).ok_or_else(unknown_producer)?;
        let producer = entry.producer.as_mut().ok_or_else(unknown_producer)?;
        let overdrawn = || violation("the client published more than its window");
        self.window = self.window.checked_sub(frame.cost()).ok_or_else(overdrawn)?;

        let number = entry.first_ticket + entry.unsettled.len() as u64;
        let ticket = Ticket { client: self.client, producer: frame.producer, number };
        let (aliases_before, bridged_before) = (producer.alias_count(), entry.bridging.len());
        let mut work = Work::default();
        // Even after a fault, what the frame has set going is seen through, and then the
        // connection ends.
        let mut outcome =
            producer.publish((frame, ticket), &mut entry.bridging, &mut work, replies, bus);
        self.aliases += producer.alias_count() - aliases_before;
        if self.aliases > MAX_ALIASES {
            outcome = Err(Refusal::new(
                ErrorCode::LIMIT_EXCEEDED,
                "the connection has 1,048,576 aliases",
            ));
        }
        if producer.transaction() != 0 && !frame.records.is_empty() {
            outcome = outcome.and(transacting.note(producer.transaction(), work));
        }
        let mut owners = work.owners;

        // This shard settles a frame that reached no owner, so that every frame takes one path.
        if owners.is_empty() {
            owners.insert(bus.context.shard);
        }
        let owners_awaited =
            owners.iter().map(|owner| bus.tell(owner, ToOwner::Settle(ticket))).count()
                + (entry.bridging.len() - bridged_before);
        let confirms = frame.wants_confirmation.then_some(producer.next_sequence());
        entry.unsettled.push_back(Frame { owners_awaited, cost: frame.cost(), confirms });
        entry.bridging.advance(transacting, bus);
        outcome
    }

    /// Takes one owner's word of what has become of a producer's bridged messages.
    pub fn bridged(
        &mut self,
        handle: u32,
        result: Result<(), Denial>,
        replies: &mut Replies,
        transacting: &mut Transacting,
        bus: &mut Bus,
    ) {
        let Some(Entry { producer, bridging, unsettled, first_ticket }) =
            self.producers.get_mut(&handle)
        else {
            return;
        };
        let tickets = bridging.answer(result, replies, bus);
        while let Some((ticket, owners)) = bridging.pass_next(bus) {
            // Its frame has waited for it as for one owner.
            unsettled[(ticket.number - *first_ticket) as usize].owners_awaited += owners - 1;
        }
        bridging.advance(transacting, bus);
        if let Some(producer) = producer.as_mut().filter(|_| bridging.len() == 0) {
            producer.end_detours(bus);
        }
        tickets.into_iter().for_each(|ticket| self.settle(ticket, replies));
    }

    /// Takes one owner's word that it is done with a frame.
    pub fn settle(&mut self, ticket: Ticket, replies: &mut Replies) {
        let Some(entry) = self.producers.get_mut(&ticket.producer) else { return };
        entry.unsettled[(ticket.number - entry.first_ticket) as usize].owners_awaited -= 1;
        let mut confirmed = None;
        while let Some(&Frame { owners_awaited: 0, cost, confirms }) = entry.unsettled.front() {
            entry.unsettled.pop_front();
            entry.first_ticket += 1;
            self.earned += cost;
            confirmed = confirms.or(confirmed);
        }
        if let Some(next_sequence) = confirmed {
            replies.push(BrokerFrame::Confirm { producer: ticket.producer, next_sequence });
        }
        if entry.producer.is_none() && entry.unsettled.is_empty() {
            self.producers.remove(&ticket.producer);
        }
        if self.earned >= WINDOW_STEP_BYTES {
            replies.push(BrokerFrame::Window { bytes: self.earned as u32 });
            self.window += std::mem::take(&mut self.earned);
        }
    }
}

fn unknown_producer() -> Refusal {
    violation("a frame names a producer that is not open")
}
