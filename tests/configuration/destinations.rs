//! The entries of queues.conf and topics.conf, and the subscriptions that span them.

use ringcast::config::{NONFAILSAFE_STORE, Prefetch, Properties};
use ringcast::destination::Pattern;

use crate::support::{
    QUEUES, TOPICS, clean, queue, refused, refused_at, subscription, topic, warned,
};

#[test]
fn properties_are_inherited_from_every_matching_pattern_and_own_values_win() {
    let queues = "a.> prefetch=10\na.*.x prefetch=20,exclusive\na.b.x prefetch=1\n\
                  a.c.x prefetch=0\n*.slow prefetch=none\nplain";
    let config = clean(&[(QUEUES, queues)]);
    for (name, prefetch, exclusive, is_static) in [
        ("a.z", Prefetch::Messages(10), false, false),
        ("a.z.x", Prefetch::Messages(20), true, false),
        ("a.b.x", Prefetch::Messages(1), true, true),
        ("a.c.x", Prefetch::Messages(20), true, true),
        ("b.slow", Prefetch::OnDemand, false, false),
        ("a.slow", Prefetch::Messages(10), false, false),
        ("plain", Prefetch::Messages(5), false, true),
    ] {
        let expected = Properties {
            prefetch,
            exclusive,
            secure: false,
            global: false,
            is_confidential: false,
            channel: None,
            store: NONFAILSAFE_STORE,
            is_static,
        };
        assert_eq!(queue(&config, name), Some(expected), "{name}");
    }
    assert_eq!(queue(&config, "a"), None);
    assert_eq!(topic(&config, "a.z").unwrap().prefetch, Prefetch::Messages(64));
    assert_eq!(topic(&config, "$sys.monitor.x"), None);
}

#[test]
fn the_last_entry_for_a_name_replaces_the_earlier_one() {
    let (config, warnings) = warned(&[(QUEUES, "a exclusive\na prefetch=9")]);
    let properties = queue(&config, "a").unwrap();
    assert_eq!((properties.exclusive, properties.prefetch), (false, Prefetch::Messages(9)));
    assert_eq!(warnings, ["queues.conf:1: `a` comes again on line 2, and that line wins"]);
}

#[test]
fn a_subscription_spans_the_channels_and_prefetch_of_what_it_overlaps() {
    let topics = "q.> channel=red\nq.odd channel=blue\nq.big.* prefetch=500\n\
                  slow.> prefetch=2\nn.one prefetch=1\nn.two";
    let config = clean(&[(TOPICS, topics)]);
    for (pattern, expected) in [
        (">", Some((500, vec![0, 1]))),
        ("q.*", Some((64, vec![0, 1]))),
        ("q.*.*", Some((500, vec![0]))),
        ("q.odd", Some((64, vec![1]))),
        ("slow.*", Some((2, vec![]))),
        ("*.x", Some((64, vec![0]))),
        ("n.*", Some((64, vec![]))),
        ("n.one", Some((1, vec![]))),
        ("n.*.*", None),
        ("other", None),
        ("$sys.>", Some((64, vec![]))),
    ] {
        assert_eq!(subscription(&config, pattern), expected, "{pattern}");
    }
}

#[test]
fn a_bad_destination_line_is_named_with_its_remedy() {
    for (file, text, cause) in [
        (QUEUES, "a.>.b", "at character 3"),
        (QUEUES, "a,exclusive", "a space, then its properties"),
        (QUEUES, "a exclusve", "did you mean `exclusive`?"),
        (QUEUES, "a prefetch", "needs a value"),
        (QUEUES, "a prefetch=1000001", "from 0 to 1000000"),
        (QUEUES, "a maxRedelivery=1", "from 2 to 255"),
        (QUEUES, "a redeliveryDelay=9hour", "to 28800s"),
        (QUEUES, "a expiration=2weeks", "unknown unit"),
        (QUEUES, "a maxbytes=-1", "negative"),
        (QUEUES, "a overflowPolicy=drop", "discardOld"),
        (QUEUES, "a secure=maybe", "enabled or disabled"),
        (TOPICS, "a prefetch=none", "queues only"),
        (TOPICS, "a channel=Red", "defined in channels.conf; did you mean `red`?"),
        (TOPICS, "*.b channel=blue", "overlaps `first.*` of line 1"),
    ] {
        let first = if file == TOPICS { "first.* channel=red" } else { "first" };
        refused(file, &format!("{first}\n{text}"), 2, cause);
    }
}

#[test]
fn a_hundred_thousand_entries_load_and_resolve() {
    let line = |n| match n % 10 {
        0 => format!("w.*.{n} channel=blue\n"),
        _ => format!("q.{n} prefetch={n}\n"),
    };
    let config = clean(&[(TOPICS, &(0..100_000).map(line).collect::<String>())]);
    assert_eq!(config.catalog.static_destinations().count(), 90_000);
    assert_eq!(topic(&config, "q.77777").unwrap().prefetch, Prefetch::Messages(77_777));
    assert_eq!(topic(&config, "w.x.500").unwrap().channel, Some(1));
    assert_eq!(subscription(&config, ">"), Some((99_999, vec![1])));
}

#[test]
fn an_error_gives_the_column_of_its_fault_in_characters() {
    for (line, cause) in [
        ("  é.^.b", "an element is empty"),
        ("\té exclusive, ^maxmsg=5", "did you mean `maxmsgs`?"),
        ("a exclusive maxbytes = ^lots", "such as 64 or 512MB"),
        ("a maxmsgs=\"^1.5\"", "plain digits"),
        ("a ^expiration", "needs a value"),
        ("a store=^gone", "add a section"),
        ("a import=^\"RV", "quote is not closed"),
    ] {
        refused_at(QUEUES, "first", line, cause);
    }
}

#[test]
fn a_subscription_knows_what_the_topics_that_it_matches_ask_for() {
    let topics = ">\nbig.> maxbytes=1MB\nbig.free maxbytes=0\nfew.one maxmsgs=1\n\
                  slow.* flowControl\nnone.> maxmsgs=0\nq.> lastValue\nq.fx.* conflate";
    let config = clean(&[(TOPICS, topics)]);
    for (pattern, expected) in [
        (">", (true, true)),
        ("big.*", (true, false)),
        ("big.free", (false, false)),
        ("few.*", (true, false)),
        ("few.two", (false, false)),
        ("slow.a", (true, false)),
        ("none.*", (false, false)),
        ("q.*", (false, false)),
        ("q.*.EUR", (false, true)),
        ("q.fx.EUR", (false, true)),
    ] {
        let found = config.catalog.resolve_subscription(&Pattern::new(pattern).unwrap()).unwrap();
        assert_eq!((found.has_limits, found.conflates), expected, "{pattern}");
    }
}
