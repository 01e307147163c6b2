//! Which destinations may exist, and the properties of each. Its answers never change once built.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use super::bridges::{Bridge, Bridges, Span};
use super::entry::{Declared, Entries, Entry, Inherited, Prefetch};
use super::overlap::covers;
use super::policy::{Policies, Policy};
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::destination::{Destination, Pattern, is_system, is_system_queue, is_temporary};

const DEFAULT_QUEUE_PREFETCH: u32 = 5;
const DEFAULT_TOPIC_PREFETCH: u32 = 64;

/// Where a destination lives and how it is consumed, with inheritance and defaults applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Properties {
    pub prefetch: Prefetch,
    pub exclusive: bool,
    /// Whether rights are checked on it while authorization is on.
    pub secure: bool,
    /// Whether it is secure, or the target of a bridge whose source could be.
    pub is_confidential: bool,
    /// Whether it may cross routes.
    pub global: bool,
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
    /// Whether a matching topic could be secure.
    pub has_secure: bool,
    /// Whether every matching topic is.
    pub is_secure: bool,
}

impl SubscriptionProperties {
    /// Widens everything but the prefetch to the topics of one more entry.
    fn span(&mut self, declared: &Declared) {
        self.add_channel(declared.channel);
        self.has_secure |= declared.secure;
        self.has_limits |= declared.policy.has_limits();
        self.conflates |= declared.policy.conflates;
    }

    fn add_channel(&mut self, channel: Option<usize>) {
        if let Some(channel) = channel
            && let Err(place) = self.channels.binary_search(&channel)
        {
            self.channels.insert(place, channel);
        }
    }
}

/// The entries of queues.conf, topics.conf and bridges.conf. Clones share them. The default allows
/// only temporary and system destinations.
#[derive(Clone, Default)]
pub struct Catalog {
    queues: Arc<Entries>,
    topics: Arc<Entries>,
    pub(super) bridges: Arc<Bridges>,
    policies: Arc<Policies>,
    /// Topics whose channel is not the one that their entries give.
    pins: Arc<Pins>,
}

type Pins = HashMap<Destination, Option<usize>>;

impl Catalog {
    /// No pattern may come twice in one list.
    pub(super) fn new(queues: Vec<Entry>, topics: Vec<Entry>) -> Self {
        let mut catalog = Self::default();
        catalog.set_entries(Queue, queues);
        catalog.set_entries(Topic, topics);
        catalog
    }

    /// No pattern may come twice.
    pub(super) fn set_entries(&mut self, kind: DestinationKind, list: Vec<Entry>) {
        let entries = Arc::new(Entries::new(kind, list));
        match kind {
            Queue => self.queues = entries,
            Topic => self.topics = entries,
        }
        self.policies = Arc::default();
    }

    pub(super) fn set_bridges(&mut self, spans: Vec<Span>) {
        self.bridges = Arc::new(Bridges::new(spans));
    }

    /// Whether the entries of both give every topic the same channel. Pins do not count.
    pub fn has_same_channels(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.topics, &other.topics)
            || self.topics.channels().eq(other.topics.channels())
    }

    /// Keeps these topics on these channels, whatever their entries say. Replaces earlier pins.
    pub fn pin_channels(&mut self, pins: Arc<Pins>) {
        self.pins = pins;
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
            let mut found = properties(kind, &self.inherit(kind, name)?);
            found.channel = self.pins.get(destination).copied().unwrap_or(found.channel);
            // The broker's own destinations hold or report the messages of secure ones.
            found.is_confidential |= self.bridges.arriving(destination).any(|span| {
                let source = span.source.as_str();
                (is_system(source) && !is_temporary(source))
                    || self.entries(span.source_kind).could_be_secure(&span.source)
            });
            Some(found)
        }
    }

    /// How `destination` treats its messages. Equal policies are one allocation.
    pub fn policy(&self, destination: &Destination) -> Arc<Policy> {
        let inherited = self.inherit(destination.kind(), destination.name()).unwrap_or_default();
        let mut policy = inherited.declared.policy;
        // Its only deliveries here are the route's tries to hand a message to the owner.
        if self.owner_of(destination).is_some() {
            policy.max_redelivery = None;
        }
        self.policies.share(policy)
    }

    /// Where copies of what is sent to `source` go, in file order. Each target comes once, may
    /// exist, and is not `source` itself.
    pub fn bridges(&self, source: &Destination) -> Vec<Bridge> {
        let mut bridges = self.bridges.leaving(source);
        bridges
            .retain(|Bridge { target, .. }| self.inherit(target.kind(), target.name()).is_some());
        bridges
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
            has_secure: false,
            is_secure: false,
        };
        if pattern.is_literal() {
            let mut inherited = self.inherit(Topic, name).or(is_allowed.then(Inherited::default))?;
            if !self.pins.is_empty()
                && let Some(&pin) = Destination::topic(name).ok().and_then(|it| self.pins.get(&it))
            {
                inherited.declared.channel = pin;
            }
            found.span(&inherited.declared);
            found.is_secure = found.has_secure;
            found.prefetch = messages(inherited.declared.prefetch);
            return Some(found);
        }
        let (mut largest, mut is_default_replaced) = (None, false);
        // Monitor topics exist without an entry.
        let mut has_open = is_allowed;
        self.topics.overlaps.for_each_overlap(pattern, |entry, &place| {
            let declared = &self.topics.list[place].declared;
            has_open |= !declared.secure;
            found.is_secure |= declared.secure && covers(entry, pattern);
            is_allowed = true;
            largest = largest.max(declared.prefetch);
            is_default_replaced |= declared.prefetch.is_some() && covers(entry, pattern);
            found.span(declared);
        });
        found.is_secure |= !has_open;
        for (_, &pin) in self.pins.iter().filter(|(topic, _)| pattern.matches(topic.name())) {
            found.add_channel(pin);
        }
        // One topic with a small prefetch must not throttle a subscriber to many others.
        let least = if is_default_replaced { 1 } else { DEFAULT_TOPIC_PREFETCH };
        found.prefetch = messages(largest).max(least);
        is_allowed.then_some(found)
    }

    /// The destinations that have an entry of their own: queues, then topics, in file order.
    /// System destinations are left out, since they exist with or without one.
    pub fn static_destinations(&self) -> impl Iterator<Item = &Destination> {
        self.queues.statics.iter().chain(&self.topics.statics)
    }

    /// The other broker that `destination` lives on, if it is a routed queue.
    pub fn owner_of(&self, destination: &Destination) -> Option<&str> {
        let is_queue = destination.kind() == Queue;
        self.queues.owners.get(destination.name()).filter(|_| is_queue).map(|owner| &**owner)
    }

    /// Whether some topic that `pattern` matches may cross routes.
    pub fn could_be_global(&self, pattern: &Pattern) -> bool {
        !is_system(pattern.as_str()) && self.topics.could_be_global(pattern)
    }

    /// Patterns that cover the global topics which are confidential.
    pub fn confidential_topics(&self) -> impl Iterator<Item = &str> {
        let secure = self.topics.list.iter().filter(|entry| entry.declared.secure);
        let secure = secure.map(|entry| &entry.pattern).filter(|it| self.could_be_global(it));
        let targets = self.bridges.spans.iter().map(|span| &span.target).filter(|target| {
            target.kind() == Topic
                && self.resolve(target).is_some_and(|it| it.global && it.is_confidential)
        });
        secure.map(Pattern::as_str).chain(targets.map(Destination::name))
    }

    /// The entries that have `import` with `transport`, in file order.
    pub fn imported(&self, kind: DestinationKind, transport: &str) -> Vec<Pattern> {
        let entries = self.entries(kind).list.iter();
        let importing = entries.filter(|entry| entry.declared.imports.contains(transport));
        importing.map(|entry| entry.pattern.clone()).collect()
    }

    /// The entries that have `export` with `transport`, in file order.
    pub fn exported(&self, transport: &str) -> Vec<Pattern> {
        let exporting =
            self.topics.list.iter().filter(|it| it.declared.exports.contains(transport));
        exporting.map(|entry| entry.pattern.clone()).collect()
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
            Queue => has_entry(&self.queues),
            Topic => self.resolve_subscription(pattern).is_some(),
        }
    }

    fn inherit(&self, kind: DestinationKind, name: &str) -> Option<Inherited> {
        self.entries(kind).inherit(name)
    }

    pub(super) fn entries(&self, kind: DestinationKind) -> &Entries {
        match kind {
            Queue => &self.queues,
            Topic => &self.topics,
        }
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statics = self.static_destinations().count();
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
        secure: declared.secure,
        is_confidential: declared.secure,
        global: declared.global,
        channel: declared.channel,
        store: declared.store.unwrap_or(super::NONFAILSAFE_STORE),
        is_static: inherited.has_own_entry,
    }
}
