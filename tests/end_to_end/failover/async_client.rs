//! The tokio client across a failover.

use ringcast::tokio::Connection;
use ringcast::{Acknowledge, DeliveryMode, Error, Event};

use super::rig::*;
use crate::support::*;

#[tokio::test]
async fn producers_consumers_and_transactions_go_on() {
    let mut pair = Pair::of(Setup::new().with_stores());
    let (connection, orders) = (Connection::connect(&pair.urls).await.unwrap(), queue("safe.a"));
    let subscription = from_queue("safe.a").acknowledge(Acknowledge::Transacted);
    let mut consumer = connection.subscribe(subscription).await.unwrap();
    let mut subscriber = connection.subscribe(from_topic("news")).await.unwrap();
    let mut producer = connection.producer(DeliveryMode::Persistent).unwrap();
    for number in 0..2000 {
        producer.feed(&orders, &numbered(number, 200)).await.unwrap();
        if number == 1000 {
            pair.fail_over();
        }
    }
    producer.sync().await.unwrap();
    assert!(matches!(subscriber.receive(PATIENCE).await, Ok(Some(Event::Resubscribed))));
    for number in 0..2000 {
        let event = consumer.receive(PATIENCE).await.unwrap().unwrap();
        assert_eq!(number_of(&event.into_delivery().unwrap()), number);
    }
    let mut transaction = connection.transaction(DeliveryMode::Persistent).unwrap();
    transaction.commit([&mut consumer]).await.unwrap();
    connection.close().await.unwrap();
    drain(pair.connect().subscribe(from_queue("safe.a")).unwrap(), []);
}

#[tokio::test]
async fn close_wakes_a_call_that_waits_for_a_broker() {
    let broker = Setup::new().start();
    let proxy = Proxy::to(&broker);
    let connection = Connection::connect(proxy.urls()).await.unwrap();
    let mut consumer = connection.subscribe(from_queue("orders")).await.unwrap();
    proxy.sever();
    let other = connection.clone();
    let blocked = tokio::spawn(async move { other.statistics().await });
    assert!(consumer.receive(std::time::Duration::from_millis(100)).await.unwrap().is_none());
    connection.close().await.unwrap();
    assert!(matches!(blocked.await.unwrap(), Err(Error::Closed)));
}
