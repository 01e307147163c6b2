//! The first 16 bytes of each body, which say what the message is and when it was due.
//!
//! ```text
//! u64 (publisher << 48 | sequence) xor the run's number | u64 due time in ns, 0 while warming up
//! ```
//!
//! A publisher goes round the topics in turn, so the sequence number also gives the topic. Read
//! with another run's number, a body names no plausible publisher and sequence, and is ignored.

pub const STAMP_BYTES: usize = 16;
/// The due time of a message that is checked but not timed.
pub const UNTIMED: u64 = 0;
const SEQUENCE_BITS: u32 = 48;

/// A message's publisher and its number among that publisher's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Id(u64);

impl Id {
    #[inline]
    pub fn new(publisher: usize, sequence: u64) -> Self {
        Self((publisher as u64) << SEQUENCE_BITS | sequence)
    }

    #[inline]
    pub fn publisher(self) -> usize {
        (self.0 >> SEQUENCE_BITS) as usize
    }

    #[inline]
    pub fn sequence(self) -> u64 {
        self.0 & ((1 << SEQUENCE_BITS) - 1)
    }

    /// The same publisher's message this many later.
    #[inline]
    pub fn plus(self, messages: u64) -> Self {
        Self(self.0.wrapping_add(messages))
    }

    /// Adds this to a sum that is the same in any order. Comparing sums shows whether the messages
    /// that several processes took from a queue are the ones that were sent.
    #[inline]
    pub fn add_to(self, digest: &mut u64) {
        *digest = digest.wrapping_add(self.0.wrapping_mul(self.0.wrapping_add(1)));
    }
}

#[inline]
pub fn write(body: &mut [u8], run: u64, id: Id, due_ns: u64) {
    let stamp = u128::from(id.0 ^ run) | u128::from(due_ns) << 64;
    body[..STAMP_BYTES].copy_from_slice(&stamp.to_le_bytes());
}

/// The id and due time, if the body is long enough to have them.
#[inline]
pub fn read(body: &[u8], run: u64) -> Option<(Id, u64)> {
    let stamp = u128::from_le_bytes(*body.first_chunk()?);
    Some((Id(stamp as u64 ^ run), (stamp >> 64) as u64))
}
