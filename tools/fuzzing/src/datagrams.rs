//! Multicast datagrams, into a receiver or into a sender. The input has a datagram's kind and
//! fields, and gets its stream id and checksum here.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::{Duration, Instant};

use ringcast::Destination;
use ringcast::multicast::datagram::Datagram;
use ringcast::multicast::{
    Receiver, Recipient, Sender, SenderSettings, StreamEvent, StreamPosition,
};

use crate::input::{join, padded, prefixed, steps};
use crate::repository;

/// That of the manual's examples, as is the stranger's token.
const STREAM_ID: u64 = 0x1122_3344_5566_7788;
const STRANGER_TOKEN: u64 = 0xa1a2_a3a4_a5a6_a7a8;
const HONEST_TOKEN: u64 = 7;
const SENDER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 1), 1);
const HONEST: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 2), 1);
const STRANGER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 3), 1);

const TO_RECEIVER: u8 = 0;
const TO_SENDER: u8 = 1;

/// Of the steps for a sender. The bits above the low two are the time that passes.
const DATAGRAM: u8 = 0;
const PUBLISH: u8 = 1;
const PUBLISH_AND_LOSE: u8 = 2;

pub fn check(input: &[u8]) {
    match input.split_first() {
        Some((first, rest)) if first % 2 == TO_RECEIVER => check_receiver(rest),
        Some((_, rest)) => check_sender(rest),
        None => {}
    }
}

fn sealed(kind_and_fields: &[u8]) -> Vec<u8> {
    let (kind, fields) = kind_and_fields.split_at(kind_and_fields.len().min(1));
    let rest = [b"RC\x01", kind, &STREAM_ID.to_le_bytes(), fields].concat();
    [&crc32fast::hash(&rest).to_le_bytes()[..], &rest].concat()
}

/// Each sequence number is accounted for once and in order, and every NAK is valid.
fn check_receiver(input: &[u8]) {
    let (mut now, mut next) = (Instant::now(), 0);
    let mut receiver = Receiver::new(STREAM_ID, HONEST_TOKEN, StreamPosition::default(), now);
    let mut emit = |event: StreamEvent<'_>| {
        let (first, count) = match event {
            StreamEvent::Message { sequence, .. } => (sequence, 1),
            StreamEvent::Gap { first_sequence, messages } => (first_sequence, messages),
            _ => return,
        };
        assert!(first == next && count > 0, "{count} from {first}, where {next} was due");
        next += count;
    };
    for (time, rest) in steps(input) {
        now += Duration::from_micros(100 * u64::from(time).pow(2));
        let datagram = if time == u8::MAX { rest.to_vec() } else { sealed(rest) };
        receiver.handle_datagram(SENDER, &datagram, now, &mut emit);
        while let Some((_, nak)) = receiver.poll_nak(now) {
            assert!(matches!(Datagram::read(nak, STREAM_ID), Ok(Datagram::Nak { .. })));
        }
        assert!(receiver.deadline().is_none_or(|deadline| deadline > now), "it would spin");
    }
    receiver.finish(None, &mut emit);
    assert_eq!(receiver.next_sequence(), next);
}

/// Whatever another member sends, an honest receiver gets every message, in spite of losses.
fn check_sender(input: &[u8]) {
    let mut channel = Channel::new();
    let mut topic = channel.sender.open_topic(Destination::topic("a").unwrap());
    for (first, rest) in steps(input).take(64) {
        if first % 4 == DATAGRAM {
            let datagram = sealed(rest);
            // The token is a secret, which only the fuzzer's view of comparisons gives away.
            let read = Datagram::read(&datagram, STREAM_ID);
            if !matches!(read, Ok(Datagram::Nak { token: HONEST_TOKEN, .. })) {
                channel.sender.handle_datagram(STRANGER, &datagram, channel.now);
            }
        } else {
            let length = 1 + usize::from(u16::from_le_bytes(padded(rest))) % 2048;
            let message = vec![channel.published.len() as u8; length];
            channel.sender.publish(&mut topic, &message);
            channel.published.push(message);
        }
        channel.turn(Duration::from_millis((first / 4).into()), first % 4 == PUBLISH_AND_LOSE);
    }
    let is_done = |_| {
        channel.turn(Duration::from_millis(50), false);
        channel.received.len() == channel.published.len()
    };
    assert!((0..200).any(is_done), "the honest receiver is stuck");
    assert!(channel.received == channel.published);
}

struct Channel {
    sender: Sender,
    receiver: Receiver,
    now: Instant,
    published: Vec<Vec<u8>>,
    received: Vec<Vec<u8>>,
}

impl Channel {
    fn new() -> Self {
        let (history_time, now) = (Duration::from_secs(60), Instant::now());
        let settings = SenderSettings {
            payload_bytes: 256,
            max_rate: None,
            history_time,
            history_bytes: 16 << 20,
        };
        let mut sender = Sender::new(settings, STREAM_ID, now);
        sender.join(STRANGER_TOKEN, "stranger", now);
        let start = sender.join(HONEST_TOKEN, "honest", now);
        let receiver = Receiver::new(STREAM_ID, HONEST_TOKEN, start, now);
        Self { sender, receiver, now, published: Vec::new(), received: Vec::new() }
    }

    fn turn(&mut self, time: Duration, loses: bool) {
        self.now += time;
        while let Some((_, nak)) = self.receiver.poll_nak(self.now) {
            self.sender.handle_datagram(HONEST, nak, self.now);
        }
        let mut emit = |event: StreamEvent<'_>| match event {
            StreamEvent::Message { bytes, .. } => self.received.push(bytes.into()),
            StreamEvent::Gap { .. } => panic!("a gap, though the history has everything"),
            _ => {}
        };
        while let Some(transmit) = self.sender.poll_transmit(self.now) {
            for datagram in transmit.bytes.chunks(transmit.segment_bytes) {
                Datagram::read(datagram, STREAM_ID).expect("the sender's datagrams are valid");
                if !loses && transmit.to != Recipient::Receiver(STRANGER) {
                    self.receiver.handle_datagram(SENDER, datagram, self.now, &mut emit);
                }
            }
            self.sender.transmitted(self.now);
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let page = repository::text("docs/multicast-protocol.md");
    let step = |block: &str| {
        let lines = block.split("```").next().unwrap().lines().skip(1);
        let datagram = Vec::from_iter(lines.flat_map(repository::hexadecimal));
        let fields = prefixed(datagram[7], &datagram[16..]);
        assert_eq!(sealed(&fields), datagram);
        prefixed(4 + DATAGRAM, fields)
    };
    let examples = Vec::from_iter(page.split("```hex ").skip(1).map(step));
    let traffic = [PUBLISH, PUBLISH_AND_LOSE, PUBLISH].map(|action| vec![action, 0, 2]);
    let mut seeds = vec![prefixed(TO_SENDER, join(&[&traffic[..], &examples].concat()))];
    for lost in 0..examples.len() {
        let arrivals = [&examples[..lost], &examples[lost + 1..], &examples[lost..=lost]].concat();
        seeds.push(prefixed(TO_RECEIVER, join(&arrivals)));
    }
    seeds
}
