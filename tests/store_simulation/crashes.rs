//! Random work, crashed at every step and at random.

use ringcast::store::Keeping;

use crate::world::{Crash, FAILSAFE, NON_FAILSAFE, SEGMENT_BYTES, World};

/// `RINGCAST_SEEDS` multiplies the number, for a longer search.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("RINGCAST_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

fn short_run(seed: u64, dies_at: Option<u64>) -> World {
    let mut world = World::new(seed);
    world.disk.state().dies_at = dies_at;
    world.act(150);
    world.close();
    world
}

#[test]
fn a_crash_at_any_step_of_a_short_run_breaks_no_promise() {
    for seed in seeds(4) {
        let steps = short_run(seed, None).disk.state().steps;
        for step in 0..steps {
            let mut world = short_run(seed, Some(step));
            world.random.seed(step);
            let crash = world.some_crash();
            world.restart(crash);
            world.act(10);
            world.restart(Crash::PowerCut(50));
        }
    }
}

#[test]
fn a_crash_at_any_step_of_a_recovery_breaks_no_promise() {
    for seed in seeds(6) {
        for step in 0.. {
            let mut world = World::new(seed);
            world.act(100);
            world.crash(if seed % 3 == 0 { Crash::Kill } else { Crash::PowerCut(70) });
            let steps = world.disk.state().steps;
            world.disk.state().dies_at = Some(steps + step);
            if world.start().is_ok() {
                break;
            }
            world.restart(if step % 2 == 0 { Crash::Kill } else { Crash::PowerCut(50) });
            world.restart(Crash::PowerCut(0));
        }
    }
}

#[test]
fn crashes_at_random_in_long_runs_break_no_promise() {
    let mut seen = [0; 4];
    for seed in seeds(24) {
        let mut world = World::new(seed);
        for _ in 0..20 {
            world.doom(200);
            world.act(200);
            world.restart_badly();
        }
        let tally = &world.tally;
        let counts =
            [tally.torn, tally.duplicates, tally.committed_in_doubt, tally.aborted_in_doubt];
        seen = std::array::from_fn(|kind| seen[kind] + counts[kind]);
    }
    assert!(seen.iter().all(|&count| count > 0), "some case never came up: {seen:?}");
}

#[test]
fn after_an_io_error_nothing_is_confirmed_that_a_later_power_cut_takes() {
    for seed in seeds(24) {
        let mut world = World::new(seed);
        for _ in 0..10 {
            let step = world.disk.state().steps + world.random.u64(..80);
            world.disk.state().fails_at = Some(step);
            world.act(150);
            world.restart(Crash::Kill);
            world.act(20);
            world.restart(Crash::PowerCut(50));
        }
    }
}

#[test]
fn on_a_disk_that_fills_and_crashes_no_job_stalls() {
    let mut refused = 0;
    for seed in seeds(24) {
        let mut world = World::new(seed);
        world.disk.state().capacity = world.random.usize(10..24) * SEGMENT_BYTES;
        for _ in 0..8 {
            world.doom(600);
            world.act(300);
            world.restart_badly();
        }
        [FAILSAFE, NON_FAILSAFE]
            .into_iter()
            .for_each(|store| world.consume(store, &[0, 1, 2, 3, 4]));
        world.restart(Crash::PowerCut(0));
        assert!(world.stores.iter().all(|store| store.model.base.messages.is_empty()));
        refused += world.tally.refused;
    }
    assert!(refused > 0);
}

#[test]
fn a_clean_close_loses_nothing_in_either_store() {
    for seed in seeds(16) {
        let mut world = World::new(seed);
        for _ in 0..4 {
            world.act(100);
            world.close();
            world.restart(Crash::PowerCut(0));
        }
        assert_eq!(world.tally.torn, 0);
    }
}

#[test]
fn a_non_failsafe_store_loses_only_what_it_has_not_synced() {
    let mut world = World::new(0);
    let confirm = |world: &mut World| {
        world.put(NON_FAILSAFE, &[0], 100, Keeping::Persistent, None);
        world.barrier(NON_FAILSAFE);
        world.run();
    };
    confirm(&mut world);
    world.restart(Crash::Kill);
    confirm(&mut world);
    world.settle();
    confirm(&mut world);
    world.restart(Crash::PowerCut(0));
    assert_eq!(world.stores[NON_FAILSAFE].model.base.messages.len(), 2);
}

#[test]
#[should_panic(expected = "the store has broken a promise")]
fn the_model_catches_a_sync_that_does_nothing() {
    let mut world = World::new(0);
    world.disk.state().ignores_syncs = true;
    world.act(100);
    world.restart(Crash::PowerCut(0));
}
