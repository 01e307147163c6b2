//! jndinames.conf: `ALIAS queue=NAME` or `ALIAS topic=NAME` a line.

use foldhash::HashMap;

use super::diagnostic::{Report, quote};
use super::source::{Flaw, Line};
use super::syntax::{self, Property};
use super::value;
use crate::destination::Destination;
use crate::destination::DestinationKind::{Queue, Topic};

/// A second name for a destination, for lookups.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alias {
    pub name: String,
    pub destination: Destination,
}

pub(super) fn read(lines: &[Line<'_>], report: &mut Report) -> Vec<Alias> {
    let (mut aliases, mut lines_of) = (Vec::new(), HashMap::default());
    for line in lines {
        match alias(line.text) {
            Err(flaw) => line.refuse(flaw, report),
            Ok(alias) => {
                if let Some(first) = lines_of.insert(alias.name.clone(), line.number) {
                    let name = quote(&alias.name);
                    report.error(
                        line.number,
                        format!("line {first} already defines {name}; rename or remove one"),
                    );
                }
                aliases.push(alias);
            }
        }
    }
    aliases
}

pub(super) fn alias(text: &str) -> Result<Alias, Flaw<'_>> {
    let form = || Flaw::new(text, "write `ALIAS queue=NAME` or `ALIAS topic=NAME`");
    let (name, rest) = syntax::split_name(text)?;
    let [Property { name: kind, value: Some(target) }] = syntax::properties(rest, |_| false)?[..]
    else {
        return Err(form());
    };
    let kind = value::choice(kind, &[("queue", Queue), ("topic", Topic)]).map_err(|_| form())?;
    let destination = Destination::new(kind, target)
        .map_err(|error| Flaw::new(target, format!("{error}; correct the name")))?;
    (!name.is_empty()).then(|| Alias { name: name.into(), destination }).ok_or_else(form)
}
