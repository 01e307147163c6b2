//! Passwords, the limits on failed and unfinished logins, and users that come and go.

use std::io::{Read, Write};
use std::net::TcpStream;

use ringcast::wire::framing::Deframer;
use ringcast::wire::{BrokerFrame, ClientFrame, Hello, VERSION};
use ringcast::{ConnectOptions, Connection, ErrorCode};

use crate::support::*;

#[test]
fn with_authorization_off_anyone_connects_but_an_admin_command_needs_the_password() {
    let broker = Setup::new().start_in(folder_with_grants("ADMIN USER=ops PERM=all", &[]));
    for (user, password) in [("ops", "wrong"), ("unknown", ""), ("admin", "guess")] {
        let connection = broker.try_login(user, password).unwrap();
        assert_eq!(code_of(connection.administer("show queues")), ErrorCode::BAD_LOGIN);
        publish(&connection, &queue("orders"), 0..1);
    }
    assert_contains(broker.as_user("ops").administer("show queues").unwrap(), "orders");
}

#[test]
fn a_wrong_password_and_an_unknown_user_get_one_answer_and_neither_is_logged() {
    let broker = Setup::new().start_secured("");
    broker.command(&["create user ann password=hunter2"]);
    broker.try_login("ann", "hunter2").unwrap();
    let [wrong, unknown] = [("ann", "hunter3"), ("hunter4", "x")]
        .map(|(user, password)| broker.try_login(user, password).unwrap_err());
    assert_eq!(wrong.code(), Some(ErrorCode::BAD_LOGIN));
    assert_eq!(wrong.to_string(), unknown.to_string());
    broker.process.await_line("there is no such user");
    assert!(!broker.process.stderr().contains("hunter"));
    broker.command(&["set password ann other"]);
    assert_eq!(code_of(broker.try_login("ann", "hunter2")), ErrorCode::BAD_LOGIN);
}

#[test]
fn ten_failures_lock_one_user_out_from_that_address() {
    let broker = Setup::new().start_secured("ADMIN USER=ops PERM=all");
    for _ in 0..10 {
        assert_eq!(code_of(broker.try_login("ops", "guess")), ErrorCode::BAD_LOGIN);
    }
    assert_eq!(code_of(broker.try_login("ops", "ops-pw")), ErrorCode::TOO_MANY_LOGINS);
    broker.as_user("nobody");
}

#[test]
fn an_admin_with_no_password_logs_in_from_loopback_only() {
    Lan::run(2, |lan| {
        let broker = lan.serve(Setup::new());
        let error = lan.on(2, || broker.as_admin().administer("show queues").unwrap_err());
        assert_eq!(error.code(), Some(ErrorCode::BAD_LOGIN));
        assert_contains(error, "loopback");
    });
}

#[test]
fn turning_authorization_on_and_deleting_a_user_end_the_connections_that_lose_their_login() {
    let broker = Setup::new().start_in(folder_with_grants("", &["ann", "bob"]));
    let (ann, bob) = (broker.as_user("ann"), broker.as_user("bob"));
    let mut strangers = vec![broker.connect()];
    strangers.extend((0..12).map(|_| broker.try_login("ann", "wrong").unwrap()));
    let check = |connection: &Connection| connection.check_destination(&queue("orders"));
    broker.command(&["set server authorization=enabled"]);
    strangers.iter().for_each(|it| assert_eq!(code_of(check(it)), ErrorCode::BAD_LOGIN));
    check(&bob).unwrap();
    broker.command(&["delete user bob"]);
    assert_eq!(code_of(check(&bob)), ErrorCode::BAD_LOGIN);
    check(&ann).unwrap();
    broker.as_user("ann");
}

#[test]
fn a_failed_login_does_not_take_a_client_id() {
    let broker = Setup::new().start_secured("");
    let connect = |password| {
        let options = ConnectOptions::new(&broker.url).credentials("nobody", password);
        Connection::connect(options.client_id("desk"))
    };
    let _holder = connect("nobody-pw").unwrap();
    assert_eq!(code_of(connect("wrong")), ErrorCode::BAD_LOGIN);
    assert_eq!(code_of(connect("nobody-pw")), ErrorCode::CLIENT_ID_IN_USE);
}

#[test]
fn nothing_is_buffered_or_done_for_a_login_that_is_not_checked_yet() {
    let broker = Setup::new().start_secured("");
    let hello = Hello {
        oldest_version: VERSION,
        newest_version: VERSION,
        user: "admin",
        ..Hello::default()
    };
    let (whole_frame, start_of_a_long_one) = ([1, 0, 0, 0x0d, 1], [0, 0, 3, 4, 0]);
    for more in [whole_frame, start_of_a_long_one] {
        let mut bytes = Vec::new();
        ClientFrame::Hello(hello.clone()).write(&mut bytes);
        bytes.extend(more);
        let mut stream = TcpStream::connect(broker.address).unwrap();
        stream.write_all(&bytes).unwrap();
        bytes.clear();
        stream.read_to_end(&mut bytes).unwrap();
        let first = Deframer::default().feed(&bytes, |kind, payload| {
            match BrokerFrame::read(kind, payload)? {
                BrokerFrame::Close(reason) => Err(reason),
                other => panic!("{other:?}"),
            }
        });
        assert_eq!(first.unwrap_err().code(), ErrorCode::PROTOCOL_VIOLATION);
    }
}
