//! STOMP frames as bytes. It does no I/O, and its work is linear in its input however that is cut.
//!
//! ```text
//! COMMAND EOL (name:value EOL)… EOL body NUL
//! ```

use std::borrow::Cow;

use memchr::{memchr, memchr2};
use smallvec::SmallVec;

use crate::textual::{Pair, find, flag, number, quoted};
use crate::wire::refusals::malformed;
use crate::wire::{ErrorCode, Refusal};

pub const MAX_HEADERS: usize = 256;
/// The command and the headers together.
pub const MAX_HEAD_BYTES: usize = 64 * 1024;
pub const MAX_BODY_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V1_0,
    V1_1,
    V1_2,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::V1_0, Self::V1_1, Self::V1_2];

    pub fn name(self) -> &'static str {
        ["1.0", "1.1", "1.2"][self as usize]
    }
}

/// How frames are read.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub version: Version,
    pub max_head_bytes: usize,
    pub max_body_bytes: usize,
}

impl Rules {
    /// For the first frame. The head leaves room for the rest of a native HELLO.
    pub const STRANGER: Self =
        Self { version: Version::V1_2, max_head_bytes: 4000, max_body_bytes: 96 };
}

type Headers<'a> = SmallVec<[Pair<'a>; 8]>;

#[derive(PartialEq, Eq)]
pub struct Frame<'a> {
    pub command: &'a str,
    /// Without repeats: the first of a name counts.
    pub headers: Headers<'a>,
    pub body: &'a [u8],
    /// Of the whole frame as it came.
    pub length: usize,
}

// A header may hold a password.
impl std::fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Frame").field("command", &self.command).finish_non_exhaustive()
    }
}

impl Frame<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    pub fn required(&self, name: &str) -> Result<&str, Refusal> {
        let missing = || malformed(format!("{} needs the header {name}", self.command));
        self.header(name).ok_or_else(missing)
    }

    /// False if it is absent.
    pub fn flag(&self, name: &str) -> Result<bool, Refusal> {
        flag(&self.headers, name)
    }
}

/// How many bytes at the start of `input` are heartbeats, which may come before any frame.
pub fn heartbeats(input: &[u8]) -> usize {
    input.iter().take_while(|byte| matches!(byte, b'\n' | b'\r')).count()
}

/// Remembers what an unfinished frame lacks, so that it is not read again for every new byte.
#[derive(Debug, Default)]
pub struct Decoder {
    /// Nothing changes until the input is this long, or has the awaited byte.
    enough: usize,
    awaited: Option<u8>,
    seen: usize,
}

impl Decoder {
    /// Whether the last call had all of an input of this length.
    pub fn has_seen(&self, length: usize) -> bool {
        self.seen == length
    }

    /// The frame that starts `input`, if all of it has come. After `None`, call this with the same
    /// input and more. After an error the stream cannot be read further.
    pub fn read<'a>(
        &mut self,
        input: &'a [u8],
        rules: Rules,
    ) -> Result<Option<Frame<'a>>, Refusal> {
        let news = input.get(std::mem::replace(&mut self.seen, input.len())..).unwrap_or(input);
        if input.len() < self.enough
            && self.awaited.is_none_or(|byte| memchr2(byte, 0, news).is_none())
        {
            return Ok(None);
        }
        self.enough = 0;
        let Some((command, headers, start)) = read_head(input, rules)? else {
            (self.enough, self.awaited) = (rules.max_head_bytes, Some(b'\n'));
            return Ok(None);
        };
        let (rest, limit) = (&input[start..], rules.max_body_bytes);
        let declared = find(&headers, "content-length");
        let declared = declared.map(|text| number("content-length", text, u64::MAX)).transpose()?;
        let length = declared.or_else(|| memchr(0, rest).map(|end| end as u64));
        if length.unwrap_or(rest.len() as u64) > limit as u64 {
            let reason = format!("the body is over the limit of {limit} bytes");
            return Err(Refusal::new(ErrorCode::MESSAGE_TOO_LARGE, reason));
        }
        let end = length.map_or(limit, |length| length as usize);
        match rest.get(end) {
            Some(0) => {
                Ok(Some(Frame { command, headers, body: &rest[..end], length: start + end + 1 }))
            }
            Some(_) => Err(malformed("no NUL follows the content-length bytes of the body")),
            None => {
                (self.enough, self.awaited) = (start + end + 1, declared.is_none().then_some(0));
                Ok(None)
            }
        }
    }
}

/// The command, the headers, and where the body starts.
fn read_head(input: &[u8], rules: Rules) -> Result<Option<(&str, Headers<'_>, usize)>, Refusal> {
    let too_large = |reason: String| Err(Refusal::new(ErrorCode::FRAME_TOO_LARGE, reason));
    let head = &input[..input.len().min(rules.max_head_bytes)];
    let (mut command, mut headers, mut position) = ("", Headers::new(), 0);
    let mut drops_returns = rules.version == Version::V1_2;
    for index in 0.. {
        let Some(length) = memchr2(b'\n', 0, &head[position..]) else { break };
        if head[position + length] == 0 {
            return Err(malformed("a NUL comes before the blank line that ends the headers"));
        }
        let line = str::from_utf8(&head[position..position + length])
            .map_err(|_| malformed("the command or a header is not UTF-8"))?;
        position += length + 1;
        drops_returns |= index == 0 && line.ends_with('\r');
        let line = line.strip_suffix('\r').filter(|_| drops_returns).unwrap_or(line);
        if index == 0 {
            if line.is_empty() || !line.bytes().all(|byte| byte.is_ascii_uppercase()) {
                return Err(malformed(format!("{} is not a STOMP command", quoted(line))));
            }
            command = line;
        } else if line.is_empty() {
            return Ok(Some((command, headers, position)));
        } else if index > MAX_HEADERS {
            return too_large(format!("a frame has more than {MAX_HEADERS} headers"));
        } else {
            let (name, value) = read_header(line, command, rules.version)
                .map_err(|fault| malformed(format!("header {index} {fault}")))?;
            if find(&headers, &name).is_none() {
                headers.push((name, value));
            }
        }
    }
    if head.len() == rules.max_head_bytes {
        return too_large(format!("the headers are over the limit of {} bytes", head.len()));
    }
    Ok(None)
}

fn read_header<'a>(
    line: &'a str,
    command: &str,
    version: Version,
) -> Result<Pair<'a>, &'static str> {
    let colon = line.bytes().position(|byte| byte == b':').ok_or("has no colon")?;
    let (name, value) = (&line[..colon], &line[colon + 1..]);
    match command {
        _ if name.is_empty() => Err("has no name"),
        "CONNECT" => Ok((name.into(), value.into())),
        // Some clients escape this one, and some treat it as they do CONNECT.
        "STOMP" => Ok((name.into(), unescape(value).unwrap_or(value.into()))),
        _ if version == Version::V1_0 => Ok((name.into(), value.trim_matches(' ').into())),
        _ => Ok((unescape(name)?, unescape(value)?)),
    }
}

fn unescape(text: &str) -> Result<Cow<'_, str>, &'static str> {
    if !text.as_bytes().contains(&b'\\') {
        return Ok(text.into());
    }
    let (mut plain, mut characters) = (String::with_capacity(text.len()), text.chars());
    while let Some(character) = characters.next() {
        plain.push(match (character == '\\').then(|| characters.next()) {
            None => character,
            Some(Some('n')) => '\n',
            Some(Some('r')) => '\r',
            Some(Some('c')) => ':',
            Some(Some('\\')) => '\\',
            Some(_) => return Err("has a backslash that n, r, c or another does not follow"),
        });
    }
    Ok(plain.into())
}

/// Appends one frame, which [`Writer::finish`] ends.
#[derive(Debug)]
pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    version: Version,
}

impl<'a> Writer<'a> {
    pub fn start(out: &'a mut Vec<u8>, command: &str, version: Version) -> Self {
        out.extend_from_slice(command.as_bytes());
        out.push(b'\n');
        Self { out, version }
    }

    pub fn header(&mut self, name: &str, value: &str) {
        self.escape(name, true);
        self.out.push(b':');
        self.escape(value, false);
        self.out.push(b'\n');
    }

    /// For a name and a value that have nothing to escape.
    #[inline]
    pub fn plain(&mut self, name: &str, value: &str) {
        self.out.extend_from_slice(name.as_bytes());
        self.out.push(b':');
        self.out.extend_from_slice(value.as_bytes());
        self.out.push(b'\n');
    }

    #[inline]
    pub fn number(&mut self, name: &str, value: u64) {
        self.plain(name, itoa::Buffer::new().format(value));
    }

    pub fn finish(mut self, body: Option<&[u8]>) {
        if let Some(body) = body {
            self.number("content-length", body.len() as u64);
        }
        self.out.push(b'\n');
        self.out.extend_from_slice(body.unwrap_or_default());
        self.out.push(0);
    }

    /// What a version cannot carry is still changed, or it would end the header or the frame.
    fn escape(&mut self, text: &str, is_name: bool) {
        let (mut rest, escapes) = (text.as_bytes(), self.version > Version::V1_0);
        while let Some(at) =
            rest.iter().position(|it| matches!(it, 0 | b'\n' | b'\r' | b':' | b'\\'))
        {
            self.out.extend_from_slice(&rest[..at]);
            self.out.extend_from_slice(match rest[at] {
                0 => "\u{fffd}".as_bytes(),
                b'\n' => b"\\n",
                b'\r' if self.version == Version::V1_2 => b"\\r",
                b':' if escapes || is_name => b"\\c",
                b'\\' if escapes => b"\\\\",
                _ => &rest[at..=at],
            });
            rest = &rest[at + 1..];
        }
        self.out.extend_from_slice(rest);
    }
}
