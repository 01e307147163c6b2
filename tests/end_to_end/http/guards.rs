//! What keeps other origins' pages out, and what bounds a stranger.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use socket2::{Domain, Socket, Type};

use super::start;
use crate::support::*;

#[test]
fn only_this_hosts_own_names_are_served() {
    let (_broker, admin) = start(Setup::new().set("monitor_host_names", "mq.example, alias"));
    let own = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for path in ["/", "/metrics", "/api/server"] {
        for host in
            ["localhost:7280", "[::1]:7280", "192.0.2.1", "MQ.example:1", "alias", own.trim()]
        {
            admin.with("Host", host).get(path).expect(200);
        }
        for host in ["rebound.example", "localhost.rebound.example", "127.0.0.1.example", ""] {
            assert_contains(admin.with("Host", host).get(path).expect(403).body, "unknown_host");
        }
        admin.without("Host").get(path).expect(403);
    }
}

#[test]
fn another_origin_can_neither_read_nor_command() {
    let (_broker, admin) = start(Setup::new());
    for foreign in [
        admin.with("Origin", "http://other.example"),
        admin.with("Origin", "http://127.0.0.1:1"),
        admin.with("Origin", "null"),
        admin.with("Sec-Fetch-Site", "same-site"),
        admin.with("Sec-Fetch-Site", "cross-site"),
    ] {
        foreign.get("/metrics").expect(403);
        foreign.get("/api/queues").expect(403);
        foreign.command("create queue planted").expect(403);
        let preflight = foreign.send("OPTIONS", "/api/command", "").expect(405);
        assert!(!preflight.head.contains("access-control"));
    }
    for content_type in
        ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
    {
        admin.post(content_type, r#"{"command": "create queue planted"}"#).expect(415);
    }
    admin.get("/api/command?command=create+queue+planted").expect(405);
    assert_eq!(admin.json("queues?pattern=planted")["total"], 0);
    let own = admin.with("Origin", &format!("http://{}", admin.address));
    own.with("Sec-Fetch-Site", "same-origin").command("create queue planted").expect(200);
}

#[test]
fn every_answer_forbids_framing_sniffing_and_outside_sources() {
    let (_broker, admin) = start(Setup::new());
    for path in ["/", "/main.js", "/isLive", "/metrics", "/api/server", "/absent"] {
        let head = admin.get(path).head;
        for part in ["default-src 'none'", "frame-ancestors 'none'", "nosniff", "no-store"] {
            assert_contains(&head, part);
        }
        assert!(!head.contains("access-control") && !head.contains("unsafe-"), "{head}");
    }
    admin.get("/../Cargo.toml").expect(404);
}

#[test]
fn long_heads_and_bodies_are_refused() {
    let (_broker, admin) = start(Setup::new());
    admin.with("Cookie", &"x".repeat(7000)).get("/isLive").expect(200);
    admin.with("Cookie", &"x".repeat(20_000)).get("/isLive").expect(431);
    let json = admin.with("Content-Type", "application/json");
    let declared = json.with("Content-Length", "65537");
    declared.send("POST", "/api/command", "").expect(413);
    declared.without("Authorization").send("POST", "/api/command", "").expect(401);
    let chunk = format!("10001\r\n{}\r\n0\r\n\r\n", " ".repeat(0x10001));
    json.with("Transfer-Encoding", "chunked").send("POST", "/api/command", &chunk).expect(413);
    admin.send("\u{1}", "nonsense", "").expect(400);
}

#[test]
fn a_peer_has_few_connections_and_loses_those_that_stall() {
    let (_broker, admin) = start(Setup::new());
    let stall = |_| {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
        socket.connect(&admin.address.into()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut stream = TcpStream::from(socket);
        // The broker may have turned the connection away already.
        let _ = stream.write_all(b"GET /isLive HTTP/1.1\r\n");
        stream
    };
    let is_dropped = |mut stream: TcpStream| match stream.read(&mut [0]) {
        Ok(length) => length == 0,
        Err(error) => error.kind() == ErrorKind::ConnectionReset,
    };
    let (stalled, mut one_more) = (Vec::from_iter((0..64).map(stall)), stall(64));
    let _ = one_more.write_all(b"\r\n");
    assert!(is_dropped(one_more));
    admin.get("/isLive").expect(200);
    assert!(stalled.into_iter().all(is_dropped));
}
