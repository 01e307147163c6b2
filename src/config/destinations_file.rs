//! queues.conf and topics.conf: one name or pattern a line, with its properties.

use std::collections::hash_map;
use std::path::Path;

use foldhash::HashMap;

use super::catalog::{Declared, Entry};
use super::diagnostic::{Report, quote, suggest};
use super::overlap::OverlapIndex;
use super::properties::{self, Setting};
use super::settings::ChannelConfig;
use super::source::Line;
use super::value::Fault;
use super::{META_STORE, StoreConfig, syntax};
use crate::destination::{DestinationKind, Pattern, is_system};

/// The channels that topics may name, and the file that defines them.
#[derive(Clone, Copy)]
pub(super) struct Channels<'a> {
    pub defined: &'a [ChannelConfig],
    pub path: &'a Path,
}

/// `channels` is `None` while multicast is off.
pub(super) fn read(
    lines: &[Line<'_>],
    kind: DestinationKind,
    channels: Option<Channels<'_>>,
    stores: &[StoreConfig],
    report: &mut Report,
) -> Vec<Entry> {
    let mut reader = Reader { kind, channels, stores, report };
    let mut entries: Vec<(usize, Entry)> = Vec::new();
    let mut positions = HashMap::default();
    for &line in lines {
        let entry = reader.entry(line).unwrap_or_else(|fault| {
            reader.report.error(line.number, fault.to_string());
            None
        });
        let Some(entry) = entry else { continue };
        match positions.entry(entry.pattern.clone()) {
            hash_map::Entry::Vacant(position) => {
                position.insert(entries.len());
                entries.push((line.number, entry));
            }
            hash_map::Entry::Occupied(position) => {
                let (lost, entry) =
                    std::mem::replace(&mut entries[*position.get()], (line.number, entry));
                let name = quote(entry.pattern.as_str());
                let message =
                    format!("{name} comes again on line {}, and that line wins", line.number);
                reader.report.warn(lost, message);
            }
        }
    }
    if let Some(channels) = channels {
        refuse_rivals(
            &entries,
            "channel",
            |declared| Some(&channels.defined[declared.channel?].name),
            report,
        );
    }
    refuse_rivals(
        &entries,
        "store",
        |declared| Some(&stores[usize::from(declared.store?)].name),
        report,
    );
    entries.into_iter().map(|(_, entry)| entry).collect()
}

struct Reader<'a> {
    kind: DestinationKind,
    channels: Option<Channels<'a>>,
    stores: &'a [StoreConfig],
    report: &'a mut Report,
}

impl Reader<'_> {
    /// `None` for a well-formed entry that has no effect.
    fn entry(&mut self, line: Line<'_>) -> Result<Option<Entry>, Fault> {
        let (name, rest) = syntax::split_name(line.text)?;
        let mut declared = Declared::default();
        for property in syntax::properties(rest, properties::is_name)? {
            let setting = properties::parse(&property, self.kind);
            if let Err(fault) =
                setting.and_then(|setting| self.apply(setting, &mut declared, line.number))
            {
                self.report.error(line.number, fault.to_string());
            }
        }
        let pattern = Pattern::new(name).map_err(|error| format!("{error}; correct the name"))?;
        if is_system(name) {
            self.report.warn(line.number, "an entry for a `$` name has no effect in this version");
            return Ok(None);
        } else if self.kind == DestinationKind::Queue && name.contains('@') {
            self.report
                .warn(line.number, "a routed queue (`name@SERVER`) has no effect in this version");
            return Ok(None);
        } else if name.split('.').any(|element| element.len() > 1 && element.contains(['*', '>'])) {
            let remedy = "a wildcard is a whole element, as in `quotes.*`";
            self.report.warn(
                line.number,
                format!("{} has a `*` or `>` that matches only itself; {remedy}", quote(name)),
            );
        }
        Ok(Some(Entry { pattern, declared }))
    }

    fn apply(
        &mut self,
        setting: Setting<'_>,
        declared: &mut Declared,
        line: usize,
    ) -> Result<(), Fault> {
        match (setting, self.channels) {
            (Setting::Channel(name), Some(channels)) => {
                declared.channel = Some(channels.find(name)?)
            }
            (Setting::Channel(_), None) => self.report.warn(
                line,
                "`channel` has no effect while multicast is off, so subscribers are served by \
                 TCP; write `multicast = enabled` in the main file to use it",
            ),
            (Setting::Exclusive(exclusive), _) => declared.exclusive = exclusive,
            (Setting::Prefetch(prefetch), _) => declared.prefetch = prefetch,
            (Setting::Store(name), _) => declared.store = Some(find_store(name, self.stores)?),
            (Setting::Unset, _) => {}
            (Setting::Inert(name), _) => {
                self.report.warn(line, format!("`{name}` has no effect in this version"))
            }
            (Setting::Misplaced(name, kind), _) => {
                self.report.warn(line, format!("`{name}` is for {kind}s, and has no effect here"));
            }
        }
        Ok(())
    }
}

impl Channels<'_> {
    fn find(&self, name: &str) -> Result<usize, Fault> {
        let names = self.defined.iter().map(|channel| channel.name.as_str());
        names.clone().position(|defined| defined == name).ok_or_else(|| {
            let remedy = suggest(name, names, "add a section for it there");
            format!("no channel {} is defined in {}; {remedy}", quote(name), self.path.display())
                .into()
        })
    }
}

fn find_store(name: &str, stores: &[StoreConfig]) -> Result<u16, Fault> {
    let names = stores.iter().map(|store| store.name.as_str());
    match names.clone().position(|defined| defined == name).map(|index| index as u16) {
        Some(META_STORE) => {
            Err("`$sys.meta` holds no messages; write `$sys.failsafe` for a synced store".into())
        }
        Some(index) => Ok(index),
        None => Err(format!(
            "no store {} is defined; {}",
            quote(name),
            suggest(name, names, "add a section for it to stores.conf")
        )
        .into()),
    }
}

/// A destination has one channel and one store, so two wildcard entries that could both match it
/// must agree on `what`. A destination's own entry may differ from them, and wins.
fn refuse_rivals<'a>(
    entries: &[(usize, Entry)],
    what: &str,
    name_in: impl Fn(Declared) -> Option<&'a String>,
    report: &mut Report,
) {
    let wildcards = entries.iter().filter(|(_, entry)| !entry.pattern.is_literal());
    let claims: Vec<_> = wildcards
        .filter_map(|(line, entry)| Some((&entry.pattern, (*line, name_in(entry.declared)?))))
        .collect();
    let index: OverlapIndex<_> =
        claims.iter().map(|&(pattern, claim)| (pattern.clone(), claim)).collect();
    for (pattern, (line, name)) in claims {
        let mut first_rival: Option<(usize, &Pattern, &String)> = None;
        index.for_each_overlap(pattern, |other, &(other_line, other_name)| {
            let earliest = first_rival.map_or(line, |(line, ..)| line);
            if other_name != name && other_line < earliest {
                first_rival = Some((other_line, other, other_name));
            }
        });
        if let Some((other_line, other, other_name)) = first_rival {
            let message = format!(
                "{} is on {what} {}, but overlaps {} of line {other_line}, which is on {}; \
                 give them one {what}, or narrow one pattern",
                quote(pattern.as_str()),
                quote(name),
                quote(other.as_str()),
                quote(other_name),
            );
            report.error(line, message);
        }
    }
}
