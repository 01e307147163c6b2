//! The client of the bare relay. Its header is about the size of a real protocol's.
//!
//! ```text
//! u64 length of the body | u64 topic | body
//! ```

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Result, ensure};
use ringcast::load::{Options, Publisher, Role, Route, Subscriber, Transport};

use crate::socket::Socket;

pub struct Relay(SocketAddr);

pub struct Client(Socket);

impl Relay {
    pub fn new(server: SocketAddr, options: &Options) -> Result<Self> {
        ensure!(
            options.role == Role::Both && options.publishers == 1,
            "the relay has no topics, so it takes only --role both and one publisher"
        );
        Ok(Self(server))
    }

    fn connect(&self, role: u8) -> Result<Client> {
        let mut socket = Socket::connect(self.0)?;
        socket.output.push(role);
        socket.flush()?;
        socket.wait(|_echo| Ok(1))?;
        Ok(Client(socket))
    }
}

impl Transport for Relay {
    type Publisher = Client;
    type Subscriber = Client;

    fn publisher(&mut self, _route: &Route) -> Result<Client> {
        self.connect(b'P')
    }

    fn subscriber(&mut self, _route: &Route) -> Result<Client> {
        self.connect(b'S')
    }
}

impl Publisher for Client {
    #[inline]
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()> {
        let header = body.len() as u128 | (topic as u128) << 64;
        self.0.output.extend_from_slice(&header.to_le_bytes());
        self.0.output.extend_from_slice(body);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    /// The relay says nothing to a publisher, but this notices if it has gone.
    fn maintain(&mut self) -> Result<()> {
        self.0.poll(|input| Ok(input.len()))
    }
}

impl Subscriber for Client {
    fn poll(&mut self, mut on_body: impl FnMut(&[u8])) -> Result<()> {
        self.0.poll(|input| {
            let mut unread = input;
            while let Some((header, rest)) = unread.split_first_chunk()
                && let length = u128::from_le_bytes(*header) as u64
                && let Some((body, rest)) = rest.split_at_checked(length as usize)
            {
                on_body(body);
                unread = rest;
            }
            Ok(input.len() - unread.len())
        })
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [self.0.as_fd()].into_iter()
    }
}
