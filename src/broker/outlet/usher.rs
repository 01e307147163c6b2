//! Lets a subscriber's waiting messages out, as far as it will take them: first any snapshot, then
//! the lobby. They go by a feed of their own, which can pass the subscriber's main one.

use std::collections::VecDeque;

use super::feed::{Allowance, Feed};
use super::hall::{Copy, Hall};
use super::lobby::Lobby;
use crate::broker::discard::Reason;
use crate::broker::ids::{ConsumerKey, ShardId};
use crate::broker::mail::{Content, Listed, ListingPart, envelope_of};
use crate::broker::memory::Charge;
use crate::broker::traits::{Filter, Traits, key_of};
use crate::destination::Destination;
use crate::message::header::DEFAULT_PRIORITY;
use crate::wire::BrokerFrame;
use crate::wire::record::Record;

/// The alias of whatever topic comes by the usher's feed.
pub const USHERS_ALIAS: u32 = 1;
/// What is let out at a time: most of a block.
const BATCH_BYTES: i64 = 60_000;

#[derive(Debug)]
pub struct Usher {
    consumer: ConsumerKey,
    pub lobby: Lobby,
    pub feed: Feed,
    /// What the alias stands for.
    named: Option<Destination>,
    listing: Option<Listing>,
}

/// A snapshot, or what a browser sees of `$sys.redelivery.delay`. It starts when it is complete.
#[derive(Debug)]
struct Listing {
    is_snapshot: bool,
    owners_awaited: usize,
    messages: VecDeque<Listed>,
    cuts: Vec<(u32, u64)>,
    charges: Vec<Charge>,
}

/// How things stand with the subscriber.
#[derive(Debug, Clone, Copy)]
pub struct Door<'a> {
    pub handle: u32,
    pub allowance: Allowance,
    pub filter: Option<&'a Filter>,
    /// What its main feed has: nothing, or else whether an urgent message may pass it.
    pub is_clear: bool,
    pub may_pass: bool,
}

impl Usher {
    pub fn new(consumer: ConsumerKey) -> Self {
        let lobby = Lobby::new(consumer);
        Self { consumer, lobby, feed: Feed::default(), named: None, listing: None }
    }

    /// Whether new messages must wait in the lobby, to keep their order.
    pub fn is_holding(&self) -> bool {
        !self.lobby.is_empty() || self.listing.is_some()
    }

    /// Returns false if one is open already.
    pub fn open_listing(&mut self, is_snapshot: bool, owners_awaited: usize) -> bool {
        let is_new = self.listing.is_none();
        let (messages, cuts, charges) = Default::default();
        self.listing.get_or_insert(Listing {
            is_snapshot,
            owners_awaited,
            messages,
            cuts,
            charges,
        });
        is_new
    }

    pub fn add_part(
        &mut self,
        owner: ShardId,
        ListingPart { messages, cuts, charge }: ListingPart,
        hall: &mut Hall,
    ) {
        let Some(listing) = &mut self.listing else { return };
        listing.owners_awaited -= 1;
        listing.messages.extend(messages);
        listing.cuts.extend(cuts);
        listing.charges.push(charge);
        // What came from that owner before its part is no newer than the part.
        let is_obsolete = |Copy { subject, content, .. }: Copy<'_>| {
            let key = subject.policy.last_value.as_ref();
            subject.owner == owner && key.is_some_and(|key| key_of(content, key).is_some())
        };
        self.lobby.supersede(is_obsolete, hall);
    }

    /// Fills the feed, if it is empty. Frames other than deliveries go straight to `out`.
    pub fn let_out(&mut self, door: Door<'_>, out: &mut Vec<u8>, hall: &mut Hall) {
        if self.feed.bytes() > 0 || !self.let_listing_out(door, out, hall) {
            return;
        }
        let may_go = |priority| door.is_clear || (door.may_pass && priority > DEFAULT_PRIORITY);
        while self.has_room(door)
            && self.lobby.first_priority().is_some_and(may_go)
            && let Some(waiting) = self.lobby.pop(hall)
        {
            let copy = waiting.copy();
            if copy.traits.schedule.expires_ms <= hall.now_ms {
                hall.discard(self.consumer, copy, Reason::Expired);
            } else {
                self.report_gap(hall);
                self.push(&copy.subject.destination, None, copy.content, hall);
                hall.sent(self.consumer, copy);
            }
        }
        if door.is_clear && self.lobby.first_priority().is_none() {
            self.report_gap(hall);
        }
    }

    /// Returns whether none is left open.
    fn let_listing_out(&mut self, door: Door<'_>, out: &mut Vec<u8>, hall: &mut Hall) -> bool {
        let is_ready = |listing: &mut Listing| listing.owners_awaited == 0 && door.is_clear;
        let Some(mut listing) = self.listing.take_if(is_ready) else {
            return self.listing.is_none();
        };
        for (channel, sequence) in listing.cuts.drain(..) {
            BrokerFrame::SnapshotAt { consumer: door.handle, channel, sequence }.write(out);
        }
        while self.has_room(door)
            && let Some(Listed { subject, count, message }) = listing.messages.pop_front()
        {
            if Traits::of(&message).schedule.expires_ms > hall.now_ms
                && door.filter.is_none_or(|filter| filter.admits(&envelope_of(&message), count))
            {
                let note = if listing.is_snapshot {
                    Record::LastValue
                } else {
                    Record::Redelivery { count }
                };
                self.push(&subject.destination, Some(note), Content::of(&message), hall);
            }
        }
        if self.feed.bytes() > 0 || !listing.messages.is_empty() {
            self.listing = Some(listing);
        } else {
            BrokerFrame::End { consumer: door.handle }.write(out);
        }
        self.listing.is_none()
    }

    fn has_room(&self, Door { allowance, .. }: Door<'_>) -> bool {
        self.feed.messages() < allowance.messages
            && (self.feed.bytes() as i64) < allowance.bytes.min(BATCH_BYTES)
    }

    fn report_gap(&mut self, hall: &mut Hall) {
        if let messages @ 1.. = std::mem::take(&mut self.lobby.missed) {
            self.feed.push_note(Record::Gap { messages }, &mut hall.pool);
        }
    }

    fn push(
        &mut self,
        to: &Destination,
        note: Option<Record<'_>>,
        content: Content<'_>,
        hall: &mut Hall,
    ) {
        self.feed.rename(USHERS_ALIAS, &mut self.named, to, &mut hall.pool);
        note.into_iter().for_each(|note| self.feed.push_note(note, &mut hall.pool));
        self.feed.push(USHERS_ALIAS, content, &mut hall.pool);
    }
}
