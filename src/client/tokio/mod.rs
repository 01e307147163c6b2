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

mod wait;

use std::sync::Arc;
use std::time::Duration;

use self::wait::Yielding;
use super::link::Link;
use super::{ConnectOptions, Error, Event, Result, Subscription, Tag, calls, url};
use crate::destination::Destination;
use crate::message::{DeliveryMode, Message, MessageId};
use crate::wire::{Statistic, Welcome};

/// A connection to a broker. See [`crate::Connection`].
///
/// When the last clone, producer and consumer has been dropped, it closes in the background. Call
/// [`close`](Self::close) before the runtime ends, to be sure that everything has left.
#[derive(Debug, Clone)]
pub struct Connection {
    wait: Yielding,
    welcome: Arc<Welcome>,
}

impl Connection {
    /// Connects, and spawns the task that serves the connection. The runtime needs I/O and time.
    pub async fn connect(options: impl Into<ConnectOptions>) -> Result<Self> {
        let options = options.into();
        let failed = |cause| Error::connect(&options.url, cause);
        let (urls, timeout) = (options.url.clone(), options.timeout);
        let dialled = tokio::task::spawn_blocking(move || url::dial(&urls, timeout)).await;
        let tcp = dialled.map_err(|error| failed(error.into()))??;
        let wait = Yielding::start(Link::new(tcp, &options)?).map_err(failed)?;
        let welcome = calls::handshake(&wait, timeout).await?.into();
        Ok(Self { wait, welcome })
    }

    /// The broker's name.
    pub fn server_name(&self) -> &str {
        &self.welcome.server_name
    }

    /// Makes a producer that sends in `mode`.
    pub fn producer(&self, mode: DeliveryMode) -> Result<Producer> {
        calls::Producer::open(self.wait.clone(), &self.welcome, mode).map(Producer)
    }

    /// Makes a consumer, whose subscription is live when this returns.
    pub async fn subscribe(&self, subscription: Subscription) -> Result<Consumer> {
        calls::Consumer::open(self.wait.clone(), subscription).await.map(Consumer)
    }

    /// Fails if the broker would refuse messages for `destination` as unknown.
    pub async fn check_destination(&self, destination: &Destination) -> Result<()> {
        calls::look_up(&self.wait, destination).await
    }

    /// The broker's counters and gauges.
    pub async fn statistics(&self) -> Result<Vec<Statistic>> {
        calls::statistics(&self.wait).await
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
#[derive(Debug)]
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
        let (id, is_full) = self.0.append(destination, message)?;
        if is_full {
            self.0.make_room().await?;
        }
        Ok(id)
    }

    /// Writes all that has been fed to the socket.
    pub async fn flush(&mut self) -> Result<()> {
        self.0.flush().await
    }

    /// Flushes, and waits until the broker has accepted or refused everything.
    pub async fn sync(&mut self) -> Result<()> {
        self.0.sync().await
    }

    /// How many of this producer's messages the broker has answered for so far.
    pub async fn confirmed(&mut self) -> Result<u64> {
        self.0.confirmed().await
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
}

/// Receives the messages of one [`Subscription`]. See [`crate::Consumer`].
#[derive(Debug)]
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
    pub fn acknowledge(&mut self, tags: impl IntoIterator<Item = Tag>) -> Result<()> {
        self.0.acknowledge(tags)
    }

    /// Whether any of this consumer's topics come by multicast now.
    pub fn is_multicast(&self) -> bool {
        self.0.is_multicast()
    }

    /// A setting of this host that limits multicast reception, with its remedy.
    pub fn warning(&self) -> Option<String> {
        self.0.warning()
    }

    /// Unsubscribes, and waits until the broker has taken the acknowledgements.
    pub async fn close(self) -> Result<()> {
        self.0.close().await
    }
}
