//! What the tests share: processes, brokers, numbered messages, raw sockets and test networks.

mod broker;
mod network;
mod postgres;
mod process;
mod security;
mod sockets;
mod traffic;

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

pub use broker::{Broker, STORES, Setup, drivers, layouts, total};
pub use network::{Lan, in_loopback_namespace, on_small_disk};
pub use postgres::*;
pub use process::{Process, closed_pipe, ringcast, with_failing_call};
pub use security::*;
pub use sockets::{RawClient, Relay, mock_server, refusing_socket};
pub use traffic::*;

/// How long anything that should happen may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Says what the running test leaves out. The harness would hide an `eprintln!`.
pub fn note_skip(why: &str) {
    let line = format!("{}: skipped: {why}\n", test_name());
    io::stderr().write_all(line.as_bytes()).unwrap();
}

fn test_name() -> String {
    thread::current().name().expect("the harness names a test's thread").to_owned()
}
