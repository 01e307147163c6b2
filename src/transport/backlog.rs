//! Messages that wait to cross, up to a number of bytes. One that does not fit is dropped.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::destination::Destination;
use crate::peers::Peer;

/// What a message takes in memory beyond its bytes and its destination's name.
const OVERHEAD_BYTES: usize = 96;
/// The places that an empty backlog keeps.
const KEPT_PLACES: usize = 4096;

/// An encoded message.
#[derive(Debug)]
pub struct Parcel {
    pub destination: Destination,
    pub bytes: Vec<u8>,
}

#[derive(Debug)]
pub struct Backlog {
    parcels: VecDeque<Parcel>,
    pub room: Room,
}

/// Counts the bytes of parcels, wherever they are kept.
#[derive(Debug)]
pub struct Room {
    /// What the parcels are, for the cause of a drop.
    what: &'static str,
    bytes: usize,
    pub max_bytes: usize,
    peer: Arc<Peer>,
}

impl Parcel {
    fn weight(&self) -> usize {
        self.bytes.len() + self.destination.name().len() + OVERHEAD_BYTES
    }
}

impl Room {
    pub fn new(what: &'static str, max_bytes: usize, peer: Arc<Peer>) -> Self {
        Self { what, bytes: 0, max_bytes, peer }
    }

    /// Whether `parcel` fits. If not, it is reported as dropped.
    pub fn take(&mut self, parcel: &Parcel) -> bool {
        let Self { what, max_bytes, .. } = *self;
        let fits = self.bytes + parcel.weight() <= max_bytes;
        if fits {
            self.bytes += parcel.weight();
        } else if parcel.weight() > max_bytes {
            self.refuse_oversized(&parcel.destination, parcel.bytes.len());
        } else {
            let cause = format_args!("the {what} are at max_backlog, {max_bytes} bytes");
            self.peer.note_dropped(1, cause);
        }
        fits
    }

    pub fn refuse_oversized(&self, destination: &Destination, bytes: usize) {
        let most = self.max_bytes;
        let cause = format_args!("{destination}: {bytes} bytes do not fit max_backlog, {most}");
        self.peer.note_dropped(1, cause);
    }

    pub fn give_back(&mut self, parcel: &Parcel) {
        self.bytes -= parcel.weight();
    }
}

impl Backlog {
    pub fn new(what: &'static str, max_bytes: usize, peer: Arc<Peer>) -> Self {
        Self { parcels: VecDeque::new(), room: Room::new(what, max_bytes, peer) }
    }

    pub fn is_empty(&self) -> bool {
        self.parcels.is_empty()
    }

    pub fn push(&mut self, parcel: Parcel) {
        if self.room.take(&parcel) {
            self.parcels.push_back(parcel);
        }
    }

    pub fn pop(&mut self) -> Option<Parcel> {
        if self.parcels.is_empty() {
            self.parcels.shrink_to(KEPT_PLACES);
        }
        self.parcels.pop_front().inspect(|parcel| self.room.give_back(parcel))
    }
}
