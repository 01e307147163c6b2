//! What is within a limit works, at a bounded cost, and what is past it is refused.

use std::time::{Duration, Instant};

use ringcast::MessageId;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::selector::limits::{
    MAX_BYTES, MAX_DEPTH, MAX_PROPERTIES, MAX_SEARCHES, MAX_WILDCARD_RUN,
};
use ringcast::selector::{Cause, Fingerprint, Selector};

use crate::{FALSE, TRUE, assert_truths, compile, matches, message};

fn refusal(text: &str) -> (Cause, usize) {
    let error = Selector::parse(text).unwrap_err();
    (error.cause().clone(), error.position())
}

fn joined(count: usize, separator: &str, term: impl Fn(usize) -> String) -> String {
    (0..count).map(term).collect::<Vec<_>>().join(separator)
}

#[test]
fn length_is_limited_in_bytes() {
    let longest = format!("a = '{}'", "x".repeat(MAX_BYTES - 6));
    assert_eq!(compile(&longest).as_str().len(), MAX_BYTES);
    assert_eq!(refusal(&(longest + " ")), (Cause::TooLong, MAX_BYTES + 1));
    assert_eq!(refusal(&"€".repeat(MAX_BYTES)), (Cause::TooLong, MAX_BYTES / 3 + 1));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    for opener in ["(", "NOT ", "-", "+"] {
        let text = opener.repeat(30_000) + "a";
        assert_eq!(refusal(&text), (Cause::TooDeep, MAX_DEPTH * opener.len() + 1));
    }
}

#[test]
fn the_deepest_selectors_fit_in_three_quarters_of_a_threads_usual_stack() {
    let nest = |opener: &str, core| opener.repeat(MAX_DEPTH) + core + &")".repeat(MAX_DEPTH);
    let texts = [
        nest("n = 2 OR n = 1 AND TRUE = (", "n = 1"),
        nest("n = 2 OR n = 1 AND (", "n = 1"),
        nest("0 + 1 * (", "n") + " = 1",
        "NOT ".repeat(MAX_DEPTH) + "n = 1",
    ];
    // This passes through every rule at each level, and is refused only on the way back.
    let ill_typed = nest("a OR a AND n BETWEEN 0 AND 0 + 1 * (", "n");
    let run = move || {
        assert!(matches!(refusal(&ill_typed).0, Cause::Type { .. }));
        let message = message(&[("n", 1.into())]);
        texts.iter().all(|text| matches(text, &message.envelope(Stamp::default()), 1))
    };
    assert!(std::thread::Builder::new().stack_size(3 << 19).spawn(run).unwrap().join().unwrap());
}

#[test]
fn flat_chains_and_lists_may_be_thousands_long() {
    let list = joined(10_000, ", ", |index| format!("'SYM{index:05}'"));
    assert_truths(
        &message(&[("n", 7999.into()), ("s", "SYM09999".into())]),
        &[
            (&joined(8000, " OR ", |index| format!("(n = {index})")), TRUE),
            (&joined(8000, " AND ", |index| format!("n <> {index}")), FALSE),
            (&(joined(7999, " + ", |_| "1 * 1".into()) + " = n"), TRUE),
            (&format!("s IN ({list})"), TRUE),
        ],
    );
}

#[test]
fn different_properties_are_limited() {
    let text = |count| joined(count, " OR ", |index| format!("p{index}"));
    let last = format!("p{}", MAX_PROPERTIES - 1);
    assert_truths(&message(&[(&last, true.into())]), &[(&text(MAX_PROPERTIES), TRUE)]);
    let position = text(MAX_PROPERTIES).len() + " OR p".len();
    assert_eq!(refusal(&text(MAX_PROPERTIES + 1)), (Cause::TooManyProperties, position));
}

#[test]
fn only_patterns_that_search_are_limited_in_number() {
    let searches = |count| joined(count, " OR ", |index| format!("s LIKE '%<{index}>%'"));
    assert_truths(
        &message(&[("s", "a<255>b".into())]),
        &[
            (&searches(MAX_SEARCHES), TRUE),
            (&joined(3000, " OR ", |index| format!("s LIKE 'a<{index}>%'")), TRUE),
        ],
    );
    assert_eq!(refusal(&searches(MAX_SEARCHES + 1)).0, Cause::TooManySearches);
}

#[test]
fn only_a_searched_part_with_wildcards_is_limited_in_length() {
    let run = |length: usize| "_".repeat(length - 1) + "b";
    assert_truths(
        &message(&[("s", ("a".repeat(1000) + "b").into())]),
        &[
            (&format!("s LIKE '%{}%'", run(MAX_WILDCARD_RUN)), TRUE),
            (&format!("s LIKE '%{}'", run(1000)), TRUE),
            (&format!("s LIKE '%{}b%'", "a".repeat(1000)), TRUE),
        ],
    );
    let text = format!("s LIKE '%{}%'", run(MAX_WILDCARD_RUN + 1));
    assert_eq!(refusal(&text), (Cause::WildcardRunTooLong, 8));
}

#[test]
fn like_is_linear_where_backtracking_is_not() {
    let message = message(&[("s", "a".repeat(900_000).into())]);
    let start = Instant::now();
    for part in ["a%".repeat(20_000), "a".repeat(100_000), "a_".repeat(63), "a_%".repeat(20_000)] {
        assert!(!matches(&format!("s LIKE '%{part}b%'"), &message.envelope(Stamp::default()), 1));
    }
    // Unoptimised, this takes about a second. Trying each place in turn would take 10^11 steps.
    assert!(start.elapsed() < Duration::from_secs(30));
}

#[test]
fn matching_allocates_nothing() {
    let many = joined(20, " AND ", |index| format!("p{index} IS NULL"));
    let selector = compile(&format!(
        "s IN ('abcd', 'e') AND s LIKE 'a%b%_d%' AND n * 2 BETWEEN 1 AND 2.5 \
         AND JMSMessageID LIKE 'ID:%' AND JMSCorrelationID = 'c' AND {many}"
    ));
    let message = message(&[("s", "abcd".into()), ("n", 1.into())]).with_correlation_id("c");
    let id = Some(MessageId::new(u64::MAX, u64::MAX));
    let envelope = message.envelope(Stamp { id, ..Stamp::default() });
    let allocations = allocation_counter::measure(|| {
        assert!(selector.clone().matches(&envelope, 1));
        assert!(selector.may_match(Fingerprint::of(&envelope)));
    });
    assert_eq!(allocations.count_total, 0);
}
