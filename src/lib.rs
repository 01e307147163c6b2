//! The client of Ringcast, a message broker with queues, topics and reliable multicast.
//!
//! [`Connection`] blocks, and can busy-poll. `ringcast::tokio` has the same calls for async code.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use ringcast::{Connection, DeliveryMode, Destination, Event, Message, Subscription};
//!
//! let connection = Connection::connect("tcp://127.0.0.1:7222")?;
//! let mut quotes = connection.subscribe(Subscription::topic("quotes.>")?)?;
//!
//! let mut producer = connection.producer(DeliveryMode::Reliable)?;
//! producer.send(&Destination::topic("quotes.fx.EURUSD")?, &Message::text("1.0842"))?;
//!
//! if let Some(Event::Message(quote)) = quotes.receive(Duration::from_secs(1))? {
//!     println!("{} {:?}", quote.destination().name(), quote.as_text());
//! }
//! # Ok::<(), ringcast::Error>(())
//! ```
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `tls` | on | `ssl://` URLs |
//! | `tokio` | on | The async client |
//! | `server` | on | The broker and the `ringcast` command. Applications turn it off |
//!
//! Modules that this documentation does not show are the broker's insides. They are public for its
//! own tests and benchmarks, and change without notice.
#![warn(missing_docs)]

mod client;
mod clock;
mod idle;
mod random;
#[cfg(feature = "server")]
mod secret;

#[doc(hidden)]
pub mod destination;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod multicast;
#[doc(hidden)]
pub mod selector;
#[cfg(feature = "tls")]
mod tls;
#[doc(hidden)]
pub mod wire;

#[cfg(feature = "server")]
#[doc(hidden)]
pub mod admin;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod broker;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod config;
#[cfg(feature = "server")]
mod doctor;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod load;
#[cfg(feature = "server")]
mod local;
#[cfg(feature = "server")]
mod peers;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod routing;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod runtime;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod session;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod stomp;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod store;
#[cfg(feature = "server")]
mod textual;
#[cfg(feature = "server")]
mod transport;

pub use client::blocking::{Connection, Consumer, Producer, Requester, Transaction};
#[cfg(feature = "tokio")]
pub use client::tokio;
pub use client::{
    Acknowledge, ConnectOptions, Delivery, DeliveryTag, Error, Event, Fallback, Gap, Multicast,
    Result, Subscription, Unreadable,
};
pub use destination::{Destination, DestinationKind, NameError};
pub use idle::Idle;
pub use message::{BodyKind, DeliveryMode, FormatError, Message, MessageId, Value, ValueError};
pub use wire::url::DEFAULT_URL;
pub use wire::{ErrorCode, Refusal, Statistic};

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust-client.md")]
struct Manual;
