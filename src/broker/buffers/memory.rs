//! Keeps the messages that all shards hold within `max_msg_memory`.
//!
//! The total is shared, so that one deep queue may use all of it, but a shard draws on it only in
//! large steps: no message touches a shared counter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use crate::broker::model::content::Content;

const MAX_STEP_BYTES: u64 = 256 * 1024;
/// What it takes to keep track of one held message.
const HELD_OVERHEAD_BYTES: u64 = 192;
/// Freeing this much takes the kernel a millisecond, and more is left to another thread.
const SLOW_TO_FREE_BYTES: usize = 16 << 20;

#[derive(Debug, Clone)]
pub struct Memory(Arc<Total>);

#[derive(Debug)]
struct Total {
    used: AtomicU64,
    limit: AtomicU64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        Self(Arc::new(Total { used: 0.into(), limit: limit.into() }))
    }

    pub(in crate::broker) fn set_limit(&self, limit: u64) {
        self.0.limit.store(limit, Ordering::Relaxed);
    }

    fn limit(&self) -> u64 {
        self.0.limit.load(Ordering::Relaxed)
    }

    pub(in crate::broker) fn is_exceeded(&self) -> bool {
        self.is_exceeded_by_more_than(0)
    }

    pub(in crate::broker) fn is_exceeded_by_more_than(&self, bytes: u64) -> bool {
        self.used_bytes().saturating_sub(bytes) > self.limit()
    }

    /// A copy of `content` that counts toward the limit, if there is room for it.
    pub(in crate::broker) fn hold(&self, content: Content<'_>) -> Option<Bytes> {
        match content {
            Content::Long(bytes) => (!self.is_exceeded()).then(|| bytes.clone()),
            Content::Short(bytes) => {
                let mut charge = Charge::new(self);
                charge
                    .grow(bytes.len() as u64 + HELD_OVERHEAD_BYTES, 0)
                    .then(|| charge.attach(bytes.to_vec()))
            }
        }
    }

    pub(in crate::broker) fn used_bytes(&self) -> u64 {
        self.0.used.load(Ordering::Relaxed)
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

    /// Adds `bytes` to the charge, if that leaves the total within `headroom` past the limit.
    #[must_use]
    pub fn grow(&mut self, bytes: u64, headroom: u64) -> bool {
        let limit = self.memory.limit().saturating_add(headroom);
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= limit);
        let fits =
            self.memory.0.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }

    /// Makes the charge `bytes`, whatever the limit.
    pub fn set(&mut self, bytes: u64) {
        self.memory.0.used.fetch_add(bytes.wrapping_sub(self.bytes), Ordering::Relaxed);
        self.bytes = bytes;
    }

    fn shrink(&mut self, bytes: u64) {
        self.bytes -= bytes;
        self.memory.0.used.fetch_sub(bytes, Ordering::Relaxed);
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
        impl Drop for Charged {
            fn drop(&mut self) {
                if self.message.len() > SLOW_TO_FREE_BYTES {
                    free_elsewhere(std::mem::take(&mut self.message));
                }
            }
        }
        Bytes::from_owner(Charged { message, _charge: self })
    }
}

pub(in crate::broker) fn free_elsewhere(bulk: impl Send + 'static) {
    // If no thread can be had, it is freed here as the closure is dropped.
    let _ = std::thread::Builder::new().name("free".into()).spawn(move || drop(bulk));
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
            step: MAX_STEP_BYTES.min(memory.limit() / 1024),
        }
    }

    #[must_use]
    #[inline]
    pub fn spend(&mut self, bytes: u64) -> bool {
        if self.unspent < bytes {
            let amount = self.step.max(bytes);
            if !self.charge.grow(amount, 0) {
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
