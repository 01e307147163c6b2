//! The client library. It needs nothing of the server.
//!
//! ```text
//! blocking, tokio   the public types; they differ only in how they wait
//! calls             each operation, written once
//! link              the sockets
//! search            finding the active one of several brokers
//! socket            TCP, with or without TLS
//! engine            the protocol, with no I/O
//! ```

pub mod blocking;
mod calls;
mod engine;
mod error;
mod event;
mod link;
mod macros;
mod options;
mod poller;
mod search;
mod socket;
mod subscription;
#[cfg(feature = "tokio")]
pub mod tokio;
mod url;

pub use error::{Error, Result};
pub use event::{Delivery, DeliveryTag, Event, Fallback, Gap, Unreadable};
pub use options::ConnectOptions;
pub use subscription::{Acknowledge, Multicast, Subscription};
