//! The refusals that can happen once a message. They allocate nothing until a client is told.

use std::io::ErrorKind;

use crate::wire::{ErrorCode, Refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    DiskFull,
    StoreUnwritable,
    DatabaseDown,
    DatabaseSilent,
    DurableInUse,
    DurableSharingDiffers,
    NoSuchDurable,
    TooManyDurables,
    NoSuchDestination,
    NoSuchTemporary,
    SystemDestination,
    DestinationFull,
    TooLarge,
    HeadersTooLarge,
    SenderGone,
    OutOfMemory,
    ChannelOverrun,
    TooManyDestinations,
    IgnoredPause,
    StoppedConsuming,
    BacklogOverrun,
    RepliesUnread,
    NotAuthorized,
    TopicMoved,
    Disconnected,
    DurableExists,
    DurableDeleted,
    RolledBack,
}

impl Denial {
    /// For a store that could not make a file.
    pub fn from_io(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            ErrorKind::NotConnected => Self::DatabaseDown,
            _ => Self::StoreUnwritable,
        }
    }

    pub fn code(self) -> ErrorCode {
        match self {
            Self::DiskFull | Self::StoreUnwritable | Self::DatabaseDown => ErrorCode::STORE_FULL,
            Self::DatabaseSilent => ErrorCode::STORE_FAILED,
            Self::DurableInUse | Self::DurableSharingDiffers => ErrorCode::DURABLE_IN_USE,
            Self::NoSuchDurable | Self::DurableDeleted => ErrorCode::NO_SUCH_DURABLE,
            Self::NotAuthorized => ErrorCode::NOT_AUTHORIZED,
            Self::RolledBack => ErrorCode::ROLLED_BACK,
            Self::TopicMoved => ErrorCode::TOPIC_MOVED,
            Self::Disconnected => ErrorCode::DISCONNECTED_BY_ADMIN,
            Self::DurableExists => ErrorCode::ALREADY_EXISTS,
            Self::NoSuchDestination | Self::NoSuchTemporary => ErrorCode::NO_SUCH_DESTINATION,
            Self::SystemDestination => ErrorCode::NOT_PERMITTED,
            Self::DestinationFull => ErrorCode::DESTINATION_FULL,
            Self::SenderGone => ErrorCode::CONNECTION_LOST,
            Self::TooLarge | Self::HeadersTooLarge => ErrorCode::MESSAGE_TOO_LARGE,
            Self::OutOfMemory | Self::ChannelOverrun => ErrorCode::OUT_OF_MEMORY,
            Self::TooManyDestinations | Self::TooManyDurables => ErrorCode::LIMIT_EXCEEDED,
            Self::IgnoredPause => ErrorCode::PROTOCOL_VIOLATION,
            Self::StoppedConsuming | Self::BacklogOverrun | Self::RepliesUnread => {
                ErrorCode::SLOW_CONSUMER
            }
        }
    }

    /// This as a refusal that names its `subject`.
    pub fn about(self, subject: impl std::fmt::Display) -> Refusal {
        Refusal::new(self.code(), format_args!("{subject}: {}", self.reason()))
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::DiskFull => {
                "the store's disk is full: no space is left on it, or the quota is reached"
            }
            Self::StoreUnwritable => {
                "the store cannot make a new file; the broker's log has the cause"
            }
            Self::DatabaseDown => "the store's database is down; the broker's log has the cause",
            Self::DatabaseSilent => {
                "a store's database is down, and what is unconfirmed may or may not be stored"
            }
            Self::DurableInUse => {
                "the subscription has a consumer, and is not shared or has another topic or selector"
            }
            Self::DurableSharingDiffers => {
                "a durable subscription of this name exists, and one of the two is shared"
            }
            Self::NoSuchDurable => "there is no durable subscription of this name and client id",
            Self::TooManyDurables => {
                "the broker has 50,000 durable and shared subscriptions already"
            }
            Self::NoSuchDestination => {
                "the broker's configuration has neither this destination nor a wildcard entry that covers it"
            }
            Self::NoSuchTemporary => {
                "the temporary destination has been deleted, or its connection has ended"
            }
            Self::SystemDestination => "only the broker sends to a system destination",
            Self::DestinationFull => "the destination is at its maxmsgs or maxbytes",
            Self::SenderGone => "the producer went before its messages could be committed",
            Self::HeadersTooLarge => {
                "the message's headers and properties are longer than 1,000,000 bytes"
            }
            Self::TooLarge => "the message's body is larger than max_client_msg_size",
            Self::OutOfMemory => "the broker holds max_msg_memory of messages already",
            Self::ChannelOverrun => "the multicast channel is too far behind its maxrate",
            Self::TooManyDestinations => {
                "a core has max_destinations_per_core dynamic queues or topics already"
            }
            Self::IgnoredPause => "the client kept publishing to a paused destination",
            Self::StoppedConsuming => {
                "a subscriber's backlog was full, and it took nothing for a second while publishers waited"
            }
            Self::BacklogOverrun => "a subscriber's backlog grew far past max_subscriber_backlog",
            Self::RepliesUnread => "the client left 16 MB of replies unread",
            Self::NotAuthorized => "the user has not been granted the right to do this",
            Self::TopicMoved => "the topic has been given another channel; subscribe again",
            Self::Disconnected => "an administrator has ended the connection",
            Self::DurableExists => "a durable subscription of this name and client id exists",
            Self::RolledBack => "the commit has not taken effect, and never will",
            Self::DurableDeleted => "an administrator has deleted the subscription",
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self::new(denial.code(), denial.reason())
    }
}
