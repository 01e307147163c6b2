//! Deletes a route, which may be one that only its peer defines.

use super::clients::name_of;
use super::{Caller, Outcome, Reply};
use crate::broker::routes::client_id;
use crate::config::{Change, DefinitionKind};
use crate::peers::PeerKind;
use crate::session::Tiding;
use crate::wire::{ErrorCode, Refusal};

impl Caller<'_> {
    pub async fn delete_route(&self, name: String) -> Outcome {
        let done = format!("Deleted route {name}");
        let change = Change::DeleteDefinition { kind: DefinitionKind::Route, name: name.clone() };
        let missing = match self.change(change, done.clone()).await {
            Err(refusal) if refusal.code() == ErrorCode::NOT_FOUND => refusal,
            // The routing thread follows the file.
            outcome => return outcome,
        };
        let (mut kept, client_id) = (self.hub.remote.durables().await?, client_id(&name));
        kept.retain(|row| row.client_id == client_id);
        let mut peers = self.hub.peers.rows().into_iter();
        match peers.find(|peer| peer.kind == PeerKind::Route && peer.name == name) {
            None if kept.is_empty() => return Err(missing),
            Some(peer) if peer.condition.is_up => {
                let reason =
                    format!("{name:?} defines this route and is connected; delete it there");
                return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
            }
            _ => {}
        }
        // The patterns go before the subscription that has the messages.
        kept.sort_by_key(|row| row.name == client_id);
        for row in &kept {
            self.end_durable(name_of(row)).await?;
        }
        // With `routing` off there is no thread to tell.
        let _ = self.hub.tidings.send((0, Tiding::Departure(name)));
        Ok(Reply::said(done))
    }
}
