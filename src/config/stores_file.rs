//! stores.conf: one section for each store, which may also change a built-in one.

use std::path::{Path, PathBuf};

use super::diagnostic::{Report, quote};
use super::source::Line;
use super::syntax::{self, Section};
use super::table::Table;
use super::units::{GB, KB, MB};
use super::value::{self, Fault};
use crate::store::Settings;

/// The indexes of two of the built-in stores in [`Config::stores`](super::Config::stores).
pub const META_STORE: u16 = 0;
pub const NONFAILSAFE_STORE: u16 = 2;
const MAX_STORES: usize = 256;
const MAX_NAME_BYTES: usize = 127;
/// Large enough that starting one is rare, and small enough that a store in use needs only 20 MB.
const SEGMENT_BYTES: u32 = 4 * MB as u32;
const META_SEGMENT_BYTES: u32 = 256 * KB as u32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreConfig {
    pub name: String,
    /// Relative to the data directory, unless it is absolute. It has a last element.
    pub file: PathBuf,
    /// `mode=sync`
    pub is_failsafe: bool,
    /// `type=mstore`
    pub keeps_index: bool,
    pub minimum_bytes: u64,
    /// `file_truncate`
    pub shrinks: bool,
    pub segment_bytes: u32,
}

impl StoreConfig {
    pub fn new(name: &str, file: &str, is_failsafe: bool) -> Self {
        let (name, file) = (name.into(), file.into());
        Self {
            name,
            file,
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

    /// Ringcast keeps to a folder of its own in `directory`, which may also hold EMS's files.
    pub fn folder(directory: &Path) -> PathBuf {
        directory.join("ringcast")
    }

    pub fn settings(&self, data_dir: &Path) -> Settings {
        let file = data_dir.join(&self.file);
        Settings {
            name: self.name.clone(),
            directory: Self::folder(file.parent().unwrap_or(data_dir))
                .join(file.file_name().unwrap_or_default()),
            is_failsafe: self.is_failsafe,
            keeps_index: self.keeps_index,
            segment_bytes: self.segment_bytes,
            minimum_bytes: self.minimum_bytes,
            shrinks: self.shrinks,
        }
    }
}

impl super::Config {
    /// A store's folder that is not there, if `startup_abort_list` makes that stop a start. A
    /// store makes its own files only when it is first used, so their absence says nothing.
    pub fn missing_store_folder(&self) -> Option<(PathBuf, std::io::Error)> {
        let stores = self.stores.iter().filter(|_| self.startup_aborts.on_missing_store);
        let mut folders = stores.filter_map(|store| {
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
        if let Some(other) = stores[..index].iter().find(|other| other.file == store.file) {
            let line = sections
                .iter()
                .find(|section| [&store.name, &other.name].iter().any(|name| *name == section.name))
                .map(|section| section.line());
            report.error(
                line,
                format!(
                    "stores {} and {} have the same `file`; give each its own",
                    quote(&other.name),
                    quote(&store.name)
                ),
            );
        }
    }
    stores
}

fn store(section: &Section<'_>, default: StoreConfig, report: &mut Report) -> StoreConfig {
    let mut table = Table::new(section.body, report);
    let keeps_index = table.get("type", keeps_index);
    // A database store has no file, and its type is the fault to name.
    let has_bad_type = keeps_index.is_none() && table.line_of("type").is_some();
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
    let mode = table.get("mode", |text| value::choice(text, &[("sync", true), ("async", false)]));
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
        keeps_index: keeps_index.unwrap_or(default.keeps_index),
        file: table.get("file", file).unwrap_or(default.file),
        is_failsafe: is_meta || mode.unwrap_or(default.is_failsafe),
        minimum_bytes: table
            .get("file_minimum", |text| value::size(text, 0..=1024 * GB))
            .unwrap_or(default.minimum_bytes),
        shrinks: table.get("file_truncate", value::boolean).unwrap_or(default.shrinks),
        ..default
    };
    table.finish(&["dbstore_driver_password", "dbstore_driver_url", "dbstore_driver_username"]);
    store
}

fn keeps_index(text: &str) -> Result<bool, Fault> {
    if text.eq_ignore_ascii_case("dbstore") {
        return Err("this version has no database store; write `file` or `mstore`".into());
    }
    value::choice(text, &[("file", false), ("mstore", true)])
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
