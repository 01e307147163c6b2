//! All of a broker's routes: which are connected, who lies behind each, and what has changed since
//! each link last looked.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::sync::Notify;
use tokio::task::spawn_local;

use super::borrowing::Borrowing;
use super::census::Census;
use super::frames::{MAX_SERVERS, Reach, too_many_servers};
use super::kept::Seen;
use super::line::Line;
use super::stand_ins::Claims;
use super::{dialing, greeting, not_permitted};
use crate::admin::{Hub, Tidings};
use crate::broker::routes::{News, Side, Want};
use crate::config::{MAX_ROUTES, Zone};
use crate::destination::{DestinationKind, Pattern};
use crate::peers::{Peer, PeerKind};
use crate::random::random_u64;
use crate::session::{Duct, Tiding};
use crate::wire::Refusal;
use crate::wire::refusals::over_limit;

#[derive(Debug)]
pub struct Router {
    pub hub: Arc<Hub>,
    pub name: String,
    pub instance: u64,
    pub census: RefCell<Census>,
    pub stand_ins: Claims,
    routes: RefCell<BTreeMap<Arc<str>, Rc<Route>>>,
    /// By the queues' owner, to which there may be no route yet.
    borrowings: RefCell<HashMap<Arc<str>, Borrowing>>,
}

#[derive(Debug)]
pub struct Route {
    pub name: Arc<str>,
    pub peer: Arc<Peer>,
    pub attachment: RefCell<Option<Attachment>>,
    pub seen: RefCell<Seen>,
    /// Whether it has a task that follows its section of routes.conf.
    pub is_tended: Cell<bool>,
    /// Wakes that task.
    pub bell: Notify,
}

/// A route's connection.
#[derive(Debug)]
pub struct Attachment {
    pub instance: u64,
    pub is_dialed: bool,
    pub zone: Zone,
    pub side: Side,
    pub reach: Reach,
    pub duct: Arc<Duct>,
    pub changes: Changes,
    /// Why it is to end.
    pub dismissal: Option<Refusal>,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub patterns: HashSet<Pattern>,
    pub is_reconfigured: bool,
    pub has_new_reach: bool,
}

pub async fn serve(hub: Arc<Hub>, mut tidings: Tidings) {
    let (census, stand_ins, routes, borrowings) = Default::default();
    let (name, instance) = (hub.config().server_name.clone(), random_u64());
    let router = Rc::new(Router { hub, name, instance, census, stand_ins, routes, borrowings });
    // A peer that heard of only some durable subscriptions would stop keeping for the others.
    if router.hub.remote.settle().await.is_ok() {
        router.hub.remote.tell(0, |sessions| sessions.shard().end_census());
    }
    let mut early = Some(Vec::new());
    while let Some((core, tiding)) = tidings.recv().await {
        let accept = |(line, user)| drop(spawn_local(greeting::accept(router.clone(), line, user)));
        match tiding {
            Tiding::Arrival { end, user } => {
                let arrival = (Line::new(router.hub.remote.clone(), core, end), user);
                match &mut early {
                    Some(early) => early.push(arrival),
                    None => accept(arrival),
                }
            }
            Tiding::Departure(peer) => {
                // Whoever else holds it has connected, or defined it, since.
                let mut routes = router.routes.borrow_mut();
                routes.retain(|name, route| **name != peer || Rc::strong_count(route) > 1);
            }
            Tiding::News(news) => {
                for news in news {
                    if matches!(news, News::EndOfCensus) {
                        spawn_local(router.clone().follow_config());
                        early.take().into_iter().flatten().for_each(accept);
                    }
                    router.hear(news);
                }
            }
        }
    }
}

impl Route {
    /// Changes the attachment, if there is one, and wakes its link.
    pub fn stir(&self, change: impl FnOnce(&mut Attachment)) -> bool {
        let mut attachment = self.attachment.borrow_mut();
        let Some(attachment) = attachment.as_mut() else { return false };
        change(attachment);
        attachment.duct.bell.notify_one();
        true
    }

    pub fn is_attached(&self) -> bool {
        self.attachment.borrow().is_some()
    }

    pub fn take_changes(&self) -> Result<Changes, Refusal> {
        let mut attachment = self.attachment.borrow_mut();
        let Some(Attachment { dismissal, changes, .. }) = attachment.as_mut() else {
            return Ok(Changes::default());
        };
        dismissal.clone().map_or_else(|| Ok(std::mem::take(changes)), Err)
    }
}

impl Router {
    /// The route to `name`. A new one may take the place of an idle one that is in no file.
    pub fn route(&self, name: &str) -> Result<Rc<Route>, Refusal> {
        let mut routes = self.routes.borrow_mut();
        if let Some(route) = routes.get(name) {
            return Ok(route.clone());
        } else if routes.len() >= 2 * MAX_ROUTES {
            routes.retain(|_, route| Rc::strong_count(route) > 1);
        }
        if routes.len() >= 2 * MAX_ROUTES {
            return Err(over_limit(format_args!("the broker has {} routes", routes.len())));
        }
        let (attachment, seen, is_tended, bell) = Default::default();
        let peer = self.hub.peers.add(PeerKind::Route, name, "");
        let route = Rc::new(Route { name: name.into(), peer, attachment, seen, is_tended, bell });
        routes.insert(name.into(), route.clone());
        Ok(route)
    }

    pub fn remove(&self, route: &Route) {
        self.routes.borrow_mut().remove(&route.name);
    }

    pub fn stir_all(&self, change: impl Fn(&mut Attachment)) {
        self.routes.borrow().values().for_each(|route| _ = route.stir(&change));
    }

    /// Whether another route, connected or only defined, has a zone of this name and the other type.
    pub fn has_rival_of(&self, zone: &Zone) -> bool {
        let is_rival = |other: &Zone| other.name == zone.name && other != zone;
        let is_in_one = |route: &Rc<Route>| {
            route.attachment.borrow().as_ref().is_some_and(|it| is_rival(&it.zone))
        };
        self.routes.borrow().values().any(is_in_one)
            || self.hub.config().route_sections.iter().any(|it| is_rival(&it.zone))
    }

    /// Whose messages this broker passes to a peer on `side`.
    pub fn reach_for(&self, side: &Side) -> Reach {
        let config = self.hub.config();
        let mut reach = Reach::default();
        for route in self.routes.borrow().values() {
            if let Some(other) = route.attachment.borrow().as_ref().filter(|it| it.side != *side) {
                reach.servers.extend(other.reach.servers.clone());
                reach.secrets.extend(other.reach.secrets.clone());
            }
        }
        reach.servers.insert(self.name.clone(), self.instance);
        if config.authorization {
            reach.secrets.extend(config.catalog.confidential_topics().map(str::to_owned));
        }
        reach
    }

    /// Fails if some server would be on both sides of a route.
    pub fn check_reach(&self, peer: &str, side: &Side, theirs: &Reach) -> Result<(), Refusal> {
        let ours = self.reach_for(side);
        let twice = |(name, instance)| Some((name, ours.servers.get(name)? == instance));
        let twice = Vec::from_iter(theirs.servers.iter().filter_map(twice));
        if let Some((name, _)) = twice.iter().find(|(_, is_same)| !is_same) {
            Err(greeting::duplicate_name(name))
        } else if !twice.is_empty() {
            let mut ends = [self.name.as_str(), peer];
            ends.sort_unstable();
            Err(not_permitted(format_args!(
                "a route between {:?} and {:?} closes a cycle; remove one of the cycle's routes, \
                 or put them all in one 1hop zone",
                ends[0], ends[1]
            )))
        } else if ours.servers.len() + theirs.servers.len() > MAX_SERVERS {
            Err(too_many_servers())
        } else {
            Ok(())
        }
    }

    pub fn set_reach(&self, route: &Route, reach: Reach) -> Result<(), Refusal> {
        let Some(side) = route.attachment.borrow().as_ref().map(|it| it.side.clone()) else {
            return Ok(());
        };
        self.check_reach(&route.name, &side, &reach)?;
        route.stir(|attachment| attachment.reach = reach);
        self.stir_all(|attachment| attachment.changes.has_new_reach = true);
        Ok(())
    }

    pub fn borrow<T>(&self, owner: &Arc<str>, act: impl FnOnce(&mut Borrowing) -> T) -> T {
        act(self.borrowings.borrow_mut().entry(owner.clone()).or_default())
    }

    /// Gives the cores what has come for their consumers.
    pub fn relay(&self, borrowing: &mut Borrowing) {
        let mut by_core = BTreeMap::<_, Vec<_>>::new();
        for (consumer, relayed) in borrowing.to_cores.drain(..) {
            by_core.entry(consumer.home.index()).or_default().push((consumer, relayed));
        }
        for (core, relayed) in by_core {
            self.hub.remote.tell(core, move |sessions| sessions.shard().relay(relayed));
        }
    }

    /// Publishes `$sys.monitor.route.ACTION`.
    pub fn announce(&self, action: &'static str, peer: &str, why: Option<&Refusal>) {
        let (peer, why) = (peer.to_owned(), why.cloned());
        self.hub.remote.tell(0, move |it| it.shard().announce_route(action, &peer, why.as_ref()));
    }

    fn hear(&self, news: News) {
        match news {
            News::Want(want, is_new) => {
                if self.census.borrow_mut().count(&want, is_new) {
                    self.stir_all(|it| _ = it.changes.patterns.insert(want.pattern.clone()));
                }
            }
            News::Borrow(consumer, loan) => {
                self.revise_loans(&loan.owner.clone(), |it| it.add(consumer, *loan))
            }
            News::Act(consumer, owner, act) => {
                self.revise_loans(&owner, |it| it.act(consumer, act))
            }
            News::EndOfCensus => {}
        }
    }

    fn revise_loans(&self, owner: &Arc<str>, change: impl FnOnce(&mut Borrowing)) {
        self.borrow(owner, |borrowing| {
            change(borrowing);
            match self.routes.borrow().get(owner) {
                Some(route) if borrowing.is_connected() => _ = route.stir(|_| ()),
                _ => self.relay(borrowing),
            }
        });
    }

    async fn follow_config(self: Rc<Self>) {
        let (mut configs, mut bridged) = (self.hub.watch_config(), Vec::new());
        loop {
            let config = configs.borrow_and_update().clone();
            // A bridge wants its source's messages as a durable subscription would.
            let bridges = config.catalog.all_bridges();
            let sources = bridges.filter(|it| it.source_kind == DestinationKind::Topic);
            let want =
                |pattern: &Pattern| Want { pattern: pattern.clone(), is_durable: true, side: None };
            let before =
                std::mem::replace(&mut bridged, sources.map(|it| want(it.source)).collect());
            bridged.iter().for_each(|want| self.hear(News::Want(want.clone(), true)));
            before.into_iter().for_each(|want| self.hear(News::Want(want, false)));
            for section in config.route_sections.iter() {
                match self.route(&section.name) {
                    Ok(route) if route.is_tended.replace(true) => {}
                    Ok(route) => drop(spawn_local(dialing::tend(self.clone(), route))),
                    Err(refusal) => tracing::error!("route {:?}: {refusal}", section.name),
                }
            }
            self.routes.borrow().values().for_each(|route| route.bell.notify_one());
            // A link subscribes by the new configuration, which the cores must have first.
            self.hub.await_change().await;
            self.stir_all(|attachment| attachment.changes.is_reconfigured = true);
            let owners = Vec::from_iter(self.borrowings.borrow().keys().cloned());
            let catalog = &self.hub.config().catalog;
            for owner in owners {
                let is_routed = |queue: &_| catalog.owner_of(queue) == Some(&owner);
                self.revise_loans(&owner, |borrowing| borrowing.retain(is_routed));
            }
            if configs.changed().await.is_err() {
                return;
            }
        }
    }
}
