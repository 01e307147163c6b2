//! The newest message of each topic with `lastValue`, or of each value of its key.

use std::sync::Arc;

use foldhash::HashMap;

use crate::broker::buffers::copier::{Copier, Retained};
use crate::broker::context::Context;
use crate::broker::mail::Listed;
use crate::broker::model::attributes::{Key, key_of};
use crate::broker::model::content::Content;
use crate::broker::model::ids::TopicId;
use crate::broker::model::profile::Profile;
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
    by_topic: HashMap<Destination, TopicValues>,
    count: u64,
    bytes: u64,
    first_expiry_ms: u64,
    rests_until_ms: u64,
    expired: u64,
    dropped: u64,
}

/// One topic's values. It pins the topic.
#[derive(Debug)]
struct TopicValues {
    id: TopicId,
    profile: Arc<Profile>,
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
        let (by_topic, first_expiry_ms) = (HashMap::default(), NEVER);
        Self {
            by_topic,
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
        (id, profile): (TopicId, &Arc<Profile>),
        content: Content<'_>,
        expires_ms: u64,
        context: &mut Context,
    ) -> bool {
        let key = profile.policy.last_value.as_ref().and_then(|key| key_of(content, key));
        let Some(key) = key else { return false };
        let is_new = !self.by_topic.contains_key(&profile.destination);
        if is_new {
            let values =
                TopicValues { id, profile: profile.clone(), sole: None, keyed: HashMap::default() };
            self.by_topic.insert(profile.destination.clone(), values);
        }
        let Some(values) = self.by_topic.get_mut(&profile.destination) else { return false };
        let previous = if key.is_empty() { values.sole.take() } else { values.keyed.remove(&key) };
        self.count -= u64::from(previous.is_some());
        self.bytes -= previous.as_ref().map_or(0, Value::cost);
        if self.bytes + cost(content) > context.config.max_msg_memory / context.shard_count as u64 {
            self.dropped += 1;
            // The next sweep removes the entry, if it is empty.
            self.first_expiry_ms = 0;
            context.announce_limit(profile);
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
            values.sole = Some(value);
        } else {
            values.keyed.insert(key, value);
        }
        is_new
    }

    /// Copies of the values of the topics that match `pattern`, and are open to who asks.
    pub fn list(&self, pattern: &Pattern, is_open: impl Fn(&Profile) -> bool) -> Vec<Listed> {
        let (mut listed, mut copier) = (Vec::new(), Copier::default());
        let mut list = |values: &TopicValues| {
            if !is_open(&values.profile) {
                return;
            }
            for value in values.sole.iter().chain(values.keyed.values()) {
                let slab_bytes = SLAB_BYTES.min(256 * (listed.len() + 1));
                let message = copier.keep(value.message.content(), slab_bytes);
                listed.push(Listed { profile: values.profile.clone(), count: 1, message });
            }
        };
        match Destination::topic(pattern.as_str()) {
            Ok(topic) => self.by_topic.get(&topic).into_iter().for_each(list),
            Err(_has_wildcards) => {
                let by_topic =
                    self.by_topic.iter().filter(|(topic, _)| pattern.matches(topic.name()));
                by_topic.for_each(|(_, values)| list(values));
            }
        }
        listed
    }

    /// Returns how many values the topic had, if they pinned it.
    pub fn clear(&mut self, topic: &Destination) -> Option<u64> {
        let (values, before) = (self.by_topic.remove(topic)?, self.count);
        for value in values.sole.iter().chain(values.keyed.values()) {
            (self.count, self.bytes) = (self.count - 1, self.bytes - value.cost());
        }
        Some(before - self.count)
    }

    pub fn revise(&mut self, profile: &Arc<Profile>) {
        if let Some(values) = self.by_topic.get_mut(&profile.destination) {
            values.profile = profile.clone();
        }
    }

    pub fn timer_ms(&self) -> u64 {
        self.first_expiry_ms.max(self.rests_until_ms)
    }

    /// Drops what has expired, and returns the topics that this leaves with no value.
    pub fn sweep(&mut self, now_ms: u64) -> Vec<TopicId> {
        let Self { by_topic, count, bytes, first_expiry_ms, expired, .. } = self;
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
        by_topic.retain(|_, values| {
            values.sole.take_if(|value| !is_live(value));
            values.keyed.retain(|_, value| is_live(value));
            let is_empty = values.sole.is_none() && values.keyed.is_empty();
            emptied.extend(is_empty.then_some(values.id));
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
