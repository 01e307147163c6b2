//! What a command answers. Its JSON is what `ringcast admin --json` and the HTTP API give.

use serde::Serialize;
use serde_json::Value as Json;

use super::DestinationListing;
use crate::broker::rows::{ConnectionRow, ConsumerRow, DurableRow};

#[derive(Debug, Default, Serialize)]
pub struct Reply {
    /// What was done or found, for people.
    pub message: String,
    pub notices: Vec<String>,
    /// How many messages were purged or moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// What the rows are, such as `queues`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Rows>,
}

/// The listings that can be very long have a type each, which takes far less memory.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Rows {
    Destinations(Vec<DestinationListing>),
    Durables(Vec<DurableRow>),
    Consumers(Vec<ConsumerRow>),
    Connections(Vec<ConnectionRow>),
    Objects(Vec<Json>),
}

impl Rows {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Destinations(rows) => rows.len(),
            Self::Durables(rows) => rows.len(),
            Self::Consumers(rows) => rows.len(),
            Self::Connections(rows) => rows.len(),
            Self::Objects(rows) => rows.len(),
        }
    }
}

impl Reply {
    pub fn said(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    /// Says that `count` messages were treated as `verb` tells.
    pub(super) fn counting(verb: &str, count: u64) -> Self {
        Self {
            count: Some(count),
            ..Self::said(format!("{verb} {}", super::counted(count, "message")))
        }
    }

    pub(super) fn listing(listing: &'static str, rows: Rows) -> Self {
        let message = match rows.len() {
            0 => format!("No {listing}"),
            count => super::counted(count as u64, "row"),
        };
        Self { listing: Some(listing), rows: Some(rows), ..Self::said(message) }
    }

    pub(super) fn noting(mut self, notices: impl IntoIterator<Item = String>) -> Self {
        self.notices.extend(notices);
        self
    }
}
