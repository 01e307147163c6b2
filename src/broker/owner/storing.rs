//! The owner's dealings with the storage station: what it sends there, and what comes back.

use super::Owner;
use super::queue::Source;
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::ids::ShardId;
use crate::broker::mail::{Content, Published, ToEdge};
use crate::broker::storage::mail::{FromStorage, Placement, Sender, ToStorage};
use crate::message::DeliveryMode;
use crate::store::Receipt;

impl Owner {
    #[inline(never)]
    pub(super) fn store(
        &mut self,
        edge: ShardId,
        message: Published<'_>,
        placement: Placement,
        context: &mut Context,
    ) {
        let origin = self.links.origin(edge, message.link);
        let sender = message.receipt.map(|sequence| Sender { edge, origin, sequence });
        let is_persistent = message.content.mode() == DeliveryMode::Persistent;
        let receipt = message
            .receipt
            .filter(|_| is_persistent)
            .map(|sequence| Receipt { source: origin.producer_id, sequence });
        self.has_stored = true;
        context.tell_storage(ToStorage::Put { placement, receipt, sender }, Some(message.content));
    }

    pub fn hear_storage(
        &mut self,
        mail: FromStorage,
        parcel: Option<Content<'_>>,
        context: &mut Context,
    ) {
        match mail {
            FromStorage::Arrive { holder, stored, deliveries, topic } => {
                // A durable subscription may have been deleted meanwhile.
                if let (Some(queue), Some(content)) = (self.queues.touch_holder(&holder), parcel) {
                    queue.backing.catch_up(Some(content.bytes().len()));
                    queue.enqueue(content, deliveries, Source::Storage { stored, topic });
                }
            }
            FromStorage::NotStored { holders, sender, denial } => {
                self.queues
                    .touch_holder(&holders[0])
                    .into_iter()
                    .for_each(|queue| queue.backing.catch_up(None));
                denial.into_iter().for_each(|denial| refuse(sender, denial, context));
            }
            FromStorage::Settled(edge, ticket) => {
                context.awaiting_storage -= 1;
                self.unsettled.push((edge, ticket));
            }
            FromStorage::Flushed(caller) => context.answer(caller, Ok(())),
            FromStorage::Defined { id, caller, result } => {
                self.durables.defined(id, caller, result, &mut self.queues, context)
            }
            FromStorage::Interest { id, pattern, wants_note } => {
                self.topics.set_durable(id, pattern);
                if wants_note {
                    context.tell_storage(ToStorage::Noted, None);
                }
            }
            FromStorage::Decided(transaction, result) => {
                context.awaiting_storage -= 1;
                self.decide(transaction, result, context);
            }
            FromStorage::RestoreQueue(destination, messages) => {
                let properties = context.config.catalog.resolve(&destination);
                if let Some(queue) =
                    properties.and_then(|properties| self.queues.link(destination, properties))
                {
                    self.queues.touch(queue).backing.add_behind(messages);
                    self.queues.unpin(queue);
                }
            }
            FromStorage::RestoreDurable(definition) => {
                self.durables.insert(definition, &mut self.queues)
            }
        }
    }
}

#[cold]
pub(super) fn refuse(sender: Option<Sender>, denial: Denial, context: &mut Context) {
    context.counters.count_refusal(denial);
    if let Some(Sender { edge, origin, sequence }) = sender {
        context.postbox.post(edge, ToEdge::Refused { origin, sequence, denial });
    }
}
