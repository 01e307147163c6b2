//! The listening sockets. The first core accepts for all, and deals connections out in turn:
//! that balances them exactly, and unlike SO_REUSEPORT lets no second broker share the port.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

use super::driver::Driver;
use super::mesh::{Cargo, Peer};
use crate::broker::ShardId;

/// The kernel cuts this to net.core.somaxconn.
const BACKLOG: i32 = 65_535;
/// The kernel tears down a killed broker's ring in the background, and that holds its port for
/// some milliseconds after the process has gone.
const BIND_ATTEMPTS: u32 = 25;
const BIND_RETRY: Duration = Duration::from_millis(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A socket that holds its address and does not accept yet.
#[derive(Debug)]
pub struct Bound(Socket);

impl Bound {
    pub fn new(address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        let mut attempts = 1;
        while let Err(error) = socket.bind(&address.into()) {
            if error.kind() != ErrorKind::AddrInUse || attempts == BIND_ATTEMPTS {
                return Err(error);
            }
            attempts += 1;
            std::thread::sleep(BIND_RETRY);
        }
        Ok(Self(socket))
    }

    /// Returns the listener, and the address that it has got.
    pub fn listen(self) -> io::Result<(TcpListener, SocketAddr)> {
        self.0.listen(BACKLOG)?;
        let listener = TcpListener::from(self.0);
        let address = listener.local_addr()?;
        Ok((listener, address))
    }
}

/// A listener for a side thread, which serves `protocol` on it.
pub fn open_port(address: SocketAddr, protocol: &str) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen for {protocol} on {address}: {error}"))
    })?;
    listener.set_nonblocking(true).map(|()| listener)
}

/// A side thread's next connection. A failure mostly means that there is no descriptor to be had.
pub async fn accept(
    listener: &tokio::net::TcpListener,
    warning: &mut AcceptWarning,
) -> (tokio::net::TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => warning.give(&error, Instant::now()),
        }
        tokio::time::sleep(ACCEPT_RETRY).await;
    }
}

#[derive(Debug, Default)]
pub struct Acceptor {
    dealt: usize,
    paused: Vec<usize>,
    resume_at: Option<Instant>,
    warning: AcceptWarning,
}

/// Says that accepting fails, but not too often.
#[derive(Debug, Default)]
pub struct AcceptWarning(Option<Instant>);

impl AcceptWarning {
    fn give(&mut self, error: &io::Error, now: Instant) {
        if self.0.is_none_or(|warned_at| now - warned_at >= WARNING_INTERVAL) {
            self.0 = Some(now);
            let remedy = if error.raw_os_error() == Some(libc::EMFILE) {
                "; raise the limit on open files"
            } else {
                ""
            };
            tracing::warn!("cannot accept connections for now: {error}{remedy}");
        }
    }
}

impl Acceptor {
    /// Sends `stream` to the core whose turn it is, or returns it if that is this one. A core whose
    /// ring is full misses its turn. The storage station is the last of `peers`.
    pub fn deal(&mut self, stream: TcpStream, peers: &mut [Peer]) -> Option<TcpStream> {
        let turn =
            self.dealt % (1 + peers.iter().filter(|peer| peer.id != ShardId::STORAGE).count());
        self.dealt += 1;
        match turn.checked_sub(1).map(|index| &mut peers[index]) {
            Some(peer) if peer.has_room() => {
                peer.send(Cargo::Connection(stream));
                None
            }
            _ => Some(stream),
        }
    }

    /// Leaves a listener alone for a while: trying again at once would spin.
    pub fn pause(&mut self, listener: usize, error: &io::Error, now: Instant) {
        self.warning.give(error, now);
        if !self.paused.contains(&listener) {
            self.paused.push(listener);
        }
        self.resume_at = Some(now + ACCEPT_RETRY);
    }

    pub fn resume(&mut self, driver: &mut impl Driver, now: Instant) {
        if self.resume_at.take_if(|at| *at <= now).is_some() {
            self.paused.drain(..).for_each(|listener| driver.resume_accepting(listener));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.resume_at
    }
}
