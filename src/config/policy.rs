//! What a destination does with its messages: limits, expiry, redelivery and the rest, and how
//! each of these is inherited.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use foldhash::HashSet;

/// How one destination treats its messages, with inheritance applied. The default changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    /// Replaces the producer's time to live. Whole milliseconds; zero is never.
    pub expiration: Option<Duration>,
    /// Bytes of backlog over which producers wait. `None` unless `flow_control` is on.
    pub flow_control: Option<u64>,
    /// For a whole queue, or each subscriber of a topic. Never 0.
    pub max_bytes: Option<u64>,
    /// For a whole queue, or each subscriber of a topic. Never 0.
    pub max_messages: Option<u64>,
    pub overflow: Overflow,
    /// Deliveries in all, at least 2. Only on queues.
    pub max_redelivery: Option<u8>,
    /// Whole milliseconds. Only on queues.
    pub redelivery_delay: Duration,
    pub sender_name: SenderName,
    pub trace: Trace,
    /// Only on topics.
    pub last_value: Option<ValueKey>,
    /// Only on topics.
    pub conflate: Option<ValueKey>,
    pub preserve_undelivered: bool,
}

impl Policy {
    /// When a message that comes at `now_ms` expires by `expiration`, if it does.
    pub fn expires_ms(&self, now_ms: u64) -> Option<u64> {
        let lifetime = self.expiration.filter(|lifetime| !lifetime.is_zero())?;
        Some(now_ms.saturating_add(lifetime.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// What happens to a message that would pass a limit. Ordered by rank in inheritance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Overflow {
    /// A queue refuses the send; a full subscriber misses the message.
    #[default]
    Default,
    /// The oldest message goes.
    DiscardOld,
    /// The send fails, on a topic for all subscribers.
    RejectIncoming,
}

/// Whether the broker stamps JMS_TIBCO_SENDER.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SenderName {
    #[default]
    Off,
    /// Unless the message opts out.
    On,
    /// Even if the message opts out.
    Enforced,
}

/// How much of each message's path is logged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Trace {
    #[default]
    Off,
    Basic,
    /// Its content too.
    Body,
}

/// What makes one message replace another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ValueKey {
    /// Being on the same topic.
    Topic,
    /// Being on the same topic, with the same value of this property.
    Property(Arc<str>),
}

/// The part of a [`Policy`] that entries set. A limit of 0 is kept, since on a destination's own
/// line it lifts the inherited one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct DeclaredPolicy {
    pub expiration: Option<Duration>,
    pub flow_control: Option<u64>,
    pub max_bytes: Option<u64>,
    pub max_messages: Option<u64>,
    pub overflow: Option<Overflow>,
    pub max_redelivery: Option<u8>,
    pub redelivery_delay: Option<Duration>,
    pub sender_name: SenderName,
    pub trace: Option<Trace>,
    pub last_value: Option<ValueKey>,
    pub conflates: bool,
    /// The property that `conflate=` names.
    pub conflate_by: Option<Arc<str>>,
    pub preserve_undelivered: bool,
}

impl DeclaredPolicy {
    /// What two wildcard entries hand down together. Their keys never differ: loading refuses that.
    pub fn beside(&self, other: &Self) -> Self {
        Self {
            expiration: tighter(self.expiration, other.expiration),
            flow_control: tighter(self.flow_control, other.flow_control),
            max_bytes: tighter(self.max_bytes, other.max_bytes),
            max_messages: tighter(self.max_messages, other.max_messages),
            overflow: self.overflow.max(other.overflow),
            max_redelivery: tighter(self.max_redelivery, other.max_redelivery),
            // A delay of 0 is no pause rather than no limit, so it is the smallest.
            redelivery_delay: self.redelivery_delay.into_iter().chain(other.redelivery_delay).min(),
            trace: self.trace.max(other.trace),
            ..self.over(other)
        }
    }

    /// A destination's own values over those that it inherits.
    pub fn over(&self, inherited: &Self) -> Self {
        Self {
            expiration: self.expiration.or(inherited.expiration),
            flow_control: self.flow_control.or(inherited.flow_control),
            max_bytes: self.max_bytes.or(inherited.max_bytes),
            max_messages: self.max_messages.or(inherited.max_messages),
            overflow: self.overflow.or(inherited.overflow),
            max_redelivery: self.max_redelivery.or(inherited.max_redelivery),
            redelivery_delay: self.redelivery_delay.or(inherited.redelivery_delay),
            sender_name: self.sender_name.max(inherited.sender_name),
            trace: self.trace.or(inherited.trace),
            last_value: self.last_value.as_ref().or(inherited.last_value.as_ref()).cloned(),
            conflates: self.conflates || inherited.conflates,
            conflate_by: self.conflate_by.as_ref().or(inherited.conflate_by.as_ref()).cloned(),
            preserve_undelivered: self.preserve_undelivered || inherited.preserve_undelivered,
        }
    }

    pub fn has_limits(&self) -> bool {
        [self.flow_control, self.max_bytes, self.max_messages].into_iter().flatten().any(|n| n > 0)
    }

    fn into_policy(self) -> Policy {
        let conflate = self.conflates.then(|| {
            let named = self.conflate_by.map(ValueKey::Property);
            named.or_else(|| self.last_value.clone()).unwrap_or(ValueKey::Topic)
        });
        Policy {
            expiration: self.expiration,
            flow_control: self.flow_control.filter(|&bytes| bytes > 0),
            max_bytes: self.max_bytes.filter(|&bytes| bytes > 0),
            max_messages: self.max_messages.filter(|&count| count > 0),
            overflow: self.overflow.unwrap_or_default(),
            max_redelivery: self.max_redelivery.filter(|&count| count > 0),
            redelivery_delay: self.redelivery_delay.unwrap_or_default(),
            sender_name: self.sender_name,
            trace: self.trace.unwrap_or_default(),
            last_value: self.last_value,
            conflate,
            preserve_undelivered: self.preserve_undelivered,
        }
    }
}

/// The smaller of two limits, where zero is no limit and so the largest.
fn tighter<T: Copy + Default + Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min_by_key(|&limit| (limit == T::default(), limit))
}

/// One copy of each policy in use. They are made on demand, because the ways in which patterns
/// can overlap are too many to list; the entries, not the names that clients use, bound them.
#[derive(Default)]
pub(super) struct Policies {
    plain: Arc<Policy>,
    others: RwLock<HashSet<Arc<Policy>>>,
}

impl Policies {
    pub fn share(&self, declared: DeclaredPolicy) -> Arc<Policy> {
        let policy = declared.into_policy();
        if policy == *self.plain {
            return self.plain.clone();
        }
        if let Some(known) = self.others.read().unwrap_or_else(PoisonError::into_inner).get(&policy)
        {
            return known.clone();
        }
        let mut others = self.others.write().unwrap_or_else(PoisonError::into_inner);
        // Another core may have added it between the two locks.
        others.get(&policy).cloned().unwrap_or_else(|| {
            let policy = Arc::new(policy);
            others.insert(policy.clone());
            policy
        })
    }
}
