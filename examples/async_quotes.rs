//! Publishes and receives quotes with the tokio client.
//!
//! Start `ringcast serve`, then: `cargo run --example async_quotes [URL]`

use ringcast::tokio::Connection;
use ringcast::{DEFAULT_URL, DeliveryMode, Destination, Event, Message, Result, Subscription};

#[tokio::main]
async fn main() -> Result<()> {
    let connection =
        Connection::connect(std::env::args().nth(1).unwrap_or_else(|| DEFAULT_URL.to_owned()))
            .await?;
    let mut consumer = connection.subscribe(Subscription::topic("quotes.fx.>")?).await?;

    let mut producer = connection.producer(DeliveryMode::Reliable)?;
    let topic = Destination::topic("quotes.fx.EURUSD")?;
    let feed = tokio::spawn(async move {
        for price in ["1.0841", "1.0842", "1.0840"] {
            producer.send(&topic, &Message::text(price)).await?;
        }
        Ok::<(), ringcast::Error>(())
    });

    for _ in 0..3 {
        if let Some(Event::Message(quote)) = consumer.receive(None).await? {
            println!("{} {}", quote.destination().name(), quote.as_text().unwrap_or_default());
        }
    }
    feed.await.expect("the feed does not panic")?;
    connection.close().await
}
