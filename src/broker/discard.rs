//! Giving a message up. Every discard passes through here, so none is silent.

use super::context::Context;
use super::mail::Content;
use super::monitor::Step;
use super::storage::mail::{Burial, StoredAs, ToStorage};
use super::subject::Subject;
use super::traits::Wishes;
use crate::store::Holder;
use crate::wire::Statistic;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Expired,
    MaxRedelivery,
    /// `maxmsgs` or `maxbytes` was reached.
    Overflow,
    /// A newer message took its place.
    Conflated,
    /// Its temporary queue, or its subscription, has ended.
    Deleted,
    /// An administrator has removed it.
    Purged,
}

impl Reason {
    pub const ALL: [Self; 6] = [
        Self::Expired,
        Self::MaxRedelivery,
        Self::Overflow,
        Self::Conflated,
        Self::Deleted,
        Self::Purged,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::MaxRedelivery => "max_redelivery",
            Self::Overflow => "overflow",
            Self::Conflated => "conflated",
            Self::Deleted => "deleted",
            Self::Purged => "purged",
        }
    }

    pub fn statistic(self, count: u64) -> Statistic {
        Statistic::new("messages_discarded", &[("reason", self.name())], count)
    }
}

/// A message that is being given up. It is at hand, or in a store, or both.
#[derive(Debug, Clone, Copy)]
pub struct Doomed<'a> {
    pub subject: &'a Subject,
    pub wishes: Wishes,
    pub content: Option<Content<'a>>,
    pub stored: Option<(&'a Holder, &'a StoredAs)>,
}

impl Context {
    /// Returns whether the message moves to `$sys.undelivered`. If not, the caller must
    /// acknowledge it to its store.
    pub fn discard(&mut self, message: Doomed<'_>, reason: Reason) -> bool {
        let Doomed { subject, wishes, content, stored } = message;
        self.counters.count_discards(reason, 1);
        self.observe(Step::Discarded(reason), subject, wishes, content);
        if reason == Reason::Overflow {
            self.announce_limit(subject);
        }
        let is_preserved = matches!(reason, Reason::Expired | Reason::MaxRedelivery)
            && !subject.is_undelivered
            && (wishes.preserves || subject.policy.preserve_undelivered);
        if is_preserved {
            self.counters.messages_preserved += 1;
            let burial = Burial {
                origin: subject.destination.clone(),
                reason,
                expires_ms: self.undelivered.expires_ms(self.now_ms),
                store: subject.store,
                stored: stored.map(|(holder, stored)| (holder.clone(), stored.clone())),
            };
            self.tell_storage(ToStorage::Bury(burial.into()), content);
        }
        is_preserved
    }
}
