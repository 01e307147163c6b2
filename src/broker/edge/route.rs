//! Where the messages go that a producer sends under one alias.

use std::sync::Arc;

use crate::broker::Denial;
use crate::broker::identity::Identity;
use crate::broker::ids::{LinkId, Origin, ShardId, ShardSet};
use crate::broker::mail::{Content, Published, envelope_of};
use crate::broker::switchboard::Switchboard;
use crate::config::Bridge;
use crate::destination::{Destination, is_monitor, is_system_queue};
use crate::message::envelope::Envelope;

#[derive(Debug)]
pub enum Route {
    Direct(ShardId, LinkId),
    Denied(Denial),
    /// Shared with the messages that wait to go this way.
    Bridged(Arc<Fork>),
}

/// The links to a bridge's source and to its targets.
#[derive(Debug)]
pub struct Fork {
    pub source: (ShardId, LinkId),
    targets: Vec<(Bridge, (ShardId, LinkId))>,
}

impl Route {
    pub fn open(
        destination: Destination,
        origin: Origin,
        publisher: &Arc<Identity>,
        board: &mut Switchboard,
    ) -> Self {
        let bridges = board.context.config.catalog.bridges(&destination);
        let mut link = |destination: Destination, is_bridge| {
            let owner = locate_for_sending(&destination, board)?;
            Ok((owner, board.link(owner, origin, destination, publisher.clone(), is_bridge)))
        };
        match link(destination, false) {
            Err(denial) => Self::Denied(denial),
            Ok((owner, link)) if bridges.is_empty() => Self::Direct(owner, link),
            Ok(source) => {
                // The configuration has no bridge to a target that it does not allow.
                let linked =
                    |bridge: Bridge| link(bridge.target.clone(), true).ok().map(|it| (bridge, it));
                let targets = bridges.into_iter().filter_map(linked).collect();
                Self::Bridged(Fork { source, targets }.into())
            }
        }
    }

    pub fn close(self, board: &mut Switchboard) {
        match self {
            Self::Direct(owner, link) => board.unlink(owner, link),
            Self::Denied(_) => {}
            Self::Bridged(fork) => fork.release(board),
        }
    }
}

impl Fork {
    /// The links to the targets that get a copy of `message`.
    pub fn copies(&self, message: &Envelope<'_>) -> impl Iterator<Item = (ShardId, LinkId)> {
        self.targets.iter().filter(|(bridge, _)| bridge.carries(message)).map(|&(_, link)| link)
    }

    /// Sends the original and its copies, each to stand or fall alone, and adds to `owners`.
    pub fn pass(
        &self,
        content: Content<'_>,
        mut receipt: Option<u64>,
        owners: &mut ShardSet,
        board: &mut Switchboard,
    ) {
        let envelope = envelope_of(content.bytes());
        for (owner, link) in [self.source].into_iter().chain(self.copies(&envelope)) {
            owners.insert(owner);
            board.publish(owner, Published { link, receipt: receipt.take(), content });
        }
    }

    /// Removes the links, if nothing else uses them.
    pub fn release(self: Arc<Self>, board: &mut Switchboard) {
        let Some(Self { source, targets }) = Arc::into_inner(self) else { return };
        for (owner, link) in targets.into_iter().map(|(_, link)| link).chain([source]) {
            board.unlink(owner, link);
        }
    }
}

/// The owner of `destination`, if clients may send to it.
pub fn locate_for_sending(
    destination: &Destination,
    board: &Switchboard,
) -> Result<ShardId, Denial> {
    if is_system_queue(destination.name()) || is_monitor(destination.name()) {
        return Err(Denial::SystemDestination);
    }
    board.locate(destination).map(|(owner, _)| owner).ok_or(Denial::NoSuchDestination)
}
