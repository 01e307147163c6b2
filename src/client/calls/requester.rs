//! Request and reply: a producer, and a consumer on a temporary queue of its own.

use std::time::{Duration, Instant};

use super::connection::{create_temporary, deletion_of};
use super::{Consumer, Producer, Role, Wait};
use crate::client::{Acknowledge, Delivery, Error, Event, Result, Subscription};
use crate::destination::{Destination, DestinationKind};
use crate::message::{DeliveryMode, Message};
use crate::wire::Welcome;

/// Whatever the configuration gives temporary queues, a reply is sent without being fetched.
const PREFETCH: u32 = 64;

#[derive(Debug)]
pub struct Requester<W: Wait> {
    pub producer: Producer<W>,
    /// Dropped before `queue`, which cannot be deleted while it has a consumer.
    replies: Consumer<W>,
    queue: ReplyQueue<W>,
    /// Whether a reply to an earlier request may still come.
    expects_strays: bool,
}

#[derive(Debug)]
struct ReplyQueue<W: Wait> {
    wait: W,
    destination: Destination,
}

impl<W: Wait> Requester<W> {
    pub async fn open(wait: W, welcome: &Welcome, mode: DeliveryMode) -> Result<Self> {
        let producer = Producer::open(wait.clone(), welcome, mode, Role::New)?;
        let destination = create_temporary(&wait, welcome, DestinationKind::Queue).await?;
        let queue = ReplyQueue { wait: wait.clone(), destination };
        let subscription = Subscription::queue(queue.destination.name())?;
        let subscription = subscription.acknowledge(Acknowledge::None).prefetch(PREFETCH);
        let replies = Consumer::open(wait, subscription).await?;
        Ok(Self { producer, replies, queue, expects_strays: false })
    }

    pub async fn request(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
        timeout: Option<Duration>,
    ) -> Result<Option<Delivery<'static>>> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (wait, producer, consumer) =
            (&self.queue.wait, self.producer.number(), self.replies.number());
        // So that requests for a full destination do not pile up here.
        let has_room = wait.until_or_end(deadline, |link| {
            let must_wait =
                link.engine.producers.has_waiting(producer) || link.engine.is_suspended();
            (!must_wait).then(|| Ok(link.engine.losses()))
        });
        let Some(losses) = has_room.await? else { return Ok(None) };
        // Some repliers copy the correlation id and others the message id, so they are the same.
        let id = self.producer.next_id();
        let message_id = id.to_string();
        let correlation_id = message.correlation_id().unwrap_or(&message_id);
        let request = message.borrowed().with_correlation_id(correlation_id);
        self.producer.post(destination, &request.with_reply_to(&self.queue.destination))?;
        let expected_strays = std::mem::replace(&mut self.expects_strays, true);
        let is_answer = |reply: &Delivery<'_>| match reply.correlation_id() {
            Some(other) => other == correlation_id || other == message_id,
            None => !expected_strays,
        };
        loop {
            let outcome = match self.replies.receive_arrived()? {
                Some(Event::Message(reply)) if is_answer(&reply) => Ok(Some(reply)),
                Some(Event::Unreadable(reply)) if is_answer(reply.delivery()) => {
                    Err(reply.cause().clone().into())
                }
                // The reply may still come, but that cannot be waited for without a limit.
                Some(Event::Resubscribed)
                    if deadline.is_none() && wait.with(|link| link.engine.losses()) != losses =>
                {
                    return Err(Error::Interrupted("the reply may never come".into()));
                }
                Some(_) if deadline.is_some_and(|deadline| Instant::now() >= deadline) => {
                    return Ok(None);
                }
                Some(_) => continue,
                None => {
                    let arrival = wait.until_or_end(deadline, |link| {
                        while let Err(error) = link.engine.producers.check_refusals(producer) {
                            if matches!(&error, Error::SendRefused { sequences, .. }
                                if sequences.contains(&id.sequence()))
                            {
                                return Some(Err(error));
                            }
                        }
                        link.engine.consumers.has_news(consumer).then_some(Ok(()))
                    });
                    match arrival.await? {
                        Some(()) => continue,
                        None => return Ok(None),
                    }
                }
            };
            // Any number of a topic's subscribers may answer.
            self.expects_strays = expected_strays || destination.kind() == DestinationKind::Topic;
            return outcome;
        }
    }
}

impl<W: Wait> Drop for ReplyQueue<W> {
    fn drop(&mut self) {
        self.wait.act(|link| {
            if link.engine.check_open().is_ok() {
                let request = link.engine.ask(deletion_of(&self.destination));
                link.engine.abandon(request);
            }
        });
    }
}
