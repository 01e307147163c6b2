//! What a producer submits, and the PUBLISH frames that carry it.

use crate::wire::record::{Part, Record};
use crate::wire::{ClientFrame, Publish};

/// A batch becomes a frame at this size, and a long message is cut into parts of it. Four such
/// frames fit the kernel's largest TCP segment, of just under 64 KB, and leave no short one to
/// follow it. The broker then finds most of them whole in its buffers.
pub const FRAME_BYTES: usize = 16_000;

/// Records that make one PUBLISH frame.
#[derive(Debug, Default, Clone)]
pub struct Batch {
    pub records: Vec<u8>,
    pub first_sequence: u64,
    /// That of the message after the last.
    pub end_sequence: u64,
    pub wants_confirmation: bool,
    /// Whether any of the records defines an alias.
    pub has_names: bool,
}

/// The connection's output, and how much more the broker will take of it.
pub(super) struct Output<'a> {
    pub window: &'a mut usize,
    pub out: &'a mut Vec<u8>,
}

impl Batch {
    pub(super) fn frame(&self, producer: u32) -> Publish<'_> {
        let Self { ref records, first_sequence, wants_confirmation, .. } = *self;
        Publish { producer, wants_confirmation, first_sequence, records }
    }
}

impl Output<'_> {
    /// Appends `frame` if the window has room for it, and says whether it has.
    pub fn try_write(&mut self, frame: Publish<'_>) -> bool {
        let fits = self.try_spend(frame.cost());
        if fits {
            ClientFrame::Publish(frame).write(self.out);
        }
        fits
    }

    /// Appends a frame like `model` for each of `parts`, if the window has room for them all.
    pub fn try_write_parts<'a>(
        &mut self,
        model: Publish<'_>,
        parts: impl Iterator<Item = Part<'a>> + Clone,
    ) -> bool {
        let empty = Publish { records: &[], ..model };
        if !self.try_spend(parts.clone().map(|it| empty.cost() + it.record_length()).sum()) {
            return false;
        }
        for part in parts {
            let wants_confirmation = model.wants_confirmation && part.is_last();
            Publish { wants_confirmation, ..empty }.write_with(Record::Part(part), self.out);
        }
        true
    }

    fn try_spend(&mut self, cost: usize) -> bool {
        let Some(left) = self.window.checked_sub(cost) else { return false };
        *self.window = left;
        true
    }
}

/// The parts from `offset` on, each a frame's worth at most, of a message whose rest is `pieces`.
pub(super) fn parts<const N: usize>(
    alias: u32,
    offset: usize,
    pieces: [&[u8]; N],
) -> impl Iterator<Item = Part<'_>> + Clone {
    let total = (offset + pieces.iter().map(|piece| piece.len()).sum::<usize>()) as u32;
    let chunks = pieces.into_iter().flat_map(|piece| piece.chunks(FRAME_BYTES));
    chunks.scan(offset as u32, move |next, bytes| {
        let offset = std::mem::replace(next, *next + bytes.len() as u32);
        Some(Part { alias, total, offset, bytes })
    })
}
