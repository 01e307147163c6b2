//! Routes that must not be, and who may use one.

use ringcast::wire::codec::Put;
use ringcast::wire::{BrokerFrame, ClientFrame, Hello, ROUTE, VERSION, framing};
use ringcast::{ConnectOptions, Connection, ErrorCode};

use super::*;
use crate::tls::authority::Authority;

/// A connection that has logged in as the server X.
pub fn raw_route(broker: &Broker) -> RawClient {
    let mut client = RawClient::connect(broker);
    let (oldest_version, newest_version) = (VERSION, VERSION);
    let hello =
        Hello { oldest_version, newest_version, features: ROUTE, user: "X", ..Hello::default() };
    client.send(ClientFrame::Hello(hello));
    assert!(matches!(client.read(), BrokerFrame::Welcome(_)));
    client
}

#[test]
fn the_route_that_closes_a_cycle_is_refused_and_the_others_work() {
    let (a, b) = pair(&named("A"), &named("B"));
    let c = start(&named("C"), &to("B", &b, ""));
    let consumer = watch((&c, "B"), &a, "g.x");
    let mut errors = a.subscribe(from_topic("$sys.monitor.route.error"));
    c.command(&[&format!("create route A url={}", a.url)]);
    await_problem(&c, "A", "closes a cycle");
    await_problem(&a, "C", "closes a cycle");
    assert_contains(format!("{:?}", next(&mut errors).property("event_description")), "cycle");
    c.process.await_line("closes a cycle");
    publish(&a.connect(), &topic("g.x"), 0..10);
    drain(consumer, 0..10);
}

#[test]
fn a_second_server_of_one_name_is_refused() {
    let (a, b) = pair(&named("A"), &named("B"));
    for (name, peer, via) in [("B", "A", &a), ("A", "B", &b)] {
        await_problem(&start(&named(name), &to(peer, via, "")), peer, "two servers are named");
    }
    let c = start(&named("C"), &to("B", &b, ""));
    await_route(&c, "B", true);
    await_problem(&start(&named("A"), &to("C", &c, "")), "C", "two servers are named");
    await_problem(&start(&named("A"), &to("Z", &a, "")), "Z", "two servers are named");
    assert_eq!(a.count("peer_connects B"), 1);
}

#[test]
fn a_peer_that_is_misnamed_in_another_zone_or_not_routing_is_refused() {
    let (off, a) =
        (Setup::new().set("server", "OFF").start(), start(&named("A"), "[B]\nzone_name = z"));
    let b = start(&named("B"), &(to("OFF", &off, "") + &to("A", &a, "") + &to("Z", &a, "")));
    await_problem(&b, "OFF", "routing is off");
    await_problem(&b, "A", "has the route in the mhop zone");
    await_problem(&b, "Z", "a route must have its peer's name");
}

#[test]
fn another_version_or_a_bad_frame_is_refused_with_its_cause() {
    let a = named("A").start();
    for (frame_type, payload, code, cause) in [
        (0x40, &[9, 0, 9, 0][..], ErrorCode::UNSUPPORTED_VERSION, "route versions 9 to 9"),
        (0x40, &[1, 0, 1, 0, 5], ErrorCode::MALFORMED_FRAME, "runs past the end"),
        (0x43, &[], ErrorCode::PROTOCOL_VIOLATION, "not a greeting"),
    ] {
        let (mut client, mut bytes) = (raw_route(&a), Vec::new());
        let start = framing::start(&mut bytes, frame_type);
        bytes.put(payload);
        framing::finish(&mut bytes, start);
        client.write(&bytes);
        assert_eq!(client.close_code(), code);
        await_problem(&a, "X", cause);
    }
    let as_route = Connection::connect(ConnectOptions::new(&a.url).client_id("$ROUTE$.X"));
    assert_eq!(code_of(as_route), ErrorCode::INVALID_NAME);
}

#[test]
fn a_peer_needs_its_password_and_the_rights_to_secure_destinations() {
    let acl = "TOPIC=g.s.granted USER=B PERM=publish,subscribe";
    let a =
        named("A").topics("g.> global\ng.s.> secure").queues("q global,secure").start_secured(acl);
    let wrong = start(&named("B").set("password", "s3cret"), &to("A", &a, ""));
    await_problem(&wrong, "A", "the password is wrong");
    assert!(!(wrong.process.stderr() + &a.process.stderr()).contains("s3cret"));
    drop(wrong);

    let b = start(&named("B").set("password", "B-pw").queues("q@A"), &to("A", &a, ""));
    let admin = a.as_admin();
    let mut at_a = admin.subscribe(from_topic("g.>")).unwrap();
    let mut at_b = b.subscribe(from_topic("g.>"));
    await_interest(&b, "A", 1);
    wait_until("A knows", || total(&admin.statistics().unwrap(), "route_patterns B") == 1);
    let send = |from: &Connection| {
        publish(from, &topic("g.s.denied"), 0..1);
        publish(from, &topic("g.s.granted"), 1..2);
    };
    send(&admin);
    expect(&mut at_b, [1]);
    expect(&mut at_a, 0..2);
    send(&b.connect());
    expect(&mut at_a, [1]);
    assert_eq!(code_of(b.subscribe(from_queue("q")).receive(PATIENCE)), ErrorCode::NOT_AUTHORIZED);

    a.command(&["delete user B"]);
    await_problem(&b, "A", "the peer says: the user");
}

#[test]
fn a_bridge_copies_a_peers_messages_only_where_its_user_may_send() {
    let a = named("A").queues("pay secure").start_secured("TOPIC=g.news USER=B PERM=publish");
    a.command(&["create bridge source=topic:g.news target=queue:pay"]);
    let b = start(&named("B").set("password", "B-pw"), &to("A", &a, ""));
    await_stored(&b, "A", 2);
    let (admin, sender) = (a.as_admin(), b.connect());
    let mut news = admin.subscribe(from_topic("g.news")).unwrap();
    persist(&sender, &topic("g.news"), 0..1);
    publish(&sender, &topic("g.news"), 1..2);
    expect(&mut news, [1]);
    await_crossed(&b, "A", "sent", 2);
    assert_eq!(route_row(&a, "B")["messages_dropped"], 1);
    assert_contains(&route_row(&a, "B")["last_drop"], "a bridge's target is secure");

    a.command(&["grant queue pay B send"]);
    persist(&sender, &topic("g.news"), 2..3);
    let mut pay = admin.subscribe(from_queue("pay")).unwrap();
    expect(&mut pay, [2]);
    publish(&sender, &topic("g.news"), 3..4);
    drain(pay, [3]);
}

#[test]
fn a_route_over_tls_checks_both_certificates_and_tries_each_url() {
    let (authority, stranger) = (Authority::new("root"), Authority::new("other"));
    let (identity, ca) = (authority.identity("127.0.0.1"), authority.own_file());
    let a = named("A")
        .set("listen", "ssl://127.0.0.1:0")
        .set("ssl_server_identity", &identity)
        .set("ssl_server_trusted", &ca)
        .set("ssl_require_client_cert", "on")
        .start();
    let line = a.process.await_line("listening on ssl://");
    let url = line.split(' ').find(|word| word.starts_with("ssl://")).unwrap();
    let (_socket, dead) = refusing_socket();
    let route = |ca: &str| {
        format!("[A]\nurl = {dead},{url}\nssl_trusted = {ca}\nssl_identity = {identity}")
    };
    await_problem(
        &start(&named("B"), &route(&stranger.own_file())),
        "A",
        "not from a trusted issuer",
    );
    let b = start(&named("B"), &route(&ca));
    let mut consumer = watch((&b, "B"), &a, "g.x");
    publish_sized(
        &a.connect(),
        ringcast::DeliveryMode::NonPersistent,
        &topic("g.x"),
        0..500,
        10_000,
    );
    expect(&mut consumer, 0..500);
}
