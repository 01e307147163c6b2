//! The blocking client: its ways of waiting, its threads, and its ends.

use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::{Acknowledge, ConnectOptions, Connection, Error, ErrorCode, Idle};
use rustix::process::Signal;

use crate::support::*;

#[test]
fn messages_flow_however_the_broker_and_the_client_idle() {
    for setup in drivers() {
        for (name, idle) in
            [("spin", Idle::Spin), ("sleep", Idle::Sleep), ("adaptive", Idle::Adaptive)]
        {
            let broker = setup.clone().set("idle", name).start();
            let connect = || Connection::connect(ConnectOptions::new(&broker.url).idle(idle));
            let mut consumer = connect().unwrap().subscribe(from_topic("news")).unwrap();
            let mut producer = connect().unwrap().producer(Reliable).unwrap();
            for number in 0..20 {
                producer.send(&topic("news"), &numbered(number, 0)).unwrap();
                expect(&mut consumer, [number]);
            }
            expect_nothing(&mut consumer);
        }
    }
}

#[test]
fn polling_with_no_timeout_receives_batches_of_a_bounded_size() {
    let broker = Setup::new().start();
    let mut consumer = broker.subscribe(from_topic("news"));
    publish(&broker.connect(), &topic("news"), 0..1000);
    let mut numbers = Vec::new();
    wait_until("all has come", || {
        let handled = consumer.receive_batch(64, Duration::ZERO, |event| {
            numbers.push(number_of(&event.into_delivery().unwrap()));
        });
        assert!(handled.unwrap() <= 64);
        numbers.len() == 1000
    });
    assert!(numbers.into_iter().eq(0..1000));
}

#[test]
fn several_threads_share_one_connection() {
    for setup in layouts() {
        let broker = setup.confirming().start();
        let connection = &broker.connect();
        thread::scope(|scope| {
            for name in ["a", "b", "c"] {
                let mut subscriber = connection.subscribe(from_topic(name)).unwrap();
                let mut consumer = connection.subscribe(from_queue(name)).unwrap();
                scope.spawn(move || expect(&mut subscriber, 0..1000));
                scope.spawn(move || expect(&mut consumer, 0..100));
                scope.spawn(|| publish_sized(connection, Reliable, &topic(name), 0..1000, 1000));
                scope.spawn(|| {
                    let mut producer = connection.producer(NonPersistent).unwrap();
                    for number in 0..100 {
                        producer.send(&queue(name), &numbered(number, 0)).unwrap();
                    }
                });
            }
        });
        broker.await_count("messages_acknowledged", 300);
    }
}

#[test]
fn close_wakes_every_blocked_receive() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let receivers = [from_queue("work"), from_topic("news"), from_topic(">")].map(|from| {
        let mut consumer = connection.subscribe(from).unwrap();
        thread::spawn(move || consumer.receive(None))
    });
    broker.await_sleep();
    connection.close().unwrap();
    for receiver in receivers {
        wait_until("the receive ends", || receiver.is_finished());
        assert!(matches!(receiver.join().unwrap(), Err(Error::Closed)));
    }
    assert!(matches!(connection.producer(Reliable), Err(Error::Closed)));
    broker.await_count("disconnects closed", 1);
}

#[test]
fn close_wakes_a_blocked_receive_though_the_broker_is_frozen() {
    let broker = Setup::new().set("client_timeout_server_connection", "1hour").start();
    let connection = broker.connect();
    let receivers = [(); 2].map(|()| {
        let mut consumer = connection.subscribe(from_queue("work")).unwrap();
        thread::spawn(move || consumer.receive(None))
    });
    broker.freeze();
    let closer = thread::spawn(move || connection.close());
    for receiver in receivers {
        wait_until("the receive ends", || receiver.is_finished());
        assert!(matches!(receiver.join().unwrap(), Err(Error::Closed)));
    }
    broker.thaw();
    closer.join().unwrap().unwrap();
}

#[test]
fn a_timed_receive_ends_by_the_clients_clock_though_the_broker_is_frozen() {
    let broker = Setup::new().queues("work\nfetched prefetch=none").start();
    let connection = broker.connect();
    let mut consumers = ["work", "fetched"].map(|name| broker.subscribe(from_queue(name)));
    broker.freeze();
    for consumer in &mut consumers {
        let (start, timeout) = (Instant::now(), Duration::from_millis(50));
        assert!(consumer.receive(timeout).unwrap().is_none());
        assert!(start.elapsed() >= timeout);
    }
    broker.thaw();
    for (name, consumer) in ["work", "fetched"].into_iter().zip(&mut consumers) {
        publish(&connection, &queue(name), 0..2);
        expect(consumer, 0..2);
    }
}

#[test]
fn dropping_a_producer_and_its_connection_sends_what_was_fed() {
    let broker = Setup::new().start();
    let mut producer = broker.connect().producer(Reliable).unwrap();
    for number in 0..2000 {
        producer.feed(&queue("work"), &numbered(number, 1000)).unwrap();
    }
    drop(producer);
    broker.await_count("queue_messages work", 2000);
    assert_eq!(broker.count("disconnects closed"), 1);
}

#[test]
fn every_call_fails_once_the_broker_has_died() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let mut producer = connection.producer(Reliable).unwrap();
    let mut consumer = connection.subscribe(from_queue("work")).unwrap();
    broker.process.signal(Signal::KILL);
    assert_eq!(code_of(consumer.receive(PATIENCE)), ErrorCode::CONNECTION_LOST);
    let sent = producer.send(&queue("work"), &numbered(0, 0));
    assert_eq!(code_of(sent), ErrorCode::CONNECTION_LOST);
    assert_eq!(code_of(connection.statistics()), ErrorCode::CONNECTION_LOST);
    assert_eq!(code_of(connection.close()), ErrorCode::CONNECTION_LOST);
}

#[test]
fn the_urls_of_a_list_are_tried_in_order() {
    let broker = Setup::new().set("server", "second").start();
    let refusing = refusing_socket();
    let error = Connection::connect(&refusing.1).unwrap_err();
    assert!(matches!(error, Error::Connect { .. }), "{error:?}");
    assert_contains(error, &refusing.1);
    let never_asked = TcpListener::bind("127.0.0.1:0").unwrap();
    let urls = format!("{},{},{}", refusing.1, broker.url, never_asked.local_addr().unwrap());
    assert_eq!(Connection::connect(urls).unwrap().server_name(), "second");
}

#[test]
fn a_delivery_cannot_be_acknowledged_on_another_consumer() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let [mut first, mut second] = ["a", "b"].map(|name| {
        publish(&connection, &queue(name), 0..1);
        connection.subscribe(from_queue(name).acknowledge(Acknowledge::Explicit)).unwrap()
    });
    let (foreign, own) = (next(&mut first).tag(), next(&mut second).tag());
    assert!(matches!(second.acknowledge([foreign]), Err(Error::Usage(_))));
    // A second acknowledgement of the same delivery is harmless.
    second.acknowledge([own, own]).unwrap();
    second.close().unwrap();
    assert_eq!((broker.count("queue_messages a"), broker.count("queue_messages b")), (1, 0));
}
