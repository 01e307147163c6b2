//! A receiver's two sockets, read in batches with `recvmmsg` and GRO.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::{fmt, io, mem, ptr};

use socket2::Socket;

use super::{Control, check_group, explain, set_udp_option, udp_socket, unicast_socket};

/// Lets a receiver on a full gigabit link pause for some 30 ms without loss.
const WANTED_BUFFER_BYTES: usize = 4 << 20;
/// What is asked for. Where the host allows more than is wanted, longer pauses need no repair.
const ASKED_BUFFER_BYTES: usize = 16 << 20;
const BATCH: usize = 16;
/// Holds the longest GRO run. The excess keeps the slots from sharing the same cache sets.
const SLOT_BYTES: usize = (64 << 10) + 1536;

/// The group's socket, and one of the receiver's own for NAKs and repairs: the receivers on a host
/// share the group's port, and a unicast to it would reach only one of them.
pub struct ReceiveSockets {
    sockets: [Socket; 2],
    granted_buffer_bytes: usize,
    /// Only the pages that datagrams reach become resident.
    slots: Box<[u8]>,
}

impl ReceiveSockets {
    /// Joins `group` on the interface with this address, or with `UNSPECIFIED` on the one that
    /// the routing table gives.
    pub fn open(group: SocketAddrV4, interface: Ipv4Addr) -> io::Result<Self> {
        check_group(group)?;
        let sockets = [udp_socket()?, unicast_socket(interface)?];
        for socket in &sockets {
            socket.set_recv_buffer_size(ASKED_BUFFER_BYTES)?;
            // A kernel without GRO hands over one datagram at a time, which is only slower.
            set_udp_option(socket, libc::UDP_GRO, 1);
        }
        let [member, _] = &sockets;
        member.set_reuse_address(true)?;
        // Otherwise it would hear the group on any interface where some other socket joined it.
        member.set_multicast_all_v4(false)?;
        member
            .bind(&group.into())
            .map_err(|error| explain(error, &format!("cannot listen on {group}")))?;
        member.join_multicast_v4(group.ip(), &interface).map_err(|error| {
            explain(error, &format!("cannot join {} on interface {interface}", group.ip()))
        })?;
        // Linux reports twice what it granted, the other half being for its bookkeeping.
        let granted_buffer_bytes = member.recv_buffer_size()? / 2;
        Ok(Self { sockets, granted_buffer_bytes, slots: vec![0; BATCH * SLOT_BYTES].into() })
    }

    /// The group's socket, then the unicast one.
    pub fn fds(&self) -> [BorrowedFd<'_>; 2] {
        self.sockets.each_ref().map(Socket::as_fd)
    }

    /// The bytes wanted and granted, if `net.core.rmem_max` caps the receive buffer below that.
    pub fn receive_buffer_shortfall(&self) -> Option<(usize, usize)> {
        (self.granted_buffer_bytes < WANTED_BUFFER_BYTES)
            .then_some((WANTED_BUFFER_BYTES, self.granted_buffer_bytes))
    }

    /// Reads one batch from the socket at this index of [`Self::fds`], and visits each datagram.
    /// Returns how many there were.
    pub fn receive(
        &mut self,
        which: usize,
        mut visit: impl FnMut(SocketAddrV4, &[u8]),
    ) -> io::Result<usize> {
        // SAFETY: these are C structures of integers and pointers, for which zero is valid.
        let (mut headers, mut envelopes): ([libc::mmsghdr; BATCH], [Envelope; BATCH]) =
            unsafe { mem::zeroed() };
        let slots = self.slots.chunks_exact_mut(SLOT_BYTES);
        for ((header, envelope), slot) in headers.iter_mut().zip(&mut envelopes).zip(slots) {
            envelope.attach(&mut header.msg_hdr, slot);
        }
        let socket = self.sockets[which].as_raw_fd();
        // SAFETY: each of the BATCH headers points, with the right lengths, to an envelope and a
        // slot of its own, which outlive the call.
        let result =
            unsafe { libc::recvmmsg(socket, headers.as_mut_ptr(), BATCH as _, 0, ptr::null_mut()) };
        let Ok(received) = usize::try_from(result) else {
            let error = io::Error::last_os_error();
            return match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => Ok(0),
                _ => Err(explain(error, "cannot receive multicast")),
            };
        };
        let mut datagrams = 0;
        let slots = self.slots.chunks_exact(SLOT_BYTES);
        for ((header, envelope), slot) in headers[..received].iter().zip(&envelopes).zip(slots) {
            let run = &slot[..header.msg_len as usize];
            // An empty datagram counts too, or it would pass for an empty socket.
            if run.is_empty() {
                visit(envelope.source(), run);
                datagrams += 1;
            }
            for datagram in run.chunks(envelope.segment_bytes().unwrap_or(SLOT_BYTES)) {
                visit(envelope.source(), datagram);
                datagrams += 1;
            }
        }
        Ok(datagrams)
    }

    /// Sends a NAK. One that finds the socket full is dropped, and repeated like any lost NAK.
    pub fn send_nak(&self, to: SocketAddrV4, nak: &[u8]) -> io::Result<()> {
        match self.sockets[1].send_to(nak, &to.into()) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                Err(explain(error, &format!("cannot ask {to} for a repair")))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for ReceiveSockets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReceiveSockets").field("sockets", &self.sockets).finish_non_exhaustive()
    }
}

/// All that the header of one received run points to, besides its slot.
struct Envelope {
    source: libc::sockaddr_in,
    vector: libc::iovec,
    segment: Control<libc::c_int>,
}

impl Envelope {
    fn attach(&mut self, header: &mut libc::msghdr, slot: &mut [u8]) {
        self.vector = libc::iovec { iov_base: slot.as_mut_ptr().cast(), iov_len: slot.len() };
        header.msg_iov = &raw mut self.vector;
        header.msg_iovlen = 1;
        header.msg_name = (&raw mut self.source).cast();
        header.msg_namelen = size_of_val(&self.source) as _;
        header.msg_control = (&raw mut self.segment).cast();
        header.msg_controllen = size_of_val(&self.segment) as _;
    }

    fn source(&self) -> SocketAddrV4 {
        let address = u32::from_be(self.source.sin_addr.s_addr);
        SocketAddrV4::new(address.into(), u16::from_be(self.source.sin_port))
    }

    /// The size of the datagrams in the run, if the kernel joined several.
    fn segment_bytes(&self) -> Option<usize> {
        let Control { header, value } = &self.segment;
        let is_run = header.cmsg_level == libc::SOL_UDP && header.cmsg_type == libc::UDP_GRO;
        (is_run && *value > 0).then_some(*value as usize)
    }
}
