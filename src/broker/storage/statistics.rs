//! What the storage station and its stores have counted.

use super::Storage;
use crate::broker::model::reason::Reason;
use crate::destination::UNDELIVERED;
use crate::store::Holder;
use crate::wire::Statistic;

/// How many queues and durable subscriptions of a store the statistics name.
const MAX_LISTED: usize = 1000;

impl Storage {
    pub fn statistics(&self) -> Vec<Statistic> {
        let totals = [
            ("messages_duplicate", self.duplicates),
            ("messages_swapped", self.swapped),
            ("messages_not_preserved", self.not_preserved),
            ("durables", self.definitions.durables() as u64),
        ];
        let mut rows = Vec::from(totals.map(|(name, value)| Statistic::new(name, &[], value)));
        rows.push(Reason::Deleted.statistic(self.context.deleted));
        rows.extend(self.peers.statistics());
        for journal in &self.context.stores {
            let labels = [("store", journal.settings().name.as_str())];
            rows.extend(journal.gauges().map(|(name, value)| Statistic::new(name, &labels, value)));
            for (holder, messages, bytes) in
                journal.lanes().filter(|&(_, messages, _)| messages > 0).take(MAX_LISTED)
            {
                let (kind, name) = match holder {
                    // Its owner counts them, so that none is missed on its way there.
                    Holder::Queue(queue)
                        if queue.name() != UNDELIVERED
                            && self.config.catalog.resolve(queue).is_some() =>
                    {
                        continue;
                    }
                    Holder::Queue(queue) => ("queue", queue.name().to_owned()),
                    Holder::Durable(id) => match self.definitions.name(*id) {
                        Some(name) => (name.kind(), name.to_string()),
                        None => continue,
                    },
                    Holder::Definitions => continue,
                };
                let row = |(what, value)| {
                    Statistic::new(format!("{kind}_{what}"), &[(kind, &name)], value)
                };
                rows.extend([("messages", messages), ("bytes", bytes)].map(row));
            }
        }
        rows
    }
}
