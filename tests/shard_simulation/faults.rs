//! Faults planted between the broker and its clients, which make it look broken. Each must be
//! caught, and by the check that is meant for it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ringcast::message::header::Header;
use ringcast::wire::codec::Reader;
use ringcast::wire::framing::{self, Deframer};
use ringcast::wire::record::Record;
use ringcast::wire::{AckRanges, BrokerFrame, ClientFrame, Statistic};

use crate::scenario::Scenario;
use crate::world::World;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A core misses its deadlines.
    Oversleep,
    LoseMessages,
    SwapMessages,
    HideGaps,
    InflateGaps,
    HideRedeliveries,
    InflateRedeliveries,
    HideRefusals,
    HideResumes,
    InflateCredit,
    IgnoreAcks,
    /// An ack deletes all that the consumer holds.
    WidenAcks,
    RepeatMessages,
    IgnoreSelectors,
    /// The broker never sees one of a message's headers.
    Ignore(Header),
    /// A snapshot's values come unmarked, as if live.
    HideLastValues,
    /// The statistics of this name are too low, or too high.
    Undercount(&'static str),
    Overcount(&'static str),
    /// Expired messages are counted as deleted, and the reverse.
    MisnameDiscards,
}

impl Fault {
    pub fn spoil_input(self, frame: &mut ClientFrame<'_>) {
        match (self, &mut *frame) {
            (Self::InflateCredit, ClientFrame::Credit { messages, .. }) => *messages *= 2,
            (Self::IgnoreSelectors, ClientFrame::Subscribe(subscribe)) => subscribe.selector = "",
            (Self::IgnoreAcks, ClientFrame::Ack { .. }) => *frame = ClientFrame::Heartbeat,
            (Self::WidenAcks, ClientFrame::Ack { ranges, .. }) => {
                // The tags from 0 to 16,383.
                *ranges = AckRanges(&[0, 0xff, 0x7f]);
            }
            _ => {}
        }
    }

    /// Rewrites the whole frames in `bytes`.
    pub fn spoil_output(self, bytes: &[u8]) -> Vec<u8> {
        let (mut deframer, mut out) = (Deframer::default(), Vec::new());
        // An empty first frame lifts the limit that a handshake has.
        deframer.feed(&[0; framing::HEADER_BYTES], |_, _| Ok(())).unwrap();
        let result = deframer.feed(bytes, |frame_type, payload| {
            match (self, BrokerFrame::read(frame_type, payload)?) {
                (Self::HideRefusals, BrokerFrame::Refuse { .. }) => {}
                (Self::HideResumes, BrokerFrame::Resume { .. }) => {}
                (_, BrokerFrame::Deliver { consumer, records }) => {
                    let records = &self.spoil_records(records);
                    BrokerFrame::Deliver { consumer, records }.write(&mut out);
                }
                (_, BrokerFrame::Statistic { request, mut statistic }) => {
                    self.spoil_statistic(&mut statistic);
                    BrokerFrame::Statistic { request, statistic }.write(&mut out);
                }
                (_, frame) => frame.write(&mut out),
            }
            Ok(())
        });
        result.unwrap();
        out
    }

    fn spoil_statistic(self, Statistic { name, labels, value, .. }: &mut Statistic) {
        match (self, &mut labels[..]) {
            (Self::Undercount(wrong), _) if wrong == name => *value = value.saturating_sub(1),
            (Self::Overcount(wrong), _) if wrong == name => *value += 1000,
            (Self::MisnameDiscards, [(_, reason)]) if reason == "expired" => {
                *reason = "deleted".into()
            }
            (Self::MisnameDiscards, [(_, reason)]) if reason == "deleted" => {
                *reason = "expired".into()
            }
            _ => {}
        }
    }

    /// Keeps the length where it can, so that the first thing to go wrong is not byte credit.
    fn spoil_records(self, bytes: &[u8]) -> Vec<u8> {
        let mut reader = Reader::new(bytes);
        let mut records: Vec<_> = std::iter::from_fn(|| Record::read(&mut reader).ok()).collect();
        if let (Self::SwapMessages, [.., first, second]) = (self, &mut records[..])
            && matches!((&first, &second), (Record::Message { .. }, Record::Message { .. }))
        {
            std::mem::swap(first, second);
        }
        if let (Self::RepeatMessages, [.., first, second]) = (self, &mut records[..])
            && matches!((&first, &second), (Record::Message { .. }, Record::Message { .. }))
        {
            *second = *first;
        }
        let mut out = Vec::new();
        for (index, record) in records.into_iter().enumerate() {
            match (self, record) {
                (Self::LoseMessages, Record::Message { .. }) if index == 20 => continue,
                (Self::HideLastValues, Record::LastValue) => continue,
                (Self::HideGaps, Record::Gap { .. }) => Record::Gap { messages: 0 },
                (Self::InflateGaps, Record::Gap { messages }) => {
                    Record::Gap { messages: messages + 1 }
                }
                (Self::HideRedeliveries, Record::Redelivery { .. }) => {
                    Record::Redelivery { count: 1 }
                }
                (Self::InflateRedeliveries, Record::Redelivery { count }) => {
                    Record::Redelivery { count: count + 10 }
                }
                _ => record,
            }
            .write(&mut out);
        }
        out
    }
}

/// What `run` panics with, if it does.
pub fn complaint_of<T>(run: impl FnOnce() -> T) -> Option<String> {
    let panic = catch_unwind(AssertUnwindSafe(run)).err()?;
    let text = panic.downcast_ref::<&str>().map(ToString::to_string);
    text.or_else(|| panic.downcast_ref::<String>().cloned())
}

/// Some early seed must fail with `complaint`. Others may stumble over a side effect first.
fn assert_caught(fault: Fault, queue_share: u32, complaint: &str) {
    let mut complaints = (0..16).filter_map(|seed| {
        let mut scenario = Scenario::new(seed);
        scenario.config.max_subscriber_backlog = 64 << 10;
        let scenario = Scenario {
            fault: Some(fault),
            queue_share,
            shards: 2,
            clients: 3,
            usual_body_bytes: 8000,
            ..scenario
        };
        complaint_of(|| World::run(scenario))
    });
    let is_caught = complaints.any(|text| text.contains(complaint));
    assert!(is_caught, "no run with {fault:?} says: {complaint}");
}

#[test]
fn the_checks_catch_a_broken_topic() {
    assert_caught(Fault::LoseMessages, 0, "a subscriber never got");
    assert_caught(Fault::SwapMessages, 0, "a subscriber never got");
    assert_caught(Fault::HideGaps, 0, "has no gap");
    assert_caught(Fault::InflateGaps, 0, "gaps count more than was lost");
}

#[test]
fn the_checks_catch_a_broken_queue() {
    assert_caught(Fault::SwapMessages, 100, "a consumer got");
    assert_caught(Fault::HideRedeliveries, 100, "came twice");
    assert_caught(Fault::InflateRedeliveries, 100, "skipped delivery");
    assert_caught(Fault::IgnoreAcks, 100, "has stalled");
    assert_caught(Fault::WidenAcks, 100, " lost ");
}

#[test]
fn the_checks_catch_broken_flow_control() {
    assert_caught(Fault::Oversleep, 50, "sleeps with work left");
    assert_caught(Fault::HideRefusals, 50, "a confirmation overtook a refusal");
    assert_caught(Fault::HideResumes, 0, "a producer stays paused");
    assert_caught(Fault::InflateCredit, 50, "exceeds the message credit");
}
