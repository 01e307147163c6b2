//! The middle station: the queues, topics and multicast channels that this shard owns, and the
//! links by which producers on any shard reach them.

mod backing;
mod channels;
mod durables;
mod intake;
mod links;
mod queue;
mod queues;
mod storing;
mod topics;
mod transactions;

use std::time::Instant;

pub use channels::Sent;

use self::channels::Channels;
use self::durables::Durables;
use self::links::{Links, Target};
use self::queues::Queues;
use self::topics::Topics;
use self::transactions::Transactions;
use super::Denial;
use super::context::Context;
use super::ids::{ConsumerId, ShardId, Ticket};
use super::mail::{Content, Published, ToEdge, ToOwner};
use super::storage::mail::{Caller, Sender, ToStorage};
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
    durables: Durables,
    transactions: Transactions,
    pub channels: Channels,
    /// Whether a message of the frame in hand has gone to the storage station.
    has_stored: bool,
    /// Answering these gives producers credit, so they wait while another shard is behind.
    unsettled: Vec<(ShardId, Ticket)>,
}

impl Owner {
    pub fn new(context: &Context) -> Self {
        Self {
            links: Links::new(context.shard_count),
            topics: Topics::default(),
            queues: Queues::default(),
            durables: Durables::default(),
            transactions: Transactions::default(),
            has_stored: false,
            channels: Channels::new(context),
            unsettled: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn publish(&mut self, from: ShardId, message: Published<'_>, context: &mut Context) {
        let Published { link, receipt, content } = message;
        let outcome = match self.links.target(from, link) {
            Target::Topic(topic) => self
                .topics
                .publish(topic, content, &mut self.channels, context)
                .map(|(room, is_kept)| {
                    if is_kept
                        && let Some(placement) =
                            self.topics.placement(topic, &mut self.channels, context)
                    {
                        self.store(from, message, placement, context);
                    }
                    room
                }),
            Target::Queue(queue) => self.queues.enqueue(queue, content, context).map(|placement| {
                placement
                    .into_iter()
                    .for_each(|placement| self.store(from, message, placement, context));
                Room::Ample
            }),
            Target::Staged => {
                let (origin, target) = self.links.details(from, link);
                return self.stage_send(
                    (from, origin.client, origin.transaction),
                    target,
                    content,
                    context,
                );
            }
            Target::None => Err(Denial::TooManyDestinations),
        };
        match outcome {
            Ok(Room::Ample) => {}
            Ok(Room::Full) => self.links.pause(from, link, content.bytes().len(), context),
            Err(denial) => {
                let sender = receipt.map(|sequence| Sender {
                    edge: from,
                    origin: self.links.origin(from, link),
                    sequence,
                });
                storing::refuse(sender, denial, context);
            }
        }
    }

    fn unpin(&mut self, target: Target, context: &mut Context) {
        match target {
            Target::Queue(queue) => self.queues.unpin(queue),
            Target::Topic(topic) => self.topics.unlink(topic, &mut self.channels, context),
            Target::Staged | Target::None => {}
        }
    }

    pub fn handle(&mut self, from: ShardId, mail: ToOwner, context: &mut Context) {
        let id = |key| ConsumerId { home: from, key };
        let caller = |asker| Caller { edge: from, asker };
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
            ToOwner::Unlink(link) => {
                let target = self.links.remove(from, link, context);
                self.unpin(target, context);
            }
            ToOwner::PublishLong { link, receipt, message } => {
                self.publish(
                    from,
                    Published { link, receipt, content: Content::Long(&message) },
                    context,
                );
            }
            // A frame's messages come just before its settle, with no other frame's among them.
            ToOwner::Settle(ticket) if std::mem::take(&mut self.has_stored) => {
                context.awaiting_storage += 1;
                context.tell_storage(ToStorage::Settle(from, ticket), None);
            }
            ToOwner::Settle(ticket) => self.unsettled.push((from, ticket)),
            ToOwner::Subscribe { asker, consumer, pattern, listener } => {
                if let Some(listener) = listener {
                    self.channels.join(id(consumer), &listener, context);
                }
                self.topics.subscribe(id(consumer), pattern);
                context.answer(caller(asker), Ok(()));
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
                let attached = self.queues.link(queue, properties).map(|queue| {
                    self.queues.attach(queue, id(consumer), no_acknowledge);
                    self.queues.unpin(queue);
                });
                context.answer(caller(asker), attached.ok_or(Denial::TooManyDestinations));
            }
            ToOwner::AttachDurable { asker, consumer, request } => {
                self.durables.attach(
                    *request,
                    id(consumer),
                    caller(asker),
                    &mut self.queues,
                    context,
                );
            }
            ToOwner::DeleteDurable { asker, name, connection } => {
                self.durables.delete(&name, connection, caller(asker), &mut self.queues, context);
            }
            ToOwner::Detach { consumer, parting } => {
                let has_acks_to_store = self.queues.detach(
                    id(consumer),
                    parting.map(|parting| parting.first_unread),
                    context,
                );
                match parting.map(|parting| caller(parting.asker)) {
                    Some(caller) if has_acks_to_store => {
                        context.tell_storage(ToStorage::Flush(caller), None)
                    }
                    Some(caller) => context.answer(caller, Ok(())),
                    None => {}
                }
            }
            ToOwner::Recover { consumer, first_unread } => {
                self.queues.recover(id(consumer), first_unread, context)
            }
            ToOwner::StageAcks { transaction, consumer, tags } => {
                self.stage_acks(transaction, id(consumer), tags, context)
            }
            ToOwner::Prepare { transaction, number, asker, participants, veto } => {
                self.prepare(transaction, number, asker, participants, veto, context);
            }
            ToOwner::RollBack { client, number } => self.roll_back((from, client, number), context),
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
            Target::Queue(_) | Target::Staged | Target::None => true,
        };
        self.links.resume(has_room, context);
    }

    pub fn unstored(&self) -> usize {
        self.queues.unstored()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        self.topics.statistics(rows);
        self.queues.statistics(rows);
        self.durables.statistics(&self.queues, rows);
        self.channels.statistics(rows);
    }
}
