//! Writes a message's own headers and its body into a MESSAGE frame.

use std::time::SystemTime;

use super::body::{self, MAX_STRUCTURED_BYTES};
use super::codec::Writer;
use super::names::{self, PROPERTY_PREFIX, is_reserved};
use crate::message::header::{self, Header};
use crate::message::{BodyKind, DeliveryMode, Message};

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
        write_headers(&mut frame, &message);
        write_properties(&mut frame, &message);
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

fn as_json(message: &Message<'_>) -> Result<Option<String>, String> {
    if !matches!(message.body_kind(), BodyKind::Map | BodyKind::Stream) {
        Ok(None)
    } else if message.body().len() > MAX_STRUCTURED_BYTES {
        Err("a map or stream of more than 4 MB is not converted to JSON".into())
    } else {
        body::to_json(message).map(Some).map_err(|error| error.to_string())
    }
}

fn write_headers(frame: &mut Writer<'_>, message: &Message<'_>) {
    if let Some(time) = message.expiration() {
        frame.number("expires", milliseconds(time));
    }
    if header::find(message.envelope(Default::default()).headers, Header::DeliveryTime).is_some()
        && let Some(time) = message.delivery_time()
    {
        frame.number("delivery-time", milliseconds(time));
    }
    if let Some(id) = message.correlation_id() {
        frame.header("correlation-id", id);
    }
    if let Some(destination) = message.reply_to() {
        frame.header("reply-to", &names::spell(destination.kind(), destination.name()));
    }
    if let Some(name) = message.message_type() {
        frame.header("type", name);
    }
}

fn write_properties(frame: &mut Writer<'_>, message: &Message<'_>) {
    let properties = match message.properties() {
        Ok(properties) => properties,
        Err(error) => return frame.header("body-error", &error.to_string()),
    };
    let mut types = Vec::new();
    for (name, value) in properties.into_iter().filter(|(name, _)| !name.is_empty()) {
        let (type_name, text) = body::spell(value);
        if is_reserved(&name) || name.starts_with(PROPERTY_PREFIX) {
            frame.header(&[PROPERTY_PREFIX, &name].concat(), &text);
        } else {
            frame.header(&name, &text);
        }
        if type_name != "string" {
            types.push([&name, "=", type_name].concat());
        }
    }
    if !types.is_empty() {
        frame.header("property-types", &types.join(","));
    }
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}
