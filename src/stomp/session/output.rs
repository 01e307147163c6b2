//! The frames that wait to leave for the client.

use crate::stomp::buffer::Buffer;
use crate::stomp::codec::{Version, Writer};

/// With this much waiting, nothing more is translated in either direction.
const FULL_BYTES: usize = 128 * 1024;

#[derive(Debug)]
pub struct Output {
    pub bytes: Buffer,
    pub version: Version,
    /// The length of each frame in `bytes`, for WebSocket.
    lengths: Option<Vec<usize>>,
}

impl Default for Output {
    fn default() -> Self {
        Self { bytes: Buffer::default(), version: Version::V1_0, lengths: None }
    }
}

impl Output {
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
    }

    /// `write` must finish the frame.
    pub fn frame(&mut self, command: &str, write: impl FnOnce(Writer<'_>)) {
        let version = self.version;
        self.append(|out| write(Writer::start(out, command, version)));
    }

    pub fn heartbeat(&mut self) {
        self.append(|out| out.push(b'\n'));
    }

    fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let before = self.bytes.len();
        write(self.bytes.back());
        if let Some(lengths) = &mut self.lengths {
            lengths.push(self.bytes.len() - before);
        }
    }

    /// From here on, bytes leave only by [`Self::take_frames`].
    pub fn keep_frames_apart(&mut self) {
        self.lengths = Some(Vec::new());
    }

    pub fn take_frames(&mut self, mut take: impl FnMut(&[u8])) {
        for length in self.lengths.iter_mut().flat_map(|lengths| lengths.drain(..)) {
            take(&self.bytes.waiting()[..length]);
            self.bytes.take(length);
        }
    }
}
