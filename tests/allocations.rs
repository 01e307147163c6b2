//! Once its buffers have grown, the path of a reliable quote allocates nothing.

#[path = "../benches/shard/rig.rs"]
mod rig;

use std::time::Duration;

use allocation_counter::measure;
use ringcast::config::Config;

use self::rig::{Rig, Route};

fn assert_allocates_nothing(route: Route, shards: usize) {
    // A history that is full, by size and by age, after a few rounds.
    let mut config = Config::standalone();
    config.channels[0].history_bytes = 2 << 20;
    config.channels[0].history_time = Duration::from_millis(50);
    let mut rig = Rig::new(route, shards, config);

    (0..8).for_each(|_| rig.round());
    assert_eq!(measure(|| (0..20).for_each(|_| rig.round())).count_total, 0);
}

#[test]
fn the_allocator_counts() {
    let route = Route::Topics { subscribers: 1 };
    assert!(measure(|| drop(Rig::new(route, 1, Config::standalone()))).count_total > 0);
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
