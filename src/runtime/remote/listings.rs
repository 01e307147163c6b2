//! What a broker has, gathered from its cores and its stores.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Remote;
use crate::broker::rows::{ConnectionRow, ConsumerRow, DestinationRow, DurableRow};
use crate::broker::{Storage, admin};
use crate::destination::{Destination, DestinationKind, Pattern, UNDELIVERED};
use crate::store::Holder;
use crate::wire::{Refusal, Statistic};

impl Remote {
    /// By name.
    pub async fn destinations(
        &self,
        kind: DestinationKind,
        pattern: Option<Pattern>,
    ) -> Result<Vec<DestinationRow>, Refusal> {
        let mut rows = self.walk(|| admin::destinations(kind, pattern.clone())).await?;
        rows.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let find = |rows: &[DestinationRow], name: &str| {
            rows.binary_search_by(|row| row.name.as_str().cmp(name))
        };
        if kind == DestinationKind::Queue {
            let undelivered = Holder::Queue(Destination::queue(UNDELIVERED)?);
            let (messages, bytes) = self.0.storage.run(move |it| it.unread(&undelivered)).await?;
            if let Ok(index) = find(&rows, UNDELIVERED) {
                rows[index].messages += messages;
                rows[index].bytes += bytes;
            }
            return Ok(rows);
        }
        // No core has a dynamic topic that only subscriptions' queues keep.
        let mut kept = BTreeMap::new();
        let is_wanted = |name: &str| {
            Destination::topic(name).is_ok() && pattern.as_ref().is_none_or(|it| it.matches(name))
        };
        for durable in self.durables().await?.into_iter().filter(|it| is_wanted(&it.topic)) {
            let row = match find(&rows, &durable.topic) {
                Ok(index) => &mut rows[index],
                Err(_) => {
                    let new = DestinationRow { name: durable.topic.clone(), ..Default::default() };
                    let row = kept.entry(durable.topic).or_insert(new);
                    row.durables += 1;
                    row
                }
            };
            row.messages += durable.messages;
            row.bytes += durable.bytes;
            row.unacknowledged += durable.unacknowledged;
        }
        rows.extend(kept.into_values());
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(rows)
    }

    /// By name, shared subscriptions that are not durable among them.
    pub async fn durables(&self) -> Result<Vec<DurableRow>, Refusal> {
        let mut rows = self.walk(admin::durables).await?;
        for rows in rows.chunks_mut(1024) {
            let holders: Vec<_> = rows.iter().map(|row| Holder::Durable(row.id)).collect();
            let count = move |storage: &mut Storage| {
                Vec::from_iter(holders.iter().map(|it| storage.unread(it)))
            };
            for (row, (messages, bytes)) in rows.iter_mut().zip(self.0.storage.run(count).await?) {
                (row.messages, row.bytes) = (row.messages + messages, row.bytes + bytes);
            }
        }
        rows.sort_unstable_by(|a, b| (&a.name, &a.client_id).cmp(&(&b.name, &b.client_id)));
        Ok(rows)
    }

    pub async fn consumers(&self) -> Result<Vec<ConsumerRow>, Refusal> {
        let mut rows = self.walk(admin::consumers).await?;
        let holdings: HashMap<_, _> = self.walk(admin::holdings).await?.into_iter().collect();
        rows.iter_mut()
            .for_each(|row| row.unacknowledged = holdings.get(&row.id).copied().unwrap_or(0));
        rows.sort_by(|a, b| {
            (&a.destination, a.connection_id).cmp(&(&b.destination, b.connection_id))
        });
        Ok(rows)
    }

    /// The oldest first.
    pub async fn connections(&self) -> Result<Vec<ConnectionRow>, Refusal> {
        let mut rows = self.walk(admin::connections).await?;
        rows.sort_by_key(|row| row.connected_ms);
        Ok(rows)
    }

    /// Summed over the cores and the stores, by name and labels.
    pub async fn statistics(&self) -> Result<Vec<Statistic>, Refusal> {
        let mut rows = self.0.storage.run(|storage| storage.statistics()).await?;
        for core in self.cores() {
            rows.extend(self.on(core, |shard| shard.statistics()).await?);
        }
        let mut sums = BTreeMap::new();
        for row in rows {
            let value = row.value;
            *sums.entry(Statistic { value: 0, ..row }).or_default() += value;
        }
        Ok(sums.into_iter().map(|(row, value)| Statistic { value, ..row }).collect())
    }
}
