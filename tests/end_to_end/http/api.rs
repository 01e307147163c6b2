//! The JSON API's resources and commands, for an admin.

use ringcast::{DeliveryMode, Message};

use super::start;
use crate::support::*;

#[test]
fn queues_are_filtered_sorted_and_paged() {
    let (broker, admin) = start(Setup::new());
    let connection = broker.connect();
    for (name, count) in [("a.one", 1), ("a.two", 5), ("a.Three", 3), ("b.one", 3)] {
        persist(&connection, &queue(name), 0..count);
    }
    let names = |query: &str| admin.column(&format!("queues?{query}"), "name");
    assert_eq!(names("pattern=a.*"), ["a.Three", "a.one", "a.two"]);
    assert_eq!(names("contains=THR"), ["a.Three"]);
    assert_eq!(names("sort=-messages&limit=3"), ["a.two", "a.Three", "b.one"]);
    assert_eq!(names("sort=-messages,-name&offset=1&limit=2"), ["b.one", "a.Three"]);
    assert!(names("offset=4000000000").is_empty());
    assert_eq!(admin.json("queues?pattern=*.one&limit=0")["total"], 2);
    for query in ["limit=10001", "limit=-1", "sort=colour", "pattern=a..b", "limt=1", "limit=%ff"] {
        admin.get(&format!("/api/queues?{query}")).expect(400);
    }
    admin.get("/api/nothing").expect(404);
}

#[test]
fn each_resource_shows_what_clients_have_made() {
    let (broker, admin) = start(Setup::new().set("server", "alpha").topics("news.*\nnews.fx"));
    let connection = broker.connect_as("desk");
    let _consumer = connection.subscribe(from_topic("news.*").durable("all")).unwrap();
    persist(&connection, &topic("news.fx"), 0..2);
    let server = admin.json("server");
    assert_eq!(server["name"], "alpha");
    assert_eq!(server["totals"]["messages_received"], 2);
    assert_eq!(server["cores"].as_array().unwrap().len(), 2);
    assert_eq!(admin.column("topics?pattern=news.fx", "durables"), [1]);
    assert_eq!(admin.column("durables?pattern=news.fx", "messages"), [2]);
    assert!(admin.column("durables?pattern=sport.*", "name").is_empty());
    assert_eq!(admin.column("consumers", "subscription"), ["all"]);
    assert_eq!(admin.column("connections", "client_id"), ["desk"]);
    assert!(admin.column("stores", "live_bytes").iter().any(|bytes| bytes.as_u64() > Some(0)));
}

#[test]
fn browsing_shows_a_queues_head_and_takes_nothing() {
    for setup in drivers() {
        let (broker, admin) = start(setup);
        persist(&broker.connect(), &queue("orders"), 0..3);
        assert_eq!(admin.column("browse?queue=orders&limit=2", "body"), ["0", "1"]);
        assert_eq!(admin.json("browse?queue=orders&limit=2")["is_complete"], false);
        assert_eq!(admin.json("browse?queue=orders")["is_complete"], true);
        assert!(admin.column("browse?queue=orders&selector=JMSPriority%3D9", "body").is_empty());
        assert!(admin.column("browse?queue=$sys.undelivered", "body").is_empty());
        for query in ["queue=orders&selector=(", "queue=*", "queue=orders&limit=1001", ""] {
            admin.get(&format!("/api/browse?{query}")).expect(400);
        }
        admin.get("/api/browse?queue=absent").expect(404);
        assert_eq!(admin.json("queues?pattern=absent")["total"], 0);
        broker.await_count("consumers", 0);
        drain(broker.subscribe(from_queue("orders")), 0..3);
    }
}

#[test]
fn browsing_shows_only_the_start_of_a_long_body() {
    let (broker, admin) = start(Setup::new());
    let mut producer = broker.connect().producer(DeliveryMode::Persistent).unwrap();
    let text = |characters| Message::text("€".repeat(characters));
    for message in [
        text(100_000),
        text(100).with_compression(),
        text(1_000_000).with_compression(),
        Message::bytes(vec![0; 20 << 20]),
        text(1),
    ] {
        producer.send(&queue("long"), &message).unwrap();
    }
    let answer = admin.json("browse?queue=long");
    assert_eq!(answer["rows"][0]["body"], "€".repeat(4096 / 3));
    assert_eq!(answer["rows"][1]["body"], "€".repeat(100));
    assert!(answer["rows"][2]["body"].is_null());
    assert_eq!(admin.column("browse?queue=long", "body_is_cut"), [true, false, true, true]);
    assert_eq!(answer["is_complete"], false);
}

#[test]
fn a_command_acts_at_once_and_a_failure_has_a_fitting_status() {
    let (_broker, admin) = start(Setup::new());
    admin.command("create queue orders").expect(200);
    assert_eq!(admin.column("queues?pattern=orders", "is_static"), [true]);
    assert_contains(admin.command("show queues").expect(200).body, "orders");
    assert_contains(admin.command("create queue orders").expect(409).body, "already_exists");
    admin.command("delete user nobody").expect(404);
    admin.command("make tea").expect(400);
    for body in ["", "{", r#""set password a hunter2""#, r#"{"command": "whoami", "hunter2": 1}"#] {
        assert!(!admin.post("application/json", body).expect(400).body.contains("hunter2"));
    }
}

#[test]
fn shutdown_is_answered_before_the_broker_stops() {
    let (mut broker, admin) = start(Setup::new());
    admin.command("shutdown").expect(200);
    broker.process.wait().exited(0);
}
