//! The messages of a queue that no consumer has: those in line, and those that are not due yet.

use std::collections::BTreeMap;

use super::message::Message;
use crate::broker::buffers::line::{Line, Place, RANKS};
use crate::broker::mail::storage::wanted_bytes;
use crate::message::header::NEVER;

/// Expired messages are never delivered. Sweeps only free their room, and are this far apart, or
/// a millisecond for each `SWEPT_PER_MS` in line: about a hundredth of a core at any depth.
const SWEEP_INTERVAL_MS: u64 = 50;
const SWEPT_PER_MS: usize = 1000;

#[derive(Debug)]
pub struct Backlog {
    line: Line<Message>,
    /// By the time at which each joins the line.
    delayed: BTreeMap<(u64, Place), Message>,
    /// The keys of `delayed` by arrival, if the oldest message may be asked for.
    delayed_by_age: Option<BTreeMap<u64, (u64, Place)>>,
    /// For each rank, one more than the latest arrival that has been in line.
    ends: [u64; RANKS],
    /// Of the messages in line that are here, as the storage station counts them.
    ready_bytes: usize,
    /// Of the messages in line, and of the delayed ones that are away.
    idle_bytes: u64,
    /// Nothing expires before this, in the part of the line that a sweep has passed.
    first_expiry_ms: u64,
    /// How far a sweep has come.
    sweep: Option<Place>,
    rests_until_ms: u64,
}

impl Backlog {
    pub fn new(discards_old: bool) -> Self {
        Self {
            line: Line::default(),
            delayed: BTreeMap::new(),
            delayed_by_age: discards_old.then(BTreeMap::new),
            ends: [0; RANKS],
            ready_bytes: 0,
            idle_bytes: 0,
            first_expiry_ms: NEVER,
            sweep: None,
            rests_until_ms: 0,
        }
    }

    #[inline]
    pub fn line(&self) -> &Line<Message> {
        &self.line
    }

    pub fn delayed(&self) -> impl Iterator<Item = &Message> {
        self.delayed.values()
    }

    pub fn len(&self) -> usize {
        self.line.len() + self.delayed.len()
    }

    pub fn ends(&self) -> &[u64; RANKS] {
        &self.ends
    }

    pub fn ready_bytes(&self) -> usize {
        self.ready_bytes
    }

    pub fn idle_bytes(&self) -> u64 {
        self.idle_bytes
    }

    #[inline]
    pub fn insert(&mut self, message: Message) {
        let end = &mut self.ends[message.place.rank()];
        *end = (*end).max(message.place.arrival() + 1);
        self.first_expiry_ms = self.first_expiry_ms.min(message.expires_ms);
        self.ready_bytes += ready_bytes(&message);
        self.idle_bytes += u64::from(message.length);
        self.line.insert(message);
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<Message> {
        self.line.pop_first().inspect(|message| self.note_gone(message))
    }

    pub fn remove(&mut self, place: Place) -> Option<Message> {
        self.line.remove(place).inspect(|message| self.note_gone(message))
    }

    #[inline]
    fn note_gone(&mut self, message: &Message) {
        self.ready_bytes -= ready_bytes(message);
        self.idle_bytes -= u64::from(message.length);
    }

    pub fn delay(&mut self, message: Message, due_ms: u64) {
        self.idle_bytes += away_bytes(&message);
        let key = (due_ms.min(message.expires_ms), message.place);
        if let Some(by_age) = &mut self.delayed_by_age {
            by_age.insert(message.place.arrival(), key);
        }
        self.delayed.insert(key, message);
    }

    /// The first delayed message, if it is due or has expired by `now_ms`.
    pub fn pop_due(&mut self, now_ms: u64) -> Option<Message> {
        let key = *self.delayed.keys().next().filter(|key| key.0 <= now_ms)?;
        self.remove_delayed(key)
    }

    /// The message that came first, whatever its priority, and whether or not it is due.
    pub fn pop_oldest(&mut self) -> Option<Message> {
        let in_line = self.line.oldest();
        let delayed = self.delayed_by_age.as_ref().and_then(BTreeMap::first_key_value);
        match delayed.filter(|&(&arrival, _)| in_line.is_none_or(|it| arrival < it.arrival())) {
            Some((_, &key)) => self.remove_delayed(key),
            None => self.remove(in_line?),
        }
    }

    /// The first delayed message at or after `key`, with its own.
    pub fn delayed_from(&self, key: (u64, Place)) -> Option<((u64, Place), &Message)> {
        self.delayed.range(key..).next().map(|(&key, message)| (key, message))
    }

    pub fn set_discards_old(&mut self, discards_old: bool) {
        if discards_old != self.delayed_by_age.is_some() {
            let by_age = self.delayed.keys().map(|&key| (key.1.arrival(), key));
            self.delayed_by_age = discards_old.then(|| by_age.collect());
        }
    }

    pub fn remove_delayed(&mut self, key: (u64, Place)) -> Option<Message> {
        let message = self.delayed.remove(&key)?;
        if let Some(by_age) = &mut self.delayed_by_age {
            by_age.remove(&message.place.arrival());
        }
        self.idle_bytes -= away_bytes(&message);
        Some(message)
    }

    /// The next expired message in line, if a sweep is due and finds one within `budget` looks.
    pub fn pop_expired(&mut self, now_ms: u64, budget: &mut usize) -> Option<Message> {
        if self.sweep.is_none() && now_ms >= self.next_sweep_ms() {
            (self.sweep, self.first_expiry_ms) = (Some(Place::default()), NEVER);
        }
        let stop = self.line.from(self.sweep?).find(|message| {
            if *budget == 0 || message.expires_ms <= now_ms {
                return true;
            }
            *budget -= 1;
            self.first_expiry_ms = self.first_expiry_ms.min(message.expires_ms);
            false
        });
        self.sweep = stop.map(|message| message.place);
        if self.sweep.is_none() {
            let rest_ms = SWEEP_INTERVAL_MS.max((self.line.len() / SWEPT_PER_MS) as u64);
            self.rests_until_ms = now_ms + rest_ms;
        }
        *budget = budget.checked_sub(1)?;
        self.remove(self.sweep?)
    }

    fn next_sweep_ms(&self) -> u64 {
        self.first_expiry_ms.max(self.rests_until_ms)
    }

    /// When a message is next due, or the line must be swept.
    pub fn timer_ms(&self) -> u64 {
        let sweep_ms = match self.sweep {
            Some(_) => 0,
            None if self.line.is_empty() => NEVER,
            None => self.next_sweep_ms(),
        };
        self.delayed.first_key_value().map_or(NEVER, |(key, _)| key.0).min(sweep_ms)
    }
}

#[inline]
fn ready_bytes(message: &Message) -> usize {
    if message.is_away() { 0 } else { wanted_bytes(message.length()) }
}

fn away_bytes(message: &Message) -> u64 {
    if message.is_away() { message.length.into() } else { 0 }
}
