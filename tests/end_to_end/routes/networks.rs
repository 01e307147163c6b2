//! Routes between the hosts of a test LAN.

use super::*;
use crate::multicast::{listen, publish_quotes, with_quotes};

fn on_host(lan: &Lan, host: usize, setup: Setup, routes: &str) -> Broker {
    lan.on(host, || start(&setup.listen(&format!("tcp://10.77.0.{host}:0")), routes))
}

#[test]
fn a_partition_is_noticed_and_what_was_sent_meanwhile_arrives_once() {
    Lan::run(2, |lan| {
        let setup =
            |name| named(name).queues("q@B").set("server_timeout_server_connection", "700msec");
        let a = on_host(lan, 1, setup("A"), "");
        let b = on_host(lan, 2, setup("B"), &to("A", &a, ""));
        let mut consumers = [from_topic("g.x").durable("d"), from_topic("g.x"), from_queue("q")]
            .map(|it| b.subscribe(it));
        await_interest(&a, "B", 1);
        let send = |numbers: std::ops::Range<u64>| {
            persist(&a.connect(), &topic("g.x"), numbers.clone());
            persist(&a.connect(), &queue("q"), numbers);
        };
        for round in 0..2 {
            // First B gets messages that A never hears of again, then nothing passes.
            let (deaf, other) = if round == 0 { (1, 2) } else { (2, 1) };
            lan.exec(deaf, "nft add table ip cut");
            lan.exec(deaf, "nft add chain ip cut input { type filter hook input priority 0 ; }");
            lan.exec(deaf, &format!("nft add rule ip cut input ip saddr 10.77.0.{other} drop"));
            send(round * 200..round * 200 + 100);
            await_route(&a, "B", false);
            await_route(&b, "A", false);
            send(round * 200 + 100..round * 200 + 200);
            lan.exec(deaf, "nft delete table ip cut");
            consumers.iter_mut().for_each(|it| expect(it, round * 200..round * 200 + 200));
            await_crossed(&a, "B", "sent", (round + 1) * 400);
        }
        a.process.await_line("nothing came over the route for 700ms");
        consumers.iter_mut().for_each(expect_nothing);
    });
}

#[test]
fn a_route_to_a_pair_follows_its_failover_with_what_was_kept_on_both_sides() {
    in_loopback_namespace(|| {
        let (stores, folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let urls = ["tcp://127.0.0.1:7001", "tcp://127.0.0.1:7002"];
        let half = |own: usize| {
            let setup = named("A").queues("q global").listen(urls[own]);
            setup.set("store", stores.path().display()).set("ft_active", urls[1 - own])
        };
        let active = half(0).start();
        let standby = Process::start(&mut half(1).command(folder.path()));
        standby.await_line("standing by");
        let far = named("B").queues("q@A");
        let b = start(&far, &format!("[A]\nurl = {}", urls.join(",")));
        let durable = || from_topic("g.x").durable("d");
        b.subscribe(durable()).close().unwrap();
        await_stored(&active, "B", 2);
        let b = kill(b);
        persist(&active.connect(), &topic("g.x"), 0..50);
        drop(active);
        let b = b.revive(&far);
        persist(&b.connect(), &queue("q"), 0..50);
        drain(b.subscribe(durable()), 0..50);
        drain(b.subscribe(from_queue("q")), 0..50);
        standby.await_line("route \"B\" is connected");
    });
}

#[test]
fn a_routed_topic_is_multicast_at_the_far_end_unless_it_is_secure_at_its_source() {
    Lan::run(3, |lan| {
        let setup = named("A").topics("quotes.> global\nquotes.secret secure");
        let acl =
            "TOPIC=quotes.secret USER=B PERM=subscribe\nTOPIC=quotes.secret USER=feed PERM=publish";
        let a = lan.on(1, || setup.listen("tcp://10.77.0.1:0").start_secured(acl));
        let far = with_quotes(named("B").set("password", "B-pw").topics("*.> global"), &[]);
        let b = on_host(lan, 2, far, &to("A", &a, ""));
        let (_connection, mut listener) = listen(lan, 3, &b);
        let feed = a.as_user("feed");
        wait_until("a quote crosses", || {
            publish(&feed, &topic("quotes.secret"), 0..1);
            b.count("peer_messages_dropped A") > 0
        });
        b.process.await_line("it is secure where it comes from, and multicast here");
        publish(&feed, &topic("quotes.a"), 1..2000);
        expect(&mut listener, 1..2000);
        publish_quotes(&b, 0..1, 0);
        expect(&mut listener, [0]);
        assert!(listener.is_multicast());
    });
}
