//! The broker's configuration: what it holds, and how it is read from files.
//!
//! Reads files and looks up host and interface names. Opens no socket of its own and writes nothing.

mod address;
mod catalog;
mod overlap;
mod settings;
pub mod units;

pub use address::{AddressError, parse_interface, parse_listen};
pub use catalog::{Catalog, Prefetch, Properties, SubscriptionProperties};
pub use settings::{ChannelConfig, Config, DEFAULT_PORT, Heartbeats, Idle, Io, NpSendCheckMode};
