//! durables.conf: a topic or pattern, a name and some properties a line.

use std::collections::HashMap;

use super::catalog::Catalog;
use super::diagnostic::{Report, quote};
use super::properties::{self, flag, required};
use super::source::{Flaw, Line};
use super::syntax;
use crate::destination::Pattern;
use crate::selector::Selector;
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
    pub selector: Option<Selector>,
    /// Whether it leaves out what connections with its client id publish.
    pub no_local: bool,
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
        match entry(line) {
            Err(flaw) => line.refuse(flaw, report),
            // Nobody would ever consume from an ordinary durable of a peer's name.
            Ok((_, true)) => report.warn(
                line.number,
                "`route` is not supported, so this line is ignored; a route keeps what its peer's durables want once it has connected",
            ),
            Ok((durable, false)) => {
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

/// With whether it is a `route`'s.
pub(super) fn entry(line: Line<'_>) -> Result<(DurableConfig, bool), Flaw<'_>> {
    let (topic, rest) = syntax::split_name(line.text)?;
    let pattern = syntax::pattern(topic)?;
    let rest = rest.trim_start();
    let is_property = |word: &str| word.contains('=') && !word.starts_with(['"', '\'']);
    if rest.split_whitespace().next().is_none_or(is_property) {
        let fault = "the durable has no name; the form is `TOPIC NAME clientid=ID`";
        return Err(Flaw::new(rest, fault));
    }
    let (name, rest) = syntax::split_name(rest)?;
    if name.is_empty() {
        return Err(Flaw::new(name, "the durable's name is empty; write one"));
    }
    let mut durable = DurableConfig {
        pattern,
        name: checked(name)?,
        client_id: String::new(),
        is_shared: false,
        selector: None,
        no_local: false,
    };
    let mut is_route = false;
    for property in syntax::properties(rest, |word| known(word).is_some())? {
        let name =
            known(property.name).ok_or_else(|| properties::unknown(&property, PROPERTIES))?;
        let flaw = |fault| property.flaw(name, fault);
        match name {
            _ if property.value == Some("") => {}
            "clientid" => durable.client_id = checked(required(property.value).map_err(flaw)?)?,
            "nolocal" => durable.no_local = flag(property.value).map_err(flaw)?,
            "selector" => durable.selector = properties::selector(&property)?,
            "shared" => durable.is_shared = flag(property.value).map_err(flaw)?,
            _ => is_route = flag(property.value).map_err(flaw)?,
        }
    }
    Ok((durable, is_route))
}

fn known(word: &str) -> Option<&'static str> {
    PROPERTIES.into_iter().find(|name| name.eq_ignore_ascii_case(word))
}

fn checked(name: &str) -> Result<String, Flaw<'_>> {
    if name.len() > MAX_DURABLE_NAME_BYTES || name.contains(char::is_control) {
        let fault =
            format!("is over {MAX_DURABLE_NAME_BYTES} bytes long or has a control character");
        return Err(Flaw::new(name, format!("{} {fault}; change it", quote(name))));
    }
    Ok(name.to_owned())
}
