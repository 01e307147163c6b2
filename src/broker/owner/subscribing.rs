//! What the owner does when a consumer comes or goes.

use super::Owner;
use super::destinations::Target;
use super::queue::cost;
use super::topics::Route;
use crate::broker::buffers::memory::Charge;
use crate::broker::context::Context;
use crate::broker::mail::storage::ToStorage;
use crate::broker::mail::{
    AttachRequest, Listed, ListingPart, Parting, SubscribeRequest, ToOutlet,
};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{Caller, ConsumerId};
use crate::config::Right;
use crate::destination::Destination;
use crate::store::Holder;
use crate::wire::record::MAX_MESSAGE_BYTES;

impl Owner {
    pub fn change_route(&mut self, peer: &str, change: impl FnOnce(&mut Route)) {
        self.destinations.topics.change_route(peer, change);
    }

    pub(super) fn subscribe(
        &mut self,
        consumer: ConsumerId,
        request: SubscribeRequest,
        context: &mut Context,
    ) -> Result<(), Denial> {
        let SubscribeRequest { pattern, filter, identity, channels, wants_snapshot } = request;
        if pattern.reaches_monitor_topics() {
            context.watch(consumer, Some((pattern, identity)));
            self.destinations.topics.rematch_all();
        } else {
            self.destinations.topics.subscribe(
                consumer,
                pattern,
                filter,
                identity.clone(),
                context,
            )?;
            self.destinations.channels.join(consumer, &channels, &identity, context);
        }
        if wants_snapshot {
            self.send_snapshot(consumer, context);
        }
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, consumer: ConsumerId, context: &mut Context) {
        let (topics, channels) = (&mut self.destinations.topics, &mut self.destinations.channels);
        channels.leave(consumer, context);
        if context.watch(consumer, None) {
            topics.rematch_all();
        } else if topics.unsubscribe(consumer, channels, context) {
            self.resume_producers(context);
        }
    }

    /// All at once, so that each message is either in the snapshot or after it. A replay brings
    /// older messages, and so must end first. While memory is short, snapshots wait their turn.
    pub(super) fn send_snapshot(&mut self, consumer: ConsumerId, context: &mut Context) {
        let (topics, channels) = (&self.destinations.topics, &self.destinations.channels);
        let is_short = context.memory.is_exceeded_by_more_than(MAX_MESSAGE_BYTES as u64);
        if channels.is_replaying_for(consumer) || (is_short && topics.pattern(consumer).is_some()) {
            return self.owed_snapshots.push(consumer);
        }
        send_listing(
            consumer,
            topics.snapshot(consumer, context),
            channels.positions(consumer),
            context,
        );
    }

    pub(super) fn list_redeliveries(
        &mut self,
        consumer: ConsumerId,
        identity: &Identity,
        context: &mut Context,
    ) -> Result<(), Denial> {
        if context.memory.is_exceeded_by_more_than(MAX_MESSAGE_BYTES as u64) {
            return Err(Denial::OutOfMemory);
        }
        let mut messages = self.destinations.queues.awaiting_redelivery();
        messages
            .retain(|it| identity.may(&[Right::Browse], &it.profile.destination, &context.config));
        send_listing(consumer, messages, Vec::new(), context);
        Ok(())
    }

    pub(super) fn attach(
        &mut self,
        consumer: ConsumerId,
        queue: Destination,
        request: AttachRequest,
        context: &mut Context,
    ) -> Result<(), Denial> {
        let target = self.destinations.open(queue, context)?;
        if let Target::Queue(queue) = target {
            self.destinations.queues.attach(queue, consumer, request, None, context);
        }
        self.destinations.unpin(target, context);
        Ok(())
    }

    pub(super) fn detach(
        &mut self,
        consumer: ConsumerId,
        parting: Option<Parting>,
        context: &mut Context,
    ) {
        let first_unread = parting.map(|parting| parting.first_unread);
        let queues = &mut self.destinations.queues;
        if let Some((queue, _)) = queues.find(consumer)
            && let &Holder::Durable(id) = queues.get(queue).backing().holder()
        {
            self.durables.note_leaving(id, parting.is_some(), context);
        }
        let stores = queues.detach(consumer, first_unread, context);
        let Some(Parting { asker, .. }) = parting else { return };
        let caller = Caller { edge: consumer.home, asker };
        match stores {
            Some(stores) => context.tell_storage(ToStorage::Flush(caller, stores), None),
            None => context.answer(caller, Ok(())),
        }
    }
}

/// It counts toward `max_msg_memory` until its consumer has had it all.
fn send_listing(
    consumer: ConsumerId,
    messages: Vec<Listed>,
    cuts: Vec<(u32, u64)>,
    context: &mut Context,
) {
    let mut charge = Charge::new(&context.memory);
    charge.set(messages.iter().map(|listed| cost(listed.message.len())).sum());
    let part = ListingPart { messages, cuts, charge }.into();
    context.tell_outlet(consumer.home, ToOutlet::Listing { consumer: consumer.key, part }, None);
}
