//! Joins a core's sessions to its driver: carries their output to the sockets, one buffer in
//! flight for each, and encrypts and decrypts for those that have TLS.

use std::collections::VecDeque;
use std::io;
use std::net::TcpStream;

use slotmap::SecondaryMap;
use tokio::sync::oneshot;

use super::driver::{Driver, SocketId};
use super::pipes::Pipes;
use crate::broker::ClientKey;
use crate::session::{Action, Flow, RouteEnd, Sessions};
use crate::tls::{self, Opened, Tunnel};

/// The room in the write buffers that are kept for reuse.
const SPARE_BYTES: usize = 16 << 20;
const TLS_RECORD_BYTES: usize = 16 * 1024;
/// Each takes a few system calls, so a crowd comes in over many turns.
const ADOPTIONS_PER_TURN: usize = 16;

#[derive(Debug, Default)]
pub struct Sockets {
    sockets: SecondaryMap<ClientKey, Socket>,
    /// Sockets whose write has ended in this turn, and which may have more to write.
    freed: Vec<ClientKey>,
    spares: Vec<Vec<u8>>,
    spare_bytes: usize,
    plaintext: Vec<u8>,
    arrivals: VecDeque<(TcpStream, Origin)>,
    tunnels: SecondaryMap<ClientKey, Box<Tunnel>>,
    /// The connections that have no socket.
    pub pipes: Pipes,
}

/// How a new connection has come.
#[derive(Debug)]
enum Origin {
    Tcp,
    Tls(Box<Tunnel>),
    /// This broker has made it, for a route.
    Dialing(Option<Box<Tunnel>>, oneshot::Sender<RouteEnd>),
}

#[derive(Debug)]
struct Socket {
    id: SocketId,
    is_writing: bool,
}

impl Sockets {
    pub fn arrive(&mut self, stream: TcpStream) {
        self.arrivals.push_back((stream, Origin::Tcp));
    }

    pub fn arrive_by_tls(&mut self, stream: TcpStream, tunnel: Box<Tunnel>) {
        self.arrivals.push_back((stream, Origin::Tls(tunnel)));
    }

    pub fn arrive_by_dialing(
        &mut self,
        stream: TcpStream,
        tunnel: Option<Box<Tunnel>>,
        reply: oneshot::Sender<RouteEnd>,
    ) {
        self.arrivals.push_back((stream, Origin::Dialing(tunnel, reply)));
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arrivals.is_empty()
    }

    pub fn turn_arrivals_away(&mut self) {
        self.arrivals.clear();
    }

    /// Takes on the first few arrivals.
    pub fn adopt(&mut self, sessions: &mut Sessions, driver: &mut impl Driver) {
        for _ in 0..ADOPTIONS_PER_TURN {
            let Some((stream, origin)) = self.arrivals.pop_front() else { return };
            // Either fails only for a peer that has gone already.
            let (Ok(peer), Ok(())) = (stream.peer_addr(), stream.set_nodelay(true)) else {
                continue;
            };
            let (key, tunnel) = match origin {
                Origin::Tcp => (sessions.accept(peer.to_string()), None),
                Origin::Tls(tunnel) => (sessions.accept(peer.to_string()), Some(tunnel)),
                Origin::Dialing(tunnel, reply) => {
                    let end = sessions.accept_dialed(peer.to_string());
                    let key = end.client;
                    // It fails only if the broker is stopping.
                    let _ = reply.send(end);
                    (key, tunnel)
                }
            };
            match driver.attach(stream, key) {
                Ok(id) => drop(self.sockets.insert(key, Socket { id, is_writing: false })),
                Err(error) => sessions.hang_up(key, Some(error)),
            }
            if let Some(tunnel) = tunnel {
                self.tunnels.insert(key, tunnel);
                // The client's HELLO may have come with the end of the handshake.
                self.received(key, &[], sessions);
            }
        }
    }

    #[inline]
    pub fn received(&mut self, key: ClientKey, bytes: &[u8], sessions: &mut Sessions) {
        let Some(tunnel) = self.tunnels.get_mut(key) else { return sessions.receive(key, bytes) };
        match tunnel.open(bytes, |plaintext| sessions.receive(key, plaintext)) {
            Ok(Opened::MoreMayCome) => {}
            Ok(Opened::Ended) => sessions.hang_up(key, None),
            Err(error) => {
                let reason = tls::describe(&error, "the client");
                tracing::warn!("{reason}");
                sessions.hang_up(key, Some(io::Error::other(reason)));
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
                    self.tunnels.remove(key);
                    self.pipes.close(key);
                    self.sockets.remove(key).into_iter().for_each(|socket| driver.close(socket.id))
                }
            }
        }
    }

    fn write(&mut self, key: ClientKey, sessions: &mut Sessions, driver: &mut impl Driver) {
        let socket = match self.sockets.get_mut(key) {
            Some(socket) if socket.is_writing => return,
            Some(socket) => socket,
            None => return self.pipes.write(key, sessions),
        };
        let mut buffer = self.spares.pop().unwrap_or_default();
        self.spare_bytes -= buffer.capacity();
        let flow = sessions.write_output(key, &mut buffer);
        if let Some(tunnel) = self.tunnels.get_mut(key)
            && let Err(error) = encrypt(tunnel, &mut buffer, &mut self.plaintext, flow)
        {
            buffer.clear();
            sessions.hang_up(key, Some(error));
        }
        // TLS has a last record to send first, after which this is called again.
        if flow == Flow::Finished && buffer.is_empty() {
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

/// Replaces the plaintext in `buffer` by the records that carry it. `spare` is scratch space.
fn encrypt(
    tunnel: &mut Tunnel,
    buffer: &mut Vec<u8>,
    spare: &mut Vec<u8>,
    flow: Flow,
) -> io::Result<()> {
    std::mem::swap(buffer, spare);
    buffer.clear();
    // One record at a time, so that the copies that rustls makes stay in the nearest cache.
    for plaintext in spare.chunks(TLS_RECORD_BYTES) {
        tunnel.seal(plaintext)?;
        tunnel.write(buffer)?;
    }
    if flow == Flow::Finished {
        tunnel.close();
    }
    tunnel.write(buffer).map(drop)
}
