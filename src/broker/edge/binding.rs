//! What a producer's alias is bound to: the links by which the messages sent under it go.

use std::sync::Arc;

use super::bus::Bus;
use crate::broker::mail::{Published, Role};
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{LinkId, Origin, ShardId, ShardSet};
use crate::config::Bridge;
use crate::destination::{Destination, is_monitor, is_system_queue};
use crate::message::envelope::Envelope;

#[derive(Debug)]
pub enum Binding {
    Direct(ShardId, LinkId),
    Denied(Denial),
    /// Shared with the messages that wait to go this way.
    Bridged(Arc<Fork>),
}

/// The links to a bridge's source and to its targets.
#[derive(Debug)]
pub struct Fork {
    pub source: (ShardId, LinkId),
    targets: Vec<(Branch, LinkId)>,
    /// Whether it is a route's, which may send a message again: a store must know its copies too.
    shares_receipts: bool,
}

/// The way to one of a bridge's targets.
#[derive(Debug, PartialEq)]
struct Branch {
    bridge: Bridge,
    owner: ShardId,
    role: Role,
}

/// The binding that the configuration gives a destination: its owner, and its bridges.
#[derive(Debug)]
pub struct Plan(Result<(ShardId, Vec<Branch>), Denial>);

impl Plan {
    pub fn new(destination: &Destination, publisher: &Identity, bus: &Bus) -> Self {
        let config = &bus.context.config;
        // The configuration has no bridge to a target that it does not allow.
        let branch = |bridge: Bridge| {
            let may_send = publisher.may_send_copy(&bridge.target, config);
            let role = if may_send { Role::Copies } else { Role::ForbiddenCopies };
            Some(Branch { owner: bus.locate(&bridge.target)?.0, bridge, role })
        };
        let bridges = config.catalog.bridges(destination).into_iter();
        let branches = bridges
            .filter(|_| !publisher.is_privileged || publisher.route().is_some())
            .filter_map(branch);
        Self(locate_for_sending(destination, publisher, bus).map(|it| (it, branches.collect())))
    }
}

impl Binding {
    /// If it `must_queue`, its messages keep their place behind those that wait to cross a bridge.
    pub fn open(
        Plan(plan): Plan,
        must_queue: bool,
        destination: Destination,
        origin: Origin,
        publisher: &Arc<Identity>,
        bus: &mut Bus,
    ) -> Self {
        let mut link = |owner, to, role| bus.link(owner, origin, to, publisher.clone(), role);
        let (owner, branches) = match plan {
            Ok(plan) => plan,
            Err(denial) => return Self::Denied(denial),
        };
        let source = link(owner, destination, Role::Originals);
        if branches.is_empty() && !must_queue {
            return Self::Direct(owner, source);
        }
        let links: Vec<_> =
            branches.iter().map(|it| link(it.owner, it.bridge.target.clone(), it.role)).collect();
        let targets = branches.into_iter().zip(links).collect();
        let shares_receipts = publisher.route().is_some() && origin.transaction != 0;
        Self::Bridged(Fork { source: (owner, source), targets, shares_receipts }.into())
    }

    pub fn follows(&self, Plan(plan): &Plan) -> bool {
        match (self, plan) {
            (Self::Denied(denial), Err(planned)) => denial == planned,
            (Self::Direct(owner, _), Ok((planned, branches))) => {
                owner == planned && branches.is_empty()
            }
            (Self::Bridged(fork), Ok((planned, branches))) => {
                fork.source.0 == *planned && fork.targets.iter().map(|(it, _)| it).eq(branches)
            }
            _ => false,
        }
    }

    pub fn close(self, bus: &mut Bus) {
        match self {
            Self::Direct(owner, link) => bus.unlink(owner, link),
            Self::Denied(_) => {}
            Self::Bridged(fork) => fork.release(bus),
        }
    }
}

impl Fork {
    /// The links to the targets that get a copy of `message`.
    pub fn copies(&self, message: &Envelope<'_>) -> impl Iterator<Item = (ShardId, LinkId)> {
        let taken = self.targets.iter().filter(|(branch, _)| branch.bridge.carries(message));
        taken.map(|(branch, link)| (branch.owner, *link))
    }

    /// Sends the original and its copies, each to stand or fall alone, and adds to `owners`.
    pub fn pass(
        &self,
        content: Content<'_>,
        mut receipt: Option<u64>,
        owners: &mut ShardSet,
        bus: &mut Bus,
    ) {
        let envelope = envelope_of(content.bytes());
        for (owner, link) in [self.source].into_iter().chain(self.copies(&envelope)) {
            owners.insert(owner);
            bus.publish(owner, Published { link, receipt, content });
            receipt = receipt.filter(|_| self.shares_receipts);
        }
    }

    /// Removes the links, if nothing else uses them.
    pub fn release(self: Arc<Self>, bus: &mut Bus) {
        let Some(Self { source, targets, .. }) = Arc::into_inner(self) else { return };
        for (owner, link) in
            targets.into_iter().map(|(branch, link)| (branch.owner, link)).chain([source])
        {
            bus.unlink(owner, link);
        }
    }
}

/// The owner of `destination`, if `publisher` may send to it.
pub fn locate_for_sending(
    destination: &Destination,
    publisher: &Identity,
    bus: &Bus,
) -> Result<ShardId, Denial> {
    if is_system_queue(destination.name()) || is_monitor(destination.name()) {
        return Err(Denial::SystemDestination);
    } else if !publisher.may_send(destination, &bus.context.config) {
        return Err(Denial::NotAuthorized);
    }
    bus.locate(destination).map(|(owner, _)| owner).ok_or(Denial::NoSuchDestination)
}
