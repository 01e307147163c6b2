//! Whole runs, with every check. The seed decides the number of shards, from 1 to 8.

use crate::network::MILLISECOND;
use crate::scenario::{Scenario, seeds};
use crate::world::{Statistics, World};

/// Runs the `usual` seeds, and checks that they still reach the behaviour that the test is for:
/// each of the `reached` statistics counts something.
fn run(usual: std::ops::Range<u64>, adjust: impl Fn(&mut Scenario), reached: &[(&str, &str)]) {
    let run = |seed| {
        let mut scenario = Scenario::new(seed);
        adjust(&mut scenario);
        World::run(scenario)
    };
    let runs: Vec<Statistics> = seeds(usual.clone()).map(run).collect();
    if seeds(usual.clone()) == usual {
        for &(name, label) in reached {
            assert!(runs.iter().any(|run| run.get(name, label) > 0), "no run has {name} {label}");
        }
    }
}

#[test]
fn mixed_traffic_arrives_once_and_in_order_and_leaves_nothing_behind() {
    let reached = [
        ("messages_swapped", ""),
        ("store_syncs", "$sys.failsafe"),
        ("messages_refused", "no_such_destination"),
        ("messages_refused", "message_too_large"),
        ("messages_refused", "out_of_memory"),
        ("disconnects", "connection_lost"),
        ("disconnects", "heartbeat_timeout"),
    ];
    run(2160..2224, |_| {}, &reached);
}

#[test]
fn a_lagging_subscriber_gets_a_gap_or_holds_publishers_back_or_is_disconnected() {
    let adjust = |scenario: &mut Scenario| {
        scenario.queue_share = 0;
        scenario.duration = 3000 * MILLISECOND;
        scenario.usual_body_bytes = 20_000;
        scenario.config.max_subscriber_backlog = 64 << 10;
    };
    let reached =
        [("messages_missed", ""), ("producers_paused", ""), ("disconnects", "slow_consumer")];
    run(1090..1106, adjust, &reached);
}

#[test]
fn queues_drain_while_their_consumers_come_and_go() {
    let reached = [("messages_redelivered", ""), ("messages_abandoned", "")];
    run(200..232, |scenario| scenario.queue_share = 100, &reached);
}

#[test]
fn a_seed_replays_the_same_run() {
    for seed in seeds(3..5) {
        assert_eq!(World::run(Scenario::new(seed)), World::run(Scenario::new(seed)));
    }
}
