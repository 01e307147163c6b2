//! Queues, on both drivers with 1, 2 and 4 shards.

use std::collections::BTreeSet;
use std::time::Duration;

use ringcast::{Acknowledge, Error};

use crate::support::*;

#[test]
fn messages_wait_for_a_consumer_and_keep_their_order() {
    for setup in layouts() {
        let broker = setup.start();
        publish(&broker.connect(), &queue("work"), 0..1000);
        assert_eq!(broker.count("queue_messages work"), 1000);
        expect(&mut broker.subscribe(from_queue("work").prefetch(100)), 0..1000);
        broker.await_count("messages_acknowledged", 1000);
        broker.await_count("queues", 0);
    }
}

#[test]
fn consumers_with_credit_take_turns() {
    for setup in layouts() {
        let broker = setup.start();
        let consumers = [(); 3].map(|()| {
            let connection = broker.connect();
            let consumer = connection.subscribe(from_queue("work").prefetch(10)).unwrap();
            // The answer shows that every shard has seen what was sent before, so the credit too.
            connection.statistics().unwrap();
            consumer
        });
        publish(&broker.connect(), &queue("work"), 0..30);
        for (first, mut consumer) in (0..).zip(consumers) {
            expect(&mut consumer, (first..30).step_by(3));
        }
    }
}

#[test]
fn a_consumer_holds_no_more_unread_than_its_prefetch() {
    for setup in layouts() {
        let broker = setup.queues(">\nwide prefetch=20").start();
        let connection = broker.connect();
        for (name, asked, held) in [("plain", 0, 5), ("wide", 0, 20), ("asked", 2, 2)] {
            publish(&connection, &queue(name), 0..50);
            let _idle = broker.subscribe(from_queue(name).prefetch(asked));
            broker.await_count(&format!("queue_unacknowledged {name}"), held);
            expect(&mut broker.subscribe(from_queue(name)), held..50);
        }
    }
}

#[test]
fn with_prefetch_none_each_receive_fetches_one_message() {
    for setup in layouts() {
        let broker = setup.queues("work prefetch=none").start();
        let connection = broker.connect();
        let mut first = connection.subscribe(from_queue("work")).unwrap();
        let mut second = broker.subscribe(from_queue("work"));
        // A receive that finds nothing must not leave its request standing.
        assert!(first.receive(Duration::ZERO).unwrap().is_none());
        publish(&connection, &queue("work"), 0..6);
        assert_eq!(broker.count("queue_unacknowledged work"), 0);
        expect(&mut second, 0..2);
        expect(&mut first, 2..3);
        expect(&mut second, 3..6);
    }
}

#[test]
fn an_exclusive_queue_feeds_its_first_consumer_and_then_the_next() {
    for setup in layouts() {
        let broker = setup.queues("work exclusive").start();
        let [mut first, mut second, mut third] =
            [(); 3].map(|()| broker.subscribe(from_queue("work")));
        publish(&broker.connect(), &queue("work"), 0..40);
        expect(&mut first, 0..20);
        first.close().unwrap();
        expect(&mut second, 20..40);
        expect_nothing(&mut third);
    }
}

#[test]
fn each_acknowledge_mode_settles_what_it_says() {
    // Four of six messages are read, and the third is acknowledged by hand.
    let cases: [(Acknowledge, &[(u64, u32)]); 6] = [
        (Acknowledge::Auto, &[(4, 1), (5, 1)]),
        (Acknowledge::DupsOk, &[(4, 1), (5, 1)]),
        (Acknowledge::None, &[(4, 1), (5, 1)]),
        (Acknowledge::Client, &[(3, 2), (4, 1), (5, 1)]),
        (Acknowledge::Explicit, &[(0, 2), (1, 2), (3, 2), (4, 1), (5, 1)]),
        (Acknowledge::ExplicitDupsOk, &[(0, 2), (1, 2), (3, 2), (4, 1), (5, 1)]),
    ];
    for setup in layouts() {
        let broker = setup.start();
        let connection = broker.connect();
        for (mode, left) in cases {
            let name = format!("{mode:?}");
            publish(&connection, &queue(&name), 0..6);
            let mut consumer = broker.subscribe(from_queue(&name).acknowledge(mode));
            let tags = [(); 4].map(|()| next(&mut consumer).tag());
            consumer.acknowledge([tags[2]]).unwrap();
            consumer.close().unwrap();
            assert_eq!(broker.count(&format!("queue_messages {name}")), left.len() as u64);
            let mut successor = broker.subscribe(from_queue(&name));
            assert_eq!(take_counted(&mut successor, left.len()), left, "{mode:?}");
        }
    }
}

#[test]
fn all_that_a_vanished_consumer_held_returns_flagged_and_in_order() {
    for setup in layouts() {
        let broker = setup.start();
        publish(&broker.connect(), &queue("work"), 0..5);
        for count in 1..=2 {
            let (relay, connection) = Relay::connect(&broker);
            let subscription = from_queue("work").acknowledge(Acknowledge::Client).max_messages(3);
            let mut consumer = connection.subscribe(subscription).unwrap();
            assert_eq!(take_counted(&mut consumer, 1), [(0, count)]);
            broker.await_count("queue_unacknowledged work", 3);
            drop(relay);
            broker.await_count("queue_consumers work", 0);
        }
        let returned = take_counted(&mut broker.subscribe(from_queue("work")), 5);
        assert_eq!(returned, [(0, 3), (1, 3), (2, 3), (3, 1), (4, 1)]);
    }
}

#[test]
fn what_a_vanished_consumer_held_without_acknowledgement_is_gone_and_counted() {
    for setup in layouts() {
        let broker = setup.start();
        publish(&broker.connect(), &queue("work"), 0..8);
        let (relay, connection) = Relay::connect(&broker);
        let _consumer = connection.subscribe(from_queue("work").acknowledge(Acknowledge::None));
        broker.await_count("messages_delivered", 5);
        drop(relay);
        broker.await_count("messages_abandoned", 5);
        let left = take_counted(&mut broker.subscribe(from_queue("work")), 3);
        assert_eq!(left, [(5, 1), (6, 1), (7, 1)]);
    }
}

#[test]
fn unread_messages_return_untouched_however_a_consumer_closes_in_good_order() {
    for setup in layouts() {
        let broker = setup.start();
        publish(&broker.connect(), &queue("work"), 0..10);
        for way in 0..4 {
            let connection = broker.connect();
            let mut consumer = connection.subscribe(from_queue("work").prefetch(100)).unwrap();
            assert_eq!(take_counted(&mut consumer, 1), [(way, 1)]);
            match way {
                0 => consumer.close().unwrap(),
                1 => connection.close().unwrap(),
                _ => drop(consumer),
            }
            broker.await_count("queue_consumers work", 0);
        }
        assert_eq!(broker.count("messages_redelivered"), 0);
    }
}

#[test]
fn a_consumer_takes_no_more_than_its_max_messages() {
    for setup in layouts() {
        let broker = setup.start();
        publish(&broker.connect(), &queue("work"), 0..20);
        let mut consumer = broker.subscribe(from_queue("work").max_messages(7));
        expect(&mut consumer, 0..7);
        assert!(matches!(consumer.receive(Duration::ZERO), Err(Error::Usage(_))));
        expect(&mut broker.subscribe(from_queue("work")), 7..20);
    }
}

#[test]
fn a_queue_drains_though_consumers_are_dropped_at_random() {
    const MESSAGES: u64 = 600;
    for (seed, setup) in (0..).zip(layouts()) {
        let broker = setup.start();
        let mut random = fastrand::Rng::with_seed(seed);
        publish(&broker.connect(), &queue("work"), 0..MESSAGES);
        let join = |prefetch| {
            let (relay, connection) = Relay::connect(&broker);
            let explicit = from_queue("work").acknowledge(Acknowledge::Explicit).prefetch(prefetch);
            (relay, connection.subscribe(explicit).unwrap())
        };
        let mut workers = [1, 5, 20].map(join);
        let mut seen = BTreeSet::new();
        wait_until("the queue is empty", || {
            for _ in 0..50 {
                let worker = &mut workers[random.usize(..3)];
                let Some(event) = worker.1.receive(Duration::ZERO).unwrap() else { continue };
                let delivery = event.into_delivery().unwrap();
                assert!(seen.insert(number_of(&delivery)) || delivery.is_redelivered());
                if random.u8(..25) == 0 {
                    *worker = join(random.u32(1..30));
                } else {
                    worker.1.acknowledge([delivery.tag()]).unwrap();
                }
            }
            broker.count("queue_messages work") == 0
        });
        assert_eq!(seen, (0..MESSAGES).collect());
        assert_eq!(broker.count("messages_acknowledged"), MESSAGES);
        assert!(broker.count("messages_redelivered") > 0);
    }
}
