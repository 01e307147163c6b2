//! queues.conf and topics.conf: one name or pattern a line, with its properties.

use std::collections::{BTreeSet, hash_map};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::diagnostic::{Report, quote, suggest};
use super::entry::{Declared, Entry};
use super::overlap::OverlapIndex;
use super::policy::ValueKey;
use super::properties::{self, Setting};
use super::settings::ChannelConfig;
use super::source::{Flaw, Line};
use super::value::Fault;
use super::{Definition, META_STORE, StoreConfig, syntax};
use crate::destination::{DestinationKind, Pattern, is_system};

/// The channels that topics may name, and the file that defines them.
#[derive(Clone, Copy)]
pub(super) struct Channels<'a> {
    pub defined: &'a [ChannelConfig],
    pub path: &'a Path,
}

/// What the other files say that bears on an entry.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    /// `None` while multicast is off.
    pub channels: Option<Channels<'a>>,
    pub stores: &'a [StoreConfig],
    pub transports: &'a [Definition],
    pub routing: bool,
    pub server_name: &'a str,
    pub flow_control: bool,
    pub authorization: bool,
}

pub(super) fn read(
    lines: &[Line<'_>],
    kind: DestinationKind,
    surroundings: Surroundings<'_>,
    report: &mut Report,
) -> Vec<Entry> {
    let mut reader = Reader { kind, surroundings, report };
    let mut entries: Vec<(usize, Entry)> = Vec::new();
    let mut positions = HashMap::default();
    for &line in lines {
        let entry = reader.entry(line).unwrap_or_else(|flaw| {
            line.refuse(flaw, reader.report);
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
    let Surroundings { channels, stores, .. } = surroundings;
    if let Some(channels) = channels {
        refuse_rivals(
            &entries,
            "channel",
            |own| Some(&channels.defined[own.channel?].name),
            report,
        );
    }
    warn_of_secure_multicast(&entries, report);
    if surroundings.routing {
        refuse_exclusive_global(&entries, report);
    }
    refuse_rivals(&entries, "store", |own| Some(&stores[usize::from(own.store?)].name), report);
    refuse_rivals(&entries, "lastValue key", last_value_key, report);
    refuse_rivals(&entries, "conflate key", |own| own.policy.conflate_by.as_deref(), report);
    entries.into_iter().map(|(_, entry)| entry).collect()
}

struct Reader<'a> {
    kind: DestinationKind,
    surroundings: Surroundings<'a>,
    report: &'a mut Report,
}

impl Reader<'_> {
    /// `None` for a well-formed entry that has no effect.
    fn entry<'a>(&mut self, line: Line<'a>) -> Result<Option<Entry>, Flaw<'a>> {
        let (name, rest) = syntax::split_name(line.text)?;
        let (mut declared, mut inert) = (Declared::default(), Vec::new());
        for property in syntax::properties(rest, properties::is_name)? {
            let applied = properties::parse(&property, self.kind).and_then(|setting| {
                let value = || property.value.map(str::to_owned);
                inert.extend(self.inert_name(&setting).map(|name| (name, value())));
                self.apply(setting, &mut declared, line.number)
                    .map_err(|fault| Flaw::new(property.value.unwrap_or(property.name), fault))
            });
            if let Err(flaw) = applied {
                line.refuse(flaw, self.report);
            }
        }
        let pattern = syntax::pattern(name)?;
        if is_system(name) {
            return Ok(self.system_entry(Entry { pattern, declared, inert }, line.number));
        } else if self.kind == DestinationKind::Queue && name.contains('@') {
            return self.routed_entry(name, Entry { pattern, declared, inert }, line.number);
        } else if name.split('.').any(|element| element.len() > 1 && element.contains(['*', '>'])) {
            let remedy = "a wildcard is a whole element, as in `quotes.*`";
            self.report.warn(
                line.number,
                format!("{} has a `*` or `>` that matches only itself; {remedy}", quote(name)),
            );
        }
        Ok(Some(Entry { pattern, declared, inert }))
    }

    /// `QUEUE@SERVER`. On that server itself it is a global queue, so that all may have one file.
    fn routed_entry<'a>(
        &mut self,
        name: &'a str,
        mut entry: Entry,
        line: usize,
    ) -> Result<Option<Entry>, Flaw<'a>> {
        let Surroundings { routing, server_name, .. } = self.surroundings;
        if !routing {
            let remedy = "write `routing = enabled` in the main file to use it";
            self.report
                .warn(line, format!("a routed queue has no effect while routing is off; {remedy}"));
            return Ok(None);
        }
        let (queue, owner) = name.rsplit_once('@').unwrap_or((name, ""));
        entry.pattern = syntax::pattern(queue)?;
        if owner.is_empty() || !entry.pattern.is_literal() {
            return Err(Flaw::new(name, "write a routed queue as `NAME@SERVER`, with no wildcard"));
        }
        entry.declared.global = true;
        entry.declared.owner = (owner != server_name).then(|| owner.into());
        Ok(Some(entry))
    }

    /// An entry gives properties to the broker's own destinations, and never makes one.
    fn system_entry(&mut self, mut entry: Entry, line: usize) -> Option<Entry> {
        let pattern = &entry.pattern;
        let (reaches_any, known) = match self.kind {
            DestinationKind::Queue => {
                (pattern.reaches_system_queues(), "`$sys.undelivered`, `$sys.redelivery.delay`")
            }
            DestinationKind::Topic => (pattern.reaches_monitor_topics(), "`$sys.monitor.` topics"),
        };
        if !reaches_any && pattern.as_str() != "$TMP$.>" {
            let message = format!(
                "{} has no effect; of the `$` names, only {known} and `$TMP$.>` take properties",
                quote(pattern.as_str())
            );
            self.report.warn(line, message);
            return None;
        }
        if entry.declared.channel.take().is_some() {
            self.report.warn(line, "a `$` topic is never multicast; remove `channel`");
        }
        Some(entry)
    }

    /// The name of a property that has no effect as things stand.
    fn inert_name(&self, setting: &Setting<'_>) -> Option<&'static str> {
        let Surroundings { channels, flow_control, .. } = self.surroundings;
        match setting {
            Setting::Channel(_) if channels.is_none() => Some("channel"),
            Setting::Policy(policy) if policy.flow_control.is_some() && !flow_control => {
                Some("flowControl")
            }
            _ => None,
        }
    }

    fn apply(
        &mut self,
        setting: Setting<'_>,
        declared: &mut Declared,
        line: usize,
    ) -> Result<(), Fault> {
        match (setting, self.surroundings.channels) {
            (Setting::Channel(name), Some(channels)) => {
                declared.channel = Some(channels.find(name)?)
            }
            (Setting::Channel(_), None) => self.report.warn(
                line,
                "`channel` has no effect while multicast is off, so subscribers are served by \
                 TCP; write `multicast = enabled` in the main file to use it",
            ),
            (Setting::Exclusive(exclusive), _) => declared.exclusive = exclusive,
            (Setting::Secure(secure), _) => {
                declared.secure = secure;
                if secure && !self.surroundings.authorization {
                    let remedy = "write `authorization = enabled` in the main file to use it";
                    let message =
                        format!("`secure` has no effect while authorization is off; {remedy}");
                    self.report.warn(line, message);
                }
            }
            (Setting::Prefetch(prefetch), _) => declared.prefetch = prefetch,
            (Setting::Store(name), _) => {
                declared.store = Some(find_store(name, self.surroundings.stores)?)
            }
            (Setting::Policy(policy), _)
                if policy.flow_control.is_some() && !self.surroundings.flow_control =>
            {
                let remedy = "write `flow_control = enabled` in the main file to use it";
                let message =
                    format!("`flowControl` has no effect while flow control is off; {remedy}");
                self.report.warn(line, message);
            }
            (Setting::Policy(policy), _) => declared.policy = policy.over(&declared.policy),
            (Setting::Unset, _) => {}
            (Setting::Global(global), _) => {
                declared.global = global;
                if global && !self.surroundings.routing {
                    let remedy = "write `routing = enabled` in the main file to use it";
                    self.report.warn(
                        line,
                        format!("`global` has no effect while routing is off; {remedy}"),
                    );
                }
            }
            (Setting::Import(names), _) => {
                declared.imports = self.transports("import", names, line)
            }
            (Setting::Export(names), _) => {
                declared.exports = self.transports("export", names, line)
            }
            (Setting::Misplaced(name, kind), _) => {
                self.report.warn(line, format!("`{name}` is for {kind}s, and has no effect here"));
            }
        }
        Ok(())
    }

    fn transports(&mut self, property: &str, names: &str, line: usize) -> BTreeSet<Arc<str>> {
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        let defined = self.surroundings.transports.iter().map(|it| it.name.as_str());
        if let Some(name) = names.clone().find(|&name| defined.clone().all(|it| it != name)) {
            let remedy = suggest(name, defined, "add a section for it to transports.conf");
            let fault = format!("no transport {} is defined", quote(name));
            self.report.warn(line, format!("{fault}, so `{property}` passes it over; {remedy}"));
        }
        names.map(Arc::from).collect()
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

/// The entries that have one property and overlap an entry with another: the line and the name of
/// each, and the first such other's line.
fn clashes(
    entries: &[(usize, Entry)],
    has_one: fn(&Declared) -> bool,
    has_other: fn(&Declared) -> bool,
) -> impl Iterator<Item = (usize, String, usize)> {
    let others = entries.iter().filter(|(_, entry)| has_other(&entry.declared));
    let others: OverlapIndex<_> = others.map(|(line, it)| (it.pattern.clone(), *line)).collect();
    let ones = entries.iter().filter(move |(_, entry)| has_one(&entry.declared));
    ones.filter_map(move |(line, entry)| {
        let mut first = usize::MAX;
        others.for_each_overlap(&entry.pattern, |_, &other| first = first.min(other));
        (first != usize::MAX).then(|| (*line, quote(entry.pattern.as_str()), first))
    })
}

fn warn_of_secure_multicast(entries: &[(usize, Entry)], report: &mut Report) {
    for (line, name, first) in clashes(entries, |it| it.secure, |it| it.channel.is_some()) {
        let message = format!(
            "{name} is `secure` and has the `channel` of line {first}, which any host could read, \
             so with authorization on it is served by TCP; remove one of the two"
        );
        report.warn(line, message);
    }
}

fn refuse_exclusive_global(entries: &[(usize, Entry)], report: &mut Report) {
    for (line, name, first) in clashes(entries, |it| it.exclusive, |it| it.global) {
        let message = format!(
            "{name} is `exclusive`, and global by line {first}; a queue cannot be both, so remove one"
        );
        report.error(line, message);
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

fn last_value_key(declared: &Declared) -> Option<&str> {
    match declared.policy.last_value.as_ref()? {
        // No property's name has a blank.
        ValueKey::Topic => Some("the topic"),
        ValueKey::Property(name) => Some(name),
    }
}

/// Some properties have no order to choose by, so two wildcard entries that could both match a
/// destination must agree on `what`. A destination's own entry may differ from them, and wins.
fn refuse_rivals<'a>(
    entries: &'a [(usize, Entry)],
    what: &str,
    value_in: impl Fn(&'a Declared) -> Option<&'a str>,
    report: &mut Report,
) {
    let wildcards = entries.iter().filter(|(_, entry)| !entry.pattern.is_literal());
    let claims: Vec<_> = wildcards
        .filter_map(|(line, entry)| Some((&entry.pattern, *line, value_in(&entry.declared)?)))
        .collect();
    let index: OverlapIndex<_> =
        claims.iter().map(|&(pattern, line, value)| (pattern.clone(), (line, value))).collect();
    for &(pattern, line, value) in &claims {
        let mut first_rival: Option<(usize, &Pattern, &str)> = None;
        index.for_each_overlap(pattern, |other, &(other_line, other_value)| {
            let earliest = first_rival.map_or(line, |(line, ..)| line);
            if other_value != value && other_line < earliest {
                first_rival = Some((other_line, other, other_value));
            }
        });
        if let Some((other_line, other, other_value)) = first_rival {
            let message = format!(
                "{} has the {what} {}, but overlaps {} of line {other_line}, which has \
                 {}; give them one {what}, or narrow one pattern",
                quote(pattern.as_str()),
                quote(value),
                quote(other.as_str()),
                quote(other_value),
            );
            report.error(line, message);
        }
    }
}
