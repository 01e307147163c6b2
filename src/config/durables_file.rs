//! durables.conf: a topic or pattern, a name and some properties a line.

use std::collections::HashMap;

use super::catalog::Catalog;
use super::diagnostic::{Report, quote, suggest};
use super::source::Line;
use super::syntax;
use super::value::{self, Fault};
use crate::destination::Pattern;
use crate::wire::{MAX_DURABLE_NAME_BYTES, MAX_DURABLES};

const PROPERTIES: [&str; 5] = ["clientid", "nolocal", "route", "selector", "shared"];

/// A durable subscription that collects from the broker's first start, before anyone subscribes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DurableConfig {
    pub pattern: Pattern,
    pub name: String,
    /// May be empty.
    pub client_id: String,
    pub is_shared: bool,
}

pub(super) fn read(
    lines: &[Line<'_>],
    catalog: &Catalog,
    report: &mut Report,
) -> Vec<DurableConfig> {
    if let Some(excess) = lines.get(MAX_DURABLES) {
        report.error(
            excess.number,
            format!("there are more than {MAX_DURABLES} durables; remove some"),
        );
    }
    let (mut durables, mut lines_of) = (Vec::new(), HashMap::new());
    for &line in lines {
        match durable(line, report) {
            Err(fault) => report.error(line.number, fault.to_string()),
            Ok(durable) => {
                if let Some(first) =
                    lines_of.insert((durable.client_id.clone(), durable.name.clone()), line.number)
                {
                    report.error(
                        line.number,
                        format!(
                            "line {first} already defines durable {}; rename or remove one",
                            quote(&durable.name)
                        ),
                    );
                } else if catalog.resolve_subscription(&durable.pattern).is_none() {
                    report.warn(
                        line.number,
                        format!(
                            "no topic matches {}, so this collects nothing; add one to topics.conf",
                            quote(durable.pattern.as_str())
                        ),
                    );
                }
                durables.push(durable);
            }
        }
    }
    durables
}

fn durable(line: Line<'_>, report: &mut Report) -> Result<DurableConfig, Fault> {
    let (topic, rest) = syntax::split_name(line.text).map_err(|flaw| flaw.fault)?;
    let pattern = Pattern::new(topic).map_err(|error| format!("{error}; correct the topic"))?;
    if rest
        .split_whitespace()
        .next()
        .is_none_or(|word| word.contains('=') && !word.starts_with(['"', '\'']))
    {
        return Err("the durable has no name; the form is `TOPIC NAME clientid=ID`".into());
    }
    let (name, rest) = syntax::split_name(rest.trim_start()).map_err(|flaw| flaw.fault)?;
    let mut durable =
        DurableConfig { pattern, name: checked(name)?, client_id: String::new(), is_shared: false };
    for property in
        syntax::properties(rest, |word| known(word).is_some()).map_err(|flaw| flaw.fault)?
    {
        match (known(property.name), property.value) {
            (Some("clientid"), None) => {
                return Err("`clientid` needs a value; add `=` and the value".into());
            }
            (Some("clientid"), Some(id)) => durable.client_id = checked(id)?,
            (Some("shared"), text) => durable.is_shared = text.map_or(Ok(true), value::boolean)?,
            (Some(name), _) => report.warn(
                line.number,
                format!(
                    "`{name}` has no effect in this version, so the durable collects every message"
                ),
            ),
            (None, _) => {
                let remedy = suggest(
                    property.name,
                    PROPERTIES,
                    "remove it, or quote a value that has blanks or commas",
                );
                return Err(format!("unknown property {}; {remedy}", quote(property.name)).into());
            }
        }
    }
    if durable.name.is_empty() {
        Err("the durable's name is empty; write one".into())
    } else {
        Ok(durable)
    }
}

fn known(word: &str) -> Option<&'static str> {
    PROPERTIES.into_iter().find(|name| name.eq_ignore_ascii_case(word))
}

fn checked(name: &str) -> Result<String, Fault> {
    if name.len() > MAX_DURABLE_NAME_BYTES || name.contains(char::is_control) {
        return Err(format!(
            "{} is over {MAX_DURABLE_NAME_BYTES} bytes long or has a control character; change it",
            quote(name)
        )
        .into());
    }
    Ok(name.to_owned())
}
