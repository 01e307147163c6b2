//! One line of queues.conf or topics.conf, and how the lines that match a name add up.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::overlap::{OverlapIndex, covers};
use super::policy::DeclaredPolicy;
use crate::destination::{Destination, DestinationKind, Pattern, PatternTree, is_system};

/// How many messages a consumer may hold unread. Ordered from the fewest to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prefetch {
    /// `prefetch=none`: each receive fetches one message. Only on queues.
    OnDemand,
    /// At least 1.
    Messages(u32),
}

/// The properties that one entry sets itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Declared {
    pub prefetch: Option<Prefetch>,
    pub exclusive: bool,
    pub secure: bool,
    pub global: bool,
    /// The other broker that a queue lives on.
    pub owner: Option<Arc<str>>,
    /// The names of transports. Those of all matching entries add up.
    pub imports: BTreeSet<Arc<str>>,
    pub exports: BTreeSet<Arc<str>>,
    pub channel: Option<usize>,
    pub store: Option<u16>,
    pub policy: DeclaredPolicy,
}

impl Declared {
    /// What two wildcard entries hand down together. Their channels and stores never differ:
    /// loading refuses that.
    pub fn beside(&self, other: &Self) -> Self {
        Self {
            prefetch: self.prefetch.max(other.prefetch),
            policy: self.policy.beside(&other.policy),
            ..self.over(other)
        }
    }

    /// A destination's own values over those that it inherits.
    pub fn over(&self, inherited: &Self) -> Self {
        Self {
            prefetch: self.prefetch.or(inherited.prefetch),
            exclusive: self.exclusive || inherited.exclusive,
            secure: self.secure || inherited.secure,
            global: self.global || inherited.global,
            owner: self.owner.clone(),
            imports: &self.imports | &inherited.imports,
            exports: &self.exports | &inherited.exports,
            channel: self.channel.or(inherited.channel),
            store: self.store.or(inherited.store),
            policy: self.policy.over(&inherited.policy),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub pattern: Pattern,
    pub declared: Declared,
    /// Properties that have no effect, kept for listings.
    pub inert: Vec<(&'static str, Option<String>)>,
}

impl Entry {
    /// The entry `>`, which allows every name.
    pub fn any() -> Self {
        let pattern = Pattern::new(">").expect("the pattern is valid");
        Self { pattern, declared: Declared::default(), inert: Vec::new() }
    }
}

/// The entries of one file, filed by pattern.
#[derive(Default)]
pub(super) struct Entries {
    pub list: Vec<Entry>,
    /// A place in `list`, and whether that entry is a plain name.
    tree: PatternTree<(usize, bool)>,
    /// Places in `list`.
    pub overlaps: OverlapIndex<usize>,
    /// The entries with `secure`.
    secure: OverlapIndex<()>,
    /// Those with `global`.
    global: OverlapIndex<()>,
    /// Of the routed queues, by name.
    pub owners: HashMap<Box<str>, Arc<str>>,
    /// The plain names that are not the broker's own.
    pub statics: Vec<Destination>,
}

/// What the entries that match a name declare together.
#[derive(Default)]
pub(super) struct Inherited {
    pub declared: Declared,
    pub has_own_entry: bool,
}

impl Entries {
    /// No pattern may come twice.
    pub fn new(kind: DestinationKind, list: Vec<Entry>) -> Self {
        let mut tree = PatternTree::default();
        for (place, Entry { pattern, .. }) in list.iter().enumerate() {
            tree.insert(pattern, (place, pattern.is_literal()));
        }
        let names = list.iter().map(|entry| entry.pattern.as_str()).filter(|name| !is_system(name));
        let secure = list.iter().filter(|entry| entry.declared.secure);
        let global = list.iter().filter(|entry| entry.declared.global);
        Self {
            tree,
            global: global.map(|entry| (entry.pattern.clone(), ())).collect(),
            overlaps: list.iter().map(|entry| entry.pattern.clone()).zip(0..).collect(),
            secure: secure.map(|entry| (entry.pattern.clone(), ())).collect(),
            owners: list
                .iter()
                .filter_map(|it| Some((it.pattern.as_str().into(), it.declared.owner.clone()?)))
                .collect(),
            statics: names.filter_map(|name| Destination::new(kind, name).ok()).collect(),
            list,
        }
    }

    /// The entry that is spelled just as `pattern` is.
    pub fn find(&self, pattern: &Pattern) -> Option<&Entry> {
        self.covering(pattern).into_iter().find(|entry| entry.pattern == *pattern)
    }

    /// The entries that match every name that `pattern` matches. One may come twice.
    pub fn covering(&self, pattern: &Pattern) -> Vec<&Entry> {
        let mut found = Vec::new();
        self.tree.for_each_match(pattern.as_str(), |&(place, _)| found.push(&self.list[place]));
        found.retain(|entry| covers(&entry.pattern, pattern));
        found
    }

    /// Whether some name that `pattern` matches is secure.
    pub fn could_be_secure(&self, pattern: &Pattern) -> bool {
        let mut is_found = false;
        self.secure.for_each_overlap(pattern, |_, ()| is_found = true);
        is_found
    }

    /// Whether some name that `pattern` matches is global.
    pub fn could_be_global(&self, pattern: &Pattern) -> bool {
        let mut is_found = false;
        self.global.for_each_overlap(pattern, |_, ()| is_found = true);
        is_found
    }

    /// The entries that set a channel.
    pub fn channels(&self) -> impl Iterator<Item = (&Pattern, usize)> {
        self.list.iter().filter_map(|entry| Some((&entry.pattern, entry.declared.channel?)))
    }

    /// `None` if no entry matches `name`.
    pub fn inherit(&self, name: &str) -> Option<Inherited> {
        let (mut own, mut handed_down) = (None, None::<Declared>);
        self.tree.for_each_match(name, |&(place, is_literal)| {
            let declared = &self.list[place].declared;
            if is_literal {
                own = Some(declared);
            } else {
                handed_down = Some(declared.beside(&handed_down.take().unwrap_or_default()));
            }
        });
        let declared = match own {
            Some(own) => own.over(&handed_down.unwrap_or_default()),
            None => handed_down?,
        };
        Some(Inherited { declared, has_own_entry: own.is_some() })
    }
}
