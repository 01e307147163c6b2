//! An encoded message, as the stations pass it on.

use bytes::Bytes;

use crate::message::DeliveryMode;
use crate::message::envelope::{Envelope, HAS_HEADERS};
use crate::wire::record::MAX_WHOLE_BYTES;

/// An encoded message whose envelope has been checked.
#[derive(Debug, Clone, Copy)]
pub enum Content<'a> {
    /// Fits one record, and is copied wherever it goes.
    Short(&'a [u8]),
    /// Travels in parts, and is shared.
    Long(&'a Bytes),
}

impl<'a> Content<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Short(bytes) => bytes,
            Self::Long(bytes) => bytes,
        }
    }

    pub fn of(bytes: &'a Bytes) -> Self {
        if bytes.len() > MAX_WHOLE_BYTES { Self::Long(bytes) } else { Self::Short(bytes) }
    }

    pub fn to_shared(self) -> Bytes {
        match self {
            Self::Short(bytes) => Bytes::copy_from_slice(bytes),
            Self::Long(bytes) => bytes.clone(),
        }
    }

    #[inline]
    pub fn mode(self) -> DeliveryMode {
        DeliveryMode::from_flags(self.bytes()[0]).unwrap_or_default()
    }

    #[inline]
    pub fn is_reliable(self) -> bool {
        self.mode() == DeliveryMode::Reliable
    }

    #[inline(always)]
    pub fn has_headers(self) -> bool {
        self.bytes().first().is_some_and(|flags| flags & HAS_HEADERS != 0)
    }
}

/// That of a message which has passed the edge.
#[inline]
pub fn envelope_of(message: &[u8]) -> Envelope<'_> {
    Envelope::read(message).expect("the edge has checked the message")
}
