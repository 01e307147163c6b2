//! The subscriptions that could match this shard's topics.

use std::sync::Arc;

use foldhash::HashMap;

use super::routes::Routes;
use crate::broker::context::Context;
use crate::broker::mail::routes::{Side, Want};
use crate::broker::model::attributes::Filter;
use crate::broker::model::identity::{Identity, mark_for, peer_of};
use crate::broker::model::ids::{ConsumerId, TopicId};
use crate::broker::model::profile::Profile;
use crate::broker::model::rights::{Rights, allows, to_share};
use crate::config::Right;
use crate::destination::{Pattern, PatternTree};
use crate::store::Definition;

#[derive(Debug, Default)]
pub struct Subscriptions {
    /// Grows with each change that could concern any topic, and so outdates every topic's match.
    pub generation: u64,
    /// How many subscriptions there have been.
    pub serial: u64,
    live: HashMap<ConsumerId, Subscription>,
    /// Each with the mark of the publisher that it leaves out.
    tree: PatternTree<(ConsumerId, Option<u64>)>,
    durables: HashMap<u64, Arc<Durable>>,
    durable_tree: PatternTree<u64>,
    /// Their subscribers and outboxes are in neither tree.
    pub routes: Routes,
}

#[derive(Debug)]
pub struct Subscription {
    pub pattern: Pattern,
    pub filter: Option<Arc<Filter>>,
    pub identity: Arc<Identity>,
    /// The topic that a pattern with no wildcard names, and keeps in existence.
    pub topic: Option<TopicId>,
    /// How many subscriptions there had been before it.
    pub serial: u64,
}

/// A durable or shared subscription.
#[derive(Debug)]
pub struct Durable {
    pub id: u64,
    pub filter: Option<Arc<Filter>>,
    pub is_transient: bool,
    want: Want,
    /// The peer, if it is a route's.
    route: Option<Box<str>>,
    /// The user to whose rights it is held.
    user: Option<Arc<str>>,
    rights: Rights,
}

impl Durable {
    /// One for a single topic keeps collecting, in case its rights come back.
    fn may_collect(&self, topic: &Profile, context: &Context) -> bool {
        let is_allowed = |user| allows(&context.config, user, self.rights, &topic.destination);
        !topic.is_guarded
            || self.want.pattern.is_literal()
            || self.user.as_deref().is_none_or(is_allowed)
    }
}

impl Subscription {
    pub fn may_see(&self, topic: &Profile, context: &Context) -> bool {
        self.identity.may(&[Right::Subscribe], &topic.destination, &context.config)
    }

    fn want(&self) -> Want {
        Want { pattern: self.pattern.clone(), is_durable: false, side: None }
    }

    fn excluded(&self) -> Option<u64> {
        self.filter.as_ref()?.excluded
    }
}

impl Subscriptions {
    pub fn get(&self, consumer: ConsumerId) -> Option<&Subscription> {
        self.live.get(&consumer)
    }

    pub fn insert(
        &mut self,
        consumer: ConsumerId,
        subscription: Subscription,
        context: &mut Context,
    ) {
        self.serial += 1;
        match subscription.identity.route().filter(|_| subscription.topic.is_none()) {
            Some(peer) => self.routes.change(peer, |route| route.subscriber = Some(consumer)),
            None => {
                self.tree.insert(&subscription.pattern, (consumer, subscription.excluded()));
                context.report_want(&subscription.want(), true);
            }
        }
        self.live.insert(consumer, subscription);
    }

    pub fn remove(&mut self, consumer: ConsumerId, context: &mut Context) -> Option<Subscription> {
        let subscription = self.live.remove(&consumer)?;
        match subscription.identity.route().filter(|_| subscription.topic.is_none()) {
            Some(peer) => {
                self.routes.change(peer, |route| _ = route.subscriber.take_if(|it| *it == consumer))
            }
            None => {
                self.tree.remove(&subscription.pattern, &(consumer, subscription.excluded()));
                context.report_want(&subscription.want(), false);
            }
        }
        Some(subscription)
    }

    pub fn has_durable(&self, id: u64) -> bool {
        self.durables.contains_key(&id)
    }

    /// Notes that a subscription collects as `definition` says, or with none, has gone.
    pub fn set_durable(&mut self, id: u64, definition: Option<&Definition>, context: &mut Context) {
        if let Some(previous) = self.durables.remove(&id) {
            self.file(&previous, false, context);
        }
        if let Some(Definition { name, pattern, selector, no_local, user, .. }) = definition {
            let filter = Filter::new(selector.clone(), no_local.then(|| mark_for(&name.client_id)));
            let (is_transient, route) =
                (name.is_transient, peer_of(&name.client_id).map(Box::from));
            let side = route.as_ref().and_then(|_| Side::of_interest(name, pattern));
            let want = Want { pattern: pattern.clone(), is_durable: !is_transient, side };
            let (user, rights) = (user.clone(), to_share(name));
            let durable = Arc::new(Durable { id, filter, is_transient, want, route, user, rights });
            self.file(&durable, true, context);
            self.durables.insert(id, durable);
        }
        self.generation += 1;
    }

    /// Puts a durable where topics will find it, or takes it from there.
    fn file(&mut self, durable: &Arc<Durable>, is_new: bool, context: &mut Context) {
        let Durable { id, want, route, .. } = &**durable;
        match route {
            Some(peer) if want.side.is_none() => {
                return self.routes.change(peer, |route| route.set_outbox(durable, is_new));
            }
            Some(peer) => self.routes.change(peer, |route| route.set_stored(*id, want, is_new)),
            None if is_new => self.durable_tree.insert(&want.pattern, *id),
            None => self.durable_tree.remove(&want.pattern, id),
        }
        context.report_common_want(want, is_new);
    }

    /// Visits each subscriber that may see `topic`, with the mark of the publisher that it leaves out.
    pub fn for_each_subscriber(
        &self,
        topic: &Profile,
        context: &Context,
        mut visit: impl FnMut(ConsumerId, Option<u64>),
    ) {
        self.tree.for_each_match(topic.destination.name(), |&(consumer, excluded)| {
            if !topic.is_guarded || self.live[&consumer].may_see(topic, context) {
                visit(consumer, excluded);
            }
        });
    }

    pub fn durables(&self, topic: &Profile, context: &Context) -> Vec<Arc<Durable>> {
        let (name, mut durables) = (topic.destination.name(), Vec::new());
        self.durable_tree.for_each_match(name, |id| durables.push(self.durables[id].clone()));
        durables.retain(|durable| durable.may_collect(topic, context));
        durables
    }
}
