//! A client of Redis pub/sub that does the least it can for each message, and asks the least of the
//! server: `PUBLISH` is pipelined with its replies turned off, and many channels are subscribed to
//! by one pattern, which costs the server less than `SUBSCRIBE` or `SSUBSCRIBE` to each.

use std::io::Write;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Result, bail, ensure};
use ringcast::load::{Publisher, Route, Subscriber, Transport};

use crate::socket::Socket;
use crate::text::{Announcements, LINE_END, number};

const MESSAGE: &str = "*3\r\n$7\r\nmessage\r\n";

pub struct Redis(pub SocketAddr);

pub struct Client {
    socket: Socket,
    announcements: Announcements,
    /// What comes before the channel and the body in every message.
    heading: Vec<u8>,
}

impl Transport for Redis {
    type Publisher = Client;
    type Subscriber = Client;

    fn publisher(&mut self, route: &Route) -> Result<Client> {
        let mut socket = Socket::connect(self.0)?;
        socket.output.extend_from_slice(b"CLIENT REPLY OFF\r\n");
        let announcements = Announcements::new(route.names().collect());
        Ok(Client { socket, announcements, heading: MESSAGE.into() })
    }

    fn subscriber(&mut self, route: &Route) -> Result<Client> {
        let (mut socket, name) = (Socket::connect(self.0)?, route.pattern());
        let argument = format!("${}\r\n{name}\r\n", name.len());
        let (command, heading) = match name.contains('*') {
            true => ("psubscribe", format!("*4\r\n$8\r\npmessage\r\n{argument}")),
            false => ("subscribe", MESSAGE.into()),
        };
        write!(socket.output, "*2\r\n${}\r\n{command}\r\n{argument}", command.len())?;
        socket.flush()?;
        let confirmation = format!("*3\r\n${}\r\n{command}\r\n{argument}:1\r\n", command.len());
        socket.wait(|input| {
            ensure!(input == confirmation.as_bytes(), "the server said {}", input.escape_ascii());
            Ok(input.len())
        })?;
        Ok(Client {
            socket,
            announcements: Announcements::new(Vec::new()),
            heading: heading.into(),
        })
    }
}

impl Publisher for Client {
    #[inline]
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()> {
        self.announcements.write(topic, body, &mut self.socket.output, |name, bytes| {
            format!("*3\r\n$7\r\nPUBLISH\r\n${}\r\n{name}\r\n${bytes}\r\n", name.len())
        });
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.socket.flush()
    }

    fn maintain(&mut self) -> Result<()> {
        self.poll(|_| {})
    }
}

impl Subscriber for Client {
    fn poll(&mut self, on_body: impl FnMut(&[u8])) -> Result<()> {
        self.socket.poll(|input| parse(input, &self.heading, on_body))
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [self.socket.as_fd()].into_iter()
    }
}

/// Takes the whole messages from the start of `input`, and returns their length.
#[inline]
fn parse(input: &[u8], heading: &[u8], mut on_body: impl FnMut(&[u8])) -> Result<usize> {
    let mut unread = input;
    while let Some(rest) = unread.strip_prefix(heading)
        && let Some((_channel, rest)) = string(rest)
        && let Some((body, rest)) = string(rest)
    {
        on_body(body);
        unread = rest;
    }
    if !unread.starts_with(heading) && !heading.starts_with(unread) {
        bail!("the server said {}", unread[..unread.len().min(200)].escape_ascii());
    }
    Ok(input.len() - unread.len())
}

/// `$LENGTH`, and that many bytes on a line of their own. Gives those, and what follows.
#[inline]
fn string(input: &[u8]) -> Option<(&[u8], &[u8])> {
    // The line is a few bytes long, too short for `memchr` to gain.
    let end = input.iter().position(|&byte| byte == b'\r')?;
    let rest = input.get(end + LINE_END.len()..)?;
    let (bytes, rest) = rest.split_at_checked(number(input.get(1..end)?)?)?;
    Some((bytes, rest.get(LINE_END.len()..)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_cut_anywhere_gives_the_same_messages() {
        let heading = MESSAGE.as_bytes();
        let stream =
            [heading, b"$1\r\na\r\n$4\r\nx\r\ny\r\n", heading, b"$1\r\nb\r\n$2\r\nhi\r\n"].concat();
        for cut in 0..stream.len() {
            let mut bodies = Vec::new();
            let mut take =
                |input| parse(input, heading, |body| bodies.push(body.to_vec())).unwrap();
            let used = take(&stream[..cut]);
            assert_eq!(used + take(&stream[used..]), stream.len());
            assert_eq!(bodies, [&b"x\r\ny"[..], b"hi"]);
        }
    }

    #[test]
    fn the_servers_error_ends_the_run() {
        let error =
            parse(b"-NOAUTH Authentication required.\r\n", MESSAGE.as_bytes(), |_| {}).unwrap_err();
        assert!(error.to_string().contains("NOAUTH"));
    }
}
