//! Versions, logins, rights, heartbeats, and how connections end.

use std::io::Read;

use rustix::process::Signal;

use super::client::{Client, frame};
use super::setup;
use crate::support::assert_contains;

#[test]
fn the_highest_common_version_is_chosen() {
    let broker = setup().start();
    for (head, version) in [
        ("CONNECT", "1.0"),
        ("CONNECT|accept-version:1.0,1.1,2.0", "1.1"),
        ("STOMP\r|accept-version:1.2,1.1\r", "1.2"),
    ] {
        let mut client = Client::open(&broker);
        client.say(head);
        assert_eq!(client.expect("CONNECTED").get("version"), version);
    }
    let mut client = Client::open(&broker);
    client.say("CONNECT|accept-version:2.0");
    client.error("unsupported_version", "2.0").assert_has("version:1.0,1.1,1.2");
}

#[test]
fn frames_that_are_sent_at_once_before_a_hang_up_all_take_effect() {
    let broker = setup().start();
    let mut client = Client::open(&broker);
    let sends = frame("SEND|destination:/queue/q", [b'x'; 500]).repeat(1000);
    client.write([frame("CONNECT", ""), sends].concat());
    client.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    client.expect("CONNECTED");
    assert!(client.next().is_none());
    assert_eq!(broker.count("queue_messages q"), 1000);
}

#[test]
fn logins_and_rights_are_those_of_any_client() {
    let broker = setup().queues("> secure").start_secured("QUEUE=q USER=desk PERM=send");
    let mut stranger = Client::open(&broker);
    stranger.say("CONNECT|login:desk|passcode:guess");
    stranger.error("bad_login", "password");
    let log_in = || Client::connect_with(&broker, "accept-version:1.2|login:desk|passcode:desk-pw");
    for refused in ["SEND|destination:/queue/other", "SUBSCRIBE|id:s|destination:/queue/q"] {
        let mut client = log_in();
        client.ask("SEND|destination:/queue/q");
        client.say(&format!("{refused}|receipt:r"));
        client.error("not_authorized", "").assert_has("receipt-id:r");
    }
    let client = log_in();
    let peer = client.0.get_ref().local_addr().unwrap().to_string();
    assert_contains(broker.as_admin().administer("show connections").unwrap(), &peer);
    broker.command(&["delete user desk"]);
    client.error("bad_login", "deleted");
    assert!(!broker.process.stderr().contains("guess"));
}

#[test]
fn connections_count_toward_max_connections() {
    let broker = setup().set("max_connections", 1).start();
    let (mut first, mut second) = (Client::connect(&broker), Client::open(&broker));
    second.say("CONNECT");
    second.error("too_many_connections", "max_connections");
    first.ask("DISCONNECT");
    Client::connect(&broker);
}

#[test]
fn heartbeats_come_and_a_silent_client_is_dropped() {
    let broker = setup().start();
    let mut client = Client::open(&broker);
    client.say("CONNECT|accept-version:1.1|heart-beat:1,600");
    client.expect("CONNECTED").assert_has("heart-beat:600,500");
    let mut beat = [0];
    client.0.read_exact(&mut beat).unwrap();
    assert_eq!(&beat, b"\n");
    client.error("heartbeat_timeout", "heart-beat");
}

#[test]
fn a_client_without_heartbeats_outlasts_the_native_timeout() {
    let setup = setup().set("client_heartbeat_server", "100ms");
    let broker = setup.set("server_timeout_client_connection", "1s").start();
    let (mut quiet, mut clock) = (Client::connect(&broker), Client::open(&broker));
    clock.say("CONNECT|accept-version:1.2|heart-beat:1000,0");
    clock.expect("CONNECTED");
    clock.error("heartbeat_timeout", "2s");
    quiet.ask("DISCONNECT");
}

#[test]
fn a_stopping_broker_says_so() {
    let broker = setup().start();
    let client = Client::connect(&broker);
    broker.stop(Signal::TERM);
    client.error("shutting_down", "");
}
