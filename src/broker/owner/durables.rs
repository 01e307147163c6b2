//! The durable and shared subscriptions whose home is this shard: who may use each, when one is made
//! anew, and when one ends.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::queues::{MAX_LISTED, QueueId, Queues, list};
use crate::broker::context::Context;
use crate::broker::mail::storage::ToStorage;
use crate::broker::mail::{AttachRequest, DurableRequest, ToEdge};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{Caller, ConsumerId, ShardId};
use crate::config::{Config, Right};
use crate::message::header::NEVER;
use crate::store::{Definition, DurableName, Holder};
use crate::wire::Statistic;

/// How often a lease that has run out is looked at again, while a commit has its messages.
const PINNED_RETRY_MS: u64 = 100;

#[derive(Debug, Default)]
pub struct Durables {
    by_name: BTreeMap<DurableName, Durable>,
    names: HashMap<u64, DurableName>,
    /// The ids of those that the storage station has yet to confirm.
    pending: HashSet<u64>,
    /// When each leased one ends unless it has a consumer then, and its id.
    leases: BTreeSet<(u64, u64)>,
}

#[derive(Debug)]
struct Durable {
    definition: Definition,
    queue: QueueId,
    /// The token of the connection that used it last.
    connection: u64,
    lease_ends_ms: u64,
}

impl Durables {
    pub fn insert(&mut self, definition: Definition, queues: &mut Queues, context: &Context) {
        let queue = queues.make_durable(&definition, context);
        let (id, name) = (definition.id, definition.name.clone());
        self.names.insert(id, name.clone());
        self.by_name
            .insert(name, Durable { definition, queue, connection: 0, lease_ends_ms: NEVER });
        self.note_leaving(id, false, context);
    }

    /// A leased subscription ends with a consumer that parts, and waits for one that has vanished.
    pub fn note_leaving(&mut self, id: u64, has_parted: bool, context: &Context) {
        let patience_ms = context.config.failover.reconnect_timeout.as_millis() as u64;
        self.end_lease_at(id, context.now_ms + if has_parted { 0 } else { patience_ms });
    }

    fn end_lease_at(&mut self, id: u64, time_ms: u64) {
        let name = self.names.get(&id).filter(|name| name.is_leased());
        if let Some(durable) = name.and_then(|name| self.by_name.get_mut(name)) {
            self.leases.remove(&(std::mem::replace(&mut durable.lease_ends_ms, time_ms), id));
            self.leases.insert((time_ms, id));
        }
    }

    pub fn timer_ms(&self) -> u64 {
        self.leases.first().map_or(NEVER, |&(time_ms, _)| time_ms)
    }

    pub fn end_leases(&mut self, queues: &mut Queues, context: &mut Context) {
        while self.timer_ms() <= context.now_ms
            && let Some((_, id)) = self.leases.pop_first()
        {
            match self.names.get(&id).and_then(|name| self.by_name.get(name)) {
                Some(durable) if queues.get(durable.queue).consumers().len() > 0 => {}
                Some(durable) if queues.is_pinned(durable.queue) => {
                    self.end_lease_at(id, context.now_ms + PINNED_RETRY_MS)
                }
                _ => self.end(id, queues, context),
            }
        }
    }

    pub fn attach(
        &mut self,
        request: DurableRequest,
        consumer: ConsumerId,
        caller: Caller,
        queues: &mut Queues,
        context: &mut Context,
    ) {
        let DurableRequest { definition, mode, identity } = request;
        let (name, is_shared) = (definition.name.clone(), definition.is_shared);
        let connection = identity.token;
        if !self.may_define(&definition, &identity, &context.config) {
            return context.answer(caller, Err(Denial::NotAuthorized));
        }
        if let Some(durable) = self.by_name.get(&name) {
            let is_same = durable.definition.collects_as(&definition);
            // A successor waits its turn in the queue, so its predecessor's last acks still count.
            let may_join = is_same
                && (is_shared
                    || durable.is_succeeded_by(connection)
                    || queues.get(durable.queue).is_vacant());
            if !is_same && durable.definition.is_shared == is_shared {
                durable.evict_predecessor(connection, queues, context);
            }
            if durable.definition.is_shared != is_shared {
                return context.answer(caller, Err(Denial::DurableSharingDiffers));
            } else if queues.is_in_use(durable.queue) && !may_join {
                return context.answer(caller, Err(Denial::DurableInUse));
            } else if !is_same {
                self.remove(&name, None, queues, context);
            }
        }
        if !self.by_name.contains_key(&name) {
            self.pending.insert(definition.id);
            self.insert(definition, queues, context);
        }
        let Some(durable) = self.by_name.get_mut(&name) else { return };
        durable.connection = connection;
        let request = AttachRequest { mode, selector: None, identity };
        queues.attach(durable.queue, consumer, request, Some(&durable.definition), context);
        if self.pending.contains(&durable.definition.id) {
            context.tell_storage(ToStorage::Define(durable.definition.clone(), caller), None);
        } else {
            context.answer(caller, Ok(()));
        }
    }

    /// Whether `identity` may make, or replace, what it must to have this subscription.
    fn may_define(&self, wanted: &Definition, identity: &Identity, config: &Config) -> bool {
        let existing = self.by_name.get(&wanted.name).map(|durable| &durable.definition);
        !wanted.name.is_permanent()
            || existing.is_some_and(|existing| existing.collects_as(wanted))
            || (existing.is_none_or(|existing| identity.may_end(existing, config))
                && identity.may_match(&[Right::Durable], &wanted.pattern, config))
    }

    /// Makes a subscription for an administrator.
    pub fn create(
        &mut self,
        definition: Definition,
        caller: Caller,
        queues: &mut Queues,
        context: &mut Context,
    ) {
        if self.by_name.contains_key(&definition.name) {
            return context.answer(caller, Err(Denial::DurableExists));
        }
        self.pending.insert(definition.id);
        self.insert(definition.clone(), queues, context);
        context.tell_storage(ToStorage::Define(definition, caller), None);
    }

    /// Deletes a subscription for an administrator, and cancels its consumers.
    pub fn delete_by_force(
        &mut self,
        name: &DurableName,
        caller: Caller,
        queues: &mut Queues,
        context: &mut Context,
    ) {
        let Some(&Durable { queue, .. }) = self.by_name.get(name) else {
            return context.answer(caller, Err(Denial::NoSuchDurable));
        };
        if queues.is_pinned(queue) {
            return context.answer(caller, Err(Denial::DurableInUse));
        }
        for ConsumerId { home, key } in queues.get(queue).consumers() {
            if home != ShardId::STORAGE {
                context
                    .postbox
                    .post(home, ToEdge::Cancel { consumer: key, denial: Denial::DurableDeleted });
            }
        }
        self.remove(name, Some(caller), queues, context);
    }

    pub fn definition_of(&self, holder: &Holder) -> Option<&Definition> {
        let Holder::Durable(id) = holder else { return None };
        Some(&self.by_name.get(self.names.get(id)?)?.definition)
    }

    /// Takes the storage station's answer to a `Define`.
    pub fn defined(
        &mut self,
        id: u64,
        caller: Caller,
        result: Result<(), Denial>,
        queues: &mut Queues,
        context: &mut Context,
    ) {
        if self.pending.remove(&id) && result.is_err() {
            self.end(id, queues, context);
        }
        // An earlier `Define` of the same subscription may have failed, and taken it away.
        let result = result.and(self.names.get(&id).map(drop).ok_or(Denial::NoSuchDurable));
        context.answer(caller, result);
    }

    pub fn delete(
        &mut self,
        name: &DurableName,
        identity: &Identity,
        caller: Caller,
        queues: &mut Queues,
        context: &mut Context,
    ) {
        let Some(durable) = self.by_name.get(name) else {
            return context.answer(caller, Err(Denial::NoSuchDurable));
        };
        if !identity.may_end(&durable.definition, &context.config) {
            return context.answer(caller, Err(Denial::NotAuthorized));
        }
        durable.evict_predecessor(identity.token, queues, context);
        if queues.is_in_use(durable.queue) {
            context.answer(caller, Err(Denial::DurableInUse));
        } else {
            self.remove(name, Some(caller), queues, context);
        }
    }

    pub fn end(&mut self, id: u64, queues: &mut Queues, context: &mut Context) {
        if let Some(name) = self.names.get(&id).cloned() {
            self.remove(&name, None, queues, context);
        }
    }

    fn remove(
        &mut self,
        name: &DurableName,
        caller: Option<Caller>,
        queues: &mut Queues,
        context: &mut Context,
    ) {
        if let Some(Durable { definition, queue, lease_ends_ms, .. }) = self.by_name.remove(name) {
            self.leases.remove(&(lease_ends_ms, definition.id));
            self.pending.remove(&definition.id);
            self.names.remove(&definition.id);
            queues.remove(queue, context);
            context.tell_storage(ToStorage::Undefine(definition.id, caller), None);
        }
    }

    pub fn have_quotas(&self, queues: &Queues) -> bool {
        self.by_name.values().any(|durable| queues.get(durable.queue).has_quotas)
    }

    pub fn statistics(&self, queues: &Queues, rows: &mut Vec<Statistic>) {
        for (name, durable) in self.by_name.iter().take(MAX_LISTED) {
            list(queues.get(durable.queue), name.kind(), &name.to_string(), rows);
        }
    }
}

impl Durable {
    /// A client id has one connection at a time, so another's consumers have gone, even if the
    /// news is still on its way from their shard.
    fn is_succeeded_by(&self, connection: u64) -> bool {
        !self.definition.name.client_id.is_empty() && self.connection != connection
    }

    fn evict_predecessor(&self, connection: u64, queues: &mut Queues, context: &mut Context) {
        if self.is_succeeded_by(connection) {
            for consumer in queues.get(self.queue).consumers().collect::<Vec<_>>() {
                queues.detach(consumer, None, context);
            }
        }
    }
}
