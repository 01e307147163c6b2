//! Messages that can never come in, and peers that would take too much memory.

use ringcast::DeliveryMode::{NonPersistent, Persistent};
use ringcast::wire::codec::Put;
use ringcast::wire::framing;

use super::refusals::raw_route;
use super::*;

#[test]
fn a_message_that_can_never_fit_is_dropped_and_those_behind_it_arrive() {
    let a = named("A")
        .set("max_client_msg_size", "100KB")
        .topics("g.> global\ng.small maxbytes=1KB,overflowPolicy=rejectIncoming")
        .queues("q global,maxbytes=1KB\nsource global");
    let (a, b) = pair(&a, &named("B").queues("q@A\nsource@A"));
    a.command(&["create bridge source=queue:source target=queue:q"]);
    let mut durable = a.subscribe(from_topic("g.*").durable("d"));
    await_stored(&b, "A", 2);
    let (sender, mut dropped) = (b.connect(), 0);
    let mut lose = |mode, to: ringcast::Destination, bytes, cause: &str| {
        publish_all(&sender, mode, [(to.clone(), numbered(0, bytes)), (to, numbered(1, 0))]);
        dropped += 1;
        await_crossed(&a, "B", "dropped", dropped);
        assert_contains(&route_row(&a, "B")["last_drop"], cause);
    };
    lose(Persistent, topic("g.small"), 2000, "larger than its maxbytes");
    expect(&mut durable, [1]);
    for mode in [Persistent, NonPersistent] {
        lose(mode, topic("g.x"), 5_000_000, "larger than max_client_msg_size");
        expect(&mut durable, [1]);
    }
    for name in ["q", "source"] {
        lose(Persistent, queue(name), 2000, "larger than its maxbytes");
        drain(a.subscribe(from_queue("q")), [1]);
    }
}

#[test]
fn without_swapping_a_message_that_memory_can_never_hold_is_dropped() {
    let a = named("A").set("max_msg_memory", "8MB").set("msg_swapping", "disabled");
    let (a, b) = pair(&a.queues("q global"), &named("B").queues("q@A"));
    let cases = [(NonPersistent, 9_000_000), (NonPersistent, 4_500_000), (Persistent, 4_500_000)];
    for ((mode, bytes), dropped) in cases.into_iter().zip(1..) {
        let messages = [numbered(0, bytes), numbered(1, 1_000_000)];
        publish_all(&b.connect(), mode, messages.map(|it| (queue("q"), it)));
        drain(a.subscribe(from_queue("q")), [1]);
        await_crossed(&a, "B", "dropped", dropped);
        assert_contains(&route_row(&a, "B")["last_drop"], "needs more than max_msg_memory");
    }
}

#[test]
fn long_messages_for_several_queues_all_cross_when_they_must_take_turns() {
    let setups = ["A", "B"].map(|name| named(name).queues("q0@B\nq1@B\nq2@B"));
    let (a, b) = pair(&setups[0], &setups[1]);
    let b = kill(b);
    for name in ["q0", "q1", "q2"] {
        publish_sized(&a.connect(), NonPersistent, &queue(name), 0..1, 30_000_000);
    }
    await_crossed(&b.revive(&setups[1]), "A", "received", 3);
}

#[test]
fn many_routed_queues_share_what_may_wait_at_their_owner() {
    let queues = String::from_iter((0..2048).map(|number| format!("q{number}@A\n")));
    let (a, b) = (named("A").queues("q0").start(), named("B").queues(&queues).start());
    let (sender, queue) = (b.connect(), queue("q0"));
    publish_sized(&sender, Persistent, &queue, 0..2000, 10);
    publish_sized(&sender, Persistent, &queue, 2000..2001, 500_000);
    b.command(&[&format!("create route A url={}", a.url)]);
    await_problem(&a, "B", "messages wait for");
    // Its share is 64 KB, and 512 messages.
    assert!(b.count("messages_delivered") <= 512);
    a.command(&["addprop queue q0 global"]);
    drain(a.subscribe(from_queue("q0")), 0..2001);
}

#[test]
fn a_peer_that_asks_and_never_reads_is_disconnected() {
    let a = named("A").start();
    let (mut peer, mut bytes) = (raw_route(&a), Vec::new());
    let start = framing::start(&mut bytes, 0x40);
    bytes.put(b"\x01\0\x01\0\x01Xinstance\x01z\0\0\x01\x01Xinstance\0");
    framing::finish(&mut bytes, start);
    peer.write(&bytes);
    await_route(&a, "X", true);

    bytes.clear();
    let start = framing::start(&mut bytes, 0x05);
    bytes.put(&[9, 9, 0]);
    bytes.put_text(&["q".repeat(100), "q".repeat(100)].join("."));
    bytes.put(&[0; 4]);
    framing::finish(&mut bytes, start);
    // Each draws a longer refusal. The broker may close the connection before all are written.
    let _ = std::io::Write::write_all(&mut peer.stream, &bytes.repeat(250_000));
    await_problem(&a, "X", "the peer has left 32 MB unread");
}
