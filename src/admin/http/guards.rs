//! Keeps other sites' pages out. A browser on the broker's host can reach a loopback port for any
//! page that it shows, and a fresh broker's admin has no password there.

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr};

use hyper::header::{CONTENT_TYPE, HOST, ORIGIN};
use hyper::{HeaderMap, StatusCode};

use super::answer::{Failure, JSON};

/// The names by which this host may be asked for. Any other could be one that a page's author has
/// pointed at this host, to make the browser take both for one origin (DNS rebinding).
#[derive(Debug)]
pub struct HostNames(Vec<String>);

impl HostNames {
    pub fn of_this_host(configured: &[String]) -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let mut names = Self::new(read("/proc/sys/kernel/hostname").trim(), &read("/etc/hosts"));
        names.0.extend(configured.iter().filter(|name| !name.is_empty()).cloned());
        names
    }

    /// `hosts_file` gives the host's full name and its aliases.
    fn new(host_name: &str, hosts_file: &str) -> Self {
        let short = host_name.split('.').next().unwrap_or_default();
        let mut names = vec!["localhost", host_name, short];
        for line in hosts_file.lines() {
            let aliases = line.split('#').next().unwrap_or_default().split_whitespace().skip(1);
            if aliases.clone().any(|alias| alias == host_name || alias == short) {
                names.extend(aliases);
            }
        }
        Self(names.into_iter().filter(|name| !name.is_empty()).map(String::from).collect())
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Failure> {
        if only(headers, HOST.as_str()).is_some_and(|host| self.includes(host)) {
            return Ok(());
        }
        let reason = "the Host header is not a name of this host; \
            use its IP address, or add the name to monitor_host_names";
        Err(Failure::new(StatusCode::FORBIDDEN, "unknown_host", reason))
    }

    fn includes(&self, authority: &str) -> bool {
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => host,
            _ => authority,
        };
        if let Some(literal) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return literal.parse::<Ipv6Addr>().is_ok();
        }
        let name = host.strip_suffix('.').unwrap_or(host);
        host.parse::<Ipv4Addr>().is_ok() || self.0.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

/// Refuses what a browser says that another origin asked for. Programs send neither header.
pub fn check_origin(headers: &HeaderMap) -> Result<(), Failure> {
    let is_own_site = !headers.contains_key("sec-fetch-site")
        || matches!(only(headers, "sec-fetch-site"), Some("same-origin" | "none"));
    // The scheme is https behind a proxy that ends TLS.
    let origin = only(headers, ORIGIN.as_str())
        .and_then(|origin| origin.strip_prefix("http://").or(origin.strip_prefix("https://")));
    let is_own_origin = !headers.contains_key(ORIGIN)
        || origin.zip(only(headers, HOST.as_str())).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
    if is_own_site && is_own_origin {
        return Ok(());
    }
    Err(Failure::new(StatusCode::FORBIDDEN, "other_origin", "another origin's page may not ask"))
}

/// No form can send this type, and no script of another origin without asking first.
pub fn check_is_json(headers: &HeaderMap) -> Result<(), Failure> {
    let media_type = only(headers, CONTENT_TYPE.as_str()).and_then(|text| text.split(';').next());
    if media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case(JSON)) {
        return Ok(());
    }
    let reason = "the Content-Type must be application/json";
    Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", reason))
}

/// A header's text, if it is given exactly once.
pub fn only<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::HostNames;

    #[test]
    fn a_host_is_known_by_addresses_and_by_its_own_names_alone() {
        let hosts_file = "10.0.0.1 mq1.corp.example mq1 # old\n10.0.0.2 other\n#10.0.0.3 mq1 gone";
        let names = HostNames::new("mq1", hosts_file);
        for own in ["10.1.2.3:80", "[::1]", "[::1]:80", "LocalHost.", "mq1:1", "mq1.corp.example"] {
            assert!(names.includes(own), "{own}");
        }
        for other in ["", ".", "other", "old", "gone", "mq1.example", "1.2.3.4.example", "[mq1]"] {
            assert!(!names.includes(other), "{other}");
        }
        assert!(!names.includes("localhost:80@other"));
    }
}
