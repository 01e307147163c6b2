//! Gives segments back, one at a time, after copying forward what is still needed of each.
//!
//! Only the oldest is ever given up. An ack is then never dropped before the message that it
//! deletes, so acks need no copying.

use super::Journal;
use crate::store::StoreError;
use crate::store::disk::{Op, Purpose, Task};
use crate::store::format::{DATA_START, Head, Piece, RECORD_HEADER_BYTES, Shares};
use crate::store::lane::Entry;
use crate::store::receipts::RUNS_PER_RECORD;
use crate::store::scan::read_batch;

#[derive(Debug)]
pub(super) enum Compaction {
    Idle,
    Wanted(Task),
    Loading,
    /// The oldest segment's bytes.
    Loaded(Vec<u8>),
}

impl Compaction {
    pub fn poll_task(&mut self) -> Option<Task> {
        match std::mem::replace(self, Self::Loading) {
            Self::Wanted(task) => Some(task),
            other => {
                *self = other;
                None
            }
        }
    }
}

/// A record that is still needed, with the shares of the lanes that need it.
struct Survivor<'a> {
    piece: Piece<'a>,
    shares: Vec<u8>,
    body: &'a [u8],
    length: usize,
}

impl<T> Journal<T> {
    pub(super) fn compact(&mut self) -> Result<(), StoreError> {
        while !(self.log.is_backed_up() || (self.is_closing && self.jobs.is_empty())) {
            let bytes = match std::mem::replace(&mut self.compaction, Compaction::Idle) {
                Compaction::Loaded(bytes) => bytes,
                Compaction::Idle => {
                    match self.log.oldest_full().filter(|_| self.is_worth_compacting()) {
                        Some(oldest) if oldest.live_entries == 0 => Vec::new(),
                        Some(oldest) => {
                            let (op, path) = (
                                Op::Read { offset: 0, length: oldest.length as usize },
                                oldest.path.clone(),
                            );
                            self.compaction = Compaction::Wanted(Task {
                                op,
                                path,
                                buffer: Vec::new(),
                                purpose: Purpose::Compact,
                            });
                            break;
                        }
                        None => break,
                    }
                }
                busy => {
                    self.compaction = busy;
                    break;
                }
            };
            if !self.retire_oldest(&bytes)? {
                self.compaction = Compaction::Loaded(bytes);
                break;
            }
        }
        Ok(())
    }

    fn is_worth_compacting(&self) -> bool {
        let Some(oldest) = self.log.oldest_full() else { return false };
        let (messages, with_names) = self.lanes.live_bytes();
        let needed = with_names + self.receipts.bytes();
        let segment = u64::from(self.log.settings.segment_bytes);
        let is_nearly_free = oldest.live_entries == 0 && needed - messages < segment / 4;
        // Waiting for this much waste bounds the copying at two bytes for each byte freed.
        let tolerated = if self.log.spares.shortage().is_some() {
            segment + needed / 16
        } else {
            2 * segment + needed / 2
        };
        is_nearly_free
            || self.log.bytes() > needed + tolerated
            || self.is_sweeping()
            || self.is_compacting()
    }

    /// Has every full segment compacted, however little that frees.
    pub fn begin_compacting(&mut self) {
        self.compacts_before = self.log.end().segment;
    }

    /// Whether that is under way. It gives up on a full disk.
    pub fn is_compacting(&self) -> bool {
        self.log.oldest_full().is_some_and(|oldest| oldest.header.number < self.compacts_before)
            && self.log.spares.shortage().is_none()
    }

    /// On a full disk an ack gets room from any waste, however little. Each segment is copied once
    /// at most for it, so this ends even if there is none.
    fn is_sweeping(&self) -> bool {
        let oldest = self.log.oldest_full().map(|oldest| oldest.header.number);
        self.log.spares.shortage().is_some()
            && oldest.zip(self.sweep_end).is_some_and(|(oldest, end)| oldest <= end)
    }

    /// Whether compaction is about to free a file for a job that waits.
    pub(super) fn is_making_room(&self) -> bool {
        match self.compaction {
            Compaction::Idle => self.is_sweeping(),
            Compaction::Wanted(_) | Compaction::Loading => self.sweep_end.is_some(),
            Compaction::Loaded(_) => false,
        }
    }

    /// Returns false, having changed nothing, if there is no room for the copies yet. `bytes` may
    /// be empty if no message in the segment is live.
    fn retire_oldest(&mut self, bytes: &[u8]) -> Result<bool, StoreError> {
        let Some(oldest) = self.log.oldest_full() else { return Ok(false) };
        let (number, named) = (oldest.header.number, oldest.lanes.clone());
        let survivors = self.survivors(bytes)?;
        let receipts = self.receipts.kept_in(number, self.now);
        let mut lanes = Vec::new();
        for number in named {
            match self.lanes.get(number) {
                Some(lane) if lane.is_empty() => self.lanes.forget(number),
                Some(lane) => lanes.push(Head::Lane { lane: number, holder: lane.holder.clone() }),
                None => {}
            }
        }
        let receipts = receipts.iter().flat_map(|(source, runs)| {
            runs.chunks(RUNS_PER_RECORD)
                .map(|runs| Head::Receipts { source: *source, sequences: runs.to_vec() })
        });
        let heads: Vec<_> = lanes.into_iter().chain(receipts).collect();
        let lengths = heads.iter().map(|head| {
            self.head.clear();
            head.encode(&mut self.head);
            RECORD_HEADER_BYTES + self.head.len()
        });
        if !self
            .log
            .reserve_for_compaction(lengths.chain(survivors.iter().map(|survivor| survivor.length)))
        {
            return Ok(false);
        }
        let first = self.log.end().segment;
        for head in heads {
            if let Head::Receipts { source, .. } = head {
                self.receipts.moved(source, first);
            }
            match head {
                Head::Lane { lane, holder } => self.name_lane(lane, holder),
                head => drop(self.append(&head, &[])),
            }
        }
        for Survivor { piece, shares, body, .. } in &survivors {
            let piece = Piece { shares: Shares(shares), ..*piece };
            let (position, length) = self.append(&Head::Put(piece), body);
            Entry::for_piece(piece, position, length)
                .for_each(|(lane, copy)| self.lanes.relocate(lane, copy, &mut self.log));
        }
        self.log.retire_oldest();
        self.hurry();
        Ok(true)
    }

    fn survivors<'a>(&mut self, bytes: &'a [u8]) -> Result<Vec<Survivor<'a>>, StoreError> {
        let Some(oldest) = self.log.oldest_full().filter(|oldest| oldest.live_entries > 0) else {
            return Ok(Vec::new());
        };
        let (mut survivors, mut records, mut offset) = (Vec::new(), Vec::new(), DATA_START);
        while offset < oldest.length {
            let damaged =
                || StoreError::damaged(&*oldest.path, offset, "a batch fails its checksum");
            offset = read_batch(bytes, &oldest.header, offset, &mut records).ok_or_else(damaged)?.1;
            for found in &records {
                let (Ok(Head::Put(piece)), Some(body)) = (Head::decode(found.head), found.body)
                else {
                    continue;
                };
                let mut shares = Vec::new();
                for (lane, _) in piece.shares {
                    let entry = self.lanes.get(lane).and_then(|lane| lane.get_mut(piece.id));
                    if let Some(entry) = entry.filter(|entry| entry.position == found.position) {
                        Shares::append(&mut shares, lane, entry.deliveries.into());
                    }
                }
                if !shares.is_empty() {
                    let piece = Piece { grouped: false, receipt: None, ..piece };
                    self.head.clear();
                    Head::Put(Piece { shares: Shares(&shares), ..piece }).encode(&mut self.head);
                    survivors.push(Survivor {
                        piece,
                        shares,
                        body,
                        length: RECORD_HEADER_BYTES + self.head.len() + body.len(),
                    });
                }
            }
        }
        Ok(survivors)
    }
}
