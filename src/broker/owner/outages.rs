//! A broker that is cut off from its database may have been replaced, and a message that is new to it
//! may be stored at its partner. So a session's message is neither refused nor confirmed: its
//! connection is closed, and the client sends it again to whichever broker takes it.

use crate::broker::buffers::recent::Recent;
use crate::broker::context::Context;
use crate::broker::mail::ToEdge;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{ClientKey, ShardId};

/// A client matters here only until its edge has closed it.
const MAX_DISMISSED: usize = 65_536;

/// The clients whose frames must not be settled, since that would confirm them.
#[derive(Debug, Default)]
pub struct Dismissed(Recent<(ShardId, ClientKey), MAX_DISMISSED>);

impl Dismissed {
    pub fn dismiss(&mut self, edge: ShardId, client: ClientKey, context: &mut Context) {
        if self.0.insert((edge, client)) {
            context.postbox.post(edge, ToEdge::Expel { client, denial: Denial::DatabaseSilent });
        }
    }

    pub fn contains(&self, edge: ShardId, client: ClientKey) -> bool {
        self.0.contains((edge, client))
    }
}

/// Whether a sender is to be dismissed, and not told of `denial`.
pub fn must_leave(has_session: bool, denial: Denial, context: &Context) -> bool {
    has_session && denial == Denial::DatabaseDown && context.config.failover.partner.is_some()
}
