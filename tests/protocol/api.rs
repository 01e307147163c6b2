//! Promises of the public API that no other test would miss: what may cross threads, and what
//! `Debug` shows.

use ringcast::{DeliveryMode, Destination, Error, Message, Subscription};

use crate::script::converse;

const fn shareable<T: Send + Sync + Unpin + std::fmt::Debug + 'static>() {}

macro_rules! shareable {
    ($($name:ty),+) => { $(const _: () = shareable::<$name>();)+ };
}

shareable!(ringcast::Connection, ringcast::Producer, ringcast::Consumer);
shareable!(ringcast::Transaction, ringcast::Requester, ringcast::Event<'static>);
shareable!(ringcast::tokio::Connection, ringcast::tokio::Producer, ringcast::tokio::Consumer);
shareable!(ringcast::tokio::Transaction, ringcast::tokio::Requester);
shareable!(ringcast::ConnectOptions, Subscription, Destination, Error);

/// Compiles only while every async call can be made in a spawned task.
const _: fn(Destination, Subscription) = |queue, subscription| {
    tokio::spawn(async move {
        let (mode, message) = (DeliveryMode::Persistent, Message::empty());
        let connection = ringcast::tokio::Connection::connect("").await?;
        connection.delete_temporary(&connection.temporary_queue().await?).await?;
        connection.check_destination(&connection.temporary_topic().await?).await?;
        connection.delete_durable("").await?;
        connection.statistics().await?;
        connection.administer("").await?;
        connection.requester(mode).await?.request(&queue, &message, None).await?;
        let mut producer = connection.producer(mode)?;
        producer.send(&queue, &message).await?;
        producer.feed(&queue, &message).await?;
        producer.flush().await?;
        producer.sync().await?;
        producer.confirmed_sequence().await?;
        let mut consumer = connection.subscribe(subscription).await?;
        consumer.receive(None).await?;
        consumer.receive_batch(1, None, |_| ()).await?;
        let mut transaction = connection.transaction(mode)?;
        transaction.send(&queue, &message).await?;
        transaction.commit([&mut consumer]).await?;
        transaction.rollback([&mut consumer]).await?;
        consumer.close().await?;
        connection.close().await
    });
};

#[test]
fn debug_shows_neither_the_session_nor_what_is_being_sent() {
    converse(
        |_| (),
        |connection| {
            let producer = connection.producer(DeliveryMode::Reliable).unwrap();
            assert_eq!(format!("{connection:?} {producer:?}"), "Connection { .. } Producer { .. }");
        },
    );
}
