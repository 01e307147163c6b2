//! `type=dbstore`. Each test starts a PostgreSQL server, and passes with a notice where none is
//! installed, unless `RINGCAST_REQUIRE_SERVICES=1`.

mod outages;
mod pairs;
mod sessions;
mod starting;

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use ringcast::DeliveryMode::Persistent;
use ringcast::{Error, MessageId};
use rustix::process::Signal;

use crate::support::*;

/// Bounds a load that nothing stops.
const MAX_MESSAGES: u64 = 1_000_000;

/// A broker with all its stores at `url`.
fn in_database(url: &str) -> Setup {
    Setup::new().stores(&database_stores(url, BUILT_IN_STORES))
}

/// One producer's numbered messages to the queue `work`, through one broker after another.
struct Ledger {
    source: u64,
    confirmed: u64,
    sent: u64,
}

impl Ledger {
    fn new(broker: &Broker) -> Self {
        let source = broker.connect().producer(Persistent).unwrap().next_id().producer();
        Self { source, confirmed: 0, sent: 0 }
    }

    /// Sends what is unconfirmed and what follows it, up to `end`.
    fn send(&mut self, broker: &Broker, end: u64, progress: &AtomicU64) -> Result<(), Error> {
        let first = MessageId::new(self.source, self.confirmed);
        let mut producer = broker.connect().resume_producer(Persistent, first)?;
        for number in first.sequence()..end {
            self.sent = self.sent.max(number + 1);
            producer.feed(&queue("work"), &numbered(number, 500))?;
            if number % 50 == 49 || number + 1 == end {
                producer.sync()?;
                self.confirmed = number + 1;
                progress.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    /// Has `fault` happen under load. Returns what it does, and the error that ends the load.
    fn load<T>(&mut self, broker: &Broker, fault: impl FnOnce() -> T) -> (T, Error) {
        let progress = AtomicU64::new(0);
        thread::scope(|scope| {
            let load = scope.spawn(|| self.send(broker, MAX_MESSAGES, &progress));
            wait_until("the load is under way", || {
                load.is_finished() || progress.load(Ordering::Relaxed) >= 10
            });
            (fault(), load.join().unwrap().unwrap_err())
        })
    }

    /// Finds all that was confirmed, sends the rest again, and then finds each message once.
    #[track_caller]
    fn audit(mut self, broker: &Broker) {
        assert!((self.confirmed..=self.sent).contains(&broker.count("queue_messages work")));
        self.send(broker, self.sent, &AtomicU64::new(0)).unwrap();
        drain(broker.subscribe(from_queue("work").prefetch(500)), 0..self.sent);
    }
}

#[test]
fn the_tests_of_the_file_stores_pass_with_every_store_in_the_database() {
    let Some(postgres) = Postgres::start() else { return };
    let modules =
        ["crashes::", "durables::", "persistence::", "transactions::", "failover::sending"];
    let about_files = ["absolute_file", "path_is_spelled", "dropped_from_the_configuration_still"];
    let skips = about_files.into_iter().chain(["routes::"]).flat_map(|name| ["--skip", name]);
    assert!(postgres.host_tests(&Vec::from_iter(modules.into_iter().chain(skips))) >= 30);
    let used = "SELECT count(*) FROM pg_tables WHERE tablename = 'ringcast_extents'";
    assert!(postgres.sql(used).parse::<u32>().unwrap() >= 30);
}

#[test]
fn a_backlog_of_many_segments_outlasts_a_kill_is_read_by_the_tools_and_leaves_few_rows() {
    let Some(postgres) = Postgres::start() else { return };
    let stores = database_stores(&postgres.url(), ["$sys.meta", "own"]);
    let setup = Setup::new().stores(&stores).queues("> store=own");
    let broker = setup.start();
    persist(&broker.connect(), &queue("slow"), 0..3);
    publish_sized(&broker.connect(), Persistent, &queue("work"), 0..1000, 40_000);
    let shown = Process::run(&mut broker.client("admin"), "show stores\n").exited(0).stdout;
    assert_contains(&shown, "dbstore");
    assert!(!shown.contains(DATABASE_PASSWORD));

    let folder = broker.stop(Signal::KILL);
    let tool = |name| Process::run(ringcast(name).arg("--config").arg(folder.path()), "");
    assert_contains(tool("store verify").exited(0).stdout, "own: sound, 1003 messages");

    // A kill can come before a segment's index is written.
    let index = "(SELECT min(name) FROM ringcast_files WHERE name LIKE '%.index')";
    let removal = format!(
        "DELETE FROM ringcast_extents WHERE name = {index};
         DELETE FROM ringcast_files WHERE name = {index} RETURNING name"
    );
    assert_contains(postgres.sql(&removal), ".index");

    // The store is no longer named, and is found all the same.
    let setup = Setup::new().stores(&database_stores(&postgres.url(), ["$sys.meta"]));
    let broker = setup.start_in(folder);
    assert_contains(broker.process.await_line("no store is configured"), "/postgres/own");
    drain(broker.subscribe(from_queue("work")), 0..1000);
    let kept = "SELECT sum(length(bytes)) < 16000000 FROM ringcast_extents";
    wait_until("the consumed segments have gone", || postgres.sql(kept) == "t");

    let folder = broker.stop(Signal::TERM);
    let tool = |name| Process::run(ringcast(name).arg("--config").arg(folder.path()), "");
    assert_eq!(tool("store dump").exited(0).stdout.matches(r#""queue":"slow""#).count(), 3);
    postgres.sql(
        "UPDATE ringcast_extents SET bytes = overlay(bytes PLACING 'damage' FROM 1000)
         WHERE length(bytes) > 2000",
    );
    assert_contains(tool("store verify").exited(1).stdout, "own: damaged");
    assert_contains(tool("store salvage").exited(1).stderr, "only files can be salvaged");
}
