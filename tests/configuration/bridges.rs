//! bridges.conf.

use ringcast::config::Config;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::{Destination, Message};

use crate::support::{BRIDGES, MAIN, QUEUES, clean, refused, refused_at, warned};

/// The targets that get a copy of a message whose `size` is given.
fn copies(config: &Config, source: &Destination, size: i32) -> Vec<String> {
    let message = Message::empty().with_property("size", size).unwrap();
    let mut bridges = config.catalog.bridges(source);
    bridges.retain(|bridge| bridge.carries(&message.envelope(Stamp::default())));
    bridges.iter().map(|bridge| bridge.target.to_string()).collect()
}

#[test]
fn a_source_has_the_targets_of_every_section_that_matches_it() {
    let bridges = "[topic:a.b]\n queue=one\n TOPIC = \"two\"\n[ Topic : a.> ]\n queue=a.b\n\
                   [queue:a.*]\n topic=three\n[topic:c]\n queue=four";
    let config = clean(&[(MAIN, "bridges=b.txt"), ("b.txt", bridges)]);
    let from_topic = |name| copies(&config, &Destination::topic(name).unwrap(), 0);
    assert_eq!(from_topic("a.b"), ["queue one", "topic two", "queue a.b"]);
    assert_eq!(from_topic("a.c"), ["queue a.b"]);
    assert_eq!(from_topic("b"), [""; 0]);
    assert_eq!(copies(&config, &Destination::queue("a.b").unwrap(), 0), ["topic three"]);
}

#[test]
fn a_target_gets_one_copy_if_any_of_its_selectors_matches() {
    let bridges = "[topic:a.b]\n queue=ends selector=\"size < 10\"\n\
                   queue=all selector=\"size = 1\"\n\
                   [topic:a.*]\n queue=ends, selector=\"size > 90 or size = 1\"\n queue=all";
    let (config, source) = (clean(&[(BRIDGES, bridges)]), Destination::topic("a.b").unwrap());
    for size in [1, 5, 95] {
        assert_eq!(copies(&config, &source, size), ["queue ends", "queue all"]);
    }
    assert_eq!(copies(&config, &source, 50), ["queue all"]);
}

#[test]
fn a_target_that_its_source_pattern_matches_is_not_copied_to_itself() {
    let config = clean(&[(BRIDGES, "[topic:a.>]\ntopic=a.all")]);
    assert_eq!(copies(&config, &Destination::topic("a.b").unwrap(), 0), ["topic a.all"]);
    assert_eq!(copies(&config, &Destination::topic("a.all").unwrap(), 0), [""; 0]);
}

#[test]
fn a_bridge_that_can_do_nothing_draws_a_warning() {
    let bridges = "[topic:a]\nqueue=gone\nqueue=kept\n[topic:b]\n[queue:x.*]\ntopic=a";
    let (config, warnings) = warned(&[(QUEUES, "kept"), (BRIDGES, bridges)]);
    assert_eq!(copies(&config, &Destination::topic("a").unwrap(), 0), ["queue kept"]);
    assert_eq!(warnings.len(), 3);
    assert!(warnings[0].starts_with("bridges.conf:2: no entry allows queue `gone`"));
    assert!(warnings[1].starts_with("bridges.conf:4: the bridge from `b` has no target"));
    assert!(warnings[2].starts_with("bridges.conf:5: no queue matches `x.*`"));
}

#[test]
fn a_bad_bridge_is_named_with_its_column_and_remedy() {
    for (line, cause) in [
        ("[^a]", "write `[queue:NAME]` or `[topic:NAME]`"),
        ("[^topics:a]", "is not a source"),
        ("[topic:a.^.b]", "an element is empty"),
        ("  topic=^a", "bridged to itself"),
        ("queue=^b.*", "a pattern cannot be a target"),
        ("queue=^$sys.undelivered", "system or temporary"),
        ("topic=^$TMP$.1.2", "system or temporary"),
        ("^queue=", "needs a value"),
        ("^qeue=b", "did you mean `queue`?"),
        ("queue=b ^queue=c", "one target"),
        ("^selector=\"size > 1\"", "on the same line"),
        ("queue=b selector=\"size ^! 1\"", "at position 6"),
    ] {
        refused_at(BRIDGES, "[topic:a]\nqueue=first", line, cause);
    }
    refused(BRIDGES, "queue=b", 1, "in no section");
}
