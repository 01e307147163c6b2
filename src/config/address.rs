//! Listen URLs and interfaces. Asks the system for host and interface names.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use crate::wire::url::{DEFAULT_PORT, DEFAULT_TLS_PORT};

const DEFAULT_STOMP_PORT: u16 = 61613;

/// An address that cannot be used. The text leaves out the address, which the caller shows.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(
        "HTTPS is not served, nor HTTP in its place; write http://127.0.0.1:PORT behind a proxy"
    )]
    Https,
    #[error("not an HTTP address; write http://PORT or http://HOST:PORT")]
    HttpForm,
    #[error(
        "not a STOMP address; write PORT or HOST:PORT, which serves TCP and WebSocket without TLS"
    )]
    StompForm,
    #[error(
        "not a listen address; write tcp://PORT, tcp://HOST:PORT or tcp://[IPV6]:PORT, or ssl:// for TLS"
    )]
    ListenForm,
    #[error("the port is not a number from 0 to 65535")]
    Port,
    #[error("cannot resolve the host ({0}); correct the name, or give an IP address")]
    Host(io::Error),
    #[error("that is not an address that an interface can have; give this host's own address")]
    NotUnicast,
    #[error("cannot list this host's interfaces ({0}); give the interface's IPv4 address")]
    Interfaces(io::Error),
    #[error("neither an IPv4 address nor an interface that has one; this host has {known}")]
    NoSuchInterface { known: String },
}

/// What one listen URL stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listen {
    pub is_tls: bool,
    pub addresses: Vec<SocketAddr>,
}

/// The addresses to bind for a URL. `tcp://7222` is every IPv4 interface, a host alone takes
/// port 7222 (7243 for `ssl://`), and `tcp://` may be left out.
pub fn parse_listen(url: &str) -> Result<Listen, AddressError> {
    Hosts::LookUp.listen(url)
}

/// The address to bind for `http://HOST:PORT`. The scheme may be left out, and so may the host,
/// for every IPv4 interface.
pub fn parse_http_listen(url: &str) -> Result<SocketAddr, AddressError> {
    Hosts::LookUp.http_listen(url)
}

/// The address to bind for `HOST:PORT`, or for `PORT` on every IPv4 interface.
pub fn parse_stomp_listen(url: &str) -> Result<SocketAddr, AddressError> {
    Hosts::LookUp.stomp_listen(url)
}

/// What becomes of a host's name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Hosts {
    #[default]
    LookUp,
    /// It gets an address of its own that leads nowhere.
    StandIn,
}

impl Hosts {
    pub fn listen(self, url: &str) -> Result<Listen, AddressError> {
        let url = url.trim();
        let (scheme, address) = url.split_once("://").unwrap_or(("tcp", url));
        let (is_tls, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "tcp" => (false, DEFAULT_PORT),
            "ssl" => (true, DEFAULT_TLS_PORT),
            _ => return Err(AddressError::ListenForm),
        };
        Ok(Listen { is_tls, addresses: resolve(address, Some(default_port), self)? })
    }

    pub fn stomp_listen(self, url: &str) -> Result<SocketAddr, AddressError> {
        let url = url.trim();
        let (scheme, address) = url.split_once("://").unwrap_or(("stomp", url));
        if !["stomp", "tcp", "ws"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
            return Err(AddressError::StompForm);
        }
        match resolve(address, Some(DEFAULT_STOMP_PORT), self) {
            Err(AddressError::ListenForm) => Err(AddressError::StompForm),
            found => found?.first().copied().ok_or(AddressError::StompForm),
        }
    }

    pub fn http_listen(self, url: &str) -> Result<SocketAddr, AddressError> {
        let url = url.trim();
        let (scheme, address) = url.split_once("://").unwrap_or(("http", url));
        match scheme.to_ascii_lowercase().as_str() {
            "http" => match resolve(address, None, self) {
                Err(AddressError::ListenForm) => Err(AddressError::HttpForm),
                found => found?.first().copied().ok_or(AddressError::HttpForm),
            },
            "https" => Err(AddressError::Https),
            _ => Err(AddressError::HttpForm),
        }
    }
}

fn resolve(
    address: &str,
    default_port: Option<u16>,
    hosts: Hosts,
) -> Result<Vec<SocketAddr>, AddressError> {
    let (host, port) = split_port(address.strip_suffix('/').unwrap_or(address))?;
    let port = match port {
        Some(port) => port.parse().map_err(|_| AddressError::Port)?,
        None => default_port.ok_or(AddressError::ListenForm)?,
    };
    if matches!(host, "" | "*") {
        return Ok(vec![(Ipv4Addr::UNSPECIFIED, port).into()]);
    } else if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(vec![(ip, port).into()]);
    }
    // The resolver would take `10.1.2` for 10.1.0.2.
    let is_numeric = host.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_numeric || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(AddressError::ListenForm);
    } else if hosts == Hosts::StandIn {
        // 100::/64 is for traffic that is to be discarded.
        let discarded = 0x100 << 112 | u128::from(crc32fast::hash(host.as_bytes()));
        return Ok(vec![(Ipv6Addr::from(discarded), port).into()]);
    }
    let mut found: Vec<_> = (host, port).to_socket_addrs().map_err(AddressError::Host)?.collect();
    // Containers often list ::1 for localhost with IPv6 switched off, where binding it fails.
    if found.iter().any(SocketAddr::is_ipv4) {
        found.retain(SocketAddr::is_ipv4);
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

fn split_port(address: &str) -> Result<(&str, Option<&str>), AddressError> {
    if let Some(bracketed) = address.strip_prefix('[') {
        return match bracketed.split_once(']') {
            Some((host, "")) => Ok((host, None)),
            Some((host, rest)) if rest.starts_with(':') => Ok((host, Some(&rest[1..]))),
            _ => Err(AddressError::ListenForm),
        };
    }
    match address.split_once(':') {
        Some((_, port)) if port.contains(':') => Err(AddressError::ListenForm),
        Some((host, port)) => Ok((host, Some(port))),
        None if address.is_empty() => Err(AddressError::ListenForm),
        None if address.bytes().all(|byte| byte.is_ascii_digit()) => Ok(("", Some(address))),
        None => Ok((address, None)),
    }
}

/// An IPv4 address as it is given, or the first one of the interface with that name.
pub fn parse_interface(text: &str) -> Result<Ipv4Addr, AddressError> {
    let text = text.trim();
    if let Ok(address) = text.parse::<Ipv4Addr>() {
        let is_unicast = !address.is_multicast() && !address.is_broadcast();
        return is_unicast.then_some(address).ok_or(AddressError::NotUnicast);
    }
    let mut known = Vec::new();
    for interface in if_addrs::get_if_addrs().map_err(AddressError::Interfaces)? {
        match interface.ip() {
            IpAddr::V4(address) if interface.name == text => return Ok(address),
            IpAddr::V4(address) => known.push(format!("{} ({address})", interface.name)),
            IpAddr::V6(_) => {}
        }
    }
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(AddressError::NoSuchInterface { known })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listen_url_may_leave_out_its_host_port_or_scheme() {
        for (url, address) in [
            ("tcp://7222", "0.0.0.0:7222"),
            ("tcp://:7300", "0.0.0.0:7300"),
            ("TCP://127.0.0.1:0/", "127.0.0.1:0"),
            ("tcp://localhost:7300", "127.0.0.1:7300"),
            ("tcp://192.0.2.1", "192.0.2.1:7222"),
            ("tcp://[::1]:7300", "[::1]:7300"),
            ("127.0.0.1:7300", "127.0.0.1:7300"),
        ] {
            assert_eq!(parse_listen(url).unwrap().addresses, [address.parse().unwrap()], "{url}");
        }
    }

    #[test]
    fn a_bad_listen_url_is_refused_with_its_fault() {
        for (url, fault) in [
            ("http://7222", "not a listen address"),
            ("tls://7243", "not a listen address"),
            ("tcp://", "not a listen address"),
            ("tcp://::1:7222", "not a listen address"),
            ("tcp://10.1.2:7222", "not a listen address"),
            ("tcp://7222,tcp://7223", "port"),
            ("tcp://70000", "port"),
        ] {
            assert!(parse_listen(url).unwrap_err().to_string().contains(fault), "{url}");
        }
    }

    #[test]
    fn an_interface_is_an_address_or_a_name() {
        assert_eq!(parse_interface("192.0.2.1").unwrap(), Ipv4Addr::new(192, 0, 2, 1));
        assert_eq!(parse_interface("lo").unwrap(), Ipv4Addr::LOCALHOST);
        assert!(matches!(parse_interface("239.1.1.1"), Err(AddressError::NotUnicast)));
        assert!(parse_interface("no-such").unwrap_err().to_string().contains("lo (127.0.0.1)"));
    }
}
