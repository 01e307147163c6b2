//! Ways to keep a message that cost no allocation of its own. A long one is shared, never copied.

use bytes::{Bytes, BytesMut};

use crate::broker::model::content::Content;

/// Copies into slabs, for messages that go in about the order in which they came.
#[derive(Debug, Default)]
pub struct Copier {
    slab: BytesMut,
}

impl Copier {
    /// `content`, to keep. If that takes a new slab, it has about `slab_bytes`.
    #[inline]
    pub fn keep(&mut self, content: Content<'_>, slab_bytes: usize) -> Bytes {
        let bytes = match content {
            Content::Long(bytes) => return bytes.clone(),
            Content::Short(bytes) => bytes,
        };
        if !self.slab.try_reclaim(bytes.len()) {
            // A whole number of such messages, so that no tail of the slab is wasted. It is rounded
            // down, since a byte more than a round size takes the next size up.
            self.slab = BytesMut::with_capacity((slab_bytes / bytes.len()).max(1) * bytes.len());
        }
        self.slab.extend_from_slice(bytes);
        self.slab.split().freeze()
    }
}

/// A copy in a buffer that its successor can have, for messages that replace each other.
#[derive(Debug)]
pub enum Retained {
    Short(Vec<u8>),
    Long(Bytes),
}

impl Retained {
    pub fn new(content: Content<'_>) -> Self {
        match content {
            Content::Short(bytes) => Self::Short(bytes.to_vec()),
            Content::Long(bytes) => Self::Long(bytes.clone()),
        }
    }

    pub fn replace(&mut self, content: Content<'_>) {
        match (&mut *self, content) {
            (Self::Short(buffer), Content::Short(bytes))
                if buffer.capacity() <= 4 * bytes.len() =>
            {
                buffer.clear();
                buffer.extend_from_slice(bytes);
            }
            _ => *self = Self::new(content),
        }
    }

    pub fn content(&self) -> Content<'_> {
        match self {
            Self::Short(bytes) => Content::Short(bytes),
            Self::Long(bytes) => Content::Long(bytes),
        }
    }
}
