//! What the readable records of a store add up to, and what is lost with the others.
//!
//! Where damage leaves a doubt, a message is kept: one that comes twice can be recognised, and one
//! that never comes cannot.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::{Damage, Step, walk};
use crate::destination::Destination;
use crate::message::MessageId;
use crate::message::envelope::Envelope;
use crate::store::format::{Head, Piece, Record, read_topic};
use crate::store::receipts::Receipts;
use crate::store::scan::{Found, SegmentFile};
use crate::store::{Disk, Holder, Receipt, Settings, StoreError};

/// Lanes, each with its number of deliveries.
type Shares = SmallVec<[(u32, u32); 1]>;

#[derive(Debug)]
pub struct Survey {
    pub settings: Settings,
    pub damage: Vec<Damage>,
    /// What the damage has cost, as far as that can be known, in words.
    pub losses: Vec<String>,
    pub is_torn: bool,
    pub(super) holders: BTreeMap<u32, Holder>,
    pub(super) receipts: Receipts,
    pub(super) next_id: u64,
    /// Messages that salvage adds.
    pub(super) additions: Vec<(Holder, Vec<u8>)>,
    /// The live pieces, by id.
    pieces: BTreeMap<u64, Place>,
    file: Option<(u32, Arc<Path>)>,
    group: Vec<Change>,
    prepared: Option<Receipt>,
    /// Whether the group's end may have been in a gap.
    is_group_broken: bool,
    /// Since the last gap, unless a newer message has come: the first id that it may have held.
    gap_start: Option<u64>,
    last_message: Option<MessageId>,
    now: Instant,
}

#[derive(Debug, Clone)]
pub(super) struct Place {
    path: Arc<Path>,
    salt: u64,
    offset: u32,
    length: u32,
    is_readable: bool,
    is_continued: bool,
    is_sequel: bool,
    receipt: Option<Receipt>,
    shares: Shares,
}

#[derive(Debug)]
enum Change {
    Put(u64, Place),
    Ack(u32, Range<u64>),
}

/// A live message of which every piece can be read.
#[derive(Debug)]
pub struct Message<'a> {
    pub ids: Range<u64>,
    pub shares: Shares,
    pub(super) places: Vec<&'a Place>,
}

impl Survey {
    /// Reads every byte of the store's segments. [`Self::settle`] must follow.
    pub fn read(disk: &dyn Disk, settings: Settings) -> Result<Self, StoreError> {
        let directory = settings.directory.clone();
        let mut survey = Self {
            settings,
            damage: Vec::new(),
            losses: Vec::new(),
            is_torn: false,
            holders: BTreeMap::new(),
            receipts: Receipts::default(),
            next_id: 0,
            additions: Vec::new(),
            pieces: BTreeMap::new(),
            file: None,
            group: Vec::new(),
            prepared: None,
            is_group_broken: false,
            gap_start: None,
            last_message: None,
            now: Instant::now(),
        };
        walk(disk, &directory, |step| {
            match step {
                Step::Record(file, found, head) => survey.record(file, found, head),
                Step::Gap(damage) => {
                    survey.damage.push(damage);
                    survey.is_group_broken = true;
                    survey.gap_start.get_or_insert(survey.next_id);
                }
                Step::Flaw(damage) => survey.damage.push(damage),
                Step::Torn => survey.is_torn = true,
            }
            Ok::<_, StoreError>(())
        })?;
        Ok(survey)
    }

    /// Ends the transactions that are open in any of a broker's stores, as its start would.
    pub fn settle(surveys: &mut [Self]) {
        for index in 0..surveys.len() {
            let is_decided =
                |receipt| surveys.iter().any(|survey| survey.receipts.contains(receipt));
            let verdict = surveys[index].prepared.map(is_decided);
            let survey = &mut surveys[index];
            match verdict {
                Some(true) => survey.commit(),
                None => survey.presume_commit(),
                Some(false) => {}
            }
            survey.note_gap(None);
            survey.drop_incomplete();
        }
    }

    fn record(&mut self, file: &SegmentFile, found: Found<'_>, head: Head<'_>) {
        let (change, grouped) = match head {
            Head::Put(piece) => {
                self.note_id(piece, found);
                if piece.is_swapped {
                    return;
                }
                (Change::Put(piece.id, self.place(file, found, piece)), piece.grouped)
            }
            Head::Ack { grouped, lane, ids } => (Change::Ack(lane, ids), grouped),
            Head::Count { lane, ids, deliveries } => {
                self.presume_commit();
                let shares = self.pieces.range_mut(ids).flat_map(|(_, place)| &mut place.shares);
                return shares
                    .filter(|share| share.0 == lane)
                    .for_each(|share| share.1 = deliveries);
            }
            Head::Lane { lane, holder } => return drop(self.holders.insert(lane, holder)),
            Head::Receipts { source, sequences } => {
                return sequences
                    .into_iter()
                    .for_each(|run| self.receipts.add(source, run, 0, self.now));
            }
            Head::Prepare(transaction) => return self.prepared = Some(transaction),
            Head::Commit(transaction) => {
                transaction
                    .into_iter()
                    .for_each(|receipt| self.receipts.add_one(receipt, 0, self.now));
                if self.is_group_broken && !self.group.is_empty() {
                    self.losses.push("a transaction beside the damage may be incomplete".into());
                }
                return self.commit();
            }
            Head::Abort => {
                self.group.clear();
                return self.commit();
            }
        };
        if grouped {
            self.group.push(change);
        } else {
            self.presume_commit();
            self.apply(change);
        }
    }

    fn place(&mut self, file: &SegmentFile, found: Found<'_>, piece: Piece<'_>) -> Place {
        self.file.take_if(|(number, _)| *number != file.header.number);
        let (_, path) =
            self.file.get_or_insert_with(|| (file.header.number, file.path.as_path().into()));
        // Salvage needs room for this segment's records. One that is cut short can seem tiny.
        self.settings.segment_bytes = self.settings.segment_bytes.max(file.header.size);
        Place {
            path: path.clone(),
            salt: file.header.salt,
            offset: found.position.offset,
            length: found.length,
            is_readable: found.body.is_some(),
            is_continued: piece.is_continued,
            is_sequel: piece.is_sequel,
            receipt: piece.receipt,
            shares: piece.shares.collect(),
        }
    }

    /// New records have consecutive ids, so the first one after a gap tells what was in it.
    fn note_id(&mut self, piece: Piece<'_>, found: Found<'_>) {
        if piece.id >= self.next_id {
            let body = found.body.filter(|_| !piece.is_sequel);
            let message = body.and_then(|body| Envelope::read(body).ok()?.stamp.id);
            self.note_gap(Some((piece.id, message)));
            (self.next_id, self.last_message) =
                (piece.id.saturating_add(1), message.or(self.last_message));
        }
    }

    fn note_gap(&mut self, next: Option<(u64, Option<MessageId>)>) {
        let Some(first) = self.gap_start.take() else { return };
        let ids = match next {
            Some((id, _)) if id == first => return,
            Some((id, _)) => format!("store ids {first} to {}", id - 1),
            None => format!("store ids from {first} on"),
        };
        let after = self.last_message.map(|id| format!(", after {id}")).unwrap_or_default();
        let before =
            next.and_then(|(_, id)| id).map(|id| format!(", before {id}")).unwrap_or_default();
        self.losses.push(format!("any messages with {ids}{after}{before}"));
    }

    /// Commits a group whose end is in a gap.
    fn presume_commit(&mut self) {
        if self.is_group_broken {
            if !self.group.is_empty() {
                self.losses.push("the end of a transaction, which is taken as committed".into());
            }
            self.commit();
        }
    }

    fn commit(&mut self) {
        (self.prepared, self.is_group_broken) = (None, false);
        std::mem::take(&mut self.group).into_iter().for_each(|change| self.apply(change));
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Put(id, place) => {
                // A resend of what is lost is welcome.
                let receipt = place.receipt.filter(|_| place.is_readable);
                receipt.into_iter().for_each(|receipt| self.receipts.add_one(receipt, 0, self.now));
                // A damaged copy does not displace its original.
                if place.is_readable || !self.pieces.contains_key(&id) {
                    self.pieces.insert(id, place);
                }
            }
            Change::Ack(lane, ids) => {
                let is_done = |(&id, place): (&u64, &mut Place)| {
                    place.shares.retain(|share| share.0 != lane);
                    place.shares.is_empty().then_some(id)
                };
                for id in self.pieces.range_mut(ids).filter_map(is_done).collect::<Vec<_>>() {
                    self.pieces.remove(&id);
                }
            }
        }
    }

    /// The live pieces, in runs that belong to one message, each with whether it is whole.
    fn runs(&self) -> impl Iterator<Item = (Message<'_>, bool)> {
        let mut pieces = self.pieces.iter().peekable();
        std::iter::from_fn(move || {
            let (&id, mut last) = pieces.next()?;
            let mut message = Message {
                ids: id..id.saturating_add(1),
                shares: last.shares.clone(),
                places: vec![last],
            };
            while let Some((_, next)) =
                pieces.next_if(|&(&id, _)| last.is_continued && id == message.ids.end)
            {
                message.shares.retain(|share| next.shares.iter().any(|other| other.0 == share.0));
                message.places.push(next);
                (message.ids.end, last) = (message.ids.end.saturating_add(1), next);
            }
            let is_whole = !message.places[0].is_sequel
                && !last.is_continued
                && message.places.iter().all(|place| place.is_readable);
            Some((message, is_whole))
        })
    }

    fn drop_incomplete(&mut self) {
        // In a sound store, these and the lanes without a name are what a deleted durable has left.
        if self.damage.is_empty() {
            self.pieces
                .values_mut()
                .for_each(|place| place.shares.retain(|share| self.holders.contains_key(&share.0)));
            return;
        }
        let describe = |(message, _): (Message<'_>, bool)| {
            let receipt = message.places.last().and_then(|place| place.receipt);
            let id = receipt
                .map(|receipt| format!(" {}", MessageId::new(receipt.source, receipt.sequence)))
                .unwrap_or_default();
            let holders: Vec<_> =
                message.shares.iter().map(|&(lane, _)| self.describe(lane)).collect();
            format!(
                "message{id} of {}, store ids {} to {}",
                holders.join(" and "),
                message.ids.start,
                message.ids.end - 1
            )
        };
        let losses: Vec<_> = self.runs().filter(|(_, is_whole)| !is_whole).map(describe).collect();
        self.losses.extend(losses);
    }

    fn describe(&self, lane: u32) -> String {
        match self.holders.get(&lane) {
            Some(Holder::Queue(queue)) => format!("queue {:?}", queue.name()),
            Some(Holder::Durable(id)) => format!("durable {id:016x}"),
            Some(Holder::Definitions) => "the definitions".into(),
            None => format!("lane {lane}"),
        }
    }

    /// In the order that they were stored.
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.runs().filter_map(|(message, is_whole)| {
            (is_whole && !message.shares.is_empty()).then_some(message)
        })
    }

    /// `None` if the record that names the lane is lost.
    pub fn holder(&self, lane: u32) -> Option<&Holder> {
        self.holders.get(&lane)
    }
}

impl Message<'_> {
    /// The encoded message, and its topic if it has one.
    pub fn load(&self, disk: &dyn Disk) -> Result<(Vec<u8>, Option<Destination>), StoreError> {
        let (mut whole, mut topic, mut buffer) = (Vec::new(), None, Vec::new());
        for place in &self.places {
            let (piece, body) = place.load(disk, &mut buffer)?;
            whole.extend_from_slice(body);
            topic = read_topic(piece.topic).ok();
        }
        Ok((whole, topic))
    }
}

impl Place {
    pub fn load<'a>(
        &self,
        disk: &dyn Disk,
        buffer: &'a mut Vec<u8>,
    ) -> Result<(Piece<'a>, &'a [u8]), StoreError> {
        disk.read(&self.path, self.offset.into(), self.length as usize, buffer)
            .map_err(StoreError::io("read", &*self.path))?;
        match Record::decode(buffer, self.salt, self.offset)
            .map(|record| (Head::decode(record.head), record.body))
        {
            Some((Ok(Head::Put(piece)), body)) => Ok((piece, body)),
            _ => Err(StoreError::damaged(
                &*self.path,
                self.offset,
                "it has changed since it was first read",
            )),
        }
    }
}
