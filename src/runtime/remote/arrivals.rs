//! Gives the cores the connections that side threads have accepted, dialed, or made for themselves.

use std::net::{SocketAddr, TcpStream};

use super::Remote;
use crate::broker::ClientKey;
use crate::runtime::Pipe;
use crate::runtime::core::Core;
use crate::session::{RouteEnd, Sessions};
use crate::tls::Tunnel;
use crate::wire::Refusal;
use crate::wire::refusals::{lost, shutting_down};

impl Remote {
    fn next_core(&self) -> usize {
        self.next_number() as usize % self.cores().len()
    }

    /// Has the next core in turn serve a connection whose TLS handshake is over.
    pub fn adopt(&self, stream: TcpStream, tunnel: Box<Tunnel>) {
        self.send(self.next_core(), move |core| core.sockets.arrive_by_tls(stream, tunnel));
    }

    /// Has the next core in turn serve a connection that this broker has made to a peer.
    pub async fn adopt_route(
        &self,
        stream: TcpStream,
        tunnel: Option<Box<Tunnel>>,
    ) -> Result<(usize, RouteEnd), Refusal> {
        let (core, (reply, end)) = (self.next_core(), tokio::sync::oneshot::channel());
        self.send(core, move |core| core.sockets.arrive_by_dialing(stream, tunnel, reply));
        Ok((core, end.await.map_err(|_| lost("the connection ended at once"))?))
    }

    /// A connection within this process, on which `user` needs no password.
    pub async fn connect(&self, user: &str, is_privileged: bool) -> Result<Pipe, Refusal> {
        let user = user.to_owned();
        self.open_pipe(0, move |sessions| sessions.accept_internal(user, is_privileged)).await
    }

    /// A connection on behalf of `peer`, which logs in and counts as if that had made it.
    pub async fn connect_for(&self, peer: SocketAddr) -> Result<Pipe, Refusal> {
        self.open_pipe(self.next_core(), move |sessions| sessions.accept(peer.to_string())).await
    }

    async fn open_pipe(
        &self,
        index: usize,
        accept: impl FnOnce(&mut Sessions) -> ClientKey + Send + 'static,
    ) -> Result<Pipe, Refusal> {
        let remote = self.clone();
        let open = move |core: &mut Core| match core.shutdown.has_begun() {
            true => Err(shutting_down()),
            false => Ok(core.sockets.pipes.open(accept(&mut core.sessions), remote, index)),
        };
        self.0.cores[index].run(open).await?
    }
}
