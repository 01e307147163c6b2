//! What each property puts in a policy, and how it is inherited.

use std::sync::Arc;
use std::time::Duration;

use ringcast::config::{Overflow, Policy, SenderName, Trace, ValueKey};
use ringcast::destination::Pattern;

use crate::support::{
    MAIN, QUEUES, TOPICS, clean, queue_policy, refused, refused_at, topic_policy, warned,
};

fn with(change: impl FnOnce(&mut Policy)) -> Policy {
    let mut policy = Policy::default();
    change(&mut policy);
    policy
}

fn by(property: &str) -> Option<ValueKey> {
    Some(ValueKey::Property(property.into()))
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The policy of `a.b` in `file`.
fn policy_in(file: &str, text: &str) -> Policy {
    let policy = if file == QUEUES { queue_policy } else { topic_policy };
    Policy::clone(&policy(&clean(&[(file, text)]), "a.b"))
}

/// Asserts what `a.b` gets from two parents, in either order, and its own line.
#[track_caller]
fn assert_inherits(file: &str, [one, other, own]: [&str; 3], expected: &Policy) {
    for (first, second) in [(one, other), (other, one)] {
        let text = format!("a.> {first}\n*.b {second}\na.b {own}\nc.> maxmsgs=1");
        assert_eq!(&policy_in(file, &text), expected, "{text}");
    }
}

#[test]
fn each_property_of_both_kinds_takes_effect_on_both() {
    for (properties, expected) in [
        ("expiration=7", with(|it| it.expiration = Some(millis(7_000)))),
        ("expiration=12hour", with(|it| it.expiration = Some(millis(43_200_000)))),
        ("expiration=1us", with(|it| it.expiration = Some(millis(1)))),
        ("expiration=0", with(|it| it.expiration = Some(Duration::ZERO))),
        ("flowControl", with(|it| it.flow_control = Some(256 << 10))),
        ("FLOWCONTROL=1MB", with(|it| it.flow_control = Some(1 << 20))),
        ("maxbytes=64MB", with(|it| it.max_bytes = Some(64 << 20))),
        ("maxmsgs=9,maxmsgs=10", with(|it| it.max_messages = Some(10))),
        ("overflowpolicy=DISCARDOLD", with(|it| it.overflow = Overflow::DiscardOld)),
        ("overflowPolicy=rejectIncoming", with(|it| it.overflow = Overflow::RejectIncoming)),
        ("sender_name", with(|it| it.sender_name = SenderName::On)),
        ("sender_name_enforced sender_name", with(|it| it.sender_name = SenderName::Enforced)),
        ("trace", with(|it| it.trace = Trace::Basic)),
        ("trace=body", with(|it| it.trace = Trace::Body)),
        ("preserveUndelivered", with(|it| it.preserve_undelivered = true)),
        ("maxbytes=0 maxmsgs=0 flowControl=0 sender_name=off trace=", Policy::default()),
    ] {
        for file in [QUEUES, TOPICS] {
            assert_eq!(policy_in(file, &format!("a.b {properties}")), expected, "{properties}");
        }
    }
}

#[test]
fn a_property_of_one_kind_takes_effect_there_and_draws_a_warning_on_the_other() {
    for (file, property, expected) in [
        (QUEUES, "maxRedelivery=255", with(|it| it.max_redelivery = Some(255))),
        (QUEUES, "maxRedelivery=0", Policy::default()),
        (QUEUES, "redeliveryDelay=8hour", with(|it| it.redelivery_delay = millis(28_800_000))),
        (TOPICS, "lastValue", with(|it| it.last_value = Some(ValueKey::Topic))),
        (TOPICS, "lastValue=true", with(|it| it.last_value = Some(ValueKey::Topic))),
        (TOPICS, "lastValue=Symbol", with(|it| it.last_value = by("Symbol"))),
        (TOPICS, "conflate", with(|it| it.conflate = Some(ValueKey::Topic))),
        (TOPICS, "conflate=JMSXGroupID", with(|it| it.conflate = by("JMSXGroupID"))),
        (TOPICS, "conflate=off", Policy::default()),
    ] {
        let text = format!("a.b {property}");
        assert_eq!(policy_in(file, &text), expected, "{property}");
        let other = if file == QUEUES { TOPICS } else { QUEUES };
        let (config, warnings) = warned(&[(other, &text)]);
        assert!(warnings.len() == 1 && warnings[0].contains("has no effect here"), "{property}");
        assert_eq!(*queue_policy(&config, "a.b"), Policy::default());
        assert_eq!(*topic_policy(&config, "a.b"), Policy::default());
    }
}

#[test]
fn the_tightest_limit_of_the_parents_wins_and_an_own_one_over_it() {
    let limits = |n: u8| {
        format!("maxmsgs={n} maxbytes={n} flowControl={n} maxRedelivery={n} expiration={n}msec")
    };
    for (one, other, own, wins) in [
        (5, 9, None, 5),
        (0, 9, None, 9),
        (0, 0, None, 0),
        (5, 9, Some(20), 20),
        (5, 9, Some(0), 0),
    ] {
        let limit = (wins > 0).then_some(wins);
        let expected = Policy {
            max_messages: limit.map(u64::from),
            max_bytes: limit.map(u64::from),
            flow_control: limit.map(u64::from),
            max_redelivery: limit,
            expiration: Some(millis(wins.into())),
            ..Policy::default()
        };
        let own = own.map(limits).unwrap_or_default();
        assert_inherits(QUEUES, [&limits(one), &limits(other), &own], &expected);
    }
}

#[test]
fn ranks_flags_and_delays_are_inherited() {
    let [default, discard, reject] =
        ["overflowPolicy=default", "overflowPolicy=discardOld", "overflowPolicy=rejectIncoming"];
    let [none, short, long] = ["redeliveryDelay=0", "redeliveryDelay=1", "redeliveryDelay=2"];
    for (lines, expected) in [
        ([default, discard, ""], with(|it| it.overflow = Overflow::DiscardOld)),
        ([reject, discard, ""], with(|it| it.overflow = Overflow::RejectIncoming)),
        ([reject, discard, default], Policy::default()),
        ([short, long, ""], with(|it| it.redelivery_delay = millis(1_000))),
        (["", long, ""], with(|it| it.redelivery_delay = millis(2_000))),
        ([none, long, ""], Policy::default()),
        ([none, short, long], with(|it| it.redelivery_delay = millis(2_000))),
        (
            ["sender_name_enforced", "", "sender_name"],
            with(|it| it.sender_name = SenderName::Enforced),
        ),
        (
            ["preserveUndelivered", "", "preserveUndelivered=off"],
            with(|it| it.preserve_undelivered = true),
        ),
        (["trace", "trace=body", ""], with(|it| it.trace = Trace::Body)),
        (["", "trace=body", "trace"], with(|it| it.trace = Trace::Basic)),
    ] {
        assert_inherits(QUEUES, lines, &expected);
    }
}

#[test]
fn a_bare_conflate_takes_the_key_of_last_value_wherever_that_is_set() {
    for (lines, last_value, conflate) in [
        (["lastValue=x", "conflate", ""], by("x"), by("x")),
        (["lastValue=x", "conflate", "lastValue=y"], by("y"), by("y")),
        (["lastValue=x", "conflate", "lastValue"], Some(ValueKey::Topic), Some(ValueKey::Topic)),
        (["lastValue=x conflate", "conflate=y", ""], by("x"), by("y")),
        (["conflate=x", "", "conflate=y"], None, by("y")),
        (["conflate=x", "", "conflate"], None, by("x")),
    ] {
        assert_inherits(TOPICS, lines, &Policy { last_value, conflate, ..Policy::default() });
    }
}

#[test]
fn a_key_is_one_property_on_which_overlapping_patterns_agree() {
    refused(TOPICS, "a.* lastValue=x\n*.b lastValue", 2, "give them one lastValue key");
    refused(TOPICS, "a.* conflate=x\n*.b conflate=y", 2, "give them one conflate key");
    refused_at(TOPICS, "first", "a lastValue=^JMSType", "a header cannot be the key");
    refused_at(TOPICS, "first", "a conflate=\"^x,y\"", "one message property");
}

#[test]
fn flow_control_needs_the_switch_in_the_main_file() {
    let (config, warnings) = warned(&[(MAIN, "server=a"), (TOPICS, "a.> flowControl")]);
    assert_eq!(*topic_policy(&config, "a.b"), Policy::default());
    assert!(!config.catalog.resolve_subscription(&Pattern::new(">").unwrap()).unwrap().has_limits);
    assert!(warnings[0].contains("write `flow_control = enabled`"));
}

#[test]
fn equal_policies_are_one_allocation() {
    let config = clean(&[(TOPICS, ">\na.> maxmsgs=5\nb maxmsgs=5"), (QUEUES, "> maxmsgs=5")]);
    let limited = topic_policy(&config, "b");
    assert!(Arc::ptr_eq(&limited, &queue_policy(&config, "any")));
    for n in 0..1_000 {
        assert!(Arc::ptr_eq(&limited, &topic_policy(&config, &format!("a.{n}"))));
    }
    assert!(Arc::ptr_eq(&topic_policy(&config, "c"), &topic_policy(&config, "d")));
}
