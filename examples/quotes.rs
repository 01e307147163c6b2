//! Publishes a million quotes in batches, and receives them by multicast on another connection.
//!
//! Start `ringcast serve`, then: `cargo run --release --example quotes [URL]`

use std::time::{Duration, Instant};

use ringcast::{
    Connection, DEFAULT_URL, DeliveryMode, Destination, Event, Message, Result, Subscription,
};

const QUOTES: u64 = 1_000_000;

fn main() -> Result<()> {
    let url = std::env::args().nth(1).unwrap_or_else(|| DEFAULT_URL.to_owned());
    let mut consumer = Connection::connect(&url)?.subscribe(Subscription::topic("quotes.fx.*")?)?;
    println!("receiving by {}", if consumer.is_multicast() { "multicast" } else { "TCP" });

    let started = Instant::now();
    let feed = std::thread::spawn(move || publish(&url));
    let (mut received, mut lost) = (0, 0);
    while received + lost < QUOTES {
        let events = consumer.receive_batch(1024, Duration::from_secs(2), |event| match event {
            // The quote borrows from the receive buffer, so nothing is allocated for it.
            Event::Message(_quote) => received += 1,
            Event::Gap(gap) => lost += gap.messages(),
            other => println!("{other:?}"),
        })?;
        if events == 0 {
            break;
        }
    }
    println!("received {received} quotes and lost {lost} in {:.2?}", started.elapsed());
    feed.join().expect("the feed does not panic")
}

fn publish(url: &str) -> Result<()> {
    let mut producer = Connection::connect(url)?.producer(DeliveryMode::Reliable)?;
    // A destination is checked and hashed once, so make each one once.
    let pairs = [Destination::topic("quotes.fx.EURUSD")?, Destination::topic("quotes.fx.USDJPY")?];
    for (tick, pair) in (0..QUOTES).zip(pairs.iter().cycle()) {
        producer.feed(pair, &Message::bytes(&tick.to_le_bytes()))?;
    }
    producer.flush()
}
