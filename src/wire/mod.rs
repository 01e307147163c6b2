//! The native protocol as bytes: frames, the records inside them, and error codes. It does no I/O
//! and keeps no session state. `docs/protocol.md` is its specification.

mod acks;
mod broker_frame;
mod client_frame;
mod code;
pub mod codec;
pub mod framing;
mod handshake;
pub mod joining;
pub mod record;
#[cfg(feature = "server")]
pub(crate) mod refusals;
mod statistic;
mod subscribe;
pub mod url;

pub use acks::{AckRanges, Consumed, TagRanges};
pub use broker_frame::{BrokerFrame, ChannelInvite};
pub use client_frame::{ClientFrame, Publish};
pub use code::{ErrorCode, Refusal};
pub use handshake::{Confirmation, Hello, Welcome};
pub use statistic::Statistic;
pub use subscribe::Subscribe;

/// The protocol version that this build speaks.
pub const VERSION: u16 = 1;
/// The feature of a connection whose session outlasts it.
pub const FAULT_TOLERANT: u64 = 1;
/// The feature of a connection between two brokers.
pub const ROUTE: u64 = 2;
/// Opens HELLO and WELCOME.
pub const MAGIC: [u8; 4] = *b"RCST";
/// A prefetch that means: messages are not counted, and only byte credit bounds the consumer.
pub const PREFETCH_UNCOUNTED: u32 = u32::MAX;
/// What a consumer usually holds unread of what came by TCP: 1.6 ms of a 10-gigabit link.
pub const CONSUMER_WINDOW_BYTES: u32 = 2 << 20;
/// The most messages that a consumer may ask to hold unread.
pub const MAX_PREFETCH: u32 = 1_000_000;
/// The most aliases that the producers of one connection may have defined at once.
pub const MAX_ALIASES: usize = 1 << 20;
/// The longest name of a durable subscription, and the longest client id.
pub const MAX_DURABLE_NAME_BYTES: usize = 255;
/// The most durable subscriptions that a broker keeps. One record of a store can name them all.
pub const MAX_DURABLES: usize = 50_000;
