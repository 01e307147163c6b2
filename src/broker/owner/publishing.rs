//! What the owner does with producers' links, and with the messages that come by them.

use std::sync::Arc;

use super::links::Link;
use super::{Owner, Room};
use crate::broker::context::Context;
use crate::broker::mail::storage::{Sender, ToStorage};
use crate::broker::mail::{Published, Role, ToEdge};
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{LinkId, Origin, ShardId, TopicId};
use crate::broker::model::limits::PRELOAD_TOPICS;
use crate::destination::Destination;
use crate::message::DeliveryMode;
use crate::store::Receipt;

impl Owner {
    pub(super) fn link(
        &mut self,
        (edge, id): (ShardId, LinkId),
        origin: Origin,
        destination: Destination,
        publisher: Arc<Identity>,
        role: Role,
        context: &mut Context,
    ) {
        let link = Link { origin, destination, target: None, publisher, role };
        link.announce("producer.create", context);
        self.links.insert(edge, id, link);
        // If the destination cannot be had, each message tries again, and is refused.
        let _ = self.links.follow(edge, id, &mut self.destinations, context);
    }

    pub(super) fn unlink(&mut self, edge: ShardId, id: LinkId, context: &mut Context) {
        let link = self.links.remove(edge, id, context);
        link.announce("producer.destroy", context);
        self.give_up_waiting(edge, link.origin, context);
        if let Some(target) = link.target {
            *self.destinations.producers(target) -= u32::from(link.role == Role::Originals);
            self.destinations.unpin(target, context);
        }
    }

    pub fn needs_preload(&self) -> bool {
        self.destinations.topics.len() > PRELOAD_TOPICS
    }

    /// Reads what messages by these `links` will, and appends the `topics` that they lead to.
    pub fn preload(&self, edge: ShardId, links: &[LinkId], topics: &mut Vec<TopicId>) {
        topics.extend(links.iter().filter_map(|&link| self.links.find_topic(edge, link)));
        self.destinations.topics.preload(topics);
    }

    #[inline(always)]
    pub fn publish(&mut self, from: ShardId, message: Published<'_>, context: &mut Context) {
        let Published { link, receipt, content } = message;
        let (topics, channels) = (&mut self.destinations.topics, &mut self.destinations.channels);
        let outcome = match self.links.topic(from, link) {
            Some(topic) if !content.has_headers() && topics.is_plain(topic) => {
                topics.broadcast(topic, content, channels, context)
            }
            _ => self.publish_with_care(from, link, receipt, content, context),
        };
        match outcome {
            Ok(Room::Ample) => {}
            Ok(Room::Full) => self.links.pause(from, link, content.bytes().len(), context),
            Err(denial) => refuse(self.sender(from, link, receipt), denial, context),
        }
    }

    #[inline(never)]
    fn publish_with_care(
        &mut self,
        from: ShardId,
        id: LinkId,
        receipt: Option<u64>,
        content: Content<'_>,
        context: &mut Context,
    ) -> Result<Room, Denial> {
        let Link { origin, publisher, .. } = self.links.get(from, id);
        let (topics, channels) = (&mut self.destinations.topics, &mut self.destinations.channels);
        if let Some(topic) = self.links.topic(from, id)
            && let Some(outcome) =
                topics.broadcast_routed(topic, content, publisher, channels, context)
        {
            return outcome;
        }
        if origin.transaction != 0 {
            // A route sends again what a lost connection has left in doubt.
            let receipt = receipt.filter(|_| publisher.route().is_some());
            self.stage_send(from, id, receipt, content, context);
            return Ok(Room::Ample);
        }
        let target = self.links.follow(from, id, &mut self.destinations, context)?;
        let Link { origin, publisher, .. } = self.links.get(from, id);
        let stamped = self.destinations.stamp(target, content, publisher, context)?;
        let content = stamped.as_ref().map_or(content, Content::of);
        let published = self.destinations.publish(target, content, publisher, context);
        // What fills the destination may be this very message, from before a failover.
        if let (Err(Denial::DestinationFull), Some(sequence)) = (&published, receipt)
            && content.mode() == DeliveryMode::Persistent
        {
            let (store, sender) =
                (self.destinations.profile(target).store, self.sender(from, id, receipt));
            let receipt = Receipt { source: origin.producer_id, sequence };
            self.has_stored = true;
            context.tell_storage(ToStorage::Recall { store, receipt, sender }, None);
            return Ok(Room::Ample);
        }
        let (room, placement) = published?;
        if let Some(placement) = placement {
            let sender = self.sender(from, id, receipt);
            let receipt = receipt.map(|sequence| Receipt { source: origin.producer_id, sequence });
            self.has_stored = true;
            context.tell_storage(ToStorage::Put { placement, receipt, sender }, Some(content));
        }
        Ok(room)
    }

    #[inline(never)]
    fn sender(&self, edge: ShardId, link: LinkId, receipt: Option<u64>) -> Option<Sender> {
        receipt.map(|sequence| {
            let Link { origin, publisher, .. } = self.links.get(edge, link);
            Sender { edge, origin: *origin, sequence, has_session: publisher.session.is_some() }
        })
    }
}

#[cold]
pub(super) fn refuse(sender: Option<Sender>, denial: Denial, context: &mut Context) {
    context.count_refusal(denial);
    if let Some(Sender { edge, origin, sequence, .. }) = sender {
        context.postbox.post(edge, ToEdge::Refused { origin, sequence, denial });
    }
}
