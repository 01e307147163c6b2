//! `browse queue`, `move queue`, `redeliver` and `delete message`.

use std::thread;

use ringcast::{DeliveryMode, ErrorCode};
use rustix::process::Signal;

use super::*;

fn send_sized(broker: &Broker, name: &str, sizes: &[usize]) {
    let mut producer = broker.connect().producer(DeliveryMode::Persistent).unwrap();
    for (number, &size) in sizes.iter().enumerate() {
        let message = numbered(number as u64, size).with_property("n", number as i32).unwrap();
        producer.send(&queue(name), &message).unwrap();
    }
}

fn depths(admin: &Admin, names: [&str; 2]) -> [u64; 2] {
    names.map(|name| admin.rows(&format!("show queue {name}"))[0]["messages"].as_u64().unwrap())
}

#[test]
fn moved_messages_keep_their_ids_timestamps_priorities_and_order() {
    let broker = Setup::new().queues("a\nb failsafe sender_name expiration=1hour").start();
    let admin = Admin::of(&broker);
    for flags in
        ["--priority 9 --compress", "--mode non-persistent --priority 5", "--mode reliable"]
    {
        Process::run(&mut broker.client(&format!("send --queue a {flags}")), lines(0..300))
            .exited(0);
    }
    let before = admin.rows("browse queue a 1000");
    assert_eq!(before.len(), 900);
    assert_eq!(admin.run("move queue a b")["count"], 900);
    assert_eq!(admin.rows("browse queue b 1000"), before);
    assert_eq!(admin.run("move queue b a")["count"], 900);
    assert_eq!(admin.rows("browse queue a 1000"), before);
    assert_eq!(depths(&admin, ["a", "b"]), [900, 0]);
}

#[test]
fn a_selector_picks_what_is_browsed_and_moved_whatever_its_size() {
    let broker = Setup::new().queues("a\nb").start();
    let admin = Admin::of(&broker);
    send_sized(&broker, "a", &[10, 5 << 20, 70_000, 10, 3 << 20]);
    assert_eq!(admin.column("browse queue a \"n > 0\" 2", "properties"), r#"{"n":1} {"n":2}"#);
    assert_eq!(admin.run("move queue a b n <> 0 AND n <> 3")["count"], 3);
    let id = admin.column("browse queue a 1", "message_id");
    assert_eq!(admin.run(&format!("delete message {id}"))["count"], 1);

    drain(broker.subscribe(from_queue("a")), [3]);
    let mut consumer = broker.subscribe(from_queue("b"));
    for (number, size) in [(1, 5 << 20), (2, 70_000), (4, 3 << 20)] {
        let delivery = next(&mut consumer);
        assert!(delivery.body() == numbered(number, size).body() && !delivery.is_redelivered());
    }
}

#[test]
fn a_move_that_its_target_stops_leaves_the_rest_untouched() {
    let setup = Setup::new().queues("a\nfull maxmsgs=7\nheavy maxbytes=9KB");
    for target in ["full", "heavy"] {
        let broker = setup.start();
        let admin = Admin::of(&broker);
        send_sized(&broker, "a", &[2_000; 600]);
        let error = admin.attempt(&format!("move queue a {target}")).unwrap_err();
        assert_eq!(error.code(), Some(ErrorCode::DESTINATION_FULL), "{error}");
        let [left, moved] = depths(&admin, ["a", target]);
        assert_eq!(left + moved, 600);
        assert_contains(error, &format!("stopped after moving {moved} message"));
        assert_eq!(take_counted(&mut broker.subscribe(from_queue("a")), 1), [(moved, 1)]);
    }
}

#[test]
fn a_move_ends_though_its_target_feeds_its_source() {
    let broker = Setup::new().queues("b expiration=1msec preserveUndelivered").start();
    let admin = Admin::of(&broker);
    send_sized(&broker, "b", &[10; 300]);
    broker.await_count("messages_preserved", 300);
    wait_until("all are undelivered", || depths(&admin, ["$sys.undelivered", "b"]) == [300, 0]);
    admin.run("create queue a\ncreate bridge source=queue:a target=queue:b");
    assert_eq!(admin.run("move queue $sys.undelivered a")["count"], 300);
    admin.run("create bridge source=queue:b target=queue:a");
    assert_eq!(admin.run("move queue a b")["count"], 300);
    assert_eq!(depths(&admin, ["a", "b"]), [0, 300]);
}

#[test]
fn a_crash_during_a_move_neither_loses_nor_doubles() {
    let setup = Setup::new().with_stores();
    let broker = setup.start();
    persist(&broker.connect(), &queue("safe.a"), 0..20_000);
    let (mover, watcher) = (Admin::of(&broker), Admin::of(&broker));
    watcher.run("create queue custom.b");
    let moving = thread::spawn(move || mover.attempt("move queue safe.a custom.b"));
    wait_until("some have moved", || depths(&watcher, ["safe.a", "custom.b"])[1] > 0);
    let broker = broker.restart(Signal::KILL, &setup);
    let _ = moving.join().unwrap();

    let admin = Admin::of(&broker);
    admin.run("create queue safe.a\nmove queue safe.a custom.b");
    drain(broker.subscribe(from_queue("custom.b")), 0..20_000);
}

#[test]
fn redeliver_returns_messages_to_the_origins_that_still_take_them() {
    let expiring = "expiration=1msec preserveUndelivered";
    let broker =
        Setup::new().queues(&format!("gone {expiring}\nit's {expiring}\nz {expiring}")).start();
    let admin = Admin::of(&broker);
    for name in ["gone", "it's", "z"] {
        send_sized(&broker, name, &[10; 3]);
    }
    wait_until("all are undelivered", || depths(&admin, ["$sys.undelivered", "z"]) == [9, 0]);
    admin.run("delete queue gone");

    let reply = admin.run("redeliver n < 2");
    assert_eq!(reply["count"], 4);
    assert_contains(&reply["notices"], "left 2 messages of queue gone");
    assert_eq!(admin.run("redeliver")["count"], 2);
    assert_eq!(code_of(admin.attempt("redeliver")), ErrorCode::NO_SUCH_DESTINATION);
    drain(broker.subscribe(from_queue("it's")), 0..3);
    assert_eq!(take_counted(&mut broker.subscribe(from_queue("$sys.undelivered")), 1), [(0, 1)]);
}
