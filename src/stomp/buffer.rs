//! Bytes that wait their turn: added at the back, and taken from the front.

/// The room that an empty buffer keeps after [`Buffer::trim`].
const KEPT_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    taken: usize,
}

impl Buffer {
    pub fn waiting(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.taken
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn take(&mut self, count: usize) {
        self.taken += count;
    }

    /// Something to append to. What it holds already must stay as it is.
    pub fn back(&mut self) -> &mut Vec<u8> {
        // No more is moved than has been taken, so a byte is moved once on average.
        if self.taken > 0 && self.taken >= self.len() {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        &mut self.bytes
    }

    /// Gives back the memory that a burst or a long message has needed.
    pub fn trim(&mut self) {
        if self.is_empty() {
            trim(self.back());
        }
    }
}

/// As [`Buffer::trim`].
pub fn trim(bytes: &mut Vec<u8>) {
    if bytes.is_empty() {
        bytes.shrink_to(KEPT_BYTES);
    }
}
