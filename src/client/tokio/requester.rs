//! The async client's request and reply.

use std::time::Duration;

use super::wait::Yielding;
use crate::client::macros::{opaque_debug, send_setters};
use crate::client::{Delivery, Result, calls};
use crate::destination::Destination;
use crate::message::Message;

/// Sends requests, one at a time, and waits for their replies. See [`crate::Requester`].
pub struct Requester(pub(super) calls::Requester<Yielding>);

impl Requester {
    /// Sends `message`, and returns its reply, or `None` after `timeout`. The reply to a request
    /// that was cancelled is skipped, as a late one is.
    pub async fn request(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Delivery<'static>>> {
        self.0.request(destination, message, timeout.into()).await
    }

    send_setters!(0.producer);
}

opaque_debug!(Requester);
