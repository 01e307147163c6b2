//! A bad selector is refused with its cause and its position.

use ringcast::selector::{Cause, Selector};
use ringcast::{ErrorCode, Refusal};

/// In each text, `^` stands before the character at fault.
#[track_caller]
fn assert_refused(cause: Cause, marked_texts: &[&str]) {
    for marked in marked_texts {
        let position = marked.chars().position(|character| character == '^').unwrap() + 1;
        let error = Selector::parse(&marked.replace('^', "")).expect_err(marked);
        assert_eq!((error.cause(), error.position()), (&cause, position), "{marked}");
    }
}

#[test]
fn a_refusal_has_the_code_the_position_and_the_cause() {
    let refusal = Refusal::from(Selector::parse("size > 'big'").unwrap_err());
    assert_eq!(refusal.code(), ErrorCode::INVALID_SELECTOR);
    assert_eq!(
        refusal.reason(),
        "the selector is invalid at position 8: expected a number, but this is a string"
    );
}

#[test]
fn positions_count_characters_and_not_bytes() {
    assert_refused(Cause::Character('≥'), &["größe = '😀' AND b ^≥ 1"]);
    assert_refused(Cause::Expected("a value"), &["größe =^"]);
}

#[test]
fn bad_tokens_are_refused() {
    assert_refused(Cause::Character('%'), &["a ^% 2 = 0"]);
    assert_refused(Cause::Character('.'), &["a^.b = 0"]);
    assert_refused(Cause::WrongQuote, &["a = ^\"b\"", "a = ^‘b’"]);
    assert_refused(Cause::WrongComparison, &["a ^!= 1", "a ^== 1"]);
    assert_refused(Cause::UnclosedString, &["a = ^'b", "a = ^'b''", "^'"]);
}

#[test]
fn bad_numbers_are_refused() {
    for number in [
        "09", "0x", "0b2", "1e", "1e+", "1.2.3", "12ab", "1_", "0x_1", "1_.0", "1.0L", "1ff",
        "0x1p3",
    ] {
        assert_refused(Cause::MalformedNumber, &[&format!("a = ^{number}")]);
    }
    assert_refused(
        Cause::NumberOutOfRange,
        &[
            "a = ^9223372036854775808",
            "a = -^9223372036854775809",
            "a = ^0x10000000000000000",
            "a = ^1e309",
            "a = ^1e39f",
            "a = ^1e-999",
        ],
    );
}

#[test]
fn bad_grammar_is_refused() {
    let expected = Cause::Expected;
    assert_refused(
        expected("a value"),
        &["a =^", "^= 1", "(^)", "a AND ^OR b", "NOT^", "^like = 1"],
    );
    assert_refused(expected("an operator or the end"), &["a ^b", "a = 1^)", "1 < a ^< 3"]);
    assert_refused(expected("an operator or a closing parenthesis"), &["(a = 1^"]);
    assert_refused(expected("BETWEEN, IN or LIKE"), &["a NOT ^= 1", "a NOT ^NULL"]);
    assert_refused(expected("AND"), &["a BETWEEN 1 ^OR 2"]);
    assert_refused(expected("NULL"), &["a IS ^TRUE", "a IS NOT^"]);
    assert_refused(expected("a string"), &["a IN (^)", "a IN (^1)", "a IN ('b',^)", "a LIKE ^b"]);
    assert_refused(expected("an opening parenthesis"), &["a IN ^'b'"]);
    assert_refused(expected("a comma or a closing parenthesis"), &["a IN ('b' ^'c')"]);
    assert_refused(expected("a closing parenthesis"), &["a LIKE ('b'^, 'c')"]);
    assert_refused(Cause::NullAsValue, &["a = ^NULL", "^null IS NULL"]);
    assert_refused(Cause::NotAnIdentifier, &["^'a' IN ('a')", "^'a' LIKE 'a'", "^a + 1 IS NULL"]);
    assert_refused(Cause::UnselectableHeader, &["^JMSReplyTo IS NULL", "^JMSDestination = 'q'"]);
}

#[test]
fn bad_escapes_are_refused() {
    assert_refused(Cause::EscapeLength, &["a LIKE 'b' ESCAPE ^''", "a LIKE 'b' ESCAPE ^'!!'"]);
    assert_refused(Cause::EscapeSequence, &["a LIKE ^'b!' ESCAPE '!'", "a LIKE ^'!b' ESCAPE '!'"]);
}

#[test]
fn types_that_can_never_fit_are_refused() {
    let (condition, number, string) = ("a condition", "a number", "a string");
    let mismatch = |expected, found| Cause::Type { expected, found };
    assert_refused(
        mismatch(number, string),
        &[
            "1 + ^'a' = 2",
            "^'a' * 2 = 2",
            "^'a' < 'b'",
            "a >= ^'b'",
            "1 = ^'1'",
            "-^'a' = 1",
            "a BETWEEN ^'a' AND 'b'",
            "a BETWEEN 1 AND ^'b'",
            "^JMSType BETWEEN 1 AND 2",
        ],
    );
    assert_refused(mismatch(number, condition), &["^TRUE > FALSE", "1 + ^(a = 1) = 2"]);
    assert_refused(
        mismatch(condition, number),
        &["^1", " ^a + 1", "a AND ^1", "^1 OR a", "NOT ^1"],
    );
    assert_refused(mismatch(condition, string), &["^'a'", "^JMSType", "JMSRedelivered = ^'true'"]);
    assert_refused(mismatch(string, number), &["JMSDeliveryMode = ^2", "^JMSPriority IN ('4')"]);
}
