//! What a consumer asks for.

use super::{Error, Result};
use crate::destination::{Destination, DestinationKind, NameError, Pattern, is_system};
use crate::selector::Selector;
use crate::wire::MAX_DURABLE_NAME_BYTES;

/// When a message counts as consumed. Until then a queue keeps it, and delivers it again if the
/// consumer goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Acknowledge {
    /// As `receive` returns it, or as `receive_batch` ends.
    Auto,
    /// When the application acknowledges it or any later message.
    Client,
    /// As with `Auto`, but the broker is told in batches, so a crash repeats more.
    DupsOk,
    /// When the application acknowledges that very message, in any order.
    Explicit,
    /// As with `Explicit`, but the broker is told in batches.
    ExplicitDupsOk,
    /// When a [`Transaction`](crate::Transaction) commits with this consumer.
    Transacted,
    /// At once: what a vanished consumer held is not delivered again. Multicast needs this mode.
    None,
}

impl Acknowledge {
    pub(super) fn is_automatic(self) -> bool {
        matches!(self, Self::Auto | Self::DupsOk | Self::None)
    }
}

/// Whether a subscriber takes multicast topics by multicast.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Multicast {
    /// Where it can be heard, and otherwise by TCP.
    #[default]
    Auto,
    /// Fail if no topic is on a channel, or a channel cannot be heard.
    Require,
    /// Always by TCP.
    Off,
}

/// A queue or a pattern of topics to consume from, and how.
///
/// ```
/// use ringcast::{Acknowledge, Subscription};
///
/// let quotes = Subscription::topic("quotes.fx.>")?;
/// let orders = Subscription::queue("orders")?.acknowledge(Acknowledge::Client).prefetch(100);
/// # Ok::<(), ringcast::NameError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Subscription {
    pub(super) kind: DestinationKind,
    pub(super) pattern: Pattern,
    pub(super) acknowledge: Acknowledge,
    pub(super) multicast: Multicast,
    pub(super) prefetch: u32,
    pub(super) max_messages: u64,
    /// That of a durable or shared subscription.
    pub(super) name: Option<String>,
    pub(super) is_shared: bool,
    pub(super) is_transient: bool,
    /// The name is the connection's own, for a subscription that outlasts a reconnect.
    pub(super) is_leased: bool,
    pub(super) no_local: bool,
    pub(super) browses: bool,
    pub(super) wants_snapshot: bool,
    pub(super) selector: String,
}

impl Subscription {
    /// Consumes from the queue called `name`, by default with [`Acknowledge::Auto`].
    pub fn queue(name: &str) -> Result<Self, NameError> {
        Destination::queue(name)?;
        Self::new(DestinationKind::Queue, name, Acknowledge::Auto)
    }

    /// Subscribes to the topics that match `pattern`, by default with [`Acknowledge::None`].
    /// `*` matches one element of a name, and `>` one or more at its end.
    pub fn topic(pattern: &str) -> Result<Self, NameError> {
        Self::new(DestinationKind::Topic, pattern, Acknowledge::None)
    }

    /// Reads the messages of the queue called `name` without taking them, and then gets
    /// [`Event::BrowseEnd`](crate::Event::BrowseEnd). A browser does not acknowledge.
    pub fn browse(name: &str) -> Result<Self, NameError> {
        Ok(Self { browses: true, ..Self::queue(name)?.acknowledge(Acknowledge::None) })
    }

    fn new(
        kind: DestinationKind,
        pattern: &str,
        acknowledge: Acknowledge,
    ) -> Result<Self, NameError> {
        let pattern = Pattern::new(pattern)?;
        Ok(Self {
            kind,
            pattern,
            acknowledge,
            multicast: Multicast::Auto,
            prefetch: 0,
            max_messages: u64::MAX,
            name: None,
            is_shared: false,
            is_transient: false,
            is_leased: false,
            no_local: false,
            browses: false,
            wants_snapshot: false,
            selector: String::new(),
        })
    }

    /// Makes a topic subscription durable: it lasts until it is deleted, and collects messages while
    /// it has no consumer. It is known by `name` and the connection's client id, and has one consumer
    /// at a time. Subscribing with another pattern or selector starts it anew, without its messages.
    ///
    /// This changes [`Acknowledge::None`], which a durable subscriber cannot use, to `Auto`.
    pub fn durable(self, name: impl Into<String>) -> Self {
        let acknowledge = if self.acknowledge == Acknowledge::None {
            Acknowledge::Auto
        } else {
            self.acknowledge
        };
        Self { name: Some(name.into()), is_shared: false, is_transient: false, acknowledge, ..self }
    }

    /// As [`durable`](Self::durable), but any number of consumers share its messages, as they would
    /// a queue's. To share it between connections, give them no client id.
    pub fn shared_durable(self, name: impl Into<String>) -> Self {
        Self { is_shared: true, ..self.durable(name) }
    }

    /// Spreads a topic subscription's messages over all the consumers that give this `name` and have
    /// the same client id, or none. It is not durable: it ends with its last consumer.
    ///
    /// This changes [`Acknowledge::None`], which a shared subscriber cannot use, to `Auto`.
    pub fn shared(self, name: impl Into<String>) -> Self {
        Self { is_transient: true, ..self.shared_durable(name) }
    }

    /// Takes only the messages for which `selector` is true, such as `size > 100 AND venue = 'XLON'`.
    /// Subscribing refuses a bad one with [`Error::Selector`]. An empty one takes everything.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: selector.into(), ..self }
    }

    /// Leaves out of a topic subscription what its own connection publishes. A shared subscription
    /// cannot have this.
    pub fn no_local(self) -> Self {
        Self { no_local: true, ..self }
    }

    /// Begins with the newest message for each key of the topics that have `lastValue`, each marked
    /// by [`Delivery::is_snapshot`](crate::Delivery::is_snapshot), up to
    /// [`Event::SnapshotEnd`](crate::Event::SnapshotEnd). The live messages follow on from those with
    /// no gap or duplicate, and a fresh snapshot follows any later [`Gap`](crate::Gap).
    ///
    /// It is for topic subscriptions that are neither durable nor shared.
    pub fn snapshot(self) -> Self {
        Self { wants_snapshot: true, ..self }
    }

    /// Sets when a message counts as consumed.
    pub fn acknowledge(self, acknowledge: Acknowledge) -> Self {
        Self { acknowledge, ..self }
    }

    /// Sets whether multicast is used.
    pub fn multicast(self, multicast: Multicast) -> Self {
        Self { multicast, ..self }
    }

    /// Sets how many messages the consumer may hold unread, up to 1,000,000. By default, and with
    /// 0, the destination's `prefetch` decides. A topic subscriber that does not acknowledge is
    /// bounded in bytes instead.
    pub fn prefetch(self, prefetch: u32) -> Self {
        Self { prefetch, ..self }
    }

    /// Takes no more than `max_messages` in all, so that a queue keeps the rest for others.
    pub fn max_messages(self, max_messages: u64) -> Self {
        Self { max_messages, ..self }
    }
}

impl Subscription {
    /// Whether the broker keeps messages until they are acknowledged.
    pub(super) fn is_held(&self) -> bool {
        !self.browses && (self.kind == DestinationKind::Queue || self.name.is_some())
    }

    pub(super) fn may_be_leased(&self) -> bool {
        self.kind == DestinationKind::Topic
            && self.name.is_none()
            && self.acknowledge != Acknowledge::None
            && !self.wants_snapshot
            && !is_system(self.pattern.as_str())
    }

    pub(super) fn accepts_multicast(&self) -> bool {
        self.multicast != Multicast::Off && self.could_use_multicast()
    }

    fn could_use_multicast(&self) -> bool {
        (self.kind, self.acknowledge) == (DestinationKind::Topic, Acknowledge::None)
    }

    /// Refuses what makes no sense, and compiles the selector.
    pub(crate) fn check(&self) -> Result<Option<Selector>> {
        if self.multicast == Multicast::Require && !self.could_use_multicast() {
            return Err(Error::NoMulticast(
                "only a topic subscriber that does not acknowledge can use it".into(),
            ));
        }
        self.name.as_deref().map(check_name).transpose()?;
        let (is_queue, is_named) = (self.kind == DestinationKind::Queue, self.name.is_some());
        let acknowledges = self.acknowledge != Acknowledge::None;
        let fault = if is_named && (is_queue || !acknowledges) {
            "a durable or shared subscription is to topics, and must acknowledge"
        } else if self.browses && acknowledges {
            "a browser does not acknowledge"
        } else if self.no_local && (is_queue || self.is_shared) {
            "noLocal is for topic subscriptions that are not shared"
        } else if self.wants_snapshot && (is_queue || is_named) {
            "a snapshot is for topic subscriptions that are neither durable nor shared"
        } else {
            return Selector::parse(&self.selector).map_err(|error| Error::Selector {
                position: error.position(),
                problem: error.to_string(),
            });
        };
        Err(Error::Usage(fault.into()))
    }
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_valid = (1..=MAX_DURABLE_NAME_BYTES).contains(&name.len());
    is_valid.then_some(()).ok_or_else(|| {
        Error::Usage("a durable or shared subscription's name has from 1 to 255 bytes".into())
    })
}
