//! The async client, for tokio. It has the calls of the blocking client, which documents them in
//! full, over the same protocol logic.
//!
//! Receiving is cancel-safe. A send that is cancelled is still sent, whole.
//!
//! ```no_run
//! use ringcast::tokio::Connection;
//! use ringcast::{Event, Subscription};
//!
//! # async fn run() -> ringcast::Result<()> {
//! let connection = Connection::connect("tcp://127.0.0.1:7222").await?;
//! let mut quotes = connection.subscribe(Subscription::topic("quotes.>")?).await?;
//! while let Some(event) = quotes.receive(None).await? {
//!     if let Event::Message(quote) = event {
//!         println!("{} {:?}", quote.destination().name(), quote.as_text());
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod requester;
mod wait;

use std::sync::Arc;
use std::time::Duration;

pub use self::requester::Requester;
use self::wait::Yielding;
use super::link::Link;
use super::macros::{opaque_debug, send_setters};
use super::{ConnectOptions, DeliveryTag, Error, Event, Result, Subscription, calls};
use crate::destination::{Destination, DestinationKind};
use crate::message::{DeliveryMode, Message, MessageId};
use crate::wire::{Statistic, Welcome};

/// A connection to a broker. See [`crate::Connection`].
///
/// When the last clone, producer and consumer has been dropped, it closes in the background. Call
/// [`close`](Self::close) before the runtime ends, to be sure that everything has left.
#[derive(Clone)]
pub struct Connection {
    wait: Yielding,
    welcome: Arc<Welcome>,
}

impl Connection {
    /// Connects, and spawns the task that serves the connection. The runtime needs I/O and time.
    pub async fn connect(options: impl Into<ConnectOptions>) -> Result<Self> {
        let options = options.into();
        let failed = |cause| Error::connect(&options.url, cause);
        let (copy, timeout) = (options.clone(), options.timeout);
        let dialled = tokio::task::spawn_blocking(move || Link::connect(&copy)).await;
        let link = dialled.map_err(|error| failed(error.into()))??;
        let wait = Yielding::start(link).map_err(failed)?;
        let welcome = calls::handshake(&wait, timeout).await?.into();
        Ok(Self { wait, welcome })
    }

    /// The broker's name.
    pub fn server_name(&self) -> &str {
        &self.welcome.server_name
    }

    /// Makes a producer that sends in `mode`.
    pub fn producer(&self, mode: DeliveryMode) -> Result<Producer> {
        calls::Producer::open(self.wait.clone(), &self.welcome, mode, calls::Role::New)
            .map(Producer)
    }

    /// Makes a producer whose first message gets the id `next`, to send again without duplicates.
    pub fn resume_producer(&self, mode: DeliveryMode, next: MessageId) -> Result<Producer> {
        calls::Producer::open(self.wait.clone(), &self.welcome, mode, calls::Role::Resumed(next))
            .map(Producer)
    }

    /// Begins a series of transactions, whose messages are sent in `mode`.
    pub fn transaction(&self, mode: DeliveryMode) -> Result<Transaction> {
        calls::Transaction::open(self.wait.clone(), &self.welcome, mode).map(Transaction)
    }

    /// Deletes this client id's durable subscription called `name`, with its messages.
    pub async fn delete_durable(&self, name: &str) -> Result<()> {
        calls::delete_durable(&self.wait, name).await
    }

    /// Makes a consumer, whose subscription is live when this returns.
    pub async fn subscribe(&self, subscription: Subscription) -> Result<Consumer> {
        calls::Consumer::open(self.wait.clone(), subscription).await.map(Consumer)
    }

    /// Makes a queue that lasts until it is deleted or this connection ends.
    pub async fn temporary_queue(&self) -> Result<Destination> {
        calls::create_temporary(&self.wait, &self.welcome, DestinationKind::Queue).await
    }

    /// Makes a topic that is temporary, as a [`temporary_queue`](Self::temporary_queue) is.
    pub async fn temporary_topic(&self) -> Result<Destination> {
        calls::create_temporary(&self.wait, &self.welcome, DestinationKind::Topic).await
    }

    /// Deletes one of this connection's temporary destinations, which must have no consumer.
    pub async fn delete_temporary(&self, destination: &Destination) -> Result<()> {
        calls::delete_temporary(&self.wait, destination).await
    }

    /// Makes a requester that sends in `mode`, with a temporary queue for its replies.
    pub async fn requester(&self, mode: DeliveryMode) -> Result<Requester> {
        calls::Requester::open(self.wait.clone(), &self.welcome, mode).await.map(Requester)
    }

    /// Fails if the broker would refuse messages for `destination` as unknown.
    pub async fn check_destination(&self, destination: &Destination) -> Result<()> {
        calls::look_up(&self.wait, destination).await
    }

    /// The broker's counters and gauges.
    pub async fn statistics(&self) -> Result<Vec<Statistic>> {
        calls::statistics(&self.wait).await
    }

    /// Runs one admin command as this connection's user, and returns its answer as JSON.
    pub async fn administer(&self, command: &str) -> Result<String> {
        calls::administer(&self.wait, command).await
    }

    /// What this connection has counted on each multicast channel that it listens to now.
    pub fn multicast_statistics(&self) -> Vec<Statistic> {
        calls::multicast_statistics(&self.wait)
    }

    /// Closes the connection for all its clones, once the broker has read all that was flushed.
    pub async fn close(&self) -> Result<()> {
        calls::close(&self.wait).await
    }
}

/// Sends messages. See [`crate::Producer`].
pub struct Producer(calls::Producer<Yielding>);

impl Producer {
    /// Sends a message, and if [`confirms`](Self::confirms), waits for the broker to accept it.
    pub async fn send(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<MessageId> {
        self.0.send(destination, message).await
    }

    /// Adds a message to a batch that leaves when it is full or flushed.
    pub async fn feed(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<MessageId> {
        self.0.feed(destination, message).await
    }

    /// Writes all that has been fed to the socket.
    pub async fn flush(&mut self) -> Result<()> {
        self.0.flush().await
    }

    /// Flushes, and waits until the broker has accepted or refused everything.
    pub async fn sync(&mut self) -> Result<()> {
        self.0.sync().await
    }

    /// The sequence number before which the broker has answered for all of this producer's messages.
    pub async fn confirmed_sequence(&mut self) -> Result<u64> {
        self.0.confirmed_sequence().await
    }

    /// The id that the next message will get.
    pub fn next_id(&self) -> MessageId {
        self.0.next_id()
    }

    /// Whether the broker confirms this producer's messages for `destination`.
    pub fn confirms(&self, destination: &Destination) -> bool {
        self.0.confirms(destination)
    }

    /// Sets whether messages carry their id.
    pub fn set_message_ids(&mut self, enabled: bool) {
        self.0.stamps_ids = enabled;
    }

    /// Sets whether messages carry a timestamp.
    pub fn set_timestamps(&mut self, enabled: bool) {
        self.0.stamps_time = enabled;
    }

    send_setters!(0);
}

/// Receives the messages of one [`Subscription`]. See [`crate::Consumer`].
pub struct Consumer(calls::Consumer<Yielding>);

impl Consumer {
    /// The next event, or `None` after `timeout`.
    pub async fn receive(
        &mut self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Event<'static>>> {
        self.0.receive(timeout.into()).await
    }

    /// Waits for an event, then hands up to `max` to `handle` and returns how many.
    pub async fn receive_batch(
        &mut self,
        max: usize,
        timeout: impl Into<Option<Duration>>,
        handle: impl FnMut(Event<'_>),
    ) -> Result<usize> {
        self.0.receive_batch(max, timeout.into(), handle).await
    }

    /// Acknowledges deliveries, as the subscription's mode says.
    pub fn acknowledge(&mut self, tags: impl IntoIterator<Item = DeliveryTag>) -> Result<()> {
        self.0.acknowledge(tags)
    }

    /// Has every message that was received and not acknowledged delivered again, in order.
    pub fn recover(&mut self) -> Result<()> {
        self.0.recover()
    }

    /// Whether any of this consumer's topics come by multicast now.
    pub fn is_multicast(&self) -> bool {
        self.0.is_multicast()
    }

    /// A setting of this host that limits multicast reception, with its remedy.
    pub fn multicast_warning(&self) -> Option<String> {
        self.0.multicast_warning()
    }

    /// Unsubscribes, and waits until the broker has taken the acknowledgements.
    pub async fn close(self) -> Result<()> {
        self.0.close().await
    }
}

/// Sends and acknowledgements that take effect together or not at all. See [`crate::Transaction`].
///
/// If a commit is cancelled, its outcome is unknown, and the next call must be a rollback.
pub struct Transaction(calls::Transaction<Yielding>);

impl Transaction {
    /// Adds a message, which nobody sees before the commit.
    pub async fn send(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<MessageId> {
        self.0.producer.feed(destination, message).await
    }

    /// Delivers what was sent, and acknowledges all that these transacted `consumers` have received.
    ///
    /// [`Error::CommitUnknown`] says that the answer was lost for good. After any other
    /// error, nothing has been committed.
    pub async fn commit<'a>(
        &mut self,
        consumers: impl IntoIterator<Item = &'a mut Consumer>,
    ) -> Result<()> {
        let mut consumers: Vec<_> = consumers.into_iter().map(|consumer| &mut consumer.0).collect();
        self.0.commit(&mut consumers).await
    }

    /// Drops what was sent, and has what `consumers` have received delivered again, in order.
    pub async fn rollback<'a>(
        &mut self,
        consumers: impl IntoIterator<Item = &'a mut Consumer>,
    ) -> Result<()> {
        let mut consumers: Vec<_> = consumers.into_iter().map(|consumer| &mut consumer.0).collect();
        self.0.rollback(&mut consumers).await
    }

    send_setters!(0.producer);
}

opaque_debug!(Connection, Producer, Consumer, Transaction);
