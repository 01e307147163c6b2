//! Routed queues. A owns `q`.

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::{Acknowledge, ErrorCode, Message, Subscription};

use super::*;
use crate::topic_messages::with;

fn owner(properties: &str) -> Setup {
    named("A").queues(&format!("q global {properties}"))
}

fn other() -> Setup {
    named("B").queues("q@A\nlocal\nnowhere@A")
}

fn by_hand() -> Subscription {
    from_queue("q").acknowledge(Acknowledge::Explicit)
}

#[test]
fn clients_of_either_broker_send_and_receive_in_order() {
    let (a, b) = pair(&owner("prefetch=50"), &other());
    for (from, at) in [(&b, &a), (&a, &b), (&b, &b)] {
        for mode in [Persistent, NonPersistent] {
            let sized = |n| (queue("q"), numbered(n, if n == 9 { 5_000_000 } else { 5000 }));
            publish_all(&from.connect(), mode, (0..600).map(sized));
            drain(at.subscribe(from_queue("q")), 0..600);
        }
    }
    a.await_count("queue_messages q", 0);
    b.await_count("queue_messages q", 0);
}

#[test]
fn a_far_consumer_has_selectors_browsing_recovery_and_transactions() {
    let (a, b) = pair(&owner("maxRedelivery=3"), &other());
    let message = |n| (queue("q"), with(numbered(n, 0), "n", n as i32));
    publish_all(&a.connect(), Persistent, (0..8).map(message));
    let mut browser = b.subscribe(Subscription::browse("q").unwrap());
    expect(&mut browser, 0..8);
    assert!(!matches!(next_event(&mut browser), ringcast::Event::Message(_)));
    drain(b.subscribe(from_queue("q").selector("n > 5")), 6..8);
    // What a consumer had only prefetched keeps its place.
    let mut brief = b.subscribe(from_queue("q"));
    expect(&mut brief, [0]);
    brief.close().unwrap();

    let connection = b.connect();
    let mut consumer = connection.subscribe(by_hand()).unwrap();
    assert_eq!(take_counted(&mut consumer, 1), [(1, 1)]);
    consumer.recover().unwrap();
    assert_eq!(take_counted(&mut consumer, 1), [(1, 2)]);
    consumer.close().unwrap();
    let mut consumer =
        connection.subscribe(from_queue("q").acknowledge(Acknowledge::Transacted)).unwrap();
    let mut transaction = connection.transaction(Persistent).unwrap();
    assert_eq!(take_counted(&mut consumer, 1), [(1, 3)]);
    transaction.rollback([&mut consumer]).unwrap();
    assert_eq!(take_counted(&mut consumer, 2), [(2, 1), (3, 1)]);
    transaction.send(&queue("local"), &numbered(9, 0)).unwrap();
    transaction.commit([&mut consumer]).unwrap();
    consumer.close().unwrap();
    drain(a.subscribe(from_queue("q")), 4..6);
    drain(b.subscribe(from_queue("local")), [9]);
}

#[test]
fn a_far_consumer_that_fetches_on_each_receive_takes_no_more() {
    let (a, b) = pair(&owner(""), &named("B").queues("q@A prefetch=none"));
    let mut consumer = b.subscribe(from_queue("q"));
    expect_nothing(&mut consumer);
    persist(&a.connect(), &queue("q"), 0..3);
    expect(&mut consumer, [0]);
    drain(a.subscribe(from_queue("q")), 1..3);
}

#[test]
fn sends_and_consumers_wait_for_an_owner_that_is_down() {
    let (a, b) = pair(&owner(""), &other());
    let mut consumer = b.subscribe(by_hand());
    persist(&b.connect(), &queue("q"), 0..1);
    let stale = next(&mut consumer).tag();
    let a = kill(a);
    await_route(&b, "A", false);
    consumer.acknowledge([stale]).unwrap();
    persist(&b.connect(), &queue("q"), 1..20);
    let a = a.revive(&owner(""));
    for number in 0..20 {
        let delivery = next(&mut consumer);
        assert_eq!(number_of(&delivery), number);
        consumer.acknowledge([delivery.tag()]).unwrap();
    }
    consumer.close().unwrap();
    assert_eq!(a.count("queue_messages q"), 0);
}

#[test]
fn messages_wait_in_order_while_the_owner_is_full_or_lacks_the_queue() {
    let (a, b) = pair(&owner("maxmsgs=40"), &other());
    persist(&b.connect(), &queue("q"), 0..100);
    persist(&b.connect(), &queue("nowhere"), 0..3);
    a.await_count("queue_messages q", 40);
    b.await_count("queue_messages q", 60);
    await_problem(&a, "B", "messages wait for queue");
    drain(a.subscribe(from_queue("q")), 0..100);
    await_problem(&a, "B", "messages wait for queue nowhere: the configuration does not allow");

    let cancelled = b.subscribe(from_queue("nowhere")).receive(PATIENCE);
    assert_eq!(code_of(cancelled), ErrorCode::NO_SUCH_DESTINATION);
    a.process.await_line("cannot deliver to queue nowhere");
    a.command(&["create queue nowhere global"]);
    drain(b.subscribe(from_queue("nowhere")), 0..3);
    wait_until("nothing waits", || route_row(&a, "B")["problem"].is_null());
}

#[test]
fn a_send_that_waits_outlasts_the_max_redelivery_of_its_own_broker() {
    let sender = named("B").queues("q@A maxRedelivery=2,store=$sys.failsafe");
    let (a, mut b) = pair(&owner("maxmsgs=1"), &sender);
    persist(&b.connect(), &queue("q"), 0..3);
    for _ in 0..3 {
        await_problem(&a, "B", "messages wait for queue q: the destination is at its maxmsgs");
        let killed = kill(b);
        await_route(&a, "B", false);
        b = killed.revive(&sender);
    }
    drain(a.subscribe(from_queue("q")), 0..3);
}

#[test]
fn two_brokers_that_bridge_one_message_to_a_queue_each_add_a_copy() {
    let a = owner("").start();
    let _spokes = ["B", "C"].map(|name| {
        let spoke = start(&named(name).queues("q@A"), &to("A", &a, ""));
        spoke.command(&["create bridge source=topic:g.t target=queue:q"]);
        await_stored(&a, name, 2);
        spoke
    });
    persist(&a.connect(), &topic("g.t"), 7..8);
    drain(a.subscribe(from_queue("q")), [7, 7]);
}

#[test]
fn requests_on_a_routed_queue_are_answered_from_either_side() {
    let (a, b) = pair(&owner(""), &other());
    for (asking, serving) in [(&b, &a), (&a, &b), (&b, &b)] {
        let (asker, replier) = (asking.connect(), serving.connect());
        let reply_to = asker.temporary_queue().unwrap();
        let mut replies = asker.subscribe(from_queue(reply_to.name())).unwrap();
        publish_all(
            &asker,
            Persistent,
            [(queue("q"), Message::text("?").with_reply_to(&reply_to))],
        );
        let mut requests = replier.subscribe(from_queue("q")).unwrap();
        persist(&replier, &next(&mut requests).reply_to().unwrap(), 7..8);
        expect(&mut replies, [7]);
        requests.close().unwrap();
    }
}
