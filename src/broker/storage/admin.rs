//! The storage station's part in what administrators do.

use std::sync::Arc;

use super::Storage;
use crate::broker::mail::storage::FromStorage;
use crate::broker::model::ids::ShardId;
use crate::config::Config;
use crate::store::Holder;

impl Storage {
    pub fn reconfigure(&mut self, config: Arc<Config>) {
        let mut orphans = std::mem::take(&mut self.orphans);
        orphans.sort_by(|a, b| a.name().cmp(b.name()));
        orphans.dedup();
        for queue in orphans.extract_if(.., |queue| config.catalog.resolve(queue).is_some()) {
            let (messages, bytes) = self.unread(&Holder::Queue(queue.clone()));
            let owner = ShardId::owning(&queue, None, self.context.shard_count);
            self.context.postbox.post(owner, FromStorage::RestoreQueue { queue, messages, bytes });
        }
        (self.orphans, self.config) = (orphans, config);
        self.stored_charge.set(0);
    }

    /// The messages that `holder` has yet to be sent, and their bytes.
    pub fn unread(&mut self, holder: &Holder) -> (u64, u64) {
        let lanes = self.context.stores.iter_mut().map(|store| store.unread(holder));
        lanes.fold((0, 0), |sum, lane| (sum.0 + lane.0, sum.1 + lane.1))
    }

    /// Begins to compact the store with this name, and returns its number.
    pub fn compact(&mut self, name: &str) -> Option<usize> {
        let store = self.context.stores.iter().position(|store| store.settings().name == name)?;
        self.context.stores[store].begin_compacting();
        Some(store)
    }

    pub fn is_compacting(&self, store: usize) -> bool {
        self.context.stores[store].is_compacting()
    }
}
