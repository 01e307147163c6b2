//! `/api/peers`, and the peers' metrics.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::{ANY_PORT, Client, start};
use crate::support::*;

#[test]
fn a_broker_by_itself_is_active_and_has_no_peers() {
    let (_broker, client) = start(Setup::new());
    assert_eq!(client.json("peers"), json!({ "total": 0, "rows": [] }));
    client.get("/api/peers?limit=1").expect(400);
    let scrape = client.get("/metrics").expect(200).body;
    assert_contains(&scrape, "\nringcast_active 1\n");
    assert!(!scrape.contains("ringcast_peer_"));
}

#[test]
fn a_peer_that_is_down_is_shown_with_its_problem_and_its_drops_and_without_its_password() {
    let ((_socket, url), folder) = (refusing_socket(), TempDir::new().unwrap());
    let url = url.replace("tcp:", "nats:");
    let transport = format!("[a\\b]\ntype=nats\nurl={url}\ntoken=s3cret\nmax_backlog=64KB");
    fs::write(folder.path().join("transports.conf"), transport).unwrap();
    let setup = Setup::new().topics(r"t export=a\b").set("monitor_listen", ANY_PORT);
    let broker = setup.start_in(folder);
    let client = Client::of(&broker, "http on").login("admin", "");
    publish_sized(&broker.connect(), ringcast::DeliveryMode::Persistent, &topic("t"), 0..3, 40_000);
    broker.await_count("peer_messages_dropped", 2);
    broker.process.await_line("is down");

    let mut row = client.json("peers")["rows"][0].take();
    assert!(!row.to_string().contains("s3cret"));
    assert_contains(row["problem"].take(), "Connection refused");
    assert_contains(row["last_drop"].take(), "max_backlog");
    assert!(row["since_ms"].take().as_u64().unwrap() > 1_700_000_000_000);
    let expected = json!({
        "kind": "transport", "name": r"a\b", "address": url, "is_up": false, "connects": 0,
        "messages_sent": 0, "messages_received": 0, "messages_dropped": 2,
        "problem": null, "last_drop": null, "since_ms": null,
    });
    assert_eq!(row, expected);

    let scrape = client.get("/metrics").expect(200).body;
    for (name, kind, value) in [
        ("up", "gauge", 0),
        ("connects_total", "counter", 0),
        ("messages_sent_total", "counter", 0),
        ("messages_received_total", "counter", 0),
        ("messages_dropped_total", "counter", 2),
    ] {
        let series = format!(r#"ringcast_peer_{name}{{kind="transport",peer="a\\b"}} {value}"#);
        assert_contains(&scrape, &format!("# TYPE ringcast_peer_{name} {kind}\n{series}\n"));
    }
}
