//! The consumers of one shard, and the cap on each subscriber's backlog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use slotmap::SlotMap;

use super::Signal;
use super::consumer::Consumer;
use super::shared::{MessageCopy, Shared};
use crate::broker::metrics::counters::Counters;
use crate::broker::model::attributes::Attributes;
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::ConsumerKey;
use crate::broker::model::limits::LONGEST_WAIT_MS;
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::config::Config;
use crate::message::header::NEVER;

/// How long a subscriber may hold publishers back without taking anything.
const PATIENCE: Duration = Duration::from_secs(1);
/// How far past its cap a backlog may grow from what paused publishers had in flight: 256 windows.
pub const OVERRUN_BYTES: usize = 256 << 20;
/// Each subscriber's cap while all backlogs together are over the shard's share of memory.
const SCARCE_CAP_BYTES: usize = 1 << 20;
/// The least rest between sweeps of the pending messages. An expired one is never sent, so sweeps
/// only free its room.
const SWEEP_REST_MS: u64 = 50;
/// A sweep reads all of them, so the rest is longer by a millisecond for each of these that they
/// take: four seconds after 64 MB, which takes a few milliseconds.
const SWEPT_BYTES_PER_MS: usize = 16 * 1024;

#[derive(Debug, Default)]
pub struct Consumers {
    pub by_key: SlotMap<ConsumerKey, Consumer>,
    pub shared: Shared,
    cap: usize,
    signals: Vec<(ConsumerKey, Signal)>,
    /// Consumers that went over their cap in this turn with a message that may not be dropped.
    overfilled: Vec<ConsumerKey>,
    /// The consumers that hold publishers back.
    pressed: Vec<ConsumerKey>,
    configured_cap: usize,
    share_bytes: usize,
    rests_until_ms: u64,
    next_sweep: Option<Instant>,
}

impl Consumers {
    pub fn new(config: &Config, shard_count: usize) -> Self {
        let mut consumers = Self::default();
        consumers.reconfigure(config, shard_count);
        consumers
    }

    pub fn reconfigure(&mut self, config: &Config, shard_count: usize) {
        let cap = config.max_subscriber_backlog;
        let share = usize::try_from(config.max_msg_memory).unwrap_or(usize::MAX) / shard_count;
        (self.cap, self.configured_cap) = (cap, cap);
        self.share_bytes = share.max(cap.saturating_mul(2));
    }

    /// The consumer, if it still exists, with the edge told to look at it.
    #[inline(always)]
    pub fn list(&mut self, key: ConsumerKey) -> Option<(&mut Consumer, &mut Shared)> {
        let consumer = self.by_key.get_mut(key)?;
        list(consumer, key, &mut self.signals);
        Some((consumer, &mut self.shared))
    }

    /// As [`Self::offer`], for a message that needs no care unless its subscriber does.
    #[inline(always)]
    pub fn pass(
        &mut self,
        key: ConsumerKey,
        alias: &mut u32,
        profile: &Arc<Profile>,
        content: Content<'_>,
        counters: &mut Counters,
    ) {
        let Some(consumer) = self.by_key.get_mut(key) else { return };
        if consumer.needs_care || consumer.feed.bytes() >= self.cap {
            return self.offer(key, Some(alias), profile, content, counters);
        }
        list(consumer, key, &mut self.signals);
        counters.messages_delivered += 1;
        consumer.push(alias, &profile.destination, content, &mut self.shared.pool);
    }

    /// Gives a subscriber a topic's message, if it wants it. One that is at its cap misses a
    /// RELIABLE message of a topic without `flowControl`; any other it gets, and publishers are
    /// held back.
    #[inline(never)]
    pub fn offer(
        &mut self,
        key: ConsumerKey,
        alias: Option<&mut u32>,
        profile: &Arc<Profile>,
        content: Content<'_>,
        counters: &mut Counters,
    ) {
        let Some(consumer) = self.by_key.get_mut(key) else { return };
        if consumer.filter.as_ref().is_some_and(|it| !it.admits(&envelope_of(content.bytes()), 1)) {
            return;
        }
        list(consumer, key, &mut self.signals);
        let copy = MessageCopy { profile, attributes: Attributes::of(content.bytes()), content };
        let is_full = consumer.backlog_bytes() >= self.cap;
        if copy.attributes.schedule.expires_ms <= self.shared.now_ms {
            self.shared.discard(key, copy, Reason::Expired);
        } else if consumer.conflate(copy, &mut self.shared) {
            counters.messages_delivered += 1;
        } else if is_full && profile.may_drop(content) {
            consumer.miss(1);
            counters.messages_missed += 1;
            self.shared.relieve(key, copy);
        } else if consumer.take(alias, copy, &mut self.shared) {
            counters.messages_delivered += 1;
            self.overfilled.extend((is_full && consumer.pressed.is_none()).then_some(key));
        }
    }

    /// Discards expired messages, so that a subscriber that takes nothing is not charged for them.
    fn sweep(&mut self, now: Instant) {
        let shared = &mut self.shared;
        if shared.first_expiry_ms.max(self.rests_until_ms) <= shared.now_ms {
            shared.first_expiry_ms = NEVER;
            self.by_key.values_mut().for_each(|consumer| consumer.sweep(shared));
            let rest_ms = SWEEP_REST_MS + (shared.pending_bytes / SWEPT_BYTES_PER_MS) as u64;
            self.rests_until_ms = shared.now_ms + rest_ms;
        }
        self.next_sweep = (shared.first_expiry_ms != NEVER).then(|| {
            let wait_ms = shared.first_expiry_ms.max(self.rests_until_ms) - shared.now_ms;
            now + Duration::from_millis(wait_ms.min(LONGEST_WAIT_MS))
        });
    }

    /// Judges the lagging subscribers, and exchanges the empty `signals` for this turn's.
    pub fn take_signals(&mut self, now: Instant, signals: &mut Vec<(ConsumerKey, Signal)>) {
        self.sweep(now);
        let Self { by_key, shared, cap, signals: raised, overfilled, pressed, .. } = self;
        for key in overfilled.drain(..) {
            let Some(consumer) = by_key.get_mut(key) else { continue };
            if consumer.pressed.is_none() {
                consumer.pressed = Some(now);
                pressed.push(key);
                raised.push((key, Signal::Backlog { is_full: true }));
            }
        }
        pressed.retain(|&key| {
            let Some(consumer) = by_key.get_mut(key) else { return false };
            let signal = if consumer.backlog_bytes() <= *cap / 2 {
                Signal::Backlog { is_full: false }
            } else if consumer.pressed.is_some_and(|since| now >= since + PATIENCE) {
                Signal::Expel(Denial::StoppedConsuming)
            } else if consumer.copied_bytes() > self.configured_cap.saturating_add(OVERRUN_BYTES) {
                Signal::Expel(Denial::BacklogOverrun)
            } else {
                return true;
            };
            consumer.pressed = None;
            raised.push((key, signal));
            false
        });
        let is_scarce = shared.pool.lent_bytes() + shared.pending_bytes > self.share_bytes;
        *cap =
            if is_scarce { self.configured_cap.min(SCARCE_CAP_BYTES) } else { self.configured_cap };
        std::mem::swap(raised, signals);
    }

    pub fn has_signals(&self) -> bool {
        !self.signals.is_empty() || !self.overfilled.is_empty() || !self.shared.reports.is_empty()
    }

    /// When a subscriber that holds publishers back next needs judging, or a sweep is due.
    pub fn deadline(&self) -> Option<Instant> {
        let consumers = self.pressed.iter().filter_map(|&key| self.by_key.get(key));
        let has_room = |consumer: &Consumer| consumer.backlog_bytes() <= self.cap / 2;
        let wait = |consumer| if has_room(consumer) { Duration::ZERO } else { PATIENCE };
        let judgements = consumers.filter_map(|consumer| Some(consumer.pressed? + wait(consumer)));
        judgements.chain(self.next_sweep).min()
    }
}

#[inline(always)]
fn list(consumer: &mut Consumer, key: ConsumerKey, signals: &mut Vec<(ConsumerKey, Signal)>) {
    if !consumer.is_listed {
        consumer.is_listed = true;
        signals.push((key, Signal::Ready));
    }
}
