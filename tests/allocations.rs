//! Once its buffers have grown, the path of a reliable quote allocates nothing, and an idle topic
//! takes little.

#[path = "../benches/shard/rig.rs"]
mod rig;

use std::time::Duration;

use allocation_counter::measure;
use ringcast::config::Config;

use self::rig::{Crowd, Rig, Route};

fn assert_allocates_nothing(route: Route, shards: usize) {
    // A history that is full, by size and by age, after a few rounds.
    let mut config = Config::standalone();
    config.channels[0].history_bytes = 2 << 20;
    config.channels[0].history_time = Duration::from_millis(50);
    let mut rig = Rig::new(route, shards, Crowd::USUAL, config);

    (0..8).for_each(|_| rig.round());
    assert_eq!(measure(|| (0..20).for_each(|_| rig.round())).count_total, 0);
}

#[test]
fn the_allocator_counts() {
    let route = Route::Topics { subscribers: 1 };
    assert!(
        measure(|| drop(Rig::new(route, 1, Crowd::USUAL, Config::standalone()))).count_total > 0
    );
}

#[test]
fn quotes_to_subscribers_on_one_shard_allocate_nothing() {
    assert_allocates_nothing(Route::Topics { subscribers: 3 }, 1);
}

#[test]
fn quotes_across_two_shards_allocate_nothing() {
    assert_allocates_nothing(Route::Topics { subscribers: 1 }, 2);
}

#[test]
fn multicast_quotes_allocate_nothing() {
    assert_allocates_nothing(Route::Multicast, 1);
}

#[test]
fn an_idle_topic_with_a_publisher_and_a_subscriber_takes_under_1_kb() {
    let held_bytes = |topics| {
        let (route, crowd) = (Route::Topics { subscribers: 1 }, Crowd { topics, ..Crowd::USUAL });
        let mut rig = None;
        measure(|| rig = Some(Rig::new(route, 2, crowd, Config::standalone()))).bytes_current
    };
    // Both send 10,000 messages. Just past a power of two, the tables are at their emptiest.
    let bytes_each = (held_bytes(8300) - held_bytes(100)) / 8200;
    println!("an idle topic takes {bytes_each} bytes");
    assert!((100..1024).contains(&bytes_each));
}
