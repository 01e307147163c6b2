//! Starting, stopping, and hosts that refuse the broker something.

use ringcast::DeliveryMode::NonPersistent;
use ringcast::wire::{BrokerFrame, VERSION};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

/// Runs a broker that must fail to start, and returns what it said.
#[track_caller]
fn refusal_of(setup: Setup) -> String {
    let folder = TempDir::new().unwrap();
    let outcome = Process::run(&mut setup.command(folder.path()), "").exited(1);
    assert!(outcome.stdout.is_empty() && !outcome.stderr.contains("listening on"));
    outcome.stderr
}

#[test]
fn a_bad_configuration_line_is_reported_by_file_and_line() {
    let said = refusal_of(Setup::new().set("idle", "doze").queues("# orders\n>\nwork exclusve"));
    assert_contains(&said, "ringcast.conf:4: ");
    assert_contains(&said, "doze");
    assert_contains(&said, "queues.conf:3: ");
    assert_contains(&said, "exclusve");
}

#[test]
fn an_unknown_key_draws_a_warning_and_the_broker_serves() {
    let broker = Setup::new().set("user_auth_cache", "on").start();
    assert_contains(broker.process.await_line("user_auth_cache"), "ringcast.conf:4: ");
    assert_eq!(broker.count("cores"), 2);
}

#[test]
fn flags_override_the_files() {
    let folder = TempDir::new().unwrap();
    let mut command = Setup::new().set("idle", "spin").command(folder.path());
    let data = folder.path().join("elsewhere");
    command.args("--cores 3 --io epoll --idle sleep --data".split(' ')).arg(&data);
    let broker = Broker::start(&mut command, folder);
    assert_contains(broker.process.await_line("listening on"), "cores=3 io=epoll idle=sleep");
    assert!(data.is_dir() && !broker.data_folder().exists());
}

#[test]
fn a_second_broker_on_the_same_port_or_data_fails_and_says_why() {
    let first = Setup::new().start();
    let said = refusal_of(Setup::new().listen(&first.url));
    assert_contains(&said, &format!("cannot listen on {}", first.address));
    assert_eq!(said.matches("in use").count(), 1, "{said}");
    let said = refusal_of(Setup::new().set("store", first.data_folder().display()));
    assert_contains(said, &format!("in use by another broker (process {})", first.process.id()));
    assert_eq!(first.count("cores"), 2);
}

#[test]
fn a_broker_restarts_at_once_on_its_port_and_data_however_it_ended() {
    // In a namespace, no other test can take the port in between.
    in_loopback_namespace(|| {
        for setup in drivers() {
            let data = TempDir::new().unwrap();
            let setup = setup.listen("tcp://127.0.0.1:7222").set("store", data.path().display());
            for signal in [Signal::KILL, Signal::INT, Signal::TERM] {
                let mut broker = setup.start();
                let _connection = broker.connect();
                broker.process.signal(signal);
                assert_eq!(broker.process.wait().status, (signal != Signal::KILL).then_some(0));
            }
        }
    });
}

#[test]
fn where_ring_setup_fails_the_broker_says_why_and_serves_by_epoll() {
    for errno in [libc::EPERM, libc::ENOSYS, libc::EINVAL, libc::ENOMEM] {
        let broker = with_failing_call(libc::SYS_io_uring_setup, errno, || Setup::new().start());
        assert_contains(broker.process.await_line("uses epoll"), &format!("(os error {errno})"));
        assert_contains(broker.process.await_line("listening on"), "io=epoll ");
        for (to, from) in [(queue("work"), from_queue("work")), (topic("news"), from_topic(">"))] {
            let mut consumer = broker.subscribe(from);
            publish(&broker.connect(), &to, 0..200);
            expect(&mut consumer, 0..200);
        }
    }
}

#[test]
fn where_ring_setup_fails_insisting_on_it_fails_and_doctor_names_it() {
    with_failing_call(libc::SYS_io_uring_setup, libc::EPERM, || {
        assert_contains(refusal_of(Setup::new().set("io", "uring")), "io_uring is unavailable");
        assert_contains(Process::run(&mut ringcast("doctor"), "").exited(0).stdout, "seccomp");
    });
}

#[test]
fn a_burst_on_more_sockets_than_there_are_receive_buffers_loses_nothing() {
    const SOCKETS: u64 = 200;
    const MESSAGES: u64 = 20;
    for setup in drivers() {
        let broker = setup.set("cores", 1).start();
        let connect = |_| broker.connect().producer(NonPersistent).unwrap();
        let mut producers: Vec<_> = (0..SOCKETS).map(connect).collect();
        // The whole burst is in the kernel before the broker sees any of it.
        broker.freeze();
        for (socket, producer) in (0..).zip(&mut producers) {
            for number in socket * MESSAGES..(socket + 1) * MESSAGES {
                producer.feed(&queue("work"), &numbered(number, 2000)).unwrap();
            }
            producer.flush().unwrap();
        }
        broker.thaw();
        producers.iter_mut().for_each(|producer| producer.sync().unwrap());
        broker.await_sleep();

        let mut consumer = broker.subscribe(from_queue("work").prefetch(500));
        let mut counts = [0; SOCKETS as usize];
        for _ in 0..SOCKETS * MESSAGES {
            let delivery = next(&mut consumer);
            let number = number_of(&delivery);
            let count = &mut counts[(number / MESSAGES) as usize];
            assert_eq!(
                (number % MESSAGES, delivery.body()),
                (*count, numbered(number, 2000).body())
            );
            *count += 1;
        }
    }
}

#[test]
fn out_of_descriptors_the_broker_says_so_serves_on_and_accepts_again_later() {
    for setup in drivers() {
        let broker = setup.max_open_files(48).set("handshake_timeout", "1min").start();
        let connection = broker.connect();
        let mut crowd: Vec<_> = (0..60).map(|_| RawClient::connect(&broker)).collect();
        assert_contains(broker.process.await_line("cannot accept"), "limit on open files");
        publish(&connection, &queue("work"), 0..10);
        expect(&mut connection.subscribe(from_queue("work")).unwrap(), 0..10);
        broker.await_sleep();

        let mut last = crowd.pop().unwrap();
        last.send(RawClient::hello(VERSION));
        drop(crowd);
        assert!(matches!(last.read(), BrokerFrame::Welcome(_)));
    }
}
