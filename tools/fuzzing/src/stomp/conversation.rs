//! A STOMP session in front of a real broker. The input is the client's stream, then any messages
//! that a native client has put on the queue `a`.

use std::net::Ipv4Addr;
use std::time::Duration;

use ringcast::stomp::Session;
use ringcast::stomp::codec::Version;
use ringcast::{DestinationKind, ErrorCode};

use super::codec::{Frame, decode, lenient};
use crate::broker::Broker;
use crate::input::{parts, pieces};

/// What belongs to one delivery, and not to its message.
const OF_DELIVERY: [&str; 9] = [
    "destination",
    "message-id",
    "timestamp",
    "subscription",
    "ack",
    "redelivered",
    "delivery-count",
    "messages-missed",
    "last-value",
];

pub fn check(input: &[u8], greeting: Option<Version>, piece_bytes: u8) {
    let (parts, mut broker) = (parts(input), Broker::new());
    let native = broker.connect();
    parts[1..].iter().for_each(|it| broker.publish(native, DestinationKind::Queue, "a", it));
    let (frames, version) = converse(&mut broker, greeting, pieces(parts[0], piece_bytes));

    // Times would have to pass, and what only a native client or the broker can say is refused.
    let is_plain = |frame: &&Frame| {
        let mut names = frame.headers.iter().map(|(name, _)| name.as_str());
        frame.command == "MESSAGE"
            && frame.header("destination") == Some("/queue/a")
            && !names.any(|name| matches!(name, "expires" | "delivery-time" | "body-error"))
    };
    if let Some(message) = frames.iter().find(is_plain)
        && (parts.len(), version) == (1, Version::V1_2)
    {
        check_forwarding(&mut broker, message);
    }
}

/// A MESSAGE that is sent on with its headers and body makes the same message.
fn check_forwarding(broker: &mut Broker, message: &Frame) {
    let essence = |frame: &Frame| {
        let mut frame = Frame { command: "SEND".into(), ..frame.clone() };
        frame.headers.retain(|(name, _)| !OF_DELIVERY.contains(&name.as_str()));
        frame
    };
    // The input cannot have left anything under a name that it cannot know.
    let queue = format!("/queue/forwarded.{}", broker.clients[0].connection_id);
    let mut send = essence(message);
    send.headers.push(("destination".into(), queue.clone()));
    let subscribe = format!("SUBSCRIBE\nid:0\ndestination:{queue}\n\n\0");
    let stream = [subscribe.as_bytes(), &send.written()];
    let (frames, _) = converse(broker, Some(Version::V1_2), stream);
    assert_eq!(Vec::from_iter(frames[1..].iter().map(essence)), [essence(message)]);
}

/// All that a client is sent, which must be valid STOMP, and in what version.
fn converse<'a>(
    broker: &mut Broker,
    greeting: Option<Version>,
    stream: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<Frame>, Version) {
    let peer = (Ipv4Addr::LOCALHOST, 1).into();
    let session = Session::new(peer, Duration::from_secs(3), broker.now);
    let mut link = Link { session, client: broker.accept(), output: Vec::new() };
    if let Some(version) = greeting {
        link.feed(broker, format!("CONNECT\naccept-version:{}\n\n\0", version.name()).as_bytes());
    }
    stream.into_iter().for_each(|piece| link.feed(broker, piece));
    link.session.end_input(None);
    let has_ended = |_| {
        link.feed(broker, &[]);
        link.session.is_over() || {
            broker.wait(Duration::from_secs(20));
            link.session.tick(broker.now);
            false
        }
    };
    assert!((0..5).any(has_ended), "the session outlives its client");

    let refusal = broker.clients[link.client].closed_for.as_ref();
    let blames_translation = refusal.is_some_and(|refusal| {
        [ErrorCode::MALFORMED_FRAME, ErrorCode::PROTOCOL_VIOLATION].contains(&refusal.code())
    });
    assert!(!blames_translation, "the session has broken the native protocol: {refusal:?}");
    broker.hang_up(link.client);

    let version = link.session.to_client.version;
    let (frames, left_over) = decode([&*link.output], lenient(version));
    assert_eq!(left_over, Some(0), "not STOMP: {}", link.output.escape_ascii());
    for (index, frame) in frames.iter().enumerate() {
        let is_in_place = match &*frame.command {
            "CONNECTED" => index == 0,
            "MESSAGE" | "RECEIPT" => index > 0,
            command => command == "ERROR" && index + 1 == frames.len(),
        };
        assert!(is_in_place, "frame {index} is {frame:?}");
    }
    (frames, version)
}

struct Link {
    session: Session,
    client: usize,
    output: Vec<u8>,
}

impl Link {
    /// Moves bytes as a connection's task does, until none move.
    fn feed(&mut self, broker: &mut Broker, piece: &[u8]) {
        let session = &mut self.session;
        session.from_client.back().extend_from_slice(piece);
        loop {
            let replies = &mut broker.clients[self.client].output;
            let mut has_moved = session.takes_replies() && !replies.is_empty();
            if has_moved {
                session.from_broker.back().append(replies);
            }
            has_moved |= session.advance(broker.now) || !session.to_client.bytes.is_empty();
            self.output.extend_from_slice(std::mem::take(&mut session.to_client.bytes).waiting());
            if !session.to_broker.is_empty() {
                broker.receive(self.client, &std::mem::take(&mut session.to_broker));
                broker.wait(Duration::ZERO);
            } else if !has_moved {
                return;
            }
        }
    }
}
