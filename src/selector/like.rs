//! LIKE patterns, matched in one pass over the value.
//!
//! `%` cuts a pattern into parts. The first and the last are held against the value's ends. Each
//! of the others takes its earliest place after the one before, which leaves the most room for the
//! rest, so nothing is ever tried again.

use std::collections::BTreeMap;

use super::error::Cause;
use super::limits::MAX_WILDCARD_RUN;

/// A character that stands for itself, or `None` for `_`.
type Element = Option<char>;

#[derive(Debug)]
pub struct Pattern {
    head: Vec<Element>,
    middle: Vec<Search>,
    /// `None` if there is no `%`, so that the head must be the whole value.
    tail: Option<Vec<Element>>,
}

impl Pattern {
    pub fn new(text: &str, escape: Option<char>) -> Result<Self, Cause> {
        let (mut parts, mut part) = (Vec::new(), Vec::new());
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            match character {
                _ if Some(character) == escape => match characters.next() {
                    Some(next) if matches!(next, '%' | '_') || next == character => {
                        part.push(Some(next))
                    }
                    _ => return Err(Cause::EscapeSequence),
                },
                '%' => parts.push(std::mem::take(&mut part)),
                '_' => part.push(None),
                _ => part.push(Some(character)),
            }
        }
        let mut parts = parts.into_iter();
        let Some(head) = parts.next() else {
            return Ok(Self { head: part, middle: Vec::new(), tail: None });
        };
        let middle = parts.filter(|part| !part.is_empty()).map(|part| Search::new(&part));
        Ok(Self { head, middle: middle.collect::<Result<_, _>>()?, tail: Some(part) })
    }

    /// Whether matching may read the whole value, and not only its ends.
    pub fn searches(&self) -> bool {
        !self.middle.is_empty()
    }

    pub fn matches(&self, value: &[u8]) -> bool {
        let Some(rest) = self.head.iter().try_fold(value, strip_first) else { return false };
        let Some(tail) = &self.tail else { return rest.is_empty() };
        let Some(rest) = tail.iter().try_rfold(rest, strip_last) else { return false };
        !self.searches()
            || str::from_utf8(rest).is_ok_and(|rest| {
                self.middle.iter().try_fold(rest, |rest, search| search.after(rest)).is_some()
            })
    }
}

fn strip_first<'a>(value: &'a [u8], element: &Element) -> Option<&'a [u8]> {
    match element {
        Some(character) => value.strip_prefix(character.encode_utf8(&mut [0; 4]).as_bytes()),
        // In UTF-8 the first byte's leading ones count the bytes, except in ASCII.
        None => value.get(value.first()?.leading_ones().max(1) as usize..),
    }
}

fn strip_last<'a>(value: &'a [u8], element: &Element) -> Option<&'a [u8]> {
    match element {
        Some(character) => value.strip_suffix(character.encode_utf8(&mut [0; 4]).as_bytes()),
        None => {
            let trailing = value.iter().rev().take(4).position(|byte| byte.leading_ones() != 1)?;
            Some(&value[..value.len() - trailing - 1])
        }
    }
}

/// A part between two `%`.
#[derive(Debug)]
enum Search {
    /// Left to the standard library, whose search is linear.
    Literal(Box<str>),
    /// Shift-and: bit `i` of a mask says that the part's `i`th element accepts the character.
    Wildcards { masks: Box<[(char, u128)]>, any: u128, last: u128 },
}

impl Search {
    fn new(part: &[Element]) -> Result<Self, Cause> {
        if let Some(literal) = part.iter().copied().collect::<Option<String>>() {
            return Ok(Self::Literal(literal.into()));
        } else if part.len() > MAX_WILDCARD_RUN {
            return Err(Cause::WildcardRunTooLong);
        }
        let (mut masks, mut any) = (BTreeMap::new(), 0);
        for (index, element) in part.iter().enumerate() {
            *element.map_or(&mut any, |character| masks.entry(character).or_default()) |=
                1 << index;
        }
        Ok(Self::Wildcards { masks: masks.into_iter().collect(), any, last: 1 << (part.len() - 1) })
    }

    /// What follows this part's first occurrence in `value`.
    fn after<'a>(&self, value: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => value.split_once(&**literal).map(|(_, rest)| rest),
            Self::Wildcards { masks, any, last } => {
                let mut characters = value.chars();
                // Bit `i` is set while the part's first `i + 1` elements match what was just read.
                let mut matched = 0;
                while matched & last == 0 {
                    let character = characters.next()?;
                    let found = masks.binary_search_by_key(&character, |&(known, _)| known);
                    matched = (matched << 1 | 1) & (any | found.map_or(0, |index| masks[index].1));
                }
                Some(characters.as_str())
            }
        }
    }
}
