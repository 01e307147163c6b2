//! Consumers of every kind, and temporary destinations, across a reconnect.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use ringcast::{
    Acknowledge, ConnectOptions, Connection, DeliveryMode, Error, ErrorCode, Event, Multicast,
    Subscription,
};

use super::rig::*;
use crate::support::*;

#[test]
fn what_was_not_acknowledged_comes_again_and_an_old_tag_acknowledges_nothing() {
    for mode in [Acknowledge::Client, Acknowledge::Explicit] {
        let broker = Setup::new().start();
        let proxy = Proxy::to(&broker);
        let connection = proxy.connect();
        persist(&connection, &queue("orders"), 0..6);
        let mut consumer = connection.subscribe(from_queue("orders").acknowledge(mode)).unwrap();
        let [first, second] = [(); 2].map(|()| next(&mut consumer).tag());
        consumer.acknowledge([first]).unwrap();
        broker.await_count("queue_messages orders", 5);
        proxy.cut();
        await_reconnect(&connection);

        let again = [(); 3].map(|()| next(&mut consumer));
        assert_eq!(again.each_ref().map(|it| number_of(it)), [1, 2, 3]);
        assert!(again[0].is_redelivered());
        consumer.acknowledge([second]).unwrap();
        consumer.recover().unwrap();
        let again = [(); 2].map(|()| next(&mut consumer));
        assert_eq!(again.each_ref().map(|it| number_of(it)), [1, 2]);
        consumer.acknowledge(again.map(|it| it.tag())).unwrap();
        consumer.close().unwrap();
        drain(broker.subscribe(from_queue("orders")), 3..6);
    }
}

#[test]
fn held_consumers_go_on_with_the_standby() {
    let mut pair = Pair::of(Setup::new().queues(">\nfetched prefetch=none"));
    let connection = Connection::connect(ConnectOptions::new(&pair.urls).client_id("c")).unwrap();
    let subscriptions = [
        from_queue("orders"),
        from_queue("fetched"),
        from_queue("untracked").acknowledge(Acknowledge::None),
        from_topic("news").durable("mine"),
        from_topic("news").shared_durable("ours"),
    ];
    let mut consumers = subscriptions.map(|it| connection.subscribe(it).unwrap());
    for round in 0..2 {
        pair.fail_over();
        let numbers = round * 50..round * 50 + 50;
        for to in [queue("orders"), queue("fetched"), queue("untracked"), topic("news")] {
            persist(&connection, &to, numbers.clone());
        }
        for consumer in &mut consumers {
            // The last acknowledgements may have gone with the broker.
            let mut fresh = std::iter::repeat_with(|| number_of(&next(consumer)))
                .skip_while(|number| *number < numbers.start);
            assert!(numbers.clone().all(|number| fresh.next() == Some(number)));
        }
    }
}

#[test]
fn consumers_of_one_connection_miss_nothing_wherever_its_link_is_cut() {
    const MESSAGES: u64 = 300;
    let broker = Setup::new().queues(">\nfetched prefetch=none").start();
    let proxy = Proxy::to(&broker);
    let (connection, (cut, cuts)) = (proxy.connect(), mpsc::channel());
    let sources = [
        (queue("auto"), from_queue("auto")),
        (queue("fetched"), from_queue("fetched").acknowledge(Acknowledge::Client)),
        (queue("lazy"), from_queue("lazy").acknowledge(Acknowledge::ExplicitDupsOk).prefetch(50)),
        (topic("leased"), from_topic("leased").acknowledge(Acknowledge::Explicit)),
    ];
    thread::scope(|scope| {
        for (to, subscription) in sources {
            let mut consumer = connection.subscribe(subscription).unwrap();
            let (connection, cut) = (&connection, cut.clone());
            let message = |number| numbered(number, if number % 50 == 7 { 150_000 } else { 0 });
            let messages = (0..MESSAGES).map(move |number| (to.clone(), message(number)));
            scope.spawn(move || publish_all(connection, DeliveryMode::Persistent, messages));
            scope.spawn(move || {
                let (mut seen, deadline) = (BTreeSet::new(), Instant::now() + PATIENCE * 2);
                while seen.len() < MESSAGES as usize {
                    assert!(Instant::now() < deadline, "only {} came", seen.len());
                    let event = consumer.receive(Duration::from_millis(20)).unwrap();
                    let Some(delivery) = event.map(|it| it.into_delivery().unwrap()) else {
                        continue;
                    };
                    let is_new = seen.insert(number_of(&delivery));
                    assert!(is_new || delivery.is_redelivered());
                    if is_new && fastrand::u32(..50) == 0 {
                        cut.send(()).unwrap();
                    }
                    match fastrand::u32(..100) {
                        0 => consumer.recover().unwrap(),
                        _ => consumer.acknowledge([delivery.tag()]).unwrap(),
                    }
                }
            });
        }
        drop(cut);
        cuts.into_iter().for_each(|()| proxy.cut());
    });
}

#[test]
fn a_receive_that_is_waiting_gets_the_next_brokers_message() {
    let mut pair = Pair::of(Setup::new().queues("fetched prefetch=none"));
    let mut consumer = pair.connect().subscribe(from_queue("fetched")).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| expect(&mut consumer, [0]));
        pair.fail_over();
        persist(&pair.connect(), &queue("fetched"), 0..1);
    });
}

#[test]
fn an_acknowledging_subscriber_gets_the_persistent_messages_sent_while_it_was_away() {
    let setup = Setup::new();
    let broker = setup.start();
    let proxy = Proxy::to(&broker);
    let connection = proxy.connect();
    let subscribe = |mode| connection.subscribe(from_topic("news").acknowledge(mode)).unwrap();
    let (mut leased, mut plain) = (subscribe(Acknowledge::Auto), subscribe(Acknowledge::None));
    proxy.sever();
    persist(&broker.connect(), &topic("news"), 0..10);
    proxy.mend();
    expect(&mut leased, 0..10);
    expect_resubscribed(&mut plain);
    persist(&broker.connect(), &topic("news"), 10..11);
    drain(leased, [10]);
    drain(plain, [10]);
}

#[test]
fn an_acknowledging_subscribers_backlog_outlives_its_broker() {
    let mut pair = Pair::of(Setup::new().with_stores());
    let connection = pair.connect();
    let subscription = from_topic("safe.>").acknowledge(Acknowledge::Client);
    let mut subscriber = connection.subscribe(subscription).unwrap();
    persist(&pair.connect(), &topic("safe.news"), 0..200);
    pair.fail_over();
    persist(&pair.connect(), &topic("safe.news"), 200..300);
    await_reconnect(&connection);
    expect(&mut subscriber, 0..300);
}

#[test]
fn a_plain_subscriber_reads_what_had_come_and_is_then_told_and_given_a_snapshot() {
    let broker = Setup::new().topics("prices.> lastValue").start();
    let (proxy, publisher) = (Proxy::to(&broker), broker.connect());
    let connection = proxy.connect();
    let mut subscriber = connection.subscribe(from_topic("prices.>").snapshot()).unwrap();
    assert!(matches!(next_event(&mut subscriber), Event::SnapshotEnd));
    let mut witness = connection.subscribe(from_topic("prices.b")).unwrap();
    publish(&publisher, &topic("prices.b"), 0..3);
    expect(&mut witness, 0..3);
    await_reconnect(&connection);
    proxy.sever();
    publish(&publisher, &topic("prices.b"), 3..5);
    proxy.mend();

    expect(&mut subscriber, 0..3);
    expect_resubscribed(&mut subscriber);
    let last_value = next(&mut subscriber);
    assert_eq!((number_of(&last_value), last_value.is_snapshot()), (4, true));
    assert!(matches!(next_event(&mut subscriber), Event::SnapshotEnd));
    // More than a consumer's window, so that credit must add up.
    thread::scope(|scope| {
        let (mode, to) = (DeliveryMode::NonPersistent, topic("prices.a"));
        scope.spawn(move || publish_sized(&publisher, mode, &to, 0..100, 50_000));
        expect(&mut subscriber, 0..100);
    });
}

#[test]
fn a_browser_ends_with_an_error() {
    let mut pair = Pair::start();
    let connection = pair.connect();
    persist(&connection, &queue("orders"), 0..100);
    let subscription = Subscription::browse("orders").unwrap().prefetch(2);
    let mut browser = connection.subscribe(subscription).unwrap();
    expect(&mut browser, [0]);
    pair.fail_over();
    let error = (0..100).find_map(|_| browser.receive(PATIENCE).err());
    assert!(matches!(error, Some(Error::Interrupted(_))), "{error:?}");
    await_reconnect(&connection);
    browser.close().unwrap();
}

#[test]
fn a_consumer_that_cannot_be_restored_fails_alone() {
    let broker = Setup::new().queues("kept\ngone").start();
    let proxy = Proxy::to(&broker);
    let connection = proxy.connect();
    let [mut kept, mut gone] =
        ["kept", "gone"].map(|name| connection.subscribe(from_queue(name)).unwrap());
    proxy.sever();
    Process::run(&mut broker.client("admin delete queue gone"), "").exited(0);
    proxy.mend();
    assert_eq!(code_of(gone.receive(PATIENCE)), ErrorCode::NO_SUCH_DESTINATION);
    drop(gone);
    persist(&connection, &queue("kept"), 0..1);
    expect(&mut kept, [0]);
}

#[test]
fn requests_are_answered_on_the_same_temporary_queue_after_a_failover() {
    let mut pair = Pair::start();
    let (asking, answering) = (pair.connect(), pair.connect());
    let deleted = asking.temporary_queue().unwrap();
    asking.delete_temporary(&deleted).unwrap();
    let mut requester = asking.requester(DeliveryMode::NonPersistent).unwrap();
    let mut requests = answering.subscribe(from_queue("questions")).unwrap();
    let mut replies = answering.producer(DeliveryMode::Persistent).unwrap();
    let mut exchange = |number| {
        thread::scope(|scope| {
            let answered = scope.spawn(|| {
                let request = next(&mut requests);
                let reply_to = request.reply_to().unwrap();
                replies.send(&reply_to, &request).unwrap();
                reply_to
            });
            let reply = requester.request(&queue("questions"), &numbered(number, 0), PATIENCE);
            assert_eq!(number_of(&reply.unwrap().unwrap()), number);
            answered.join().unwrap()
        })
    };
    let before = exchange(0);
    pair.fail_over();
    await_reconnect(&answering);
    await_reconnect(&asking);
    assert_eq!(exchange(1), before);
    assert_eq!(code_of(asking.check_destination(&deleted)), ErrorCode::NO_SUCH_DESTINATION);
}

#[test]
fn a_request_without_a_timeout_fails_if_its_reply_may_be_lost() {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    let mut requester = proxy.connect().requester(DeliveryMode::Reliable).unwrap();
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            broker.await_count("queue_messages questions", 1);
            proxy.cut();
        });
        requester.request(&queue("questions"), &numbered(0, 0), None)
    });
    assert!(matches!(outcome, Err(Error::Interrupted(_))), "{outcome:?}");
}

#[test]
fn a_subscriber_joins_the_next_brokers_multicast() {
    in_loopback_namespace(|| {
        let channel = ["interface = 127.0.0.1", "ttl = 0"];
        let mut pair = Pair::of(Setup::new().channel("quotes", "239.255.72.1:7301", &channel));
        let connection = pair.connect();
        let subscription = from_topic("quotes.>").multicast(Multicast::Require);
        let mut subscriber = connection.subscribe(subscription).unwrap();
        for (round, name) in (0..).zip(["quotes.a", "quotes.b", "quotes.a"]) {
            if round > 0 {
                pair.fail_over();
                expect_resubscribed(&mut subscriber);
            }
            let numbers = round * 500..round * 500 + 500;
            publish_sized(&connection, DeliveryMode::Reliable, &topic(name), numbers.clone(), 0);
            assert_eq!(next(&mut subscriber).destination().name(), name);
            expect(&mut subscriber, numbers.skip(1));
            assert!(subscriber.is_multicast());
        }
    });
}
