//! Messages that come back to their queue, and those that it gives up.

use std::time::{Duration, Instant};

use ringcast::DeliveryMode::Persistent;
use ringcast::{Acknowledge, ErrorCode, Subscription};

use crate::queue_ways::*;
use crate::support::*;

fn by_hand(name: &str) -> Subscription {
    from_queue(name).acknowledge(Acknowledge::Client)
}

#[test]
fn max_redelivery_counts_across_a_restart_and_then_moves_the_message_aside() {
    for way in ways() {
        let setup = way.setup("work maxRedelivery=3, preserveUndelivered");
        let mut broker = setup.start();
        way.send(&broker, "work", 0..BACKLOG);
        for count in 1..=3 {
            let mut consumer = broker.subscribe(by_hand("work"));
            assert_eq!(take_counted(&mut consumer, 1), [(0, count)]);
            consumer.close().unwrap();
            if count > 1 {
                let given_up = broker.count("messages_discarded max_redelivery");
                assert_eq!(given_up, u64::from(count == 3));
                broker = way.interrupt(broker, &setup);
            }
        }
        assert_eq!(take_counted(&mut broker.subscribe(by_hand("work")), 1), [(1, 1)]);
        let mut consumer = broker.subscribe(from_queue(UNDELIVERED));
        let given_up = next(&mut consumer);
        assert_eq!((number_of(&given_up), given_up.delivery_count()), (0, 1));
        assert_eq!(given_up.undelivered_origin(), Some(queue("work")));
        assert_eq!(given_up.undelivered_reason(), Some("max_redelivery"));
        drain(consumer, []);
    }
}

#[test]
fn a_consumer_that_keeps_dying_on_its_first_message_costs_only_that_one() {
    for way in ways().take(3) {
        let broker = way.setup("work prefetch=5, maxRedelivery=4").start();
        way.send(&broker, "work", 0..10);
        for _ in 0..4 {
            let (relay, connection) = Relay::connect(&broker);
            let mut consumer = connection.subscribe(by_hand("work")).unwrap();
            expect(&mut consumer, [0]);
            wait_until("it holds its prefetch", || broker.count("queue_unacknowledged work") >= 5);
            drop(relay);
            broker.await_count("queue_consumers work", 0);
        }
        assert_eq!(broker.count("messages_discarded max_redelivery"), 1);
        drain(broker.subscribe(from_queue("work")), 1..10);
        expect_listed(&broker, UNDELIVERED, "", []);
    }
}

#[test]
fn messages_that_wait_out_a_redelivery_delay_can_be_browsed_and_let_others_pass() {
    const WAITING: &str = "$sys.redelivery.delay";
    for way in ways() {
        let setup = way.setup("slow redeliveryDelay=1hour\nquick redeliveryDelay=40msec");
        let broker = setup.start();
        way.send_with(&broker, "slow", 0..BACKLOG, |producer, number| {
            producer.set_delivery_delay(if number == 7 { MOMENT } else { Duration::ZERO })
        });
        let mut consumer = broker.subscribe(by_hand("slow").selector("n = 7 OR n = 119"));
        take_counted(&mut consumer, 2);
        consumer.close().unwrap();
        let broker = way.interrupt(broker, &setup);
        wait_until("both are listed", || browse(&broker, WAITING, "").len() == 2);
        let listed = browse(&broker, WAITING, "n = 119");
        assert_eq!((listed.len(), listed[0].destination()), (1, &queue("slow")));
        drain(broker.subscribe(from_queue("slow")), (0..119).filter(|&number| number != 7));

        way.send(&broker, "quick", 0..1);
        let mut consumer = broker.subscribe(by_hand("quick"));
        expect(&mut consumer, [0]);
        let start = Instant::now();
        consumer.recover().unwrap();
        assert_eq!(take_counted(&mut consumer, 1), [(0, 2)]);
        assert!(start.elapsed() >= 40 * MOMENT);
    }
}

#[test]
fn an_expired_backlog_is_preserved_only_where_the_queue_or_the_message_asks() {
    for way in ways() {
        let setup = way.setup("> expiration=1msec\nkept preserveUndelivered");
        let broker = setup.start();
        way.send(&broker, "kept", 0..BACKLOG);
        broker.await_count("messages_discarded expired", BACKLOG);
        await_preserved(&broker, BACKLOG);
        let asking = |number, asks: bool| {
            let message = way.message(number).with_property("JMS_TIBCO_PRESERVE_UNDELIVERED", asks);
            (queue("plain"), message.unwrap())
        };
        publish_all(&broker.connect(), way.mode, [asking(500, false), asking(501, true)]);
        broker.await_count("messages_discarded expired", BACKLOG + 2);
        await_preserved(&broker, BACKLOG + 1);
        let broker = way.interrupt(broker, &setup);
        await_preserved(&broker, BACKLOG + 1);
        expect_listed(&broker, UNDELIVERED, "JMS_RINGCAST_ORIGIN = 'plain'", [501]);
        let mut consumer = broker.subscribe(from_queue(UNDELIVERED).prefetch(100));
        let all = (0..=BACKLOG).map(|_| next(&mut consumer));
        let all = all.inspect(|it| assert_eq!(it.undelivered_reason(), Some("expired")));
        let mut numbers = Vec::from_iter(all.map(|it| number_of(&it)));
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter((0..BACKLOG).chain([501])));
        drain(consumer, []);
        broker.await_count("store_live_bytes $sys.nonfailsafe", 0);
    }
}

#[test]
fn nobody_may_send_to_the_system_queues() {
    let broker = Setup::new().start();
    let mut producer = broker.connect().producer(Persistent).unwrap();
    for name in [UNDELIVERED, "$sys.redelivery.delay"] {
        assert_eq!(code_of(producer.send(&queue(name), &numbered(0, 0))), ErrorCode::NOT_PERMITTED);
    }
}
