//! What an application may put into a message: the rules for properties, and for the elements of
//! map and stream bodies.

use super::envelope::MAX_HEADER_BYTES;
use super::property::{BROKERS_OWN, COMPRESS, DISABLE_SENDER, MSG_EXT, PRESERVE_UNDELIVERED};
use super::value::{MAX_DEPTH, Value};

const MAX_NAME_CHARS: usize = 255;
/// How much of a name an error repeats.
const QUOTED_CHARS: usize = 64;
const SELECTOR_WORDS: [&str; 11] =
    ["NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "ESCAPE"];
const FLAGS: [&str; 4] = [COMPRESS, DISABLE_SENDER, MSG_EXT, PRESERVE_UNDELIVERED];

/// A property, or an element of a body, that a message cannot hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("bad {place}: {fault}")]
pub struct ValueError {
    place: String,
    position: Option<usize>,
    fault: &'static str,
}

impl ValueError {
    /// Where the fault is, counting from 1: the character of a property's name, or the element of
    /// a body. It is `None` for a fault in a property's value.
    pub fn position(&self) -> Option<usize> {
        self.position
    }

    fn in_value(name: &str, fault: &'static str) -> Self {
        Self { place: format!("value of property {}", quoted(name)), position: None, fault }
    }
}

fn quoted(name: &str) -> String {
    format!("{:?}", name.chars().take(QUOTED_CHARS).collect::<String>())
}

pub(super) fn property(name: &str, value: &Value) -> Result<(), ValueError> {
    if let Some((position, fault)) = name_fault(name) {
        let place = format!("property name {} at character {position}", quoted(name));
        return Err(ValueError { place, position: Some(position), fault });
    }
    let is_flag = match value {
        Value::Char(_) | Value::Bytes(_) | Value::List(_) | Value::Map(_) => {
            let fault = "a property is null, a boolean, a number or a string";
            return Err(ValueError::in_value(name, fault));
        }
        Value::String(text) => ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        value => matches!(value, Value::Bool(_)),
    };
    if !is_flag && FLAGS.contains(&name) {
        return Err(ValueError::in_value(name, "it is true or false"));
    }
    Ok(())
}

fn name_fault(name: &str) -> Option<(usize, &'static str)> {
    for (character, position) in name.chars().zip(1..) {
        if position > MAX_NAME_CHARS {
            return Some((position, "a name has at most 255 characters"));
        } else if !character.is_alphanumeric() && !matches!(character, '_' | '$') {
            return Some((position, "a name has only letters, digits, `_` and `$`"));
        } else if position == 1 && character.is_numeric() {
            return Some((position, "a name cannot start with a digit"));
        }
    }
    let fault = if name.is_empty() {
        "the name is empty"
    } else if SELECTOR_WORDS.iter().any(|word| name.eq_ignore_ascii_case(word)) {
        "the name is a word of the selector language"
    } else if BROKERS_OWN.contains(&name) || name == "JMSXDeliveryCount" {
        "only the broker sets this property"
    } else if name.strip_prefix("JMS").is_some_and(|rest| !rest.starts_with(['X', '_'])) {
        "names that start with JMS are those of headers, but for JMSX and JMS_"
    } else {
        return None;
    };
    Some((1, fault))
}

/// Checks the length of the header block after the property `name` has joined it.
pub(super) fn room(name: &str, header_bytes: usize) -> Result<(), ValueError> {
    if header_bytes > MAX_HEADER_BYTES {
        let fault = "headers and properties may have 1,000,000 bytes together";
        return Err(ValueError::in_value(name, fault));
    }
    Ok(())
}

/// Checks a body's element at `index`, which in a map has a `name`.
pub(super) fn element(index: usize, name: Option<&str>, value: &Value) -> Result<(), ValueError> {
    nested_element(index, name, value, 0).map_err(|(path, fault)| ValueError {
        place: format!("body at element {path}"),
        position: Some(index + 1),
        fault,
    })
}

/// The error has the way to the fault, as in `2 "legs" > 1`.
fn nested_element(
    index: usize,
    name: Option<&str>,
    value: &Value,
    depth: usize,
) -> Result<(), (String, &'static str)> {
    let here = || match name {
        Some(name) => format!("{} {}", index + 1, quoted(name)),
        None => (index + 1).to_string(),
    };
    let inside = match value {
        _ if name == Some("") => return Err((here(), "a name in a map is empty")),
        _ if value.nests() && depth == MAX_DEPTH => {
            return Err((here(), "lists and maps nest at most 32 deep"));
        }
        Value::List(values) => (values.iter().enumerate())
            .try_for_each(|(index, value)| nested_element(index, None, value, depth + 1)),
        Value::Map(entries) => entries.iter().enumerate().try_for_each(|(index, (name, value))| {
            nested_element(index, Some(name), value, depth + 1)
        }),
        _ => Ok(()),
    };
    inside.map_err(|(path, fault)| (format!("{} > {path}", here()), fault))
}
