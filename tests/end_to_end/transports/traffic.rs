//! What crosses a transport, and that it crosses once.

use std::fs;

use ringcast::message::RawMessage;
use ringcast::{DeliveryMode, Message, Value};
use rustix::process::Signal;

use super::{Nats, await_column, folder, row, start};
use crate::support::*;

const IMPORTED: &str = "JMS_TIBCO_IMPORTED";
const TRANSPORTS: &str = "JMS_RINGCAST_TRANSPORTS";

#[test]
fn topics_export_and_both_kinds_import_under_their_own_names_and_in_order() {
    for setup in drivers() {
        let Some(nats) = Nats::plain() else { return };
        let setup = setup.topics(">\nout.> export=nats\nin.* import=nats");
        let broker = start(setup.queues("work.> import=nats"), &nats, "");
        let (mut outside, mut inside) = (nats.listen(">"), broker.subscribe(from_topic("in.>")));
        nats.await_imports(2);

        publish(&broker.connect(), &topic("private"), 0..1);
        publish(&broker.connect(), &topic("out.fx.EURUSD"), 0..5000);
        assert_eq!(outside.receive().subject, "out.fx.EURUSD");
        outside.expect(1..5000);

        outside.publish("in.too.deep", &[], "no");
        outside.publish_numbers("in.a", 0..5000);
        outside.publish_numbers("work.a.b", 0..100);
        let first = next(&mut inside);
        assert_eq!((first.destination(), first.as_text()), (&topic("in.a"), Some("0")));
        assert_eq!(first.property(IMPORTED).unwrap(), Some(Value::Bool(true)));
        assert_eq!(first.delivery_mode(), DeliveryMode::NonPersistent);
        assert_ne!(first.id().unwrap(), next(&mut inside).id().unwrap());
        drain(inside, 2..5000);
        drain(broker.subscribe(from_queue("work.a.b")), 0..100);
        let counts = ["sent", "received", "dropped"];
        let counts = counts.map(|it| broker.count(&format!("peer_messages_{it}")));
        assert_eq!(counts, [5000, 5100, 0]);
    }
}

#[test]
fn overlapping_entries_bring_no_duplicates_and_two_brokers_no_echo() {
    let Some(nats) = Nats::plain() else { return };
    let entries = ["q.>", "q.*", "*.a", "q.a"].map(|it| format!("{it} import=nats,export=nats\n"));
    let brokers = [(); 2].map(|()| start(Setup::new().topics(&entries.concat()), &nats, ""));
    let mut insides = brokers.each_ref().map(|broker| broker.subscribe(from_topic("q.a")));
    let mut outside = nats.listen(">");
    nats.await_imports(8);

    // An echo of one round would come before the next.
    for round in [0, 300] {
        outside.publish_numbers("q.a", round..round + 100);
        insides.iter_mut().for_each(|inside| expect(inside, round..round + 100));
        for (broker, first) in brokers.iter().zip([round + 100, round + 200]) {
            publish(&broker.connect(), &topic("q.a"), first..first + 100);
            insides.iter_mut().for_each(|inside| expect(inside, first..first + 100));
            outside.expect(first..first + 100);
        }
    }
    insides.iter_mut().for_each(expect_nothing);
    for broker in &brokers {
        broker.await_count("peer_messages_sent", 200);
        broker.await_count("peer_messages_received", 400);
    }
}

#[test]
fn an_import_follows_its_destinations_properties_and_bridges_and_its_copy_is_not_echoed() {
    let Some(nats) = Nats::plain() else { return };
    let topics = "in import=nats,secure,sender_name_enforced,lastValue\ncopy export=nats";
    let setup = Setup::new().topics(topics).queues("audit secure\nsmall import=nats,maxmsgs=2");
    let files = folder(&nats, "topic_import_dm = TIBEMS_PERSISTENT");
    fs::write(files.path().join("bridges.conf"), "[topic:in]\ntopic=copy\nqueue=audit").unwrap();
    for name in ["users.conf", "acl.conf"] {
        fs::write(files.path().join(name), "").unwrap();
    }
    let setup = setup.set("authorization", "enabled");
    let broker = setup.start_in(files);
    let (admin, mut outside) = (broker.as_admin(), nats.listen(">"));
    let mut copies = admin.subscribe(from_topic("copy")).unwrap();
    nats.await_imports(2);

    outside.publish("in", &[("JMS_TIBCO_SENDER", "admin")], "7");
    assert_eq!(next(&mut copies).property(IMPORTED).unwrap(), Some(Value::Bool(true)));
    let last = next(&mut admin.subscribe(from_topic("in").snapshot()).unwrap());
    assert_eq!(last.property("JMS_TIBCO_SENDER").unwrap(), Some("transport:nats".into()));
    publish(&admin, &topic("copy"), 8..9);
    outside.expect([8]);

    outside.publish_numbers("small", 0..5);
    await_column(&broker, "messages_dropped", "3");
    assert_contains(&row(&broker)["last_drop"], "maxmsgs");

    let broker = broker.restart(Signal::TERM, &setup);
    drain(broker.as_admin().subscribe(from_queue("audit")).unwrap(), [7]);
}

#[test]
fn persistent_imports_are_stored_under_ids_of_their_own() {
    let Some(nats) = Nats::plain() else { return };
    let setup = Setup::new().queues("q import=nats,failsafe");
    let broker = start(setup.clone(), &nats, "queue_import_dm = TIBEMS_PERSISTENT");
    let mut outside = nats.connect();
    nats.await_imports(1);
    for text in ["0", "1"] {
        outside.publish("q", &[("message-id", "ID:0000000000000007:9")], text);
    }
    broker.await_count("queue_messages q", 2);
    let broker = broker.restart(Signal::TERM, &setup);
    let mut consumer = broker.subscribe(from_queue("q"));
    assert_ne!(next(&mut consumer).id(), next(&mut consumer).id());
}

#[test]
fn a_client_cannot_pass_its_message_off_as_imported() {
    let Some(nats) = Nats::plain() else { return };
    let broker = start(Setup::new().topics("t export=nats"), &nats, "");
    let (mut outside, mut inside) = (nats.listen("t"), broker.subscribe(from_topic("t")));
    let forged = Message::text("1")
        .with_unchecked_property(IMPORTED, &true.into())
        .with_unchecked_property(TRANSPORTS, &"nats".into());
    let namesake = broker.try_login("transport:nats", "").unwrap();
    publish_all(&namesake, DeliveryMode::NonPersistent, [(topic("t"), forged)]);
    assert_eq!(next(&mut inside).properties().unwrap(), []);
    outside.expect([1]);
}

#[test]
fn a_message_passes_from_one_transport_to_another_but_never_in_a_circle() {
    let (Some(east), Some(west)) = (Nats::plain(), Nats::plain()) else { return };
    let setup = Setup::new().topics("t import=\"nats,west\",export=\"nats,west\"");
    let second = format!("[west]\ntype = nats\nurl = {}", west.url());
    let broker = start(setup, &east, &second);
    let (mut in_east, mut in_west) = (east.listen("t"), west.listen("t"));
    let mut inside = broker.subscribe(from_topic("t"));
    east.await_imports(1);
    west.await_imports(1);

    in_east.publish("t", &[], "0");
    assert_eq!(next(&mut inside).property(TRANSPORTS).unwrap(), Some("nats".into()));
    let passed = in_west.receive();
    assert_eq!(passed.headers[TRANSPORTS], "nats,west");
    // As a second broker between the two servers would bring it back.
    in_east.publish("t", &[(TRANSPORTS, "nats,west")], "0");
    expect(&mut inside, [0]);
    publish(&broker.connect(), &topic("t"), 1..2);
    in_east.expect([1]);
    in_west.expect([1]);
}

#[test]
fn a_full_queue_holds_up_only_its_own_imports() {
    let Some(nats) = Nats::plain() else { return };
    let setup = Setup::new().queues("full import=nats,flowControl=1KB\nfree import=nats");
    let broker = start(setup.set("flow_control", "on"), &nats, "");
    let mut outside = nats.connect();
    nats.await_imports(2);
    let mut send = |numbers: std::ops::Range<u64>| {
        numbers.for_each(|number| outside.publish("full", &[], numbered(number, 20_000).body()))
    };
    send(0..100);
    wait_until("the queue is full", || broker.count("producers_paused") > 0);
    send(100..400);
    outside.publish_numbers("free", 0..10);
    drain(broker.subscribe(from_queue("free")), 0..10);
    assert!(broker.count("queue_messages full") < 400);
    drain(broker.subscribe(from_queue("full")), 0..400);
}

#[test]
fn requests_are_answered_in_both_directions() {
    let Some(nats) = Nats::plain() else { return };
    let setup = Setup::new().topics("ask export=nats\n_INBOX.> export=nats");
    let broker = start(setup.queues("work import=nats\nanswers import=nats"), &nats, "");
    let (connection, mut outside) = (broker.connect(), nats.listen(">"));
    nats.await_imports(2);

    outside.publish("work _INBOX.7", &[], "0");
    let request = next(&mut broker.subscribe(from_queue("work")));
    publish(&connection, &request.reply_to().unwrap(), 1..2);
    assert_eq!(outside.receive().subject, "_INBOX.7");

    let request = Message::text("2").with_reply_to(&queue("answers"));
    publish_all(&connection, DeliveryMode::NonPersistent, [(topic("ask"), request)]);
    let reply = outside.receive().reply.unwrap();
    outside.publish(&reply, &[], "3");
    drain(broker.subscribe(from_queue("answers")), [3]);
}
