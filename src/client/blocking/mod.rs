//! The blocking client's public types.

mod requester;
mod wait;

use std::sync::Arc;
use std::time::Duration;

pub use self::requester::Requester;
use self::wait::{Blocking, finish};
use super::link::Link;
use super::macros::{opaque_debug, send_setters};
use super::{ConnectOptions, DeliveryTag, Error, Event, Result, Subscription, calls};
use crate::destination::{Destination, DestinationKind};
use crate::message::{DeliveryMode, Message, MessageId};
use crate::wire::{Statistic, Welcome};

/// A connection to a broker, whose calls block.
///
/// Clones share the connection, and it may be used from many threads at once. It closes when the
/// last clone, producer and consumer has been dropped; that drop waits up to 5 seconds for the
/// broker to take what was sent.
#[derive(Clone)]
pub struct Connection {
    wait: Blocking,
    welcome: Arc<Welcome>,
}

impl Connection {
    /// Connects to a URL such as `tcp://127.0.0.1:7222`, or as [`ConnectOptions`] say.
    pub fn connect(options: impl Into<ConnectOptions>) -> Result<Self> {
        let options = options.into();
        let link = Link::connect(&options)?;
        let wait = Blocking::start(link, options.idle)
            .map_err(|cause| Error::connect(&options.url, cause))?;
        let welcome = finish(calls::handshake(&wait, options.timeout))?.into();
        Ok(Self { wait, welcome })
    }

    /// The broker's name: `server` in its configuration.
    pub fn server_name(&self) -> &str {
        &self.welcome.server_name
    }

    /// Makes a producer that sends in `mode`, to any destinations.
    pub fn producer(&self, mode: DeliveryMode) -> Result<Producer> {
        calls::Producer::open(self.wait.clone(), &self.welcome, mode, calls::Role::New)
            .map(Producer)
    }

    /// Makes a producer whose first message gets the id `next`, to send again what an earlier one
    /// never had confirmed. A store keeps a persistent message once, however often it is sent under
    /// one id, for an hour after that producer's last message.
    pub fn resume_producer(&self, mode: DeliveryMode, next: MessageId) -> Result<Producer> {
        calls::Producer::open(self.wait.clone(), &self.welcome, mode, calls::Role::Resumed(next))
            .map(Producer)
    }

    /// Begins a series of transactions, whose messages are sent in `mode`.
    pub fn transaction(&self, mode: DeliveryMode) -> Result<Transaction> {
        calls::Transaction::open(self.wait.clone(), &self.welcome, mode).map(Transaction)
    }

    /// Deletes this client id's durable subscription called `name`, with its messages.
    pub fn delete_durable(&self, name: &str) -> Result<()> {
        finish(calls::delete_durable(&self.wait, name))
    }

    /// Makes a consumer. When this returns the subscription is live, and has either heard its
    /// multicast channels or moved to TCP, which takes about a second.
    pub fn subscribe(&self, subscription: Subscription) -> Result<Consumer> {
        finish(calls::Consumer::open(self.wait.clone(), subscription)).map(Consumer)
    }

    /// Makes a queue that lasts until it is deleted or this connection ends. Anyone may send to it,
    /// and only this connection may consume from it.
    pub fn temporary_queue(&self) -> Result<Destination> {
        finish(calls::create_temporary(&self.wait, &self.welcome, DestinationKind::Queue))
    }

    /// Makes a topic that is temporary, as a [`temporary_queue`](Self::temporary_queue) is.
    pub fn temporary_topic(&self) -> Result<Destination> {
        finish(calls::create_temporary(&self.wait, &self.welcome, DestinationKind::Topic))
    }

    /// Deletes one of this connection's temporary destinations, which must have no consumer.
    pub fn delete_temporary(&self, destination: &Destination) -> Result<()> {
        finish(calls::delete_temporary(&self.wait, destination))
    }

    /// Makes a requester that sends in `mode`, with a temporary queue for its replies.
    pub fn requester(&self, mode: DeliveryMode) -> Result<Requester> {
        finish(calls::Requester::open(self.wait.clone(), &self.welcome, mode)).map(Requester)
    }

    /// Fails if the broker would refuse messages for `destination` as unknown. A producer whose
    /// sends are not confirmed has no other way to find that out.
    pub fn check_destination(&self, destination: &Destination) -> Result<()> {
        finish(calls::look_up(&self.wait, destination))
    }

    /// The broker's counters and gauges.
    pub fn statistics(&self) -> Result<Vec<Statistic>> {
        finish(calls::statistics(&self.wait))
    }

    /// Runs one admin command as this connection's user, and returns the JSON that
    /// `ringcast admin --json` prints. A connection may run one at a time.
    pub fn administer(&self, command: &str) -> Result<String> {
        finish(calls::administer(&self.wait, command))
    }

    /// Readable while input waits on any of the connection's sockets, so that one thread can sleep
    /// on many connections. It must wake often all the same, since timers do not show here.
    #[cfg(feature = "server")]
    pub(crate) fn readiness(&self) -> std::os::fd::BorrowedFd<'_> {
        std::os::fd::AsFd::as_fd(&self.wait)
    }

    /// What this connection has counted on each multicast channel that it listens to now, labelled
    /// by `channel`: datagrams received, repaired, lost, foreign and damaged, and NAKs sent.
    pub fn multicast_statistics(&self) -> Vec<Statistic> {
        calls::multicast_statistics(&self.wait)
    }

    /// Closes the connection for all its clones, and wakes calls that are blocked on it. Returns
    /// once the broker has read all that producers had flushed. During a reconnect it gives up at
    /// once, and fails if any messages were still to be sent or confirmed.
    pub fn close(&self) -> Result<()> {
        finish(calls::close(&self.wait))
    }
}

/// Sends messages, in order for each destination.
///
/// [`send`](Self::send) sends one message now. For throughput, [`feed`](Self::feed) many and then
/// [`flush`](Self::flush). Any of them waits while the destination is full. Dropping the producer
/// flushes it without waiting.
///
/// The refusal of a message that was fed comes back from a later call, once, as
/// [`Error::SendRefused`]. That call's own message has still been taken.
pub struct Producer(calls::Producer<Blocking>);

impl Producer {
    /// Sends a message, and if [`confirms`](Self::confirms), waits for the broker to accept it.
    pub fn send(&mut self, destination: &Destination, message: &Message<'_>) -> Result<MessageId> {
        finish(self.0.send(destination, message))
    }

    /// Adds a message to a batch that leaves when it is full or flushed. The messages of a batch
    /// share one timestamp.
    #[inline]
    pub fn feed(&mut self, destination: &Destination, message: &Message<'_>) -> Result<MessageId> {
        let (id, is_full) = self.0.append(destination, message)?;
        if is_full {
            self.make_room()?;
        }
        Ok(id)
    }

    #[inline(never)]
    fn make_room(&mut self) -> Result<()> {
        finish(self.0.make_room())
    }

    /// Writes all that has been fed to the socket.
    pub fn flush(&mut self) -> Result<()> {
        finish(self.0.flush())
    }

    /// Flushes, and waits until the broker has accepted or refused everything, in any mode.
    pub fn sync(&mut self) -> Result<()> {
        finish(self.0.sync())
    }

    /// The sequence number before which the broker has answered for all of this producer's
    /// messages. It does not wait, and reports any refusal among them first.
    pub fn confirmed_sequence(&mut self) -> Result<u64> {
        finish(self.0.confirmed_sequence())
    }

    /// The id that the next message will get.
    pub fn next_id(&self) -> MessageId {
        self.0.next_id()
    }

    /// Whether the broker confirms this producer's messages for `destination`, and reports their
    /// refusal. That depends on the delivery mode and on the broker's `npsend_check_mode`.
    pub fn confirms(&self, destination: &Destination) -> bool {
        self.0.confirms(destination)
    }

    /// Sets whether messages carry their id, as they do by default. It takes 14 bytes.
    pub fn set_message_ids(&mut self, enabled: bool) {
        self.0.stamps_ids = enabled;
    }

    /// Sets whether messages carry a timestamp, as they do by default. It takes 6 bytes.
    pub fn set_timestamps(&mut self, enabled: bool) {
        self.0.stamps_time = enabled;
    }

    send_setters!(0);
}

/// Receives the messages of one [`Subscription`]. Dropping it unsubscribes.
pub struct Consumer(calls::Consumer<Blocking>);

impl Consumer {
    /// The next event, or `None` after `timeout`. Zero only looks, and `None` waits without limit.
    pub fn receive(
        &mut self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Event<'static>>> {
        finish(self.0.receive(timeout.into()))
    }

    /// Waits as [`receive`](Self::receive) does, then hands up to `max` events to `handle` and
    /// returns how many. They borrow from the receive buffer, so this allocates nothing.
    #[inline]
    pub fn receive_batch(
        &mut self,
        max: usize,
        timeout: impl Into<Option<Duration>>,
        handle: impl FnMut(Event<'_>),
    ) -> Result<usize> {
        finish(self.0.receive_batch(max, timeout.into(), handle))
    }

    /// Acknowledges deliveries, as the subscription's [`Acknowledge`](crate::Acknowledge) mode
    /// says. In the modes that acknowledge by themselves it does nothing.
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

    /// A setting of this host that limits multicast reception, with its remedy, to be logged.
    pub fn multicast_warning(&self) -> Option<String> {
        self.0.multicast_warning()
    }

    /// Unsubscribes, and waits until the broker has taken the acknowledgements. A queue gets back
    /// unread messages untouched, and delivers again those that were read and not acknowledged.
    pub fn close(self) -> Result<()> {
        finish(self.0.close())
    }
}

/// Sends and acknowledgements that take effect together or not at all, on any destinations. After a
/// commit or a rollback, the next transaction begins. Dropping it drops what it has sent.
///
/// ```no_run
/// use ringcast::{Acknowledge, Connection, DeliveryMode, Destination, Subscription};
///
/// let connection = Connection::connect("tcp://127.0.0.1:7222")?;
/// let mut orders = connection.subscribe(Subscription::queue("orders")?.acknowledge(Acknowledge::Transacted))?;
/// let mut transaction = connection.transaction(DeliveryMode::Persistent)?;
/// if let Some(order) = orders.receive(None)?.and_then(|event| event.into_delivery()) {
///     transaction.send(&Destination::queue("fills")?, &order)?;
///     transaction.commit([&mut orders])?;
/// }
/// # Ok::<(), ringcast::Error>(())
/// ```
pub struct Transaction(calls::Transaction<Blocking>);

impl Transaction {
    /// Adds a message, which nobody sees before the commit.
    pub fn send(&mut self, destination: &Destination, message: &Message<'_>) -> Result<MessageId> {
        finish(self.0.producer.feed(destination, message))
    }

    /// Delivers what was sent, and acknowledges all that these transacted `consumers` have received.
    ///
    /// [`Error::CommitUnknown`] says that the answer was lost for good. After any other
    /// error, nothing has been committed.
    pub fn commit<'a>(
        &mut self,
        consumers: impl IntoIterator<Item = &'a mut Consumer>,
    ) -> Result<()> {
        let mut consumers: Vec<_> = consumers.into_iter().map(|consumer| &mut consumer.0).collect();
        finish(self.0.commit(&mut consumers))
    }

    /// Drops what was sent, and has what `consumers` have received delivered again, in order.
    pub fn rollback<'a>(
        &mut self,
        consumers: impl IntoIterator<Item = &'a mut Consumer>,
    ) -> Result<()> {
        let mut consumers: Vec<_> = consumers.into_iter().map(|consumer| &mut consumer.0).collect();
        finish(self.0.rollback(&mut consumers))
    }

    send_setters!(0.producer);
}

opaque_debug!(Connection, Producer, Consumer, Transaction);
