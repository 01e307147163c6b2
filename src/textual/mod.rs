//! Messages as headers of text and a body, which is how STOMP and NATS both carry them. It does no
//! I/O. `docs/stomp.md` describes the headers and the bodies.

pub mod body;
pub mod incoming;
pub mod names;
pub mod outgoing;

use std::borrow::Cow;

use crate::wire::Refusal;
use crate::wire::refusals::malformed;

/// A name and its value.
pub type Pair<'a> = (Cow<'a, str>, Cow<'a, str>);

/// The value of the first header of this name.
pub fn find<'a>(headers: &'a [Pair<'_>], wanted: &str) -> Option<&'a str> {
    headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value)
}

/// False if the header is absent.
pub fn flag(headers: &[Pair<'_>], name: &str) -> Result<bool, Refusal> {
    match find(headers, name) {
        Some(text) if text.eq_ignore_ascii_case("true") => Ok(true),
        Some(text) if !text.eq_ignore_ascii_case("false") => {
            Err(malformed(format!("{name} is {}, and must be true or false", quoted(text))))
        }
        _ => Ok(false),
    }
}

pub fn number(name: &str, text: &str, most: u64) -> Result<u64, Refusal> {
    text.trim().parse().ok().filter(|&number| number <= most).ok_or_else(|| {
        malformed(format!("{name} is {}, and must be a number up to {most}", quoted(text)))
    })
}

/// The start of a client's text, as an error repeats it.
pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(64).collect::<String>())
}
