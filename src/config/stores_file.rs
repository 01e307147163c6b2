//! stores.conf: one section for each store, which may also change a built-in one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Secret;
use super::diagnostic::{Report, quote};
use super::source::Line;
use super::syntax::{self, Section};
use super::table::Table;
use super::units::{GB, KB, MB};
use super::value::{self, Fault};
use crate::store::Settings;
use crate::store::postgres::DatabaseUrl;

/// The indexes of two of the built-in stores in [`Config::stores`](super::Config::stores).
pub const META_STORE: u16 = 0;
pub const NONFAILSAFE_STORE: u16 = 2;
const MAX_STORES: usize = 256;
const MAX_NAME_BYTES: usize = 127;
const URL_KEY: &str = "dbstore_driver_url";
const USER_KEY: &str = "dbstore_driver_username";
const PASSWORD_KEY: &str = "dbstore_driver_password";
/// Large enough that starting one is rare, and small enough that a store in use needs only 20 MB.
const SEGMENT_BYTES: u32 = 4 * MB as u32;
const META_SEGMENT_BYTES: u32 = 256 * KB as u32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreConfig {
    pub name: String,
    /// Relative to the data directory, unless it is absolute. It has a last element. For a
    /// database store, the database's address and then the store's name.
    pub file: PathBuf,
    /// `type=dbstore`
    pub database: Option<Arc<DatabaseUrl>>,
    /// `mode=sync`
    pub is_failsafe: bool,
    /// `type=mstore`, and every database store
    pub keeps_index: bool,
    pub minimum_bytes: u64,
    /// `file_truncate`
    pub shrinks: bool,
    pub segment_bytes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Indexed,
    Database,
}

impl StoreConfig {
    pub fn new(name: &str, file: &str, is_failsafe: bool) -> Self {
        let (name, file) = (name.into(), file.into());
        Self {
            name,
            file,
            database: None,
            is_failsafe,
            keeps_index: false,
            minimum_bytes: 0,
            shrinks: true,
            segment_bytes: SEGMENT_BYTES,
        }
    }

    pub fn built_in() -> Vec<Self> {
        vec![
            Self { segment_bytes: META_SEGMENT_BYTES, ..Self::new("$sys.meta", "meta.db", true) },
            Self::new("$sys.failsafe", "sync-msgs.db", true),
            Self::new("$sys.nonfailsafe", "async-msgs.db", false),
        ]
    }

    /// This store, kept in `database`. Every commit there is durable, and indexes spare a standby
    /// reading the messages before it takes over.
    pub fn in_database(self, database: Arc<DatabaseUrl>) -> Self {
        let file = Path::new(&database.address).join(&self.name);
        Self { file, database: Some(database), is_failsafe: true, keeps_index: true, ..self }
    }

    /// Its `type`.
    pub fn kind(&self) -> &'static str {
        match (&self.database, self.keeps_index) {
            (Some(_), _) => "dbstore",
            (None, true) => "mstore",
            (None, false) => "file",
        }
    }

    /// Ringcast keeps to a folder of its own in `directory`, which may also hold EMS's files.
    pub fn folder(directory: &Path) -> PathBuf {
        directory.join("ringcast")
    }

    pub fn settings(&self, data_dir: &Path) -> Settings {
        let file = data_dir.join(&self.file);
        let directory = match self.database {
            Some(_) => self.file.clone(),
            None => Self::folder(file.parent().unwrap_or(data_dir))
                .join(file.file_name().unwrap_or_default()),
        };
        Settings {
            name: self.name.clone(),
            directory,
            is_failsafe: self.is_failsafe,
            keeps_index: self.keeps_index,
            segment_bytes: self.segment_bytes,
            minimum_bytes: self.minimum_bytes,
            shrinks: self.shrinks,
        }
    }
}

impl super::Config {
    /// The stores' databases, each once, in an order that both of a pair agree on.
    pub fn databases(&self) -> Vec<Arc<DatabaseUrl>> {
        let mut databases = Vec::from_iter(self.stores.iter().filter_map(|it| it.database.clone()));
        databases.sort_by(|left, right| left.address.cmp(&right.address));
        databases.dedup();
        databases
    }

    /// A store's folder that is not there, if `startup_abort_list` makes that stop a start. A
    /// store makes its own files only when it is first used, so their absence says nothing.
    pub fn missing_store_folder(&self) -> Option<(PathBuf, std::io::Error)> {
        let stores = self.stores.iter().filter(|_| self.startup_aborts.on_missing_store);
        let mut folders = stores.filter(|store| store.database.is_none()).filter_map(|store| {
            Some(store.settings(&self.data_dir).directory.parent()?.to_owned())
        });
        let cause = "it is missing, and `startup_abort_list` has DB_FILES; mount its disk, or create it to start empty";
        folders.find(|folder| !folder.is_dir()).map(|folder| (folder, std::io::Error::other(cause)))
    }
}

/// The built-in stores, then the others in the order of the file.
pub(super) fn read(lines: &[Line<'_>], report: &mut Report) -> Vec<StoreConfig> {
    let mut stores = StoreConfig::built_in();
    let sections = syntax::sections(lines, report);
    for (position, section) in sections.iter().enumerate() {
        let name = quote(section.name);
        let index = stores.iter().position(|store| store.name == section.name);
        let fault =
            match (sections[..position].iter().find(|other| other.name == section.name), index) {
                (Some(first), _) => format!(
                    "line {} already defines store {name}; rename or remove one",
                    first.line()
                ),
                (None, None) if stores.len() == MAX_STORES => {
                    report.error(
                        section.line(),
                        format!(
                            "there are more than {MAX_STORES} stores; let destinations share them"
                        ),
                    );
                    break;
                }
                (None, None) if section.name.starts_with('$') => format!(
                    "{name} is not a built-in store, and only those start with `$`; rename it"
                ),
                (None, None) if section.name.len() > MAX_NAME_BYTES => {
                    format!("{name} is over {MAX_NAME_BYTES} bytes long; shorten it")
                }
                (None, Some(index)) => {
                    stores[index] = store(section, stores[index].clone(), report);
                    continue;
                }
                (None, None) => {
                    stores.push(store(section, StoreConfig::new(section.name, "", false), report));
                    continue;
                }
            };
        report.error(section.line(), fault);
    }
    for (index, store) in
        stores.iter().enumerate().filter(|(_, store)| !store.file.as_os_str().is_empty())
    {
        if let Some((other, fault)) =
            stores[..index].iter().find_map(|other| Some((other, conflict(store, other)?)))
        {
            let line = sections
                .iter()
                .find(|section| [&store.name, &other.name].iter().any(|name| *name == section.name))
                .map(|section| section.line());
            report.error(
                line,
                format!("stores {} and {} {fault}", quote(&other.name), quote(&store.name)),
            );
        }
    }
    stores
}

fn conflict(store: &StoreConfig, other: &StoreConfig) -> Option<&'static str> {
    match (&store.database, &other.database) {
        (Some(one), Some(other)) if one.address == other.address && one != other => Some(
            "share a database, and so one connection; give them the same `dbstore_driver_` keys",
        ),
        _ => (store.file == other.file).then_some("have the same `file`; give each its own"),
    }
}

fn store(section: &Section<'_>, default: StoreConfig, report: &mut Report) -> StoreConfig {
    let mut table = Table::new(section.body, report);
    let kinds = [("file", Kind::File), ("mstore", Kind::Indexed), ("dbstore", Kind::Database)];
    let kind = table.get("type", |text| value::choice(text, &kinds));
    if kind == Some(Kind::Database) {
        return database_store(section, default, table);
    }
    // A misspelt database store has no file, and its type is the fault to name.
    let has_bad_type = kind.is_none() && table.line_of("type").is_some();
    if !has_bad_type && table.line_of("file").is_none() && default.file.as_os_str().is_empty() {
        table.report.error(
            section.line(),
            format!(
                "store {} has no file; add a line such as `file = orders.db`",
                quote(section.name)
            ),
        );
    }
    let is_meta = default.segment_bytes == META_SEGMENT_BYTES;
    let mode = table.get("mode", mode);
    if is_meta && mode == Some(false) {
        table
            .report
            .warn(table.line_of("mode"), "`$sys.meta` is always synced, whatever its `mode`");
    }
    if table.get("file_crc", value::boolean) == Some(false) {
        table
            .report
            .warn(table.line_of("file_crc"), "checksums are always on, whatever `file_crc` says");
    }
    let store = StoreConfig {
        keeps_index: kind == Some(Kind::Indexed),
        file: table.get("file", file).unwrap_or(default.file),
        is_failsafe: is_meta || mode.unwrap_or(default.is_failsafe),
        minimum_bytes: table
            .get("file_minimum", |text| value::size(text, 0..=1024 * GB))
            .unwrap_or(default.minimum_bytes),
        shrinks: table.get("file_truncate", value::boolean).unwrap_or(default.shrinks),
        ..default
    };
    ignore(&mut table, &[URL_KEY, USER_KEY, PASSWORD_KEY], "without `type = dbstore`");
    table.finish(&[]);
    store
}

fn database_store(
    section: &Section<'_>,
    default: StoreConfig,
    mut table: Table<'_>,
) -> StoreConfig {
    let name = quote(section.name);
    if section.name.contains('/') || section.name.chars().all(|it| it == '.') {
        let fault = format!("{name} looks like a path, and a database store's name must not");
        table.report.error(section.line(), fault);
    }
    if table.get("mode", mode) == Some(false) {
        let warning = "a database store is always synced, whatever its `mode`";
        table.report.warn(table.line_of("mode"), warning);
    }
    let file_keys = ["file", "file_crc", "file_minimum", "file_truncate"];
    ignore(&mut table, &file_keys, "with `type = dbstore`");
    // The URL may hold a password too.
    let keys = [URL_KEY, USER_KEY, PASSWORD_KEY].map(|key| table.get_secret(key));
    let [url, user, password] = keys.each_ref().map(|value| value.as_ref().map(Secret::expose));
    let (line, mut store) = (table.line_of(URL_KEY), default);
    match url.map(|url| DatabaseUrl::parse(url, user, password)) {
        None => table.report.error(
            section.line(),
            format!("store {name} has no database; add `{URL_KEY} = postgresql://HOST/DATABASE`"),
        ),
        Some(Err(fault)) => table.report.error(line, format!("bad `{URL_KEY}`: {fault}")),
        Some(Ok((database, ignored))) => {
            for key in ignored {
                let key = key.map_or("after `password`".into(), |key| quote(&key).to_string());
                table.report.warn(line, format!("the URL's parameter {key} is ignored"));
            }
            store = store.in_database(database.into());
        }
    }
    table.finish(&[]);
    store
}

/// Warns of those `keys` that are set.
fn ignore(table: &mut Table<'_>, keys: &[&'static str], when: &str) {
    for key in keys {
        if table.get_secret(key).is_some() {
            table.ignore(key, when);
        }
    }
}

/// Whether it is `sync`.
fn mode(text: &str) -> Result<bool, Fault> {
    value::choice(text, &[("sync", true), ("async", false)])
}

fn file(text: &str) -> Result<PathBuf, Fault> {
    if value::is_windows_path(text) {
        return Err("this looks like a Windows path; write a Linux path".into());
    }

    let path: PathBuf =
        Path::new(text).components().filter(|part| *part != std::path::Component::CurDir).collect();
    match path.file_name() {
        Some(name) if name != "lock" => Ok(path),
        _ => Err("write the name of a file, such as orders.db".into()),
    }
}
