//! Asks the kernel questions through a UDP socket that is never bound and sends nothing.
//!
//! A socket answers for this process's network namespace, where /sys may describe another one
//! and /proc/sys/net/core may be hidden.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;

use socket2::{Domain, Socket, Type};

use super::facts::{Link, Udp};

pub(super) fn udp() -> io::Result<Udp> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    // Linux grants up to rmem_max or wmem_max, and reports twice what it granted.
    socket.set_recv_buffer_size(i32::MAX as usize)?;
    socket.set_send_buffer_size(i32::MAX as usize)?;
    Ok(Udp {
        max_receive_buffer_bytes: socket.recv_buffer_size()? as u64 / 2,
        max_send_buffer_bytes: socket.send_buffer_size()? as u64 / 2,
        has_gso: has_udp_option(&socket, libc::UDP_SEGMENT),
        has_gro: has_udp_option(&socket, libc::UDP_GRO),
    })
}

fn has_udp_option(socket: &Socket, option: libc::c_int) -> bool {
    let off: libc::c_int = 0;
    let (value, length) = ((&raw const off).cast(), size_of_val(&off) as libc::socklen_t);
    // SAFETY: the pointer and the length describe `off`, which outlives the call.
    unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_UDP, option, value, length) == 0 }
}

pub(super) fn link(name: &str) -> io::Result<Link> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    let ask = |question| {
        // SAFETY: `ifreq` is plain data, for which all zeros is a valid value.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        for (slot, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()) {
            *slot = byte as libc::c_char;
        }
        // SAFETY: both questions below read the name, which ends in a zero, and write only
        // within `request`.
        match unsafe { libc::ioctl(socket.as_raw_fd(), question as _, &raw mut request) } {
            0 => Ok(request.ifr_ifru),
            _ => Err(io::Error::last_os_error()),
        }
    };
    let (flags, mtu) = (ask(libc::SIOCGIFFLAGS)?, ask(libc::SIOCGIFMTU)?);
    // SAFETY: each is the integer member that its question filled in.
    let (flags, mtu) = unsafe { (libc::c_int::from(flags.ifru_flags), mtu.ifru_mtu) };
    Ok(Link {
        mtu: mtu as usize,
        is_running: flags & libc::IFF_RUNNING != 0,
        is_loopback: flags & libc::IFF_LOOPBACK != 0,
        has_multicast: flags & libc::IFF_MULTICAST != 0,
    })
}
