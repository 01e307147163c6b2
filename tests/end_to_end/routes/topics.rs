//! Which topic messages cross, and how far.

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::Message;

use super::*;
use crate::topic_messages::with;

#[test]
fn a_route_carries_every_mode_both_ways_once_and_never_back() {
    for setup in layouts() {
        let own =
            |name| setup.clone().set("server", name).set("routing", "on").topics("g.> global");
        let (a, b) = pair(&own("A"), &own("B"));
        let wanting = [(&a, "g.>"), (&b, "g.>"), (&b, "g.*"), (&b, "g.x")];
        let mut consumers = wanting.map(|(broker, it)| broker.subscribe(from_topic(it)));
        await_interest(&a, "B", 3);
        await_interest(&b, "A", 1);
        for mode in [Reliable, NonPersistent, Persistent] {
            for from in [&a, &b] {
                let sized = |n| (topic("g.x"), numbered(n, if n == 7 { 200_000 } else { 0 }));
                publish_all(&from.connect(), mode, (0..300).map(sized));
                consumers.iter_mut().for_each(|consumer| expect(consumer, 0..300));
            }
        }
        await_crossed(&a, "B", "sent", 900);
        await_crossed(&b, "A", "sent", 900);
        consumers.iter_mut().for_each(expect_nothing);
    }
}

#[test]
fn only_what_is_wanted_and_global_at_both_ends_crosses() {
    let (a, b) = pair(&named("A").topics(">\ng.> global\nonly_a global"), &named("B"));
    let (mut one, connection) = (watch((&b, "B"), &a, "g.one"), a.connect());
    publish(&connection, &topic("g.other"), 0..5);
    publish(&connection, &topic("g.one"), 5..6);
    expect(&mut one, [5]);
    await_crossed(&a, "B", "sent", 1);

    let mut all = b.subscribe(from_topic(">"));
    await_interest(&a, "B", 2);
    for (name, number) in [("local", 6), ("only_a", 7), ("g.other", 8)] {
        publish(&connection, &topic(name), number..number + 1);
    }
    expect(&mut all, [8]);
    await_crossed(&b, "A", "dropped", 1);
    b.process.await_line("cannot deliver to topic only_a: it is not `global` here");
    expect_nothing(&mut all);

    all.close().unwrap();
    one.close().unwrap();
    await_interest(&a, "B", 0);
}

#[test]
fn more_than_a_window_crosses_in_order_over_many_topics() {
    let (a, b) = pair(&named("A"), &named("B"));
    let mut consumer = watch((&b, "B"), &a, "g.>");
    for mode in [NonPersistent, Persistent] {
        let message = |n| (topic(&format!("g.{}", n % 400)), numbered(n, 1000));
        publish_all(&a.connect(), mode, (0..6000).map(message));
        let mut due = Vec::from_iter(0..400);
        for _ in 0..6000 {
            let delivery = next(&mut consumer);
            let index = number_of(&delivery) % 400;
            assert_eq!(delivery.destination().name(), format!("g.{index}"));
            assert_eq!(number_of(&delivery), due[index as usize]);
            due[index as usize] += 400;
        }
    }
}

#[test]
fn mhop_routes_pass_messages_on_and_a_1hop_zone_does_not() {
    let b = named("B").start();
    let [a, c] = ["A", "C"].map(|name| start(&named(name), &to("B", &b, "")));
    let mut far = watch((&c, "B"), &a, "g.x");
    for mode in [Reliable, Persistent] {
        publish_sized(&a.connect(), mode, &topic("g.x"), 0..50, 0);
        expect(&mut far, 0..50);
    }

    // A triangle in one zone, and D beyond it.
    let zone = "zone_name = z\nzone_type = 1hop";
    let a = named("A").start();
    let b = start(&named("B"), &to("A", &a, zone));
    let c = start(&named("C"), &(to("A", &a, zone) + &to("B", &b, zone)));
    let d = start(&named("D"), &to("C", &c, ""));
    let mut consumers = [&a, &b, &c, &d].map(|broker| broker.subscribe(from_topic("g.x")));
    for (broker, peers) in [(&a, "BC"), (&b, "AC"), (&c, "ABD"), (&d, "C")] {
        peers.chars().for_each(|peer| await_interest(broker, &peer.to_string(), 1));
    }
    for from in [&a, &b, &c, &d] {
        for mode in [Reliable, Persistent] {
            publish_sized(&from.connect(), mode, &topic("g.x"), 0..50, 0);
            consumers.iter_mut().for_each(|consumer| expect(consumer, 0..50));
        }
    }
    consumers.iter_mut().for_each(expect_nothing);
}

#[test]
fn selectors_narrow_each_direction_and_leave_other_topics_alone() {
    let a = named("A").start();
    let lines = "outgoing_topic = g.x selector=\"n < 2\"\noutgoing_topic = g.x\nselector = n = 4\n\
        incoming_topic = g.* \"n > 2\"";
    let b = start(&named("B"), &to("A", &a, lines));
    let (mut at_a, mut at_b) = (watch((&a, "A"), &b, "g.>"), watch((&b, "B"), &a, "g.>"));
    let send = |from: &Broker, mode, name| {
        let message = |n| (topic(name), with(numbered(n, 0), "n", n as i32));
        publish_all(&from.connect(), mode, (0..5).map(message));
    };
    for mode in [Reliable, Persistent] {
        for (from, name, for_a, for_b) in [
            (&b, "g.x", &[0, 1, 4][..], &[0, 1, 2, 3, 4][..]),
            (&a, "g.x", &[0, 1, 2, 3, 4], &[3, 4]),
            (&a, "g.x.y", &[0, 1, 2, 3, 4], &[0, 1, 2, 3, 4]),
        ] {
            send(from, mode, name);
            expect(&mut at_a, for_a.iter().copied());
            expect(&mut at_b, for_b.iter().copied());
        }
    }
}

#[test]
fn a_reply_finds_its_temporary_destination_two_hops_back() {
    let b = named("B").start();
    let [a, c] = ["A", "C"].map(|name| start(&named(name), &to("B", &b, "")));
    let mut requests = watch((&c, "B"), &a, "g.ask");
    let (asker, replier) = (a.connect(), c.connect());
    for mode in [NonPersistent, Persistent] {
        let (to_queue, to_topic) = (asker.temporary_queue(), asker.temporary_topic());
        let (to_queue, to_topic) = (to_queue.unwrap(), to_topic.unwrap());
        for (reply_to, subscription) in
            [(&to_queue, from_queue(to_queue.name())), (&to_topic, from_topic(to_topic.name()))]
        {
            let mut replies = asker.subscribe(subscription).unwrap();
            for number in 0..3 {
                let request = Message::text("?").with_reply_to(reply_to);
                publish_all(&asker, mode, [(topic("g.ask"), request)]);
                let back = next(&mut requests).reply_to().unwrap();
                let reply = numbered(number, 0).with_reply_to(&back);
                publish_all(&replier, mode, [(back, reply)]);
                expect(&mut replies, [number]);
            }
        }
    }
}
