//! Keeps the connections of all cores within `max_connections`, and each client id to one of them.
//! Only handshakes and closes take its lock.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::wire::{ErrorCode, MAX_DURABLE_NAME_BYTES, Refusal};

#[derive(Debug, Clone, Default)]
pub struct Admission {
    seats: Arc<Mutex<Seats>>,
}

#[derive(Debug, Default)]
struct Seats {
    taken: usize,
    client_ids: HashSet<String>,
}

/// One connection's place, given up when this is dropped.
#[derive(Debug)]
pub(super) struct Seat {
    admission: Admission,
    client_id: String,
}

impl Admission {
    fn lock(&self) -> MutexGuard<'_, Seats> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `client_id` may be empty, for none.
    pub(super) fn admit(&self, client_id: &str, limit: Option<usize>) -> Result<Seat, Refusal> {
        let mut seats = self.lock();
        if client_id.len() > MAX_DURABLE_NAME_BYTES || client_id.contains(char::is_control) {
            Err(Refusal::new(
                ErrorCode::INVALID_NAME,
                "a client id has at most 255 bytes, and no control character",
            ))
        } else if let Some(limit) = limit.filter(|&limit| seats.taken >= limit) {
            let reason = format!("the broker is at max_connections, which is {limit}");
            Err(Refusal::new(ErrorCode::TOO_MANY_CONNECTIONS, reason))
        } else if !client_id.is_empty() && !seats.client_ids.insert(client_id.to_owned()) {
            Err(Refusal::new(
                ErrorCode::CLIENT_ID_IN_USE,
                format!("another connection has the client id {client_id:?}"),
            ))
        } else {
            seats.taken += 1;
            Ok(Seat { admission: self.clone(), client_id: client_id.to_owned() })
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seats = self.admission.lock();
        seats.taken -= 1;
        seats.client_ids.remove(&self.client_id);
    }
}
