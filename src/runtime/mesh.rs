//! The rings between cores: for each ordered pair, one that carries batches and one that brings
//! them back empty. Each has one writer and one reader, and no lock.

use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};

use rtrb::{Consumer, Producer, RingBuffer};
use rustix::event::EventfdFlags;

use crate::broker::{Batch, ShardId, Station};

/// A batch is a whole turn's mail, and keeps growing at its sender while the ring is full, so a
/// few are enough.
const RING_SLOTS: usize = 8;
const SPARE_BATCHES: usize = 4;

#[derive(Debug)]
pub enum Cargo {
    Mail(Batch),
    /// A new connection for the receiver to serve.
    Connection(TcpStream),
}

/// Wakes a core, at the cost of a system call only if it sleeps.
#[derive(Debug)]
#[repr(align(128))]
pub struct Doorbell {
    is_asleep: AtomicBool,
    event: OwnedFd,
}

impl Doorbell {
    fn new() -> io::Result<Self> {
        let event = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { is_asleep: AtomicBool::new(false), event })
    }

    /// Call this after publishing what the core should see.
    pub fn ring(&self) {
        // Pairs with the fence in `fall_asleep`: either the core sees the news, or we see it asleep.
        fence(Ordering::SeqCst);
        if self.is_asleep.load(Ordering::Relaxed) && self.is_asleep.swap(false, Ordering::Relaxed) {
            // Drivers report each write, so the counter is never read, and never fills.
            let _ = rustix::io::write(&self.event, &1u64.to_ne_bytes());
        }
    }

    /// The core must look for news once more after this, before it sleeps.
    pub fn fall_asleep(&self) {
        self.is_asleep.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    pub fn wake_up(&self) {
        self.is_asleep.store(false, Ordering::Relaxed);
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }
}

/// One core's ends of the rings that it shares with one other.
#[derive(Debug)]
pub struct Peer {
    pub id: ShardId,
    doorbell: Arc<Doorbell>,
    outgoing: Producer<Cargo>,
    spares: Consumer<Batch>,
    incoming: Consumer<Cargo>,
    emptied: Producer<Batch>,
}

impl Peer {
    pub fn has_room(&self) -> bool {
        !self.outgoing.is_full()
    }

    /// An empty batch to fill for this peer.
    pub fn spare_batch(&mut self) -> Batch {
        self.spares.pop().unwrap_or_default()
    }

    /// The ring must have room.
    pub fn send(&mut self, cargo: Cargo) {
        self.outgoing.push(cargo).expect("the sender has checked for room");
        self.doorbell.ring();
    }

    pub fn has_cargo(&self) -> bool {
        !self.incoming.is_empty()
    }

    /// Hands out what has come by now, and sends the batches back once `handle` has emptied them.
    pub fn receive(
        &mut self,
        mut handle: impl FnMut(&mut Batch),
        mut adopt: impl FnMut(TcpStream),
    ) {
        for _ in 0..self.incoming.slots() {
            match self.incoming.pop() {
                Ok(Cargo::Mail(mut batch)) => {
                    handle(&mut batch);
                    // With enough spares on their way, this one is dropped.
                    let _ = self.emptied.push(batch);
                }
                Ok(Cargo::Connection(stream)) => adopt(stream),
                Err(_) => break,
            }
        }
    }
}

/// One core's place in the mesh.
#[derive(Debug)]
pub struct Node {
    pub doorbell: Arc<Doorbell>,
    pub peers: Vec<Peer>,
}

impl Node {
    /// Returns whether some of the station's mail has to wait for room in its ring.
    pub fn send_mail(&mut self, station: &mut impl Station) -> bool {
        let mut must_wait = false;
        for peer in &mut self.peers {
            if station.has_mail(peer.id) && peer.has_room() {
                let mut batch = peer.spare_batch();
                station.take_mail(peer.id, &mut batch);
                peer.send(Cargo::Mail(batch));
            }
            must_wait |= station.has_mail(peer.id);
        }
        must_wait
    }
}

/// Joins these stations, each to each, and returns their nodes in the same order.
pub fn mesh(ids: &[ShardId]) -> io::Result<Vec<Node>> {
    let node = |_| Ok(Node { doorbell: Arc::new(Doorbell::new()?), peers: Vec::new() });
    let mut nodes = ids.iter().map(node).collect::<io::Result<Vec<_>>>()?;
    for high in 0..ids.len() {
        for low in 0..high {
            let (up, down) = (RingBuffer::new(RING_SLOTS), RingBuffer::new(RING_SLOTS));
            let (up_spares, down_spares) =
                (RingBuffer::new(SPARE_BATCHES), RingBuffer::new(SPARE_BATCHES));
            let ends = [
                (low, high, up.0, up_spares.1, down.1, down_spares.0),
                (high, low, down.0, down_spares.1, up.1, up_spares.0),
            ];
            for (own, other, outgoing, spares, incoming, emptied) in ends {
                let (id, doorbell) = (ids[other], nodes[other].doorbell.clone());
                nodes[own].peers.push(Peer { id, doorbell, outgoing, spares, incoming, emptied });
            }
        }
    }
    Ok(nodes)
}
