//! Selectors. The input is a selector and an encoded message, then maybe a pattern and a value for
//! LIKE.

use ringcast::Message;
use ringcast::message::RawMessage;
use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::selector::{Cause, Fingerprint, Selector};

use crate::input::{join, parts};
use crate::repository;

pub fn check(input: &[u8]) {
    let parts = parts(input);
    let text = |index: usize| str::from_utf8(parts.get(index)?).ok();
    let bare = Message::empty();
    let message = parts.get(1).and_then(|bytes| Envelope::read(bytes).ok());
    if let Some(text) = text(0) {
        check_selector(text, &message.unwrap_or(bare.envelope(Stamp::default())));
    }
    if let Some((pattern, value)) = text(2).zip(text(3)) {
        check_like(pattern, value);
    }
}

fn check_selector(text: &str, message: &Envelope<'_>) {
    let selector = match Selector::parse(text) {
        Ok(Some(selector)) => selector,
        Ok(None) => return assert_eq!(text.trim(), "", "a selector is taken for none"),
        Err(error) => return assert!((1..=text.chars().count() + 1).contains(&error.position())),
    };
    let is_true = matches(&selector, message);
    let wrapped = |text: String| match Selector::parse(&text) {
        Err(error) if *error.cause() == Cause::TooDeep => None,
        outcome => Some(matches(&outcome.unwrap().unwrap(), message)),
    };
    let Some(is_false) = wrapped(format!("NOT ({text})")) else { return };
    assert!(!(is_true && is_false), "it is both true and false");
    assert_ne!(wrapped(format!("NOT (NOT ({text}) OR FALSE)")), Some(!is_true));
    assert_ne!(wrapped(format!("NOT (({text}) AND TRUE)")), Some(!is_false));
}

fn matches(selector: &Selector, message: &Envelope<'_>) -> bool {
    let mut is_match = false;
    let heap = allocation_counter::measure(|| is_match = selector.matches(message, 2));
    assert_eq!(heap.count_total, 0, "evaluation allocates");
    assert!(!is_match || selector.may_match(Fingerprint::of(message)), "a match is ruled out");
    is_match
}

fn check_like(pattern: &str, value: &str) {
    let text = format!("a LIKE '{}' ESCAPE '!'", pattern.replace('\'', "''"));
    let Ok(Some(selector)) = Selector::parse(&text) else { return };
    let message = Message::empty().with_property("a", value).unwrap();
    assert_eq!(matches(&selector, &message.envelope(Stamp::default())), is_like(pattern, value));
}

/// LIKE the plain way: the set of places in `value` that the pattern so far can reach.
fn is_like(pattern: &str, value: &str) -> bool {
    let (mut pattern, value) = (pattern.chars(), Vec::from_iter(value.chars()));
    let mut reached = vec![0];
    while let Some(symbol) = pattern.next() {
        let Some(&first) = reached.first() else { return false };
        let literal = if symbol == '!' { pattern.next() } else { Some(symbol) };
        let fits =
            |&at: &usize| value.get(at).is_some_and(|&c| symbol == '_' || Some(c) == literal);
        reached = match symbol {
            '%' => (first..=value.len()).collect(),
            _ => reached.into_iter().filter(fits).map(|at| at + 1).collect(),
        };
    }
    reached.contains(&value.len())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let page = repository::text("docs/selectors.md");
    let examples = page.split('`').skip(1).step_by(2).filter(|code| !code.is_empty());
    let own = [
        "size = 100 AND JMSCorrelationID IN ('c-1', 'x') OR JMSType = 'order'",
        "-size * 2L / 0x10 + 1.5e3F NOT BETWEEN 07 AND JMSTimestamp - JMSPriority",
        "JMSMessageID NOT LIKE 'ID:%a_!%%' ESCAPE '!' AND NOT (a IS NOT NULL)",
        "JMSDeliveryMode <> 'PERSISTENT' OR JMSXDeliveryCount >= JMSExpiration OR JMSRedelivered",
    ];
    let messages = repository::messages();
    let with_headers = || messages[2].clone();
    let mut seeds =
        Vec::from_iter(examples.chain(own).map(|it| join(&[it.into(), with_headers()])));
    seeds.extend(messages.iter().map(|message| join(&[own[0].into(), message.clone()])));
    seeds.push(join(&["", "", "a%b_é%!%c%_", "axxbyéz%cc"].map(Vec::from)));
    seeds
}
