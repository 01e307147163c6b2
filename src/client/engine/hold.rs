//! What multicast brings a consumer while its snapshot is open. It waits here until the broker has
//! said where the snapshot cuts each channel, and the part after the cut then follows the snapshot.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::client::Fallback;
use crate::destination::Destination;

/// What comes after this much is a gap. It is less than an inbox takes, so a release loses nothing.
const MAX_HELD_BYTES: usize = 48 << 20;

#[derive(Debug, Default)]
pub struct Hold {
    /// For each channel, the first sequence number that the snapshot does not cover.
    cuts: BTreeMap<u32, u64>,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    /// Each channel's messages since the hold filled up.
    overflow: BTreeMap<u32, Range<u64>>,
    moves: Vec<Move>,
}

#[derive(Debug)]
enum Entry {
    Name { alias: u32, topic: Box<Destination> },
    Message { channel: u32, sequence: u64, alias: u32, bytes: Range<u32> },
    Gap { channel: u32, sequences: Range<u64> },
}

/// A channel that has been given up, and the first message that TCP must bring instead.
#[derive(Debug)]
pub struct Move {
    pub channel: u32,
    pub sequence: u64,
    pub fallback: Fallback,
}

/// What comes out of a hold.
#[derive(Debug)]
pub enum Released<'a> {
    Name { alias: u32, topic: &'a Destination },
    Message { alias: u32, bytes: &'a [u8] },
    Gap { messages: u64 },
    Move(Move),
}

impl Hold {
    /// Notes that the channel's messages before `sequence` are not wanted.
    pub fn cut(&mut self, channel: u32, sequence: u64) {
        self.cuts.insert(channel, sequence.max(self.cut_of(channel)));
    }

    fn cut_of(&self, channel: u32) -> u64 {
        self.cuts.get(&channel).copied().unwrap_or(0)
    }

    pub fn cuts(&self) -> Vec<(u32, u64)> {
        self.cuts.iter().map(|(&channel, &sequence)| (channel, sequence)).collect()
    }

    /// An alias may be used again for another topic, so names keep their place among the messages.
    pub fn push_name(&mut self, alias: u32, topic: &Destination) {
        self.entries.push(Entry::Name { alias, topic: topic.clone().into() });
    }

    pub fn push_message(&mut self, channel: u32, sequence: u64, alias: u32, message: &[u8]) {
        if sequence < self.cut_of(channel) {
            return;
        } else if self.is_full() {
            return self.push_gap(channel, sequence..sequence + 1);
        }
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(message);
        let bytes = start..self.bytes.len() as u32;
        self.entries.push(Entry::Message { channel, sequence, alias, bytes });
    }

    pub fn push_gap(&mut self, channel: u32, sequences: Range<u64>) {
        if self.is_full() {
            let end = sequences.end;
            self.overflow.entry(channel).or_insert(sequences).end = end;
        } else {
            self.entries.push(Entry::Gap { channel, sequences });
        }
    }

    pub fn push_move(&mut self, to_tcp: Move) {
        self.moves.push(to_tcp);
    }

    fn is_full(&self) -> bool {
        !self.overflow.is_empty()
            || self.bytes.len() + size_of_val(self.entries.as_slice()) >= MAX_HELD_BYTES
    }

    /// Drops what came on a channel that turns out not to be the consumer's.
    pub fn discard(&mut self, unwanted: u32) {
        self.overflow.remove(&unwanted);
        self.entries.retain(|entry| match *entry {
            Entry::Message { channel, .. } | Entry::Gap { channel, .. } => channel != unwanted,
            Entry::Name { .. } => true,
        });
    }

    /// Hands out, in order, all that is not before a cut.
    pub fn release(mut self, mut take: impl FnMut(Released<'_>)) {
        let overflow = std::mem::take(&mut self.overflow).into_iter();
        self.entries.extend(overflow.map(|(channel, sequences)| Entry::Gap { channel, sequences }));
        for entry in &self.entries {
            match *entry {
                Entry::Name { alias, ref topic } => take(Released::Name { alias, topic }),
                Entry::Message { channel, sequence, .. } if sequence < self.cut_of(channel) => {}
                Entry::Message { alias, ref bytes, .. } => {
                    let bytes = &self.bytes[bytes.start as usize..bytes.end as usize];
                    take(Released::Message { alias, bytes });
                }
                Entry::Gap { channel, ref sequences } => {
                    let first = sequences.start.max(self.cut_of(channel));
                    take(Released::Gap { messages: sequences.end.saturating_sub(first) });
                }
            }
        }
        for to_tcp in std::mem::take(&mut self.moves) {
            let sequence = to_tcp.sequence.max(self.cut_of(to_tcp.channel));
            take(Released::Move(Move { sequence, ..to_tcp }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_comes_once_the_hold_is_full_is_one_gap() {
        let (mut hold, megabyte) = (Hold::default(), vec![0; 1 << 20]);
        (0..100).for_each(|sequence| hold.push_message(0, sequence, 0, &megabyte));
        hold.cut(0, 10);
        let (mut kept, mut gaps) = (0, Vec::new());
        hold.release(|released| match released {
            Released::Message { .. } => kept += 1,
            Released::Gap { messages } => gaps.push(messages),
            other => panic!("{other:?}"),
        });
        assert_eq!((kept, gaps), (38, vec![52]));
    }
}
