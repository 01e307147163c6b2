//! Multicast on a sound network. The broker is host 1 of a test LAN.

use std::collections::HashMap;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::{Duration, Instant};

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::{Acknowledge, Connection, Consumer, Error, ErrorCode, Message, Multicast};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

pub const GROUP: &str = "239.255.0.1:7223";

/// Adds a channel for `quotes.>`, with these lines in its section.
pub fn with_quotes(setup: Setup, lines: &[&str]) -> Setup {
    setup.channel("quotes", GROUP, lines)
}

/// A subscriber to `quotes.>` on `host`, which must get multicast.
pub fn listen(lan: &Lan, host: usize, broker: &Broker) -> (Connection, Consumer) {
    lan.on(host, || {
        let connection = broker.connect();
        let consumer = connection.subscribe(from_topic("quotes.>")).unwrap();
        assert!(consumer.is_multicast());
        (connection, consumer)
    })
}

pub fn publish_quotes(broker: &Broker, numbers: std::ops::Range<u64>, bytes: usize) {
    publish_sized(&broker.connect(), Reliable, &topic("quotes.a"), numbers, bytes);
}

/// A plain socket in the group, which does not block.
fn eavesdrop(lan: &Lan, host: usize) -> UdpSocket {
    lan.on(host, || {
        let socket = UdpSocket::bind(GROUP).unwrap();
        socket.join_multicast_v4(&Ipv4Addr::new(239, 255, 0, 1), &Ipv4Addr::UNSPECIFIED).unwrap();
        socket.set_nonblocking(true).unwrap();
        socket
    })
}

#[test]
fn two_hosts_get_one_stream_and_others_get_it_by_tcp() {
    Lan::run(3, |lan| {
        for setup in layouts() {
            let broker = lan.serve(with_quotes(setup, &[]));
            let listeners = [2, 3].map(|host| listen(lan, host, &broker).1);
            let by_tcp = [
                broker.subscribe(from_topic("quotes.>").multicast(Multicast::Off)),
                broker.subscribe(from_topic("quotes.>").acknowledge(Acknowledge::Auto)),
            ];
            assert!(!by_tcp.iter().any(Consumer::is_multicast));
            publish_quotes(&broker, 0..3000, 64);
            for mut consumer in listeners.into_iter().chain(by_tcp) {
                expect(&mut consumer, 0..3000);
            }
            assert_eq!(broker.count("messages_delivered"), 2 * 3000);
            let datagrams = broker.count("channel_datagrams_sent");
            assert!((3000 * 64 / 1408..3000 * 2 * 64 / 1408).contains(&datagrams), "{datagrams}");
        }
    });
}

#[test]
fn with_no_configuration_quotes_are_multicast_on_loopback() {
    in_loopback_namespace(|| {
        let folder = TempDir::new().unwrap();
        let broker = Broker::start(ringcast("serve").current_dir(folder.path()), folder);
        assert_eq!(broker.url, "tcp://127.0.0.1:7222");
        let mut receiver = Process::start(&mut ringcast("receive --topic quotes.> --count 100"));
        assert_contains(receiver.await_line("subscribed"), "multicast");
        Process::run(&mut ringcast("send --topic quotes.a --mode reliable"), lines(0..100))
            .exited(0);
        assert_eq!(receiver.wait().exited(0).stdout, lines(0..100));
        assert_eq!(broker.count("messages_delivered"), 0);
    });
}

#[test]
fn two_flags_serve_other_hosts() {
    Lan::run(2, |lan| {
        let folder = TempDir::new().unwrap();
        let mut serve =
            ringcast("serve --listen tcp://10.77.0.1:0 --multicast-interface 10.77.0.1");
        let broker = lan.on(1, || Broker::start(serve.current_dir(folder.path()), folder));
        let mut receive = broker.client("receive --topic quotes.> --count 100 --multicast require");
        let mut receiver = lan.on(2, || Process::start(&mut receive));
        assert_contains(receiver.await_line("subscribed"), "multicast");
        publish_quotes(&broker, 0..100, 0);
        assert_eq!(receiver.wait().exited(0).stdout, lines(0..100));
    });
}

#[test]
fn the_async_client_receives_multicast_and_repairs_it() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        lan.set_loss(2, 10);
        let subscriber = async {
            let connection = ringcast::tokio::Connection::connect(&broker.url).await.unwrap();
            let mut consumer = connection.subscribe(from_topic("quotes.>")).await.unwrap();
            publish_quotes(&broker, 0..500, 1000);
            for number in 0..500 {
                let event = consumer.receive(PATIENCE).await.unwrap().unwrap();
                assert_eq!(number_of(&event.into_delivery().unwrap()), number);
            }
            assert!(total(&connection.multicast_statistics(), "datagrams_repaired quotes") > 0);
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        lan.on(2, || runtime().unwrap().block_on(subscriber));
    });
}

#[test]
fn a_late_joiner_starts_at_the_next_message_and_learns_the_topics_names() {
    Lan::run(3, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let mut producer = broker.connect().producer(Reliable).unwrap();
        let mut send = |numbers: std::ops::Range<u64>| {
            for number in numbers {
                producer.feed(&topic("quotes.a"), &numbered(number, 100)).unwrap();
            }
            producer.sync().unwrap();
        };
        let (_, mut early) = listen(lan, 2, &broker);
        send(0..500);
        let (_, mut late) = listen(lan, 3, &broker);
        send(500..1000);
        expect(&mut early, 0..1000);
        assert_eq!(next(&mut late).destination(), &topic("quotes.a"));
        expect(&mut late, 501..1000);
    });
}

#[test]
fn long_messages_cross_in_fragments() {
    Lan::run(2, |lan| {
        let bodies = [1, 1400, 1408, 3000, 65_520, 70_000, 2, 3 << 20, 3].map(noise);
        for setup in drivers() {
            let broker = lan.serve(with_quotes(setup, &[]));
            let (_, mut consumer) = listen(lan, 2, &broker);
            let messages = bodies.iter().map(|body| (topic("quotes.a"), Message::bytes(body)));
            publish_all(&broker.connect(), NonPersistent, messages);
            for body in &bodies {
                assert!(next(&mut consumer).body() == body, "{} bytes", body.len());
            }
        }
    });
}

#[test]
fn after_a_restart_a_subscriber_is_told_and_joins_the_new_stream() {
    Lan::run(2, |lan| {
        for (signal, code) in [
            (Signal::KILL, ErrorCode::CONNECTION_LOST),
            (Signal::TERM, ErrorCode::SHUTTING_DOWN),
            (Signal::KILL, ErrorCode::CONNECTION_LOST),
        ] {
            let mut broker = lan.serve(with_quotes(Setup::new(), &[]));
            let (_, mut consumer) = listen(lan, 2, &broker);
            publish_quotes(&broker, 0..100, 100);
            expect(&mut consumer, 0..100);
            broker.process.signal(signal);
            assert_eq!(code_of(consumer.receive(PATIENCE)), code);
            broker.process.wait();
        }
    });
}

#[test]
fn a_wildcard_subscriber_gets_two_channels_and_tcp_topics_with_no_message_twice() {
    let names = ["quotes.a", "quotes.b", "trades.a", "news.a", "news.b", "quotes"];
    Lan::run(2, |lan| {
        for setup in layouts() {
            // The same port, so that only the group tells the channels apart.
            let setup = with_quotes(setup, &[]).channel("trades", "239.255.0.2:7223", &[]);
            let broker = lan.serve(setup);
            let mut consumer = lan.on(2, || broker.subscribe(from_topic(">")));
            let round = |number| names.map(|name| (topic(name), numbered(number, 50)));
            publish_all(&broker.connect(), Reliable, (0..300).flat_map(round));
            let mut counts = HashMap::new();
            for _ in 0..300 * names.len() {
                let delivery = next(&mut consumer);
                let count = counts.entry(delivery.destination().clone()).or_insert(0);
                assert_eq!(number_of(&delivery), *count, "{}", delivery.destination());
                *count += 1;
            }
            expect_nothing(&mut consumer);
            assert_eq!(broker.count("messages_delivered"), 3 * 300);
        }
    });
}

#[test]
fn subscriptions_on_one_connection_share_a_channel_and_come_and_go_alone() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let names = ["quotes.even", "quotes.odd"].map(topic);
        let send = |numbers: std::ops::Range<u64>| {
            let place = |number| (names[number as usize % 2].clone(), numbered(number, 0));
            publish_all(&broker.connect(), Reliable, numbers.map(place));
        };
        lan.on(2, || {
            let connection = broker.connect();
            let subscribe = |pattern| connection.subscribe(from_topic(pattern)).unwrap();
            let (mut all, mut even) = (subscribe("quotes.>"), subscribe("quotes.even"));
            send(0..100);
            let mut odd = subscribe("quotes.odd");
            send(100..200);
            expect(&mut all, 0..200);
            all.close().unwrap();
            send(200..300);
            expect(&mut even, (0..300).step_by(2));
            expect(&mut odd, (101..300).step_by(2));

            drop((even, odd));
            assert!(connection.multicast_statistics().is_empty());
            broker.await_count("channel_subscribers", 0);
            let mut again = subscribe("quotes.>");
            send(300..400);
            expect(&mut again, 300..400);
            assert_eq!(broker.count("messages_delivered"), 0);
        });
    });
}

#[test]
fn require_fails_where_no_multicast_is_on_offer() {
    let broker = Setup::new().start();
    let connection = broker.connect();
    for from in [from_topic("quotes.>"), from_queue("work")] {
        let outcome = connection.subscribe(from.multicast(Multicast::Require));
        assert!(matches!(outcome, Err(Error::NoMulticast(_))), "{outcome:?}");
    }
    broker.await_count("consumers", 0);
}

#[test]
fn maxrate_holds_publishers_back_and_loses_nothing() {
    Lan::run(2, |lan| {
        for setup in drivers() {
            let broker = lan.serve(with_quotes(setup, &["maxrate = 4MB"]));
            let (_, mut consumer) = listen(lan, 2, &broker);
            let start = Instant::now();
            publish_quotes(&broker, 0..4096, 1024);
            assert!(broker.count("producers_paused") > 0);
            expect(&mut consumer, 0..4096);
            assert!(start.elapsed() >= Duration::from_secs(1), "{:?}", start.elapsed());
        }
    });
}

#[test]
fn each_channels_datagrams_leave_with_its_priority() {
    Lan::run(2, |lan| {
        lan.filter(
            1,
            "output",
            &[
                "ip daddr 239.255.0.1 meta priority 0:6 counter accept",
                "ip daddr 239.255.0.2 meta priority 0:1 counter accept",
                "ip daddr 224.0.0.0/4 counter",
            ],
        );
        let setup = with_quotes(Setup::new(), &["priority = -5"]);
        let broker = lan.serve(setup.channel("bulk", "239.255.0.2:7223", &["priority = 5"]));
        let _hears_both = lan.on(2, || broker.subscribe(from_topic(">")));
        let counts = lan.matches(1);
        assert!(counts[0] > 0 && counts[1] > 0 && counts[2] == 0, "{counts:?}");
    });
}

#[test]
fn a_channel_without_a_subscriber_sends_nothing() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        lan.filter(1, "output", &["counter"]);
        let mut by_tcp = broker.subscribe(from_topic("quotes.>").multicast(Multicast::Off));
        let mut datagrams_after = |numbers: std::ops::Range<u64>| {
            publish_quotes(&broker, numbers.clone(), 100);
            expect(&mut by_tcp, numbers);
            broker.await_sleep();
            lan.matches(1)[0]
        };
        assert_eq!(datagrams_after(0..100), 0);
        let (_, listener) = listen(lan, 2, &broker);
        assert!(datagrams_after(100..200) > 0);
        listener.close().unwrap();
        broker.await_count("channel_subscribers", 0);
        assert_eq!(lan.matches(1)[0], datagrams_after(200..300));
    });
}

#[test]
fn foreign_and_damaged_datagrams_are_counted_and_dropped_at_both_ends() {
    Lan::run(3, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let (eavesdropper, mut buffer) = (eavesdrop(lan, 3), [0; 2048]);
        let (connection, mut consumer) = listen(lan, 2, &broker);
        wait_until("a datagram comes", || eavesdropper.peek_from(&mut buffer).is_ok());
        let (length, sender) = eavesdropper.recv_from(&mut buffer).unwrap();
        let mut flipped = buffer[..length].to_vec();
        flipped[20] ^= 1;
        let stranger = lan.on(3, || UdpSocket::bind("0.0.0.0:0").unwrap());
        for datagram in [&noise(100), &noise(1400), &Vec::new(), &flipped, &buffer[..length - 1]] {
            stranger.send_to(datagram, GROUP).unwrap();
            stranger.send_to(datagram, sender).unwrap();
        }
        publish_quotes(&broker, 0..100, 100);
        expect(&mut consumer, 0..100);
        for (name, count) in [("foreign_datagrams", 3), ("damaged_datagrams", 2)] {
            broker.await_count(&format!("channel_{name}"), count);
            wait_until(name, || total(&connection.multicast_statistics(), name) == count);
        }
    });
}

#[test]
fn a_subscriber_that_stops_reading_misses_a_counted_part_and_spares_its_connection() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &["payload = 1440"]));
        let (connection, mut keen) = listen(lan, 2, &broker);
        let mut stopped = connection.subscribe(from_topic("quotes.>")).unwrap();
        // 72 MB, which is more than the client holds for a subscriber.
        for round in 0..36 {
            publish_quotes(&broker, round * 40..(round + 1) * 40, 50_000);
            expect(&mut keen, round * 40..(round + 1) * 40);
        }
        assert!(expect_with_gaps(&mut stopped, 36 * 40) > 0);
    });
}

#[test]
fn a_multicast_topic_also_feeds_a_durable_and_takes_committed_messages() {
    Lan::run(2, |lan| {
        for setup in drivers() {
            let broker = lan.serve(with_quotes(setup, &[]).durables("quotes.> audit"));
            let (connection, mut listener) = listen(lan, 2, &broker);
            publish_quotes(&broker, 0..100, 0);
            persist(&connection, &topic("quotes.a"), 100..200);
            let mut transaction = connection.transaction(Persistent).unwrap();
            transaction.send(&topic("quotes.a"), &numbered(200, 0)).unwrap();
            transaction.commit([]).unwrap();
            expect(&mut listener, 0..=200);
            drain(connection.subscribe(from_topic("quotes.>").durable("audit")).unwrap(), 0..=200);
        }
    });
}
