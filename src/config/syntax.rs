//! The three shapes that lines take: `name = value`, `[section]`, and `name prop,prop=value`.
//! Knows nothing of what any name means.

use super::diagnostic::{Report, quote};
use super::source::{Flaw, Line, closing_quote};
use super::value::Fault;
use crate::destination::Pattern;

/// A `name = value` line. The value keeps its quotes, since only a key that is used has to
/// have a well-formed one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub line: usize,
    pub key: &'a str,
    pub value: &'a str,
}

/// A `[name]` line and the lines beneath it.
pub(super) struct Section<'a> {
    pub header: Line<'a>,
    pub name: &'a str,
    pub body: &'a [Line<'a>],
}

impl Section<'_> {
    pub fn line(&self) -> usize {
        self.header.number
    }
}

/// A property as it is written: a flag has no value.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Property<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> Property<'a> {
    /// Places a fault of this property's value. `name` is its usual spelling.
    pub fn flaw(&self, name: &str, fault: Fault) -> Flaw<'a> {
        match self.value {
            Some(text) => {
                Flaw::new(text, format!("bad value {} for `{name}`: {fault}", quote(text)))
            }
            None => Flaw::new(self.name, format!("`{name}` {fault}")),
        }
    }
}

pub(super) fn assignments<'a>(lines: &[Line<'a>], report: &mut Report) -> Vec<Assignment<'a>> {
    let is_key = |key: &str| !key.is_empty() && !key.contains(ends_key);
    let mut assignments = Vec::new();
    for &Line { number, text, .. } in lines {
        match text.split_once('=').map(|(key, value)| (key.trim_end(), value.trim_start())) {
            Some((key, value)) if is_key(key) => {
                assignments.push(Assignment { line: number, key, value })
            }
            _ => {
                // The rest of the line could be a password.
                let start = text.split_inclusive(ends_key).next().unwrap_or(text);
                let start = quote(start.trim_end());
                let remedy = "write `name = value`, or open a comment with `#`";
                report.error(number, format!("cannot read the line that starts {start}; {remedy}"));
            }
        }
    }
    assignments
}

/// Whether `c` cannot be part of a key. Being strict here keeps `"authorization" = on` from
/// passing as some unknown key.
pub(super) fn ends_key(c: char) -> bool {
    !c.is_alphanumeric() && !matches!(c, '_' | '-' | '.')
}

pub(super) fn sections<'a>(lines: &'a [Line<'a>], report: &mut Report) -> Vec<Section<'a>> {
    let mut sections = Vec::new();
    for run in lines.chunk_by(|_, next| !next.text.starts_with('[')) {
        let (Line { number, text, .. }, body) = (run[0], &run[1..]);
        let Some(header) = text.strip_prefix('[') else {
            report.error(number, "this line is in no section; put a `[name]` line above it");
            continue;
        };
        match header.strip_suffix(']').map(|name| unquote(name.trim())) {
            Some(Ok(name)) if !name.is_empty() => {
                sections.push(Section { header: run[0], name, body })
            }
            _ => report.error(number, "bad section header; write `[name]` on a line of its own"),
        }
    }
    sections
}

/// `text` without the quotes around it, if it has them.
pub(super) fn unquote(text: &str) -> Result<&str, Fault> {
    match split_quoted(text).map_err(|flaw| flaw.fault)? {
        None => Ok(text),
        Some((inner, "")) => Ok(inner),
        Some(_) => Err("there is text after the closing quote; move it inside".into()),
    }
}

/// If `text` opens with a quote: what is inside, and what follows.
fn split_quoted(text: &str) -> Result<Option<(&str, &str)>, Flaw<'_>> {
    let mut chars = text.chars();
    let Some(closing) = chars.next().and_then(closing_quote) else { return Ok(None) };
    let parts = chars.as_str().split_once(closing);
    parts.map(Some).ok_or_else(|| Flaw::new(text, format!("a quote is not closed; add {closing}")))
}

/// The name that opens a destination's line, and the rest.
pub(super) fn split_name(text: &str) -> Result<(&str, &str), Flaw<'_>> {
    if let Some(parts) = split_quoted(text)? {
        return Ok(parts);
    }
    let (name, rest) = split_before(text, char::is_whitespace);
    if name.contains([',', ';', '=']) || name.starts_with('[') || rest.trim_start().starts_with('=')
    {
        let remedy = "write the name, a space, then its properties, all on one line; \
                      put quotes around a name that really is spelled so";
        let fault = format!("{} does not look like a destination's name; {remedy}", quote(name));
        return Err(Flaw::new(name, fault));
    }
    Ok((name, rest))
}

/// `name` as a pattern.
pub(super) fn pattern(name: &str) -> Result<Pattern, Flaw<'_>> {
    Pattern::new(name)
        .map_err(|error| Flaw::within(name, error.position(), format!("{error}; correct the name")))
}

/// Splits a list of properties at commas and blanks. Blanks may surround `=`, so `is_name` has
/// to tell the empty value in `export= secure` from the value in `prefetch= 5`.
pub(super) fn properties(
    mut text: &str,
    is_name: fn(&str) -> bool,
) -> Result<Vec<Property<'_>>, Flaw<'_>> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    let ends_name = |c: char| c == '=' || is_separator(c);
    let mut properties = Vec::new();
    loop {
        text = text.trim_start_matches(is_separator);
        if text.is_empty() {
            return Ok(properties);
        }
        let (name, after_name) = split_before(text, ends_name);
        let Some(after_sign) = after_name.trim_start().strip_prefix('=') else {
            properties.push(Property { name, value: None });
            text = after_name;
            continue;
        };
        let start = after_sign.trim_start();
        let is_empty = after_name.starts_with('=')
            && start.len() < after_sign.len()
            && is_name(split_before(start, ends_name).0);
        let (value, rest) = match split_quoted(start)? {
            Some(parts) => parts,
            None if is_empty => (&start[..0], start),
            None => split_before(start, is_separator),
        };
        properties.push(Property { name, value: Some(value) });
        text = rest;
    }
}

fn split_before(text: &str, is_end: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(is_end).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<(&str, Option<&str>)> {
        let found = properties(text, |name| name == "secure").unwrap();
        found.into_iter().map(|property| (property.name, property.value)).collect()
    }

    #[test]
    fn commas_or_blanks_separate_properties() {
        for text in ["a,b=1,c", " a  b=1\tc", "a , b = 1 , c,", "a b= 1 c", "a,b=\"1\",c"] {
            assert_eq!(split(text), [("a", None), ("b", Some("1")), ("c", None)], "{text}");
        }
    }

    #[test]
    fn quotes_keep_separators_in_a_value() {
        assert_eq!(split("import=\"a, b\" c"), [("import", Some("a, b")), ("c", None)]);
        assert!(properties("import=\"a, b", |_| false).is_err());
    }

    #[test]
    fn an_empty_value_does_not_swallow_the_next_property() {
        assert_eq!(split("export= secure"), [("export", Some("")), ("secure", None)]);
        assert_eq!(split("channel=secure"), [("channel", Some("secure"))]);
        assert_eq!(split("channel = secure"), [("channel", Some("secure"))]);
    }

    #[test]
    fn properties_joined_to_a_name_are_not_taken_as_part_of_it() {
        for text in
            ["orders,exclusive", "orders;exclusive", "prefetch=5", "prefetch = 5", "[orders]"]
        {
            assert!(split_name(text).is_err(), "{text}");
        }
        assert_eq!(split_name("\"a, b\" exclusive").unwrap(), ("a, b", " exclusive"));
    }
}
