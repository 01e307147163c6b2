//! Subscribers that read slowly or not at all, and what that does to publishers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::wire::{BrokerFrame, ClientFrame, Subscribe};
use ringcast::{Acknowledge, Consumer, DestinationKind, ErrorCode};

use crate::support::*;

const BACKLOG_BYTES: u64 = 256 * 1024;
const BODY_BYTES: usize = 8000;
/// Several times the backlog, the publisher's window and the subscriber's credit together.
const MESSAGES: u64 = 2000;

fn start(setup: Setup) -> Broker {
    setup.set("max_subscriber_backlog", BACKLOG_BYTES).start()
}

/// Reads at most 50 messages a second while `is_slow` holds, and then the rest at once.
fn read_slowly(consumer: &mut Consumer, mut is_slow: impl FnMut() -> bool) {
    for number in 0..MESSAGES {
        expect(consumer, [number]);
        if is_slow() {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn a_stopped_subscriber_misses_a_counted_part_of_a_reliable_feed_and_holds_nobody() {
    for setup in layouts() {
        let broker = start(setup);
        let mut stopped = broker.subscribe(from_topic("feed"));
        publish_sized(&broker.connect(), Reliable, &topic("feed"), 0..MESSAGES, BODY_BYTES);
        assert_eq!(broker.count("producers_paused"), 0);
        assert!(broker.count("consumer_backlog_bytes") < BACKLOG_BYTES + 2 * BODY_BYTES as u64);
        let missed = expect_with_gaps(&mut stopped, MESSAGES);
        assert!(missed > MESSAGES / 2, "{missed}");
        assert_eq!(broker.count("messages_missed"), missed);
        publish(&broker.connect(), &topic("feed"), 0..10);
        expect(&mut stopped, 0..10);
    }
}

#[test]
fn a_subscriber_that_leaves_its_socket_unread_does_not_grow_the_broker() {
    for setup in drivers() {
        let broker = start(setup);
        let mut stopped = RawClient::greeted(&broker);
        stopped.send(ClientFrame::Subscribe(Subscribe {
            request: 1,
            consumer: 1,
            no_acknowledge: true,
            accepts_multicast: false,
            prefetch: 0,
            ..Subscribe::new(DestinationKind::Topic, "feed")
        }));
        assert!(matches!(stopped.read(), BrokerFrame::Subscribed { .. }));
        stopped.send(ClientFrame::Credit { consumer: 1, messages: 0, bytes: u32::MAX });
        let (publisher, before) = (broker.connect(), broker.peak_memory_bytes());
        publish_sized(&publisher, Reliable, &topic("feed"), 0..3000, 50_000);
        assert_eq!(broker.count("producers_paused"), 0);
        assert!(broker.count("messages_missed") > 2000);
        let growth = broker.peak_memory_bytes() - before;
        assert!(growth < 32 << 20, "150 MB of messages grew the broker by {growth} bytes");
    }
}

#[test]
fn a_slow_subscriber_holds_a_non_persistent_publisher_back_and_misses_nothing() {
    for setup in drivers() {
        let broker = start(setup);
        let mut slow = broker.subscribe(from_topic("feed"));
        let connection = broker.connect();
        let publisher = thread::spawn(move || {
            publish_sized(&connection, NonPersistent, &topic("feed"), 0..MESSAGES, BODY_BYTES);
        });
        // Slow for longer than the broker bears with a subscriber that takes nothing.
        let mut paused_at = None;
        read_slowly(&mut slow, || {
            if paused_at.is_none() && broker.count("producers_paused") > 0 {
                paused_at = Some(Instant::now());
            }
            let is_slow = paused_at.is_none_or(|at| at.elapsed() < Duration::from_millis(1500));
            assert!(!is_slow || !publisher.is_finished(), "the publisher is not held back");
            is_slow
        });
        publisher.join().unwrap();
        assert_eq!(broker.count("disconnects slow_consumer"), 0);
    }
}

#[test]
fn a_subscriber_that_stops_under_a_non_persistent_feed_is_disconnected_and_told() {
    for setup in drivers() {
        let broker = start(setup);
        let [mut stopped, mut keen] = [(); 2].map(|()| broker.subscribe(from_topic("feed")));
        thread::scope(|scope| {
            scope.spawn(|| expect(&mut keen, 0..MESSAGES));
            let publisher = broker.connect();
            publish_sized(&publisher, NonPersistent, &topic("feed"), 0..MESSAGES, BODY_BYTES);
        });
        assert_eq!(broker.count("disconnects slow_consumer"), 1);
        let mut numbers = 0..;
        let error = loop {
            match stopped.receive(PATIENCE).map(|event| event.unwrap().into_delivery().unwrap()) {
                Ok(delivery) => assert_eq!(Some(number_of(&delivery)), numbers.next()),
                Err(error) => break error,
            }
        };
        assert_eq!(error.code(), Some(ErrorCode::SLOW_CONSUMER));
    }
}

#[test]
fn a_paused_destination_blocks_neither_other_producers_nor_acks_on_its_connection() {
    for setup in layouts() {
        let broker = start(setup.confirming());
        let (connection, is_slow) = (broker.connect(), AtomicBool::new(true));
        let mut slow = connection.subscribe(from_topic("feed")).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| read_slowly(&mut slow, || is_slow.load(Ordering::Relaxed)));
            let held = scope.spawn(|| {
                publish_sized(&connection, NonPersistent, &topic("feed"), 0..MESSAGES, BODY_BYTES);
            });
            wait_until("the producer is paused", || broker.count("producers_paused") > 0);

            // More than the window that the two producers share.
            publish_sized(&connection, NonPersistent, &queue("work"), 0..200, BODY_BYTES);
            let explicit = from_queue("work").acknowledge(Acknowledge::Explicit).prefetch(50);
            let mut consumer = connection.subscribe(explicit).unwrap();
            for _ in 0..200 {
                let tag = next(&mut consumer).tag();
                consumer.acknowledge([tag]).unwrap();
            }
            broker.await_count("messages_acknowledged", 200);
            assert!(!held.is_finished());
            is_slow.store(false, Ordering::Relaxed);
        });
    }
}
