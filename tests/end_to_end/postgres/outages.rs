//! A database that goes away under a running broker.

use std::fs;
use std::process::Command;

use ringcast::DeliveryMode::Persistent;
use ringcast::{Error, ErrorCode};
use rustix::process::Signal;

use super::{Ledger, in_database};
use crate::support::*;

/// With a name, each commit takes effect, and then waits for a replica that there is not.
fn await_replica(postgres: &Postgres, name: &str) {
    postgres.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"));
    postgres.sql("SELECT pg_reload_conf()");
}

#[test]
fn a_broker_outlasts_its_database_and_goes_on_when_that_is_back() {
    let Some(mut postgres) = Postgres::start() else { return };
    let stores = database_stores(&postgres.url(), ["own"]);
    let setup = Setup::new().stores(&stores).queues("work store=own\nlocal failsafe");
    let setup = setup.set("ft_activation", "1s");
    let broker = setup.start();
    let mut ledger = Ledger::new(&broker);
    for signal in [Signal::QUIT, Signal::INT] {
        let ((), error) = ledger.load(&broker, || postgres.stop(signal));
        let code = error.code();
        assert!(matches!(code, Some(ErrorCode::STORE_FULL | ErrorCode::STORE_FAILED)), "{error:?}");
        assert_eq!(broker.count("peer_up"), 0);

        let connection = broker.connect();
        let refused =
            connection.producer(Persistent).unwrap().send(&queue("work"), &numbered(0, 0));
        assert_contains(refused.unwrap_err(), "the store's database is down");
        let mut transaction = connection.transaction(Persistent).unwrap();
        for name in ["local", "work"] {
            transaction.send(&queue(name), &numbered(0, 0)).unwrap();
        }
        assert_contains(transaction.commit([]).unwrap_err(), "the store's database is down");
        let mut subscriber = broker.subscribe(from_topic("news"));
        publish(&connection, &topic("news"), 0..10);
        expect(&mut subscriber, 0..10);
        persist(&connection, &queue("local"), 0..10);
        drain(broker.subscribe(from_queue("local")), 0..10);

        postgres.resume(&[]);
        broker.await_count("peer_up", 1);
    }
    ledger.audit(&broker);
    assert_eq!(broker.restart(Signal::KILL, &setup).count("queue_messages work"), 0);
}

#[test]
fn an_administrator_is_answered_while_a_delete_waits_for_the_database() {
    let Some(mut postgres) = Postgres::start() else { return };
    let broker = in_database(&postgres.url()).queues("work\nother").start();
    persist(&broker.connect(), &queue("work"), 0..10);
    postgres.stop(Signal::INT);
    let admin = broker.as_admin();
    let refusal = |command| admin.administer(command).unwrap_err();
    assert_contains(refusal("delete queue work"), "the command goes on when it is back");
    for command in ["purge queue other", "create queue new"] {
        assert_contains(refusal(command), "an earlier command waits for it; nothing has changed");
    }

    postgres.resume(&[]);
    broker.await_count("peer_up", 1);
    broker.command(&["create queue new", "create queue work"]);
    assert_eq!(broker.count("queue_messages work"), 0);
}

#[test]
fn a_send_whose_commit_has_no_answer_is_neither_confirmed_nor_refused_and_is_stored_once() {
    let Some(postgres) = Postgres::start() else { return };
    let setup = in_database(&postgres.url()).set("ft_activation", "200ms");
    let broker = setup.start();
    persist(&broker.connect(), &queue("work"), 0..1);
    let mut producer = broker.connect().producer(Persistent).unwrap();
    await_replica(&postgres, "absent");
    let failure = (1..100_000).find_map(|number| {
        let id = producer.next_id();
        Some((id, producer.send(&queue("work"), &numbered(number, 0)).err()?))
    });
    let (id, error) = failure.unwrap();
    assert!(matches!(error, Error::Disconnected(_)), "{error:?}");
    assert_contains(error, "may or may not be stored");

    await_replica(&postgres, "");
    broker.await_count("peer_up", 1);
    let (mut producer, last) =
        (broker.connect().resume_producer(Persistent, id).unwrap(), id.sequence() + 1);
    producer.send(&queue("work"), &numbered(last, 0)).unwrap();
    assert_eq!(broker.count("messages_duplicate"), 1);
    let broker = broker.restart(Signal::KILL, &setup);
    drain(broker.subscribe(from_queue("work")), 0..=last);
}

#[test]
fn a_commit_in_doubt_across_a_file_and_the_database_is_unknown_and_stays_whole() {
    let Some(postgres) = Postgres::start() else { return };
    let setup = Setup::new().stores(&database_stores(&postgres.url(), ["own"]));
    let setup = setup.queues("work store=own\nlocal failsafe").set("ft_activation", "200ms");
    let broker = setup.start();
    let mut transaction = broker.connect().transaction(Persistent).unwrap();
    let mut commit = |number| {
        for name in ["local", "work"] {
            transaction.send(&queue(name), &numbered(number, 0))?;
        }
        transaction.commit([])
    };
    commit(0).unwrap();
    await_replica(&postgres, "absent");
    let (last, error) =
        (1..100_000).find_map(|number| Some((number, commit(number).err()?))).unwrap();
    assert!(matches!(error, Error::CommitUnknown(_)), "{error:?}");

    // A stop does not wait for the database.
    broker.process.signal(Signal::TERM);
    let (said, folder) = broker.await_failure();
    assert_contains(said, "cannot use the database");
    await_replica(&postgres, "");
    let broker = setup.start_in(folder);
    let stored = broker.count("queue_messages work");
    assert!((last..=last + 1).contains(&stored));
    for name in ["local", "work"] {
        drain(broker.subscribe(from_queue(name)), 0..stored);
    }
}

#[test]
fn a_database_that_comes_back_without_its_last_commits_stops_the_broker() {
    let Some(mut postgres) = Postgres::start() else { return };
    let (setup, folder) = (in_database(&postgres.url()), postgres.folder().to_owned());
    let broker = setup.start();
    persist(&broker.connect(), &queue("work"), 0..10);
    postgres.stop(Signal::INT);
    broker.await_count("peer_up", 0);
    Process::run(Command::new("cp").args(["-a", "data", "copy"]).current_dir(&folder), "")
        .exited(0);
    postgres.resume(&[]);
    broker.await_count("peer_up", 1);
    persist(&broker.connect(), &queue("work"), 10..20);

    postgres.stop(Signal::INT);
    fs::remove_dir_all(folder.join("data")).unwrap();
    fs::rename(folder.join("copy"), folder.join("data")).unwrap();
    postgres.resume(&[]);
    let (said, folder) = broker.await_failure();
    assert_contains(said, "come back without commits that it had confirmed");
    let broker = setup.start_in(folder);
    drain(broker.subscribe(from_queue("work")), 0..10);
}
