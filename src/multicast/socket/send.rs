//! A sender's socket: a run of datagrams leaves in one call, by GSO or else by `sendmmsg`.

use std::io;
use std::mem::{self, offset_of};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use socket2::SockAddr;

use super::{Control, check_group, explain, set_udp_option, unicast_socket};
use crate::multicast::datagram::HEADER_BYTES;
use crate::multicast::sender::{MAX_RUN_DATAGRAMS, Recipient, Transmit};

/// Less than an interface's usual queue of 1,000 packets, so that a slow link fills the socket
/// and holds publishers back, where a full queue would drop datagrams unseen.
const SEND_BUFFER_BYTES: usize = 512 << 10;
/// Holds a burst of NAKs from a thousand receivers.
const RECEIVE_BUFFER_BYTES: usize = 1 << 20;

/// Sends to the group and to single receivers from one ephemeral port, at which NAKs arrive.
#[derive(Debug)]
pub struct SendSocket {
    socket: UdpSocket,
    group: SocketAddrV4,
    uses_gso: bool,
    /// The run during which the socket filled up, and how many of its bytes had left.
    interrupted: Option<(RunIdentity, usize)>,
}

/// The recipient and the first header of a run.
type RunIdentity = (Recipient, Option<[u8; HEADER_BYTES]>);

impl SendSocket {
    /// With `interface` unspecified, the routing table chooses. `priority` is from -5, the
    /// highest, to 5.
    pub fn open(
        group: SocketAddrV4,
        interface: Ipv4Addr,
        ttl: u8,
        priority: i8,
    ) -> io::Result<Self> {
        check_group(group)?;
        let unusable =
            |error| explain(error, &format!("cannot send to {group} on interface {interface}"));
        // Connecting looks the route up and sends nothing. A spare socket does it, because a
        // connected one would hear no NAKs.
        let probe = unicast_socket(interface)?;
        probe.set_multicast_if_v4(&interface).map_err(unusable)?;
        probe.connect(&group.into()).map_err(unusable)?;

        let socket = unicast_socket(interface)?;
        socket.set_multicast_if_v4(&interface).map_err(unusable)?;
        socket.set_multicast_ttl_v4(ttl.into())?;
        socket.set_multicast_loop_v4(true)?;
        socket.set_multicast_all_v4(false)?;
        socket.set_priority(socket_priority(priority))?;
        socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        // A kernel without GSO would ignore the control message and send one huge datagram.
        let uses_gso = set_udp_option(&socket, libc::UDP_SEGMENT, 0);
        Ok(Self { socket: socket.into(), group, uses_gso, interrupted: None })
    }

    /// Sends all of `transmit`. After `WouldBlock`, offer the same again: what has left of it
    /// is not repeated.
    pub fn send(&mut self, transmit: &Transmit<'_>) -> io::Result<()> {
        let to = match transmit.to {
            Recipient::Group => self.group,
            Recipient::Receiver(address) => address,
        };
        let outcome = if transmit.bytes.len() <= transmit.segment_bytes {
            self.socket.send_to(transmit.bytes, to).map(drop)
        } else {
            self.send_run(transmit, &to.into())
        };
        outcome.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => error,
            _ => explain(error, &format!("cannot send to {to}")),
        })
    }

    fn send_run(&mut self, transmit: &Transmit<'_>, to: &SockAddr) -> io::Result<()> {
        if self.uses_gso {
            match self.send_segmented(transmit, to) {
                Err(error) if may_be_gso_refusal(&error) => {}
                outcome => return outcome,
            }
        }
        let identity = (transmit.to, transmit.bytes.first_chunk().copied());
        let resumed = self.interrupted.take().filter(|(run, _)| *run == identity);
        let mut sent_bytes = resumed.map_or(0, |(_, sent_bytes)| sent_bytes);
        while sent_bytes < transmit.bytes.len() {
            match self.send_separately(&transmit.bytes[sent_bytes..], transmit.segment_bytes, to) {
                Ok(datagrams) => sent_bytes += datagrams * transmit.segment_bytes,
                Err(error) => {
                    let is_full = error.kind() == io::ErrorKind::WouldBlock;
                    self.interrupted = is_full.then_some((identity, sent_bytes));
                    return Err(error);
                }
            }
            // Only now is it known that GSO was refused, and not the address. The route to one
            // receiver says nothing of the group's.
            self.uses_gso &= transmit.to != Recipient::Group;
        }
        Ok(())
    }

    fn send_segmented(&self, transmit: &Transmit<'_>, to: &SockAddr) -> io::Result<()> {
        // SAFETY: these are C structures of integers and pointers, for which zero is valid.
        let (mut header, mut segment): (libc::msghdr, Control<u16>) = unsafe { mem::zeroed() };
        segment.header.cmsg_level = libc::SOL_UDP;
        segment.header.cmsg_type = libc::UDP_SEGMENT;
        segment.header.cmsg_len = (offset_of!(Control<u16>, value) + size_of::<u16>()) as _;
        segment.value = transmit.segment_bytes as u16;
        let mut vector = vector_of(transmit.bytes);
        address(&mut header, &mut vector, to);
        header.msg_control = (&raw mut segment).cast();
        header.msg_controllen = size_of_val(&segment) as _;
        // SAFETY: the header points, with the right lengths, to the address, the bytes and the
        // control message, which outlive the call and which the kernel only reads.
        let result = unsafe { libc::sendmsg(self.socket.as_raw_fd(), &header, 0) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Returns how many datagrams left: at least one.
    fn send_separately(
        &self,
        run: &[u8],
        segment_bytes: usize,
        to: &SockAddr,
    ) -> io::Result<usize> {
        // SAFETY: these are C structures of integers and pointers, for which zero is valid.
        let (mut headers, mut vectors): (
            [libc::mmsghdr; MAX_RUN_DATAGRAMS],
            [libc::iovec; MAX_RUN_DATAGRAMS],
        ) = unsafe { mem::zeroed() };
        let mut count = 0;
        let datagrams = run.chunks(segment_bytes);
        for ((header, vector), datagram) in headers.iter_mut().zip(&mut vectors).zip(datagrams) {
            *vector = vector_of(datagram);
            address(&mut header.msg_hdr, vector, to);
            count += 1;
        }
        // SAFETY: the first `count` headers point, with the right lengths, to the address and to
        // their datagrams, which outlive the call and which the kernel only reads.
        let sent =
            unsafe { libc::sendmmsg(self.socket.as_raw_fd(), headers.as_mut_ptr(), count, 0) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    /// Reads one datagram, cut to the buffer's length. `WouldBlock` when there is none.
    pub fn receive(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddrV4)> {
        match self.socket.recv_from(buffer)? {
            (length, SocketAddr::V4(from)) => Ok((length, from)),
            (_, SocketAddr::V6(from)) => {
                Err(io::Error::other(format!("an IPv4 socket received from {from}")))
            }
        }
    }
}

impl AsFd for SendSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Linux says EIO for a card without checksum offload, and EINVAL or EMSGSIZE for datagrams above
/// the MTU, which it can still send in fragments.
fn may_be_gso_refusal(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL | libc::EMSGSIZE))
}

/// The `TC_PRIO_` class for a channel's priority, among those that need no privilege. They do not
/// rank by number.
fn socket_priority(priority: i8) -> u32 {
    const BEST_EFFORT: u32 = 0;
    const FILLER: u32 = 1;
    const BULK: u32 = 2;
    const INTERACTIVE_BULK: u32 = 4;
    const INTERACTIVE: u32 = 6;
    match priority {
        ..=-3 => INTERACTIVE,
        -2..=-1 => INTERACTIVE_BULK,
        0 => BEST_EFFORT,
        1..=2 => BULK,
        3.. => FILLER,
    }
}

fn vector_of(bytes: &[u8]) -> libc::iovec {
    libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}

fn address(header: &mut libc::msghdr, vector: &mut libc::iovec, to: &SockAddr) {
    header.msg_name = to.as_ptr().cast_mut().cast();
    header.msg_namelen = to.len();
    header.msg_iov = vector;
    header.msg_iovlen = 1;
}
