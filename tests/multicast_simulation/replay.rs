//! Handing the history to a subscriber that moves to TCP.

use ringcast::multicast::{Replayed, SenderSettings};

use crate::host::Link;
use crate::repair::run_random_load;
use crate::world::{SETTINGS, World, ms, seeds, us};

/// One call of `replay`, checked against what was published. Returns whether it finished, and how
/// many messages were gone.
fn replay_once(world: &mut World, cursor: &mut u64, budget_bytes: usize) -> (bool, u64) {
    let (mut expected, mut gone, mut spent_bytes) = (*cursor, 0, 0);
    let is_done = world.sender.replay(cursor, budget_bytes, |replayed| match replayed {
        Replayed::Message { destination, bytes } => {
            let original = &world.published[expected as usize];
            assert!(destination.name() == original.topic && bytes == original.bytes);
            assert!(spent_bytes < budget_bytes);
            spent_bytes += bytes.len();
            expected += 1;
        }
        Replayed::Gap { messages } => {
            expected += messages;
            gone += messages;
        }
    });
    assert_eq!(*cursor, expected);
    assert!(is_done || spent_bytes >= budget_bytes);
    (is_done, gone)
}

/// Replays to the end, and returns how many messages were gone.
fn replay_from(world: &mut World, mut cursor: u64, budget_bytes: usize) -> u64 {
    let mut gone = 0;
    loop {
        let (is_done, now_gone) = replay_once(world, &mut cursor, budget_bytes);
        gone += now_gone;
        if is_done {
            assert_eq!(cursor, world.published.len() as u64);
            return gone;
        }
    }
}

#[test]
fn replay_starts_at_any_message_and_covers_closed_topics_and_unsent_data() {
    for seed in seeds(4) {
        let mut world = run_random_load(seed, SETTINGS, false);
        world.publish("quotes.last", 64);
        world.close("quotes.last");
        for budget_bytes in [1, 5000, usize::MAX] {
            // The first messages were published before there was a receiver.
            let cursor = world.random.u64(60..world.published.len() as u64);
            assert_eq!(replay_from(&mut world, cursor, budget_bytes), 0);
        }
        world.assert_all_delivered_within(ms(10_000));
    }
}

#[test]
fn a_subscriber_that_stops_hearing_moves_over_without_a_gap_while_the_feed_runs() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(100, 100, us(100));
    world.hosts[0].link = Link::losing(1.0);
    world.feed(300, 100, us(100));
    let mut cursor = world.hosts[0].receiver.next_sequence();
    assert_eq!(cursor, 100);
    for _ in 0..33 {
        assert_eq!(replay_once(&mut world, &mut cursor, 1000), (false, 0));
        world.feed(1, 100, us(100));
    }
    assert_eq!(replay_once(&mut world, &mut cursor, 1000), (true, 0));
}

#[test]
fn replay_reports_what_has_left_the_history() {
    let settings = SenderSettings { history_time: ms(100), ..SETTINGS };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.feed(10, 100, ms(1));
    world.run_for(ms(50));
    world.feed(5, 100, ms(1));
    world.run_for(ms(60));
    assert_eq!(replay_from(&mut world, 3, 1000), 7);
    world.run_for(ms(60));
    assert_eq!(replay_from(&mut world, 3, 1000), 12);
}

#[test]
fn replay_skips_a_message_whose_beginning_was_evicted() {
    let settings = SenderSettings { history_bytes: 200_000, ..SETTINGS };
    let mut world = World::new(0, settings, &[Link::CLEAN]);
    world.feed(1, 300_000, ms(1));
    world.feed(1, 100_000, ms(1));
    assert_eq!(replay_from(&mut world, 0, 1000), 1);
}

#[test]
fn a_cursor_beyond_the_stream_replays_nothing() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(3, 100, ms(1));
    assert_eq!(replay_once(&mut world, &mut { u64::MAX }, 1000), (true, 0));
}
