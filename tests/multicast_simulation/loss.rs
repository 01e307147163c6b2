//! Loss that cannot be repaired: it is reported exactly, and delivery goes on.

use ringcast::multicast::SenderSettings;

use crate::host::Link;
use crate::repair::run_random_load;
use crate::world::{SETTINGS, World, ms, seeds, us};

fn world_with_short_history(links: &[Link]) -> World {
    World::new(0, SenderSettings { history_time: ms(20), ..SETTINGS }, links)
}

#[test]
fn a_large_message_that_lacks_any_one_datagram_is_a_gap_of_one() {
    // Datagram 0 is the first small message. The large one takes 1 to 143, in four parts.
    for lost in [1, 2, 47, 48, 100, 142, 143] {
        let mut world = world_with_short_history(&[Link::CLEAN]);
        world.drop_for_good(lost..lost + 1);
        for length in [64, 200_000, 200_000, 64] {
            world.feed(1, length, us(100));
        }
        world.run_until_accounted(ms(100));
        assert_eq!(world.hosts[0].gaps(), [(1, 2)], "without datagram {lost}");
        assert_eq!(world.hosts[0].count("datagrams_lost"), 1);
    }
}

#[test]
fn parts_of_two_messages_are_never_joined() {
    let mut world = world_with_short_history(&[Link::CLEAN]);
    // From within the second part of one message to within the first part of the next.
    world.drop_for_good(60..150);
    for length in [64, 200_000, 200_000, 200_000] {
        world.feed(1, length, us(100));
    }
    world.run_until_accounted(ms(100));
    assert_eq!(world.hosts[0].gaps(), [(1, 3)]);
}

#[test]
fn a_receiver_that_joins_during_a_large_message_starts_at_the_next() {
    let settings = SenderSettings { max_rate: Some(10 << 20), ..SETTINGS };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.feed(1, 1 << 20, ms(50));
    assert!(world.sender.backlog_bytes() > 100_000);
    world.join(Link::CLEAN);
    world.publish("quotes.a", 100_000);
    world.assert_all_delivered_within(ms(100));
    assert_eq!(world.hosts[1].log.latencies.len(), 1);
    assert_eq!(world.count("naks_received"), 0);
}

#[test]
fn what_the_byte_cap_evicted_is_answered_as_gone() {
    let settings = SenderSettings { history_bytes: 100_000, ..SETTINGS };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.feed(10, 1000, us(100));
    world.hosts[0].link.loss = 1.0;
    world.feed(500, 1000, us(100));
    world.hosts[0].link.loss = 0.0;
    world.feed(20, 1000, us(100));
    assert_eq!(world.hosts[0].log.next_sequence, 530);
    assert!(matches!(world.hosts[0].gaps()[..], [(10, 410..450)]), "{:?}", world.hosts[0].gaps());
    assert!(world.count("gone_answers") > 0 && world.count_for(0, "datagrams_gone") > 0);
}

#[test]
fn a_lost_tail_is_reported_on_an_idle_stream() {
    let mut world = world_with_short_history(&[Link::CLEAN]);
    world.drop_for_good(3..5);
    world.feed(5, 64, us(100));
    world.run_until_accounted(ms(40));
    assert_eq!(world.hosts[0].gaps(), [(3, 5)]);
}

#[test]
fn messages_whose_name_was_lost_make_one_gap_until_it_is_announced_again() {
    let mut world = world_with_short_history(&[Link::CLEAN]);
    world.drop_for_good(0..1);
    world.feed(1000, 64, us(100));
    let host = &world.hosts[0];
    let [(0, end)] = host.gaps()[..] else { panic!("{:?}", host.gaps()) };
    assert!((200..400).contains(&end));
    assert_eq!(host.count("messages_unnamed"), end - 1);
    assert_eq!(host.log.next_sequence, 1000);
}

#[test]
fn names_are_announced_on_request_at_a_limited_rate() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    for _ in 0..120 {
        world.sender.announce_names();
        world.feed(1, 64, ms(1));
    }
    assert_eq!(world.count("names_announced"), 1 + 3);
}

/// 200 MB/s to a host that hears nothing for the first `outage_ms`.
fn feed_through_outage(history_bytes: usize, outage_ms: usize, then_ms: usize) -> World {
    let settings = SenderSettings { payload_bytes: 8940, history_bytes, ..SETTINGS };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.feed(1, 64, ms(1));
    world.hosts[0].link.loss = 1.0;
    world.feed(4 * outage_ms, 50_000, us(250));
    world.hosts[0].link.loss = 0.0;
    world.feed(4 * then_ms, 50_000, us(250));
    world
}

#[test]
fn a_receiver_whose_buffer_overflows_still_gets_all_that_the_history_keeps() {
    let mut world = feed_through_outage(256 << 20, 220, 350);
    assert!(world.hosts[0].count("overflowed_datagrams") > 0);
    world.assert_all_delivered_within(ms(2000));
}

#[test]
fn a_receiver_that_cannot_catch_up_reports_a_gap_and_returns_to_the_live_stream() {
    let world = feed_through_outage(96 << 20, 250, 600);
    let host = &world.hosts[0];
    assert!(host.count("overflowed_datagrams") > 0);
    assert!(host.count("gaps") > 0);
    assert_eq!(host.log.next_sequence, world.published.len() as u64);
    assert_eq!(host.log.latencies.last(), Some(&Link::CLEAN.delay));
}

#[test]
fn finishing_emits_what_is_buffered_and_reports_the_holes_and_the_tail() {
    let mut world = World::new(0, SETTINGS, &[Link { nak_loss: 1.0, ..Link::CLEAN }; 2]);
    world.drop_for_good(2..4);
    world.feed(6, 64, us(100));
    world.drop_for_good(6..9);
    world.feed(2, 64, ms(2));
    world.publish("quotes.a", 64);
    world.finish(0, None);
    world.finish(1, Some(9));
    assert_eq!(world.hosts[0].gaps(), [(2, 4), (6, 8)]);
    assert_eq!(world.hosts[1].gaps(), [(2, 4), (6, 9)]);
}

#[test]
fn finishing_within_a_message_reports_it() {
    for (length, first_lost) in [(2000, 1), (200_000, 1), (200_000, 50)] {
        let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
        world.drop_for_good(first_lost..1000);
        world.feed(1, length, us(100));
        world.finish(0, None);
        assert_eq!(world.hosts[0].gaps(), [(0, 1)], "{length} bytes, from {first_lost}");
    }
}

#[test]
fn every_message_is_delivered_or_reported_when_the_history_is_overrun() {
    let mut gaps = 0;
    for seed in seeds(12) {
        let history_bytes = 1 << (12 + seed % 8);
        let settings = SenderSettings { history_bytes, history_time: ms(10), ..SETTINGS };
        let mut world = run_random_load(seed, settings, true);
        world.run_until_accounted(ms(5000));
        gaps += world.hosts.iter().map(|host| host.count("gaps")).sum::<u64>();
        assert!(world.hosts.iter().all(|host| host.count("malformed_records") == 0));

        let ends: Vec<_> = world.hosts.iter().map(|host| host.log.latencies.len()).collect();
        world.hosts.iter_mut().for_each(|host| host.link = Link::CLEAN);
        world.run_for(ms(1000));
        (0..20).for_each(|topic| world.publish(&format!("quotes.{topic}"), 64));
        world.run_until_accounted(ms(10));
        for (host, end) in world.hosts.iter().zip(ends) {
            assert_eq!(host.log.latencies.len(), end + 20, "a topic stayed without its name");
        }
    }
    assert!(gaps > 0);
}
