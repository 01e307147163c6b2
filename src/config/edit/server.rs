//! Changes to the main file.

use super::{Editor, Outcome, invalid, spelling};
use crate::config::definitions_file::is_secret;
use crate::config::diagnostic::suggest;
use crate::config::files::Role;
use crate::config::main_file::usual_spelling;
use crate::config::{ADMIN_USER, Password, Setting};

/// The keys that [`Config::adopt`](crate::config::Config::adopt) takes.
const LIVE_KEYS: [&str; 9] = [
    "authorization",
    "flow_control",
    "max_client_msg_size",
    "max_connections",
    "max_destinations_per_core",
    "max_msg_memory",
    "max_subscriber_backlog",
    "msg_swapping",
    "npsend_check_mode",
];

impl Editor {
    pub(super) fn set_server(&mut self, setting: &Setting) -> Outcome {
        let key = &*usual_spelling(spelling::key(&setting.name)?);
        let known = &self.state.keys.known;
        if !known.contains(&key) {
            let remedy = suggest(key, known.iter().copied(), "docs/configuration.md lists them");
            return Err(invalid(format!("unknown key {}; {remedy}", spelling::shown(key))));
        } else if key == "store" || Role::OTHERS.iter().any(|&(_, name, _)| name == key) {
            // Whatever was written until the restart would be left behind.
            return Err(invalid(format!(
                "`{key}` names files that are in use; stop the broker, move them, and edit the main file"
            )));
        }
        let value = spelling::value(setting)?;
        let (had_authorization, had_flow_control) =
            (self.state.config.authorization, self.state.config.flow_control);
        if key == "authorization" && crate::config::value::boolean(&value).unwrap_or(false) {
            for role in [Role::Users, Role::Acl] {
                if self.state.files[&role].bytes.is_none() {
                    self.edit(role, |_, _| Ok(()))?;
                }
            }
        }
        self.write_key(key, &value)?;

        let config = &self.state.config;
        let is_admin_open =
            config.access.user(ADMIN_USER).is_some_and(|it| it.password == Password::Empty);
        if config.authorization && !had_authorization && is_admin_open {
            self.notices.push(
                "`admin` has no password, so anyone on this host can log in as `admin`; set one"
                    .into(),
            );
        }
        if is_secret(key) && !value.is_empty() {
            self.notices.push(format!(
                "`{key}` is kept in plain text; let only the broker read the main file"
            ));
        }
        if !LIVE_KEYS.contains(&key) {
            self.notices.push(format!("`{key}` is saved, and is not read until the next start"));
        }
        if config.flow_control != had_flow_control {
            self.reload(Role::Queues)?;
            self.reload(Role::Topics)?;
        }
        Ok(())
    }

    /// Leaves one line with `key`.
    fn write_key(&mut self, key: &str, value: &str) -> Outcome {
        self.edit(Role::Main, |lines, patch| {
            let mut own = Vec::from_iter(lines.iter().filter_map(|line| {
                let (name, _) = line.text.split_once('=')?;
                (usual_spelling(name.trim()) == key).then_some((line, name))
            }));
            match own.pop() {
                Some((last, name)) => {
                    patch.replace(last, format!("{name}= {value}").trim_end().into())
                }
                None if value.is_empty() => {}
                None => patch.append(format!("{key} = {value}")),
            }
            own.into_iter().for_each(|(line, _)| patch.remove(line));
            Ok(())
        })
    }
}
