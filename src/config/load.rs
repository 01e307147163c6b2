//! Finds the files of a configuration, reads each in turn, and decides what a missing one means.

use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use super::destinations_file::{self, Channels, Surroundings};
use super::diagnostic::{ConfigError, Diagnostic, Report};
use super::entry::Entry;
use super::main_file::{self, MainFile};
use super::settings::Config;
use super::source::{Line, Source};
use super::{bridges_file, channels_file, durables_file, stores_file};
use crate::destination::{DestinationKind, is_system};

/// What a folder's main file may be called, in order of preference.
const MAIN_FILE_NAMES: [&str; 2] = ["ringcast.conf", "tibemsd.conf"];

/// A configuration that can be used, and what its owner should know about it.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<Diagnostic>,
}

impl Config {
    /// Reads a main file, or the one in a folder, and the files that it names.
    pub fn load(file_or_dir: &Path) -> Result<Loaded, ConfigError> {
        let mut loader = Loader::default();
        let config = loader.config(file_or_dir);
        let warnings = Report::conclude(loader.reports)?;
        Ok(Loaded { config, warnings })
    }
}

#[derive(Default)]
struct Loader {
    reports: Vec<Report>,
}

impl Loader {
    fn config(&mut self, file_or_dir: &Path) -> Config {
        let Some(MainFile { mut config, queues, topics, stores, durables, bridges, channels }) =
            self.main_file(file_or_dir)
        else {
            return Config::default();
        };
        if let Some(path) = &channels {
            config.channels = self.read(path, channels_file::read).unwrap_or_else(|report| {
                report.warn(
                    None,
                    "no such file, so nothing is multicast; create it to define channels",
                );
                Vec::new()
            });
        }
        let channels = channels.as_deref().map(|path| Channels { defined: &config.channels, path });
        // Most configurations need no stores, bridges or durables file, so a missing one is quiet.
        config.stores = self.read(&stores, stores_file::read).unwrap_or(config.stores);
        let surroundings =
            Surroundings { channels, stores: &config.stores, flow_control: config.flow_control };
        config.catalog = Catalog::new(
            self.entries(&queues, DestinationKind::Queue, surroundings),
            self.entries(&topics, DestinationKind::Topic, surroundings),
        );
        let read_bridges = |lines: &[Line<'_>], report: &mut Report| {
            bridges_file::read(lines, &config.catalog, report)
        };
        let spans = self.read(&bridges, read_bridges).unwrap_or_default();
        config.catalog.set_bridges(spans);
        let read_durables = |lines: &[Line<'_>], report: &mut Report| {
            durables_file::read(lines, &config.catalog, report)
        };
        config.durables = self.read(&durables, read_durables).unwrap_or_default();
        config
    }

    fn main_file(&mut self, file_or_dir: &Path) -> Option<MainFile> {
        let remedy =
            "give `--config` a main file, or a folder with a ringcast.conf or tibemsd.conf";
        self.read(&find_main_file(file_or_dir), main_file::read)
            .map_err(|report| report.error(None, format!("no such file; {remedy}")))
            .ok()
    }

    fn entries(
        &mut self,
        path: &Path,
        kind: DestinationKind,
        surroundings: Surroundings<'_>,
    ) -> Vec<Entry> {
        let entries = self.read(path, |lines, report| {
            let entries = destinations_file::read(lines, kind, surroundings, report);
            if entries.iter().all(|entry| is_system(entry.pattern.as_str())) {
                let remedy = "a line with just `>` allows any name";
                report.warn(None, format!("no entries, so clients can use no {kind}; {remedy}"));
            }
            entries
        });
        entries.unwrap_or_else(|report| {
            let outcome = format!("any {kind} is created on first use, with default properties");
            report.warn(None, format!("no such file, so {outcome}; create it to limit the names"));
            vec![Entry::any()]
        })
    }

    /// What `parse` makes of a file. If the file is missing, its report, to say what follows.
    fn read<T>(
        &mut self,
        path: &Path,
        parse: impl FnOnce(&[Line<'_>], &mut Report) -> T,
    ) -> Result<T, &mut Report> {
        let index = self.reports.len();
        self.reports.push(Report::new(path.into()));
        let report = &mut self.reports[index];
        match Source::open(report) {
            Some(source) => Ok(parse(&source.lines(report), report)),
            None => Err(report),
        }
    }
}

fn find_main_file(file_or_dir: &Path) -> PathBuf {
    if !file_or_dir.is_dir() {
        return file_or_dir.into();
    }
    let candidates = MAIN_FILE_NAMES.map(|name| file_or_dir.join(name));
    // A broken link is a fault to report, not a reason to start on the other file.
    let found = candidates.iter().find(|path| path.symlink_metadata().is_ok());
    found.unwrap_or(&candidates[0]).clone()
}
