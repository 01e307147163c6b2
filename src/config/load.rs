//! Finds the files of a configuration, parses each in turn, and decides what a missing one means.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::address::Hosts;
use super::destinations_file::{self, Channels, Surroundings};
use super::diagnostic::{ConfigError, Diagnostic, Report};
use super::entry::Entry;
use super::files::{self, File, Files, Role};
use super::main_file::{self, MainFile};
use super::settings::Config;
use super::source::{Line, Source};
use super::table::Keys;
use super::{
    Folder, acl_file, aliases_file, bridges_file, channels_file, definitions_file, durables_file,
    groups_file, routes_file, stores_file, transports_file, users_file,
};
use crate::destination::{DestinationKind, is_system};

/// What a folder's main file may be called, in order of preference.
pub(super) const MAIN_FILE_NAMES: [&str; 2] = ["ringcast.conf", "tibemsd.conf"];

/// A configuration that can be used, and what its owner should know about it.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<Diagnostic>,
}

impl Config {
    /// Reads a main file, or the one in a folder, and the files that it names.
    pub fn load(file_or_dir: &Path) -> Result<Loaded, ConfigError> {
        Folder::open(file_or_dir).map(|(_, loaded)| loaded)
    }
}

/// Files, and what they say. Clones share all that is large.
#[derive(Clone, Default)]
pub(super) struct State {
    /// Has channels only if multicast was on at the start.
    pub files: Files,
    pub config: Config,
    pub warnings: BTreeMap<Role, Vec<Diagnostic>>,
    /// What the main file says now.
    pub is_multicast: bool,
    pub keys: Keys,
    hosts: Hosts,
}

impl State {
    /// Parses every file. Those of `known` are not read again, and `built_in` stand in for
    /// missing ones.
    pub fn load(
        main: PathBuf,
        known: &Files,
        built_in: &[(Role, &str)],
        hosts: Hosts,
    ) -> Result<Self, ConfigError> {
        let (mut state, mut errors) = (Self { hosts, ..Self::default() }, Vec::new());
        let mut waiting = vec![(Role::Main, main, true)];
        while let Some((role, path, is_named)) = waiting.pop() {
            let mut report = Report::new(path.clone());
            let file = known.get(&role).cloned().unwrap_or_else(|| {
                let bytes = files::read(&path).unwrap_or_else(|error| {
                    report.error(None, format!("cannot read this file: {error}"));
                    Some([].into())
                });
                let is_original = bytes.is_some();
                let stand_in = built_in.iter().find(|it| it.0 == role && bytes.is_none());
                let bytes = bytes.or(stand_in.map(|(_, text)| text.as_bytes().into()));
                File { path, bytes, is_built_in: stand_in.is_some(), is_original, is_named }
            });
            state.files.insert(role, file);
            let mut others = state.parse(role, &mut report);
            others.retain(|(role, ..)| *role != Role::Channels || state.is_multicast);
            waiting.extend(others.into_iter().rev());
            errors.extend(state.conclude(role, report).err().into_iter().flat_map(|it| it.errors));
        }
        if errors.is_empty() { Ok(state) } else { Err(ConfigError { errors }) }
    }

    /// What the next start would make of these files.
    pub fn restarted(&self) -> Result<Self, ConfigError> {
        Self::load(self.files[&Role::Main].path.clone(), &self.files, &[], self.hosts)
    }

    /// Parses one file again. The files and channels stay those of the start.
    pub fn reload(&mut self, role: Role) -> Result<(), ConfigError> {
        let mut report = Report::new(self.files[&role].path.clone());
        self.parse(role, &mut report);
        self.conclude(role, report)
    }

    pub fn loaded(&self) -> Loaded {
        Loaded {
            config: self.config.clone(),
            warnings: self.warnings.values().flatten().cloned().collect(),
        }
    }

    fn conclude(&mut self, role: Role, report: Report) -> Result<(), ConfigError> {
        self.warnings.insert(role, report.conclude()?);
        Ok(())
    }

    /// Puts what a file says into `config`, and returns the files that it names.
    fn parse(&mut self, role: Role, report: &mut Report) -> Vec<(Role, PathBuf, bool)> {
        let Some(bytes) = self.files[&role].bytes.clone() else {
            self.do_without(role, report);
            return Vec::new();
        };
        let source = match Source::decode(&bytes) {
            Ok(source) => source,
            Err(error) => {
                report.error(None, format!("cannot read this file: {error}"));
                return Vec::new();
            }
        };
        let lines = &source.lines_of(role, report);
        let config = &mut self.config;
        match role {
            Role::Main => {
                let MainFile { config: said, paths, is_multicast, keys } =
                    main_file::read(lines, self.hosts, report);
                *config = Config {
                    channels: config.channels.clone(),
                    stores: config.stores.clone(),
                    transports: config.transports.clone(),
                    nats_transports: config.nats_transports.clone(),
                    ..said.with_entries_of(config)
                };
                (self.is_multicast, self.keys) = (is_multicast, keys);
                return paths;
            }
            Role::Channels => config.channels = channels_file::read(lines, report),
            Role::Stores => config.stores = stores_file::read(lines, report),
            Role::Queues => self.set_entries(DestinationKind::Queue, lines, report),
            Role::Topics => self.set_entries(DestinationKind::Topic, lines, report),
            Role::Bridges => {
                config.catalog.set_bridges(bridges_file::read(lines, &config.catalog, report))
            }
            Role::Durables => config.durables = durables_file::read(lines, &config.catalog, report),
            Role::Users => config.access.set_users(users_file::read(lines, report)),
            Role::Groups => {
                config.access.set_groups(groups_file::read(lines, &config.access, report))
            }
            Role::Acl => config.access.set_grants(acl_file::read(lines, &config.access, report)),
            Role::Factories => {
                config.factories = definitions_file::read_factories(lines, report).into()
            }
            Role::Routes => {
                let (listed, followed) = routes_file::read(lines, config, report);
                (config.routes, config.route_sections) = (listed.into(), followed.into());
            }
            Role::Transports => {
                let aborts = config.startup_aborts.on_transport;
                let (defined, started) = transports_file::read(lines, aborts, report);
                (config.transports, config.nats_transports) = (defined.into(), started.into());
            }
            Role::Aliases => config.aliases = aliases_file::read(lines, report).into(),
        }
        Vec::new()
    }

    fn set_entries(&mut self, kind: DestinationKind, lines: &[Line<'_>], report: &mut Report) {
        let Config { channels, stores, transports, routing, flow_control, authorization, .. } =
            &self.config;
        let surroundings = Surroundings {
            channels: self
                .files
                .get(&Role::Channels)
                .map(|file| Channels { defined: channels, path: &file.path }),
            stores,
            transports,
            routing: *routing,
            server_name: &self.config.server_name,
            flow_control: *flow_control,
            authorization: *authorization,
        };
        let entries = destinations_file::read(lines, kind, surroundings, report);
        if entries.iter().all(|entry| is_system(entry.pattern.as_str())) {
            let remedy = "a line with just `>` allows any name";
            report.warn(None, format!("no entries, so clients can use no {kind}; {remedy}"));
        }
        self.config.catalog.set_entries(kind, entries);
    }

    fn do_without(&mut self, role: Role, report: &mut Report) {
        let outcome = match role {
            Role::Main => {
                let remedy =
                    "give `--config` a main file, or a folder with a ringcast.conf or tibemsd.conf";
                return report.error(None, format!("no such file; {remedy}"));
            }
            Role::Users | Role::Acl if self.config.authorization => {
                let remedy = "restore it, or create it empty";
                return report
                    .error(None, format!("no such file, and `authorization` is on; {remedy}"));
            }
            Role::Channels => "nothing is multicast; create it to define channels".into(),
            Role::Queues | Role::Topics => {
                let kind = if role == Role::Queues {
                    DestinationKind::Queue
                } else {
                    DestinationKind::Topic
                };
                self.config.catalog.set_entries(kind, vec![Entry::any()]);
                format!(
                    "any {kind} is created on first use, with default properties; create it to limit the names"
                )
            }
            _ if self.files[&role].is_named => {
                "it counts as empty; create it, or remove its key".into()
            }
            // Most configurations need few of the other files.
            _ => return,
        };
        if self.config.startup_aborts.on_missing_file {
            report
                .error(None, "no such file, and `startup_abort_list` has CONFIG_FILES; restore it");
        } else {
            report.warn(None, format!("no such file, so {outcome}"));
        }
    }
}

pub(super) fn find_main_file(file_or_dir: &Path) -> PathBuf {
    if !file_or_dir.is_dir() {
        return file_or_dir.into();
    }
    let candidates = MAIN_FILE_NAMES.map(|name| file_or_dir.join(name));
    // A broken link is a fault to report, not a reason to start on the other file.
    let found = candidates.iter().find(|path| path.symlink_metadata().is_ok());
    found.unwrap_or(&candidates[0]).clone()
}
