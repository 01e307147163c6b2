//! Joins a core's sessions to its driver: carries their output to the sockets, one buffer in
//! flight for each.

use std::collections::VecDeque;
use std::net::TcpStream;

use slotmap::SecondaryMap;

use super::driver::{Driver, SocketId};
use crate::broker::ClientKey;
use crate::session::{Action, Flow, Sessions};

/// The room in the write buffers that are kept for reuse.
const SPARE_BYTES: usize = 16 << 20;
/// Each takes a few system calls, so a crowd comes in over many turns.
const ADOPTIONS_PER_TURN: usize = 16;

#[derive(Debug, Default)]
pub struct Sockets {
    sockets: SecondaryMap<ClientKey, Socket>,
    /// Sockets whose write has ended in this turn, and which may have more to write.
    freed: Vec<ClientKey>,
    spares: Vec<Vec<u8>>,
    spare_bytes: usize,
    /// New connections. One from within this process comes with its user, and its privilege.
    arrivals: VecDeque<(TcpStream, Option<(String, bool)>)>,
}

#[derive(Debug)]
struct Socket {
    id: SocketId,
    is_writing: bool,
}

impl Sockets {
    pub fn arrive(&mut self, stream: TcpStream) {
        self.arrivals.push_back((stream, None));
    }

    pub fn arrive_from_within(&mut self, stream: TcpStream, user: String, is_privileged: bool) {
        self.arrivals.push_back((stream, Some((user, is_privileged))));
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arrivals.is_empty()
    }

    pub fn turn_arrivals_away(&mut self) {
        self.arrivals.clear();
    }

    /// Takes on the first few arrivals.
    pub fn adopt(&mut self, sessions: &mut Sessions, driver: &mut impl Driver) {
        for (stream, within) in self.arrivals.drain(..self.arrivals.len().min(ADOPTIONS_PER_TURN)) {
            let key = match within {
                Some((user, is_privileged)) => sessions.accept_internal(user, is_privileged),
                None => match (stream.peer_addr(), stream.set_nodelay(true)) {
                    (Ok(peer), Ok(())) => sessions.accept(peer.to_string()),
                    // Either fails only for a peer that has gone already.
                    _ => continue,
                },
            };
            match driver.attach(stream, key) {
                Ok(id) => drop(self.sockets.insert(key, Socket { id, is_writing: false })),
                Err(error) => sessions.hang_up(key, Some(error)),
            }
        }
    }

    pub fn sent(&mut self, key: ClientKey, buffer: Vec<u8>) {
        self.sockets[key].is_writing = false;
        self.freed.push(key);
        self.keep(buffer);
    }

    /// Starts a write on each socket that is free and has output.
    pub fn flush(&mut self, sessions: &mut Sessions, driver: &mut impl Driver) {
        while let Some((key, action)) =
            self.freed.pop().map(|key| (key, Action::Write)).or_else(|| sessions.poll_action())
        {
            match action {
                Action::Write => self.write(key, sessions, driver),
                Action::Drop => {
                    self.sockets.remove(key).into_iter().for_each(|socket| driver.close(socket.id))
                }
            }
        }
    }

    fn write(&mut self, key: ClientKey, sessions: &mut Sessions, driver: &mut impl Driver) {
        let Some(socket) = self.sockets.get_mut(key).filter(|socket| !socket.is_writing) else {
            return;
        };
        let mut buffer = self.spares.pop().unwrap_or_default();
        self.spare_bytes -= buffer.capacity();
        if sessions.write_output(key, &mut buffer) == Flow::Finished {
            driver.finish(socket.id);
        }
        if buffer.is_empty() {
            self.keep(buffer);
        } else {
            socket.is_writing = true;
            driver.send(socket.id, buffer);
        }
    }

    fn keep(&mut self, mut buffer: Vec<u8>) {
        if self.spare_bytes + buffer.capacity() <= SPARE_BYTES {
            buffer.clear();
            self.spare_bytes += buffer.capacity();
            self.spares.push(buffer);
        }
    }
}
