//! A broker's sole right to its stores. Of a fault-tolerant pair, whichever has it is active.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::StartError;
use super::data_directory::DataLock;
use crate::config::{Config, StoreConfig};
use crate::peers::Peers;
use crate::store::StoreError;
use crate::store::disk::create_directories;
use crate::store::postgres::{Candidate, ClaimError, Database, Disks, Partner, Terms};

/// A database takes a moment to notice that a broker has gone, and that one's restart may be quicker.
const RELEASE_TIME: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Tenure {
    /// The configuration, with one spelling for each folder.
    pub(super) placed: Config,
    pub(super) peers: Peers,
    pub(super) databases: Vec<Database>,
    locks: Vec<DataLock>,
}

/// A tenure in the making. It takes the folders and then each database, and keeps what it has while
/// it waits for the next. Both of a pair go in one order, so neither can wait for the other.
#[derive(Debug)]
pub struct Claimant {
    placed: Config,
    peers: Peers,
    locks: Vec<DataLock>,
    databases: Vec<Database>,
    candidates: VecDeque<Candidate>,
}

impl Claimant {
    pub fn new(config: &Config) -> Result<Self, StartError> {
        let own_ports = config.listen.iter().chain(&config.tls_listen).map(SocketAddr::port);
        let (own_ports, failover) = (own_ports.collect(), &config.failover);
        let terms = Terms {
            server: config.server_name.clone(),
            heartbeat: failover.heartbeat,
            activation: failover.activation,
            partner: failover.partner.clone().map(|url| Partner { url, own_ports }),
        };
        let (peers, urls) = (Peers::default(), config.databases().into_iter());
        let candidates = urls.map(|url| Candidate::new(url, terms.clone(), &peers)).collect();
        let placed = with_real_paths(config)?;
        Ok(Self { placed, peers, locks: Vec::new(), databases: Vec::new(), candidates })
    }

    /// Makes one attempt at all that is missing. Once it has succeeded, this is spent.
    pub fn claim(&mut self) -> Result<Tenure, StartError> {
        if self.locks.is_empty() {
            let lock = |folder: &PathBuf| DataLock::take(folder, &self.placed.server_name);
            self.locks = folders(&self.placed).iter().map(lock).collect::<Result<_, _>>()?;
        }
        while let Some(candidate) = self.candidates.front_mut() {
            let database = candidate.claim(&self.databases)?;
            self.databases.push(database);
            self.candidates.pop_front();
        }
        Ok(Tenure {
            placed: self.placed.clone(),
            peers: self.peers.clone(),
            databases: std::mem::take(&mut self.databases),
            locks: std::mem::take(&mut self.locks),
        })
    }
}

impl Tenure {
    /// Takes every folder and database that holds a store, or none.
    pub fn take(config: &Config) -> Result<Self, StartError> {
        let (mut claimant, mut give_up_at) = (Claimant::new(config)?, None);
        loop {
            let outcome = claimant.claim();
            let now = Instant::now();
            if !matches!(outcome, Err(StartError::Database(ClaimError::InUse { .. })))
                || now >= *give_up_at.get_or_insert(now + RELEASE_TIME)
            {
                return outcome;
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    pub(super) fn disks(&self) -> Disks<'_, Database> {
        Disks(&self.databases)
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
        self.locks.iter().try_for_each(check)?;
        self.databases.iter().try_for_each(Database::check)
    }
}

fn folders(placed: &Config) -> BTreeSet<PathBuf> {
    let stores = placed.stores.iter().filter(|store| store.database.is_none());
    let stores = stores.map(|store| store.settings(&placed.data_dir).directory);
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
        if store.database.is_some() {
            placed.stores.push(store.clone());
            continue;
        }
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
