//! Opens the stores at a broker's start, and shows how far a long recovery has come.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::tenure::Tenure;
use crate::broker::{Batch, Memory, Shard, ShardId, Station, Storage};
use crate::clock::wall_clock_ms;
use crate::config::Config;
use crate::store::{Disk, StoreError};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How long the start waits for backlogs to be counted toward their topics' limits.
const COUNTING_TIME: Duration = Duration::from_secs(1);

pub fn open_stores(
    tenure: &Tenure,
    config: &Arc<Config>,
    memory: &Memory,
    core_count: usize,
) -> Result<Storage, StoreError> {
    let started = Instant::now();
    let mut shown_at = started;
    let progress = |store: &str, read: usize, all: usize| {
        if shown_at.elapsed() >= PROGRESS_INTERVAL {
            shown_at = Instant::now();
            tracing::info!(
                "recovering store {store}: {}%, {read} of {all} segments",
                read * 100 / all
            );
        }
    };
    let disks = tenure.disks();
    let stores = Storage::find_stores(&disks, &tenure.placed)?;
    let mut storage =
        Storage::open(&disks, stores, config.clone(), memory, core_count, started, progress)?;
    storage.peers = tenure.peers.clone();
    Ok(storage)
}

/// Tells the shards what the stores hold. Only a subscription's messages say which topics they are
/// of, so where topics have limits, this goes on until those are read, or its time is up.
pub fn restore(
    disk: &dyn Disk,
    storage: &mut Storage,
    shards: &mut [&mut Shard],
) -> Result<(), StoreError> {
    let (until, mut batch) = (Instant::now() + COUNTING_TIME, Batch::default());
    let ids: Vec<_> = ShardId::all(shards.len()).collect();
    let mut is_busy = true;
    while std::mem::take(&mut is_busy) {
        for (shard, &id) in shards.iter_mut().zip(&ids) {
            shard.start_turn(Instant::now(), wall_clock_ms());
            is_busy |= storage.has_mail(id);
            storage.take_mail(id, &mut batch);
            shard.receive_mail(ShardId::STORAGE, &mut batch);
        }
        if Instant::now() >= until || !shards.iter().any(|shard| shard.has_quotas()) {
            break;
        }
        for &from in &ids {
            shards[from.index()].end_turn();
            for &to in &ids {
                shards[from.index()].take_mail(to, &mut batch);
                shards[to.index()].receive_mail(from, &mut batch);
            }
            is_busy |= shards[from.index()].has_mail(ShardId::STORAGE);
            shards[from.index()].take_mail(ShardId::STORAGE, &mut batch);
            storage.receive_mail(from, &mut batch);
        }
        storage.end_turn(Instant::now())?;
        while let Some((store, mut task)) = storage.poll_task() {
            let outcome = task.perform(disk);
            storage.complete(store, task, outcome, Instant::now())?;
            is_busy = true;
        }
        is_busy |= ids.iter().any(|&id| storage.has_mail(id));
    }
    Ok(())
}
