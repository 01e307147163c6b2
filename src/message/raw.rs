//! What the broker and the client's insides do with a message, and applications cannot. As a trait,
//! these methods are no part of the public type.

use super::envelope::{Envelope, Stamp};
use super::header::{self, Header};
use super::{FormatError, Message, Value, compression, property, value};
use crate::wire::codec::Malformed;

pub trait RawMessage<'a>: Sized {
    fn of(envelope: Envelope<'a>) -> Self;

    fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        Envelope::read(bytes).map(Self::of)
    }

    /// This message as it is sent with `stamp`.
    fn envelope(&self, stamp: Stamp) -> Envelope<'_>;

    #[must_use]
    fn with_header(self, header: Header, field: &[u8]) -> Self;

    #[must_use]
    fn without_header(self, header: Header) -> Self;

    /// Sets what only a broker, or another client, could.
    #[must_use]
    fn with_unchecked_property(self, name: &str, value: &Value) -> Self;

    /// Whether the body is as it travels, and not yet plain.
    fn is_deflated(&self) -> bool;

    /// Makes the body plain. After an error the message is as it was.
    fn inflate(&mut self) -> Result<(), FormatError>;
}

impl<'a> RawMessage<'a> for Message<'a> {
    #[inline(always)]
    fn of(Envelope { stamp, body_kind, headers, body }: Envelope<'a>) -> Self {
        Self { stamp, body_kind, headers: headers.into(), body: body.into() }
    }

    #[inline(always)]
    fn envelope(&self, stamp: Stamp) -> Envelope<'_> {
        Envelope { stamp, body_kind: self.body_kind, headers: &self.headers, body: &self.body }
    }

    fn with_header(mut self, header: Header, field: &[u8]) -> Self {
        self.headers = header::with(&self.headers, header, field).into();
        self
    }

    fn without_header(mut self, header: Header) -> Self {
        self.headers = header::without(&self.headers, header).into();
        self
    }

    fn with_unchecked_property(self, name: &str, value: &Value) -> Self {
        let header = property::header_of(name);
        let mut properties = value::without_entry(self.property_bytes(header), name);
        value::write_entry(&mut properties, name, value);
        self.with_header(header, &properties)
    }

    #[inline(always)]
    fn is_deflated(&self) -> bool {
        self.envelope(self.stamp).is_deflated()
    }

    fn inflate(&mut self) -> Result<(), FormatError> {
        if let Some(field) = header::find(&self.headers, Header::Compression) {
            self.body = compression::inflate(field, &self.body).map_err(FormatError)?.into();
            self.headers = header::without(&self.headers, Header::Compression).into();
        }
        Ok(())
    }
}
