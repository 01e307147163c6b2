//! Commits whose answers are lost, and transactions that a reconnect cuts in two.

use std::thread;
use std::time::Duration;

use ringcast::{Acknowledge, ConnectOptions, Connection, DeliveryMode, Error};

use super::rig::*;
use crate::support::*;

/// Moves message 0 from `in` to `out` in a transaction, while `meddle` has its way with the link.
fn commit_beside(
    reconnect_timeout: Duration,
    lose: fn(&Proxy),
    meddle: impl FnOnce(&Proxy, &Broker) + Send,
) -> (ringcast::Result<()>, Broker) {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    persist(&broker.connect(), &queue("in"), 0..1);
    let options = ConnectOptions::new(proxy.urls()).reconnect_timeout(reconnect_timeout);
    let connection = Connection::connect(options).unwrap();
    let mut input =
        connection.subscribe(from_queue("in").acknowledge(Acknowledge::Transacted)).unwrap();
    let mut transaction = connection.transaction(DeliveryMode::Persistent).unwrap();
    transaction.send(&queue("out"), &next(&mut input)).unwrap();
    lose(&proxy);
    let outcome = thread::scope(|scope| {
        scope.spawn(|| meddle(&proxy, &broker));
        transaction.commit([&mut input])
    });
    (outcome, broker)
}

#[test]
fn a_commit_whose_answer_was_lost_is_reported_as_done() {
    let (outcome, broker) = commit_beside(PATIENCE, Proxy::lose_replies, |proxy, broker| {
        broker.await_count("queue_messages out", 1);
        proxy.cut();
    });
    outcome.unwrap();
    drain(broker.subscribe(from_queue("out")), [0]);
    drain(broker.subscribe(from_queue("in")), []);
}

#[test]
fn a_commit_that_never_arrived_is_reported_as_rolled_back() {
    let (outcome, broker) = commit_beside(PATIENCE, Proxy::lose_requests, |proxy, _| {
        proxy.await_loss();
        proxy.cut();
    });
    assert!(matches!(outcome, Err(Error::RolledBack(_))), "{outcome:?}");
    drain(broker.subscribe(from_queue("out")), []);
    drain(broker.subscribe(from_queue("in")), [0]);
}

#[test]
fn without_a_broker_to_ask_the_outcome_is_unknown() {
    let timeout = Duration::from_millis(200);
    let (outcome, _broker) = commit_beside(timeout, Proxy::lose_replies, |proxy, broker| {
        broker.await_count("queue_messages out", 1);
        proxy.sever();
    });
    assert!(matches!(outcome, Err(Error::CommitUnknown(_))), "{outcome:?}");
}

#[test]
fn a_transaction_that_had_begun_is_rolled_back_and_an_idle_one_goes_on() {
    let mut pair = Pair::of(Setup::new().with_stores());
    let (connection, out) = (pair.connect(), queue("safe.out"));
    persist(&connection, &queue("safe.in"), 0..2);
    let subscription = from_queue("safe.in").acknowledge(Acknowledge::Transacted);
    let mut input = connection.subscribe(subscription).unwrap();
    let [mut reading, mut sending, mut idle] =
        [(); 3].map(|()| connection.transaction(DeliveryMode::Persistent).unwrap());
    expect(&mut input, [0]);
    // Long enough to leave at once.
    sending.send(&out, &numbered(10, 100_000)).unwrap();
    idle.send(&out, &numbered(20, 0)).unwrap();
    idle.commit([]).unwrap();
    pair.fail_over();
    await_reconnect(&connection);

    sending.send(&out, &numbered(11, 0)).unwrap();
    assert!(matches!(sending.commit([]), Err(Error::RolledBack(_))));
    assert!(matches!(reading.commit([&mut input]), Err(Error::RolledBack(_))));
    idle.send(&out, &numbered(21, 0)).unwrap();
    idle.commit([]).unwrap();
    expect(&mut input, 0..2);
    sending.send(&out, &numbered(12, 0)).unwrap();
    sending.commit([&mut input]).unwrap();
    input.close().unwrap();
    drain(connection.subscribe(from_queue("safe.out")).unwrap(), [20, 21, 12]);
    drain(connection.subscribe(from_queue("safe.in")).unwrap(), []);
}

#[test]
fn transactions_move_each_message_once_across_failovers() {
    const MESSAGES: u64 = 600;
    let mut pair = Pair::of(Setup::new().with_stores());
    let connection = pair.connect();
    persist(&connection, &queue("safe.in"), 0..MESSAGES);
    let subscription = from_queue("safe.in").acknowledge(Acknowledge::Transacted);
    let mut input = connection.subscribe(subscription).unwrap();
    let mut transaction = connection.transaction(DeliveryMode::Persistent).unwrap();
    let (progress, milestones) = std::sync::mpsc::sync_channel(0);
    thread::scope(|scope| {
        scope.spawn(|| milestones.into_iter().for_each(|()| pair.fail_over()));
        let mut moved = 0;
        while moved < MESSAGES {
            let message = next(&mut input);
            // A wrong word on the last commit would show here.
            assert_eq!(number_of(&message), moved);
            transaction.send(&queue("custom.out"), &message).unwrap();
            match transaction.commit([&mut input]) {
                Err(Error::RolledBack(_)) => continue,
                outcome => outcome.unwrap(),
            }
            moved += 1;
            if moved % 100 == 50 {
                progress.send(()).unwrap();
            }
        }
        drop(progress);
    });
    drain(connection.subscribe(from_queue("custom.out")).unwrap(), 0..MESSAGES);
}
