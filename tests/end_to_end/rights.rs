//! Each operation against each right, and what a right's coming and going does to open connections.

use std::fs;

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::{Acknowledge, Connection, Error, ErrorCode, Event, Message, Subscription};
use rustix::process::Signal;

use crate::support::*;

const QUEUE_RIGHTS: [&str; 3] = ["send", "receive", "browse"];
const TOPIC_RIGHTS: [&str; 4] = ["publish", "subscribe", "durable", "use_durable"];

fn secure() -> Setup {
    Setup::new().queues(">\nsecret.> secure").topics(">\nsecret.> secure")
}

fn send(connection: &Connection, to: &ringcast::Destination) -> Result<(), Error> {
    connection.producer(Persistent)?.send(to, &numbered(0, 0)).map(drop)
}

fn open(connection: &Connection, subscription: Subscription) -> Result<(), Error> {
    connection.subscribe(subscription)?.close()
}

/// Takes the connection, and the first element of the names to use.
type Operation = fn(&Connection, &str) -> Result<(), Error>;

/// Each with the rights that allow it.
const OPERATIONS: [(&str, Operation, &[&str]); 11] = [
    ("send", |it, at| send(it, &queue(&format!("{at}.q"))), &["send"]),
    ("look up", |it, at| it.check_destination(&queue(&format!("{at}.q"))), &["send"]),
    (
        "commit",
        |it, at| {
            let mut transaction = it.transaction(Persistent)?;
            transaction.send(&queue(&format!("{at}.q")), &numbered(0, 0))?;
            transaction.commit([])
        },
        &["send"],
    ),
    ("receive", |it, at| open(it, from_queue(&format!("{at}.q"))), &["receive"]),
    ("browse", |it, at| open(it, Subscription::browse(&format!("{at}.q"))?), &["browse"]),
    ("publish", |it, at| send(it, &topic(&format!("{at}.t"))), &["publish"]),
    ("subscribe", |it, at| open(it, from_topic(&format!("{at}.t"))), &["subscribe"]),
    ("subscribe to all", |it, at| open(it, from_topic(&format!("{at}.>"))), &["subscribe"]),
    ("share", |it, at| open(it, from_topic(&format!("{at}.t")).shared(at)), &["subscribe"]),
    (
        "use a durable",
        |it, at| open(it, from_topic(&format!("{at}.t")).durable(at)),
        &["durable", "use_durable"],
    ),
    (
        "make and delete a durable",
        |it, at| {
            open(it, from_topic(&format!("{at}.t")).durable("new"))?;
            it.delete_durable("new")
        },
        &["durable"],
    ),
];

#[test]
fn each_operation_needs_its_right_on_a_secure_destination_with_authorization_on() {
    let queues = QUEUE_RIGHTS.map(|right| format!("QUEUE=secret.> USER={right} PERM={right}\n"));
    let topics = TOPIC_RIGHTS.map(|right| format!("TOPIC=secret.> USER={right} PERM={right}\n"));
    let acl = queues.concat() + &topics.concat();
    for is_on in [true, false] {
        let setup = secure().durables("secret.t secret\nopen.t open").set("authorization", is_on);
        let broker = setup.start_in(folder_with_grants(&acl, &["nobody"]));
        for user in QUEUE_RIGHTS.into_iter().chain(TOPIC_RIGHTS).chain(["nobody", "admin"]) {
            let connection = if user == "admin" { broker.as_admin() } else { broker.as_user(user) };
            for (name, operation, rights) in OPERATIONS {
                operation(&connection, "open").unwrap_or_else(|it| panic!("{user}, {name}: {it}"));
                let is_allowed = !is_on || user == "admin" || rights.contains(&user);
                let refusal = operation(&connection, "secret").err().map(|it| it.code().unwrap());
                let expected = (!is_allowed).then_some(ErrorCode::NOT_AUTHORIZED);
                assert_eq!(refusal, expected, "{user}, {name}, authorization {is_on}");
            }
        }
    }
}

#[test]
fn only_the_granted_user_can_use_a_queue_that_commands_have_secured() {
    let setup = Setup::new().queues("");
    let broker = setup.start();
    broker.command(&[
        "create queue orders",
        "create user ann password=ann-pw",
        "create user bob password=bob-pw",
        "set server authorization=enabled",
        "addprop queue orders secure",
        "grant queue orders ann send,receive",
    ]);
    let check = |broker: &Broker| {
        let (ann, bob) = (broker.as_user("ann"), broker.as_user("bob"));
        assert_eq!(code_of(Connection::connect(&broker.url)), ErrorCode::BAD_LOGIN);
        assert_eq!(code_of(send(&bob, &queue("orders"))), ErrorCode::NOT_AUTHORIZED);
        assert_eq!(code_of(bob.subscribe(from_queue("orders"))), ErrorCode::NOT_AUTHORIZED);
        persist(&ann, &queue("orders"), 0..3);
        drain(ann.subscribe(from_queue("orders")).unwrap(), 0..3);
    };
    check(&broker);
    let folder = broker.stop(Signal::KILL);
    check(&Broker::start(ringcast("serve --http off --config").arg(folder.path()), folder));
}

#[test]
fn a_wildcard_subscriber_gets_only_what_it_may_see() {
    let acl = "TOPIC=secret.a USER=ann PERM=subscribe,durable";
    let broker = secure().topics("> lastValue\nsecret.> secure").start_secured(acl);
    let (admin, ann) = (broker.as_admin(), broker.as_user("ann"));
    let live = ann.subscribe(from_topic(">")).unwrap();
    let durable = ann.subscribe(from_topic(">").durable("ann's")).unwrap();
    let shared = ann.subscribe(from_topic(">").shared("ann's")).unwrap();
    open(&admin, from_topic(">").durable("admin's")).unwrap();
    persist(&admin, &topic("secret.b"), 100..103);
    persist(&admin, &topic("secret.a"), 0..3);
    let borrowed = ann.subscribe(from_topic(">").durable("admin's")).unwrap();
    [live, durable, shared, borrowed].into_iter().for_each(|consumer| drain(consumer, 0..3));
    drain(admin.subscribe(from_topic(">").durable("admin's")).unwrap(), 100..103);
    assert_eq!(total(&admin.statistics().unwrap(), "durable_messages ann's"), 0);

    let mut screen = ann.subscribe(from_topic(">").snapshot()).unwrap();
    expect(&mut screen, [2]);
    assert!(!matches!(next_event(&mut screen), Event::Message(_)));
    let stranger = broker.as_user("nobody");
    assert_eq!(code_of(stranger.delete_durable("ann's")), ErrorCode::NOT_AUTHORIZED);
    let takeover = stranger.subscribe(from_topic("open").durable("ann's"));
    assert_eq!(code_of(takeover), ErrorCode::NOT_AUTHORIZED);
    ann.delete_durable("ann's").unwrap();
}

#[test]
fn a_bridge_copies_only_where_the_sender_may_send() {
    let folder = folder_with_grants("QUEUE=secret.q USER=ann PERM=send", &["nobody"]);
    fs::write(folder.path().join("bridges.conf"), "[queue:source]\nqueue=secret.q").unwrap();
    let broker = secure().set("authorization", "on").start_in(folder);
    let (admin, nobody) = (broker.as_admin(), broker.as_user("nobody"));
    assert_eq!(code_of(send(&nobody, &queue("source"))), ErrorCode::NOT_AUTHORIZED);
    publish(&nobody, &queue("source"), 1..2);
    assert_eq!(total(&admin.statistics().unwrap(), "messages_refused not_authorized"), 2);
    persist(&broker.as_user("ann"), &queue("source"), 2..3);
    drain(admin.subscribe(from_queue("source")).unwrap(), [1, 2]);
    drain(admin.subscribe(from_queue("secret.q")).unwrap(), [2]);
}

#[test]
fn a_secure_temporary_queue_is_open_to_its_maker_and_to_granted_senders() {
    let setup = Setup::new().queues("$TMP$.> secure");
    let broker = setup.start_secured("QUEUE=$TMP$.> USER=ann PERM=all");
    let (maker, ann) = (broker.as_user("nobody"), broker.as_user("ann"));
    let replies = maker.temporary_queue().unwrap();
    assert_eq!(code_of(send(&broker.as_user("nobody"), &replies)), ErrorCode::NOT_AUTHORIZED);
    assert_eq!(code_of(ann.subscribe(from_queue(replies.name()))), ErrorCode::NOT_PERMITTED);
    persist(&ann, &replies, 0..1);
    persist(&maker, &replies, 1..2);
    drain(maker.subscribe(from_queue(replies.name())).unwrap(), 0..2);
}

#[test]
fn monitors_and_statistics_need_admin_rights_and_bodies_those_of_their_origin() {
    let broker = secure().start_secured("ADMIN USER=watcher PERM=view-all");
    let (nobody, watcher) = (broker.as_user("nobody"), broker.as_user("watcher"));
    assert_eq!(code_of(nobody.subscribe(from_topic("$sys.monitor.>"))), ErrorCode::NOT_AUTHORIZED);
    assert_eq!(code_of(nobody.statistics()), ErrorCode::NOT_AUTHORIZED);
    watcher.statistics().unwrap();
    let [mut bodies, mut notes] = ["Q", "q"]
        .map(|class| watcher.subscribe(from_topic(&format!("$sys.monitor.{class}.r.>"))).unwrap());
    persist(&broker.as_admin(), &queue("secret.q"), 0..1);
    assert_eq!(next(&mut notes).destination().name(), "$sys.monitor.q.r.secret.q");
    persist(&broker.as_admin(), &queue("open"), 0..1);
    assert_eq!(next(&mut bodies).destination().name(), "$sys.monitor.Q.r.open");
}

#[test]
fn an_undelivered_or_delayed_message_needs_the_rights_of_its_origin() {
    let queues = "> preserveUndelivered\nsecret.> secure\n*.stale expiration=1msec\n*.slow redeliveryDelay=1hour";
    let broker =
        Setup::new().queues(queues).start_secured("QUEUE=secret.> USER=ann PERM=receive,browse");
    let (admin, ann, nobody) = (broker.as_admin(), broker.as_user("ann"), broker.as_user("nobody"));
    for (number, at) in [(0, "secret"), (1, "open")] {
        persist(&admin, &queue(&format!("{at}.stale")), number..number + 1);
        let count = || total(&admin.statistics().unwrap(), "queue_messages $sys.undelivered");
        wait_until("it has expired", || count() == number + 1);
        persist(&admin, &queue(&format!("{at}.slow")), number..number + 1);
        let subscription = from_queue(&format!("{at}.slow")).acknowledge(Acknowledge::Client);
        let mut consumer = admin.subscribe(subscription).unwrap();
        expect(&mut consumer, [number]);
        consumer.close().unwrap();
    }
    for name in ["$sys.undelivered", "$sys.redelivery.delay"] {
        for (user, expected) in [(&nobody, &[1][..]), (&ann, &[0, 1])] {
            let mut browser = user.subscribe(Subscription::browse(name).unwrap()).unwrap();
            let mut seen = Vec::new();
            while let Some(Event::Message(message)) = browser.receive(PATIENCE).unwrap() {
                seen.push(number_of(&message));
            }
            seen.sort();
            assert_eq!(seen, expected, "{name}");
        }
    }
    let mut consumer = nobody.subscribe(from_queue("$sys.undelivered")).unwrap();
    expect(&mut consumer, [1]);
    expect_nothing(&mut consumer);
    broker.command(&["grant queue secret.> nobody receive"]);
    drain(consumer, [0]);
}

#[test]
fn a_revoked_right_stops_an_open_producer_and_consumer_and_loses_nothing() {
    let broker = secure().start_secured("QUEUE=secret.q USER=ann PERM=all");
    let (ann, orders) = (broker.as_user("ann"), queue("secret.q"));
    let mut producer = ann.producer(NonPersistent).unwrap();
    let mut transaction = ann.transaction(Persistent).unwrap();
    let mut consumer =
        ann.subscribe(from_queue("secret.q").acknowledge(Acknowledge::Transacted)).unwrap();
    (0..3).for_each(|number| _ = producer.send(&orders, &numbered(number, 0)).unwrap());
    expect(&mut consumer, [0]);
    broker.command(&["revoke queue secret.q ann send,receive"]);
    assert_eq!(code_of(producer.send(&orders, &numbered(9, 0))), ErrorCode::NOT_AUTHORIZED);
    assert_eq!(code_of(consumer.receive(PATIENCE)), ErrorCode::NOT_AUTHORIZED);
    assert_eq!(code_of(transaction.commit([&mut consumer])), ErrorCode::NOT_AUTHORIZED);
    consumer.close().unwrap();
    broker.command(&["grant queue secret.q ann all"]);
    producer.send(&orders, &numbered(3, 0)).unwrap();
    drain(ann.subscribe(from_queue("secret.q")).unwrap(), 0..4);
}

#[test]
fn deleting_a_secure_queue_leaves_nothing_under_its_open_name() {
    let broker = Setup::new().queues(">\norders secure").start_secured("");
    let admin = broker.as_admin();
    persist(&admin, &queue("orders"), 0..20);
    let mut holder =
        admin.subscribe(from_queue("orders").acknowledge(Acknowledge::Client)).unwrap();
    expect(&mut holder, [0]);
    broker.command(&["delete queue orders"]);
    assert_eq!(total(&admin.statistics().unwrap(), "messages_discarded purged"), 20);
    drain(broker.as_user("nobody").subscribe(from_queue("orders")).unwrap(), []);
}

#[test]
fn a_live_wildcard_subscriber_follows_grants_and_the_secure_property() {
    let broker = Setup::new().start_secured("");
    let admin = broker.as_admin();
    let mut producer = admin.producer(NonPersistent).unwrap();
    let nobody = broker.as_user("nobody");
    let [mut all, mut one] = [">", "news"].map(|it| nobody.subscribe(from_topic(it)).unwrap());
    let mut send = |number| producer.send(&topic("news"), &numbered(number, 0)).unwrap();
    send(0);
    broker.command(&["create topic news secure"]);
    send(1);
    broker.command(&["grant topic news group=all subscribe"]);
    send(2);
    broker.command(&["revoke topic news group=all subscribe"]);
    send(3);
    broker.command(&["set server authorization=disabled"]);
    send(4);
    expect(&mut all, [0, 2, 4]);
    expect(&mut one, [0]);
    assert_eq!(code_of(one.receive(PATIENCE)), ErrorCode::NOT_AUTHORIZED);
}

#[test]
fn making_a_topic_secure_takes_it_and_its_bridged_copies_off_multicast() {
    in_loopback_namespace(|| {
        let folder = folder_with_grants("TOPIC=> USER=ann PERM=all", &[]);
        fs::write(folder.path().join("bridges.conf"), "[topic:source]\ntopic=quotes.copy").unwrap();
        let setup = Setup::new().channel(
            "quotes",
            "239.255.0.1:7223",
            &["interface = 127.0.0.1", "ttl = 0"],
        );
        let broker = setup.set("authorization", "on").start_in(folder);
        let (admin, ann) = (broker.as_admin(), broker.as_user("ann"));
        let count = |name| total(&admin.statistics().unwrap(), name);
        let mut screen = ann.subscribe(from_topic("quotes.>")).unwrap();
        let mut producer = admin.producer(Reliable).unwrap();
        let mut pass = |name, number| {
            producer.send(&topic(name), &Message::text(format!("{number}"))).unwrap();
            expect(&mut screen, [number]);
        };
        pass("quotes.a", 0);
        pass("source", 1);
        assert_eq!(count("channel_messages_published"), 2);
        assert!(count("channel_history_bytes") > 0);
        broker.command(&["create topic quotes.a secure", "create topic source secure"]);
        assert_eq!(count("channel_history_bytes"), 0);
        pass("quotes.a", 2);
        pass("source", 3);
        assert_eq!(count("channel_messages_published"), 2);
        pass("quotes.b", 4);
        assert_eq!(count("channel_messages_published"), 3);
        assert!(!ann.subscribe(from_topic("quotes.a")).unwrap().is_multicast());
    });
}
