//! The tokio client.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::tokio::{Connection, Consumer};
use ringcast::{Acknowledge, Delivery, Error, ErrorCode, Message};
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::support::*;

async fn receive(consumer: &mut Consumer) -> Delivery<'static> {
    consumer.receive(PATIENCE).await.unwrap().expect("nothing came").into_delivery().unwrap()
}

/// Polls `call` once, and cancels it unless that finishes it.
fn try_once<T>(call: impl Future<Output = T>) -> Option<T> {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        std::task::Poll::Ready(result) => Some(result),
        std::task::Poll::Pending => None,
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_publish_and_consume_over_one_connection() {
    for setup in layouts() {
        let broker = setup.start();
        let connection = Connection::connect(&broker.url).await.unwrap();
        let mut tasks = tokio::task::JoinSet::new();
        let work = from_queue("work").acknowledge(Acknowledge::Client).prefetch(50);
        for (to, from) in [(queue("work"), work), (topic("news"), from_topic("news"))] {
            let mut consumer = connection.subscribe(from).await.unwrap();
            let mut producer = connection.producer(NonPersistent).unwrap();
            tasks.spawn(async move {
                for number in 0..1000 {
                    producer.feed(&to, &numbered(number, 3000)).await.unwrap();
                }
                producer.sync().await.unwrap();
            });
            tasks.spawn(async move {
                for number in 0..1000 {
                    let delivery = receive(&mut consumer).await;
                    assert_eq!(number_of(&delivery), number);
                    consumer.acknowledge([delivery.tag()]).unwrap();
                }
                consumer.close().await.unwrap();
            });
        }
        tasks.join_all().await;
        assert_eq!(total(&connection.statistics().await.unwrap(), "messages_acknowledged"), 1000);
        connection.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_cancelled_receive_loses_nothing() {
    let broker = Setup::new().queues("work\nfetched prefetch=none").start();
    let connection = Connection::connect(&broker.url).await.unwrap();
    let mut producer = connection.producer(Reliable).unwrap();
    for (to, from) in [
        (topic("news"), from_topic("news")),
        (queue("work"), from_queue("work")),
        (queue("fetched"), from_queue("fetched")),
    ] {
        let mut consumer = connection.subscribe(from).await.unwrap();
        for number in 0..50 {
            for wait in [None, Some(Duration::ZERO)] {
                assert!(try_once(consumer.receive(wait)).is_none_or(|got| got.unwrap().is_none()));
            }
            // Every tenth is long, and so is cancelled between its parts too.
            let bytes = if number % 10 == 0 { 3 << 20 } else { 0 };
            producer.send(&to, &numbered(number, bytes)).await.unwrap();
            let retried = timeout(PATIENCE, async {
                loop {
                    match try_once(consumer.receive(None)) {
                        Some(event) => break event.unwrap().unwrap().into_delivery().unwrap(),
                        None => yield_now().await,
                    }
                }
            });
            assert_eq!(number_of(&retried.await.expect("the message is lost")), number, "{to}");
        }
    }
}

#[tokio::test]
async fn a_cancelled_send_is_still_sent_whole() {
    let broker = Setup::new().confirming().start();
    let connection = Connection::connect(&broker.url).await.unwrap();
    let mut producer = connection.producer(NonPersistent).unwrap();
    let bodies = [4 << 20, 10, 100_000].map(noise);
    for body in &bodies {
        assert!(try_once(producer.send(&queue("work"), &Message::bytes(body))).is_none());
    }
    producer.sync().await.unwrap();
    let mut consumer = connection.subscribe(from_queue("work")).await.unwrap();
    for body in &bodies {
        assert!(receive(&mut consumer).await.body() == body);
    }
}

#[tokio::test]
async fn a_cancelled_subscribe_leaves_no_consumer_behind() {
    let broker = Setup::new().queues("work").start();
    let connection = Connection::connect(&broker.url).await.unwrap();
    publish(&broker.connect(), &queue("work"), 0..3);
    for from in [from_queue("work"), from_queue("unknown"), from_topic(">")] {
        assert!(try_once(connection.subscribe(from)).is_none());
    }
    let mut consumer = connection.subscribe(from_queue("work")).await.unwrap();
    let delivery = receive(&mut consumer).await;
    assert_eq!((number_of(&delivery), delivery.delivery_count()), (0, 1));
    broker.await_count("consumers", 1);
}

#[tokio::test]
async fn a_refusal_leaves_the_connection_usable_and_close_wakes_a_receive() {
    let broker = Setup::new().queues("work").start();
    let connection = Connection::connect(&broker.url).await.unwrap();
    let mut producer = connection.producer(Persistent).unwrap();
    let sent = producer.send(&queue("unknown"), &numbered(0, 0)).await;
    assert_eq!(code_of(sent), ErrorCode::NO_SUCH_DESTINATION);
    let checked = connection.check_destination(&queue("unknown")).await;
    assert_eq!(code_of(checked), ErrorCode::NO_SUCH_DESTINATION);
    let mut consumer = connection.subscribe(from_queue("work")).await.unwrap();
    let (received, closed) = tokio::join!(consumer.receive(PATIENCE), connection.close());
    assert!(matches!((received, closed), (Err(Error::Closed), Ok(()))));
}

#[test]
fn calls_fail_once_the_connections_runtime_has_gone() {
    let broker = Setup::new().start();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let connection = runtime().block_on(Connection::connect(&broker.url)).unwrap();
    assert_contains(runtime().block_on(connection.statistics()).unwrap_err(), "runtime");
}
