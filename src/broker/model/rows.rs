//! What a broker tells its administrators of the things that it has.

use serde::Serialize;

use super::ids::ConsumerId;
use crate::destination::Pattern;
use crate::store::DurableName;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct DestinationRow {
    pub name: String,
    pub is_static: bool,
    pub producers: u64,
    /// Of a topic: its live subscribers, by name or by pattern.
    pub consumers: u64,
    pub durables: u64,
    /// Of a topic: those of the durable and shared subscriptions to its very name.
    pub messages: u64,
    pub bytes: u64,
    pub unacknowledged: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DurableRow {
    pub name: String,
    pub client_id: String,
    pub topic: String,
    pub selector: Option<String>,
    pub no_local: bool,
    pub is_shared: bool,
    /// Whether it is a shared subscription that is not durable.
    pub is_transient: bool,
    pub consumers: u64,
    pub messages: u64,
    pub bytes: u64,
    pub unacknowledged: u64,
    #[serde(skip)]
    pub id: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ConsumerRow {
    pub connection_id: u64,
    pub user: String,
    pub client_id: String,
    pub peer: String,
    /// `queue` or `topic`.
    pub kind: String,
    pub destination: String,
    /// The name of its durable or shared subscription.
    pub subscription: Option<String>,
    pub is_browser: bool,
    /// What waits in the broker for its socket.
    pub backlog_bytes: u64,
    /// The messages that it has had a gap for.
    pub missed: u64,
    pub unacknowledged: u64,
    #[serde(skip)]
    pub id: ConsumerId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ConnectionRow {
    /// Under 2⁵³, so that JavaScript keeps it whole.
    pub connection_id: u64,
    pub user: String,
    pub client_id: String,
    pub peer: String,
    pub core: usize,
    pub connected_ms: u64,
    pub producers: u64,
    pub consumers: u64,
}

/// Which waiting messages to discard. Those that consumers hold stay.
#[derive(Debug, Clone)]
pub enum Purge {
    Queues(Pattern),
    /// These topics' last values, and what durable and shared subscriptions have of them.
    Topics(Pattern),
    Durable(DurableName),
    /// The one with this JMSMessageID, wherever it waits.
    Message(String),
}
