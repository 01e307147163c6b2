//! Durable subscriptions, and the client ids that they belong to.

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Acknowledge, ConnectOptions, Connection, ErrorCode, Subscription};
use rustix::process::Signal;

use crate::support::*;

fn news() -> Subscription {
    from_topic("news").durable("reader")
}

#[test]
fn a_durable_collects_while_it_is_away_and_across_restarts() {
    for setup in layouts() {
        let mut broker = setup.start();
        persist(&broker.connect(), &topic("news"), 1000..1010);
        let mut consumer = broker.connect_as("desk").subscribe(news()).unwrap();
        persist(&broker.connect(), &topic("news"), 0..100);
        expect(&mut consumer, 0..50);
        consumer.close().unwrap();
        for (numbers, signal) in [(100..200, Signal::KILL), (200..300, Signal::TERM)] {
            persist(&broker.connect(), &topic("news"), numbers);
            broker = broker.restart(signal, &setup);
        }
        assert_eq!(broker.count("durable_messages"), 250);
        drain(broker.connect_as("desk").subscribe(news()).unwrap(), 50..300);
        assert_eq!(broker.restart(Signal::KILL, &setup).count("durable_messages"), 0);
    }
}

#[test]
fn a_wildcard_durable_gets_each_topic_in_order_whatever_its_store() {
    let all = || from_topic("*.news").durable("all");
    let topics = STORES.map(|store| topic(&format!("{store}.news")));
    for setup in layouts().map(Setup::with_stores) {
        let broker = setup.start();
        broker.subscribe(all()).close().unwrap();
        let messages =
            (0..200).flat_map(|number| topics.clone().map(|to| (to, numbered(number, 0))));
        publish_all(&broker.connect(), Persistent, messages);
        persist(&broker.connect(), &topic("safe.other"), 0..5);
        let broker = broker.restart(Signal::KILL, &setup);
        let (mut consumer, mut counts) = (broker.subscribe(all()), [0; 4]);
        for _ in 0..800 {
            let delivery = next(&mut consumer);
            let count =
                &mut counts[topics.iter().position(|to| to == delivery.destination()).unwrap()];
            assert_eq!(number_of(&delivery), *count);
            *count += 1;
        }
        expect_nothing(&mut consumer);
    }
}

#[test]
fn durables_of_one_name_and_different_client_ids_each_have_their_own_place() {
    let setup = Setup::new();
    let broker = setup.start();
    let places = [("", 0), ("first", 4), ("second", 10)];
    let consumers = places.map(|(id, _)| broker.connect_as(id).subscribe(news()).unwrap());
    persist(&broker.connect(), &topic("news"), 0..10);
    for (mut consumer, (_, place)) in consumers.into_iter().zip(places) {
        expect(&mut consumer, 0..place);
        consumer.close().unwrap();
    }
    let broker = broker.restart(Signal::KILL, &setup);
    for (id, place) in places {
        drain(broker.connect_as(id).subscribe(news()).unwrap(), place..10);
    }
}

#[test]
fn a_shared_durable_deals_each_message_to_one_consumer_and_takes_back_what_one_leaves() {
    let shared = || from_topic("news").shared_durable("pool").acknowledge(Acknowledge::Client);
    for setup in layouts() {
        let broker = setup.start();
        let mut consumers = [(); 2].map(|()| broker.subscribe(shared().max_messages(10)));
        persist(&broker.connect(), &topic("news"), 0..20);
        let [kept, left] = consumers
            .each_mut()
            .map(|consumer| (0..10).map(|_| next(consumer)).collect::<Vec<_>>());
        let mut numbers: Vec<_> =
            kept.iter().chain(&left).map(|delivery| number_of(delivery)).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..20));
        consumers[0].acknowledge([kept[9].tag()]).unwrap();
        consumers.into_iter().for_each(|consumer| consumer.close().unwrap());
        let again: Vec<_> = left.iter().map(|delivery| (number_of(delivery), 2)).collect();
        assert_eq!(take_counted(&mut broker.subscribe(shared()), 10), again);
    }
}

#[test]
fn a_durable_in_use_refuses_a_second_consumer_another_topic_and_deletion() {
    for setup in layouts() {
        let broker = setup.start();
        let connection = broker.connect();
        let mut consumer = broker.subscribe(news());
        let _sharer = broker.subscribe(from_topic("news").shared_durable("pool"));
        for rival in [
            news(),
            from_topic("other").durable("reader"),
            from_topic("news").shared_durable("reader"),
            from_topic("news").durable("pool"),
            from_topic("other").shared_durable("pool"),
        ] {
            assert_eq!(code_of(connection.subscribe(rival)), ErrorCode::DURABLE_IN_USE);
        }
        assert_eq!(code_of(connection.delete_durable("reader")), ErrorCode::DURABLE_IN_USE);
        persist(&connection, &topic("news"), 0..5);
        expect(&mut consumer, 0..5);
    }
}

#[test]
fn a_deleted_durable_and_its_messages_stay_gone() {
    for setup in layouts() {
        let broker = setup.start();
        let connection = broker.connect_as("desk");
        let mut consumer = connection.subscribe(news()).unwrap();
        persist(&connection, &topic("news"), 0..100);
        publish(&connection, &topic("news"), 100..200);
        expect(&mut consumer, 0..5);
        consumer.close().unwrap();
        assert_eq!(code_of(broker.connect().delete_durable("reader")), ErrorCode::NO_SUCH_DURABLE);
        connection.delete_durable("reader").unwrap();
        assert_eq!(code_of(connection.delete_durable("reader")), ErrorCode::NO_SUCH_DURABLE);
        persist(&connection, &topic("news"), 200..210);
        broker.await_count("store_live_bytes", 0);
        let broker = broker.restart(Signal::KILL, &setup);
        assert_eq!((broker.count("durables"), broker.count("store_live_bytes")), (0, 0));
        drain(broker.connect_as("desk").subscribe(news()).unwrap(), []);
    }
}

#[test]
fn subscribing_to_another_topic_starts_the_durable_anew() {
    let sport = || from_topic("sport").durable("reader");
    for setup in drivers() {
        let broker = setup.start();
        broker.subscribe(news()).close().unwrap();
        persist(&broker.connect(), &topic("news"), 100..110);
        drain(broker.subscribe(sport()), []);
        let broker = broker.restart(Signal::KILL, &setup);
        persist(&broker.connect(), &topic("news"), 110..120);
        persist(&broker.connect(), &topic("sport"), 0..10);
        drain(broker.subscribe(sport()), 0..10);
        assert_eq!(broker.count("durables"), 1);
    }
}

#[test]
fn a_durable_collects_non_persistent_messages_in_their_place_until_a_restart() {
    for setup in drivers() {
        let broker = setup.start();
        let later = || from_topic("news").durable("later");
        [news(), later()]
            .into_iter()
            .for_each(|durable| broker.subscribe(durable).close().unwrap());
        for (first, mode) in [(0, NonPersistent), (10, Persistent), (20, NonPersistent)] {
            publish_sized(&broker.connect(), mode, &topic("news"), first..first + 10, 0);
        }
        drain(broker.subscribe(news()), 0..30);
        let broker = broker.restart(Signal::TERM, &setup);
        drain(broker.subscribe(later()), 10..20);
        drain(broker.subscribe(news()), []);
    }
}

#[test]
fn a_configured_durable_collects_before_anyone_subscribes_and_outlasts_its_line() {
    let setup = Setup::new().durables("news reader clientid=desk\nnews pool shared");
    let broker = setup.start();
    persist(&broker.connect(), &topic("news"), 0..10);
    let broker = broker.restart(Signal::KILL, &setup);
    assert_eq!(broker.count("durables"), 2);
    persist(&broker.connect(), &topic("news"), 10..20);
    let broker = broker.restart(Signal::KILL, &setup.durables("sport reader clientid=desk"));
    assert_contains(broker.process.await_line("stays so"), "sport");
    drain(broker.connect_as("desk").subscribe(news()).unwrap(), 0..20);
    drain(broker.subscribe(from_topic("news").shared_durable("pool")), 0..20);
}

#[test]
fn a_client_id_has_one_connection_and_its_successor_takes_over_at_once() {
    for setup in layouts() {
        let broker = setup.start();
        for number in 0..10 {
            let connection = broker.connect_as("desk");
            let mut consumer = connection.subscribe(news()).unwrap();
            let rival = Connection::connect(ConnectOptions::new(&broker.url).client_id("desk"));
            assert_eq!(code_of(rival), ErrorCode::CLIENT_ID_IN_USE);
            persist(&connection, &topic("news"), number..number + 1);
            assert_eq!(take_counted(&mut consumer, 1), [(number, 1)]);
            connection.close().unwrap();
        }
    }
}

#[test]
fn the_commands_make_read_and_delete_a_durable() {
    let broker = Setup::new().start();
    let run =
        |arguments: &str, status| Process::run(&mut broker.client(arguments), "").exited(status);
    for durable in ["--durable reader --client-id desk", "--durable pool"] {
        let sharing = if durable.contains("pool") { "--shared" } else { "" };
        let receive = |count| {
            run(&format!("receive --topic news {durable} {sharing} --count {count}"), 0).stdout
        };
        assert_eq!(receive(0), "");
        Process::run(&mut broker.client("send --topic news"), lines(0..10)).exited(0);
        assert_eq!((receive(4), receive(5)), (lines(0..4), lines(4..9)));
        run(&format!("unsubscribe {durable}"), 0);
        assert_contains(run(&format!("unsubscribe {durable}"), 1).stderr, "no_such_durable");
    }
    assert_contains(
        run("receive --topic news --durable reader --ack none", 2).stderr,
        "must acknowledge",
    );
    assert_contains(run("receive --queue work --durable reader", 2).stderr, "--durable");
    assert_eq!(broker.count("durables"), 0);
}
