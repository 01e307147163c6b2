//! Logins, the server's permissions, and TLS.

use super::credentials::Operator;
use super::{Nats, await_column, row, start};
use crate::support::*;
use crate::tls::authority::Authority;

#[track_caller]
fn connects(nats: &Nats, lines: &str) -> Broker {
    let broker = start(Setup::new().topics("t export=nats"), nats, lines);
    broker.await_count("peer_up", 1);
    broker
}

#[track_caller]
fn fails(nats: &Nats, lines: &str, cause: &str) -> Broker {
    let broker = start(Setup::new(), nats, lines);
    await_column(&broker, "problem", cause);
    broker.process.await_line(cause);
    broker
}

#[test]
fn a_wrong_password_or_token_is_reported_and_never_shown() {
    for (settings, lines) in [
        ("authorization { user: u, password: s3cret }", "user = u\npassword = s3cret"),
        ("authorization { token: s3cret }", "token = s3cret"),
    ] {
        let Some(nats) = Nats::with(settings) else { return };
        let refused = fails(&nats, &format!("{lines}-not"), "the server refuses the login");
        for broker in [connects(&nats, lines), refused] {
            let shown = row(&broker).to_string() + &broker.process.stderr();
            assert!(!shown.contains("s3cret") && !shown.contains("ERROR"), "{shown}");
        }
    }
}

#[test]
fn a_password_that_the_server_stops_taking_is_reported_until_it_takes_it_again() {
    let [right, other] =
        ["p", "q"].map(|it| format!("authorization {{ user: u, password: {it} }}"));
    let Some(mut nats) = Nats::with(&right) else { return };
    let broker = connects(&nats, "user = u\npassword = p");
    nats.kill();
    nats.start(&other);
    await_column(&broker, "problem", "the server refuses the login");
    nats.kill();
    nats.start(&right);
    broker.await_count("peer_up", 1);
}

#[test]
fn a_credentials_file_logs_in() {
    let (operator, files) = (Operator::new(), Authority::new("files"));
    let Some(nats) = Nats::with(&operator.server_settings()) else { return };
    let line = |name, text| format!("credentials_file = {}", files.file(name, text));
    connects(&nats, &line("good.creds", operator.user_file()));
    fails(&nats, &line("other.creds", Operator::new().user_file()), "refuses the login");
    fails(&nats, &line("empty.creds", String::new()), "empty.creds");
    fails(&nats, "credentials_file = missing.creds", "missing.creds: No such file");
}

#[test]
fn an_export_that_the_server_forbids_is_counted_with_its_cause() {
    let users = "authorization { users: [{ user: u, password: p, permissions: { publish: x } }] }";
    let Some(nats) = Nats::with(users) else { return };
    let broker = connects(&nats, "user = u\npassword = p");
    publish(&broker.connect(), &topic("t"), 0..3);
    broker.await_count("peer_messages_dropped", 3);
    assert_contains(&row(&broker)["last_drop"], "Permissions Violation for Publish");
}

#[test]
fn tls_checks_the_server_and_presents_a_certificate() {
    let (authority, stranger) = (Authority::new("nats"), Authority::new("stranger"));
    let (ca, server) = (authority.own_file(), authority.identity("127.0.0.1"));
    let tls = format!("tls {{ cert_file: {server:?}, key_file: {server:?}, ca_file: {ca:?}");
    let Some(nats) = Nats::with(&format!("{tls}, verify: true }}")) else { return };
    let identity = format!("ssl_identity = {}", authority.identity("broker"));
    connects(&nats, &format!("ssl_trusted = {ca}\n{identity}"));
    fails(&nats, &format!("ssl_trusted = {}\n{identity}", stranger.own_file()), "UnknownIssuer");
    fails(&nats, &format!("ssl_trusted = {ca}"), "cannot connect");
    fails(&nats, "ssl_trusted = missing.pem", "missing.pem: No such file");

    let Some(plain) = Nats::plain() else { return };
    fails(&plain, &format!("url = {}", plain.url().replace("nats:", "tls:")), "cannot connect");
}
