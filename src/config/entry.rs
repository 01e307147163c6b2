//! One line of queues.conf or topics.conf, and how the lines that match a name add up.

use super::policy::DeclaredPolicy;
use crate::destination::{Pattern, PatternTree};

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
    pub channel: Option<usize>,
    pub store: Option<u16>,
    pub policy: DeclaredPolicy,
}

impl Declared {
    /// What two wildcard entries hand down together. Their channels and stores never differ:
    /// loading refuses that.
    fn beside(&self, other: &Self) -> Self {
        Self {
            prefetch: self.prefetch.max(other.prefetch),
            policy: self.policy.beside(&other.policy),
            ..self.over(other)
        }
    }

    /// A destination's own values over those that it inherits.
    fn over(&self, inherited: &Self) -> Self {
        Self {
            prefetch: self.prefetch.or(inherited.prefetch),
            exclusive: self.exclusive || inherited.exclusive,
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
}

impl Entry {
    /// The entry `>`, which allows every name.
    pub fn any() -> Self {
        let pattern = Pattern::new(">").expect("the pattern is valid");
        Self { pattern, declared: Declared::default() }
    }
}

/// The entries of one file, filed by pattern.
#[derive(Default)]
pub(super) struct Entries {
    pub list: Vec<Entry>,
    /// A place in `list`, and whether that entry is a plain name.
    tree: PatternTree<(usize, bool)>,
}

/// What the entries that match a name declare together.
#[derive(Default)]
pub(super) struct Inherited {
    pub declared: Declared,
    pub has_own_entry: bool,
}

impl Entries {
    /// No pattern may come twice.
    pub fn new(list: Vec<Entry>) -> Self {
        let mut tree = PatternTree::default();
        for (place, Entry { pattern, .. }) in list.iter().enumerate() {
            tree.insert(pattern, (place, pattern.is_literal()));
        }
        Self { list, tree }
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
