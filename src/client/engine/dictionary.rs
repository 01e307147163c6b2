//! Which consumers want which of a channel's topics, and from which message on.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};

use smallvec::SmallVec;

use super::consumers::Consumers;
use crate::destination::Destination;
use crate::multicast::StreamEvent;

#[derive(Debug)]
pub struct Dictionary {
    channel: u32,
    /// Each consumer's first sequence number.
    listeners: BTreeMap<u32, u64>,
    topics: HashMap<u32, Topic, BuildHasherDefault<AliasHasher>>,
}

/// Keeps consecutive aliases in consecutive buckets. Scattered, thousands of topics miss the CPU's
/// cache on every message. The table picks a bucket by the low bits, and tells keys apart by the top.
#[derive(Debug, Default)]
struct AliasHasher(u64);

impl Hasher for AliasHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32((self.0 as u32) << 8 | u32::from(byte)));
    }

    #[inline]
    fn write_u32(&mut self, alias: u32) {
        self.0 = u64::from(alias) | u64::from(alias.wrapping_mul(0x9e37_79b9)) << 32;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Debug)]
struct Topic {
    stops: SmallVec<[Stop; 1]>,
    destination: Box<Destination>,
}

#[derive(Debug, Clone, Copy)]
struct Stop {
    consumer: u32,
    /// What that consumer calls the topic.
    alias: u32,
    first_sequence: u64,
}

impl Dictionary {
    pub fn new(channel: u32) -> Self {
        Self { channel, listeners: BTreeMap::new(), topics: HashMap::default() }
    }

    pub fn has(&self, consumer: u32) -> bool {
        self.listeners.contains_key(&consumer)
    }

    pub fn is_empty(&self) -> bool {
        self.listeners.is_empty()
    }

    pub fn add(&mut self, consumer: u32, first_sequence: u64, consumers: &mut Consumers) {
        self.listeners.insert(consumer, first_sequence);
        self.topics.values_mut().for_each(|topic| topic.offer(consumer, first_sequence, consumers));
    }

    pub fn remove(&mut self, consumer: u32) {
        if self.listeners.remove(&consumer).is_some() {
            for topic in self.topics.values_mut() {
                topic.stops.retain(|stop| stop.consumer != consumer);
            }
        }
    }

    /// Keeps the messages before `sequence` from `consumer`.
    pub fn skip_to(&mut self, consumer: u32, sequence: u64) {
        if let Some(first) = self.listeners.get_mut(&consumer).filter(|first| **first < sequence) {
            *first = sequence;
            let stops = self.topics.values_mut().flat_map(|topic| &mut topic.stops);
            stops
                .filter(|stop| stop.consumer == consumer)
                .for_each(|stop| stop.first_sequence = sequence);
        }
    }

    /// Frees the consumers' aliases, and returns each one's first sequence number.
    pub fn close(self, consumers: &mut Consumers) -> BTreeMap<u32, u64> {
        self.topics.into_values().for_each(|topic| topic.forget(consumers));
        self.listeners
    }

    #[inline(always)]
    pub fn handle(&mut self, event: StreamEvent<'_>, consumers: &mut Consumers) {
        let StreamEvent::Message { alias, sequence, bytes } = event else {
            return self.handle_rare(event, consumers);
        };
        let Some(topic) = self.topics.get(&alias) else { return };
        for stop in topic.stops.iter().filter(|stop| sequence >= stop.first_sequence) {
            if let Some(consumer) = consumers.get(stop.consumer) {
                consumer.listener.push(self.channel, sequence, stop.alias, bytes);
            }
        }
    }

    #[cold]
    fn handle_rare(&mut self, event: StreamEvent<'_>, consumers: &mut Consumers) {
        match event {
            StreamEvent::Name { alias, name } if !self.topics.contains_key(&alias) => {
                let Ok(destination) = Destination::topic(name) else { return };
                let mut topic = Topic { stops: SmallVec::new(), destination: destination.into() };
                self.listeners
                    .iter()
                    .for_each(|(&consumer, &first)| topic.offer(consumer, first, consumers));
                self.topics.insert(alias, topic);
            }
            StreamEvent::Forget { alias } => {
                self.topics.remove(&alias).into_iter().for_each(|topic| topic.forget(consumers))
            }
            StreamEvent::Gap { first_sequence, messages } => {
                let end = first_sequence.saturating_add(messages);
                for (&consumer, &first) in &self.listeners {
                    if let Some(consumer) = consumers.get(consumer) {
                        consumer.listener.miss(self.channel, first.max(first_sequence)..end);
                    }
                }
            }
            StreamEvent::Name { .. } | StreamEvent::Message { .. } => {}
        }
    }
}

impl Topic {
    /// Adds `consumer` to the topic's stops if its pattern matches.
    fn offer(&mut self, consumer: u32, first_sequence: u64, consumers: &mut Consumers) {
        if let Some(offered) = consumers.get(consumer)
            && offered.subscription.pattern.matches(self.destination.name())
        {
            let alias = offered.listener.name_topic(&self.destination);
            self.stops.push(Stop { consumer, alias, first_sequence });
        }
    }

    fn forget(self, consumers: &mut Consumers) {
        for stop in self.stops {
            if let Some(consumer) = consumers.get(stop.consumer) {
                consumer.listener.forget_topic(stop.alias);
            }
        }
    }
}
