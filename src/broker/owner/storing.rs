//! What the owner hears from the storage station.

use super::Owner;
use super::outages::must_leave;
use super::publishing::refuse;
use crate::broker::context::Context;
use crate::broker::mail::storage::{Claim, FromStorage, ToStorage};
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::load::Load;
use crate::broker::model::reason::Reason;

impl Owner {
    pub fn hear_storage(
        &mut self,
        mail: FromStorage,
        parcel: Option<Content<'_>>,
        context: &mut Context,
    ) {
        let queues = &mut self.destinations.queues;
        match mail {
            FromStorage::Arrive(holder, arrival) => match queues.touch_holder(&holder) {
                Some(queue) => queue.arrive(arrival, parcel, context),
                // The storage station counts only those that it has not sent.
                None => context.counters.count_discards(Reason::Deleted, 1),
            },
            FromStorage::Fetched(Claim { consumer, place }) => {
                if let Some((queue, slot)) = queues.touch_for(consumer) {
                    queue.fetched(slot, place, parcel, context);
                }
            }
            FromStorage::Sorting(holder, is_sorting) => {
                if let Some(queue) = queues.touch_holder(&holder) {
                    queue.backing_mut().is_sorting = is_sorting;
                }
            }
            FromStorage::Polled(holder, number) => {
                if let Some(queue) = queues.touch_holder(&holder) {
                    queue.backing_mut().polled = number;
                }
            }
            FromStorage::NotStored { placement, length, sender, denial } => {
                self.destinations.write_off(&placement, length);
                match (sender, denial) {
                    (Some(sender), Some(denial))
                        if must_leave(sender.has_session, denial, context) =>
                    {
                        self.dismissed.dismiss(sender.edge, sender.origin.client, context)
                    }
                    (_, Some(denial)) => refuse(sender, denial, context),
                    (_, None) => {}
                }
            }
            FromStorage::NotRecalled(sender) => refuse(sender, Denial::DestinationFull, context),
            FromStorage::Settled(edge, ticket) => {
                context.awaiting_storage -= 1;
                if !self.dismissed.contains(edge, ticket.client) {
                    self.unsettled.push((edge, ticket));
                }
            }
            FromStorage::Flushed(caller) => context.answer(caller, Ok(())),
            FromStorage::Defined { id, caller, result } => {
                self.durables.defined(id, caller, result, queues, context)
            }
            FromStorage::Interest { id, definition, wants_note } => {
                self.destinations.topics.set_durable(id, definition.as_deref(), context);
                if wants_note {
                    context.tell_storage(ToStorage::Noted, None);
                }
            }
            FromStorage::Decided(transaction, result) => {
                context.awaiting_storage -= 1;
                self.decide(transaction, result, context);
            }
            FromStorage::RestoreQueue { queue, messages, bytes } => {
                let id = queues.restore(queue, context);
                queues.touch(id).backing_mut().add_behind(Load { messages, bytes });
            }
            FromStorage::RestoreDurable(definition) => {
                self.durables.insert(definition, queues, context)
            }
        }
    }
}
