//! What the broker refuses, and who is told.

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::{Connection, Error, ErrorCode, Message};

use crate::support::*;

#[test]
fn only_listed_destinations_and_those_under_a_wildcard_entry_exist() {
    for setup in layouts() {
        let broker = setup.confirming().queues("fixed\nmade.*").topics("news.>").start();
        let connection = broker.connect();
        let mut producer = connection.producer(NonPersistent).unwrap();
        for known in [queue("fixed"), queue("made.one"), topic("news.a.b")] {
            connection.check_destination(&known).unwrap();
            producer.send(&known, &numbered(0, 0)).unwrap();
        }
        for unknown in [queue("made.one.two"), queue("news.a"), topic("fixed")] {
            let sent = producer.send(&unknown, &numbered(0, 0));
            assert_eq!(code_of(sent), ErrorCode::NO_SUCH_DESTINATION);
            let checked = connection.check_destination(&unknown);
            assert_eq!(code_of(checked), ErrorCode::NO_SUCH_DESTINATION);
        }
        for unknown in [from_queue("other"), from_topic("other")] {
            assert_eq!(code_of(connection.subscribe(unknown)), ErrorCode::NO_SUCH_DESTINATION);
        }
        expect(&mut connection.subscribe(from_queue("fixed")).unwrap(), [0]);
    }
}

#[test]
fn a_dynamic_queue_lasts_while_it_has_messages_or_clients() {
    let broker = Setup::new().queues("made.*").start();
    publish(&broker.connect(), &queue("made.one"), 0..1);
    assert_eq!(broker.count("queues"), 1);
    let mut consumer = broker.subscribe(from_queue("made.one"));
    expect(&mut consumer, [0]);
    broker.await_count("messages_acknowledged", 1);
    assert_eq!(broker.count("queues"), 1);
    drop(consumer);
    broker.await_count("queues", 0);
}

#[test]
fn npsend_check_mode_decides_whether_a_refusal_reaches_the_producer() {
    for mode in ["always", "never", "auth", "temp_dest", "temp_auth"] {
        let broker = Setup::new().set("npsend_check_mode", mode).queues("known").start();
        let mut producer = broker.connect().producer(NonPersistent).unwrap();
        assert_eq!(producer.confirms(&queue("known")), mode == "always");
        let outcome = producer.send(&queue("unknown"), &numbered(0, 0)).and(producer.sync());
        assert_eq!(outcome.is_err(), mode == "always", "{mode}: {outcome:?}");
        assert_eq!(broker.count("messages_refused no_such_destination"), 1);
    }
}

#[test]
fn a_refusal_in_a_batch_names_its_messages_and_spares_the_rest() {
    for setup in layouts() {
        let broker = setup.confirming().queues("known").start();
        let mut producer = broker.connect().producer(NonPersistent).unwrap();
        for (number, name) in (0..).zip(["known", "unknown", "unknown", "known"]) {
            producer.feed(&queue(name), &numbered(number, 0)).unwrap();
        }
        let mut refused = Vec::new();
        while let Err(error) = producer.sync() {
            let Error::SendRefused { sequences, .. } = error else { panic!("{error:?}") };
            refused.extend(sequences);
        }
        assert_eq!((refused, producer.confirmed_sequence().unwrap()), (vec![1, 2], 4));
        expect(&mut broker.subscribe(from_queue("known")), [0, 3]);
    }
}

#[test]
fn a_reliable_send_is_never_refused_aloud_but_counted() {
    for setup in layouts() {
        let broker = setup.confirming().topics("known").start();
        publish_sized(&broker.connect(), Reliable, &topic("unknown"), 0..1000, 0);
        assert_eq!(broker.count("messages_refused no_such_destination"), 1000);
        broker.process.await_line("no_such_destination");
    }
}

#[test]
fn without_swapping_sends_are_refused_at_max_msg_memory_and_taken_again_once_there_is_room() {
    for (setup, bytes) in layouts().zip([10_000, 100_000].into_iter().cycle()) {
        let broker =
            setup.confirming().set("max_msg_memory", "1MB").set("msg_swapping", "off").start();
        let mut producer = broker.connect().producer(NonPersistent).unwrap();
        let mut send = |number| producer.send(&queue("work"), &numbered(number, bytes));
        let fitting = (1 << 20) / bytes as u64;
        let taken = (0..=fitting).take_while(|&number| send(number).is_ok()).count() as u64;
        assert!((fitting * 9 / 10..=fitting).contains(&taken), "{taken} of {bytes} bytes");
        assert_eq!(code_of(send(taken)), ErrorCode::OUT_OF_MEMORY);
        let mut consumer = broker.subscribe(from_queue("work"));
        expect(&mut consumer, 0..taken);
        broker.await_count("queue_messages work", 0);
        send(taken).unwrap();
        expect(&mut consumer, [taken]);
    }
}

#[test]
fn a_body_may_be_as_long_as_max_client_msg_size_and_no_longer() {
    for limit in [1024, 200_000] {
        let broker = Setup::new().confirming().set("max_client_msg_size", limit).start();
        let mut producer = broker.connect().producer(NonPersistent).unwrap();
        let refused = producer.send(&queue("work"), &Message::bytes(noise(limit + 1)));
        assert_eq!(code_of(refused), ErrorCode::MESSAGE_TOO_LARGE);
        producer
            .send(&queue("work"), &Message::bytes(noise(limit)).with_message_type("extra"))
            .unwrap();
        assert_eq!(next(&mut broker.subscribe(from_queue("work"))).body().len(), limit);
    }
}

#[test]
fn a_connection_past_max_connections_is_refused_until_another_ends() {
    for setup in layouts() {
        let broker = setup.set("max_connections", 3).start();
        let [first, second, _third] = [(); 3].map(|()| broker.connect());
        assert_eq!(code_of(Connection::connect(&broker.url)), ErrorCode::TOO_MANY_CONNECTIONS);
        first.close().unwrap();
        publish(&broker.connect(), &queue("work"), 0..1);
        expect(&mut second.subscribe(from_queue("work")).unwrap(), [0]);
    }
}
