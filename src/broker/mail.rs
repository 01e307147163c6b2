//! What the stations tell each other. Mail from one shard to another arrives in the order posted.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Denial;
use super::ids::{Asker, ClientKey, ConsumerKey, LinkId, Origin, Ticket, TopicId, TransactionId};
use super::storage::mail::{FromStorage, ToStorage};
use crate::config::Properties;
use crate::destination::{Destination, Pattern};
use crate::message::DeliveryMode;
use crate::store::DurableName;
use crate::wire::record::MAX_WHOLE_BYTES;
use crate::wire::{ChannelInvite, Statistic};

/// An encoded message whose envelope has been checked.
#[derive(Debug, Clone, Copy)]
pub enum Content<'a> {
    /// Fits one record, and is copied wherever it goes.
    Short(&'a [u8]),
    /// Travels in parts, and is shared.
    Long(&'a Bytes),
}

impl<'a> Content<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Short(bytes) => bytes,
            Self::Long(bytes) => bytes,
        }
    }

    pub fn of(bytes: &'a Bytes) -> Self {
        if bytes.len() > MAX_WHOLE_BYTES { Self::Long(bytes) } else { Self::Short(bytes) }
    }

    pub fn to_shared(self) -> Bytes {
        match self {
            Self::Short(bytes) => Bytes::copy_from_slice(bytes),
            Self::Long(bytes) => bytes.clone(),
        }
    }

    #[inline]
    pub fn mode(self) -> DeliveryMode {
        DeliveryMode::from_flags(self.bytes()[0]).unwrap_or_default()
    }

    #[inline]
    pub fn is_reliable(self) -> bool {
        self.mode() == DeliveryMode::Reliable
    }
}

impl<'a> From<&'a [u8]> for Content<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self::Short(bytes)
    }
}

/// A message on its way to the owner of its destination.
#[derive(Debug, Clone, Copy)]
pub struct Published<'a> {
    pub link: LinkId,
    /// The producer's sequence number, if it wants to hear of a refusal.
    pub receipt: Option<u64>,
    pub content: Content<'a>,
}

#[derive(Debug)]
pub enum Mail {
    Owner(ToOwner),
    Outlet(ToOutlet),
    Edge(ToEdge),
    Storage(ToStorage),
    Stored(FromStorage),
    /// Asks a whole shard for its statistics.
    Survey(Asker),
}

/// From an edge. A `ConsumerKey` is one of the sending shard.
#[derive(Debug)]
pub enum ToOwner {
    Link {
        link: LinkId,
        origin: Origin,
        destination: Destination,
        properties: Properties,
    },
    Unlink(LinkId),
    PublishLong {
        link: LinkId,
        receipt: Option<u64>,
        message: Bytes,
    },
    /// Answer once all that came before this has been accepted or refused.
    Settle(Ticket),
    Subscribe {
        asker: Asker,
        consumer: ConsumerKey,
        pattern: Pattern,
        listener: Option<Box<Listener>>,
    },
    Unsubscribe(ConsumerKey),
    /// A subscriber's backlog has filled, or has room again.
    Backlog {
        consumer: ConsumerKey,
        is_full: bool,
    },
    MoveToTcp {
        consumer: ConsumerKey,
        channel: usize,
        sequence: u64,
    },
    AnnounceNames {
        channel: usize,
    },
    Attach {
        asker: Asker,
        consumer: ConsumerKey,
        queue: Destination,
        properties: Properties,
        no_acknowledge: bool,
    },
    AttachDurable {
        asker: Asker,
        consumer: ConsumerKey,
        request: Box<DurableRequest>,
    },
    DeleteDurable {
        asker: Asker,
        name: DurableName,
        connection: u64,
    },
    /// Take back all that the consumer holds, and mark the place in its deliveries.
    Recover {
        consumer: ConsumerKey,
        first_unread: u64,
    },
    StageAcks {
        transaction: TransactionId,
        consumer: ConsumerKey,
        tags: Range<u64>,
    },
    /// Commit what the client has sent under its `number`, together with the other participants.
    Prepare {
        transaction: TransactionId,
        number: u32,
        asker: Asker,
        participants: usize,
        veto: Option<Denial>,
    },
    RollBack {
        client: ClientKey,
        number: u32,
    },
    /// `parting` is absent when the consumer has vanished.
    Detach {
        consumer: ConsumerKey,
        parting: Option<Parting>,
    },
    Credit {
        consumer: ConsumerKey,
        messages: u32,
        bytes: usize,
    },
    Acknowledge {
        consumer: ConsumerKey,
        tags: Range<u64>,
    },
    Drain(ConsumerKey),
}

/// A subscriber that takes these channels by multicast.
#[derive(Debug, Clone)]
pub struct Listener {
    pub channels: Vec<usize>,
    pub token: u64,
    pub label: Arc<str>,
}

#[derive(Debug)]
pub struct DurableRequest {
    pub name: DurableName,
    pub pattern: Pattern,
    pub is_shared: bool,
    /// Tells this connection from an earlier one with the same client id.
    pub connection: u64,
}

/// A queue consumer's orderly close.
#[derive(Debug, Clone, Copy)]
pub struct Parting {
    pub asker: Asker,
    /// Deliveries with this tag or a later one were never seen by the application.
    pub first_unread: u64,
}

/// From an owner, to the shard of the consumers. Those that carry a message get it as a parcel.
#[derive(Debug)]
pub enum ToOutlet {
    /// From here on, the topic's messages go to these consumers, which are sorted.
    Route {
        topic: TopicId,
        destination: Destination,
        consumers: Vec<ConsumerKey>,
    },
    FanOut(TopicId),
    /// A queue's message, or with its topic a durable subscription's, for its `count`th time.
    Deliver {
        consumer: ConsumerKey,
        count: u32,
        topic: Option<Arc<Destination>>,
    },
    /// What was delivered before this has been taken back.
    Restart(ConsumerKey),
    /// A message from a channel's history, for a subscriber that is moving to TCP.
    Replay {
        consumer: ConsumerKey,
        destination: Destination,
    },
    Gap {
        consumer: ConsumerKey,
        messages: u64,
    },
    /// The queue has delivered all that it could.
    Drained(ConsumerKey),
}

/// From an owner, to the shard of a client.
#[derive(Debug)]
pub enum ToEdge {
    Settled(Ticket),
    Refused { origin: Origin, sequence: u64, denial: Denial },
    Pause(Origin),
    Resume(Origin),
    Expel { client: ClientKey, denial: Denial },
    Invite { consumer: ConsumerKey, invite: Box<ChannelInvite> },
    StreamEnd { consumer: ConsumerKey, channel: usize, next_sequence: u64 },
    Answer { asker: Asker, result: Result<(), Denial> },
    Statistics { asker: Asker, rows: Vec<Statistic> },
}

impl From<ToOwner> for Mail {
    fn from(mail: ToOwner) -> Self {
        Self::Owner(mail)
    }
}

impl From<ToOutlet> for Mail {
    fn from(mail: ToOutlet) -> Self {
        Self::Outlet(mail)
    }
}

impl From<ToEdge> for Mail {
    fn from(mail: ToEdge) -> Self {
        Self::Edge(mail)
    }
}

impl From<FromStorage> for Mail {
    fn from(mail: FromStorage) -> Self {
        Self::Stored(mail)
    }
}
