//! Makes a message of headers and a body.

use super::names::{PROPERTY_PREFIX, is_reserved};
use super::{Pair, body, find, flag, number, quoted};
use crate::destination::Destination;
use crate::message::envelope::{Envelope, Stamp};
use crate::message::header::{DEFAULT_PRIORITY, Header};
use crate::message::{BodyKind, DeliveryMode, MessageId, Value, compression, property, value};
use crate::wire::Refusal;
use crate::wire::codec::Put;
use crate::wire::record::write_kind;
use crate::wire::refusals::malformed;

/// The latest time that a header can hold.
pub const LAST_MS: u64 = (1 << 48) - 1;
const PROPERTY_TYPES: [&str; 9] =
    ["null", "boolean", "byte", "short", "int", "long", "float", "double", "string"];

/// What the connection adds to what has come.
#[derive(Debug, Clone, Copy)]
pub struct Postmark<'a> {
    pub id: MessageId,
    pub now_ms: u64,
    pub reply_to: Option<&'a Destination>,
}

/// Space that is used again for each message.
#[derive(Debug, Default)]
pub struct Composer {
    block: Vec<u8>,
    properties: Vec<u8>,
    provider_properties: Vec<u8>,
    body: Vec<u8>,
}

impl Composer {
    pub fn compose<'a>(
        &'a mut self,
        headers: &[Pair<'_>],
        content: &'a [u8],
        postmark: Postmark<'_>,
    ) -> Result<Envelope<'a>, Refusal> {
        self.block.clear();
        self.gather_properties(headers)?;
        self.write_schedule(headers, postmark.now_ms)?;
        if let Some(id) = find(headers, "correlation-id") {
            put(&mut self.block, Header::CorrelationId, id.as_bytes());
        }
        if let Some(destination) = postmark.reply_to {
            let mut field = Vec::new();
            write_kind(&mut field, destination.kind());
            field.put(destination.name().as_bytes());
            put(&mut self.block, Header::ReplyTo, &field);
        }
        if let Some(name) = find(headers, "type") {
            put(&mut self.block, Header::Type, name.as_bytes());
        }
        let (body_kind, is_converted) = self.convert_body(headers, content)?;
        for (header, map) in [
            (Header::ProviderProperties, &self.provider_properties),
            (Header::Properties, &self.properties),
        ] {
            if !map.is_empty() {
                put(&mut self.block, header, map);
            }
        }
        let mode = match (flag(headers, "persistent")?, flag(headers, "reliable")?) {
            (true, true) => return Err(malformed("persistent and reliable exclude each other")),
            (true, false) => DeliveryMode::Persistent,
            (false, true) => DeliveryMode::Reliable,
            (false, false) => DeliveryMode::NonPersistent,
        };
        let stamp = Stamp { mode, id: Some(postmark.id), timestamp_ms: Some(postmark.now_ms) };
        let body = if is_converted { &self.body } else { content };
        Ok(Envelope { stamp, body_kind, headers: &self.block, body })
    }

    /// Frees the last message's body, which may be long.
    pub fn release(&mut self) {
        self.body = Vec::new();
    }

    fn gather_properties(&mut self, headers: &[Pair<'_>]) -> Result<(), Refusal> {
        self.properties.clear();
        self.provider_properties.clear();
        let types = declared_types(headers)?;
        for (header, text) in headers.iter().filter(|(name, _)| !is_reserved(name)) {
            let name = header.strip_prefix(PROPERTY_PREFIX).unwrap_or(header);
            if name.is_empty() {
                return Err(malformed("the header property. has no name after its dot"));
            } else if name == "JMSXDeliveryCount" {
                continue;
            }
            let declared = types.iter().find(|&&(other, _)| other == name);
            let type_name = declared.map_or("string", |&(_, type_name)| type_name);
            let value = body::parse(type_name, text).ok_or_else(|| {
                malformed(format!("{} is {}, which is no {type_name}", quoted(name), quoted(text)))
            })?;
            let map = match property::header_of(name) {
                Header::Properties => &mut self.properties,
                _ => &mut self.provider_properties,
            };
            value::write_entry(map, name, &value);
        }
        Ok(())
    }

    fn write_schedule(&mut self, headers: &[Pair<'_>], now_ms: u64) -> Result<(), Refusal> {
        let read =
            |name, most| find(headers, name).map(|text| number(name, text, most)).transpose();
        if let Some(priority) = read("priority", 9)?.filter(|&it| it != u64::from(DEFAULT_PRIORITY))
        {
            put(&mut self.block, Header::Priority, &[priority as u8]);
        }
        for (header, absolute, relative) in [
            (Header::Expiration, "expires", "ttl"),
            (Header::DeliveryTime, "delivery-time", "delay"),
        ] {
            let time = read(absolute, u64::MAX)?.filter(|&time| time > 0);
            let span = read(relative, u64::MAX)?.filter(|&span| span > 0);
            if let Some(time) = time.or(span.map(|span| now_ms.saturating_add(span))) {
                put(&mut self.block, header, &time.min(LAST_MS).to_le_bytes()[..6]);
            }
        }
        Ok(())
    }

    /// Returns the body's kind, and whether `self.body` takes the place of `content`.
    fn convert_body(
        &mut self,
        headers: &[Pair<'_>],
        content: &[u8],
    ) -> Result<(BodyKind, bool), Refusal> {
        let kind =
            body::kind_of(find(headers, "body-type"), find(headers, "content-type"), content)?;
        let is_structured = matches!(kind, BodyKind::Map | BodyKind::Stream);
        if is_structured {
            let message = body::from_json(kind, content)?;
            let nests = matches!(message.property(property::MSG_EXT), Ok(Some(_)));
            if nests && find(headers, property::MSG_EXT).is_none() {
                let map = &mut self.provider_properties;
                value::write_entry(map, property::MSG_EXT, &Value::Bool(true));
            }
            self.body = message.body().to_vec();
        }
        if flag(headers, property::COMPRESS)?
            && let Some(deflated) =
                compression::deflate(if is_structured { &self.body } else { content })
        {
            put(&mut self.block, Header::Compression, &deflated.field);
            self.body = deflated.body;
            return Ok((kind, true));
        }
        Ok((kind, is_structured))
    }
}

fn put(block: &mut Vec<u8>, header: Header, field: &[u8]) {
    block.put_u8(header as u8);
    block.put_bytes(field);
}

/// The pairs of `property-types:size=int,price=double`.
fn declared_types<'a>(headers: &'a [Pair<'_>]) -> Result<Vec<(&'a str, &'a str)>, Refusal> {
    let pairs = find(headers, "property-types").into_iter().flat_map(|list| list.split(','));
    let read = |pair: &'a str| {
        let pair = pair.trim();
        pair.rsplit_once('=').filter(|(_, name)| PROPERTY_TYPES.contains(name)).ok_or_else(|| {
            let types = PROPERTY_TYPES.join(", ");
            malformed(format!("{} in property-types is not NAME= and one of {types}", quoted(pair)))
        })
    };
    pairs.filter(|pair| !pair.is_empty()).map(read).collect()
}
