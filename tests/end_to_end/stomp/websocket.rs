//! STOMP inside WebSocket messages, and the origins that may open one.

use std::net::TcpStream;

use tungstenite::client::IntoClientRequest;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

use super::client::{address, frame, socket};
use super::setup;
use crate::support::{Broker, assert_contains};

/// The error is the HTTP status.
fn open(broker: &Broker, host: &str, origin: Option<&str>) -> Result<WebSocket<TcpStream>, u16> {
    let mut request = format!("ws://{host}/any").into_client_request().unwrap();
    let headers = request.headers_mut();
    headers.insert("sec-websocket-protocol", "v10.stomp, v12.stomp".parse().unwrap());
    if let Some(origin) = origin {
        headers.insert("origin", origin.parse().unwrap());
    }
    match tungstenite::client(request, socket(broker)) {
        Ok((socket, response)) => {
            assert_eq!(response.headers()["sec-websocket-protocol"], "v12.stomp");
            Ok(socket)
        }
        Err(HandshakeError::Failure(Error::Http(response))) => Err(response.status().as_u16()),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn only_programs_and_the_allowed_origins_get_in() {
    let broker = setup().set("stomp_allowed_origins", "https://App.example:443/").start();
    let own = address(&broker).to_string();
    let status = |host: &str, origin| open(&broker, host, origin).err().unwrap_or(101);
    assert_eq!(status(&own, None), 101);
    assert_eq!(status(&own, Some("https://app.example")), 101);
    let own_origin = format!("http://{own}");
    assert_eq!(status(&own, Some(&own_origin)), 101);
    for other in ["http://app.example", "https://app.example.org", "null", "http://127.0.0.1:1"] {
        assert_eq!(status(&own, Some(other)), 403, "{other}");
    }
    assert_eq!(status("rebound.example:1", Some("http://rebound.example:1")), 403);
}

#[test]
fn frames_may_be_cut_anyhow_and_each_comes_back_as_one_message() {
    let broker = setup().start();
    let mut socket = open(&broker, "localhost", None).unwrap();
    let long = "x".repeat(300_000);
    let stream = [
        frame("CONNECT|accept-version:1.2", ""),
        frame("SUBSCRIBE|id:s|destination:/queue/q", ""),
        frame("SEND|destination:/queue/q", &long),
        frame("SEND|destination:/queue/q", b"\xff"),
    ];
    let stream = stream.concat();
    for piece in [&stream[..5], &stream[5..100], &stream[100..]] {
        socket.send(Message::binary(piece.to_vec())).unwrap();
    }
    assert!(matches!(socket.read().unwrap(), Message::Text(it) if it.starts_with("CONNECTED\n")));
    assert!(matches!(socket.read().unwrap(), Message::Text(it) if it.ends_with(&(long + "\0"))));
    assert!(matches!(socket.read().unwrap(), Message::Binary(it) if it.ends_with(b"\n\n\xff\0")));
    socket.send(Message::Ping("p".into())).unwrap();
    assert_eq!(socket.read().unwrap(), Message::Pong("p".into()));
    socket.close(None).unwrap();
    assert!(socket.read().unwrap().is_close());
    broker.await_count("consumers", 0);
}

#[test]
fn a_strangers_long_message_gets_an_error_and_a_close() {
    let broker = setup().start();
    let mut socket = open(&broker, "localhost", None).unwrap();
    socket.send(Message::text("x".repeat(10_000))).unwrap();
    assert_contains(socket.read().unwrap(), "code:frame_too_large");
    assert!(socket.read().unwrap().is_close());
}
