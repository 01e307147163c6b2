//! A destination's profile: its name, together with all that the configuration says of it.

use std::sync::Arc;

use super::content::Content;
use super::ids::ShardId;
use super::load::Load;
use crate::config::{Config, NONFAILSAFE_STORE, Overflow, Policy, Trace};
use crate::destination::{Destination, UNDELIVERED, is_system};

#[derive(Debug, PartialEq)]
pub struct Profile {
    pub destination: Destination,
    pub policy: Arc<Policy>,
    pub store: u16,
    /// None while its messages must not be seen by all.
    pub channel: Option<usize>,
    /// Whether its consumers' rights are checked.
    pub is_guarded: bool,
    pub is_exclusive: bool,
    /// Whether it may cross routes.
    pub is_global: bool,
    pub is_static: bool,
    /// Whether this is `$sys.undelivered`.
    pub is_undelivered: bool,
    pub owner: ShardId,
}

impl Profile {
    /// One that the configuration does not allow gets the defaults.
    pub fn new(destination: Destination, config: &Config, shard_count: usize) -> Self {
        let properties = config.catalog.resolve(&destination);
        let channel = properties.and_then(|properties| properties.channel);
        Self {
            policy: config.catalog.policy(&destination),
            store: properties.map_or(NONFAILSAFE_STORE, |properties| properties.store),
            channel: channel.filter(|_| !is_hidden(&destination, config)),
            is_guarded: config.authorization && properties.is_some_and(|it| it.secure),
            is_exclusive: properties.is_some_and(|properties| properties.exclusive),
            is_global: config.routing
                && !is_system(destination.name())
                && properties.is_some_and(|it| it.global),
            is_static: properties.is_some_and(|properties| properties.is_static),
            is_undelivered: destination.name() == UNDELIVERED,
            owner: ShardId::owning(&destination, channel, shard_count),
            destination,
        }
    }

    /// This as `shard` keeps it. One that has become another shard's lasts there only while used.
    #[must_use]
    pub fn at(self, shard: ShardId) -> Self {
        match self.owner == shard {
            true => self,
            false => Self { owner: shard, channel: None, is_static: false, ..self },
        }
    }

    /// The same destination, for copies that none of its properties apply to.
    pub fn bare(destination: Destination, owner: ShardId) -> Self {
        let (policy, store) = (Arc::default(), NONFAILSAFE_STORE);
        Self {
            destination,
            policy,
            store,
            channel: None,
            is_guarded: false,
            is_exclusive: false,
            is_global: false,
            is_static: false,
            is_undelivered: false,
            owner,
        }
    }

    #[inline]
    pub fn has_limits(&self) -> bool {
        self.policy.max_messages.is_some() || self.policy.max_bytes.is_some()
    }

    /// Whether a backlog of this size is past `maxmsgs` or `maxbytes`.
    #[inline]
    pub fn is_exceeded_by(&self, load: Load) -> bool {
        self.policy.max_messages.is_some_and(|limit| load.messages > limit)
            || self.policy.max_bytes.is_some_and(|limit| load.bytes > limit)
    }

    /// Whether producers must wait for a backlog of this size.
    #[inline]
    pub fn is_held_back_by(&self, load: Load) -> bool {
        self.policy.flow_control.is_some_and(|limit| load.bytes > limit)
    }

    /// Whether a subscriber at its cap misses this message, rather than hold its publisher back.
    pub fn may_drop(&self, content: Content<'_>) -> bool {
        content.is_reliable() && self.policy.flow_control.is_none()
    }

    /// Whether a topic refuses sends for the sake of a full subscriber.
    pub fn rejects(&self) -> bool {
        self.has_limits() && self.policy.overflow == Overflow::RejectIncoming
    }

    pub fn discards_old(&self) -> bool {
        self.has_limits() && self.policy.overflow == Overflow::DiscardOld
    }

    /// Whether a topic's properties ask nothing of its subscribers' outlets.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        let Policy { flow_control, conflate, trace, .. } = &*self.policy;
        !self.has_limits() && flow_control.is_none() && conflate.is_none() && *trace == Trace::Off
    }

    /// Whether a topic's owner must know each subscriber's backlog, since that bears on sends.
    pub fn counts_backlogs(&self) -> bool {
        self.rejects() || self.policy.flow_control.is_some()
    }
}

/// Whether a topic must be kept off multicast, which any host on the LAN can read.
pub fn is_hidden(topic: &Destination, config: &Config) -> bool {
    config.authorization && config.catalog.resolve(topic).is_some_and(|it| it.is_confidential)
}
