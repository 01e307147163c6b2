//! Sends persistent orders to a queue, and acknowledges each only after it has been dealt with.
//!
//! Start `ringcast serve`, then: `cargo run --example orders [URL]`

use std::time::Duration;

use ringcast::{
    Acknowledge, Connection, DEFAULT_URL, DeliveryMode, Destination, Message, Subscription,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let connection =
        Connection::connect(std::env::args().nth(1).unwrap_or_else(|| DEFAULT_URL.to_owned()))?;

    let orders = Destination::queue("orders.fx")?;
    let mut producer = connection.producer(DeliveryMode::Persistent)?;
    for size in [100, 250, 75] {
        producer.send(&orders, &Message::text("buy EURUSD").with_property("size", size)?)?;
    }

    let mut consumer = connection
        .subscribe(Subscription::queue(orders.name())?.acknowledge(Acknowledge::Client))?;
    while let Some(event) = consumer.receive(Duration::from_millis(500))? {
        let Some(order) = event.into_delivery() else { continue };
        println!("{:?}, size {:?}", order.as_text(), order.property("size")?);
        // If the program dies before this line, the order goes to another consumer.
        consumer.acknowledge([order.tag()])?;
    }
    Ok(consumer.close()?)
}
