//! Turns changes into edits of the files' text, in memory. Each edited file is parsed again at
//! once, so the files load after every step. A change takes its steps in an order in which none
//! allows more than the files did before it or do after it.

mod accounts;
mod definitions;
mod destinations;
mod grants;
mod server;
mod spelling;

use std::sync::Arc;

use super::files::Role;
use super::load::State;
use super::saving::Step;
use super::sheet::{Patch, Sheet};
use super::source::{Line, MAX_FILE_BYTES};
use super::units::format_size;
use super::{Change, ChangeError, ConfigError};

type Outcome<T = ()> = Result<T, ChangeError>;

pub(super) struct Editor {
    pub state: State,
    pub steps: Vec<Step>,
    pub notices: Vec<String>,
}

impl Editor {
    pub fn new(state: State) -> Self {
        Self { state, steps: Vec::new(), notices: Vec::new() }
    }

    pub fn apply_all(&mut self, changes: &[Change]) -> Outcome {
        let aborts = self.state.config.startup_aborts;
        // Deleting many destinations rewrites each file once.
        let deleted_kind = |change: &Change| match change {
            Change::DeleteDestination { kind, .. } => Some(*kind),
            _ => None,
        };
        for run in
            changes.chunk_by(|a, b| deleted_kind(a).is_some() && deleted_kind(a) == deleted_kind(b))
        {
            self.apply(run)?;
        }
        if self.steps.is_empty() {
            return Ok(());
        }
        let State { files, is_multicast, config, .. } = &self.state;
        if *is_multicast != files.contains_key(&Role::Channels) || config.startup_aborts != aborts {
            // The next start reads the files differently, and has to succeed too.
            self.state.restarted().map_err(|error| {
                invalid(format!("the next start would fail: {}", error.errors[0]))
            })?;
        }
        let built_in = Vec::from_iter(
            files.iter().filter(|(_, file)| file.is_built_in).map(|(role, _)| *role),
        );
        // The folder in a data directory is made whole, so that it can serve as a `--config`.
        for role in built_in {
            self.record(role, self.state.files[&role].bytes.clone().unwrap_or_default());
        }
        Ok(())
    }

    fn apply(&mut self, run: &[Change]) -> Outcome {
        match &run[0] {
            Change::CreateDestination { kind, name, properties } => {
                self.create_destination(*kind, name, properties)
            }
            Change::DeleteDestination { kind, .. } => {
                let names = run.iter().filter_map(|change| match change {
                    Change::DeleteDestination { name, .. } => Some(name.as_str()),
                    _ => None,
                });
                self.delete_destinations(*kind, &names.collect())
            }
            Change::EditDestination { kind, name, edit, properties } => {
                self.edit_destination(*kind, name, *edit, properties)
            }
            Change::CreateUser { name, description, password } => {
                self.create_user(name, description, password)
            }
            Change::DeleteUser { name } => self.delete_user(name),
            Change::SetPassword { user, password } => self.set_password(user, password),
            Change::CreateGroup { name, description } => self.create_group(name, description),
            Change::DeleteGroup { name } => self.delete_group(name),
            Change::AddMember { group, user } => self.add_member(group, user),
            Change::RemoveMember { group, user } => self.remove_member(group, user),
            Change::Grant(grant) => self.grant(grant),
            Change::Revoke(grant) => self.revoke(grant),
            Change::CreateBridge { source_kind, source, target, selector } => {
                self.create_bridge(*source_kind, source, target, selector.as_deref())
            }
            Change::DeleteBridge { source_kind, source, target } => {
                self.delete_bridge(*source_kind, source, target)
            }
            Change::CreateDurable(durable) => self.create_durable(durable),
            Change::DeleteDurable { name, client_id } => self.delete_durable(name, client_id),
            Change::CreateDefinition { kind, name, settings } => {
                self.create_definition(*kind, name, settings)
            }
            Change::DeleteDefinition { kind, name } => self.delete_definition(*kind, name),
            Change::EditDefinition { kind, name, edit, settings } => {
                self.edit_definition(*kind, name, *edit, settings)
            }
            Change::CreateAlias(alias) => self.create_alias(alias),
            Change::DeleteAlias { name } => self.delete_alias(name),
            Change::SetServer(setting) => self.set_server(setting),
        }
    }

    /// Patches the file of `role`, making it if need be, and parses it again.
    fn edit(
        &mut self,
        role: Role,
        make: impl FnOnce(&[Line<'_>], &mut Patch) -> Outcome,
    ) -> Outcome {
        let file = &self.state.files[&role];
        // A missing file of destinations allows any name, and so must the one that replaces it.
        let missing: &[u8] = if matches!(role, Role::Queues | Role::Topics) { b">\n" } else { b"" };
        let sheet = Sheet::new(role, file.bytes.as_deref().unwrap_or(missing));
        let mut patch = Patch::default();
        make(&sheet.lines(), &mut patch)?;
        let bytes = sheet.patched(patch);
        let path = file.path.display();
        if file.bytes.as_deref() == Some(&bytes) {
            return Ok(());
        } else if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = format_size(MAX_FILE_BYTES);
            return Err(invalid(format!(
                "{path} would be larger than {limit}; replace entries with wildcards"
            )));
        } else if self.state.files.iter().any(|(other, it)| *other != role && it.path == file.path)
        {
            return Err(invalid(format!(
                "two keys of the main file name {path}; give each its own file"
            )));
        }
        self.record(role, bytes.into());
        self.reload(role)
    }

    fn record(&mut self, role: Role, new: Arc<[u8]>) {
        let Some(file) = self.state.files.get_mut(&role) else { return };
        let old = file.bytes.replace(new.clone()).filter(|_| !file.is_built_in);
        let keeps_copy = std::mem::take(&mut file.is_original);
        file.is_built_in = false;
        match self.steps.last_mut() {
            Some(last) if last.path == file.path => last.new = new,
            _ => {
                let is_private =
                    matches!(role, Role::Users | Role::Main | Role::Factories | Role::Routes);
                self.steps.push(Step { path: file.path.clone(), old, new, keeps_copy, is_private });
            }
        }
    }

    /// Parses a file again. Its new warnings become notices.
    fn reload(&mut self, role: Role) -> Outcome {
        let before = self.state.warnings.remove(&role).unwrap_or_default();
        self.state.reload(role).map_err(|ConfigError { errors }| {
            invalid(Vec::from_iter(errors.into_iter().map(|error| error.message)).join("; "))
        })?;
        for warning in &self.state.warnings[&role] {
            let is_old = before
                .iter()
                .any(|old| old.message == warning.message && old.repeats >= warning.repeats);
            if !is_old && !self.notices.contains(&warning.message) {
                self.notices.push(warning.message.clone());
            }
        }
        Ok(())
    }

    fn append(&mut self, role: Role, text: String) -> Outcome {
        self.edit(role, |_, patch| {
            patch.append(text);
            Ok(())
        })
    }

    fn remove_lines(&mut self, role: Role, mut goes: impl FnMut(&Line<'_>) -> bool) -> Outcome {
        self.edit(role, |lines, patch| {
            lines.iter().filter(|line| goes(line)).for_each(|line| patch.remove(line));
            Ok(())
        })
    }
}

fn invalid(cause: impl ToString) -> ChangeError {
    ChangeError::Invalid(cause.to_string())
}

fn not_found(noun: impl std::fmt::Display, name: &str) -> ChangeError {
    ChangeError::NotFound(format!("there is no {noun} {}", spelling::shown(name)))
}

fn already_exists(noun: impl std::fmt::Display, name: &str) -> ChangeError {
    ChangeError::AlreadyExists(format!("{noun} {} already exists", spelling::shown(name)))
}
