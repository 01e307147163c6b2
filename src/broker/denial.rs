//! The refusals that can happen once a message. They allocate nothing until a client is told.

use crate::wire::{ErrorCode, Refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    NoStore,
    NoSuchDestination,
    TooLarge,
    OutOfMemory,
    ChannelOverrun,
    TooManyDestinations,
    IgnoredPause,
    StoppedConsuming,
    BacklogOverrun,
    RepliesUnread,
}

impl Denial {
    pub fn code(self) -> ErrorCode {
        match self {
            Self::NoStore => ErrorCode::NO_STORE,
            Self::NoSuchDestination => ErrorCode::NO_SUCH_DESTINATION,
            Self::TooLarge => ErrorCode::MESSAGE_TOO_LARGE,
            Self::OutOfMemory | Self::ChannelOverrun => ErrorCode::OUT_OF_MEMORY,
            Self::TooManyDestinations => ErrorCode::LIMIT_EXCEEDED,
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
            Self::NoStore => {
                "this broker has no store for persistent messages: send them as non-persistent or reliable"
            }
            Self::NoSuchDestination => {
                "the broker's configuration has neither this destination nor a wildcard entry that covers it"
            }
            Self::TooLarge => "the message's body is larger than max_client_msg_size",
            Self::OutOfMemory => "the broker holds max_msg_memory of messages already",
            Self::ChannelOverrun => "the multicast channel is too far behind its maxrate",
            Self::TooManyDestinations => "a core has 1,000,000 queues or topics already",
            Self::IgnoredPause => "the client kept publishing to a paused destination",
            Self::StoppedConsuming => {
                "a subscriber's backlog was full, and it took nothing for a second while publishers waited"
            }
            Self::BacklogOverrun => "a subscriber's backlog grew far past max_subscriber_backlog",
            Self::RepliesUnread => "the client left 16 MB of replies unread",
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self::new(denial.code(), denial.reason())
    }
}
