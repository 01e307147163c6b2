//! Keeps the messages that all shards hold within `max_msg_memory`.
//!
//! The total is shared, so that one deep queue may use all of it, but a shard draws on it only in
//! large steps: no message touches a shared counter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

const MAX_STEP_BYTES: u64 = 256 * 1024;

#[derive(Debug, Clone)]
pub struct Memory {
    used: Arc<AtomicU64>,
    limit: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        Self { used: Arc::default(), limit }
    }

    pub(super) fn used_bytes(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }
}

/// Some of the total, given back when this is dropped.
#[derive(Debug)]
pub struct Charge {
    memory: Memory,
    bytes: u64,
}

impl Charge {
    pub fn new(memory: &Memory) -> Self {
        Self { memory: memory.clone(), bytes: 0 }
    }

    /// Adds `bytes` to the charge, if there is room.
    #[must_use]
    pub fn grow(&mut self, bytes: u64) -> bool {
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= self.memory.limit);
        let fits = self.memory.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }

    fn shrink(&mut self, bytes: u64) {
        self.bytes -= bytes;
        self.memory.used.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// `message`, made to hold this charge until its last copy is dropped, on whatever shard.
    pub fn attach(self, message: Vec<u8>) -> Bytes {
        struct Charged {
            message: Vec<u8>,
            _charge: Charge,
        }
        impl AsRef<[u8]> for Charged {
            fn as_ref(&self) -> &[u8] {
                &self.message
            }
        }
        Bytes::from_owner(Charged { message, _charge: self })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

/// One shard's running account, for short messages.
#[derive(Debug)]
pub struct Account {
    charge: Charge,
    unspent: u64,
    step: u64,
}

impl Account {
    pub fn new(memory: &Memory) -> Self {
        Self {
            charge: Charge::new(memory),
            unspent: 0,
            step: MAX_STEP_BYTES.min(memory.limit / 1024),
        }
    }

    #[must_use]
    #[inline]
    pub fn spend(&mut self, bytes: u64) -> bool {
        if self.unspent < bytes {
            let amount = self.step.max(bytes);
            if !self.charge.grow(amount) {
                return false;
            }
            self.unspent += amount;
        }
        self.unspent -= bytes;
        true
    }

    #[inline]
    pub fn refund(&mut self, bytes: u64) {
        self.unspent += bytes;
        if self.unspent > 2 * self.step {
            self.charge.shrink(self.unspent - self.step);
            self.unspent = self.step;
        }
    }
}
