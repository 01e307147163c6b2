//! PERSISTENT messages: what reached each lane, against what was sent, acknowledged and committed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::sends::{Fate, Sends};
use super::{Findings, Violation};
use crate::cast::{CAST, Lane, Role};
use crate::history::{Entry, History, Id, SECOND, Time};

/// A crash may lose the mark of a message that was received this close to it.
const JUST_BEFORE: Time = 2 * SECOND;

struct Receipt {
    time: Time,
    client: usize,
    /// When its consumer was asked for.
    subscribed: Time,
    is_marked: bool,
}

/// What one lane's consumers did with one message.
#[derive(Default)]
struct Handling {
    receipts: Vec<Receipt>,
    /// Whether an acknowledgement may have reached the broker.
    is_acknowledged: bool,
    /// The clients whose acknowledgement certainly took effect, and by when, if that is known.
    settlements: Vec<(usize, Option<Time>)>,
}

type Lanes = HashMap<Lane, BTreeMap<Id, Handling>>;

pub fn check(histories: &[History], crashes: &[Range<Time>], findings: &mut Findings) {
    let mut sends = Sends::gather(histories);
    let mut lanes = gather_lanes(histories);
    check_transactions(&mut sends, &mut lanes, findings);
    for (&lane, handlings) in &mut lanes {
        for (&id, handling) in handlings {
            check_origin(lane, id, &sends, findings);
            if lane != Lane::Tape {
                handling.receipts.sort_by_key(|receipt| receipt.time);
                check_repeats(lane, id, handling, crashes, findings);
            }
        }
    }
    for (id, sent) in sends.messages.iter().filter(|(_, sent)| sent.fate == Fate::Confirmed) {
        for lane in lanes_of(CAST[sent.client].role) {
            if !lanes[&lane].get(id).is_some_and(|it| it.is_acknowledged) {
                let name = CAST[sent.client].name;
                findings.add(Violation::Lost, format_args!("{id} of {name}, in {lane:?}"));
            }
        }
    }
    for (client, history) in CAST.iter().zip(histories) {
        match client.role.lane() {
            Some(Lane::Tape) => {
                for life in history.split(|(_, entry)| matches!(entry, Entry::Subscribing)) {
                    check_unbroken(&check_order(Lane::Tape, life, findings), &sends, findings);
                }
            }
            Some(lane) if lane.keeps_order() => drop(check_order(lane, history, findings)),
            _ => {}
        }
    }
}

/// The durable lanes that must get what this role sends.
fn lanes_of(role: Role) -> impl Iterator<Item = Lane> {
    Lane::DURABLE.into_iter().filter(move |lane| role.targets().contains(&lane.target()))
}

fn gather_lanes(histories: &[History]) -> Lanes {
    let mut lanes = Lanes::new();
    for (client, history) in histories.iter().enumerate() {
        let Some(lane) = CAST[client].role.lane() else { continue };
        let handlings = lanes.entry(lane).or_default();
        let (mut subscribed, mut unconfirmed) = (0, Vec::new());
        for &(time, ref entry) in history {
            match entry {
                Entry::Subscribing => (subscribed, unconfirmed) = (time, Vec::new()),
                Entry::Received(receipts) => {
                    for &(id, is_marked) in receipts {
                        let handling = handlings.entry(id).or_default();
                        handling.receipts.push(Receipt { time, client, subscribed, is_marked });
                    }
                }
                Entry::Acknowledging(ids) => {
                    for &id in ids {
                        handlings.entry(id).or_default().is_acknowledged = true;
                        unconfirmed.push(id);
                    }
                }
                Entry::Closed => {
                    for id in std::mem::take(&mut unconfirmed) {
                        handlings.entry(id).or_default().settlements.push((client, Some(time)));
                    }
                }
                _ => {}
            }
        }
    }
    lanes
}

/// A transaction has taken effect if its commit succeeded or any of its messages was seen. All of
/// them then count as confirmed, and what it consumed as settled.
fn check_transactions(sends: &mut Sends<'_>, lanes: &mut Lanes, findings: &mut Findings) {
    for transaction in std::mem::take(&mut sends.transactions) {
        let (client, sent) = (transaction.client, transaction.sent);
        let is_seen = lanes.values().any(|lane| sent.ids().any(|id| lane.contains_key(&id)));
        let is_whole = |lane| sent.ids().all(|id| lanes[&lane].contains_key(&id));
        if is_seen && !lanes_of(Role::Clerk).all(is_whole) {
            findings
                .add(Violation::PartlyVisible, format_args!("{sent:?} of {}", CAST[client].name));
        }
        if is_seen || transaction.committed.is_some() {
            sends.set(client, sent, Fate::Confirmed);
            for &id in transaction.consumed {
                let handling = lanes.entry(Lane::Orders).or_default().entry(id).or_default();
                handling.is_acknowledged = true;
                handling.settlements.push((client, transaction.committed));
            }
        }
    }
}

fn check_origin(lane: Lane, id: Id, sends: &Sends<'_>, findings: &mut Findings) {
    let sent = sends.messages.get(&id);
    let sent = sent.filter(|sent| CAST[sent.client].role.targets().contains(&lane.target()));
    let violation = match sent.map(|sent| sent.fate) {
        None => Violation::NeverSent,
        Some(Fate::RolledBack) => Violation::RolledBackVisible,
        Some(Fate::Refused) => Violation::RefusedVisible,
        Some(Fate::Confirmed | Fate::Unknown) => return,
    };
    findings.add(violation, format_args!("{id} in {lane:?}"));
}

/// A consumer that was frozen or cut off may read a message long after the broker has given it to
/// another. So between two clients, the times of receipts alone prove nothing.
fn check_repeats(
    lane: Lane,
    id: Id,
    handling: &Handling,
    crashes: &[Range<Time>],
    findings: &mut Findings,
) {
    let follows_settlement = |receipt: &Receipt| {
        handling.settlements.iter().any(|&(client, time)| {
            let asked = if client == receipt.client { receipt.time } else { receipt.subscribed };
            time.is_some_and(|time| time < asked)
        })
    };
    if handling.settlements.len() > 1 || handling.receipts.iter().any(follows_settlement) {
        findings.add(Violation::Repeated, format_args!("{id} in {lane:?}"));
    }
    for (index, again) in handling.receipts.iter().enumerate().filter(|(_, it)| !it.is_marked) {
        let mut earlier = handling.receipts[..index].iter();
        let Some(before) = earlier.rfind(|it| !it.is_marked || it.client == again.client) else {
            continue;
        };
        let is_excuse = |crash: &Range<Time>| {
            crash.start < again.time
                && crash.start < before.time + JUST_BEFORE
                && before.time < crash.end + JUST_BEFORE
        };
        if !crashes.iter().any(is_excuse) {
            let case = format_args!("{id} in {lane:?}, at {} and {}", before.time, again.time);
            findings.add(Violation::Unmarked, case);
        }
    }
}

/// Each producer's messages must first appear in ascending order. Returns their numbers.
fn check_order(
    lane: Lane,
    history: &[(Time, Entry)],
    findings: &mut Findings,
) -> BTreeMap<u64, BTreeSet<u64>> {
    let mut seen = BTreeMap::<u64, BTreeSet<u64>>::new();
    for (time, entry) in history {
        let Entry::Received(receipts) = entry else { continue };
        for (id, _) in receipts {
            let numbers = seen.entry(id.producer).or_default();
            if numbers.insert(id.number) && numbers.last() != Some(&id.number) {
                findings.add(Violation::OutOfOrder, format_args!("{id} in {lane:?}, at {time}"));
            }
        }
    }
    seen
}

/// A tape must have all that was confirmed between its first and last message of each producer.
fn check_unbroken(seen: &BTreeMap<u64, BTreeSet<u64>>, sends: &Sends<'_>, findings: &mut Findings) {
    for (&producer, numbers) in seen {
        let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) else { continue };
        let owed = sends.messages.range(Id::from((producer, first))..=Id::from((producer, last)));
        for (id, sent) in owed {
            if sent.fate == Fate::Confirmed && !numbers.contains(&id.number) {
                findings.add(Violation::Lost, format_args!("{id} in Tape"));
            }
        }
    }
}
