//! What the clients sent and saw, and the judgement of it. It knows only what crossed the wire, so
//! where a connection was lost it allows either outcome, and nowhere else.
//!
//! This file keeps the records and checks what producers are told. `topics` and `queues` audit the
//! deliveries.

mod queues;
mod topics;

use std::ops::Range;
use std::sync::LazyLock;

use ringcast::destination::Pattern;
use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::wire::record::MAX_WHOLE_BYTES;
use ringcast::{BodyKind, DeliveryMode, Destination, DestinationKind, ErrorCode, MessageId};

use crate::scenario::{Scenario, UNLISTED};

/// Orders what clients do and see, across all connections.
pub type Moment = u64;
pub const NOT_YET: Moment = Moment::MAX;

/// Every body is a stretch of this.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut block = [0; 4099];
    fastrand::Rng::with_seed(0).fill(&mut block);
    block.repeat(512)
});

/// A message that a producer means to send.
pub struct Draft {
    pub destination: Destination,
    pub mode: DeliveryMode,
    pub body_bytes: usize,
}

impl Draft {
    fn envelope(&self, id: MessageId) -> Envelope<'static> {
        let start = (id.producer() * 61 + id.sequence()) as usize % 4099;
        Envelope {
            stamp: Stamp { mode: self.mode, id: Some(id), timestamp_ms: None },
            body_kind: BodyKind::Bytes,
            headers: &[],
            body: &NOISE[start..start + self.body_bytes],
        }
    }
}

struct Message {
    id: MessageId,
    draft: Draft,
    sent_at: Moment,
    /// When its producer learned that the broker had read it.
    handled_at: Moment,
    /// Whether a refusal would be reported.
    has_receipt: bool,
    /// The reasons for which it must be refused, and whether a shortage could refuse it too.
    faults: Vec<ErrorCode>,
    needs_scarce_memory: bool,
    was_refused: bool,
}

impl Message {
    fn may_arrive(&self) -> bool {
        self.faults.is_empty() && !self.was_refused
    }

    fn must_arrive(&self) -> bool {
        self.may_arrive()
            && self.handled_at != NOT_YET
            && (self.has_receipt || !self.needs_scarce_memory)
    }
}

#[derive(Default)]
struct Producer {
    messages: Vec<Message>,
    confirmed: usize,
}

/// A subscriber or a queue's consumer.
pub struct Consumer {
    pub kind: DestinationKind,
    pub pattern: Pattern,
    pub no_acknowledge: bool,
    asked_at: Moment,
    pub subscribed_at: Moment,
    /// The earliest that the broker could have ended it, and when it was known to have.
    pub leaving_at: Moment,
    pub gone_at: Moment,
    /// By tag.
    pub deliveries: Vec<Delivery>,
    /// The sum of the gaps reported.
    pub missed: u64,
    /// Whether it stayed, and kept reading, until all was quiet.
    pub has_everything: bool,
    /// What its UNSUBSCRIBE said that it had read.
    pub read: Option<usize>,
    /// Whether the broker is known to have read all of its frames.
    pub was_heard_out: bool,
    /// The deliveries that may have been on their way when it went.
    pub unused_credit: u64,
}

pub struct Delivery {
    id: MessageId,
    at: Moment,
    count: u32,
    /// The sum of the gaps reported before it.
    missed: u64,
    pub is_acknowledged: bool,
}

pub struct Ledger {
    clock: Moment,
    producers: Vec<Producer>,
    consumers: Vec<Consumer>,
    max_body_bytes: usize,
    is_short_of_memory: bool,
}

impl Ledger {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            clock: 0,
            producers: Vec::new(),
            consumers: Vec::new(),
            max_body_bytes: scenario.config.max_client_msg_size,
            is_short_of_memory: scenario.is_short_of_memory(),
        }
    }

    pub fn moment(&mut self) -> Moment {
        self.clock += 1;
        self.clock
    }

    pub fn add_producer(&mut self) -> usize {
        self.producers.push(Producer::default());
        self.producers.len() - 1
    }

    /// Records the producer's next message, and returns it encoded.
    pub fn send(&mut self, producer: usize, draft: Draft, wants_confirmation: bool) -> Vec<u8> {
        let id = MessageId::new(producer as u64, self.producers[producer].messages.len() as u64);
        let bytes = draft.envelope(id).to_vec();
        let faults = [
            (draft.destination.name() == UNLISTED, ErrorCode::NO_SUCH_DESTINATION),
            (draft.body_bytes > self.max_body_bytes, ErrorCode::MESSAGE_TOO_LARGE),
        ];
        let is_held =
            draft.destination.kind() == DestinationKind::Queue || bytes.len() > MAX_WHOLE_BYTES;
        let message = Message {
            id,
            sent_at: self.moment(),
            handled_at: NOT_YET,
            has_receipt: match draft.mode {
                DeliveryMode::Persistent => true,
                DeliveryMode::NonPersistent => wants_confirmation,
                _ => false,
            },
            faults: faults.into_iter().filter(|fault| fault.0).map(|fault| fault.1).collect(),
            needs_scarce_memory: self.is_short_of_memory && is_held,
            was_refused: false,
            draft,
        };
        self.producers[producer].messages.push(message);
        bytes
    }

    pub fn refuse(&mut self, producer: usize, sequences: Range<u64>, code: ErrorCode) {
        let Producer { messages, confirmed } = &mut self.producers[producer];
        assert!(sequences.start as usize >= *confirmed, "a confirmation overtook a refusal");
        for message in &mut messages[sequences.start as usize..sequences.end as usize] {
            let is_due = message.faults.contains(&code)
                || (code == ErrorCode::OUT_OF_MEMORY && message.needs_scarce_memory);
            assert!(is_due && message.has_receipt, "{} is wrongly refused: {code}", message.id);
            assert!(!message.was_refused, "{} is refused twice", message.id);
            message.was_refused = true;
        }
    }

    pub fn confirm(&mut self, producer: usize, next_sequence: u64) {
        let now = self.moment();
        let Producer { messages, confirmed } = &mut self.producers[producer];
        for message in &mut messages[*confirmed..next_sequence as usize] {
            let is_owed = message.has_receipt && !message.faults.is_empty();
            assert!(message.was_refused || !is_owed, "a confirmation overtook a refusal");
            message.handled_at = now;
        }
        *confirmed = next_sequence as usize;
    }

    pub fn is_confirmed(&self, producer: usize) -> bool {
        self.producers[producer].confirmed == self.producers[producer].messages.len()
    }

    pub fn add_consumer(
        &mut self,
        kind: DestinationKind,
        name: &str,
        no_acknowledge: bool,
    ) -> usize {
        let consumer = Consumer {
            kind,
            pattern: Pattern::new(name).unwrap(),
            no_acknowledge,
            asked_at: self.moment(),
            subscribed_at: NOT_YET,
            leaving_at: NOT_YET,
            gone_at: NOT_YET,
            deliveries: Vec::new(),
            missed: 0,
            has_everything: false,
            read: None,
            was_heard_out: false,
            unused_credit: 0,
        };
        self.consumers.push(consumer);
        self.consumers.len() - 1
    }

    pub fn consumer(&mut self, consumer: usize) -> &mut Consumer {
        &mut self.consumers[consumer]
    }

    /// Whether `queue` has a consumer now.
    pub fn is_consumed(&self, queue: &str) -> bool {
        self.consumers_of(queue).any(|consumer| consumer.leaving_at == NOT_YET)
    }

    pub fn deliver(&mut self, consumer: usize, name: &str, bytes: &[u8], count: u32) {
        let (at, envelope) = (self.moment(), Envelope::read(bytes).unwrap());
        let id = envelope.stamp.id.unwrap();
        let draft = &self.message(id).draft;
        assert!(envelope == draft.envelope(id), "{id} arrived damaged");
        assert_eq!(name, draft.destination.name(), "{id} arrived under another name");
        assert!(self.consumers[consumer].wants(draft), "{id} went to the wrong consumer");
        let Consumer { deliveries, missed, .. } = &mut self.consumers[consumer];
        deliveries.push(Delivery { id, at, count, missed: *missed, is_acknowledged: false });
    }

    /// Judges the whole history. Every queue must have been emptied.
    pub fn audit(&self) {
        for delivery in self.consumers.iter().flat_map(|consumer| &consumer.deliveries) {
            assert!(self.message(delivery.id).may_arrive(), "{} arrived, refused", delivery.id);
        }
        self.audit_topics();
        self.audit_queues();
    }

    fn message(&self, id: MessageId) -> &Message {
        &self.producers[id.producer() as usize].messages[id.sequence() as usize]
    }

    fn messages(&self) -> impl Iterator<Item = &Message> {
        self.producers.iter().flat_map(|producer| &producer.messages)
    }

    fn consumers_of(&self, queue: &str) -> impl Iterator<Item = &Consumer> {
        self.consumers.iter().filter(move |consumer| {
            consumer.kind == DestinationKind::Queue && consumer.pattern.as_str() == queue
        })
    }
}

impl Consumer {
    fn wants(&self, draft: &Draft) -> bool {
        draft.destination.kind() == self.kind && self.pattern.matches(draft.destination.name())
    }
}
