//! users.conf: `name:password:description` a line. No message quotes more of a line than the name.

use foldhash::HashMap;

use super::diagnostic::{Report, quote};
use super::source::{Line, closing_quote, without_comment};
use super::value::Fault;
use super::{Password, User};

pub(super) const MAX_NAME_BYTES: usize = 255;

pub(super) fn read(lines: &[Line<'_>], report: &mut Report) -> HashMap<String, User> {
    let (mut users, mut lines_of) = (HashMap::default(), HashMap::default());
    for line in lines {
        let user = match user(line.text) {
            Ok(user) => user,
            Err(fault) => {
                report.error(line.number, fault.to_string());
                continue;
            }
        };
        if let Some(lost) = lines_of.insert(user.name.clone(), line.number) {
            let name = quote(&user.name);
            report.warn(
                lost,
                format!("{name} comes again on line {}, and that line wins", line.number),
            );
        }
        match user.password {
            Password::Plain(_) => report
                .warn(line.number, "the password is in plain text; hash it with `ringcast passwd`"),
            Password::Locked => report.warn(
                line.number,
                format!(
                    "{} cannot log in, since Ringcast cannot verify this kind of hash; set a new \
                     password with `ringcast passwd`",
                    quote(&user.name)
                ),
            ),
            Password::Empty | Password::Argon2(_) => {}
        }
        users.insert(user.name.clone(), user);
    }
    users
}

fn user(text: &str) -> Result<User, Fault> {
    let (name, password, rest) = fields(text).ok_or(
        "the line has no `:`; write `name:password:description`, or `name::` for no password",
    )?;
    if password.trim_start().starts_with(['"', '“']) {
        // The quotes could be part of the password, or surround it, or a description.
        return Err("the password starts with a quote; quote only the description, as in `name:password:\"description\"`".into());
    }
    Ok(User {
        name: checked_name(name)?.into(),
        description: description(rest).into(),
        password: Password::parse(password.trim())?,
    })
}

/// The name, the password and the description, as they are written.
pub(super) fn fields(text: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = text.split_once(':')?;
    let (password, description) = rest.split_once(':').unwrap_or((rest, ""));
    Some((name, password, description))
}

/// The name of a user or a group, without blanks or quotes around it.
pub(super) fn bare_name(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(text)
}

pub(super) fn checked_name(text: &str) -> Result<&str, Fault> {
    let name = bare_name(text);
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(name),
        _ => Err(format!("write a name of 1 to {MAX_NAME_BYTES} bytes").into()),
    }
}

/// A description, bare or in quotes, without any comment after it. Quotes may hold quotes.
pub(super) fn description(text: &str) -> &str {
    fn inside(text: &str) -> Option<&str> {
        let mut chars = text.chars();
        let closing = closing_quote(chars.next()?)?;
        chars.as_str().strip_suffix(closing)
    }
    let text = text.trim();
    let bare = without_comment(text).trim_end();
    inside(text).or_else(|| inside(bare)).unwrap_or(bare)
}
