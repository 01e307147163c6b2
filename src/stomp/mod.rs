//! STOMP 1.0 to 1.2, over TCP and WebSocket. Each client gets a native connection within the
//! process, and a thread of this module's translates between the two. So logins, rights and limits
//! are those of any client, and nothing here touches a shard.
//!
//! Only this file and `connection` do I/O. `docs/stomp.md` describes what clients see.

mod budget;
mod buffer;
pub mod codec;
mod connection;
mod session;
pub mod websocket;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;

use self::budget::{Budget, Share};
pub use self::session::Session;
use crate::admin::Hub;
use crate::runtime::{AcceptWarning, SideThread, accept, open_port};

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
        open_port(address, "STOMP").map(Self)
    }

    /// The new thread first calls `make_way`.
    pub fn serve(
        self,
        hub: Arc<Hub>,
        make_way: impl FnOnce() + Send + 'static,
    ) -> io::Result<Adapter> {
        let runtime = SideThread::runtime()?;
        let address = self.0.local_addr()?;
        let listener = runtime.block_on(async { TcpListener::from_std(self.0) })?;
        runtime.spawn(serve_all(listener, hub));
        let thread = SideThread::serve("stomp", runtime, make_way)?;
        tracing::info!("STOMP on stomp://{address} and ws://{address}");
        Ok(Adapter { _thread: thread })
    }
}

async fn serve_all(listener: TcpListener, hub: Arc<Hub>) {
    let (mut warning, budget) = (AcceptWarning::default(), Budget::default());
    loop {
        let (stream, peer) = accept(&listener, &mut warning).await;
        tokio::spawn(connection::serve(stream, peer, hub.clone(), Share::new(budget.clone())));
    }
}
