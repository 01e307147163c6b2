//! Selectors, noLocal and snapshots on multicast: the engine and a reader, with scripted frames and
//! datagrams in each order that a network allows.

use std::ops::Range;
use std::time::Instant;

use super::course::Course;
use super::reader::Reader;
use crate::client::engine::Engine;
use crate::client::{ConnectOptions, Error, Event, Subscription};
use crate::destination::DestinationKind;
use crate::message::envelope::Stamp;
use crate::message::header::Header;
use crate::message::{Message, RawMessage, Value};
use crate::multicast::datagram::{self, DataHeader, HEADER_BYTES};
use crate::wire::framing::Deframer;
use crate::wire::record::Record;
use crate::wire::*;

const STREAM_ID: u64 = 5;
const OWN_MARK: u64 = 8;

struct Rig {
    engine: Engine,
    now: Instant,
    next_datagram: u64,
    readers: Vec<Reader>,
}

fn name(topic: &str) -> Record<'_> {
    Record::Name { alias: 0, kind: DestinationKind::Topic, name: topic }
}

fn write_message(message: &Message<'_>, out: &mut Vec<u8>) {
    Record::Message { alias: 0, bytes: &message.envelope(Stamp::default()).to_vec() }.write(out);
}

fn quotes() -> Subscription {
    Subscription::topic("q.>").unwrap()
}

impl Rig {
    /// Its connection is fault-tolerant.
    fn new() -> Self {
        let now = Instant::now();
        let engine = Engine::new(&ConnectOptions::new(""), &[], now).unwrap();
        let mut rig = Self { engine, now, next_datagram: 0, readers: Vec::new() };
        rig.frame(BrokerFrame::Welcome(Welcome {
            version: VERSION,
            features: FAULT_TOLERANT,
            server_name: String::new(),
            session_token: vec![1; 16],
            window_bytes: 1 << 20,
            max_body_bytes: 1 << 20,
            heartbeat_interval_ms: 0,
            timeout_ms: 0,
            confirmation: Confirmation::Never,
            connection_id: 7,
            publisher_mark: OWN_MARK,
            reconnect_timeout_ms: 60_000,
        }));
        rig
    }

    /// With consumer 0 subscribed, and listening from sequence 0.
    fn listening(subscription: Subscription) -> Self {
        let mut rig = Self::new();
        let (consumer, request) = rig.subscribe(subscription);
        rig.join(consumer, 0);
        rig.confirm(request);
        rig
    }

    /// Goes on with another broker. Returns the request that subscribes the one consumer again.
    fn reconnect(&mut self) -> u32 {
        self.engine.suspend(Error::Closed);
        self.engine.resume(Self::new().engine, self.now);
        self.next_datagram = 0;
        let mut request = None;
        let fed = Deframer::default().feed(&self.engine.out, |kind, payload| {
            if let ClientFrame::Subscribe(subscribe) = ClientFrame::read(kind, payload)? {
                request = Some(subscribe.request);
            }
            Ok(())
        });
        fed.map(|()| request).unwrap().unwrap()
    }

    fn frame(&mut self, frame: BrokerFrame<'_>) {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.engine.receive(&bytes, self.now).unwrap();
    }

    fn subscribe(&mut self, subscription: Subscription) -> (u32, u32) {
        let reader = Reader::new(Course::of(&subscription), false);
        let (selector, progress) = (subscription.check().unwrap(), reader.progress.clone());
        self.readers.push(reader);
        self.engine.subscribe(subscription, selector, progress)
    }

    fn join(&mut self, consumer: u32, first_sequence: u64) {
        let invite = ChannelInvite {
            channel: 0,
            name: "quotes".into(),
            group: "239.0.0.1:1".parse().unwrap(),
            interface: [127, 0, 0, 1].into(),
            stream_id: STREAM_ID,
            token: 1,
            first_datagram: 0,
            first_sequence,
        };
        self.frame(BrokerFrame::Join { consumer, invite });
    }

    fn confirm(&mut self, request: u32) {
        let prefetch = PREFETCH_UNCOUNTED;
        self.frame(BrokerFrame::Subscribed { request, prefetch, window_bytes: 1 << 20 });
    }

    /// A whole snapshot, of one last value, that cuts the channel at `sequence`.
    fn snapshot(&mut self, consumer: u32, sequence: u64) {
        self.frame(BrokerFrame::SnapshotAt { consumer, channel: 0, sequence });
        let mut records = Vec::new();
        [name("q.a"), Record::LastValue].iter().for_each(|note| note.write(&mut records));
        write_message(&Message::text((sequence - 1).to_string()), &mut records);
        self.frame(BrokerFrame::Deliver { consumer, records: &records });
        self.frame(BrokerFrame::End { consumer });
    }

    fn datagram(&mut self, bytes: &[u8]) {
        let Engine { channels, consumers, .. } = &mut self.engine;
        channels.sink(0, consumers, self.now)("127.0.0.1:1".parse().unwrap(), bytes);
    }

    fn multicast_one(&mut self, sequence: u64, message: &Message<'_>) {
        let mut bytes = vec![0; HEADER_BYTES];
        name("q.a").write(&mut bytes);
        write_message(message, &mut bytes);
        DataHeader { number: self.next_datagram, first_record: 0, sequence }
            .write(&mut bytes, STREAM_ID);
        self.next_datagram += 1;
        self.datagram(&bytes);
    }

    /// Messages whose text is their sequence number.
    fn multicast(&mut self, sequences: Range<u64>) {
        for sequence in sequences {
            self.multicast_one(sequence, &Message::text(sequence.to_string()));
        }
    }

    /// One message that arrives after a datagram that is gone for good.
    fn multicast_after_loss(&mut self, sequence: u64) {
        self.next_datagram += 1;
        self.multicast(sequence..sequence + 1);
        let mut gone = Vec::new();
        datagram::write_gone(&mut gone, STREAM_ID, self.next_datagram - 1);
        self.datagram(&gone);
    }

    fn events(&mut self, consumer: u32) -> Vec<String> {
        let (reader, mut events) = (&mut self.readers[consumer as usize], Vec::new());
        let mut describe = |event: Event<'_>| {
            events.push(match event {
                Event::Message(message) => {
                    let mark = if message.is_snapshot() { "last " } else { "" };
                    format!("{mark}{}", message.as_text().unwrap_or("bytes"))
                }
                Event::Gap(gap) => format!("gap {}", gap.messages()),
                Event::MovedToTcp(_) => "moved".into(),
                other => format!("{other:?}"),
            })
        };
        while reader.take_inbox(&mut self.engine.consumers, consumer).is_some() {
            reader.read(usize::MAX, &mut describe).unwrap();
        }
        if reader.course.take_staleness() {
            self.engine.consumers.ask_for_snapshot(consumer, &mut self.engine.out);
        }
        events
    }

    /// The SNAPSHOT and MOVE_TO_TCP frames sent since the last call.
    fn requests(&mut self) -> Vec<String> {
        let mut requests = Vec::new();
        let fed =
            Deframer::default().feed(&std::mem::take(&mut self.engine.out), |kind, payload| {
                match ClientFrame::read(kind, payload)? {
                    ClientFrame::Snapshot { .. } => requests.push("snapshot".into()),
                    ClientFrame::MoveToTcp { sequence, .. } => {
                        requests.push(format!("move {sequence}"))
                    }
                    _ => {}
                }
                Ok(())
            });
        fed.map(|()| requests).unwrap()
    }
}

#[test]
fn a_listener_applies_its_selector_and_no_local() {
    let mut rig = Rig::listening(quotes().selector("size > 10").no_local());
    let cases = [("small", 1, 9), ("own", 11, OWN_MARK), ("wanted", 11, 9)];
    for ((text, size, mark), sequence) in cases.into_iter().zip(0..) {
        let message = Message::text(text).with_property("size", Value::Int(size)).unwrap();
        rig.multicast_one(sequence, &message.with_header(Header::Publisher, &mark.to_le_bytes()));
    }
    rig.multicast(3..4);
    assert_eq!(rig.events(0), ["wanted"]);
}

#[test]
fn the_live_stream_follows_the_snapshot_whether_it_is_ahead_of_the_cut_or_behind() {
    for arrived in 0..=5 {
        let mut rig = Rig::listening(quotes().snapshot());
        rig.multicast(0..arrived);
        assert_eq!(rig.events(0), [""; 0]);
        rig.snapshot(0, 3);
        rig.multicast(arrived..6);
        assert_eq!(rig.events(0), ["last 2", "SnapshotEnd", "3", "4", "5"], "{arrived}");
        assert_eq!(rig.requests(), [""; 0]);
    }
}

#[test]
fn a_loss_that_the_snapshot_covers_is_no_gap() {
    for is_snapshot_first in [false, true] {
        let mut rig = Rig::listening(quotes().snapshot());
        is_snapshot_first.then(|| rig.snapshot(0, 3));
        rig.multicast_after_loss(3);
        (!is_snapshot_first).then(|| rig.snapshot(0, 3));
        assert_eq!(rig.events(0), ["last 2", "SnapshotEnd", "3"]);
        assert_eq!(rig.requests(), [""; 0]);
    }
}

#[test]
fn gaps_draw_one_fresh_snapshot() {
    let mut rig = Rig::listening(quotes().snapshot());
    rig.multicast_after_loss(5);
    rig.snapshot(0, 3);
    assert_eq!(rig.events(0), ["last 2", "SnapshotEnd", "gap 2", "5"]);
    assert_eq!(rig.requests(), ["snapshot"]);

    rig.multicast_after_loss(7);
    rig.multicast(8..10);
    assert_eq!(rig.events(0), [""; 0]);
    rig.snapshot(0, 9);
    assert_eq!(rig.events(0), ["last 8", "SnapshotEnd", "9"]);
    assert_eq!(rig.requests(), [""; 0]);
}

#[test]
fn a_gap_by_tcp_within_a_snapshot_is_made_good_after_its_end() {
    let mut rig = Rig::listening(quotes().snapshot());
    let mut records = Vec::new();
    Record::Gap { messages: 4 }.write(&mut records);
    rig.frame(BrokerFrame::Deliver { consumer: 0, records: &records });
    assert_eq!((rig.events(0), rig.requests()), (vec!["gap 4".into()], vec![]));
    rig.snapshot(0, 1);
    assert_eq!(rig.events(0), ["last 0", "SnapshotEnd"]);
    assert_eq!(rig.requests(), ["snapshot"]);
}

#[test]
fn a_move_to_tcp_waits_for_the_cut_and_starts_no_earlier() {
    for (arrived, expected, first_by_tcp) in [(1, &[][..], "move 3"), (5, &["3", "4"], "move 5")] {
        let mut rig = Rig::listening(quotes().snapshot());
        rig.multicast(0..arrived);
        let Engine { channels, consumers, out, .. } = &mut rig.engine;
        channels.give_up(0, "silence".into(), consumers, out);
        assert_eq!(rig.requests(), [""; 0]);
        rig.snapshot(0, 3);
        assert_eq!(rig.events(0), [&["last 2", "SnapshotEnd"], expected, &["moved"]].concat());
        assert_eq!(rig.requests(), [first_by_tcp]);
    }
}

#[test]
fn a_second_subscriber_keeps_the_datagrams_that_overtake_its_join() {
    let mut rig = Rig::listening(quotes());
    rig.multicast(0..2);
    let (consumer, request) = rig.subscribe(quotes().snapshot());
    rig.multicast(2..5);
    rig.join(consumer, 3);
    rig.confirm(request);
    rig.snapshot(consumer, 3);
    rig.multicast(5..6);
    assert_eq!(rig.events(consumer), ["last 2", "SnapshotEnd", "3", "4", "5"]);
    assert_eq!(rig.events(0), ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn a_subscriber_gets_nothing_from_a_channel_that_it_is_not_invited_to() {
    let mut rig = Rig::listening(quotes());
    let (consumer, request) = rig.subscribe(quotes().snapshot());
    rig.multicast_after_loss(4);
    rig.confirm(request);
    rig.multicast(5..6);
    rig.frame(BrokerFrame::End { consumer });
    assert_eq!(rig.events(consumer), ["SnapshotEnd"]);
}

#[test]
fn what_passed_before_a_subscriber_could_listen_is_a_gap() {
    let mut rig = Rig::new();
    let (first, _) = rig.subscribe(quotes());
    let (second, request) = rig.subscribe(quotes().snapshot());
    rig.join(first, 0);
    rig.multicast(0..4);
    rig.join(second, 1);
    rig.confirm(request);
    rig.snapshot(second, 2);
    assert_eq!(rig.events(second), ["last 1", "SnapshotEnd", "gap 2"]);
    assert_eq!(rig.requests(), ["snapshot"]);
}

#[test]
fn a_resubscription_is_told_once_it_is_live_and_before_the_next_brokers_messages() {
    let mut rig = Rig::listening(quotes());
    rig.multicast(0..2);
    assert_eq!(rig.events(0), ["0", "1"]);
    let request = rig.reconnect();
    rig.join(0, 7);
    rig.multicast(7..8);
    assert_eq!(rig.events(0), [""; 0]);
    rig.confirm(request);
    rig.multicast(8..9);
    assert_eq!(rig.events(0), ["Resubscribed", "7", "8"]);
}

#[test]
fn what_came_from_a_broker_that_was_lost_before_it_confirmed_is_delivered() {
    let mut rig = Rig::listening(quotes());
    rig.reconnect();
    rig.join(0, 7);
    rig.multicast(7..8);
    let request = rig.reconnect();
    assert_eq!(rig.events(0), ["Resubscribed", "7"]);
    rig.confirm(request);
    assert_eq!(rig.events(0), ["Resubscribed"]);
}
