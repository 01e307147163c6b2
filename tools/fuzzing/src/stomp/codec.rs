//! STOMP's frames, and WebSocket around them: a stream has one outcome however it is cut.

use ringcast::stomp::codec::{Decoder, Rules, Version, Writer, heartbeats};
use ringcast::stomp::websocket::{Unwrapped, WebSocket, Wire};

use crate::input::pieces;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub command: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Frame {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|(_, value)| value.as_str())
    }

    /// Only 1.2 can write every header.
    pub fn written(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut writer = Writer::start(&mut bytes, &self.command, Version::V1_2);
        self.headers.iter().for_each(|(name, value)| writer.header(name, value));
        writer.finish(None);
        bytes.splice(bytes.len() - 1.., self.body.iter().copied().chain([0]));
        bytes
    }
}

/// The frames of a stream, and how many bytes are left over unless an error has ended it.
pub fn decode<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    rules: Rules,
) -> (Vec<Frame>, Option<usize>) {
    let (mut decoder, mut frames, mut waiting) = (Decoder::default(), Vec::new(), Vec::new());
    for piece in pieces {
        waiting.extend_from_slice(piece);
        loop {
            waiting.drain(..heartbeats(&waiting));
            let frame = match decoder.read(&waiting, rules) {
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(_) => return (frames, None),
            };
            let headers = frame.headers.iter().map(|(a, b)| (a.to_string(), b.to_string()));
            let (command, body, length) = (frame.command.into(), frame.body.into(), frame.length);
            frames.push(Frame { command, headers: headers.collect(), body });
            drop(frame);
            waiting.drain(..length);
        }
        assert!(waiting.len() <= rules.max_head_bytes + rules.max_body_bytes);
    }
    (frames, Some(waiting.len()))
}

pub fn lenient(version: Version) -> Rules {
    Rules { version, max_head_bytes: 1 << 20, max_body_bytes: 64 << 20 }
}

pub fn check_frames(stream: &[u8], version: Version, piece_bytes: u8) {
    let rules = Rules { version, max_head_bytes: 600, max_body_bytes: 200 };
    let whole = decode([stream], rules);
    assert_eq!(decode(pieces(stream, piece_bytes), rules), whole, "the cuts change the frames");
    // The two greetings have no escapes.
    for frame in whole.0.into_iter().filter(|it| !matches!(&*it.command, "CONNECT" | "STOMP")) {
        assert_eq!(decode([&*frame.written()], lenient(Version::V1_2)), (vec![frame], Some(0)));
    }
}

pub fn check_websocket(stream: &[u8], piece_bytes: u8) {
    assert_eq!(unwrap(pieces(stream, piece_bytes)), unwrap([stream]), "the cuts change the bytes");
}

/// What a session would be given, if the request is accepted.
fn unwrap<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
    let (mut wire, mut socket, mut out) = (Wire::default(), None, Wire::default().received);
    'stream: for piece in pieces {
        wire.received.back().extend_from_slice(piece);
        if socket.is_none() {
            socket = WebSocket::accept(&mut wire, &[]).ok()?;
        }
        while let Some(socket) = &mut socket {
            match socket.unwrap(&mut wire, Rules::STRANGER, &mut out) {
                Ok(Unwrapped::Something) => {}
                Ok(Unwrapped::Nothing) => break,
                Ok(Unwrapped::Closed) | Err(_) => break 'stream,
            }
        }
    }
    socket.map(|_| out.waiting().to_vec())
}
