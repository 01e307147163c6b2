//! Writes a message's own headers and its body into a MESSAGE frame.

use std::time::SystemTime;

use super::body::{self, MAX_STRUCTURED_BYTES};
use super::codec::Writer;
use super::names::{self, PROPERTY_PREFIX, is_reserved};
use crate::message::header::{self, Header};
use crate::message::{BodyKind, DeliveryMode, Message, RawMessage, Value};

/// Ends the frame. What cannot be read spoils only this message, and `body-error` says why.
pub fn finish(mut frame: Writer<'_>, mut message: Message<'_>) {
    if let Some(time) = message.timestamp() {
        frame.number("timestamp", milliseconds(time));
    }
    match message.delivery_mode() {
        DeliveryMode::Persistent => frame.plain("persistent", "true"),
        DeliveryMode::NonPersistent => {}
        DeliveryMode::Reliable => frame.plain("reliable", "true"),
    }
    frame.number("priority", message.priority().into());
    if !message.envelope(Default::default()).headers.is_empty() {
        write_headers(&message, |name, value| frame.header(name, value));
        match message.properties() {
            Ok(properties) => write_properties(properties, |name, value| frame.header(name, value)),
            Err(error) => frame.header("body-error", &error.to_string()),
        }
    }
    let json =
        message.inflate().map_err(|error| error.to_string()).and_then(|()| as_json(&message));
    let (kind, body) = match &json {
        Ok(Some(json)) => (message.body_kind(), json.as_bytes()),
        Ok(None) => (message.body_kind(), message.body()),
        Err(reason) => {
            frame.header("body-error", reason);
            (BodyKind::Bytes, message.body())
        }
    };
    frame.plain("body-type", body::kind_name(kind));
    frame.finish(Some(body));
}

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

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}
