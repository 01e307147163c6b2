//! Lets a broker that is cut off from its database find out that its partner has taken over, so that
//! its clients move there. This only ever makes a broker stop: it gives nobody the stores.

use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::config::parse_listen;

const CONNECT_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Partner {
    pub url: String,
    /// Two brokers that share their configuration have one URL between them, which may be this one's.
    pub own_ports: Vec<u16>,
}

impl Partner {
    /// A standby does not listen.
    pub(super) async fn is_serving(&self) -> bool {
        let url = self.url.clone();
        let Ok(Ok(listen)) = spawn_blocking(move || parse_listen(&url)).await else { return false };
        let connecting = timeout(CONNECT_TIME, TcpStream::connect(&listen.addresses[..]));
        let Ok(Ok(stream)) = connecting.await else { return false };
        let (Ok(near), Ok(far)) = (stream.local_addr(), stream.peer_addr()) else { return false };
        let is_this_host = near.ip() == far.ip() || far.ip().is_loopback();
        near != far && !(is_this_host && self.own_ports.contains(&far.port()))
    }
}
