//! Three connections send frames to a real broker. Afterwards it must still serve a newcomer, and
//! start again on what it has stored.
//!
//! A step's first byte has the connection in its low two bits, and the action above them.

use std::time::Duration;

use ringcast::DestinationKind::{self, Queue, Topic};
use ringcast::Message;
use ringcast::destination::temporary_prefix;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::wire::codec::Put;
use ringcast::wire::{AckRanges, ClientFrame, Consumed, Subscribe, framing};

use crate::broker::Broker;
use crate::input::{join, padded, prefixed, steps};
use crate::repository;

/// A frame's type and payload.
const FRAME: u8 = 0;
/// The same, and the broker takes no turn before the next step.
const HASTY_FRAME: u8 = 1;
/// A name of one byte, and a message.
const TO_QUEUE: u8 = 2;
const TO_TOPIC: u8 = 3;
const WAIT: u8 = 4;
const RECONNECT: u8 = 5;
/// The connection's next frame is its first.
const RECONNECT_SILENTLY: u8 = 6;

pub fn check(input: &[u8]) {
    let mut broker = Broker::new();
    let mut clients = [broker.connect(), broker.connect(), broker.connect()];
    broker.wait(Duration::ZERO);
    for (first, rest) in steps(input) {
        let (client, action) = (&mut clients[usize::from(first % 4) % 3], first / 4 % 8);
        let mut time = Duration::ZERO;
        match (action, rest) {
            (FRAME | HASTY_FRAME, [frame_type, payload @ ..]) => {
                let bytes = frame(*frame_type, payload, broker.clients[*client].connection_id);
                broker.receive(*client, &bytes);
            }
            (TO_QUEUE | TO_TOPIC, [name, message @ ..]) => {
                let kind = if action == TO_QUEUE { Queue } else { Topic };
                broker.publish(*client, kind, &char::from(*name).to_string(), message);
            }
            (WAIT, _) => time = Duration::from_millis(u16::from_le_bytes(padded(rest)).into()),
            (RECONNECT | RECONNECT_SILENTLY, _) => {
                broker.hang_up(*client);
                *client = if action == RECONNECT { broker.connect() } else { broker.accept() };
            }
            _ => {}
        }
        if action != HASTY_FRAME {
            broker.wait(time);
        }
    }
    (0..broker.clients.len()).for_each(|client| broker.hang_up(client));
    broker.wait(Duration::ZERO);
    serve_newcomer(&mut broker);
    broker.restart();
}

/// A temporary name holds its connection's random id, for which the input has zeros.
fn frame(frame_type: u8, payload: &[u8], connection_id: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let start = framing::start(&mut bytes, frame_type);
    bytes.put(payload);
    framing::finish(&mut bytes, start);
    if let Some(offset) = memchr::memmem::find(&bytes, temporary_prefix(0).as_bytes()) {
        let prefix = temporary_prefix(connection_id);
        bytes[offset..][..prefix.len()].copy_from_slice(prefix.as_bytes());
    }
    bytes
}

fn serve_newcomer(broker: &mut Broker) {
    let client = broker.connect();
    broker.wait(Duration::ZERO);
    // The input cannot have left anything under a name that it cannot know.
    let name = format!("newcomer.{}", broker.clients[client].connection_id);
    broker.publish(client, Queue, &name, &Message::text("hi").envelope(Stamp::default()).to_vec());
    broker.request(client, ClientFrame::Subscribe(Subscribe::new(Queue, &name)));
    broker.wait(Duration::ZERO);
    broker.request(client, CREDIT);
    broker.wait(Duration::ZERO);
    assert_eq!(broker.clients[client].delivered, [b"hi"], "a newcomer is not served");
}

const CREDIT: ClientFrame = ClientFrame::Credit { consumer: 0, messages: 100, bytes: 1 << 16 };

fn step(client: u8, frame: ClientFrame<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame.write(&mut bytes);
    prefixed(client + 4 * FRAME, &bytes[3..])
}

/// Messages pass from one connection to another, which then does `ending`.
fn exchange(subscribe: Subscribe<'_>, name: u8, ending: ClientFrame<'_>) -> Vec<u8> {
    let action = if subscribe.kind == Queue { TO_QUEUE } else { TO_TOPIC };
    let send = |message: &Vec<u8>| prefixed(4 * action, prefixed(name, message));
    let mut steps = vec![step(1, ClientFrame::Subscribe(subscribe)), step(1, CREDIT)];
    steps.extend(repository::messages().iter().take(4).map(send));
    steps.extend([step(1, ending), vec![4 * WAIT, 30], vec![1 + 4 * RECONNECT]]);
    join(&steps)
}

pub fn seeds(vectors: &[(String, Vec<u8>)]) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (name, bytes) in vectors {
        if bytes.len() >= 4 && ClientFrame::read(bytes[3], &bytes[4..]).is_ok() {
            let before = if name.starts_with("hello") { RECONNECT_SILENTLY } else { WAIT };
            seeds.push(join(&[vec![4 * before], prefixed(4 * FRAME, &bytes[3..])]));
        }
    }
    let plain = |kind: DestinationKind, name| Subscribe::new(kind, name);
    let (consumer, request, ranges) = (0, 1, AckRanges(&[0, 2]));
    let commit = ClientFrame::Commit { request, transaction: 1, consumed: Consumed(&[0, 2]) };
    let to_tcp = ClientFrame::MoveToTcp { consumer, channel: 0, sequence: 0 };
    let durable = Subscribe { name: "s", is_shared: true, ..plain(Topic, ">") };
    let listener = Subscribe { accepts_multicast: true, no_acknowledge: true, ..plain(Topic, "b") };
    let viewer = Subscribe { wants_snapshot: true, ..plain(Topic, "c") };
    let choosy = Subscribe { selector: "size > 1", ..plain(Queue, "d") };
    let name = &(temporary_prefix(0) + "a");
    seeds.extend([
        exchange(plain(Queue, "a"), b'a', ClientFrame::Ack { consumer, ranges }),
        exchange(plain(Queue, "b"), b'b', commit.clone()),
        exchange(plain(Queue, "c"), b'c', ClientFrame::Reject { consumer, ranges }),
        exchange(choosy, b'd', ClientFrame::Recover { consumer, read: 1 }),
        exchange(durable, b'f', commit),
        exchange(listener, b'b', to_tcp),
        exchange(viewer, b'c', ClientFrame::Snapshot { consumer }),
        join(&[
            step(0, ClientFrame::CreateTemporary { request, kind: Queue, name }),
            step(0, ClientFrame::Subscribe(plain(Queue, name))),
            step(0, ClientFrame::DeleteTemporary { request, kind: Queue, name }),
        ]),
    ]);
    seeds
}
