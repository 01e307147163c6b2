//! Which destinations may exist, and the properties of each. Its answers never change once built.

use std::fmt;
use std::sync::Arc;

use super::bridges::{Bridge, Bridges, Span};
use super::entry::{Declared, Entries, Entry, Inherited, Prefetch};
use super::overlap::OverlapIndex;
use super::policy::{Policies, Policy};
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::destination::{
    Destination, Pattern, is_monitor, is_system, is_system_queue, is_temporary,
};

const DEFAULT_QUEUE_PREFETCH: u32 = 5;
const DEFAULT_TOPIC_PREFETCH: u32 = 64;

/// Where a destination lives and how it is consumed, with inheritance and defaults applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Properties {
    pub prefetch: Prefetch,
    pub exclusive: bool,
    /// An index into [`Config::channels`](super::Config::channels).
    pub channel: Option<usize>,
    /// An index into [`Config::stores`](super::Config::stores).
    pub store: u16,
    /// Whether it exists even while unused: it has an entry of its own, or is a system queue.
    pub is_static: bool,
}

/// The properties of a subscription, which may span many topics.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubscriptionProperties {
    pub prefetch: u32,
    /// Every channel that a matching topic could be on, ascending.
    pub channels: Vec<usize>,
    /// Whether a matching topic could have `maxbytes`, `maxmsgs` or `flowControl` in effect.
    pub has_limits: bool,
    /// Whether a matching topic has `conflate`.
    pub conflates: bool,
    /// Whether a matching topic has `lastValue`.
    pub keeps_last_values: bool,
}

impl SubscriptionProperties {
    /// Widens everything but the prefetch to the topics of one more entry.
    fn span(&mut self, declared: &Declared) {
        if let Some(channel) = declared.channel
            && let Err(place) = self.channels.binary_search(&channel)
        {
            self.channels.insert(place, channel);
        }
        self.has_limits |= declared.policy.has_limits();
        self.conflates |= declared.policy.conflates;
        self.keeps_last_values |= declared.policy.last_value.is_some();
    }
}

/// The entries of queues.conf, topics.conf and bridges.conf. Clones share them. The default allows
/// only temporary and system destinations.
#[derive(Clone, Default)]
pub struct Catalog {
    indexes: Arc<Indexes>,
    bridges: Arc<Bridges>,
}

#[derive(Default)]
struct Indexes {
    queues: Entries,
    topics: Entries,
    /// Places in the list of `topics`.
    topic_overlaps: OverlapIndex<usize>,
    statics: Vec<Destination>,
    policies: Policies,
}

impl Catalog {
    /// No pattern may come twice in one list.
    pub(super) fn new(queues: Vec<Entry>, topics: Vec<Entry>) -> Self {
        let statics = [(Queue, &queues), (Topic, &topics)]
            .into_iter()
            .flat_map(|(kind, list)| list.iter().map(move |entry| (kind, entry.pattern.as_str())))
            .filter(|(_, name)| !is_system(name))
            .filter_map(|(kind, name)| Destination::new(kind, name).ok())
            .collect();
        let indexes = Indexes {
            statics,
            topic_overlaps: topics.iter().map(|entry| entry.pattern.clone()).zip(0..).collect(),
            queues: Entries::new(queues),
            topics: Entries::new(topics),
            policies: Policies::default(),
        };
        Self { indexes: Arc::new(indexes), bridges: Arc::default() }
    }

    pub(super) fn set_bridges(&mut self, spans: Vec<Span>) {
        self.bridges = Arc::new(Bridges::new(spans));
    }

    /// The properties of `destination`, or `None` if it may not exist. Temporary destinations and
    /// the two system queues always may. A monitor topic gives `None`, since no client sends to it.
    pub fn resolve(&self, destination: &Destination) -> Option<Properties> {
        let (kind, name) = (destination.kind(), destination.name());
        if kind == Queue && is_system_queue(name) {
            let inherited = self.inherit(kind, name).unwrap_or_default();
            Some(Properties { is_static: true, ..properties(kind, &inherited) })
        } else if is_temporary(name) {
            Some(properties(kind, &self.inherit(kind, name).unwrap_or_default()))
        } else if is_system(name) {
            None
        } else {
            Some(properties(kind, &self.inherit(kind, name)?))
        }
    }

    /// The properties of a monitor topic, for the broker's own sends. `None` for any other name.
    pub fn resolve_monitor(&self, topic: &Destination) -> Option<Properties> {
        (topic.kind() == Topic && is_monitor(topic.name())).then(|| {
            let inherited = self.inherit(Topic, topic.name()).unwrap_or_default();
            Properties { is_static: false, ..properties(Topic, &inherited) }
        })
    }

    /// How `destination` treats its messages. Equal policies are one allocation.
    pub fn policy(&self, destination: &Destination) -> Arc<Policy> {
        let inherited = self.inherit(destination.kind(), destination.name()).unwrap_or_default();
        self.indexes.policies.share(inherited.declared.policy)
    }

    /// Where copies of what is sent to `source` go, in file order. Each target comes once, may
    /// exist, and is not `source` itself.
    pub fn bridges(&self, source: &Destination) -> Vec<Bridge> {
        self.bridges.leaving(source)
    }

    /// The properties of a subscription to the topics that match `pattern`, or `None` if no such
    /// topic may exist. With wildcards, it takes the largest prefetch of the entries that it
    /// overlaps, and costs a visit to each of them. A temporary topic has to be named in full.
    pub fn resolve_subscription(&self, pattern: &Pattern) -> Option<SubscriptionProperties> {
        let messages = |prefetch| match prefetch {
            Some(Prefetch::Messages(count)) => count,
            Some(Prefetch::OnDemand) | None => DEFAULT_TOPIC_PREFETCH,
        };
        let name = pattern.as_str();
        let mut is_allowed =
            pattern.reaches_monitor_topics() || (is_temporary(name) && pattern.is_literal());
        if is_system(name) && !is_allowed {
            return None;
        }
        let mut found = SubscriptionProperties {
            prefetch: DEFAULT_TOPIC_PREFETCH,
            channels: Vec::new(),
            has_limits: false,
            conflates: false,
            keeps_last_values: false,
        };
        if pattern.is_literal() {
            let inherited = self.inherit(Topic, name).or(is_allowed.then(Inherited::default))?;
            found.span(&inherited.declared);
            found.prefetch = messages(inherited.declared.prefetch);
            return Some(found);
        }
        let (mut largest, mut is_default_replaced) = (None, false);
        self.indexes.topic_overlaps.for_each_overlap(pattern, |entry, &place| {
            let declared = &self.indexes.topics.list[place].declared;
            is_allowed = true;
            largest = largest.max(declared.prefetch);
            is_default_replaced |= declared.prefetch.is_some() && covers(entry, pattern);
            found.span(declared);
        });
        // One topic with a small prefetch must not throttle a subscriber to many others.
        let least = if is_default_replaced { 1 } else { DEFAULT_TOPIC_PREFETCH };
        found.prefetch = messages(largest).max(least);
        is_allowed.then_some(found)
    }

    /// The destinations that have an entry of their own: queues, then topics, in file order.
    /// System destinations are left out, since they exist with or without one.
    pub fn static_destinations(&self) -> impl Iterator<Item = &Destination> {
        self.indexes.statics.iter()
    }

    /// Whether some destination that matches `pattern` may exist.
    pub(super) fn allows_some(&self, kind: DestinationKind, pattern: &Pattern) -> bool {
        let name = pattern.as_str();
        let has_entry = |entries: &Entries| match pattern.is_literal() {
            true => entries.inherit(name).is_some(),
            false => entries.list.iter().any(|entry| entry.pattern.overlaps(pattern)),
        };
        match kind {
            _ if is_temporary(name) => true,
            Queue if is_system(name) => pattern.reaches_system_queues(),
            Queue => has_entry(&self.indexes.queues),
            Topic => self.resolve_subscription(pattern).is_some(),
        }
    }

    fn inherit(&self, kind: DestinationKind, name: &str) -> Option<Inherited> {
        match kind {
            Queue => self.indexes.queues.inherit(name),
            Topic => self.indexes.topics.inherit(name),
        }
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statics = self.indexes.statics.len();
        f.debug_struct("Catalog").field("statics", &statics).finish_non_exhaustive()
    }
}

fn properties(kind: DestinationKind, inherited: &Inherited) -> Properties {
    let default_prefetch = match kind {
        Queue => DEFAULT_QUEUE_PREFETCH,
        Topic => DEFAULT_TOPIC_PREFETCH,
    };
    let declared = &inherited.declared;
    Properties {
        prefetch: declared.prefetch.unwrap_or(Prefetch::Messages(default_prefetch)),
        exclusive: declared.exclusive,
        channel: declared.channel,
        store: declared.store.unwrap_or(super::NONFAILSAFE_STORE),
        is_static: inherited.has_own_entry,
    }
}

/// Whether `outer` matches every name that `inner` matches, given that the two overlap.
fn covers(outer: &Pattern, inner: &Pattern) -> bool {
    let mut pairs = outer.as_str().split('.').zip(inner.as_str().split('.'));
    pairs.all(|(outer, inner)| outer == ">" || outer == inner || (outer == "*" && inner != ">"))
}
