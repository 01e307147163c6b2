//! A message, as applications build and read it, and as bytes. Depends on `destination` and on
//! the primitives of `wire`.

pub mod envelope;
pub mod header;
pub mod property;
pub mod value;

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, SystemTime};

pub use envelope::{BodyKind, DeliveryMode, MessageId};
use envelope::{Envelope, Stamp};
use header::Header;
pub use value::Value;

use crate::destination::Destination;
use crate::wire::codec::{Malformed, Put, Reader, utf8};
use crate::wire::record::{read_kind, write_kind};

/// The properties or the body of a message are not what its sender declared them to be.
///
/// The broker passes both on unread, so the fault shows here, and spoils only this message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the message cannot be read: {0}")]
pub struct FormatError(Malformed);

/// Headers, properties and a body.
///
/// A message borrows its body where it can, so that building or receiving one allocates nothing.
/// [`into_owned`](Self::into_owned) cuts the tie.
///
/// ```
/// use ringcast::{Message, Value};
///
/// let order = Message::text("buy 100").with_correlation_id("order-7").with_property("size", 100);
/// assert_eq!(order.as_text(), Some("buy 100"));
/// assert_eq!(order.property("size")?, Some(Value::Int(100)));
/// # Ok::<(), ringcast::FormatError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Message<'a> {
    stamp: Stamp,
    body_kind: BodyKind,
    headers: Cow<'a, [u8]>,
    body: Cow<'a, [u8]>,
}

/// Building a message.
impl<'a> Message<'a> {
    #[inline]
    fn new(body_kind: BodyKind, body: Cow<'a, [u8]>) -> Self {
        Self { stamp: Stamp::default(), body_kind, headers: Cow::Borrowed(&[]), body }
    }

    /// A message with no body.
    pub fn empty() -> Self {
        Self::new(BodyKind::None, Cow::Borrowed(&[]))
    }

    /// A message whose body is text.
    #[inline]
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        let body = match text.into() {
            Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        };
        Self::new(BodyKind::Text, body)
    }

    /// A message whose body is bytes.
    #[inline]
    pub fn bytes(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self::new(BodyKind::Bytes, bytes.into())
    }

    /// A message whose body is an object that the application has serialized.
    pub fn object(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self::new(BodyKind::Object, bytes.into())
    }

    /// A message whose body is named values.
    pub fn map(entries: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>) -> Self {
        let mut body = Vec::new();
        for (name, value) in entries {
            value::write_entry(&mut body, name.as_ref(), &value.into());
        }
        Self::new(BodyKind::Map, body.into())
    }

    /// A message whose body is a sequence of values.
    pub fn stream(values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let mut body = Vec::new();
        for value in values {
            value.into().write(&mut body);
        }
        Self::new(BodyKind::Stream, body.into())
    }

    /// Sets JMSCorrelationID, which ties a reply to its request.
    #[must_use]
    pub fn with_correlation_id(self, id: &str) -> Self {
        self.with_header(Header::CorrelationId, id.as_bytes())
    }

    /// Sets JMSReplyTo, where the sender wants replies.
    #[must_use]
    pub fn with_reply_to(self, destination: &Destination) -> Self {
        let mut field = Vec::new();
        write_kind(&mut field, destination.kind());
        field.put(destination.name().as_bytes());
        self.with_header(Header::ReplyTo, &field)
    }

    /// Sets JMSType, the application's name for this sort of message.
    #[must_use]
    pub fn with_type(self, name: &str) -> Self {
        self.with_header(Header::Type, name.as_bytes())
    }

    /// Sets a property, in place of any other of that name.
    #[must_use]
    pub fn with_property(self, name: &str, value: impl Into<Value>) -> Self {
        let mut properties = value::without_entry(self.property_bytes(), name);
        value::write_entry(&mut properties, name, &value.into());
        self.with_header(Header::Properties, &properties)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_header(mut self, header: Header, field: &[u8]) -> Self {
        self.headers = header::with(&self.headers, header, field).into();
        self
    }

    /// The same message, borrowing nothing.
    pub fn into_owned(self) -> Message<'static> {
        Message {
            stamp: self.stamp,
            body_kind: self.body_kind,
            headers: self.headers.into_owned().into(),
            body: self.body.into_owned().into(),
        }
    }
}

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

    /// Every property, in the order set.
    pub fn properties(&self) -> Result<Vec<(String, Value)>, FormatError> {
        value::read_map(self.property_bytes()).map_err(FormatError)
    }

    /// The property called `name`.
    pub fn property(&self, name: &str) -> Result<Option<Value>, FormatError> {
        value::find_entry(self.property_bytes(), name).map_err(FormatError)
    }

    fn property_bytes(&self) -> &[u8] {
        self.header(Header::Properties).unwrap_or_default()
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

    /// JMSExpiration, if the message expires.
    pub fn expiration(&self) -> Option<SystemTime> {
        self.time_header(Header::Expiration)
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
        Reader::new(self.header(header)?).u48().ok().map(time_from_ms)
    }

    fn header(&self, header: Header) -> Option<&[u8]> {
        header::find(&self.headers, header)
    }
}

#[doc(hidden)]
impl<'a> Message<'a> {
    #[inline(always)]
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let Envelope { stamp, body_kind, headers, body } = Envelope::read(bytes)?;
        Ok(Self { stamp, body_kind, headers: headers.into(), body: body.into() })
    }

    /// This message as it is sent with `stamp`.
    #[inline(always)]
    pub fn envelope(&self, stamp: Stamp) -> Envelope<'_> {
        Envelope { stamp, body_kind: self.body_kind, headers: &self.headers, body: &self.body }
    }
}

fn time_from_ms(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("id", &self.id())
            .field("delivery_mode", &self.delivery_mode())
            .field("body_kind", &self.body_kind)
            .field("body_bytes", &self.body.len())
            .finish_non_exhaustive()
    }
}
