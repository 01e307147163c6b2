//! The blocking client's request and reply.

use std::time::Duration;

use super::wait::{Blocking, finish};
use crate::client::macros::{opaque_debug, send_setters};
use crate::client::{Delivery, Result, calls};
use crate::destination::Destination;
use crate::message::Message;

/// Sends requests, one at a time, and waits for their replies. Dropping it deletes its reply queue.
///
/// ```no_run
/// use std::time::Duration;
///
/// use ringcast::{Connection, DeliveryMode, Destination, Message};
///
/// let connection = Connection::connect("tcp://127.0.0.1:7222")?;
/// let mut requester = connection.requester(DeliveryMode::NonPersistent)?;
/// let (prices, question) = (Destination::queue("prices")?, Message::text("EURUSD"));
/// match requester.request(&prices, &question, Duration::from_secs(1))? {
///     Some(reply) => println!("{:?}", reply.as_text()),
///     None => println!("nobody answered"),
/// }
/// # Ok::<(), ringcast::Error>(())
/// ```
pub struct Requester(pub(super) calls::Requester<Blocking>);

impl Requester {
    /// Sends `message`, and returns its reply, or `None` after `timeout`. A request that has timed
    /// out may still be delivered, unless a time to live ends it.
    ///
    /// This sets JMSReplyTo, and JMSCorrelationID to the message's id unless it has one. The reply
    /// is the first whose correlation id is either of the two, so late replies to earlier requests
    /// are skipped. One with no correlation id counts only while every earlier request has gone to
    /// a queue and been answered.
    pub fn request(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Delivery<'static>>> {
        finish(self.0.request(destination, message, timeout.into()))
    }

    send_setters!(0.producer);
}

opaque_debug!(Requester);
