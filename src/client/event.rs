//! What a consumer receives.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use crate::destination::Destination;
use crate::message::{FormatError, Message, RawMessage};

/// The next thing that happened on a subscription.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A message.
    Message(Delivery<'a>),
    /// Messages were lost at this point.
    Gap(Gap),
    /// A multicast channel cannot be heard, and its messages come by TCP from here on.
    MovedToTcp(Fallback),
    /// A [snapshot](crate::Subscription::snapshot) is complete.
    SnapshotEnd,
    /// A [browser](crate::Subscription::browse) has seen the whole queue, and gets nothing more.
    BrowseEnd,
    /// A message whose compressed body cannot be inflated. The consumer goes on.
    Unreadable(Unreadable),
    /// A fault-tolerant connection has reconnected, and this subscription has begun anew: any number
    /// of messages may have been missed here. A [snapshot](crate::Subscription::snapshot) follows,
    /// if it takes those.
    Resubscribed,
}

impl<'a> Event<'a> {
    /// The message, if this is one.
    pub fn into_delivery(self) -> Option<Delivery<'a>> {
        match self {
            Self::Message(delivery) => Some(delivery),
            _ => None,
        }
    }

    /// The same event, borrowing nothing.
    pub fn into_owned(self) -> Event<'static> {
        match self {
            Self::Message(delivery) => Event::Message(delivery.into_owned()),
            Self::Gap(gap) => Event::Gap(gap),
            Self::MovedToTcp(fallback) => Event::MovedToTcp(fallback),
            Self::SnapshotEnd => Event::SnapshotEnd,
            Self::BrowseEnd => Event::BrowseEnd,
            Self::Resubscribed => Event::Resubscribed,
            Self::Unreadable(unreadable) => Event::Unreadable(unreadable),
        }
    }

    /// What the application gets for `delivery`, whose body may be compressed.
    pub(super) fn inflating(mut delivery: Delivery<'a>) -> Self {
        match delivery.message.inflate() {
            Ok(()) => Self::Message(delivery),
            Err(cause) => {
                Self::Unreadable(Unreadable { delivery: delivery.into_owned().into(), cause })
            }
        }
    }
}

/// A message as it was delivered. It dereferences to the [`Message`].
#[derive(Debug, Clone)]
pub struct Delivery<'a> {
    pub(super) message: Message<'a>,
    pub(super) destination: Cow<'a, Destination>,
    pub(super) tag: DeliveryTag,
    pub(super) count: u32,
    pub(super) is_snapshot: bool,
}

impl<'a> Delivery<'a> {
    /// JMSDestination: the queue or topic that the message was sent to.
    #[inline]
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// What to acknowledge this delivery by.
    #[inline]
    pub fn tag(&self) -> DeliveryTag {
        self.tag
    }

    /// JMSXDeliveryCount: 1 for a first delivery.
    pub fn delivery_count(&self) -> u32 {
        self.count
    }

    /// JMSRedelivered: whether a consumer may have seen this message before.
    pub fn is_redelivered(&self) -> bool {
        self.count > 1
    }

    /// Whether this is a last value from a [snapshot](crate::Subscription::snapshot), and not live.
    #[inline]
    pub fn is_snapshot(&self) -> bool {
        self.is_snapshot
    }

    /// The message alone.
    pub fn into_message(self) -> Message<'a> {
        self.message
    }

    /// The same delivery, borrowing nothing.
    pub fn into_owned(self) -> Delivery<'static> {
        let Self { message, destination, tag, count, is_snapshot } = self;
        Delivery {
            message: message.into_owned(),
            destination: Cow::Owned(destination.into_owned()),
            tag,
            count,
            is_snapshot,
        }
    }
}

impl<'a> Deref for Delivery<'a> {
    type Target = Message<'a>;

    #[inline]
    fn deref(&self) -> &Message<'a> {
        &self.message
    }
}

/// A delivery whose body is corrupt, or would inflate past its limit. It is acknowledged as any
/// other is, and prints as a sentence.
#[derive(Debug, Clone)]
pub struct Unreadable {
    delivery: Box<Delivery<'static>>,
    cause: FormatError,
}

impl Unreadable {
    /// The delivery, with its tag, headers and properties. Its body is still compressed, and stays
    /// so if the message is sent on.
    pub fn delivery(&self) -> &Delivery<'static> {
        &self.delivery
    }

    /// What is wrong with the body.
    pub fn cause(&self) -> &FormatError {
        &self.cause
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(id) = self.delivery.id() {
            write!(f, "{id} on ")?;
        }
        write!(f, "{}: {}", self.delivery.destination(), self.cause)
    }
}

/// Names one delivery to one consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DeliveryTag {
    /// Unique in the process, so that another consumer cannot take the tag for its own.
    pub(super) consumer: u64,
    pub(super) number: u64,
}

/// Messages that a topic subscriber will never get: it lagged too far behind a RELIABLE feed, or
/// multicast was lost beyond repair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gap {
    pub(super) messages: u64,
}

impl Gap {
    /// How many were lost. On multicast this counts all of the channel's, whatever their topics.
    pub fn messages(&self) -> u64 {
        self.messages
    }
}

/// Why a subscriber has moved from multicast to TCP. It prints as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fallback {
    pub(super) channel: String,
    pub(super) reason: String,
}

impl Fallback {
    /// The channel's name.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// The cause in words, which may change between versions.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "channel {:?}: {}", self.channel, self.reason)
    }
}
