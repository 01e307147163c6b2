//! Recovers every store, and tells the shards what they hold. This is the one part of the station
//! that uses a disk itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use slab::Slab;

use super::definitions::{Definitions, storing};
use super::fetches::Fetches;
use super::readers::Readers;
use super::transactions::Transactions;
use super::{Storage, StorageContext};
use crate::broker::buffers::copier::Copier;
use crate::broker::buffers::memory::{Charge, Memory};
use crate::broker::mail::postbox::Postbox;
use crate::broker::mail::storage::FromStorage;
use crate::broker::model::ids::ShardId;
use crate::config::{Config, META_STORE, StoreConfig};
use crate::random::random_u64;
use crate::store::{
    Definition, Disk, DurableName, Event, Holder, Job, Recovery, Settings, StoreError,
};

impl Storage {
    /// The stores of `config`, then any others in its data directory or databases. Those are opened
    /// too, so that dropping a store from the configuration loses none of its messages.
    pub fn find_stores(disk: &dyn Disk, config: &Config) -> Result<Vec<Settings>, StoreError> {
        let mut stores: Vec<_> =
            config.stores.iter().map(|store| store.settings(&config.data_dir)).collect();
        let folder = StoreConfig::folder(&config.data_dir);
        let names: BTreeSet<_> = disk
            .list(&folder)
            .map_err(StoreError::io("list", &folder))?
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let mut found = Vec::from_iter(names.iter().map(|name| StoreConfig::new(name, name, true)));
        for database in config.databases() {
            let root = Path::new(&database.address);
            let names = disk.list(root).map_err(StoreError::io("list", root))?;
            let store = |name: &str| StoreConfig::new(name, "", true).in_database(database.clone());
            found.extend(names.iter().map(|(name, _)| store(name)));
        }
        let meta_file = &StoreConfig::built_in()[usize::from(META_STORE)].file;
        let is_meta_in_database = config.stores[usize::from(META_STORE)].database.is_some();
        for store in found {
            let settings = store.settings(&config.data_dir);
            let is_journal = |files: Vec<(String, u64)>| {
                files.iter().any(|(file, _)| file.ends_with(".journal"))
            };
            if stores.iter().all(|store| store.directory != settings.directory)
                && disk.list(&settings.directory).is_ok_and(is_journal)
            {
                // Its durables would be unknown, and their messages taken for deleted ones'.
                if is_meta_in_database && store.file == *meta_file {
                    return Err(StoreError::MetaLeftBehind { path: settings.directory });
                }
                tracing::warn!(
                    "no store is configured for {}; its messages are still delivered",
                    settings.directory.display()
                );
                stores.push(settings);
            }
        }
        Ok(stores)
    }

    /// The mail that this leaves must reach the shards before they serve. `progress` hears of a
    /// store, how many of its segments have been read, and of how many.
    pub fn open(
        disk: &dyn Disk,
        stores: Vec<Settings>,
        config: Arc<Config>,
        memory: &Memory,
        shard_count: usize,
        now: Instant,
        mut progress: impl FnMut(&str, usize, usize),
    ) -> Result<Self, StoreError> {
        let numbered = (0..).zip(&stores).filter(|(_, it)| disk.is_database(&it.directory));
        let databases = numbered.map(|(store, _)| store).collect();
        let mut recoveries = Vec::new();
        for settings in stores {
            let name = settings.name.clone();
            let recovery =
                Recovery::read(disk, settings, now, |read, all| progress(&name, read, all))?;
            if recovery.is_torn() {
                tracing::info!(
                    "store {name} ends in a write that a crash cut short, which is dropped"
                );
            }
            recoveries.push(recovery);
        }
        recoveries.iter().try_for_each(|recovery| recovery.repair(disk))?;
        let has_committed =
            |receipt| recoveries.iter().any(|recovery| recovery.has_receipt(receipt));
        let verdicts: Vec<_> = recoveries
            .iter()
            .map(|recovery| recovery.in_doubt().is_some_and(has_committed))
            .collect();
        let stores = recoveries
            .into_iter()
            .zip(verdicts)
            .map(|(recovery, commits)| recovery.open(commits))
            .collect();
        let mut storage = Self {
            context: StorageContext {
                stores,
                databases,
                postbox: Postbox::new(shard_count),
                shard_count,
                deleted: 0,
            },
            readers: Readers::default(),
            fetches: Fetches::default(),
            definitions: Definitions::default(),
            transactions: Transactions::new(),
            outages: Default::default(),
            config,
            memory: memory.clone(),
            stored_charge: Charge::new(memory),
            copier: Copier::default(),
            unsettled: vec![Vec::new(); shard_count],
            barriers: Slab::new(),
            echoes: Vec::new(),
            orphans: Vec::new(),
            duplicates: 0,
            swapped: 0,
            not_preserved: 0,
            peers: Default::default(),
        };
        // Asked before the configured durables give it files.
        let has_meta = storage.context.stores[usize::from(META_STORE)].has_files();
        storage.read_definitions(disk, now)?;
        storage.define_configured_durables(disk, now)?;
        storage.restore(has_meta);
        storage.end_turn(now)?;
        Ok(storage)
    }

    /// Runs `$sys.meta` until it has done its jobs, and all its definitions are known.
    fn read_definitions(&mut self, disk: &dyn Disk, now: Instant) -> Result<(), StoreError> {
        loop {
            self.context.stores[usize::from(META_STORE)].work(now)?;
            let is_read = self.definitions.read(&mut self.context)?;
            let meta = &mut self.context.stores[usize::from(META_STORE)];
            while let Some(event) = meta.poll_event() {
                if let Event::Full(_, kind) = event {
                    tracing::warn!(
                        "the new durables of the configuration cannot be stored: {kind}"
                    );
                }
            }
            let Some(mut task) = meta.poll_task() else {
                debug_assert!(is_read, "a read that is awaited has a task");
                return Ok(());
            };
            let outcome = task.perform(disk);
            meta.complete(task, outcome, now)?;
        }
    }

    fn define_configured_durables(
        &mut self,
        disk: &dyn Disk,
        now: Instant,
    ) -> Result<(), StoreError> {
        let stored: BTreeMap<_, _> =
            self.definitions.iter().map(|definition| (&definition.name, definition)).collect();
        let mut new = Vec::new();
        for durable in &self.config.durables {
            let name = DurableName {
                client_id: durable.client_id.as_str().into(),
                name: durable.name.as_str().into(),
                is_transient: false,
            };
            let configured = Definition {
                id: random_u64(),
                name,
                pattern: durable.pattern.clone(),
                is_shared: durable.is_shared,
                selector: durable.selector.clone(),
                no_local: durable.no_local,
                user: None,
            };
            match stored.get(&configured.name) {
                None => new.push(configured),
                Some(stored) if !stored.collects_as(&configured) => tracing::warn!(
                    "durable {:?} is stored for {}, and stays so, with its selector and nolocal; \
                     unsubscribe it to give it {} and those of the configuration",
                    configured.name.to_string(),
                    stored.pattern,
                    durable.pattern,
                ),
                Some(_) => {}
            }
        }
        if !new.is_empty() {
            self.context.submit(META_STORE, storing(&new));
        }
        self.read_definitions(disk, now)
    }

    fn restore(&mut self, has_meta: bool) {
        let StorageContext { stores, postbox, shard_count, .. } = &mut self.context;
        for definition in self.definitions.iter() {
            postbox.post(
                ShardId::of_durable(&definition.name, *shard_count),
                FromStorage::RestoreDurable(definition.clone()),
            );
            let shared = Arc::new(definition.clone());
            for shard in ShardId::all(*shard_count) {
                postbox.post(
                    shard,
                    FromStorage::Interest {
                        id: definition.id,
                        definition: Some(shared.clone()),
                        wants_note: false,
                    },
                );
            }
        }

        for store in stores {
            let (mut deleted, mut total) = (Vec::new(), 0);
            for (holder, messages, bytes) in store.lanes() {
                total += messages;
                match holder {
                    Holder::Queue(queue) => match self.config.catalog.resolve(queue) {
                        Some(properties) => {
                            let owner = ShardId::owning(queue, properties.channel, *shard_count);
                            postbox.post(
                                owner,
                                FromStorage::RestoreQueue { queue: queue.clone(), messages, bytes },
                            );
                        }
                        None => {
                            tracing::warn!(
                                "{queue} is not in the configuration; its {messages} messages are kept until it is"
                            );
                            self.orphans.push(queue.clone());
                        }
                    },
                    Holder::Durable(id) if self.definitions.name(*id).is_some() => {}
                    Holder::Durable(_) if has_meta => {
                        total -= messages;
                        deleted.push(holder.clone());
                    }
                    Holder::Durable(_) => tracing::warn!(
                        "$sys.meta is missing, so {messages} messages have no durable subscription"
                    ),
                    Holder::Definitions => {}
                }
            }
            if total > 0 {
                tracing::info!(messages = total, "store {} is open", store.settings().name);
            }
            deleted.into_iter().for_each(|holder| store.submit(Job::DropLane(holder)));
        }
    }
}
