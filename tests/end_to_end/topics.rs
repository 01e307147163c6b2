//! Topics over TCP, on both drivers with 1, 2 and 4 shards.

use std::collections::{BTreeSet, HashMap};
use std::thread;

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::{Acknowledge, Error, ErrorCode};
use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_star_matches_one_element_and_a_chevron_the_rest() {
    let names = ["a", "a.b", "a.c", "a.b.c", "A.b", "b.b", "a.b.c.d"];
    let cases: [(&str, &[&str]); 6] = [
        ("a.b", &["a.b"]),
        ("*", &["a"]),
        ("a.*", &["a.b", "a.c"]),
        ("*.b", &["a.b", "A.b", "b.b"]),
        ("a.*.>", &["a.b.c", "a.b.c.d"]),
        (">", &names),
    ];
    for setup in layouts() {
        let broker = setup.start();
        let consumers = cases.map(|(pattern, _)| broker.subscribe(from_topic(pattern)));
        publish_all(&broker.connect(), Reliable, names.map(|name| (topic(name), numbered(0, 0))));
        for ((pattern, wanted), mut consumer) in cases.into_iter().zip(consumers) {
            let next_name = |_| next(&mut consumer).destination().name().to_owned();
            let got: BTreeSet<_> = wanted.iter().map(next_name).collect();
            assert_eq!(got, wanted.iter().map(|name| name.to_string()).collect(), "{pattern}");
        }
        let copies = cases.iter().map(|(_, wanted)| wanted.len() as u64).sum();
        broker.await_count("messages_delivered", copies);
    }
}

#[test]
fn every_subscriber_gets_every_message_in_order() {
    for setup in layouts() {
        let broker = setup.start();
        let modes = [Acknowledge::None, Acknowledge::Auto, Acknowledge::Client];
        let subscribe = |mode| broker.subscribe(from_topic("news").acknowledge(mode));
        let consumers: Vec<_> = modes.into_iter().cycle().take(6).map(subscribe).collect();
        thread::scope(|scope| {
            for mut consumer in consumers {
                scope.spawn(move || expect(&mut consumer, 0..3000));
            }
            publish(&broker.connect(), &topic("news"), 0..3000);
        });
        assert_eq!(broker.count("messages_delivered"), 6 * 3000);
    }
}

#[test]
fn order_holds_for_each_publisher_on_each_of_many_topics() {
    const TOPICS: u64 = 2000;
    const ROUNDS: u64 = 3;
    for setup in layouts() {
        let broker = setup.start();
        let mut consumer = broker.subscribe(from_topic("many.*"));
        thread::scope(|scope| {
            for (mode, name) in [(Reliable, "first"), (NonPersistent, "second")] {
                let messages = (0..TOPICS * ROUNDS).map(move |index| {
                    let to = topic(&format!("many.{}", index % TOPICS));
                    (to, numbered(index / TOPICS, 0).with_message_type(name))
                });
                let connection = broker.connect();
                scope.spawn(move || publish_all(&connection, mode, messages));
            }
            let mut counts = HashMap::new();
            for _ in 0..2 * TOPICS * ROUNDS {
                let delivery = next(&mut consumer);
                let publisher = delivery.message_type().unwrap().to_owned();
                let count = counts.entry((publisher, delivery.destination().clone())).or_insert(0);
                assert_eq!(number_of(&delivery), *count);
                *count += 1;
            }
            assert!(counts.values().all(|&count| count == ROUNDS));
        });
    }
}

#[test]
fn a_subscriber_gets_only_what_is_published_while_it_is_live() {
    for setup in layouts() {
        let broker = setup.start();
        let (publisher, subscriber) = (broker.connect(), broker.connect());
        for round in 0..20 {
            let to = topic(&format!("live.{}", round % 7));
            publish(&publisher, &to, 0..5);
            let mut consumer = subscriber.subscribe(from_topic("live.>")).unwrap();
            publish(&publisher, &to, 5..10);
            expect(&mut consumer, 5..8);
            consumer.close().unwrap();
        }
        broker.await_count("consumers", 0);
        broker.await_count("topics", 0);
    }
}

#[test]
fn a_queue_and_a_topic_may_share_a_name() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let mut subscriber = connection.subscribe(from_topic("same")).unwrap();
    let mut consumer = connection.subscribe(from_queue("same")).unwrap();
    let messages = [(queue("same"), numbered(1, 0)), (topic("same"), numbered(2, 0))];
    publish_all(&connection, NonPersistent, messages);
    expect(&mut consumer, [1]);
    expect(&mut subscriber, [2]);
    assert_eq!(broker.count("messages_delivered"), 2);
}

#[test]
fn sigterm_delivers_backlogs_and_then_says_why_the_connection_ends() {
    for setup in layouts() {
        let mut broker = setup.start();
        let mut consumer = broker.subscribe(from_topic("news"));
        publish_sized(&broker.connect(), NonPersistent, &topic("news"), 0..600, 10_000);
        wait_until("there is a backlog", || broker.count("consumer_backlog_bytes") > 1 << 20);
        broker.process.signal(Signal::TERM);
        broker.process.await_line("stopping");
        expect(&mut consumer, 0..600);
        let error = consumer.receive(PATIENCE).unwrap_err();
        assert!(matches!(error, Error::Disconnected(_)), "{error:?}");
        assert_eq!(error.code(), Some(ErrorCode::SHUTTING_DOWN));
        assert_eq!(broker.process.wait().exited(0).stdout, "");
    }
}

#[test]
fn a_producer_may_write_more_topics_than_it_has_aliases() {
    const TOPICS: u64 = ringcast::wire::MAX_ALIASES as u64 / 4 + 100;
    let broker = Setup::new().start();
    let mut consumer = broker.subscribe(from_topic("7.*"));
    let name = |number| format!("{}.{number}", number % 1000);
    // The last few return to topics whose aliases have gone to others.
    let numbers = || (0..TOPICS).chain(0..10);
    let messages = numbers().map(|number| (topic(&name(number)), numbered(number, 0)));
    publish_all(&broker.connect(), Reliable, messages);
    let mut wanted: Vec<_> = numbers().filter(|number| number % 1000 == 7).collect();
    while !wanted.is_empty() {
        let delivery = next(&mut consumer);
        let number = number_of(&delivery);
        assert_eq!(delivery.destination().name(), name(number));
        wanted.swap_remove(wanted.iter().position(|&other| other == number).unwrap());
    }
    broker.await_count("topics", 0);
}
