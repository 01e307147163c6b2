//! Durable subscriptions and connections.

use super::{Caller, Outcome, Reply, bad_command, not_found};
use crate::admin::language::DurableChoice;
use crate::broker::rows::{DurableRow, Purge};
use crate::config::{Change, DurableConfig};
use crate::random::random_u64;
use crate::store::{Definition, DurableName};
use crate::wire::{ErrorCode, MAX_DURABLE_NAME_BYTES, Refusal};

pub fn name_of(row: &DurableRow) -> DurableName {
    durable_name(&row.client_id, &row.name)
}

fn durable_name(client_id: &str, name: &str) -> DurableName {
    DurableName { client_id: client_id.into(), name: name.into(), is_transient: false }
}

impl Caller<'_> {
    pub async fn create_durable(&self, durable: DurableConfig) -> Outcome {
        let name = durable_name(&durable.client_id, &durable.name);
        if durable.name.is_empty()
            || durable.name.len().max(durable.client_id.len()) > MAX_DURABLE_NAME_BYTES
        {
            return Err(bad_command(
                "a durable's name has 1 to 255 bytes, and a client id up to 255",
            ));
        } else if durable.is_shared && durable.no_local {
            return Err(bad_command("a shared durable cannot be nolocal"));
        } else if durable.pattern.reaches_monitor_topics()
            || self.config.catalog.resolve_subscription(&durable.pattern).is_none()
        {
            return Err(not_found(format_args!("topic {} for a durable", durable.pattern)));
        } else if self.durable_names().await?.contains(&name) {
            let reason = format!("durable {name} exists already");
            return Err(Refusal::new(ErrorCode::ALREADY_EXISTS, reason));
        }
        let definition = Definition {
            id: random_u64(),
            name: name.clone(),
            pattern: durable.pattern.clone(),
            is_shared: durable.is_shared,
            selector: durable.selector.clone(),
            no_local: durable.no_local,
            user: None,
        };
        // A new durable is easier to take back than a rewritten file.
        self.hub.remote.create_durable(definition).await?;
        let outcome =
            self.change(Change::CreateDurable(durable), format!("Created durable {name}")).await;
        // If the file has it after all, another command has just made the same one.
        if outcome.as_ref().is_err_and(|refusal| refusal.code() != ErrorCode::ALREADY_EXISTS) {
            self.end_durable(name).await?;
        }
        outcome
    }

    pub async fn delete_durable(&self, choice: &DurableChoice) -> Outcome {
        let durable = self.choose(choice).await?;
        let mut reply = Reply::said(format_args!("Deleted durable {durable}"));
        let (name, client_id) = (durable.name.to_string(), durable.client_id.to_string());
        if self.config.durables.iter().any(|it| it.name == name && it.client_id == client_id) {
            reply = self.change(Change::DeleteDurable { name, client_id }, reply.message).await?;
        }
        self.end_durable(durable).await.map(|()| reply)
    }

    /// Its client may have ended it already.
    pub async fn end_durable(&self, name: DurableName) -> Result<(), Refusal> {
        match self.hub.remote.delete_durable(name).await {
            Err(refusal) if refusal.code() != ErrorCode::NO_SUCH_DURABLE => Err(refusal),
            _ => Ok(()),
        }
    }

    pub async fn purge_durable(&self, choice: &DurableChoice) -> Outcome {
        let purge = Purge::Durable(self.choose(choice).await?);
        Ok(Reply::counting("Purged", self.hub.remote.purge(purge).await?))
    }

    pub async fn delete_connection(&self, id: u64) -> Outcome {
        if !self.hub.remote.disconnect(id).await? {
            return Err(not_found(format_args!("connection {id}")));
        }
        Ok(Reply::said(format_args!("Closed connection {id}")))
    }

    /// Those that exist, and those that durables.conf would bring back.
    async fn durable_names(&self) -> Result<Vec<DurableName>, Refusal> {
        let rows = self.hub.remote.durables().await?;
        let mut names = Vec::from_iter(rows.iter().filter(|row| !row.is_transient).map(name_of));
        names.extend(self.config.durables.iter().map(|it| durable_name(&it.client_id, &it.name)));
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    async fn choose(&self, choice: &DurableChoice) -> Result<DurableName, Refusal> {
        let mut names = self.durable_names().await?;
        names.retain(|it| match &choice.client_id {
            Some(client_id) => *it.name == choice.name && *it.client_id == *client_id,
            None => *it.name == choice.name || it.to_string() == choice.name,
        });
        match &names[..] {
            [] => Err(not_found(format_args!("durable {choice}"))),
            [only] => Ok(only.clone()),
            _ => Err(bad_command(format_args!(
                "several durables are called {choice}; add clientid="
            ))),
        }
    }
}
