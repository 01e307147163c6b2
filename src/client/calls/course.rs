//! Where a consumer stands in its browsing or its snapshots, as far as the application has read.

use crate::client::engine::Origin;
use crate::client::{Event, Subscription};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// It neither browses nor takes snapshots.
    Plain,
    Browsing,
    Browsed,
    /// A snapshot has been asked for. One is open at a time, so a gap in it waits for its end.
    InSnapshot {
        has_gap: bool,
    },
    /// It has a snapshot, and all that came after it.
    Current,
    /// It has missed something, and must ask for a snapshot.
    Stale,
}

impl Course {
    const NEW_SNAPSHOT: Self = Self::InSnapshot { has_gap: false };

    pub fn of(subscription: &Subscription) -> Self {
        match subscription {
            Subscription { browses: true, .. } => Self::Browsing,
            Subscription { wants_snapshot: true, .. } => Self::NEW_SNAPSHOT,
            _ => Self::Plain,
        }
    }

    pub fn pass_gap(&mut self, origin: Origin) {
        match self {
            Self::Current => *self = Self::Stale,
            // Multicast is held from the request on, so a gap in it is older than the snapshot.
            Self::InSnapshot { has_gap } => *has_gap |= origin == Origin::Tcp,
            _ => {}
        }
    }

    /// The subscription begins anew.
    pub fn restart(&mut self) {
        if matches!(self, Self::InSnapshot { .. } | Self::Current | Self::Stale) {
            *self = Self::NEW_SNAPSHOT;
        }
    }

    /// Whether the caller must now ask for a snapshot.
    #[inline]
    pub fn take_staleness(&mut self) -> bool {
        let is_stale = *self == Self::Stale;
        if is_stale {
            *self = Self::NEW_SNAPSHOT;
        }
        is_stale
    }

    /// What the broker's END means to the application.
    pub fn pass_end(&mut self) -> Option<Event<'static>> {
        let event;
        (*self, event) = match *self {
            Self::Browsing => (Self::Browsed, Event::BrowseEnd),
            Self::InSnapshot { has_gap: true } => (Self::Stale, Event::SnapshotEnd),
            Self::InSnapshot { has_gap: false } => (Self::Current, Event::SnapshotEnd),
            _ => return None,
        };
        Some(event)
    }
}
