//! A nats-server on loopback, and a client that shows just what is on the wire.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use rustix::process::Signal;
use serde_json::Value as Json;
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::support::{PATIENCE, Process, note_skip, wait_until};

pub struct Nats {
    program: PathBuf,
    process: Option<Process>,
    /// They keep the clients' port and the monitor's, also while the server is down.
    ports: [Socket; 2],
    folder: TempDir,
}

fn find_program() -> Option<PathBuf> {
    let path = env::var("PATH").unwrap_or_default() + ":/usr/sbin";
    let found = env::split_paths(&path).map(|it| it.join("nats-server")).find(|it| it.is_file());
    if found.is_none() {
        let is_required = env::var("RINGCAST_REQUIRE_SERVICES").is_ok_and(|it| it == "1");
        assert!(!is_required, "nats-server is not installed");
        note_skip("nats-server is not installed");
    }
    found
}

fn reserve_port() -> Socket {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_reuse_address(true).unwrap();
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
    socket
}

impl Nats {
    /// One that is yet to be started.
    pub fn down() -> Option<Self> {
        let (ports, folder) = ([reserve_port(), reserve_port()], TempDir::new().unwrap());
        Some(Self { program: find_program()?, process: None, ports, folder })
    }

    pub fn with(settings: &str) -> Option<Self> {
        let mut server = Self::down()?;
        server.start(settings);
        Some(server)
    }

    pub fn plain() -> Option<Self> {
        Self::with("")
    }

    pub fn start(&mut self, settings: &str) {
        let (file, [clients, monitor]) = (self.folder.path().join("nats.conf"), self.addresses());
        fs::write(&file, format!("listen: {clients}\nhttp: {monitor}\n{settings}\n")).unwrap();
        let process = Process::start(Command::new(&self.program).arg("-c").arg(file));
        process.await_line("Server is ready");
        self.process = Some(process);
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    fn addresses(&self) -> [SocketAddr; 2] {
        self.ports.each_ref().map(|it| it.local_addr().unwrap().as_socket().unwrap())
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.addresses()[0])
    }

    /// Waits until the brokers' transports have this many subscriptions in all.
    #[track_caller]
    pub fn await_imports(&self, expected: u64) {
        wait_until(&format!("the transports have {expected} subscriptions"), || {
            let mut stream = TcpStream::connect(self.addresses()[1]).unwrap();
            stream.write_all(b"GET /connz HTTP/1.0\r\n\r\n").unwrap();
            let answer = std::io::read_to_string(stream).unwrap();
            let page: Json =
                serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
            let connections = page["connections"].as_array().unwrap().iter();
            let brokers = connections.filter(|it| it["name"].to_string().contains("ringcast"));
            brokers.map(|it| it["subscriptions"].as_u64().unwrap()).sum::<u64>() == expected
        });
    }

    pub fn connect(&self) -> Client {
        let stream = TcpStream::connect(self.addresses()[0]).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut client = Client(BufReader::new(stream));
        client.write(b"CONNECT {\"verbose\":false,\"headers\":true,\"echo\":false}\r\n");
        client
    }

    /// A client that gets what others publish under `pattern`.
    pub fn listen(&self, pattern: &str) -> Client {
        let mut client = self.connect();
        client.write(format!("SUB {pattern} 1\r\nPING\r\n").as_bytes());
        while client.line() != "PONG" {}
        client
    }
}

pub struct Client(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Seen {
    pub subject: String,
    pub reply: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub payload: Vec<u8>,
}

impl Seen {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.payload).unwrap().trim_end()
    }
}

impl Client {
    fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    #[track_caller]
    fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.0.read_line(&mut line).expect("nothing came from NATS"), 0);
        line.trim_end().to_owned()
    }

    /// `subject` may have a blank and a reply subject after it.
    pub fn publish(&mut self, subject: &str, headers: &[(&str, &str)], payload: impl AsRef<[u8]>) {
        let payload = payload.as_ref();
        let head = if headers.is_empty() {
            format!("PUB {subject} {}\r\n", payload.len())
        } else {
            let lines = String::from_iter(headers.iter().map(|(a, b)| format!("{a}: {b}\r\n")));
            let block = format!("NATS/1.0\r\n{lines}\r\n");
            format!("HPUB {subject} {} {}\r\n{block}", block.len(), block.len() + payload.len())
        };
        self.write(&[head.as_bytes(), payload, b"\r\n"].concat());
    }

    pub fn publish_numbers(&mut self, subject: &str, numbers: std::ops::Range<u64>) {
        numbers.for_each(|number| self.publish(subject, &[], number.to_string()));
    }

    #[track_caller]
    pub fn receive(&mut self) -> Seen {
        let line = loop {
            match self.line() {
                line if line == "PING" => self.write(b"PONG\r\n"),
                line if line.starts_with("INFO") => {}
                line => break line,
            }
        };
        let mut words = Vec::from_iter(line.split_whitespace());
        let has_headers = words[0] == "HMSG";
        let mut length = || words.pop().unwrap().parse::<usize>().expect(&line);
        let (total, head) = (length(), if has_headers { length() } else { 0 });
        let mut bytes = vec![0; total + 2];
        self.0.read_exact(&mut bytes).unwrap();
        let pairs =
            str::from_utf8(&bytes[..head]).unwrap().lines().flat_map(|it| it.split_once(':'));
        Seen {
            subject: words[1].into(),
            reply: words.get(3).map(|&it| it.into()),
            headers: pairs.map(|(name, value)| (name.into(), value.trim().into())).collect(),
            payload: bytes[head..total].into(),
        }
    }

    #[track_caller]
    pub fn expect(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            assert_eq!(self.receive().text(), number.to_string());
        }
    }
}
