//! Where a lagging subscriber's messages wait if they may yet be reordered, replaced or dropped:
//! those with a priority or an expiry, those of topics with limits or `conflate`, and any that must
//! stay behind these. They leave only when the subscriber will take them.

use std::sync::Arc;

use foldhash::HashMap;

use super::shared::{MessageCopy, Shared};
use crate::broker::buffers::copier::Retained;
use crate::broker::buffers::line::{Line, Place, Placed};
use crate::broker::buffers::quota::Quota;
use crate::broker::model::attributes::{Attributes, Key, key_of};
use crate::broker::model::ids::ConsumerKey;
use crate::broker::model::load::{Load, Shift};
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::config::Overflow;
use crate::destination::Destination;
use crate::message::header::NEVER;
use crate::wire::record::MAX_WHOLE_BYTES;

#[derive(Debug)]
pub struct Pending {
    consumer: ConsumerKey,
    line: Line<Waiting>,
    arrivals: u64,
    /// The memory that the messages take, and how much of that is long ones', which are shared.
    bytes: usize,
    long_bytes: usize,
    quota: Quota,
    /// No message expires before this.
    first_expiry_ms: u64,
    /// The one waiting message of each key, for the topics that conflate.
    newest: HashMap<(Destination, Key), Place>,
    /// Messages dropped from before the first in line.
    pub missed: u64,
}

#[derive(Debug)]
pub struct Waiting {
    place: Place,
    profile: Arc<Profile>,
    attributes: Attributes,
    message: Retained,
    /// Messages dropped just before this one.
    missed: u64,
}

impl Placed for Waiting {
    fn place(&self) -> Place {
        self.place
    }
}

impl Waiting {
    pub fn copy(&self) -> MessageCopy<'_> {
        MessageCopy {
            profile: &self.profile,
            attributes: self.attributes,
            content: self.message.content(),
        }
    }

    fn length(&self) -> usize {
        self.message.content().bytes().len()
    }
}

impl Pending {
    pub fn new(consumer: ConsumerKey) -> Self {
        let (line, quota, newest) = Default::default();
        Self {
            consumer,
            line,
            arrivals: 0,
            bytes: 0,
            long_bytes: 0,
            quota,
            first_expiry_ms: NEVER,
            newest,
            missed: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty() && self.missed == 0
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn copied_bytes(&self) -> usize {
        self.bytes - self.long_bytes
    }

    pub fn first_priority(&self) -> Option<u8> {
        Some(self.line.first()?.place.priority())
    }

    /// Returns whether `copy` has taken the place of an older message with its key.
    pub fn conflate(&mut self, copy: MessageCopy<'_>, shared: &mut Shared) -> bool {
        let place = conflation_key(copy).and_then(|key| self.newest.get(&key));
        let Some(older) = place.and_then(|&place| self.line.get_mut(place)) else { return false };
        shared.discard(self.consumer, older.copy(), Reason::Conflated);
        let (place, length) = (older.place, older.length());
        older.message.replace(copy.content);
        older.attributes = copy.attributes;
        // The topic may have changed since. A message is counted out as it was counted in.
        let older_profile = std::mem::replace(&mut older.profile, copy.profile.clone());
        self.note_expiry(copy.attributes.schedule.expires_ms, shared);
        self.count(&older_profile, place, length, Shift::Down, shared);
        self.count(copy.profile, place, copy.content.bytes().len(), Shift::Up, shared);
        true
    }

    fn count(
        &mut self,
        topic: &Profile,
        place: Place,
        length: usize,
        shift: Shift,
        shared: &mut Shared,
    ) {
        let long_bytes = if length > MAX_WHOLE_BYTES { length } else { 0 };
        let bytes = size_of::<Waiting>() + length;
        let totals = [
            (&mut self.bytes, bytes),
            (&mut self.long_bytes, long_bytes),
            (&mut shared.pending_bytes, bytes - long_bytes),
        ];
        if shift == Shift::Up {
            totals.into_iter().for_each(|(total, bytes)| *total += bytes);
            self.quota.add(topic, place, length);
        } else {
            totals.into_iter().for_each(|(total, bytes)| *total -= bytes);
            self.quota.remove(topic, place, length);
        }
    }

    /// Returns whether its topic's limits let `copy` in, after any discards that they allow.
    pub fn make_room(&mut self, copy: MessageCopy<'_>, shared: &mut Shared) -> bool {
        let (profile, length) = (copy.profile, copy.content.bytes().len());
        while self.quota.is_full(profile, length) {
            let oldest = self.quota.places(profile).next();
            let Some(place) = oldest.filter(|_| !profile.is_exceeded_by(Load::of(length))) else {
                return false;
            };
            let expires_ms = self.line.get(place).map_or(0, |it| it.attributes.schedule.expires_ms);
            let reason = match profile.policy.overflow {
                _ if expires_ms <= shared.now_ms => Reason::Expired,
                Overflow::DiscardOld => Reason::Overflow,
                _ => return false,
            };
            self.missed += u64::from(reason == Reason::Overflow);
            self.discard(place, reason, shared);
        }
        true
    }

    /// `missed` messages were dropped since the last one.
    pub fn push(&mut self, copy: MessageCopy<'_>, missed: u64, shared: &mut Shared) {
        let MessageCopy { profile, attributes, content } = copy;
        self.arrivals += 1;
        self.note_expiry(attributes.schedule.expires_ms, shared);
        let place = Place::new(attributes.schedule.priority, self.arrivals);
        self.count(profile, place, content.bytes().len(), Shift::Up, shared);
        self.newest.extend(conflation_key(copy).map(|key| (key, place)));
        let (profile, message) = (profile.clone(), Retained::new(content));
        self.line.insert(Waiting { place, profile, attributes, message, missed });
    }

    /// The first in line. What was dropped before it is then in `missed`.
    pub fn pop(&mut self, shared: &mut Shared) -> Option<Waiting> {
        self.line.pop_first().inspect(|waiting| self.note_gone(waiting, shared))
    }

    /// Discards the messages of the topics that a snapshot has made `obsolete`.
    pub fn supersede(&mut self, obsolete: impl Fn(MessageCopy<'_>) -> bool, shared: &mut Shared) {
        self.discard_all(obsolete, Reason::Conflated, shared);
    }

    /// Discards what has expired, and notes in `shared` when more will have.
    pub fn sweep(&mut self, shared: &mut Shared) {
        let now_ms = shared.now_ms;
        if self.first_expiry_ms <= now_ms {
            self.discard_all(
                |copy| copy.attributes.schedule.expires_ms <= now_ms,
                Reason::Expired,
                shared,
            );
            let times =
                self.line.from(Place::default()).map(|it| it.attributes.schedule.expires_ms);
            self.first_expiry_ms = times.min().unwrap_or(NEVER);
        }
        self.note_expiry(NEVER, shared);
    }

    fn note_expiry(&mut self, expires_ms: u64, shared: &mut Shared) {
        self.first_expiry_ms = self.first_expiry_ms.min(expires_ms);
        shared.first_expiry_ms = shared.first_expiry_ms.min(self.first_expiry_ms);
    }

    fn discard_all(
        &mut self,
        picks: impl Fn(MessageCopy<'_>) -> bool,
        reason: Reason,
        shared: &mut Shared,
    ) {
        let waiting = self.line.from(Place::default()).filter(|waiting| picks(waiting.copy()));
        for place in waiting.map(Waiting::place).collect::<Vec<_>>() {
            self.discard(place, reason, shared);
        }
    }

    fn discard(&mut self, place: Place, reason: Reason, shared: &mut Shared) {
        if let Some(waiting) = self.line.remove(place) {
            self.note_gone(&waiting, shared);
            shared.discard(self.consumer, waiting.copy(), reason);
        }
    }

    fn note_gone(&mut self, waiting: &Waiting, shared: &mut Shared) {
        self.count(&waiting.profile, waiting.place, waiting.length(), Shift::Down, shared);
        conflation_key(waiting.copy()).into_iter().for_each(|key| _ = self.newest.remove(&key));
        self.missed += waiting.missed;
    }
}

fn conflation_key(copy: MessageCopy<'_>) -> Option<(Destination, Key)> {
    let key = key_of(copy.content, copy.profile.policy.conflate.as_ref()?)?;
    Some((copy.profile.destination.clone(), key))
}
