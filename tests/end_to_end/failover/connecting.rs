//! Finding a broker, waiting for one, and giving up.

use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use ringcast::{ConnectOptions, Connection, DeliveryMode, Error, ErrorCode};
use rustix::process::Signal;

use super::rig::*;
use crate::support::*;

#[test]
fn a_broker_that_accepts_and_never_answers_does_not_hold_up_the_search() {
    let (broker, frozen) = (Setup::new().start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = Proxy::to(&broker);
    let urls = format!("tcp://{},{}", frozen.local_addr().unwrap(), proxy.url);
    let connection =
        Connection::connect(ConnectOptions::new(urls).connect_timeout(PATIENCE * 4)).unwrap();
    // Waiting the frozen one out would take longer than the broker's reconnect timeout.
    proxy.cut();
    await_reconnect(&connection);
}

#[test]
fn a_silent_link_is_given_up_and_the_old_connection_is_replaced() {
    let broker = Setup::new().set("server_heartbeat_client", "200ms").start();
    let proxy = Proxy::to(&broker);
    let options = ConnectOptions::new(format!("{},{}", proxy.url, broker.url)).client_id("c");
    let connection = Connection::connect(options).unwrap();
    let mut consumer = connection.subscribe(from_topic("news").durable("mine")).unwrap();
    proxy.lose_requests();
    proxy.lose_replies();
    persist(&connection, &topic("news"), 0..3);
    expect(&mut consumer, 0..3);
}

#[test]
fn the_client_gives_up_after_the_brokers_reconnect_timeout() {
    let broker = Setup::new().set("ft_reconnect_timeout", "1").start();
    let connection = Connection::connect(format!("{0},{0}", broker.url)).unwrap();
    let mut consumer = connection.subscribe(from_queue("orders")).unwrap();
    broker.stop(Signal::KILL);
    let error = consumer.receive(PATIENCE).unwrap_err();
    assert_eq!(error.code(), Some(ErrorCode::CONNECTION_LOST));
    assert_contains(error, "could not reconnect within 1s");
    assert_eq!(code_of(connection.statistics()), ErrorCode::CONNECTION_LOST);
}

#[test]
fn a_broker_of_another_name_is_not_resumed_with() {
    let [own, other] = ["own", "other"].map(|name| Setup::new().set("server", name).start());
    let options = ConnectOptions::new(format!("{},{}", own.url, other.url));
    let connection =
        Connection::connect(options.reconnect_timeout(Duration::from_secs(1))).unwrap();
    own.stop(Signal::KILL);
    assert_contains(connection.statistics().unwrap_err(), "is the server \"other\"");
}

#[test]
fn one_url_or_no_reconnect_timeout_means_no_reconnect() {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    let unwilling = ConnectOptions::new(proxy.urls()).reconnect_timeout(Duration::ZERO);
    for options in [ConnectOptions::new(&proxy.url), unwilling] {
        let connection = Connection::connect(options).unwrap();
        proxy.cut();
        assert_eq!(code_of(connection.statistics()), ErrorCode::CONNECTION_LOST);
    }
}

#[test]
fn during_a_reconnect_a_receive_times_out_and_close_wakes_the_rest() {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    let connection = proxy.connect();
    let [mut timed, mut blocked] =
        ["a", "b"].map(|name| connection.subscribe(from_queue(name)).unwrap());
    let mut producer = connection.producer(DeliveryMode::Persistent).unwrap();
    proxy.lose_requests();
    producer.feed(&queue("c"), &numbered(0, 0)).unwrap();
    producer.flush().unwrap();
    proxy.sever();
    thread::scope(|scope| {
        let calls = [
            scope.spawn(|| blocked.receive(None).map(drop)),
            scope.spawn(|| producer.sync()),
            scope.spawn(|| connection.subscribe(from_queue("d")).map(drop)),
        ];
        assert!(timed.receive(Duration::from_millis(200)).unwrap().is_none());
        assert!(calls.iter().all(|call| !call.is_finished()));
        // It tells that a message is left unconfirmed.
        assert!(matches!(connection.close(), Err(Error::Disconnected(_))));
        calls.into_iter().for_each(|call| assert!(call.join().unwrap().is_err()));
    });
}

#[test]
fn open_requests_are_repeated_but_for_an_admin_command() {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    let connection =
        Connection::connect(ConnectOptions::new(proxy.urls()).credentials("admin", ""));
    let connection = connection.unwrap();
    fn unanswered<T>(proxy: &Proxy, call: impl FnOnce() -> T) -> T {
        proxy.lose_replies();
        thread::scope(|scope| {
            scope.spawn(|| {
                proxy.await_loss();
                proxy.cut();
            });
            call()
        })
    }
    let temporary = unanswered(&proxy, || connection.temporary_queue()).unwrap();
    let durable = from_topic("news").durable("mine");
    let mut consumer = unanswered(&proxy, || connection.subscribe(durable)).unwrap();
    persist(&connection, &topic("news"), 0..1);
    expect(&mut consumer, [0]);
    consumer.close().unwrap();
    unanswered(&proxy, || connection.delete_durable("mine")).unwrap();
    unanswered(&proxy, || connection.delete_temporary(&temporary)).unwrap();
    let outcome = unanswered(&proxy, || connection.administer("whoami"));
    assert!(matches!(outcome, Err(Error::Interrupted(_))), "{outcome:?}");
    connection.administer("whoami").unwrap();
}
