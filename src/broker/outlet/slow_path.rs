//! Lets a subscriber's waiting messages out, as far as it will take them: first any snapshot, then
//! what is pending. They go by a feed of their own, which can pass the subscriber's main one.

use std::collections::VecDeque;

use super::feed::{Allowance, Feed};
use super::pending::Pending;
use super::shared::{MessageCopy, Shared};
use crate::broker::buffers::memory::Charge;
use crate::broker::mail::{Listed, ListingPart};
use crate::broker::model::attributes::{Attributes, Filter, key_of};
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::ids::{ConsumerKey, ShardId};
use crate::broker::model::reason::Reason;
use crate::destination::Destination;
use crate::message::header::DEFAULT_PRIORITY;
use crate::wire::BrokerFrame;
use crate::wire::record::Record;

/// The alias of whatever topic comes by the slow path.
pub const SLOW_PATH_ALIAS: u32 = 1;
/// What is let out at a time: most of a block.
const BATCH_BYTES: i64 = 60_000;

#[derive(Debug)]
pub struct SlowPath {
    consumer: ConsumerKey,
    pub pending: Pending,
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
pub struct ConsumerState<'a> {
    pub handle: u32,
    pub allowance: Allowance,
    pub filter: Option<&'a Filter>,
    /// What its main feed has: nothing, or else whether an urgent message may pass it.
    pub is_clear: bool,
    pub may_pass: bool,
}

impl SlowPath {
    pub fn new(consumer: ConsumerKey) -> Self {
        let pending = Pending::new(consumer);
        Self { consumer, pending, feed: Feed::default(), named: None, listing: None }
    }

    /// Whether new messages must join the pending ones, to keep their order.
    pub fn is_holding(&self) -> bool {
        !self.pending.is_empty() || self.listing.is_some()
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
        shared: &mut Shared,
    ) {
        let Some(listing) = &mut self.listing else { return };
        listing.owners_awaited -= 1;
        listing.messages.extend(messages);
        listing.cuts.extend(cuts);
        listing.charges.push(charge);
        // What came from that owner before its part is no newer than the part.
        let is_obsolete = |MessageCopy { profile, content, .. }: MessageCopy<'_>| {
            let key = profile.policy.last_value.as_ref();
            profile.owner == owner && key.is_some_and(|key| key_of(content, key).is_some())
        };
        self.pending.supersede(is_obsolete, shared);
    }

    /// Fills the feed, if it is empty. Frames other than deliveries go straight to `out`.
    pub fn let_out(&mut self, state: ConsumerState<'_>, out: &mut Vec<u8>, shared: &mut Shared) {
        if self.feed.bytes() > 0 || !self.let_listing_out(state, out, shared) {
            return;
        }
        let may_go = |priority| state.is_clear || (state.may_pass && priority > DEFAULT_PRIORITY);
        while self.has_room(state)
            && self.pending.first_priority().is_some_and(may_go)
            && let Some(waiting) = self.pending.pop(shared)
        {
            let copy = waiting.copy();
            if copy.attributes.schedule.expires_ms <= shared.now_ms {
                shared.discard(self.consumer, copy, Reason::Expired);
            } else {
                self.report_gap(shared);
                self.push(&copy.profile.destination, None, copy.content, shared);
                shared.sent(self.consumer, copy);
            }
        }
        if state.is_clear && self.pending.first_priority().is_none() {
            self.report_gap(shared);
        }
    }

    /// Returns whether none is left open.
    fn let_listing_out(
        &mut self,
        state: ConsumerState<'_>,
        out: &mut Vec<u8>,
        shared: &mut Shared,
    ) -> bool {
        let is_ready = |listing: &mut Listing| listing.owners_awaited == 0 && state.is_clear;
        let Some(mut listing) = self.listing.take_if(is_ready) else {
            return self.listing.is_none();
        };
        for (channel, sequence) in listing.cuts.drain(..) {
            BrokerFrame::SnapshotAt { consumer: state.handle, channel, sequence }.write(out);
        }
        while self.has_room(state)
            && let Some(Listed { profile, count, message }) = listing.messages.pop_front()
        {
            if Attributes::of(&message).schedule.expires_ms > shared.now_ms
                && state.filter.is_none_or(|filter| filter.admits(&envelope_of(&message), count))
            {
                let note = if listing.is_snapshot {
                    Record::LastValue
                } else {
                    Record::Redelivery { count }
                };
                self.push(&profile.destination, Some(note), Content::of(&message), shared);
            }
        }
        if self.feed.bytes() > 0 || !listing.messages.is_empty() {
            self.listing = Some(listing);
        } else {
            BrokerFrame::End { consumer: state.handle }.write(out);
        }
        self.listing.is_none()
    }

    fn has_room(&self, ConsumerState { allowance, .. }: ConsumerState<'_>) -> bool {
        self.feed.messages() < allowance.messages
            && (self.feed.bytes() as i64) < allowance.bytes.min(BATCH_BYTES)
    }

    fn report_gap(&mut self, shared: &mut Shared) {
        if let messages @ 1.. = std::mem::take(&mut self.pending.missed) {
            self.feed.push_note(Record::Gap { messages }, &mut shared.pool);
        }
    }

    fn push(
        &mut self,
        to: &Destination,
        note: Option<Record<'_>>,
        content: Content<'_>,
        shared: &mut Shared,
    ) {
        self.feed.rename(SLOW_PATH_ALIAS, &mut self.named, to, &mut shared.pool);
        note.into_iter().for_each(|note| self.feed.push_note(note, &mut shared.pool));
        self.feed.push(SLOW_PATH_ALIAS, content, &mut shared.pool);
    }
}
