//! The newest message of each topic with `lastValue`, or of each value of its key.

use std::sync::Arc;

use foldhash::HashMap;

use crate::broker::context::Context;
use crate::broker::copier::{Copier, Retained};
use crate::broker::ids::TopicId;
use crate::broker::mail::{Content, Listed};
use crate::broker::subject::Subject;
use crate::broker::traits::{Key, key_of};
use crate::destination::{Destination, Pattern};
use crate::message::header::NEVER;
use crate::wire::Statistic;

/// About what it takes to keep track of one value.
const OVERHEAD_BYTES: u64 = 128;
/// Expired values are never sent. Sweeps only free their room.
const SWEEP_INTERVAL_MS: u64 = 1000;
const SLAB_BYTES: usize = 256 * 1024;

#[derive(Debug)]
pub struct LastValues {
    shelves: HashMap<Destination, Shelf>,
    count: u64,
    bytes: u64,
    first_expiry_ms: u64,
    rests_until_ms: u64,
    expired: u64,
    dropped: u64,
}

/// One topic's values. It pins the topic.
#[derive(Debug)]
struct Shelf {
    id: TopicId,
    subject: Arc<Subject>,
    /// The one whose key is empty, which for most topics is the only one.
    sole: Option<Value>,
    keyed: HashMap<Key, Value>,
}

#[derive(Debug)]
struct Value {
    message: Retained,
    expires_ms: u64,
}

impl Value {
    fn cost(&self) -> u64 {
        cost(self.message.content())
    }
}

fn cost(content: Content<'_>) -> u64 {
    content.bytes().len() as u64 + OVERHEAD_BYTES
}

impl Default for LastValues {
    fn default() -> Self {
        let (shelves, first_expiry_ms) = (HashMap::default(), NEVER);
        Self {
            shelves,
            count: 0,
            bytes: 0,
            first_expiry_ms,
            rests_until_ms: 0,
            expired: 0,
            dropped: 0,
        }
    }
}

impl LastValues {
    /// Returns whether this pins the topic. One that does not fit the shard's share of
    /// `max_msg_memory` takes its predecessor with it, since a stale price is worse than none.
    pub fn keep(
        &mut self,
        (id, subject): (TopicId, &Arc<Subject>),
        content: Content<'_>,
        expires_ms: u64,
        context: &mut Context,
    ) -> bool {
        let key = subject.policy.last_value.as_ref().and_then(|key| key_of(content, key));
        let Some(key) = key else { return false };
        let is_new = !self.shelves.contains_key(&subject.destination);
        if is_new {
            let shelf =
                Shelf { id, subject: subject.clone(), sole: None, keyed: HashMap::default() };
            self.shelves.insert(subject.destination.clone(), shelf);
        }
        let Some(shelf) = self.shelves.get_mut(&subject.destination) else { return false };
        let previous = if key.is_empty() { shelf.sole.take() } else { shelf.keyed.remove(&key) };
        self.count -= u64::from(previous.is_some());
        self.bytes -= previous.as_ref().map_or(0, Value::cost);
        if self.bytes + cost(content) > context.config.max_msg_memory / context.shard_count as u64 {
            self.dropped += 1;
            // The next sweep removes the shelf, if it is empty.
            self.first_expiry_ms = 0;
            context.announce_limit(subject);
            return is_new;
        }
        let message = match previous {
            Some(Value { mut message, .. }) => {
                message.replace(content);
                message
            }
            None => Retained::new(content),
        };
        let value = Value { message, expires_ms };
        self.count += 1;
        self.bytes += value.cost();
        self.first_expiry_ms = self.first_expiry_ms.min(expires_ms);
        if key.is_empty() {
            shelf.sole = Some(value);
        } else {
            shelf.keyed.insert(key, value);
        }
        is_new
    }

    /// Copies of the values of the topics that match `pattern`, and are open to who asks.
    pub fn list(&self, pattern: &Pattern, is_open: impl Fn(&Subject) -> bool) -> Vec<Listed> {
        let (mut listed, mut copier) = (Vec::new(), Copier::default());
        let mut list = |shelf: &Shelf| {
            if !is_open(&shelf.subject) {
                return;
            }
            for value in shelf.sole.iter().chain(shelf.keyed.values()) {
                let slab_bytes = SLAB_BYTES.min(256 * (listed.len() + 1));
                let message = copier.keep(value.message.content(), slab_bytes);
                listed.push(Listed { subject: shelf.subject.clone(), count: 1, message });
            }
        };
        match Destination::topic(pattern.as_str()) {
            Ok(topic) => self.shelves.get(&topic).into_iter().for_each(list),
            Err(_has_wildcards) => {
                let shelves =
                    self.shelves.iter().filter(|(topic, _)| pattern.matches(topic.name()));
                shelves.for_each(|(_, shelf)| list(shelf));
            }
        }
        listed
    }

    /// Returns how many values the topic had, if they pinned it.
    pub fn clear(&mut self, topic: &Destination) -> Option<u64> {
        let (shelf, before) = (self.shelves.remove(topic)?, self.count);
        for value in shelf.sole.iter().chain(shelf.keyed.values()) {
            (self.count, self.bytes) = (self.count - 1, self.bytes - value.cost());
        }
        Some(before - self.count)
    }

    pub fn revise(&mut self, subject: &Arc<Subject>) {
        if let Some(shelf) = self.shelves.get_mut(&subject.destination) {
            shelf.subject = subject.clone();
        }
    }

    pub fn timer_ms(&self) -> u64 {
        self.first_expiry_ms.max(self.rests_until_ms)
    }

    /// Drops what has expired, and returns the topics that this leaves with no value.
    pub fn sweep(&mut self, now_ms: u64) -> Vec<TopicId> {
        let Self { shelves, count, bytes, first_expiry_ms, expired, .. } = self;
        *first_expiry_ms = NEVER;
        let mut is_live = |value: &Value| {
            if value.expires_ms <= now_ms {
                (*count, *bytes, *expired) = (*count - 1, *bytes - value.cost(), *expired + 1);
            } else {
                *first_expiry_ms = value.expires_ms.min(*first_expiry_ms);
            }
            value.expires_ms > now_ms
        };
        let mut emptied = Vec::new();
        shelves.retain(|_, shelf| {
            shelf.sole.take_if(|value| !is_live(value));
            shelf.keyed.retain(|_, value| is_live(value));
            let is_empty = shelf.sole.is_none() && shelf.keyed.is_empty();
            emptied.extend(is_empty.then_some(shelf.id));
            !is_empty
        });
        self.rests_until_ms = now_ms + SWEEP_INTERVAL_MS;
        emptied
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        let own = [
            ("last_values", self.count),
            ("last_values_expired", self.expired),
            ("last_values_dropped", self.dropped),
        ];
        rows.extend(own.map(|(name, value)| Statistic::new(name, &[], value)));
    }
}
