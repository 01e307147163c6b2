//! Temporary destinations, the system queues and the monitor topics.

use ringcast::Destination;
use ringcast::config::{Config, Policy, Prefetch};

use crate::support::{
    QUEUES, TOPICS, clean, queue, queue_policy, subscription, topic, topic_policy, warned,
};

const TEMPORARY: &str = "$TMP$.0000000000000001.7";

#[test]
fn system_queues_and_temporary_destinations_need_no_entry() {
    let config = Config::default();
    for name in ["$sys.undelivered", "$sys.redelivery.delay"] {
        assert!(queue(&config, name).unwrap().is_static);
        assert_eq!(topic(&config, name), None);
    }
    assert!(!queue(&config, TEMPORARY).unwrap().is_static);
    assert!(!topic(&config, TEMPORARY).unwrap().is_static);
    assert_eq!(subscription(&config, TEMPORARY), Some((64, vec![])));
    assert_eq!(subscription(&config, "$TMP$.>"), None);
}

#[test]
fn a_wildcard_hands_nothing_down_to_a_dollar_name() {
    let entries = "> maxmsgs=1 prefetch=2\n*.> maxbytes=3";
    let config = clean(&[(QUEUES, entries), (TOPICS, entries)]);
    for name in ["$sys.undelivered", "$sys.redelivery.delay", TEMPORARY] {
        assert_eq!(*queue_policy(&config, name), Policy::default());
        assert_eq!(queue(&config, name).unwrap().prefetch, Prefetch::Messages(5));
    }
    assert_eq!(*topic_policy(&config, "$sys.monitor.queue.create"), Policy::default());
    assert_eq!(subscription(&config, "$sys.monitor.>"), Some((64, vec![])));
    assert_eq!(queue(&config, "$sys.other"), None);
}

#[test]
fn a_temporary_destination_inherits_from_one_entry_only() {
    let (config, warnings) = warned(&[(QUEUES, ">\n$TMP$.> maxmsgs=9\n$TMP$.*.> maxmsgs=1")]);
    assert_eq!(queue_policy(&config, TEMPORARY).max_messages, Some(9));
    assert_eq!(topic_policy(&config, TEMPORARY).max_messages, None);
    assert!(warnings.len() == 1 && warnings[0].contains(":3: `$TMP$.*.>` has no effect"));
}

#[test]
fn an_entry_gives_a_system_queue_properties_and_makes_no_other() {
    let queues = "a\n$sys.admin\n$sys.lookup\n$sys.undelivered maxmsgs=9\n$sys.> maxbytes=1KB\n\
                  $sys.redelivery.delay";
    let (config, warnings) = warned(&[(QUEUES, queues)]);
    let policy = queue_policy(&config, "$sys.undelivered");
    assert_eq!((policy.max_messages, policy.max_bytes), (Some(9), Some(1024)));
    assert_eq!((queue(&config, "$sys.admin"), warnings.len()), (None, 2));
    assert_eq!(Vec::from_iter(config.catalog.static_destinations().map(Destination::name)), ["a"]);
}

#[test]
fn monitor_topics_are_for_subscribing_only() {
    let (config, warnings) = warned(&[(TOPICS, "a\n$sys.monitor.> prefetch=500 channel=red")]);
    assert!(warnings.len() == 1 && warnings[0].contains("never multicast"));
    let longest = format!("$sys.monitor.Q.r.{}.{}", "x".repeat(127), "x".repeat(121));
    for pattern in ["$sys.monitor.>", "$sys.*.queue.create", "$sys.monitor.admin.change", &longest]
    {
        assert_eq!(subscription(&config, pattern), Some((500, vec![])), "{pattern}");
    }
    for pattern in ["$sys.*", "$sys.monitor", "*.monitor.>"] {
        assert_eq!(subscription(&config, pattern), None, "{pattern}");
    }
    assert_eq!(subscription(&config, ">"), Some((64, vec![])));
    assert_eq!(topic(&config, &longest), None);
}
