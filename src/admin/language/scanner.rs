//! Cuts a command into words, quoted text and properties. Knows no keyword.
//!
//! A fault never repeats what it found, since that could be a password.

use crate::config::Setting;

/// What is wrong, and the byte of the command where it is.
#[derive(Debug)]
pub struct Fault {
    pub offset: usize,
    pub problem: String,
}

pub type Scanned<T> = Result<T, Fault>;

/// What ends a bare value, besides a blank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Commas {
    Separate,
    /// As in a list of URLs. A comma at the value's end still separates.
    StayInValues,
}

#[derive(Clone)]
pub struct Scanner<'a> {
    length: usize,
    rest: &'a str,
    /// Where the last thing that was taken starts.
    last: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { length: text.len(), rest: text, last: 0 }
    }

    /// A fault in the last thing that was taken.
    pub fn fault(&self, problem: impl ToString) -> Fault {
        Fault { offset: self.last, problem: problem.to_string() }
    }

    /// Moves to the next word, and says whether there is none. `#` there opens a comment.
    pub fn is_done(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches(is_blank);
        self.last = self.length - self.rest.len();
        self.rest.is_empty() || self.rest.starts_with('#')
    }

    /// Whether not even a comment is left.
    pub fn is_at_end(&mut self) -> bool {
        self.is_done() && self.rest.is_empty()
    }

    pub fn finish(&mut self) -> Scanned<()> {
        let problem = "the command should end here; put quotes around text that has blanks";
        if self.is_done() { Ok(()) } else { Err(self.fault(problem)) }
    }

    /// The next word as it is written, quotes and all.
    pub fn bare_word(&mut self) -> Option<&'a str> {
        (!self.is_done()).then(|| self.take_until(is_blank))
    }

    /// A word or quoted text. `what` names it, in case it is missing.
    pub fn text(&mut self, what: &str) -> Scanned<String> {
        self.optional_text()?.ok_or_else(|| self.missing(what))
    }

    pub fn optional_text(&mut self) -> Scanned<Option<String>> {
        if self.is_done() { Ok(None) } else { self.value(is_blank).map(Some) }
    }

    pub fn missing(&self, what: &str) -> Fault {
        let hint =
            if self.rest.starts_with('#') { "; quote text that starts with `#`" } else { "" };
        self.fault(format_args!("{what} is missing{hint}"))
    }

    pub fn is_at_quote(&mut self) -> bool {
        !self.is_done() && self.rest.starts_with(|c| closing_quote(c).is_some())
    }

    /// The value of `key=VALUE`, if that comes next.
    pub fn keyed(&mut self, key: &str) -> Scanned<Option<String>> {
        let mut ahead = self.clone();
        let is_next = !ahead.is_done()
            && ahead.take_until(|c| c == '=' || is_blank(c)).eq_ignore_ascii_case(key)
            && ahead.take_equals_sign();
        if !is_next {
            return Ok(None);
        }
        *self = ahead;
        Ok(Some(self.optional_value()?))
    }

    /// All that is left before a comment, as it is written.
    pub fn remainder(&mut self) -> &'a str {
        self.is_done();
        let (mut previous, mut is_quoted) = (' ', false);
        let text = self.take_until(|c| {
            is_quoted ^= c == '\'';
            is_blank(std::mem::replace(&mut previous, c)) && c == '#' && !is_quoted
        });
        text.trim_end_matches(is_blank)
    }

    /// One or more items between commas or blanks, each read by `read`.
    pub fn list<T>(
        &mut self,
        what: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Scanned<Vec<T>> {
        let mut items = Vec::new();
        while self.has_item() {
            let item = self.value(is_separator)?;
            // A quoted list was one argument of the user's shell.
            for item in item.split(',').map(str::trim) {
                items.push(read(item).map_err(|problem| self.fault(problem))?);
            }
        }
        if items.is_empty() { Err(self.missing(what)) } else { Ok(items) }
    }

    /// `name` and `name=value`, up to the end. Blanks may surround `=`.
    pub fn properties(&mut self, commas: Commas) -> Scanned<Vec<Setting>> {
        let mut properties = Vec::new();
        while self.has_item() {
            if self.is_at_quote() {
                // Several properties that were one argument of the user's shell.
                let inner = self.value(is_separator)?;
                let inner = Scanner::new(&inner).bare_properties(commas);
                properties.extend(inner.map_err(|fault| self.fault(fault.problem))?);
            } else {
                properties.push(self.property(commas)?);
            }
        }
        Ok(properties)
    }

    fn bare_properties(&mut self, commas: Commas) -> Scanned<Vec<Setting>> {
        std::iter::from_fn(|| self.has_item().then(|| self.property(commas))).collect()
    }

    fn property(&mut self, commas: Commas) -> Scanned<Setting> {
        let name = self.take_until(|c| c == '=' || is_separator(c)).to_owned();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(self.fault("expected a property, as NAME or NAME=VALUE"));
        } else if !self.take_equals_sign() {
            return Ok(Setting { name, value: None });
        }
        let value = if self.is_value_absent() {
            String::new()
        } else if commas == Commas::Separate || self.is_at_quote() {
            self.value(is_separator)?
        } else {
            self.take_until(is_blank).trim_end_matches(',').to_owned()
        };
        Ok(Setting { name, value: Some(value) })
    }

    fn has_item(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches(is_separator);
        !self.is_done()
    }

    fn take_equals_sign(&mut self) -> bool {
        let rest = self.rest.trim_start_matches(is_blank).strip_prefix('=');
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn optional_value(&mut self) -> Scanned<String> {
        if self.is_value_absent() { Ok(String::new()) } else { self.value(is_blank) }
    }

    /// Moves from `=` to its value. After a blank, a comment or another `name=` is no value.
    fn is_value_absent(&mut self) -> bool {
        if !self.rest.starts_with(is_blank) {
            return self.rest.is_empty();
        }
        let after_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        self.is_done() || self.rest.trim_start_matches(after_name).starts_with('=')
    }

    /// Quoted text, in which a doubled quote stands for one, or else all up to `is_end`.
    fn value(&mut self, is_end: fn(char) -> bool) -> Scanned<String> {
        let mut chars = self.rest.chars();
        let Some(closing) = chars.next().and_then(closing_quote) else {
            return Ok(self.take_until(is_end).to_owned());
        };
        let (mut text, mut rest) = (String::new(), chars.as_str());
        loop {
            let unclosed = || self.fault(format_args!("a quote is not closed; add {closing}"));
            let (piece, after) = rest.split_once(closing).ok_or_else(unclosed)?;
            text += piece;
            match after.strip_prefix(closing) {
                Some(after) => rest = after,
                None if after.starts_with(|c| !is_separator(c)) => {
                    let problem = "text follows a closing quote; double a quote inside quotes";
                    return Err(self.fault(problem));
                }
                None => {
                    self.rest = after;
                    return Ok(text);
                }
            }
            text.push(closing);
        }
    }

    fn take_until(&mut self, is_end: impl FnMut(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        taken
    }
}

/// Also covers byte order marks, which joining files leaves anywhere, and DOS's end of file.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}' | '\u{1A}')
}

fn is_separator(c: char) -> bool {
    c == ',' || is_blank(c)
}

/// The quote that closes `opening`, if that opens one. Word processors curl them.
fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// `text` in a form that scans as one word.
pub fn quoted(text: &str) -> String {
    let is_special = |c| is_separator(c) || c == '#' || closing_quote(c).is_some();
    if text.is_empty() || text.contains(is_special) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.to_owned()
    }
}
