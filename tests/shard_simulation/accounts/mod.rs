//! Runs over the whole message model, on 1 to 4 shards, which check that every accepted message is
//! acknowledged, pending, or discarded for a counted reason.
//!
//! | Module | Job |
//! | --- | --- |
//! | `places`, `letter` | The destinations with their properties, and the messages |
//! | `run` | What a seed decides, and the stages of a run |
//! | `party`, `link`, `sender`, `reader`, `inbox` | Model clients |
//! | `book` | What the clients know together, and the checks on each delivery |
//! | `audit`, `balance` | Judge the whole history, and hold the broker's statistics against it |
//! | `faults` | Show that these checks can fail |

mod audit;
mod balance;
mod book;
mod faults;
mod inbox;
mod letter;
mod link;
mod party;
mod places;
mod reader;
mod run;
mod sender;

use std::ops::Range;

use self::run::Plan;
use crate::scenario::seeds;

/// Runs the `usual` seeds, and checks that each of the `reached` statistics counts something.
fn run(usual: Range<u64>, adjust: impl Fn(&mut Plan), reached: &[(&str, &str)]) {
    let run = |seed| {
        let mut plan = Plan::new(seed);
        adjust(&mut plan);
        plan.run()
    };
    let runs: Vec<_> = seeds(usual.clone()).map(run).collect();
    if seeds(usual.clone()) == usual {
        for &(name, label) in reached {
            assert!(runs.iter().any(|run| run.get(name, label) > 0), "no run has {name} {label}");
        }
    }
}

#[test]
fn every_accepted_message_is_acknowledged_pending_or_discarded_for_a_counted_reason() {
    let reached = [
        ("messages_discarded", "expired"),
        ("messages_discarded", "max_redelivery"),
        ("messages_discarded", "overflow"),
        ("messages_discarded", "conflated"),
        ("messages_discarded", "deleted"),
        ("messages_refused", "destination_full"),
        ("messages_refused", "no_such_destination"),
        ("messages_abandoned", ""),
        ("messages_missed", ""),
        ("messages_preserved", ""),
        ("messages_swapped", ""),
        ("producers_paused", ""),
        ("last_values", ""),
    ];
    run(0..48, |_| {}, &reached);
}

#[test]
fn the_books_balance_with_backlogs_far_past_the_read_ahead() {
    let adjust = |plan: &mut Plan| {
        let names = ["plain", "safe", "solo", "strict", "patient", "brief", "kept"];
        plan.places = vec![places::Place::named(names[plan.scenario.seed as usize % names.len()])];
        (plan.scenario.usual_body_bytes, plan.scenario.clients) = (60_000, 2);
    };
    run(0..7, adjust, &[("messages_swapped", ""), ("store_read_bytes", "$sys.nonfailsafe")]);
}

#[test]
fn a_seed_replays_the_same_books() {
    for seed in seeds(0..3) {
        assert_eq!(Plan::new(seed).run(), Plan::new(seed).run());
    }
}
