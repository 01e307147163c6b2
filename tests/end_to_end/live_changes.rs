//! What admin commands do to the destinations, producers and consumers that exist already.

use std::time::Duration;

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Acknowledge, ErrorCode};
use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_purge_takes_stored_swapped_and_delayed_messages_for_good_and_leaves_held_ones() {
    let setup = Setup::new().set("max_msg_memory", "2MB");
    let broker = setup.start();
    let (connection, orders) = (broker.connect(), queue("orders"));
    persist(&connection, &orders, 0..1);
    let subscription = from_queue("orders").acknowledge(Acknowledge::Client).max_messages(1);
    let mut holder = broker.subscribe(subscription);
    expect(&mut holder, [0]);
    publish_sized(&connection, NonPersistent, &orders, 1..5000, 1000);
    persist(&connection, &orders, 5000..20_000);
    let mut producer = connection.producer(Persistent).unwrap();
    producer.set_delivery_delay(Duration::from_secs(3600));
    producer.send(&orders, &numbered(0, 0)).unwrap();
    persist(&connection, &queue("other"), 0..1);
    broker.command(&["purge queue orders"]);
    assert_eq!(broker.count("messages_discarded purged"), 20_000);
    let broker = broker.restart(Signal::KILL, &setup);
    assert_eq!(broker.count("queue_messages orders"), 1);
    assert_eq!(broker.count("queue_messages other"), 1);
    drain(broker.subscribe(from_queue("orders")), [0]);
}

#[test]
fn purging_a_topic_takes_only_its_messages_from_a_wildcard_durable() {
    let broker = Setup::new().durables("news.> reader").start();
    persist(&broker.connect(), &topic("news.a"), 0..100);
    persist(&broker.connect(), &topic("news.b"), 100..200);
    broker.command(&["purge topic news.a"]);
    drain(broker.subscribe(from_topic("news.>").durable("reader")), 100..200);
}

#[test]
fn an_open_producer_follows_a_queue_being_created_limited_bridged_and_deleted() {
    for setup in drivers() {
        let broker = setup.queues("").start();
        let mut producer = broker.connect().producer(Persistent).unwrap();
        let mut send = |number| producer.send(&queue("orders"), &numbered(number, 0));
        assert_eq!(code_of(send(0)), ErrorCode::NO_SUCH_DESTINATION);
        broker.command(&["create queue orders maxmsgs=1"]);
        send(1).unwrap();
        assert_eq!(code_of(send(2)), ErrorCode::DESTINATION_FULL);
        broker.command(&[
            "setprop queue orders store=$sys.failsafe",
            "create queue audit",
            "create bridge source=queue:orders target=queue:audit",
        ]);
        send(3).unwrap();
        broker.command(&["delete bridge source=queue:orders target=queue:audit"]);
        send(4).unwrap();
        drain(broker.subscribe(from_queue("audit")), [3]);
        let mut consumer = broker.subscribe(from_queue("orders"));
        expect(&mut consumer, [1, 3, 4]);
        broker.command(&["delete queue orders"]);
        assert_eq!(code_of(send(5)), ErrorCode::NO_SUCH_DESTINATION);
        assert_eq!(code_of(consumer.receive(PATIENCE)), ErrorCode::NO_SUCH_DESTINATION);
        broker.await_count("queues", 1);
    }
}

#[test]
fn a_producer_keeps_its_order_while_a_bridge_comes_and_goes() {
    let broker = Setup::new().queues("> failsafe").start();
    let mut producer = broker.connect().producer(Persistent).unwrap();
    let bridge = "bridge source=queue:orders target=queue:audit";
    let sent = std::thread::scope(|scope| {
        let changes = scope.spawn(|| {
            (0..10).for_each(|_| {
                broker.command(&[&format!("create {bridge}"), &format!("delete {bridge}")])
            })
        });
        let numbers = (0..200_000).take_while(|_| !changes.is_finished());
        let send = |number| {
            producer.feed(&queue("orders"), &numbered(number, 0)).and(producer.flush()).unwrap()
        };
        numbers.map(send).count() as u64
    });
    producer.sync().unwrap();
    drain(broker.subscribe(from_queue("orders").prefetch(1000)), 0..sent);
}

#[test]
fn making_a_queue_exclusive_leaves_one_consumer_with_all_of_it() {
    let broker = Setup::new().queues("orders").start();
    let [first, second] = [(); 2].map(|()| broker.subscribe(from_queue("orders")));
    broker.command(&["addprop queue orders exclusive"]);
    persist(&broker.connect(), &queue("orders"), 0..50);
    drain(first, 0..50);
    drain(second, []);
}

#[test]
fn creating_a_queue_brings_back_the_messages_that_waited_for_its_entry() {
    let broker = Setup::new().start();
    persist(&broker.connect(), &queue("orders"), 0..3);
    let broker = broker.restart(Signal::TERM, &Setup::new().queues(""));
    broker.command(&["create queue orders"]);
    persist(&broker.connect(), &queue("orders"), 3..5);
    drain(broker.subscribe(from_queue("orders")), 0..5);
}

#[test]
fn a_dynamic_topic_is_listed_while_only_a_durable_keeps_it() {
    let broker = Setup::new().durables("news reader").start();
    broker.await_count("topics", 0);
    assert_contains(broker.as_admin().administer("show topics").unwrap(), "\"news\"");
}

#[test]
fn deleting_a_durable_cancels_its_consumer() {
    let broker = Setup::new().start();
    let mut consumer = broker.subscribe(from_topic("news").durable("reader"));
    broker.command(&["delete durable reader"]);
    assert_eq!(code_of(consumer.receive(PATIENCE)), ErrorCode::NO_SUCH_DURABLE);
    assert_eq!(broker.count("durables"), 0);
}

#[test]
fn an_idle_topic_takes_a_new_channel_at_once_and_one_in_use_keeps_its_way() {
    in_loopback_namespace(|| {
        let lines = ["interface = 127.0.0.1", "ttl = 0"];
        let setup = Setup::new().topics("fx.>\nfx.a\nfx.b\nfx.c\nfx.d");
        let broker = setup.channel("quotes", "239.255.0.1:7223", &lines).start();
        let mut early = broker.subscribe(from_topic("fx.d"));
        broker.command(&["addprop topic fx.> channel=quotes"]);
        for name in ["fx.a", "fx.b", "fx.c", "fx.d"] {
            let mut late = broker.subscribe(from_topic(name));
            assert_eq!(late.is_multicast(), name != "fx.d");
            publish(&broker.connect(), &topic(name), 0..10);
            expect(&mut late, 0..10);
        }
        expect(&mut early, 0..10);
        broker.await_count("topics", 4);
    });
}
