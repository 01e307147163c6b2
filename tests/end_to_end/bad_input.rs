//! A peer that breaks the protocol is closed with a named reason, and harms nobody else.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use ringcast::DeliveryMode::Reliable;
use ringcast::wire::{ClientFrame, Publish, VERSION};
use ringcast::{ConnectOptions, Connection, DestinationKind, ErrorCode};

use crate::support::*;

/// Checks that the client that `offend` returns is closed for `code`, in word, count and log,
/// while another client's messages flow before, during and after.
#[track_caller]
fn assert_closed(broker: &Broker, code: ErrorCode, offend: impl FnOnce() -> RawClient) {
    let (bystander, counter) = (broker.connect(), format!("disconnects {code}"));
    let mut consumer = bystander.subscribe(from_topic("news")).unwrap();
    let earlier = broker.count(&counter);
    publish(&bystander, &topic("news"), 0..100);
    let offender = offend();
    publish(&bystander, &topic("news"), 100..200);
    expect(&mut consumer, 0..200);
    assert_eq!(offender.close_code(), code);
    publish(&bystander, &topic("news"), 200..300);
    expect(&mut consumer, 200..300);
    assert_eq!(broker.count(&counter), earlier + 1);
    broker.process.await_line(&format!("reason={code}"));
}

fn having_written(mut client: RawClient, bytes: &[u8]) -> RawClient {
    client.write(bytes);
    client
}

fn lookup() -> Vec<u8> {
    RawClient::encode(ClientFrame::Lookup {
        request: 1,
        kind: DestinationKind::Queue,
        name: "work",
    })
}

#[test]
fn a_stranger_is_told_that_its_handshake_is_bad() {
    for setup in drivers() {
        let broker = setup.start();
        let openings = [b"GET / HTTP/1.1\r\n\r\n".to_vec(), noise(100_000), lookup(), vec![0; 64]];
        for opening in openings {
            assert_closed(&broker, ErrorCode::BAD_HANDSHAKE, || {
                having_written(RawClient::connect(&broker), &opening)
            });
        }
    }
}

#[test]
fn a_client_of_another_version_is_told_so() {
    let broker = Setup::new().start();
    assert_closed(&broker, ErrorCode::UNSUPPORTED_VERSION, || {
        let hello = RawClient::encode(RawClient::hello(VERSION + 1));
        having_written(RawClient::connect(&broker), &hello)
    });
}

#[test]
fn a_handshake_that_never_comes_or_never_ends_times_out() {
    let hello = RawClient::encode(RawClient::hello(VERSION));
    for (setup, length) in drivers().zip([0, hello.len() - 1]) {
        let broker = setup.set("handshake_timeout", "1s").start();
        assert_closed(&broker, ErrorCode::HANDSHAKE_TIMEOUT, || {
            having_written(RawClient::connect(&broker), &hello[..length])
        });
    }
}

#[test]
fn a_malformed_oversized_or_unlawful_frame_closes_its_connection() {
    let opened =
        RawClient::encode(ClientFrame::OpenProducer { producer: 1, id: 1, transaction: 0 });
    let published = |records| {
        let frame = Publish { producer: 1, wants_confirmation: false, first_sequence: 0, records };
        RawClient::encode(ClientFrame::Publish(frame))
    };
    let cases = [
        (ErrorCode::MALFORMED_FRAME, vec![1, 0, 0, 0x55, 0]),
        (ErrorCode::MALFORMED_FRAME, vec![0, 0, 0, lookup()[3]]),
        (ErrorCode::MALFORMED_FRAME, [opened.clone(), published(&[0xff; 40])].concat()),
        (ErrorCode::FRAME_TOO_LARGE, vec![0xff, 0xff, 0xff, lookup()[3]]),
        (ErrorCode::PROTOCOL_VIOLATION, published(&[])),
        (ErrorCode::PROTOCOL_VIOLATION, opened.repeat(2)),
        (ErrorCode::PROTOCOL_VIOLATION, RawClient::encode(RawClient::hello(VERSION))),
    ];
    for setup in drivers() {
        let broker = setup.start();
        for (code, bytes) in &cases {
            assert_closed(&broker, *code, || having_written(RawClient::greeted(&broker), bytes));
        }
    }
}

#[test]
fn a_connection_that_ends_inside_a_frame_is_named_truncated() {
    for setup in drivers() {
        let broker = setup.start();
        for length in [1, 4, lookup().len() - 1] {
            assert_closed(&broker, ErrorCode::TRUNCATED_FRAME, || {
                let client = having_written(RawClient::greeted(&broker), &lookup()[..length]);
                client.stream.shutdown(Shutdown::Write).unwrap();
                client
            });
        }
    }
}

#[test]
fn a_frame_that_stops_coming_is_named_stalled() {
    for setup in drivers() {
        let broker = setup.set("server_timeout_client_connection", "1s").start();
        assert_closed(&broker, ErrorCode::STALLED_FRAME, || {
            having_written(RawClient::greeted(&broker), &lookup()[..6])
        });
    }
}

#[test]
fn a_silent_client_is_dropped_and_an_idle_one_is_not() {
    for setup in drivers() {
        let broker = setup.set("server_timeout_client_connection", "1s").start();
        assert_closed(&broker, ErrorCode::HEARTBEAT_TIMEOUT, || RawClient::greeted(&broker));
    }
}

#[test]
fn a_client_gives_up_on_a_silent_broker() {
    let broker = Setup::new().set("client_timeout_server_connection", "1s").start();
    let mut consumer = broker.subscribe(from_topic("news"));
    broker.freeze();
    assert_eq!(code_of(consumer.receive(PATIENCE)), ErrorCode::HEARTBEAT_TIMEOUT);
}

#[test]
fn a_message_that_takes_five_heartbeat_timeouts_each_way_arrives() {
    let broker = Setup::new()
        .set("server_timeout_client_connection", "800ms")
        .set("client_timeout_server_connection", "800ms")
        .start();
    // 200 pieces and as many pauses make 4 seconds. Even one frame takes longer than the timeout.
    let (relay, connection) = Relay::connect_slowly(&broker, 1000, Duration::from_millis(20));
    let mut consumer = connection.subscribe(from_queue("work")).unwrap();
    publish_sized(&broker.connect(), Reliable, &queue("work"), 0..1, 200_000);
    publish_sized(&connection, Reliable, &queue("work"), 1..2, 200_000);
    assert_eq!(next(&mut consumer).body(), numbered(0, 200_000).body());
    assert_eq!(broker.count("messages_received"), 2);
    // A close would first wait for the second message to come back.
    drop(relay);
}

#[test]
fn frames_may_come_a_byte_at_a_time() {
    for setup in drivers() {
        let broker = setup.start();
        let (_relay, connection) = Relay::connect_slowly(&broker, 1, Duration::from_micros(50));
        let mut consumer = connection.subscribe(from_queue("work")).unwrap();
        publish(&connection, &queue("work"), 0..8);
        expect(&mut consumer, 0..8);
    }
}

#[test]
fn a_client_says_when_the_server_is_not_a_broker() {
    let greetings: [&[u8]; 3] =
        [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"INFO {}\r\n", &[2, 0, 0, 0x81, 0, 0]];
    for greeting in greetings {
        let url = mock_server(move |mut stream| {
            stream.write_all(greeting).unwrap();
            let _ = io::copy(&mut stream, &mut io::sink());
        });
        let error = Connection::connect(url).unwrap_err();
        assert_eq!(error.code(), Some(ErrorCode::BAD_HANDSHAKE));
        assert_contains(error, "not a Ringcast broker");
    }
}

#[test]
fn a_client_gives_up_on_a_server_that_says_nothing_or_hangs_up() {
    let mute = mock_server(|mut stream| drop(io::copy(&mut stream, &mut io::sink())));
    let options = ConnectOptions::new(mute).connect_timeout(Duration::from_millis(200));
    assert_eq!(code_of(Connection::connect(options)), ErrorCode::HANDSHAKE_TIMEOUT);
    let curt = mock_server(|mut stream| drop(stream.read(&mut [0; 100])));
    assert_eq!(code_of(Connection::connect(curt)), ErrorCode::CONNECTION_LOST);
}
