//! Where a lagging subscriber's messages wait if they may yet be reordered, replaced or dropped:
//! those with a priority or an expiry, those of topics with limits or `conflate`, and any that must
//! stay behind these. They leave only when the subscriber will take them.

use std::sync::Arc;

use foldhash::HashMap;

use super::hall::{Copy, Hall};
use crate::broker::copier::Retained;
use crate::broker::discard::Reason;
use crate::broker::ids::ConsumerKey;
use crate::broker::line::{Line, Place, Placed};
use crate::broker::mail::Shift;
use crate::broker::quota::Quota;
use crate::broker::subject::{Load, Subject};
use crate::broker::traits::{Key, Traits, key_of};
use crate::config::Overflow;
use crate::destination::Destination;
use crate::message::header::NEVER;
use crate::wire::record::MAX_WHOLE_BYTES;

#[derive(Debug)]
pub struct Lobby {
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
    subject: Arc<Subject>,
    traits: Traits,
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
    pub fn copy(&self) -> Copy<'_> {
        Copy { subject: &self.subject, traits: self.traits, content: self.message.content() }
    }

    fn length(&self) -> usize {
        self.message.content().bytes().len()
    }
}

impl Lobby {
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
    pub fn conflate(&mut self, copy: Copy<'_>, hall: &mut Hall) -> bool {
        let place = conflation_key(copy).and_then(|key| self.newest.get(&key));
        let Some(older) = place.and_then(|&place| self.line.get_mut(place)) else { return false };
        hall.discard(self.consumer, older.copy(), Reason::Conflated);
        let (place, length) = (older.place, older.length());
        older.message.replace(copy.content);
        older.traits = copy.traits;
        self.note_expiry(copy.traits.schedule.expires_ms, hall);
        self.count(copy.subject, place, length, Shift::Down, hall);
        self.count(copy.subject, place, copy.content.bytes().len(), Shift::Up, hall);
        true
    }

    fn count(
        &mut self,
        topic: &Subject,
        place: Place,
        length: usize,
        shift: Shift,
        hall: &mut Hall,
    ) {
        let long_bytes = if length > MAX_WHOLE_BYTES { length } else { 0 };
        let bytes = size_of::<Waiting>() + length;
        let totals = [
            (&mut self.bytes, bytes),
            (&mut self.long_bytes, long_bytes),
            (&mut hall.lobby_bytes, bytes - long_bytes),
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
    pub fn make_room(&mut self, copy: Copy<'_>, hall: &mut Hall) -> bool {
        let (subject, length) = (copy.subject, copy.content.bytes().len());
        while self.quota.is_full(subject, length) {
            let oldest = self.quota.places(subject).next();
            let Some(place) = oldest.filter(|_| !subject.is_exceeded_by(Load::of(length))) else {
                return false;
            };
            let expires_ms = self.line.get(place).map_or(0, |it| it.traits.schedule.expires_ms);
            let reason = match subject.policy.overflow {
                _ if expires_ms <= hall.now_ms => Reason::Expired,
                Overflow::DiscardOld => Reason::Overflow,
                _ => return false,
            };
            self.missed += u64::from(reason == Reason::Overflow);
            self.discard(place, reason, hall);
        }
        true
    }

    /// `missed` messages were dropped since the last one.
    pub fn push(&mut self, copy: Copy<'_>, missed: u64, hall: &mut Hall) {
        let Copy { subject, traits, content } = copy;
        self.arrivals += 1;
        self.note_expiry(traits.schedule.expires_ms, hall);
        let place = Place::new(traits.schedule.priority, self.arrivals);
        self.count(subject, place, content.bytes().len(), Shift::Up, hall);
        self.newest.extend(conflation_key(copy).map(|key| (key, place)));
        let (subject, message) = (subject.clone(), Retained::new(content));
        self.line.insert(Waiting { place, subject, traits, message, missed });
    }

    /// The first in line. What was dropped before it is then in `missed`.
    pub fn pop(&mut self, hall: &mut Hall) -> Option<Waiting> {
        self.line.pop_first().inspect(|waiting| self.note_gone(waiting, hall))
    }

    /// Discards the messages of the topics that a snapshot has made `obsolete`.
    pub fn supersede(&mut self, obsolete: impl Fn(Copy<'_>) -> bool, hall: &mut Hall) {
        self.discard_all(obsolete, Reason::Conflated, hall);
    }

    /// Discards what has expired, and tells the hall when more will have.
    pub fn sweep(&mut self, hall: &mut Hall) {
        let now_ms = hall.now_ms;
        if self.first_expiry_ms <= now_ms {
            self.discard_all(
                |copy| copy.traits.schedule.expires_ms <= now_ms,
                Reason::Expired,
                hall,
            );
            let times = self.line.from(Place::default()).map(|it| it.traits.schedule.expires_ms);
            self.first_expiry_ms = times.min().unwrap_or(NEVER);
        }
        self.note_expiry(NEVER, hall);
    }

    fn note_expiry(&mut self, expires_ms: u64, hall: &mut Hall) {
        self.first_expiry_ms = self.first_expiry_ms.min(expires_ms);
        hall.first_expiry_ms = hall.first_expiry_ms.min(self.first_expiry_ms);
    }

    fn discard_all(&mut self, picks: impl Fn(Copy<'_>) -> bool, reason: Reason, hall: &mut Hall) {
        let waiting = self.line.from(Place::default()).filter(|waiting| picks(waiting.copy()));
        for place in waiting.map(Waiting::place).collect::<Vec<_>>() {
            self.discard(place, reason, hall);
        }
    }

    fn discard(&mut self, place: Place, reason: Reason, hall: &mut Hall) {
        if let Some(waiting) = self.line.remove(place) {
            self.note_gone(&waiting, hall);
            hall.discard(self.consumer, waiting.copy(), reason);
        }
    }

    fn note_gone(&mut self, waiting: &Waiting, hall: &mut Hall) {
        self.count(&waiting.subject, waiting.place, waiting.length(), Shift::Down, hall);
        conflation_key(waiting.copy()).into_iter().for_each(|key| _ = self.newest.remove(&key));
        self.missed += waiting.missed;
    }
}

fn conflation_key(copy: Copy<'_>) -> Option<(Destination, Key)> {
    let key = key_of(copy.content, copy.subject.policy.conflate.as_ref()?)?;
    Some((copy.subject.destination.clone(), key))
}
