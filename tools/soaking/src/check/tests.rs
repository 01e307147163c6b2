//! Small histories, each with one breach or with what only looks like one.

use std::ops::Range;

use super::Violation::{self, *};
use crate::cast::CAST;
use crate::history::Entry::{self, *};
use crate::history::{History, Id, SECOND, Span, Time};

const SENDER: u64 = 1;
const CLERK: u64 = 2;
const TRADE_READERS: [&str; 3] = ["bookkeeper", "archiver", "auditor-1"];

fn span(producer: u64, numbers: Range<u64>) -> Span {
    Span { producer, numbers }
}

fn ids(producer: u64, numbers: &[u64]) -> Vec<Id> {
    numbers.iter().map(|&number| Id { producer, number }).collect()
}

fn received(producer: u64, numbers: &[u64], is_marked: bool) -> Entry {
    Received(ids(producer, numbers).into_iter().map(|id| (id, is_marked)).collect())
}

/// Entries come a millisecond apart.
struct Story {
    histories: Vec<History>,
    crashes: Vec<Range<Time>>,
    time: Time,
}

impl Story {
    /// Begins with confirmed messages.
    fn sent(sender: &str, numbers: Range<u64>) -> Self {
        let span = span(SENDER, numbers);
        Self { histories: vec![Vec::new(); CAST.len()], crashes: Vec::new(), time: 0 }
            .then(sender, [Sending(span.clone()), Confirmed(span)])
    }

    fn then(mut self, name: &str, entries: impl IntoIterator<Item = Entry>) -> Self {
        let client = CAST.iter().position(|client| client.name == name).unwrap();
        for entry in entries {
            self.time += 1000;
            self.histories[client].push((self.time, entry));
        }
        self
    }

    fn takes(self, name: &str, producer: u64, numbers: &[u64]) -> Self {
        self.then(name, [received(producer, numbers, false), Acknowledging(ids(producer, numbers))])
    }

    fn retakes(self, name: &str, numbers: &[u64]) -> Self {
        self.then(name, [received(SENDER, numbers, true), Acknowledging(ids(SENDER, numbers))])
    }

    fn crash_after(mut self, wait: Time) -> Self {
        self.time += wait;
        self.crashes.push(self.time..self.time + 1);
        self
    }

    /// A clerk takes order 0, sends this number, and asks to commit.
    fn commits(self, clerk: &str, number: u64, outcome: Option<Entry>) -> Self {
        let sending = Sending(span(CLERK, number..number + 1));
        self.then(
            clerk,
            [received(SENDER, &[0], number > 0), sending, Committing(ids(SENDER, &[0]))],
        )
        .then(clerk, outcome)
    }

    fn seen_by(self, readers: &[&str], number: u64) -> Self {
        readers.iter().fold(self, |story, reader| story.takes(reader, CLERK, &[number]))
    }

    #[track_caller]
    fn shows(self, expected: &[Violation]) {
        let findings = super::check(&self.histories, &self.crashes);
        assert_eq!(findings.kinds(), expected, "{findings}");
    }
}

fn job() -> Story {
    Story::sent("job-sender", 0..1)
}

fn order() -> Story {
    Story::sent("order-sender", 0..1)
}

fn screen(entries: impl IntoIterator<Item = Entry>) -> Story {
    Story::sent("quoter", 0..10).then("tcp-screen", entries)
}

fn quotes(numbers: Range<u64>) -> Entry {
    Quotes(span(SENDER, numbers))
}

#[test]
fn a_confirmed_message_must_stay_until_it_is_acknowledged() {
    job().takes("worker-1", SENDER, &[0]).shows(&[]);
    job().shows(&[Lost]);
    job().then("worker-1", [received(SENDER, &[0], false)]).shows(&[Lost]);
}

#[test]
fn an_unconfirmed_message_may_come_or_not() {
    let story =
        || Story::sent("job-sender", 0..0).then("job-sender", [Sending(span(SENDER, 0..1))]);
    story().shows(&[]);
    story().takes("worker-1", SENDER, &[0]).shows(&[]);
}

#[test]
fn every_durable_must_get_a_topics_message() {
    let story = || Story::sent("trade-sender", 0..1).takes("archiver", SENDER, &[0]);
    story().shows(&[Lost]);
    story().takes("auditor-2", SENDER, &[0]).shows(&[]);
}

#[test]
fn a_tape_may_miss_messages_only_between_its_subscriptions() {
    let story = || {
        Story::sent("trade-sender", 0..3)
            .takes("archiver", SENDER, &[0, 1, 2])
            .takes("auditor-1", SENDER, &[0, 1, 2])
            .takes("tape", SENDER, &[0])
    };
    story().takes("tape", SENDER, &[2]).shows(&[Lost]);
    story().then("tape", [Subscribing]).takes("tape", SENDER, &[2]).shows(&[]);
}

#[test]
fn a_second_delivery_must_be_marked_unless_a_crash_came_just_after_the_first() {
    let first = || job().takes("worker-1", SENDER, &[0]);
    first().retakes("worker-2", &[0]).shows(&[]);
    first().takes("worker-2", SENDER, &[0]).shows(&[Unmarked]);
    first().crash_after(1000).takes("worker-2", SENDER, &[0]).shows(&[]);
    first().crash_after(5 * SECOND).takes("worker-2", SENDER, &[0]).shows(&[Unmarked]);
}

#[test]
fn nothing_comes_again_after_a_confirmed_acknowledgement() {
    let settled =
        || job().takes("worker-1", SENDER, &[0]).then("worker-1", [Closed]).crash_after(1);
    settled().retakes("worker-1", &[0]).shows(&[Repeated]);
    settled().then("worker-2", [Subscribing]).retakes("worker-2", &[0]).shows(&[Repeated]);
}

#[test]
fn a_thawed_consumer_may_read_what_another_has_settled() {
    let settled = job().retakes("worker-1", &[0]).then("worker-1", [Closed]);
    settled.takes("worker-2", SENDER, &[0]).shows(&[]);
}

#[test]
fn a_lone_consumer_gets_each_producers_messages_in_order() {
    let fills = || Story::sent("fill-sender", 0..3);
    fills().takes("bookkeeper", SENDER, &[0, 2, 1]).shows(&[OutOfOrder]);
    fills().takes("bookkeeper", SENDER, &[0, 1]).retakes("bookkeeper", &[0, 1, 2]).shows(&[]);
}

#[test]
fn only_what_was_sent_there_and_not_refused_may_arrive() {
    job().takes("worker-1", SENDER, &[0, 1]).shows(&[NeverSent]);
    job().takes("worker-1", SENDER, &[0]).takes("bookkeeper", SENDER, &[0]).shows(&[NeverSent]);
    let refused = || {
        let entries = [Sending, Refused, Confirmed].map(|entry| entry(span(SENDER, 0..1)));
        Story::sent("job-sender", 0..0).then("job-sender", entries)
    };
    refused().shows(&[]);
    refused().takes("worker-1", SENDER, &[0]).shows(&[RefusedVisible]);
}

#[test]
fn a_transaction_is_visible_wholly_or_not_at_all() {
    for outcome in [Some(Committed), None] {
        let story = || order().commits("clerk-1", 0, outcome.clone());
        story().seen_by(&TRADE_READERS, 0).shows(&[]);
        story().seen_by(&["bookkeeper"], 0).shows(&[Lost, PartlyVisible]);
        story().shows(&[Lost]);
    }
}

#[test]
fn a_rolled_back_transaction_stays_unseen() {
    let story = || {
        let twice = order().commits("clerk-1", 0, Some(RolledBack));
        twice.commits("clerk-2", 1, Some(Committed))
    };
    story().seen_by(&TRADE_READERS, 1).shows(&[]);
    story().seen_by(&["archiver"], 0).seen_by(&TRADE_READERS, 1).shows(&[RolledBackVisible]);
}

#[test]
fn an_order_is_consumed_by_one_transaction_even_if_an_outcome_was_unknown() {
    let story = || order().commits("clerk-1", 0, None).commits("clerk-2", 1, Some(Committed));
    story().seen_by(&TRADE_READERS, 1).shows(&[]);
    story().seen_by(&TRADE_READERS, 0).seen_by(&TRADE_READERS, 1).shows(&[Repeated]);
}

#[test]
fn missing_quotes_need_a_gap_of_their_number_at_their_place_or_a_reconnection() {
    screen([quotes(0..3), quotes(5..9)]).shows(&[QuotesMissing]);
    screen([quotes(0..3), Gap(1), quotes(5..9)]).shows(&[QuotesMissing]);
    screen([Gap(2), quotes(0..3), quotes(5..9)]).shows(&[QuotesMissing]);
    screen([quotes(0..3), MovedToTcp, quotes(5..9)]).shows(&[QuotesMissing]);
    screen([quotes(0..3), Gap(2), quotes(5..9)]).shows(&[]);
    screen([quotes(0..3), Resubscribed, quotes(5..9)]).shows(&[]);
}

#[test]
fn only_unconfirmed_quotes_may_vanish_with_their_publishers_connection() {
    let story = |last| {
        let anew =
            [Sending(span(SENDER, 10..20)), Sending(span(9, 0..5)), Confirmed(span(9, 0..5))];
        screen([quotes(0..last), Quotes(span(9, 0..5))]).then("quoter", anew)
    };
    story(10).shows(&[]);
    story(9).shows(&[QuotesMissing]);
}

#[test]
fn quotes_come_once_in_order_and_only_if_sent() {
    screen([quotes(0..3), Resubscribed, quotes(2..4)]).shows(&[QuoteRepeated]);
    screen([quotes(5..7), quotes(2..4)]).shows(&[OutOfOrder]);
    screen([quotes(5..11)]).shows(&[NeverSent]);
}

#[test]
fn only_a_listener_that_its_broker_has_dropped_may_be_told_late() {
    let name = "multicast-screen-1";
    let before = || Story::sent("quoter", 0..10).then(name, [quotes(0..3)]);
    before().then(name, [quotes(5..9), Resubscribed]).shows(&[]);
    before().then(name, [quotes(5..9)]).shows(&[QuotesMissing]);
    before().crash_after(1).then(name, [quotes(5..9), Resubscribed]).shows(&[QuotesMissing]);
    screen([quotes(0..3), quotes(5..9), Resubscribed]).shows(&[QuotesMissing]);
}
