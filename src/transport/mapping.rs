//! Messages as NATS has them, and back. Headers, properties and bodies are spelled as in STOMP.

use std::borrow::Cow;

use async_nats::HeaderMap;
use bytes::Bytes;

use super::backlog::Parcel;
use crate::config::NatsTransport;
use crate::destination::{Destination, DestinationKind};
use crate::message::envelope::{Envelope, MAX_HEADER_BYTES, Stamp};
use crate::message::header::{self, DEFAULT_PRIORITY, Header, Schedule};
use crate::message::property::{BROKERS_OWN, IMPORTED, TRANSPORTS};
use crate::message::{BodyKind, DeliveryMode, Message, MessageId, RawMessage, Value, value};
use crate::textual::incoming::{Composer, LAST_MS, Postmark};
use crate::textual::names::{Address, PROPERTY_PREFIX, is_reserved};
use crate::textual::{Pair, body, find, outgoing};
use crate::wire::Refusal;
use crate::wire::codec::Reader;
use crate::wire::refusals::malformed;

const MAX_HEADERS: usize = 1024;
/// Each transport that passes a message on adds its name, so only a forged list is this long.
const MAX_TRAIL_BYTES: usize = 4096;
/// Goes before a header's name if that and its value are URL-encoded.
const ENCODED_PREFIX: &str = "encoded.";
/// The names of the headers that a NATS server acts on start with this.
const SERVERS_PREFIX: &str = "nats-";
/// STOMP's headers that mean the same here. Its others are properties like any.
const MAPPED: [&str; 12] = [
    "body-type",
    "correlation-id",
    "delay",
    "delivery-time",
    "expires",
    "message-id",
    "priority",
    "property-types",
    "reply-to",
    "timestamp",
    "ttl",
    "type",
];
/// They tell of an export's delivery mode. An import has that of its transport.
const MODES: [(DeliveryMode, &str); 2] =
    [(DeliveryMode::Persistent, "persistent"), (DeliveryMode::Reliable, "reliable")];

#[derive(Debug)]
pub struct Outgoing {
    pub subject: String,
    pub reply: Option<String>,
    pub headers: HeaderMap,
    pub payload: Bytes,
}

/// A name or a pattern as a subject. Clients split NATS's lines at any kind of blank.
pub fn subject(name: &str) -> Result<String, &'static str> {
    match name.contains(char::is_whitespace) {
        true => Err("a NATS subject cannot hold a blank"),
        false => Ok(name.into()),
    }
}

/// Whether an encoded message has come by `transport`, or gone by it and come back.
pub fn has_crossed(message: &[u8], transport: &str) -> bool {
    let trail = Envelope::read(message).ok().and_then(|message| trail(&message));
    trail.is_some_and(|trail| trail.split(',').any(|name| name == transport))
}

fn trail<'a>(message: &Envelope<'a>) -> Option<&'a str> {
    message.property(TRANSPORTS)?.as_text()
}

fn extended(trail: Option<&str>, transport: &str) -> String {
    match trail {
        Some(trail) if trail.split(',').any(|name| name == transport) => trail.into(),
        Some(trail) => format!("{trail},{transport}"),
        None => transport.into(),
    }
}

/// `max_payload` is the server's limit. The error says why the message cannot go.
pub fn export(
    parcel: &Parcel,
    settings: &NatsTransport,
    max_payload: usize,
    now_ms: u64,
) -> Result<Outgoing, String> {
    let subject = subject(parcel.destination.name())?;
    let envelope = Envelope::read(&parcel.bytes).map_err(|error| error.to_string())?;
    if Schedule::read(envelope.headers).expires_ms <= now_ms {
        return Err("the message has expired while it waited".into());
    }
    let check_length = |bytes: usize| {
        let fault = || format!("{bytes} bytes are over the server's max_payload, {max_payload}");
        if bytes > max_payload { Err(fault()) } else { Ok(()) }
    };
    // Before inflating, which could take 512 MB.
    check_length(plain_length(&envelope))?;
    let mut message = Message::decode(&parcel.bytes).map_err(|error| error.to_string())?;
    message.inflate().map_err(|error| error.to_string())?;
    let payload = outgoing::as_json(&message)?
        .map_or_else(|| Bytes::copy_from_slice(message.body()), Bytes::from);

    let (mut headers, mut reply) = (Headers::default(), None);
    if settings.exports_headers {
        write_stamp(&message, envelope.stamp, &mut headers);
        outgoing::write_headers(&message, |name, value| headers.put(name, value));
        reply = message.reply_to().and_then(|it| self::subject(it.name()).ok());
    }
    if settings.exports_properties {
        let properties = message.properties().map_err(|error| error.to_string())?;
        outgoing::write_properties(properties, |name, value| headers.put(name, value));
    }
    if let Some(trail) = trail(&envelope) {
        headers.put(TRANSPORTS, &extended(Some(trail), &settings.name));
    }
    let kind = message.body_kind();
    if !headers.0.is_empty() || body::kind_of(None, None, &payload).ok() != Some(kind) {
        headers.put("body-type", body::kind_name(kind));
    }
    check_length(headers.length() + payload.len())?;
    Ok(Outgoing { subject, reply, headers: headers.0, payload })
}

fn plain_length(message: &Envelope<'_>) -> usize {
    let field = message.header(Header::Compression).and_then(|field| field.get(1..));
    let declared = field.and_then(|field| Reader::new(field).varint().ok());
    let plain = declared.map_or(message.body.len(), |bytes| bytes as usize);
    // Only its JSON tells whether a map or a stream fits.
    let is_structured = matches!(message.body_kind, BodyKind::Map | BodyKind::Stream);
    if is_structured && plain <= body::MAX_STRUCTURED_BYTES { 0 } else { plain }
}

fn write_stamp(message: &Message<'_>, stamp: Stamp, headers: &mut Headers) {
    if let Some(id) = stamp.id {
        headers.put("message-id", &id.to_string());
    }
    if let Some(time_ms) = stamp.timestamp_ms {
        headers.put("timestamp", &time_ms.to_string());
    }
    if let Some((_, name)) = MODES.iter().find(|(mode, _)| *mode == stamp.mode) {
        headers.put(name, "true");
    }
    if message.priority() != DEFAULT_PRIORITY {
        headers.put("priority", &message.priority().to_string());
    }
}

/// Takes any text, and holds only what NATS carries unchanged and does not act on.
#[derive(Default)]
struct Headers(HeaderMap);

impl Headers {
    fn put(&mut self, name: &str, value: &str) {
        let has_prefix = |prefix: &str| {
            name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix))
        };
        let is_plain = name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':')
            && !has_prefix(ENCODED_PREFIX)
            && !has_prefix(SERVERS_PREFIX)
            && !value.contains(char::is_control)
            && value.trim() == value;
        if is_plain {
            self.0.insert(name, value);
        } else {
            let encode =
                |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_ref()));
            self.0.insert([ENCODED_PREFIX, &encode(name)].concat(), encode(value));
        }
    }

    /// As they are sent: `NATS/1.0`, a line for each, and an empty line.
    fn length(&self) -> usize {
        let lines = pairs(&self.0).map(|(name, value)| name.len() + value.len() + 4);
        if self.0.is_empty() { 0 } else { 12 + lines.sum::<usize>() }
    }
}

/// Each header's first value.
fn pairs(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    headers.iter().filter_map(|(name, values)| Some((name.as_ref(), values.first()?.as_str())))
}

fn decode(text: &str) -> Cow<'static, str> {
    let pair = ["=", &text.replace('&', "%26")].concat();
    String::from_iter(form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value)).into()
}

/// The encoded message, without an id. It is to get a new one: NATS applications may repeat a
/// `message-id`, and a route would take the second message for a resend.
pub fn import(
    message: &async_nats::Message,
    kind: DestinationKind,
    settings: &NatsTransport,
    now_ms: u64,
) -> Result<Vec<u8>, Refusal> {
    let (given, trail) = read_headers(message)?;
    let reply_to = match find(&given, "reply-to").map(Address::parse) {
        Some(Ok(Address { kind, name, is_private: false })) => Some(Destination::new(kind, name)?),
        Some(_) => return Err(malformed("reply-to does not start with /queue/ or /topic/")),
        None => message.reply.as_ref().and_then(|subject| Destination::topic(subject).ok()),
    };
    let postmark = Postmark { id: MessageId::new(0, 0), now_ms, reply_to: reply_to.as_ref() };
    let mut composer = Composer::default();
    let composed = composer.compose(&given, &message.payload, postmark)?;

    let mut provided = composed.header(Header::ProviderProperties).unwrap_or_default().to_vec();
    value::write_entry(&mut provided, IMPORTED, &Value::Bool(true));
    let trail = extended(trail.as_deref(), &settings.name);
    value::write_entry(&mut provided, TRANSPORTS, &trail.into());
    let headers = &header::with(composed.headers, Header::ProviderProperties, &provided);
    if headers.len() > MAX_HEADER_BYTES {
        return Err(malformed("its headers have more than 1,000,000 bytes"));
    }
    let timestamp_ms = find(&given, "timestamp").and_then(|text| text.parse().ok());
    let stamp = Stamp {
        mode: match kind {
            DestinationKind::Queue => settings.queue_import_mode,
            DestinationKind::Topic => settings.topic_import_mode,
        },
        id: None,
        timestamp_ms: timestamp_ms.filter(|&time| time <= LAST_MS).or(Some(now_ms)),
    };
    Ok(Envelope { stamp, headers, ..composed }.to_vec())
}

/// Those of the message but for the broker's own properties, and the transports that it names.
fn read_headers(
    message: &async_nats::Message,
) -> Result<(Vec<Pair<'_>>, Option<Cow<'_, str>>), Refusal> {
    let (mut headers, mut trail) = (Vec::<Pair<'_>>::new(), None);
    for (count, (name, value)) in message.headers.iter().flat_map(pairs).enumerate() {
        let (name, value) = match name.strip_prefix(ENCODED_PREFIX) {
            Some(name) => (decode(name), decode(value)),
            None => (name.into(), value.into()),
        };
        let property = name.strip_prefix(PROPERTY_PREFIX).unwrap_or(&name);
        if count == MAX_HEADERS {
            return Err(malformed("it has more than 1,024 headers"));
        } else if name == TRANSPORTS && value.len() > MAX_TRAIL_BYTES {
            return Err(malformed("JMS_RINGCAST_TRANSPORTS has more than 4,096 bytes"));
        } else if name == TRANSPORTS {
            trail = Some(value);
        } else if BROKERS_OWN.contains(&property) || MODES.iter().any(|(_, it)| *it == name) {
            continue;
        } else if is_reserved(&name) && !MAPPED.contains(&&*name) {
            headers.push(([PROPERTY_PREFIX, &name].concat().into(), value));
        } else {
            headers.push((name, value));
        }
    }
    // The client keeps no order.
    headers.sort();
    headers.dedup_by(|later, first| later.0 == first.0);
    Ok((headers, trail))
}
