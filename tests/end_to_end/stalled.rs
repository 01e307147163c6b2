//! Subscribers of every kind that take nothing for a while, so that a backlog forms at the broker.

use ringcast::DeliveryMode::Persistent;
use ringcast::wire::CONSUMER_WINDOW_BYTES;
use ringcast::{Acknowledge, Connection, Consumer, Delivery, Event, Subscription};
use rustix::process::Signal;

use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Acknowledging,
    Unacknowledging,
    Shared,
    /// It is offline.
    Durable,
    /// As `Durable`, and the broker restarts before it returns.
    Restarted,
}

pub const LIVE: &[Kind] = &[Kind::Acknowledging, Kind::Unacknowledging];
pub const ALL: &[Kind] =
    &[Kind::Acknowledging, Kind::Unacknowledging, Kind::Shared, Kind::Durable, Kind::Restarted];

/// A broker, and a subscriber to `t.>` that has no credit left.
pub struct Stalled {
    pub broker: Broker,
    pub kind: Kind,
    setup: Setup,
    subscription: Subscription,
    consumer: Option<Consumer>,
}

pub fn on_one_and_two_cores(setup: Setup) -> impl Iterator<Item = Setup> {
    [1, 2].into_iter().map(move |cores| {
        println!("--- {cores} cores");
        setup.clone().set("cores", cores)
    })
}

/// Each of these `kinds`, on one core and on two.
pub fn stalled(setup: Setup, kinds: &[Kind], selector: &str) -> impl Iterator<Item = Stalled> {
    on_one_and_two_cores(setup).flat_map(move |setup| {
        kinds.iter().map(move |&kind| Stalled::new(setup.clone(), kind, selector))
    })
}

/// Returns once the broker has the consumer's first credit too.
pub fn subscribe_ready(connection: &Connection, subscription: Subscription) -> Consumer {
    let consumer = connection.subscribe(subscription).unwrap();
    connection.statistics().unwrap();
    consumer
}

/// The next messages, and how many the gaps before and among them counted.
#[track_caller]
pub fn take(consumer: &mut Consumer, messages: usize) -> (Vec<Delivery<'static>>, u64) {
    let (mut deliveries, mut missed) = (Vec::new(), 0);
    while deliveries.len() < messages {
        match next_event(consumer) {
            Event::Message(delivery) => deliveries.push(delivery),
            Event::Gap(gap) => missed += gap.messages(),
            other => panic!("{other:?}"),
        }
    }
    (deliveries, missed)
}

impl Stalled {
    fn new(setup: Setup, kind: Kind, selector: &str) -> Self {
        println!("--- {kind:?}");
        let (broker, all) = (setup.start(), from_topic("t.>").selector(selector).prefetch(1));
        let subscription = match kind {
            Kind::Acknowledging => all.acknowledge(Acknowledge::Auto),
            Kind::Unacknowledging => all,
            Kind::Shared => all.shared("stalled"),
            Kind::Durable | Kind::Restarted => all.durable("stalled"),
        };
        let connection = broker.connect_as("stalled");
        let mut consumer = Some(subscribe_ready(&connection, subscription.clone()));
        if matches!(kind, Kind::Durable | Kind::Restarted) {
            consumer.take().unwrap().close().unwrap();
            connection.close().unwrap();
        } else {
            let bytes = if kind == Kind::Unacknowledging { CONSUMER_WINDOW_BYTES } else { 0 };
            publish_sized(&connection, Persistent, &topic("t.plug"), 0..1, bytes as usize + 1);
            broker.await_count("messages_delivered", 1);
        }
        Self { broker, kind, setup, subscription, consumer }
    }

    pub fn is_live(&self) -> bool {
        LIVE.contains(&self.kind)
    }

    /// Restarts the broker, if that is this kind's lot.
    pub fn interrupt(self) -> Self {
        match self.kind {
            Kind::Restarted => {
                Self { broker: self.broker.restart(Signal::TERM, &self.setup), ..self }
            }
            _ => self,
        }
    }

    /// The consumer, with the backlog next.
    pub fn resume(&mut self) -> Consumer {
        let Some(mut consumer) = self.consumer.take() else {
            let connection = self.broker.connect_as("stalled");
            return connection.subscribe(self.subscription.clone()).unwrap();
        };
        assert_eq!(next(&mut consumer).destination().name(), "t.plug");
        consumer
    }
}
