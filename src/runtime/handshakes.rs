//! The thread that accepts on the `ssl://` listeners and makes the TLS handshakes, whose arithmetic
//! would hold up a core. It passes each connection on when its handshake is over.

use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{AcceptWarning, SideThread, accept};
use crate::tls::{self, Tunnel};
use crate::wire::framing::HEADER_BYTES;
use crate::wire::{BrokerFrame, ErrorCode, MAGIC, Refusal};

/// Further connections wait in the listener's backlog.
const MAX_HANDSHAKES: usize = 1024;
/// What a client may send: room for a hello, and a chain of five certificates with RSA-4096 keys.
const MAX_HANDSHAKE_BYTES: usize = 12 * 1024;
/// How long a refused client has to read the reason.
const LINGER: Duration = Duration::from_secs(1);

struct Door {
    settings: Arc<ServerConfig>,
    timeout: Duration,
    places: Arc<Semaphore>,
    adopt: Box<dyn Fn(std::net::TcpStream, Box<Tunnel>) + Send + Sync>,
}

enum Failure {
    /// The peer left without a word, as a load balancer's probe does.
    Silent,
    Refused {
        reason: String,
        /// What to tell the peer: an alert, or a frame if it does not speak TLS.
        farewell: Vec<u8>,
    },
}

impl<T: std::fmt::Display> From<T> for Failure {
    fn from(reason: T) -> Self {
        Self::Refused { reason: reason.to_string(), farewell: Vec::new() }
    }
}

/// `prepare` runs first on the new thread. Its end closes the listeners, and the connections that
/// are still shaking hands.
pub fn start(
    listeners: Vec<std::net::TcpListener>,
    settings: Arc<ServerConfig>,
    timeout: Duration,
    prepare: impl FnOnce() + Send + 'static,
    adopt: impl Fn(std::net::TcpStream, Box<Tunnel>) + Send + Sync + 'static,
) -> io::Result<SideThread> {
    let (runtime, places) = (SideThread::runtime()?, Arc::new(Semaphore::new(MAX_HANDSHAKES)));
    let door = Arc::new(Door { settings, timeout, places, adopt: Box::new(adopt) });
    for listener in listeners {
        let _context = runtime.enter();
        listener.set_nonblocking(true)?;
        runtime.spawn(door.clone().serve(TcpListener::from_std(listener)?));
    }
    SideThread::serve("handshakes", runtime, prepare)
}

impl Door {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut warning = AcceptWarning::default();
        while let Ok(place) = self.places.clone().acquire_owned().await {
            let ((stream, peer), door) = (accept(&listener, &mut warning).await, self.clone());
            tokio::spawn(async move {
                door.admit(stream, peer).await;
                drop(place);
            });
        }
    }

    async fn admit(&self, stream: TcpStream, peer: SocketAddr) {
        let outcome = timeout(self.timeout, self.shake_hands(&stream)).await;
        let (code, reason, farewell) = match outcome {
            Ok(Ok(connection)) => {
                // The drivers expect a socket as `accept` makes it.
                match stream.into_std().and_then(|it| it.set_nonblocking(false).map(|()| it)) {
                    Ok(stream) => (self.adopt)(stream, Box::new(Tunnel::new(connection))),
                    Err(error) => tracing::warn!(%peer, "cannot pass a connection on: {error}"),
                }
                return;
            }
            Ok(Err(Failure::Silent)) => return,
            Ok(Err(Failure::Refused { reason, farewell })) => {
                (ErrorCode::BAD_HANDSHAKE, reason, farewell)
            }
            Err(_) => {
                let reason = format!("no TLS handshake came within {:?}", self.timeout);
                (ErrorCode::HANDSHAKE_TIMEOUT, reason, Vec::new())
            }
        };
        tracing::warn!(%peer, reason = %code, "disconnected: {reason}");
        if !farewell.is_empty() {
            let _ = timeout(LINGER, take_leave(&stream, &farewell)).await;
        }
    }

    async fn shake_hands(&self, stream: &TcpStream) -> Result<ServerConnection, Failure> {
        stream.set_nodelay(true)?;
        let mut opening = [0; HEADER_BYTES + MAGIC.len()];
        let mut received = 0;
        while received < opening.len() {
            match read(stream, |mut it| it.read(&mut opening[received..])).await {
                Ok(0) | Err(_) => return Err(Failure::Silent),
                Ok(length) => received += length,
            }
        }
        // A HELLO without TLS.
        if opening.ends_with(&MAGIC) {
            let (reason, mut farewell) = ("this port speaks TLS; use ssl://", Vec::new());
            BrokerFrame::Close(Refusal::new(ErrorCode::BAD_HANDSHAKE, reason)).write(&mut farewell);
            return Err(Failure::Refused { reason: reason.into(), farewell });
        }
        let mut connection = ServerConnection::new(self.settings.clone())?;
        connection.read_tls(&mut &opening[..])?;
        loop {
            let (outcome, mut answer) = (connection.process_new_packets(), Vec::new());
            while connection.wants_write() {
                connection.write_tls(&mut answer)?;
            }
            if let Err(error) = outcome {
                let reason = tls::describe(&error, "the client");
                return Err(Failure::Refused { reason, farewell: answer });
            }
            write_all(stream, &answer).await?;
            drop(answer);
            if !connection.is_handshaking() {
                return Ok(connection);
            }
            let room = MAX_HANDSHAKE_BYTES - received;
            if room == 0 {
                return Err(format!("the TLS handshake is over {MAX_HANDSHAKE_BYTES} bytes").into());
            }
            let more = |it: Reader<'_>| connection.read_tls(&mut it.take(room as u64));
            match read(stream, more).await? {
                0 => return Err("the client hung up in the TLS handshake".into()),
                length => received += length,
            }
        }
    }
}

/// Reads a socket without waiting.
struct Reader<'a>(&'a TcpStream);

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.try_read(buffer)
    }
}

async fn read<'a>(
    stream: &'a TcpStream,
    mut attempt: impl FnMut(Reader<'a>) -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        // A client that never stops sending must not keep the thread from the others.
        tokio::task::coop::consume_budget().await;
        stream.readable().await?;
        match attempt(Reader(stream)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            outcome => return outcome,
        }
    }
}

async fn write_all(stream: &TcpStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        stream.writable().await?;
        match stream.try_write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Closing a socket with unread input resets it and loses the farewell, so input is discarded until
/// the peer hangs up.
async fn take_leave(stream: &TcpStream, farewell: &[u8]) -> io::Result<()> {
    write_all(stream, farewell).await?;
    rustix::net::shutdown(stream, rustix::net::Shutdown::Write)?;
    while read(stream, |mut it| it.read(&mut [0; 4096])).await? > 0 {}
    Ok(())
}
