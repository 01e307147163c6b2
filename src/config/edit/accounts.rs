//! Changes to users.conf and groups.conf.

use super::spelling::{plain, shown};
use super::{Editor, Outcome, already_exists, invalid, not_found};
use crate::config::files::Role;
use crate::config::groups_file::{GroupLine, classify};
use crate::config::source::{Line, is_blank};
use crate::config::users_file::{bare_name, checked_name, fields};
use crate::config::{ADMIN_GROUP, ADMIN_USER, ChangeError, EVERYONE, Password, Principal};

impl Editor {
    pub(super) fn create_user(
        &mut self,
        name: &str,
        description: &str,
        password: &Password,
    ) -> Outcome {
        self.introduce(&Principal::User(name.into()))?;
        let description = plain("a description", description)?;
        self.append(Role::Users, format!("{name}:{}:\"{description}\"", field(password)?))
    }

    pub(super) fn delete_user(&mut self, name: &str) -> Outcome {
        let principal = Principal::User(name.into());
        self.require(&principal)?;
        if name == ADMIN_USER {
            return Err(invalid("the user `admin` is built in; give it a password instead"));
        }
        self.remove_grants(|grant| grant.principal == principal)?;
        if self.state.config.access.groups_of(name).next().is_some() {
            self.remove_group_lines(|_, member| member == Some(name))?;
        }
        self.remove_lines(Role::Users, |line| defines(line, name))
    }

    pub(super) fn set_password(&mut self, user: &str, password: &Password) -> Outcome {
        self.require(&Principal::User(user.into()))?;
        let password = field(password)?;
        self.edit(Role::Users, |lines, patch| {
            let own = Vec::from_iter(lines.iter().filter(|line| defines(line, user)));
            if own.is_empty() {
                patch.append(format!("{ADMIN_USER}:{password}:\"Administrator\""));
            }
            for line in own {
                let (name, _, description) = fields(line.text).unwrap_or_default();
                patch.replace(line, format!("{name}:{password}:{description}"));
            }
            Ok(())
        })
    }

    pub(super) fn create_group(&mut self, name: &str, description: &str) -> Outcome {
        self.introduce(&Principal::Group(name.into()))?;
        self.append(Role::Groups, format!("{name}:\"{}\"", plain("a description", description)?))
    }

    pub(super) fn delete_group(&mut self, name: &str) -> Outcome {
        let principal = Principal::Group(name.into());
        self.require(&principal)?;
        if matches!(name, ADMIN_GROUP | EVERYONE) {
            return Err(invalid(format!("the group `{name}` is built in, and cannot be deleted")));
        }
        self.remove_grants(|grant| grant.principal == principal)?;
        self.remove_group_lines(|group, _| group == name)
    }

    pub(super) fn add_member(&mut self, group: &str, user: &str) -> Outcome {
        if self.is_member(group, user)? {
            let message = format!("{} is already in group {}", shown(user), shown(group));
            return Err(ChangeError::AlreadyExists(message));
        }
        self.require(&Principal::User(user.into()))?;
        check_name(user)?;
        self.edit(Role::Groups, |lines, patch| {
            let member = format!("  {user}");
            match grouped(lines).filter(|&(_, name, _)| name == group).last() {
                Some((last, ..)) => patch.insert_after(last, member),
                None => {
                    patch.append(format!("{ADMIN_GROUP}:\"Administrators\""));
                    patch.append(member);
                }
            }
            Ok(())
        })
    }

    pub(super) fn remove_member(&mut self, group: &str, user: &str) -> Outcome {
        if !self.is_member(group, user)? {
            return Err(ChangeError::NotFound(format!(
                "{} is not in group {}",
                shown(user),
                shown(group)
            )));
        } else if (group, user) == (ADMIN_GROUP, ADMIN_USER) {
            return Err(invalid("the user `admin` is always in `$admin`"));
        }
        self.remove_group_lines(|name, member| name == group && member == Some(user))
    }

    pub(super) fn require(&self, principal: &Principal) -> Outcome {
        let is_known = self.state.config.access.knows(principal);
        is_known.then_some(()).ok_or_else(|| not_found(principal.noun(), principal.name()))
    }

    /// Checks a new name, and tells of what the files already give it.
    fn introduce(&mut self, principal: &Principal) -> Outcome {
        let (access, name) = (&self.state.config.access, principal.name());
        check_name(name)?;
        if access.knows(principal) {
            return Err(already_exists(principal.noun(), name));
        }
        let is_listed =
            matches!(principal, Principal::User(_)) && access.groups_of(name).next().is_some();
        if is_listed || access.grants().any(|grant| grant.principal == *principal) {
            self.notices.push(format!(
                "grants or groups already named {}, and now apply to it",
                shown(name)
            ));
        }
        Ok(())
    }

    fn is_member(&self, group: &str, user: &str) -> Outcome<bool> {
        if group == EVERYONE {
            return Err(invalid("every user is in the group `all`, always"));
        }
        self.require(&Principal::Group(group.into()))?;
        Ok(self.state.config.access.groups_of(user).any(|name| name == group))
    }

    /// `goes` is given the group, and the member unless the line is the group's header.
    fn remove_group_lines(&mut self, goes: impl Fn(&str, Option<&str>) -> bool) -> Outcome {
        self.edit(Role::Groups, |lines, patch| {
            let going = grouped(lines).filter(|&(_, group, member)| goes(group, member));
            going.for_each(|(line, ..)| patch.remove(line));
            Ok(())
        })
    }
}

fn grouped<'a>(
    lines: &'a [Line<'a>],
) -> impl Iterator<Item = (&'a Line<'a>, &'a str, Option<&'a str>)> {
    let mut group = "";
    lines.iter().filter_map(move |line| match classify(line).ok()? {
        GroupLine::Header { name, .. } => {
            group = name;
            Some((line, group, None))
        }
        GroupLine::Member(user) => Some((line, group, Some(user))),
    })
}

fn defines(line: &Line<'_>, user: &str) -> bool {
    fields(line.text).is_some_and(|(name, ..)| bare_name(name) == user)
}

/// The files have no way to quote these.
fn check_name(name: &str) -> Outcome {
    checked_name(plain("a name", name)?).map_err(invalid)?;
    let fault = if name.contains([':', '"']) {
        "hold `:` or `\"`"
    } else if name.trim_matches(is_blank) != name {
        "start or end with a blank"
    } else if name.split_whitespace().any(|word| word.starts_with(['#', ';', '{'])) {
        "have a word that starts with `#`, `;` or `{`"
    } else {
        return Ok(());
    };
    Err(invalid(format!("the name of a user or group cannot {fault}; choose another")))
}

fn field(password: &Password) -> Outcome<String> {
    match password {
        Password::Empty => Ok(String::new()),
        Password::Argon2(hash)
            if Password::parse(hash.expose()).is_ok_and(|read| read == *password) =>
        {
            Ok(hash.expose().into())
        }
        _ => Err(invalid("the password could not be hashed; try again")),
    }
}
