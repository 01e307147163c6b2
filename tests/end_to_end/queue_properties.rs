//! The queue properties that shape delivery or mark messages, and their inheritance.

use ringcast::DeliveryMode::NonPersistent;
use ringcast::message::RawMessage;
use ringcast::{Acknowledge, ConnectOptions, Connection, ErrorCode, Value};

use crate::queue_ways::*;
use crate::support::*;

const SENDER: &str = "JMS_TIBCO_SENDER";

#[test]
fn a_queues_expiration_overrides_the_producers_and_consumers_do_not_see_it() {
    for way in ways() {
        let setup = way.setup("short expiration=1msec\nlong expiration=1hour\nnever expiration=0");
        let broker = setup.start();
        for (name, life) in [("long", MOMENT), ("never", MOMENT), ("short", HOUR)] {
            way.send_with(&broker, name, 0..3, |producer, _| producer.set_time_to_live(life));
        }
        broker.await_count("messages_discarded expired", 3);
        let broker = way.interrupt(broker, &setup);
        for (name, count) in [("long", 3), ("never", 3), ("short", 0)] {
            let seen = browse(&broker, name, "");
            assert_eq!(Vec::from_iter(seen.iter().map(|it| it.expiration())), vec![None; count]);
        }
    }
}

#[test]
fn the_broker_alone_names_the_sender() {
    // The queue, whether the message opts out, and whether it is then stamped.
    let cases = [
        ("plain", false, false),
        ("named", false, true),
        ("named", true, false),
        ("enforced", true, true),
    ];
    for way in ways().step_by(2) {
        let setup = way.setup("plain\nnamed sender_name\nenforced sender_name_enforced");
        let broker = setup.start();
        let options = ConnectOptions::new(&broker.url).credentials("alice", "");
        let messages = cases.map(|(name, opts_out, _)| {
            let message = way.message(0).with_property("JMS_TIBCO_DISABLE_SENDER", opts_out);
            (queue(name), message.unwrap().with_unchecked_property(SENDER, &"bob".into()))
        });
        publish_all(&Connection::connect(options).unwrap(), way.mode, messages);
        let broker = way.interrupt(broker, &setup);
        for (name, _, is_stamped) in cases {
            let mut consumer = broker.subscribe(from_queue(name));
            let sender = next(&mut consumer).property(SENDER).unwrap();
            assert_eq!(sender, is_stamped.then(|| Value::from("alice")), "{name}");
            consumer.close().unwrap();
        }
    }
}

#[test]
fn an_exclusive_queue_serves_its_first_consumer_until_that_goes() {
    for way in ways() {
        let setup = way.setup("work exclusive");
        let broker = setup.start();
        way.send(&broker, "work", 0..BACKLOG);
        let broker = way.interrupt(broker, &setup);
        let [mut first, mut second, _third] =
            [(); 3].map(|()| broker.subscribe(from_queue("work")));
        expect(&mut first, 0..50);
        expect_listed(&broker, "work", "n = 119", [119]);
        first.close().unwrap();
        expect(&mut second, 50..BACKLOG);
    }
}

#[test]
fn properties_are_inherited_from_every_matching_wildcard() {
    let queues =
        "a.> maxmsgs=20, prefetch=2\n*.b maxmsgs=10, prefetch=7\nown.b maxmsgs=30, prefetch=3\nc";
    let broker = Setup::new().confirming().queues(queues).start();
    let mut producer = broker.connect().producer(NonPersistent).unwrap();
    for (name, limit, prefetch) in [("a.x", 20, 2), ("a.b", 10, 7), ("own.b", 30, 3), ("c", 40, 5)]
    {
        let refusal = (0..40).find_map(|n| producer.send(&queue(name), &numbered(n, 0)).err());
        let full = (limit < 40).then_some(ErrorCode::DESTINATION_FULL);
        assert_eq!(refusal.and_then(|error| error.code()), full);
        assert_eq!(broker.count(&format!("queue_messages {name}")), limit);
        let _consumer = broker.subscribe(from_queue(name).acknowledge(Acknowledge::Client));
        broker.await_count(&format!("queue_unacknowledged {name}"), prefetch);
    }
}

#[test]
fn the_log_follows_the_messages_that_a_queue_or_a_producer_has_traced() {
    // The queue, the message's JMS_TIBCO_MSG_TRACE, and how many lines have its id and its body.
    let cases = [
        ("plain", None, 0, 0),
        ("basic", None, 3, 0),
        ("full", None, 3, 3),
        ("plain", Some(""), 3, 0),
        ("plain", Some("body"), 3, 3),
    ];
    for way in ways().step_by(2).take(2) {
        let broker = way.setup("plain\nbasic trace\nfull trace=body").start();
        let mut producer = broker.connect().producer(way.mode).unwrap();
        let mut expected = Vec::new();
        for (number, (name, wish, ids, bodies)) in (0..).zip(cases) {
            let body = format!("traced-text-{number}");
            let mut message = ringcast::Message::text(body.clone());
            if let Some(wish) = wish {
                message = message.with_property("JMS_TIBCO_MSG_TRACE", wish).unwrap();
            }
            let id = producer.send(&queue(name), &message).unwrap();
            let mut consumer = broker.subscribe(from_queue(name));
            next(&mut consumer);
            consumer.close().unwrap();
            expected.extend([(id.to_string(), ids), (body, bodies)]);
        }
        wait_until("the log has each step", || {
            let log = broker.process.stderr();
            expected.iter().all(|(text, count)| log.matches(text).count() == *count)
        });
    }
}
