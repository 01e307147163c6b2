//! Bounds what long messages take in the adapter, over all connections. One that would go past the
//! bound is refused: if it waited, a client that stops half way could hold up the others for ever.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::wire::record::MAX_MESSAGE_BYTES;
use crate::wire::{ErrorCode, Refusal};

/// What a connection holds without it counting. Back-pressure keeps short messages within this.
const FREE_BYTES: usize = 4 << 20;
/// What a connection may hold while no other counts, so that any message can pass by itself.
const SOLE_BYTES: u64 = 2 * MAX_MESSAGE_BYTES as u64;

/// Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Budget(Arc<AtomicU64>);

/// One connection's part, given back when this is dropped.
#[derive(Debug)]
pub struct Share {
    budget: Budget,
    bytes: u64,
}

impl Share {
    pub fn new(budget: Budget) -> Self {
        Self { budget, bytes: 0 }
    }

    /// Notes what the connection holds now. Fails if that has grown, and the total is over `limit`.
    pub fn set(&mut self, held_bytes: usize, limit: u64) -> Result<(), Refusal> {
        let bytes = held_bytes.saturating_sub(FREE_BYTES) as u64;
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes == before {
            return Ok(());
        }
        let others =
            self.budget.0.fetch_add(bytes.wrapping_sub(before), Ordering::Relaxed) - before;
        let limit = if others == 0 { limit.max(SOLE_BYTES) } else { limit };
        if bytes > before && others + bytes > limit {
            let reason = "STOMP connections hold max_msg_memory of long messages already";
            return Err(Refusal::new(ErrorCode::OUT_OF_MEMORY, reason));
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
