//! Puts a long message together from its parts.

use std::ops::Range;

use smallvec::SmallVec;

use super::codec::{Malformed, Put, Reader};
use super::record::{Part, Record};

/// A message's buffer grows by this factor. So growing copies at most that share of the message,
/// and reserves at most that many times what has come.
const GROWTH: usize = 16;

/// Joins the parts of one long message after another. Its memory grows only as parts arrive.
#[derive(Debug, Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    alias: u32,
    total: u32,
}

impl Assembler {
    /// Adds `part`, and returns the message if that completes it. A part that does not continue
    /// the message in hand is an error, and discards that message.
    pub fn push(&mut self, part: Part<'_>) -> Result<Option<Vec<u8>>, Malformed> {
        if self.is_idle() {
            (self.alias, self.total) = (part.alias, part.total);
        }
        if (part.alias, part.total, part.offset as usize)
            != (self.alias, self.total, self.bytes.len())
        {
            self.reset();
            return Err(Malformed("a part does not continue the message before it"));
        }
        if part.end() > self.bytes.capacity() {
            let steps = std::iter::successors(Some(part.total as usize), |it| Some(it / GROWTH));
            let capacity = steps.take_while(|&step| step >= part.end()).last();
            self.bytes.reserve_exact(capacity.unwrap_or(part.end()) - self.bytes.len());
        }
        self.bytes.put(part.bytes);
        Ok(part.is_last().then(|| std::mem::take(&mut self.bytes)))
    }

    /// Whether no message is partly assembled.
    pub fn is_idle(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn reset(&mut self) {
        self.bytes = Vec::new();
    }
}

/// A message that [`join_in_place`] has put together.
#[derive(Debug, PartialEq, Eq)]
pub struct Joined {
    pub alias: u32,
    pub message: Range<usize>,
    /// Where the records after its last part begin.
    pub end: usize,
}

/// If all the parts of a message follow each other from `start`, moves the later ones up to the
/// first. Otherwise nothing is changed.
pub fn join_in_place(records: &mut [u8], start: usize) -> Option<Joined> {
    let (mut reader, mut pieces) = (Reader::new(&records[start..]), SmallVec::<[_; 8]>::new());
    let mut previous: Option<Part<'_>> = None;
    while !previous.is_some_and(|part| part.is_last()) {
        let Ok(Record::Part(part)) = Record::read(&mut reader) else { return None };
        let expected =
            previous.map_or((part.alias, part.total, 0), |it| (it.alias, it.total, it.end()));
        if (part.alias, part.total, part.offset as usize) != expected {
            return None;
        }
        let end = records.len() - reader.rest().len();
        pieces.push(end - part.bytes.len()..end);
        previous = Some(part);
    }
    let (alias, mut pieces) = (previous?.alias, pieces.into_iter());
    let mut message = pieces.next()?;
    let mut end = message.end;
    for piece in pieces {
        records.copy_within(piece.clone(), message.end);
        (message.end, end) = (message.end + piece.len(), piece.end);
    }
    Some(Joined { alias, message, end })
}
