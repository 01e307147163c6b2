//! The subscriptions that could match this shard's topics.

use std::sync::Arc;

use foldhash::HashMap;

use super::routes::Routes;
use crate::broker::context::Context;
use crate::broker::identity::{Identity, mark_for};
use crate::broker::ids::{ConsumerId, TopicId};
use crate::broker::rights::{Rights, allows, to_share};
use crate::broker::routes::{Side, Want, peer_of};
use crate::broker::subject::Subject;
use crate::broker::traits::Filter;
use crate::config::Right;
use crate::destination::{Pattern, PatternTree};
use crate::store::Definition;

#[derive(Debug, Default)]
pub struct Audience {
    /// Grows with each change that could concern any topic, and so outdates every topic's match.
    pub generation: u64,
    /// How many subscriptions there have been.
    pub serial: u64,
    subscriptions: HashMap<ConsumerId, Subscription>,
    /// Each with the mark of the publisher that it leaves out.
    tree: PatternTree<(ConsumerId, Option<u64>)>,
    collectors: HashMap<u64, Arc<Collector>>,
    collector_tree: PatternTree<u64>,
    /// Their subscribers and collectors are in neither tree.
    pub routes: Routes,
}

#[derive(Debug)]
pub struct Subscription {
    pub pattern: Pattern,
    pub filter: Option<Arc<Filter>>,
    pub identity: Arc<Identity>,
    /// The topic that a pattern with no wildcard names, and keeps in existence.
    pub topic: Option<TopicId>,
    /// The audience's serial before it came.
    pub serial: u64,
}

/// A durable or shared subscription.
#[derive(Debug)]
pub struct Collector {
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

impl Collector {
    /// One for a single topic keeps collecting, in case its rights come back.
    fn may_collect(&self, topic: &Subject, context: &Context) -> bool {
        let is_allowed = |user| allows(&context.config, user, self.rights, &topic.destination);
        !topic.is_guarded
            || self.want.pattern.is_literal()
            || self.user.as_deref().is_none_or(is_allowed)
    }
}

impl Subscription {
    pub fn may_see(&self, topic: &Subject, context: &Context) -> bool {
        self.identity.may(&[Right::Subscribe], &topic.destination, &context.config)
    }

    fn want(&self) -> Want {
        Want { pattern: self.pattern.clone(), is_durable: false, side: None }
    }

    fn excluded(&self) -> Option<u64> {
        self.filter.as_ref()?.excluded
    }
}

impl Audience {
    pub fn get(&self, consumer: ConsumerId) -> Option<&Subscription> {
        self.subscriptions.get(&consumer)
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
        self.subscriptions.insert(consumer, subscription);
    }

    pub fn remove(&mut self, consumer: ConsumerId, context: &mut Context) -> Option<Subscription> {
        let subscription = self.subscriptions.remove(&consumer)?;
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

    pub fn has_collector(&self, id: u64) -> bool {
        self.collectors.contains_key(&id)
    }

    /// Notes that a subscription collects as `definition` says, or with none, has gone.
    pub fn set_collector(
        &mut self,
        id: u64,
        definition: Option<&Definition>,
        context: &mut Context,
    ) {
        if let Some(previous) = self.collectors.remove(&id) {
            self.file(&previous, false, context);
        }
        if let Some(Definition { name, pattern, selector, no_local, user, .. }) = definition {
            let filter = Filter::new(selector.clone(), no_local.then(|| mark_for(&name.client_id)));
            let (is_transient, route) =
                (name.is_transient, peer_of(&name.client_id).map(Box::from));
            let side = route.as_ref().and_then(|_| Side::of_interest(name, pattern));
            let want = Want { pattern: pattern.clone(), is_durable: !is_transient, side };
            let (user, rights) = (user.clone(), to_share(name));
            let collector =
                Arc::new(Collector { id, filter, is_transient, want, route, user, rights });
            self.file(&collector, true, context);
            self.collectors.insert(id, collector);
        }
        self.generation += 1;
    }

    /// Puts a collector where topics will find it, or takes it from there.
    fn file(&mut self, collector: &Arc<Collector>, is_new: bool, context: &mut Context) {
        let Collector { id, want, route, .. } = &**collector;
        match route {
            Some(peer) if want.side.is_none() => {
                return self.routes.change(peer, |route| route.set_outbox(collector, is_new));
            }
            Some(peer) => self.routes.change(peer, |route| route.set_stored(*id, want, is_new)),
            None if is_new => self.collector_tree.insert(&want.pattern, *id),
            None => self.collector_tree.remove(&want.pattern, id),
        }
        context.report_common_want(want, is_new);
    }

    /// Visits each subscriber that may see `topic`, with the mark of the publisher that it leaves out.
    pub fn for_each_subscriber(
        &self,
        topic: &Subject,
        context: &Context,
        mut visit: impl FnMut(ConsumerId, Option<u64>),
    ) {
        self.tree.for_each_match(topic.destination.name(), |&(consumer, excluded)| {
            if !topic.is_guarded || self.subscriptions[&consumer].may_see(topic, context) {
                visit(consumer, excluded);
            }
        });
    }

    pub fn collectors(&self, topic: &Subject, context: &Context) -> Vec<Arc<Collector>> {
        let (name, mut collectors) = (topic.destination.name(), Vec::new());
        self.collector_tree.for_each_match(name, |id| collectors.push(self.collectors[id].clone()));
        collectors.retain(|collector| collector.may_collect(topic, context));
        collectors
    }
}
