//! Opens a store. It reads first and changes nothing, so that a broker can find every store sound
//! before it touches any; then it cuts off a torn tail, and becomes a [`Journal`].

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use foldhash::HashMap;

use super::format::{Head, Index, Position, SegmentHeader};
use super::journal::{Contents, Journal, Lanes};
use super::lane::{Entry, Lane};
use super::log::{Log, Segment, Spares};
use super::receipts::Receipts;
use super::scan::{End, Found, Listing, SegmentFile, Visitor, scan};
use super::slot::Slot;
use super::{Disk, Holder, Receipt, Settings, StoreError};
use crate::random::random_u64;
use crate::wire::codec::Malformed;

#[derive(Debug)]
pub struct Recovery {
    listing: Listing,
    end: End,
    replay: Replay,
}

/// What the records so far add up to.
#[derive(Debug)]
struct Replay {
    settings: Settings,
    now: Instant,
    segments: VecDeque<Segment>,
    index: Index,
    lanes: HashMap<u32, History>,
    receipts: Receipts,
    next_id: u64,
    /// The heads of the group that is open, and the transaction that it is prepared for.
    group: Vec<(Position, u32, Vec<u8>)>,
    prepared: Option<Receipt>,
}

/// What the journal says of one lane. Compaction puts old messages after new ones, and after their
/// lane's name, so it is put in order only at the end.
#[derive(Debug, Default)]
struct History {
    /// The holder, and the last segment that names it.
    name: Option<(Holder, u32)>,
    entries: Vec<Entry>,
    acks: Vec<Range<u64>>,
    counts: Vec<(Range<u64>, u32)>,
}

struct Reporting<'a, F> {
    replay: &'a mut Replay,
    segments: usize,
    progress: F,
}

impl<F: FnMut(usize, usize)> Visitor for Reporting<'_, F> {
    #[inline]
    fn record(&mut self, found: Found<'_>) -> Result<(), Malformed> {
        if self.replay.settings.keeps_index && found.body.is_some() {
            self.replay.index.add(found.position.offset, found.length, found.head);
        }
        self.replay.record(found)
    }

    fn segment(&mut self, file: &SegmentFile, length: u32, was_indexed: bool) {
        let Replay { settings, segments, index, .. } = &mut *self.replay;
        let index = (settings.keeps_index && !was_indexed).then(|| std::mem::take(index));
        segments.push_back(Segment::new(file.header, file.slot, length, index, settings));
        (self.progress)(segments.len(), self.segments);
    }
}

impl Recovery {
    /// `progress` is told how many segments have been read, and of how many.
    pub fn read(
        disk: &dyn Disk,
        settings: Settings,
        now: Instant,
        progress: impl FnMut(usize, usize),
    ) -> Result<Self, StoreError> {
        let listing = Listing::read(disk, &settings.directory)?;
        let uses_index = settings.keeps_index;
        let mut replay = Replay {
            settings,
            now,
            segments: VecDeque::new(),
            index: Index::default(),
            lanes: HashMap::default(),
            receipts: Receipts::default(),
            next_id: 0,
            group: Vec::new(),
            prepared: None,
        };
        let mut visitor =
            Reporting { replay: &mut replay, segments: listing.segments.len(), progress };
        let end = scan(disk, &listing, uses_index, &mut visitor)?;
        Ok(Self { listing, end, replay })
    }

    /// The transaction that a crash left prepared here. It has committed if any store has its
    /// receipt.
    pub fn in_doubt(&self) -> Option<Receipt> {
        self.replay.prepared
    }

    pub fn has_receipt(&self, receipt: Receipt) -> bool {
        self.replay.receipts.contains(receipt)
    }

    pub fn is_torn(&self) -> bool {
        self.end.is_torn
    }

    /// Makes what was found safe, and what was not found gone for good. Do this for every store
    /// before any of them is opened, since one may hold another's commit.
    pub fn repair(&self, disk: &dyn Disk) -> Result<(), StoreError> {
        let directory = &self.replay.settings.directory;
        if disk.is_database(directory) && !self.end.is_torn {
            return Ok(());
        } else if self.listing.store().is_some() {
            disk.sync_directory(directory).map_err(StoreError::io("sync", directory))?;
        }
        let torn = &self.listing.segments[self.end.segments..];
        let label = self.label();

        for path in &self.listing.drafts {
            disk.remove(path).map_err(StoreError::io("remove", path))?;
        }
        // A sync that has failed leaves its data in the page cache, marked as clean. So whatever may
        // not be on the disk is written again, and not just synced.
        let save = |path: &Path, offset: u32, bytes: &[u8]| {
            let saved = disk.write(path, offset.into(), bytes).and_then(|()| disk.sync(path));
            saved.map_err(StoreError::io("write", path))
        };
        for file in self.listing.spares.iter().chain(torn.iter().rev()) {
            if self.fits(file) {
                save(&file.path, 0, &label.encode())?;
            } else {
                disk.remove(&file.path).map_err(StoreError::io("remove", &file.path))?;
            }
        }
        let (synced, mut bytes) = (self.end.synced, Vec::new());
        for Segment { header, path, length, .. } in
            self.replay.segments.iter().filter(|segment| segment.header.number >= synced.segment)
        {
            let start =
                if header.number == synced.segment { synced.offset.min(*length) } else { 0 };
            disk.read(path, start.into(), (length - start) as usize, &mut bytes)
                .map_err(StoreError::io("read", &**path))?;
            // What a crash left past the end has this segment's salt, and must not come back to life.
            if self.replay.segments.back().is_some_and(|last| last.header == *header) {
                bytes.resize((header.size - start) as usize, 0);
            }
            save(path, start, &bytes)?;
        }
        Ok(())
    }

    fn fits(&self, file: &SegmentFile) -> bool {
        let size = self.replay.settings.segment_bytes;
        file.header.size == size && file.file_bytes == u64::from(size)
    }

    fn label(&self) -> SegmentHeader {
        let store = self.listing.store().unwrap_or_else(random_u64);
        SegmentHeader {
            size: self.replay.settings.segment_bytes,
            store,
            ..SegmentHeader::default()
        }
    }

    /// `commits` settles the transaction that is in doubt, if there is one.
    pub fn open<T>(mut self, commits: bool) -> Journal<T> {
        let unused = self.listing.spares.iter().chain(&self.listing.segments[self.end.segments..]);
        let slots = unused.filter(|file| self.fits(file)).map(|file| file.slot).collect();
        let next_slot = Slot(self.listing.files().map(|file| file.slot.0).max().unwrap_or(0) + 1);
        let spares = Spares::new(self.label(), slots, next_slot);

        let is_open = !self.replay.group.is_empty() || self.replay.prepared.is_some();
        let commits = commits && self.replay.prepared.is_some();
        if commits {
            self.replay.commit();
        }
        let Replay { settings, now, segments, lanes: histories, receipts, next_id, .. } =
            self.replay;
        let mut log = Log::new(settings, spares, segments);
        let mut lanes =
            Lanes::starting_at(histories.keys().max().map_or(0, |last| last.wrapping_add(1)));
        for (number, history) in histories.into_iter().collect::<BTreeMap<_, _>>() {
            if let Some((lane, named_in)) = history.into_lane() {
                log.segment(named_in).into_iter().for_each(|segment| segment.lanes.push(number));
                lanes.adopt(number, lane, &mut log);
            }
        }
        let ending = is_open.then_some(if commits { Head::Commit(None) } else { Head::Abort });
        Journal::new(Contents { log, lanes, receipts, next_id, ending }, now)
    }
}

impl Replay {
    #[inline]
    fn record(&mut self, found: Found<'_>) -> Result<(), Malformed> {
        match Head::decode(found.head)? {
            Head::Put(piece) if piece.grouped => {
                // Its numbers are spent, even if the group comes to nothing.
                self.next_id = self.next_id.max(piece.id.saturating_add(1));
                self.group.push((found.position, found.length, found.head.to_vec()));
            }
            Head::Ack { grouped: true, .. } => {
                self.group.push((found.position, found.length, found.head.to_vec()))
            }
            head => self.apply(head, found.position, found.length),
        }
        Ok(())
    }

    #[inline]
    fn apply(&mut self, head: Head<'_>, position: Position, length: u32) {
        match head {
            Head::Put(piece) => {
                self.next_id = self.next_id.max(piece.id.saturating_add(1));
                piece
                    .receipt
                    .into_iter()
                    .for_each(|receipt| self.receipts.add_one(receipt, position.segment, self.now));
                for (lane, entry) in Entry::for_piece(piece, position, length) {
                    self.lanes
                        .entry(lane)
                        .or_default()
                        .entries
                        .extend((!piece.is_swapped).then_some(entry));
                }
            }
            Head::Ack { lane, ids, .. } => {
                self.next_id = self.next_id.max(ids.end);
                let acks = &mut self.lanes.entry(lane).or_default().acks;
                match acks.last_mut() {
                    Some(last) if last.end == ids.start => last.end = ids.end,
                    _ => acks.push(ids),
                }
            }
            Head::Count { lane, ids, deliveries } => {
                self.next_id = self.next_id.max(ids.end);
                self.lanes.entry(lane).or_default().counts.push((ids, deliveries));
            }
            Head::Lane { lane, holder } => {
                self.lanes.entry(lane).or_default().name = Some((holder, position.segment))
            }
            Head::Receipts { source, sequences } => {
                sequences
                    .into_iter()
                    .for_each(|run| self.receipts.add(source, run, position.segment, self.now));
            }
            Head::Prepare(transaction) => self.prepared = Some(transaction),
            Head::Commit(transaction) => {
                transaction
                    .into_iter()
                    .for_each(|receipt| self.receipts.add_one(receipt, position.segment, self.now));
                self.commit();
            }
            Head::Abort => (self.group, self.prepared) = (Vec::new(), None),
        }
    }

    fn commit(&mut self) {
        self.prepared = None;
        for (position, length, head) in std::mem::take(&mut self.group) {
            self.apply(
                Head::decode(&head).expect("it was decoded when it was found"),
                position,
                length,
            );
        }
    }
}

impl History {
    /// The lane, and the segment that names it, unless it has no messages.
    fn into_lane(self) -> Option<(Lane, u32)> {
        let Self { name, mut entries, mut acks, counts } = self;
        let (holder, named_in) = name?;
        if !entries.is_sorted_by(|left, right| left.id < right.id) {
            // Of a message and its copies, the last one counts.
            entries.sort_unstable_by_key(|entry| (entry.id, std::cmp::Reverse(entry.position)));
            entries.dedup_by_key(|entry| entry.id);
        }
        acks.sort_unstable_by_key(|ids| ids.start);
        let (mut acks, mut acked_until) = (acks.into_iter().peekable(), 0);
        entries.retain(|entry| {
            while let Some(ids) = acks.next_if(|ids| ids.start <= entry.id) {
                acked_until = acked_until.max(ids.end);
            }
            entry.id >= acked_until
        });
        entries.shrink_to_fit();
        let mut lane = Lane::new(holder, entries);
        counts.iter().for_each(|(ids, deliveries)| lane.set_deliveries(ids, *deliveries));
        lane.note_attempts();
        lane.is_named = true;
        (!lane.is_empty()).then_some((lane, named_in))
    }
}
