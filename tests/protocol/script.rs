//! A stand-in for the broker on loopback, which a test scripts frame by frame.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::wire::codec::Reader;
use ringcast::wire::record::Record;
use ringcast::wire::*;
use ringcast::{Connection, DestinationKind, Message};

pub const PATIENCE: Duration = Duration::from_secs(20);

pub struct Script {
    stream: TcpStream,
    payload: Vec<u8>,
}

/// Runs `broker` and `client` against each other, from the handshake on.
pub fn converse(broker: impl FnOnce(&mut Script) + Send, client: impl FnOnce(&Connection)) {
    serve(broker, |url| client(&Connection::connect(url).unwrap()));
}

/// As [`converse`], for a client that makes its own connection to the URL that it is given.
pub fn serve(broker: impl FnOnce(&mut Script) + Send, client: impl FnOnce(String)) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut script = Script::accept(&listener);
            script.greet(VERSION);
            broker(&mut script);
            script.expect(|frame| matches!(frame, ClientFrame::Close(_)).then_some(()));
            script.send(BrokerFrame::Close(Refusal::new(ErrorCode::CLOSED, "")));
        });
        client(url);
    });
}

impl Script {
    pub fn accept(listener: &TcpListener) -> Self {
        let (stream, _) = listener.accept().unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, payload: Vec::new() }
    }

    /// Answers the HELLO with a WELCOME of this `version`.
    pub fn greet(&mut self, version: u16) {
        assert!(matches!(self.next(), ClientFrame::Hello(_)));
        self.send(BrokerFrame::Welcome(Welcome {
            version,
            features: 0,
            server_name: "script".into(),
            session_token: Vec::new(),
            window_bytes: 1 << 20,
            max_body_bytes: 1000,
            heartbeat_interval_ms: 0,
            timeout_ms: 0,
            confirmation: Confirmation::Never,
            connection_id: 7,
            publisher_mark: 8,
            reconnect_timeout_ms: 0,
        }));
    }

    pub fn send(&mut self, frame: BrokerFrame<'_>) {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.stream.write_all(&bytes).unwrap();
    }

    pub fn next(&mut self) -> ClientFrame<'_> {
        let mut header = [0; 4];
        self.stream.read_exact(&mut header).unwrap();
        self.payload.resize(u32::from_le_bytes(header) as usize & 0xff_ffff, 0);
        self.stream.read_exact(&mut self.payload).unwrap();
        ClientFrame::read(header[3], &self.payload).unwrap()
    }

    /// Skips frames until `pick` takes one.
    pub fn expect<T>(&mut self, mut pick: impl FnMut(ClientFrame<'_>) -> Option<T>) -> T {
        loop {
            if let Some(picked) = pick(self.next()) {
                return picked;
            }
        }
    }

    /// Lets `check` see the next SUBSCRIBE, grants it, and returns its consumer.
    pub fn grant(&mut self, window_bytes: u32, check: impl Fn(Subscribe<'_>)) -> u32 {
        let (request, consumer) = self.expect(|frame| {
            let ClientFrame::Subscribe(subscribe) = frame else { return None };
            check(subscribe);
            Some((subscribe.request, subscribe.consumer))
        });
        self.send(BrokerFrame::Subscribed { request, prefetch: 100, window_bytes });
        consumer
    }

    /// The message of the next PUBLISH that has one, with its producer's number.
    pub fn published(&mut self) -> (u32, Message<'static>) {
        self.expect(|frame| {
            let ClientFrame::Publish(publish) = frame else { return None };
            let mut records = Reader::new(publish.records);
            loop {
                if let Record::Message { bytes, .. } = Record::read(&mut records).ok()? {
                    return Some((publish.producer, Message::decode(bytes).unwrap().into_owned()));
                }
            }
        })
    }

    pub fn deliver(&mut self, consumer: u32, message: &Message<'_>) {
        let (mut records, bytes) = (Vec::new(), message.envelope(Stamp::default()).to_vec());
        Record::Name { alias: 0, kind: DestinationKind::Queue, name: "q" }.write(&mut records);
        Record::Message { alias: 0, bytes: &bytes }.write(&mut records);
        self.send(BrokerFrame::Deliver { consumer, records: &records });
    }
}
