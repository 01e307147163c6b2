//! Which destinations may exist, and the properties that each inherits. Immutable once built.

use std::fmt;
use std::sync::Arc;

use super::overlap::OverlapIndex;
use crate::destination::{Destination, DestinationKind, Pattern, PatternTree, is_system};

const DEFAULT_QUEUE_PREFETCH: u32 = 5;
const DEFAULT_TOPIC_PREFETCH: u32 = 64;

/// How many messages a consumer may hold unread. Ordered from the fewest to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prefetch {
    /// `prefetch=none`: each receive fetches one message. Only on queues.
    OnDemand,
    /// At least 1.
    Messages(u32),
}

/// The properties of one destination, with inheritance and defaults applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Properties {
    pub prefetch: Prefetch,
    pub exclusive: bool,
    /// An index into [`Config::channels`](super::Config::channels).
    pub channel: Option<usize>,
    /// An index into [`Config::stores`](super::Config::stores).
    pub store: u16,
    /// Whether the destination has an entry of its own, and so exists even while unused.
    pub is_static: bool,
}

/// The properties of a subscription, which may span many topics.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubscriptionProperties {
    pub prefetch: u32,
    /// Every channel that a matching topic could be on, ascending.
    pub channels: Vec<usize>,
}

/// The properties that one entry sets itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Declared {
    pub prefetch: Option<Prefetch>,
    pub exclusive: bool,
    pub channel: Option<usize>,
    pub store: Option<u16>,
}

impl Declared {
    /// What two wildcard entries hand down together. Their channels and stores never differ:
    /// loading refuses that.
    fn beside(self, other: Self) -> Self {
        Self { prefetch: self.prefetch.max(other.prefetch), ..self.over(other) }
    }

    /// A destination's own values over those that it inherits.
    fn over(self, inherited: Self) -> Self {
        Self {
            prefetch: self.prefetch.or(inherited.prefetch),
            exclusive: self.exclusive || inherited.exclusive,
            channel: self.channel.or(inherited.channel),
            store: self.store.or(inherited.store),
        }
    }
}

/// One line of queues.conf or topics.conf.
#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub pattern: Pattern,
    pub declared: Declared,
}

impl Entry {
    /// The entry `>`, which allows every name.
    pub fn any() -> Self {
        let pattern = Pattern::new(">").expect("the pattern is valid");
        Self { pattern, declared: Declared::default() }
    }
}

/// The entries of queues.conf and topics.conf. Clones share them. The default allows nothing.
#[derive(Clone, Default)]
pub struct Catalog(Arc<Indexes>);

#[derive(Default)]
struct Indexes {
    queues: PatternTree<Filed>,
    topics: PatternTree<Filed>,
    topic_overlaps: OverlapIndex<Declared>,
    statics: Vec<Destination>,
}

struct Filed {
    declared: Declared,
    is_literal: bool,
}

impl Catalog {
    /// No pattern may come twice in one list.
    pub(super) fn new(queues: Vec<Entry>, topics: Vec<Entry>) -> Self {
        let mut statics = Vec::new();
        let mut file = |kind, entries: &[Entry]| {
            let mut tree = PatternTree::default();
            for Entry { pattern, declared } in entries {
                tree.insert(
                    pattern,
                    Filed { declared: *declared, is_literal: pattern.is_literal() },
                );
                statics.extend(Destination::new(kind, pattern.as_str()).ok());
            }
            tree
        };
        Self(Arc::new(Indexes {
            queues: file(DestinationKind::Queue, &queues),
            topics: file(DestinationKind::Topic, &topics),
            topic_overlaps: topics
                .into_iter()
                .map(|entry| (entry.pattern, entry.declared))
                .collect(),
            statics,
        }))
    }

    /// The properties of `destination`, or `None` if it may not exist: it has no entry and is
    /// under no wildcard entry, or its name is the system's.
    pub fn resolve(&self, destination: &Destination) -> Option<Properties> {
        let (tree, default_prefetch) = match destination.kind() {
            DestinationKind::Queue => (&self.0.queues, DEFAULT_QUEUE_PREFETCH),
            DestinationKind::Topic => (&self.0.topics, DEFAULT_TOPIC_PREFETCH),
        };
        let (declared, is_static) = inherit(tree, destination.name())?;
        Some(Properties {
            prefetch: declared.prefetch.unwrap_or(Prefetch::Messages(default_prefetch)),
            exclusive: declared.exclusive,
            channel: declared.channel,
            store: declared.store.unwrap_or(super::NONFAILSAFE_STORE),
            is_static,
        })
    }

    /// The properties of a subscription to the topics that match `pattern`, or `None` if no such
    /// topic may exist. With wildcards, it takes the largest prefetch of the entries that it
    /// overlaps, and costs a visit to each of them.
    pub fn resolve_subscription(&self, pattern: &Pattern) -> Option<SubscriptionProperties> {
        let messages = |prefetch| match prefetch {
            Some(Prefetch::Messages(count)) => count,
            Some(Prefetch::OnDemand) | None => DEFAULT_TOPIC_PREFETCH,
        };
        if pattern.is_literal() {
            let (declared, _) = inherit(&self.0.topics, pattern.as_str())?;
            let channels = declared.channel.into_iter().collect();
            return Some(SubscriptionProperties {
                prefetch: messages(declared.prefetch),
                channels,
            });
        }
        let (mut is_allowed, mut is_default_replaced) = (false, false);
        let (mut largest, mut channels) = (None, Vec::new());
        self.0.topic_overlaps.for_each_overlap(pattern, |entry, declared| {
            is_allowed = true;
            largest = largest.max(declared.prefetch);
            is_default_replaced |= declared.prefetch.is_some() && covers(entry, pattern);
            if let Some(channel) = declared.channel
                && let Err(place) = channels.binary_search(&channel)
            {
                channels.insert(place, channel);
            }
        });
        // One topic with a small prefetch must not throttle a subscriber to many others.
        let least = if is_default_replaced { 1 } else { DEFAULT_TOPIC_PREFETCH };
        is_allowed
            .then(|| SubscriptionProperties { prefetch: messages(largest).max(least), channels })
    }

    /// The destinations that have an entry of their own: queues, then topics, in file order.
    pub fn statics(&self) -> impl Iterator<Item = &Destination> {
        self.0.statics.iter()
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("statics", &self.0.statics.len()).finish_non_exhaustive()
    }
}

/// What the entries that match `name` declare together, and whether one of them is its own.
fn inherit(tree: &PatternTree<Filed>, name: &str) -> Option<(Declared, bool)> {
    if is_system(name) {
        return None;
    }
    let (mut own, mut inherited) = (None, None::<Declared>);
    tree.for_each_match(name, |filed| {
        if filed.is_literal {
            own = Some(filed.declared);
        } else {
            inherited = Some(filed.declared.beside(inherited.unwrap_or_default()));
        }
    });
    own.or(inherited).map(|declared| (declared.over(inherited.unwrap_or_default()), own.is_some()))
}

/// Whether `outer` matches every name that `inner` matches, given that the two overlap.
fn covers(outer: &Pattern, inner: &Pattern) -> bool {
    let mut pairs = outer.as_str().split('.').zip(inner.as_str().split('.'));
    pairs.all(|(outer, inner)| outer == ">" || outer == inner || (outer == "*" && inner != ">"))
}
