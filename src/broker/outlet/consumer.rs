//! One consumer at its home: its feed, its credit, and what happens when it lags.

use std::sync::Arc;
use std::time::Instant;

use super::feed::{Allowance, Feed, Pool};
use crate::broker::ids::ClientKey;
use crate::broker::mail::Content;
use crate::destination::Destination;
use crate::wire::record::Record;
use crate::wire::{BrokerFrame, framing};

/// The alias of a queue consumer's queue, and of whatever topic is being replayed or comes from a
/// durable subscription.
pub const SPARE_ALIAS: u32 = 0;

#[derive(Debug)]
pub struct Consumer {
    pub feed: Feed,
    /// RELIABLE messages dropped since the last record in the feed.
    pub missed: u64,
    /// Whether the edge has been told that there is something to write.
    pub is_listed: bool,
    pub client: ClientKey,
    /// The client's number for this consumer.
    pub handle: u32,
    pub allowance: Allowance,
    /// While the backlog holds publishers back: when the consumer last took something.
    pub pressed: Option<Instant>,
    /// The DRAIN requests that are not answered yet, the oldest first.
    pub drains: Vec<u32>,
    /// How many of them wait for nothing but the delivery of what is in the feed.
    pub drains_due: usize,
    /// Whether message credit is kept here. A queue keeps its consumers' itself.
    counts_messages: bool,
    aliases: slab::Slab<()>,
    /// What a durable subscriber's one alias stands for.
    topic: Option<Arc<Destination>>,
}

impl Consumer {
    pub fn new(client: ClientKey, handle: u32, counts_messages: bool) -> Self {
        let mut aliases = slab::Slab::new();
        aliases.insert(());
        Self {
            feed: Feed::default(),
            missed: 0,
            is_listed: false,
            client,
            handle,
            allowance: Allowance { messages: if counts_messages { 0 } else { u64::MAX }, bytes: 0 },
            pressed: None,
            drains: Vec::new(),
            drains_due: 0,
            counts_messages,
            aliases,
            topic: None,
        }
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

    /// A new alias for `destination`, announced in the feed.
    pub fn new_alias(&mut self, destination: &Destination, pool: &mut Pool) -> u32 {
        let alias = self.aliases.insert(()) as u32;
        self.announce(alias, destination, pool);
        alias
    }

    pub fn free_alias(&mut self, alias: u32) {
        self.aliases.remove(alias as usize);
    }

    /// Makes the spare alias stand for `topic`.
    pub fn switch_topic(&mut self, topic: Arc<Destination>, pool: &mut Pool) {
        if self.topic.as_ref() != Some(&topic) {
            self.announce(SPARE_ALIAS, &topic, pool);
            self.topic = Some(topic);
        }
    }

    pub fn announce(&mut self, alias: u32, destination: &Destination, pool: &mut Pool) {
        self.feed.push_note(
            Record::Name { alias, kind: destination.kind(), name: destination.name() },
            pool,
        );
    }

    #[inline(always)]
    pub fn push(&mut self, alias: u32, content: Content<'_>, pool: &mut Pool) {
        match content {
            Content::Short(bytes) => self.feed.push_short(alias, bytes, pool),
            Content::Long(bytes) => self.feed.push_long(alias, bytes),
        }
    }

    /// Puts the gap that is owed into the feed.
    pub fn report_gap(&mut self, pool: &mut Pool) {
        if self.missed > 0 {
            self.feed.push_note(Record::Gap { messages: std::mem::take(&mut self.missed) }, pool);
        }
    }

    /// Appends one DELIVER frame if there is anything that the consumer will take, and returns by
    /// how many bytes the feed shrank.
    pub fn write(&mut self, out: &mut Vec<u8>, pool: &mut Pool, now: Instant) -> usize {
        if self.feed.bytes() == 0 {
            self.report_gap(pool);
        }
        let before = out.len();
        let start = BrokerFrame::start_deliver(out, self.handle);
        let taken = self.feed.take(&mut self.allowance, out, pool);
        if taken > 0 {
            framing::finish(out, start);
            self.note_progress(now);
            return taken;
        }
        out.truncate(before);
        for request in self.drains.drain(..std::mem::take(&mut self.drains_due)) {
            self.allowance.messages = if self.counts_messages { 0 } else { u64::MAX };
            BrokerFrame::Done { request }.write(out);
        }
        0
    }
}
