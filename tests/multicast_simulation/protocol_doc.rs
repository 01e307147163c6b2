//! Holds the test vectors in `docs/multicast-protocol.md` against the sender and the receiver.

use std::time::Instant;

use ringcast::Destination;
use ringcast::multicast::{Receiver, Sender, SenderSettings, StreamEvent, StreamPosition};

use crate::world::{SENDER, SETTINGS, STREAM_ID, ms};

const DOC: &str = include_str!("../../docs/multicast-protocol.md");
const TOKEN: u64 = 0xa1a2_a3a4_a5a6_a7a8;

/// The bytes of the block marked `hex NAME`. A line's bytes end at two spaces; `2a*3` repeats.
fn vector(name: &str) -> Vec<u8> {
    let (_, block) = DOC.split_once(&format!("```hex {name}\n")).expect("the doc has the vector");
    let lines = block.lines().take_while(|&line| line != "```");
    let words = lines.flat_map(|line| line.split("  ").next().unwrap().split(' '));
    words
        .flat_map(|word| {
            let (byte, count) = word.split_once('*').unwrap_or((word, "1"));
            vec![u8::from_str_radix(byte, 16).unwrap(); count.parse().unwrap()]
        })
        .collect()
}

fn sent(sender: &mut Sender, now: Instant) -> Vec<u8> {
    let bytes = sender.poll_transmit(now).unwrap().bytes.to_vec();
    sender.transmitted(now);
    bytes
}

#[test]
fn the_sender_writes_the_vectors() {
    let now = Instant::now();
    let settings = SenderSettings { payload_bytes: 256, history_time: ms(100), ..SETTINGS };
    let mut sender = Sender::new(settings, STREAM_ID, now);
    sender.join(TOKEN, "the doc", now);
    let mut topic = sender.open_topic(Destination::topic("q.a").unwrap());
    sender.publish(&mut topic, b"hi");
    assert_eq!(sent(&mut sender, now), vector("data-0"));
    sender.publish(&mut topic, &[b'*'; 260]);
    sender.publish(&mut topic, b"bye");
    assert_eq!(sent(&mut sender, now), [vector("data-1"), vector("data-2")].concat());
    assert_eq!(sent(&mut sender, now + ms(1)), vector("heartbeat"));

    sender.handle_datagram(SENDER, &vector("nak"), now + ms(2));
    assert_eq!(sent(&mut sender, now + ms(2)), vector("data-1"));
    sent(&mut sender, now + ms(200));
    sender.handle_datagram(SENDER, &vector("nak"), now + ms(200));
    assert_eq!(sent(&mut sender, now + ms(200)), vector("gone"));
}

/// What a receiver makes of these vectors: its events, and its NAKs.
fn receive(names: &[&str]) -> (Vec<String>, Vec<Vec<u8>>) {
    let now = Instant::now();
    let mut receiver = Receiver::new(STREAM_ID, TOKEN, StreamPosition::default(), now);
    let (mut events, mut naks) = (Vec::new(), Vec::new());
    for name in names {
        receiver.handle_datagram(SENDER, &vector(name), now, &mut |event| {
            events.push(match event {
                StreamEvent::Name { alias, name } => format!("{alias} is {name}"),
                StreamEvent::Forget { alias } => format!("forget {alias}"),
                StreamEvent::Message { sequence, bytes, .. } => {
                    format!("{sequence}: {} bytes", bytes.len())
                }
                StreamEvent::Gap { first_sequence, messages } => {
                    format!("{first_sequence}: {messages} lost")
                }
            });
        });
        naks.extend(receiver.poll_nak(now).map(|(_, nak)| nak.to_vec()));
    }
    (events, naks)
}

#[test]
fn the_receiver_reads_the_vectors() {
    let (events, naks) = receive(&["data-0", "data-2", "heartbeat", "data-1"]);
    assert_eq!(events, ["0 is q.a", "0: 2 bytes", "1: 260 bytes", "2: 3 bytes"]);
    assert_eq!(naks, [vector("nak")]);
    let (events, _) = receive(&["data-0", "data-2", "heartbeat", "gone"]);
    assert_eq!(events, ["0 is q.a", "0: 2 bytes", "1: 1 lost", "2: 3 bytes"]);
}
