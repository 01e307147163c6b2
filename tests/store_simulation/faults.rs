//! Faults that brokers are known for, and files that are not what they should be.

use std::path::PathBuf;

use ringcast::store::format::{DATA_START, VERSION};
use ringcast::store::inspect::{Survey, salvage};
use ringcast::store::scan::{Listing, SegmentFile, find_batches};
use ringcast::store::{Ending, Keeping, Receipt, StoreError};

use crate::disk::SimulatedDisk;
use crate::extension::raise_version;
use crate::world::{Crash, FAILSAFE, LANES, NON_FAILSAFE, SEGMENT_BYTES, Share, World};

impl World {
    /// Stores messages on the failsafe store, each in a batch of its own.
    fn send(&mut self, lane: usize, count: usize, length: usize) {
        for _ in 0..count {
            self.put(FAILSAFE, &[lane], length, Keeping::Persistent, Some(self.new_receipt(1)));
            self.barrier(FAILSAFE);
            self.run();
        }
    }

    fn held(&self) -> Vec<(usize, usize)> {
        self.stores[FAILSAFE].model.base.messages.keys().copied().collect()
    }

    fn segments(&self) -> Vec<SegmentFile> {
        Listing::read(&self.disk, &self.stores[FAILSAFE].settings.directory).unwrap().segments
    }

    fn edit(&self, file: &SegmentFile, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.disk.state().contents().remove(&file.path).unwrap();
        edit(&mut bytes);
        self.disk.state().set(&file.path, Some(bytes));
    }

    /// Why the stores do not open. Trying must change nothing.
    fn refusal(&mut self) -> StoreError {
        let before = self.disk.state().contents();
        let error = self.start().expect_err("the stores opened");
        assert!(self.disk.state().contents() == before, "a refused start changed a file");
        error
    }

    /// The offsets of a segment's batches, and their end.
    fn batches(&self, file: &SegmentFile) -> (Vec<usize>, usize) {
        let bytes = &self.disk.state().contents()[&file.path];
        let batches: Vec<_> = find_batches(bytes, file.header.salt, DATA_START).collect();
        let end = batches.last().map(|(offset, batch)| offset + 24 + batch.length).unwrap();
        (batches.iter().map(|&(offset, _)| offset as usize).collect(), end as usize)
    }
}

/// A store of several segments that was closed cleanly.
fn closed(seed: u64) -> World {
    let mut world = World::new(seed);
    world.send(0, 40, 300);
    world.close();
    world
}

#[test]
fn every_confirmed_send_and_commit_survives_the_loss_of_every_unsynced_write() {
    let mut world = World::new(0);
    let share = || Share { messages: vec![(vec![1], 700, Keeping::Persistent)], acks: Vec::new() };
    for round in 1..=10 {
        world.send(0, 3, 200);
        world.transact(FAILSAFE, share(), Ending::Commit);
        world.transact_over_both(round % 2, share(), share());
        world.run();
        world.restart(Crash::PowerCut(0));
        assert_eq!(
            (world.held().len(), world.stores[NON_FAILSAFE].model.base.messages.len()),
            (5 * round, round)
        );
    }
}

#[test]
fn a_tail_cut_at_any_byte_loses_only_the_torn_batch() {
    let written = || {
        let mut world = World::new(0);
        world.send(0, 4, 40);
        world.crash(Crash::Kill);
        world
    };
    let whole = written();
    let (starts, end) = whole.batches(&whole.segments()[0]);
    for cut in DATA_START as usize..=end {
        let mut world = written();
        world.edit(&world.segments()[0], |bytes| {
            if cut % 2 == 0 { bytes.truncate(cut) } else { bytes[cut..].fill(0xff) }
        });
        // As if the crash had come before these were confirmed.
        (world.stores[FAILSAFE].model.written, world.stores[FAILSAFE].model.synced) = (0, 0);
        world.random.seed(cut as u64);
        world.restart_badly();
        let whole = starts[1..].iter().chain([&end]).filter(|&&end| end <= cut).count();
        assert_eq!(world.held().len(), whole, "cut at {cut}");
        world.send(0, 1, 20);
        world.restart_badly();
        assert_eq!(world.held().len(), whole + 1, "cut at {cut}");
    }
}

#[test]
fn damage_to_any_synced_byte_is_named_by_file_and_offset_and_stops_the_start() {
    let mut world = World::new(0);
    world.send(0, 12, 300);
    world.close();
    let segments = world.segments();
    for file in &segments {
        let (starts, end) = world.batches(file);
        // The last batch is the empty one that vouches for the others.
        let end = if file.path == segments[segments.len() - 1].path {
            starts[starts.len() - 1]
        } else {
            end
        };
        for byte in (12..44).chain((DATA_START as usize..end).step_by(3)) {
            world.edit(file, |bytes| bytes[byte] ^= 0x10);
            let batch =
                starts.iter().rfind(|&&start| start <= byte).map_or(0, |&start| start as u32);
            let error = world.refusal();
            assert!(
                matches!(&error, StoreError::Damaged { path, offset, .. } if *path == file.path && *offset == batch),
                "byte {byte}: {error}"
            );
            world.edit(file, |bytes| bytes[byte] ^= 0x10);
        }
    }
    world.start().unwrap();
    assert_eq!(world.held().len(), 12);
}

#[test]
fn salvage_of_damage_anywhere_keeps_whole_messages_and_loses_only_the_one_that_is_hit() {
    for seed in 0..6 {
        let mut world = World::new(seed);
        world.act(300);
        world.close();
        world.start().unwrap();
        world.close();
        let (stored, sound, segments) = (
            world.stores[FAILSAFE].model.base.messages.clone(),
            world.disk.clone(),
            world.segments(),
        );
        for _ in 0..30 {
            world.disk = sound.clone();
            let file = &segments[world.random.usize(..segments.len() - 1)];
            let end = world.batches(file).1;
            let byte = world.random.usize(DATA_START as usize..end);
            world.edit(file, |bytes| bytes[byte] ^= 1);
            let mut surveys = world
                .stores
                .each_ref()
                .map(|store| Survey::read(&world.disk, store.settings.clone()).unwrap());
            Survey::settle(&mut surveys);
            let [damage] = &surveys[FAILSAFE].damage.clone()[..] else {
                panic!("{:?}", surveys[FAILSAFE].damage)
            };
            assert!(damage.path == file.path && damage.bytes.contains(&(byte as u64)), "{damage}");

            Survey::adopt_orphans(&world.disk, &mut surveys, NON_FAILSAFE).unwrap();
            let settings = ringcast::store::Settings {
                directory: "new".into(),
                ..world.stores[FAILSAFE].settings.clone()
            };
            salvage(&world.disk, &mut surveys[FAILSAFE], &settings.directory).unwrap();
            world.disk.state().cut_power(0);
            let mut salvaged = [Survey::read(&world.disk, settings).unwrap()];
            Survey::settle(&mut salvaged);
            assert_eq!(salvaged[0].damage, []);
            let kept = world.surveyed(&world.disk, &salvaged[0]);
            let is_kept = |&&(lane, number): &&(usize, usize)| {
                kept.contains_key(&(lane, number)) || kept.contains_key(&(LANES, number))
            };
            let lost: std::collections::BTreeSet<_> = stored
                .keys()
                .filter(|message| !is_kept(message))
                .map(|message| message.1)
                .collect();
            assert!(
                lost.len() <= surveys[FAILSAFE].losses.len().min(1),
                "{damage} lost {lost:?}, and reported {:?}",
                surveys[FAILSAFE].losses
            );
        }
    }
}

#[test]
fn a_full_disk_refuses_sends_lets_consumers_drain_and_takes_sends_again_after_a_restart() {
    // Short messages have acks that take as much room as they do.
    for (seed, length) in [(0, 8), (1, 300), (2, 1500), (7, 8)] {
        let mut world = World::new(seed);
        world.disk.state().capacity = 24 * SEGMENT_BYTES;
        world.send(1, 20, 300);
        for refusals in [10, 20] {
            while world.tally.refused < refusals {
                world.send(0, 1, length);
            }
            world.restart(Crash::PowerCut(0));
        }
        while world.read(FAILSAFE, 0) || world.step() {
            if !world.stores[FAILSAFE].delivered.is_empty() {
                world.count(FAILSAFE, 0);
                world.ack(FAILSAFE, 0);
                world.barrier(FAILSAFE);
                world.run();
            }
        }
        world.consume(FAILSAFE, &[0]);
        let refused = world.tally.refused;
        world.send(0, 10, length);
        world.restart(Crash::PowerCut(0));
        assert_eq!((world.tally.refused, world.held().len()), (refused, 30));
    }
}

#[test]
fn a_disk_that_shrinks_beneath_what_is_stored_can_be_drained() {
    let mut world = closed(0);
    world.disk.state().capacity = SEGMENT_BYTES;
    world.restart(Crash::Kill);
    world.send(0, 60, 300);
    assert!(world.tally.refused > 0);
    world.consume(FAILSAFE, &[0]);
    world.send(0, 1, 300);
    world.restart(Crash::PowerCut(0));
    assert_eq!(world.held().len(), 1);
}

#[test]
fn a_long_message_that_is_refused_leaves_its_room_to_the_other_store() {
    let mut world = World::new(0);
    world.disk.state().capacity = 20 * SEGMENT_BYTES;
    world.send(0, 1, 30 * SEGMENT_BYTES);
    world.put(NON_FAILSAFE, &[0], 100, Keeping::Persistent, None);
    world.settle();
    assert_eq!(world.tally.refused, 1);
}

#[test]
fn two_old_messages_do_not_pin_a_hundred_segments_of_consumed_traffic() {
    for seed in 0..2 {
        let mut world = World::new(seed);
        world.send(1, 1, 100);
        world.send(4, 1, 100);
        while world.segments().last().unwrap().header.number < 100 {
            world.send(0, 8, 400);
            world.consume(FAILSAFE, &[0]);
            assert!(world.disk.state().used_bytes() <= 11 * SEGMENT_BYTES);
        }
        world.restart(Crash::PowerCut(0));
        assert_eq!(world.held(), [(1, 0), (4, 1)]);
    }
}

#[test]
fn a_resend_after_a_restart_is_not_delivered_though_the_original_is_consumed_and_compacted() {
    let mut world = World::new(0);
    let receipt = Some(Receipt { source: 9, sequence: 0 });
    world.put(FAILSAFE, &[0], 100, Keeping::Persistent, receipt);
    while world.segments().first().is_none_or(|oldest| oldest.header.number < 5) {
        world.send(0, 8, 400);
        world.consume(FAILSAFE, &[0]);
    }
    world.restart(Crash::PowerCut(0));
    world.put(FAILSAFE, &[0], 100, Keeping::Persistent, receipt);
    world.settle();
    assert_eq!((world.tally.duplicates, world.read(FAILSAFE, 0)), (1, false));
}

#[test]
fn a_foreign_file_is_named_and_nothing_is_altered() {
    let other: SimulatedDisk = closed(0).disk.clone();
    let of_another_store = other.state().contents().into_values().next().unwrap();
    let cases = [
        ("00000099.journal", Some(of_another_store), "belongs to another store"),
        ("00000099.journal", None, "holds the same segment"),
        ("copy.journal", None, "is not named as"),
        (
            "00000099.journal",
            Some(b"a shopping list".to_vec()),
            "does not start as a Ringcast journal",
        ),
    ];
    for (name, bytes, problem) in cases {
        let mut world = closed(0);
        let (path, first) =
            (PathBuf::from("failsafe").join(name), world.segments()[0].path.clone());
        let bytes = bytes.or_else(|| world.disk.state().contents().remove(&first));
        world.disk.state().set(&path, bytes);
        let error = world.refusal().to_string();
        assert!(error.contains(name) && error.contains(problem), "{error}");
    }
}

#[test]
fn a_newer_format_is_named_and_nothing_is_altered() {
    let mut world = closed(0);
    let file = &world.segments()[1];
    world.edit(file, |bytes| raise_version(bytes));
    assert!(
        matches!(world.refusal(), StoreError::Newer { path, version } if path == file.path && version == VERSION + 1)
    );
}

#[test]
fn a_missing_segment_is_named_and_nothing_is_altered() {
    for (seed, number) in [(0, 1), (0, 2), (1, 1), (1, 3)] {
        let mut world = closed(seed);
        let path = &world.segments()[number - 1].path;
        world.disk.state().set(path, None);
        let error = world.refusal().to_string();
        assert!(
            error.contains(&format!("segment {number}, which")) && error.contains("is missing"),
            "{error}"
        );
    }
}

#[test]
fn a_damaged_index_is_passed_over() {
    let mut world = closed(1);
    let indexes = world
        .disk
        .state()
        .contents()
        .into_iter()
        .filter(|(path, _)| path.extension().unwrap() == "index");
    let damaged = indexes.map(|(path, mut bytes)| {
        bytes[5] ^= 1;
        world.disk.state().set(&path, Some(bytes));
    });
    assert!(damaged.count() > 0);
    world.start().unwrap();
    assert_eq!(world.held().len(), 40);
}
