//! A store's files, as a broker recovers them and as `ringcast store` inspects and salvages them.

mod forge;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use ringcast::Destination;
use ringcast::store::format::{DATA_START, Head};
use ringcast::store::inspect::{Survey, salvage};
use ringcast::store::scan::{Listing, read_batch};
use ringcast::store::{
    Definition, Files, Holder, Job, Journal, Keeping, NewMessage, Next, Recovery, Settings,
    StoreError,
};

use self::forge::{BATCH, DIRECTORY, FLIP, RECORD, SEGMENT, SEGMENT_BYTES, forge};
use crate::disk::MemoryDisk;
use crate::input::{join, steps};
use crate::repository;

/// Each message's holder, first id and bytes.
type Contents = BTreeSet<(String, u64, Vec<u8>)>;

pub fn check(input: &[u8]) {
    steps(input).for_each(|(_, rest)| check_record(rest));
    let (disk, has_lies) = forge(input);
    let is_sound = check_salvage(&disk.clone(), has_lies);
    let recovered = check_recovery(&disk, input.len().is_multiple_of(2), has_lies);
    if is_sound && !has_lies {
        recovered.expect("what `store verify` calls sound opens");
    }
}

fn check_record(step: &[u8]) {
    let Some((&length, rest)) = step.split_first() else { return };
    let (head, body) = rest.split_at(rest.len().min(length.into()));
    if let Ok(head) = Head::decode(head) {
        let mut bytes = Vec::new();
        head.encode(&mut bytes);
        assert_eq!(Head::decode(&bytes), Ok(head));
    }
    if let Ok(definition) = Definition::decode(body) {
        assert_eq!(Definition::decode(&definition.encode()), Ok(definition));
    }
}

fn settings(directory: &str, keeps_index: bool) -> Settings {
    Settings {
        name: "fuzzed".into(),
        directory: directory.into(),
        is_failsafe: true,
        keeps_index,
        segment_bytes: SEGMENT_BYTES,
        minimum_bytes: 0,
        shrinks: true,
    }
}

fn open(disk: &MemoryDisk, settings: Settings) -> Result<Journal<()>, StoreError> {
    let before = disk.clone();
    let recovery = Recovery::read(disk, settings, Instant::now(), |_, _| {});
    assert!(*disk == before, "reading has changed the files");
    let recovery = recovery?;
    recovery.repair(disk)?;
    Ok(recovery.open(false))
}

/// Returns whether there was a task.
fn perform(disk: &MemoryDisk, journal: &mut Journal<()>) -> Result<bool, StoreError> {
    journal.work(Instant::now())?;
    let Some(mut task) = journal.poll_task() else { return Ok(false) };
    let outcome = task.perform(disk);
    journal.complete(task, outcome, Instant::now()).map(|()| true)
}

fn contents(disk: &MemoryDisk, journal: &mut Journal<()>) -> Result<Contents, StoreError> {
    let mut contents = Contents::new();
    for holder in Vec::from_iter(journal.lanes().map(|(holder, ..)| holder.clone())) {
        loop {
            match journal.next(&holder)? {
                Next::Message(kept) => {
                    let id = kept.ids.expect("it is persistent").start;
                    contents.insert((format!("{holder:?}"), id, kept.bytes.into()));
                }
                Next::Wait => assert!(perform(disk, journal)?, "a read waits for nothing"),
                Next::End => break,
            }
        }
    }
    Ok(contents)
}

/// A store that opens takes a new message, and after a restart has that and all that it had.
fn check_recovery(disk: &MemoryDisk, keeps_index: bool, has_lies: bool) -> Result<(), StoreError> {
    let mut journal = open(disk, settings(DIRECTORY, keeps_index))?;
    // An index leaves damage to be found by the read.
    let Ok(before) = contents(disk, &mut journal) else { return Ok(()) };
    let message = NewMessage {
        holders: [Holder::Queue(Destination::queue("newcomer").unwrap())].into(),
        topic: None,
        bytes: b"\x04new"[..].into(),
        keeping: Keeping::Persistent,
        receipt: None,
    };
    journal.submit(Job::Put(message, ()));
    journal.close();
    loop {
        match perform(disk, &mut journal) {
            Ok(true) => {}
            Ok(false) => break,
            // Compaction reads what no lane has.
            Err(StoreError::Damaged { .. }) if keeps_index => return Ok(()),
            Err(error) => panic!("{error}"),
        }
    }
    let reopened = open(disk, settings(DIRECTORY, keeps_index));
    if has_lies {
        return Ok(());
    }
    let mut journal = reopened.expect("it opens again");
    let after = contents(disk, &mut journal).unwrap();
    assert!(after.is_superset(&before), "a restart has lost {:?}", before.difference(&after));
    let added = Vec::from_iter(after.difference(&before).map(|(.., bytes)| bytes));
    // The input may have left a long message without its last piece, which no crash does.
    assert!(matches!(added[..], [bytes] if bytes.ends_with(b"\x04new")), "{added:?}");
    Ok(())
}

/// What salvage writes is sound, and has what inspection found. Returns whether the original is.
fn check_salvage(disk: &MemoryDisk, has_lies: bool) -> bool {
    let survey = |directory| {
        let mut surveys = [Survey::read(disk, settings(directory, false))?];
        Survey::settle(&mut surveys);
        Ok::<_, StoreError>(surveys)
    };
    let Ok([original]) = survey(DIRECTORY) else { return false };
    if original.damage.is_empty() {
        return true;
    }
    let [meta] = survey("meta").unwrap();
    let mut surveys = [meta, original];
    Survey::adopt_orphans(disk, &mut surveys, 0).unwrap();
    let [_, original] = &mut surveys;
    let mut found = Contents::new();
    for message in original.messages() {
        let (bytes, _) = message.load(disk).unwrap();
        for &(lane, _) in &message.shares {
            let holder = original.holder(lane).expect("every orphan is adopted");
            found.insert((format!("{holder:?}"), message.ids.start, bytes.clone()));
        }
    }
    salvage(disk, original, Path::new("salvaged")).unwrap();
    assert_eq!(survey("salvaged").unwrap()[0].damage, []);
    let mut journal = open(disk, settings("salvaged", false)).expect("a salvaged store opens");
    match contents(disk, &mut journal) {
        Ok(contents) => assert_eq!(contents, found),
        Err(error) => assert!(has_lies, "{error}"),
    }
    false
}

/// The fixture's stores as steps, each whole and with a flipped bit.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for store in ["meta.db", "sync-msgs.db", "async-msgs.db"] {
        let directory = repository::path("tests/fixtures/store-v1/ringcast").join(store);
        let mut steps = Vec::new();
        for file in Listing::read(&Files, &directory).unwrap().segments {
            let (bytes, mut offset) = (std::fs::read(&file.path).unwrap(), DATA_START);
            let mut records = Vec::new();
            while let Some((_, end)) = read_batch(&bytes, &file.header, offset, &mut records) {
                for record in &records {
                    let body = record.body.unwrap();
                    let start = [RECORD, record.head.len() as u8];
                    steps.push([&start, record.head, &body[..body.len().min(64)]].concat());
                }
                steps.push(vec![BATCH]);
                offset = end;
            }
            steps.push(vec![SEGMENT]);
        }
        seeds.push(join(&steps));
        steps.push(vec![FLIP, 1, 0x60, 2, 1]);
        seeds.push(join(&steps));
    }
    seeds
}
