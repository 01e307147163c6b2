//! What every receiver of a peer's records does: joins parts, checks messages, and counts credit.

use bytes::Bytes;

use super::frames::STREAM_WINDOW_BYTES;
use crate::message::envelope::Envelope;
use crate::wire::Refusal;
use crate::wire::codec::Reader;
use crate::wire::joining::Assembler;
use crate::wire::record::{Part, Record};
use crate::wire::refusals::violation;

/// The byte credit of one stream, as its receiver keeps it.
#[derive(Debug)]
pub struct Credit {
    /// What the peer may still send. One frame may overdraw it.
    left: i64,
}

impl Default for Credit {
    fn default() -> Self {
        Self { left: STREAM_WINDOW_BYTES.into() }
    }
}

impl Credit {
    pub fn spend(&mut self, bytes: usize) -> Result<(), Refusal> {
        if self.left <= 0 {
            return Err(violation("the peer has sent more than its credit"));
        }
        self.left -= bytes as i64;
        Ok(())
    }

    /// What could be granted while `unread` bytes are in hand.
    pub fn owed(&self, unread: usize) -> u32 {
        u32::try_from(i64::from(STREAM_WINDOW_BYTES) - self.left - unread as i64).unwrap_or(0)
    }

    pub fn grant(&mut self, bytes: u32) {
        self.left += i64::from(bytes);
    }
}

/// Joins the parts of the messages that are to be published here, and skips those too long for that.
#[derive(Debug, Default)]
pub struct Joiner {
    assembler: Assembler,
    held_bytes: usize,
    is_skipping: bool,
}

#[derive(Debug)]
pub enum Joined {
    Unfinished,
    Whole(Vec<u8>),
    /// The last part of a message that was too long.
    Skipped,
}

impl Joiner {
    pub fn push(&mut self, part: Part<'_>, longest: usize) -> Result<Joined, Refusal> {
        if self.is_skipping || (self.assembler.is_idle() && part.total as usize > longest) {
            self.is_skipping = !part.is_last();
            return Ok(if self.is_skipping { Joined::Unfinished } else { Joined::Skipped });
        }
        let whole = self.assembler.push(part)?;
        self.held_bytes = if whole.is_some() { 0 } else { part.end() };
        Ok(whole.map_or(Joined::Unfinished, Joined::Whole))
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn is_idle(&self) -> bool {
        self.assembler.is_idle() && !self.is_skipping
    }
}

/// A record, or all those of a long message.
#[derive(Debug)]
pub enum Unpacked<'a> {
    /// Its envelope is sound.
    Message(Bytes),
    Note(Record<'a>),
}

pub fn unpack<'a>(
    records: &mut Reader<'a>,
    assembler: &mut Assembler,
) -> Result<Option<Unpacked<'a>>, Refusal> {
    while !records.is_empty() {
        let bytes = match Record::read(records)? {
            Record::Message { bytes, .. } => Bytes::copy_from_slice(bytes),
            Record::Part(part) => match assembler.push(part)? {
                Some(whole) => whole.into(),
                None => continue,
            },
            note => return Ok(Some(Unpacked::Note(note))),
        };
        Envelope::read(&bytes)?;
        return Ok(Some(Unpacked::Message(bytes)));
    }
    Ok(None)
}

pub fn undefined_alias() -> Refusal {
    violation("a message has an undefined alias")
}
