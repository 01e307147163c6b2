//! `ringcast receive`

use std::fs;

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::Message;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn bodies_go_to_stdout_and_the_subscribed_line_to_stderr() {
    let broker = Setup::new().start();
    let mut receiver = Process::start(&mut broker.client("receive --topic news.* --count 1000"));
    let line = receiver.await_line("subscribed");
    assert!(line.starts_with("subscribed") && line.contains("tcp"), "{line}");
    publish(&broker.connect(), &topic("news.a"), 0..1500);
    let outcome = receiver.wait().exited(0);
    assert_eq!((outcome.stdout, outcome.stderr), (lines(0..1000), line + "\n"));
}

#[test]
fn count_takes_no_more_in_any_acknowledge_mode() {
    let broker = Setup::new().queues("work prefetch=100").start();
    publish(&broker.connect(), &queue("work"), 0..50);
    for (round, mode) in (0..).zip(["auto", "client", "dups-ok", "explicit", "none"]) {
        let mut receive = broker.client(&format!("receive --queue work --count 7 --ack {mode}"));
        assert_eq!(
            Process::run(&mut receive, "").exited(0).stdout,
            lines(7 * round..7 * round + 7)
        );
        assert_eq!(broker.count("queue_messages work"), 50 - 7 * (round + 1));
    }
    assert_eq!(broker.count("messages_delivered"), 35);
}

#[test]
fn timeout_exits_1_only_if_count_was_not_reached() {
    let broker = Setup::new().start();
    for (count, status) in [("", 0), ("--count 4", 1), ("--count 3", 0)] {
        publish(&broker.connect(), &queue("work"), 0..3);
        let mut receive = broker.client(&format!("receive --queue work --timeout 700ms {count}"));
        assert_eq!(Process::run(&mut receive, "").exited(status).stdout, lines(0..3));
        assert_eq!(broker.count("queue_messages work"), 0);
    }
}

#[test]
fn json_prints_an_object_a_line_with_every_header() {
    let broker = Setup::new().start();
    let message = Message::text("two\nlines \"quoted\"")
        .with_correlation_id("c7")
        .with_message_type("order")
        .with_reply_to(&queue("replies"))
        .with_property("size", 5)
        .unwrap();
    let mut producer = broker.connect().producer(NonPersistent).unwrap();
    let id = producer.send(&queue("work"), &message).unwrap();
    producer.send(&queue("work"), &Message::bytes(&[0xff, 0])).unwrap();
    let mut receive = broker.client("receive --queue work --count 2 --json");
    let stdout = Process::run(&mut receive, "").exited(0).stdout;
    let objects: Vec<Value> = stdout.lines().map(|line| line.parse().unwrap()).collect();
    let expected = json!({
        "body": "two\nlines \"quoted\"", "properties": { "size": 5 }, "destination": "work",
        "message_id": id.to_string(), "delivery_mode": "non-persistent", "priority": 4,
        "expiration": 0, "delivery_time": objects[0]["timestamp"],
        "correlation_id": "c7", "reply_to": "replies",
        "type": "order", "redelivered": false, "delivery_count": 1,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&objects[0][key], value, "{key}");
    }
    assert!(objects[0]["timestamp"].as_u64().unwrap() > 0);
    assert_eq!([&objects[1]["body"], &objects[1]["body_encoding"]], ["/wA=", "base64"]);
}

#[test]
fn output_writes_one_raw_body() {
    let (broker, folder) = (Setup::new().start(), TempDir::new().unwrap());
    let messages = [200_000, 10].map(|bytes| (queue("work"), Message::bytes(noise(bytes))));
    publish_all(&broker.connect(), NonPersistent, messages);
    let mut receive = broker.client("receive --queue work --output body.bin");
    assert_eq!(Process::run(receive.current_dir(&folder), "").exited(0).stdout, "");
    assert!(fs::read(folder.path().join("body.bin")).unwrap() == noise(200_000));
    assert_eq!(broker.count("queue_messages work"), 1);
}

#[test]
fn what_cannot_be_written_out_is_not_acknowledged() {
    let broker = Setup::new().start();
    publish(&broker.connect(), &queue("work"), 0..10);
    let full = Process::run(&mut broker.client("receive --queue work --output /dev/full"), "");
    assert_contains(full.exited(1).stderr, "No space left");

    let mut receive = broker.client("receive --queue work");
    let quiet = Process::start_with_stdout(&mut receive, closed_pipe()).wait().exited(0);
    assert_eq!(quiet.stderr.lines().count(), 1, "{}", quiet.stderr);
    expect(&mut broker.subscribe(from_queue("work")), 0..10);
}

#[test]
fn a_gap_is_reported_on_stderr_with_its_count() {
    let broker = Setup::new().set("max_subscriber_backlog", "64KB").start();
    let mut receiver = Process::start(&mut broker.client("receive --topic feed"));
    receiver.await_line("subscribed");
    receiver.signal(Signal::STOP);
    publish_sized(&broker.connect(), Reliable, &topic("feed"), 0..1000, 8000);
    let missed = broker.count("messages_missed");
    receiver.signal(Signal::CONT);
    let reported = || -> u64 {
        let count = |line: &str| line.strip_prefix("gap: ")?.split(' ').next()?.parse::<u64>().ok();
        receiver.stderr().lines().filter_map(count).sum()
    };
    assert!(missed > 0);
    wait_until("every gap is reported", || reported() == missed);
    wait_until("the rest is out", || receiver.stdout().lines().count() as u64 == 1000 - missed);
    receiver.signal(Signal::TERM);
    receiver.wait().exited(0);
}

#[test]
fn an_interrupt_closes_in_good_order() {
    let broker = Setup::new().start();
    publish(&broker.connect(), &queue("work"), 0..10);
    let mut receiver = Process::start(&mut broker.client("receive --queue work --ack dups-ok"));
    wait_until("all is printed", || receiver.stdout() == lines(0..10));
    receiver.signal(Signal::INT);
    receiver.wait().exited(0);
    assert_eq!(broker.count("queue_messages work"), 0);
}

#[test]
fn a_broker_that_stops_means_exit_1_after_all_that_it_delivered() {
    let broker = Setup::new().start();
    let mut receiver = Process::start(&mut broker.client("receive --topic news"));
    receiver.await_line("subscribed");
    publish(&broker.connect(), &topic("news"), 0..1000);
    broker.process.signal(Signal::TERM);
    let outcome = receiver.wait().exited(1);
    assert_contains(outcome.stderr, "shutting_down");
    assert_eq!(outcome.stdout, lines(0..1000));
}
