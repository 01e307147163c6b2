//! The commands, with `--server A,B`, across a failover.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use super::rig::*;
use crate::support::*;

#[test]
fn send_and_receive_go_on() {
    let mut pair = Pair::of(Setup::new().with_stores());
    let [held, plain] = ["--queue safe.a", "--topic news"].map(|source| {
        let receiver = Process::start(&mut pair.client(&format!("receive {source}")));
        receiver.await_line("subscribed");
        receiver
    });
    let mut sender = Process::start(&mut pair.client("send --queue safe.a --print-confirmed"));
    let mut input = sender.take_stdin();
    input.write_all(lines(1..5000).as_bytes()).unwrap();
    wait_until("some have come", || !held.stdout().is_empty());
    pair.fail_over();
    input.write_all(lines(5000..6000).as_bytes()).unwrap();
    drop(input);
    assert_eq!(sender.wait().exited(0).stdout, lines(1..6000));
    wait_until("all have come", || held.stdout().ends_with("\n5999\n"));
    assert_eq!(BTreeSet::from_iter(held.stdout().lines()).len(), 5999);
    plain.await_line("reconnected: messages may have been missed");
}

#[test]
fn a_request_that_was_stored_is_answered_after_a_failover() {
    let mut pair = Pair::of(Setup::new().with_stores());
    let replier = Process::start(&mut pair.client("reply --queue safe.early"));
    replier.await_line("subscribed");
    let mut late = Process::start(&mut pair.client("request --queue safe.late --timeout 30s two"));
    let watcher = pair.connect();
    let count = |query| total(&watcher.statistics().unwrap(), query);
    wait_until("the request is stored", || count("queue_messages safe.late") == 1);
    pair.fail_over();
    let early = Process::run(&mut pair.client("request --queue safe.early --timeout 30s one"), "");
    assert_eq!(early.exited(0).stdout, "one\n");
    wait_until("the requester is back", || count("queue_consumers $TMP$") == 1);
    Process::run(&mut pair.client("reply --queue safe.late --count 1"), "").exited(0);
    assert_eq!(late.wait().exited(0).stdout, "two\n");
}

#[test]
fn an_admin_script_goes_on() {
    let mut pair = Pair::start();
    let (mut output, pipe) = io::pipe().unwrap();
    let mut admin = Process::start_with_stdout(&mut pair.client("admin"), pipe);
    // It prints more than the pipe holds, so it cannot end before the failover.
    writeln!(admin.take_stdin(), "{}create queue later", "show queues\n".repeat(400)).unwrap();
    output.read_exact(&mut [0]).unwrap();
    pair.fail_over();
    let printed = io::read_to_string(output).unwrap();
    admin.wait().exited(0);
    assert!(printed.len() > 64 * 1024, "{}", printed.len());
    assert_contains(printed, "later");
}

#[test]
fn perf_runs_to_its_end_and_loses_no_persistent_message() {
    let mut pair = Pair::of(Setup::new().with_stores());
    let load = "perf --queue safe.load --mode persistent --rate 2000 --warmup 0s --duration 2s";
    let mut perf = Process::start(&mut pair.client(&format!("{load} --idle sleep --json --quiet")));
    let watcher = pair.connect();
    wait_until("it runs", || total(&watcher.statistics().unwrap(), "messages_received") > 200);
    pair.fail_over();
    let outcome = perf.wait();
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    assert_eq!(report["lost"], 0, "{report}");
}
