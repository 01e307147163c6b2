//! Judges sockets, interfaces and routes, for sending multicast and for receiving it.

use super::Finding;
use super::facts::{Facts, Interface};
use crate::config::DEFAULT_PAYLOAD_BYTES;
use crate::config::units::{MB, format_size};
use crate::multicast::datagram::HEADER_BYTES;

/// About 30 ms of a full gigabit link.
const WANTED_BUFFER_BYTES: u64 = 4 * MB;
const SUGGESTED_RECEIVE_BUFFER_BYTES: u64 = 16 * MB;
const IP_AND_UDP_HEADER_BYTES: usize = 28;
const DATAGRAM_OVERHEAD_BYTES: usize = IP_AND_UDP_HEADER_BYTES + HEADER_BYTES;
const RP_FILTER_STRICT: u8 = 1;

pub(super) fn judge(facts: &Facts) -> Vec<Finding> {
    let mut findings = match &facts.udp {
        Ok(udp) => vec![
            buffer(
                "rmem_max",
                udp.max_receive_buffer_bytes,
                SUGGESTED_RECEIVE_BUFFER_BYTES,
                "a multicast subscriber that pauses soon loses datagrams",
            ),
            buffer(
                "wmem_max",
                udp.max_send_buffer_bytes,
                WANTED_BUFFER_BYTES,
                "a socket may be granted less than it asks for",
            ),
            offload("UDP GSO", udp.has_gso, "4.18"),
            offload("UDP GRO", udp.has_gro, "5.0"),
        ],
        Err(error) => vec![Finding::warning(
            "UDP",
            format!("cannot use a socket, so there is no multicast: {error}"),
            "allow this process IPv4 UDP sockets",
        )],
    };
    findings.extend(facts.igmp_max_memberships.map(memberships));
    match &facts.interfaces {
        Ok(interfaces) => {
            let capable: Vec<_> =
                interfaces.iter().filter(|found| carries_multicast(found)).collect();
            findings.extend(capable.iter().copied().map(interface));
            let lans: Vec<_> =
                capable.into_iter().filter(|found| !found.link.is_loopback).collect();
            findings.push(route(facts, &lans));
            findings.extend(lans.iter().filter_map(|lan| rp_filter(facts, lan)));
        }
        Err(error) => findings.push(Finding::warning(
            "interfaces",
            format!("cannot be listed: {error}"),
            "allow this process netlink sockets, or name interfaces by their addresses",
        )),
    }
    findings
}

fn buffer(setting: &str, bytes: u64, suggested_bytes: u64, effect: &str) -> Finding {
    let subject = format!("net.core.{setting}");
    if bytes >= WANTED_BUFFER_BYTES {
        return Finding::ok(&subject, format_size(bytes));
    }
    let detail =
        format!("{}, under {}, so {effect}", format_size(bytes), format_size(WANTED_BUFFER_BYTES));
    Finding::warning(&subject, detail, format!("sysctl -w {subject}={suggested_bytes}"))
}

fn offload(subject: &str, is_supported: bool, first_kernel: &str) -> Finding {
    if is_supported {
        return Finding::ok(subject, "supported");
    }
    let detail = "not supported, so each multicast datagram crosses the network stack alone";
    Finding::warning(subject, detail, format!("run Linux {first_kernel} or later"))
}

fn memberships(limit: u32) -> Finding {
    const SUBJECT: &str = "igmp_max_memberships";
    // A receiver opens a socket for each channel, so one group a socket is enough.
    if limit > 0 {
        return Finding::ok(SUBJECT, format!("{limit} for each socket; a subscriber needs 1"));
    }
    let remedy = "sysctl -w net.ipv4.igmp_max_memberships=20";
    Finding::warning(SUBJECT, "0, so no subscriber can join a group", remedy)
}

/// Loopback does, although it lacks the flag.
fn carries_multicast(interface: &Interface) -> bool {
    interface.link.is_running && (interface.link.has_multicast || interface.link.is_loopback)
}

fn interface(Interface { name, addresses, link, .. }: &Interface) -> Finding {
    let subject = format!("interface {name}");
    let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    let detail = format!("{}, MTU {}", addresses.join(", "), link.mtu);
    let room_bytes = link.mtu.saturating_sub(DATAGRAM_OVERHEAD_BYTES);
    if room_bytes < DEFAULT_PAYLOAD_BYTES {
        let remedy =
            format!("set `payload = {room_bytes}` for channels on {name}, or raise its MTU");
        Finding::warning(
            &subject,
            format!("{detail}, too small for a channel's default payload"),
            remedy,
        )
    } else if link.is_loopback {
        Finding::ok(&subject, format!("{detail}, multicast within this host"))
    } else {
        Finding::ok(&subject, format!("{detail}, multicast"))
    }
}

/// Where multicast goes when no interface is named.
fn route(facts: &Facts, lans: &[&Interface]) -> Finding {
    const SUBJECT: &str = "multicast route";
    const REMEDY: &str = "name the interface: `--multicast-interface` or channels.conf for the \
                          broker, `--interface` for a subscriber";
    if lans.is_empty() {
        let detail = "no interface beyond loopback is up with multicast and an IPv4 address";
        let remedy = "to reach other hosts, bring one up: ip link set NAME up multicast on";
        return Finding::warning(SUBJECT, detail, remedy);
    }
    let Some(name) = &facts.multicast_route else {
        return Finding::warning(SUBJECT, "none, and no default route to stand in", REMEDY);
    };
    let detail = match &facts.default_route {
        Some(default) if default == name => format!("{name}, as the default route"),
        Some(default) => format!("{name}, while the default route uses {default}"),
        None => format!("{name}; there is no default route"),
    };
    if !lans.iter().any(|lan| lan.name == *name) {
        Finding::warning(SUBJECT, format!("{detail}; it takes no multicast to other hosts"), REMEDY)
    } else if lans.len() > 1 {
        Finding::ok(SUBJECT, format!("{detail}; any other interface has to be named"))
    } else {
        Finding::ok(SUBJECT, detail)
    }
}

/// Strict filtering drops a datagram whose sender this host would reach by another interface,
/// which only matters away from the default route.
fn rp_filter(facts: &Facts, lan: &Interface) -> Option<Finding> {
    let name = &lan.name;
    let is_at_risk =
        lan.rp_filter? == RP_FILTER_STRICT && facts.default_route.as_ref() != Some(name);
    is_at_risk.then(|| {
        Finding::warning(
            &format!("rp_filter {name}"),
            "strict, so multicast from a sender that is not routed through it is dropped",
            // Slashes, because the name of a VLAN has a dot.
            format!(
                "if the broker is on another subnet, route that through {name}, or \
                 sysctl -w net/ipv4/conf/{name}/rp_filter=2"
            ),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::super::facts::Udp;
    use super::super::tests::{assert_warns, warnings_after};
    use super::*;

    fn udp(facts: &mut Facts) -> &mut Udp {
        facts.udp.as_mut().unwrap()
    }

    fn eth0(facts: &mut Facts) -> &mut Interface {
        &mut facts.interfaces.as_mut().unwrap()[1]
    }

    fn add_eth1(facts: &mut Facts, rp_filter: u8) {
        let eth1 =
            Interface { name: "eth1".into(), rp_filter: Some(rp_filter), ..eth0(facts).clone() };
        facts.interfaces.as_mut().unwrap().push(eth1);
    }

    #[test]
    fn small_buffers_and_missing_features_each_draw_a_warning() {
        assert_warns(|f| udp(f).max_receive_buffer_bytes = 212_992, "net.core.rmem_max", "208KB");
        assert_warns(|f| udp(f).max_send_buffer_bytes -= 1, "net.core.wmem_max", "=4194304");
        assert_warns(|f| udp(f).has_gso = false, "UDP GSO", "4.18");
        assert_warns(|f| udp(f).has_gro = false, "UDP GRO", "5.0");
        assert_warns(|f| f.igmp_max_memberships = Some(0), "igmp_max_memberships", "sysctl");
    }

    #[test]
    fn a_small_mtu_is_answered_with_the_payload_that_fits() {
        assert_warns(|facts| eth0(facts).link.mtu = 1450, "interface eth0", "payload = 1390");
    }

    #[test]
    fn multicast_that_cannot_reach_a_lan_draws_a_warning() {
        const SUBJECT: &str = "multicast route";
        assert_warns(|facts| eth0(facts).link.is_running = false, SUBJECT, "bring one up");
        assert_warns(|facts| eth0(facts).link.has_multicast = false, SUBJECT, "bring one up");
        assert_warns(|facts| facts.multicast_route = None, SUBJECT, "name the interface");
        assert_warns(|facts| facts.multicast_route = Some("wg0".into()), SUBJECT, "takes no");
    }

    #[test]
    fn strict_filtering_matters_only_away_from_the_default_route() {
        assert_warns(|facts| add_eth1(facts, 1), "rp_filter eth1", "eth1/rp_filter=2");
        assert_eq!(warnings_after(|facts| add_eth1(facts, 2)), []);
    }

    #[test]
    fn a_probe_that_fails_is_reported_and_not_passed_over() {
        assert_warns(|facts| facts.udp = Err(std::io::Error::other("refused")), "UDP", "refused");
        assert_warns(|f| f.interfaces = Err(std::io::Error::other("no")), "interfaces", "netlink");
    }
}
