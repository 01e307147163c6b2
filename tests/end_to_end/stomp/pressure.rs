//! Whichever side is slow, the other waits, and little is held between them.

use std::io::Write;
use std::thread;

use ringcast::DeliveryMode;

use super::client::{Client, frame};
use super::setup;
use crate::support::{assert_contains, from_queue, next, publish_sized, queue, wait_until};

const COUNT: u64 = 2000;
const BYTES: usize = 20_000;

#[test]
fn a_full_queue_holds_a_sender_back_until_it_is_read() {
    let broker = setup().set("flow_control", "enabled").queues("q flowControl=100KB").start();
    let mut client = Client::connect(&broker);
    let mut socket = client.0.get_ref().try_clone().unwrap();
    let sender = thread::spawn(move || {
        for number in 0..COUNT {
            let body = format!("{number:BYTES$}");
            socket.write_all(&frame("SEND|destination:/queue/q", body)).unwrap();
        }
    });
    wait_until("the sender is paused", || broker.count("producers_paused") > 0);
    let mut consumer = broker.subscribe(from_queue("q"));
    for number in 0..COUNT {
        assert_eq!(next(&mut consumer).as_text().unwrap().trim(), number.to_string());
        assert!(number % 100 > 0 || broker.count("queue_bytes q") < 3 << 20);
    }
    sender.join().unwrap();
    client.ask("DISCONNECT");
}

#[test]
fn what_a_client_does_not_read_stays_in_its_queue() {
    let broker = setup().start();
    let mut client = Client::connect(&broker);
    client.ask("SUBSCRIBE|id:s|destination:/queue/q");
    publish_sized(&broker.connect(), DeliveryMode::Persistent, &queue("q"), 0..COUNT, BYTES);
    assert!(broker.count("queue_messages q") > COUNT / 2);
    (0..COUNT).for_each(|_| assert_eq!(client.expect("MESSAGE").body.len(), BYTES));
    broker.await_count("queue_messages q", 0);
}

#[test]
fn a_lagging_subscriber_is_told_how_many_it_has_missed() {
    let broker = setup().set("max_subscriber_backlog", "64KB").start();
    let (mut client, mut sender) = (Client::connect(&broker), Client::connect(&broker));
    client.ask("SUBSCRIBE|id:s|destination:/topic/t");
    (0..COUNT).for_each(|_| sender.send("destination:/topic/t|reliable:true", [b'x'; BYTES]));
    sender.ask("BEGIN|transaction:t");
    // A gap at the very end is told with whatever comes after it.
    let mut messages = std::iter::repeat_with(|| {
        sender.send("destination:/topic/t|reliable:true", "more");
        client.expect("MESSAGE")
    });
    assert!(messages.by_ref().take(COUNT as usize).any(|it| it.find("messages-missed").is_some()));
}

#[test]
fn long_messages_of_all_connections_stay_within_a_total_and_one_alone_passes() {
    let broker = setup().set("max_msg_memory", "8MB").start();
    let long = frame("SEND|destination:/queue/q|persistent:true|receipt:r", vec![b'x'; 30 << 20]);
    let (most, end) = long.split_at(long.len() - 1);
    let mut clients = [(); 2].map(|()| Client::connect(&broker));
    clients.iter_mut().for_each(|client| client.write(most));
    clients.iter_mut().for_each(|client| client.write(end));
    let mut answers = clients.map(|mut client| client.next().unwrap());
    answers.sort_by_key(|answer| answer.command.clone());
    answers[0].assert_has("code:out_of_memory");
    assert_contains(answers[0].text(), "STOMP connections hold max_msg_memory");
    assert_eq!(answers[1].command, "RECEIPT");

    let mut consumer = Client::connect(&broker);
    consumer.ask("SUBSCRIBE|id:s|destination:/queue/q");
    assert_eq!(consumer.expect("MESSAGE").body.len(), 30 << 20);
}
