//! Two brokers with a database between them and no folder in common.

use std::io;
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;

use ringcast::DeliveryMode::Persistent;
use rustix::process::Signal;

use super::{Ledger, in_database};
use crate::support::*;

const TAKEN_OVER: &str = "another broker has taken over";

fn paired(url: &str, activation: &str) -> Setup {
    in_database(url).set("ft_active", "tcp://127.0.0.1:1").set("ft_activation", activation)
}

/// Starts a standby, has `fault` happen under load, and returns the standby once it serves. By then
/// it has stored `0..10` in the queue `next`, and `afterward` has been called.
fn fail_over(
    (active, ledger): (&Broker, &mut Ledger),
    (database, start): (&Path, impl FnOnce() -> Broker + Send),
    fault: impl FnOnce(),
    afterward: impl FnOnce(),
) -> Broker {
    thread::scope(|scope| {
        let standby = scope.spawn(start);
        await_brokers(database, 2);
        let (next, _) = ledger.load(active, || {
            assert!(!standby.is_finished());
            fault();
            let next = standby.join().unwrap();
            persist(&next.connect(), &queue("next"), 0..10);
            afterward();
            next
        });
        drain(next.subscribe(from_queue("next")), 0..10);
        next
    })
}

#[test]
fn a_killed_broker_is_replaced_without_waiting_for_its_lease() {
    let Some(postgres) = Postgres::start() else { return };
    let setup = paired(&postgres.url(), "3600s");
    let mut active = setup.start();
    let mut ledger = Ledger::new(&active);
    for signal in [Signal::KILL, Signal::TERM, Signal::KILL] {
        let standby = (postgres.folder(), || setup.start());
        active =
            fail_over((&active, &mut ledger), standby, || active.process.signal(signal), || {});
    }
    ledger.audit(&active);
}

#[test]
fn a_frozen_broker_is_replaced_and_confirms_nothing_once_it_thaws() {
    let Some(postgres) = Postgres::start() else { return };
    let setup = paired(&postgres.url(), "2s");
    let frozen = setup.start();
    let mut ledger = Ledger::new(&frozen);
    let standby = (postgres.folder(), || setup.start());
    let active = fail_over((&frozen, &mut ledger), standby, || frozen.freeze(), || frozen.thaw());
    assert_contains(frozen.await_failure().0, TAKEN_OVER);
    ledger.audit(&active.restart(Signal::KILL, &setup));
}

#[test]
fn an_owner_that_hangs_in_the_middle_of_a_write_does_not_hold_up_its_successor() {
    let Some(postgres) = Postgres::start() else { return };
    let setup = paired(&postgres.url(), "200ms");
    setup.start().stop(Signal::TERM);
    let mut hung = postgres.start_sql(
        "SELECT pg_advisory_lock(1380143956, 'ringcast_owner'::regclass::oid::integer);
         SELECT FROM ringcast_owner FOR SHARE;
         SELECT pg_sleep(3600)",
    );
    let is_asleep = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    wait_until("the rows are locked", || postgres.sql(is_asleep) == "1");
    persist(&setup.start().connect(), &queue("work"), 0..1);
    assert_contains(hung.wait().stderr, "terminating connection");
}

#[test]
fn each_write_checks_the_epoch() {
    let Some(postgres) = Postgres::start() else { return };
    let broker = in_database(&postgres.url()).set("ft_heartbeat", "3600s").start();
    let mut producer = broker.connect().producer(Persistent).unwrap();
    producer.send(&queue("work"), &numbered(0, 0)).unwrap();
    // The last of the broker's own writes, any of which might find the new epoch first.
    let is_idle = "SELECT count(*) = 5 AND EXISTS (SELECT FROM ringcast_extents WHERE start > 0)
        FROM ringcast_files";
    wait_until("the store is at rest", || postgres.sql(is_idle) == "t");
    postgres.sql("UPDATE ringcast_owner SET epoch = epoch + 1");
    let error = producer.send(&queue("work"), &numbered(1, 0)).unwrap_err();
    assert_contains(error, TAKEN_OVER);
    assert_contains(broker.await_failure().0, TAKEN_OVER);
    let broker = in_database(&postgres.url()).start();
    drain(broker.subscribe(from_queue("work")), [0]);
}

#[test]
fn a_restart_of_the_database_is_no_reason_to_fail_over() {
    let Some(mut postgres) = Postgres::start() else { return };
    let setup = paired(&postgres.url(), "3600s");
    let active = setup.start();
    thread::scope(|scope| {
        let standby = scope.spawn(|| setup.start());
        await_brokers(postgres.folder(), 2);
        // The standby is the first to be back.
        active.freeze();
        postgres.stop(Signal::INT);
        postgres.resume(&[]);
        await_brokers(postgres.folder(), 1);
        active.thaw();
        active.await_count("peer_connects", 2);
        persist(&active.connect(), &queue("work"), 0..10);
        active.stop(Signal::KILL);
        let next = standby.join().unwrap();
        drain(next.subscribe(from_queue("work")), 0..10);
    });
}

/// Offers the server, which is outside the LAN, at the bridge's address.
fn forward(database: &Path) -> String {
    let listener = TcpListener::bind("10.77.0.254:0").unwrap();
    let url = format!("postgresql://{}/postgres", listener.local_addr().unwrap());
    let socket = database.join(format!(".s.PGSQL.{DATABASE_PORT}"));
    thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            near.set_nodelay(true).unwrap();
            let mut far = UnixStream::connect(&socket).unwrap();
            let (mut to_near, mut to_far) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            thread::spawn(move || {
                (io::copy(&mut near, &mut to_far), to_far.shutdown(Shutdown::Both))
            });
            thread::spawn(move || {
                (io::copy(&mut far, &mut to_near), to_near.shutdown(Shutdown::Both))
            });
        }
    });
    url
}

#[test]
fn a_broker_that_is_cut_off_from_the_database_is_replaced_and_stops() {
    let Some(database) = hosting_database() else {
        let Some(postgres) = Postgres::start() else { return };
        let this_test = thread::current().name().unwrap().to_owned();
        return assert_eq!(postgres.host_tests(&["--exact", &this_test]), 1);
    };
    Lan::run(3, |lan| {
        let url = forward(&database);
        let start = |host: usize, partner: usize| {
            let setup =
                paired(&url, "2s").set("ft_active", format!("tcp://10.77.0.{partner}:7222"));
            lan.on(host, || setup.listen(&format!("tcp://10.77.0.{host}:7222")).start())
        };
        let port = url.rsplit(':').next().unwrap().trim_end_matches("/postgres");
        let cut = |host| {
            lan.exec(host, "nft add table ip cut");
            for (hook, end) in [("input", "sport"), ("output", "dport")] {
                let kind = format!("type filter hook {hook} priority 0 ;");
                lan.exec(host, &format!("nft add chain ip cut {hook} {{ {kind} }}"));
                lan.exec(host, &format!("nft add rule ip cut {hook} tcp {end} {port} drop"));
            }
        };

        // It never reaches the database again, and finds its partner serving.
        let first = start(1, 2);
        let mut ledger = Ledger::new(&first);
        let second =
            fail_over((&first, &mut ledger), (&database, || start(2, 1)), || cut(1), || {});
        assert_contains(first.await_failure().0, "tcp://10.77.0.2:7222 has taken over");

        // It does not know where its successor is, and hears of it once the network has healed.
        let heal = || drop(lan.exec(2, "nft delete table ip cut"));
        let third = fail_over((&second, &mut ledger), (&database, || start(3, 2)), || cut(2), heal);
        assert_contains(second.await_failure().0, TAKEN_OVER);
        ledger.audit(&third);
    });
}
