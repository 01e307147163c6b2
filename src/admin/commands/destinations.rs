//! Deleting and purging queues and topics.

use std::collections::BTreeSet;

use super::clients::name_of;
use super::{Caller, Outcome, Reply, counted, not_found};
use crate::admin::hub::Doomed;
use crate::broker::rows::{DestinationRow, Purge};
use crate::config::Change;
use crate::destination::{Destination, DestinationKind, Pattern, is_system};
use crate::wire::{ErrorCode, Refusal};

/// `>`, which leaves out the system's names.
pub fn every_name() -> Pattern {
    Pattern::new(">").expect("the pattern is valid")
}

impl Caller<'_> {
    /// The row of a destination that exists now.
    pub async fn find(
        &self,
        kind: DestinationKind,
        name: &Pattern,
    ) -> Result<Option<DestinationRow>, Refusal> {
        if !name.is_literal() {
            return Ok(None);
        }
        Ok(self.hub.remote.destinations(kind, Some(name.clone())).await?.pop())
    }

    pub async fn delete(&self, kind: DestinationKind, name: Pattern) -> Outcome {
        if !self.config.catalog.has_entry(kind, &name) {
            if is_system(name.as_str()) {
                let reason = format!("{kind} {name} is the broker's or a connection's; purge it");
                return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
            } else if self.find(kind, &name).await?.is_none() {
                return Err(not_found(format_args!("{kind} {name}")));
            }
        }
        // The destinations under a wildcard entry may have entries of their own.
        let emptied = name.is_literal().then(|| name.clone());
        let reply = self.remove(kind, BTreeSet::from([name.to_string()]), emptied).await?;
        Ok(Reply { message: format!("Deleted {kind} {name}"), ..reply })
    }

    pub async fn delete_all(&self, kind: DestinationKind, pattern: Option<Pattern>) -> Outcome {
        let pattern = pattern.unwrap_or_else(every_name);
        if is_system(pattern.as_str()) {
            let reason = format!("those {kind}s are the broker's or a connection's; purge them");
            return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
        }
        let rows = self.hub.remote.destinations(kind, Some(pattern.clone())).await?;
        let entries = self.config.catalog.patterns(kind);
        let entries = entries.filter(|entry| entry.is_literal() && pattern.overlaps(entry));
        let names: BTreeSet<_> =
            rows.into_iter().map(|row| row.name).chain(entries.map(Pattern::to_string)).collect();
        let message = format!("Deleted {}", counted(names.len() as u64, kind));
        Ok(Reply { message, ..self.remove(kind, names, Some(pattern)).await? })
    }

    /// Removes the entries of `names` and the durables on just these, and purges `emptied`.
    async fn remove(
        &self,
        kind: DestinationKind,
        names: BTreeSet<String>,
        emptied: Option<Pattern>,
    ) -> Outcome {
        let has_durables = kind == DestinationKind::Topic && emptied.is_some();
        let is_doomed = |topic: &str| has_durables && names.contains(topic);
        let durables = self.config.durables.iter().filter(|it| is_doomed(it.pattern.as_str()));
        let durables = durables.map(|it| Change::DeleteDurable {
            name: it.name.clone(),
            client_id: it.client_id.clone(),
        });
        let entries = names.iter().filter_map(|name| Pattern::new(name).ok());
        let entries = entries.filter(|name| self.config.catalog.has_entry(kind, name));
        let changes: Vec<_> =
            durables.chain(entries.map(|name| Change::DeleteDestination { kind, name })).collect();
        let Some(pattern) = emptied else {
            return Ok(Reply::default().noting(self.hub.change(changes).await?));
        };
        let destinations = names.iter().filter_map(|name| Destination::new(kind, name).ok());
        let doomed =
            Doomed { destinations: destinations.collect(), purge: purge_of(kind, pattern) };
        let (notices, purged) = self.hub.change_and_empty(changes, Some(doomed)).await?;
        let reply = Reply::counting("Purged", purged);
        if has_durables {
            for row in self.hub.remote.durables().await? {
                if !row.is_transient && is_doomed(&row.topic) {
                    self.end_durable(name_of(&row)).await?;
                }
            }
        }
        Ok(reply.noting(notices))
    }

    pub async fn purge(&self, kind: DestinationKind, name: Pattern) -> Outcome {
        let may_exist = |it: Destination| self.config.catalog.resolve(&it).is_some();
        if Destination::new(kind, name.as_str()).is_ok_and(|it| !may_exist(it))
            && self.find(kind, &name).await?.is_none()
        {
            return Err(not_found(format_args!("{kind} {name}")));
        }
        self.purge_all(kind, Some(name)).await
    }

    pub async fn purge_all(&self, kind: DestinationKind, pattern: Option<Pattern>) -> Outcome {
        let purge = purge_of(kind, pattern.unwrap_or_else(every_name));
        Ok(Reply::counting("Purged", self.hub.remote.purge(purge).await?))
    }
}

fn purge_of(kind: DestinationKind, pattern: Pattern) -> Purge {
    match kind {
        DestinationKind::Queue => Purge::Queues(pattern),
        DestinationKind::Topic => Purge::Topics(pattern),
    }
}
