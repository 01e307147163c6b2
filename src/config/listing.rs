//! The catalog as listings show it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Declared, Prefetch};
use super::policy::{Overflow, SenderName, Trace, ValueKey};
use super::value::exact_size;
use super::{Catalog, Config};
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::selector::Selector;

/// One property of a destination, as a file would spell it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PropertyRow {
    pub name: &'static str,
    /// `None` for a flag.
    pub value: Option<String>,
    pub is_inherited: bool,
}

/// One target line of bridges.conf.
#[derive(Debug, Clone, Copy)]
pub struct BridgeRow<'a> {
    pub source_kind: DestinationKind,
    pub source: &'a Pattern,
    pub target: &'a Destination,
    pub selector: Option<&'a Selector>,
}

impl Catalog {
    /// The names and patterns that have an entry, in the order of the file.
    pub fn patterns(&self, kind: DestinationKind) -> impl Iterator<Item = &Pattern> {
        self.entries(kind).list.iter().map(|entry| &entry.pattern)
    }

    /// Whether an entry is spelled just as `pattern` is.
    pub fn has_entry(&self, kind: DestinationKind, pattern: &Pattern) -> bool {
        self.entries(kind).find(pattern).is_some()
    }

    /// In the order of the file.
    pub fn all_bridges(&self) -> impl Iterator<Item = BridgeRow<'_>> {
        self.bridges.spans.iter().map(|span| BridgeRow {
            source_kind: span.source_kind,
            source: &span.source,
            target: &span.target,
            selector: span.selector.as_ref(),
        })
    }
}

impl Config {
    /// The properties that a name or pattern sets or inherits, by name. Defaults are left out.
    pub fn properties_of(&self, kind: DestinationKind, pattern: &Pattern) -> Vec<PropertyRow> {
        let (own, parents): (Vec<_>, Vec<_>) = self
            .catalog
            .entries(kind)
            .covering(pattern)
            .into_iter()
            .partition(|entry| entry.pattern == *pattern);
        let handed_down =
            parents.iter().fold(Declared::default(), |sum, entry| entry.declared.beside(&sum));
        let mut rows: Vec<PropertyRow> = Vec::new();
        let mut add = |(name, value), is_inherited| {
            if rows.iter().all(|row| row.name != name) {
                rows.push(PropertyRow { name, value, is_inherited });
            }
        };
        if let Some(own) = own.first() {
            // Transports add up, where any other value replaces the inherited one.
            let (mut declared, all) = (own.declared.clone(), own.declared.over(&handed_down));
            for (names, all) in
                [(&mut declared.imports, all.imports), (&mut declared.exports, all.exports)]
            {
                if !names.is_empty() {
                    *names = all;
                }
            }
            self.spell(&declared)
                .into_iter()
                .chain(own.inert.clone())
                .for_each(|it| add(it, false));
        }
        let inert = parents.iter().flat_map(|entry| entry.inert.clone());
        self.spell(&handed_down).into_iter().chain(inert).for_each(|it| add(it, true));
        rows.sort_by_key(|row| row.name.to_ascii_lowercase());
        rows
    }

    fn spell(&self, declared: &Declared) -> Vec<(&'static str, Option<String>)> {
        let policy = &declared.policy;
        let flags = [
            ("exclusive", declared.exclusive),
            ("secure", declared.secure),
            ("global", declared.global),
            ("preserveUndelivered", policy.preserve_undelivered),
            ("sender_name", policy.sender_name == SenderName::On),
            ("sender_name_enforced", policy.sender_name == SenderName::Enforced),
            ("trace", policy.trace == Some(Trace::Basic)),
            ("lastValue", policy.last_value == Some(ValueKey::Topic)),
            ("conflate", policy.conflates && policy.conflate_by.is_none()),
        ];
        let prefetch = declared.prefetch.map(|prefetch| match prefetch {
            Prefetch::OnDemand => "none".into(),
            Prefetch::Messages(count) => count.to_string(),
        });
        let overflow = policy.overflow.map(|overflow| match overflow {
            Overflow::Default => "default".into(),
            Overflow::DiscardOld => "discardOld".into(),
            Overflow::RejectIncoming => "rejectIncoming".into(),
        });
        let last_value = match &policy.last_value {
            Some(ValueKey::Property(name)) => Some(name.to_string()),
            _ => None,
        };
        let size = |bytes| exact_size(bytes).replace(" bytes", "");
        let names = |names: &BTreeSet<Arc<str>>| {
            (!names.is_empty()).then(|| Vec::from_iter(names.iter().map(|it| &**it)).join(","))
        };
        let values = [
            ("import", names(&declared.imports)),
            ("export", names(&declared.exports)),
            ("channel", declared.channel.and_then(|at| Some(self.channels.get(at)?.name.clone()))),
            (
                "store",
                declared.store.and_then(|at| Some(self.stores.get(usize::from(at))?.name.clone())),
            ),
            ("prefetch", prefetch),
            ("expiration", policy.expiration.map(time)),
            ("flowControl", policy.flow_control.map(size)),
            ("maxbytes", policy.max_bytes.map(size)),
            ("maxmsgs", policy.max_messages.map(|count| count.to_string())),
            ("overflowPolicy", overflow),
            ("maxRedelivery", policy.max_redelivery.map(|count| count.to_string())),
            ("redeliveryDelay", policy.redelivery_delay.map(time)),
            ("trace", (policy.trace == Some(Trace::Body)).then(|| "body".into())),
            ("lastValue", last_value),
            ("conflate", policy.conflate_by.as_deref().map(str::to_owned)),
        ];
        let flags = flags.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| (name, None));
        flags.chain(values.into_iter().filter(|(_, value)| value.is_some())).collect()
    }
}

/// In the largest unit that leaves nothing over.
fn time(time: Duration) -> String {
    let millis = time.as_millis();
    let units = [("day", 86_400_000), ("hour", 3_600_000), ("min", 60_000), ("sec", 1_000)];
    let fits = units.into_iter().find(|&(_, size)| millis >= size && millis.is_multiple_of(size));
    let (unit, size) = fits.unwrap_or(("msec", 1));
    format!("{}{unit}", millis / size)
}
