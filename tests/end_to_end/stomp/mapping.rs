//! Headers, properties and bodies, between STOMP and the Rust client.

use ringcast::message::RawMessage;
use ringcast::{BodyKind, DeliveryMode, Message, Value};

use super::client::Client;
use super::setup;
use crate::support::{from_queue, next, noise, queue};

#[test]
fn awkward_headers_and_a_body_with_nul_survive() {
    let broker = setup().start();
    let mut client = Client::connect(&broker);
    let header = r"a\cb\\:c\cd\\e\nf\r ";
    for name in ["native", "stomp"] {
        client
            .send(&format!("destination:/queue/{name}|{header}|x:1|x:2|content-length:3"), b"a\0b");
    }
    client.ask("SUBSCRIBE|id:s|destination:/queue/stomp");
    client.message("a\0b").assert_has(&format!("{header}|x:1|body-type:bytes"));
    let delivery = next(&mut broker.subscribe(from_queue("native")));
    let expected = [("a:b\\".into(), "c:d\\e\nf\r ".into()), ("x".into(), "1".into())];
    assert_eq!((delivery.body(), delivery.properties().unwrap()), (&b"a\0b"[..], expected.into()));
}

#[test]
fn version_1_0_escapes_only_what_would_break_a_frame() {
    let broker = setup().start();
    let mut client = Client::connect_with(&broker, "host:h");
    client.ask("SUBSCRIBE|destination: /queue/q");
    client.send(r"destination:/queue/q|path:c:\temp", "a");
    client.message("a").assert_has(r"path:c:\temp|subscription:/queue/q");
    let message = Message::text("b").with_property("p", "x\ny\0").unwrap();
    let mut producer = broker.connect().producer(DeliveryMode::Persistent).unwrap();
    let id = producer.send(&queue("q"), &message).unwrap();
    client.message("b").assert_has(&format!("p:x\\ny\u{fffd}|message-id:{id}"));
}

#[test]
fn the_headers_of_a_send_become_those_of_the_message() {
    let broker = setup().start();
    let headers = "persistent:true|priority:7|expires:9000000000000|delay:1|correlation-id:c|\
        reply-to:/topic/r|type:order|content-type:application/json";
    Client::fill(&broker, &format!("destination:/queue/q|{headers}"), &["{}"]);
    let it = next(&mut broker.subscribe(from_queue("q")));
    assert_eq!((it.delivery_mode(), it.priority()), (DeliveryMode::Persistent, 7));
    assert_eq!((it.correlation_id(), it.message_type()), (Some("c"), Some("order")));
    assert_eq!((it.reply_to().unwrap().to_string(), it.as_text()), ("topic r".into(), Some("{}")));
    assert_eq!(
        it.expiration().unwrap().duration_since(std::time::UNIX_EPOCH).unwrap().as_secs(),
        9_000_000_000
    );
    assert!(it.delivery_time() > it.timestamp());
}

#[test]
fn every_kind_of_message_comes_back_from_stomp_unchanged() {
    let scalars = [
        Value::Null,
        true.into(),
        i8::MIN.into(),
        i16::MAX.into(),
        7.into(),
        7_i64.into(),
        i64::MIN.into(),
        0.1_f32.into(),
        1.0.into(),
        (0.1 + 0.2).into(),
        f64::NEG_INFINITY.into(),
        " é:\n".into(),
    ];
    let lookalike = Value::Map(vec![("$long".into(), "1".into())]);
    let others = [Value::Char(0xd800), vec![0, 255].into(), Value::List(vec![lookalike])];
    let values = || scalars.iter().chain(&others).cloned();
    let messages = [
        Message::empty(),
        Message::text(""),
        Message::text("a\0é"),
        Message::text("long ".repeat(100_000)).with_compression(),
        Message::bytes(&b"plain"[..]),
        Message::bytes(noise(3_000_000)),
        Message::object(&b"\xac\xed"[..]),
        Message::stream(values()).unwrap(),
        Message::map(values().enumerate().map(|(index, it)| (format!("k{index}"), it))).unwrap(),
    ];
    let broker = setup().start();
    let mut producer = broker.connect().producer(DeliveryMode::Persistent).unwrap();
    let (mut client, mut back) = (Client::connect(&broker), broker.subscribe(from_queue("back")));
    client.ask("SUBSCRIBE|id:s|destination:/queue/there");
    for mut message in messages {
        for (index, value) in scalars.iter().enumerate() {
            message = message.with_property(&format!("p{index}"), value.clone()).unwrap();
        }
        let message = message.with_message_type("header").with_property("type", 1).unwrap();
        producer.send(&queue("there"), &message).unwrap();
        let frame = client.expect("MESSAGE");
        if !matches!(message.body_kind(), BodyKind::Map | BodyKind::Stream) {
            assert!(frame.body == message.body());
        }
        client.send(&format!("destination:/queue/back|{}", frame.headers.join("|")), &frame.body);
        let copy = next(&mut back);
        assert_eq!((copy.body_kind(), copy.message_type()), (message.body_kind(), Some("header")));
        assert_eq!(copy.properties().unwrap(), message.properties().unwrap());
        assert!(copy.body() == message.body(), "{:?}", message.body_kind());
    }
}

#[test]
fn a_map_is_plain_json_wherever_json_has_the_type() {
    let broker = setup().start();
    let mut client = Client::connect(&broker);
    client.ask("SUBSCRIBE|id:s|destination:/queue/q");
    let body = r#"{"bid":1.25,"size":3,"at":5000000000,"b":{"$byte":1},"legs":["x",null]}"#;
    client.send("destination:/queue/q|body-type:map", body);
    client.message(
        r#"{"bid":1.25,"size":3,"at":{"$long":"5000000000"},"b":{"$byte":"1"},"legs":["x",null]}"#,
    );
}

#[test]
fn a_body_that_cannot_be_inflated_spoils_only_its_message() {
    let broker = setup().start();
    let mut producer = broker.connect().producer(DeliveryMode::Persistent).unwrap();
    let header = ringcast::message::header::Header::Compression;
    for message in [Message::text("raw").with_header(header, &[1, 9]), Message::text("next")] {
        producer.send(&queue("q"), &message).unwrap();
    }
    let mut client = Client::connect(&broker);
    client.ask("SUBSCRIBE|id:s|destination:/queue/q");
    assert!(client.message("raw").find("body-error").is_some());
    client.message("next");
}
