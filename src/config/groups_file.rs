//! groups.conf: `name:description`, then an indented line for each member.

use std::collections::BTreeMap;

use super::diagnostic::{Report, quote};
use super::source::{Line, without_comment};
use super::users_file::{checked_name, description};
use super::value::Fault;
use super::{Access, EVERYONE, Group};

pub(super) enum GroupLine<'a> {
    Header { name: &'a str, description: &'a str },
    Member(&'a str),
}

/// A group that comes twice has the members of both.
pub(super) fn read(
    lines: &[Line<'_>],
    access: &Access,
    report: &mut Report,
) -> BTreeMap<String, Group> {
    let (mut groups, mut current) = (BTreeMap::<String, Group>::new(), None);
    for line in lines {
        match classify(line) {
            Err(fault) => report.error(line.number, fault.to_string()),
            Ok(GroupLine::Header { name, description }) => {
                if name == EVERYONE {
                    report.warn(
                        line.number,
                        "every user is in the group `all`, whoever is listed here",
                    );
                }
                groups.entry(name.into()).or_insert_with(|| Group {
                    name: name.into(),
                    description: description.into(),
                    members: Vec::new(),
                });
                current = Some(name);
            }
            Ok(GroupLine::Member(user)) => {
                let Some(group) = current.and_then(|name| groups.get_mut(name)) else {
                    report.error(
                        line.number,
                        "this member is in no group; put a `name:` line above it",
                    );
                    continue;
                };
                group.members.push(user.into());
                if access.user(user).is_none() {
                    let message =
                        format!("no user {} is defined; add it to the users file", quote(user));
                    report.warn(line.number, message);
                }
            }
        }
    }
    groups.remove(EVERYONE);
    groups
}

/// A colon makes a header however it is indented, since no user's name has one. A bare name at the
/// margin could be either, and a wrong guess would put users in the wrong group.
pub(super) fn classify<'a>(line: &Line<'a>) -> Result<GroupLine<'a>, Fault> {
    let bare = without_comment(line.text);
    match line.text.split_once(':').filter(|_| bare.contains(':')) {
        Some((name, rest)) => {
            Ok(GroupLine::Header { name: checked_name(name)?, description: description(rest) })
        }
        None if line.indent > 0 => Ok(GroupLine::Member(checked_name(bare)?)),
        None => Err(format!(
            "{} could be a group or a member; put `:` after a group, and indent a member",
            quote(bare.trim_end())
        )
        .into()),
    }
}
