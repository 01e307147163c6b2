//! Destination names, and the patterns that match them. Depends on nothing else in the crate.

mod name;
mod pattern;
#[cfg(feature = "server")]
mod tree;

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

pub use name::{
    MAX_NAME_CHARS, MONITOR_PREFIX, NameError, REDELIVERY_DELAY, UNDELIVERED, is_monitor,
    is_system, is_system_queue, is_temporary, temporary_prefix,
};
pub use pattern::Pattern;
#[cfg(feature = "server")]
pub use tree::PatternTree;

/// Seeded for each process, so that no client can choose names that collide.
static NAME_HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);

/// Queue or topic. The two are separate name spaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DestinationKind {
    /// Each message goes to one consumer, and waits while there is none.
    Queue,
    /// Each message goes to every live subscriber whose pattern matches.
    Topic,
}

impl fmt::Display for DestinationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
        })
    }
}

/// A queue or a topic, by a valid name without wildcards.
///
/// Make one for each destination and keep it: the name is checked and hashed here, once, and
/// clones share it.
#[derive(Clone)]
pub struct Destination {
    name: Arc<str>,
    /// Tells this value and its clones from every other in the process. Never 0.
    serial: u64,
    hash: u32,
    kind: DestinationKind,
}

impl Destination {
    /// The queue called `name`.
    pub fn queue(name: &str) -> Result<Self, NameError> {
        Self::new(DestinationKind::Queue, name)
    }

    /// The topic called `name`.
    pub fn topic(name: &str) -> Result<Self, NameError> {
        Self::new(DestinationKind::Topic, name)
    }

    /// The queue or topic called `name`.
    pub fn new(kind: DestinationKind, name: &str) -> Result<Self, NameError> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        name::check(name, name::Wildcards::Refused)?;
        let serial = MADE.fetch_add(1, Ordering::Relaxed) + 1;
        Ok(Self { name: name.into(), serial, hash: NAME_HASHER.hash_one(name) as u32, kind })
    }

    /// Whether this is a queue or a topic.
    #[inline]
    pub fn kind(&self) -> DestinationKind {
        self.kind
    }

    #[inline]
    pub(crate) fn serial(&self) -> u64 {
        self.serial
    }

    /// The dot-separated name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl PartialEq for Destination {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && (Arc::ptr_eq(&self.name, &other.name) || self.name == other.name)
    }
}

impl Eq for Destination {}

impl Hash for Destination {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.hash);
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({:?})", self.kind, self.name)
    }
}
