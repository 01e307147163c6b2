//! Opens the stores at a broker's start, and shows how far a long recovery has come.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::StartError;
use super::data_directory::DataLock;
use crate::broker::{Memory, Storage};
use crate::config::{Config, StoreConfig};
use crate::store::Files;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Locks every folder that holds a store, then recovers them all.
pub fn open_stores(
    config: &Arc<Config>,
    memory: &Memory,
    core_count: usize,
) -> Result<(Storage, Vec<DataLock>), StartError> {
    let stores = config.stores.iter().map(|store| store.settings(&config.data_dir).directory);
    let mut folders: BTreeSet<_> =
        stores.filter_map(|directory| Some(directory.parent()?.to_owned())).collect();
    folders.insert(StoreConfig::folder(&config.data_dir));
    let locks = folders.iter().map(|folder| DataLock::take(folder)).collect::<Result<_, _>>()?;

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
    let stores = Storage::find_stores(&Files, config)?;
    Ok((
        Storage::open(&Files, stores, config.clone(), memory, core_count, started, progress)?,
        locks,
    ))
}
