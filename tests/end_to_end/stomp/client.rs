//! A STOMP client that shares no code with the broker, and leaves headers as they are on the wire.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::support::{Broker, PATIENCE, assert_contains};

pub fn address(broker: &Broker) -> SocketAddr {
    let line = broker.process.await_line("STOMP on stomp://");
    line.split_once("stomp://").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

pub fn socket(broker: &Broker) -> TcpStream {
    let stream = TcpStream::connect(address(broker)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// `head` has `|` between the command and each header.
pub fn frame(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [head.replace('|', "\n").as_bytes(), b"\n\n", body.as_ref(), b"\0"].concat()
}

#[derive(Debug)]
pub struct Frame {
    pub command: String,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Frame {
    pub fn find(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_else(|| panic!("no {name} in {:?}", self.headers))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// `headers` has `|` between them.
    #[track_caller]
    pub fn assert_has(&self, headers: &str) {
        for header in headers.split('|') {
            assert!(
                self.headers.iter().any(|it| it == header),
                "no {header} in {:?}",
                self.headers
            );
        }
    }
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn open(broker: &Broker) -> Self {
        Self(BufReader::new(socket(broker)))
    }

    #[track_caller]
    pub fn connect(broker: &Broker) -> Self {
        Self::connect_with(broker, "accept-version:1.2")
    }

    #[track_caller]
    pub fn connect_with(broker: &Broker, headers: &str) -> Self {
        let mut client = Self::open(broker);
        client.say(&format!("CONNECT|{headers}"));
        client.expect("CONNECTED");
        client
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn say(&mut self, head: &str) {
        self.write(frame(head, ""));
    }

    pub fn send(&mut self, headers: &str, body: impl AsRef<[u8]>) {
        self.write(frame(&format!("SEND|{headers}"), body));
    }

    /// Says it with a receipt, which must be the next frame to come.
    #[track_caller]
    pub fn ask(&mut self, head: &str) {
        self.say(&format!("{head}|receipt:asked"));
        self.expect("RECEIPT").assert_has("receipt-id:asked");
    }

    /// `None` at the end of the stream.
    #[track_caller]
    pub fn next(&mut self) -> Option<Frame> {
        let mut lines = self.0.by_ref().lines().map(Result::unwrap).skip_while(String::is_empty);
        let command = lines.next()?;
        let headers = lines.take_while(|line| !line.is_empty()).collect();
        let mut frame = Frame { command, headers, body: Vec::new() };
        frame.body = vec![0; frame.find("content-length").map_or(0, |it| it.parse().unwrap()) + 1];
        self.0.read_exact(&mut frame.body).unwrap();
        assert_eq!(frame.body.pop(), Some(0));
        Some(frame)
    }

    #[track_caller]
    pub fn expect(&mut self, command: &str) -> Frame {
        let frame = self.next().expect("the broker has closed the connection");
        assert_eq!(frame.command, command, "{:?}", frame.headers);
        frame
    }

    #[track_caller]
    pub fn message(&mut self, text: &str) -> Frame {
        let frame = self.expect("MESSAGE");
        assert_eq!(frame.text(), text);
        frame
    }

    /// An ERROR frame must come, and then the end.
    #[track_caller]
    pub fn error(mut self, code: &str, cause: &str) -> Frame {
        let frame = self.expect("ERROR");
        assert_contains(frame.text(), cause);
        assert_eq!(frame.get("code"), code, "{}", frame.text());
        assert!(self.next().is_none());
        frame
    }

    /// Sends each of `bodies`, and returns once the broker has them.
    #[track_caller]
    pub fn fill(broker: &Broker, headers: &str, bodies: &[&str]) {
        let mut client = Self::connect(broker);
        bodies.iter().for_each(|body| client.send(headers, body));
        client.ask("DISCONNECT");
    }
}
