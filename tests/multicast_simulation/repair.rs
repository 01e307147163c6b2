//! Loss that repair makes good, and what that costs.

use ringcast::multicast::SenderSettings;
use ringcast::multicast::datagram::Datagram;

use crate::host::Link;
use crate::world::{SETTINGS, World, ms, seeds, us};

fn resends(world: &World) -> u64 {
    world.count("multicast_repairs") + world.count("unicast_repairs")
}

#[test]
fn ten_receivers_that_share_loss_cause_about_one_resend_a_gap() {
    // The second spread is that of busy hosts, whose NAKs for one gap come far apart.
    for spread in [us(10), us(100)] {
        let links: Vec<_> = (1..=10).map(|n| Link { delay: n * spread, ..Link::CLEAN }).collect();
        let mut world = World::new(0, SETTINGS, &links);
        world.shared_loss = 0.02;
        world.feed(5000, 64, us(100));
        world.assert_all_delivered_within(ms(100));
        let (losses, resends) = (world.shared_data_losses, resends(&world));
        assert!(losses > 70 && resends <= losses * 5 / 4, "{resends} for {losses}, {spread:?}");
        assert!(world.count("unicast_repairs") <= losses / 4);
    }
}

#[test]
fn what_one_receiver_lacks_goes_to_it_alone() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN, Link::losing(0.05), Link::CLEAN]);
    world.feed(2000, 64, us(100));
    world.assert_all_delivered_within(ms(100));
    assert!(world.count("unicast_repairs") > 50);
    assert_eq!(world.count("multicast_repairs"), 0);
    assert_eq!(world.hosts[0].count("duplicate_datagrams"), 0);
}

#[test]
fn one_percent_loss_at_four_hosts_delays_few_messages_by_five_milliseconds() {
    for seed in seeds(1) {
        let mut world = World::new(seed, SETTINGS, &[Link::losing(0.01); 4]);
        world.feed(40_000, 78, us(10));
        world.assert_all_delivered_within(ms(100));
        for host in &world.hosts {
            assert!(host.count("datagrams_repaired") > 300);
            assert!(host.latency_at(0.999) < ms(5), "{:?}", host.latency_at(0.999));
        }
    }
}

#[test]
fn a_receiver_that_loses_half_is_capped_and_named_and_slows_nobody() {
    const RATE: u64 = 1 << 20;
    let settings = SenderSettings { max_rate: Some(RATE), ..SETTINGS };
    let lossy = Link { nak_loss: 0.0, ..Link::losing(0.5) };
    let mut world = World::new(0, settings, &[Link::CLEAN, lossy, Link::CLEAN]);
    world.feed(10_000, 1000, ms(1));

    let cap_bytes = RATE + 10 * RATE / 2 + world.count("bytes_sent") / 4 + 1440;
    let repair_bytes = world.count("repair_bytes");
    assert!((cap_bytes * 9 / 10..=cap_bytes).contains(&repair_bytes), "{repair_bytes} {cap_bytes}");
    assert!(world.count_for(1, "datagrams_refused") > 0);
    assert_eq!(world.count_for(1, "datagrams_repaired"), world.count("unicast_repairs"));
    for healthy in [0, 2] {
        assert_eq!(world.count_for(healthy, "naks"), 0);
        assert_eq!(world.hosts[healthy].count("datagrams_received"), 10_000);
        assert_eq!(world.hosts[healthy].latency_at(1.0), Link::CLEAN.delay);
    }
    world.assert_all_delivered_within(ms(10_000));
}

fn lose_the_last_datagram_and_the_first_heartbeat() -> World {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.feed(10, 64, us(100));
    let mut to_drop = 2;
    world.drop_when(move |_| {
        to_drop -= 1;
        to_drop >= 0
    });
    world.publish("quotes.a", 64);
    world
}

#[test]
fn the_last_datagram_is_repaired_though_the_first_heartbeat_is_lost_too() {
    let mut world = lose_the_last_datagram_and_the_first_heartbeat();
    world.assert_all_delivered_within(ms(4));
    assert_eq!(world.hosts[0].count("datagrams_repaired"), 1);
}

#[test]
fn a_stopping_sender_settles_only_after_the_last_repair() {
    let mut world = lose_the_last_datagram_and_the_first_heartbeat();
    world.hosts[0].link.loss = 1.0;
    let start = world.now;
    world.sender.begin_shutdown(start);
    world.run_for(ms(300));
    world.hosts[0].link.loss = 0.0;
    while !world.sender.is_settled(world.now) {
        assert!(world.now - start < ms(725));
        world.run_for(ms(1));
    }
    assert!(world.now - start >= ms(700));
    assert_eq!(world.hosts[0].log.latencies.len(), 11);
}

#[test]
fn a_sender_with_nothing_to_repair_settles_at_once() {
    let mut world = World::new(0, SETTINGS, &[Link::CLEAN]);
    world.sender.begin_shutdown(world.now);
    assert!(world.sender.is_settled(world.now));
    world.publish("quotes.a", 64);
    assert!(!world.sender.is_settled(world.now + ms(1000)));
    world.sender.leave(world.hosts[0].token);
    assert!(world.sender.is_settled(world.now));
}

#[test]
fn an_overrun_of_eight_megabytes_is_repaired_once_and_quickly() {
    let mut world = World::new(0, SETTINGS, &[Link::losing(1.0), Link::CLEAN]);
    world.feed(128, 64 << 10, us(200));
    world.hosts[0].link = Link::CLEAN;
    world.assert_all_delivered_within(ms(15));
    assert_eq!(resends(&world), world.hosts[0].count("datagrams_repaired"));
}

#[test]
fn retries_slow_down_to_suit_a_long_round_trip() {
    let mut world = World::new(0, SETTINGS, &[Link { delay: ms(4), ..Link::losing(0.05) }]);
    world.feed(5000, 64, ms(1));
    world.assert_all_delivered_within(ms(500));
    let (repaired, resends) = (world.hosts[0].count("datagrams_repaired"), resends(&world));
    assert!(resends < repaired * 3 / 2, "{resends} for {repaired}");
}

#[test]
fn unanswered_naks_back_off_and_show_as_a_stall() {
    let mut world = World::new(0, SETTINGS, &[Link { nak_loss: 1.0, ..Link::CLEAN }]);
    let mut is_first = true;
    world.drop_when(move |datagram| {
        matches!(datagram, Datagram::Data(_)) && std::mem::take(&mut is_first)
    });
    let start = world.now;
    world.feed(1000, 64, ms(1));
    let stalled_since = world.hosts[0].receiver.stalled_since().unwrap();
    assert!(stalled_since - start < ms(2));
    assert!((20..30).contains(&world.hosts[0].count("naks_sent")));

    world.hosts[0].link = Link::CLEAN;
    world.assert_all_delivered_within(ms(51));
    assert_eq!(world.hosts[0].receiver.stalled_since(), None);
    assert_eq!(world.hosts[0].receiver.deadline(), None);
}

/// Random messages on topics that come and go, to hosts that join late over bad links.
pub fn run_random_load(seed: u64, mut settings: SenderSettings, has_outages: bool) -> World {
    let mut random = fastrand::Rng::with_seed(seed);
    settings.payload_bytes = random.choice([256, 257, 1408, 8940]).unwrap();
    settings.max_rate = random.bool().then(|| random.u64(1 << 20..50 << 20));
    let mut world = World::new(seed, settings, &[]);
    world.shared_loss = random.f64() * 0.05;
    for step in 0..300 {
        if step % 100 == 10 {
            let mut link = Link::losing(random.f64() * 0.2);
            (link.duplication, link.corruption) = (random.f64() * 0.1, random.f64() * 0.05);
            link.jitter = us(random.u64(..3000));
            world.join(link);
        }
        for _ in 0..random.usize(..6) {
            let longest = if random.u8(..100) == 0 { 150_000 } else { 600 };
            world.publish(&format!("quotes.{}", random.u8(..20)), random.usize(1..longest));
        }
        if random.u8(..10) == 0 {
            world.close(&format!("quotes.{}", random.u8(..20)));
        }
        if has_outages && step % 30 == 0 {
            world.shared_loss = random.choice([0.0, 0.1, 1.0]).unwrap();
        }
        world.run_for(us(random.u64(..1000)));
    }
    world.shared_loss = 0.0;
    world
}

#[test]
fn loss_duplication_reordering_and_corruption_lose_no_message() {
    for seed in seeds(12) {
        let mut world = run_random_load(seed, SETTINGS, seed % 2 == 0);
        world.assert_all_delivered_within(ms(10_000));
        assert!(world.hosts.iter().all(|host| host.count("malformed_records") == 0));
    }
}
