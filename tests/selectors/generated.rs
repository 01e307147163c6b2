//! Generated selectors and messages, held against the reference. Each case has its own seed.

use fastrand::Rng;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::message::header::Header;
use ringcast::selector::{Fingerprint, Selector};
use ringcast::{Message, Value};

use crate::reference::{self, Fields, Tree};
use crate::{compile, message};

const PROPERTIES: [&str; 4] = ["a", "b", "é", "JMS_TIBCO_SENDER"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn words(rng: &mut Rng, most: usize, choices: &[&str]) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, choices)).collect()
}

fn string(rng: &mut Rng, most: usize) -> String {
    words(rng, most, &["a", "a", "a", "b", "é", "😀", "%", "'"])
}

/// Mostly small, so that equalities hold, and otherwise where a type ends or starts to round.
fn number(rng: &mut Rng) -> Value {
    let edges = [1 << 24, 1 << 31, -1 << 31, 1 << 53, (1 << 60) + (1 << 36), i64::MAX, i64::MIN];
    let base = if rng.u8(..3) == 0 { pick(rng, &edges) } else { 0 };
    let value = base.saturating_add(rng.i64(-1..=2));
    match rng.u8(..9) {
        0..3 => i32::try_from(value).map_or(Value::Long(value), Value::Int),
        3..5 => Value::Long(value),
        5 => Value::Float(value as f32),
        6 => Value::Double(value as f64),
        7 => Value::Float(pick(rng, &[0.1, 0.5, -0.0, f32::MAX])),
        _ => Value::Double(pick(rng, &[0.1, 0.5, -0.0, f64::MAX])),
    }
}

fn property_value(rng: &mut Rng) -> Value {
    match rng.u8(..10) {
        0..4 => number(rng),
        4..6 => string(rng, 2).into(),
        6 => string(rng, 8).into(),
        7 => rng.bool().into(),
        8 => pick(rng, &[Value::Byte(-1), Value::Short(2), f64::NAN.into(), f32::INFINITY.into()]),
        _ => pick(rng, &[Value::Null, Value::Bytes(vec![b'a'])]),
    }
}

/// A message, its delivery count, and what the reference knows of both.
fn delivery(rng: &mut Rng) -> (Message<'static>, u32, Fields) {
    let mut fields: Vec<_> = PROPERTIES.map(|name| (name, property_value(rng))).into();
    fields.retain(|_| rng.u8(..6) > 0);
    let (priority, count) = (rng.u8(..3), rng.u8(1..3));
    let mut message = message(&fields).with_header(Header::Priority, &[priority]);
    for (name, header) in [("JMSCorrelationID", Header::CorrelationId), ("JMSType", Header::Type)] {
        if rng.u8(..4) > 0 {
            let text = string(rng, 3);
            message = message.with_header(header, text.as_bytes());
            fields.push((name, text.into()));
        }
    }
    fields.push(("JMSPriority", Value::Int(priority.into())));
    fields.push(("JMSXDeliveryCount", Value::Int(count.into())));
    fields.push(("JMSRedelivered", Value::Bool(count > 1)));
    (message, count.into(), fields.into_iter().collect())
}

fn name(rng: &mut Rng, headers: &[&'static str]) -> &'static str {
    if rng.u8(..4) == 0 { pick(rng, headers) } else { pick(rng, &PROPERTIES) }
}

fn infix(left: Tree, operator: &'static str, right: Tree) -> Tree {
    Tree::Infix(left.into(), operator, right.into())
}

fn arithmetic(rng: &mut Rng, depth: u8) -> Tree {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0..2 => Tree::Literal(number(rng)),
        2..4 => Tree::Name(name(rng, &["JMSPriority", "JMSXDeliveryCount"])),
        4 => Tree::Prefix(pick(rng, &["+", "-"]), arithmetic(rng, depth - 1).into()),
        _ => {
            let operator = pick(rng, &["+", "-", "*", "/"]);
            infix(arithmetic(rng, depth - 1), operator, arithmetic(rng, depth - 1))
        }
    }
}

fn condition(rng: &mut Rng, depth: u8) -> Tree {
    let (is_negated, equality) = (rng.u8(..3) == 0, pick(rng, &["=", "=", "<>"]));
    let subject = name(rng, &["JMSCorrelationID", "JMSType"]);
    match rng.u8(..if depth == 0 { 12 } else { 22 }) {
        0 => Tree::Literal(rng.bool().into()),
        1 => Tree::Name(name(rng, &["JMSRedelivered"])),
        2 => Tree::IsNull { is_negated, name: subject },
        3 => infix(Tree::Name(subject), equality, Tree::Literal(string(rng, 2).into())),
        4 | 5 => infix(Tree::Literal(number(rng)), equality, Tree::Name(pick(rng, &PROPERTIES))),
        6 => Tree::Between {
            is_negated,
            operands: [1; 3].map(|depth| arithmetic(rng, depth)).into(),
        },
        7 => {
            let list = (0..rng.u8(1..5)).map(|_| string(rng, 2)).collect();
            Tree::In { is_negated, name: subject, list }
        }
        8 | 9 => {
            let pattern = words(rng, 6, &["%", "%", "%", "%", "_", "_", "a", "a", "é", "!%", "'"]);
            Tree::Like { is_negated, name: subject, pattern }
        }
        10 | 11 => {
            let operator = pick(rng, &["=", "<>", "<", "<=", ">", ">="]);
            infix(arithmetic(rng, 3), operator, arithmetic(rng, 1))
        }
        12 | 13 => Tree::Prefix("NOT", condition(rng, depth - 1).into()),
        _ => {
            let operator = pick(rng, &["AND", "AND", "OR", "OR", equality]);
            infix(condition(rng, depth - 1), operator, condition(rng, depth - 1))
        }
    }
}

/// The text of `tree`, in parentheses only if it binds less tightly than `least`.
fn print(tree: &Tree, least: u8) -> String {
    let quote = |text: &String| format!("'{}'", text.replace('\'', "''"));
    let not = |is_negated: &bool| if *is_negated { "NOT " } else { "" };
    let (binding, text) = match tree {
        Tree::Literal(Value::Bool(value)) => (7, value.to_string()),
        Tree::Literal(Value::Int(value)) => (7, value.to_string()),
        Tree::Literal(Value::Long(value)) => (7, format!("{value}L")),
        Tree::Literal(Value::Float(value)) => (7, format!("{value:e}F")),
        Tree::Literal(Value::Double(value)) => (7, format!("{value:?}")),
        Tree::Literal(Value::String(text)) => (7, quote(text)),
        Tree::Literal(other) => unreachable!("{other:?} has no literal"),
        Tree::Name(name) => (7, name.to_string()),
        Tree::Prefix("NOT", operand) => (3, format!("NOT {}", print(operand, 3))),
        // A sign directly before a number would be part of the literal.
        Tree::Prefix(sign, operand) => (7, format!("{sign}({})", print(operand, 0))),
        Tree::Infix(left, operator, right) => {
            let (binding, on_the_left) = match *operator {
                "OR" => (1, 1),
                "AND" => (2, 2),
                "+" | "-" => (5, 5),
                "*" | "/" => (6, 6),
                _ => (4, 5),
            };
            (
                binding,
                format!("{} {operator} {}", print(left, on_the_left), print(right, binding + 1)),
            )
        }
        Tree::Between { is_negated, operands } => {
            let [value, low, high] = operands.each_ref().map(|operand| print(operand, 5));
            (4, format!("{value} {}BETWEEN {low} AND {high}", not(is_negated)))
        }
        Tree::In { is_negated, name, list } => {
            let list: Vec<_> = list.iter().map(quote).collect();
            (4, format!("{name} {}IN ({})", not(is_negated), list.join(",")))
        }
        Tree::Like { is_negated, name, pattern } => {
            (4, format!("{name} {}LIKE {} ESCAPE '!'", not(is_negated), quote(pattern)))
        }
        Tree::IsNull { is_negated, name } => (4, format!("{name} IS {}NULL", not(is_negated))),
    };
    if binding < least { format!("({text})") } else { text }
}

#[test]
fn selectors_agree_with_the_reference_and_fingerprints_hide_no_match() {
    let mut rng = Rng::with_seed(0);
    let deliveries: Vec<_> = (0..2000).map(|_| delivery(&mut rng)).collect();
    let (mut trues, mut falses, mut unknowns, mut ruled_out) = (0, 0, 0, 0);
    for seed in 0..4000 {
        let rng = &mut Rng::with_seed(seed);
        let tree = condition(rng, (seed % 4) as u8);
        let text = print(&tree, 0);
        let (selector, negation) = (compile(&text), compile(&format!("NOT {}", print(&tree, 3))));
        for _ in 0..50 {
            let (message, count, fields) = &deliveries[rng.usize(..deliveries.len())];
            let envelope = message.envelope(Stamp::default());
            let expected = reference::truth(&tree, fields);
            assert_eq!(
                (selector.matches(&envelope, *count), negation.matches(&envelope, *count)),
                (expected == Some(true), expected == Some(false)),
                "seed {seed}: {text} on {fields:?}"
            );
            if !selector.may_match(Fingerprint::of(&envelope)) {
                assert_ne!(expected, Some(true), "seed {seed}: {text} is ruled out for {fields:?}");
                ruled_out += 1;
            }
            *match expected {
                Some(true) => &mut trues,
                Some(false) => &mut falses,
                None => &mut unknowns,
            } += 1;
        }
    }
    let outcomes = [trues, falses, unknowns, ruled_out];
    assert!(outcomes.iter().all(|&count| count > 20_000), "too one-sided: {outcomes:?}");
}

#[test]
fn damaged_text_compiles_or_is_refused_at_a_position_within_it() {
    let debris: Vec<_> = "'()+-*/=<>!,._%0189xXeELfb \t\0é😀".chars().collect();
    let (mut compiled, mut refused) = (0, 0);
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut text: Vec<_> = print(&condition(rng, 1), 0).chars().collect();
        for _ in 0..pick(rng, &[1, 1, 2, 30]) {
            let start = rng.usize(..=text.len());
            let end = text.len().min(start + rng.usize(..3));
            let character = if rng.u8(..8) == 0 { rng.char(..) } else { pick(rng, &debris) };
            text.splice(start..end, rng.bool().then_some(character));
        }
        match Selector::parse(&text.iter().collect::<String>()) {
            Ok(None) => assert!(text.iter().all(char::is_ascii_whitespace), "seed {seed}"),
            Ok(Some(selector)) => {
                let (message, count, _) = delivery(rng);
                let envelope = message.envelope(Stamp::default());
                let may_match = selector.may_match(Fingerprint::of(&envelope));
                assert!(!selector.matches(&envelope, count) || may_match, "seed {seed}");
                compiled += 1;
            }
            Err(error) => {
                assert!((1..=text.len() + 1).contains(&error.position()), "seed {seed}");
                refused += 1;
            }
        }
    }
    assert!(compiled > 2000 && refused > 2000, "{compiled} compiled, {refused} refused");
}

#[test]
fn bytes_that_are_not_utf8_are_read_safely() {
    let selector =
        compile("JMSType LIKE '__%a_%__' AND JMSType LIKE '%é' OR JMSType IN ('\u{fffd}')");
    let rng = &mut Rng::with_seed(0);
    for _ in 0..10_000 {
        let bytes: Vec<_> =
            (0..rng.u8(..12)).map(|_| pick(rng, b"a\x80\xc3\xe2\xf0\xff")).collect();
        let message = Message::empty().with_header(Header::Type, &bytes);
        assert!(!selector.matches(&message.envelope(Stamp::default()), 1), "{bytes:?}");
    }
}
