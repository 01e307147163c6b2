//! What the stations tell each other. Mail from one shard to another arrives in the order posted.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::Denial;
use super::identity::Identity;
use super::ids::{
    Asker, ClientKey, ConsumerId, ConsumerKey, LinkId, Origin, Ticket, TopicId, TransactionId,
};
use super::memory::Charge;
use super::storage::mail::{FromStorage, ToStorage};
use super::subject::{Load, Subject};
use super::traits::Filter;
use crate::destination::{Destination, Pattern};
use crate::message::DeliveryMode;
use crate::message::envelope::{Envelope, HAS_HEADERS};
use crate::selector::Selector;
use crate::store::{Definition, DurableName, Receipt};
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

    #[inline(always)]
    pub fn has_headers(self) -> bool {
        self.bytes().first().is_some_and(|flags| flags & HAS_HEADERS != 0)
    }
}

/// That of a message which has passed the edge.
#[inline]
pub fn envelope_of(message: &[u8]) -> Envelope<'_> {
    Envelope::read(message).expect("the edge has checked the message")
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
        publisher: Arc<Identity>,
        role: Role,
    },
    Unlink(LinkId),
    /// Comes with a long message.
    Publish {
        link: LinkId,
        receipt: Option<u64>,
    },
    /// Answer once all that came before this has been accepted or refused.
    Settle(Ticket),
    Subscribe {
        asker: Asker,
        consumer: ConsumerKey,
        request: Box<SubscribeRequest>,
    },
    Unsubscribe(ConsumerKey),
    /// Send the subscriber a listing of its topics' last values.
    Snapshot(ConsumerKey),
    /// Send the browser a listing of the messages that wait for a redelivery.
    ListRedeliveries {
        asker: Asker,
        consumer: ConsumerKey,
        identity: Arc<Identity>,
    },
    /// From a subscriber's home.
    Weigh(Weighing),
    /// Answer whether a temporary destination exists.
    LookUp {
        asker: Asker,
        destination: Destination,
    },
    CreateTemporary {
        asker: Asker,
        destination: Destination,
    },
    DeleteTemporary {
        asker: Option<Asker>,
        destination: Destination,
    },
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
        applicant: Applicant,
    },
    AttachDurable {
        asker: Asker,
        consumer: ConsumerKey,
        request: Box<DurableRequest>,
    },
    DeleteDurable {
        asker: Asker,
        name: DurableName,
        identity: Arc<Identity>,
    },
    /// Take back all that the consumer holds, and mark the place in its deliveries.
    Recover {
        consumer: ConsumerKey,
        first_unread: u64,
    },
    /// Take these back as having failed.
    Reject {
        consumer: ConsumerKey,
        tags: Range<u64>,
    },
    StageAcks {
        transaction: TransactionId,
        consumer: ConsumerKey,
        tags: Range<u64>,
    },
    /// Comes with a bridged message, which is to be in the `Prepare` that follows.
    StageSend {
        link: LinkId,
        sequence: u64,
    },
    Prepare(Preparation),
    RollBack {
        client: ClientKey,
        number: u32,
    },
    /// Take back what the consumer has not read, and give it no more.
    Release {
        consumer: ConsumerKey,
        parting: Parting,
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

#[derive(Debug, Clone)]
pub struct SubscribeRequest {
    pub pattern: Pattern,
    pub filter: Option<Arc<Filter>>,
    pub identity: Arc<Identity>,
    /// Those that it takes by multicast.
    pub channels: Vec<usize>,
    pub wants_snapshot: bool,
}

/// What a link carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Originals,
    /// A bridge's.
    Copies,
    /// A bridge's, for a target that the producer may not send to. Each is refused.
    ForbiddenCopies,
}

/// One who wants to be a queue's consumer.
#[derive(Debug)]
pub struct Applicant {
    pub manner: Manner,
    pub selector: Option<Selector>,
    pub identity: Arc<Identity>,
}

/// How a consumer takes a queue's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Acknowledges,
    NeverAcknowledges,
    Browses,
    /// It discards them, for an administrator.
    Purges,
}

impl Manner {
    /// Whether it waits its turn on an exclusive queue, and takes what comes back.
    pub fn is_recipient(self) -> bool {
        matches!(self, Self::Acknowledges | Self::NeverAcknowledges)
    }
}

/// One who has a backlog of a topic's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subscriber {
    Live(ConsumerId),
    /// A durable or shared subscription, by its id.
    Durable(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Up,
    Down,
}

/// A change in a subscriber's backlog of one topic.
#[derive(Debug)]
pub struct Weighing {
    pub topic: Arc<Subject>,
    pub subscriber: Subscriber,
    pub shift: Shift,
    pub load: Load,
}

/// Asks an owner to commit what has been sent under `number`, together with the other participants.
#[derive(Debug, Clone, Copy)]
pub struct Preparation {
    pub transaction: TransactionId,
    pub number: u32,
    pub committer: Committer,
    pub participants: usize,
    pub veto: Option<Denial>,
    /// Whether `flowControl` may hold the commit up.
    pub may_wait: bool,
    /// What a session may ask about it by.
    pub receipt: Option<Receipt>,
}

/// Who must hear a commit's outcome.
#[derive(Debug, Clone, Copy)]
pub enum Committer {
    Client(Asker),
    Bridge { producer: u32 },
}

#[derive(Debug)]
pub struct ListingPart {
    pub messages: Vec<Listed>,
    /// Where it cuts each of the sender's channels.
    pub cuts: Vec<(u32, u64)>,
    pub charge: Charge,
}

/// A copy of a message that stays where it is, for its `count`th delivery.
#[derive(Debug)]
pub struct Listed {
    pub subject: Arc<Subject>,
    pub count: u32,
    pub message: Bytes,
}

#[derive(Debug)]
pub struct DurableRequest {
    /// With the id that the subscription gets if it is new.
    pub definition: Definition,
    pub manner: Manner,
    pub identity: Arc<Identity>,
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
        subject: Arc<Subject>,
        consumers: Vec<ConsumerKey>,
    },
    /// A message that is long or not ordinary, or whose topic is not ordinary.
    FanOut(TopicId),
    /// A message that some routes' subscribers are not to have.
    FanOutBut {
        topic: TopicId,
        skipped: SmallVec<[ConsumerKey; 2]>,
        is_ordinary: bool,
    },
    /// A queue's message for its `count`th time, with its destination if that is not the queue.
    Deliver {
        consumer: ConsumerKey,
        count: u32,
        destination: Option<Destination>,
    },
    /// What was delivered before this has been taken back.
    Restart(ConsumerKey),
    /// A topic's message for one subscriber: replayed, delayed, or a monitor's event.
    Offer {
        consumer: ConsumerKey,
        subject: Arc<Subject>,
    },
    /// The sender's part of a listing.
    Listing {
        consumer: ConsumerKey,
        part: Box<ListingPart>,
    },
    Gap {
        consumer: ConsumerKey,
        messages: u64,
    },
    /// The sender has delivered all that it could.
    Drained(ConsumerKey),
    /// The browser has seen all that there is.
    End(ConsumerKey),
}

/// From an owner, to the shard of a client.
#[derive(Debug)]
pub enum ToEdge {
    Settled(Ticket),
    Refused { origin: Origin, sequence: u64, denial: Denial },
    Bridged { client: ClientKey, producer: u32, result: Result<(), Denial> },
    Pause(Origin),
    Resume(Origin),
    Expel { client: ClientKey, denial: Denial },
    Cancel { consumer: ConsumerKey, denial: Denial },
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
