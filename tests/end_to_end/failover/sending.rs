//! What becomes of messages that are under way when the broker is lost.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use ringcast::{DeliveryMode, Error, ErrorCode};
use rustix::process::Signal;

use super::rig::*;
use crate::support::*;

#[test]
fn under_load_every_message_is_stored_once_and_in_order() {
    const MOST_AHEAD: u64 = 5000;
    let mut pair = Pair::of(Setup::new().with_stores());
    let queues = [queue("safe.a"), queue("safe.b"), queue("custom.c")];
    let mut producer = pair.connect().producer(DeliveryMode::Persistent).unwrap();
    let (sent, limit, is_done) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0.. {
                let may_send = || number < limit.load(Ordering::SeqCst);
                wait_until("there is more", || may_send() || is_done.load(Ordering::SeqCst));
                if !may_send() {
                    break;
                }
                let bytes = if number % 1000 == 999 { 200_000 } else { 200 };
                producer.feed(&queues[number as usize % 3], &numbered(number, bytes)).unwrap();
                sent.store(number + 1, Ordering::SeqCst);
            }
            producer.sync().unwrap();
        });
        for signal in [Signal::KILL, Signal::KILL, Signal::TERM, Signal::KILL] {
            let start = limit.fetch_add(MOST_AHEAD, Ordering::SeqCst);
            wait_until("the load runs", || sent.load(Ordering::SeqCst) > start + 1000);
            pair.fail_over_by(signal);
        }
        is_done.store(true, Ordering::SeqCst);
    });
    for (first, queue) in (0..).zip(&queues) {
        let consumer = pair.connect().subscribe(from_queue(queue.name()).prefetch(1000)).unwrap();
        drain(consumer, (first..4 * MOST_AHEAD).step_by(3));
    }
}

#[test]
fn a_message_whose_confirmation_was_lost_is_not_delivered_again() {
    let broker = Setup::new().start();
    let (proxy, orders) = (Proxy::to(&broker), queue("orders"));
    let mut consumer = broker.subscribe(from_queue("orders"));
    let mut producer = proxy.connect().producer(DeliveryMode::Persistent).unwrap();
    producer.send(&orders, &numbered(0, 0)).unwrap();
    proxy.lose_replies();
    for (number, bytes) in [(1, 0), (2, 300_000), (3, 0)] {
        producer.feed(&orders, &numbered(number, bytes)).unwrap();
    }
    producer.flush().unwrap();
    expect(&mut consumer, 0..4);
    proxy.cut();
    producer.send(&orders, &numbered(4, 0)).unwrap();
    drain(consumer, [4]);
    assert_eq!(broker.count("messages_duplicate"), 3);
}

#[test]
fn messages_that_never_arrived_are_sent_again_even_after_their_producer_is_dropped() {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    let connection = proxy.connect();
    let mut producer = connection.producer(DeliveryMode::Persistent).unwrap();
    // More names than one frame takes, which the next connection must be told again.
    let name = |number| topic(&format!("{}.{number}", "long".repeat(25)));
    for number in 0..400 {
        producer.feed(&name(number), &numbered(0, 0)).unwrap();
    }
    producer.sync().unwrap();
    let mut subscriber = broker.subscribe(from_topic(name(399).name()));
    proxy.lose_requests();
    producer.feed(&name(399), &numbered(7, 0)).unwrap();
    producer.feed(&queue("orders"), &numbered(8, 200_000)).unwrap();
    drop(producer);
    proxy.cut();
    expect(&mut subscriber, [7]);
    drain(broker.subscribe(from_queue("orders")), [8]);
    connection.close().unwrap();
}

#[test]
fn an_unconfirmed_non_persistent_message_is_reported_and_not_sent_again() {
    let broker = Setup::new().confirming().start();
    let (proxy, orders) = (Proxy::to(&broker), queue("orders"));
    let mut producer = proxy.connect().producer(DeliveryMode::NonPersistent).unwrap();
    producer.send(&orders, &numbered(0, 0)).unwrap();
    proxy.lose_requests();
    producer.feed(&orders, &numbered(1, 0)).unwrap();
    producer.flush().unwrap();
    proxy.await_loss();
    proxy.cut();
    let Err(Error::SendRefused { sequences, refusal, .. }) = producer.sync() else { panic!() };
    assert_eq!((sequences, refusal.code()), (1..2, ErrorCode::CONNECTION_LOST));
    producer.send(&orders, &numbered(2, 0)).unwrap();
    drain(broker.subscribe(from_queue("orders")), [0, 2]);
}

#[test]
fn a_refusal_is_reported_once_although_its_message_was_sent_twice() {
    let broker = Setup::new().queues("orders").start();
    let proxy = Proxy::to(&broker);
    let mut producer = proxy.connect().producer(DeliveryMode::Persistent).unwrap();
    proxy.lose_replies();
    producer.feed(&queue("unknown"), &numbered(0, 0)).unwrap();
    producer.flush().unwrap();
    proxy.await_loss();
    proxy.cut();
    assert_eq!(code_of(producer.sync()), ErrorCode::NO_SUCH_DESTINATION);
    producer.send(&queue("orders"), &numbered(1, 0)).unwrap();
}
