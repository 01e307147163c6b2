//! Errors and warnings about configuration files, each with its file and line.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

const MAX_ERRORS_PER_FILE: usize = 20;
/// An EMS main file can have a hundred keys for things that Ringcast lacks.
const MAX_WARNINGS_PER_FILE: usize = 200;
const MAX_QUOTED_CHARS: usize = 80;

/// One thing that is wrong with a file. Displays on one line, as
/// `path:line: column N: message`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub path: PathBuf,
    /// Counted from 1. `None` where the whole file is meant.
    pub line: Option<usize>,
    /// Counted in characters from 1. `None` where the whole line is meant.
    pub column: Option<usize>,
    pub message: String,
    /// How many other lines of the file drew the same message.
    pub repeats: usize,
}

impl Diagnostic {
    /// One about a whole file.
    pub(super) fn of_file(path: &Path, message: String) -> Self {
        Self { path: path.into(), line: None, column: None, message, repeats: 0 }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_visibly(f, self.path.to_string_lossy().chars())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        f.write_str(": ")?;
        if let Some(column) = self.column {
            write!(f, "column {column}: ")?;
        }
        write_visibly(f, self.message.chars())?;
        match self.repeats {
            0 => Ok(()),
            1 => f.write_str(" (and on 1 more line)"),
            repeats => write!(f, " (and on {repeats} more lines)"),
        }
    }
}

/// Keeps a file's text from breaking a log line or driving a terminal.
fn write_visibly(f: &mut fmt::Formatter<'_>, mut text: impl Iterator<Item = char>) -> fmt::Result {
    text.try_for_each(|c| match c.is_control() {
        true => write!(f, "{}", c.escape_default()),
        false => f.write_char(c),
    })
}

/// Why a configuration cannot be used. Displays one error a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    /// Never empty. In the order of the files, and by line within each.
    pub errors: Vec<Diagnostic>,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.errors.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for ConfigError {}

/// Collects what is wrong with one file, so that reading can go on past an error.
pub(super) struct Report {
    path: PathBuf,
    errors: Tally,
    warnings: Tally,
}

impl Default for Report {
    /// For a second reading of lines that are known to load.
    fn default() -> Self {
        Self::new(PathBuf::new())
    }
}

impl Report {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            errors: Tally::new("errors", MAX_ERRORS_PER_FILE),
            warnings: Tally::new("warnings", MAX_WARNINGS_PER_FILE),
        }
    }

    /// What the file's relative paths start from.
    pub fn folder(&self) -> PathBuf {
        self.path.parent().map(Path::to_owned).unwrap_or_default()
    }

    pub fn error(&mut self, line: impl Into<Option<usize>>, message: impl Into<String>) {
        self.errors.add(&self.path, line.into(), None, message.into());
    }

    pub fn error_at(&mut self, line: usize, column: usize, message: impl Into<String>) {
        self.errors.add(&self.path, Some(line), Some(column), message.into());
    }

    pub fn warn(&mut self, line: impl Into<Option<usize>>, message: impl Into<String>) {
        self.warnings.add(&self.path, line.into(), None, message.into());
    }

    /// The warnings, or the errors if there are any.
    pub fn conclude(self) -> Result<Vec<Diagnostic>, ConfigError> {
        let errors = self.errors.into_list(&self.path);
        if errors.is_empty() {
            Ok(self.warnings.into_list(&self.path))
        } else {
            Err(ConfigError { errors })
        }
    }
}

/// A bounded list in which equal messages are counted rather than repeated.
struct Tally {
    noun: &'static str,
    limit: usize,
    listed: Vec<Diagnostic>,
    left_out: usize,
}

impl Tally {
    fn new(noun: &'static str, limit: usize) -> Self {
        Self { noun, limit, listed: Vec::new(), left_out: 0 }
    }

    fn add(&mut self, path: &Path, line: Option<usize>, column: Option<usize>, message: String) {
        if let Some(same) = self.listed.iter_mut().find(|listed| listed.message == message) {
            same.repeats += usize::from(same.line != line);
        } else if self.listed.len() < self.limit {
            self.listed.push(Diagnostic { path: path.into(), line, column, message, repeats: 0 });
        } else {
            self.left_out += 1;
        }
    }

    fn into_list(mut self, path: &Path) -> Vec<Diagnostic> {
        self.listed.sort_by_key(|diagnostic| diagnostic.line);
        if self.left_out > 0 {
            let message = format!("further {} not shown: {}", self.noun, self.left_out);
            self.listed.push(Diagnostic::of_file(path, message));
        }
        self.listed
    }
}

/// A file's text as a message shows it: in backquotes, and cut short if long.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// The remedy for a `word` that is not among `known`: the nearest one if it looks like a slip of
/// the hand, or else `otherwise`.
pub(super) fn suggest<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    let word = word.to_lowercase();
    let most_edits = (word.len() / 4).clamp(1, 3);
    let nearest = known
        .into_iter()
        .filter(|known| known.len().abs_diff(word.len()) <= most_edits)
        .map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known))
        .filter(|&(edits, _)| edits <= most_edits)
        .min();
    nearest.map_or_else(|| otherwise.into(), |(_, known)| format!("did you mean {}?", quote(known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_messages_are_counted_and_the_list_is_bounded() {
        let mut report = Report::new("a.conf".into());
        (1..=3).for_each(|line| report.error(line, "same"));
        (4..=30).for_each(|line| report.error(line, format!("fault {line}")));
        let text = report.conclude().unwrap_err().to_string();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines[0], "a.conf:1: same (and on 2 more lines)");
        assert_eq!(lines[MAX_ERRORS_PER_FILE..], ["a.conf: further errors not shown: 8"]);
    }

    #[test]
    fn a_diagnostic_stays_on_one_line_whatever_it_quotes() {
        let mut report = Report::new("a\nb".into());
        report.warn(None, quote("\u{1b}[2J"));
        assert_eq!(report.conclude().unwrap()[0].to_string(), r"a\nb: `\u{1b}[2J`");
    }

    #[test]
    fn only_a_near_miss_is_suggested() {
        let known = ["listen", "maxRedelivery", "io"];
        assert_eq!(suggest("lisetn", known, "no"), "did you mean `listen`?");
        assert_eq!(suggest("MAX_REDELIVERY", known, "no"), "did you mean `maxRedelivery`?");
        assert_eq!(suggest("ldap_url", known, "no"), "no");
    }
}
