//! A subscriber gets each matching message that was published after SUBSCRIBED once, in order for
//! each producer and topic. It may miss only RELIABLE ones, and is told how many before it gets a
//! later one.

use std::collections::{BTreeMap, VecDeque};

use ringcast::{DeliveryMode, DestinationKind};

use super::{Consumer, Ledger, Message};

/// The messages of one producer to one topic that a subscriber has yet to get past.
#[derive(Default)]
struct Stream<'a> {
    ahead: VecDeque<&'a Message>,
    has_begun: bool,
}

/// How many RELIABLE messages a subscriber's gaps must, and may, stand for.
#[derive(Default)]
struct Missed {
    at_least: u64,
    at_most: u64,
}

impl Missed {
    fn add(&mut self, message: &Message, is_owed: bool) {
        let is_owed = is_owed && message.must_arrive();
        if message.draft.mode == DeliveryMode::Reliable {
            self.at_least += u64::from(is_owed);
            self.at_most += 1;
        } else {
            assert!(!is_owed, "a subscriber never got {}", message.id);
        }
    }
}

impl Ledger {
    pub(super) fn audit_topics(&self) {
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        for message in self.messages().filter(|message| message.may_arrive()) {
            if message.draft.destination.kind() == DestinationKind::Topic {
                by_topic.entry(message.draft.destination.name()).or_default().push(message);
            }
        }
        for subscriber in self.consumers.iter().filter(|it| it.kind == DestinationKind::Topic) {
            let topics = by_topic.iter().filter(|(name, _)| subscriber.pattern.matches(name));
            self.audit_subscriber(subscriber, topics.flat_map(|(_, messages)| messages).copied());
        }
    }

    fn audit_subscriber<'a>(
        &'a self,
        subscriber: &Consumer,
        matching: impl Iterator<Item = &'a Message>,
    ) {
        let key = |message: &'a Message| (message.id.producer(), message.draft.destination.name());
        let is_owed = |message: &Message, stream: &Stream| {
            stream.has_begun || message.sent_at > subscriber.subscribed_at
        };
        let mut streams = BTreeMap::<_, Stream>::new();
        for message in matching {
            if message.handled_at > subscriber.asked_at && message.sent_at < subscriber.gone_at {
                streams.entry(key(message)).or_default().ahead.push_back(message);
            }
        }

        let mut missed = Missed::default();
        for delivery in &subscriber.deliveries {
            let id = delivery.id;
            let stream = streams.entry(key(self.message(id))).or_default();
            let Ok(position) = stream.ahead.binary_search_by_key(&id, |message| message.id) else {
                panic!("a subscriber got {id} twice, out of order, or from before its time");
            };
            for message in stream.ahead.range(..position) {
                missed.add(message, is_owed(message, stream));
            }
            stream.ahead.drain(..=position);
            stream.has_begun = true;
            assert!(delivery.missed >= missed.at_least, "a loss before {id} has no gap");
            assert_eq!(delivery.count, 1, "a subscriber got {id} as a redelivery");
        }
        for stream in streams.values() {
            for message in &stream.ahead {
                missed.add(message, subscriber.has_everything && is_owed(message, stream));
            }
        }
        assert!(subscriber.missed >= missed.at_least, "a loss at the end has no gap");
        assert!(subscriber.missed <= missed.at_most, "gaps count more than was lost");
    }
}
