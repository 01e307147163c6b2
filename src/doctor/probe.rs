//! Gathers facts from /proc, /sys and system calls. Judges nothing.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use std::{fs, io, thread};

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::facts::{Cpus, Facts, Interface, Limit};
use super::socket;

const CLOCKSOURCE: &str = "/sys/devices/system/clocksource/clocksource0";
/// Stands for the groups that channels are likely to use.
const PRIVATE_GROUP: Ipv4Addr = Ipv4Addr::new(239, 255, 0, 1);

pub(super) fn gather(uring: io::Result<()>) -> Facts {
    let text = |path: &str| read::<String>(path).unwrap_or_default();
    let routes = text("/proc/net/route");
    let affinity = affinity();
    Facts {
        kernel_release: read("/proc/sys/kernel/osrelease"),
        uring,
        uring_disabled: read("/proc/sys/kernel/io_uring_disabled"),
        has_seccomp_filter: text("/proc/self/status").lines().any(|line| line == "Seccomp:\t2"),
        memlock_bytes: limit(Resource::Memlock),
        open_files: limit(Resource::Nofile),
        governors: affinity.as_deref().map(governors).unwrap_or_default(),
        cpus: affinity.and_then(|affinity| {
            // The standard library applies the quota of either version of cgroups.
            Ok(Cpus { in_affinity: affinity.len(), usable: thread::available_parallelism()?.get() })
        }),
        clocksource: read(&format!("{CLOCKSOURCE}/current_clocksource")),
        available_clocksources: text(&format!("{CLOCKSOURCE}/available_clocksource"))
            .split_whitespace()
            .map(String::from)
            .collect(),
        udp: socket::udp(),
        igmp_max_memberships: read("/proc/sys/net/ipv4/igmp_max_memberships"),
        interfaces: interfaces(),
        default_route: route_to(Ipv4Addr::UNSPECIFIED, &routes),
        multicast_route: route_to(PRIVATE_GROUP, &routes),
    }
}

fn read<T: FromStr>(path: &str) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn limit(resource: Resource) -> Limit {
    let limit = getrlimit(resource);
    Limit { soft: limit.current.unwrap_or(u64::MAX), hard: limit.maximum.unwrap_or(u64::MAX) }
}

fn affinity() -> io::Result<Vec<usize>> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
}

fn governors(cpus: &[usize]) -> Vec<String> {
    let governor =
        |cpu| read(&format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor"));
    cpus.iter().filter_map(governor).collect::<BTreeSet<_>>().into_iter().collect()
}

fn interfaces() -> io::Result<Vec<Interface>> {
    let rp_filter = |name: &str| read::<u8>(&format!("/proc/sys/net/ipv4/conf/{name}/rp_filter"));
    let mut interfaces = Vec::<Interface>::new();
    for found in if_addrs::get_if_addrs()? {
        let IpAddr::V4(address) = found.ip() else { continue };
        // `eth0:1` labels a further address of eth0.
        let name = found.name.split(':').next().unwrap_or(&found.name);
        match interfaces.iter_mut().find(|interface| interface.name == name) {
            Some(interface) => interface.addresses.push(address),
            None => interfaces.push(Interface {
                name: name.into(),
                addresses: vec![address],
                link: socket::link(name)?,
                // The kernel applies the greater of the two.
                rp_filter: rp_filter(name).max(rp_filter("all")),
            }),
        }
    }
    Ok(interfaces)
}

/// The interface that `table`, in the form of /proc/net/route, gives for `address`: that of the
/// longest prefix, and then of the lowest metric.
fn route_to(address: Ipv4Addr, table: &str) -> Option<String> {
    // The kernel prints the bytes of an address as one number in the host's order.
    let address = u32::from_ne_bytes(address.octets());
    let hex = |field| u32::from_str_radix(field, 16).ok();
    let routes = table.lines().filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [name, destination, _, _, _, _, metric, mask, ..] = fields[..] else { return None };
        let (destination, mask, metric) =
            (hex(destination)?, hex(mask)?, metric.parse::<i64>().ok()?);
        (address & mask == destination).then_some((mask.count_zeros(), metric as u32, name))
    });
    // A route that discards has `*` for its interface.
    routes.min().map(|(_, _, name)| name.to_owned()).filter(|name| name != "*")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_wins_and_then_the_lowest_metric() {
        let route = |name: &str, destination: [u8; 4], mask: [u8; 4], metric: u32| {
            let [destination, mask] = [destination, mask].map(u32::from_ne_bytes);
            format!(
                "{name}\t{destination:08X}\t00000000\t0001\t0\t0\t{metric}\t{mask:08X}\t0\t0\t0\n"
            )
        };
        let header = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU\n";
        let defaults = route("backup", [0; 4], [0; 4], 600) + &route("eth0", [0; 4], [0; 4], 100);
        let table =
            format!("{header}{defaults}{}", route("eth1", [224, 0, 0, 0], [240, 0, 0, 0], 900));
        assert_eq!(route_to(Ipv4Addr::UNSPECIFIED, &table).unwrap(), "eth0");
        assert_eq!(route_to(PRIVATE_GROUP, &table).unwrap(), "eth1");
        assert_eq!(route_to(PRIVATE_GROUP, &defaults).unwrap(), "eth0");
        assert_eq!(route_to(PRIVATE_GROUP, header), None);
    }
}
