//! The Ringcast client.

#[doc(hidden)]
pub mod destination;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod multicast;
#[doc(hidden)]
pub mod wire;

#[cfg(feature = "server")]
#[doc(hidden)]
pub mod config;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod doctor;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod load;

pub use destination::{Destination, DestinationKind, NameError};
pub use message::{BodyKind, DeliveryMode, FormatError, Message, MessageId, Value};
pub use wire::{ErrorCode, Refusal, Statistic};
