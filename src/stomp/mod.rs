//! STOMP 1.0 to 1.2, over TCP and WebSocket. Each client gets a native connection within the
//! process, and a thread of this module's translates between the two. So logins, rights and limits
//! are those of any client, and nothing here touches a shard.
//!
//! Only this file and `connection` do I/O. `docs/stomp.md` describes what clients see.

pub(crate) mod body;
mod buffer;
pub mod codec;
mod connection;
pub(crate) mod incoming;
pub(crate) mod names;
pub(crate) mod outgoing;
mod session;
mod websocket;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

pub(crate) use self::session::Publisher;
use crate::admin::Hub;
use crate::runtime::SideThread;
use crate::wire::{ErrorCode, Refusal};

/// After a failed accept, which mostly means that there is no descriptor to be had.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The port, open and not yet served.
#[derive(Debug)]
pub struct Port(std::net::TcpListener);

/// The running thread. Dropping this ends it, and every connection.
#[derive(Debug)]
pub struct Adapter {
    _thread: SideThread,
}

impl Port {
    pub fn open(address: SocketAddr) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen for STOMP on {address}: {error}"))
        })?;
        listener.set_nonblocking(true).map(|()| Self(listener))
    }

    /// The new thread first calls `make_way`.
    pub fn serve(
        self,
        hub: Arc<Hub>,
        make_way: impl FnOnce() + Send + 'static,
    ) -> io::Result<Adapter> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let address = self.0.local_addr()?;
        let listener = runtime.block_on(async { TcpListener::from_std(self.0) })?;
        runtime.spawn(accept(listener, hub));
        let thread = SideThread::spawn("stomp", move |stopped| {
            make_way();
            let _ = runtime.block_on(stopped);
        })?;
        tracing::info!("STOMP on stomp://{address} and ws://{address}");
        Ok(Adapter { _thread: thread })
    }
}

async fn accept(listener: TcpListener, hub: Arc<Hub>) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => drop(tokio::spawn(connection::serve(stream, peer, hub.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

fn malformed(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::MALFORMED_FRAME, reason)
}

fn violation(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::PROTOCOL_VIOLATION, reason)
}

fn over_limit(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason)
}

/// The start of a client's text, as an error repeats it.
fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(64).collect::<String>())
}
