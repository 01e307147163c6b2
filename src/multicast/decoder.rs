//! Turns consecutive datagrams back into numbered messages, for a receiver and for a replay.
//!
//! Records are read where they lie. Only one that spans datagrams is copied.

use super::datagram::Data;
use crate::wire::codec::{Malformed, Reader};
use crate::wire::joining::Assembler;
use crate::wire::record::{MAX_RECORD_BYTES, Record, read_message};

/// The second byte of a `Part` record.
const PART_KIND: u8 = 3;

/// Takes what a [`Decoder`] finds. Sequence numbers skip where messages were lost.
pub trait Sink {
    fn message(&mut self, alias: u32, sequence: u64, bytes: &[u8]);
    fn name(&mut self, _alias: u32, _name: &str) {}
    fn forget(&mut self, _alias: u32) {}
}

#[derive(Debug, Default)]
pub struct Decoder {
    /// The start of a record whose end is in a later datagram.
    unfinished: Vec<u8>,
    assembler: Assembler,
    /// The number of the message to which the next whole record belongs.
    sequence: u64,
}

impl Decoder {
    /// Decodes the datagram after the last one, or any later one after [`Self::interrupt`].
    /// An error means that an earlier record made no sense; this datagram is decoded regardless.
    #[inline]
    pub fn decode(&mut self, data: Data<'_>, sink: &mut impl Sink) -> Result<(), Malformed> {
        let (continued, records) = data.payload.split_at(data.header.first_record.into());
        let outcome = self.continue_record(continued, !records.is_empty(), sink);
        if !self.unfinished.is_empty() {
            return outcome;
        }
        let mut sequence = data.header.sequence;
        let mut reader = Reader::new(records);
        while !reader.is_empty() {
            let record_start = reader.rest();
            if let Ok(Some((alias, bytes))) = read_message(&mut reader) {
                sink.message(alias, sequence, bytes);
                sequence += 1;
                continue;
            }
            reader = Reader::new(record_start);
            match Record::read(&mut reader) {
                Ok(note) => sequence = dispatch(note, sequence, &mut self.assembler, sink),
                // Cut short or malformed: the next datagram tells which.
                Err(_) => {
                    self.unfinished.extend_from_slice(record_start);
                    break;
                }
            }
        }
        self.sequence = sequence;
        outcome
    }

    fn continue_record(
        &mut self,
        bytes: &[u8],
        must_end: bool,
        sink: &mut impl Sink,
    ) -> Result<(), Malformed> {
        if self.unfinished.is_empty() {
            // Any bytes here end a record whose start was lost.
            return Ok(());
        }
        self.unfinished.extend_from_slice(bytes);
        match Record::read(&mut Reader::new(&self.unfinished)) {
            Ok(record) => {
                self.sequence = dispatch(record, self.sequence, &mut self.assembler, sink);
                self.unfinished.clear();
                Ok(())
            }
            Err(error) if must_end || self.unfinished.len() > MAX_RECORD_BYTES => {
                self.interrupt();
                Err(error)
            }
            Err(_) => Ok(()),
        }
    }

    /// Drops whatever is partly decoded, because the datagram that continues it will not come.
    pub fn interrupt(&mut self) {
        self.unfinished.clear();
        self.assembler.reset();
    }

    /// The first message that can still be completed, given the next datagram's sequence.
    pub fn first_open_sequence(&self, next_sequence: u64) -> u64 {
        if self.unfinished.is_empty() { next_sequence } else { self.sequence }
    }

    /// One past the last message of which anything has been seen.
    pub fn end_sequence(&self) -> u64 {
        let is_within_message =
            matches!(self.unfinished[..], [1..=u8::MAX, ..] | [0, PART_KIND, ..]);
        self.sequence + u64::from(is_within_message || !self.assembler.is_idle())
    }
}

/// Hands on one record, and returns the sequence number that follows it.
fn dispatch(
    record: Record<'_>,
    sequence: u64,
    assembler: &mut Assembler,
    sink: &mut impl Sink,
) -> u64 {
    match record {
        Record::Message { alias, bytes } => {
            sink.message(alias, sequence, bytes);
            return sequence + 1;
        }
        Record::Part(part) => {
            // The assembler refuses the parts of a message whose beginning was lost.
            if let Ok(Some(message)) = assembler.push(part) {
                sink.message(part.alias, sequence, &message);
            }
            return sequence + u64::from(part.is_last());
        }
        Record::Name { alias, name, .. } => sink.name(alias, name),
        Record::Forget { alias } => sink.forget(alias),
        _ => {}
    }
    sequence
}
