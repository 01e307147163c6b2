//! A message as its queue knows it.

use std::sync::Arc;

use bytes::Bytes;

use crate::broker::buffers::line::{Place, Placed};
use crate::broker::mail::storage::StoredAs;
use crate::broker::model::attributes::Handling;
use crate::broker::model::content::Content;
use crate::broker::model::profile::Profile;
use crate::message::header::DEFAULT_PRIORITY;
use crate::selector::Fingerprint;
use crate::store::Attempts;
use crate::wire::record::MAX_WHOLE_BYTES;

#[derive(Debug)]
pub struct Message {
    pub(super) place: Place,
    pub(super) expires_ms: u64,
    pub(super) attempts: Attempts,
    pub(super) length: u32,
    pub(super) handling: Handling,
    /// Whether it came straight from its producer, and so counts toward `max_msg_memory`.
    pub(super) is_direct: bool,
    pub(super) body: Body,
    pub(super) stored: Option<StoredAs>,
    /// For a subscription's message.
    pub(super) topic: Option<Arc<Profile>>,
}

#[derive(Debug)]
pub(super) enum Body {
    Here(Bytes),
    /// It must be fetched from its store.
    Away(Fingerprint),
}

impl Message {
    #[inline]
    pub(super) fn length(&self) -> usize {
        self.length as usize
    }

    #[inline]
    pub(super) fn bytes(&self) -> Option<&Bytes> {
        match &self.body {
            Body::Here(bytes) => Some(bytes),
            Body::Away(_) => None,
        }
    }

    #[inline]
    pub(super) fn content(&self) -> Option<Content<'_>> {
        self.bytes().map(Content::of)
    }

    #[inline]
    pub(super) fn is_away(&self) -> bool {
        self.bytes().is_none()
    }

    #[inline]
    pub(super) fn has_low_priority(&self) -> bool {
        self.place >= Place::new(DEFAULT_PRIORITY - 1, 0)
    }

    /// The JMSXDeliveryCount that it would be delivered with.
    pub(super) fn next_count(&self) -> u32 {
        self.attempts.deliveries.saturating_add(1)
    }
}

impl Placed for Message {
    #[inline]
    fn place(&self) -> Place {
        self.place
    }
}

/// What a message of `length` bytes costs in memory. A long one carries its own charge.
pub fn cost(length: usize) -> u64 {
    (size_of::<Message>() + if length > MAX_WHOLE_BYTES { 0 } else { length }) as u64
}
