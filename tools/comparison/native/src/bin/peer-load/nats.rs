//! A client of the core NATS protocol that does the least it can for each message: the `PUB` lines
//! are made once, and of a `MSG` line only the length is read.

use std::io::Write;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result, bail};
use ringcast::load::{Publisher, Route, Subscriber, Transport};

use crate::socket::Socket;
use crate::text::{Announcements, LINE_END, number};

const CONNECT: &str = "CONNECT {\"verbose\":false,\"pedantic\":false,\"echo\":false}\r\n";

pub struct Nats(pub SocketAddr);

pub struct Client {
    socket: Socket,
    announcements: Announcements,
}

/// What the server said besides messages.
#[derive(Default)]
struct Heard {
    ping: bool,
    pong: bool,
}

impl Nats {
    /// Returns once the server has acted on `commands`.
    pub fn connect(&self, commands: &str, subjects: Vec<String>) -> Result<Client> {
        let mut socket = Socket::connect(self.0)?;
        socket.output.extend_from_slice(format!("{CONNECT}{commands}PING\r\n").as_bytes());
        socket.flush()?;
        let mut heard = Heard::default();
        while !heard.pong {
            socket.wait(|input| parse(input, &mut heard, |_, _| {}))?;
        }
        Ok(Client { socket, announcements: Announcements::new(subjects) })
    }
}

impl Client {
    /// Sends one message now. `subject` may be followed by a space and the subject to reply to.
    pub fn publish(&mut self, subject: &[u8], body: &[u8]) -> Result<()> {
        self.socket.output.extend_from_slice(b"PUB ");
        self.socket.output.extend_from_slice(subject);
        write!(self.socket.output, " {}\r\n", body.len())?;
        self.socket.output.extend_from_slice(body);
        self.socket.output.extend_from_slice(LINE_END);
        self.socket.flush()
    }

    /// Waits for a message, and returns its body.
    pub fn await_reply(&mut self) -> Result<Vec<u8>> {
        let (mut reply, mut heard) = (None, Heard::default());
        loop {
            self.socket
                .wait(|input| parse(input, &mut heard, |_, body| reply = Some(body.into())))?;
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
    }

    /// Hands over the `MSG` line and the body of each message that has come.
    #[inline]
    pub fn poll_messages(&mut self, on_message: impl FnMut(&[u8], &[u8])) -> Result<()> {
        let mut heard = Heard::default();
        self.socket.poll(|input| parse(input, &mut heard, on_message))?;
        if heard.ping {
            self.socket.output.extend_from_slice(b"PONG\r\n");
            self.socket.flush()?;
        }
        Ok(())
    }
}

impl Transport for Nats {
    type Publisher = Client;
    type Subscriber = Client;

    fn publisher(&mut self, route: &Route) -> Result<Client> {
        self.connect("", route.names().collect())
    }

    fn subscriber(&mut self, route: &Route) -> Result<Client> {
        self.connect(&format!("SUB {} 1\r\n", route.pattern()), Vec::new())
    }
}

impl Publisher for Client {
    #[inline]
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()> {
        self.announcements.write(topic, body, &mut self.socket.output, |subject, bytes| {
            format!("PUB {subject} {bytes}\r\n")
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
    fn poll(&mut self, mut on_body: impl FnMut(&[u8])) -> Result<()> {
        self.poll_messages(|_, body| on_body(body))
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [self.socket.as_fd()].into_iter()
    }
}

/// Takes the whole commands from the start of `input`, and returns their length.
#[inline]
fn parse(
    input: &[u8],
    heard: &mut Heard,
    mut on_message: impl FnMut(&[u8], &[u8]),
) -> Result<usize> {
    let mut unread = input;
    while let Some(end) = memchr::memchr(b'\n', unread) {
        let (line, mut rest) = (unread[..end].trim_ascii_end(), &unread[end + 1..]);
        if line.starts_with(b"MSG ") {
            let length = last_number(line).context("a MSG line does not end in a length")?;
            let Some(after) = rest.get(length + LINE_END.len()..) else { break };
            on_message(line, &rest[..length]);
            rest = after;
        } else if line.starts_with(b"-ERR") {
            bail!("the server said {}", line.escape_ascii());
        } else {
            heard.ping |= line == b"PING";
            heard.pong |= line == b"PONG";
        }
        unread = rest;
    }
    Ok(input.len() - unread.len())
}

#[inline]
fn last_number(line: &[u8]) -> Option<usize> {
    number(line.rsplit(|&byte| byte == b' ').next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_cut_anywhere_gives_the_same_messages() {
        let stream = b"INFO {}\r\nMSG a.1 1 4\r\nx\r\ny\r\nPING\r\nMSG a.2 1 reply 2\r\nhi\r\n";
        for cut in 0..stream.len() {
            let (mut heard, mut bodies) = (Heard::default(), Vec::new());
            let used =
                parse(&stream[..cut], &mut heard, |_, body| bodies.push(body.to_vec())).unwrap();
            parse(&stream[used..], &mut heard, |_, body| bodies.push(body.to_vec())).unwrap();
            assert_eq!(bodies, [&b"x\r\ny"[..], b"hi"]);
            assert!(heard.ping && !heard.pong);
        }
    }

    #[test]
    fn the_servers_error_ends_the_run() {
        let error =
            parse(b"-ERR 'Slow Consumer'\r\n", &mut Heard::default(), |_, _| {}).unwrap_err();
        assert!(error.to_string().contains("Slow Consumer"));
    }
}
