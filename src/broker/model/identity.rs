//! Who a client is, for as long as it is connected.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use crate::random::random_u64;
use crate::store::LEASE_PREFIX;

/// JavaScript keeps 53 bits of a number.
const UNUSED_ID_BITS: u32 = 11;

/// What all the connections of a fault-tolerant client's session have in common.
#[derive(Debug, Clone, Copy)]
pub struct SessionIds {
    pub public: u64,
    pub secret: u64,
}

pub struct Identity {
    /// Names the connection in logs and statistics.
    pub label: String,
    /// Empty for none.
    pub client_id: Arc<str>,
    pub user: String,
    /// Part of the names of its temporary destinations, and so no secret.
    pub connection_id: u64,
    /// What `noLocal` knows its messages by.
    pub mark: u64,
    /// Of the broker's own connections: it has every right, and what it sends is left as it is.
    pub is_privileged: bool,
    /// Of a transport's connection: it has every right, and says that its messages are imported.
    pub is_transport: bool,
    /// The source of its commits' receipts, if it has a session. No other client can guess it.
    pub session: Option<u64>,
    /// This connection's alone. It proves that a multicast NAK comes from this client.
    pub(in crate::broker) token: u64,
}

impl Identity {
    pub fn new(label: &str, client_id: &str, user: &str) -> Self {
        Self {
            label: label.into(),
            client_id: client_id.into(),
            user: if user.is_empty() { "anonymous" } else { user }.into(),
            connection_id: random_u64() >> UNUSED_ID_BITS,
            session: None,
            is_privileged: false,
            is_transport: false,
            mark: mark_for(client_id),
            token: random_u64(),
        }
    }

    pub fn join(&mut self, SessionIds { public, secret }: SessionIds) {
        (self.connection_id, self.session) = (public >> UNUSED_ID_BITS, Some(secret));
        self.mark = mark_for(&self.lessee());
    }

    /// The client id of its leased subscriptions, from which `noLocal` has their mark.
    pub(in crate::broker) fn lessee(&self) -> Arc<str> {
        match &*self.client_id {
            "" => format!("{LEASE_PREFIX}{}", self.connection_id).into(),
            _ => self.client_id.clone(),
        }
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Identity").field("label", &self.label).finish_non_exhaustive()
    }
}

/// Connections with one client id have one mark, since their durable subscriptions outlast each.
pub fn mark_for(client_id: &str) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    if client_id.is_empty() { random_u64() } else { HASHER.hash_one(client_id) }
}

const ROUTE_PREFIX: &str = "$ROUTE$.";

/// That of the route to `peer`.
pub fn client_id(peer: &str) -> String {
    format!("{ROUTE_PREFIX}{peer}")
}

/// The peer whose route has this client id.
pub fn peer_of(client_id: &str) -> Option<&str> {
    client_id.strip_prefix(ROUTE_PREFIX)
}

impl Identity {
    /// The peer, if this is a route's connection.
    pub(in crate::broker) fn route(&self) -> Option<&str> {
        peer_of(&self.client_id).filter(|_| self.is_privileged)
    }
}
