//! `ringcast store verify`, `dump` and `salvage`

mod dump;
mod salvage;

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::{Args, Subcommand};

use self::dump::{dump, dump_records};
use self::salvage::salvage;
use crate::broker::Storage;
use crate::config::{Config, StoreConfig};
use crate::runtime::{DataLock, StartError};
use crate::store::inspect::Survey;
use crate::store::postgres::{Disks, Snapshot};
use crate::store::{Disk, Holder, Settings};

#[derive(Debug, Subcommand)]
pub enum Store {
    /// Read every byte of the stores, and name any damage
    Verify(Location),
    /// Print the stored messages and durable subscriptions, as one JSON object a line
    Dump {
        #[command(flatten)]
        location: Location,
        /// Print every record of the journals instead
        #[arg(long)]
        records: bool,
    },
    /// Replace each damaged store with what can be read of it, and keep the original
    Salvage(Location),
}

#[derive(Debug, Args)]
pub struct Location {
    /// The data directory [default: the configuration's, or ./ringcast-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The broker's configuration, for stores that are kept elsewhere
    #[arg(long, value_name = "FILE|DIR")]
    config: Option<PathBuf>,
}

impl Store {
    pub fn run(self) -> anyhow::Result<()> {
        let (Self::Verify(location) | Self::Dump { location, .. } | Self::Salvage(location)) =
            &self;
        let config = location.configure()?;
        let snapshots = config.databases().into_iter().map(|url| Snapshot::take(&url));
        let snapshots = snapshots.collect::<Result<Vec<_>, _>>()?;
        let disk = &Disks(&snapshots);
        let (stores, _locks) = lock_stores(disk, &config)?;
        let out = &mut BufWriter::new(io::stdout().lock());
        let mut surveys = stores
            .into_iter()
            .map(|settings| Survey::read(disk, settings))
            .collect::<Result<Vec<_>, _>>()?;
        Survey::settle(&mut surveys);
        let printed = match self {
            Self::Verify(_) => verify(&surveys, out),
            Self::Dump { records: false, .. } => dump(disk, &surveys, out),
            Self::Dump { records: true, .. } => {
                surveys.iter().try_for_each(|survey| dump_records(disk, &survey.settings, out))
            }
            Self::Salvage(_) => return salvage(disk, &mut surveys, out),
        };
        let printed = printed.and_then(|()| Ok(out.flush()?));
        match surveys.iter().find_map(|survey| survey.damage.first()) {
            Some(damage) => bail!("{damage}; `ringcast store salvage` recovers the rest"),
            None => printed,
        }
    }
}

impl Location {
    fn configure(&self) -> anyhow::Result<Config> {
        let mut config = match &self.config {
            None => Config::standalone(),
            Some(path) => Config::load(path)?.config,
        };
        config.data_dir = self.data.clone().unwrap_or(config.data_dir);
        Ok(config)
    }
}

/// The stores that a broker would open, and locks that keep one from opening their files.
fn lock_stores(disk: &dyn Disk, config: &Config) -> anyhow::Result<(Vec<Settings>, Vec<DataLock>)> {
    let folder = StoreConfig::folder(&config.data_dir);
    if !folder.is_dir() && config.stores.iter().any(|store| store.database.is_none()) {
        bail!(
            "{} is no broker's data directory: it has no {}",
            config.data_dir.display(),
            folder.display()
        );
    }
    let stores = Storage::find_stores(disk, config)?;
    if stores.iter().all(|store| disk.is_database(&store.directory)) {
        return Ok((stores, Vec::new()));
    }
    let folders: BTreeSet<_> =
        stores.iter().filter_map(|store| store.directory.parent()).chain([&*folder]).collect();
    let locks =
        folders.into_iter().filter(|folder| folder.is_dir()).map(lock).collect::<Result<_, _>>()?;
    Ok((stores, locks))
}

fn lock(folder: &Path) -> anyhow::Result<DataLock> {
    DataLock::take(folder, "").map_err(|error| match error {
        StartError::DataInUse { directory, process, .. } => {
            let user = process.map_or("a broker".into(), |process| format!("process {process}"));
            anyhow!("the data directory {} is in use by {user}; stop it first", directory.display())
        }
        error => error.into(),
    })
}

fn verify(surveys: &[Survey], out: &mut impl Write) -> anyhow::Result<()> {
    for survey in surveys {
        let state = if survey.damage.is_empty() { "sound" } else { "damaged" };
        let torn = if survey.is_torn { "; it ends in a write that a crash cut short" } else { "" };
        writeln!(out, "{}: {state}, {}{torn}", survey.settings.name, contents(survey))?;
        survey.damage.iter().try_for_each(|damage| writeln!(out, "  {damage}"))?;
    }
    Ok(())
}

fn contents(survey: &Survey) -> String {
    let is_definition = |lane| survey.holder(lane) == Some(&Holder::Definitions);
    let definitions =
        survey.messages().filter(|message| is_definition(message.shares[0].0)).count();
    let (count, what) = if definitions > 0 {
        (definitions, "durable")
    } else {
        (survey.messages().count(), "message")
    };
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}
