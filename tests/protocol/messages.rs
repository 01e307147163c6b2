//! What a message may hold, and how its body is compressed.

use ringcast::message::RawMessage;
use ringcast::message::compression::deflate;
use ringcast::message::envelope::Stamp;
use ringcast::message::header::Header;
use ringcast::message::property::{BROKERS_OWN, COMPRESS, MSG_EXT};
use ringcast::wire::codec::Put;
use ringcast::{Message, Value};

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]))
}

#[test]
fn a_bad_property_name_is_refused_with_the_position_of_its_fault() {
    let too_long = "n".repeat(256);
    let cases = [("", 1), ("1st", 1), ("é-b", 2), ("a b", 2), ("Like", 1), (&too_long, 256)];
    let reserved = BROKERS_OWN.into_iter().chain(["JMSPriority", "JMSXDeliveryCount"]);
    for (name, position) in cases.into_iter().chain(reserved.map(|name| (name, 1))) {
        let error = Message::empty().with_property(name, "x").unwrap_err();
        assert_eq!(error.position(), Some(position), "{error}");
    }
    for name in ["größe", "$a_1", "JMSXGroupID", "JMS_TIBCO_CM_PUBLISHER", &too_long[1..]] {
        let message = Message::empty().with_property(name, "x").unwrap();
        assert_eq!(message.property(name), Ok(Some("x".into())));
    }
}

#[test]
fn a_bad_property_value_is_refused_with_its_name() {
    for (name, value, cause) in [
        ("a", Value::Char(1), "a number or a string"),
        ("a", Value::Bytes(vec![]), "a number or a string"),
        ("a", nested(1), "a number or a string"),
        (COMPRESS, "yes".into(), "true or false"),
        ("a", "x".repeat(1_000_000).into(), "1,000,000 bytes"),
    ] {
        let error = Message::empty().with_property(name, value).unwrap_err().to_string();
        assert!(error.contains(&format!("{name:?}")) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_providers_property_has_its_own_header_and_reads_like_any_other() {
    let message = Message::empty().with_compression().with_property("size", 1).unwrap();
    let envelope = message.envelope(Stamp::default());
    let names = |header| envelope.entries(header).map(|(name, _)| name).collect::<Vec<_>>();
    assert_eq!(names(Header::ProviderProperties), [COMPRESS.as_bytes()]);
    assert_eq!(names(Header::Properties), [b"size"]);
    assert_eq!(
        message.properties(),
        Ok(vec![("size".into(), 1.into()), (COMPRESS.into(), true.into())])
    );
}

#[test]
fn only_a_body_that_nests_is_flagged_as_extended() {
    let flag = |message: Message<'_>| message.property(MSG_EXT).unwrap();
    assert_eq!(flag(Message::map([("bid", 1.5)]).unwrap()), None);
    assert_eq!(flag(Message::map([("legs", nested(1))]).unwrap()), Some(true.into()));
    assert_eq!(flag(Message::stream([Value::Map(vec![])]).unwrap()), Some(true.into()));
}

#[test]
fn a_bad_element_of_a_body_is_refused_with_the_way_to_it() {
    assert_eq!(Message::stream([nested(32)]).unwrap().to_stream(), Ok(vec![nested(32)]));
    let error = Message::stream([Value::Null, nested(33)]).unwrap_err();
    assert!(error.position() == Some(2) && error.to_string().contains("32 deep"), "{error}");

    let legs = Value::List(vec![Value::Null, Value::Map(vec![(String::new(), Value::Null)])]);
    assert_eq!(
        Message::map([("legs", legs)]).unwrap_err().to_string(),
        r#"bad body at element 1 "legs" > 2 > 1 "": a name in a map is empty"#
    );
}

#[test]
fn a_received_body_that_nests_too_deep_is_an_error() {
    let body = (0..33).fold(vec![0], |inner, _| [&[11, inner.len() as u8], &inner[..]].concat());
    let bytes = [&[0x10], &body[..]].concat();
    let error = Message::decode(&bytes).unwrap().to_stream().unwrap_err();
    assert!(error.to_string().contains("32 deep"), "{error}");
}

fn inflate(method: u8, declared: usize, body: &[u8]) -> Result<Vec<u8>, String> {
    let mut field = vec![method];
    field.put_varint(declared as u64);
    let mut message = Message::bytes(body).with_header(Header::Compression, &field);
    message.inflate().map(|()| message.body().to_vec()).map_err(|error| error.to_string())
}

#[test]
fn a_body_inflates_to_what_was_compressed() {
    for length in [100, 65_535, 65_536, 65_537, 1_000_000] {
        let plain: Vec<u8> = (0..length).map(|index| (index % 7) as u8).collect();
        assert!(inflate(1, length, &deflate(&plain).unwrap().body) == Ok(plain), "{length}");
    }
    assert!(deflate(b"1.0842").is_none(), "compression must not lengthen a message");
}

#[test]
fn inflating_is_held_to_the_declared_length_and_the_limit() {
    let body = deflate(&[7; 200_000]).unwrap().body;
    let mut flipped = body.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for (method, declared, body, cause) in [
        (1, 199_999, &body[..], "more than the declared"),
        (1, 0, &body, "more than the declared"),
        (1, 512 << 20, &body, "less than the declared"),
        (1, (512 << 20) + 1, &body, "more than 512 MB"),
        (1, 200_000, &body[..body.len() - 1], "cut short"),
        (1, 200_000, &[], "cut short"),
        (1, 200_000, &flipped, "corrupt"),
        (1, 200_000, &[&body[..], &[0]].concat(), "bytes follow"),
        (2, 200_000, &body, "unknown way"),
    ] {
        let error = inflate(method, declared, body).map(drop).unwrap_err();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}
