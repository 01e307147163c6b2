//! Persistent messages on queues: what a restart keeps, and in what order.

use std::fs;

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::wire::{ClientFrame, Subscribe};
use ringcast::{Acknowledge, DestinationKind, Message};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

#[test]
fn every_kind_of_store_keeps_what_is_unacknowledged_across_a_stop_and_a_kill() {
    let names = STORES.map(|store| format!("{store}.work"));
    for setup in layouts().map(Setup::with_stores) {
        let mut broker = setup.start();
        for (round, signal) in [(0, Signal::TERM), (1, Signal::KILL)] {
            for name in &names {
                let connection = broker.connect();
                persist(&connection, &queue(name), round * 100..(round + 1) * 100);
                let mut consumer = connection.subscribe(from_queue(name)).unwrap();
                expect(&mut consumer, round * 30..(round + 1) * 30);
                consumer.close().unwrap();
            }
            broker = broker.restart(signal, &setup);
        }
        for name in &names {
            assert_eq!(broker.count(&format!("queue_messages {name}")), 140);
            drain(broker.subscribe(from_queue(name)), 60..200);
        }
        assert_eq!(broker.restart(Signal::KILL, &setup).count("queues"), 0);
    }
}

#[test]
fn a_stored_message_keeps_its_header_properties_and_body() {
    let setup = Setup::new();
    let broker = setup.start();
    let message =
        Message::bytes(noise(3000)).with_message_type("order").with_property("size", 5).unwrap();
    let id = broker.connect().producer(Persistent).unwrap().send(&queue("work"), &message).unwrap();
    let broker = broker.restart(Signal::KILL, &setup);
    let delivery = next(&mut broker.subscribe(from_queue("work")));
    assert_eq!((delivery.id(), delivery.delivery_mode()), (Some(id), Persistent));
    assert_eq!((delivery.body(), delivery.message_type()), (message.body(), Some("order")));
    assert_eq!(delivery.property("size"), message.property("size"));
}

#[test]
fn the_data_opens_with_another_number_of_cores_and_the_other_driver() {
    let names: Vec<_> = (0..8).map(|index| format!("work.{index}")).collect();
    let durable = || from_topic("news.>").durable("all");
    let mut folder = TempDir::new().unwrap();
    for (round, setup) in (0_u64..).zip(layouts()) {
        let broker = setup.start_in(folder);
        let connection = broker.connect();
        let (earlier, numbers) =
            (round.saturating_sub(1) * 10..round * 10, round * 10..round * 10 + 10);
        for name in &names {
            persist(&connection, &queue(name), numbers.clone());
            let mut consumer = connection.subscribe(from_queue(name)).unwrap();
            expect(&mut consumer, earlier.clone());
            consumer.close().unwrap();
        }
        drain(connection.subscribe(durable()).unwrap(), earlier);
        persist(&connection, &topic(&format!("news.{round}")), numbers);
        folder = broker.stop(Signal::KILL);
    }
}

#[test]
fn a_queue_whose_store_changes_delivers_the_older_messages_first() {
    let setup = |store: &str| Setup::new().with_stores().queues(&format!("work store={store}"));
    let mut folder = TempDir::new().unwrap();
    for (round, store) in [(0, "custom"), (1, "$sys.failsafe")] {
        let broker = setup(store).start_in(folder);
        persist(&broker.connect(), &queue("work"), round * 50..(round + 1) * 50);
        assert!(broker.count(&format!("store_live_bytes {store}")) > 0);
        folder = broker.stop(Signal::TERM);
    }
    let broker = setup("$sys.failsafe").start_in(folder);
    drain(broker.subscribe(from_queue("work")), 0..100);
    assert_eq!(broker.restart(Signal::KILL, &setup("custom")).count("queue_messages work"), 0);
}

#[test]
fn a_store_dropped_from_the_configuration_still_delivers_its_messages() {
    let broker = Setup::new().with_stores().start();
    let names = ["custom.work", "deep.work"];
    names.iter().for_each(|name| persist(&broker.connect(), &queue(name), 0..50));
    let broker = broker.restart(Signal::TERM, &Setup::new());
    assert_contains(broker.process.await_line("no store is configured"), "custom.db");
    for name in names {
        persist(&broker.connect(), &queue(name), 50..100);
        drain(broker.subscribe(from_queue(name)), 0..100);
    }
}

#[test]
fn a_queue_dropped_from_the_configuration_has_its_messages_when_it_returns() {
    let broker = Setup::new().start();
    persist(&broker.connect(), &queue("work"), 0..50);
    let broker = broker.restart(Signal::TERM, &Setup::new().queues("other"));
    assert_contains(broker.process.await_line("not in the configuration"), "50 messages");
    let broker = broker.restart(Signal::TERM, &Setup::new());
    drain(broker.subscribe(from_queue("work")), 0..50);
}

#[test]
fn a_store_with_an_absolute_file_keeps_beside_it_and_leaves_that_file_alone() {
    let disk = TempDir::new().unwrap();
    let file = disk.path().join("far.db");
    fs::write(&file, "another product's").unwrap();
    let stores = format!("[far]\nfile = {}", file.display());
    let setup = Setup::new().stores(&stores).queues("work store=far");
    let broker = setup.start();
    assert_contains(broker.process.await_line("left alone"), "far.db");
    persist(&broker.connect(), &queue("work"), 0..5);
    broker.stop(Signal::TERM);
    let broker = setup.start();
    drain(broker.subscribe(from_queue("work")), 0..5);
    assert_eq!(fs::read_to_string(file).unwrap(), "another product's");
}

#[test]
fn delivery_counts_survive_a_restart() {
    for (setup, signal) in
        drivers().flat_map(|setup| [(setup.clone(), Signal::TERM), (setup, Signal::KILL)])
    {
        let setup = setup.with_stores();
        let mut broker = setup.start();
        persist(&broker.connect(), &queue("safe.work"), 0..3);
        let held = || from_queue("safe.work").acknowledge(Acknowledge::Client);
        for count in 1..=2 {
            let mut consumer = broker.subscribe(held().max_messages(2));
            assert_eq!(take_counted(&mut consumer, 2), [(0, count), (1, count)]);
            // Nothing confirms a count, but it is in the journal before this message is.
            persist(&broker.connect(), &queue("safe.other"), 0..1);
            broker = broker.restart(signal, &setup);
        }
        assert_eq!(take_counted(&mut broker.subscribe(held()), 3), [(0, 3), (1, 3), (2, 1)]);
    }
}

#[test]
fn delivery_modes_keep_their_order_on_a_queue_and_only_persistent_ones_outlast_the_broker() {
    for setup in layouts().map(Setup::with_stores) {
        let broker = setup.start();
        let connection = broker.connect();
        let mut producers =
            [NonPersistent, Persistent, Reliable].map(|mode| connection.producer(mode).unwrap());
        let mut live = broker.subscribe(from_queue("safe.live"));
        for name in ["safe.live", "safe.waiting", "safe.kept"] {
            for number in 0..300 {
                let producer = &mut producers[number as usize % 3];
                producer.feed(&queue(name), &numbered(number, 0)).unwrap();
                producer.flush().unwrap();
            }
        }
        producers.iter_mut().for_each(|producer| producer.sync().unwrap());
        expect(&mut live, 0..300);
        drain(broker.subscribe(from_queue("safe.waiting")), 0..300);
        let broker = broker.restart(Signal::KILL, &setup);
        drain(broker.subscribe(from_queue("safe.kept")), (1..300).step_by(3));
    }
}

#[test]
fn a_topic_with_no_durable_subscription_writes_nothing() {
    let broker = Setup::new().with_stores().start();
    let mut subscriber = broker.subscribe(from_topic("safe.news"));
    persist(&broker.connect(), &topic("safe.news"), 0..500);
    expect(&mut subscriber, 0..500);
    assert_eq!((broker.count("store_file_bytes"), broker.count("store_syncs")), (0, 0));
    let entries = fs::read_dir(broker.data_folder().join("ringcast")).unwrap();
    assert_eq!(entries.map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["lock"]);
}

#[test]
fn with_no_prefetch_a_receive_that_does_not_wait_gets_a_stored_message() {
    for setup in drivers() {
        let setup = setup.queues("work failsafe,prefetch=none");
        let broker = setup.start();
        publish_sized(&broker.connect(), Persistent, &queue("work"), 0..100, 50_000);
        let broker = broker.restart(Signal::TERM, &setup);
        let mut consumers = [(); 2].map(|()| broker.subscribe(from_queue("work")));
        for number in 0..100 {
            let delivery = next(&mut consumers[number as usize % 2]);
            assert_eq!((number_of(&delivery), delivery.delivery_count()), (number, 1));
        }
        expect_nothing(&mut consumers[0]);
        persist(&broker.connect(), &queue("work"), 100..101);
        let event = consumers[1].receive(std::time::Duration::ZERO).unwrap();
        assert_eq!(number_of(&event.unwrap().into_delivery().unwrap()), 100);
    }
}

#[test]
fn a_fetch_waits_for_the_store_though_another_consumer_takes_what_comes_first() {
    let broker = Setup::new().set("cores", 1).queues("work prefetch=none").start();
    // A queue reads no more than one of these ahead.
    publish_sized(&broker.connect(), Persistent, &queue("work"), 0..2, 2_200_000);
    let fetch = |consumer| {
        [
            ClientFrame::Subscribe(Subscribe {
                request: consumer,
                consumer,
                no_acknowledge: false,
                accepts_multicast: false,
                prefetch: 0,
                ..Subscribe::new(DestinationKind::Queue, "work")
            }),
            ClientFrame::Credit { consumer, messages: 1, bytes: 0 },
            ClientFrame::Drain { request: consumer + 2, consumer },
        ]
    };
    let mut client = RawClient::greeted(&broker);
    client.write(&Vec::from_iter([1, 2].into_iter().flat_map(fetch).flat_map(RawClient::encode)));
    broker.await_count("queue_unacknowledged work", 2);
}

#[test]
fn the_send_command_stores_by_default_and_receive_takes_only_its_count() {
    let setup = Setup::new();
    let mut broker = setup.start();
    let mut send = broker.client("send --queue work --print-confirmed");
    assert_eq!(Process::run(&mut send, lines(0..2000)).exited(0).stdout, lines(1..2001));
    for numbers in [0..1000, 1000..2000] {
        broker = broker.restart(Signal::KILL, &setup);
        let mut receive = broker.client("receive --queue work --count 1000");
        assert_eq!(Process::run(&mut receive, "").exited(0).stdout, lines(numbers));
    }
}

#[test]
fn a_store_is_the_same_however_its_path_is_spelled_and_two_cannot_share_it() {
    let setup = |stores: &str| Setup::new().stores(stores).queues("work store=own");
    let broker = setup("[own]\nfile = own.db").start();
    persist(&broker.connect(), &queue("work"), 0..5);
    let folder = broker.stop(Signal::TERM);
    std::os::unix::fs::symlink("data", folder.path().join("link")).unwrap();
    let respelled = "[own]\nfile = ../link/own.db\n";
    let twice = setup(&format!("{respelled}[twin]\nfile = own.db"));
    let said = Process::run(&mut twice.command(folder.path()), "").exited(1).stderr;
    assert_contains(said, "stores \"own\" and \"twin\"");
    let broker = setup(respelled).start_in(folder);
    drain(broker.subscribe(from_queue("work")), 0..5);
}
