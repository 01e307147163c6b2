//! Datagrams that no sender or receiver of this stream would write.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringcast::multicast::datagram::{self, DataHeader, HEADER_BYTES};
use ringcast::multicast::{Receiver, StreamEvent, StreamPosition};

use crate::host::{Link, find_counter};
use crate::world::{SENDER, SETTINGS, STREAM_ID, World, ms, us};

fn nak(token: u64, range: Range<u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    datagram::write_nak(&mut bytes, STREAM_ID, token, &[range]);
    bytes
}

fn data(number: u64, first_record: u16, sequence: u64, payload: &[u8]) -> Vec<u8> {
    let mut bytes = [&[0; HEADER_BYTES], payload].concat();
    DataHeader { number, first_record, sequence }.write(&mut bytes, STREAM_ID);
    bytes
}

#[test]
fn only_a_live_token_from_its_first_address_draws_a_repair() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN, Link::CLEAN]);
    world.feed(10, 64, ms(1));
    let (address, token) = (world.hosts[0].address, world.hosts[0].token);
    let elsewhere = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 200), 50_000);
    world.sender.handle_datagram(address, &nak(token, 0..1), world.now);
    world.sender.handle_datagram(elsewhere, &nak(token, 1..2), world.now);
    world.sender.handle_datagram(address, &nak(!token, 2..3), world.now);
    world.run_for(ms(1));
    world.sender.leave(token);
    world.sender.handle_datagram(address, &nak(token, 3..4), world.now);
    world.run_for(ms(1));
    let names =
        ["unicast_repairs", "multicast_repairs", "naks_wrong_address", "naks_unknown_token"];
    assert_eq!(names.map(|name| world.count(name)), [1, 0, 1, 2]);
}

#[test]
fn a_nak_gets_nothing_from_before_the_join_or_after_the_end_or_beyond_its_limit() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(10, 64, ms(1));
    world.join(Link::CLEAN);
    world.feed(5, 64, ms(1));
    let (address, token) = (world.hosts[1].address, world.hosts[1].token);
    world.sender.handle_datagram(address, &nak(token, 0..256), world.now);
    world.sender.handle_datagram(address, &nak(token, 0..257), world.now);
    world.run_for(ms(1));
    assert_eq!(world.count("unicast_repairs"), 5);
    assert_eq!(world.count_for(1, "datagrams_invalid"), 251);
    assert_eq!(world.count("damaged_datagrams"), 1);
}

#[test]
fn every_cut_and_every_flipped_bit_is_counted_and_dropped() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.publish("quotes.a", 64);
    let good = world.sender.poll_transmit(world.now).unwrap().bytes.to_vec();
    for index in 0..good.len() {
        world.hand_to(0, &good[..index]);
        for bit in 0..8 {
            let mut flipped = good.clone();
            flipped[index] ^= 1 << bit;
            world.hand_to(0, &flipped);
        }
    }
    let host = &world.hosts[0];
    let dropped = host.count("foreign_datagrams") + host.count("damaged_datagrams");
    assert_eq!((dropped, host.receiver.last_heard()), (9 * good.len() as u64, None));
    world.assert_all_delivered_within(ms(2));
}

#[test]
fn a_record_that_never_ends_is_dropped_at_the_limit() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.hand_to(0, &data(0, 0, 0, &[0, 9, 0xff, 0xff, 0xff, 0x7f]));
    (1..=66).for_each(|number| world.hand_to(0, &data(number, 1000, 0, &[7; 1000])));
    assert_eq!(world.hosts[0].count("malformed_records"), 1);
}

fn number() -> impl Strategy<Value = u64> {
    let edges = prop::sample::select(vec![(1 << 48) - 1, (1 << 63) - 1, 1 << 63, u64::MAX]);
    prop_oneof![12 => 0..12u64, 1 => edges, 1 => any::<u64>()]
}

/// Mostly small bytes, which often make records, and mostly under a valid checksum.
fn any_datagram() -> impl Strategy<Value = Vec<u8>> {
    let bytes = || prop::collection::vec(prop_oneof![6 => 0..5u8, 1 => any::<u8>()], 0..60);
    let written = |write: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = Vec::new();
        write(&mut bytes);
        bytes
    };
    prop_oneof![
        8 => (number(), 0..4u16, number(), bytes()).prop_map(|(n, f, s, b)| data(n, f, s, &b)),
        2 => (number(), number(), number()).prop_map(move |(datagram, sequence, oldest)| {
            let next = StreamPosition { datagram, sequence };
            written(&|out| datagram::write_heartbeat(out, STREAM_ID, next, oldest))
        }),
        1 => number().prop_map(move |n| written(&|out| datagram::write_gone(out, STREAM_ID, n))),
        3 => (0..2u64, number(), 0..300u64)
            .prop_map(|(token, first, count)| nak(token, first..first.saturating_add(count))),
        2 => (0..6u8, bytes()).prop_map(|(kind, fields)| {
            let rest = [&[b'R', b'C', 1, kind], &STREAM_ID.to_le_bytes()[..], &fields].concat();
            [&crc32fast::hash(&rest).to_le_bytes()[..], &rest].concat()
        }),
        1 => bytes(),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_datagrams_leave_a_receivers_sequence_unbroken(
        datagrams in prop::collection::vec(any_datagram(), 0..40),
    ) {
        let mut now = std::time::Instant::now();
        let mut receiver = Receiver::new(STREAM_ID, 0, StreamPosition::default(), now);
        let (mut next, mut lost) = (0, 0);
        let mut emit = |event: StreamEvent<'_>| match event {
            StreamEvent::Message { sequence, .. } => {
                assert_eq!(sequence, next);
                next += 1;
            }
            StreamEvent::Gap { first_sequence, messages } => {
                assert_eq!(first_sequence, next);
                next += messages;
                lost += messages;
            }
            StreamEvent::Name { .. } | StreamEvent::Forget { .. } => {}
        };
        for datagram in &datagrams {
            now += us(400);
            receiver.handle_datagram(SENDER, datagram, now, &mut emit);
            while let Some((_, nak)) = receiver.poll_nak(now) {
                prop_assert!(datagram::Datagram::read(nak, STREAM_ID).is_ok());
            }
            prop_assert!(receiver.deadline().is_none_or(|deadline| deadline > now));
        }
        receiver.finish(None, &mut emit);
        prop_assert_eq!(receiver.next_sequence(), next);
        prop_assert_eq!(find_counter(receiver.counters(), "messages_lost"), lost);
    }

    #[test]
    fn any_datagrams_leave_a_senders_stream_unharmed(
        datagrams in prop::collection::vec(any_datagram(), 0..40),
    ) {
        let mut world = World::new(0, SETTINGS, &[Link::losing(0.1)]);
        world.sender.join(0, "the source of the datagrams", world.now);
        for datagram in &datagrams {
            world.feed(1, 2000, us(200));
            world.sender.handle_datagram(SENDER, datagram, world.now);
        }
        world.assert_all_delivered_within(ms(1000));
    }
}
