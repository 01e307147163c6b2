//! bridges.conf: a section for each source, and a line in it for each target.

use super::bridges::Span;
use super::catalog::Catalog;
use super::diagnostic::{Report, quote};
use super::properties::{self, required};
use super::source::{Flaw, Line};
use super::syntax::{self, Property, Section};
use super::value;
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::destination::{Destination, Pattern, is_system};

const KINDS: [(&str, DestinationKind); 2] = [("queue", Queue), ("topic", Topic)];
const PROPERTIES: [&str; 3] = ["queue", "selector", "topic"];
const TARGET_FORM: &str =
    "write `queue=NAME` or `topic=NAME`, and any `selector=\"...\"` on the same line";

pub(super) fn read(lines: &[Line<'_>], catalog: &Catalog, report: &mut Report) -> Vec<Span> {
    let mut spans = Vec::new();
    for section in syntax::sections(lines, report) {
        let (kind, pattern) = match source(section.name) {
            Ok(source) => source,
            Err(flaw) => {
                section.header.refuse(flaw, report);
                continue;
            }
        };
        warn_if_inert(&section, kind, &pattern, catalog, report);
        for line in section.body {
            match span(line.text, kind, &pattern) {
                Err(flaw) => line.refuse(flaw, report),
                Ok(span) if catalog.resolve(&span.target).is_some() => spans.push(span),
                Ok(span) => {
                    let (kind, name) = (span.target.kind(), quote(span.target.name()));
                    let remedy = format!("add it to {kind}s.conf");
                    let message = format!(
                        "no entry allows {kind} {name}, so this bridge is left out; {remedy}"
                    );
                    report.warn(line.number, message);
                    spans.push(span);
                }
            }
        }
    }
    spans
}

pub(super) fn source(header: &str) -> Result<(DestinationKind, Pattern), Flaw<'_>> {
    let parts = header.split_once(':');
    let parts = parts.and_then(|(kind, name)| Some((kind_called(kind.trim_end())?, name)));
    let Some((kind, name)) = parts else {
        let remedy = "write `[queue:NAME]` or `[topic:NAME]`";
        return Err(Flaw::new(header, format!("{} is not a source; {remedy}", quote(header))));
    };
    let name = name.trim_start();
    let name = syntax::unquote(name).map_err(|fault| Flaw::new(name, fault))?;
    Ok((kind, syntax::pattern(name)?))
}

fn warn_if_inert(
    section: &Section<'_>,
    kind: DestinationKind,
    source: &Pattern,
    catalog: &Catalog,
    report: &mut Report,
) {
    let name = quote(source.as_str());
    if section.body.is_empty() {
        report.warn(section.line(), format!("the bridge from {name} has no target; {TARGET_FORM}"));
    } else if !catalog.allows_some(kind, source) {
        let message =
            format!("no {kind} matches {name}, so this copies nothing; add one to {kind}s.conf");
        report.warn(section.line(), message);
    }
}

pub(super) fn span<'a>(
    text: &'a str,
    source_kind: DestinationKind,
    source: &Pattern,
) -> Result<Span, Flaw<'a>> {
    let is_name = |word: &str| PROPERTIES.iter().any(|name| name.eq_ignore_ascii_case(word));
    let (mut found, mut selector) = (None, None);
    for property in syntax::properties(text, is_name)? {
        let is_repeated = match kind_called(property.name) {
            Some(kind) => found.replace(target(kind, &property)?).is_some(),
            None if is_name(property.name) => {
                selector.replace(properties::selector(&property)?).is_some()
            }
            None => return Err(properties::unknown(&property, PROPERTIES)),
        };
        if is_repeated {
            let fault = "a line has one target and one selector; move this to a line of its own";
            return Err(Flaw::new(property.name, fault));
        }
    }
    let Some((target, name)) = found else {
        return Err(Flaw::new(text, format!("the line has no target; {TARGET_FORM}")));
    };
    if target.kind() == source_kind && name == source.as_str() {
        let fault = format!("{} is bridged to itself; name another target", quote(name));
        return Err(Flaw::new(name, fault));
    }
    Ok(Span { source_kind, source: source.clone(), target, selector: selector.flatten() })
}

/// The target, and its name where it stands in the line.
fn target<'a>(
    kind: DestinationKind,
    property: &Property<'a>,
) -> Result<(Destination, &'a str), Flaw<'a>> {
    let name = required(property.value.filter(|name| !name.is_empty()))
        .map_err(|fault| Flaw::new(property.name, format!("`{kind}` {fault}")))?;
    syntax::pattern(name)?;
    let fault = match Destination::new(kind, name) {
        Ok(target) if !is_system(name) => return Ok((target, name)),
        Ok(_) => "a system or temporary destination cannot be a target",
        Err(_has_wildcards) => "a pattern cannot be a target",
    };
    Err(Flaw::new(name, format!("{fault}; replace {} with one ordinary {kind}", quote(name))))
}

fn kind_called(word: &str) -> Option<DestinationKind> {
    value::choice(word, &KINDS).ok()
}
