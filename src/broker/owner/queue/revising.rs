//! What follows for a queue from the configuration, and so changes with it.

use std::sync::Arc;

use super::seeker::Seeker;
use super::{Queue, Taste};
use crate::broker::identity::Identity;
use crate::broker::mail::Manner;
use crate::broker::rights::{Clearance, to_share};
use crate::broker::subject::Subject;
use crate::config::Config;
use crate::store::Definition;

impl Queue {
    pub fn adopt(&mut self, subject: Arc<Subject>) {
        self.backlog.set_discards_old(subject.discards_old());
        self.rota.set_exclusive(subject.is_exclusive);
        self.books.backing.set_store(subject.store);
        self.books.subject = subject;
    }

    pub fn set_quotas(&mut self, definition: Option<&Definition>, config: &Config) {
        let subject = self.subject();
        self.has_quotas = match definition {
            Some(it) => {
                config.catalog.resolve_subscription(&it.pattern).is_some_and(|it| it.has_limits)
            }
            None => subject.is_undelivered && subject.has_limits(),
        };
    }

    /// What limits a consumer, if some of this queue's messages could be closed to it.
    pub(super) fn clearance(
        &self,
        identity: &Arc<Identity>,
        manner: Manner,
        definition: Option<&Definition>,
        config: &Arc<Config>,
    ) -> Option<Clearance> {
        let spans_secure = |Definition { pattern, .. }: &Definition| {
            !pattern.is_literal()
                && config.catalog.resolve_subscription(pattern).is_some_and(|it| it.has_secure)
        };
        let is_needed = identity.is_checked(config)
            && (self.subject().is_undelivered || definition.is_some_and(spans_secure));
        is_needed.then(|| Clearance {
            identity: identity.clone(),
            config: config.clone(),
            rights: definition.map(|definition| to_share(&definition.name)),
            only_looks: manner == Manner::Browses,
        })
    }

    pub fn renew_clearances(&mut self, definition: Option<&Definition>, config: &Arc<Config>) {
        if definition.is_none() && !self.subject().is_undelivered {
            return;
        }
        for slot in self.rota.slots() {
            let consumer = &self.rota[slot];
            let Some(identity) = &consumer.identity else { continue };
            let clearance = self.clearance(identity, consumer.manner, definition, config);
            let taste =
                consumer.seeker.as_ref().map(|seeker| seeker.taste().clone()).unwrap_or_default();
            if clearance.is_none() && taste.clearance.is_none() {
                continue;
            }
            let taste = Taste { clearance, ..taste };
            let consumer = &mut self.rota[slot];
            match &mut consumer.seeker {
                Some(browser) if consumer.manner == Manner::Browses => browser.go_on_with(taste),
                _ => {
                    let claimed = consumer.take_claimed();
                    self.rota
                        .set_seeker(slot, Seeker::unless_needless(taste, Manner::Acknowledges));
                    claimed.into_iter().for_each(|message| self.reinstate(message));
                }
            }
            self.rota.enter(slot);
            self.rota.wake();
        }
    }
}
