//! Where HTTP listens, and the probes.

use std::net::{TcpListener, TcpStream};

use tempfile::TempDir;

use super::{ANY_PORT, Client, start};
use crate::support::*;

fn serve(flags: &str) -> Broker {
    let folder = TempDir::new().unwrap();
    let mut serve = ringcast(&format!("serve --listen tcp://127.0.0.1:0 {flags}"));
    Broker::start(serve.current_dir(folder.path()), folder)
}

#[test]
fn the_probes_need_no_login_and_no_known_host() {
    for setup in drivers() {
        let (_broker, admin) = start(setup.set("authorization", "enabled"));
        let stranger = admin.without("Authorization").with("Host", "balancer.example");
        for probe in ["/isLive", "/isReady"] {
            assert_eq!(stranger.get(probe).expect(200).body, "OK\n");
            assert_eq!(stranger.send("HEAD", probe, "").expect(200).body, "");
        }
    }
}

#[test]
fn the_health_port_has_the_probes_and_nothing_else() {
    let broker = Setup::new().set("health_check_listen", ANY_PORT).start();
    let client = Client::of(&broker, "health checks on").login("admin", "");
    client.get("/isLive").expect(200);
    client.get("/isReady").expect(200);
    for path in ["/", "/main.js", "/metrics", "/api/server"] {
        client.get(path).expect(404);
    }
    client.command("show server").expect(404);
}

#[test]
fn the_default_port_is_used_if_it_is_free_and_wanted() {
    in_loopback_namespace(|| {
        let off = serve("--http off");
        off.connect();
        let first = serve("");
        let client = Client::of(&first, "http on");
        assert_eq!(client.address.to_string(), "127.0.0.1:7280");
        client.get("/isReady").expect(200);

        let second = serve("");
        assert_contains(second.process.await_line("127.0.0.1:7280"), "going on without it");
        second.connect();
        drop(first);
        assert!(TcpStream::connect(client.address).is_err());
    });
}

#[test]
fn an_address_that_was_asked_for_and_is_taken_stops_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, folder) = (taken.local_addr().unwrap(), TempDir::new().unwrap());
    let by_key = |key| Setup::new().set(key, format!("http://{address}")).command(folder.path());
    let fails = |serve: &mut _| {
        let stderr = Process::run(serve, "").exited(1).stderr;
        assert_contains(stderr, &format!("cannot listen for HTTP on {address}"));
    };
    fails(&mut by_key("health_check_listen"));
    fails(&mut by_key("monitor_listen"));
    let mut overridden = Setup::new().set("monitor_listen", ANY_PORT).command(folder.path());
    fails(overridden.args(["--http", &address.to_string()]));
}
