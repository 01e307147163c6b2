//! `/metrics`

use std::collections::{HashMap, HashSet};

use super::{Client, start};
use crate::support::*;

/// Each series and its value, from a scrape that is checked against the format's rules.
fn scrape(client: &Client) -> Vec<(String, f64)> {
    let reply = client.without("Authorization").get("/metrics").expect(200);
    assert_contains(&reply.head, "content-type: text/plain; version=0.0.4");
    let (mut families, mut samples) = (HashSet::new(), Vec::new());
    for family in reply.body.strip_prefix("# HELP ").unwrap().split("\n# HELP ") {
        let mut lines = family.lines();
        let name = lines.next().unwrap().split_once(' ').unwrap().0;
        let kind = lines.next().unwrap().strip_prefix(&format!("# TYPE {name} ")).unwrap();
        assert!(name.starts_with("ringcast_") && families.insert(name), "{name}");
        assert!(["counter", "gauge", "histogram"].contains(&kind), "{name} is {kind}");
        assert_eq!(name.ends_with("_total"), kind == "counter", "{name}");
        assert!(!name.split('_').any(|word| ["us", "ms"].contains(&word)), "{name}");
        for (series, value) in lines.map(|line| line.rsplit_once(' ').unwrap()) {
            assert!(series.starts_with(name), "{series} is under {name}");
            samples.push((series.to_owned(), value.parse().unwrap()));
        }
    }
    let distinct: HashSet<_> = samples.iter().map(|(series, _)| series).collect();
    assert_eq!(distinct.len(), samples.len());
    samples
}

#[test]
fn a_scrape_has_the_traffic_so_far_under_escaped_labels() {
    let (broker, client) = start(Setup::new());
    let connection = broker.connect_as(r#"x"} 1"#);
    let _durable = connection.subscribe(from_topic("news").durable("all")).unwrap();
    persist(&connection, &queue(r#"a"b\c"#), 0..7);
    let samples: HashMap<_, _> = scrape(&client).into_iter().collect();
    assert_eq!(samples["ringcast_messages_received_total"], 7.0);
    assert_eq!(samples[r#"ringcast_queue_messages{queue="a\"b\\c"}"#], 7.0);
    assert_eq!(samples[r#"ringcast_durable_consumers{durable="x\"} 1:all"}"#], 1.0);
    assert!(samples[r#"ringcast_core_busy_seconds_total{core="0"}"#] > 0.0);
}

#[test]
fn each_cores_histogram_rises_to_its_count() {
    let (broker, client) = start(Setup::new());
    persist(&broker.connect(), &queue("orders"), 0..100);
    let (samples, mut turns) = (scrape(&client), 0.0);
    for core in 0..2 {
        let start = format!("ringcast_core_turn_seconds_bucket{{core=\"{core}\",le=\"");
        let bound = |series: &str| series.strip_prefix(&start)?.strip_suffix("\"}")?.parse().ok();
        let buckets: Vec<(f64, f64)> =
            samples.iter().filter_map(|(series, count)| Some((bound(series)?, *count))).collect();
        assert!(buckets.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1), "{buckets:?}");
        let name = format!("ringcast_core_turn_seconds_count{{core=\"{core}\"}}");
        let count = samples.iter().find(|(series, _)| *series == name).unwrap().1;
        assert!(buckets[0].0 < 0.001);
        assert_eq!(buckets.last(), Some(&(f64::INFINITY, count)));
        turns += count;
    }
    assert!(turns > 0.0);
}

#[test]
fn a_channel_and_its_receivers_are_in_the_metrics_and_the_api() {
    in_loopback_namespace(|| {
        let lines = ["interface = 127.0.0.1", "ttl = 0"];
        let (broker, client) = start(Setup::new().channel("quotes", "239.77.0.1:7300", &lines));
        let mut consumer =
            broker.subscribe(from_topic("quotes.>").acknowledge(ringcast::Acknowledge::None));
        publish(&broker.connect(), &topic("quotes.a"), 0..10);
        expect(&mut consumer, 0..10);
        let naks = r#"ringcast_receiver_naks_total{channel="quotes",receiver="#;
        assert!(scrape(&client).iter().any(|(series, _)| series.starts_with(naks)));
        let channel = &client.json("channels")["rows"][0];
        assert_eq!(channel["group"], "239.77.0.1:7300");
        assert!(channel["datagrams_sent"].as_u64() > Some(0));
        assert_eq!(channel["receivers"][0]["datagrams_gone"], 0);
        let channel = &client.json("channels?limit=0")["rows"][0];
        assert_eq!(channel["receiver_count"], 1);
        assert_eq!(channel["receivers"].as_array().unwrap().len(), 0);
    });
}
