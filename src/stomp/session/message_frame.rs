//! Writes a message's own headers and its body into a MESSAGE frame.

use crate::message::{BodyKind, DeliveryMode, Message, RawMessage};
use crate::stomp::codec::Writer;
use crate::textual::body;
use crate::textual::outgoing::{as_json, milliseconds, write_headers, write_properties};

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
