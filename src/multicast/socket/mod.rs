//! The UDP sockets of a channel, and all that is peculiar to Linux about them. They never block,
//! and know nothing of what datagrams hold.

#![allow(unsafe_code)]

mod receive;
#[cfg(feature = "server")]
mod send;

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::AsRawFd;

use socket2::{Domain, Protocol, Socket, Type};

pub use self::receive::ReceiveSockets;
#[cfg(feature = "server")]
pub use self::send::SendSocket;

/// A control message that holds one value, laid out and padded as the `CMSG_` macros would.
#[repr(C)]
struct Control<T> {
    header: libc::cmsghdr,
    value: T,
}

fn udp_socket() -> io::Result<Socket> {
    Socket::new(Domain::IPV4, Type::DGRAM.nonblocking(), Some(Protocol::UDP))
        .map_err(|error| explain(error, "cannot open a UDP socket"))
}

/// A socket on an ephemeral port of `interface`.
fn unicast_socket(interface: Ipv4Addr) -> io::Result<Socket> {
    let socket = udp_socket()?;
    socket
        .bind(&SocketAddrV4::new(interface, 0).into())
        .map_err(|error| explain(error, &format!("cannot use interface {interface}")))?;
    Ok(socket)
}

fn check_group(group: SocketAddrV4) -> io::Result<()> {
    if group.ip().is_multicast() && group.port() != 0 {
        return Ok(());
    }
    let message = format!(
        "{group} is not a multicast group: use an address from 224.0.0.0 to 239.255.255.255, \
         and a port other than 0"
    );
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}

/// Adds to `error` what was being done and, where its code tells, the remedy.
fn explain(error: io::Error, action: &str) -> io::Error {
    let remedy = match error.raw_os_error() {
        Some(libc::EADDRNOTAVAIL) => "; name an interface by one of this host's IPv4 addresses",
        Some(libc::ENODEV | libc::ENETUNREACH) => {
            "; name the address of an interface that is up, or add a route for 224.0.0.0/4"
        }
        Some(libc::EADDRINUSE) => "; another program holds the port, so give the channel another",
        Some(libc::ENOBUFS) => "; raise net.ipv4.igmp_max_memberships and net.core.optmem_max",
        Some(libc::EMFILE | libc::ENFILE) => "; raise the limit on open files",
        Some(libc::EACCES | libc::EPERM) => "; check the firewall, and use a port above 1023",
        _ => "",
    };
    io::Error::new(error.kind(), format!("{action}: {error}{remedy}"))
}

/// Sets an option at the UDP level. False if the kernel lacks it.
fn set_udp_option(socket: &Socket, option: libc::c_int, value: libc::c_int) -> bool {
    let length = size_of_val(&value) as libc::socklen_t;
    // SAFETY: the pointer and the length describe `value`, which outlives the call.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_UDP,
            option,
            (&raw const value).cast(),
            length,
        )
    };
    result == 0
}
