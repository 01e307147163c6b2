//! Selectors, through their public interface: from text to a verdict on an encoded message.

mod errors;
mod fingerprints;
mod generated;
mod limits;
mod reference;
mod specification;

use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::message::header::Header;
use ringcast::message::{RawMessage, property, value};
use ringcast::selector::{Fingerprint, Selector};
use ringcast::{Message, Value};

fn compile(text: &str) -> Selector {
    Selector::parse(text).unwrap_or_else(|error| panic!("{text}: {error}")).expect("not blank")
}

/// A message with these properties, each in the header where it belongs.
fn message(properties: &[(&str, Value)]) -> Message<'static> {
    let mut message = Message::empty();
    for header in [Header::ProviderProperties, Header::Properties] {
        let mut field = Vec::new();
        for (name, value) in
            properties.iter().filter(|(name, _)| property::header_of(name) == header)
        {
            value::write_entry(&mut field, name, value);
        }
        if !field.is_empty() {
            message = message.with_header(header, &field);
        }
    }
    message
}

/// Whether `text` matches, having checked that the fingerprint would not have hidden a match.
fn matches(text: &str, message: &Envelope<'_>, delivery_count: u32) -> bool {
    let selector = compile(text);
    let is_match = selector.matches(message, delivery_count);
    assert!(!is_match || selector.may_match(Fingerprint::of(message)), "{text} is ruled out");
    is_match
}

/// The value of `text`, or `None` if it is unknown: then neither it nor its negation matches.
fn truth(text: &str, message: &Envelope<'_>, delivery_count: u32) -> Option<bool> {
    let is_true = matches(text, message, delivery_count);
    let is_false = matches(&format!("NOT ({text})"), message, delivery_count);
    assert!(!(is_true && is_false), "{text} is both true and false");
    (is_true || is_false).then_some(is_true)
}

const TRUE: Option<bool> = Some(true);
const FALSE: Option<bool> = Some(false);
const UNKNOWN: Option<bool> = None;

#[track_caller]
fn assert_truths(message: &Message<'_>, cases: &[(&str, Option<bool>)]) {
    for &(text, expected) in cases {
        assert_eq!(truth(text, &message.envelope(Stamp::default()), 1), expected, "{text}");
    }
}
