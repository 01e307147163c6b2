//! The subscriptions that could match this shard's topics.

use std::sync::Arc;

use foldhash::HashMap;

use crate::broker::identity::mark_for;
use crate::broker::ids::{ConsumerId, TopicId};
use crate::broker::traits::Filter;
use crate::destination::{Pattern, PatternTree};
use crate::store::Definition;

#[derive(Debug, Default)]
pub struct Audience {
    /// Grows with each change that could concern any topic, and so outdates every topic's match.
    pub generation: u64,
    /// How many subscriptions there have been.
    pub serial: u64,
    subscriptions: HashMap<ConsumerId, Subscription>,
    /// Each with the mark of the publisher that it leaves out.
    tree: PatternTree<(ConsumerId, Option<u64>)>,
    collectors: HashMap<u64, Arc<Collector>>,
    collector_tree: PatternTree<u64>,
}

#[derive(Debug)]
pub struct Subscription {
    pub pattern: Pattern,
    pub filter: Option<Arc<Filter>>,
    /// The topic that a pattern with no wildcard names, and keeps in existence.
    pub topic: Option<TopicId>,
    /// The audience's serial before it came.
    pub serial: u64,
}

/// A durable or shared subscription.
#[derive(Debug)]
pub struct Collector {
    pub id: u64,
    pub filter: Option<Arc<Filter>>,
    pub is_transient: bool,
    pattern: Pattern,
}

impl Subscription {
    fn excluded(&self) -> Option<u64> {
        self.filter.as_ref()?.excluded
    }
}

impl Audience {
    pub fn get(&self, consumer: ConsumerId) -> Option<&Subscription> {
        self.subscriptions.get(&consumer)
    }

    pub fn insert(&mut self, consumer: ConsumerId, subscription: Subscription) {
        self.serial += 1;
        self.tree.insert(&subscription.pattern, (consumer, subscription.excluded()));
        self.subscriptions.insert(consumer, subscription);
    }

    pub fn remove(&mut self, consumer: ConsumerId) -> Option<Subscription> {
        let subscription = self.subscriptions.remove(&consumer)?;
        self.tree.remove(&subscription.pattern, &(consumer, subscription.excluded()));
        Some(subscription)
    }

    pub fn has_collector(&self, id: u64) -> bool {
        self.collectors.contains_key(&id)
    }

    /// Notes that a subscription collects as `definition` says, or with none, has gone.
    pub fn set_collector(&mut self, id: u64, definition: Option<&Definition>) {
        if let Some(previous) = self.collectors.remove(&id) {
            self.collector_tree.remove(&previous.pattern, &id);
        }
        if let Some(Definition { name, pattern, selector, no_local, .. }) = definition {
            let filter = Filter::new(selector.clone(), no_local.then(|| mark_for(&name.client_id)));
            let (is_transient, pattern) = (name.is_transient, pattern.clone());
            self.collector_tree.insert(&pattern, id);
            self.collectors.insert(id, Collector { id, filter, is_transient, pattern }.into());
        }
        self.generation += 1;
    }

    /// Visits each subscriber to `topic`, with the mark of the publisher that it leaves out.
    pub fn for_each_subscriber(&self, topic: &str, mut visit: impl FnMut(ConsumerId, Option<u64>)) {
        self.tree.for_each_match(topic, |&(consumer, excluded)| visit(consumer, excluded));
    }

    pub fn collectors(&self, topic: &str) -> Vec<Arc<Collector>> {
        let mut collectors = Vec::new();
        self.collector_tree
            .for_each_match(topic, |id| collectors.push(self.collectors[id].clone()));
        collectors
    }
}
