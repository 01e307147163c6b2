//! Changes to factories.conf and routes.conf.

use super::spelling::{self, header};
use super::{Editor, Outcome, already_exists, invalid, not_found};
use crate::config::diagnostic::Report;
use crate::config::files::Role;
use crate::config::source::Line;
use crate::config::syntax::{self, Section};
use crate::config::{DefinitionKind, Edit, Setting};

/// A route may have many of each.
const REPEATING_KEYS: [&str; 2] = ["incoming_topic", "outgoing_topic"];

impl Editor {
    pub(super) fn create_definition(
        &mut self,
        kind: DefinitionKind,
        name: &str,
        settings: &[Setting],
    ) -> Outcome {
        let (role, noun) = describe(kind);
        self.edit(role, |lines, patch| {
            if !called(lines, name).is_empty() {
                return Err(already_exists(noun, name));
            }
            patch.append(header("", name)?);
            for setting in settings {
                patch.append(format!("  {}", assignment(setting)?));
            }
            Ok(())
        })
    }

    pub(super) fn delete_definition(&mut self, kind: DefinitionKind, name: &str) -> Outcome {
        let (role, noun) = describe(kind);
        self.edit(role, |lines, patch| {
            let sections = called(lines, name);
            for section in &sections {
                section.body.iter().chain([&section.header]).for_each(|line| patch.remove(line));
            }
            if sections.is_empty() { Err(not_found(noun, name)) } else { Ok(()) }
        })
    }

    /// `setprop` keeps the `url` and `type` unless it names them.
    pub(super) fn edit_definition(
        &mut self,
        kind: DefinitionKind,
        name: &str,
        edit: Edit,
        settings: &[Setting],
    ) -> Outcome {
        let (role, noun) = describe(kind);
        self.edit(role, |lines, patch| {
            let section = called(lines, name).pop().ok_or_else(|| not_found(noun, name))?;
            let mut waiting = Vec::from_iter(settings.iter().filter(|_| edit != Edit::Remove));
            for line in section.body {
                let key =
                    line.text.split('=').next().unwrap_or_default().trim().to_ascii_lowercase();
                let is_named = |setting: &Setting| setting.name.eq_ignore_ascii_case(&key);
                if edit == Edit::Add && REPEATING_KEYS.contains(&&*key) {
                    continue;
                } else if let Some(place) = waiting.iter().position(|setting| is_named(setting)) {
                    patch.replace(line, assignment(waiting.remove(place))?);
                } else if settings.iter().any(is_named)
                    || (edit == Edit::Set && !matches!(&*key, "url" | "type"))
                {
                    patch.remove(line);
                }
            }
            let last = section.body.last().unwrap_or(&section.header);
            for setting in waiting {
                patch.insert_after(last, format!("  {}", assignment(setting)?));
            }
            Ok(())
        })
    }
}

fn describe(kind: DefinitionKind) -> (Role, &'static str) {
    match kind {
        DefinitionKind::Factory => (Role::Factories, "factory"),
        DefinitionKind::Route => (Role::Routes, "route"),
    }
}

fn called<'a>(lines: &'a [Line<'a>], name: &str) -> Vec<Section<'a>> {
    let mut sections = syntax::sections(lines, &mut Report::default());
    sections.retain(|section| section.name == name);
    sections
}

fn assignment(setting: &Setting) -> Outcome<String> {
    let key = spelling::key(&setting.name)?;
    match setting.value {
        Some(_) => Ok(format!("{key} = {}", spelling::value(setting)?)),
        None => Err(invalid(format!("`{key}` needs a value; add `=` and the value"))),
    }
}
