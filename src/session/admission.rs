//! Keeps the connections of all cores within `max_connections`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::wire::{ErrorCode, Refusal};

#[derive(Debug, Clone)]
pub struct Admission {
    connections: Arc<AtomicUsize>,
    limit: usize,
}

/// One connection's place, given up when this is dropped.
#[derive(Debug)]
pub(super) struct Seat(Arc<AtomicUsize>);

impl Admission {
    pub fn new(limit: Option<usize>) -> Self {
        Self { connections: Arc::default(), limit: limit.unwrap_or(usize::MAX) }
    }

    pub(super) fn admit(&self) -> Result<Seat, Refusal> {
        let add = |count| (count < self.limit).then_some(count + 1);
        match self.connections.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            Ok(_) => Ok(Seat(self.connections.clone())),
            Err(limit) => {
                let reason = format!("the broker is at max_connections, which is {limit}");
                Err(Refusal::new(ErrorCode::TOO_MANY_CONNECTIONS, reason))
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
