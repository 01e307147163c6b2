//! What a message's headers, and the properties that act on them, mean to a topic's subscribers.

use std::time::{Duration, SystemTime};

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::message::RawMessage;
use ringcast::message::property::{DISABLE_SENDER, MSG_TRACE, PRESERVE_UNDELIVERED, SENDER};
use ringcast::{Acknowledge, ConnectOptions, Connection, ErrorCode, Message, Value};
use rustix::process::Signal;

use crate::multicast::{listen, with_quotes};
use crate::stalled::*;
use crate::support::*;

const BRIEF: Duration = Duration::from_millis(30);
const HOUR: Duration = Duration::from_secs(3600);

pub fn with(message: Message<'static>, name: &str, value: impl Into<Value>) -> Message<'static> {
    message.with_property(name, value).unwrap()
}

#[test]
fn a_lagging_subscriber_gets_higher_priorities_first() {
    for stalled in stalled(Setup::new(), ALL, "") {
        let mut producer = stalled.broker.connect().producer(Persistent).unwrap();
        for (number, priority, bytes) in
            [(3, 4, 0), (4, 4, 70_000), (6, 0, 0), (2, 7, 0), (0, 9, 70_000), (5, 4, 0), (1, 9, 0)]
        {
            producer.set_priority(priority).unwrap();
            producer.feed(&topic("t.a"), &numbered(number, bytes)).unwrap();
        }
        producer.sync().unwrap();
        if stalled.is_live() {
            stalled.broker.await_count("messages_delivered", 8);
        }
        let mut stalled = stalled.interrupt();
        expect(&mut stalled.resume(), 0..7);
    }
}

#[test]
fn an_urgent_message_passes_a_backlog_that_began_with_another() {
    let broker = Setup::new().set("cores", 1).start();
    let connection = broker.connect();
    let subscription = from_topic("t").acknowledge(Acknowledge::Auto).prefetch(1);
    let mut consumer = subscribe_ready(&connection, subscription);
    let mut transaction = connection.transaction(NonPersistent).unwrap();
    for (number, priority) in [(0, 9), (2, 4), (3, 4), (1, 9)] {
        transaction.set_priority(priority).unwrap();
        transaction.send(&topic("t"), &numbered(number, 0)).unwrap();
    }
    transaction.commit([]).unwrap();
    expect(&mut consumer, 0..4);
}

#[test]
fn expired_messages_are_counted_and_preserved_if_they_or_their_topic_ask() {
    let topics = ">\nt.brief.> expiration=30msec\nt.brief.kept preserveUndelivered\nt.lasting expiration=1hour";
    for stalled in stalled(Setup::new().topics(topics), ALL, "") {
        let mut producer = stalled.broker.connect().producer(Persistent).unwrap();
        for (name, time_to_live, message) in [
            ("t.a", BRIEF, numbered(0, 0)),
            ("t.brief.a", HOUR, numbered(1, 0)),
            ("t.brief.kept", HOUR, numbered(2, 70_000)),
            ("t.a", BRIEF, with(numbered(3, 0), PRESERVE_UNDELIVERED, true)),
            ("t.lasting", BRIEF, numbered(4, 0)),
            ("t.a", HOUR, numbered(5, 0)),
        ] {
            producer.set_time_to_live(time_to_live);
            producer.send(&topic(name), &message).unwrap();
        }
        stalled.broker.await_count("messages_discarded expired", 4);
        stalled.broker.await_count("queue_messages $sys.undelivered", 2);
        let mut stalled = stalled.interrupt();
        let (deliveries, missed) = take(&mut stalled.resume(), 2);
        let got: Vec<_> =
            deliveries.iter().map(|it| (number_of(it), it.expiration().is_some())).collect();
        assert_eq!((got, missed), (vec![(4, false), (5, true)], 0));
        let (preserved, _) = take(&mut stalled.broker.subscribe(from_queue("$sys.undelivered")), 2);
        let mut got: Vec<_> =
            preserved.iter().map(|it| (number_of(it), it.undelivered_origin())).collect();
        got.sort_by_key(|&(number, _)| number);
        assert_eq!(got, [(2, Some(topic("t.brief.kept"))), (3, Some(topic("t.a")))]);
    }
}

#[test]
fn a_delayed_message_comes_when_due_to_those_that_subscribed_before_the_send() {
    for setup in on_one_and_two_cores(Setup::new()) {
        let broker = setup.start();
        let subscribe = |name: &str| {
            let all = || from_topic("t.>");
            [all(), all().acknowledge(Acknowledge::Auto), all().durable(name), all().shared(name)]
                .map(|subscription| broker.subscribe(subscription))
        };
        let (mut early, connection) = (subscribe("early"), broker.connect());
        let mut producer = connection.producer(Persistent).unwrap();
        producer.set_delivery_delay(Duration::from_millis(200));
        producer.send(&topic("t.a"), &numbered(0, 70_000)).unwrap();
        let mut late = subscribe("late");
        for consumer in &mut early {
            let delivery = next(consumer);
            assert!(delivery.delivery_time().unwrap() <= SystemTime::now());
        }
        persist(&connection, &topic("t.a"), 1..2);
        early.iter_mut().chain(&mut late).for_each(|consumer| expect(consumer, [1]));
        assert_eq!(broker.count("topic_messages_delayed"), 0);
    }
}

#[test]
fn a_delayed_message_passes_by_a_multicast_subscriber_that_came_after_the_send() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let ((_, mut early), connection) = (listen(lan, 2, &broker), broker.connect());
        let mut producer = connection.producer(Persistent).unwrap();
        producer.set_delivery_delay(Duration::from_millis(300));
        producer.send(&topic("quotes.a"), &numbered(0, 0)).unwrap();
        let (_, mut late) = listen(lan, 2, &broker);
        expect(&mut early, [0]);
        persist(&connection, &topic("quotes.a"), 1..2);
        [&mut early, &mut late].into_iter().for_each(|consumer| expect(consumer, [1]));
    });
}

#[test]
fn a_selector_keeps_what_it_refuses_out_of_the_backlog_and_its_limits() {
    let setup =
        Setup::new().topics(">\nt.a maxmsgs=3\nt.b maxmsgs=3,overflowPolicy=rejectIncoming");
    for stalled in stalled(setup, ALL, "n IS NULL OR n > 6") {
        for name in ["t.a", "t.b"] {
            let messages =
                (0..10).map(|n| (topic(name), with(numbered(n, n as usize * 8000), "n", n as i32)));
            publish_all(&stalled.broker.connect(), Persistent, messages);
        }
        assert_eq!(stalled.broker.count("messages_discarded"), 0);
        let mut stalled = stalled.interrupt();
        expect(&mut stalled.resume(), (7..10).chain(7..10));
    }
}

#[test]
fn no_local_leaves_out_only_the_connections_own_messages() {
    for setup in on_one_and_two_cores(Setup::new()) {
        let broker = setup.start();
        let (own, all) = (broker.connect_as("own"), || from_topic("t.>").no_local());
        let mut deaf = [all(), all().acknowledge(Acknowledge::Auto), all().durable("d")]
            .map(|subscription| own.subscribe(subscription).unwrap());
        let mut hearing = [own.subscribe(from_topic("t.a")).unwrap(), broker.subscribe(all())];
        persist(&own, &topic("t.a"), 0..1);
        let mut transaction = own.transaction(Persistent).unwrap();
        transaction.send(&topic("t.a"), &numbered(1, 70_000)).unwrap();
        transaction.commit([]).unwrap();
        persist(&broker.connect(), &topic("t.a"), 2..3);
        deaf.iter_mut().for_each(|consumer| expect(consumer, [2]));
        hearing.iter_mut().for_each(|consumer| expect(consumer, 0..3));
    }
}

#[test]
fn a_configured_durable_filters_across_a_restart_and_starts_anew_with_another_selector() {
    let setup = Setup::new().durables("t.a d clientid=own,nolocal,selector=\"n > 0\"");
    let marked = |number, n: i32| (topic("t.a"), with(numbered(number, 0), "n", n));
    let durable = |selector| from_topic("t.a").durable("d").no_local().selector(selector);
    for setup in on_one_and_two_cores(setup) {
        let broker = setup.start();
        publish_all(&broker.connect(), Persistent, [marked(9, 0), marked(0, 1)]);
        let broker = broker.restart(Signal::TERM, &setup);
        let (own, other) = (broker.connect_as("own"), broker.connect());
        publish_all(&own, Persistent, [marked(9, 1)]);
        publish_all(&other, Persistent, [marked(9, 0), marked(1, 1)]);
        drain(own.subscribe(durable("n > 0")).unwrap(), 0..2);
        publish_all(&other, Persistent, [marked(9, 2)]);
        let mut changed = own.subscribe(durable("n > 1")).unwrap();
        publish_all(&other, Persistent, [marked(9, 1), marked(2, 2)]);
        expect(&mut changed, [2]);
    }
}

#[test]
fn the_sender_is_stamped_as_the_topic_says_and_cannot_be_forged() {
    let setup =
        Setup::new().topics(">\nt.named.> sender_name\nt.named.always sender_name_enforced");
    let forged = || numbered(0, 0).with_unchecked_property(SENDER, &"mallory".into());
    let opting_out = || with(numbered(0, 0), DISABLE_SENDER, true);
    let cases = [
        ("t.a", forged(), None),
        ("t.named.a", forged(), Some("alice")),
        ("t.named.a", numbered(0, 70_000), Some("alice")),
        ("t.named.a", opting_out(), None),
        ("t.named.always", opting_out(), Some("alice")),
    ];
    for stalled in stalled(setup, &[Kind::Acknowledging, Kind::Restarted], "") {
        let alice = ConnectOptions::new(&stalled.broker.url).credentials("alice", "");
        let mut producer = Connection::connect(alice).unwrap().producer(Persistent).unwrap();
        cases
            .iter()
            .for_each(|(name, message, _)| _ = producer.send(&topic(name), message).unwrap());
        let mut stalled = stalled.interrupt();
        let mut consumer = stalled.resume();
        for (name, _, sender) in &cases {
            assert_eq!(
                next(&mut consumer).property(SENDER).unwrap(),
                sender.map(Value::from),
                "{name}"
            );
        }
    }
}

#[test]
fn a_traced_message_is_logged_at_each_step_with_its_body_only_if_asked() {
    let broker = Setup::new().topics(">\nt.basic trace\nt.body trace=body").start();
    let mut consumer = broker.subscribe(from_topic("t.>"));
    let mut producer = broker.connect().producer(Persistent).unwrap();
    let untraced = producer.send(&topic("t.a"), &Message::text("untraced")).unwrap();
    for (name, message, shows_body) in [
        ("t.basic", Message::text("first"), false),
        ("t.body", Message::text("second"), true),
        ("t.a", with(Message::text("third"), MSG_TRACE, "body"), true),
    ] {
        let id = producer.send(&topic(name), &message).unwrap().to_string();
        for step in ["message received", "message sent"] {
            let is_it = |line: &&str| line.contains(step) && line.contains(&id);
            wait_until(step, || broker.process.stderr().lines().any(|line| is_it(&line)));
            let log = broker.process.stderr();
            assert_eq!(
                log.lines().find(is_it).unwrap().contains(message.as_text().unwrap()),
                shows_body
            );
        }
    }
    take(&mut consumer, 4);
    assert!(!broker.process.stderr().contains(&untraced.to_string()));
}

#[test]
fn a_shared_subscription_gives_each_message_to_one_consumer_and_ends_with_the_last() {
    for setup in on_one_and_two_cores(Setup::new()) {
        let broker = setup.start();
        let shared = || from_topic("t.>").shared("s").max_messages(5);
        let consumers = [(); 2].map(|()| broker.subscribe(shared()));
        persist(&broker.connect(), &topic("t.a"), 0..12);
        let mut numbers = Vec::new();
        for mut consumer in consumers {
            numbers.extend(take(&mut consumer, 5).0.iter().map(|it| number_of(it)));
            consumer.close().unwrap();
        }
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..10));
        broker.await_count("messages_discarded deleted", 2);
        let mut successor = broker.subscribe(shared());
        persist(&broker.connect(), &topic("t.a"), 12..13);
        expect(&mut successor, [12]);
    }
}

#[test]
fn a_temporary_topic_is_its_connections_to_read_and_dies_with_it() {
    for setup in on_one_and_two_cores(Setup::new().topics("> maxbytes=1\n$TMP$.> lastValue")) {
        let broker = setup.start();
        let (owner, other) = (broker.connect(), broker.connect());
        let temporary = owner.temporary_topic().unwrap();
        let subscription = || from_topic(temporary.name());
        let mut consumers =
            [subscription(), subscription().shared("s")].map(|it| owner.subscribe(it).unwrap());
        assert_eq!(code_of(other.subscribe(subscription())), ErrorCode::NOT_PERMITTED);
        assert_eq!(code_of(owner.subscribe(subscription().durable("d"))), ErrorCode::NOT_PERMITTED);
        let mut producer = other.producer(Persistent).unwrap();
        producer.send(&temporary, &numbered(0, 70_000)).unwrap();
        consumers.iter_mut().for_each(|consumer| expect(consumer, [0]));
        assert_eq!(broker.count("last_values"), 1);
        owner.close().unwrap();
        broker.await_count("last_values", 0);
        assert!(producer.send(&temporary, &numbered(1, 0)).is_err());
        other.close().unwrap();
        broker.await_count("topics", 0);
    }
}

#[test]
fn a_dynamic_topic_needs_a_pattern_and_lasts_while_it_is_used() {
    for setup in on_one_and_two_cores(Setup::new().topics("fixed\nt.>")) {
        let broker = setup.start();
        let connection = broker.connect();
        assert_eq!(
            code_of(connection.subscribe(from_topic("other"))),
            ErrorCode::NO_SUCH_DESTINATION
        );
        let _consumers =
            ["fixed", "t.a", "t.*"].map(|it| connection.subscribe(from_topic(it)).unwrap());
        let mut producer = connection.producer(Persistent).unwrap();
        producer.send(&topic("t.b"), &numbered(0, 0)).unwrap();
        assert_eq!(broker.count("topics"), 3);
        connection.close().unwrap();
        broker.await_count("topics", 1);
    }
}
