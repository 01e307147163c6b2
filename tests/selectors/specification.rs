//! The rules and examples of Jakarta Messaging 3.1, section 3.8.1, and what Ringcast adds to them.

use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::message::header::{Header, IMPOSED};
use ringcast::selector::Selector;
use ringcast::{DeliveryMode, Message, MessageId, Value};

use crate::{FALSE, TRUE, UNKNOWN, assert_truths, compile, matches, message, truth};

#[track_caller]
fn assert_all_true(message: &Message<'_>, texts: &[&str]) {
    texts.iter().for_each(|text| assert_truths(message, &[(text, TRUE)]));
}

#[test]
fn blank_text_is_no_selector() {
    for text in ["", " ", " \t\r\n\x0c"] {
        assert_eq!(Selector::parse(text), Ok(None));
    }
}

#[test]
fn a_selector_keeps_its_text_and_is_compared_by_it() {
    fn shared<T: Send + Sync + Clone>(value: &T) -> T {
        value.clone()
    }
    assert_eq!(shared(&compile(" a = 1 ")).as_str(), " a = 1 ");
    assert_eq!(compile("a = 1"), compile("a = 1"));
    assert_ne!(compile("a = 1"), compile("a=1"));
}

#[test]
fn the_heavy_blue_car_is_selected() {
    let text = "JMSType = 'car' AND color = 'blue' AND weight > 2500";
    let car = |weight: i32| message(&[("color", "blue".into()), ("weight", weight.into())]);
    assert_truths(&car(2501).with_message_type("car"), &[(text, TRUE)]);
    assert_truths(&car(2500).with_message_type("car"), &[(text, FALSE)]);
    assert_truths(&car(2501), &[(text, UNKNOWN)]);
}

#[test]
fn logic_has_three_values() {
    let values = [("TRUE", TRUE), ("FALSE", FALSE), ("absent", UNKNOWN)];
    let and = [[TRUE, FALSE, UNKNOWN], [FALSE, FALSE, FALSE], [UNKNOWN, FALSE, UNKNOWN]];
    let or = [[TRUE, TRUE, TRUE], [TRUE, FALSE, UNKNOWN], [TRUE, UNKNOWN, UNKNOWN]];
    for (row, (left, value)) in values.into_iter().enumerate() {
        assert_truths(&Message::empty(), &[(left, value)]);
        for (column, (right, _)) in values.into_iter().enumerate() {
            let (both, either) = (format!("{left} AND {right}"), format!("{left} OR {right}"));
            assert_truths(
                &Message::empty(),
                &[(&both, and[row][column]), (&either, or[row][column])],
            );
        }
    }
}

#[test]
fn operators_bind_by_precedence_and_then_from_the_left() {
    assert_all_true(
        &Message::empty(),
        &[
            "TRUE OR TRUE AND FALSE",
            "NOT TRUE OR TRUE",
            "NOT (NOT FALSE AND FALSE)",
            "NOT 1 = 2",
            "2 + 3 * 4 = 14",
            "(2 + 3) * 4 = 20",
            "10 - 3 - 2 = 5",
            "24 / 4 / 2 = 3",
            "2*-3 = -6",
            "- -1 = +1",
            "-(1 + 2) = -3",
            "1-1=0",
            "2 BETWEEN 1 AND 1 + 2 AND TRUE",
            "(1 < 2) = TRUE",
        ],
    );
}

#[test]
fn numbers_are_written_as_in_java() {
    assert_all_true(
        &Message::empty(),
        &[
            "+62 = 62",
            "-957 < 0",
            "57L = 57l",
            "0x1F = 31",
            "0Xe+1 = 15",
            "017 = 15",
            "0b101 = 5",
            "1_000__000 = 1000000",
            "0xFFFFFFFF = -1",
            "0xFFFFFFFFL = 4294967295",
            "00 = 0",
            "0xFFFFFFFFFFFFFFFFL = -1",
            "-9223372036854775808 < -9223372036854775807",
            "7E3 = 7000",
            "-57.9E2 = -5790",
            "7. = 7",
            ".5 = 0.5",
            "5e-1 = .5",
            "1.e+1 = 10",
            "09.5 = 9.5",
            "010d = 10",
            "1.5F = 1.5D",
            "0.1f <> 0.1",
            "1f / 2 = 0.5",
            "0e9 = -0.0",
        ],
    );
}

#[test]
fn keywords_ignore_case_and_names_and_strings_do_not() {
    let properties = [("name", "it's".into()), ("$größe_1", 1.into()), ("notes", "".into())];
    assert_truths(
        &message(&properties),
        &[
            ("name = 'it''s' aNd nOt fAlSe", TRUE),
            ("name\tis\nnot\x0cnull", TRUE),
            ("name = 'IT''S'", FALSE),
            ("Name = 'it''s'", UNKNOWN),
            ("$größe_1 = 1", TRUE),
            ("notes=''", TRUE),
            ("notes = ' '", FALSE),
        ],
    );
}

#[test]
fn numbers_are_promoted_as_in_java() {
    let fives = [5i8.into(), 5i16.into(), 5.into(), 5i64.into(), 5f32.into(), 5f64.into()];
    for five in fives {
        assert_all_true(
            &message(&[("n", five)]),
            &["n = 5", "5.0 = n", "n = 5f", "n = 5L", "n < 5.1"],
        );
    }
    let properties = [
        ("long", 16_777_217i64.into()),
        ("float", 16_777_216f32.into()),
        ("byte", 127i8.into()),
        ("zero", (-0.0).into()),
        ("nan", f64::NAN.into()),
        ("huge", i64::MAX.into()),
    ];
    assert_all_true(
        &message(&properties),
        &[
            "long = 16777216f",
            "long <> 16777216.0",
            "float = 16777217",
            "float = long",
            "zero = 0",
            "byte + byte = 254",
            "7 / 2 = 3",
            "-7 / 2 = -3",
            "7 / 2.0 = 3.5",
            "nan <> nan",
            "NOT nan >= 0",
            "huge > 9223372036854775806",
        ],
    );
}

#[test]
fn arithmetic_without_a_result_is_unknown() {
    let properties = [("int", i32::MAX.into()), ("least", i64::MIN.into()), ("text", "2".into())];
    assert_truths(
        &message(&properties),
        &[
            ("1 / 0 = 1", UNKNOWN),
            ("int / 0.0 > 1", UNKNOWN),
            ("int + 1 > 0", UNKNOWN),
            ("int + 1L > 0", TRUE),
            ("least / -1 > 0", UNKNOWN),
            ("-least > 0", UNKNOWN),
            ("1e308 * 10 > 0", UNKNOWN),
            ("text + 1 = 3", UNKNOWN),
            ("+text = 2", UNKNOWN),
            ("absent + 1 = 1", UNKNOWN),
            ("1 / 0 = 1 OR TRUE", TRUE),
        ],
    );
}

#[test]
fn comparing_unlike_types_is_false() {
    let properties = [
        ("NumberOfOrders", "2".into()),
        ("two", 2.into()),
        ("yes", true.into()),
        ("bytes", vec![2u8].into()),
    ];
    assert_truths(
        &message(&properties),
        &[
            ("NumberOfOrders > 1", FALSE),
            ("NumberOfOrders = 2", FALSE),
            ("NumberOfOrders <> 2", FALSE),
            ("NumberOfOrders >= NumberOfOrders", FALSE),
            ("NumberOfOrders NOT BETWEEN 5 AND 6", FALSE),
            ("two = '2'", FALSE),
            ("two IN ('2')", FALSE),
            ("two LIKE '%'", FALSE),
            ("two", UNKNOWN),
            ("yes = 'true'", FALSE),
            ("yes", TRUE),
            ("yes <> FALSE", TRUE),
            ("bytes = bytes", FALSE),
            ("bytes IS NULL", FALSE),
        ],
    );
}

#[test]
fn between_includes_its_bounds() {
    for (age, is_inside) in [(14, false), (15, true), (19, true), (20, false)] {
        assert_truths(
            &message(&[("age", age.into())]),
            &[
                ("age BETWEEN 15 AND 19", Some(is_inside)),
                ("age NOT BETWEEN 15 AND 19", Some(!is_inside)),
            ],
        );
    }
    assert_truths(
        &Message::empty(),
        &[
            ("absent BETWEEN 1 AND 2", UNKNOWN),
            ("1 BETWEEN absent AND 2", UNKNOWN),
            ("3 BETWEEN absent AND 2", FALSE),
            ("3 NOT BETWEEN absent AND 2", TRUE),
        ],
    );
}

#[test]
fn in_and_is_null_tell_listed_unlisted_and_absent_apart() {
    for (country, listed) in [("UK".into(), TRUE), ("Peru".into(), FALSE), (Value::Null, UNKNOWN)] {
        assert_truths(
            &message(&[("Country", country)]),
            &[
                ("Country IN ('UK', 'US', 'France')", listed),
                ("Country NOT IN ('UK', 'US', 'France')", listed.map(|listed| !listed)),
                ("Country IS NULL", Some(listed.is_none())),
                ("Country IS NOT NULL", Some(listed.is_some())),
                ("absent IS NULL", TRUE),
            ],
        );
    }
}

#[test]
fn like_matches_whole_values_by_character() {
    let cases: [(&str, &[&str], &[&str]); 10] = [
        ("'12%3'", &["123", "12993"], &["1234"]),
        ("'l_se'", &["lose", "l😀se"], &["loose", "lse", "LOSE"]),
        (r"'\_%' ESCAPE '\'", &["_foo"], &["bar"]),
        ("('X%')", &["X", "XY\nZ"], &["YX"]),
        ("('%!%!!') escape '!'", &["5%!"], &["5!"]),
        ("'a%%' ESCAPE '%'", &["a%"], &["a", "ab"]),
        ("'ab%ba'", &["abba"], &["aba"]),
        ("'%a_a%b%_'", &["aaabé", "abbaéabb"], &["aaab", "baaaé"]),
        (r"'.*\['", &[r".*\["], &["a["]),
        ("''", &[""], &["a"]),
    ];
    for (pattern, accepted, rejected) in cases {
        let (like, unlike) = (format!("word LIKE {pattern}"), format!("word NOT LIKE {pattern}"));
        for word in accepted {
            assert_truths(
                &message(&[("word", (*word).into())]),
                &[(&like, TRUE), (&unlike, FALSE)],
            );
        }
        for word in rejected {
            assert_truths(
                &message(&[("word", (*word).into())]),
                &[(&like, FALSE), (&unlike, TRUE)],
            );
        }
        assert_truths(&Message::empty(), &[(&like, UNKNOWN), (&unlike, UNKNOWN)]);
    }
}

#[test]
fn absent_headers_have_their_defaults() {
    assert_all_true(
        &Message::empty(),
        &[
            "JMSDeliveryMode = 'PERSISTENT'",
            "JMSPriority = 4",
            "JMSMessageID IS NULL",
            "JMSCorrelationID IS NULL",
            "JMSType IS NULL",
            "JMSTimestamp = 0",
            "JMSExpiration = 0",
            "JMSDeliveryTime = 0",
            "NOT JMSRedelivered",
            "JMSXDeliveryCount = 1",
        ],
    );
}

#[test]
fn headers_read_as_the_consumer_sees_them() {
    let id = Some(MessageId::new(0xab, 0x1f));
    let stamp = Stamp { mode: DeliveryMode::NonPersistent, id, timestamp_ms: Some(1 << 40) };
    let message = message(&[("JMS_TIBCO_SENDER", "ann".into()), ("JMSXGroupID", "g".into())])
        .with_correlation_id("order-7")
        .with_header(Header::Priority, &[9])
        .with_header(Header::Expiration, &[7, 0, 0, 0, 0, 0]);
    for text in [
        "JMSDeliveryMode = 'NON_PERSISTENT'",
        "JMSPriority = 9",
        "JMSCorrelationID = 'order-7'",
        "JMSMessageID = 'ID:00000000000000ab:1f'",
        "JMSTimestamp = 1099511627776",
        "JMSDeliveryTime = JMSTimestamp",
        "JMSExpiration = 7",
        "JMSRedelivered",
        "JMSXDeliveryCount = 3",
        "JMS_TIBCO_SENDER = 'ann'",
        "JMSXGroupID = 'g'",
    ] {
        assert_eq!(truth(text, &message.envelope(stamp), 3), TRUE, "{text}");
    }

    let message = message
        .with_header(Header::Expiration, &[7, 0, 0, 0, 0, 0, IMPOSED])
        .with_header(Header::DeliveryTime, &[5, 0, 0, 0, 0, 0]);
    let stamp = Stamp { mode: DeliveryMode::Reliable, ..stamp };
    let text = "JMSExpiration = 0 AND JMSDeliveryTime = 5 AND JMSDeliveryMode = 'RELIABLE'";
    assert!(matches(text, &message.envelope(stamp), 1));
}

#[test]
fn malformed_properties_are_absent() {
    let message = Message::empty().with_header(Header::Properties, &[1, b'a', 9, 200]);
    assert_truths(&message, &[("a IS NULL", TRUE)]);
}
