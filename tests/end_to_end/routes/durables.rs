//! PERSISTENT messages for a peer's durable subscriptions.

use ringcast::DeliveryMode::Persistent;

use super::*;

#[test]
fn messages_for_a_far_durable_wait_through_restarts_of_all_three_brokers() {
    let b = named("B").start();
    let [a, c] = ["A", "C"].map(|name| start(&named(name), &to("B", &b, "")));
    let durable = || from_topic("g.*").durable("d");
    c.subscribe(durable()).close().unwrap();
    await_stored(&a, "B", 2);
    await_stored(&b, "C", 2);
    let send = |broker: &Broker, numbers| persist(&broker.connect(), &topic("g.x"), numbers);

    let c = kill(c);
    send(&a, 0..100);
    await_crossed(&a, "B", "sent", 100);
    let b = kill(b);
    await_route(&a, "B", false);
    send(&a, 100..200);
    persist(&a.connect(), &topic("g.not.wanted"), 0..5);
    let a = kill(a).revive(&named("A"));
    send(&a, 200..300);
    let b = b.revive(&named("B"));
    await_route(&a, "B", true);
    send(&a, 300..400);
    let c = c.revive(&named("C"));
    drain(c.subscribe(durable()), 0..400);
    assert_eq!(route_row(&c, "B")["messages_received"], 400);

    c.connect().delete_durable("d").unwrap();
    await_stored(&b, "C", 1);
    await_stored(&a, "B", 1);
}

#[test]
fn what_is_sent_again_after_either_broker_is_killed_arrives_once_and_in_order() {
    let setups = ["A", "B"].map(|name| named(name).queues("q@B"));
    let (mut a, mut b) = pair(&setups[0], &setups[1]);
    let durable = || from_topic("g.x").durable("d");
    b.subscribe(durable()).close().unwrap();
    await_stored(&a, "B", 2);
    let received = |b: &Broker| b.count("peer_messages_received A");
    for round in 0..4 {
        let (before, delivered) = (received(&b), a.count("messages_delivered"));
        // B gets all of these, and A never hears so.
        b.freeze();
        let mut producer = a.connect().producer(Persistent).unwrap();
        producer.set_message_ids(round < 2);
        for number in round * 200..(round + 1) * 200 {
            producer.feed(&topic("g.x"), &numbered(number, 0)).unwrap();
            producer.feed(&queue("q"), &numbered(number, 0)).unwrap();
        }
        producer.sync().unwrap();
        a.await_count("messages_delivered", delivered + 400);
        a.await_count("consumer_backlog_bytes", 0);
        a.await_sleep();
        a.freeze();
        b.thaw();
        wait_until("B has them", || received(&b) == before + 400);
        let killed = kill(a);
        if round % 2 == 0 {
            b = kill(b).revive(&setups[1]);
        }
        a = killed.revive(&setups[0]);
        await_crossed(&a, "B", "sent", 400);
    }
    drain(b.subscribe(durable()), 0..800);
    drain(b.subscribe(from_queue("q")), 0..800);
}

#[test]
fn a_backlog_that_is_crossing_when_a_broker_is_killed_arrives_once_and_in_order() {
    const MESSAGES: u64 = 12_000;
    let setups = ["A", "B"].map(|name| named(name).queues("q@B"));
    let (mut a, b) = pair(&setups[0], &setups[1]);
    let b = kill(b);
    publish_sized(&a.connect(), Persistent, &queue("q"), 0..MESSAGES, 1000);
    let mut b = b.revive(&setups[1]);
    for round in 1..6 {
        wait_until("more have crossed", || b.count("queue_messages q") >= round * MESSAGES / 6);
        if round % 2 == 0 {
            a = kill(a).revive(&setups[0]);
        } else {
            b = kill(b).revive(&setups[1]);
        }
    }
    drain(b.subscribe(from_queue("q").prefetch(1000)), 0..MESSAGES);
    a.await_count("queue_messages q", 0);
}

#[test]
fn a_bridge_wants_its_source_as_a_durable_does() {
    let (a, b) = pair(&named("A"), &named("B"));
    b.command(&["create bridge source=topic:g.x target=queue:copies"]);
    await_stored(&a, "B", 2);
    publish(&a.connect(), &topic("g.x"), 0..3);
    drain(b.subscribe(from_queue("copies")), 0..3);
    let b = kill(b);
    persist(&a.connect(), &topic("g.x"), 3..50);
    let b = b.revive(&named("B"));
    drain(b.subscribe(from_queue("copies")), 3..50);
    b.command(&["delete bridge source=topic:g.x target=queue:copies"]);
    await_stored(&a, "B", 1);
}

#[test]
fn a_durable_deleted_while_the_route_was_down_is_kept_for_no_longer() {
    let (a, b) = pair(&named("A"), &named("B"));
    b.subscribe(from_topic("g.x").durable("d")).close().unwrap();
    await_stored(&a, "B", 2);
    let a = kill(a);
    b.connect().delete_durable("d").unwrap();
    await_stored(&a.revive(&named("A")), "B", 1);
}
