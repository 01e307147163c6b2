//! The middle station: the queues, topics and multicast channels that this shard owns, and the
//! links by which producers on any shard reach them.

mod channels;
mod links;
mod queue;
mod queues;
mod topics;

use std::time::Instant;

pub use channels::Sent;

use self::channels::Channels;
use self::links::{Links, Target};
use self::queues::Queues;
use self::topics::Topics;
use super::Denial;
use super::context::Context;
use super::ids::{ConsumerId, LinkId, ShardId, Ticket};
use super::mail::{Content, Published, ToEdge, ToOwner};
use crate::destination::DestinationKind;
use crate::multicast::Transmit;
use crate::wire::Statistic;

/// The most queues, and the most topics, that one shard holds.
const MAX_DESTINATIONS: usize = 1_000_000;

/// What a destination says after taking a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Room {
    Ample,
    /// The producer should wait before it sends more.
    Full,
}

#[derive(Debug)]
pub struct Owner {
    links: Links,
    topics: Topics,
    queues: Queues,
    pub channels: Channels,
    /// Answering these gives producers credit, so they wait while another shard is behind.
    unsettled: Vec<(ShardId, Ticket)>,
}

impl Owner {
    pub fn new(context: &Context) -> Self {
        Self {
            links: Links::new(context.shard_count),
            topics: Topics::default(),
            queues: Queues::new(&context.memory),
            channels: Channels::new(context),
            unsettled: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn publish(&mut self, from: ShardId, message: Published<'_>, context: &mut Context) {
        let Published { link, receipt, content } = message;
        let outcome = match self.links.target(from, link) {
            Target::Topic(topic) => {
                self.topics.publish(topic, content, &mut self.channels, context)
            }
            Target::Queue(queue) => self.queues.enqueue(queue, content).map(|()| Room::Ample),
            Target::None => Err(Denial::TooManyDestinations),
        };
        match outcome {
            Ok(Room::Ample) => {}
            Ok(Room::Full) => self.links.pause(from, link, content.bytes().len(), context),
            Err(denial) => self.refuse(from, link, receipt, denial, context),
        }
    }

    #[cold]
    fn refuse(
        &self,
        from: ShardId,
        link: LinkId,
        receipt: Option<u64>,
        denial: Denial,
        context: &mut Context,
    ) {
        context.counters.count_refusal(denial);
        if let Some(sequence) = receipt {
            let origin = self.links.origin(from, link);
            context.postbox.post(from, ToEdge::Refused { origin, sequence, denial });
        }
    }

    pub fn handle(&mut self, from: ShardId, mail: ToOwner, context: &mut Context) {
        let id = |key| ConsumerId { home: from, key };
        match mail {
            ToOwner::Link { link, origin, destination, properties } => {
                let target = match destination.kind() {
                    DestinationKind::Queue => {
                        self.queues.link(destination, properties).map(Target::Queue)
                    }
                    DestinationKind::Topic => {
                        self.topics.link(destination, properties).map(Target::Topic)
                    }
                };
                self.links.insert(from, link, origin, target.unwrap_or(Target::None));
            }
            ToOwner::Unlink(link) => match self.links.remove(from, link, context) {
                Target::Queue(queue) => self.queues.unlink(queue),
                Target::Topic(topic) => self.topics.unlink(topic, &mut self.channels, context),
                Target::None => {}
            },
            ToOwner::PublishLong { link, receipt, message } => {
                self.publish(
                    from,
                    Published { link, receipt, content: Content::Long(&message) },
                    context,
                );
            }
            ToOwner::Settle(ticket) => self.unsettled.push((from, ticket)),
            ToOwner::Subscribe { asker, consumer, pattern, listener } => {
                if let Some(listener) = listener {
                    self.channels.join(id(consumer), &listener, context);
                }
                self.topics.subscribe(id(consumer), pattern);
                context.postbox.post(from, ToEdge::Answer { asker, result: Ok(()) });
            }
            ToOwner::Unsubscribe(consumer) => {
                self.channels.leave(id(consumer));
                if self.topics.unsubscribe(id(consumer)) {
                    self.resume_producers(context);
                }
            }
            ToOwner::Backlog { consumer, is_full } => {
                self.topics.set_full(id(consumer), is_full);
                if !is_full {
                    self.resume_producers(context);
                }
            }
            ToOwner::MoveToTcp { consumer, channel, sequence } => {
                if let Some(pattern) = self.topics.pattern(id(consumer)) {
                    self.channels.start_replay(channel, id(consumer), pattern, sequence);
                }
            }
            ToOwner::AnnounceNames { channel } => self.channels.announce_names(channel),
            ToOwner::Attach { asker, consumer, queue, properties, no_acknowledge } => {
                let result = self.queues.attach(id(consumer), queue, properties, no_acknowledge);
                context.postbox.post(from, ToEdge::Answer { asker, result });
            }
            ToOwner::Detach { consumer, parting } => {
                self.queues.detach(
                    id(consumer),
                    parting.map(|parting| parting.first_unread),
                    context,
                );
                if let Some(parting) = parting {
                    context
                        .postbox
                        .post(from, ToEdge::Answer { asker: parting.asker, result: Ok(()) });
                }
            }
            ToOwner::Credit { consumer, messages, bytes } => {
                self.queues.credit(id(consumer), messages, bytes)
            }
            ToOwner::Acknowledge { consumer, tags } => {
                self.queues.acknowledge(id(consumer), tags, context)
            }
            ToOwner::Drain(consumer) => self.queues.drain(id(consumer), context),
        }
    }

    pub fn end_turn(&mut self, context: &mut Context) {
        self.queues.dispatch(context);
        if self.can_settle(context) {
            for (edge, ticket) in self.unsettled.drain(..) {
                context.postbox.post(edge, ToEdge::Settled(ticket));
            }
        }
    }

    pub fn transmit(
        &mut self,
        context: &mut Context,
        send: impl FnMut(usize, &Transmit<'_>) -> Sent,
    ) {
        self.channels.transmit(context.now, send);
        self.channels.replay(context, |consumer| self.topics.rematch_for(consumer));
        // After the replay, whose end empties a channel if it takes the last listener.
        if self.channels.weigh_backlogs() {
            self.resume_producers(context);
        }
    }

    pub fn deadline(&self, context: &Context) -> Option<Instant> {
        if self.can_settle(context) {
            Some(context.now)
        } else {
            self.channels.deadline(context.now)
        }
    }

    fn can_settle(&self, context: &Context) -> bool {
        !self.unsettled.is_empty() && !context.postbox.is_congested()
    }

    fn resume_producers(&mut self, context: &mut Context) {
        let has_room = |target| match target {
            Target::Topic(topic) => self.topics.has_room(topic, &self.channels),
            Target::Queue(_) | Target::None => true,
        };
        self.links.resume(has_room, context);
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        self.topics.statistics(rows);
        self.queues.statistics(rows);
        self.channels.statistics(rows);
    }
}
