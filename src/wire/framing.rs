//! Cuts a TCP stream into frames.
//!
//! ```text
//! u24 length of the payload | u8 type | payload
//! ```

use super::codec::Put;
use super::{ErrorCode, Refusal};

pub const HEADER_BYTES: usize = 4;
/// The longest payload. It has room for the longest record after a full batch of short ones.
pub const MAX_PAYLOAD_BYTES: usize = 256 * 1024;
/// The longest HELLO or WELCOME, which is all that a stranger can make the other side buffer.
pub const MAX_HANDSHAKE_BYTES: usize = 4 * 1024;

pub(super) const HEARTBEAT: u8 = 0x00;
pub(super) const CLOSE: u8 = 0x7f;

/// Starts a frame, and returns the position to give to [`finish`] once its payload is written.
#[inline]
pub fn start(out: &mut Vec<u8>, frame_type: u8) -> usize {
    out.put(&[0, 0, 0, frame_type]);
    out.len()
}

/// Fills in the length of the frame that ends `out`, and returns it.
#[inline]
pub fn finish(out: &mut [u8], payload_start: usize) -> usize {
    let length = out.len() - payload_start;
    debug_assert!(length <= MAX_PAYLOAD_BYTES);
    out[payload_start - HEADER_BYTES..][..3].copy_from_slice(&length.to_le_bytes()[..3]);
    length
}

/// Hands out whole frames, in place where it can. Only a frame that is split between two reads is
/// copied.
#[derive(Debug)]
pub struct Deframer {
    partial: Vec<u8>,
    /// Small for the first frame, which is the handshake.
    max_payload_bytes: usize,
}

impl Default for Deframer {
    fn default() -> Self {
        Self { partial: Vec::new(), max_payload_bytes: MAX_HANDSHAKE_BYTES }
    }
}

impl Deframer {
    /// Calls `handle` with the type and payload of each frame that `input` completes. After an
    /// error the stream cannot be read further.
    pub fn feed(
        &mut self,
        mut input: &[u8],
        mut handle: impl FnMut(u8, &[u8]) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        while self.is_mid_frame() {
            let wanted = self.frame_bytes(&self.partial)?;
            if self.partial.len() == wanted {
                self.max_payload_bytes = MAX_PAYLOAD_BYTES;
                handle(self.partial[3], &self.partial[HEADER_BYTES..])?;
                self.partial.clear();
            } else if input.is_empty() {
                return Ok(());
            } else {
                let (piece, rest) = input.split_at(input.len().min(wanted - self.partial.len()));
                self.partial.put(piece);
                input = rest;
            }
        }
        while let Some((frame, rest)) = input.split_at_checked(self.frame_bytes(input)?) {
            self.max_payload_bytes = MAX_PAYLOAD_BYTES;
            handle(frame[3], &frame[HEADER_BYTES..])?;
            input = rest;
        }
        self.partial.put(input);
        Ok(())
    }

    /// The length of the frame that `bytes` starts, or of its header while that is incomplete.
    #[inline]
    fn frame_bytes(&self, bytes: &[u8]) -> Result<usize, Refusal> {
        let Some(&[low, middle, high, _]) = bytes.first_chunk() else { return Ok(HEADER_BYTES) };
        let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
        if length > self.max_payload_bytes {
            let limit = self.max_payload_bytes;
            let reason = format!("a frame of {length} bytes is over the limit of {limit}");
            return Err(Refusal::new(ErrorCode::FRAME_TOO_LARGE, reason));
        }
        Ok(HEADER_BYTES + length)
    }

    /// Whether part of a frame has come, and not the rest.
    pub fn is_mid_frame(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Gives back the memory that an earlier split frame needed.
    pub fn shrink(&mut self) {
        self.partial.shrink_to_fit();
    }
}
