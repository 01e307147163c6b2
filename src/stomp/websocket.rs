//! WebSocket around a session's bytes: the opening request with its origin, and then messages. It
//! does no I/O.

use std::io::{self, ErrorKind, Read, Write};
use std::net::IpAddr;

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::server::{Request, create_response, write_response};
use tungstenite::http::HeaderValue;
use tungstenite::http::header::{HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Bytes, Error, Message, Utf8Bytes};

use super::buffer::Buffer;
use super::codec::Rules;
use crate::textual::quoted;
use crate::wire::refusals::malformed;
use crate::wire::{ErrorCode, Refusal};

/// A browser sends every cookie of the host along.
pub const MAX_REQUEST_BYTES: usize = 8192;
const READ_BYTES: usize = 4096;
/// Of a client's ping or pong: its type, its length and its mask.
const CONTROL_HEADER_BYTES: usize = 6;
const SUBPROTOCOLS: [&str; 3] = ["v12.stomp", "v11.stomp", "v10.stomp"];

/// The bytes on the socket's side.
#[derive(Debug, Default)]
pub struct Wire {
    pub received: Buffer,
    pub unsent: Buffer,
}

#[derive(Debug)]
pub struct WebSocket {
    context: WebSocketContext,
    unfinished_bytes: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unwrapped {
    Something,
    Nothing,
    Closed,
}

impl WebSocket {
    /// Answers the opening request, once all of it has come.
    pub fn accept(wire: &mut Wire, origins: &[String]) -> Result<Option<Self>, Refusal> {
        Self::answer(wire, origins).map_err(|(status, reason)| {
            let head = "Connection: close\r\nContent-Type: text/plain\r\nContent-Length";
            let answer = format!("HTTP/1.1 {status}\r\n{head}: {}\r\n\r\n{reason}", reason.len());
            wire.unsent.back().extend_from_slice(answer.as_bytes());
            Refusal::new(ErrorCode::BAD_HANDSHAKE, reason)
        })
    }

    fn answer(wire: &mut Wire, origins: &[String]) -> Result<Option<Self>, (&'static str, String)> {
        let bad = |error| ("400 Bad Request", format!("this port is for STOMP only: {error}"));
        let head = &wire.received.waiting()[..wire.received.len().min(MAX_REQUEST_BYTES)];
        let Some((length, request)) = Request::try_parse(head).map_err(bad)? else {
            if head.len() < MAX_REQUEST_BYTES {
                return Ok(None);
            }
            let reason = format!("the request is over the limit of {MAX_REQUEST_BYTES} bytes");
            return Err(("431 Request Header Fields Too Large", reason));
        };
        wire.received.take(length);
        let mut response = create_response(&request).map_err(bad)?;
        let all =
            |name| request.headers().get_all(name).iter().map(|it| it.to_str().unwrap_or("?"));
        let host = all(HOST).next().unwrap_or_default();
        if let Some(origin) = all(ORIGIN).find(|origin| !is_allowed(origin, host, origins)) {
            let reason = format!("the origin {} is not in stomp_allowed_origins", quoted(origin));
            return Err(("403 Forbidden", reason));
        }
        let offers = || all(SEC_WEBSOCKET_PROTOCOL).flat_map(|list| list.split(',')).map(str::trim);
        if let Some(name) = SUBPROTOCOLS.into_iter().find(|&name| offers().any(|it| it == name)) {
            response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(name));
        }
        write_response(wire.unsent.back(), &response).map_err(bad)?;
        let config = WebSocketConfig::default().read_buffer_size(READ_BYTES).write_buffer_size(0);
        let context = WebSocketContext::new(Role::Server, Some(config));
        Ok(Some(Self { context, unfinished_bytes: 0 }))
    }

    /// About what it holds of a message that has not come whole.
    pub fn unfinished_bytes(&self) -> usize {
        self.unfinished_bytes
    }

    /// Appends the next message to `out`. It may hold any part of any number of STOMP frames.
    pub fn unwrap(
        &mut self,
        wire: &mut Wire,
        rules: Rules,
        out: &mut Buffer,
    ) -> Result<Unwrapped, Refusal> {
        let limit = Some(rules.max_head_bytes + rules.max_body_bytes + 1);
        self.context
            .set_config(|config| (config.max_message_size, config.max_frame_size) = (limit, limit));
        let unread_bytes = wire.received.len();
        let read = self.context.read(wire);
        let bytes = self.unfinished_bytes + unread_bytes - wire.received.len();
        self.unfinished_bytes = match &read {
            Ok(Message::Text(_) | Message::Binary(_)) => 0,
            // These may come between the fragments of a message.
            Ok(control) => bytes.saturating_sub(control.len() + CONTROL_HEADER_BYTES),
            Err(_) => bytes,
        };
        match read {
            Ok(Message::Text(text)) => out.back().extend_from_slice(text.as_bytes()),
            Ok(Message::Binary(bytes)) => out.back().extend_from_slice(&bytes),
            Ok(Message::Close(_)) | Err(Error::ConnectionClosed | Error::AlreadyClosed) => {
                return Ok(Unwrapped::Closed);
            }
            Ok(_) => {}
            Err(Error::Io(_)) => return Ok(Unwrapped::Nothing),
            Err(error @ Error::Capacity(_)) => {
                return Err(Refusal::new(
                    ErrorCode::FRAME_TOO_LARGE,
                    format!("WebSocket: {error}"),
                ));
            }
            // This error's own text repeats the message.
            Err(Error::Utf8(_)) => return Err(malformed("a WebSocket text message is not UTF-8")),
            Err(error) => return Err(malformed(error)),
        }
        Ok(Unwrapped::Something)
    }

    /// Sends one STOMP frame as one message, which is text wherever it can be.
    pub fn wrap(&mut self, wire: &mut Wire, frame: &[u8]) {
        let bytes = Bytes::copy_from_slice(frame);
        let message =
            Utf8Bytes::try_from(bytes.clone()).map_or(Message::Binary(bytes), Message::Text);
        // It fails only once the client has closed.
        let _ = self.context.write(wire, message);
    }

    pub fn close(&mut self, wire: &mut Wire) {
        let _ = self.context.close(wire, None);
    }
}

/// Programs that are not browsers may give the address that they connect to as their origin. No
/// page has that origin, unless its author has pointed a name at this host, so only addresses pass.
fn is_allowed(origin: &str, host: &str, origins: &[String]) -> bool {
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name).trim_matches(['[', ']']);
    let is_address = name == "localhost" || name.parse::<IpAddr>().is_ok();
    (is_address && origin.strip_prefix("http://") == Some(host))
        || origins.iter().any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(origin))
}

impl Read for Wire {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.received.waiting().read(out)?;
        self.received.take(count);
        if count == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(count) }
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.back().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
