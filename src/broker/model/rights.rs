//! What a client may do. Rights are checked when a link or a consumer is made and when the
//! configuration changes, and so never for each message.

use std::sync::Arc;

use super::identity::Identity;
use crate::config::{AdminRight, Config, Right};
use crate::destination::{Destination, DestinationKind, Pattern, is_temporary, temporary_prefix};
use crate::store::{Definition, DurableName};

/// Any one of a set of rights will do.
pub type Rights = &'static [Right];

pub const TO_USE_A_DURABLE: Rights = &[Right::Durable, Right::UseDurable];

/// Those that let a client see a message from `origin` somewhere else.
pub fn to_see(origin: &Destination, only_looks: bool) -> Rights {
    match origin.kind() {
        DestinationKind::Queue if only_looks => &[Right::Browse],
        DestinationKind::Queue => &[Right::Receive],
        DestinationKind::Topic => &[Right::Subscribe, Right::Durable, Right::UseDurable],
    }
}

fn to_send(destination: &Destination) -> Rights {
    if destination.kind() == DestinationKind::Queue { &[Right::Send] } else { &[Right::Publish] }
}

/// Those that let a client consume from a subscription.
pub fn to_share(name: &DurableName) -> Rights {
    if name.is_permanent() { TO_USE_A_DURABLE } else { &[Right::Subscribe] }
}

pub fn allows(config: &Config, user: &str, rights: Rights, destination: &Destination) -> bool {
    let (kind, name) = (destination.kind(), destination.name());
    rights.iter().any(|&right| config.access.allows(user, right, kind, name))
}

impl Identity {
    /// Whether some destination could be closed to it.
    pub(in crate::broker) fn is_checked(&self, config: &Config) -> bool {
        config.authorization
            && !self.is_privileged
            && !self.is_transport
            && !config.access.is_admin(&self.user)
    }

    pub(in crate::broker) fn may(
        &self,
        rights: Rights,
        destination: &Destination,
        config: &Config,
    ) -> bool {
        let is_secure = || config.catalog.resolve(destination).is_some_and(|it| it.secure);
        !self.is_checked(config)
            || !is_secure()
            || self.owns(destination.name())
            || allows(config, &self.user, rights, destination)
    }

    fn owns(&self, name: &str) -> bool {
        is_temporary(name) && name.starts_with(&temporary_prefix(self.connection_id))
    }

    pub(in crate::broker) fn may_send(&self, destination: &Destination, config: &Config) -> bool {
        self.may(to_send(destination), destination, config)
    }

    /// For a bridge's target. A route is privileged, and checks only the source itself, so its
    /// copies have the rights of the user of the peer's name.
    pub(in crate::broker) fn may_send_copy(&self, target: &Destination, config: &Config) -> bool {
        let Some(peer) = self.route() else { return self.may_send(target, config) };
        !config.authorization
            || config.access.is_admin(peer)
            || !config.catalog.resolve(target).is_some_and(|it| it.secure)
            || allows(config, peer, to_send(target), target)
    }

    /// Whether some topic that matches `pattern` could be open to it.
    pub(in crate::broker) fn may_match(
        &self,
        rights: Rights,
        pattern: &Pattern,
        config: &Config,
    ) -> bool {
        let is_secure =
            || config.catalog.resolve_subscription(pattern).is_some_and(|it| it.is_secure);
        let allows =
            |&right| config.access.allows_some(&self.user, right, DestinationKind::Topic, pattern);
        !self.is_checked(config)
            || !is_secure()
            || self.owns(pattern.as_str())
            || rights.iter().any(allows)
    }

    /// Whether it may delete a durable subscription.
    pub(in crate::broker) fn may_end(
        &self,
        Definition { pattern, user, .. }: &Definition,
        config: &Config,
    ) -> bool {
        let has_secure =
            || config.catalog.resolve_subscription(pattern).is_some_and(|it| it.has_secure);
        !self.is_checked(config)
            || !has_secure()
            || (user.as_deref() == Some(&self.user)
                && self.may_match(&[Right::Durable], pattern, config))
            || config.access.allows_all(&self.user, Right::Durable, DestinationKind::Topic, pattern)
    }

    pub(in crate::broker) fn has_admin_right(&self, right: AdminRight, config: &Config) -> bool {
        !self.is_checked(config) || config.access.has_admin_right(&self.user, right)
    }
}

/// What one consumer may see of a queue whose messages come from many destinations.
#[derive(Debug, Clone)]
pub struct Clearance {
    pub identity: Arc<Identity>,
    pub config: Arc<Config>,
    /// For a subscription. With none, those that [let it see](to_see) each message's origin.
    pub rights: Option<Rights>,
    pub only_looks: bool,
}

impl Clearance {
    pub fn covers(&self, origin: &Destination) -> bool {
        let rights = self.rights.unwrap_or_else(|| to_see(origin, self.only_looks));
        self.identity.may(rights, origin, &self.config)
    }
}
