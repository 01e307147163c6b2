//! `ringcast send`

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use ringcast::{BodyKind, DeliveryMode, Value};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

const SEND: &str = "send --queue work --mode non-persistent";

#[test]
fn each_line_of_stdin_is_a_message_and_exit_0_means_that_the_broker_has_them() {
    let broker = Setup::new().start();
    for (mode, before) in [("non-persistent", 0), ("reliable", 20_000)] {
        let mut send = broker.client(&format!("send --queue work --mode {mode}"));
        let outcome = Process::run(&mut send, lines(before..before + 20_000)).exited(0);
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("", ""));
        assert_eq!(broker.count("queue_messages work"), before + 20_000);
    }
    expect(&mut broker.subscribe(from_queue("work").prefetch(5000)), 0..40_000);
}

#[test]
fn lines_may_be_empty_unfinished_or_not_text() {
    let broker = Setup::new().start();
    Process::run(&mut broker.client(SEND), *b"one\r\n\n\xff\xfe\nlast").exited(0);
    let mut consumer = broker.subscribe(from_queue("work"));
    let bodies = [(); 4].map(|()| next(&mut consumer).body().to_vec());
    assert_eq!(bodies, [&b"one"[..], b"", b"\xff\xfe", b"last"]);
}

#[test]
fn a_line_is_sent_without_waiting_for_the_next() {
    let broker = Setup::new().start();
    let mut consumer = broker.subscribe(from_queue("work"));
    let mut sender = Process::start(&mut broker.client(SEND));
    let mut stdin = sender.take_stdin();
    for (number, piece) in (0..).zip(["0\n", "1\n2", "\n"]) {
        stdin.write_all(piece.as_bytes()).unwrap();
        expect(&mut consumer, [number]);
    }
    drop(stdin);
    sender.wait().exited(0);
}

#[test]
fn flags_set_the_headers_and_typed_properties() {
    let broker = Setup::new().start();
    let flags = "--correlation-id c7 --type order --reply-to topic:replies \
        --property note=a=b --property size:int=-5 --property urgent:bool=true -1.5";
    Process::run(&mut broker.client(&format!("{SEND} {flags}")), "").exited(0);
    let got = next(&mut broker.subscribe(from_queue("work")));
    assert_eq!((got.as_text(), got.delivery_mode()), (Some("-1.5"), DeliveryMode::NonPersistent));
    assert_eq!((got.correlation_id(), got.message_type()), (Some("c7"), Some("order")));
    assert_eq!(got.reply_to(), Some(topic("replies")));
    let properties = [("note", "a=b".into()), ("size", Value::Int(-5)), ("urgent", true.into())];
    assert_eq!(got.properties().unwrap(), properties.map(|(name, value)| (name.into(), value)));
}

#[test]
fn a_file_is_one_bytes_message() {
    let (broker, folder) = (Setup::new().start(), TempDir::new().unwrap());
    let send = || {
        let mut command = broker.client(&format!("{SEND} --file body.bin"));
        Process::run(command.current_dir(&folder), "")
    };
    assert_contains(send().exited(1).stderr, "cannot read body.bin");
    fs::write(folder.path().join("body.bin"), noise(3 << 20)).unwrap();
    send().exited(0);
    let got = next(&mut broker.subscribe(from_queue("work")));
    assert!(got.body_kind() == BodyKind::Bytes && got.body() == noise(3 << 20));
}

#[test]
fn a_refusal_exits_1_and_names_its_cause() {
    let broker = Setup::new().queues("work").set("max_client_msg_size", "1KB").start();
    for (arguments, input, cause) in [
        ("send --queue other hello", String::new(), "no_such_destination"),
        ("send --queue other --mode reliable hello", String::new(), "no_such_destination"),
        (SEND, format!("fits\n{}\nunsent\n", "x".repeat(2000)), "line 2"),
    ] {
        let outcome = Process::run(&mut broker.client(arguments), input).exited(1);
        assert_contains(outcome.stderr, cause);
        assert_eq!(outcome.stdout, "");
    }
    assert_eq!(broker.count("queue_messages work"), 1);
}

#[test]
fn print_confirmed_prints_each_position_as_it_is_confirmed() {
    let broker = Setup::new().confirming().start();
    let mut sender = Process::start(&mut broker.client(&format!("{SEND} --print-confirmed")));
    let mut stdin = sender.take_stdin();
    stdin.write_all(lines(0..3).as_bytes()).unwrap();
    wait_until("three are confirmed", || sender.stdout() == lines(1..4));
    stdin.write_all(lines(3..10_000).as_bytes()).unwrap();
    drop(stdin);
    assert_eq!(sender.wait().exited(0).stdout, lines(1..10_001));
}

#[test]
fn print_confirmed_lists_exactly_what_a_full_broker_took() {
    let broker =
        Setup::new().confirming().set("max_msg_memory", "1MB").set("msg_swapping", "off").start();
    let input: String = (1..5000).map(|number| format!("{number:<1000}\n")).collect();
    let mut send = broker.client(&format!("{SEND} --print-confirmed"));
    let outcome = Process::run(&mut send, input).exited(1);
    assert_contains(&outcome.stderr, "out_of_memory");
    assert_eq!(outcome.stdout, lines(1..broker.count("queue_messages work") + 1));
}

#[test]
fn a_broker_that_dies_before_it_has_taken_everything_means_exit_1() {
    let mut broker = Setup::new().start();
    let mut sender = Process::start(&mut broker.client("send --queue work --mode reliable"));
    let mut stdin = sender.take_stdin();
    stdin.write_all(b"taken\n").unwrap();
    broker.await_count("queue_messages work", 1);
    broker.freeze();
    stdin.write_all(b"lost\n").unwrap();
    drop(stdin);
    broker.process.signal(Signal::KILL);
    broker.process.wait();
    assert_contains(sender.wait().exited(1).stderr, "connection_lost");
}

#[test]
fn rate_spreads_the_messages_out() {
    let broker = Setup::new().start();
    let start = Instant::now();
    Process::run(&mut broker.client(&format!("{SEND} --rate 100")), lines(0..52)).exited(0);
    assert!(start.elapsed() >= Duration::from_millis(500));
    assert_eq!(broker.count("queue_messages work"), 52);
}
