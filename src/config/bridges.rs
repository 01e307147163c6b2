//! Bridges: which targets get a copy of what is sent to a source.

use std::sync::Arc;

use foldhash::HashMap;

use crate::destination::{Destination, DestinationKind, Pattern, PatternTree};
use crate::message::envelope::Envelope;
use crate::selector::Selector;

/// The way from one source to one target, however many lines of bridges.conf ask for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Bridge {
    pub target: Destination,
    /// One of these has to match. `None` carries everything.
    selectors: Option<Arc<[Selector]>>,
}

impl Bridge {
    /// Whether the target gets a copy of `message`.
    pub fn carries(&self, message: &Envelope<'_>) -> bool {
        let Some(selectors) = &self.selectors else { return true };
        selectors.iter().any(|selector| selector.matches(message, 1))
    }
}

/// One target line of bridges.conf, with the source of its section.
pub(super) struct Span {
    pub source_kind: DestinationKind,
    pub source: Pattern,
    pub target: Destination,
    pub selector: Option<Selector>,
}

/// The lines of bridges.conf, filed by source.
#[derive(Default)]
pub(super) struct Bridges {
    pub spans: Vec<Span>,
    /// Places in `spans`.
    from_queues: PatternTree<usize>,
    from_topics: PatternTree<usize>,
    by_target: HashMap<Destination, Vec<usize>>,
}

impl Bridges {
    pub fn new(spans: Vec<Span>) -> Self {
        let (mut from_queues, mut from_topics) = (PatternTree::default(), PatternTree::default());
        let mut by_target: HashMap<_, Vec<_>> = HashMap::default();
        for (place, span) in spans.iter().enumerate() {
            by_target.entry(span.target.clone()).or_default().push(place);
            match span.source_kind {
                DestinationKind::Queue => from_queues.insert(&span.source, place),
                DestinationKind::Topic => from_topics.insert(&span.source, place),
            }
        }
        Self { spans, from_queues, from_topics, by_target }
    }

    pub fn arriving(&self, target: &Destination) -> impl Iterator<Item = &Span> {
        self.by_target.get(target).into_iter().flatten().map(|&place| &self.spans[place])
    }

    pub fn leaving(&self, source: &Destination) -> Vec<Bridge> {
        let tree = match source.kind() {
            DestinationKind::Queue => &self.from_queues,
            DestinationKind::Topic => &self.from_topics,
        };
        let mut by_target: HashMap<&Destination, Vec<usize>> = HashMap::default();
        tree.for_each_match(source.name(), |&place| {
            by_target.entry(&self.spans[place].target).or_default().push(place);
        });
        // A pattern may match its own target, which already has what is sent to it.
        by_target.remove(source);
        let mut targets = Vec::from_iter(by_target);
        targets.sort_by_cached_key(|(_, places)| places.iter().min().copied());
        let bridge = |(target, places): (&Destination, Vec<usize>)| Bridge {
            target: target.clone(),
            selectors: places.iter().map(|&place| self.spans[place].selector.clone()).collect(),
        };
        targets.into_iter().map(bridge).collect()
    }
}
