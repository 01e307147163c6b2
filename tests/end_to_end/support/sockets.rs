//! Stand-ins for a faulty client, a faulty link and a server that is not a broker.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use ringcast::wire::framing::HEADER_BYTES;
use ringcast::wire::{BrokerFrame, ClientFrame, Hello, VERSION};
use ringcast::{Connection, ErrorCode};
use socket2::{Domain, Socket, Type};

use super::{Broker, PATIENCE};

/// A client that writes whatever it is told to, and no heartbeats.
pub struct RawClient {
    pub stream: TcpStream,
    payload: Vec<u8>,
}

impl RawClient {
    pub fn connect(broker: &Broker) -> Self {
        let stream = TcpStream::connect(broker.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, payload: Vec::new() }
    }

    /// Connects and shakes hands.
    pub fn greeted(broker: &Broker) -> Self {
        let mut client = Self::connect(broker);
        client.send(Self::hello(VERSION));
        assert!(matches!(client.read(), BrokerFrame::Welcome(_)));
        client
    }

    pub fn hello(version: u16) -> ClientFrame<'static> {
        let hello = Hello { oldest_version: version, newest_version: version, ..Hello::default() };
        ClientFrame::Hello(hello)
    }

    pub fn encode(frame: ClientFrame<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        bytes
    }

    pub fn send(&mut self, frame: ClientFrame<'_>) {
        self.write(&Self::encode(frame));
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    pub fn read(&mut self) -> BrokerFrame<'_> {
        let mut header = [0; HEADER_BYTES];
        self.stream.read_exact(&mut header).unwrap();
        let [low, middle, high, frame_type] = header;
        self.payload.resize(u32::from_le_bytes([low, middle, high, 0]) as usize, 0);
        self.stream.read_exact(&mut self.payload).unwrap();
        BrokerFrame::read(frame_type, &self.payload).unwrap()
    }

    /// Reads up to the broker's CLOSE, which must end the stream, and returns its code.
    pub fn close_code(mut self) -> ErrorCode {
        loop {
            if let BrokerFrame::Close(refusal) = self.read() {
                assert_eq!(self.stream.read(&mut [0]).unwrap(), 0, "something follows CLOSE");
                return refusal.code();
            }
        }
    }
}

/// Lets `serve` handle one connection on loopback. Returns its URL.
pub fn mock_server(serve: impl FnOnce(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    thread::spawn(move || serve(listener.accept().unwrap().0));
    url
}

/// A link for one connection to a broker. Dropping it cuts the link, as if the client had died.
pub struct Relay {
    ends: Arc<OnceLock<[TcpStream; 2]>>,
    loses_replies: Arc<AtomicBool>,
}

impl Relay {
    pub fn connect(broker: &Broker) -> (Self, Connection) {
        Self::connect_slowly(broker, 64 * 1024, Duration::ZERO)
    }

    /// Each direction pauses after each piece of up to `piece_bytes`.
    pub fn connect_slowly(
        broker: &Broker,
        piece_bytes: usize,
        pause: Duration,
    ) -> (Self, Connection) {
        let relay = Self { ends: Arc::default(), loses_replies: Arc::default() };
        let loses_replies = relay.loses_replies.clone();
        let (ends, address) = (relay.ends.clone(), broker.address);
        let url = mock_server(move |client| {
            let [client, broker] =
                ends.get_or_init(|| [client, TcpStream::connect(address).unwrap()]);
            thread::scope(|scope| {
                scope.spawn(|| copy(client, broker, piece_bytes, pause, &AtomicBool::new(false)));
                copy(broker, client, piece_bytes, pause, &loses_replies);
            });
        });
        (relay, Connection::connect(url).unwrap())
    }

    /// From now on, nothing that the broker says reaches the client.
    pub fn lose_replies(&self) {
        self.loses_replies.store(true, Ordering::SeqCst);
    }
}

fn copy(
    mut from: &TcpStream,
    mut to: &TcpStream,
    piece_bytes: usize,
    pause: Duration,
    is_lost: &AtomicBool,
) {
    let mut piece = vec![0; piece_bytes];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut piece)
        && (is_lost.load(Ordering::SeqCst) || to.write_all(&piece[..length]).is_ok())
    {
        thread::sleep(pause);
    }
    let _ = to.shutdown(Shutdown::Write);
}

impl Drop for Relay {
    fn drop(&mut self) {
        for end in self.ends.get().into_iter().flatten() {
            let _ = end.shutdown(Shutdown::Both);
        }
    }
}

/// A loopback port that refuses connections for as long as its socket is kept, and its URL.
pub fn refusing_socket() -> (Socket, String) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let url = format!("tcp://{}", socket.local_addr().unwrap().as_socket().unwrap());
    (socket, url)
}
