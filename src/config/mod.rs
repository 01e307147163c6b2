//! The broker's configuration: what it holds, and how it is read from files.
//!
//! Reads files and looks up host and interface names; writes nothing. Each layer uses only those
//! before it: `diagnostic`; `source` (bytes to lines); `syntax` (lines to keys, sections and
//! properties); `value`; `table` (keys to typed settings); a module for each kind of file; `load`.
//! What they build is in `settings`, and in `catalog` with its `entry`, `policy` and `bridges`.

mod address;
mod bridges;
mod bridges_file;
mod catalog;
mod channels_file;
mod destinations_file;
mod diagnostic;
mod durables_file;
mod entry;
mod load;
mod main_file;
mod overlap;
mod policy;
mod properties;
mod settings;
mod source;
mod stores_file;
mod syntax;
mod table;
pub mod units;
mod value;

pub use crate::Idle;
pub use address::{AddressError, parse_interface, parse_listen};
pub use bridges::Bridge;
pub use catalog::{Catalog, Properties, SubscriptionProperties};
pub use diagnostic::{ConfigError, Diagnostic};
pub use durables_file::DurableConfig;
pub use entry::Prefetch;
pub use load::Loaded;
pub use policy::{Overflow, Policy, SenderName, Trace, ValueKey};
pub use settings::{
    ChannelConfig, Config, DEFAULT_PAYLOAD_BYTES, DEFAULT_PORT, Heartbeats, Io, MAX_CORES,
    NpSendCheckMode,
};
pub use stores_file::{META_STORE, NONFAILSAFE_STORE, StoreConfig};
