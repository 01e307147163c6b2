//! The floor under any multicast: full runs of datagrams sent by GSO, and a receiver that only
//! counts them. Nothing is numbered, paced or repaired, so what the receiver misses is not counted.
//!
//! The sender runs for at most `--seconds`. The receiver prints a line of JSON once it has joined
//! the group, and another with its rate.
#![allow(unsafe_code)]

use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};

const MAX_RUN_BYTES: usize = 65_507;
const MAX_RUN_DATAGRAMS: usize = 64;
const RECEIVE_BUFFER_BYTES: usize = 16 << 20;
const BATCH: usize = 64;
/// Holds the longest GRO run. The excess keeps the slots from sharing the same cache sets.
const SLOT_BYTES: usize = (64 << 10) + 1536;
const PATIENCE: Duration = Duration::from_secs(20);

/// Sends or counts multicast datagrams as fast as the kernel can
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    role: Role,

    /// The group
    #[arg(long, value_name = "ADDR:PORT")]
    group: SocketAddrV4,

    /// The address of the interface to use
    #[arg(long, value_name = "ADDR")]
    interface: Ipv4Addr,

    /// Bytes in each datagram
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u16).range(1..=9000))]
    size: u16,

    /// How long to send, or to count
    #[arg(long, value_parser = seconds)]
    seconds: Duration,
}

#[derive(clap::Subcommand)]
enum Role {
    Send,
    Receive {
        /// Seconds from the first datagram until counting starts
        #[arg(long, value_parser = seconds)]
        warmup: Duration,
    },
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn main() -> Result<()> {
    let Arguments { role, group, interface, size, seconds } = Arguments::parse();
    let Role::Receive { warmup } = role else {
        return send(group, interface, size, seconds)
            .with_context(|| format!("cannot send to {group} from {interface}"));
    };
    let mut receiver = Receiver::join(group, interface)
        .with_context(|| format!("cannot join {group} on {interface}"))?;
    println!("{{}}");
    let joined = Instant::now();
    while receiver.read()? == 0 {
        ensure!(joined.elapsed() < PATIENCE, "no datagram came in {PATIENCE:?}");
    }
    receiver.bytes_per_second(warmup)?;
    let rate = receiver.bytes_per_second(seconds)? / f64::from(size);
    println!("{{\"datagrams_per_sec\": {rate:.1}}}");
    Ok(())
}

fn send(group: SocketAddrV4, interface: Ipv4Addr, size: u16, length: Duration) -> io::Result<()> {
    // Linux sends multicast from the interface that has the socket's address.
    let socket = UdpSocket::bind((interface, 0))?;
    socket.set_multicast_loop_v4(false)?;
    socket.connect(group)?;
    set_udp_option(&socket, libc::UDP_SEGMENT, size.into())?;
    let size = usize::from(size);
    let run = vec![7; size * (MAX_RUN_BYTES / size).min(MAX_RUN_DATAGRAMS)];
    let start = Instant::now();
    while start.elapsed() < length {
        socket.send(&run)?;
    }
    Ok(())
}

/// It spins, since waking it would cost the sender's CPU.
struct Receiver {
    socket: UdpSocket,
    slots: Vec<u8>,
}

impl Receiver {
    fn join(group: SocketAddrV4, interface: Ipv4Addr) -> io::Result<Self> {
        let socket = UdpSocket::bind(group)?;
        socket.set_nonblocking(true)?;
        rustix::net::sockopt::set_socket_recv_buffer_size(&socket, RECEIVE_BUFFER_BYTES)?;
        set_udp_option(&socket, libc::UDP_GRO, 1)?;
        socket.join_multicast_v4(group.ip(), &interface)?;
        Ok(Self { socket, slots: vec![0; BATCH * SLOT_BYTES] })
    }

    fn bytes_per_second(&mut self, length: Duration) -> io::Result<f64> {
        let (start, mut bytes) = (Instant::now(), 0);
        while start.elapsed() < length {
            bytes += self.read()?;
        }
        Ok(bytes as f64 / start.elapsed().as_secs_f64())
    }

    /// Reads one batch without waiting, and returns its bytes.
    fn read(&mut self) -> io::Result<u64> {
        // SAFETY: these are C structures of integers and pointers, for which zero is valid.
        let (mut headers, mut vectors): ([libc::mmsghdr; BATCH], [libc::iovec; BATCH]) =
            unsafe { mem::zeroed() };
        let slots = self.slots.chunks_exact_mut(SLOT_BYTES);
        for ((header, vector), slot) in headers.iter_mut().zip(&mut vectors).zip(slots) {
            *vector = libc::iovec { iov_base: slot.as_mut_ptr().cast(), iov_len: slot.len() };
            header.msg_hdr.msg_iov = vector;
            header.msg_hdr.msg_iovlen = 1;
        }
        let socket = self.socket.as_raw_fd();
        // SAFETY: each of the BATCH headers points to a slot of its own, which outlives the call.
        let result =
            unsafe { libc::recvmmsg(socket, headers.as_mut_ptr(), BATCH as _, 0, ptr::null_mut()) };
        let Ok(count) = usize::try_from(result) else {
            let error = io::Error::last_os_error();
            return if error.kind() == io::ErrorKind::WouldBlock { Ok(0) } else { Err(error) };
        };
        Ok(headers[..count].iter().map(|header| u64::from(header.msg_len)).sum())
    }
}

fn set_udp_option(socket: &UdpSocket, option: libc::c_int, value: libc::c_int) -> io::Result<()> {
    let (pointer, length) = ((&raw const value).cast(), size_of_val(&value) as _);
    // SAFETY: the pointer and the length are those of `value`, which outlives the call.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_UDP, option, pointer, length) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
