//! Routes and global destinations that come, change and go while the brokers run.

use ringcast::DeliveryMode::NonPersistent;

use super::*;
use crate::topic_messages::with;

#[test]
fn commands_act_at_once_and_are_announced() {
    let (a, b) = (named("A").start(), named("B").start());
    let mut events = a.subscribe(from_topic("$sys.monitor.route.*"));
    let mut expect_event = |action: &str| {
        let event = next(&mut events);
        assert_eq!(event.destination().name(), format!("$sys.monitor.route.{action}"));
        assert_contains(format!("{:?}", event.property("route_name")), "B");
    };
    let mut consumer = b.subscribe(from_topic("news").durable("d"));
    a.command(&[&format!("create route B url={}", b.url)]);
    expect_event("connect");
    for broker in [&a, &b] {
        broker.command(&["create topic news global"]);
    }
    await_stored(&a, "B", 2);
    a.command(&["addprop route B outgoing_topic=news selector=\"n = 1\""]);
    let message = |n| (topic("news"), with(numbered(n, 0), "n", n as i32));
    publish_all(&a.connect(), NonPersistent, (0..2).map(message));
    expect(&mut consumer, [1]);

    a.command(&["setprop route B zone_name=z zone_type=1hop"]);
    expect_event("disconnect");
    expect_event("connect");
    await_interest(&a, "B", 1);
    publish(&a.connect(), &topic("news"), 2..3);
    expect(&mut consumer, [2]);

    a.command(&["create queue q@B", "addprop queue q maxmsgs=9"]);
    b.command(&["create queue q global"]);
    persist(&a.connect(), &queue("q"), 0..2);
    drain(b.subscribe(from_queue("q")), 0..2);

    a.command(&["delete queue q", "delete route B"]);
    expect_event("disconnect");
    for (broker, peer) in [(&a, "B"), (&b, "A")] {
        await_stored(broker, peer, 0);
        wait_until("the route has gone", || rows(broker, "show routes").is_empty());
    }
}

#[test]
fn a_bad_route_or_routed_queue_is_refused_with_its_remedy() {
    let a = named("A").queues("shared.> global").start();
    let admin = a.as_admin();
    let (_socket, dead) = refusing_socket();
    admin.administer(&format!("create route B url={dead} zone_name=z")).unwrap();
    for (command, remedy) in [
        (&*format!("create route C url={}", dead.replace("tcp", "http")), "write tcp://HOST:PORT"),
        (&format!("create route C url={dead} zone_name=z zone_type=1hop"), "give a zone one type"),
        ("addprop route B outgoing_topic=t selector=\"n <\"", "bad `outgoing_topic`"),
        ("addprop route B selector=\"n < 1\"", "has no topic"),
        ("create queue shared.one exclusive", "cannot be both"),
        ("create queue far.*.x@B", "with no wildcard"),
    ] {
        assert_contains(admin.administer(command).unwrap_err(), remedy);
    }
}

#[test]
fn a_route_that_both_sides_define_is_one_route() {
    let (a, b) = (named("A").start(), named("B").start());
    let (routes_of_a, routes_of_b) = (to("B", &b, ""), to("A", &a, ""));
    let [a, b] = [a, b].map(kill);
    fs::write(a.0.path().join("routes.conf"), routes_of_a).unwrap();
    fs::write(b.0.path().join("routes.conf"), routes_of_b).unwrap();
    let (a, b) = std::thread::scope(|scope| {
        let a = scope.spawn(|| a.revive(&named("A")));
        let b = b.revive(&named("B"));
        (a.join().unwrap(), b)
    });
    let durable = b.subscribe(from_topic("g.x").durable("d"));
    await_stored(&a, "B", 2);
    persist(&a.connect(), &topic("g.x"), 0..100);
    drain(durable, 0..100);
    assert_eq!([rows(&a, "show routes").len(), rows(&b, "show routes").len()], [1, 1]);
}

#[test]
fn a_hub_forgets_a_spoke_that_has_gone() {
    let (a, b) = pair(&named("A"), &named("B"));
    b.subscribe(from_topic("g.x").durable("d")).close().unwrap();
    await_stored(&a, "B", 2);
    let delete = || a.as_admin().administer("delete route B");
    assert_contains(delete().unwrap_err(), "delete it there");
    kill(b);
    await_route(&a, "B", false);
    persist(&a.connect(), &topic("g.x"), 0..3);
    delete().unwrap();
    assert!(rows(&a, "show durables").is_empty());
    wait_until("the route has gone", || rows(&a, "show routes").is_empty());
    assert_contains(delete().unwrap_err(), "there is no route");
}
