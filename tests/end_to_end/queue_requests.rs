//! Temporary queues, request and reply, and the commands' flags for the message model.

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{ErrorCode, Message, Subscription};

use crate::queue_ways::*;
use crate::support::*;

#[test]
fn a_temporary_queue_is_read_only_by_its_connection_and_ends_with_its_backlog() {
    for way in ways() {
        let setup = way.setup("");
        let broker = setup.start();
        let (owner, other) = (broker.connect(), broker.connect());
        let [deleted, orphaned] = [(); 2].map(|()| owner.temporary_queue().unwrap());
        let name = deleted.name();
        way.send(&broker, name, 0..BACKLOG);
        way.send_with(&broker, orphaned.name(), 0..2, |it, _| it.set_delivery_delay(HOUR));
        for subscription in [from_queue(name), Subscription::browse(name).unwrap()] {
            assert_eq!(code_of(other.subscribe(subscription)), ErrorCode::NOT_PERMITTED);
        }
        assert_eq!(code_of(other.delete_temporary(&deleted)), ErrorCode::NOT_PERMITTED);
        let mut consumer = owner.subscribe(from_queue(name)).unwrap();
        expect(&mut consumer, [0]);
        assert_eq!(code_of(owner.delete_temporary(&deleted)), ErrorCode::DESTINATION_IN_USE);
        consumer.close().unwrap();
        owner.delete_temporary(&deleted).unwrap();
        broker.await_count("messages_discarded deleted", BACKLOG - 1);
        owner.close().unwrap();
        broker.await_count("messages_discarded deleted", BACKLOG + 1);
        broker.await_count("store_live_bytes $sys.nonfailsafe", 0);
        let broker = way.interrupt(broker, &setup);
        broker.await_count("queues", 0);
        let sent = broker.connect().producer(way.mode).unwrap().send(&orphaned, &way.message(0));
        assert_eq!(code_of(sent), ErrorCode::NO_SUCH_DESTINATION);
    }
}

#[test]
fn a_replier_learns_that_a_reply_queue_has_gone_and_does_not_keep_it_counted() {
    let setup = Setup::new().set("npsend_check_mode", "temp_dest").set("cores", 1);
    let broker = setup.set("max_destinations_per_core", 2).start();
    let connection = broker.connect();
    let mut replier = broker.connect().producer(NonPersistent).unwrap();
    assert!(!replier.confirms(&queue("work")));
    for _ in 0..5 {
        let replies = connection.temporary_queue().unwrap();
        replier.send(&replies, &numbered(0, 0)).unwrap();
        connection.delete_temporary(&replies).unwrap();
        assert_eq!(
            code_of(replier.send(&replies, &numbered(1, 0))),
            ErrorCode::NO_SUCH_DESTINATION
        );
    }
    assert_eq!(broker.count("queues"), 0);
    drop(replier);
    connection.temporary_queue().unwrap();
    broker.await_count("queues", 1);
}

#[test]
fn the_reply_command_answers_the_requester_and_the_request_command() {
    let broker = Setup::new().start();
    let mut replier = Process::start(&mut broker.client("reply --queue ask --count 4"));
    for mode in [NonPersistent, Persistent] {
        let mut requester = broker.connect().requester(mode).unwrap();
        let reply = requester.request(&queue("ask"), &numbered(7, 70_000), PATIENCE);
        assert_eq!(number_of(&reply.unwrap().unwrap()), 7);
    }
    let request =
        |flags| Process::run(&mut broker.client(&format!("request {flags}")), "").exited(0);
    assert_eq!(request("--queue ask ping").stdout, "ping\n");
    assert_contains(request("--queue ask ping --correlation-id c7 --json").stdout, "\"c7\"");
    replier.wait().exited(0);
    let unanswered = Process::run(&mut broker.client("request --queue ask x --timeout 10ms"), "");
    assert_contains(unanswered.exited(1).stderr, "timed out");
}

#[test]
fn the_commands_set_and_show_headers_and_select_and_browse() {
    let broker = Setup::new().start();
    let run = |arguments: &str| Process::run(&mut broker.client(arguments), "").exited(0).stdout;
    run("send --queue work low --priority 1 --property size:int=5");
    run("send --queue work later --delay 60min");
    run("send --queue work gone --ttl 1ms");
    run(
        "send --queue work high --priority 9 --ttl 60min --type order --reply-to answers --compress",
    );
    broker.await_count("messages_discarded expired", 1);
    assert_eq!(run("receive --queue work --browse"), "high\nlow\n");
    assert_eq!(run("receive --queue work --count 1 --selector size>4"), "low\n");
    let json = run("receive --queue work --count 1 --json");
    for part in [r#""body":"high""#, r#""priority":9"#, r#""type":"order""#, "answers"] {
        assert_contains(&json, part);
    }
    assert_eq!(run("receive --queue work --browse"), "");
}

#[test]
fn a_compressed_body_is_kept_small_and_arrives_plain() {
    let text = "a quote, ".repeat(100_000);
    for way in ways().step_by(2) {
        let setup = way.setup("work maxbytes=50KB, sender_name");
        let broker = setup.start();
        let message = Message::text(&text).with_compression().with_property("n", 1).unwrap();
        publish_all(&broker.connect(), way.mode, [(queue("work"), message)]);
        let broker = way.interrupt(broker, &setup);
        let delivery = next(&mut broker.subscribe(from_queue("work").selector("n = 1")));
        assert!(delivery.as_text() == Some(&text));
    }
}
