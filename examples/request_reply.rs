//! Asks a pricing service for quotes, and runs that service on a second thread.
//!
//! Start `ringcast serve`, then: `cargo run --example request_reply [URL]`

use std::thread;
use std::time::Duration;

use ringcast::{
    Connection, Consumer, DEFAULT_URL, DeliveryMode, Destination, Message, Producer, Subscription,
};

const PAIRS: [&str; 2] = ["EURUSD", "USDJPY"];

fn main() -> ringcast::Result<()> {
    let connection =
        Connection::connect(std::env::args().nth(1).unwrap_or_else(|| DEFAULT_URL.to_owned()))?;
    let prices = Destination::queue("prices.fx")?;

    let requests = connection.subscribe(Subscription::queue(prices.name())?)?;
    let replies = connection.producer(DeliveryMode::NonPersistent)?;
    let service = thread::spawn(|| serve(requests, replies));

    let mut requester = connection.requester(DeliveryMode::NonPersistent)?;
    // Nobody should answer a request that has been given up.
    requester.set_time_to_live(Duration::from_secs(1));
    for pair in PAIRS {
        match requester.request(&prices, &Message::text(pair), Duration::from_secs(1))? {
            Some(reply) => println!("{pair} {}", reply.as_text().unwrap_or_default()),
            None => println!("{pair}: no reply"),
        }
    }
    service.join().expect("the service does not panic")
}

/// Answers requests until none has come for a second.
fn serve(mut requests: Consumer, mut replies: Producer) -> ringcast::Result<()> {
    while let Some(event) = requests.receive(Duration::from_secs(1))? {
        let Some(request) = event.into_delivery() else { continue };
        let (Some(reply_to), Some(id)) = (request.reply_to(), request.correlation_id()) else {
            continue;
        };
        let price = if request.as_text() == Some("EURUSD") { "1.0842" } else { "151.37" };
        replies.send(&reply_to, &Message::text(price).with_correlation_id(id))?;
    }
    Ok(())
}
