//! Turns a file into numbered lines, whatever editor saved it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::diagnostic::Report;
use super::files::Role;
use super::units::{KB, MB, format_size};
use super::value::Fault;

/// Room for half a million entries of 64 characters.
pub(super) const MAX_FILE_BYTES: u64 = 32 * MB;
const MAX_LINE_BYTES: u64 = 64 * KB;

/// The decoded text of a file, with `\n` ending each line.
pub(super) struct Source(String);

/// A line that says something: trimmed, not empty, and without its comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    /// The characters that were trimmed from its start.
    pub indent: usize,
}

/// A fault, and the part of a line that starts where it is.
#[derive(Debug)]
pub(super) struct Flaw<'a> {
    pub at: &'a str,
    pub fault: Fault,
}

impl<'a> Flaw<'a> {
    pub fn new(at: &'a str, fault: impl Into<Fault>) -> Self {
        Self { at, fault: fault.into() }
    }

    /// A fault at character `position` of `text`, counted from 1.
    pub fn within(text: &'a str, position: usize, fault: impl Into<Fault>) -> Self {
        let found = text.char_indices().nth(position.saturating_sub(1));
        Self::new(&text[found.map_or(text.len(), |(offset, _)| offset)..], fault)
    }
}

impl<'a> Line<'a> {
    /// Reports `flaw`, which points into this line, with its column.
    pub fn refuse(&self, flaw: Flaw<'a>, report: &mut Report) {
        let offset = flaw.at.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let before = self.text.get(..offset).map_or(0, |before| before.chars().count());
        report.error_at(self.number, self.indent + before + 1, flaw.fault.to_string());
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xFF, 0xFE, ..] | [_, 0, ..] => Self::Utf16Le,
            [0xFE, 0xFF, ..] | [0, _, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// Bytes that are not valid become U+FFFD, since they do no harm in a comment.
    pub fn decode(self, bytes: &[u8]) -> String {
        let unit = match self {
            Self::Utf8 => return String::from_utf8_lossy(bytes).into_owned(),
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
        };
        let (pairs, odd) = bytes.as_chunks();
        let units = pairs.iter().copied().map(unit).chain(odd.iter().map(|_| 0xFFFD));
        String::from_utf16_lossy(&units.collect::<Vec<_>>())
    }

    pub fn encode(self, utf8: Vec<u8>) -> Vec<u8> {
        let pair = match self {
            Self::Utf8 => return utf8,
            Self::Utf16Le => u16::to_le_bytes,
            Self::Utf16Be => u16::to_be_bytes,
        };
        String::from_utf8_lossy(&utf8).encode_utf16().flat_map(pair).collect()
    }
}

/// The text of a file in any of the encodings that a configuration may have.
pub fn decode_text(bytes: &[u8]) -> io::Result<String> {
    Source::decode(bytes).map(|source| source.0)
}

impl Source {
    pub fn new(text: &str) -> Self {
        // Converting a CRLF file to CRLF again leaves two CRs.
        Self(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let text = Encoding::of(bytes).decode(bytes);
        if text.contains('\0') {
            return Err(io::Error::other("it is not text in UTF-8 or UTF-16; save it as UTF-8"));
        } else if text.trim_start_matches(is_blank).starts_with('{') {
            return Err(io::Error::other(
                "it is JSON, and Ringcast reads only the .conf form; write the settings as \
                 `name = value` lines, with queues.conf and topics.conf beside them",
            ));
        }
        Ok(Self::new(&text))
    }

    /// The lines that say something. Those that are not clean text are reported and left out.
    pub fn lines_of(&self, role: Role, report: &mut Report) -> Vec<Line<'_>> {
        let cut: fn(&str) -> &str = match role {
            // A password or a description may hold ` #`.
            Role::Users | Role::Groups => {
                |text| if text.starts_with(['#', ';']) { "" } else { text }
            }
            _ => without_comment,
        };
        let mut lines = Vec::new();
        for (text, number) in self.0.split('\n').zip(1..) {
            // An editor shows no column for a byte order mark.
            let indent =
                text.chars().take_while(|&c| is_blank(c)).filter(|&c| c != '\u{FEFF}').count();
            let text = cut(text.trim_matches(is_blank)).trim_end_matches(is_blank);
            if text.len() as u64 > MAX_LINE_BYTES {
                let limit = format_size(MAX_LINE_BYTES);
                report.error(number, format!("the line is longer than {limit}; shorten it"));
            } else if text.contains(char::REPLACEMENT_CHARACTER) {
                report.error(number, "the line is not valid UTF-8; save the file as UTF-8");
            } else if let Some(c) = text.chars().find(|&c| is_invisible(c)) {
                let code = u32::from(c);
                report
                    .error(number, format!("the line hides the character U+{code:04X}; retype it"));
            } else if !text.is_empty() {
                lines.push(Line { number, text, indent });
            }
        }
        lines
    }
}

pub(super) fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // Asked first, because opening a named pipe can wait forever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is a folder, pipe or device; name a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = format_size(MAX_FILE_BYTES);
        return Err(io::Error::other(format!(
            "it is larger than {limit}; check the path, or replace entries with wildcards"
        )));
    }
    Ok(bytes)
}

/// Also covers byte order marks, which joining files leaves anywhere, and DOS's end of file.
pub(super) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}' | '\u{1A}')
}

pub(super) fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(c, '\u{AD}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2060}' | '\u{FEFF}')
}

/// The quote that closes `opening`, if that opens one. Word processors curl them.
pub(super) fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// A comment opens with `#` or `;` at the start of a line or after a blank, outside quotes.
pub(super) fn without_comment(text: &str) -> &str {
    let (mut previous, mut awaited) = (' ', None);
    for (index, c) in text.char_indices() {
        match awaited {
            Some(closing) if c == closing => awaited = None,
            None if previous.is_whitespace() && matches!(c, '#' | ';') => return &text[..index],
            None if previous.is_whitespace() || previous == '=' => awaited = closing_quote(c),
            _ => {}
        }
        previous = c;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<(usize, String)>, String> {
        let mut report = Report::new("a.conf".into());
        let source = Source::decode(bytes).map_err(|error| error.to_string())?;
        let lines = source.lines_of(Role::Main, &mut report);
        report.conclude().map_err(|error| error.to_string())?;
        Ok(lines.iter().map(|line| (line.number, line.text.into())).collect())
    }

    #[test]
    fn every_encoding_and_line_ending_gives_the_same_lines() {
        let expected = Ok(vec![(1, "a = é".to_string()), (4, "b".to_string())]);
        for ending in ["\n", "\r\n", "\r", "\r\r\n"] {
            for mark in ["", "\u{FEFF}"] {
                let text = format!("{mark}a = é\t\n\n; note\n\u{A0}b\u{1A}").replace('\n', ending);
                let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
                    text.encode_utf16().flat_map(bytes).collect()
                };
                assert_eq!(read(text.as_bytes()), expected, "{text:?}");
                assert_eq!(read(&utf16(u16::to_le_bytes)), expected, "{text:?}");
                assert_eq!(read(&utf16(u16::to_be_bytes)), expected, "{text:?}");
            }
        }
    }

    #[test]
    fn a_legacy_encoding_is_an_error_only_outside_comments() {
        assert_eq!(read(b"# Z\xFCrich\na # Z\xFCrich"), Ok(vec![(2, "a".into())]));
        assert!(read(b"a\nZ\xFCrich").unwrap_err().starts_with("a.conf:2: the line is not valid"));
    }

    #[test]
    fn what_is_not_configuration_text_is_refused_with_the_cause() {
        let long = "a".repeat(MAX_LINE_BYTES as usize + 1);
        for (text, cause) in [
            ("\u{7F}ELF\0\0\0\0", "not text"),
            ("\u{FEFF}\n{\"tibemsd\": {}}", "JSON"),
            ("or\u{200B}ders", "U+200B"),
            (&long, "longer than 64KB"),
        ] {
            assert!(read(text.as_bytes()).unwrap_err().contains(cause), "{cause}");
        }
    }

    #[test]
    fn a_comment_opens_after_a_blank_and_never_inside_quotes() {
        for (text, kept) in [
            ("a = 1 # b", "a = 1 "),
            ("a = b#c;d", "a = b#c;d"),
            ("a=\"b # c\" ; d", "a=\"b # c\" "),
            ("a = it's # b", "a = it's "),
        ] {
            assert_eq!(without_comment(text), kept);
        }
    }
}
