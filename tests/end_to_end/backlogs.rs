//! More than fits in memory: deep backlogs, long messages, and the disk space that they leave.

use std::thread;

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Acknowledge, ErrorCode, Message};
use rustix::process::Signal;

use crate::support::*;

const MB: u64 = 1 << 20;

#[test]
fn a_backlog_of_many_times_the_memory_limit_keeps_its_order_and_stays_out_of_memory() {
    const MESSAGES: u64 = 10_000;
    let durable = from_topic("news").durable("reader");
    let routes = [
        (NonPersistent, queue("work"), from_queue("work")),
        (Persistent, queue("work"), from_queue("work")),
        (NonPersistent, topic("news"), durable),
    ];
    for (setup, (mode, to, from)) in layouts().step_by(2).zip(routes) {
        let broker = setup.confirming().set("max_msg_memory", "4MB").start();
        broker.subscribe(from.clone()).close().unwrap();
        let before = broker.peak_memory_bytes();
        publish_sized(&broker.connect(), mode, &to, 0..MESSAGES, 12_000);
        assert_eq!(broker.count("messages_swapped") > 0, mode == NonPersistent);
        drain(broker.subscribe(from.prefetch(100)), 0..MESSAGES);
        let growth = broker.peak_memory_bytes() - before;

        assert!(growth < 80 * MB, "114 MB of messages took {} MB", growth / MB);
        broker.await_count("store_live_bytes $sys.nonfailsafe", 0);
    }
}

#[test]
fn the_memory_of_a_backlog_goes_back_to_the_system_though_a_later_message_stays() {
    let broker = Setup::new().set("cores", 1).confirming().start();
    let (connection, before) = (broker.connect(), broker.memory_bytes());
    publish_sized(&connection, NonPersistent, &queue("work"), 0..1000, 100_000);
    publish_sized(&connection, NonPersistent, &queue("later"), 0..1, 100_000);
    assert!(broker.memory_bytes() > before + 90 * MB);
    drain(broker.subscribe(from_queue("work").prefetch(100)), 0..1000);
    wait_until("the broker has shrunk", || broker.memory_bytes() < before + 50 * MB);
}

#[test]
fn swapped_messages_do_not_outlast_the_broker() {
    let setup = Setup::new().set("max_msg_memory", "1MB");
    let broker = setup.start();
    publish_sized(&broker.connect(), NonPersistent, &queue("work"), 100..400, 10_000);
    assert!(broker.count("messages_swapped") > 0);
    persist(&broker.connect(), &queue("work"), 0..3);
    let broker = broker.restart(Signal::TERM, &setup);
    assert_eq!(broker.count("queue_messages work"), 3);
    drain(broker.subscribe(from_queue("work")), 0..3);
}

#[test]
fn under_a_limit_lowered_beneath_the_backlog_sends_are_refused_until_it_has_drained() {
    for setup in drivers() {
        let broker = setup.start();
        publish_sized(&broker.connect(), Persistent, &queue("work"), 0..300, 10_000);
        let setup = setup.set("msg_swapping", "off").set("max_msg_memory", "1MB");
        let broker = broker.restart(Signal::TERM, &setup);
        let mut producer = broker.connect().producer(Persistent).unwrap();
        let mut send = |number| producer.send(&queue("work"), &numbered(number, 10_000));
        assert_eq!(code_of(send(1000)), ErrorCode::OUT_OF_MEMORY);
        drain(broker.subscribe(from_queue("work")), 0..300);

        let taken = (0..200).take_while(|&number| send(number).is_ok()).count() as u64;
        assert!((90..=104).contains(&taken), "{taken}");
        drain(broker.subscribe(from_queue("work")), 0..taken);
    }
}

#[test]
fn a_recovered_backlog_and_new_sends_come_once_each_and_in_order() {
    for (setup, store) in layouts().map(Setup::with_stores).zip(STORES.into_iter().rev().cycle()) {
        let name = format!("{store}.work");
        let broker = setup.start();
        publish_sized(&broker.connect(), Persistent, &queue(&name), 0..3000, 4000);
        let broker = broker.restart(Signal::KILL, &setup);
        let connection = broker.connect();
        thread::scope(|scope| {
            scope.spawn(|| {
                for (first, mode) in
                    (3000..6000).step_by(100).zip([Persistent, NonPersistent].into_iter().cycle())
                {
                    publish_sized(&connection, mode, &queue(&name), first..first + 100, 4000);
                }
            });
            drain(broker.subscribe(from_queue(&name).prefetch(100)), 0..6000);
        });
    }
}

#[test]
fn two_lingering_messages_do_not_keep_a_hundred_segments_of_traffic_on_disk() {
    const BATCH: u64 = 70;
    let setup = Setup::new().durables("news reader");
    let broker = setup.start();
    let connection = broker.connect();
    persist(&connection, &queue("idle"), 1..2);
    persist(&connection, &topic("news"), 2..3);
    let mut consumer = broker.subscribe(from_queue("busy"));
    // Each batch is a little more than a segment of 4 MB.
    for first in (0..100).map(|batch| batch * BATCH) {
        publish_sized(&connection, Persistent, &queue("busy"), first..first + BATCH, 60_000);
        expect(&mut consumer, first..first + BATCH);
    }
    consumer.close().unwrap();
    let folder = broker.data_folder().join("ringcast/async-msgs.db");
    wait_until("the store is small", || {
        let sizes =
            folder.read_dir().unwrap().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len()));
        sizes.sum::<u64>() <= 48 * MB
    });
    let broker = broker.restart(Signal::KILL, &setup);
    drain(broker.subscribe(from_queue("idle")), [1]);
    drain(broker.subscribe(from_topic("news").durable("reader")), [2]);
    drain(broker.subscribe(from_queue("busy")), []);
}

#[test]
fn a_message_of_many_segments_and_more_than_the_memory_limit_comes_back_whole() {
    let long = Message::bytes(noise(30 * MB as usize));
    let routes = [
        (queue("safe.work"), from_queue("safe.work")),
        (topic("deep.news"), from_topic("deep.news").durable("reader")),
    ];
    for (setup, (to, from)) in drivers().zip(routes) {
        let setup = setup.with_stores().set("max_msg_memory", "8MB").durables("deep.news reader");
        let broker = setup.start();
        let messages = [numbered(0, 0), long.clone(), numbered(1, 0)];
        publish_all(&broker.connect(), Persistent, messages.map(|message| (to.clone(), message)));
        let broker = broker.restart(Signal::KILL, &setup);
        let mut consumer = broker.subscribe(from);
        expect(&mut consumer, [0]);
        assert!(next(&mut consumer).body() == long.body());
        drain(consumer, [1]);
    }
}

#[test]
fn the_room_that_a_long_message_took_is_given_back() {
    let broker = Setup::new().start();
    publish_sized(&broker.connect(), Persistent, &queue("work"), 0..1, 100 * MB as usize);
    broker.subscribe(from_queue("work")).receive_batch(1, PATIENCE, |_| ()).unwrap();
    wait_until("the store is small", || broker.count("store_file_bytes") <= 28 * MB);
}

#[test]
fn a_transaction_of_several_segments_and_more_than_the_memory_limit_commits() {
    let setup = Setup::new().with_stores().set("max_msg_memory", "1MB");
    let broker = setup.start();
    let connection = broker.connect();
    publish_sized(&connection, Persistent, &queue("fast.in"), 0..3000, 4000);
    let from = from_queue("fast.in").acknowledge(Acknowledge::Transacted).prefetch(100);
    let mut input = connection.subscribe(from).unwrap();
    let mut transaction = connection.transaction(Persistent).unwrap();
    for _ in 0..3000 {
        transaction.send(&queue("safe.out"), &next(&mut input)).unwrap();
    }
    transaction.commit([&mut input]).unwrap();
    let broker = broker.restart(Signal::KILL, &setup);
    assert_eq!(broker.count("queue_messages fast.in"), 0);
    drain(broker.subscribe(from_queue("safe.out").prefetch(100)), 0..3000);
}
