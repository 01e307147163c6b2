//! Giving a message up. Every discard passes through here, so none is silent.

use super::Context;
use super::monitor::Step;
use crate::broker::mail::storage::{StoredAs, ToStorage, Undelivered};
use crate::broker::model::attributes::Handling;
use crate::broker::model::content::Content;
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::store::Holder;

/// A message that is being given up. It is at hand, or in a store, or both.
#[derive(Debug, Clone, Copy)]
pub struct Discard<'a> {
    pub profile: &'a Profile,
    pub handling: Handling,
    pub content: Option<Content<'a>>,
    pub stored: Option<(&'a Holder, &'a StoredAs)>,
}

impl Context {
    /// Returns whether the message moves to `$sys.undelivered`. If not, the caller must
    /// acknowledge it to its store.
    pub fn discard(&mut self, message: Discard<'_>, reason: Reason) -> bool {
        let Discard { profile, handling, content, stored } = message;
        self.counters.count_discards(reason, 1);
        self.observe(Step::Discarded(reason), profile, handling, content);
        if reason == Reason::Overflow {
            self.announce_limit(profile);
        }
        let is_preserved = matches!(reason, Reason::Expired | Reason::MaxRedelivery)
            && !profile.is_undelivered
            && (handling.preserves || profile.policy.preserve_undelivered);
        if is_preserved {
            self.counters.messages_preserved += 1;
            let undelivered = Undelivered {
                origin: profile.destination.clone(),
                reason,
                expires_ms: self.undelivered.expires_ms(self.now_ms),
                store: profile.store,
                stored: stored.map(|(holder, stored)| (holder.clone(), stored.clone())),
            };
            self.tell_storage(ToStorage::Preserve(undelivered.into()), content);
        }
        is_preserved
    }
}
