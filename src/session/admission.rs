//! Keeps the connections of all cores within `max_connections`, and each client id and session to one
//! of them. Only handshakes and closes take its lock.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::store::LEASE_PREFIX;
use crate::wire::{ErrorCode, MAX_DURABLE_NAME_BYTES, Refusal};

#[derive(Debug, Clone, Default)]
pub struct Admission {
    seats: Arc<Mutex<Seats>>,
}

#[derive(Debug, Default)]
struct Seats {
    taken: usize,
    client_ids: HashSet<String>,
    /// Whether a later connection has asked for each.
    sessions: HashMap<u64, Arc<AtomicBool>>,
}

/// One connection's place, given up when this is dropped.
#[derive(Debug)]
pub(super) struct Seat {
    admission: Admission,
    client_id: String,
    session: Option<(u64, Arc<AtomicBool>)>,
}

impl Admission {
    fn lock(&self) -> MutexGuard<'_, Seats> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `client_id` may be empty, for none.
    pub(super) fn admit(
        &self,
        client_id: &str,
        session: Option<u64>,
        limit: Option<usize>,
    ) -> Result<Seat, Refusal> {
        let mut seats = self.lock();
        if client_id.len() > MAX_DURABLE_NAME_BYTES || client_id.contains(char::is_control) {
            Err(Refusal::new(
                ErrorCode::INVALID_NAME,
                "a client id has at most 255 bytes, and no control character",
            ))
        } else if client_id.starts_with(LEASE_PREFIX) {
            Err(Refusal::new(ErrorCode::INVALID_NAME, "a client id may not start with $FT$."))
        } else if let Some(is_wanted) = session.and_then(|session| seats.sessions.get(&session)) {
            is_wanted.store(true, Ordering::Relaxed);
            let reason = "the session's earlier connection is being closed; try again";
            Err(Refusal::new(ErrorCode::SESSION_IN_USE, reason))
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
            let session = session.map(|id| (id, seats.sessions.entry(id).or_default().clone()));
            Ok(Seat { admission: self.clone(), client_id: client_id.to_owned(), session })
        }
    }
}

impl Seat {
    /// Whether its session has another connection, which waits for this one to end.
    pub fn is_wanted(&self) -> bool {
        self.session.as_ref().is_some_and(|(_, is_wanted)| is_wanted.load(Ordering::Relaxed))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seats = self.admission.lock();
        seats.taken -= 1;
        seats.client_ids.remove(&self.client_id);
        if let Some((session, _)) = &self.session {
            seats.sessions.remove(session);
        }
    }
}
