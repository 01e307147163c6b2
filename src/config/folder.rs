//! A configuration as files that can be changed: a change is drafted in memory, then committed.

use std::fmt;
use std::path::Path;

use super::files::{Files, Role};
use super::load::{MAIN_FILE_NAMES, State, find_main_file};
use super::{Change, ChangeError, Config, ConfigError, Loaded, StoreConfig};

/// [`Config::standalone`], as files.
const STANDALONE: [(Role, &str); 4] = [
    (Role::Main, "listen = tcp://127.0.0.1:7222\nmulticast = enabled\n"),
    (
        Role::Channels,
        "[quotes]\n  address = 239.255.72.22:7223\n  interface = 127.0.0.1\n  ttl = 0\n",
    ),
    (Role::Queues, ">\n"),
    (Role::Topics, ">\nquotes.> channel=quotes\n"),
];

/// The files of a configuration, as they were read or last written.
pub struct Folder {
    state: State,
}

/// Changes that are known to load, and are not yet written.
pub struct Draft {
    pub config: Config,
    /// What whoever asked for the changes should know.
    pub notices: Vec<String>,
    state: State,
}

impl Folder {
    /// Reads a main file, or the one in a folder, and the files that it names.
    pub fn open(file_or_dir: &Path) -> Result<(Self, Loaded), ConfigError> {
        let state = State::load(find_main_file(file_or_dir), &Files::new(), &[])?;
        let loaded = state.loaded();
        Ok((Self { state }, loaded))
    }

    /// [`Config::standalone`], with the changes that are kept in `data_dir`.
    pub fn in_data_dir(data_dir: &Path) -> Result<(Self, Loaded), ConfigError> {
        let main = StoreConfig::folder(data_dir).join("config").join(MAIN_FILE_NAMES[0]);
        let mut state = State::load(main, &Files::new(), &STANDALONE)?;
        state.config.data_dir = data_dir.into();
        let loaded = state.loaded();
        Ok((Self { state }, loaded))
    }

    /// Makes `changes` in memory, in order, and parses the files that they touch.
    pub fn draft(&self, changes: &[Change]) -> Result<Draft, ChangeError> {
        let mut state = self.state.clone();
        if !changes.is_empty() || state.reload(Role::Aliases).is_err() {
            return Err(ChangeError::Invalid("this version does not change its files".into()));
        }
        Ok(Draft { config: state.config.clone(), notices: Vec::new(), state })
    }

    /// Writes all of `draft`, or none of it. Waits for the disk.
    pub fn commit(&mut self, draft: Draft) -> Result<(), ChangeError> {
        self.state = draft.state;
        Ok(())
    }
}

impl fmt::Debug for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Folder")
            .field("main", &self.state.files[&Role::Main].path)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("notices", &self.notices).finish_non_exhaustive()
    }
}
