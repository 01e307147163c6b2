//! The broker as a service: its log, its signals, what it tells systemd, and shell completions.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use ringcast::{ConnectOptions, Connection};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// Waits until `log` says where the broker listens.
fn await_url(log: impl Fn() -> String) -> String {
    wait_until("the broker listens", || log().contains("listening on") && log().ends_with('\n'));
    let log = log();
    let address = log.split_once("listening on tcp://").unwrap().1.split([' ', '"']).next();
    format!("tcp://{}", address.unwrap())
}

fn stop(mut broker: Process) -> String {
    broker.signal(Signal::TERM);
    broker.wait().exited(0).stderr
}

#[test]
fn no_text_of_a_user_forges_a_line_in_either_format() {
    for format in ["text", "json"] {
        let folder = TempDir::new().unwrap();
        let mut serve = Setup::new().command(folder.path());
        serve.args(["--log-level", "debug", "--log-format", format, "--data"]);
        let broker = Process::start(serve.arg(folder.path().join("a\nforged\u{1b}[2J")));
        let options = ConnectOptions::new(await_url(|| broker.stderr()));
        drop(Connection::connect(options.credentials("b\nforged\u{9b}", "")));
        let log = stop(broker);
        assert_contains(&log, "a\\nforged");
        assert!(!log.contains("\nforged") && !log.contains(['\u{1b}', '\u{9b}']), "{log}");
        if format == "json" {
            let lines: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
            let listening = lines.iter().find(|line| line["cores"] == 2).unwrap();
            assert_eq!(listening["level"], "INFO");
            assert!(listening["timestamp"].is_string());
            assert_contains(&listening["message"], "listening on tcp://");
        }
    }
}

#[test]
fn the_logfile_is_rotated_by_size_in_whole_lines_and_only_so_many_are_kept() {
    let folder = TempDir::new().unwrap();
    let setup = Setup::new()
        .set("logfile", "broker.log")
        .set("logfile_max_size", "4KB")
        .set("logfile_max_count", 3);
    let broker = Process::start(setup.command(folder.path()).args(["--log-level", "debug"]));
    let file = |suffix: &str| folder.path().join(format!("broker.log{suffix}"));
    let url = await_url(|| read(file("")));
    (0..100).for_each(|_| Connection::connect(&url).unwrap().close().unwrap());
    assert!(!stop(broker).contains("connected"));

    assert!(read(file("")).ends_with("stopped\n"));
    for old in [".1", ".2"].map(|suffix| read(file(suffix))) {
        assert!((4096..4500).contains(&old.len()) && old.ends_with('\n'), "{old}");
        assert!(!old.contains("listening"));
    }
    assert!(!file(".3").exists());
}

#[test]
fn sighup_reopens_the_logfile() {
    let folder = TempDir::new().unwrap();
    let (log, moved) = (folder.path().join("broker.log"), folder.path().join("moved.log"));
    let broker =
        Process::start(&mut Setup::new().set("logfile", "broker.log").command(folder.path()));
    await_url(|| read(&log));
    fs::rename(&log, &moved).unwrap();
    broker.signal(Signal::HUP);
    wait_until("there is a new logfile", || log.exists());
    stop(broker);
    assert_contains(read(log), "stopped");
    assert!(!read(moved).contains("stopped"));
}

#[test]
fn a_failed_start_is_told_to_stderr_and_to_the_logfile() {
    let (folder, other) = (TempDir::new().unwrap(), Setup::new().start());
    let setup = Setup::new().listen(&other.url);
    let run = |logfile| {
        let mut serve = setup.clone().set("logfile", logfile).command(folder.path());
        Process::run(&mut serve, "").exited(1).stderr
    };
    assert_contains(run("broker.log"), "cannot listen on");
    assert_contains(read(folder.path().join("broker.log")), "cannot listen on");
    assert_contains(run("queues.conf/broker.log"), "cannot open the logfile");
}

#[test]
fn systemd_hears_when_the_broker_is_ready_and_when_it_stops() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("notify");
    let manager = UnixDatagram::bind(&path).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = || {
        let mut buffer = [0; 256];
        let length = manager.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    };
    let broker =
        Broker::start(Setup::new().command(folder.path()).env("NOTIFY_SOCKET", &path), folder);
    assert_eq!(hear(), "READY=1\n");
    broker.connect();
    broker.stop(Signal::TERM);
    assert_eq!(hear(), "STOPPING=1\n");
}

#[test]
fn each_shell_gets_completions_for_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Process::run(&mut ringcast(&format!("completions {shell}")), "").exited(0);
        assert_contains(&script.stdout, "unsubscribe");
        assert_contains(&script.stdout, "log-format");
    }
    Process::run(&mut ringcast("completions csh"), "").exited(2);
    Process::start_with_stdout(&mut ringcast("completions bash"), closed_pipe()).wait().exited(0);
}
