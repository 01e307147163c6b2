//! A message as JSON, as the commands and the HTTP API show it.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use super::{BodyKind, Message, RawMessage, Value};

/// The body of a map or stream message, if it can be read.
pub fn structured_body(message: &Message<'_>) -> Option<Json> {
    match message.body_kind() {
        BodyKind::Map => message.to_map().ok().map(Value::Map).map(to_json),
        BodyKind::Stream => message.to_stream().ok().map(Value::List).map(to_json),
        _ => None,
    }
}

/// What `--json` shows of the message itself.
pub fn message_object(message: &Message<'_>) -> Json {
    // A body that cannot be inflated is shown as it is stored.
    let mut message = message.borrowed();
    let structured_body = message.inflate().ok().and_then(|()| structured_body(&message));
    object(&message, structured_body)
}

pub fn object(message: &Message<'_>, structured_body: Option<Json>) -> Json {
    let is_opaque =
        matches!(message.body_kind(), BodyKind::Map | BodyKind::Stream | BodyKind::Object);
    let (body, encoding) = match (structured_body, str::from_utf8(message.body())) {
        (Some(body), _) => (body, None),
        _ if message.body_kind() == BodyKind::None => (Json::Null, None),
        (None, Ok(text)) if !is_opaque => (text.into(), None),
        (None, _) => (BASE64_STANDARD.encode(message.body()).into(), Some("base64")),
    };
    let reply_to = message.reply_to();
    json!({
        "body": body,
        "body_kind": format!("{:?}", message.body_kind()).to_lowercase(),
        "body_encoding": encoding,
        "properties": message.properties().ok().map(Value::Map).map(to_json),
        "message_id": message.id().map(|id| id.to_string()),
        "timestamp": milliseconds(message.timestamp()),
        "delivery_mode": message.delivery_mode().to_string(),
        "priority": message.priority(),
        "expiration": milliseconds(message.expiration()),
        "delivery_time": milliseconds(message.delivery_time()),
        "correlation_id": message.correlation_id(),
        "reply_to": reply_to.as_ref().map(|destination| destination.name()),
        "reply_to_kind": reply_to.as_ref().map(|destination| destination.kind().to_string()),
        "type": message.message_type(),
    })
}

/// Since 1970, and as in Jakarta Messaging 0 for none.
fn milliseconds(time: Option<SystemTime>) -> u64 {
    time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
        .map_or(0, |time| time.as_millis() as u64)
}

fn to_json(value: Value) -> Json {
    // JSON has no number for infinity or NaN.
    let float = |text: String| {
        text.parse().ok().and_then(serde_json::Number::from_f64).map_or(text.into(), Json::Number)
    };
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => value.into(),
        Value::Byte(value) => value.into(),
        Value::Short(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value.into(),
        Value::Float(value) => float(value.to_string()),
        Value::Double(value) => float(value.to_string()),
        Value::Char(unit) => String::from_utf16_lossy(&[unit]).into(),
        Value::String(text) => text.into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Value::List(values) => values.into_iter().map(to_json).collect(),
        Value::Map(entries) => {
            entries.into_iter().map(|(name, value)| (name, to_json(value))).collect()
        }
    }
}
