//! Every message that a queue accepts is consumed once. Each delivery that was read, or whose
//! consumer vanished, raises the count of the next; one that returns unread does not.

use std::collections::BTreeMap;

use ringcast::{DestinationKind, MessageId};

use super::{Consumer, Delivery, Ledger};
use crate::scenario::{EXCLUSIVE_QUEUE, QUEUES};

/// What became of a delivery. Each is a pair of "surely" and "perhaps".
struct Outcome {
    count: u32,
    is_counted: bool,
    may_be_counted: bool,
    is_consumed: bool,
    may_be_consumed: bool,
}

impl Outcome {
    fn new(consumer: &Consumer, tag: usize, delivery: &Delivery) -> Self {
        let is_counted = consumer.read.is_none_or(|read| tag < read);
        let may_be_counted = is_counted || !consumer.was_heard_out;
        let (is_consumed, may_be_consumed) = if consumer.no_acknowledge {
            (is_counted, may_be_counted)
        } else {
            (delivery.is_acknowledged && consumer.was_heard_out, delivery.is_acknowledged)
        };
        Self { count: delivery.count, is_counted, may_be_counted, is_consumed, may_be_consumed }
    }
}

impl Ledger {
    pub(super) fn audit_queues(&self) {
        for queue in QUEUES {
            let consumers: Vec<_> = self.consumers_of(queue).collect();
            self.audit_outcomes(queue, &consumers);
            for consumer in &consumers {
                self.audit_order(consumer, &consumers);
                if queue == EXCLUSIVE_QUEUE {
                    audit_exclusivity(consumer, &consumers);
                }
            }
        }
    }

    fn audit_outcomes(&self, queue: &str, consumers: &[&Consumer]) {
        let mut histories = BTreeMap::<MessageId, Vec<Outcome>>::new();
        // No client sees what was on its way when it vanished, but its credit bounds that.
        let (mut unseen_returns, mut unseen_losses) = (0, 0);
        for consumer in consumers {
            for (tag, delivery) in consumer.deliveries.iter().enumerate() {
                let outcome = Outcome::new(consumer, tag, delivery);
                histories.entry(delivery.id).or_default().push(outcome);
            }
            if consumer.read.is_none() || !consumer.was_heard_out {
                *if consumer.no_acknowledge { &mut unseen_losses } else { &mut unseen_returns } +=
                    consumer.unused_credit;
            }
        }

        for message in self.messages() {
            let (id, destination) = (message.id, &message.draft.destination);
            if (destination.kind(), destination.name()) != (DestinationKind::Queue, queue) {
                continue;
            }
            let history = histories.remove(&id).unwrap_or_default();
            let last = history.iter().map(|outcome| outcome.count).max().unwrap_or(0);
            for count in 1..=last {
                let outcomes = || history.iter().filter(|outcome| outcome.count == count);
                let counted = outcomes().filter(|outcome| outcome.is_counted).count();
                assert!(counted <= 1, "{id} came twice as delivery {count}");
                if count < last {
                    assert!(!outcomes().any(|it| it.is_consumed), "{id} came again, consumed");
                    if !outcomes().any(|outcome| outcome.may_be_counted) {
                        assert!(unseen_returns > 0, "{id} skipped delivery {count}");
                        unseen_returns -= 1;
                    }
                }
            }
            let is_done = history.iter().any(|it| it.count == last && it.may_be_consumed);
            if !is_done && (message.must_arrive() || last > 0) {
                assert!(unseen_losses > 0, "{queue} lost {id}");
                unseen_losses -= 1;
            }
        }
    }

    /// A message comes after a later one of its producer only if another consumer gave it back.
    /// On an exclusive queue, that consumer had gone before this one got anything.
    fn audit_order(&self, consumer: &Consumer, consumers: &[&Consumer]) {
        let is_shared = consumer.pattern.as_str() != EXCLUSIVE_QUEUE;
        let mut newest = BTreeMap::new();
        for delivery in &consumer.deliveries {
            let newest = newest.entry(delivery.id.producer()).or_insert(delivery.id);
            let gave_back = |other: &&Consumer| {
                (other.read.is_some() || delivery.count > 1)
                    && other.leaving_at < delivery.at
                    && other.gone_at > self.message(*newest).sent_at.max(consumer.asked_at)
            };
            let is_in_order =
                delivery.id >= *newest || (is_shared && consumers.iter().any(gave_back));
            assert!(is_in_order, "a consumer got {} after {newest}", delivery.id);
            *newest = delivery.id.max(*newest);
        }
    }
}

fn audit_exclusivity(consumer: &Consumer, consumers: &[&Consumer]) {
    let Some(first) = consumer.deliveries.first() else { return };
    let mut seniors = consumers.iter().filter(|other| other.subscribed_at < consumer.asked_at);
    assert!(seniors.all(|senior| senior.leaving_at < first.at), "{} passed a senior", first.id);
}
