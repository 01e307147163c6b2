//! Numbered messages: sending them, and checking what arrives.

use std::ops::Range;
use std::time::Duration;

use ringcast::{
    Connection, Consumer, Delivery, DeliveryMode, Destination, Error, ErrorCode, Event, Message,
    Subscription,
};

use super::PATIENCE;

pub fn queue(name: &str) -> Destination {
    Destination::queue(name).unwrap()
}

pub fn topic(name: &str) -> Destination {
    Destination::topic(name).unwrap()
}

pub fn from_queue(name: &str) -> Subscription {
    Subscription::queue(name).unwrap()
}

pub fn from_topic(pattern: &str) -> Subscription {
    Subscription::topic(pattern).unwrap()
}

/// A text of `number`, padded with blanks to at least `bytes`.
pub fn numbered(number: u64, bytes: usize) -> Message<'static> {
    let digits = number.to_string();
    let padding = " ".repeat(bytes.saturating_sub(digits.len()));
    Message::text(digits + &padding)
}

pub fn number_of(message: &Message<'_>) -> u64 {
    message.as_text().unwrap().split(' ').next().unwrap().parse().unwrap()
}

/// A line for each number.
pub fn lines(numbers: Range<u64>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

/// Bytes in which any misplaced piece shows.
pub fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut noise);
    noise
}

/// Sends short NON_PERSISTENT messages, and returns once the broker has taken them.
#[track_caller]
pub fn publish(connection: &Connection, to: &Destination, numbers: Range<u64>) {
    publish_sized(connection, DeliveryMode::NonPersistent, to, numbers, 0);
}

/// Sends short PERSISTENT messages, and returns once they are confirmed.
#[track_caller]
pub fn persist(connection: &Connection, to: &Destination, numbers: Range<u64>) {
    publish_sized(connection, DeliveryMode::Persistent, to, numbers, 0);
}

#[track_caller]
pub fn publish_sized(
    connection: &Connection,
    mode: DeliveryMode,
    to: &Destination,
    numbers: Range<u64>,
    bytes: usize,
) {
    let messages = numbers.map(|number| (to.clone(), numbered(number, bytes)));
    publish_all(connection, mode, messages);
}

#[track_caller]
pub fn publish_all<'a>(
    connection: &Connection,
    mode: DeliveryMode,
    messages: impl IntoIterator<Item = (Destination, Message<'a>)>,
) {
    let mut producer = connection.producer(mode).unwrap();
    for (to, message) in messages {
        producer.feed(&to, &message).unwrap();
    }
    producer.sync().unwrap();
}

#[track_caller]
pub fn next_event(consumer: &mut Consumer) -> Event<'static> {
    consumer.receive(PATIENCE).unwrap().expect("nothing came")
}

/// The next event, which must be a message.
#[track_caller]
pub fn next(consumer: &mut Consumer) -> Delivery<'static> {
    match next_event(consumer) {
        Event::Message(delivery) => delivery,
        other => panic!("expected a message, and got {other:?}"),
    }
}

#[track_caller]
pub fn expect(consumer: &mut Consumer, numbers: impl IntoIterator<Item = u64>) {
    for number in numbers {
        assert_eq!(number_of(&next(consumer)), number);
    }
}

/// Takes these messages, finds no more, and returns once the broker has the acknowledgements.
#[track_caller]
pub fn drain(mut consumer: Consumer, numbers: impl IntoIterator<Item = u64>) {
    expect(&mut consumer, numbers);
    expect_nothing(&mut consumer);
    consumer.close().unwrap();
}

/// The next messages' numbers, each with its delivery count.
#[track_caller]
pub fn take_counted(consumer: &mut Consumer, messages: usize) -> Vec<(u64, u32)> {
    let describe = |delivery: Delivery<'_>| {
        assert_eq!(delivery.is_redelivered(), delivery.delivery_count() > 1);
        (number_of(&delivery), delivery.delivery_count())
    };
    (0..messages).map(|_| describe(next(consumer))).collect()
}

/// Load can only make this miss a stray message, never fail wrongly.
#[track_caller]
pub fn expect_nothing(consumer: &mut Consumer) {
    let event = consumer.receive(Duration::from_millis(30)).unwrap();
    assert!(event.is_none(), "expected nothing, and got {event:?}");
}

/// Reads a feed numbered from 0 up to `end`, in which every message either comes in its place or
/// is counted by a gap in its place. Returns how many the gaps counted.
#[track_caller]
pub fn expect_with_gaps(consumer: &mut Consumer, end: u64) -> u64 {
    let (mut position, mut missed) = (0, 0);
    while position < end {
        match next_event(consumer) {
            Event::Message(delivery) => {
                assert_eq!(number_of(&delivery), position);
                position += 1;
            }
            Event::Gap(gap) => {
                position += gap.messages();
                missed += gap.messages();
            }
            other => panic!("at {position}: {other:?}"),
        }
    }
    assert_eq!(position, end);
    missed
}

/// The code that a call failed with.
#[track_caller]
pub fn code_of<T: std::fmt::Debug>(outcome: Result<T, Error>) -> ErrorCode {
    let error = outcome.unwrap_err();
    error.code().unwrap_or_else(|| panic!("{error:?} has no code"))
}
