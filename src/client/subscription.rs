//! What a consumer asks for.

use crate::destination::{Destination, DestinationKind, NameError, Pattern};

/// When a message counts as consumed. Until then a queue keeps it, and delivers it again if the
/// consumer goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "server", derive(clap::ValueEnum))]
pub enum Multicast {
    /// Where it can be heard, and otherwise by TCP
    #[default]
    Auto,
    /// Fail if no topic is on a channel, or a channel cannot be heard
    Require,
    /// Always by TCP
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
    pub(super) durable: Option<String>,
    pub(super) is_shared: bool,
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
            durable: None,
            is_shared: false,
        })
    }

    /// Makes a topic subscription durable: it lasts until it is deleted, and collects messages while
    /// it has no consumer. It is known by `name` and the connection's client id, and has one consumer
    /// at a time. Subscribing with another pattern starts it anew, without its messages.
    ///
    /// This changes [`Acknowledge::None`], which a durable subscriber cannot use, to `Auto`.
    pub fn durable(self, name: impl Into<String>) -> Self {
        let acknowledge = if self.acknowledge == Acknowledge::None {
            Acknowledge::Auto
        } else {
            self.acknowledge
        };
        Self { durable: Some(name.into()), is_shared: false, acknowledge, ..self }
    }

    /// As [`durable`](Self::durable), but any number of consumers share its messages, as they would
    /// a queue's. To share it between connections, give them no client id.
    pub fn shared_durable(self, name: impl Into<String>) -> Self {
        Self { is_shared: true, ..self.durable(name) }
    }

    /// Whether the broker keeps messages until they are acknowledged.
    pub(super) fn is_held(&self) -> bool {
        self.kind == DestinationKind::Queue || self.durable.is_some()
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
