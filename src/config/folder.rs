//! A configuration as files that can be changed: a change is drafted in memory, then committed.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::address::Hosts;
use super::edit::Editor;
use super::files::{Files, Role};
use super::load::{MAIN_FILE_NAMES, State, find_main_file};
use super::saving::{self, Step};
use super::{Change, ChangeError, Config, ConfigError, Diagnostic, Loaded, StoreConfig};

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
    state: Arc<State>,
}

/// Changes that are known to load, and are not yet written.
pub struct Draft {
    pub config: Config,
    /// What whoever asked for the changes should know.
    pub notices: Vec<String>,
    base: Arc<State>,
    state: State,
    steps: Vec<Step>,
}

impl Folder {
    /// Reads a main file, or the one in a folder, and the files that it names.
    pub fn open(file_or_dir: &Path) -> Result<(Self, Loaded), ConfigError> {
        State::load(find_main_file(file_or_dir), &Files::new(), &[], Hosts::LookUp).map(Self::new)
    }

    /// The same with no use of the network. Host names get stand-ins, so no broker can run on it.
    pub fn open_offline(file_or_dir: &Path) -> Result<(Self, Loaded), ConfigError> {
        State::load(find_main_file(file_or_dir), &Files::new(), &[], Hosts::StandIn).map(Self::new)
    }

    /// [`Config::standalone`], with the changes that are kept in `data_dir`.
    pub fn in_data_dir(data_dir: &Path) -> Result<(Self, Loaded), ConfigError> {
        let main = StoreConfig::folder(data_dir).join("config").join(MAIN_FILE_NAMES[0]);
        let mut state = State::load(main, &Files::new(), &STANDALONE, Hosts::LookUp)?;
        state.config.data_dir = data_dir.into();
        let was_changed = state.files.values().any(|file| file.is_original);
        for (role, file) in &mut state.files {
            // Ringcast wrote all of these, so there is no original to keep.
            file.is_original = false;
            if was_changed && file.is_built_in {
                let message = "no such file, so the built-in one is used, without any `authorization` or `secure` that was set there; restore it".into();
                let warning = Diagnostic::of_file(&file.path, message);
                state.warnings.entry(*role).or_default().push(warning);
            }
        }
        Ok(Self::new(state))
    }

    fn new(state: State) -> (Self, Loaded) {
        let loaded = state.loaded();
        (Self { state: Arc::new(state) }, loaded)
    }

    /// The files that exist, the main one first.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let files =
            self.state.files.values().filter(|file| file.bytes.is_some() && !file.is_built_in);
        files.map(|file| file.path.as_path())
    }

    /// The keys of the main file that take effect, with their values as written. A password's is `***`.
    pub fn settings(&self) -> &[(&'static str, String)] {
        &self.state.keys.in_effect
    }

    /// The copy of the users file from before its first change, if there is one.
    pub fn original_users_file(&self) -> Option<PathBuf> {
        let path = self.state.files[&Role::Users].path.canonicalize().ok()?;
        Some(saving::copy_of(&path)).filter(|copy| copy.exists())
    }

    /// Makes `changes` in memory, in order, and parses the files that they touch.
    pub fn draft(&self, changes: &[Change]) -> Result<Draft, ChangeError> {
        let mut editor = Editor::new(State::clone(&self.state));
        editor.apply_all(changes)?;
        let Editor { state, steps, notices } = editor;
        Ok(Draft { config: state.config.clone(), notices, base: self.state.clone(), state, steps })
    }

    /// Writes all of `draft`, or none of it. Waits for the disk.
    pub fn commit(&mut self, draft: Draft) -> Result<(), ChangeError> {
        if !Arc::ptr_eq(&draft.base, &self.state) {
            return Err(ChangeError::Invalid("another change came first; try again".into()));
        } else if !draft.steps.is_empty() {
            saving::save(saving::folder_of(self.main_path()), &draft.steps)?;
            self.state = Arc::new(draft.state);
        }
        Ok(())
    }

    fn main_path(&self) -> &Path {
        &self.state.files[&Role::Main].path
    }
}

impl fmt::Debug for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Folder").field("main", &self.main_path()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("notices", &self.notices).finish_non_exhaustive()
    }
}
