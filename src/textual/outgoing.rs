//! Spells a message's own headers, its properties and its body.

use std::time::SystemTime;

use super::body::{self, MAX_STRUCTURED_BYTES};
use super::names::{self, PROPERTY_PREFIX, is_reserved};
use crate::message::header::{self, Header};
use crate::message::{BodyKind, Message, RawMessage, Value};

/// `None` for a body that travels as it is.
pub fn as_json(message: &Message<'_>) -> Result<Option<String>, String> {
    if !matches!(message.body_kind(), BodyKind::Map | BodyKind::Stream) {
        Ok(None)
    } else if message.body().len() > MAX_STRUCTURED_BYTES {
        Err("a map or stream of more than 4 MB is not converted to JSON".into())
    } else {
        body::to_json(message).map(Some).map_err(|error| error.to_string())
    }
}

pub fn write_headers(message: &Message<'_>, mut put: impl FnMut(&str, &str)) {
    if let Some(time) = message.expiration() {
        put("expires", itoa::Buffer::new().format(milliseconds(time)));
    }
    if header::find(message.envelope(Default::default()).headers, Header::DeliveryTime).is_some()
        && let Some(time) = message.delivery_time()
    {
        put("delivery-time", itoa::Buffer::new().format(milliseconds(time)));
    }
    if let Some(id) = message.correlation_id() {
        put("correlation-id", id);
    }
    if let Some(destination) = message.reply_to() {
        put("reply-to", &names::spell(destination.kind(), destination.name()));
    }
    if let Some(name) = message.message_type() {
        put("type", name);
    }
}

pub fn write_properties(properties: Vec<(String, Value)>, mut put: impl FnMut(&str, &str)) {
    let mut types = Vec::new();
    for (name, value) in properties.into_iter().filter(|(name, _)| !name.is_empty()) {
        let (type_name, text) = body::spell(value);
        if is_reserved(&name) || name.starts_with(PROPERTY_PREFIX) {
            put(&[PROPERTY_PREFIX, &name].concat(), &text);
        } else {
            put(&name, &text);
        }
        if type_name != "string" {
            types.push([&name, "=", type_name].concat());
        }
    }
    if !types.is_empty() {
        put("property-types", &types.join(","));
    }
}

pub fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}
