//! One consumer at its home: its feed, its credit, and what happens when it lags.

use std::sync::Arc;
use std::time::Instant;

use super::feed::{Allowance, Feed, Pool};
use super::shared::{MessageCopy, Shared};
use super::slow_path::{ConsumerState, SLOW_PATH_ALIAS, SlowPath};
use crate::broker::model::attributes::Filter;
use crate::broker::model::content::Content;
use crate::broker::model::ids::{ClientKey, ConsumerKey};
use crate::broker::model::reason::Reason;
use crate::destination::Destination;
use crate::message::header::{DEFAULT_PRIORITY, NEVER, Schedule};
use crate::wire::record::Record;
use crate::wire::{BrokerFrame, framing};

/// The alias of a queue consumer's queue, and of whatever topic has no fan-out here.
const SPARE_ALIAS: u32 = 0;
/// Stands for an alias that has yet to be given.
pub const UNNAMED: u32 = u32::MAX;

#[derive(Debug)]
pub struct Consumer {
    pub feed: Feed,
    /// Whether even an ordinary message needs more than a place in the feed.
    pub needs_care: bool,
    /// Whether the edge has been told that there is something to write.
    pub is_listed: bool,
    pub client: ClientKey,
    /// The client's number for this consumer.
    pub handle: u32,
    pub filter: Option<Arc<Filter>>,
    /// While the backlog holds publishers back: when the consumer last took something.
    pub pressed: Option<Instant>,
    /// The DRAIN requests that are not answered yet, the oldest first.
    pub drains: Vec<u32>,
    /// How many answers to them the owners owe.
    pub owners_draining: usize,
    /// How many of them wait for nothing but the delivery of what is in the feed.
    pub drains_due: usize,
    /// Whether this is a browser that has been sent its last message.
    pub is_ending: bool,
    pub missed_in_all: u64,
    key: ConsumerKey,
    allowance: Allowance,
    /// Messages dropped since the last one that was taken.
    missed: u64,
    /// Whether message credit is kept here. A queue keeps its consumers' itself.
    counts_messages: bool,
    /// How much of the feed no later message may pass: up to its last one that is urgent, expires
    /// or conflates.
    urgent_bytes: usize,
    aliases: slab::Slab<()>,
    /// What the spare alias stands for.
    named: Option<Destination>,
    slow_path: Option<Box<SlowPath>>,
}

impl Consumer {
    pub fn new(
        key: ConsumerKey,
        (client, handle): (ClientKey, u32),
        counts_messages: bool,
        filter: Option<Arc<Filter>>,
    ) -> Self {
        Self {
            feed: Feed::default(),
            needs_care: filter.is_some(),
            is_listed: false,
            client,
            handle,
            filter,
            pressed: None,
            drains: Vec::new(),
            owners_draining: 0,
            drains_due: 0,
            is_ending: false,
            key,
            allowance: Allowance { messages: if counts_messages { 0 } else { u64::MAX }, bytes: 0 },
            missed: 0,
            missed_in_all: 0,
            counts_messages,
            urgent_bytes: 0,
            aliases: [SPARE_ALIAS, SLOW_PATH_ALIAS]
                .into_iter()
                .map(|it| (it as usize, ()))
                .collect(),
            named: None,
            slow_path: None,
        }
    }

    /// Gives its blocks back, and returns the DRAIN requests that it leaves unanswered.
    pub fn close(self, shared: &mut Shared) -> Vec<u32> {
        self.feed.discard(&mut shared.pool);
        if let Some(slow_path) = self.slow_path {
            shared.pending_bytes -= slow_path.pending.copied_bytes();
            slow_path.feed.discard(&mut shared.pool);
        }
        self.drains
    }

    pub fn backlog_bytes(&self) -> usize {
        self.feed.bytes() + self.slow_path_bytes()
    }

    /// As [`Self::backlog_bytes`], without the long messages in the feed.
    pub fn copied_bytes(&self) -> usize {
        self.feed.copied_bytes()
            + self.slow_path.as_ref().map_or(0, |slow_path| slow_path.pending.copied_bytes())
    }

    fn slow_path_bytes(&self) -> usize {
        self.slow_path
            .as_ref()
            .map_or(0, |slow_path| slow_path.pending.bytes() + slow_path.feed.bytes())
    }

    fn is_holding(&self) -> bool {
        self.slow_path.as_ref().is_some_and(|slow_path| slow_path.is_holding())
    }

    pub fn slow_path(&mut self) -> &mut SlowPath {
        self.needs_care = true;
        self.slow_path.get_or_insert_with(|| SlowPath::new(self.key).into())
    }

    pub fn grant(&mut self, messages: u32, bytes: u32, now: Instant) {
        if self.counts_messages {
            self.allowance.messages = self.allowance.messages.saturating_add(messages.into());
        }
        self.allowance.bytes = self.allowance.bytes.saturating_add(bytes.into());
        if messages > 0 || bytes > 0 {
            self.note_progress(now);
        }
    }

    fn note_progress(&mut self, now: Instant) {
        self.pressed = self.pressed.and(Some(now));
    }

    pub fn free_alias(&mut self, alias: u32) {
        self.aliases.remove(alias as usize);
    }

    /// Appends a message of `topic`, which gets its `alias` with its first.
    #[inline(always)]
    pub fn push(
        &mut self,
        alias: &mut u32,
        topic: &Destination,
        content: Content<'_>,
        pool: &mut Pool,
    ) {
        if *alias == UNNAMED {
            *alias = self.aliases.insert(()) as u32;
            self.feed.push_name(*alias, topic, pool);
        }
        self.feed.push(*alias, content, pool);
    }

    /// Says where the messages that follow by [`Self::deliver`] were sent.
    pub fn switch_to(&mut self, destination: &Destination, pool: &mut Pool) {
        self.feed.rename(SPARE_ALIAS, &mut self.named, destination, pool);
    }

    /// Appends a message for its `count`th time.
    #[inline]
    pub fn deliver(&mut self, count: u32, content: Content<'_>, pool: &mut Pool) {
        if count > 1 {
            self.feed.push_note(Record::Redelivery { count }, pool);
        }
        self.feed.push(SPARE_ALIAS, content, pool);
    }

    pub fn miss(&mut self, messages: u64) {
        self.missed += messages;
        self.missed_in_all += messages;
        self.needs_care = true;
    }

    /// Returns whether `copy` has taken the place of one that waits.
    pub fn conflate(&mut self, copy: MessageCopy<'_>, shared: &mut Shared) -> bool {
        self.slow_path.as_mut().is_some_and(|slow_path| slow_path.pending.conflate(copy, shared))
    }

    /// Discards the waiting messages that have expired.
    pub fn sweep(&mut self, shared: &mut Shared) {
        self.slow_path.iter_mut().for_each(|slow_path| slow_path.pending.sweep(shared));
    }

    /// Takes a topic's message, unless that topic's limits forbid it. With no `alias` it is for
    /// this subscriber alone.
    pub fn take(
        &mut self,
        alias: Option<&mut u32>,
        copy: MessageCopy<'_>,
        shared: &mut Shared,
    ) -> bool {
        let is_ordinary = copy.attributes.are_ordinary() && copy.profile.is_ordinary();
        if self.is_holding() || !(is_ordinary || self.keeps_up()) {
            let fits = self.slow_path().pending.make_room(copy, shared);
            if fits {
                let missed = std::mem::take(&mut self.missed);
                self.slow_path().pending.push(copy, missed, shared);
            } else {
                self.miss(1);
                shared.discard(self.key, copy, Reason::Overflow);
            }
            return fits;
        }
        self.report_gap(&mut shared.pool);
        let (topic, pool) = (&copy.profile.destination, &mut shared.pool);
        if let Some(alias) = alias {
            self.push(alias, topic, copy.content, pool);
        } else {
            self.switch_to(topic, pool);
            self.deliver(1, copy.content, pool);
        }
        // One that is passed loses its credit, and could then expire here, or follow a newer value.
        let Schedule { priority, expires_ms, .. } = copy.attributes.schedule;
        if priority > DEFAULT_PRIORITY
            || expires_ms != NEVER
            || copy.profile.policy.conflate.is_some()
        {
            self.urgent_bytes = self.feed.bytes();
        }
        shared.sent(self.key, copy);
        self.needs_care = self.filter.is_some();
        true
    }

    /// Whether it has said that it will take all that is in the feed, and one more.
    fn keeps_up(&self) -> bool {
        let Allowance { messages, bytes } = self.allowance;
        let slow = self.slow_path.as_ref().map_or(0, |slow_path| slow_path.feed.messages());
        (self.backlog_bytes() as i64) < bytes && self.feed.messages() + slow < messages
    }

    /// Puts the gap that is owed into the feed.
    fn report_gap(&mut self, pool: &mut Pool) {
        if let messages @ 1.. = std::mem::take(&mut self.missed) {
            self.feed.push_note(Record::Gap { messages }, pool);
        }
    }

    /// Appends one DELIVER frame if there is anything that the consumer will take, and returns by
    /// how many bytes a feed shrank.
    pub fn write(&mut self, out: &mut Vec<u8>, shared: &mut Shared, now: Instant) -> usize {
        let is_clear = self.feed.bytes() == 0;
        if let Some(slow_path) = &mut self.slow_path {
            let may_pass = self.urgent_bytes == 0 && !self.feed.is_mid_message();
            let (handle, allowance, filter) = (self.handle, self.allowance, self.filter.as_deref());
            slow_path.let_out(
                ConsumerState { handle, allowance, filter, is_clear, may_pass },
                out,
                shared,
            );
        }
        if is_clear && !self.is_holding() {
            self.report_gap(&mut shared.pool);
        }
        self.needs_care = self.filter.is_some() || self.missed > 0 || self.is_holding();
        let fed_bytes = self.feed.bytes();
        let slow = self.slow_path.as_mut().map(|slow_path| &mut slow_path.feed);
        let feed = slow.filter(|feed| feed.bytes() > 0).unwrap_or(&mut self.feed);
        let before = out.len();
        let start = BrokerFrame::start_deliver(out, self.handle);
        let taken = feed.take(&mut self.allowance, out, &mut shared.pool);
        if taken > 0 {
            framing::finish(out, start);
            self.urgent_bytes = self.urgent_bytes.saturating_sub(fed_bytes - self.feed.bytes());
            self.note_progress(now);
            return taken;
        }
        out.truncate(before);
        if is_clear && std::mem::take(&mut self.is_ending) {
            BrokerFrame::End { consumer: self.handle }.write(out);
        }
        for request in self.drains.drain(..std::mem::take(&mut self.drains_due)) {
            self.allowance.messages = if self.counts_messages { 0 } else { u64::MAX };
            BrokerFrame::Done { request }.write(out);
        }
        0
    }
}
