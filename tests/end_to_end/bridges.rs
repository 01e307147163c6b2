//! Bridges between queues and topics.

use std::{fs, thread};

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::ErrorCode;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::stalled::{on_one_and_two_cores, take};
use crate::support::*;
use crate::topic_messages::with;

fn start(setup: &Setup, bridges: &str) -> Broker {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("bridges.conf"), bridges).unwrap();
    setup.start_in(folder)
}

#[test]
fn every_kind_of_source_copies_to_every_kind_of_target_in_every_mode_and_no_further() {
    let targets = "queue=q\ntopic=t\nqueue=picked selector=\"n = 1\"";
    let bridges = format!(
        "[topic:from.*]\n{targets}\n[queue:from.>]\n{targets}\n[queue:q]\nqueue=chained\n[topic:t]\nqueue=chained"
    );
    for setup in on_one_and_two_cores(Setup::new()) {
        let broker = start(&setup, &bridges);
        let connection = broker.connect();
        let mut targets = [from_queue("q"), from_topic("t"), from_topic("t").durable("d")]
            .map(|subscription| broker.subscribe(subscription));
        let mut picked = broker.subscribe(from_queue("picked"));
        for (source, subscription) in [
            (topic("from.a"), from_topic("from.a").durable("s")),
            (queue("from.a"), from_queue("from.a")),
        ] {
            let mut original = broker.subscribe(subscription);
            let messages = || (0..3).map(|n| with(numbered(n, n as usize * 40_000), "n", n as i32));
            for mode in [Persistent, NonPersistent, Reliable] {
                publish_all(&connection, mode, messages().map(|it| (source.clone(), it)));
                let mut transaction = connection.transaction(mode).unwrap();
                transaction.send(&source, &with(numbered(9, 0), "n", 1)).unwrap();
                transaction.rollback([]).unwrap();
                messages().for_each(|it| _ = transaction.send(&source, &it).unwrap());
                transaction.commit([]).unwrap();
                for consumer in targets.iter_mut().chain([&mut original]) {
                    expect(consumer, (0..3).chain(0..3));
                }
                expect(&mut picked, [1, 1]);
            }
        }
        let mut chained = broker.subscribe(from_queue("chained"));
        persist(&connection, &queue("chained"), 7..8);
        expect(&mut chained, [7]);
    }
}

#[test]
fn a_full_target_fails_a_persistent_or_transacted_send_whole_and_costs_others_only_their_copy() {
    for setup in on_one_and_two_cores(Setup::new().confirming().queues(">\nsmall maxmsgs=2")) {
        let broker = start(&setup, "[topic:from]\nqueue=large\nqueue=small\ntopic=t");
        let (connection, from) = (broker.connect(), topic("from"));
        let mut consumers = [from_topic("from"), from_topic("t").durable("d"), from_queue("large")]
            .map(|subscription| broker.subscribe(subscription));
        let mut producer = connection.producer(Persistent).unwrap();
        (0..4).for_each(|number| _ = producer.feed(&from, &numbered(number, 0)).unwrap());
        assert_eq!(code_of(producer.sync()), ErrorCode::DESTINATION_FULL);
        broker.await_count("messages_refused", 2);
        let mut transaction = connection.transaction(NonPersistent).unwrap();
        transaction.send(&from, &numbered(9, 0)).unwrap();
        assert!(transaction.commit([]).is_err());
        publish(&connection, &from, 4..5);
        publish_sized(&connection, Reliable, &from, 5..6, 0);
        broker.await_count("messages_refused", 5);
        consumers.iter_mut().for_each(|consumer| expect(consumer, [0, 1, 4, 5]));
        drain(broker.subscribe(from_queue("small")), 0..2);
    }
}

#[test]
fn a_kill_leaves_each_persistent_message_in_all_its_destinations_or_in_none() {
    for setup in on_one_and_two_cores(Setup::new().with_stores()) {
        let broker = start(&setup, "[queue:safe.from]\nqueue=safe.to\nqueue=custom.to");
        let mut producer = broker.connect().producer(Persistent).unwrap();
        let publisher = thread::spawn(move || {
            let mut send =
                |number| producer.send(&queue("safe.from"), &numbered(number, 0)).is_ok();
            (0..).take_while(|&number| send(number)).count() as u64
        });
        wait_until("some are stored", || broker.count("messages_received") > 20);
        let broker = broker.restart(Signal::KILL, &setup);
        let (confirmed, stored) =
            (publisher.join().unwrap(), broker.count("queue_messages safe.from"));
        assert!((confirmed..=confirmed + 1).contains(&stored), "{confirmed} {stored}");
        for name in ["safe.from", "safe.to", "custom.to"] {
            drain(broker.subscribe(from_queue(name)), 0..stored);
        }
    }
}

#[test]
fn flow_control_on_any_target_pauses_the_producer() {
    let flow = ">\nslow.> flowControl=100KB";
    for setup in
        on_one_and_two_cores(Setup::new().set("flow_control", "enabled").queues(flow).topics(flow))
    {
        for mode in [Persistent, Reliable] {
            let broker = start(&setup, "[topic:from]\nqueue=slow.a\ntopic=slow.b");
            let mut durable = broker.subscribe(from_topic("slow.b").durable("d"));
            let connection = broker.connect();
            let publisher = thread::spawn(move || {
                publish_sized(&connection, mode, &topic("from"), 0..120, 40_000)
            });
            wait_until("both targets are full", || broker.count("producers_paused") >= 2);
            let mut consumer = broker.subscribe(from_queue("slow.a"));
            take(&mut consumer, 2);
            assert!(!publisher.is_finished());
            thread::scope(|scope| {
                scope.spawn(|| expect(&mut consumer, 2..120));
                expect(&mut durable, 0..120);
            });
            publisher.join().unwrap();
        }
    }
}
