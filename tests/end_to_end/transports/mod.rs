//! `import` and `export`, against a real nats-server. Without one the tests pass with a notice,
//! unless `RINGCAST_REQUIRE_SERVICES=1`.

mod changes;
mod credentials;
mod logins;
mod mapping;
mod outages;
mod server;
mod traffic;

use std::fs;

use serde_json::Value as Json;
use tempfile::TempDir;

use self::server::Nats;
use crate::support::{Broker, Setup, wait_until};

/// A broker with the transport `nats` to `server`. `lines` end that section, and may add others.
#[track_caller]
fn start(setup: Setup, server: &Nats, lines: &str) -> Broker {
    setup.start_in(folder(server, lines))
}

fn folder(server: &Nats, lines: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let text = format!("[nats]\ntype = nats\nurl = {}\n{lines}", server.url());
    fs::write(folder.path().join("transports.conf"), text).unwrap();
    folder
}

/// The row of `show transport nats`.
#[track_caller]
fn row(broker: &Broker) -> Json {
    let reply = broker.as_admin().administer("show transport nats").unwrap();
    serde_json::from_str::<Json>(&reply).unwrap()["rows"][0].take()
}

/// Waits until a column of that row has `part`.
#[track_caller]
fn await_column(broker: &Broker, column: &str, part: &str) {
    let what = format!("{column} has {part:?}");
    wait_until(&what, || row(broker)[column].to_string().contains(part));
}
