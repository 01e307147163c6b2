//! The topics under `$sys.monitor`.

use std::time::Duration;

use ringcast::DeliveryMode::Persistent;
use ringcast::message::RawMessage;
use ringcast::{Connection, Consumer, Delivery, ErrorCode, Message, Value};

use crate::multicast::{listen, with_quotes};
use crate::stalled::on_one_and_two_cores;
use crate::support::*;

/// Keeps the events that it has read, since those of two cores come in any order.
struct Watcher {
    consumer: Consumer,
    seen: Vec<Delivery<'static>>,
}

impl Watcher {
    fn new(broker: &Broker) -> Self {
        Self { consumer: broker.subscribe(from_topic("$sys.monitor.>")), seen: Vec::new() }
    }

    /// Takes an `event` whose `property` has this text.
    #[track_caller]
    fn expect(&mut self, event: &str, property: &str, text: &str) -> Delivery<'static> {
        println!("awaiting {event} with {property} = {text}");
        let is_it = |it: &Delivery<'_>| {
            it.destination().name() == format!("$sys.monitor.{event}")
                && it.property(property).unwrap() == Some(text.into())
        };
        loop {
            match self.seen.iter().position(is_it) {
                Some(index) => return self.seen.remove(index),
                None => self.seen.push(next(&mut self.consumer)),
            }
        }
    }

    #[track_caller]
    fn expect_about(&mut self, event: &str, destination: &str) -> Delivery<'static> {
        self.expect(event, "target_dest_name", destination)
    }
}

#[test]
fn connections_consumers_producers_and_destinations_are_announced() {
    for setup in on_one_and_two_cores(Setup::new().set("max_connections", 2)) {
        let broker = setup.start();
        let (mut watcher, connection) = (Watcher::new(&broker), broker.connect_as("watched"));
        watcher.expect("connection.connect", "conn_clientid", "watched");
        let _consumer = connection.subscribe(from_queue("q")).unwrap();
        persist(&connection, &topic("t"), 0..1);
        assert!(Connection::connect(&broker.url).is_err());
        watcher.expect("limits.connection", "event_class", "limits");
        watcher.expect("connection.error", "event_action", "error");
        connection.close().unwrap();
        for (event, destination) in [
            ("queue.create", "q"),
            ("topic.create", "t"),
            ("consumer.create", "q"),
            ("consumer.destroy", "q"),
            ("producer.create", "t"),
            ("producer.destroy", "t"),
        ] {
            watcher.expect_about(event, destination);
        }
        watcher.expect("connection.disconnect", "conn_clientid", "watched");
    }
}

#[test]
fn limits_and_flow_control_are_announced() {
    let setup = Setup::new().set("flow_control", "enabled").set("max_destinations_per_core", 8);
    let setup = setup
        .queues(">\nfull maxbytes=1")
        .topics("full maxbytes=1,overflowPolicy=rejectIncoming\nflow flowControl=1KB");
    for setup in on_one_and_two_cores(setup) {
        let broker = setup.start();
        let (mut watcher, connection) = (Watcher::new(&broker), broker.connect());
        let mut durable = connection.subscribe(from_topic("*").durable("d")).unwrap();
        let mut producer = connection.producer(Persistent).unwrap();
        for (event, full) in [("limits.queue", queue("full")), ("limits.topic", topic("full"))] {
            assert_eq!(code_of(producer.send(&full, &numbered(0, 0))), ErrorCode::DESTINATION_FULL);
            watcher.expect_about(event, "full");
        }
        producer.send(&topic("flow"), &numbered(0, 2000)).unwrap();
        watcher.expect_about("flow.engaged", "flow");
        expect(&mut durable, [0]);
        watcher.expect_about("flow.disengaged", "flow");
        assert!(
            (0..100).any(|it| producer.send(&queue(&format!("q{it}")), &numbered(0, 0)).is_err())
        );
        watcher.expect("limits.server", "event_action", "server");
    }
}

#[test]
fn each_step_of_a_message_is_announced_with_and_without_its_body() {
    for setup in on_one_and_two_cores(Setup::new()) {
        let broker = setup.start();
        let connection = broker.connect();
        let temporary = connection.temporary_topic().unwrap();
        let cases = [
            (queue("q"), from_queue("q"), ["Q", "q"], "rsa"),
            (topic("kept"), from_topic("kept").durable("d"), ["T", "t"], "rsa"),
            (topic("live"), from_topic("live"), ["T", "t"], "rs"),
            (temporary.clone(), from_topic(temporary.name()), ["T", "t"], "rs"),
        ];
        for (destination, subscription, classes, steps) in cases {
            let mut consumer = connection.subscribe(subscription).unwrap();
            let mut producer = connection.producer(Persistent).unwrap();
            producer.send(&destination, &numbered(0, 0)).unwrap();
            expect(&mut consumer, [0]);
            let (mut watcher, name) = (Watcher::new(&broker), destination.name());
            let id = producer.send(&destination, &numbered(1, 70_000)).unwrap().to_string();
            expect(&mut consumer, [1]);
            for step in steps.chars() {
                for class in classes {
                    let event = watcher.expect(&format!("{class}.{step}.{name}"), "msg_id", &id);
                    let attached =
                        event.to_map().unwrap().into_iter().find_map(|entry| match entry {
                            (name, Value::Bytes(bytes)) if name == "message_bytes" => {
                                Some(number_of(&Message::decode(&bytes).unwrap()))
                            }
                            _ => None,
                        });
                    assert_eq!(attached, (class == classes[0]).then_some(1));
                }
            }
            producer.set_time_to_live(Duration::from_millis(1));
            producer.set_delivery_delay(Duration::from_millis(20));
            producer.send(&destination, &numbered(2, 0)).unwrap();
            watcher.expect(&format!("{}.p.{name}", classes[1]), "event_reason", "expired");
        }
    }
}

#[test]
fn events_draw_no_events_and_reach_no_ordinary_wildcard() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let mut everything = connection.subscribe(from_topic(">")).unwrap();
    let mut watchers = [(); 2].map(|()| broker.subscribe(from_topic("$sys.monitor.t.>")));
    for number in 0..2 {
        persist(&connection, &topic("a"), number..number + 1);
        expect(&mut everything, [number]);
        for watcher in &mut watchers {
            let mut names = [(); 2].map(|()| next(watcher).destination().name().to_owned());
            names.sort();
            assert_eq!(names, ["$sys.monitor.t.r.a", "$sys.monitor.t.s.a"]);
        }
    }
    broker.await_count("messages_delivered", 10);
}

#[test]
fn a_monitor_topic_takes_no_send_and_no_named_subscription() {
    let broker = Setup::new().start();
    let (connection, name) = (broker.connect(), "$sys.monitor.queue.create");
    let sent = connection.producer(Persistent).unwrap().send(&topic(name), &numbered(0, 0));
    assert_eq!(code_of(sent), ErrorCode::NOT_PERMITTED);
    for subscription in [from_topic(name).durable("d"), from_topic("$sys.>").shared("s")] {
        assert_eq!(code_of(connection.subscribe(subscription)), ErrorCode::NOT_PERMITTED);
    }
}

#[test]
fn a_channels_listeners_and_counters_are_announced() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let mut watcher = Watcher::new(&broker);
        drop(listen(lan, 2, &broker));
        watcher.expect("multicast.status", "status", "joined");
        watcher.expect("multicast.status", "status", "left");
        watcher.expect("multicast.stats", "channel", "quotes");
    });
}
