//! Messages, back-pressure and close reasons, through TLS.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ringcast::{ConnectOptions, Connection, DeliveryMode, ErrorCode, Event, Message};
use rustix::process::Signal;

use super::{Authority, Secured};
use crate::support::*;

#[test]
fn short_and_long_messages_cross_in_both_directions() {
    let authority = Authority::new("root");
    for setup in drivers() {
        let secured = Secured::start(setup, &authority);
        let mut encrypted = secured.connect().subscribe(from_topic("t")).unwrap();
        let mut plain = secured.broker.subscribe(from_topic("t"));
        let (sender, body) = (secured.connect(), noise(20 << 20));
        publish_sized(&sender, DeliveryMode::NonPersistent, &topic("t"), 0..5000, 1024);
        publish_all(
            &sender,
            DeliveryMode::NonPersistent,
            [(topic("t"), Message::bytes(&body[..]))],
        );
        for consumer in [&mut encrypted, &mut plain] {
            expect(consumer, 0..5000);
            assert!(next(consumer).body() == body);
        }
        sender.close().unwrap();
        secured.broker.await_count("disconnects closed", 1);
    }
}

#[test]
fn a_reader_that_pauses_holds_its_sender_back_and_loses_nothing() {
    let authority = Authority::new("root");
    for setup in drivers() {
        let secured = Secured::start(setup.set("max_subscriber_backlog", "1MB"), &authority);
        let mut consumer = secured.connect().subscribe(from_topic("t")).unwrap();
        let mut producer = secured.connect().producer(DeliveryMode::NonPersistent).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                for number in 0..400 {
                    producer.send(&topic("t"), &numbered(number, 60_000)).unwrap();
                }
            });
            wait_until("the sender is held back", || secured.broker.count("producers_paused") > 0);
            expect(&mut consumer, 0..400);
        });
    }
}

#[test]
fn a_client_hears_why_it_is_closed() {
    let authority = Authority::new("root");
    for setup in drivers() {
        let secured = Secured::start(setup, &authority);
        let first = Connection::connect(secured.options().client_id("desk")).unwrap();
        let second = super::refusal(secured.options().client_id("desk"));
        assert_eq!(second.code(), Some(ErrorCode::CLIENT_ID_IN_USE));

        let mut consumer = first.subscribe(from_queue("q")).unwrap();
        secured.broker.stop(Signal::TERM);
        assert_eq!(consumer.receive(PATIENCE).unwrap_err().code(), Some(ErrorCode::SHUTTING_DOWN));
    }
}

#[test]
fn a_record_that_is_changed_on_the_way_ends_the_connection() {
    let authority = Authority::new("root");
    let secured = Secured::start(Setup::new(), &authority);
    let (address, is_faulty) = (secured.address().to_owned(), Arc::new(AtomicBool::new(false)));
    let fault = is_faulty.clone();
    let link = mock_server(move |mut client| {
        let mut broker = TcpStream::connect(address).unwrap();
        let (mut from, mut to) = (broker.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || {
            let _ = std::io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Write)
        });
        let mut piece = [0; 4096];
        while let Ok(length @ 1..) = client.read(&mut piece) {
            piece[length - 1] ^= u8::from(fault.load(Ordering::SeqCst));
            let _ = broker.write_all(&piece[..length]);
        }
    });
    let options = ConnectOptions::new(link.replace("tcp", "ssl")).tls_ca(&secured.ca);
    let connection = Connection::connect(options).unwrap();
    is_faulty.store(true, Ordering::SeqCst);
    assert_eq!(connection.statistics().unwrap_err().code(), Some(ErrorCode::CONNECTION_LOST));
    secured.broker.process.await_line("cannot decrypt");
}

#[tokio::test]
async fn the_async_client_speaks_tls() {
    let authority = Authority::new("root");
    let secured = Secured::start(Setup::new(), &authority);
    let connection = ringcast::tokio::Connection::connect(secured.options()).await.unwrap();
    let mut consumer = connection.subscribe(from_queue("q")).await.unwrap();
    let mut producer = connection.producer(DeliveryMode::Persistent).unwrap();
    producer.send(&queue("q"), &numbered(7, 8 << 20)).await.unwrap();
    let Some(Event::Message(message)) = consumer.receive(PATIENCE).await.unwrap() else {
        panic!("no message came");
    };
    assert_eq!((number_of(&message), message.body().len()), (7, 8 << 20));
}

#[test]
fn commands_take_their_files_from_flags_or_the_environment() {
    let authority = Authority::new("root");
    let setup = Setup::new()
        .set("ssl_server_trusted", authority.own_file())
        .set("ssl_require_client_cert", "enabled");
    let Secured { broker: _broker, url, ca } = Secured::start(setup, &authority);
    let issued = authority.issue("desk");
    let cert = authority.file("cert.pem", &issued.certificate);
    let key = authority.file("key.pem", issued.key.serialize_pem());

    let send = format!("send --queue q hello --server {url} --ca {ca} --cert {cert} --key {key}");
    Process::run(&mut ringcast(&send), "").exited(0);
    let mut receive = ringcast(&format!("receive --queue q --count 1 --server {url}"));
    receive.env("RINGCAST_CA", ca).env("RINGCAST_CERT", authority.identity("desk"));
    assert_eq!(Process::run(&mut receive, "").exited(0).stdout, "hello\n");
}
