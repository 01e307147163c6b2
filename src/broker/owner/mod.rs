//! The middle station: the queues, topics and multicast channels that this shard owns, and the
//! links by which producers on any shard reach them.

mod admin;
mod borrowing;
mod channels;
mod destinations;
mod durables;
mod links;
mod outages;
mod publishing;
mod queue;
mod queues;
mod stamping;
mod storing;
mod subscribing;
mod topics;
mod transactions;

use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::admin::Purging;
pub use self::admin::{AdminRequest, Scope};
use self::borrowing::Borrowers;
use self::channels::Channels;
pub use self::channels::Sent;
use self::destinations::Destinations;
use self::durables::Durables;
use self::links::Links;
use self::outages::Dismissed;
use self::transactions::Transactions;
use super::context::Context;
use super::mail::storage::ToStorage;
use super::mail::{BacklogChange, Published, ToEdge, ToOutlet, ToOwner};
use super::model::content::Content;
use super::model::ids::{Caller, ConsumerId, ShardId, Ticket};
use super::model::limits::LONGEST_WAIT_MS;
use crate::message::header::NEVER;
use crate::multicast::Transmit;
use crate::wire::Statistic;

/// What a destination says after taking a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Ample,
    /// The producer should wait before it sends more.
    Full,
}

#[derive(Debug)]
pub struct Owner {
    links: Links,
    destinations: Destinations,
    durables: Durables,
    borrowers: Borrowers,
    transactions: Transactions,
    /// Whether a message of the frame in hand has gone to the storage station.
    has_stored: bool,
    /// Answering these gives producers credit, so they wait while another shard is behind.
    unsettled: Vec<(ShardId, Ticket)>,
    dismissed: Dismissed,
    /// The subscribers whose snapshot waits for a replay, or for memory.
    owed_snapshots: Vec<ConsumerId>,
    purges: HashMap<u32, Purging>,
}

impl Owner {
    pub fn new(context: &mut Context) -> Self {
        Self {
            links: Links::new(context.shard_count),
            destinations: Destinations::new(context),
            durables: Durables::default(),
            borrowers: Borrowers::default(),
            transactions: Transactions::default(),
            has_stored: false,
            unsettled: Vec::new(),
            dismissed: Dismissed::default(),
            owed_snapshots: Vec::new(),
            purges: HashMap::default(),
        }
    }

    pub fn channels(&self) -> &Channels {
        &self.destinations.channels
    }

    pub fn channels_mut(&mut self) -> &mut Channels {
        &mut self.destinations.channels
    }

    pub fn handle(
        &mut self,
        from: ShardId,
        mail: ToOwner,
        parcel: Option<Content<'_>>,
        context: &mut Context,
    ) {
        if context.config.routing && self.borrowers.intercept(from, &mail, context) {
            return;
        }
        let id = |key| ConsumerId { home: from, key };
        let caller = |asker| Caller { edge: from, asker };
        let content = || parcel.expect("this mail comes with a message");
        let Destinations { topics, queues, channels, .. } = &mut self.destinations;
        match mail {
            ToOwner::Link { link, origin, destination, publisher, role } => {
                self.link((from, link), origin, destination, publisher, role, context)
            }
            ToOwner::Unlink(link) => self.unlink(from, link, context),
            ToOwner::Publish { link, receipt } => {
                self.publish(from, Published { link, receipt, content: content() }, context)
            }
            // A frame's messages come just before its settle, with no other frame's among them.
            ToOwner::Settle(ticket) if std::mem::take(&mut self.has_stored) => {
                context.awaiting_storage += 1;
                context.tell_storage(ToStorage::Settle(from, ticket), None);
            }
            ToOwner::Settle(ticket) => self.unsettled.push((from, ticket)),
            ToOwner::Subscribe { asker, consumer, request } => {
                let result = self.subscribe(id(consumer), *request, context);
                context.answer(caller(asker), result);
            }
            ToOwner::Unsubscribe(consumer) => self.unsubscribe(id(consumer), context),
            ToOwner::Snapshot(consumer) => self.send_snapshot(id(consumer), context),
            ToOwner::ListRedeliveries { asker, consumer, identity } => {
                let result = self.list_redeliveries(id(consumer), &identity, context);
                context.answer(caller(asker), result);
            }
            ToOwner::Backlog { consumer, is_full } => {
                topics.set_full(id(consumer), is_full);
                if !is_full {
                    self.resume_producers(context);
                }
            }
            ToOwner::BacklogChanged(BacklogChange { topic, subscriber, shift, load }) => {
                topics.count_backlog(subscriber, &topic.destination, shift, load)
            }
            ToOwner::MoveToTcp { consumer, channel, sequence } => {
                if let Some(pattern) = topics.pattern(id(consumer)) {
                    channels.start_replay(channel, id(consumer), pattern, sequence);
                }
            }
            ToOwner::AnnounceNames { channel } => channels.announce_names(channel),
            ToOwner::LookUp { asker, destination } => {
                context.answer(caller(asker), self.destinations.look_up(&destination))
            }
            ToOwner::CreateTemporary { asker, destination } => {
                let result = self.destinations.create_temporary(destination, context);
                context.answer(caller(asker), result);
            }
            ToOwner::DeleteTemporary { asker, destination } => {
                self.destinations.delete_temporary(&destination, context);
                asker.into_iter().for_each(|asker| context.answer(caller(asker), Ok(())));
            }
            ToOwner::Attach { asker, consumer, queue, request } => {
                let result = self.attach(id(consumer), queue, request, context);
                context.answer(caller(asker), result);
            }
            ToOwner::AttachDurable { asker, consumer, request } => {
                self.durables.attach(*request, id(consumer), caller(asker), queues, context)
            }
            ToOwner::DeleteDurable { asker, name, identity } => {
                self.durables.delete(&name, &identity, caller(asker), queues, context)
            }
            ToOwner::Detach { consumer, parting } => self.detach(id(consumer), parting, context),
            ToOwner::Release { consumer, parting } => {
                if let Some((queue, slot)) = queues.touch_for(id(consumer)) {
                    queue.release(slot, parting.first_unread, context);
                }
                context.answer(caller(parting.asker), Ok(()));
            }
            ToOwner::Recover { consumer, first_unread } => {
                if let Some((queue, slot)) = queues.touch_for(id(consumer)) {
                    queue.recover(slot, Some(first_unread), context);
                }
                context.tell_outlet(from, ToOutlet::Restart(consumer), None);
            }
            ToOwner::StageSend { link, sequence } => {
                self.stage_send(from, link, Some(sequence), content(), context)
            }
            ToOwner::StageAcks { transaction, consumer, tags } => {
                self.stage_acks(transaction, id(consumer), tags, context)
            }
            ToOwner::Prepare(preparation) => self.prepare(preparation, context),
            ToOwner::RollBack { client, number } => self.roll_back((from, client, number), context),
            ToOwner::Credit { consumer, messages, bytes } => {
                if let Some((queue, slot)) = queues.touch_for(id(consumer)) {
                    queue.credit(slot, messages, bytes);
                }
            }
            ToOwner::Reject { consumer, tags } => {
                if let Some((queue, slot)) = queues.touch_for(id(consumer)) {
                    queue.reject(slot, tags, context);
                }
            }
            ToOwner::Acknowledge { consumer, tags } => {
                if let Some((queue, slot)) = queues.touch_for(id(consumer)) {
                    queue.acknowledge(slot, tags, context);
                }
            }
            ToOwner::Drain(consumer) => match queues.touch_for(id(consumer)) {
                Some((queue, slot)) => queue.drain(slot, context),
                None => context.tell_outlet(from, ToOutlet::Drained(consumer), None),
            },
        }
    }

    /// Runs the timers.
    pub fn start_turn(&mut self, context: &mut Context) {
        let Destinations { topics, queues, channels, .. } = &mut self.destinations;
        queues.start_turn();
        topics.keep_time(channels, context);
        channels.report(context);
    }

    pub fn end_turn(&mut self, context: &mut Context) {
        for deserted in self.destinations.queues.dispatch(context) {
            self.durables.end(deserted, &mut self.destinations.queues, context);
        }
        self.durables.end_leases(&mut self.destinations.queues, context);
        if self.destinations.disengage(context) {
            self.resume_producers(context);
            self.resume_commits(context);
        }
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
        let Destinations { topics, channels, .. } = &mut self.destinations;
        channels.transmit(context.now, send);
        channels.replay(context, |consumer| topics.rematch_for(consumer));
        // After the replay, whose end empties a channel if it takes the last listener.
        if channels.check_backlogs() {
            self.resume_producers(context);
        }
        for consumer in std::mem::take(&mut self.owed_snapshots) {
            self.send_snapshot(consumer, context);
        }
    }

    pub fn deadline(&self, context: &Context) -> Option<Instant> {
        let Destinations { topics, queues, channels, .. } = &self.destinations;
        let timer_ms = match self.can_settle(context) {
            true => 0,
            false => queues.timer_ms().min(topics.timer_ms()).min(channels.timer_ms(context)),
        };
        let timer_ms = timer_ms.min(self.durables.timer_ms());
        let wait_ms = timer_ms.saturating_sub(context.now_ms).min(LONGEST_WAIT_MS);
        let timer = (timer_ms != NEVER).then(|| context.now + Duration::from_millis(wait_ms));
        timer.into_iter().chain(channels.deadline(context.now)).min()
    }

    fn can_settle(&self, context: &Context) -> bool {
        !self.unsettled.is_empty() && !context.postbox.is_congested()
    }

    fn resume_producers(&mut self, context: &mut Context) {
        self.links.resume(&self.destinations, context);
    }

    pub fn has_quotas(&self) -> bool {
        self.durables.have_quotas(&self.destinations.queues)
    }

    pub fn unstored(&self) -> usize {
        self.destinations.queues.unstored()
    }

    pub fn route_statistics(&self, rows: &mut Vec<Statistic>) {
        self.destinations.topics.route_statistics(rows);
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        let Destinations { topics, queues, channels, .. } = &self.destinations;
        topics.statistics(rows);
        queues.statistics(rows);
        self.durables.statistics(queues, rows);
        channels.statistics(rows);
    }
}
