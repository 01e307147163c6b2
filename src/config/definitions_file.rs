//! factories.conf, routes.conf and transports.conf: sections that are checked and listed.

use foldhash::HashMap;

use super::diagnostic::{Report, quote};
use super::source::Line;
use super::syntax::{self, Section};
use super::table::Table;
use super::value;

const FACTORY_TYPES: &[&str] = &["generic", "queue", "topic", "xageneric", "xaqueue", "xatopic"];
const FACTORY_NUMBERS: [&str; 6] = [
    "connect_attempt_count",
    "connect_attempt_delay",
    "connect_attempt_timeout",
    "reconnect_attempt_count",
    "reconnect_attempt_delay",
    "reconnect_attempt_timeout",
];

/// A connection factory, a route or a transport.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// Keys and values in the order of the file. A password's value is `***`.
    pub settings: Vec<(String, String)>,
}

impl Definition {
    /// Those that are not passwords.
    pub fn public_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let public = self.settings.iter().filter(|(key, _)| !is_secret(key));
        public.map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

pub(super) fn read_factories(lines: &[Line<'_>], report: &mut Report) -> Vec<Definition> {
    read_with(lines, report, check_factory)
}

/// Shows `take` each section, one that a later one replaces included.
pub(super) fn read_with(
    lines: &[Line<'_>],
    report: &mut Report,
    mut take: impl FnMut(&Section<'_>, &mut Report),
) -> Vec<Definition> {
    let (mut definitions, mut places) = (Vec::new(), HashMap::default());
    for section in syntax::sections(lines, report) {
        take(&section, report);
        let set = syntax::assignments(section.body, report).into_iter().filter_map(|found| {
            let value = syntax::unquote(found.value).unwrap_or(found.value);
            let shown = if is_secret(found.key) { "***" } else { value };
            (!value.is_empty()).then(|| (found.key.into(), shown.into()))
        });
        let definition = Definition { name: section.name.into(), settings: set.collect() };
        let place = *places.entry(section.name).or_insert(definitions.len());
        if let Some(earlier) = definitions.get_mut(place) {
            *earlier = definition;
            let name = quote(section.name);
            report.warn(
                section.line(),
                format!("{name} is defined again here, and this section wins"),
            );
        } else {
            definitions.push(definition);
        }
    }
    definitions
}

pub(super) fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.contains("password") || key.contains("token")
}

fn check_factory(section: &Section<'_>, report: &mut Report) {
    let mut table = Table::new(section.body, report);
    let types = Vec::from_iter(FACTORY_TYPES.iter().map(|&name| (name, ())));
    table.get("type", |text| value::choice(text, &types));
    for key in FACTORY_NUMBERS {
        table.get(key, |text| value::integer(text, 0..=u32::MAX));
    }
}
