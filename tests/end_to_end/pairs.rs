//! A fault-tolerant pair on shared files: who is active, and when that changes.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use ringcast::{Connection, DeliveryMode};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

fn paired() -> Setup {
    Setup::new().queues("orders failsafe").set("ft_active", "tcp://partner:7222")
}

fn stand_by(setup: &Setup, folder: &Path) -> Process {
    let standby = Process::start(&mut setup.command(folder));
    standby.await_line("standing by for tcp://partner:7222");
    standby
}

fn address_after(process: &Process, words: &str) -> String {
    let line = process.await_line(words);
    line.split_once(words).unwrap().1.split(' ').next().unwrap().trim().to_owned()
}

fn get(process: &Process, path: &str) -> String {
    let address = address_after(process, "http on http://");
    let (mut stream, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_standby_is_not_ready_until_it_takes_over_with_the_messages_and_the_latest_files() {
    let setup = paired().set("monitor_listen", "http://127.0.0.1:0");
    let active = setup.start();
    let folder = active.data_folder().parent().unwrap().to_owned();
    let standby = stand_by(&setup, &folder);
    assert_contains(get(&standby, "/isLive"), " 200 ");
    assert_contains(get(&standby, "/isReady"), " 503 ");
    assert_contains(get(&standby, "/metrics"), "\nringcast_active 0");
    assert_contains(get(&standby, "/api/queues"), "standing by");

    fs::write(folder.join("queues.conf"), "orders failsafe\nadded").unwrap();
    persist(&active.connect(), &queue("orders"), 0..100);
    let _folder = active.stop(Signal::KILL);
    let connection = Connection::connect(address_after(&standby, "listening on ")).unwrap();
    drain(connection.subscribe(from_queue("orders")).unwrap(), 0..100);
    persist(&connection, &queue("added"), 0..1);
    assert_contains(get(&standby, "/isReady"), " 200 ");
    assert_contains(get(&standby, "/metrics"), "\nringcast_active 1");
}

#[test]
fn a_standby_stops_on_a_signal_and_refuses_another_servers_stores() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_owned();
    let _active = paired().start_in(folder);
    let mut standby = stand_by(&paired(), &path);
    standby.signal(Signal::TERM);
    standby.wait().exited(0);

    let mut stranger = Process::start(&mut paired().set("server", "other").command(&path));
    assert_contains(stranger.wait().exited(1).stderr, "in use by the server \"ringcast\"");
}

#[test]
fn a_broker_that_has_lost_its_lock_confirms_nothing_more() {
    let losses: [fn(&Path); 2] =
        [|lock| fs::remove_file(lock).unwrap(), |lock| fs::write(lock, "1\nringcast\n").unwrap()];
    for lose in losses {
        // Only the check around a write can notice.
        let broker = paired().set("ft_heartbeat", "1hour").start();
        let connection = broker.connect();
        let mut producer = connection.producer(DeliveryMode::Persistent).unwrap();
        producer.send(&queue("orders"), &numbered(0, 16)).unwrap();
        lose(&broker.data_folder().join("ringcast/lock"));
        assert!(producer.send(&queue("orders"), &numbered(1, 16)).is_err());
        let (log, folder) = broker.await_failure();
        assert_contains(log, "cannot keep ");
        drain(paired().start_in(folder).subscribe(from_queue("orders")), 0..1);
    }
}

#[test]
fn an_idle_broker_notices_that_it_has_lost_its_lock() {
    let broker = paired().set("ft_heartbeat", "20ms").start();
    fs::remove_file(broker.data_folder().join("ringcast/lock")).unwrap();
    assert_contains(broker.await_failure().0, "cannot keep ");
}
