//! A client of STOMP 1.2 that does the least it can for each message. Messages are not persistent.
//! A queue's are acknowledged one by one, and a topic's not at all.

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Result, bail};
use ringcast::load::{Publisher, Route, Subscriber, Transport};
use ringcast::stomp::codec::{self, Decoder, Frame, Rules, Version, Writer};

use crate::socket::Socket;

const RULES: Rules = Rules {
    version: Version::V1_2,
    max_head_bytes: codec::MAX_HEAD_BYTES,
    max_body_bytes: codec::MAX_BODY_BYTES,
};
/// Artemis measures a window in bytes, and this allows for what it adds to a body.
const OVERHEAD_BYTES: usize = 512;

pub struct Stomp {
    pub server: SocketAddr,
    pub prefetch: u32,
    pub body_bytes: usize,
}

pub struct Client {
    socket: Socket,
    destinations: Vec<String>,
    acks: Vec<u8>,
}

impl Stomp {
    fn connect(&self, destinations: Vec<String>) -> Result<Client> {
        let socket = Socket::connect(self.server)?;
        let mut client = Client { socket, destinations, acks: Vec::new() };
        client.ask("CONNECT\naccept-version:1.2\nhost:broker\n\n\0")?;
        Ok(client)
    }
}

impl Client {
    /// Sends a frame, and waits for the one that answers it.
    fn ask(&mut self, frame: &str) -> Result<()> {
        self.socket.output.extend_from_slice(frame.as_bytes());
        self.socket.flush()?;
        let mut is_answered = false;
        while !is_answered {
            self.socket.wait(|input| parse(input, |_| is_answered = true))?;
        }
        Ok(())
    }
}

impl Transport for Stomp {
    type Publisher = Client;
    type Subscriber = Client;

    fn publisher(&mut self, route: &Route) -> Result<Client> {
        self.connect(route.names().map(|name| destination(route, &name)).collect())
    }

    fn subscriber(&mut self, route: &Route) -> Result<Client> {
        let (destination, prefetch) = (destination(route, &route.pattern()), self.prefetch);
        let mode = if route.is_queue() { "client-individual" } else { "auto" };
        // Without acks Artemis stops for good at the end of a window, so -1 gives it none.
        let window_bytes = i64::from(prefetch) * (self.body_bytes + OVERHEAD_BYTES) as i64;
        let window = if route.is_queue() { window_bytes } else { -1 };
        let mut client = self.connect(Vec::new())?;
        client.ask(&format!(
            "SUBSCRIBE\nid:1\ndestination:{destination}\nack:{mode}\nreceipt:1\n\
            prefetch-count:{prefetch}\nconsumer-window-size:{window}\n\n\0"
        ))?;
        Ok(client)
    }
}

impl Publisher for Client {
    #[inline]
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()> {
        let mut frame = Writer::start(&mut self.socket.output, "SEND", RULES.version);
        frame.plain("destination", &self.destinations[topic]);
        frame.finish(Some(body));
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
        let acks = &mut self.acks;
        self.socket.poll(|input| {
            parse(input, |message| {
                on_body(message.body);
                if let Some(id) = message.header("ack") {
                    let mut frame = Writer::start(acks, "ACK", RULES.version);
                    frame.header("id", id);
                    frame.finish(None);
                }
            })
        })?;
        self.socket.output.append(acks);
        self.socket.flush()
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [self.socket.as_fd()].into_iter()
    }
}

fn destination(route: &Route, name: &str) -> String {
    format!("/{}/{name}", if route.is_queue() { "queue" } else { "topic" })
}

/// Takes the whole frames from the start of `input`, and returns their length.
fn parse(input: &[u8], mut on_frame: impl FnMut(&Frame<'_>)) -> Result<usize> {
    let mut used = 0;
    loop {
        used += codec::heartbeats(&input[used..]);
        let Some(frame) = Decoder::default().read(&input[used..], RULES)? else { return Ok(used) };
        if frame.command == "ERROR" {
            bail!("the server said {}", frame.header("message").unwrap_or_default());
        }
        on_frame(&frame);
        used += frame.length;
    }
}
