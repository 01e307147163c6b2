//! The keys of a file or section. A reader asks for each key that it acts on, by type; whatever
//! it never asks for draws a warning.

use super::Secret;
use super::diagnostic::{Report, quote, suggest};
use super::source::Line;
use super::syntax::{self, Assignment};
use super::value::Fault;

/// What a reader made of a table's keys.
#[derive(Clone, Default)]
pub(super) struct Keys {
    /// Those that it asked for, or named as having no effect.
    pub known: Vec<&'static str>,
    /// Those that it acts on, with their values as written. A secret's is `***`.
    pub in_effect: Vec<(&'static str, String)>,
}

pub(super) struct Table<'a> {
    assignments: Vec<Assignment<'a>>,
    keys: Keys,
    pub report: &'a mut Report,
}

impl<'a> Table<'a> {
    pub fn new(lines: &[Line<'a>], report: &'a mut Report) -> Self {
        Self { assignments: syntax::assignments(lines, report), keys: Keys::default(), report }
    }

    /// Treats `spelling` as `key`.
    pub fn alias(&mut self, spelling: &str, key: &'static str) {
        let misspelled = self.assignments.iter_mut().filter(|found| found.is(spelling));
        misspelled.for_each(|found| found.key = key);
    }

    /// The last value of `key`. `None` if it is absent, empty, or bad and so reported.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, Fault>,
    ) -> Option<T> {
        let found = self.ask(key);
        let (last, earlier) = found.split_last()?;
        for lost in earlier.iter().filter(|lost| !lost.is_empty() && lost.value != last.value) {
            let message = format!("`{key}` is set again on line {}, and that line wins", last.line);
            self.report.warn(lost.line, message);
        }
        self.parse(key, last, parse)
    }

    /// Every good value of a key that repeats up to `limit` times, each with its line.
    pub fn get_all<T>(
        &mut self,
        key: &'static str,
        limit: usize,
        parse: impl Fn(&str) -> Result<T, Fault>,
    ) -> Vec<(usize, T)> {
        let mut found = self.ask(key);
        found.retain(|found| !found.is_empty());
        if let Some(excess) = found.get(limit) {
            self.report
                .error(excess.line, format!("`{key}` may come at most {limit} times; remove some"));
        }
        let within_limit = found.iter().take(limit);
        within_limit
            .filter_map(|found| Some((found.line, self.parse(key, found, &parse)?)))
            .collect()
    }

    /// The last value of a key that must never be shown.
    pub fn get_secret(&mut self, key: &'static str) -> Option<Secret> {
        let last = self.ask(key).pop().filter(|last| !last.is_empty())?;
        self.keys.in_effect.push((key, "***".into()));
        Some(Secret::new(syntax::unquote(last.value).unwrap_or(last.value)))
    }

    /// Refuses the `password` of `key` if it is in EMS's scrambled form.
    pub fn refuse_mangled(&mut self, key: &str, password: Option<&Secret>) {
        if password.is_some_and(|text| text.expose().starts_with("$man$")) {
            let message = "Ringcast cannot read a `$man$` password; write it as plain text";
            self.report.error(self.line_of(key), message);
        }
    }

    /// Warns that `key`, which was asked for, has no effect. `when` ends the sentence.
    pub fn ignore(&mut self, key: &str, when: &str) {
        self.keys.in_effect.retain(|(name, _)| *name != key);
        self.report.warn(self.line_of(key), format!("`{key}` has no effect {when}"));
    }

    /// The line that gives `key` its value, if it has one.
    pub fn line_of(&self, key: &str) -> Option<usize> {
        let last = self.assignments.iter().rfind(|found| found.is(key))?;
        (!last.is_empty()).then_some(last.line)
    }

    /// Warns of each key with a value that was never asked for. `inert` lists those that are
    /// known and have no effect. Values stay out of the warnings, since some are passwords.
    pub fn finish(mut self, inert: &[&'static str]) -> Keys {
        for found in self.assignments.iter().filter(|found| !found.is_empty()) {
            let key = quote(found.key);
            if inert.iter().any(|known| found.is(known)) {
                self.report.warn(found.line, format!("{key} has no effect in this version"));
            } else if !self.keys.known.iter().any(|known| found.is(known)) {
                let known = self.keys.known.iter().chain(inert).copied();
                let remedy = suggest(found.key, known, "it can be removed");
                self.report.warn(found.line, format!("unknown key {key} is ignored; {remedy}"));
            }
        }
        self.keys.known.extend(inert);
        self.keys
    }

    fn ask(&mut self, key: &'static str) -> Vec<Assignment<'a>> {
        self.keys.known.push(key);
        self.assignments.iter().filter(|found| found.is(key)).copied().collect()
    }

    fn parse<T>(
        &mut self,
        key: &'static str,
        found: &Assignment<'_>,
        parse: impl Fn(&str) -> Result<T, Fault>,
    ) -> Option<T> {
        if found.is_empty() {
            return None;
        }
        let parsed = syntax::unquote(found.value).and_then(|text| {
            self.keys.in_effect.push((key, text.into()));
            parse(text)
        });
        let report = |fault: &Fault| {
            let message = format!("bad value {} for `{}`: {fault}", quote(found.value), found.key);
            self.report.error(found.line, message);
        };
        parsed.inspect_err(report).ok()
    }
}

impl Assignment<'_> {
    fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    fn is_empty(&self) -> bool {
        matches!(syntax::unquote(self.value), Ok(""))
    }
}
