//! Edits a file line by line. All that an edit does not touch stays as it was, byte for byte.

use std::collections::BTreeMap;

use super::diagnostic::Report;
use super::files::Role;
use super::source::{Encoding, Line, Source, is_blank};

const MARK: &[u8] = "\u{FEFF}".as_bytes();

/// A file as it is before an edit.
pub(super) struct Sheet {
    role: Role,
    encoding: Encoding,
    /// UTF-8, but for comments in a legacy encoding.
    text: Vec<u8>,
    source: Source,
}

/// Edits to the lines of one sheet, by their numbers.
#[derive(Default)]
pub(super) struct Patch {
    /// The length of what the line says, and what it is to say. `None` removes it.
    changed: BTreeMap<usize, Option<(usize, String)>>,
    added: BTreeMap<usize, Vec<String>>,
}

impl Patch {
    /// Keeps the line's indentation and comment.
    pub fn replace(&mut self, line: &Line<'_>, text: String) {
        self.changed.insert(line.number, Some((line.text.len(), text)));
    }

    pub fn remove(&mut self, line: &Line<'_>) {
        self.changed.insert(line.number, None);
    }

    pub fn insert_after(&mut self, line: &Line<'_>, text: String) {
        self.added.entry(line.number).or_default().push(text);
    }

    pub fn append(&mut self, text: String) {
        self.added.entry(usize::MAX).or_default().push(text);
    }
}

impl Sheet {
    pub fn new(role: Role, bytes: &[u8]) -> Self {
        let encoding = Encoding::of(bytes);
        let decoded = encoding.decode(bytes);
        let source = Source::new(&decoded);
        let text = if encoding == Encoding::Utf8 { bytes.into() } else { decoded.into_bytes() };
        Self { role, encoding, text, source }
    }

    /// The lines that say something.
    pub fn lines(&self) -> Vec<Line<'_>> {
        self.source.lines_of(self.role, &mut Report::default())
    }

    pub fn patched(&self, mut patch: Patch) -> Vec<u8> {
        let (mark, text) =
            self.text.split_at(if self.text.starts_with(MARK) { MARK.len() } else { 0 });
        let usual_ending =
            rows(text).map(|(_, ending)| ending).find(|it| !it.is_empty()).unwrap_or(b"\n");
        let (mut out, mut is_open) = (mark.to_vec(), false);
        let mut write = |parts: &[&[u8]], ending: &[u8]| {
            if std::mem::replace(&mut is_open, ending.is_empty()) {
                out.extend(usual_ending);
            }
            parts.iter().for_each(|part| out.extend(*part));
            out.extend(ending);
        };
        for ((row, ending), number) in rows(text).zip(1..) {
            match patch.changed.get(&number) {
                None => write(&[row], ending),
                Some(None) => {}
                Some(Some((length, new))) => {
                    let shown = String::from_utf8_lossy(row);
                    let start = shown.len() - shown.trim_start_matches(is_blank).len();
                    write(&[&row[..start], new.as_bytes(), &row[start + length..]], ending);
                }
            }
            for new in patch.added.remove(&number).unwrap_or_default() {
                write(&[new.as_bytes()], usual_ending);
            }
        }
        patch.added.values().flatten().for_each(|new| write(&[new.as_bytes()], usual_ending));
        self.encoding.encode(out)
    }
}

/// Each line and its ending, counted as `Source` counts them.
fn rows(mut text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (row, rest) = text.split_at(memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len()));
        let length = match rest {
            [b'\r', b'\r', b'\n', ..] => 3,
            [b'\r', b'\n', ..] => 2,
            _ => rest.len().min(1),
        };
        text = &rest[length..];
        (row.len() + length > 0).then(|| (row, &rest[..length]))
    })
}
