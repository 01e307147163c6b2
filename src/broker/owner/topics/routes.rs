//! What each route wants of this shard's topics, and which of a topic's messages then cross it.
//! PERSISTENT ones go to the route's outbox and the others to its subscriber, each once, however many
//! of its patterns match.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::subscriptions::Durable;
use crate::broker::context::Context;
use crate::broker::mail::routes::{Side, Want};
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::identity::{client_id, mark_for};
use crate::broker::model::ids::ConsumerId;
use crate::broker::model::profile::Profile;
use crate::broker::model::rights::allows;
use crate::config::Right;
use crate::destination::{Pattern, PatternTree};
use crate::message::DeliveryMode;
use crate::selector::Selector;
use crate::wire::Statistic;

/// The subscribers that a message passes by.
pub type Bypassed = SmallVec<[ConsumerId; 2]>;

/// By peer.
#[derive(Debug, Default)]
pub struct Routes(HashMap<Box<str>, Route>);

#[derive(Debug, Default)]
pub struct Route {
    /// That of its connection as a publisher.
    mark: u64,
    /// The side that it is connected on, and the one that its stored patterns name.
    side: Option<Side>,
    stored_side: Option<Side>,
    pub subscriber: Option<ConsumerId>,
    outbox: Option<Arc<Durable>>,
    /// What it wants while it is connected.
    patterns: HashSet<Pattern>,
    /// Those, and with their subscriptions' ids, the stored ones.
    tree: PatternTree<Option<u64>>,
}

/// One topic's way over one route.
#[derive(Debug)]
pub struct Crossing {
    pub subscriber: Option<ConsumerId>,
    pub outbox: Option<Arc<Durable>>,
    /// The marks of the routes on the same side, this one among them.
    barred: SmallVec<[u64; 2]>,
    /// If there are any, a message must match one.
    selectors: Vec<Selector>,
}

impl Routes {
    /// Lets `change` alter the route to `peer`, which exists for as long as it has anything.
    pub fn change(&mut self, peer: &str, change: impl FnOnce(&mut Route)) {
        let route = self.0.entry(peer.into()).or_default();
        route.mark = mark_for(&client_id(peer));
        change(route);
        let is_used = route.side.is_some() || route.subscriber.is_some() || route.outbox.is_some();
        if !is_used && route.tree.is_empty() {
            self.0.remove(peer);
        }
    }

    pub fn crossings(&self, topic: &Profile, context: &Context) -> Box<[Crossing]> {
        let (config, destination) = (&context.config, &topic.destination);
        let cross = |(peer, route): (&str, &Route)| {
            let mut is_wanted = false;
            route.tree.for_each_match(destination.name(), |_| is_wanted = true);
            let may_see = || {
                !topic.is_guarded
                    || config.access.is_admin(peer)
                    || allows(config, peer, &[Right::Subscribe], destination)
            };
            let neighbours = self.0.values().filter(|other| other.side() == route.side());
            (is_wanted && may_see()).then(|| Crossing {
                subscriber: route.subscriber,
                outbox: route.outbox.clone(),
                barred: neighbours.map(|other| other.mark).collect(),
                selectors: config
                    .route(peer)
                    .map(|it| it.outgoing.of(destination.name()))
                    .unwrap_or_default(),
            })
        };
        let routes = self.0.iter().filter(|_| topic.is_global);
        routes.filter_map(|(peer, route)| cross((peer, route))).collect()
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        for (peer, route) in &self.0 {
            let count = route.patterns.len() as u64;
            rows.push(Statistic::new("route_patterns", &[("peer", peer)], count));
        }
    }
}

impl Route {
    fn side(&self) -> Option<&Side> {
        self.side.as_ref().or(self.stored_side.as_ref())
    }

    pub fn set_side(&mut self, side: Option<Side>, context: &mut Context) {
        for pattern in self.patterns.clone() {
            self.set_wanted(&pattern, false, context);
        }
        self.side = side;
    }

    pub fn set_wanted(&mut self, pattern: &Pattern, is_wanted: bool, context: &mut Context) {
        if is_wanted && self.patterns.insert(pattern.clone()) {
            self.tree.insert(pattern, None);
        } else if !is_wanted && self.patterns.remove(pattern) {
            self.tree.remove(pattern, &None);
        } else {
            return;
        }
        let want = Want { pattern: pattern.clone(), is_durable: false, side: self.side.clone() };
        context.report_common_want(&want, is_wanted);
    }

    pub fn set_outbox(&mut self, outbox: &Arc<Durable>, is_new: bool) {
        self.outbox.take_if(|it| it.id == outbox.id);
        if is_new {
            self.outbox = Some(outbox.clone());
        }
    }

    pub fn set_stored(&mut self, id: u64, want: &Want, is_stored: bool) {
        if is_stored {
            self.stored_side.clone_from(&want.side);
            self.tree.insert(&want.pattern, Some(id));
        } else {
            self.tree.remove(&want.pattern, &Some(id));
        }
    }
}

impl Crossing {
    /// Whether it has no selector.
    pub fn is_open(&self) -> bool {
        self.selectors.is_empty()
    }

    #[inline]
    fn carries(&self, content: Content<'_>, publisher_mark: u64) -> bool {
        let selects = |selector: &Selector| selector.matches(&envelope_of(content.bytes()), 1);
        !self.barred.contains(&publisher_mark)
            && (self.selectors.is_empty() || self.selectors.iter().any(selects))
    }

    /// Whether `durable` is this route's outbox, and the message is not for that.
    pub fn withholds(&self, durable: u64, content: Content<'_>, publisher_mark: u64) -> bool {
        self.outbox.as_ref().is_some_and(|outbox| outbox.id == durable)
            && !(content.mode() == DeliveryMode::Persistent
                && self.carries(content, publisher_mark))
    }
}

#[inline]
pub fn bypassed(crossings: &[Crossing], content: Content<'_>, publisher_mark: u64) -> Bypassed {
    let mut bypassed = Bypassed::new();
    for crossing in crossings {
        if content.mode() == DeliveryMode::Persistent || !crossing.carries(content, publisher_mark)
        {
            bypassed.extend(crossing.subscriber);
        }
    }
    bypassed
}
