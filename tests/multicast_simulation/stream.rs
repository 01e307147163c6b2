//! Packing, joining, heartbeats and `maxrate`.

use ringcast::multicast::{Sender, SenderSettings};
use ringcast::wire::record::MAX_WHOLE_BYTES;

use crate::host::Link;
use crate::world::{SETTINGS, STREAM_ID, World, ms, us};

#[test]
fn a_lone_message_leaves_in_its_turn() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(3, 64, ms(10));
    assert_eq!(world.hosts[0].log.latencies, [Link::CLEAN.delay; 3]);
}

#[test]
fn a_burst_leaves_in_full_runs_of_full_datagrams() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    (0..10_000).for_each(|_| world.publish("quotes.a", 78));
    world.run_for(us(100));
    let (_, full) = world.sends.split_last().unwrap();
    assert_eq!(full.len(), 10_000 * 80 / (45 * 1408));
    assert!(full.iter().all(|&(_, datagrams, bytes)| (datagrams, bytes) == (45, 45 * 1440)));
    world.assert_all_delivered_within(ms(1));
}

#[test]
fn messages_of_every_length_near_a_boundary_arrive_whole() {
    for payload_bytes in [256, 1408, 8940] {
        let mut world = World::new(0, SenderSettings { payload_bytes, ..SETTINGS }, &[Link::CLEAN]);
        for boundary in [10, payload_bytes, 2 * payload_bytes, MAX_WHOLE_BYTES, 2 * MAX_WHOLE_BYTES]
        {
            for length in boundary - 9..boundary + 3 {
                world.feed(1, length, us(10));
                world.publish("quotes.a", length);
                world.feed(1, 200, us(10));
            }
        }
        world.assert_all_delivered_within(ms(2));
        assert_eq!(world.count("naks_received"), 0);
    }
}

#[test]
fn the_same_work_is_offered_until_the_socket_takes_it() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.publish("quotes.a", 3000);
    let offered = world.sender.poll_transmit(world.now).unwrap().bytes.to_vec();
    (0..1000).for_each(|_| world.publish("quotes.a", 1000));
    assert_eq!(world.sender.poll_transmit(world.now).unwrap().bytes, offered);
    assert!(world.sender.deadline().unwrap() <= world.now);
    world.assert_all_delivered_within(ms(2));
}

#[test]
fn a_channel_without_receivers_sends_and_keeps_nothing() {
    let mut world = World::new(0, SETTINGS, &[]);
    world.feed(100, 64, ms(10));
    assert_eq!((world.sends.len(), world.count("history_bytes")), (0, 0));

    world.join(Link::CLEAN);
    world.feed(5, 64, ms(1));
    world.assert_all_delivered_within(ms(1));
    assert_eq!(world.hosts[0].log.latencies.len(), 5);

    world.publish("quotes.a", 64);
    world.remove_all_hosts();
    world.sends.clear();
    world.feed(100, 64, ms(10));
    world.close("quotes.a");
    assert_eq!((world.sends.len(), world.count("history_bytes")), (0, 0));
    assert_eq!((world.sender.deadline(), world.sender.next_sequence()), (None, 206));

    world.join(Link::CLEAN);
    world.feed(5, 64, ms(1));
    world.assert_all_delivered_within(ms(1));
}

#[test]
fn a_receiver_stays_until_each_of_its_joins_is_undone() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    let token = world.hosts[0].token;
    world.sender.join(token, "host 0", world.now);
    world.sender.leave(token);
    assert_eq!(world.sender.receivers().count(), 1);
    world.sender.leave(token);
    assert_eq!(world.sender.receivers().count(), 0);
}

#[test]
fn a_late_joiner_learns_the_names_and_gets_what_it_missed_while_joining() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(100, 64, us(100));
    world.publish("quotes.a", 64);
    world.join(Link::losing(1.0));
    world.feed(30, 64, us(100));
    world.hosts[1].link = Link::CLEAN;
    world.assert_all_delivered_within(ms(5));
    assert_eq!(world.hosts[1].log.latencies.len(), 30);
    assert_eq!(world.count("names_announced"), 2);
}

#[test]
fn a_closed_topic_is_forgotten() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.publish("quotes.a", 64);
    world.publish("quotes.b", 64);
    world.close("quotes.a");
    world.run_for(ms(1));
    assert_eq!(world.hosts[0].log.names.values().collect::<Vec<_>>(), ["quotes.b"]);
}

#[test]
fn heartbeats_back_off_and_start_over_for_a_joiner() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(1, 64, ms(800));
    let intervals: Vec<_> = world.sends.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    assert_eq!(intervals, [1, 2, 4, 8, 16, 32, 64, 128, 250, 250].map(ms));

    world.join(Link::CLEAN);
    assert_eq!(world.hosts[1].receiver.last_heard(), None);
    world.run_for(ms(8));
    assert_eq!(world.hosts[1].count("heartbeats_received"), 3);
    assert!(world.hosts[1].receiver.last_heard().is_some());
}

#[test]
fn maxrate_is_reached_and_never_exceeded_by_more_than_its_burst() {
    for rate in [20_000, 1_000_000, 50_000_000] {
        let settings = SenderSettings { max_rate: Some(rate), ..SETTINGS };
        let mut world = World::new(0, settings, &[Link::CLEAN]);
        world.run_for(ms(1000));
        (0..1000).for_each(|_| world.publish("quotes.a", rate as usize / 5000));
        let (start, backlog_bytes) = (world.now, world.sender.backlog_bytes() as f64);
        let burst_bytes = (rate as f64 / 200.0).max(2.0 * 1440.0);
        while world.sender.backlog_bytes() > 0 {
            world.run_for(ms(1));
            let allowed_bytes = burst_bytes + rate as f64 * (world.now - start).as_secs_f64();
            assert!(world.count("bytes_sent") as f64 <= allowed_bytes);
        }
        assert!((world.now - start).as_secs_f64() <= backlog_bytes / rate as f64);
        world.assert_all_delivered_within(ms(2));
    }
}

#[test]
fn history_memory_stays_within_its_cap_and_is_given_back() {
    let settings = SenderSettings { history_bytes: 1 << 20, history_time: ms(500), ..SETTINGS };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.feed(1000, 8000, us(100));
    let memory_bytes = world.count("history_bytes");
    assert!((1 << 19..=5 << 18).contains(&memory_bytes), "{memory_bytes}");
    world.run_for(ms(490));
    assert!(world.count("history_bytes") > 0);
    world.run_for(ms(15));
    assert_eq!(world.count("history_bytes"), 0);
    world.feed(1, 64, ms(1));
    world.assert_all_delivered_within(ms(1));
}

#[test]
fn unsent_data_outlasts_both_limits_of_the_history() {
    let settings = SenderSettings {
        max_rate: Some(1 << 20),
        history_bytes: 16 << 10,
        history_time: ms(10),
        ..SETTINGS
    };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.publish("quotes.a", 1 << 20);
    world.assert_all_delivered_within(ms(1100));
}

#[test]
fn a_restarted_sender_is_another_stream() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(1, 64, ms(1));
    let heard = world.hosts[0].receiver.last_heard();

    let mut restarted = Sender::new(SETTINGS, STREAM_ID + 1, world.now);
    restarted.join(world.hosts[0].token, "host 0", world.now);
    let mut topic = restarted.open_topic(ringcast::Destination::topic("quotes.a").unwrap());
    for _ in 0..3 {
        restarted.publish(&mut topic, b"after the restart");
        let datagram = restarted.poll_transmit(world.now).unwrap().bytes.to_vec();
        restarted.transmitted(world.now);
        world.hand_to(0, &datagram);
    }
    assert_eq!(world.hosts[0].count("foreign_datagrams"), 3);
    assert_eq!(world.hosts[0].receiver.last_heard(), heard);
    assert_eq!(world.hosts[0].receiver.next_sequence(), 1);
}
