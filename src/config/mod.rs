//! The broker's configuration: what it holds, and how its files are read and changed.
//!
//! Each layer of reading uses only those
//! before it: `diagnostic`; `source` (bytes to lines); `syntax` (lines to keys, sections and
//! properties); `value`; `table` (keys to typed settings); a module for each kind of file; `load`.
//! What they build is in `settings`, and in `catalog` with its `entry`, `policy` and `bridges`,
//! and in `access`. A `Folder` changes the files: `edit` patches their text through a `sheet`, and
//! `saving` writes it.

mod access;
mod acl_file;
mod address;
mod aliases_file;
mod bridges;
mod bridges_file;
mod catalog;
mod change;
mod channels_file;
mod definitions_file;
mod destinations_file;
mod diagnostic;
mod durables_file;
mod edit;
mod entry;
mod failover;
mod files;
mod folder;
mod groups_file;
mod idle;
mod listing;
mod load;
mod main_file;
mod overlap;
mod password;
mod policy;
mod properties;
mod rights;
mod routes_file;
mod saving;
mod security_keys;
mod settings;
mod sheet;
mod source;
mod stores_file;
mod syntax;
mod table;
mod transports_file;
pub mod units;
mod users_file;
mod value;

pub use crate::secret::Secret;
pub(crate) use access::{ADMIN_GROUP, ADMIN_USER, EVERYONE, Group, User};
pub use access::{Access, Grant, Permission, Principal};
pub(crate) use address::{
    AddressError, Listen, parse_http_listen, parse_interface, parse_listen, parse_stomp_listen,
};
pub use aliases_file::Alias;
pub(crate) use bridges::Bridge;
pub use catalog::Properties;
pub(crate) use catalog::{Catalog, SubscriptionProperties};
pub use change::{Change, ChangeError, DefinitionKind, Edit, Setting};
pub(crate) use definitions_file::Definition;
pub(crate) use diagnostic::{ConfigError, Diagnostic};
pub use durables_file::DurableConfig;
pub use entry::Prefetch;
pub use failover::Failover;
pub use folder::Folder;
pub(crate) use idle::idle_parser;
pub(crate) use listing::PropertyRow;
pub(crate) use load::Loaded;
pub use password::Password;
pub use policy::{Overflow, Policy, SenderName, Trace, ValueKey};
pub use rights::{AdminRight, Right};
pub use routes_file::Zone;
pub(crate) use routes_file::{MAX_ROUTES, RouteSection};
pub(crate) use security_keys::WITHOUT_TLS;
pub use settings::{ChannelConfig, Config, Heartbeats, Http, Io, NpSendCheckMode};
pub(crate) use settings::{DEFAULT_PAYLOAD_BYTES, MAX_CORES};
pub(crate) use source::decode_text;
pub(crate) use stores_file::META_STORE;
pub use stores_file::{NONFAILSAFE_STORE, StoreConfig};
pub use transports_file::{NatsLogin, NatsTransport};
