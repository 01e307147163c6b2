//! A server that is down, killed or frozen.

use std::time::{Duration, SystemTime};

use ringcast::DeliveryMode::NonPersistent;
use rustix::process::Signal;

use super::{Nats, await_column, row, start};
use crate::support::*;

/// Starts the server, and subscribes before the broker can send it anything.
fn restore(nats: &mut Nats, broker: &Broker) -> super::server::Client {
    broker.freeze();
    nats.start("");
    let outside = nats.listen("out");
    broker.thaw();
    outside
}

#[test]
fn exports_wait_while_the_server_is_down_and_all_goes_on_when_it_is_back() {
    let Some(mut nats) = Nats::down() else { return };
    let broker = start(Setup::new().topics("out export=nats").queues(">"), &nats, "");
    await_column(&broker, "problem", "Connection refused");
    for round in 0..2 {
        let (name, numbers) = (format!("in{round}"), round * 100..round * 100 + 100);
        broker.command(&[&format!("create queue {name} import=nats")]);
        let mut producer = broker.connect().producer(NonPersistent).unwrap();
        let mut inside = broker.subscribe(from_topic("out"));
        producer.set_time_to_live(Duration::from_millis(200));
        producer.send(&topic("out"), &numbered(999, 0)).unwrap();
        let expiration = next(&mut inside).expiration().unwrap();
        publish(&broker.connect(), &topic("out"), numbers.clone());
        drain(inside, numbers.clone());
        wait_until("the first has expired", || SystemTime::now() > expiration);

        let mut outside = restore(&mut nats, &broker);
        outside.expect(numbers);
        assert_contains(&row(&broker)["last_drop"], "expired");
        nats.await_imports(round + 1);
        outside.publish_numbers(&name, 0..10);
        drain(broker.subscribe(from_queue(&name)), 0..10);
        broker.await_count("peer_up", 1);
        assert_eq!(broker.count("peer_connects"), round + 1);

        nats.kill();
        await_column(&broker, "problem", "the connection has been lost");
    }
    assert_eq!(broker.count("peer_messages_dropped"), 2);
}

#[test]
fn past_the_backlog_exports_are_dropped_and_counted_and_nobody_waits() {
    const MESSAGES: u64 = 5000;
    let Some(mut nats) = Nats::down() else { return };
    // A subscriber that stopped reading would soon hold the publisher back here.
    let setup = Setup::new().topics("out export=nats,flowControl=64KB").set("flow_control", "on");
    let broker = start(setup, &nats, "max_backlog = 100KB");
    publish_sized(&broker.connect(), NonPersistent, &topic("out"), 0..MESSAGES, 1000);
    let mut outside = restore(&mut nats, &broker);
    let settled = || broker.count("peer_messages_sent") + broker.count("peer_messages_dropped");
    wait_until("each is sent or dropped", || settled() == MESSAGES);
    assert!(broker.count("peer_messages_dropped") > MESSAGES / 2);
    outside.expect(0..80);
    assert_contains(&row(&broker)["last_drop"], "at max_backlog, 102400 bytes");
    assert_eq!(broker.process.stderr().matches("drops messages").count(), 1);
}

#[test]
fn a_frozen_server_holds_up_no_publisher_subscriber_or_command() {
    const MESSAGES: u64 = 1500;
    let Some(nats) = Nats::plain() else { return };
    let setup = Setup::new().topics("out export=nats,flowControl=1MB").set("flow_control", "on");
    let broker = start(setup, &nats, "max_backlog = 1MB");
    broker.await_count("peer_up", 1);
    nats.signal(Signal::STOP);
    let inside = broker.subscribe(from_topic("out"));
    std::thread::scope(|scope| {
        scope.spawn(|| drain(inside, 0..MESSAGES));
        publish_sized(&broker.connect(), NonPersistent, &topic("out"), 0..MESSAGES, 30_000);
    });
    wait_until("exports are dropped", || broker.count("peer_messages_dropped") > 0);
    broker.command(&["create queue in import=nats"]);
    nats.signal(Signal::CONT);
    nats.await_imports(1);
    nats.connect().publish_numbers("in", 0..1);
    drain(broker.subscribe(from_queue("in")), [0]);
}

#[test]
fn a_stopping_broker_sends_what_waits_and_does_not_wait_for_a_server_that_is_down() {
    let Some(mut nats) = Nats::plain() else { return };
    let setup = Setup::new().topics("out export=nats");
    let (broker, mut outside) = (start(setup.clone(), &nats, ""), nats.listen("out"));
    broker.await_count("peer_up", 1);
    publish(&broker.connect(), &topic("out"), 0..500);
    let folder = broker.stop(Signal::TERM);
    outside.expect(0..500);

    nats.kill();
    let broker = setup.start_in(folder);
    publish(&broker.connect(), &topic("out"), 0..500);
    broker.stop(Signal::TERM);
}
