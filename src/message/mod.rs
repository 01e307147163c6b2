//! A message, as applications build and read it, and as bytes. Depends on `destination` and on
//! the primitives of `wire`.

mod check;
pub mod compression;
pub mod envelope;
pub mod header;
#[cfg(feature = "server")]
pub mod json;
pub mod property;
mod raw;
mod reading;
pub mod value;

use std::borrow::Cow;
use std::fmt;

pub use check::ValueError;
use envelope::Stamp;
pub use envelope::{BodyKind, DeliveryMode, MessageId};
use header::Header;
pub use raw::RawMessage;
pub use value::Value;

use crate::destination::Destination;
use crate::wire::codec::{Malformed, Put};
use crate::wire::record::write_kind;

/// The longest body, before any compression.
pub(crate) const MAX_BODY_BYTES: usize = 512 << 20;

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
/// let order = Message::text("buy 100").with_correlation_id("order-7").with_property("size", 100)?;
/// assert_eq!(order.as_text(), Some("buy 100"));
/// assert_eq!(order.property("size")?, Some(Value::Int(100)));
/// # Ok::<(), ringcast::Error>(())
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

    /// A message whose body is named values. No name may be empty, and lists and maps nest up to
    /// 32 deep. A message that has any gets the property `JMS_TIBCO_MSG_EXT`.
    pub fn map(
        entries: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Self, ValueError> {
        let (mut body, mut nests) = (Vec::new(), false);
        for (index, (name, value)) in entries.into_iter().enumerate() {
            let (name, value) = (name.as_ref(), value.into());
            check::element(index, Some(name), &value)?;
            nests |= value.nests();
            value::write_entry(&mut body, name, &value);
        }
        Self::structured(BodyKind::Map, body, nests)
    }

    /// A message whose body is a sequence of values, which nest as in a [`map`](Self::map).
    pub fn stream(values: impl IntoIterator<Item = impl Into<Value>>) -> Result<Self, ValueError> {
        let (mut body, mut nests) = (Vec::new(), false);
        for (index, value) in values.into_iter().map(Into::into).enumerate() {
            check::element(index, None, &value)?;
            nests |= value.nests();
            value.write(&mut body);
        }
        Self::structured(BodyKind::Stream, body, nests)
    }

    fn structured(kind: BodyKind, body: Vec<u8>, nests: bool) -> Result<Self, ValueError> {
        let message = Self::new(kind, body.into());
        if nests { message.with_property(property::MSG_EXT, true) } else { Ok(message) }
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
    pub fn with_message_type(self, name: &str) -> Self {
        self.with_header(Header::Type, name.as_bytes())
    }

    /// Sets a property, in place of any other of that name.
    ///
    /// The name is one that a selector can use: up to 255 letters, digits, `_` and `$`, with no
    /// digit first, and neither a word of the selector language nor a name that the broker sets.
    /// The value is null, a boolean, a number or a string. Headers and properties may have
    /// 1,000,000 bytes together.
    pub fn with_property(self, name: &str, value: impl Into<Value>) -> Result<Self, ValueError> {
        let value = value.into();
        check::property(name, &value)?;
        let message = self.with_unchecked_property(name, &value);
        check::room(name, message.headers.len()).map(|()| message)
    }

    /// Sets the property `JMS_TIBCO_COMPRESS`: the producer compresses the body, which is stored
    /// and sent so, and consumers see it plain.
    #[must_use]
    pub fn with_compression(self) -> Self {
        self.with_unchecked_property(property::COMPRESS, &Value::Bool(true))
    }

    /// The same message, without a copy of its bytes.
    pub(crate) fn borrowed(&self) -> Message<'_> {
        Message { headers: Cow::Borrowed(&self.headers), body: Cow::Borrowed(&self.body), ..*self }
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
