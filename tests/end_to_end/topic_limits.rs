//! What bounds a subscriber's backlog: `maxmsgs`, `maxbytes`, `overflowPolicy` and `flowControl`.

use std::thread;

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::{Acknowledge, ErrorCode};

use crate::stalled::*;
use crate::support::*;

fn flow_controlled(topics: &str) -> Setup {
    Setup::new().set("flow_control", "enabled").topics(topics)
}

#[test]
fn a_full_subscriber_misses_the_newest_or_the_oldest_of_each_topic_apart() {
    let topics = ">\nt.count maxmsgs=3\nt.bytes maxbytes=3500\nt.long maxbytes=250000\n\
        t.old.> overflowPolicy=discardOld,maxmsgs=5\nt.old.count maxmsgs=3\n\
        t.old.bytes maxbytes=3500\nt.old.long maxbytes=250000\nt.tiny maxbytes=10";
    let cases = [
        ("t.count", 0, 0..3),
        ("t.bytes", 1000, 0..3),
        ("t.long", 70_000, 0..3),
        ("t.old.count", 0, 5..8),
        ("t.old.bytes", 1000, 5..8),
        ("t.old.long", 70_000, 5..8),
        ("t.old.dynamic", 0, 3..8),
        ("t.tiny", 100, 0..0),
        ("t.unlimited", 0, 0..8),
    ];
    let kept = cases.iter().flat_map(|(name, _, kept)| kept.clone().map(move |it| (*name, it)));
    let kept: Vec<_> = kept.collect();
    let discarded = (8 * cases.len() - kept.len()) as u64;
    for stalled in stalled(Setup::new().topics(topics), ALL, "") {
        let publisher = stalled.broker.connect();
        for (name, bytes, _) in &cases {
            publish_sized(&publisher, Persistent, &topic(name), 0..8, *bytes);
        }
        stalled.broker.await_count("messages_discarded overflow", discarded);
        let mut stalled = stalled.interrupt();
        let mut consumer = stalled.resume();
        let (deliveries, missed) = take(&mut consumer, kept.len());
        let got: Vec<_> =
            deliveries.iter().map(|it| (it.destination().name(), number_of(it))).collect();
        assert_eq!(got, kept);
        assert_eq!(missed, if stalled.is_live() { discarded } else { 0 });
    }
}

#[test]
fn reject_incoming_fails_the_send_for_all_subscribers_until_the_full_one_reads() {
    let topics =
        ">\nt.r.> overflowPolicy=rejectIncoming\nt.r.count maxmsgs=3\nt.r.bytes maxbytes=3500";
    for stalled in stalled(Setup::new().topics(topics), ALL, "") {
        let names = [topic("t.r.count"), topic("t.r.bytes")];
        for name in &names {
            publish_sized(&stalled.broker.connect(), Persistent, name, 0..3, 1000);
        }
        let mut stalled = stalled.interrupt();
        let mut other = stalled.broker.subscribe(from_topic("t.r.>"));
        let mut producer = stalled.broker.connect().producer(Persistent).unwrap();
        for name in &names {
            assert_eq!(
                code_of(producer.send(name, &numbered(3, 1000))),
                ErrorCode::DESTINATION_FULL
            );
        }
        assert_eq!(stalled.broker.count("messages_refused"), 2);
        let mut consumer = stalled.resume();
        expect(&mut consumer, (0..3).chain(0..3));
        for name in &names {
            wait_until("there is room", || producer.send(name, &numbered(4, 1000)).is_ok());
            [&mut consumer, &mut other].into_iter().for_each(|it| expect(it, [4]));
        }
    }
}

#[test]
fn reject_incoming_judges_a_transactions_messages_together() {
    let setup = Setup::new().topics(">\nt.r maxmsgs=3,overflowPolicy=rejectIncoming");
    for mut stalled in stalled(setup, &ALL[..4], "") {
        let mut transaction = stalled.broker.connect().transaction(Persistent).unwrap();
        for (numbers, fits) in [(10..14, false), (0..3, true), (20..21, false)] {
            numbers.for_each(|it| _ = transaction.send(&topic("t.r"), &numbered(it, 0)).unwrap());
            assert_eq!(transaction.commit([]).is_ok(), fits);
        }
        drain(stalled.resume(), 0..3);
    }
}

#[test]
fn flow_control_holds_a_producer_of_any_mode_until_the_subscriber_reads() {
    let modes = [Reliable, NonPersistent, Persistent].into_iter().cycle();
    let setup = flow_controlled(">\nt.flow flowControl=100KB");
    for (mut stalled, mode) in stalled(setup, &ALL[..4], "").zip(modes) {
        let connection = stalled.broker.connect();
        let publisher = thread::spawn(move || {
            publish_sized(&connection, mode, &topic("t.flow"), 0..100, 40_000)
        });
        wait_until("the producer is paused", || stalled.broker.count("producers_paused") > 0);
        assert!(!publisher.is_finished());
        expect(&mut stalled.resume(), 0..100);
        publisher.join().unwrap();
        assert_eq!(stalled.broker.count("messages_missed"), 0);
    }
}

#[test]
fn a_durables_backlog_holds_producers_after_a_restart_until_it_is_deleted() {
    for stalled in stalled(flow_controlled(">\nt.flow flowControl=100KB"), &[Kind::Restarted], "") {
        publish_sized(&stalled.broker.connect(), Persistent, &topic("t.flow"), 0..1, 200_000);
        let Stalled { broker, .. } = stalled.interrupt();
        let connection = broker.connect();
        publish_sized(&connection, Persistent, &topic("t.flow"), 0..1, 0);
        broker.await_count("producers_paused", 1);
        broker.connect_as("stalled").delete_durable("stalled").unwrap();
        publish_sized(&connection, Persistent, &topic("t.flow"), 0..100, 40_000);
    }
}

#[test]
fn a_producer_resumes_when_the_subscriber_that_held_it_goes() {
    for mut stalled in stalled(flow_controlled(">\nt.flow flowControl=100KB"), &ALL[..3], "") {
        let connection = stalled.broker.connect();
        let publisher = thread::spawn(move || {
            publish_sized(&connection, Reliable, &topic("t.flow"), 0..100, 40_000)
        });
        wait_until("the producer is paused", || stalled.broker.count("producers_paused") > 0);
        stalled.resume().close().unwrap();
        wait_until("the producer is done", || publisher.is_finished());
        publisher.join().unwrap();
    }
}

#[test]
fn flow_control_drops_no_reliable_message_at_the_backlog_cap() {
    let setup = flow_controlled("t.> flowControl=100MB").set("max_subscriber_backlog", "256KB");
    for setup in on_one_and_two_cores(setup) {
        let broker = setup.start();
        let mut consumer =
            broker.subscribe(from_topic("t.>").acknowledge(Acknowledge::Auto).prefetch(1));
        let connection = broker.connect();
        let publisher = thread::spawn(move || {
            publish_sized(&connection, Reliable, &topic("t.a"), 0..200, 40_000)
        });
        wait_until("the cap is reached", || broker.count("consumer_backlog_bytes") >= 256 * 1024);
        expect(&mut consumer, 0..200);
        publisher.join().unwrap();
    }
}

#[test]
fn messages_that_expire_stop_holding_producers_though_the_subscriber_reads_nothing() {
    let setup = flow_controlled(">\nt.flow flowControl=100KB,expiration=50msec");
    for stalled in stalled(setup, &ALL[..4], "") {
        let connection = stalled.broker.connect();
        let publisher = thread::spawn(move || {
            let mut producer = connection.producer(Persistent).unwrap();
            (0..3).for_each(|it| {
                _ = producer.send(&topic("t.flow"), &numbered(it, 200_000)).unwrap()
            });
        });
        stalled.broker.await_count("messages_discarded expired", 3);
        publisher.join().unwrap();
    }
}

#[test]
fn a_topics_prefetch_bounds_what_a_subscriber_holds_unread() {
    for setup in on_one_and_two_cores(Setup::new().topics("t.> prefetch=4,maxmsgs=1")) {
        let broker = setup.start();
        let connection = broker.connect();
        let mut consumer =
            subscribe_ready(&connection, from_topic("t.a").acknowledge(Acknowledge::Auto));
        publish(&connection, &topic("t.a"), 0..10);
        broker.await_count("messages_discarded overflow", 5);
        assert_eq!(expect_with_gaps(&mut consumer, 10), 5);
    }
}
