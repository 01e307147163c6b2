//! `ringcast perf` and `ringcast demo` run, and account for every message. Speed is not judged.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::multicast::with_quotes;
use crate::support::*;

const PERF: &str = "perf --rate 2000 --duration 300ms --json";

#[track_caller]
fn assert_complete(report: &str) {
    let report: Value = report.parse().unwrap();
    let sent = report["sent"].as_u64().unwrap();
    assert!(sent > 0 && report["received"] == sent && report["lost"] == 0, "{report}");
    assert!(report["msgs_per_sec"].as_f64().unwrap() > 0.0, "{report}");
    let latency = ["p50", "p99", "p999", "max"].map(|key| report["latency_us"][key].as_f64());
    assert!(latency[0].unwrap() > 0.0 && latency.is_sorted(), "{report}");
}

#[test]
fn perf_loads_topics_and_queues() {
    let broker = Setup::new().start();
    for route in ["--topic load --topics 10", "--queue load --mode non-persistent --prefetch 100"] {
        let mut perf = broker.client(&format!("{PERF} {route}"));
        assert_complete(&Process::run(&mut perf, "").exited(0).stdout);
    }
}

#[test]
fn perf_exits_1_if_its_destination_is_refused() {
    let broker = Setup::new().topics("other").start();
    let outcome = Process::run(&mut broker.client(PERF), "").exited(1);
    assert_contains(outcome.stderr, "no_such_destination");
}

#[test]
fn perf_loses_nothing_by_multicast_over_a_lossy_network() {
    Lan::run(2, |lan| {
        let broker = lan.serve(with_quotes(Setup::new(), &[]));
        lan.set_loss(2, 10);
        let mut perf = broker.client(&format!("{PERF} --multicast require"));
        assert_complete(&lan.on(2, || Process::run(&mut perf, "")).exited(0).stdout);
        assert!(broker.count("channel_naks_received") > 0);
    });
}

#[test]
fn demo_shows_quotes_and_leaves_nothing_behind() {
    in_loopback_namespace(|| {
        let folder = TempDir::new().unwrap();
        let mut demo = ringcast("demo");
        let outcome = Process::run(demo.current_dir(&folder).env("TMPDIR", folder.path()), "");
        let stdout = outcome.exited(0).stdout;
        for part in ["quotes.fx.EURUSD", "multicast", "p50"] {
            assert_contains(&stdout, part);
        }
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    });
}
