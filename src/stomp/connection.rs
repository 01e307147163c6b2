//! One client's task: moves bytes between its socket, its session, and its native connection.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};

use super::budget::Share;
use super::buffer::Buffer;
use super::session::Session;
use super::websocket::{Unwrapped, WebSocket, Wire};
use crate::admin::Hub;
use crate::config::Config;
use crate::runtime::Pipe;
use crate::wire::refusals::lost;
use crate::wire::{ErrorCode, Refusal};

const READ_BYTES: usize = 64 * 1024;
const STRANGER_READ_BYTES: usize = 1024;
/// More than a session's usual output takes.
const PONG_BYTES: usize = 1 << 20;
/// How long a closed client has to read its way to the reason, and how long a stranger has.
const LINGER: Duration = Duration::from_secs(30);
const STRANGER_LINGER: Duration = Duration::from_secs(1);
/// Finds a vanished client that has no heartbeats.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

#[derive(Debug)]
enum Carrier {
    /// No byte has come yet.
    Unknown,
    Tcp,
    /// The request for a WebSocket is coming.
    Opening(Wire),
    WebSocket(Box<WebSocket>, Wire),
}

#[derive(Debug)]
struct Connection {
    config: Arc<Config>,
    client: TcpStream,
    has_client_ended: bool,
    /// Whether a write to the client has failed.
    is_client_deaf: bool,
    carrier: Carrier,
    session: Session,
    broker: Option<Pipe>,
    share: Share,
    timer: Pin<Box<Sleep>>,
}

pub async fn serve(client: TcpStream, peer: SocketAddr, hub: Arc<Hub>, share: Share) {
    // Either fails only for a peer that has gone already.
    if client.set_nodelay(true).and(SockRef::from(&client).set_tcp_keepalive(&KEEPALIVE)).is_err() {
        return;
    }
    let config = hub.config();
    let session = Session::new(peer, config.handshake_timeout, Instant::now());
    let mut connection = Connection {
        timer: Box::pin(sleep(session.pulse.tick_interval())),
        config,
        client,
        has_client_ended: false,
        is_client_deaf: false,
        carrier: Carrier::Unknown,
        session,
        broker: None,
        share,
    };
    loop {
        poll_fn(|context| connection.poll(context)).await;
        if connection.session.is_over() {
            break;
        }
        match hub.remote.connect_for(peer).await {
            Ok(broker) => connection.broker = Some(broker),
            Err(refusal) => connection.session.abort(refusal),
        }
    }
    let linger = if connection.session.is_stranger() { STRANGER_LINGER } else { LINGER };
    // However the end goes, that concerns only the peer.
    let _ = timeout(linger, connection.part()).await;
}

impl Connection {
    /// Ready when the session is over, or needs a native connection.
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        loop {
            let now = Instant::now();
            let mut has_moved = self.read_client(context, now) | self.read_broker();
            if self.timer.as_mut().poll(context).is_ready() {
                self.tick(now);
                has_moved = true;
            }
            has_moved |= self.unwrap();
            has_moved |= self.session.advance(now);
            has_moved |= self.write_client(context, now) | self.write_broker();
            self.count_memory();
            if self.session.is_over()
                || (self.broker.is_none() && !self.session.to_broker.is_empty())
            {
                return Poll::Ready(());
            } else if !has_moved && !self.is_broker_ready(context) {
                return Poll::Pending;
            }
        }
    }

    fn count_memory(&mut self) {
        let wrapped_bytes = match &self.carrier {
            Carrier::WebSocket(socket, wire) => socket.unfinished_bytes() + wire.unsent.len(),
            _ => 0,
        };
        let bytes = self.session.held_bytes() + wrapped_bytes;
        if let Err(refusal) = self.share.set(bytes, self.config.max_msg_memory) {
            self.session.abort(refusal);
        }
    }

    // Each of the steps returns whether it has done anything.

    fn read_client(&mut self, context: &mut Context<'_>, now: Instant) -> bool {
        let most = if self.session.is_stranger() { STRANGER_READ_BYTES } else { READ_BYTES };
        let (buffer, has_room) = match &mut self.carrier {
            Carrier::Unknown | Carrier::Tcp => {
                let has_room = self.session.takes_input();
                (&mut self.session.from_client, has_room)
            }
            Carrier::Opening(wire) => (&mut wire.received, true),
            Carrier::WebSocket(_, wire) => {
                let has_room = wire.received.is_empty();
                (&mut wire.received, has_room)
            }
        };
        if self.has_client_ended {
            return false;
        } else if !has_room {
            // The silence is not the client's.
            self.session.pulse.heard = now;
            return false;
        }
        match read(&mut self.client, context, buffer, most) {
            Poll::Pending => return false,
            Poll::Ready(Ok(1..)) => self.session.pulse.heard = now,
            Poll::Ready(_) => self.has_client_ended = true,
        }
        true
    }

    /// Passes what has been read on to the session, and the end of the input after it.
    fn unwrap(&mut self) -> bool {
        let (session, mut has_moved) = (&mut self.session, false);
        if let (Carrier::Unknown, Some(first)) =
            (&self.carrier, session.from_client.waiting().first())
        {
            // No command of STOMP's starts as GET does.
            self.carrier = if *first == b'G' {
                let received = std::mem::take(&mut session.from_client);
                Carrier::Opening(Wire { received, ..Wire::default() })
            } else {
                Carrier::Tcp
            };
        }
        if let Carrier::Opening(wire) = &mut self.carrier {
            match WebSocket::accept(wire, &self.config.stomp_origins) {
                Ok(None) => {}
                Ok(Some(socket)) => {
                    session.to_client.keep_frames_apart();
                    self.carrier = Carrier::WebSocket(socket.into(), std::mem::take(wire));
                }
                Err(refusal) => session.abort(refusal),
            }
        }
        let mut is_drained = true;
        if let Carrier::WebSocket(socket, wire) = &mut self.carrier {
            is_drained = false;
            // Each ping draws an answer, so those that wait to be sent hold reading back.
            let most_unsent = if session.is_stranger() { STRANGER_READ_BYTES } else { PONG_BYTES };
            while !is_drained && session.takes_input() && wire.unsent.len() < most_unsent {
                match socket.unwrap(wire, session.rules(), &mut session.from_client) {
                    Ok(Unwrapped::Something) => has_moved = true,
                    Ok(Unwrapped::Nothing) => is_drained = true,
                    Ok(Unwrapped::Closed) => (is_drained, self.has_client_ended) = (true, true),
                    Err(refusal) => session.end_input(Some(refusal)),
                }
            }
        }
        if self.has_client_ended && is_drained {
            session.end_input(None);
        }
        has_moved
    }

    fn read_broker(&mut self) -> bool {
        let Some(broker) = self.broker.as_ref().filter(|_| self.session.takes_replies()) else {
            return false;
        };
        let length = broker.receive(self.session.from_broker.back());
        if length.is_none() {
            self.session.abort(lost("the broker has gone"));
        }
        length != Some(0)
    }

    fn write_broker(&mut self) -> bool {
        self.broker.as_ref().is_some_and(|broker| broker.send(&mut self.session.to_broker))
    }

    /// If it is not, the task is woken when it is.
    fn is_broker_ready(&self, context: &mut Context<'_>) -> bool {
        let (reads, writes) = (self.session.takes_replies(), !self.session.to_broker.is_empty());
        self.broker.as_ref().is_some_and(|broker| broker.is_ready(reads, writes, context))
    }

    fn tick(&mut self, now: Instant) {
        self.session.tick(now);
        if let Carrier::WebSocket(_, wire) = &mut self.carrier {
            wire.received.trim();
            wire.unsent.trim();
        }
        self.broker.iter().for_each(Pipe::trim);
        // The broker's reason is behind what the client has left unread.
        if self.session.to_client.is_full() && self.broker.as_ref().is_some_and(Pipe::is_dropped) {
            let reason = "the broker closed the connection while the client was not reading";
            self.session.abort(Refusal::new(ErrorCode::SLOW_CONSUMER, reason));
        }
        self.timer.as_mut().reset((now + self.session.pulse.tick_interval()).into());
    }

    fn write_client(&mut self, context: &mut Context<'_>, now: Instant) -> bool {
        let output = &mut self.session.to_client;
        let (unsent, has_wrapped) = match &mut self.carrier {
            Carrier::Unknown | Carrier::Tcp => (&mut output.bytes, false),
            Carrier::Opening(wire) => (&mut wire.unsent, false),
            Carrier::WebSocket(socket, wire) => {
                let wraps = wire.unsent.is_empty() && !output.bytes.is_empty();
                if wraps {
                    output.take_frames(|frame| socket.wrap(wire, frame));
                }
                (&mut wire.unsent, wraps)
            }
        };
        let has_written = write(&mut self.client, context, unsent, &mut self.is_client_deaf);
        if self.is_client_deaf {
            self.session.stop_delivering();
        } else if has_written {
            self.session.pulse.spoken = now;
        }
        has_written || has_wrapped
    }

    /// Closing a socket with unread input resets it and loses the last frames, so input is read and
    /// discarded until the peer hangs up too.
    async fn part(self) -> io::Result<()> {
        let Self { mut client, carrier, mut session, broker, mut share, .. } = self;
        let mut output = std::mem::take(&mut session.to_client);
        let mut unsent = match carrier {
            Carrier::Unknown | Carrier::Tcp => output.bytes,
            Carrier::Opening(wire) => wire.unsent,
            Carrier::WebSocket(mut socket, mut wire) => {
                output.take_frames(|frame| socket.wrap(&mut wire, frame));
                socket.close(&mut wire);
                wire.unsent
            }
        };
        // The broker may stop as soon as its connections have ended.
        unsent.take(client.try_write(unsent.waiting()).unwrap_or(0));
        drop((session, broker));
        share.set(unsent.len(), u64::MAX).map_err(io::Error::other)?;
        client.write_all(unsent.waiting()).await?;
        client.shutdown().await?;
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
    }
}

/// Reads by way of the stack, so that a quiet connection keeps no room for input.
fn read(
    stream: &mut TcpStream,
    context: &mut Context<'_>,
    buffer: &mut Buffer,
    most: usize,
) -> Poll<io::Result<usize>> {
    let mut space = [const { MaybeUninit::uninit() }; READ_BYTES];
    let mut space = ReadBuf::uninit(&mut space[..most]);
    Pin::new(stream).poll_read(context, &mut space).map_ok(|()| {
        buffer.back().extend_from_slice(space.filled());
        space.filled().len()
    })
}

/// Returns whether any bytes have left. After a failure they are dropped: reading finds the end,
/// once it has had what the peer sent before it.
fn write(
    stream: &mut TcpStream,
    context: &mut Context<'_>,
    buffer: &mut Buffer,
    has_failed: &mut bool,
) -> bool {
    if buffer.is_empty() {
        return false;
    }
    let Poll::Ready(written) = Pin::new(stream).poll_write(context, buffer.waiting()) else {
        return false;
    };
    *has_failed |= written.is_err();
    buffer.take(written.unwrap_or(buffer.len()));
    true
}
