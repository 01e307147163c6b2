//! Changes act at once and outlast a restart, and a failed one leaves no trace.

use ringcast::{DeliveryMode, ErrorCode, Message, Value};
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::*;

const CHANGES: &str = r#"create queue orders maxmsgs=9, exclusive prefetch=7
    create queue work.> secure
    create queue audit trace failsafe
    create queue scratch
    create topic events
    create topic old.a
    create topic old.b
    addprop queue orders maxmsgs=2
    removeprop queue orders exclusive
    setprop queue audit failsafe
    delete queue scratch
    delete all topics old.>
    create user clerk "Back office" password=first
    create user gone
    set password clerk second
    create group office
    create group gone
    add member office clerk, gone
    remove member office gone
    delete user gone
    delete group gone
    grant queue work.> office send, receive, browse
    revoke queue work.> group=office browse
    grant admin clerk view-all shutdown
    revoke admin clerk shutdown
    create bridge source=topic:events target=queue:audit
    create bridge source=topic:events target=queue:orders
    delete bridge source=topic:events target=queue:orders
    create durable events kept clientid=desk
    create durable events dropped
    delete durable dropped
    create route EAST url=tcp://127.0.0.1:1
    create route WEST url=tcp://127.0.0.1:2
    setprop route EAST url=tcp://127.0.0.1:3
    delete route WEST
    create factory Main generic url=tcp://127.0.0.1:4
    addprop factory Main clientID=x
    create jndiname Orders queue orders
    set server authorization=enabled max_connections=50"#;

fn assert_changes_hold(broker: &Broker) {
    let admin = Admin::of(broker);
    for (command, key, expected) in [
        ("show queues >", "name", "> audit orders work.>"),
        ("show queues >", "flags", "--------- --+------ --------- +--------"),
        ("show queue orders", "properties", r#"{"maxmsgs":"2","prefetch":"7"}"#),
        ("show topics old.>", "name", ">"),
        ("show topic events", "flags", "------+---"),
        ("show users", "name", "admin clerk"),
        ("show groups", "members", r#"["admin"] ["clerk"]"#),
        ("showacl user clerk", "rights", r#"["send","receive"] ["view-all"]"#),
        ("showacl queue work.a", "name", "office"),
        ("show bridges", "target", "audit"),
        ("show durables", "name", "kept"),
        ("show routes", "settings", r#"{"url":"tcp://127.0.0.1:3"}"#),
        ("show jndinames", "destination", "orders"),
        ("show server", "authorization", "true"),
        ("show stores", "mode", "sync sync async"),
    ] {
        assert_eq!(admin.column(command, key), expected, "{command}");
    }
    assert_eq!(admin.rows("show factory Main")[0]["settings"]["clientID"], "x");
    assert!(admin.rows("show config").contains(&json!({ "name": "max_connections", "value": 50 })));

    assert_eq!(code_of(log_in(broker, "clerk", "first")), ErrorCode::BAD_LOGIN);
    let clerk = log_in(broker, "clerk", "second").unwrap();
    assert_eq!(
        code_of(clerk.subscribe(ringcast::Subscription::browse("work.a").unwrap())),
        ErrorCode::NOT_AUTHORIZED
    );
    persist(&clerk, &queue("work.a"), 0..1);
    assert_eq!(admin.column("show queue work.a", "flags"), "*--------");
    drain(clerk.subscribe(from_queue("work.a")).unwrap(), 0..1);

    persist(&clerk, &queue("orders"), 0..2);
    let mut producer = clerk.producer(DeliveryMode::Persistent).unwrap();
    assert_eq!(
        code_of(producer.send(&queue("orders"), &Message::empty())),
        ErrorCode::DESTINATION_FULL
    );
    persist(&clerk, &topic("events"), 0..3);
    for (command, count) in
        [("purge queue orders", 2), ("purge all queues", 3), ("purge durable kept", 3)]
    {
        assert_eq!(admin.run(command)["count"], count, "{command}");
    }
}

#[test]
fn changes_act_at_once_and_are_written_to_the_folder() {
    let broker = Setup::new().start();
    Admin::of(&broker).run(CHANGES);
    assert_changes_hold(&broker);
    let everything = format!("{:?} {}", files(&broker), broker.process.stderr());
    assert!(!everything.contains("first") && !everything.contains("second"), "{everything}");
    assert_changes_hold(&serve_again(broker.stop(Signal::KILL)));
}

#[test]
fn with_no_configuration_changes_are_kept_with_the_data() {
    let serve = |folder: TempDir| {
        let mut serve = ringcast("serve --listen tcp://127.0.0.1:0 --cores 2 --http off --data");
        Broker::start(serve.arg(folder.path().join("data")), folder)
    };
    in_loopback_namespace(|| {
        let broker = serve(TempDir::new().unwrap());
        Admin::of(&broker).run(CHANGES);
        assert_changes_hold(&broker);
        assert_changes_hold(&serve(broker.stop(Signal::KILL)));
    });
}

#[test]
fn a_failed_command_changes_nothing() {
    let setup = Setup::new().queues("orders # the only one\n").topics("news\n").durables("news d");
    let broker = setup.start();
    let admin = Admin::of(&broker);
    admin.run("create user clerk\ncreate group office");
    persist(&admin.0, &queue("orders"), 0..2);
    let state = || {
        (
            files(&broker),
            ["queues", "durables", "groups"].map(|it| admin.run(&format!("show {it}"))),
        )
    };
    let before = state();
    for (command, code) in [
        ("create queue orders", Some(ErrorCode::ALREADY_EXISTS)),
        ("create durable news d", Some(ErrorCode::ALREADY_EXISTS)),
        ("create user clerk", Some(ErrorCode::ALREADY_EXISTS)),
        ("delete queue missing", Some(ErrorCode::NOT_FOUND)),
        ("purge topic missing", Some(ErrorCode::NOT_FOUND)),
        ("create durable missing d2", Some(ErrorCode::NOT_FOUND)),
        ("delete durable missing", Some(ErrorCode::NOT_FOUND)),
        ("add member office clerk, missing", Some(ErrorCode::NOT_FOUND)),
        ("grant queue orders missing send", Some(ErrorCode::NOT_FOUND)),
        ("delete connection 1", Some(ErrorCode::NOT_FOUND)),
        ("delete message ID:0:0", None),
        ("compact missing", Some(ErrorCode::NOT_FOUND)),
        ("move queue orders missing", Some(ErrorCode::NO_SUCH_DESTINATION)),
        ("delete queue $sys.undelivered", Some(ErrorCode::NOT_PERMITTED)),
        ("create queue", Some(ErrorCode::BAD_COMMAND)),
        ("connect", Some(ErrorCode::BAD_COMMAND)),
        ("addprop queue orders secure maxmsgs=many", None),
        ("create queue new store=missing", None),
        ("create durable news \"a\nb\"", None),
        ("set server flow_control=on max_connections=many", None),
        ("delete user admin", None),
    ] {
        let error = admin.attempt(command).expect_err(command);
        assert!(matches!(error, Error::Refused(_)), "{command}: {error}");
        assert!(code.is_none() || error.code() == code, "{command}: {error}");
        assert_eq!(state(), before, "{command}");
    }
}

#[test]
fn deleting_a_destination_takes_its_messages_and_a_topics_own_durables() {
    let setup = Setup::new().queues("orders\nwork.>").topics("news.a\nnews.b");
    let broker = setup.durables("news.a own\nnews.> wide").start();
    let admin = Admin::of(&broker);
    for destination in [queue("orders"), queue("work.a"), topic("news.a"), topic("news.b")] {
        persist(&broker.connect(), &destination, 0..2);
    }
    assert_eq!(admin.column("show queues >", "is_static"), "true true false");
    for name in ["queue orders", "queue work.a", "topic news.a"] {
        assert!(admin.run(&format!("delete {name}"))["count"].as_u64() >= Some(2), "{name}");
    }
    let mut producer = admin.0.producer(DeliveryMode::Persistent).unwrap();
    assert_eq!(
        code_of(producer.send(&queue("orders"), &Message::empty())),
        ErrorCode::NO_SUCH_DESTINATION
    );
    assert_eq!(admin.column("show durables", "name"), "wide");

    let broker = serve_again(broker.stop(Signal::KILL));
    let admin = Admin::of(&broker);
    assert_eq!(admin.column("create queue orders\nshow queues >", "messages"), "0 0");
    assert_eq!(admin.column("show durables", "name"), "wide");
    assert_eq!(admin.column("show durables", "messages"), "2");
}

#[test]
fn hostile_text_is_refused_or_stays_text() {
    let broker = Setup::new().start();
    let admin = Admin::of(&broker);
    let texts = [
        "a:b",
        "a\"b",
        "a'b\"c",
        "<b>x</b>",
        "x\nevil::",
        "x\r\n\tadmin",
        "# x",
        "[x]",
        "a\u{1b}[2J",
        "a b,c=d",
    ];
    let mut accepted = Vec::new();
    for (number, text) in texts.into_iter().enumerate() {
        let quoted = format!("\"{}\"", text.replace('"', "\"\""));
        for (command, listing, key) in [
            (format!("create user u{number} {quoted}"), "users", "description"),
            (format!("create group g{number} {quoted}"), "groups", "description"),
            (format!("create user {quoted}"), "users", "name"),
            (format!("create group {quoted}"), "groups", "name"),
            (format!("create queue {quoted}"), "queues *", "name"),
            (format!("create durable t {quoted}"), "durables", "name"),
            (format!("create factory {quoted} generic"), "factories", "name"),
        ] {
            if admin.attempt(&command).is_ok() {
                accepted.push((listing, key, text));
            }
        }
    }
    assert!(accepted.contains(&("users", "description", "a'b\"c")), "{accepted:?}");
    let listings = ["users", "groups", "queues *", "durables", "factories"];
    let state = |admin: &Admin| listings.map(|listing| admin.rows(&format!("show {listing}")));
    let before = state(&admin);
    for (listing, key, text) in accepted {
        assert!(
            admin.rows(&format!("show {listing}")).iter().any(|row| row[key] == text),
            "{text:?}"
        );
    }
    let table = Process::run(&mut broker.client("admin show users"), "").exited(0).stdout;
    assert_eq!(table.lines().count(), 1 + before[0].len());
    let log = broker.process.stderr();
    assert!(!(table + &log).contains(['\u{1b}', '\r']) && !log.contains("\nevil"), "{log}");
    assert_eq!(state(&Admin::of(&serve_again(broker.stop(Signal::TERM)))), before);
}

#[test]
fn a_change_is_logged_and_announced_without_its_password() {
    let broker = Setup::new().start();
    let mut monitor = broker.subscribe(from_topic("$sys.monitor.admin.change"));
    let admin = Admin::of(&broker);
    admin.run("show users");
    admin.attempt("delete user nobody").unwrap_err();
    admin.run("create user clerk password=hunter2");
    let event = next(&mut monitor).to_map().unwrap();
    assert!(event.iter().any(|(_, value)| *value == Value::from("create user clerk")), "{event:?}");
    assert_contains(broker.process.await_line("create user clerk"), "admin");
    assert!(!format!("{event:?} {}", broker.process.stderr()).contains("hunter2"));
}

#[test]
fn a_connection_can_be_found_and_closed_and_the_broker_stopped() {
    let mut broker = Setup::new().start();
    let admin = Admin::of(&broker);
    let mut consumer = broker.connect_as("desk").subscribe(from_queue("orders")).unwrap();
    let id = admin.column("show consumer orders", "connection_id");
    assert_eq!(admin.column(&format!("show connection {id}"), "client_id"), "desk");
    admin.run(&format!("delete connection {id}\ncompact $sys.nonfailsafe 10"));
    assert!(matches!(consumer.receive(PATIENCE), Err(Error::Disconnected(_))));

    Process::run(&mut broker.client("admin shutdown"), "").exited(0);
    broker.process.wait().exited(0);
}
