//! The owner's part in what administrators do. Each function that takes an `index` visits what is at
//! that place in the owner's tables, and says when it is past their end.

use slotmap::KeyData;

use super::Owner;
use super::queue::Selection;
use crate::broker::context::Context;
use crate::broker::mail::storage::{StoreSet, ToStorage};
use crate::broker::model::ids::{Caller, ConsumerId, ShardId};
use crate::broker::model::limits::WALK_STEP;
use crate::broker::model::rows::{DestinationRow, DurableRow, Purge};
use crate::destination::{Destination, DestinationKind};
use crate::selector::Selector;
use crate::store::{Definition, DurableName, Holder};

/// A purge, made ready for many queues.
#[derive(Debug)]
pub struct Scope {
    what: Purge,
    selection: Selection,
}

/// A purge that is under way. In each queue it is a consumer that discards what it takes.
#[derive(Debug, Default)]
pub struct Purging {
    purgers: Vec<ConsumerId>,
    messages: u64,
}

impl Scope {
    pub fn new(what: Purge) -> Self {
        let mut selection = Selection::default();
        match &what {
            Purge::Topics(pattern) => selection.topics = Some(pattern.clone()),
            Purge::Message(id) => {
                // No id is that long, or empty.
                let id: String = id.chars().take(256).collect();
                let text = format!("JMSMessageID = '{}'", id.replace('\'', "''"));
                selection.selector =
                    Selector::parse(&text).or(Selector::parse("FALSE")).ok().flatten();
            }
            Purge::Queues(_) | Purge::Durable(_) => {}
        }
        Self { what, selection }
    }
}

impl Owner {
    pub fn describe(
        &self,
        kind: DestinationKind,
        index: usize,
        is_wanted: impl Fn(&str) -> bool,
        context: &Context,
    ) -> Option<Option<DestinationRow>> {
        if kind == DestinationKind::Topic {
            return self.destinations.topics.describe(index, is_wanted, context);
        }
        Some(self.destinations.queues.at(index)?.and_then(|(_, queue)| {
            let Holder::Queue(destination) = queue.backing().holder() else { return None };
            let [messages, bytes, unacknowledged, consumers] = queue.gauges().map(|(_, it)| it);
            (!queue.is_deleted && is_wanted(destination.name())).then(|| DestinationRow {
                name: destination.name().into(),
                is_static: queue.profile().is_static,
                producers: queue.producers.into(),
                durables: 0,
                consumers,
                messages,
                bytes,
                unacknowledged,
            })
        }))
    }

    pub fn describe_durable(&self, index: usize) -> Option<Option<DurableRow>> {
        Some(self.destinations.queues.at(index)?.and_then(|(_, queue)| {
            let definition = self.durables.definition_of(queue.backing().holder())?;
            let [messages, bytes, unacknowledged, consumers] = queue.gauges().map(|(_, it)| it);
            Some(DurableRow {
                name: definition.name.name.to_string(),
                client_id: definition.name.client_id.to_string(),
                topic: definition.pattern.to_string(),
                selector: definition.selector.as_ref().map(|it| it.as_str().to_owned()),
                no_local: definition.no_local,
                is_shared: definition.is_shared,
                is_transient: definition.name.is_transient,
                consumers,
                messages,
                bytes,
                unacknowledged,
                id: definition.id,
            })
        }))
    }

    pub fn holdings(&self, index: usize) -> Option<Vec<(ConsumerId, u64)>> {
        let queue = self.destinations.queues.at(index)?;
        Some(queue.into_iter().flat_map(|(_, queue)| queue.holdings()).collect())
    }

    pub fn busy_topic(&self, index: usize) -> Option<Option<Destination>> {
        self.destinations.topics.busy(index)
    }

    pub fn rematch(&mut self) {
        self.destinations.topics.rematch_all();
    }

    pub fn revise(&mut self, index: usize, context: &mut Context) -> bool {
        let all = &mut self.destinations;
        let queue = all.queues.at(index).map(|entry| {
            entry.map(|(id, queue)| (id, self.durables.definition_of(queue.backing().holder())))
        });
        if let Some(Some((id, definition))) = queue {
            all.queues.revise(id, definition, context);
        }
        // Each of these is visited, whatever the others say.
        let has_topics = all.topics.revise(index, &mut all.channels, context);
        all.make_static(index, context) | has_topics | queue.is_some()
    }

    pub fn purge(
        &mut self,
        index: usize,
        scope: &Scope,
        number: u32,
        context: &mut Context,
    ) -> bool {
        let all = &mut self.destinations;
        let purging = self.purges.entry(number).or_default();
        let has_topics = match &scope.what {
            Purge::Topics(pattern) => all.topics.purge(index, pattern, &mut all.channels, context),
            _ => None,
        };
        purging.messages += has_topics.unwrap_or(0);
        let Some(entry) = all.queues.at(index) else { return has_topics.is_some() };
        let Some((id, queue)) = entry else { return true };
        let holder = queue.backing().holder();
        let is_concerned = match (&scope.what, holder, self.durables.definition_of(holder)) {
            (Purge::Queues(pattern), Holder::Queue(queue), _) => pattern.matches(queue.name()),
            (Purge::Topics(pattern), _, Some(durable)) => durable.pattern.overlaps(pattern),
            (Purge::Durable(name), _, Some(durable)) => durable.name == *name,
            (Purge::Message(_), ..) => true,
            _ => false,
        };
        if is_concerned && (queue.load().messages > 0 || queue.backing().may_have_more()) {
            // No consumer's home is the storage station, and a key's version is odd.
            let key = KeyData::from_ffi((2 * u64::from(number) + 1) << 32 | index as u64).into();
            let purger = ConsumerId { home: ShardId::STORAGE, key };
            all.queues.attach_purger(id, purger, scope.selection.clone());
            purging.purgers.push(purger);
        }
        true
    }

    pub fn purged(&mut self, number: u32, context: &mut Context) -> Option<u64> {
        let (purging, queues) = (self.purges.get_mut(&number)?, &mut self.destinations.queues);
        for _ in 0..WALK_STEP {
            let Some(&purger) = purging.purgers.last() else { break };
            // Its queue may have been deleted meanwhile.
            if let Some((id, slot)) = queues.find(purger) {
                purging.messages += queues.get(id).purged_by(slot)?;
                queues.detach(purger, None, context);
            }
            purging.purgers.pop();
        }
        purging.purgers.is_empty().then(|| self.purges.remove(&number).unwrap_or_default().messages)
    }

    pub fn begin(&mut self, request: AdminRequest, caller: Caller, context: &mut Context) {
        let queues = &mut self.destinations.queues;
        match request {
            AdminRequest::CreateDurable(definition) => {
                self.durables.create(definition, caller, queues, context)
            }
            AdminRequest::DeleteDurable(name) => {
                self.durables.delete_by_force(&name, caller, queues, context)
            }
            AdminRequest::Flush => {
                context.tell_storage(ToStorage::Flush(caller, StoreSet::ALL), None)
            }
        }
    }
}

/// A request whose outcome comes later, from `Shard::take_outcome`.
#[derive(Debug)]
pub enum AdminRequest {
    CreateDurable(Definition),
    /// Its consumers are cancelled.
    DeleteDurable(DurableName),
    /// Make every ack so far safe.
    Flush,
}

impl AdminRequest {
    /// The shard, of `count`, that must do it, if not any.
    pub fn home(&self, count: usize) -> Option<ShardId> {
        match self {
            Self::CreateDurable(Definition { name, .. }) | Self::DeleteDurable(name) => {
                Some(ShardId::of_durable(name, count))
            }
            Self::Flush => None,
        }
    }
}
