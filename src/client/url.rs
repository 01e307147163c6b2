//! A connection's list of URLs, and dialling one of them.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::socket::BrokerSocket;
use super::{ConnectOptions, Error, Result};
use crate::wire::url::BrokerUrl;

/// Whether `urls` lists more than one broker.
pub fn is_list(urls: &str) -> bool {
    urls.contains(',')
}

/// Checks the comma-separated URLs, and returns each once.
pub fn distinct(urls: &str) -> Result<Vec<&str>> {
    let mut distinct = Vec::new();
    for url in urls.split(',').map(str::trim) {
        let place = BrokerUrl::parse(url).map_err(|problem| Error::url(urls, problem))?;
        if distinct.iter().all(|&earlier| BrokerUrl::parse(earlier).as_ref() != Ok(&place)) {
            distinct.push(url);
        }
    }
    Ok(distinct)
}

/// Connects to one broker, and with TLS, has it prove its name.
pub fn dial(url: &str, options: &ConnectOptions) -> Result<BrokerSocket> {
    let BrokerUrl { is_tls, host, port } =
        BrokerUrl::parse(url).map_err(|problem| Error::url(url, problem))?;
    let dial = || dial_host((&host, port), options.timeout);
    let socket = if is_tls {
        BrokerSocket::encrypted(&host, options, dial)
    } else {
        dial().map(BrokerSocket::plain)
    };
    socket.map_err(|cause| Error::connect(url.trim(), cause))
}

fn dial_host(place: (&str, u16), timeout: Duration) -> io::Result<TcpStream> {
    let attempts =
        place.to_socket_addrs()?.map(|address| TcpStream::connect_timeout(&address, timeout));
    first_success(attempts).unwrap_or_else(|| Err(io::Error::other("the host has no address")))
}

/// The first success, or else the last failure.
fn first_success<T, E>(attempts: impl Iterator<Item = Result<T, E>>) -> Option<Result<T, E>> {
    let mut last = None;
    for attempt in attempts {
        if last.insert(attempt).is_ok() {
            break;
        }
    }
    last
}
