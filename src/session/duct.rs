//! A route's connection. The core serves its socket, and its bytes go to and from the routing thread
//! unread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use crate::broker::ClientKey;
use crate::broker::routes::News;
use crate::wire::{ErrorCode, Refusal};

/// While this much waits for the socket, the routing thread takes no more from its own broker.
const FULL_BYTES: usize = 4 << 20;
/// Credit keeps a peer far below this.
const MAX_UNREAD_BYTES: usize = 256 << 20;

/// What a core, or an admin command, tells the routing thread.
#[derive(Debug)]
pub enum Tiding {
    /// Another broker has connected, and logged in as `user`.
    Arrival {
        end: RouteEnd,
        user: String,
    },
    News(Vec<News>),
    /// An administrator has deleted the route to this peer, which has no section.
    Departure(String),
}

/// How the routing thread reaches a connection.
#[derive(Debug)]
pub struct RouteEnd {
    pub client: ClientKey,
    pub duct: Arc<Duct>,
    pub address: String,
}

/// Each side takes its lock once for a read or a write of the socket.
#[derive(Debug, Default)]
pub struct Duct {
    contents: Mutex<Contents>,
    /// Wakes the routing thread.
    pub bell: Notify,
}

#[derive(Debug, Default)]
struct Contents {
    unread: Vec<u8>,
    unsent: Vec<u8>,
    ending: Option<Refusal>,
}

impl Duct {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves what has come to the end of `input`. Returns why nothing more will, if so.
    pub fn receive(&self, input: &mut Vec<u8>) -> Option<Refusal> {
        let mut contents = self.lock();
        transfer(&mut contents.unread, input);
        contents.ending.clone()
    }

    /// Takes whole frames. Returns whether the core must be told.
    pub fn send(&self, frames: &mut Vec<u8>) -> bool {
        let unsent = &mut self.lock().unsent;
        let was_empty = unsent.is_empty();
        transfer(frames, unsent);
        was_empty
    }

    pub fn has_room(&self) -> bool {
        self.unsent_bytes() < FULL_BYTES
    }

    pub fn unsent_bytes(&self) -> usize {
        self.lock().unsent.len()
    }

    pub(super) fn put(&self, bytes: &[u8]) -> Result<(), Refusal> {
        let mut contents = self.lock();
        if contents.unread.len() > MAX_UNREAD_BYTES {
            return Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, "the route has 256 MB unread"));
        }
        contents.unread.extend_from_slice(bytes);
        drop(contents);
        self.bell.notify_one();
        Ok(())
    }

    pub(super) fn take(&self, out: &mut Vec<u8>) {
        transfer(&mut self.lock().unsent, out);
        // The routing thread may be waiting for the room.
        if out.len() >= FULL_BYTES {
            self.bell.notify_one();
        }
    }

    pub(super) fn end(&self, reason: Refusal) {
        self.lock().ending = Some(reason);
        self.bell.notify_one();
    }
}

fn transfer(from: &mut Vec<u8>, to: &mut Vec<u8>) {
    if to.is_empty() && !from.is_empty() { std::mem::swap(from, to) } else { to.append(from) }
}
