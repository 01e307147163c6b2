//! Lets a broker that is cut off from its database find out that its partner has taken over, so that
//! its clients move there. This only ever makes a broker stop: it gives nobody the stores.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::wire::framing::HEADER_BYTES;
use crate::wire::url::BrokerUrl;
use crate::wire::{BrokerFrame, ClientFrame, Hello};

const CONNECT_TIME: Duration = Duration::from_secs(1);
const REPLY_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Partner {
    pub url: String,
    /// Two brokers that share their configuration have one URL between them, which may be this one's.
    pub own_ports: Vec<u16>,
}

impl Partner {
    /// A standby does not listen. A frozen broker's kernel still accepts connections.
    pub(super) async fn is_serving(&self) -> bool {
        let Ok(BrokerUrl { host, port, .. }) = BrokerUrl::parse(&self.url) else { return false };
        let Ok(addresses) = lookup_host((host, port)).await.map(Vec::from_iter) else {
            return false;
        };
        let connecting = timeout(CONNECT_TIME, TcpStream::connect(&addresses[..]));
        let Ok(Ok(mut stream)) = connecting.await else { return false };
        let (Ok(near), Ok(far)) = (stream.local_addr(), stream.peer_addr()) else { return false };
        let is_this_host = near.ip() == far.ip() || far.ip().is_loopback();
        near != far
            && !(is_this_host && self.own_ports.contains(&far.port()))
            && matches!(timeout(REPLY_TIME, speaks(&mut stream)).await, Ok(Ok(true)))
    }
}

/// Any port of a broker, with TLS or without, answers a HELLO of no version with CLOSE.
async fn speaks(stream: &mut TcpStream) -> io::Result<bool> {
    let (mut hello, mut header) = (Vec::new(), [0; HEADER_BYTES]);
    ClientFrame::Hello(Hello { oldest_version: 0, newest_version: 0, ..Hello::default() })
        .write(&mut hello);
    stream.write_all(&hello).await?;
    stream.read_exact(&mut header).await?;
    let [low, middle, _, kind] = header;
    let mut payload = vec![0; u16::from_le_bytes([low, middle]).into()];
    stream.read_exact(&mut payload).await?;
    Ok(matches!(BrokerFrame::read(kind, &payload), Ok(BrokerFrame::Close(_))))
}
