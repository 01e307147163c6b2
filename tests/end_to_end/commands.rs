//! What all commands have in common, and the small ones.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn wrong_usage_exits_2_and_names_the_fault_on_stderr() {
    let (_socket, url) = refusing_socket();
    for (arguments, fault) in [
        ("", "Usage"),
        ("serv", "serve"),
        ("serve --cores 0", "--cores"),
        ("serve --listen nonsense://", "--listen"),
        ("send hello", "--queue"),
        ("send --queue a --topic b hello", "--topic"),
        ("send --topic a.* hello", "a.*"),
        ("send --queue a..b hello", "a..b"),
        ("send --queue a --mode loud hello", "reliable"),
        ("send --queue a --property size:int=big hello", "not a valid int"),
        ("receive --queue a.>", "a.>"),
        ("receive --topic a.>.b", "a.>.b"),
        ("receive --topic a --timeout soon", "soon"),
    ] {
        let outcome = Process::run(ringcast(arguments).env("RINGCAST_SERVER", &url), "").exited(2);
        assert_contains(outcome.stderr, fault);
        assert_eq!(outcome.stdout, "", "{arguments}");
    }
}

#[test]
fn help_and_the_version_go_to_stdout() {
    for (arguments, part) in [("--version", env!("CARGO_PKG_VERSION")), ("send --help", "--mode")] {
        assert_contains(Process::run(&mut ringcast(arguments), "").exited(0).stdout, part);
    }
}

#[test]
fn a_broker_that_cannot_be_reached_means_exit_1_and_its_url() {
    let (_socket, url) = refusing_socket();
    for arguments in ["send --queue a hello", "receive --queue a", "stats"] {
        let outcome = Process::run(ringcast(arguments).args(["--server", &url]), "").exited(1);
        assert_contains(outcome.stderr, &format!("cannot connect to {url}"));
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn a_missing_configuration_means_exit_1_and_its_path() {
    let folder = tempfile::TempDir::new().unwrap();
    let mut serve = ringcast("serve --config absent.conf");
    assert_contains(Process::run(serve.current_dir(&folder), "").exited(1).stderr, "absent.conf");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let broker = Setup::new().start();
    for mut command in [broker.client("stats"), ringcast("doctor"), ringcast("--help")] {
        let outcome = Process::start_with_stdout(&mut command, closed_pipe()).wait().exited(0);
        assert_eq!(outcome.stderr, "");
    }
}

#[test]
fn stats_prints_the_brokers_counters_as_text_or_json() {
    let broker = Setup::new().start();
    publish(&broker.connect(), &queue("work"), 0..3);
    let text = Process::run(&mut broker.client("stats"), "").exited(0).stdout;
    assert!(text.lines().any(|line| line == "messages_received 3"), "{text}");
    let mut from_environment = ringcast("stats --json");
    let json = Process::run(from_environment.env("RINGCAST_SERVER", &broker.url), "").exited(0);
    let rows: Vec<Value> = json.stdout.lines().map(|line| line.parse().unwrap()).collect();
    let depth = json!({ "name": "queue_messages", "labels": { "queue": "work" }, "value": 3 });
    assert!(rows.contains(&depth), "{rows:?}");
}

#[test]
fn doctor_reports_on_each_limit_as_text_or_json() {
    let text = Process::run(&mut ringcast("doctor"), "").exited(0).stdout.to_lowercase();
    for subject in ["io_uring", "rmem_max", "memlock", "multicast"] {
        assert_contains(&text, subject);
    }
    let json = Process::run(&mut ringcast("doctor --json"), "").exited(0).stdout;
    assert!(json.parse::<Value>().unwrap().as_array().is_some_and(|findings| findings.len() >= 4));
}
