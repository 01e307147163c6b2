//! Headers, properties and bodies, as NATS sees them and as they come back.

use std::time::Duration;

use ringcast::message::RawMessage;
use ringcast::{BodyKind, DeliveryMode, Message, Value};

use super::{Nats, await_column, start};
use crate::support::*;

fn sorted_properties(message: &Message<'_>) -> Vec<(String, Value)> {
    let mut properties = message.properties().unwrap();
    let is_brokers = |name: &str| matches!(name, "JMS_TIBCO_IMPORTED" | "JMS_RINGCAST_TRANSPORTS");
    properties.retain(|(name, _)| !is_brokers(name));
    properties.sort_by(|a, b| a.0.cmp(&b.0));
    properties
}

fn awkward() -> Message<'static> {
    let properties: [(&str, Value); 16] = [
        ("null", Value::Null),
        ("flag", true.into()),
        ("byte", Value::Byte(-1)),
        ("short", Value::Short(2)),
        ("int", 3.into()),
        ("long", Value::Long(i64::MIN)),
        ("float", Value::Float(0.1)),
        ("double", f64::INFINITY.into()),
        ("empty", "".into()),
        ("lines", "a\r\nInjected: 1\r\n\r\nPUB t 0\r\n".into()),
        ("blanks", "\u{a0} 100% + a&b=c ".into()),
        ("größe", "é".into()),
        ("type", "a property".into()),
        ("a b:c", "1".into()),
        ("encoded.x", "%41".into()),
        ("Nats-Rollup", "all".into()),
    ];
    let message = Message::text("é").with_correlation_id("c\n1").with_message_type("order");
    let message = message.with_reply_to(&queue("two words"));
    properties.iter().fold(message, |it, (name, value)| it.with_unchecked_property(name, value))
}

#[test]
fn every_kind_of_message_reaches_a_second_broker_as_it_was_sent() {
    let Some(nats) = Nats::plain() else { return };
    let sender = start(Setup::new().topics("t export=nats"), &nats, "");
    let receiver = start(Setup::new().topics("t import=nats"), &nats, "");
    let [mut near, mut far] = [&sender, &receiver].map(|it| it.subscribe(from_topic("t")));
    nats.await_imports(1);
    let nested = Value::List(vec![Value::Char(8364), Value::Bytes(vec![0, 255]), Value::Long(7)]);
    let messages = [
        awkward(),
        Message::empty(),
        Message::text(""),
        Message::text("a\0b"),
        Message::bytes(&b"looks like text"[..]),
        Message::bytes(noise(300_000)),
        Message::object(&[0xac, 0xed][..]),
        Message::map([("bid", 1.25.into()), ("legs", nested.clone())]).unwrap(),
        Message::stream([Value::Null, nested]).unwrap(),
        Message::text("x".repeat(100_000)).with_compression(),
    ];
    let mut producer = sender.connect().producer(DeliveryMode::NonPersistent).unwrap();
    for (priority, message) in (0..).zip(&messages) {
        producer.set_priority(priority).unwrap();
        producer.set_time_to_live(Duration::from_secs(600) * u32::from(priority % 2));
        producer.set_delivery_delay(Duration::from_millis((priority % 3).into()));
        producer.send(&topic("t"), message).unwrap();
        let [sent, came] = [&mut near, &mut far].map(|consumer| {
            let it = next(consumer);
            let times = [it.timestamp(), it.expiration(), it.delivery_time()];
            let texts = [it.correlation_id(), it.message_type()].map(|it| it.map(String::from));
            let body = (it.body_kind(), it.body().to_vec());
            (it.priority(), times, texts, it.reply_to(), sorted_properties(&it), body)
        });
        assert_eq!(came, sent);
    }
}

#[test]
fn text_that_nats_cannot_carry_is_encoded_or_dropped_and_never_injected() {
    let Some(nats) = Nats::plain() else { return };
    let setup = Setup::new().topics("> export=nats\n\"two words\" import=nats");
    let (broker, mut outside) = (start(setup, &nats, ""), nats.listen(">"));
    broker.process.await_line("cannot import two words: a NATS subject cannot hold a blank");
    let connection = broker.connect();
    for name in ["t reply", "t\u{a0}reply"] {
        publish(&connection, &topic(name), 0..1);
    }
    broker.await_count("peer_messages_dropped", 2);
    await_column(&broker, "last_drop", "cannot hold a blank");

    publish_all(&connection, DeliveryMode::Persistent, [(topic("t"), awkward())]);
    let mut seen = outside.receive();
    assert_eq!((seen.text(), &seen.reply), ("é", &None));
    for name in ["message-id", "timestamp", "property-types"] {
        seen.headers.remove(name).unwrap();
    }
    let expected = [
        "body-type: text",
        "byte: -1",
        "double: Infinity",
        "empty: ",
        "encoded.Nats-Rollup: all",
        "encoded.a+b%3Ac: 1",
        "encoded.blanks: %C2%A0+100%25+%2B+a%26b%3Dc+",
        "encoded.correlation-id: c%0A1",
        "encoded.encoded.x: %2541",
        "encoded.gr%C3%B6%C3%9Fe: %C3%A9",
        "encoded.lines: a%0D%0AInjected%3A+1%0D%0A%0D%0APUB+t+0%0D%0A",
        "flag: true",
        "float: 0.1",
        "int: 3",
        "long: -9223372036854775808",
        "null: ",
        "persistent: true",
        "property.type: a property",
        "reply-to: /queue/two words",
        "short: 2",
        "type: order",
    ];
    assert_eq!(Vec::from_iter(seen.headers.iter().map(|(a, b)| format!("{a}: {b}"))), expected);
}

#[test]
fn headers_and_properties_can_each_be_left_out() {
    let message =
        Message::text("1").with_message_type("order").with_property("desk", "fx").unwrap();
    for (lines, expected) in [
        ("export_headers = false", &["body-type", "desk"][..]),
        ("export_properties = false", &["body-type", "message-id", "timestamp", "type"]),
        ("export_headers = false\nexport_properties = false", &[]),
    ] {
        let Some(nats) = Nats::plain() else { return };
        let broker = start(Setup::new().topics("t export=nats"), &nats, lines);
        let mut outside = nats.listen("t");
        let messages = [message.clone(), Message::bytes(&b"1"[..])].map(|it| (topic("t"), it));
        publish_all(&broker.connect(), DeliveryMode::NonPersistent, messages);
        assert_eq!(Vec::from_iter(outside.receive().headers.into_keys()), expected);
        assert_eq!(outside.receive().headers["body-type"], "bytes");
    }
}

#[test]
fn a_nats_applications_headers_are_properties_and_a_bad_message_spoils_only_itself() {
    let Some(nats) = Nats::plain() else { return };
    let lines = "topic_import_dm = TIBEMS_RELIABLE";
    let broker = start(Setup::new().topics("> import=nats"), &nats, lines);
    let (mut outside, mut inside) = (nats.connect(), broker.subscribe(from_topic(">")));
    nats.await_imports(1);
    let (long, names) = ("x".repeat(5000), Vec::from_iter((0..1025).map(|it| format!("h{it}"))));
    let many = Vec::from_iter(names.iter().map(|name| (name.as_str(), "1")));
    let faults: [(_, &[_], _); 7] = [
        ("t", &[("priority", "high")], "must be a number up to 9"),
        ("t", &[("body-type", "map")], "the body is not JSON"),
        ("t", &[("n", "x"), ("property-types", "n=int")], "which is no int"),
        ("t", &[("reply-to", "someone")], "reply-to does not start with"),
        ("t", &[("JMS_RINGCAST_TRANSPORTS", &long)], "more than 4,096 bytes"),
        ("t", &many, "more than 1,024 headers"),
        (&long[..300], &[], "at most 249 characters"),
    ];
    for (subject, headers, cause) in faults {
        outside.publish(subject, headers, "no");
        await_column(&broker, "last_drop", cause);
    }
    outside.publish("$sys.monitor.admin.change", &[], "no");
    let headers = [
        ("Trace-Id", "7"),
        ("destination", "Oslo"),
        ("persistent", "true"),
        ("property.JMS_RINGCAST_REASON", "expired"),
        ("JMS_TIBCO_IMPORTED", "false"),
    ];
    outside.publish("t", &headers, [0xff]);
    let came = next(&mut inside);
    assert_eq!((came.body_kind(), came.delivery_mode()), (BodyKind::Bytes, DeliveryMode::Reliable));
    let expected = [
        ("Trace-Id", "7".into()),
        ("destination", "Oslo".into()),
        ("JMS_TIBCO_IMPORTED", true.into()),
        ("JMS_RINGCAST_TRANSPORTS", "nats".into()),
    ];
    assert_eq!(came.properties().unwrap(), expected.map(|(name, value)| (name.to_owned(), value)));
    assert_eq!(broker.count("peer_messages_dropped"), 7);
}

#[test]
fn a_message_that_is_too_large_for_either_side_is_dropped_with_its_cause() {
    let Some(nats) = Nats::with("max_payload: 100000") else { return };
    let setup = Setup::new().topics("out export=nats\nin import=nats");
    let broker = start(setup.set("max_client_msg_size", "1MB"), &nats, "max_backlog = 256KB");
    let (connection, mut outside) = (broker.connect(), nats.listen("out"));
    for (message, cause) in [
        (numbered(0, 150_000), "topic out: 150000 bytes are over the server's max_payload, 100000"),
        (numbered(0, 900_000).with_compression(), "900000 bytes are over"),
        (numbered(0, 99_990), "topic out: 1000"),
        (numbered(0, 400_000), "do not fit max_backlog"),
    ] {
        publish_all(&connection, DeliveryMode::NonPersistent, [(topic("out"), message)]);
        await_column(&broker, "last_drop", cause);
        broker.process.await_line(cause);
    }
    publish(&connection, &topic("out"), 1..2);
    outside.expect([1]);
    assert_eq!((broker.count("peer_messages_dropped"), broker.count("peer_connects")), (4, 1));

    nats.await_imports(1);
    broker.command(&["set server max_client_msg_size=70KB"]);
    let mut inside = broker.subscribe(from_topic("in"));
    outside.publish("in", &[], noise(90_000));
    outside.publish_numbers("in", 2..3);
    expect(&mut inside, [2]);
    await_column(&broker, "last_drop", "max_client_msg_size");
}
