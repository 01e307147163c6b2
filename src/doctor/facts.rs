//! What was found out about a host. Plain data; `None` is something that the host does not show.

use std::io;
use std::net::Ipv4Addr;

pub(super) struct Facts {
    pub kernel_release: Option<String>,
    pub uring: io::Result<()>,
    /// `kernel.io_uring_disabled`.
    pub uring_disabled: Option<u8>,
    pub has_seccomp_filter: bool,
    pub memlock_bytes: Limit,
    pub open_files: Limit,
    pub cpus: io::Result<Cpus>,
    pub clocksource: Option<String>,
    pub available_clocksources: Vec<String>,
    /// The distinct governors of the CPUs that the process may use.
    pub governors: Vec<String>,
    pub udp: io::Result<Udp>,
    pub igmp_max_memberships: Option<u32>,
    /// Those with an IPv4 address.
    pub interfaces: io::Result<Vec<Interface>>,
    /// The interface of the default route.
    pub default_route: Option<String>,
    /// The interface of the best route to private multicast groups.
    pub multicast_route: Option<String>,
}

/// A resource limit. `u64::MAX` is unlimited.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub soft: u64,
    pub hard: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Cpus {
    pub in_affinity: usize,
    /// The same, or fewer where a cgroup's quota allows fewer.
    pub usable: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Udp {
    pub max_receive_buffer_bytes: u64,
    pub max_send_buffer_bytes: u64,
    pub has_gso: bool,
    pub has_gro: bool,
}

#[derive(Clone)]
pub(super) struct Interface {
    pub name: String,
    pub addresses: Vec<Ipv4Addr>,
    pub link: Link,
    /// The mode in force: 0 off, 1 strict, 2 loose.
    pub rp_filter: Option<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub mtu: usize,
    pub is_running: bool,
    pub is_loopback: bool,
    pub has_multicast: bool,
}

#[cfg(test)]
impl Facts {
    /// A host with `lo` and `eth0` that is just at every threshold.
    pub fn well_tuned() -> Self {
        let interface = |name: &str, address: [u8; 4]| Interface {
            name: name.into(),
            addresses: vec![address.into()],
            link: Link {
                mtu: 1468,
                is_running: true,
                is_loopback: name == "lo",
                has_multicast: name != "lo",
            },
            rp_filter: Some(1),
        };
        Self {
            kernel_release: Some("6.1.0-18-amd64".into()),
            uring: Ok(()),
            uring_disabled: Some(0),
            has_seccomp_filter: false,
            memlock_bytes: Limit { soft: 8 << 20, hard: 8 << 20 },
            open_files: Limit { soft: 16_384, hard: 16_384 },
            cpus: Ok(Cpus { in_affinity: 2, usable: 2 }),
            clocksource: Some("tsc".into()),
            available_clocksources: vec!["tsc".into(), "hpet".into()],
            governors: vec!["performance".into()],
            udp: Ok(Udp {
                max_receive_buffer_bytes: 4 << 20,
                max_send_buffer_bytes: 4 << 20,
                has_gso: true,
                has_gro: true,
            }),
            igmp_max_memberships: Some(20),
            interfaces: Ok(vec![
                interface("lo", [127, 0, 0, 1]),
                interface("eth0", [192, 0, 2, 1]),
            ]),
            default_route: Some("eth0".into()),
            multicast_route: Some("eth0".into()),
        }
    }
}
