//! Admin commands that change what is imported and exported.

use serde_json::Value as Json;

use super::{Nats, start};
use crate::support::*;

#[test]
fn exports_begin_and_end_with_the_command_that_says_so() {
    let Some(nats) = Nats::plain() else { return };
    let broker = start(Setup::new().topics(">\nmark export=nats"), &nats, "");
    let (connection, mut outside) = (broker.connect(), nats.listen(">"));
    let steps = [
        ("create topic a.b export=nats", true),
        ("removeprop topic a.b export", false),
        ("addprop topic a.b export=nats", true),
        ("create topic a.* export=nats", true),
        ("delete topic a.b", true),
        ("delete topic a.*", false),
        ("create topic a.b export=nats", true),
        ("delete topic a.b", false),
    ];
    for (number, (command, is_exported)) in (0..).zip(steps) {
        broker.command(&[command]);
        publish(&connection, &topic("a.b"), number..number + 1);
        outside.expect(is_exported.then_some(number));
        publish(&connection, &topic("mark"), 100..101);
        outside.expect([100]);
    }
    assert!(!broker.process.stderr().contains("cannot export"));
}

#[test]
fn imports_begin_and_end_with_the_command_that_says_so() {
    let Some(nats) = Nats::plain() else { return };
    let broker = start(Setup::new().queues(">\nmark import=nats"), &nats, "");
    let (mut outside, mut marks) = (nats.connect(), broker.subscribe(from_queue("mark")));
    let steps = [
        ("create queue a.b import=nats", 1),
        ("removeprop queue a.b import", 0),
        ("addprop queue a.b import=nats", 1),
        ("create queue a.* import=nats", 2),
        ("delete queue a.b", 1),
        ("delete queue a.*", 0),
    ];
    for (number, (command, entries)) in (0..).zip(steps) {
        broker.command(&[command]);
        nats.await_imports(entries + 1);
        outside.publish_numbers("a.b", number..number + 1);
        outside.publish_numbers("mark", 100..101);
        expect(&mut marks, [100]);
        drain(broker.subscribe(from_queue("a.b")), (entries > 0).then_some(number));
    }
}

#[test]
fn a_transport_whose_connection_is_deleted_makes_another() {
    let Some(nats) = Nats::plain() else { return };
    let broker = start(Setup::new().topics("t export=nats").queues("q import=nats"), &nats, "");
    let (admin, mut outside) = (broker.as_admin(), nats.listen("t"));
    let consumers_connection = || {
        let reply: Json =
            serde_json::from_str(&admin.administer("show consumers").unwrap()).unwrap();
        reply["rows"][0]["connection_id"].as_u64()
    };
    let first = consumers_connection().unwrap();
    broker.command(&[&format!("delete connection {first}")]);
    wait_until("it subscribes again", || consumers_connection().is_some_and(|it| it != first));
    publish(&admin, &topic("t"), 0..1);
    outside.expect([0]);
    nats.await_imports(1);
    outside.publish_numbers("q", 1..2);
    drain(broker.subscribe(from_queue("q")), [1]);
}
