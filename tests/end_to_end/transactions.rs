//! Transactions, and having messages delivered again with `recover`.

use ringcast::Acknowledge::{self, Transacted};
use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Error, ErrorCode, Subscription};
use rustix::process::Signal;

use crate::support::*;

fn transacted(queue: &str) -> Subscription {
    from_queue(queue).acknowledge(Transacted)
}

#[test]
fn nobody_sees_a_send_before_its_commit_or_after_its_rollback() {
    for (setup, mode) in
        layouts().map(Setup::with_stores).zip([Persistent, NonPersistent].into_iter().cycle())
    {
        let broker = setup.start();
        let connection = broker.connect();
        let sources = [
            from_queue("safe.work"),
            from_queue("fast.work"),
            from_topic("news"),
            from_topic("news").durable("reader"),
        ];
        let mut consumers = sources.map(|from| broker.subscribe(from));
        let mut transaction = connection.transaction(mode).unwrap();
        for (numbers, commits) in [(0..10, true), (100..110, false), (10..20, true)] {
            for number in numbers.clone() {
                for to in [queue("safe.work"), queue("fast.work"), topic("news")] {
                    // Every fifth is long, which also sends those before it on their way.
                    let bytes = if number % 5 == 4 { 100_000 } else { 0 };
                    transaction.send(&to, &numbered(number, bytes)).unwrap();
                }
            }
            consumers.iter_mut().for_each(expect_nothing);
            if commits {
                transaction.commit([]).unwrap();
                consumers.iter_mut().for_each(|consumer| expect(consumer, numbers.clone()));
            } else {
                transaction.rollback([]).unwrap();
            }
        }
        transaction.commit([]).unwrap();
    }
}

#[test]
fn each_pass_after_a_rollback_starts_at_the_first_message_and_ascends() {
    for (setup, mode) in layouts().zip([Persistent, NonPersistent, Persistent].into_iter().cycle())
    {
        let broker = setup.start();
        let connection = broker.connect();
        publish_sized(&connection, mode, &queue("work"), 1..1001, 0);
        let mut consumer = connection.subscribe(transacted("work").prefetch(50)).unwrap();
        let mut transaction = connection.transaction(mode).unwrap();
        for pass in 1..=5 {
            assert_eq!(
                take_counted(&mut consumer, 200),
                Vec::from_iter((1..=200).map(|number| (number, pass)))
            );
            transaction.rollback([&mut consumer]).unwrap();
        }
        expect(&mut consumer, 1..=200);
        assert_eq!(take_counted(&mut consumer, 1), [(201, 1)]);
        transaction.commit([&mut consumer]).unwrap();
        consumer.close().unwrap();
        drain(broker.subscribe(from_queue("work").prefetch(200)), 202..=1000);
    }
}

#[test]
fn a_refused_send_dooms_its_commit_and_the_next_transaction_is_free_of_it() {
    for setup in layouts() {
        let broker = setup.queues("in\nout").start();
        let connection = broker.connect();
        persist(&connection, &queue("in"), 0..2);
        let mut input = connection.subscribe(transacted("in")).unwrap();
        let mut transaction = connection.transaction(Persistent).unwrap();
        expect(&mut input, [0]);
        for name in ["out", "unknown", "out"] {
            transaction.send(&queue(name), &numbered(100, 0)).unwrap();
        }
        let outcome = transaction.commit([&mut input]);
        assert!(matches!(outcome, Err(Error::RolledBack(_))), "{outcome:?}");
        assert_eq!(code_of(outcome), ErrorCode::NO_SUCH_DESTINATION);
        assert_eq!(take_counted(&mut input, 2), [(0, 2), (1, 1)]);
        transaction.send(&queue("out"), &numbered(0, 0)).unwrap();
        transaction.commit([&mut input]).unwrap();
        drain(broker.subscribe(from_queue("out")), [0]);
        assert_eq!(broker.count("queue_messages in"), 0);
    }
}

#[test]
fn a_transaction_that_is_dropped_or_cut_off_or_outlives_its_broker_leaves_nothing() {
    for setup in drivers() {
        let broker = setup.start();
        persist(&broker.connect(), &queue("in"), 0..1);
        let begin = |connection: &ringcast::Connection| {
            let mut input = connection.subscribe(transacted("in")).unwrap();
            let mut transaction = connection.transaction(Persistent).unwrap();
            expect(&mut input, [0]);
            transaction.send(&queue("out"), &numbered(0, 200_000)).unwrap();
            broker.await_count("queues", 2);
            (input, transaction)
        };
        let kept = broker.connect();
        drop(begin(&kept));
        broker.await_count("queues", 1);
        let (relay, cut) = Relay::connect(&broker);
        let _work = begin(&cut);
        drop(relay);
        broker.await_count("queues", 1);
        let _work = begin(&kept);
        let broker = broker.restart(Signal::TERM, &setup);
        assert_eq!(broker.count("queues"), 1);
        assert_eq!(take_counted(&mut broker.subscribe(from_queue("in")), 1), [(0, 4)]);
    }
}

#[test]
fn plain_and_durable_topic_subscribers_get_again_what_is_rolled_back() {
    for from in [from_topic("news"), from_topic("news").durable("reader")] {
        let broker = Setup::new().start();
        let connection = broker.connect();
        let mut consumer = connection.subscribe(from.acknowledge(Transacted)).unwrap();
        let mut transaction = connection.transaction(Persistent).unwrap();
        persist(&connection, &topic("news"), 0..300);
        expect(&mut consumer, 0..3);
        transaction.rollback([&mut consumer]).unwrap();
        assert_eq!(take_counted(&mut consumer, 2), [(0, 2), (1, 2)]);
        transaction.commit([&mut consumer]).unwrap();
        transaction.rollback([&mut consumer]).unwrap();
        assert_eq!(take_counted(&mut consumer, 2), [(2, 2), (3, 1)]);
        drain(consumer, 4..300);
    }
}

#[test]
fn a_commit_takes_only_transacted_consumers_of_its_own_connection() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let mut transaction = connection.transaction(Persistent).unwrap();
    transaction.send(&queue("out"), &numbered(0, 0)).unwrap();
    for mut consumer in
        [connection.subscribe(from_queue("in")).unwrap(), broker.subscribe(transacted("in"))]
    {
        assert!(matches!(transaction.commit([&mut consumer]), Err(Error::Usage(_))));
    }
    transaction.commit([]).unwrap();
    drain(broker.subscribe(from_queue("out")), [0]);
}

#[test]
fn recover_repeats_just_what_each_acknowledge_mode_leaves_unacknowledged() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    let modes: [(_, &[u64]); 7] = [
        (Acknowledge::Auto, &[]),
        (Acknowledge::DupsOk, &[]),
        (Acknowledge::None, &[]),
        (Acknowledge::Client, &[2, 3]),
        (Acknowledge::Explicit, &[0, 2, 3]),
        (Acknowledge::ExplicitDupsOk, &[0, 2, 3]),
        (Transacted, &[0, 1, 2, 3]),
    ];
    for (mode, repeated) in modes {
        let name = format!("{mode:?}");
        let durable =
            (mode != Acknowledge::None).then(|| (topic(&name), from_topic(&name).durable(&name)));
        let plain = [(queue(&name), from_queue(&name)), (topic(&name), from_topic(&name))];
        for (to, from) in plain.into_iter().chain(durable) {
            let mut consumer =
                connection.subscribe(from.clone().acknowledge(mode).max_messages(100)).unwrap();
            persist(&connection, &to, 0..20);
            let tags = [(); 4].map(|()| next(&mut consumer).tag());
            assert_eq!(consumer.acknowledge([tags[1]]).is_err(), mode == Transacted);
            consumer.recover().unwrap();
            let again = repeated.iter().map(|&number| (number, 2));
            let expected: Vec<_> = again.chain((4..20).map(|number| (number, 1))).collect();
            assert_eq!(take_counted(&mut consumer, expected.len()), expected, "{mode:?} {from:?}");
            drain(consumer, []);
        }
    }
}

#[test]
fn a_rollback_works_with_no_prefetch_and_at_max_messages() {
    let broker = Setup::new().queues("fetched prefetch=none\ncounted").start();
    let connection = broker.connect();
    let mut transaction = connection.transaction(Persistent).unwrap();
    for (name, max_messages) in [("fetched", u64::MAX), ("counted", 3)] {
        persist(&connection, &queue(name), 0..5);
        let mut consumer =
            connection.subscribe(transacted(name).max_messages(max_messages)).unwrap();
        expect(&mut consumer, [0]);
        transaction.rollback([&mut consumer]).unwrap();
        assert_eq!(take_counted(&mut consumer, 2), [(0, 2), (1, 1)]);
        transaction.commit([&mut consumer]).unwrap();
        consumer.close().unwrap();
        drain(broker.subscribe(from_queue(name)), 2..5);
    }
}

#[tokio::test]
async fn the_async_client_has_durables_transactions_and_resending() {
    let broker = Setup::new().with_stores().start();
    let connection = ringcast::tokio::Connection::connect(&broker.url).await.unwrap();
    let durable = from_topic("safe.news").durable("reader").acknowledge(Transacted);
    let mut input = connection.subscribe(durable).await.unwrap();
    let mut producer = connection.producer(Persistent).unwrap();
    let id = producer.send(&topic("safe.news"), &numbered(0, 0)).await.unwrap();
    let mut resumed = connection.resume_producer(Persistent, id).unwrap();
    resumed.send(&topic("safe.news"), &numbered(0, 0)).await.unwrap();
    assert_eq!(resumed.next_id(), producer.next_id());

    let mut transaction = connection.transaction(Persistent).unwrap();
    for count in 1..=3 {
        let delivery = input.receive(PATIENCE).await.unwrap().unwrap().into_delivery().unwrap();
        assert_eq!(delivery.delivery_count(), count);
        match count {
            1 => input.recover().unwrap(),
            2 => {
                transaction.send(&queue("out"), &numbered(100, 0)).await.unwrap();
                transaction.rollback([&mut input]).await.unwrap();
            }
            _ => {
                transaction.send(&queue("out"), &delivery).await.unwrap();
                transaction.commit([&mut input]).await.unwrap();
            }
        }
    }
    input.close().await.unwrap();
    assert_eq!(broker.count("durable_messages"), 0);
    connection.delete_durable("reader").await.unwrap();
    assert_eq!(broker.count("durables"), 0);
    drain(broker.subscribe(from_queue("out")), [0]);
}
