//! The Ringcast client.

#[doc(hidden)]
pub mod destination;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod multicast;
#[doc(hidden)]
pub mod wire;

mod random;

#[cfg(feature = "server")]
#[doc(hidden)]
pub mod broker;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod config;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod doctor;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod load;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod runtime;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod session;

pub use destination::{Destination, DestinationKind, NameError};
pub use message::{BodyKind, DeliveryMode, FormatError, Message, MessageId, Value};
pub use wire::{ErrorCode, Refusal, Statistic};
