//! What bounds a queue: `maxmsgs`, `maxbytes`, `overflowPolicy`, `flowControl`, and the number of
//! dynamic queues.

use std::thread;

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Acknowledge, ErrorCode};
use rustix::process::Signal;

use crate::queue_ways::*;
use crate::support::*;

#[test]
fn a_full_queue_refuses_sends_until_a_message_is_acknowledged() {
    for way in ways() {
        // Room for 100 messages with their headers, and not for one more.
        let probe = way.setup(">").start();
        way.send(&probe, "probe", 1000..1001);
        let bytes = probe.count("queue_bytes probe") * 201 / 2;
        let setup = way.setup(&format!(
            "count maxmsgs=100\nbytes maxbytes={bytes}\n\
             reject maxmsgs=100, overflowPolicy=rejectIncoming"
        ));
        let (broker, names) = (setup.start(), ["count", "bytes", "reject"]);
        names.iter().for_each(|name| way.send(&broker, name, 1000..1100));
        let broker = way.interrupt(broker, &setup);
        let mut producer = broker.connect().producer(way.mode).unwrap();
        for name in names {
            let mut send = || producer.send(&queue(name), &way.message(1100));
            let mut consumer = broker.subscribe(from_queue(name).acknowledge(Acknowledge::Client));
            let first = next(&mut consumer);
            assert_eq!(code_of(send()), ErrorCode::DESTINATION_FULL, "{name}");
            consumer.acknowledge([first.tag()]).unwrap();
            consumer.close().unwrap();
            send().unwrap();
            expect(&mut broker.subscribe(from_queue(name).prefetch(100)), 1001..1101);
        }
        assert_eq!(broker.count("messages_refused destination_full"), 3);
    }
}

#[test]
fn discard_old_keeps_the_newest_whatever_their_priority() {
    for way in ways() {
        let bytes = way.bytes * 3 / 2 + 50;
        let setup = way.setup(&format!(
            "> overflowPolicy=discardOld\ncount maxmsgs=100\nbytes maxbytes={bytes}"
        ));
        let broker = setup.start();
        way.send(&broker, "bytes", 0..10);
        way.send_with(&broker, "count", 0..BACKLOG, |producer, number| {
            producer.set_priority(if number < 10 { 9 } else { 4 }).unwrap()
        });
        broker.await_count("messages_discarded overflow", 9 + 20);
        let broker = way.interrupt(broker, &setup);
        way.send(&broker, "count", BACKLOG..BACKLOG + 5);
        broker.await_count("queue_messages count", 100);
        broker.await_count("queue_messages bytes", 1);
        expect_listed(&broker, "count", "", 25..BACKLOG + 5);
        expect_listed(&broker, "bytes", "", [9]);
    }
}

#[test]
fn discard_old_takes_the_oldest_even_if_that_is_delayed() {
    for way in ways().take(3) {
        let broker = way.setup("work maxmsgs=3, overflowPolicy=discardOld").start();
        way.send_with(&broker, "work", 0..1, |producer, _| producer.set_delivery_delay(HOUR));
        way.send(&broker, "work", 1..4);
        broker.await_count("messages_discarded overflow", 1);
        expect_listed(&broker, "work", "", 1..4);
    }
}

#[test]
fn a_transaction_that_would_overfill_a_queue_is_rolled_back_whole() {
    let broker = Setup::new().queues(">\nsmall maxmsgs=2").start();
    let mut transaction = broker.connect().transaction(Persistent).unwrap();
    let mut commit = |numbers: std::ops::Range<u64>| {
        for (number, name) in numbers.flat_map(|number| [(number, "other"), (number, "small")]) {
            transaction.send(&queue(name), &numbered(number, 0)).unwrap();
        }
        transaction.commit([])
    };
    assert_eq!(code_of(commit(0..3)), ErrorCode::DESTINATION_FULL);
    commit(3..5).unwrap();
    ["small", "other"].iter().for_each(|name| expect_listed(&broker, name, "", 3..5));
}

#[test]
fn flow_control_holds_nobody_back_unless_it_is_switched_on() {
    let broker = Setup::new().queues("work flowControl=1KB").start();
    publish_sized(&broker.connect(), Persistent, &queue("work"), 0..200, 25_000);
    assert_eq!(broker.count("producers_paused"), 0);
}

#[test]
fn one_connection_can_consume_from_the_full_queue_that_its_producer_waits_for() {
    const MESSAGES: u64 = 300;
    for (way, is_transacted) in ways().take(3).zip([false, true, true]) {
        let broker = way.setup("work flowControl=100KB").set("flow_control", "on").start();
        let connection = broker.connect();
        thread::scope(|scope| {
            scope.spawn(|| {
                publish_sized(&connection, way.mode, &queue("work"), 0..MESSAGES, 25_000)
            });
            wait_until("the producer waits", || broker.count("producers_paused") > 0);
            assert!(broker.count("queue_messages work") < MESSAGES);
            let mode = if is_transacted { Acknowledge::Transacted } else { Acknowledge::Auto };
            let mut consumer = connection.subscribe(from_queue("work").acknowledge(mode)).unwrap();
            let mut transaction = connection.transaction(way.mode).unwrap();
            for first in (0..MESSAGES).step_by(3) {
                expect(&mut consumer, first..first + 3);
                if is_transacted {
                    transaction.commit([&mut consumer]).unwrap();
                }
            }
        });
    }
}

#[test]
fn a_commit_to_a_full_queue_waits_unless_it_acknowledges() {
    let broker = Setup::new().queues("work flowControl=1KB").set("flow_control", "on").start();
    let connection = broker.connect();
    let send = |number| {
        let mut transaction = connection.transaction(Persistent).unwrap();
        transaction.send(&queue("work"), &numbered(number, 2000)).unwrap();
        transaction
    };
    send(0).commit([]).unwrap();
    let from = from_queue("work").acknowledge(Acknowledge::Transacted);
    let mut consumer = connection.subscribe(from).unwrap();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| send(2).commit([]).unwrap());
        broker.await_count("producers_paused", 1);
        expect(&mut consumer, [0]);
        let mut transaction = send(1);
        transaction.commit([&mut consumer]).unwrap();
        expect(&mut consumer, [1]);
        transaction.commit([&mut consumer]).unwrap();
        expect(&mut consumer, [2]);
        waiting.join().unwrap();
    });
}

#[test]
fn a_commit_that_waits_holds_back_no_other_queue_and_does_not_delay_a_stop() {
    let setup = Setup::new().queues("> flowControl=1KB").set("flow_control", "on");
    let broker = setup.start();
    // Some of these are on another core than the full one.
    let others = ["a", "b", "c", "d", "e", "f"];
    let connection = broker.connect();
    let commit = |names: &[&str], number| {
        let mut transaction = connection.transaction(Persistent).unwrap();
        for name in names {
            transaction.send(&queue(name), &numbered(number, 2000)).unwrap();
        }
        move || transaction.commit([])
    };
    commit(&["full"], 0)().unwrap();
    let waiting = thread::spawn(commit(&[&others[..], &["full"]].concat(), 1));
    broker.await_count("producers_paused", 1);
    let free = thread::spawn(commit(&others, 2));
    wait_until("the other commit ends", || free.is_finished());
    free.join().unwrap().unwrap();
    let broker = broker.restart(Signal::TERM, &setup);
    waiting.join().unwrap().unwrap_err();
    others.iter().for_each(|name| expect_listed(&broker, name, "", [2]));
}

#[test]
fn dynamic_queues_are_limited_in_number_and_go_when_they_are_idle() {
    let setup = Setup::new().queues("fixed\ndynamic.*").confirming().set("cores", 1);
    let broker = setup.set("max_destinations_per_core", 2).start();
    let connection = broker.connect();
    ["dynamic.a", "dynamic.b", "fixed"]
        .map(queue)
        .iter()
        .for_each(|to| publish(&connection, to, 0..1));
    let mut producer = connection.producer(NonPersistent).unwrap();
    let mut send = |name| producer.send(&queue(name), &numbered(0, 0));
    assert_eq!(code_of(send("unknown")), ErrorCode::NO_SUCH_DESTINATION);
    assert_eq!(code_of(send("dynamic.c")), ErrorCode::LIMIT_EXCEEDED);
    assert_eq!(code_of(connection.subscribe(from_queue("dynamic.c"))), ErrorCode::LIMIT_EXCEEDED);
    assert_eq!(code_of(connection.temporary_queue()), ErrorCode::LIMIT_EXCEEDED);
    ["dynamic.a", "fixed"].iter().for_each(|name| drain(broker.subscribe(from_queue(name)), [0]));
    broker.await_count("queues", 2);
    send("dynamic.c").unwrap();
}
