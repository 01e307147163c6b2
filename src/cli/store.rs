//! `ringcast store verify`, `dump` and `salvage`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, Subcommand};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde_json::{Value as Json, json};

use super::notice;
use crate::broker::Storage;
use crate::config::{Config, META_STORE, StoreConfig};
use crate::message::RawMessage;
use crate::message::json::message_object;
use crate::runtime::{DataLock, StartError};
use crate::selector::Selector;
use crate::store::format::Head;
use crate::store::inspect::{self, Step, Survey};
use crate::store::postgres::{Disks, Snapshot};
use crate::store::{Attempts, Definition, Disk, Files, Holder, Receipt, Settings};
use crate::{Destination, Message};

/// Beside the stores. A broker looks for stores one level deep, so it opens nothing in here.
const ORIGINALS: &str = "before-salvage";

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

fn print(object: &Json, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, object)?;
    out.write_all(b"\n")
}

fn dump(disk: &dyn Disk, surveys: &[Survey], out: &mut impl Write) -> anyhow::Result<()> {
    let meta = &surveys[usize::from(META_STORE)];
    let mut durables = BTreeMap::new();
    for Definition { id, name, pattern, is_shared, selector, no_local, .. } in
        meta.definitions(disk)?
    {
        let object = json!({
            "kind": "durable",
            "store": meta.settings.name,
            "durable": &*name.name,
            "client_id": &*name.client_id,
            "topic": pattern.as_str(),
            "shared": is_shared,
            "selector": selector.as_ref().map(Selector::as_str),
            "no_local": no_local,
        });
        print(&object, out)?;
        durables.insert(id, name);
    }
    // Otherwise the messages of a durable without a definition are those of one that was deleted.
    let may_lack_definitions =
        !meta.damage.is_empty() || disk.list(&meta.settings.directory)?.is_empty();
    for survey in surveys.iter().filter(|survey| !std::ptr::eq(*survey, meta)) {
        for stored in survey.messages() {
            let (bytes, topic) = stored.load(disk)?;
            for &(lane, deliveries) in &stored.shares {
                let (queue, durable) = match survey.holder(lane) {
                    Some(Holder::Queue(queue)) => (Some(queue), None),
                    Some(Holder::Durable(id)) if durables.contains_key(id) => {
                        (None, durables.get(id))
                    }
                    Some(Holder::Durable(_)) if !may_lack_definitions => continue,
                    _ => (None, None),
                };
                let mut object = json!({
                    "kind": "message",
                    "store": survey.settings.name,
                    "store_id": stored.ids.start,
                    "queue": queue.map(Destination::name),
                    "durable": durable.map(|durable| &*durable.name),
                    "client_id": durable.map(|durable| &*durable.client_id),
                    "topic": topic.as_ref().map(Destination::name),
                    "deliveries": Attempts::unpack(deliveries).deliveries,
                    "strikes": Attempts::unpack(deliveries).strikes,
                });
                let message = Message::decode(&bytes).with_context(|| {
                    format!(
                        "cannot decode message {} of store {}",
                        stored.ids.start, survey.settings.name
                    )
                })?;
                merge(&mut object, message_object(&message));
                print(&object, out)?;
            }
        }
    }
    Ok(())
}

fn merge(object: &mut Json, more: Json) {
    if let (Json::Object(fields), Json::Object(more)) = (object, more) {
        fields.extend(more);
    }
}

fn dump_records(disk: &dyn Disk, settings: &Settings, out: &mut impl Write) -> anyhow::Result<()> {
    inspect::walk(disk, &settings.directory, |step| {
        match step {
            Step::Record(file, found, head) => {
                let mut object = json!({
                    "store": settings.name,
                    "file": file.path.to_string_lossy(),
                    "segment": found.position.segment,
                    "offset": found.position.offset,
                    "length": found.length,
                });
                merge(&mut object, record_object(head, found.body));
                print(&object, out)?;
            }
            Step::Gap(damage) | Step::Flaw(damage) => notice(damage),
            Step::Torn => {}
        }
        Ok(())
    })
}

fn record_object(head: Head<'_>, body: Option<&[u8]>) -> Json {
    let source = |source: u64| format!("{source:016x}");
    let receipt = |receipt: Receipt| json!({ "source": source(receipt.source), "sequence": receipt.sequence });
    let run =
        |run: std::ops::Range<u64>| json!({ "first": run.start, "count": run.end - run.start });
    match head {
        Head::Put(piece) => json!({
            "kind": "put",
            "id": piece.id,
            "grouped": piece.grouped,
            "swapped": piece.is_swapped,
            "continued": piece.is_continued,
            "sequel": piece.is_sequel,
            "receipt": piece.receipt.map(receipt),
            "shares": piece.shares.map(|(lane, deliveries)| json!({ "lane": lane, "deliveries": deliveries })).collect::<Json>(),
            "topic": String::from_utf8_lossy(piece.topic),
            "body_base64": body.map(|body| BASE64_STANDARD.encode(body)),
        }),
        Head::Ack { grouped, lane, ids } => {
            json!({ "kind": "ack", "grouped": grouped, "lane": lane, "ids": run(ids) })
        }
        Head::Count { lane, ids, deliveries } => {
            json!({ "kind": "count", "lane": lane, "ids": run(ids), "deliveries": deliveries })
        }
        Head::Lane { lane, holder: Holder::Queue(queue) } => {
            json!({ "kind": "lane", "lane": lane, "queue": queue.name() })
        }
        Head::Lane { lane, holder: Holder::Durable(id) } => {
            json!({ "kind": "lane", "lane": lane, "durable_id": source(id) })
        }
        Head::Lane { lane, holder: Holder::Definitions } => {
            json!({ "kind": "lane", "lane": lane, "definitions": true })
        }
        Head::Receipts { source: id, sequences } => {
            json!({ "kind": "receipts", "source": source(id), "sequences": sequences.into_iter().map(run).collect::<Json>() })
        }
        Head::Prepare(transaction) => {
            json!({ "kind": "prepare", "transaction": receipt(transaction) })
        }
        Head::Commit(transaction) => {
            json!({ "kind": "commit", "transaction": transaction.map(receipt) })
        }
        Head::Abort => json!({ "kind": "abort" }),
    }
}

fn salvage(disk: &dyn Disk, surveys: &mut [Survey], out: &mut impl Write) -> anyhow::Result<()> {
    Survey::adopt_orphans(disk, surveys, META_STORE.into())?;
    let is_in_database = |survey: &&Survey| disk.is_database(&survey.settings.directory);
    if let Some(survey) = surveys.iter().filter(is_in_database).find(|it| !it.damage.is_empty()) {
        bail!(
            "store {} is in a database, and only files can be salvaged; restore the database from \
             a backup, or keep what `ringcast store dump` can read",
            survey.settings.name
        );
    }
    // Printed at the end, so that a reader that goes away does not leave the work half done.
    let mut report = String::new();
    let outcome = surveys.iter_mut().try_for_each(|survey| {
        let name = survey.settings.name.clone();
        if survey.damage.is_empty() {
            report += &format!("{name}: sound, left as it is\n");
            return Ok(());
        }
        let original = replace(survey).with_context(|| format!("cannot salvage store {name}"))?;
        report += &format!(
            "{name}: salvaged {}; the original is in {}\n",
            contents(survey),
            original.display()
        );
        report.extend(survey.damage.iter().map(|damage| format!("  damaged: {damage}\n")));
        report.extend(survey.losses.iter().map(|loss| format!("  lost: {loss}\n")));
        anyhow::Ok(())
    });
    let printed = out.write_all(report.as_bytes()).and_then(|()| out.flush());
    outcome.and(printed.map_err(Into::into))
}

/// Writes the new store where the original will be kept, then has them change places. Returns that
/// place.
fn replace(survey: &mut Survey) -> anyhow::Result<PathBuf> {
    let store = survey.settings.directory.clone();
    let (folder, name) = store.parent().zip(store.file_name()).context("its folder has no name")?;
    let originals = folder.join(ORIGINALS);
    let places = (1..u32::MAX).map(|number| originals.join(format!("{}.{number}", name.display())));
    let place = { places }.find(|place| !place.exists()).context("every name is taken")?;
    crate::store::disk::create_directories(&place)
        .with_context(|| format!("cannot create {}", place.display()))?;
    if let Err(error) = inspect::salvage(&Files, survey, &place) {
        // It holds only this run's copies, and a full disk needs the room.
        let _ = fs::remove_dir_all(&place);
        return Err(error.into());
    }
    exchange(&store, &place)
        .with_context(|| format!("cannot exchange {} and {}", store.display(), place.display()))?;
    Files.sync_directory(&originals).and_then(|()| Files.sync_directory(folder))?;
    Ok(place)
}

fn exchange(store: &Path, place: &Path) -> io::Result<()> {
    match renameat_with(CWD, store, CWD, place, RenameFlags::EXCHANGE) {
        // Not every file system can do it in one step.
        Err(Errno::INVAL | Errno::NOSYS) => {
            let new = place.with_extension("new");
            fs::rename(place, &new)?;
            fs::rename(store, place)?;
            fs::rename(&new, store)
        }
        exchanged => Ok(exchanged?),
    }
}
