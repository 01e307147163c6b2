//! A disk that is full or fails, and files that are not as the broker left them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ringcast::DeliveryMode::Persistent;
use ringcast::{Acknowledge, Error, ErrorCode};
use rustix::process::Signal;

use crate::support::*;

const VERSION_OFFSET: usize = 8;
const CHECKSUM_OFFSET: usize = 40;

/// The files of `$sys.failsafe`, under a broker's folder.
fn failsafe_files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder.join("data/ringcast/sync-msgs.db")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// The file that holds the message with this number, and where in it that is.
fn find(files: &BTreeMap<PathBuf, Vec<u8>>, number: u64) -> (PathBuf, usize) {
    let text = format!("{number}    ");
    let place = |bytes: &[u8]| {
        bytes.windows(text.len()).take(100_000).position(|part| part == text.as_bytes())
    };
    files.iter().find_map(|(path, bytes)| Some((path.clone(), place(bytes)?))).unwrap()
}

#[test]
fn a_full_disk_refuses_sends_even_across_a_restart_and_takes_them_once_it_has_drained() {
    on_small_disk(40, |disk| {
        for (index, setup) in drivers().enumerate() {
            let data = disk.join("data");
            let setup = setup.set("store", data.display()).queues(["> failsafe", ">"][index]);
            let broker = setup.start();
            let mut producer = broker.connect().producer(Persistent).unwrap();
            let mut send = |number| producer.send(&queue("work"), &numbered(number, 50_000));
            let taken = (0..1000).take_while(|&number| send(number).is_ok()).count() as u64;
            assert!((300..840).contains(&taken), "{taken}");
            let refusal = send(taken);
            assert_contains(refusal.as_ref().unwrap_err(), "disk is full");
            assert_eq!(code_of(refusal), ErrorCode::STORE_FULL);
            let folder = broker.restart(Signal::KILL, &setup).stop(Signal::TERM);
            // Something else takes the last of the room.
            fs::write(data.join("ballast"), vec![1; 8 << 20]).unwrap_err();

            let broker = setup.start_in(folder);
            let connection = broker.connect();
            let mut transaction = connection.transaction(Persistent).unwrap();
            (0..100)
                .for_each(|_| _ = transaction.send(&queue("work"), &numbered(0, 50_000)).unwrap());
            assert_eq!(code_of(transaction.commit([])), ErrorCode::STORE_FULL);
            let durable = connection.subscribe(from_topic("news").durable("reader"));
            assert_eq!(code_of(durable), ErrorCode::STORE_FULL);

            let mut consumer = connection
                .subscribe(from_queue("work").acknowledge(Acknowledge::Transacted))
                .unwrap();
            expect(&mut consumer, 0..10);
            transaction.commit([&mut consumer]).unwrap();
            consumer.close().unwrap();
            drain(broker.subscribe(from_queue("work")), 10..taken);
            let mut producer = connection.producer(Persistent).unwrap();
            wait_until("sends work again", || {
                producer.send(&queue("work"), &numbered(taken, 50_000)).is_ok()
            });
            let broker = broker.restart(Signal::TERM, &setup);
            drain(broker.subscribe(from_queue("work")), [taken]);
            drop(broker);
            fs::remove_dir_all(data).unwrap();
        }
    });
}

#[test]
fn a_disk_too_small_for_a_store_refuses_its_messages_and_serves_the_rest() {
    on_small_disk(2, |disk| {
        let broker = Setup::new().set("store", disk.display()).start();
        let outcome = Process::run(&mut broker.client("send --queue work"), "lost\n").exited(1);
        assert_contains(outcome.stderr, "store_full");
        assert_contains(broker.process.await_line("No space left"), "async-msgs.db");
        publish(&broker.connect(), &queue("work"), 0..5);
        drain(broker.subscribe(from_queue("work")), 0..5);
        broker.stop(Signal::TERM);
    });
}

#[test]
fn a_damaged_foreign_or_newer_file_stops_the_start_and_nothing_is_altered() {
    let setup = Setup::new().queues("> failsafe");
    let [folder, other] = [(); 2].map(|()| {
        let broker = setup.start();
        for first in [100, 110] {
            publish_sized(&broker.connect(), Persistent, &queue("work"), first..first + 10, 100);
        }
        broker.stop(Signal::TERM)
    });
    let sound = failsafe_files(folder.path());
    let (path, offset) = find(&sound, 105);
    let flipped = |offset: usize| {
        let mut bytes = sound[&path].clone();
        bytes[offset] ^= 0x40;
        bytes
    };
    let mut newer = flipped(VERSION_OFFSET);
    let checksum = crc32fast::hash(&newer[..CHECKSUM_OFFSET]);
    newer[CHECKSUM_OFFSET..][..4].copy_from_slice(&checksum.to_le_bytes());
    let others = failsafe_files(other.path());
    let stray = path.with_file_name("00000099.journal");
    for (path, bytes, cause) in [
        (&path, flipped(offset), "damaged at offset"),
        (&path, flipped(find(&sound, 119).1), "damaged at offset"),
        (&path, flipped(VERSION_OFFSET + 12), "damaged at offset 0"),
        (&path, flipped(VERSION_OFFSET), "damaged at offset 0"),
        (&path, newer, "use a newer one"),
        (&stray, noise(5000), "does not start as a Ringcast journal"),
        (&stray, others[&find(&others, 105).0].clone(), "belongs to another store"),
    ] {
        fs::write(path, bytes).unwrap();
        let before = failsafe_files(folder.path());
        let said = Process::run(&mut setup.command(folder.path()), "").exited(1).stderr;
        assert_contains(&said, cause);
        assert_contains(&said, path.to_str().unwrap());
        assert!(failsafe_files(folder.path()) == before, "after {said}");
        match sound.get(path) {
            Some(bytes) => fs::write(path, bytes).unwrap(),
            None => fs::remove_file(path).unwrap(),
        }
    }
    let broker = setup.start_in(folder);
    drain(broker.subscribe(from_queue("work")), 100..120);
}

#[test]
fn a_last_file_that_was_cut_short_gives_what_it_has_and_draws_a_warning() {
    let setup = Setup::new().queues("> failsafe");
    let broker = setup.start();
    for number in [100, 101] {
        publish_sized(&broker.connect(), Persistent, &queue("work"), number..number + 1, 100);
    }
    let folder = broker.stop(Signal::TERM);
    let files = failsafe_files(folder.path());
    let (path, offset) = find(&files, 101);
    fs::write(&path, &files[&path][..offset]).unwrap();
    let broker = setup.start_in(folder);
    assert_contains(broker.process.await_line("no crash does that"), path.to_str().unwrap());
    persist(&broker.connect(), &queue("work"), 102..103);
    let broker = broker.restart(Signal::KILL, &setup);
    drain(broker.subscribe(from_queue("work")), [100, 102]);
}

#[test]
fn a_sync_that_fails_stops_the_broker_with_nothing_confirmed_or_delivered() {
    let setup = Setup::new().set("io", "epoll").queues("> failsafe");
    let broker = with_failing_call(libc::SYS_fdatasync, libc::EIO, || setup.start());
    let mut consumer = broker.subscribe(from_queue("work"));
    let sent = broker.connect().producer(Persistent).unwrap().send(&queue("work"), &numbered(0, 0));
    assert!(matches!(sent, Err(Error::Disconnected(_))), "{sent:?}");
    assert_eq!(code_of(sent), ErrorCode::STORE_FAILED);
    assert_eq!(code_of(consumer.receive(PATIENCE)), ErrorCode::STORE_FAILED);
    let (said, folder) = broker.await_failure();
    assert_contains(&said, "sync-msgs.db");
    assert_contains(&said, "Input/output error");
    persist(&setup.start_in(folder).connect(), &queue("work"), 0..1);
}

#[test]
fn a_store_that_is_removed_under_the_broker_stops_it_and_confirms_no_more() {
    for setup in drivers() {
        let broker = setup.queues("> failsafe").start();
        let mut producer = broker.connect().producer(Persistent).unwrap();
        producer.send(&queue("work"), &numbered(100, 100)).unwrap();
        let folder = broker.data_folder().join("ringcast/sync-msgs.db");
        wait_until("the store is removed", || fs::remove_dir_all(&folder).is_ok());
        let sent = producer.send(&queue("work"), &numbered(101, 100));
        assert_eq!(code_of(sent), ErrorCode::STORE_FAILED);
        assert_contains(broker.await_failure().0, "No such file");
    }
}

#[test]
fn damage_that_a_read_finds_stops_the_broker_and_is_not_delivered() {
    for setup in drivers() {
        let setup = setup.queues("> failsafe");
        let broker = setup.start();
        publish_sized(&broker.connect(), Persistent, &queue("work"), 100..120, 100);
        let folder = broker.stop(Signal::TERM);
        let mut files = failsafe_files(folder.path());
        let (path, offset) = find(&files, 100);
        let broker = setup.start_in(folder);
        let bytes = files.get_mut(&path).unwrap();
        bytes[offset] = b'9';
        fs::write(&path, bytes).unwrap();
        let received = broker
            .connect()
            .subscribe(from_queue("work"))
            .and_then(|mut consumer| consumer.receive(PATIENCE));
        assert_eq!(code_of(received), ErrorCode::STORE_FAILED);
        assert_contains(broker.await_failure().0, &format!("{} is damaged", path.display()));
    }
}

#[test]
fn a_second_broker_is_kept_off_a_store_outside_its_data_folder() {
    let disk = tempfile::tempdir().unwrap();
    let stores = format!("[far]\nfile = {}/far.db", disk.path().display());
    let setup = Setup::new().stores(&stores).queues("work store=far");
    let first = setup.start();
    persist(&first.connect(), &queue("work"), 0..5);
    let folder = tempfile::tempdir().unwrap();
    let said = Process::run(&mut setup.command(folder.path()), "").exited(1).stderr;
    assert_contains(said, &format!("in use by another broker (process {})", first.process.id()));
    drain(first.subscribe(from_queue("work")), 0..5);
}
