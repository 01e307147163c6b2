//! What edges, and subscribers' homes, ask of a destination's owner.

use std::ops::Range;
use std::sync::Arc;

use crate::broker::model::attributes::Filter;
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{
    Asker, ClientKey, ConsumerKey, LinkId, Origin, Subscriber, Ticket, TransactionId,
};
use crate::broker::model::load::{Load, Shift};
use crate::broker::model::profile::Profile;
use crate::destination::{Destination, Pattern};
use crate::selector::Selector;
use crate::store::{Definition, DurableName, Receipt};

/// A message on its way to the owner of its destination.
#[derive(Debug, Clone, Copy)]
pub struct Published<'a> {
    pub link: LinkId,
    /// The producer's sequence number, if it wants to hear of a refusal.
    pub receipt: Option<u64>,
    pub content: Content<'a>,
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
    BacklogChanged(BacklogChange),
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
        request: AttachRequest,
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
pub struct AttachRequest {
    pub mode: ConsumerMode,
    pub selector: Option<Selector>,
    pub identity: Arc<Identity>,
}

/// How a consumer takes a queue's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConsumerMode {
    Acknowledges,
    NeverAcknowledges,
    Browses,
    /// It discards them, for an administrator.
    Purges,
}

impl ConsumerMode {
    /// Whether it waits its turn on an exclusive queue, and takes what comes back.
    pub fn is_recipient(self) -> bool {
        matches!(self, Self::Acknowledges | Self::NeverAcknowledges)
    }
}

/// A change in a subscriber's backlog of one topic.
#[derive(Debug)]
pub struct BacklogChange {
    pub topic: Arc<Profile>,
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
pub struct DurableRequest {
    /// With the id that the subscription gets if it is new.
    pub definition: Definition,
    pub mode: ConsumerMode,
    pub identity: Arc<Identity>,
}

/// A queue consumer's orderly close.
#[derive(Debug, Clone, Copy)]
pub struct Parting {
    pub asker: Asker,
    /// Deliveries with this tag or a later one were never seen by the application.
    pub first_unread: u64,
}
