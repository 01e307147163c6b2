//! Bodies: the names of their kinds, and maps and streams as JSON that keeps each value's type.
//!
//! A type that JSON lacks is an object with one entry, such as `{"$long": "7"}`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Number, Value as Json};

use super::quoted;
use crate::message::{BodyKind, FormatError, Message, Value};
use crate::wire::Refusal;
use crate::wire::refusals::{malformed, over_limit};

/// Converting takes up to some fifty times a body's length in memory.
pub const MAX_STRUCTURED_BYTES: usize = 4 << 20;

const KINDS: [(BodyKind, &str); 6] = [
    (BodyKind::None, "none"),
    (BodyKind::Text, "text"),
    (BodyKind::Bytes, "bytes"),
    (BodyKind::Map, "map"),
    (BodyKind::Stream, "stream"),
    (BodyKind::Object, "object"),
];

pub fn kind_name(kind: BodyKind) -> &'static str {
    KINDS[kind as usize].1
}

/// The kind of a body that has come, by its `body-type` and `content-type` headers.
pub fn kind_of(
    body_type: Option<&str>,
    content_type: Option<&str>,
    body: &[u8],
) -> Result<BodyKind, Refusal> {
    let is_utf8 = || str::from_utf8(body).is_ok();
    let Some(name) = body_type else {
        let is_text = content_type.map_or_else(|| memchr::memchr(0, body).is_none(), is_textual);
        return Ok(if is_text && is_utf8() { BodyKind::Text } else { BodyKind::Bytes });
    };
    match KINDS.iter().find(|(_, known)| *known == name) {
        Some((BodyKind::None, _)) if !body.is_empty() => {
            Err(malformed("body-type is none, and there is a body"))
        }
        Some((BodyKind::Text, _)) if !is_utf8() => {
            Err(malformed("body-type is text, and the body is not UTF-8"))
        }
        Some(&(kind, _)) => Ok(kind),
        None => Err(malformed(format!(
            "body-type is {}, and must be none, text, bytes, map, stream or object",
            quoted(name)
        ))),
    }
}

fn is_textual(content_type: &str) -> bool {
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let is_any = |part: Option<&str>, words: &[&str]| {
        part.is_some_and(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
    };
    is_any(media_type.split('/').next(), &["text"])
        || is_any(media_type.rsplit(['/', '+']).next(), &["json", "xml"])
}

/// A message with the map or stream that `json` spells.
pub fn from_json(kind: BodyKind, json: &[u8]) -> Result<Message<'static>, Refusal> {
    if json.len() > MAX_STRUCTURED_BYTES {
        return Err(over_limit("a map or stream has at most 4 MB of JSON"));
    }
    let json = serde_json::from_slice(json)
        .map_err(|error| malformed(format!("the body is not JSON: {error}")))?;
    match (kind, json) {
        (BodyKind::Map, Json::Object(entries)) => Message::map(read_entries(entries)?),
        (BodyKind::Stream, Json::Array(values)) => Message::stream(read_values(values)?),
        _ => return Err(malformed("a map must be a JSON object, and a stream a JSON array")),
    }
    .map_err(malformed)
}

/// The body of a map or stream message.
pub fn to_json(message: &Message<'_>) -> Result<String, FormatError> {
    let json = match message.body_kind() {
        BodyKind::Map => write_entries(message.to_map()?),
        _ => write(Value::List(message.to_stream()?)),
    };
    Ok(json.to_string())
}

/// The value of a type, by the name that `property-types` and JSON's tags give it.
pub fn parse(type_name: &str, text: &str) -> Option<Value> {
    Some(match type_name {
        "null" => Value::Null,
        "boolean" => Value::Bool(text.to_ascii_lowercase().parse().ok()?),
        "byte" => Value::Byte(text.parse().ok()?),
        "short" => Value::Short(text.parse().ok()?),
        "int" => Value::Int(text.parse().ok()?),
        "long" => Value::Long(text.parse().ok()?),
        "float" => Value::Float(text.parse().ok()?),
        "double" => Value::Double(text.parse().ok()?),
        "char" => Value::Char(text.parse().ok()?),
        "string" => Value::String(text.into()),
        "bytes" => Value::Bytes(BASE64_STANDARD.decode(text).ok()?),
        _ => return None,
    })
}

/// The inverse of [`parse`]. A list or a map, which no property should be, is a string of JSON.
pub fn spell(value: Value) -> (&'static str, String) {
    let infinity = |text: String| text.replace("inf", "Infinity");
    match value {
        Value::Null => ("null", String::new()),
        Value::Bool(value) => ("boolean", value.to_string()),
        Value::Byte(value) => ("byte", value.to_string()),
        Value::Short(value) => ("short", value.to_string()),
        Value::Int(value) => ("int", value.to_string()),
        Value::Long(value) => ("long", value.to_string()),
        Value::Float(value) => ("float", infinity(format!("{value:?}"))),
        Value::Double(value) => ("double", infinity(format!("{value:?}"))),
        Value::Char(unit) => ("char", unit.to_string()),
        Value::String(text) => ("string", text),
        Value::Bytes(bytes) => ("bytes", BASE64_STANDARD.encode(bytes)),
        Value::List(_) | Value::Map(_) => ("string", write(value).to_string()),
    }
}

fn write(value: Value) -> Json {
    let tagged = |name: &str, json| Json::Object(Map::from_iter([(format!("${name}"), json)]));
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Double(value) if value.is_finite() => value.into(),
        Value::String(text) => text.into(),
        Value::List(values) => values.into_iter().map(write).collect(),
        Value::Map(entries) => match write_entries(entries) {
            Json::Object(map) if tag_of(&map).is_some() => tagged("map", map.into()),
            json => json,
        },
        value => {
            let (name, text) = spell(value);
            tagged(name, text.into())
        }
    }
}

fn write_entries(entries: Vec<(String, Value)>) -> Json {
    entries.into_iter().map(|(name, value)| (name, write(value))).collect()
}

fn tag_of(object: &Map<String, Json>) -> Option<(&str, &Json)> {
    let (name, json) = object.iter().next().filter(|_| object.len() == 1)?;
    Some((name.strip_prefix('$')?, json))
}

fn read(json: Json) -> Result<Value, Refusal> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => read_number(&number),
        Json::String(text) => Value::String(text),
        Json::Array(values) => Value::List(read_values(values)?),
        Json::Object(object) => match tag_of(&object) {
            None => Value::Map(read_entries(object)?),
            Some(("map", Json::Object(inner))) => Value::Map(read_entries(inner.clone())?),
            Some((name, json)) => {
                let text = json.as_str().map_or_else(|| json.to_string(), String::from);
                parse(name, &text).ok_or_else(|| {
                    malformed(format!("in the body, {} is no {}", quoted(&text), quoted(name)))
                })?
            }
        },
    })
}

fn read_number(number: &Number) -> Value {
    match number.as_i64() {
        Some(whole) => i32::try_from(whole).map_or(Value::Long(whole), Value::Int),
        None => number.as_f64().map_or(Value::Null, Value::Double),
    }
}

fn read_values(values: Vec<Json>) -> Result<Vec<Value>, Refusal> {
    values.into_iter().map(read).collect()
}

fn read_entries(object: Map<String, Json>) -> Result<Vec<(String, Value)>, Refusal> {
    object.into_iter().map(|(name, json)| Ok((name, read(json)?))).collect()
}
