//! Changes to acl.conf.

use super::spelling::{shown, word};
use super::{Editor, Outcome, invalid};
use crate::config::files::Role;
use crate::config::source::Line;
use crate::config::{AdminRight, ChangeError, Grant, Permission, acl_file};

impl Editor {
    /// Adds to the line that the principal has for that name, if it has one.
    pub(super) fn grant(&mut self, grant: &Grant) -> Outcome {
        self.require(&grant.principal)?;
        let given = rights(grant);
        if given.is_empty() {
            return Err(invalid("name at least one right"));
        }
        self.edit(Role::Acl, |lines, patch| {
            let held = held(lines, grant);
            let mut rights = held.last().map(|(_, rights)| rights.clone()).unwrap_or_default();
            let count = rights.len();
            for right in given {
                if !rights.contains(&right)
                    && held.iter().all(|(_, rights)| !rights.contains(&right))
                {
                    rights.push(right);
                }
            }
            match held.last() {
                _ if rights.len() == count => {}
                Some((line, _)) => patch.replace(line, spell(grant, &rights)?),
                None => patch.append(spell(grant, &rights)?),
            }
            Ok(())
        })
    }

    pub(super) fn revoke(&mut self, grant: &Grant) -> Outcome {
        let taken = rights(grant);
        let goes = |right: &&str| taken.contains(right) || taken.contains(&AdminRight::All.name());
        self.edit(Role::Acl, |lines, patch| {
            let mut held = held(lines, grant);
            held.retain(|(_, rights)| rights.iter().any(goes));
            if held.is_empty() {
                let (noun, name) = (grant.principal.noun(), shown(grant.principal.name()));
                return Err(ChangeError::NotFound(format!(
                    "{noun} {name} has no such grant; a right that comes from a group, a pattern \
                     or a wider right is revoked there"
                )));
            }
            for (line, mut rights) in held {
                rights.retain(|right| !goes(right));
                match rights.is_empty() {
                    true => patch.remove(line),
                    false => patch.replace(line, spell(grant, &rights)?),
                }
            }
            Ok(())
        })
    }

    pub(super) fn remove_grants(&mut self, goes: impl Fn(&Grant) -> bool) -> Outcome {
        if !self.state.config.access.grants().any(&goes) {
            return Ok(());
        }
        self.remove_lines(Role::Acl, |line| acl_file::grant(line.text).is_ok_and(|it| goes(&it)))
    }
}

/// The lines with the principal and the name of `like`, each with its rights.
fn held<'a>(lines: &'a [Line<'a>], like: &Grant) -> Vec<(&'a Line<'a>, Vec<&'static str>)> {
    let scope = |grant: &Grant| match &grant.permission {
        Permission::Destination { kind, pattern, .. } => Some((*kind, pattern.clone())),
        Permission::Admin(_) => None,
    };
    let named = lines.iter().filter(|line| line.text.contains(like.principal.name()));
    let grants = named.filter_map(|line| Some((line, acl_file::grant(line.text).ok()?)));
    let same = grants.filter(|(_, it)| it.principal == like.principal && scope(it) == scope(like));
    same.map(|(line, grant)| (line, rights(&grant))).collect()
}

fn rights(grant: &Grant) -> Vec<&'static str> {
    match &grant.permission {
        Permission::Destination { rights, .. } => rights.iter().map(|right| right.name()).collect(),
        Permission::Admin(rights) => rights.iter().map(|right| right.name()).collect(),
    }
}

fn spell(Grant { principal, permission }: &Grant, rights: &[&str]) -> Outcome<String> {
    let scope = match permission {
        Permission::Destination { kind, pattern, .. } => {
            format!("{}={}", kind.to_string().to_uppercase(), word("a name", pattern.as_str())?)
        }
        Permission::Admin(_) => "ADMIN".into(),
    };
    let (noun, name) = (principal.noun().to_uppercase(), word("a name", principal.name())?);
    Ok(format!("{scope} {noun}={name} PERM={}", rights.join(",")))
}
