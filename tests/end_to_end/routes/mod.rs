//! Routes between brokers.

mod changes;
mod durables;
mod limits;
mod networks;
mod queues;
mod refusals;
mod topics;

use std::fs;

use ringcast::Consumer;
use rustix::process::Signal;
use serde_json::Value as Json;
use tempfile::TempDir;

use crate::support::*;

/// Topics under `g` are global, and no others.
fn named(name: &str) -> Setup {
    Setup::new().set("server", name).set("routing", "enabled").topics(">\ng.> global")
}

/// A section of routes.conf.
fn to(name: &str, broker: &Broker, lines: &str) -> String {
    format!("[{name}]\nurl = {}\n{lines}\n", broker.url)
}

#[track_caller]
fn start(setup: &Setup, routes: &str) -> Broker {
    start_in(TempDir::new().unwrap(), setup, routes)
}

#[track_caller]
fn start_in(folder: TempDir, setup: &Setup, routes: &str) -> Broker {
    fs::write(folder.path().join("routes.conf"), routes).unwrap();
    setup.start_in(folder)
}

/// A and B, with a route that only B defines.
#[track_caller]
fn pair(a: &Setup, b: &Setup) -> (Broker, Broker) {
    let a = a.start();
    let b = start(b, &to("A", &a, ""));
    await_route(&a, "B", true);
    await_route(&b, "A", true);
    (a, b)
}

/// A broker that has been killed.
struct Killed(TempDir, String);

fn kill(broker: Broker) -> Killed {
    let url = broker.url.clone();
    Killed(broker.stop(Signal::KILL), url)
}

impl Killed {
    /// On its old port.
    #[track_caller]
    fn revive(self, setup: &Setup) -> Broker {
        setup.clone().listen(&self.1).start_in(self.0)
    }
}

#[track_caller]
fn rows(broker: &Broker, command: &str) -> Vec<Json> {
    let reply = broker.as_admin().administer(command).unwrap();
    serde_json::from_str::<Json>(&reply).unwrap()["rows"].as_array().unwrap().clone()
}

/// Null if there is none.
#[track_caller]
fn route_row(broker: &Broker, peer: &str) -> Json {
    rows(broker, "show routes").into_iter().find(|row| row["name"] == peer).unwrap_or_default()
}

#[track_caller]
fn await_route(broker: &Broker, peer: &str, is_up: bool) {
    let query = format!("peer_up {peer}");
    broker.await_count(&query, is_up.into());
}

#[track_caller]
fn await_problem(broker: &Broker, peer: &str, part: &str) {
    let what = format!("route {peer} has the problem {part:?}");
    wait_until(&what, || route_row(broker, peer)["problem"].to_string().contains(part));
}

#[track_caller]
fn await_crossed(broker: &Broker, peer: &str, figure: &str, messages: u64) {
    broker.await_count(&format!("peer_messages_{figure} {peer}"), messages);
}

/// Waits until `broker` knows that `peer` wants so many patterns.
#[track_caller]
fn await_interest(broker: &Broker, peer: &str, patterns: u64) {
    broker.await_count(&format!("route_patterns {peer}"), patterns);
}

/// Waits until `broker` has so many durable subscriptions for `peer`, its outbox among them.
#[track_caller]
fn await_stored(broker: &Broker, peer: &str, count: usize) {
    let is_its = |row: &&Json| row["client_id"] == format!("$ROUTE$.{peer}");
    let what = format!("{count} subscriptions are stored for {peer}");
    wait_until(&what, || rows(broker, "show durables").iter().filter(is_its).count() == count);
}

/// A subscriber on `at`, once `from` knows of it as the only one.
#[track_caller]
fn watch((at, name): (&Broker, &str), from: &Broker, pattern: &str) -> Consumer {
    let consumer = at.subscribe(from_topic(pattern));
    await_interest(from, name, 1);
    consumer
}
