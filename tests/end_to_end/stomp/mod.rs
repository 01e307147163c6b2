//! STOMP, by raw sockets. `tools/test-stomp` has the tests with real clients.

mod acks;
mod bad_input;
mod client;
mod connections;
mod mapping;
mod pressure;
mod subscriptions;
mod websocket;

use crate::support::Setup;

fn setup() -> Setup {
    Setup::new().set("stomp_listen", "127.0.0.1:0").set("idle", "sleep")
}
