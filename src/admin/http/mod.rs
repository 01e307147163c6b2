//! HTTP on the control thread: probes, metrics, the JSON API and the console. This file opens the
//! ports and bounds the connections, each of which carries one request.

mod answer;
mod api;
mod assets;
mod columns;
mod families;
mod guards;
mod listing;
mod metrics;
mod routes;
mod standby;
mod summaries;
mod survey;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::answer::{Answer, Failure, Request};
use self::routes::{Scope, Site, Visitor};
pub use self::standby::Standby;
use super::Hub;
use crate::config::{Config, Http};
use crate::runtime::{AcceptWarning, accept, open_port};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7280);
/// Of each port. One address has a quarter at most, so it cannot keep the probes out.
const MAX_CONNECTIONS: usize = 256;
const MAX_CONNECTIONS_OF_PEER: usize = MAX_CONNECTIONS / 4;
/// The request line and the headers. It is the least that hyper allows.
const MAX_HEAD_BYTES: usize = 8192;
const HEAD_TIME: Duration = Duration::from_secs(3);
/// The whole life of a connection that has not logged in, and how much longer one that has gets.
const STRANGER_TIME: Duration = Duration::from_secs(8);
const USER_TIME: Duration = Duration::from_secs(120);

/// What answers a port's requests.
trait Answers: Send + Sync + 'static {
    fn answer(&self, request: Request, visitor: &Visitor) -> impl Future<Output = Answer> + Send;
}

/// The ports, open and not yet served.
#[derive(Debug)]
pub struct Ports(Vec<(std::net::TcpListener, Scope)>);

impl Ports {
    /// Fails for an address that was asked for, but not for the default one.
    pub fn open(config: &Config) -> io::Result<Self> {
        let mut ports = Vec::new();
        if let Some(address) = config.health_listen {
            ports.push((open_port(address, "HTTP")?, Scope::Probes));
        }
        match config.http {
            Http::Off => {}
            Http::At(address) => ports.push((open_port(address, "HTTP")?, Scope::Everything)),
            Http::Default => match open_port(DEFAULT_ADDRESS, "HTTP") {
                Ok(listener) => ports.push((listener, Scope::Everything)),
                Err(error) => tracing::warn!("{error}; going on without it (see --http)"),
            },
        }
        Ok(Self(ports))
    }

    /// Spawns a task for each port on `runtime`.
    pub fn serve(self, hub: &Arc<Hub>, runtime: &Handle) -> io::Result<()> {
        let _context = runtime.enter();
        let site = Arc::new(Site::new(hub.clone()));
        for (listener, scope) in self.0 {
            let address = listener.local_addr()?;
            tokio::spawn(serve_port(TcpListener::from_std(listener)?, scope, site.clone()));
            scope.announce(address);
        }
        Ok(())
    }
}

async fn serve_port(listener: TcpListener, scope: Scope, site: Arc<impl Answers>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut places_of_peers = HashMap::<IpAddr, Arc<Semaphore>>::new();
    let mut warning = AcceptWarning::default();
    loop {
        let (stream, peer) = accept(&listener, &mut warning).await;
        let peer = peer.ip().to_canonical();
        places_of_peers.retain(|_, own| own.available_permits() < MAX_CONNECTIONS_OF_PEER);
        let own = places_of_peers
            .entry(peer)
            .or_insert_with(|| Arc::new(Semaphore::new(MAX_CONNECTIONS_OF_PEER)));
        if let place @ (Ok(_), Ok(_)) =
            (places.clone().try_acquire_owned(), own.clone().try_acquire_owned())
        {
            let site = site.clone();
            tokio::spawn(async move {
                converse(stream, &*site, &Visitor::new(peer, scope)).await;
                drop(place);
            });
        }
    }
}

async fn converse(stream: TcpStream, site: &impl Answers, visitor: &Visitor) {
    let service = service_fn(|request| async {
        let answer = site.answer(request, visitor).await;
        Ok::<_, Infallible>(answer.unwrap_or_else(Failure::into_response))
    });
    let mut connection = pin!(
        http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .serve_connection(TokioIo::new(stream), service)
    );
    // However a connection ends, that concerns only its peer.
    if timeout(STRANGER_TIME, &mut connection).await.is_err()
        && visitor.has_logged_in.load(Ordering::Relaxed)
    {
        let _ = timeout(USER_TIME, connection).await;
    }
}
