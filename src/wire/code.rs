//! Error codes. A number keeps its meaning for good and is never reused.

use std::fmt;

use super::codec::{Malformed, Put, Reader};
use crate::destination::NameError;

/// Why the broker refused something or closed a connection.
///
/// The numbers and names are stable. A later broker may send a code that has no constant here.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ErrorCode(u16);

macro_rules! error_codes {
    ($($(#[$doc:meta])* $constant:ident = $number:literal $name:literal,)*) => {
        impl ErrorCode {
            $($(#[$doc])* pub const $constant: Self = Self($number);)*

            /// The code's name, as logs and statistics show it, or `unknown`.
            pub fn name(self) -> &'static str {
                match self.0 {
                    $($number => $name,)*
                    _ => "unknown",
                }
            }
        }
    };
}

error_codes! {
    /// The client closed the connection in good order.
    CLOSED = 0 "closed",
    /// The broker is shutting down.
    SHUTTING_DOWN = 1 "shutting_down",
    /// The first bytes were not a Ringcast handshake.
    BAD_HANDSHAKE = 2 "bad_handshake",
    /// The two sides share no protocol version.
    UNSUPPORTED_VERSION = 3 "unsupported_version",
    /// The handshake did not finish within `handshake_timeout`.
    HANDSHAKE_TIMEOUT = 4 "handshake_timeout",
    /// A frame could not be decoded.
    MALFORMED_FRAME = 5 "malformed_frame",
    /// A frame was longer than the protocol allows.
    FRAME_TOO_LARGE = 6 "frame_too_large",
    /// The connection ended in the middle of a frame.
    TRUNCATED_FRAME = 7 "truncated_frame",
    /// A frame was begun and then no more of it came.
    STALLED_FRAME = 8 "stalled_frame",
    /// A well-formed frame broke a rule of the protocol.
    PROTOCOL_VIOLATION = 9 "protocol_violation",
    /// Nothing came from the peer, not even heartbeats.
    HEARTBEAT_TIMEOUT = 10 "heartbeat_timeout",
    /// A subscriber with a full backlog took nothing for a second, or a client left replies unread.
    SLOW_CONSUMER = 11 "slow_consumer",
    /// The broker is at `max_connections`.
    TOO_MANY_CONNECTIONS = 12 "too_many_connections",
    /// The connection ended without a CLOSE frame.
    CONNECTION_LOST = 13 "connection_lost",
    /// Another connection has this client id.
    CLIENT_ID_IN_USE = 14 "client_id_in_use",
    /// A store has failed, or its database has not answered in time. What was confirmed is safe.
    STORE_FAILED = 15 "store_failed",
    /// The user name or the password is wrong, or the user has been deleted.
    BAD_LOGIN = 16 "bad_login",
    /// Too many logins have failed or are waiting. A later one may succeed.
    TOO_MANY_LOGINS = 17 "too_many_logins",
    /// An administrator has ended the connection.
    DISCONNECTED_BY_ADMIN = 18 "disconnected_by_admin",
    /// Two connections have one session. The older is ended, and the newer may try again.
    SESSION_IN_USE = 19 "session_in_use",
    /// A name or pattern breaks the naming rules.
    INVALID_NAME = 100 "invalid_name",
    /// The configuration neither lists the destination nor has a wildcard entry that covers it.
    NO_SUCH_DESTINATION = 101 "no_such_destination",
    /// The message is larger than `max_client_msg_size`.
    MESSAGE_TOO_LARGE = 102 "message_too_large",
    /// The store has no room for the message, because its disk is full or cannot be written, or its
    /// database is down.
    STORE_FULL = 103 "store_full",
    /// The broker holds `max_msg_memory` of messages already.
    OUT_OF_MEMORY = 104 "out_of_memory",
    /// A limit on the number of producers, consumers, aliases or destinations is reached.
    LIMIT_EXCEEDED = 105 "limit_exceeded",
    /// The durable subscription has a consumer, or is of the other kind, shared or not.
    DURABLE_IN_USE = 106 "durable_in_use",
    /// There is no durable subscription of that name and client id.
    NO_SUCH_DURABLE = 107 "no_such_durable",
    /// A selector breaks the grammar, or one of its limits.
    INVALID_SELECTOR = 108 "invalid_selector",
    /// The destination is at its `maxmsgs` or `maxbytes`.
    DESTINATION_FULL = 109 "destination_full",
    /// The destination is the system's, or another connection's temporary one, and cannot be used so.
    NOT_PERMITTED = 110 "not_permitted",
    /// The temporary destination cannot be deleted while it has a consumer.
    DESTINATION_IN_USE = 111 "destination_in_use",
    /// The user lacks the right.
    NOT_AUTHORIZED = 112 "not_authorized",
    /// An admin command is unknown or malformed, or one of its values is.
    BAD_COMMAND = 113 "bad_command",
    /// An admin command names something that does not exist.
    NOT_FOUND = 114 "not_found",
    /// An admin command would create something that exists.
    ALREADY_EXISTS = 115 "already_exists",
    /// An admin command could not be carried out, and has changed nothing.
    CHANGE_FAILED = 116 "change_failed",
    /// The topic's channel has changed. A new subscription gets its messages.
    TOPIC_MOVED = 117 "topic_moved",
    /// A transaction that a lost connection interrupted has not taken effect, and never will.
    ROLLED_BACK = 118 "rolled_back",
}

impl ErrorCode {
    /// The code with this number, whether or not it has a constant here.
    pub const fn from_number(number: u16) -> Self {
        Self(number)
    }

    /// The code's number on the wire.
    pub const fn number(self) -> u16 {
        self.0
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ErrorCode({} {})", self.0, self.name())
    }
}

/// The broker's "no": a stable code for programs, and a sentence for people.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason} ({code})")]
pub struct Refusal {
    code: ErrorCode,
    reason: String,
}

impl Refusal {
    /// A refusal of this kind, for this reason.
    pub fn new(code: ErrorCode, reason: impl fmt::Display) -> Self {
        Self { code, reason: reason.to_string() }
    }

    /// What kind of refusal this is.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The cause in words, which may change between versions.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { code: ErrorCode(reader.u16()?), reason: reader.text()?.to_owned() })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_u16(self.code.0);
        out.put_text(&self.reason);
    }
}

impl From<NameError> for Refusal {
    fn from(error: NameError) -> Self {
        Self::new(ErrorCode::INVALID_NAME, error)
    }
}

impl From<Malformed> for Refusal {
    fn from(error: Malformed) -> Self {
        Self::new(ErrorCode::MALFORMED_FRAME, error)
    }
}
