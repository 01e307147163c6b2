//! Which of a queue's messages comes next: priority, time to live, delivery delay, selectors and
//! browsing.

use std::time::{Duration, SystemTime};

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Acknowledge, ErrorCode, Message};
use rustix::process::Signal;

use crate::queue_ways::*;
use crate::support::*;

#[test]
fn higher_priorities_come_first_wherever_they_lie_in_the_backlog() {
    type Priority = fn(u64) -> u8;
    let cases: [(&str, Priority); 3] = [
        ("mixed", |number| (number * 7 % 10) as u8),
        ("urgent.last", |number| if number == BACKLOG - 1 { 9 } else { 4 }),
        ("idle.first", |number| if number == 0 { 0 } else { 4 }),
    ];
    for way in ways() {
        let setup = way.setup(">");
        let broker = setup.start();
        for (name, priority) in cases {
            way.send_with(&broker, name, 0..BACKLOG, |producer, number| {
                producer.set_priority(priority(number)).unwrap()
            });
        }
        let broker = way.interrupt(broker, &setup);
        for (name, priority) in cases {
            let mut order = Vec::from_iter(0..BACKLOG);
            order.sort_by_key(|&number| 9 - priority(number));
            if name == "mixed" {
                expect_listed(&broker, name, "", order.clone());
            }
            expect(&mut broker.subscribe(from_queue(name).prefetch(1000)), order);
        }
    }
}

#[test]
fn expired_messages_go_without_a_consumer_and_delayed_ones_wait_for_their_time() {
    for way in ways() {
        let setup = way.setup(">");
        let broker = setup.start();
        way.send_with(&broker, "work", 0..BACKLOG, |producer, number| {
            producer.set_time_to_live([HOUR, MOMENT, Duration::ZERO][number as usize % 3]);
            producer.set_delivery_delay(if number % 3 == 2 { HOUR } else { Duration::ZERO });
        });
        broker.await_count("messages_discarded expired", BACKLOG / 3);
        let broker = way.interrupt(broker, &setup);
        broker.await_count("queue_messages work", BACKLOG / 3 * 2);
        expect_listed(&broker, "work", "", (0..BACKLOG).step_by(3));
        let mut consumer = broker.subscribe(from_queue("work"));
        expect(&mut consumer, (0..BACKLOG).step_by(3));
        way.send_with(&broker, "work", 500..501, |producer, _| {
            producer.set_delivery_delay(50 * MOMENT)
        });
        let late = next(&mut consumer);
        assert_eq!(number_of(&late), 500);
        assert!(late.delivery_time().unwrap() <= SystemTime::now());
    }
}

#[test]
fn consumers_with_selectors_share_a_queue_and_a_rollback_keeps_their_order() {
    for way in ways() {
        let setup = way.setup(">");
        let broker = setup.start();
        way.send(&broker, "work", 0..BACKLOG);
        let broker = way.interrupt(broker, &setup);
        expect_listed(&broker, "work", "n = 3 OR n = 117 OR n = 60", [3, 60, 117]);
        let connection = broker.connect();
        let from = from_queue("work").acknowledge(Acknowledge::Transacted);
        let mut late = connection.subscribe(from.selector("n >= 100")).unwrap();
        let mut even = broker.subscribe(from_queue("work").selector("n < 100 AND n / 2 * 2 = n"));
        let mut transaction = connection.transaction(way.mode).unwrap();
        for _ in 0..2 {
            expect(&mut late, 100..110);
            transaction.rollback([&mut late]).unwrap();
        }
        expect(&mut even, (0..100).step_by(2));
        assert_eq!(take_counted(&mut late, 1), [(100, 3)]);
        expect(&mut late, 101..BACKLOG);
        transaction.commit([&mut late]).unwrap();
        expect_listed(&broker, "work", "", (1..100).step_by(2));
        drain(broker.subscribe(from_queue("work")), (1..100).step_by(2));
        broker.await_count("queue_messages work", 0);
    }
}

#[test]
fn a_consumer_without_prefetch_takes_only_what_it_asks_for() {
    for way in ways() {
        let setup = way.setup("work prefetch=none");
        let broker = setup.start();
        way.send_with(&broker, "work", 0..BACKLOG, |producer, number| {
            producer.set_delivery_delay(if number == 0 { HOUR } else { Duration::ZERO });
        });
        let broker = way.interrupt(broker, &setup);
        let [mut choosy, mut last, mut plain] =
            ["n = 0", "n > 118", ""].map(|it| broker.subscribe(from_queue("work").selector(it)));
        assert!(choosy.receive(Duration::ZERO).unwrap().is_none());
        let mut event = None;
        // The client gives up on a slow answer by its own clock.
        wait_until("a receive without a wait gets a message", || {
            event = last.receive(Duration::ZERO).unwrap();
            event.is_some()
        });
        assert_eq!(number_of(&event.unwrap().into_delivery().unwrap()), 119);
        expect(&mut plain, [1]);
        expect_listed(&broker, "work", "", 2..119);
    }
}

#[test]
fn long_messages_are_ranked_selected_browsed_and_preserved_whole() {
    // The larger is kept in several pieces.
    let bodies = [noise(70_000), noise(2_500_000)];
    for way in ways().filter(|way| way.bytes > 100 || way.mode == NonPersistent) {
        let setup = way.setup("> preserveUndelivered, sender_name");
        let broker = setup.start();
        let mut producer = broker.connect().producer(way.mode).unwrap();
        for (number, (priority, life)) in [(4, HOUR), (9, HOUR), (4, MOMENT)].iter().enumerate() {
            producer.set_priority(*priority).unwrap();
            producer.set_time_to_live(*life);
            for body in &bodies {
                let message = Message::bytes(body).with_property("n", number as i32).unwrap();
                producer.send(&queue("work"), &message).unwrap();
            }
        }
        await_preserved(&broker, 2);
        let broker = way.interrupt(broker, &setup);
        let seen = browse(&broker, "work", "n = 0");
        assert!(seen.iter().map(|it| it.body()).eq(&bodies));
        for (name, priorities) in [("work", &[9, 4][..]), (UNDELIVERED, &[4])] {
            let mut consumer = broker.subscribe(from_queue(name));
            for (&priority, body) in
                priorities.iter().flat_map(|it| [it; 2].into_iter().zip(&bodies))
            {
                let delivery = next(&mut consumer);
                assert!(delivery.priority() == priority && delivery.body() == body);
            }
        }
    }
}

#[test]
fn a_message_that_expires_while_it_is_held_can_still_be_acknowledged() {
    for mode in [NonPersistent, Persistent] {
        let broker = Setup::new().queues("> preserveUndelivered").start();
        let mut consumer = broker.subscribe(from_queue("work").acknowledge(Acknowledge::Client));
        let mut producer = broker.connect().producer(mode).unwrap();
        // On a slow host a message may expire on its way, and then the next lives longer.
        let (mut life, mut lost) = (50 * MOMENT, 0);
        let held = loop {
            producer.set_time_to_live(life);
            producer.send(&queue("work"), &numbered(0, 0)).unwrap();
            let mut event = None;
            wait_until("the message is delivered or expires", || {
                event = consumer.receive(MOMENT).unwrap();
                event.is_some() || broker.count("messages_discarded expired") > lost
            });
            match event {
                Some(event) => break event.into_delivery().unwrap(),
                None => (life, lost) = (life * 2, lost + 1),
            }
        };
        wait_until("it has expired", || held.expiration().unwrap() < SystemTime::now());
        consumer.acknowledge([held.tag()]).unwrap();
        consumer.close().unwrap();
        assert_eq!(broker.count("messages_acknowledged"), 1);
        assert_eq!(broker.count("messages_discarded expired"), lost);
    }
}

#[test]
fn a_bad_selector_is_refused_and_one_that_cannot_be_evaluated_harms_nobody() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let subscribe = |selector: &str| connection.subscribe(from_queue("work").selector(selector));
    assert_eq!(code_of(subscribe("n = = 1")), ErrorCode::INVALID_SELECTOR);
    let odd = ["n / 0 = 1", "1 / (n - n) > 0", "n = 'one'", "n LIKE '1%'", "absent + 1 > n"];
    let _consumers = odd.map(|selector| subscribe(selector).unwrap());
    ways().next().unwrap().send(&broker, "work", 0..10);
    drain(subscribe("").unwrap(), 0..10);
}

#[test]
fn replies_picked_by_correlation_id_do_not_reread_a_deep_queue() {
    const DEPTH: u64 = 10_000;
    let message = |number: u64| numbered(number, 1000).with_correlation_id(&format!("r{number}"));
    let setup = Setup::new();
    let broker = setup.start();
    let backlog = (0..DEPTH).map(|number| (queue("replies"), message(number)));
    publish_all(&broker.connect(), Persistent, backlog);
    let broker = broker.restart(Signal::TERM, &setup);
    let connection = broker.connect();
    let mut producer = connection.producer(Persistent).unwrap();
    let mut pick = |number| {
        let from = from_queue("replies").selector(format!("JMSCorrelationID = 'r{number}'"));
        let mut consumer = connection.subscribe(from).unwrap();
        if number >= DEPTH {
            producer.send(&queue("replies"), &message(number)).unwrap();
        }
        expect(&mut consumer, [number]);
        consumer.close().unwrap();
    };
    pick(DEPTH);
    let once = broker.count("store_read_bytes");
    assert!((DEPTH * 1000..DEPTH * 1500).contains(&once), "{once}");
    (1..20).flat_map(|step| [DEPTH + step, step * 500]).for_each(pick);
    let again = broker.count("store_read_bytes") - once;
    assert!(again < 38 * 2000, "38 replies of 1,000 bytes took {again} bytes of reads");
}
