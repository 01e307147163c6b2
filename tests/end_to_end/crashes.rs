//! Kills under load, and answers that never arrive: nothing confirmed is lost, and nothing doubled.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use ringcast::DeliveryMode::Persistent;
use ringcast::{Acknowledge, Connection, Error, MessageId};
use rustix::process::Signal;

use crate::support::*;

/// An orderly stop under load has the same promises to keep.
const ENDINGS: [Signal; 3] = [Signal::KILL, Signal::TERM, Signal::KILL];
/// Bounds a load whose broker is never killed.
const MAX_MESSAGES: u64 = 1_000_000;

/// Runs `load` until it has raised its counter by `steps`, and kills the broker under it.
#[track_caller]
fn kill_under(
    broker: &Broker,
    signal: Signal,
    steps: u64,
    load: impl FnOnce(&Connection, &AtomicU64) -> Result<(), Error> + Send,
) {
    let (connection, progress) = (broker.connect(), AtomicU64::new(0));
    thread::scope(|scope| {
        let load = scope.spawn(|| load(&connection, &progress));
        wait_until("the load is under way", || {
            load.is_finished() || progress.load(Ordering::Relaxed) >= steps
        });
        broker.process.signal(signal);
        let error = load.join().unwrap().unwrap_err();
        assert!(matches!(error, Error::Disconnected(_) | Error::CommitUnknown(_)), "{error:?}");
    });
}

#[test]
fn a_producer_that_resumes_after_each_kill_has_every_message_stored_once() {
    for (setup, store) in layouts().map(Setup::with_stores).zip(STORES.into_iter().cycle()) {
        let name = format!("{store}.work");
        let mut broker = setup.start();
        let source = broker.connect().producer(Persistent).unwrap().next_id().producer();
        let (mut confirmed, mut sent) = (0, 0);
        for signal in ENDINGS {
            kill_under(&broker, signal, 10, |connection, progress| {
                let first = MessageId::new(source, confirmed);
                let mut producer = connection.resume_producer(Persistent, first)?;
                for number in first.sequence()..MAX_MESSAGES {
                    sent = sent.max(number + 1);
                    producer.feed(&queue(&name), &numbered(number, 500))?;
                    if number % 50 == 49 {
                        producer.sync()?;
                        confirmed = number + 1;
                        progress.fetch_add(1, Ordering::Relaxed);
                    }
                }
                Ok(())
            });
            broker = broker.restart(signal, &setup);
            assert!((confirmed..=sent).contains(&broker.count(&format!("queue_messages {name}"))));
        }
        let mut producer = broker
            .connect()
            .resume_producer(Persistent, MessageId::new(source, confirmed))
            .unwrap();
        for number in confirmed..sent {
            producer.feed(&queue(&name), &numbered(number, 500)).unwrap();
        }
        producer.sync().unwrap();
        drain(broker.subscribe(from_queue(&name).prefetch(500)), 0..sent);
    }
}

#[test]
fn transactions_across_shards_and_stores_stay_whole_through_kills() {
    const MESSAGES: u64 = 10_000;
    let outputs = STORES.map(|store| format!("{store}.out"));
    let durable = || from_topic("custom.news").durable("audit");
    for setup in layouts().map(Setup::with_stores) {
        let mut broker = setup.start();
        broker.subscribe(durable()).close().unwrap();
        persist(&broker.connect(), &queue("safe.in"), 0..MESSAGES);
        let mut moved = 0;
        for signal in ENDINGS {
            kill_under(&broker, signal, 5, |connection, progress| {
                let mut input = connection
                    .subscribe(from_queue("safe.in").acknowledge(Acknowledge::Transacted))?;
                let mut transaction = connection.transaction(Persistent)?;
                while let Some(event) = input.receive(PATIENCE)? {
                    let message = numbered(number_of(&event.into_delivery().unwrap()), 0);
                    for to in outputs.iter().map(|name| queue(name)).chain([topic("custom.news")]) {
                        transaction.send(&to, &message)?;
                    }
                    transaction.commit([&mut input])?;
                    moved += 1;
                    progress.fetch_add(1, Ordering::Relaxed);
                }
                Ok(())
            });
            broker = broker.restart(signal, &setup);
            let taken = MESSAGES - broker.count("queue_messages safe.in");
            assert!((moved..=moved + 1).contains(&taken), "{moved} confirmed, {taken} taken");
            moved = taken;
        }
        for from in outputs.iter().map(|name| from_queue(name)).chain([durable()]) {
            drain(broker.subscribe(from), 0..moved);
        }
        expect(&mut broker.subscribe(from_queue("safe.in")), [moved]);
    }
}

#[test]
fn a_message_resent_after_a_lost_confirmation_and_a_restart_is_not_delivered_again() {
    for (setup, store) in layouts().map(Setup::with_stores).zip(STORES.into_iter().cycle()) {
        let name = format!("{store}.work");
        let broker = setup.start();
        let (relay, connection) = Relay::connect(&broker);
        let mut producer = connection.producer(Persistent).unwrap();
        relay.lose_replies();
        let id = producer.feed(&queue(&name), &numbered(0, 0)).unwrap();
        producer.flush().unwrap();
        drain(broker.subscribe(from_queue(&name)), [0]);
        drop(relay);
        assert!(matches!(producer.sync(), Err(Error::Disconnected(_))));

        let broker = broker.restart(Signal::KILL, &setup);
        let mut producer = broker.connect().resume_producer(Persistent, id).unwrap();
        assert_eq!(producer.send(&queue(&name), &numbered(0, 0)).unwrap(), id);
        producer.send(&queue(&name), &numbered(1, 0)).unwrap();
        drain(broker.subscribe(from_queue(&name)), [1]);
        assert_eq!((broker.count("messages_duplicate"), broker.count("store_live_bytes")), (1, 0));
    }
}

#[test]
fn a_commit_whose_reply_is_lost_is_reported_as_unknown_and_never_as_rolled_back() {
    for setup in drivers().map(Setup::with_stores) {
        let broker = setup.start();
        persist(&broker.connect(), &queue("safe.in"), 0..2);
        let (relay, connection) = Relay::connect(&broker);
        let mut input = connection
            .subscribe(from_queue("safe.in").acknowledge(Acknowledge::Transacted))
            .unwrap();
        let mut transaction = connection.transaction(Persistent).unwrap();
        transaction.send(&queue("custom.out"), &next(&mut input)).unwrap();
        relay.lose_replies();
        let commit = thread::spawn(move || transaction.commit([&mut input]));
        drain(broker.subscribe(from_queue("custom.out")), [0]);
        drop(relay);
        let outcome = commit.join().unwrap();
        assert!(matches!(outcome, Err(Error::CommitUnknown(_))), "{outcome:?}");
        let broker = broker.restart(Signal::KILL, &setup);
        drain(broker.subscribe(from_queue("safe.in")), [1]);
    }
}
