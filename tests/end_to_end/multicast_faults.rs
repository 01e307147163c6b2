//! Multicast on a network that loses it: repair, gaps, and the move to TCP.

use std::net::Ipv4Addr;
use std::thread;
use std::time::Duration;

use ringcast::DeliveryMode::Reliable;
use ringcast::{ConnectOptions, Connection, Consumer, Error, Event, Multicast};
use rustix::process::Signal;

use crate::multicast::{listen, publish_quotes, with_quotes};
use crate::support::*;

// nftables matches on a datagram's kind, and on the low 16 bits of the number that follows its
// header: its own in data, and the next one's in a heartbeat.
const DATA: &str = "@th,120,8 1";
const HEARTBEAT: &str = "@th,120,8 2";
const ONLY_THE_FIRST: &str = "numgen inc mod 1000000 0";

fn with_number(number: u16) -> String {
    format!("@th,192,16 {}", number.swap_bytes())
}

/// Reads `0..end` from each consumer at once, while `act` runs.
fn expect_on_all<'a>(consumers: impl Iterator<Item = &'a mut Consumer>, end: u64, act: impl Fn()) {
    thread::scope(|scope| {
        for consumer in consumers {
            scope.spawn(move || expect(consumer, 0..end));
        }
        act();
    });
}

#[track_caller]
fn expect_move_to_tcp(consumer: &mut Consumer, reason: &str) {
    let event = next_event(consumer);
    let Event::MovedToTcp(fallback) = event else { panic!("{event:?}") };
    assert_eq!(fallback.channel(), "quotes");
    assert_contains(fallback, reason);
    assert!(!consumer.is_multicast());
}

#[test]
fn ten_receivers_that_share_a_loss_share_its_repair() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &["maxrate = 2MB"]));
        let mut listeners = [(); 10].map(|()| listen(lan, 2, &broker));
        lan.set_loss(2, 2);
        let consumers = listeners.iter_mut().map(|(_, consumer)| consumer);
        expect_on_all(consumers, 2000, || publish_quotes(&broker, 0..2000, 1000));
        let gaps = total(&listeners[0].0.multicast_statistics(), "datagrams_repaired");
        let resends =
            broker.count("channel_multicast_repairs") + broker.count("channel_unicast_repairs");
        // How near to one resend a gap it gets depends on the scheduler. Unmerged, it would be ten.
        assert!(gaps > 0 && resends < 5 * gaps, "{resends} resends for {gaps} gaps");
    });
}

#[test]
fn a_receiver_that_loses_half_costs_the_others_nothing_and_is_named() {
    Lan::run(3, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &["maxrate = 2MB"]));
        let [(sound, mut first), (_, mut second)] = [2, 3].map(|host| listen(lan, host, &broker));
        lan.set_loss(3, 50);
        let consumers = [&mut first, &mut second].into_iter();
        expect_on_all(consumers, 500, || publish_quotes(&broker, 0..500, 1000));
        assert!(broker.count("receiver_datagrams_repaired 10.77.0.3") > 100);
        assert_eq!(broker.count("receiver_naks 10.77.0.2"), 0);
        assert_eq!(total(&sound.multicast_statistics(), "duplicate_datagrams"), 0);
    });
}

#[test]
fn the_last_datagram_is_repaired_though_the_broker_then_idles_or_stops() {
    Lan::run(3, |lan| {
        for (host, stops) in [(2, false), (3, true)] {
            let mut broker = lan.serve(with_quotes(Setup::new(), &[]));
            let (_, mut consumer) = listen(lan, host, &broker);
            let rules = [
                format!("{DATA} {ONLY_THE_FIRST} counter drop"),
                format!("{HEARTBEAT} {} {ONLY_THE_FIRST} counter drop", with_number(1)),
            ];
            lan.filter(host, "input", &[&rules[0], &rules[1]]);
            // The producer stays, since closing its topic would take another datagram.
            let mut producer = broker.connect().producer(Reliable).unwrap();
            producer.feed(&topic("quotes.a"), &numbered(0, 0)).unwrap();
            producer.sync().unwrap();
            if stops {
                broker.process.signal(Signal::TERM);
            }
            expect(&mut consumer, [0]);
            assert_eq!(lan.matches(host), [1, 1]);
            if stops {
                broker.process.wait().exited(0);
            }
        }
    });
}

#[test]
fn a_fragment_that_outlives_maxtime_unrepaired_costs_its_whole_message_and_no_other() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &["maxtime = 300ms"]));
        let (_, mut consumer) = listen(lan, 2, &broker);
        lan.filter(2, "input", &[&format!("{DATA} {} drop", with_number(100))]);
        let sizes = (0..).zip([10, 300_000, 10, 100_000]);
        let messages = sizes.map(|(number, bytes)| (topic("quotes.a"), numbered(number, bytes)));
        publish_all(&broker.connect(), Reliable, messages);
        expect(&mut consumer, [0]);
        let event = next_event(&mut consumer);
        assert!(matches!(event, Event::Gap(gap) if gap.messages() == 1), "{event:?}");
        expect(&mut consumer, [2]);
        assert_eq!(next(&mut consumer).body(), numbered(3, 100_000).body());
    });
}

#[test]
fn a_subscriber_that_joins_inside_a_long_message_starts_at_the_next() {
    Lan::run(3, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &["maxrate = 500KB"]));
        let (_, mut early) = listen(lan, 2, &broker);
        publish_quotes(&broker, 0..1, 1 << 20);
        let (_, mut late) = listen(lan, 3, &broker);
        publish_quotes(&broker, 1..3, 5000);
        expect(&mut late, 1..3);
        expect(&mut early, 0..3);
    });
}

#[test]
fn repair_works_on_the_brokers_own_host_whoever_had_the_group_first() {
    Lan::run(1, |lan| {
        lan.filter(1, "input", &["numgen random mod 10 0 drop"]);
        // The second broker starts when the first one's receivers hold the group's port already.
        let mut pairs = [(); 2].map(|()| {
            let broker = lan.serve(with_quotes(Setup::new(), &[]));
            ([(); 2].map(|()| listen(lan, 1, &broker)), broker)
        });
        for (listeners, broker) in &mut pairs {
            let mut producer = broker.connect().producer(Reliable).unwrap();
            // One at a time, since a host hands itself a whole run of datagrams or none of it.
            for number in 0..200 {
                producer.send(&topic("quotes.a"), &numbered(number, 100)).unwrap();
                listeners.iter_mut().for_each(|(_, consumer)| expect(consumer, [number]));
            }
            for (connection, _) in listeners {
                assert!(total(&connection.multicast_statistics(), "datagrams_repaired") > 0);
            }
        }
    });
}

#[test]
fn with_the_default_route_on_the_wrong_interface_naming_the_right_one_works() {
    Lan::run(2, |lan| {
        for host in [1, 2] {
            for command in [
                "link add wrong type veth peer name nowhere",
                "address add 10.88.0.1/24 dev wrong",
                "link set nowhere up",
                "link set wrong up",
                "route add default dev wrong",
            ] {
                lan.exec(host, &format!("ip {command}"));
            }
        }
        let subscribe = |broker: &Broker, interface: [u8; 4]| {
            let options = ConnectOptions::new(&broker.url);
            let options = options.multicast_interface(Ipv4Addr::from(interface));
            lan.on(2, || Connection::connect(options)?.subscribe(from_topic("quotes.>"))).unwrap()
        };
        let broker = lan.serve(with_quotes(Setup::new(), &["interface = eth0"]));
        let (_, mut by_default) = listen(lan, 2, &broker);
        let mut right = subscribe(&broker, [10, 77, 0, 2]);
        let mut wrong = subscribe(&broker, [10, 88, 0, 1]);
        expect_move_to_tcp(
            &mut wrong,
            "no multicast arrives from 239.255.0.1:7223 on interface 10.88",
        );
        let consumers = [&mut by_default, &mut right, &mut wrong].into_iter();
        expect_on_all(consumers, 100, || publish_quotes(&broker, 0..100, 0));

        let misrouted = lan.serve(with_quotes(Setup::new(), &[]));
        expect_move_to_tcp(&mut subscribe(&misrouted, [10, 77, 0, 2]), "no multicast arrives");
    });
}

#[test]
fn a_subscriber_that_hears_nothing_at_first_gets_everything_by_tcp() {
    Lan::run(2, |lan| {
        lan.set_loss(2, 100);
        for setup in drivers() {
            let broker = lan.serve(with_quotes(setup, &[]));
            let mut consumer = thread::scope(|scope| {
                let joining =
                    scope.spawn(|| lan.on(2, || broker.subscribe(from_topic("quotes.>"))));
                wait_until("it has joined", || {
                    broker.count("channel_subscribers") == 1 || joining.is_finished()
                });
                publish_quotes(&broker, 0..1000, 100);
                joining.join().unwrap()
            });
            publish_quotes(&broker, 1000..2000, 100);
            expect_move_to_tcp(&mut consumer, "no multicast arrives");
            expect(&mut consumer, 0..2000);
            broker.await_count("channel_subscribers", 0);
        }
    });
}

#[test]
fn a_subscriber_that_goes_deaf_in_mid_stream_moves_to_tcp_with_no_gap_or_duplicate() {
    Lan::run(2, |lan| {
        let brokers = layouts().map(|setup| lan.serve(with_quotes(setup, &[])));
        let brokers: Vec<_> = brokers.collect();
        // The host hears nothing of a stream from its datagram 50 on, not even heartbeats.
        let mut consumers: Vec<_> = brokers.iter().map(|broker| listen(lan, 2, broker).1).collect();
        lan.filter(2, "input", &["@th,192,8 >= 50 drop", "@th,200,8 != 0 drop"]);
        thread::scope(|scope| {
            for (broker, consumer) in brokers.iter().zip(&mut consumers) {
                scope.spawn(move || read_across_the_move(broker, consumer));
            }
        });
    });
}

/// Keeps a feed going until the subscriber has moved, and for a while after.
fn read_across_the_move(broker: &Broker, consumer: &mut Consumer) {
    let publisher = broker.connect();
    let (mut sent, mut received, mut moved_at) = (0, 0, None);
    wait_until("the subscriber has moved and caught up", || {
        if moved_at.is_none_or(|(_, sent_then)| sent < sent_then + 200) {
            publish_sized(&publisher, Reliable, &topic("quotes.a"), sent..sent + 20, 200);
            sent += 20;
        }
        while let Some(event) = consumer.receive(Duration::ZERO).unwrap() {
            match event {
                Event::Message(delivery) => {
                    assert_eq!(number_of(&delivery), received);
                    received += 1;
                }
                Event::MovedToTcp(_) if moved_at.is_none() => moved_at = Some((received, sent)),
                other => panic!("at {received}: {other:?}"),
            }
        }
        moved_at.is_some_and(|(_, sent_then)| received == sent_then + 200)
    });
    let by_multicast = moved_at.unwrap().0;
    assert!(by_multicast > 0);
    assert_eq!(broker.count("messages_delivered"), sent - by_multicast);
}

#[test]
fn a_subscriber_whose_naks_go_unanswered_moves_to_tcp() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let (_, mut consumer) = listen(lan, 2, &broker);
        lan.filter(1, "input", &["drop"]);
        lan.filter(2, "input", &[&format!("{DATA} {} drop", with_number(0))]);
        publish_quotes(&broker, 0..20, 100_000);
        expect_move_to_tcp(&mut consumer, "no repairs arrive");
        expect(&mut consumer, 0..20);
    });
}

#[test]
fn a_move_to_tcp_reports_what_maxtime_has_dropped_as_a_gap() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &["maxtime = 100ms"]));
        let (_, mut consumer) = listen(lan, 2, &broker);
        lan.set_loss(2, 100);
        publish_quotes(&broker, 0..100, 100);
        expect_move_to_tcp(&mut consumer, "no multicast arrives");
        publish_quotes(&broker, 100..200, 100);
        assert_eq!(expect_with_gaps(&mut consumer, 200), 100);
    });
}

#[test]
fn require_fails_rather_than_move_to_tcp() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let require = || {
            let subscription = from_topic("quotes.>").multicast(Multicast::Require);
            lan.on(2, || broker.connect().subscribe(subscription))
        };
        let mut consumer = require().unwrap();
        publish_quotes(&broker, 0..10, 0);
        expect(&mut consumer, 0..10);
        lan.set_loss(2, 100);
        for error in [require().unwrap_err(), consumer.receive(PATIENCE).unwrap_err()] {
            assert!(matches!(error, Error::NoMulticast(_)), "{error:?}");
            assert_contains(error, "no multicast arrives");
        }
    });
}

#[test]
fn a_pause_of_the_broker_moves_nobody_to_tcp() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        let (_, mut consumer) = listen(lan, 2, &broker);
        broker.freeze();
        // Longer than a subscriber bears with a silent channel.
        assert!(consumer.receive(Duration::from_millis(2500)).unwrap().is_none());
        broker.thaw();
        publish_quotes(&broker, 0..10, 0);
        expect(&mut consumer, 0..10);
        assert!(consumer.is_multicast());
    });
}
