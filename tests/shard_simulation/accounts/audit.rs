//! The checks on deliveries that need the whole history, and those on what a run leaves behind.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ringcast::MessageId;

use super::book::{Book, Holder, Role, Visit};
use super::letter::Status;
use super::places::{KEYS, Keeper};
use crate::scenario::Scenario;
use crate::world::Statistics;

/// `at_rest` is from after the last worker left, and before the sweepers came.
pub fn check_deliveries(book: &Book, at_rest: &Statistics) {
    for holder in &book.holders {
        for visit in &holder.visits {
            for &id in visit.received.iter().chain(&visit.snapshot) {
                assert_eq!(
                    book.letter(id).status,
                    Status::Offered,
                    "{id} came, refused or rolled back"
                );
            }
            match visit.role {
                Role::Sweeper => check_pending(book, holder, &visit.received, at_rest),
                Role::Latecomer => check_snapshot(book, holder, visit),
                Role::Browser => {
                    let distinct: BTreeSet<_> = visit.received.iter().collect();
                    assert_eq!(distinct.len(), visit.received.len(), "a browser saw one twice");
                }
                Role::Worker | Role::Resident => {}
            }
        }
    }
}

fn check_pending(book: &Book, holder: &Holder, pending: &[MessageId], at_rest: &Statistics) {
    let (name, place) = (&holder.destination, holder.place);
    let depth = match holder.keeper {
        Keeper::Queue => at_rest.get("queue_messages", name),
        _ => at_rest.get("durable_messages", &holder.subscription_name()),
    };
    assert_eq!(depth, pending.len() as u64, "the depth of {name} is not what it gave");
    if holder.copies.is_empty() {
        return;
    }
    // A subscription discards only as a message comes, and not what is held or delayed just then.
    let is_trimmed_late = holder.keeper != Keeper::Queue && place.has("discardOld");
    let is_out_of_line = |id: &MessageId| book.letter(*id).due_ms.is_some();
    let may_be_over =
        is_trimmed_late && (!holder.returns.is_empty() || holder.copies.keys().any(is_out_of_line));
    let is_over = place.number("maxmsgs").is_some_and(|limit| depth > limit);
    assert!(!is_over || may_be_over, "{name} is over its maxmsgs");
    let bytes: usize = pending.iter().map(|&id| book.letter(id).body().len()).sum();
    let is_over = place.number("maxbytes").is_some_and(|kilobytes| bytes as u64 > kilobytes << 10);
    assert!(!is_over, "{name} is over its maxbytes");
    let is_ranked = pending.is_sorted_by_key(|&id| Reverse(book.letter(id).priority));
    assert!(is_ranked, "{name} gave its backlog out of the order of priority");

    if let Some(browser) = holder.visits.iter().rfind(|visit| visit.role == Role::Browser) {
        assert!(browser.received == pending, "a browser of {name} saw other than what it has");
    }
    let stayers = holder
        .visits
        .iter()
        .filter(|it| it.has_stayed && matches!(it.role, Role::Worker | Role::Resident));
    let stayers: Vec<_> = stayers.collect();
    for &id in pending {
        let wants = |visit: &&Visit| visit.choice.picks(book.letter(id).key);
        // It is not known which of an exclusive queue's consumers was the senior.
        let is_wanted =
            stayers.iter().any(wants) && (!place.has("exclusive") || stayers.iter().all(wants));
        assert!(!is_wanted, "{name} has stalled, with a consumer waiting for {id}");
    }
}

/// The resident subscriber saw the topic's whole stream. A latecomer must have some end of that, and
/// the last value of each key from before it.
fn check_snapshot(book: &Book, holder: &Holder, visit: &Visit) {
    let key = |id: &MessageId| book.letter(*id).key;
    let whole = holder.visits[0].received.iter().copied();
    let whole: Vec<_> = whole.filter(|id| visit.choice.picks(key(id))).collect();
    let before = whole.strip_suffix(&visit.received[..]);
    let before = before.expect("the stream after a snapshot has a gap or a duplicate");
    let last = |wanted| before.iter().copied().rfind(|id| key(id) == wanted);
    let mut snapshot = visit.snapshot.clone();
    snapshot.sort_by_key(key);
    let expected: Vec<_> = (0..KEYS).filter_map(last).collect();
    assert_eq!(snapshot, expected, "a snapshot does not meet its stream");
}

pub fn check_nothing_is_left(statistics: &Statistics, scenario: &Scenario) {
    for gauge in ["consumers", "consumer_backlog_bytes", "durables", "topic_messages_delayed"] {
        assert_eq!(statistics.total(gauge), 0, "{gauge} are left");
    }
    for gauge in ["queue_messages", "queue_bytes", "queue_unacknowledged"] {
        assert_eq!(statistics.sum(gauge), 0, "{gauge} are left");
    }
    // Each shard may keep two steps of its account, of a 1024th of the limit each.
    let floor = 2 * scenario.shards as u64 * (scenario.config.max_msg_memory / 1024);
    let used = statistics.total("message_memory_bytes");
    assert!(used <= floor, "{used} bytes of message memory are not given back");
}
