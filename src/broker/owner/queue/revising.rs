//! What follows for a queue from the configuration, and so changes with it.

use std::sync::Arc;

use super::scanner::Scanner;
use super::{Queue, Selection};
use crate::broker::mail::ConsumerMode;
use crate::broker::model::identity::Identity;
use crate::broker::model::profile::Profile;
use crate::broker::model::rights::{Clearance, to_share};
use crate::config::Config;
use crate::store::Definition;

impl Queue {
    pub fn adopt(&mut self, profile: Arc<Profile>) {
        self.backlog.set_discards_old(profile.discards_old());
        self.consumers.set_exclusive(profile.is_exclusive);
        self.accounting.backing.set_store(profile.store);
        self.accounting.profile = profile;
    }

    pub fn set_quotas(&mut self, definition: Option<&Definition>, config: &Config) {
        let profile = self.profile();
        self.has_quotas = match definition {
            Some(it) => {
                config.catalog.resolve_subscription(&it.pattern).is_some_and(|it| it.has_limits)
            }
            None => profile.is_undelivered && profile.has_limits(),
        };
    }

    /// What limits a consumer, if some of this queue's messages could be closed to it.
    pub(super) fn clearance(
        &self,
        identity: &Arc<Identity>,
        mode: ConsumerMode,
        definition: Option<&Definition>,
        config: &Arc<Config>,
    ) -> Option<Clearance> {
        let spans_secure = |Definition { pattern, .. }: &Definition| {
            !pattern.is_literal()
                && config.catalog.resolve_subscription(pattern).is_some_and(|it| it.has_secure)
        };
        let is_needed = identity.is_checked(config)
            && (self.profile().is_undelivered || definition.is_some_and(spans_secure));
        is_needed.then(|| Clearance {
            identity: identity.clone(),
            config: config.clone(),
            rights: definition.map(|definition| to_share(&definition.name)),
            only_looks: mode == ConsumerMode::Browses,
        })
    }

    pub fn renew_clearances(&mut self, definition: Option<&Definition>, config: &Arc<Config>) {
        if definition.is_none() && !self.profile().is_undelivered {
            return;
        }
        for slot in self.consumers.slots() {
            let consumer = &self.consumers[slot];
            let Some(identity) = &consumer.identity else { continue };
            let clearance = self.clearance(identity, consumer.mode, definition, config);
            let selection = consumer
                .scanner
                .as_ref()
                .map(|scanner| scanner.selection().clone())
                .unwrap_or_default();
            if clearance.is_none() && selection.clearance.is_none() {
                continue;
            }
            let selection = Selection { clearance, ..selection };
            let consumer = &mut self.consumers[slot];
            match &mut consumer.scanner {
                Some(browser) if consumer.mode == ConsumerMode::Browses => {
                    browser.go_on_with(selection)
                }
                _ => {
                    let claimed = consumer.take_claimed();
                    self.consumers.set_scanner(
                        slot,
                        Scanner::unless_needless(selection, ConsumerMode::Acknowledges),
                    );
                    claimed.into_iter().for_each(|message| self.reinstate(message));
                }
            }
            self.consumers.enter(slot);
            self.consumers.wake();
        }
    }
}
