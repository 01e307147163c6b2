//! Where a broker is, as its clients, its routes and its partner are told.

use std::fmt;

/// Where a broker listens when it is told nothing else.
pub const DEFAULT_URL: &str = "tcp://127.0.0.1:7222";
/// The ports that EMS clients and operators expect.
pub const DEFAULT_PORT: u16 = 7222;
pub const DEFAULT_TLS_PORT: u16 = 7243;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerUrl {
    pub is_tls: bool,
    pub host: String,
    pub port: u16,
}

impl BrokerUrl {
    /// Reads `tcp://HOST:PORT` or `ssl://HOST:PORT`. The scheme, the host or the port may be left out.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let url = url.trim();
        let (scheme, place) = url.split_once("://").unwrap_or(("tcp", url));
        let (is_tls, default_port) = match &*scheme.to_ascii_lowercase() {
            "tcp" => (false, DEFAULT_PORT),
            "ssl" => (true, DEFAULT_TLS_PORT),
            _ => return Err("it must start with tcp:// or ssl://"),
        };
        let place = place.trim_end_matches('/');
        let (host, port) = match place.rsplit_once(':') {
            _ if place.contains('@') => return Err("it cannot hold a user or a password"),
            Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
            // As in EMS, a port alone means this host.
            None if !place.is_empty() && place.bytes().all(|byte| byte.is_ascii_digit()) => {
                ("localhost", Some(place))
            }
            _ => (place, None),
        };
        let port = port
            .map_or(Ok(default_port), str::parse)
            .map_err(|_| "the port is not a number up to 65535")?;
        let host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(address) => address,
            None if host.contains(':') => {
                return Err("an IPv6 address needs brackets, as in [::1]");
            }
            None => host,
        };
        if host.is_empty() || host.contains(['/', ' ', '[', ']']) {
            return Err("it names no host; the form is tcp://HOST:PORT");
        }
        Ok(Self { is_tls, host: host.into(), port })
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        let scheme = if self.is_tls { "ssl" } else { "tcp" };
        match host.contains(':') {
            true => write!(f, "{scheme}://[{host}]:{port}"),
            false => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_leave_out_its_scheme_host_or_port() {
        for (url, whole) in [
            ("tcp://broker:7000", "tcp://broker:7000"),
            ("TCP://broker/", "tcp://broker:7222"),
            ("127.0.0.1:7000", "tcp://127.0.0.1:7000"),
            ("tcp://7000", "tcp://localhost:7000"),
            ("tcp://[::1]:7000", "tcp://[::1]:7000"),
            ("tcp://[::1]", "tcp://[::1]:7222"),
            ("SSL://broker/", "ssl://broker:7243"),
        ] {
            assert_eq!(BrokerUrl::parse(url).unwrap().to_string(), whole);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_fault() {
        for (url, fault) in [
            ("", "no host"),
            ("tcp://a/b", "no host"),
            ("http://a", "tcp://"),
            ("a:70000", "port"),
            ("tcp://70000", "port"),
            ("tcp://::1", "brackets"),
            ("tcp://ann:secret@a:7222", "password"),
        ] {
            assert!(BrokerUrl::parse(url).unwrap_err().contains(fault), "{url}");
        }
    }
}
