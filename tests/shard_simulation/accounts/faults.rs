//! Each planted fault must be caught, and by the check that is meant for it.

use ringcast::message::header::Header;

use super::places::Place;
use super::run::Plan;
use crate::faults::{Fault, complaint_of};

/// Some early seed must fail with `complaint`. Others may stumble over a side effect first.
fn assert_caught(fault: Fault, place: &str, complaint: &str) {
    let mut complaints = (0..32).filter_map(|seed| {
        let mut plan = Plan { places: vec![Place::named(place)], ..Plan::new(seed) };
        (plan.scenario.fault, plan.scenario.usual_body_bytes) = (Some(fault), 1000);
        plan.scenario.config.max_msg_memory = 32 << 10;
        complaint_of(|| plan.run())
    });
    let is_caught = complaints.any(|text| text.contains(complaint));
    assert!(is_caught, "no run with {fault:?} says: {complaint}");
}

#[test]
fn the_checks_catch_wrong_deliveries() {
    assert_caught(Fault::RepeatMessages, "plain", "came twice");
    assert_caught(Fault::HideRedeliveries, "plain", "came twice");
    assert_caught(Fault::SwapMessages, "live", "live gave ID");
    assert_caught(Fault::IgnoreSelectors, "kept", "does not pick it");
    assert_caught(Fault::Ignore(Header::DeliveryTime), "plain", "before its time");
    assert_caught(Fault::Ignore(Header::Expiration), "plain", "after its expiry");
    assert_caught(Fault::Ignore(Header::Priority), "plain", "order of priority");
    assert_caught(Fault::HideLastValues, "prices", "snapshot");
    assert_caught(Fault::HideGaps, "live_few", "the gaps of");
}

#[test]
fn the_checks_catch_wrong_books() {
    assert_caught(Fault::WidenAcks, "plain", "messages_acknowledged is wrong");
    assert_caught(Fault::Ignore(Header::ProviderProperties), "plain", "for no reason");
    assert_caught(Fault::Undercount("messages_discarded"), "fresh", "do not balance");
    assert_caught(Fault::Overcount("messages_abandoned"), "plain", "do not balance");
    assert_caught(Fault::MisnameDiscards, "brief", "under a wrong reason");
    assert_caught(Fault::Undercount("messages_refused"), "mixed_strict", "refusal is not counted");
    assert_caught(Fault::Undercount("messages_preserved"), "brief", "messages_preserved is wrong");
    assert_caught(Fault::Undercount("queue_messages"), "plain", "the depth of");
}

#[test]
fn the_checks_catch_a_run_that_does_not_come_to_rest() {
    assert_caught(Fault::HideResumes, "paced", "a producer stays paused");
    assert_caught(Fault::Overcount("message_memory_bytes"), "plain", "not given back");
}
