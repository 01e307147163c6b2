//! A broker's sole right to its stores. Of a fault-tolerant pair, whichever has it is active.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::StartError;
use super::data_directory::DataLock;
use crate::config::{Config, StoreConfig};
use crate::peers::Peers;
use crate::store::StoreError;
use crate::store::disk::create_directories;

#[derive(Debug)]
pub struct Tenure {
    /// The configuration, with one spelling for each folder.
    pub(super) placed: Config,
    pub(super) peers: Peers,
    locks: Vec<DataLock>,
}

impl Tenure {
    /// Locks every folder that holds a store, or none.
    pub fn take(config: &Config) -> Result<Self, StartError> {
        let placed = with_real_paths(config)?;
        let lock = |folder: &PathBuf| DataLock::take(folder, &config.server_name);
        let locks = folders(&placed).iter().map(lock).collect::<Result<_, _>>()?;
        Ok(Self { placed, peers: Peers::default(), locks })
    }

    /// Whether `config` has the very stores that this was taken for.
    pub fn covers(&self, config: &Config) -> bool {
        with_real_paths(config).is_ok_and(|placed| {
            (&placed.data_dir, &placed.stores) == (&self.placed.data_dir, &self.placed.stores)
        })
    }

    /// Once this has failed, nothing more may be written or confirmed.
    pub(super) fn check(&self) -> Result<(), StoreError> {
        let check = |lock: &DataLock| lock.check().map_err(StoreError::io("keep", lock.path()));
        self.locks.iter().try_for_each(check)
    }
}

fn folders(placed: &Config) -> BTreeSet<PathBuf> {
    let stores = placed.stores.iter().map(|store| store.settings(&placed.data_dir).directory);
    let folders = stores.filter_map(|directory| Some(directory.parent()?.to_owned()));
    folders.chain([StoreConfig::folder(&placed.data_dir)]).collect()
}

/// `config` with one spelling for each folder, so that none is locked or opened twice.
fn with_real_paths(config: &Config) -> Result<Config, StartError> {
    if let Some((directory, cause)) = config.missing_store_folder() {
        return Err(StartError::Data { directory, cause });
    }
    let mut placed =
        Config { data_dir: real_path(&config.data_dir)?, stores: Vec::new(), ..config.clone() };
    for store in &config.stores {
        let file = placed.data_dir.join(&store.file);
        let file = real_path(file.parent().unwrap_or(&placed.data_dir))?
            .join(file.file_name().unwrap_or_default());
        if let Some(other) = placed.stores.iter().find(|other| other.file == file) {
            return Err(StartError::SharedFile {
                stores: [other.name.clone(), store.name.clone()],
                file,
            });
        }
        placed.stores.push(StoreConfig { file, ..store.clone() });
    }
    Ok(placed)
}

fn real_path(directory: &Path) -> Result<PathBuf, StartError> {
    let folder = StoreConfig::folder(directory);
    let path =
        create_directories(&folder).and_then(|()| Path::new(".").join(directory).canonicalize());
    path.map_err(|cause| StartError::Data { directory: directory.to_owned(), cause })
}
