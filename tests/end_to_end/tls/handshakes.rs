//! Whom each side accepts, and what a failed handshake says.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use ringcast::{ConnectOptions, Connection, ErrorCode};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, NamedGroup, RootCertStore};

use super::{Authority, HOST, Secured, refusal};
use crate::support::*;

#[test]
fn a_client_refuses_a_broker_with_the_wrong_issuer_name_or_date() {
    let (authority, stranger) = (Authority::new("root"), Authority::new("stranger"));
    for (issued, cause) in [
        (stranger.issue(HOST), "not from a trusted issuer"),
        (authority.issue("elsewhere.test"), "not valid for name"),
        (authority.issue_until(HOST, 2001), "expired"),
    ] {
        let setup = Setup::new().set("ssl_server_identity", authority.file("id.pem", issued.pem()));
        let secured = Secured::start_as_set(setup, &authority);
        assert_contains(refusal(secured.options()), cause);
        secured.broker.process.await_line("this side's certificate");
    }
}

#[test]
fn without_a_ca_a_client_trusts_the_roots_of_the_system() {
    let (authority, stranger) = (Authority::new("root"), Authority::new("stranger"));
    let secured = Secured::start(Setup::new(), &authority);
    let stats = |roots: &Authority| {
        let mut command = ringcast(&format!("stats --server {}", secured.url));
        Process::run(command.env("SSL_CERT_FILE", roots.own_file()), "")
    };
    assert_contains(stats(&stranger).exited(1).stderr, "--ca");
    stats(&authority).exited(0);
}

#[test]
fn a_client_certificate_is_checked_if_shown_and_may_be_required() {
    let (authority, stranger) = (Authority::new("root"), Authority::new("stranger"));
    let (known, unknown) = (authority.identity("desk"), stranger.identity("desk"));
    for is_required in [false, true] {
        let setup = Setup::new()
            .set("ssl_server_trusted", authority.own_file())
            .set("ssl_require_client_cert", is_required);
        let secured = Secured::start(setup, &authority);
        Connection::connect(secured.options().tls_identity(&known, &known)).unwrap();
        assert_contains(
            refusal(secured.options().tls_identity(&unknown, &unknown)),
            "does not trust",
        );
        match Connection::connect(secured.options()) {
            Ok(_) => assert!(!is_required),
            Err(error) => {
                assert!(is_required, "{error}");
                assert_contains(error, "requires a client certificate");
            }
        }
    }
}

#[test]
fn the_key_exchange_is_post_quantum() {
    let authority = Authority::new("root");
    let secured = Secured::start(Setup::new(), &authority);
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&secured.ca).unwrap()).unwrap();
    let settings = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut client = ClientConnection::new(settings.into(), HOST.try_into().unwrap()).unwrap();
    client.complete_io(&mut TcpStream::connect(secured.address()).unwrap()).unwrap();
    assert_eq!(client.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519MLKEM768);
}

#[test]
fn the_wrong_scheme_for_a_port_is_named() {
    let authority = Authority::new("root");
    let secured = Secured::start(Setup::new(), &authority);
    let error = refusal(secured.url.replace("ssl", "tcp"));
    assert_eq!(error.code(), Some(ErrorCode::BAD_HANDSHAKE));
    assert_contains(error, "this port speaks TLS; use ssl://");

    let plain_port = secured.broker.url.replace("tcp", "ssl");
    let error = refusal(ConnectOptions::new(&plain_port).tls_ca(&secured.ca));
    assert_contains(error, "does not speak TLS; try tcp://");
    let both = ConnectOptions::new(format!("{plain_port},{}", secured.url));
    Connection::connect(both.tls_ca(&secured.ca)).unwrap();
}

fn send_and_await_end(secured: &Secured, bytes: &[u8]) {
    let mut stream = TcpStream::connect(secured.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    if let Err(error) = stream.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
}

#[test]
fn a_handshake_that_stalls_is_ended() {
    let authority = Authority::new("root");
    let secured = Secured::start(Setup::new().set("handshake_timeout", "100msec"), &authority);
    send_and_await_end(&secured, &[0x16, 3, 1, 1, 0, 1, 0, 0, 252]);
    secured.broker.process.await_line("no TLS handshake came within 100ms");
}

#[test]
fn a_handshake_that_is_too_long_or_not_tls_is_ended_and_holds_up_no_other() {
    let authority = Authority::new("root");
    let secured = Secured::start(Setup::new().set("handshake_timeout", 600), &authority);
    let _silent = TcpStream::connect(secured.address()).unwrap();
    // The start of a record of 16 KB.
    send_and_await_end(&secured, &[&[0x16, 3, 1, 0x40, 0], &[0; 13_000][..]].concat());
    secured.broker.process.await_line("the TLS handshake is over 12288 bytes");
    send_and_await_end(&secured, b"GET / HTTP/1.1\r\n\r\n");
    secured.broker.process.await_line("the client does not speak TLS");
    secured.connect();
}

#[test]
fn a_client_gives_up_on_a_server_that_never_answers() {
    let authority = Authority::new("root");
    let mute = mock_server(|mut stream| drop(stream.read_to_end(&mut Vec::new())));
    let options = ConnectOptions::new(mute.replace("tcp", "ssl")).tls_ca(authority.own_file());
    let error = refusal(options.connect_timeout(Duration::from_millis(100)));
    assert_contains(error, "did not finish the TLS handshake within 100ms");
}
