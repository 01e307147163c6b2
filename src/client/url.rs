//! Server URLs, and connecting to one.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::socket::BrokerSocket;
use super::{ConnectOptions, Error, Result};

/// Where a broker listens when it is told nothing else.
pub const DEFAULT_URL: &str = "tcp://127.0.0.1:7222";
const DEFAULT_PORT: u16 = 7222;
const DEFAULT_TLS_PORT: u16 = 7243;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scheme {
    Tcp,
    Ssl,
}

/// Whether `urls` lists more than one broker.
pub fn is_list(urls: &str) -> bool {
    urls.contains(',')
}

/// Checks the comma-separated URLs, and returns each once.
pub fn distinct(urls: &str) -> Result<Vec<&str>> {
    let mut distinct = Vec::new();
    for url in urls.split(',').map(str::trim) {
        let place = parse(url).map_err(|problem| Error::url(urls, problem))?;
        if distinct.iter().all(|&earlier| parse(earlier) != Ok(place)) {
            distinct.push(url);
        }
    }
    Ok(distinct)
}

/// Connects to one broker, and with TLS, has it prove its name.
pub fn dial(url: &str, options: &ConnectOptions) -> Result<BrokerSocket> {
    let (scheme, host, port) = parse(url.trim()).map_err(|problem| Error::url(url, problem))?;
    let dial = || dial_host((host, port), options.timeout);
    let socket = match scheme {
        Scheme::Tcp => dial().map(BrokerSocket::plain),
        Scheme::Ssl => BrokerSocket::encrypted(host, options, dial),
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

/// The scheme, the host and the port.
fn parse(url: &str) -> Result<(Scheme, &str, u16), &'static str> {
    let (scheme, place) = match url.split_once("://") {
        None => (Scheme::Tcp, url),
        Some((scheme, place)) if scheme.eq_ignore_ascii_case("tcp") => (Scheme::Tcp, place),
        Some((scheme, place)) if scheme.eq_ignore_ascii_case("ssl") => (Scheme::Ssl, place),
        Some(_) => return Err("it must start with tcp:// or ssl://"),
    };
    let place = place.trim_end_matches('/');
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        // As in EMS, a port alone means this host.
        None if place.starts_with(|first: char| first.is_ascii_digit())
            && place.parse::<u64>().is_ok() =>
        {
            ("localhost", Some(place))
        }
        _ => (place, None),
    };
    let default_port = if scheme == Scheme::Ssl { DEFAULT_TLS_PORT } else { DEFAULT_PORT };
    let port = port
        .map_or(Ok(default_port), str::parse)
        .map_err(|_| "the port is not a number up to 65535")?;
    match host.trim_start_matches('[').trim_end_matches(']') {
        "" => Err("it names no host; the form is tcp://HOST:PORT"),
        host => Ok((scheme, host, port)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_leave_out_its_scheme_host_or_port() {
        for (url, (host, port)) in [
            ("tcp://broker:7000", ("broker", 7000)),
            ("TCP://broker/", ("broker", 7222)),
            ("127.0.0.1:7000", ("127.0.0.1", 7000)),
            ("tcp://7000", ("localhost", 7000)),
            ("tcp://[::1]:7000", ("::1", 7000)),
            ("tcp://[::1]", ("::1", 7222)),
        ] {
            assert_eq!(parse(url), Ok((Scheme::Tcp, host, port)), "{url}");
        }
        assert_eq!(parse("SSL://broker/"), Ok((Scheme::Ssl, "broker", 7243)));
    }

    #[test]
    fn a_bad_url_is_refused_with_its_fault() {
        for (url, fault) in [("", "no host"), ("http://a", "tcp://"), ("a:70000", "port")] {
            assert!(parse(url).unwrap_err().contains(fault), "{url}");
        }
    }
}
