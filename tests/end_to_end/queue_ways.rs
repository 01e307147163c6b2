//! The ways in which a queue can come to hold a backlog, for tests that must hold in each.

use std::ops::Range;
use std::time::Duration;

use ringcast::DeliveryMode::{self, NonPersistent, Persistent};
use ringcast::{Delivery, Event, Message, Producer, Subscription};
use rustix::process::Signal;

use crate::support::*;

/// This many deep messages are more than a queue reads ahead.
pub const BACKLOG: u64 = 120;
const DEEP_BYTES: usize = 25_000;
pub const HOUR: Duration = Duration::from_secs(3600);
pub const MOMENT: Duration = Duration::from_millis(1);
pub const UNDELIVERED: &str = "$sys.undelivered";

#[derive(Debug, Clone, Copy)]
pub struct Way {
    pub mode: DeliveryMode,
    pub bytes: usize,
    memory: &'static str,
    cores: usize,
    stop: Option<Signal>,
}

/// In memory, swapped, stored, and stored across each kind of stop.
pub fn ways() -> impl Iterator<Item = Way> {
    let way = |mode, bytes, memory, cores, stop| Way { mode, bytes, memory, cores, stop };
    let all = [
        way(NonPersistent, 100, "256MB", 1, None),
        way(NonPersistent, DEEP_BYTES, "1MB", 2, None),
        way(Persistent, 100, "256MB", 2, None),
        way(Persistent, DEEP_BYTES, "256MB", 1, Some(Signal::TERM)),
        way(Persistent, DEEP_BYTES, "1MB", 2, Some(Signal::KILL)),
    ];
    all.into_iter().inspect(|way| println!("--- {way:?}"))
}

impl Way {
    pub fn setup(self, queues: &str) -> Setup {
        let setup = Setup::new().confirming().queues(queues).set("cores", self.cores);
        setup.set("max_msg_memory", self.memory)
    }

    /// Restarts the broker, if this way does.
    #[track_caller]
    pub fn interrupt(self, broker: Broker, setup: &Setup) -> Broker {
        match self.stop {
            Some(signal) => broker.restart(signal, setup),
            None => broker,
        }
    }

    /// A numbered message, whose property `n` is its number too.
    pub fn message(self, number: u64) -> Message<'static> {
        numbered(number, self.bytes).with_property("n", number as i64).unwrap()
    }

    #[track_caller]
    pub fn send(self, broker: &Broker, name: &str, numbers: Range<u64>) {
        self.send_with(broker, name, numbers, |_, _| ());
    }

    /// `prepare` sets the producer's terms for each message.
    #[track_caller]
    pub fn send_with(
        self,
        broker: &Broker,
        name: &str,
        numbers: Range<u64>,
        mut prepare: impl FnMut(&mut Producer, u64),
    ) {
        let mut producer = broker.connect().producer(self.mode).unwrap();
        for number in numbers {
            prepare(&mut producer, number);
            producer.feed(&queue(name), &self.message(number)).unwrap();
        }
        producer.sync().unwrap();
    }
}

#[track_caller]
pub fn browse(broker: &Broker, name: &str, selector: &str) -> Vec<Delivery<'static>> {
    let mut browser = broker.subscribe(Subscription::browse(name).unwrap().selector(selector));
    let mut seen = Vec::new();
    loop {
        match next_event(&mut browser) {
            Event::Message(delivery) => seen.push(delivery),
            Event::BrowseEnd => return seen,
            other => panic!("a browser got {other:?}"),
        }
    }
}

/// A browse of the queue shows just these messages.
#[track_caller]
pub fn expect_listed(
    broker: &Broker,
    name: &str,
    selector: &str,
    numbers: impl IntoIterator<Item = u64>,
) {
    let seen: Vec<_> = browse(broker, name, selector).iter().map(|it| number_of(it)).collect();
    assert_eq!(seen, Vec::from_iter(numbers), "{name} {selector}");
}

#[track_caller]
pub fn await_preserved(broker: &Broker, messages: u64) {
    let count = || broker.count(&format!("queue_messages {UNDELIVERED}"));
    wait_until("the messages have been preserved", || count() == messages);
}
