//! How destinations and properties are spelled in headers.

use super::quoted;
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::wire::{ErrorCode, Refusal};

/// Goes before the name of a property that would otherwise be taken for one of [`is_reserved`].
pub const PROPERTY_PREFIX: &str = "property.";

/// Whether a header of STOMP's SEND or MESSAGE is something other than a property.
pub fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        "ack"
            | "body-error"
            | "body-type"
            | "content-length"
            | "correlation-id"
            | "delay"
            | "delivery-count"
            | "delivery-time"
            | "destination"
            | "expires"
            | "last-value"
            | "message-id"
            | "messages-missed"
            | "persistent"
            | "priority"
            | "property-types"
            | "receipt"
            | "redelivered"
            | "reliable"
            | "reply-to"
            | "subscription"
            | "timestamp"
            | "transaction"
            | "ttl"
            | "type"
    )
}

/// A destination as a client has written it. The broker checks the name.
#[derive(Debug, Clone, Copy)]
pub struct Address<'a> {
    pub kind: DestinationKind,
    pub name: &'a str,
    /// Whether the name is the connection's own, for a temporary destination.
    pub is_private: bool,
}

impl<'a> Address<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Refusal> {
        let forms = [
            (prefix(Queue), Queue, false),
            (prefix(Topic), Topic, false),
            ("/temp-queue/", Queue, true),
            ("/temp-topic/", Topic, true),
        ];
        let read = |(prefix, kind, is_private)| {
            Some(Self { kind, name: text.strip_prefix(prefix)?, is_private })
        };
        forms.into_iter().find_map(read).ok_or_else(|| {
            let forms = "/queue/, /topic/, /temp-queue/ or /temp-topic/";
            let reason = format!("the destination {} does not start with {forms}", quoted(text));
            Refusal::new(ErrorCode::INVALID_NAME, reason)
        })
    }
}

pub fn spell(kind: DestinationKind, name: &str) -> String {
    [prefix(kind), name].concat()
}

fn prefix(kind: DestinationKind) -> &'static str {
    match kind {
        Queue => "/queue/",
        Topic => "/topic/",
    }
}
