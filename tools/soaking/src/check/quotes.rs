//! Quotes: each subscriber gets them once and in order, and is told wherever it has missed any.

use std::collections::HashMap;
use std::ops::Range;

use super::{Findings, Violation};
use crate::cast::{self, CAST, Client, Role};
use crate::history::{Entry, History, SECOND, Span, Time};

/// How long a client may take to learn that its broker has dropped it.
const UNAWARE: Time = 2 * SECOND;

/// The quotes of one of the quoter's connections, each an unbroken run from the first.
#[derive(Default)]
struct Feed {
    first: u64,
    sent_end: u64,
    confirmed_end: u64,
    /// How many quotes had been confirmed on earlier connections.
    confirmed_before: u64,
}

pub fn check(histories: &[History], crashes: &[Range<Time>], findings: &mut Findings) {
    let (mut feeds, mut confirmed) = (HashMap::new(), 0);
    for (_, entry) in cast::those(|role| role == Role::Quoter).iter().flat_map(|&it| &histories[it])
    {
        let (Entry::Sending(span) | Entry::Confirmed(span)) = entry else { continue };
        let feed = feeds.entry(span.producer).or_insert(Feed {
            first: span.numbers.start,
            confirmed_before: confirmed,
            ..Feed::default()
        });
        feed.sent_end = span.numbers.end;
        if matches!(entry, Entry::Confirmed(_)) {
            feed.confirmed_end = span.numbers.end;
            confirmed += span.numbers.end - span.numbers.start;
        }
    }
    for screen in cast::those(|role| matches!(role, Role::Screen { .. })) {
        check_screen(&CAST[screen], &histories[screen], &feeds, crashes, findings);
    }
}

fn check_screen(
    screen: &Client,
    history: &History,
    feeds: &HashMap<u64, Feed>,
    crashes: &[Range<Time>],
    findings: &mut Findings,
) {
    let mut seen = HashMap::<u64, Vec<&Span>>::new();
    // Which of all the confirmed quotes is due, and how many have since been reported as lost.
    let (mut due, mut reported) = (None, 0);
    let (name, mut due_since) = (screen.name, 0);
    for (index, (time, entry)) in history.iter().enumerate() {
        let span = match entry {
            Entry::Quotes(span) => span,
            Entry::Gap(messages) => {
                reported += messages;
                continue;
            }
            Entry::Subscribing | Entry::Resubscribed => {
                due = None;
                continue;
            }
            _ => continue,
        };
        let (start, end) = (span.numbers.start, span.numbers.end);
        let case = format_args!("{name} at {time}: {span:?}");
        let feed = feeds.get(&span.producer).filter(|it| it.first <= start && end <= it.sent_end);
        let Some(feed) = feed else {
            findings.add(Violation::NeverSent, case);
            continue;
        };
        let earlier = seen.entry(span.producer).or_default();
        if earlier.last().is_some_and(|last| start < last.numbers.end) {
            let overlaps =
                earlier.iter().any(|it| it.numbers.start < end && start < it.numbers.end);
            let violation = if overlaps { Violation::QuoteRepeated } else { Violation::OutOfOrder };
            findings.add(violation, case);
            continue;
        }
        earlier.push(span);
        if start < feed.confirmed_end {
            let rank = |number: u64| feed.confirmed_before + number - feed.first;
            let missing = due.map_or(0, |due| rank(start).saturating_sub(due));
            let is_excused = || {
                screen.role == Role::Screen { multicast: true }
                    && had_been_dropped(&history[index..], due_since..*time, crashes)
            };
            if missing > reported && !is_excused() {
                let case = format_args!("{case} follows {missing} missing, {reported} reported");
                findings.add(Violation::QuotesMissing, case);
            }
            (due, due_since, reported) = (Some(rank(end.min(feed.confirmed_end))), *time, 0);
        }
    }
}

/// A subscriber that its broker has dropped hears what the channel carries for others, until it
/// learns of that. Across a crash it cannot, since the next broker has another stream.
fn had_been_dropped(rest: &[(Time, Entry)], hole: Range<Time>, crashes: &[Range<Time>]) -> bool {
    let mut soon = rest.iter().take_while(|(time, _)| *time < hole.end + UNAWARE);
    soon.any(|(_, entry)| matches!(entry, Entry::Resubscribed | Entry::Ended(_)))
        && !crashes.iter().any(|crash| hole.contains(&crash.end))
}
