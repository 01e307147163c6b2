//! What can go wrong for a client.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::destination::NameError;
use crate::message::{FormatError, ValueError};
use crate::wire::{ErrorCode, Refusal};

/// The result of a client call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a client call failed.
///
/// Programs should go by the variant and by [`code`](Self::code). The words are for people, and may
/// change between versions.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server URL cannot be used.
    #[error("bad server URL {url:?}: {problem}")]
    #[non_exhaustive]
    Url {
        /// The URL as given, but for anything before an `@`, which could be a password.
        url: String,
        /// What is wrong with it.
        problem: String,
    },
    /// No connection could be made.
    #[error("cannot connect to {url}: {cause}")]
    #[non_exhaustive]
    Connect {
        /// The last URL that was tried.
        url: String,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// A name or pattern breaks the naming rules.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A selector breaks the grammar, or one of its limits.
    #[error("{problem}")]
    #[non_exhaustive]
    Selector {
        /// Where the fault starts, counting characters from 1.
        position: usize,
        /// The position and the cause, in words.
        problem: String,
    },
    /// A message cannot hold a property, or an element of its body.
    #[error(transparent)]
    Value(#[from] ValueError),
    /// A received message's properties or body cannot be read.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// The broker refused a request, or would have. The connection goes on.
    #[error("refused: {0}")]
    Refused(Refusal),
    /// The broker refused messages that a producer had sent. The producer goes on.
    ///
    /// With [`ErrorCode::CONNECTION_LOST`], a reconnect has left NON_PERSISTENT messages
    /// unconfirmed. They may have been delivered, and are not sent again.
    #[error("message refused: {refusal}")]
    #[non_exhaustive]
    SendRefused {
        /// Which messages, by [`MessageId::sequence`](crate::MessageId::sequence).
        sequences: Range<u64>,
        /// Why.
        refusal: Refusal,
    },
    /// The broker could not commit a transaction, and has rolled it back.
    #[error("the transaction was rolled back: {0}")]
    RolledBack(Refusal),
    /// The answer to a commit was lost, and no broker could be asked for it. The transaction has
    /// taken effect wholly or not at all.
    #[error("the outcome of the commit is unknown: {0}")]
    CommitUnknown(Box<Error>),
    /// A fault-tolerant connection lost its broker during a call that cannot be repeated. The
    /// connection goes on.
    #[error("the broker was lost, and {0}")]
    Interrupted(String),
    /// The connection has ended. Every later call fails the same way.
    #[error("disconnected: {0}")]
    Disconnected(Refusal),
    /// The application has closed the connection.
    #[error("the connection is closed")]
    Closed,
    /// A subscription requires multicast, and has none.
    #[error("multicast is required, but {0}")]
    NoMulticast(String),
    /// A call makes no sense as it was made.
    #[error("{0}")]
    Usage(String),
}

impl Error {
    /// The stable code of a refusal or a disconnection. A bad name or selector has the code that the
    /// broker would have given.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Refused(refusal)
            | Self::RolledBack(refusal)
            | Self::SendRefused { refusal, .. }
            | Self::Disconnected(refusal) => Some(refusal.code()),
            Self::Name(_) => Some(ErrorCode::INVALID_NAME),
            Self::Selector { .. } => Some(ErrorCode::INVALID_SELECTOR),
            _ => None,
        }
    }

    pub(super) fn url(url: &str, problem: &str) -> Self {
        let url = url.rsplit_once('@').map_or(url.to_owned(), |(_, place)| format!("***@{place}"));
        Self::Url { url, problem: problem.to_owned() }
    }

    pub(super) fn connect(url: &str, cause: io::Error) -> Self {
        Self::Connect { url: url.to_owned(), cause: cause.into() }
    }

    /// Whether a later connection, or one to another broker, may fare better.
    pub(super) fn may_pass(&self) -> bool {
        const PASSING: [ErrorCode; 11] = [
            ErrorCode::CONNECTION_LOST,
            ErrorCode::HEARTBEAT_TIMEOUT,
            ErrorCode::HANDSHAKE_TIMEOUT,
            ErrorCode::STALLED_FRAME,
            ErrorCode::TRUNCATED_FRAME,
            ErrorCode::SHUTTING_DOWN,
            ErrorCode::STORE_FAILED,
            ErrorCode::SESSION_IN_USE,
            ErrorCode::CLIENT_ID_IN_USE,
            ErrorCode::TOO_MANY_CONNECTIONS,
            ErrorCode::TOO_MANY_LOGINS,
        ];
        matches!(self, Self::Connect { .. })
            || self.code().is_some_and(|code| PASSING.contains(&code))
    }

    pub(super) fn unanswered(timeout: Duration) -> Self {
        let reason = format!("the server did not answer the handshake within {timeout:?}");
        Self::Disconnected(Refusal::new(ErrorCode::HANDSHAKE_TIMEOUT, reason))
    }

    pub(super) fn hung_up() -> Self {
        Self::lost("the broker ended the connection without a reason")
    }

    pub(super) fn lost(cause: impl std::fmt::Display) -> Self {
        Self::Disconnected(Refusal::new(ErrorCode::CONNECTION_LOST, cause))
    }
}
