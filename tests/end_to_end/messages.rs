//! What a message carries arrives as it was sent.

use std::time::{Duration, SystemTime};

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::{BodyKind, Message, Value};

use crate::support::*;

fn one_of_each_type() -> Vec<(String, Value)> {
    let values = [
        Value::Null,
        Value::Bool(true),
        Value::Byte(-8),
        Value::Short(-1600),
        Value::Int(i32::MIN),
        Value::Long(i64::MAX),
        Value::Float(1.5),
        Value::Double(-1.0842),
        Value::Char(0x20ac),
        Value::String("zwölf\n\0".into()),
        Value::Bytes(vec![0, 255]),
        Value::List(vec![Value::Int(1), Value::Map(vec![("inner".into(), Value::Null)])]),
    ];
    values.into_iter().enumerate().map(|(index, value)| (format!("p{index}"), value)).collect()
}

#[test]
fn headers_and_properties_arrive() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let mut properties = one_of_each_type();
    properties
        .retain(|(_, value)| !matches!(value, Value::Char(_) | Value::Bytes(_) | Value::List(_)));
    let message = (properties.iter().cloned())
        .try_fold(Message::text("body"), |message, (name, value)| {
            message.with_property(&name, value)
        })
        .unwrap()
        .with_correlation_id("request 7")
        .with_message_type("order")
        .with_reply_to(&topic("replies"));
    for (to, from, mode) in [
        (queue("work"), from_queue("work"), NonPersistent),
        (topic("news.ü"), from_topic("news.*"), Reliable),
    ] {
        let mut consumer = broker.subscribe(from);
        let before = SystemTime::now() - Duration::from_millis(1);
        let id = connection.producer(mode).unwrap().send(&to, &message).unwrap();
        let got = next(&mut consumer);
        assert_eq!((got.destination(), got.delivery_mode(), got.id()), (&to, mode, Some(id)));
        assert!((before..=SystemTime::now()).contains(&got.timestamp().unwrap()));
        assert_eq!((got.correlation_id(), got.message_type()), (Some("request 7"), Some("order")));
        assert_eq!((got.reply_to(), got.priority()), (Some(topic("replies")), 4));
        assert_eq!(got.properties().unwrap(), properties);
        assert_eq!(got.as_text(), Some("body"));
    }
}

#[test]
fn a_producer_may_leave_out_ids_and_timestamps() {
    let broker = Setup::new().start();
    let mut producer = broker.connect().producer(Reliable).unwrap();
    producer.set_message_ids(false);
    producer.set_timestamps(false);
    producer.send(&queue("work"), &Message::text("bare")).unwrap();
    let got = next(&mut broker.subscribe(from_queue("work")));
    assert_eq!((got.id(), got.timestamp(), got.as_text()), (None, None, Some("bare")));
}

#[test]
fn a_received_message_can_be_sent_on_with_new_stamps() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let original = Message::text("body").with_property("hops", 1).unwrap().with_correlation_id("c");
    publish_all(&connection, Reliable, [(queue("in"), original)]);
    let received = next(&mut broker.subscribe(from_queue("in"))).into_message();
    let mut producer = connection.producer(NonPersistent).unwrap();
    let id = producer.send(&queue("out"), &received.with_property("hops", 2).unwrap()).unwrap();
    let got = next(&mut broker.subscribe(from_queue("out")));
    assert_eq!((got.id(), got.delivery_mode()), (Some(id), NonPersistent));
    assert_eq!(got.properties().unwrap(), [("hops".to_owned(), Value::Int(2))]);
    assert_eq!(got.correlation_id(), Some("c"));
}

#[test]
fn every_kind_of_body_arrives() {
    let broker = Setup::new().start();
    let values: Vec<_> = one_of_each_type().into_iter().map(|(_, value)| value).collect();
    let messages = [
        Message::empty(),
        Message::text(""),
        Message::bytes(noise(300)),
        Message::object(noise(20)),
        Message::map(one_of_each_type()).unwrap(),
        Message::stream(values.clone()).unwrap(),
    ];
    publish_all(&broker.connect(), NonPersistent, messages.map(|message| (queue("work"), message)));
    let mut consumer = broker.subscribe(from_queue("work"));
    let [none, text, bytes, object, map, stream] = [(); 6].map(|()| next(&mut consumer));
    assert_eq!((none.body_kind(), none.body()), (BodyKind::None, &[][..]));
    assert_eq!((text.body_kind(), text.as_text()), (BodyKind::Text, Some("")));
    assert_eq!((bytes.body_kind(), bytes.body()), (BodyKind::Bytes, &*noise(300)));
    assert_eq!((object.body_kind(), object.body()), (BodyKind::Object, &*noise(20)));
    assert_eq!(map.to_map().unwrap(), one_of_each_type());
    assert_eq!(stream.to_stream().unwrap(), values);
}

#[test]
fn long_messages_arrive_whole_and_in_their_place_among_short_ones() {
    // Around the length at which a message is cut into parts, and beyond every window and credit.
    let lengths = [1].into_iter().chain(65_505..65_540).chain([2, 5 << 20, 3, 300_000, 4]);
    let bodies: Vec<_> = lengths.map(noise).collect();
    for setup in layouts() {
        let broker = setup.start();
        for (to, from) in [(queue("work"), from_queue("work")), (topic("news"), from_topic("news"))]
        {
            let mut consumer = broker.subscribe(from);
            let messages = bodies.iter().map(|body| (to.clone(), Message::bytes(body)));
            publish_all(&broker.connect(), NonPersistent, messages);
            for body in &bodies {
                assert!(next(&mut consumer).body() == body, "{} bytes to {to}", body.len());
            }
        }
    }
}
