//! Every copy that the broker accepted and no client consumed must be counted, once, under a reason
//! that could apply to it.
//!
//! A client seldom knows which of several reasons befell a copy. The counts can be shared out among
//! the lost copies exactly if the totals agree, and no set of reasons is counted less often than
//! there are copies which only those reasons explain (Hall's theorem).

use ringcast::{DeliveryMode, MessageId};

use super::book::{Book, Copy, Holder};
use super::letter::{Letter, Status};
use super::places::Keeper;
use crate::network::NEVER;
use crate::world::Statistics;

/// A bit for each of the `REASONS`.
type Reasons = u8;

const REASONS: [&str; 8] = [
    "expired",
    "max_redelivery",
    "overflow",
    "conflated",
    "deleted",
    "abandoned",
    "missed",
    "refused",
];

fn reasons(names: &[&str]) -> Reasons {
    names.iter().map(|name| 1 << REASONS.iter().position(|it| it == name).unwrap()).sum()
}

pub fn check_books(book: &Book, statistics: &Statistics) {
    let sent = book.letters.iter().map(Vec::len).sum::<usize>() as u64;
    assert_eq!(statistics.total("messages_received"), sent, "messages_received is wrong");
    let acknowledged = statistics.total("messages_acknowledged");
    assert_eq!(acknowledged, book.acknowledged, "messages_acknowledged is wrong");
    let preserved = statistics.total("messages_preserved");
    assert_eq!(preserved, book.undelivered.len() as u64, "messages_preserved is wrong");

    let counts = REASONS.map(|reason| match reason {
        "abandoned" => statistics.total("messages_abandoned"),
        "missed" => statistics.total("messages_missed"),
        "refused" => {
            let unheard = statistics.sum("messages_refused").checked_sub(book.refusals);
            unheard.expect("a refusal is not counted")
        }
        _ => statistics.get("messages_discarded", reason),
    });
    let lost = lost_copies(book);
    let counted: Vec<_> = REASONS.iter().zip(counts).collect();
    let total = counts.iter().sum::<u64>();
    assert_eq!(lost.len() as u64, total, "the books do not balance: {counted:?}");
    let mut by_reasons = std::collections::BTreeMap::<_, u64>::new();
    lost.iter().for_each(|&reasons| *by_reasons.entry(reasons).or_default() += 1);
    for set in 1..Reasons::MAX {
        let within =
            || counted.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1).map(|it| it.1);
        let copies: u64 = by_reasons.iter().filter(|&(it, _)| it & !set == 0).map(|it| it.1).sum();
        let is_covered = copies <= within().map(|&(_, count)| count).sum();
        assert!(
            is_covered,
            "{copies} are counted under a wrong reason: {:?}",
            within().collect::<Vec<_>>()
        );
    }
}

/// The reasons that could explain each copy that was accepted and not consumed.
fn lost_copies(book: &Book) -> Vec<Reasons> {
    let (mut lost, mut undelivered) = (Vec::new(), book.undelivered.clone());
    let preserving = reasons(&["expired", "max_redelivery"]);
    // Of a message's copies, those that could have been deleted are the last to need an entry.
    let mut holders: Vec<_> = book.holders.iter().collect();
    holders.sort_by_key(|holder| holder.is_deleted);
    for holder in holders {
        let (name, first) = (&holder.destination, lost.len());
        for (&id, copy) in holder.copies.iter().filter(|(_, copy)| !copy.is_consumed) {
            let letter = book.letter(id);
            if letter.status != Status::Offered {
                continue;
            }
            let mut possible = explain(holder, letter, copy);
            if letter.preserves || holder.place.has("preserveUndelivered") {
                let is_its = |(other, origin, _): &(MessageId, String, String)| {
                    (*other, origin) == (id, name)
                };
                possible &= match undelivered.iter().position(is_its) {
                    Some(index) => reasons(&[&undelivered.swap_remove(index).2]),
                    None => !preserving,
                };
            }
            assert!(possible != 0, "{name} lost {id} for no reason: {letter:?} {copy:?}");
            lost.push(possible);
        }
        if holder.keeper == Keeper::Live {
            check_gaps(holder, &lost[first..]);
        }
    }
    assert!(undelivered.is_empty(), "wrongly, or twice, in $sys.undelivered: {undelivered:?}");
    lost
}

fn explain(holder: &Holder, letter: &Letter, copy: &Copy) -> Reasons {
    let (place, is_live) = (holder.place, holder.keeper == Keeper::Live);
    let vanished =
        || holder.visits.iter().filter(|it| it.has_vanished && it.choice.picks(letter.key));
    let most_strikes = copy.strikes + vanished().count() as u64;
    let is_reliable = letter.mode == DeliveryMode::Reliable;
    let is_bridged = letter.place.name != place.name;
    let is_unheard = !letter.is_transacted
        && (is_reliable || (is_bridged && letter.mode != DeliveryMode::Persistent));
    let applies = [
        letter.expires_at(&place) != NEVER,
        place.number("maxRedelivery").is_some_and(|limit| most_strikes >= limit),
        // A live subscriber's backlog is weighed only once a message is committed and due.
        place.has_limits() && (!place.refuses_when_full() || is_live),
        place.has("conflate"),
        holder.is_deleted,
        vanished().any(|visit| visit.no_acknowledge),
        is_live && is_reliable && !place.has("flowControl"),
        is_unheard && (place.refuses_when_full() || place.is_temporary()),
    ];
    applies.iter().enumerate().map(|(bit, &applies)| u8::from(applies) << bit).sum()
}

/// A subscriber is told of what it missed and what overflowed, and of nothing else.
fn check_gaps(holder: &Holder, lost: &[Reasons]) {
    let told = reasons(&["missed", "overflow"]);
    let at_least = lost.iter().filter(|&reasons| reasons & !told == 0).count() as u64;
    let at_most = lost.iter().filter(|&reasons| reasons & told != 0).count() as u64;
    let (name, missed) = (&holder.destination, holder.visits[0].missed);
    let range = at_least..=at_most;
    assert!(range.contains(&missed), "the gaps of {name} count {missed}, and not {range:?}");
}
