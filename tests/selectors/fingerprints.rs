//! Fingerprints rule out most messages that do not match. Every other test checks, through
//! `matches`, that they never rule out one that does.

use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::selector::Fingerprint;
use ringcast::{Message, Value};

use crate::{compile, matches, message};

const ORDERS: i64 = 10_000;

/// Four equalities and a correlation id, all different from those of any other order.
fn order(index: i64) -> Fingerprint {
    let properties = [
        ("account", format!("A{index}").into()),
        ("size", index.into()),
        ("serial", (1_700_000_000_000 + index).into()),
    ];
    let order = message(&properties)
        .with_correlation_id(&format!("request-{index}"))
        .with_message_type(&format!("T{index}"));
    Fingerprint::of(&order.envelope(Stamp::default()))
}

#[test]
fn the_default_is_that_of_a_bare_message() {
    let bare = Fingerprint::default();
    assert_eq!(Fingerprint::of(&Message::text("a").envelope(Stamp::default())), bare);
    for text in ["JMSCorrelationID = ''", "a = 'b'", "a", "a = 1 AND b > 2"] {
        assert!(!compile(text).may_match(bare), "{text}");
    }
    for text in ["a IS NULL", "JMSPriority = 4", "a = 1 OR JMSRedelivered"] {
        assert!(compile(text).may_match(bare), "{text}");
    }
}

#[test]
fn equalities_rule_out_nearly_every_other_message() {
    let orders: Vec<_> = (0..ORDERS).map(order).collect();
    for (text, least, most) in [
        ("JMSCorrelationID = 'request-7'", 1, 1),
        ("JMSCorrelationID IN ('request-7', 'request-8', 'other')", 2, 2),
        ("'request-7' = JMSCorrelationID AND size > 0", 1, 1),
        ("account = 'A7'", 1, 100),
        ("JMSType = 'T7'", 1, 100),
        ("size = 7.0", 1, 100),
        ("serial = 1700000000007", 1, 200),
        ("account IN ('A1', 'A2', 'A3')", 3, 300),
        ("account = 'A7' AND size = 7", 1, 10),
        ("(account = 'A7' AND size < 9) OR JMSCorrelationID = 'request-8'", 2, 100),
    ] {
        let selector = compile(text);
        let passed = orders.iter().filter(|&&order| selector.may_match(order)).count();
        assert!((least..=most).contains(&passed), "{text} lets {passed} through");
    }
}

#[test]
fn numbers_that_are_equal_only_by_rounding_are_not_ruled_out() {
    let edges = [0, 1 << 24, -1 << 24, 1 << 53, (1 << 60) + (1 << 36), i64::MAX - 2];
    for edge in edges {
        let near = || (-2..=2).map(|step| edge + step);
        let values =
            near().flat_map(|n| [n.into(), Value::Float(n as f32), Value::Double(n as f64)]);
        for value in values {
            let message = message(&[("n", value.clone())]);
            let envelope = message.envelope(Stamp::default());
            let texts =
                near().flat_map(|n| ["", "L", "F", "D"].map(|suffix| format!("n = {n}{suffix}")));
            assert!(texts.filter(|text| matches(text, &envelope, 1)).count() > 0, "{value:?}");
        }
    }
}
