//! Reliable multicast: a stream of records, cut into numbered datagrams and repaired on request.
//! `docs/multicast-protocol.md` has the formats and the rules.
//!
//! The sender and the receiver are state machines: events and the time go in, work comes out. Only
//! `socket` does I/O. Depends on `wire` and `destination`.

mod counters;
pub mod datagram;
mod decoder;
mod receiver;
#[cfg(feature = "server")]
mod sender;
mod socket;

pub use datagram::PAYLOAD_BYTES;
pub use receiver::{Receiver, StreamEvent};
#[cfg(feature = "server")]
pub use sender::{Recipient, Replayed, Sender, SenderSettings, TopicHandle, Transmit};
pub use socket::ReceiveSockets;
#[cfg(feature = "server")]
pub use socket::SendSocket;

/// A point in a stream at which a datagram and a message both begin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StreamPosition {
    pub datagram: u64,
    pub sequence: u64,
}
