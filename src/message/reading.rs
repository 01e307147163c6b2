//! What an application reads from a message: its body, its properties and its headers.

use std::time::{Duration, SystemTime};

use super::header::{self, Header};
use super::{
    BodyKind, DeliveryMode, FormatError, Message, MessageId, RawMessage, Value, property, value,
};
use crate::destination::Destination;
use crate::wire::codec::{Malformed, Reader, utf8};
use crate::wire::record::read_kind;

/// Reading the body and the properties.
impl Message<'_> {
    /// What the sender declared the body to be.
    #[inline]
    pub fn body_kind(&self) -> BodyKind {
        self.body_kind
    }

    /// The body's bytes, whatever its kind.
    #[inline]
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body, if it is declared as text and is valid UTF-8.
    pub fn as_text(&self) -> Option<&str> {
        (self.body_kind == BodyKind::Text).then(|| utf8(&self.body).ok())?
    }

    /// The entries of a map body, in the order sent.
    pub fn to_map(&self) -> Result<Vec<(String, Value)>, FormatError> {
        value::read_map(self.body_of(BodyKind::Map, "its body is not a map")?).map_err(FormatError)
    }

    /// The values of a stream body.
    pub fn to_stream(&self) -> Result<Vec<Value>, FormatError> {
        let body = self.body_of(BodyKind::Stream, "its body is not a stream")?;
        value::read_list(body).map_err(FormatError)
    }

    fn body_of(&self, kind: BodyKind, otherwise: &'static str) -> Result<&[u8], FormatError> {
        (self.body_kind == kind).then_some(self.body()).ok_or(FormatError(Malformed(otherwise)))
    }

    /// Every property: the application's in the order set, then those whose names start with `JMS_`.
    pub fn properties(&self) -> Result<Vec<(String, Value)>, FormatError> {
        let read = |header| value::read_map(self.property_bytes(header)).map_err(FormatError);
        let mut properties = read(Header::Properties)?;
        properties.append(&mut read(Header::ProviderProperties)?);
        Ok(properties)
    }

    /// The property called `name`.
    pub fn property(&self, name: &str) -> Result<Option<Value>, FormatError> {
        value::find_entry(self.property_bytes(property::header_of(name)), name).map_err(FormatError)
    }

    /// Where a message in `$sys.undelivered` had been sent.
    pub fn undelivered_origin(&self) -> Option<Destination> {
        let name = self.text_property(property::ORIGIN)?;
        match self.text_property(property::ORIGIN_KIND)? {
            "queue" => Destination::queue(name).ok(),
            "topic" => Destination::topic(name).ok(),
            _ => None,
        }
    }

    /// Why a message is in `$sys.undelivered`: `expired` or `max_redelivery`. Later brokers may
    /// have more reasons.
    pub fn undelivered_reason(&self) -> Option<&str> {
        self.text_property(property::REASON)
    }

    fn text_property(&self, name: &str) -> Option<&str> {
        self.envelope(self.stamp).property(name)?.as_text()
    }

    pub(super) fn property_bytes(&self, header: Header) -> &[u8] {
        self.header(header).unwrap_or_default()
    }
}

/// Reading the headers. The producer sets the mode, id and timestamp as it sends.
impl Message<'_> {
    /// JMSDeliveryMode.
    #[inline]
    pub fn delivery_mode(&self) -> DeliveryMode {
        self.stamp.mode
    }

    /// JMSMessageID, unless the producer left it out.
    #[inline]
    pub fn id(&self) -> Option<MessageId> {
        self.stamp.id
    }

    /// JMSTimestamp, to the millisecond, unless the producer left it out.
    pub fn timestamp(&self) -> Option<SystemTime> {
        self.stamp.timestamp_ms.map(time_from_ms)
    }

    /// JMSPriority, from 0 to 9.
    pub fn priority(&self) -> u8 {
        self.header(Header::Priority).map_or(header::DEFAULT_PRIORITY, |field| field[0])
    }

    /// JMSExpiration, if the sender gave the message a time to live. It is `None` where the
    /// destination's `expiration` has overridden that.
    pub fn expiration(&self) -> Option<SystemTime> {
        let is_imposed = self.header(Header::Expiration)?.get(6) == Some(&header::IMPOSED);
        self.time_header(Header::Expiration).filter(|_| !is_imposed)
    }

    /// JMSDeliveryTime: the earliest time of delivery, which without a delay is the timestamp.
    pub fn delivery_time(&self) -> Option<SystemTime> {
        self.time_header(Header::DeliveryTime).or_else(|| self.timestamp())
    }

    /// JMSCorrelationID.
    pub fn correlation_id(&self) -> Option<&str> {
        utf8(self.header(Header::CorrelationId)?).ok()
    }

    /// JMSReplyTo.
    pub fn reply_to(&self) -> Option<Destination> {
        let mut field = Reader::new(self.header(Header::ReplyTo)?);
        Destination::new(read_kind(&mut field).ok()?, utf8(field.rest()).ok()?).ok()
    }

    /// JMSType.
    pub fn message_type(&self) -> Option<&str> {
        utf8(self.header(Header::Type)?).ok()
    }

    fn time_header(&self, header: Header) -> Option<SystemTime> {
        Reader::new(self.header(header)?).u48().ok().filter(|&time| time > 0).map(time_from_ms)
    }

    fn header(&self, header: Header) -> Option<&[u8]> {
        header::find(&self.headers, header)
    }
}

fn time_from_ms(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}
