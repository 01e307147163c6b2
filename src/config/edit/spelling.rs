//! Writes text so that it is read back exactly, or refuses it. No message quotes a value.

use super::{Outcome, invalid};
use crate::config::Setting;
use crate::config::diagnostic::quote;
use crate::config::source::{is_blank, is_invisible, without_comment};
use crate::config::syntax::{ends_key, unquote};

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

/// A name as a message shows it.
pub(super) fn shown(name: &str) -> String {
    let visible =
        name.chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    quote(&visible.collect::<String>())
}

/// `text`, if a line can hold it.
pub(super) fn plain<'a>(what: &str, text: &'a str) -> Outcome<&'a str> {
    match text.chars().find(|&c| is_invisible(c) || c == char::REPLACEMENT_CHARACTER) {
        None => Ok(text),
        Some('\n' | '\r') => Err(invalid(format!("{what} cannot hold a line break; remove it"))),
        Some(c) => Err(invalid(format!(
            "{what} cannot hold the character U+{:04X}; remove it",
            u32::from(c)
        ))),
    }
}

/// `text` as one word of a line, in quotes if it needs them.
pub(super) fn word(what: &str, text: &str) -> Outcome<String> {
    let is_special = |c| is_blank(c) || ",;=#[]{\"'“‘".contains(c);
    match text.is_empty() || plain(what, text)?.contains(is_special) {
        true => quoted(what, text),
        false => Ok(text.into()),
    }
}

fn quoted(what: &str, text: &str) -> Outcome<String> {
    let free = QUOTES.into_iter().find(|&(_, closing)| !text.contains(closing));
    let (opening, closing) =
        free.ok_or_else(|| invalid(format!("{what} has every kind of quote; remove one kind")))?;
    Ok(format!("{opening}{text}{closing}"))
}

pub(super) fn key(name: &str) -> Outcome<&str> {
    if name.is_empty() || name.contains(ends_key) {
        return Err(invalid("a property's name has only letters, digits, `_`, `-` and `.`"));
    }
    Ok(name)
}

/// `name` or `name=value`.
pub(super) fn property(name: &str, value: Option<&str>) -> Outcome<String> {
    match value {
        None => Ok(key(name)?.into()),
        Some(value) => Ok(format!("{}={}", key(name)?, word("a value", value)?)),
    }
}

/// What follows the `=` of a `name = value` line.
pub(super) fn value(setting: &Setting) -> Outcome<String> {
    let text = plain("a value", setting.value.as_deref().unwrap_or_default())?;
    // An open quote would swallow a comment that follows.
    let is_safe = without_comment(&format!("{text} #")).trim_end() == text
        && text.trim_matches(is_blank) == text
        && unquote(text).is_ok_and(|inner| inner == text);
    if is_safe { Ok(text.into()) } else { quoted("a value", text) }
}

/// `[name]`, or `[prefix:name]`. A quote counts only after a blank.
pub(super) fn header(prefix: &str, name: &str) -> Outcome<String> {
    let word = word("a name", name)?;
    Ok(format!("[{prefix}{}{word}]", if word == name { "" } else { " " }))
}
