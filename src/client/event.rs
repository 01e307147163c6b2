//! What a consumer receives.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use crate::destination::Destination;
use crate::message::Message;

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
        }
    }
}

/// A message as it was delivered. It dereferences to the [`Message`].
#[derive(Debug, Clone)]
pub struct Delivery<'a> {
    pub(super) message: Message<'a>,
    pub(super) destination: Cow<'a, Destination>,
    pub(super) tag: Tag,
    pub(super) count: u32,
}

impl<'a> Delivery<'a> {
    /// JMSDestination: the queue or topic that the message was sent to.
    #[inline]
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// What to acknowledge this delivery by.
    #[inline]
    pub fn tag(&self) -> Tag {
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

    /// The message alone.
    pub fn into_message(self) -> Message<'a> {
        self.message
    }

    /// The same delivery, borrowing nothing.
    pub fn into_owned(self) -> Delivery<'static> {
        let Self { message, destination, tag, count } = self;
        Delivery {
            message: message.into_owned(),
            destination: Cow::Owned(destination.into_owned()),
            tag,
            count,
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

/// Names one delivery to one consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tag {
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
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "channel {:?}: {}", self.channel, self.reason)
    }
}
