//! The floor under any broker: copies one publisher's bytes to every subscriber, on io_uring,
//! without looking at them.
//!
//! A client sends one byte, `S` or `P`, and gets it back. Subscribers come first; once a publisher
//! has come, the relay serves it until it leaves, and then starts again.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, RawFd};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use io_uring::types::Fixed;
use io_uring::{IoUring, opcode, squeue};

const BUFFER_BYTES: usize = 256 * 1024;
const MAX_SUBSCRIBERS: u32 = 1024;

/// Copies one publisher's bytes to every subscriber
#[derive(Parser)]
struct Arguments {
    /// The address to listen on
    #[arg(long, value_name = "ADDR:PORT")]
    listen: SocketAddr,

    /// Poll for input instead of sleeping
    #[arg(long)]
    spin: bool,
}

fn main() -> Result<()> {
    let Arguments { listen, spin } = Arguments::parse();
    let listener = TcpListener::bind(listen).with_context(|| format!("cannot bind {listen}"))?;
    loop {
        let sockets = gather(&listener)?;
        Relay::new(&sockets, spin).context("cannot set up io_uring")?.run()?;
    }
}

/// The subscribers, and last the publisher.
fn gather(listener: &TcpListener) -> Result<Vec<TcpStream>> {
    let mut sockets = Vec::new();
    loop {
        let (mut socket, _) = listener.accept()?;
        let mut role = [0];
        if socket.read_exact(&mut role).is_err() {
            continue;
        }
        socket.set_nodelay(true)?;
        socket.write_all(&role)?;
        sockets.push(socket);
        if role == *b"P" {
            return Ok(sockets);
        }
        ensure!(sockets.len() <= MAX_SUBSCRIBERS as usize, "over {MAX_SUBSCRIBERS} subscribers");
    }
}

struct Relay {
    ring: IoUring,
    /// Never freed, since an error could end the relay while the kernel still has it.
    buffer: &'static mut [u8],
    subscribers: u32,
    spin: bool,
}

impl Relay {
    fn new(sockets: &[TcpStream], spin: bool) -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .build(MAX_SUBSCRIBERS)?;
        let descriptors: Vec<RawFd> = sockets.iter().map(AsRawFd::as_raw_fd).collect();
        ring.submitter().register_files(&descriptors)?;
        let subscribers = sockets.len() as u32 - 1;
        Ok(Self { ring, buffer: vec![0; BUFFER_BYTES].leak(), subscribers, spin })
    }

    fn run(&mut self) -> Result<()> {
        let (publisher, buffer) = (Fixed(self.subscribers), self.buffer.as_mut_ptr());
        let receive = opcode::Recv::new(publisher, buffer, BUFFER_BYTES as u32).build();
        loop {
            self.push(&receive)?;
            let length = self.complete(1).context("cannot read from the publisher")?;
            if length == 0 {
                return Ok(());
            }
            for subscriber in 0..self.subscribers {
                let send = opcode::Send::new(Fixed(subscriber), buffer, length);
                self.push(&send.flags(libc::MSG_WAITALL | libc::MSG_NOSIGNAL).build())?;
            }
            let written =
                self.complete(self.subscribers).context("cannot write to a subscriber")?;
            ensure!(written == length * self.subscribers, "a subscriber left during a write");
        }
    }

    fn push(&mut self, entry: &squeue::Entry) -> Result<()> {
        // SAFETY: every entry points into `buffer`, which is never freed, and which nothing but
        // the kernel reads or writes.
        unsafe { self.ring.submission().push(entry) }.context("the ring is full")
    }

    /// Submits, waits for this many operations, and returns the bytes that they moved.
    fn complete(&mut self, operations: u32) -> io::Result<u32> {
        let (mut waiting, mut bytes) = (operations, 0);
        while waiting > 0 {
            match self.enter(waiting) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
            for completion in self.ring.completion() {
                let result = completion.result();
                bytes +=
                    u32::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result))?;
                waiting -= 1;
            }
        }
        Ok(bytes)
    }

    fn enter(&mut self, waiting: u32) -> io::Result<usize> {
        if !self.spin {
            return self.ring.submit_and_wait(waiting as usize);
        }
        if !self.ring.submission().is_empty() {
            return self.ring.submit();
        }
        // The kernel raises this flag when a socket is ready, so spinning needs no system call.
        while !self.ring.submission().taskrun() {
            std::hint::spin_loop();
        }
        self.ring.submit_and_wait(1)
    }
}
