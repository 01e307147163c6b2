//! `lastValue` and `conflate`, and what multicast subscribers filter for themselves.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::{Acknowledge, Consumer, Delivery, Destination, Event, Message, Multicast};

use crate::multicast::with_quotes;
use crate::stalled::*;
use crate::support::*;
use crate::topic_messages::with;

const TOPICS: u64 = 8;

/// Reads up to the end of a snapshot, and sorts it by number.
#[track_caller]
fn snapshot(consumer: &mut Consumer) -> Vec<Delivery<'static>> {
    let mut values = Vec::new();
    loop {
        match next_event(consumer) {
            Event::Message(value) if value.is_snapshot() => values.push(value),
            Event::SnapshotEnd => break,
            other => panic!("{other:?}"),
        }
    }
    values.sort_by_key(|value| number_of(value));
    values
}

fn numbers(deliveries: &[Delivery<'_>]) -> Vec<u64> {
    deliveries.iter().map(|delivery| number_of(delivery)).collect()
}

fn keyed(name: &str, key: &str, number: u64, bytes: usize) -> (Destination, Message<'static>) {
    (topic(name), with(numbered(number, bytes), "key", key))
}

/// One message with this number for each of the topics under `prefix`.
fn round(
    prefix: &str,
    number: u64,
    bytes: usize,
) -> impl Iterator<Item = (Destination, Message<'static>)> {
    (0..TOPICS).map(move |index| (topic(&format!("{prefix}.{index}")), numbered(number, bytes)))
}

/// While a feed runs, each consumer gets every topic's value and then that topic's very next ones.
fn join_a_running_feed(broker: &Broker, prefixes: &[&str], subscribe: impl Fn(u64) -> Consumer) {
    let (connection, is_done) = (broker.connect(), AtomicBool::new(false));
    let send = |number| {
        publish_all(&connection, Reliable, prefixes.iter().flat_map(|it| round(it, number, 0)));
    };
    send(0);
    thread::scope(|scope| {
        // It ends by itself, so that a failed assertion is not left waiting for it.
        scope
            .spawn(|| (1..200_000).take_while(|_| !is_done.load(Ordering::Relaxed)).for_each(send));
        for attempt in 0..6 {
            let mut consumer = subscribe(attempt);
            let values = snapshot(&mut consumer);
            assert_eq!(values.len(), TOPICS as usize * prefixes.len());
            let mut newest: BTreeMap<_, _> =
                values.iter().map(|it| (it.destination().name(), number_of(it))).collect();
            for _ in 0..200 {
                let live = next(&mut consumer);
                let last = newest.get_mut(live.destination().name()).unwrap();
                *last += 1;
                assert_eq!((number_of(&live), live.is_snapshot()), (*last, false));
            }
        }
        is_done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn a_snapshot_has_the_newest_of_each_topic_or_key_as_it_was_sent() {
    for setup in
        on_one_and_two_cores(Setup::new().topics(">\nt.one.> lastValue\nt.many lastValue=key"))
    {
        let broker = setup.start();
        let (mut witness, connection) = (broker.subscribe(from_topic("t.one.b")), broker.connect());
        let messages = [
            keyed("t.one.a", "x", 9, 70_000),
            keyed("t.one.a", "y", 0, 0),
            keyed("t.one.b", "x", 1, 70_000),
            keyed("t.many", "x", 9, 0),
            keyed("t.many", "y", 2, 0),
            keyed("t.many", "x", 3, 0),
            (topic("t.many"), numbered(9, 0)),
            keyed("t.none", "x", 9, 0),
        ];
        publish_all(&connection, Persistent, messages);
        for (subscription, expected) in [
            (from_topic("t.>"), vec![0, 1, 2, 3]),
            (from_topic("t.>").acknowledge(Acknowledge::Client).prefetch(1), vec![0, 1, 2, 3]),
            (from_topic("t.>").selector("key = 'x'"), vec![1, 3]),
            (from_topic("t.many"), vec![2, 3]),
            (from_topic("t.none"), vec![]),
        ] {
            assert_eq!(
                numbers(&snapshot(&mut broker.subscribe(subscription.snapshot()))),
                expected
            );
        }
        let value = snapshot(&mut broker.subscribe(from_topic("t.one.b").snapshot())).remove(0);
        let sent = next(&mut witness);
        assert_eq!((value.id(), value.timestamp()), (sent.id(), sent.timestamp()));
        let mut receive = broker.client("receive --topic t.one.a --snapshot --count 1");
        assert_eq!(Process::run(&mut receive, "").exited(0).stdout, "0\n");
    }
}

#[test]
fn a_value_expires_like_a_message_and_takes_its_dynamic_topic_along() {
    let broker = Setup::new().topics("t.> lastValue\nt.brief.> expiration=20msec").start();
    let connection = broker.connect();
    let mut producer = connection.producer(Persistent).unwrap();
    producer.send(&topic("t.lasting"), &numbered(0, 0)).unwrap();
    producer.send(&topic("t.brief.a"), &numbered(1, 0)).unwrap();
    producer.send(&topic("t.a"), &numbered(2, 0)).unwrap();
    producer.send(&topic("t.b"), &numbered(3, 0)).unwrap();
    producer.set_time_to_live(Duration::from_millis(20));
    producer.send(&topic("t.a"), &numbered(4, 0)).unwrap();
    // This one has expired by the time that the broker reads it.
    broker.freeze();
    producer.feed(&topic("t.b"), &numbered(5, 0)).unwrap();
    let expiry = SystemTime::now() + Duration::from_millis(21);
    wait_until("it has expired", || SystemTime::now() > expiry);
    broker.thaw();
    producer.sync().unwrap();
    connection.close().unwrap();
    broker.await_count("topics", 1);
    assert_eq!(numbers(&snapshot(&mut broker.subscribe(from_topic("t.>").snapshot()))), [0]);
}

#[test]
fn the_live_stream_follows_a_snapshot_with_no_gap_or_duplicate() {
    for setup in on_one_and_two_cores(Setup::new().topics("t.> lastValue")) {
        let broker = setup.start();
        join_a_running_feed(&broker, &["t"], |attempt| {
            let acknowledge = [Acknowledge::None, Acknowledge::Auto][attempt as usize % 2];
            broker.subscribe(from_topic("t.>").snapshot().acknowledge(acknowledge))
        });
    }
}

#[test]
fn multicast_and_tcp_both_follow_one_snapshot_with_no_gap_or_duplicate() {
    Lan::run(2, |lan| {
        for setup in on_one_and_two_cores(with_quotes(Setup::new().topics("> lastValue"), &[])) {
            let broker = lan.serve(setup);
            join_a_running_feed(&broker, &["quotes", "t"], |_| {
                lan.on(2, || {
                    broker.subscribe(from_topic(">").snapshot().multicast(Multicast::Require))
                })
            });
        }
    });
}

#[test]
fn a_fresh_snapshot_follows_a_gap() {
    let setup = Setup::new().topics("t.> lastValue").set("max_subscriber_backlog", "64KB");
    for setup in on_one_and_two_cores(setup) {
        let broker = setup.start();
        let mut consumer =
            broker.subscribe(from_topic("t.>").snapshot().acknowledge(Acknowledge::Auto));
        assert!(snapshot(&mut consumer).is_empty());
        publish_all(&broker.connect(), Reliable, (0..50).flat_map(|it| round("t", it, 1000)));
        wait_until("all are placed", || {
            broker.count("messages_delivered") + broker.count("messages_missed") == 50 * TOPICS
        });
        let (mut has_gap, mut values) = (false, Vec::new());
        loop {
            match next_event(&mut consumer) {
                Event::Gap(_) => has_gap = true,
                Event::Message(value) if value.is_snapshot() => values.push(value),
                Event::SnapshotEnd => break,
                _ => {}
            }
        }
        assert_eq!((has_gap, numbers(&values)), (true, vec![49; TOPICS as usize]));
    }
}

#[test]
fn a_fresh_snapshot_follows_multicast_that_is_lost_for_good() {
    Lan::run(2, |lan| {
        let broker =
            lan.serve(with_quotes(Setup::new().topics("> lastValue"), &["maxtime = 100ms"]));
        let mut consumer = lan.on(2, || broker.subscribe(from_topic("quotes.>").snapshot()));
        assert!(snapshot(&mut consumer).is_empty());
        lan.set_loss(2, 100);
        publish_all(&broker.connect(), Reliable, (0..5).flat_map(|it| round("quotes", it, 0)));
        assert!(matches!(next_event(&mut consumer), Event::MovedToTcp(_)));
        assert!(matches!(next_event(&mut consumer), Event::Gap(_)));
        assert_eq!(numbers(&snapshot(&mut consumer)), [4; TOPICS as usize]);
        publish_all(&broker.connect(), Reliable, round("quotes", 5, 0));
        expect(&mut consumer, [5; TOPICS as usize]);
    });
}

#[test]
fn selectors_no_local_and_snapshots_hold_on_multicast_and_after_a_move_to_tcp() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new().topics("> lastValue=key"), &[]));
        let (own, other) = (lan.on(2, || broker.connect()), broker.connect());
        let send = |number| {
            publish_all(&own, Reliable, [keyed("quotes.a", "x", 99, 0)]);
            let messages = [keyed("quotes.a", "y", 99, 0), keyed("quotes.a", "x", number, 70_000)];
            publish_all(&other, Reliable, messages);
        };
        send(0);
        let subscription = from_topic("quotes.>").selector("key = 'x'").no_local().snapshot();
        let mut consumer = lan.on(2, || own.subscribe(subscription.clone()).unwrap());
        assert!(consumer.is_multicast());
        assert_eq!(numbers(&snapshot(&mut consumer)), [0]);
        send(1);
        expect(&mut consumer, [1]);

        lan.set_loss(2, 100);
        let mut brief = other.producer(Reliable).unwrap();
        brief.set_time_to_live(Duration::from_millis(50));
        let (name, stale) = keyed("quotes.b", "x", 99, 0);
        brief.send(&name, &stale).unwrap();
        brief.sync().unwrap();
        send(2);
        let mut deaf = lan.on(2, || broker.subscribe(subscription));
        assert_eq!(numbers(&snapshot(&mut deaf)).first(), Some(&2));
        assert!(matches!(next_event(&mut consumer), Event::MovedToTcp(_)));
        expect(&mut consumer, [2]);
        send(3);
        expect(&mut consumer, [3]);
        assert!(matches!(next_event(&mut deaf), Event::MovedToTcp(_)));
        expect(&mut deaf, [99, 3]);
    });
}

#[test]
fn a_lagging_subscriber_ends_with_the_newest_of_each_key_and_a_durable_with_all() {
    let setup = Setup::new().topics(">\nt.one conflate\nt.many conflate=key");
    for mut stalled in stalled(setup, &ALL[..4], "") {
        let messages = [
            keyed("t.one", "x", 0, 0),
            keyed("t.many", "x", 1, 70_000),
            keyed("t.many", "y", 2, 0),
            (topic("t.many"), numbered(3, 0)),
            (topic("t.many"), numbered(4, 0)),
            keyed("t.one", "y", 5, 70_000),
            keyed("t.many", "x", 6, 0),
        ];
        publish_all(&stalled.broker.connect(), Persistent, messages);
        let expected = if stalled.is_live() { 2..7 } else { 0..7 };
        stalled.broker.await_count("messages_discarded conflated", expected.start);
        let (deliveries, missed) = take(&mut stalled.resume(), expected.clone().count());
        let mut got = numbers(&deliveries);
        got.sort_unstable();
        assert_eq!((got, missed), (expected.collect(), 0));
    }
}

#[test]
fn conflation_takes_nothing_from_a_subscriber_that_keeps_up() {
    for setup in on_one_and_two_cores(Setup::new().topics("t conflate")) {
        let broker = setup.start();
        let connection = broker.connect();
        let mut consumers = [Acknowledge::None, Acknowledge::Auto]
            .map(|mode| subscribe_ready(&connection, from_topic("t").acknowledge(mode)));
        for start in (0..400).step_by(20) {
            publish_sized(&connection, NonPersistent, &topic("t"), start..start + 20, 1000);
            consumers.iter_mut().for_each(|consumer| expect(consumer, start..start + 20));
        }
    }
}
