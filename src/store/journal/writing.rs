//! Appends messages. A transaction, or a message of several pieces, is a group: its records follow
//! one another with no other job between them, and take effect only with the record that ends it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::lanes::name_bytes;
use super::{Journal, SMALL_RECORD_BYTES};
use crate::message::envelope::Envelope;
use crate::message::header;
use crate::store::format::{Head, Piece, Shares};
use crate::store::lane::Entry;
use crate::store::log::Claim;
use crate::store::{Ack, Changes, Ending, Event, Holder, Job, Keeping, NewMessage, Receipt};

#[derive(Debug)]
pub(super) struct Group<T> {
    /// What is left to append, and how much of the first message has been.
    messages: VecDeque<NewMessage>,
    offset: usize,
    acks: Vec<Ack>,
    /// `None` once prepared.
    ending: Option<Ending>,
    pub token: Option<T>,
    first_id: u64,
    first_segment: u32,
    /// What takes effect at the commit.
    entries: Vec<(u32, Entry)>,
    removals: Vec<(u32, Range<u64>)>,
    receipts: Vec<(Receipt, u32)>,
}

enum Room {
    Enough,
    Coming,
    None(std::io::ErrorKind),
}

impl<T> Journal<T> {
    pub(super) fn start_put(&mut self, message: NewMessage, token: T) -> Result<(), Job<T>> {
        if message.receipt.is_some_and(|receipt| self.receipts.contains(receipt)) {
            self.events.push_back(Event::Duplicate(token));
            return Ok(());
        } else if message.keeping == Keeping::InMemory {
            self.hold(message);
            return Ok(());
        }
        match self.find_room(self.bytes_for(&message), Claim::Message) {
            Room::Coming => return Err(Job::Put(message, token)),
            Room::None(cause) => self.events.push_back(Event::Full(token, cause)),
            Room::Enough if message.bytes.len() > self.log.piece_bytes() => {
                self.open_group(
                    Changes { messages: vec![message], acks: Vec::new() },
                    Ending::Commit,
                    None,
                );
            }
            Room::Enough => {
                self.append_piece(&message, 0, None);
                self.hurry();
            }
        }
        Ok(())
    }

    pub(super) fn start_transaction(
        &mut self,
        changes: Changes,
        ending: Ending,
        token: T,
    ) -> Result<(), Job<T>> {
        let message_bytes: usize =
            changes.messages.iter().map(|message| self.bytes_for(message)).sum();
        let claim = if changes.messages.is_empty() { Claim::Ack } else { Claim::Message };
        match self.find_room(message_bytes + (changes.acks.len() + 2) * SMALL_RECORD_BYTES, claim) {
            Room::Coming => return Err(Job::Transact(changes, ending, token)),
            Room::None(cause) => self.events.push_back(Event::Full(token, cause)),
            Room::Enough => self.open_group(changes, ending, Some(token)),
        }
        Ok(())
    }

    /// More than `message` will take.
    fn bytes_for(&self, message: &NewMessage) -> usize {
        let pieces = message.bytes.len().div_ceil(self.log.piece_bytes());
        let topic = message.topic.as_ref().map_or(0, |topic| topic.name().len());
        let head = SMALL_RECORD_BYTES + topic + 6 * message.holders.len();
        message.bytes.len()
            + (pieces + 1) * head
            + message.holders.iter().map(name_bytes).sum::<usize>()
    }

    fn find_room(&mut self, bytes: usize, claim: Claim) -> Room {
        if self.reserve(bytes, claim) {
            return Room::Enough;
        }
        match self.log.spares.shortage() {
            Some(cause) if !self.log.expects_spare() && !self.is_making_room() => {
                self.log.withdraw_demand();
                self.sweep_end = None;
                Room::None(cause)
            }
            _ => Room::Coming,
        }
    }

    fn hold(&mut self, message: NewMessage) {
        let topic = message.topic.clone().map(Arc::new);
        for holder in message.holders.iter() {
            let key = self.lanes.held.insert((message.bytes.clone(), topic.clone()));
            let lane = self.lanes.find_or_make(holder).0;
            self.add_entry(
                lane,
                Entry::in_memory(self.next_id, key, message.bytes.len(), schedule_of(&message)),
            );
        }
        self.next_id += 1;
    }

    fn add_entry(&mut self, lane: u32, entry: Entry) {
        self.events.extend(self.lanes.push(lane, entry, &mut self.log).map(Event::Grew));
    }

    /// Appends the record that gives a lane its number.
    pub(super) fn name_lane(&mut self, lane: u32, holder: Holder) {
        let (position, _) = self.append(&Head::Lane { lane, holder }, &[]);
        self.log.segment(position.segment).into_iter().for_each(|segment| segment.lanes.push(lane));
    }

    /// Appends the piece of `message` that starts at `offset`, and returns its end.
    fn append_piece(
        &mut self,
        message: &NewMessage,
        offset: usize,
        mut group: Option<&mut Group<T>>,
    ) -> usize {
        let mut shares = std::mem::take(&mut self.shares);
        shares.clear();
        for holder in message.holders.iter() {
            let (number, lane) = self.lanes.find_or_make(holder);
            if !std::mem::replace(&mut lane.is_named, true) {
                self.name_lane(number, holder.clone());
            }
            Shares::append(&mut shares, number, 0);
        }
        let end = message.bytes.len().min(offset + self.log.piece_bytes());
        let is_continued = end < message.bytes.len();
        let piece = Piece {
            grouped: group.is_some(),
            is_swapped: message.keeping != Keeping::Persistent,
            is_continued,
            is_sequel: offset > 0,
            id: self.next_id,
            receipt: message.receipt.filter(|_| !is_continued),
            shares: Shares(&shares),
            topic: message.topic.as_ref().map_or(&[], |topic| topic.name().as_bytes()),
            schedule: schedule_of(message),
        };
        self.next_id += 1;
        let (position, length) = self.append(&Head::Put(piece), &message.bytes[offset..end]);
        let entries = Entry::for_piece(piece, position, length);
        if let Some(group) = &mut group {
            group.entries.extend(entries);
            group.receipts.extend(piece.receipt.map(|receipt| (receipt, position.segment)));
        } else {
            entries.for_each(|(lane, entry)| self.add_entry(lane, entry));
            piece
                .receipt
                .into_iter()
                .for_each(|receipt| self.receipts.add_one(receipt, position.segment, self.now));
        }
        self.shares = shares;
        end
    }

    fn open_group(&mut self, changes: Changes, ending: Ending, token: Option<T>) {
        self.group = Some(Group {
            messages: changes.messages.into(),
            offset: 0,
            acks: changes.acks,
            ending: Some(ending),
            token,
            first_id: self.next_id,
            first_segment: self.log.end().segment,
            entries: Vec::new(),
            removals: Vec::new(),
            receipts: Vec::new(),
        });
    }

    /// Appends as much of the open group as the disk is ready for.
    pub(super) fn continue_group(&mut self) {
        let Some(mut group) = self.group.take_if(|group| group.ending.is_some()) else { return };
        while let Some(message) = group.messages.pop_front() {
            while group.offset < message.bytes.len() {
                if self.log.is_backed_up() {
                    group.messages.push_front(message);
                    self.group = Some(group);
                    return;
                }
                group.offset = self.append_piece(&message, group.offset, Some(&mut group));
            }
            group.offset = 0;
        }
        for Ack { holder, ids } in std::mem::take(&mut group.acks) {
            if let Some(lane) = self.lanes.number(&holder) {
                self.append(&Head::Ack { grouped: true, lane, ids: ids.clone() }, &[]);
                group.removals.push((lane, ids));
            }
        }
        let token = group.token.take();
        match group.ending.take() {
            Some(Ending::Prepare(transaction)) => {
                self.append(&Head::Prepare(transaction), &[]);
                self.group = Some(group);
            }
            Some(Ending::Decide(transaction)) => self.commit(group, Some(transaction)),
            Some(Ending::Commit) | None => {
                self.commit(group, None);
                return token.into_iter().for_each(|token| self.await_safety(token));
            }
        }
        let end = self.log.want_sync();
        self.awaiting_sync.extend(token.map(|token| (end, token)));
    }

    fn commit(&mut self, mut group: Group<T>, transaction: Option<Receipt>) {
        let (position, _) = self.append(&Head::Commit(transaction), &[]);
        // Room was made for the worst case, which for a long group is many files too much.
        if position.segment - group.first_segment > 8 {
            self.log.withdraw_demand();
        }
        group.receipts.extend(transaction.map(|receipt| (receipt, position.segment)));
        let end = self.hurry();
        self.gates.push_back((end, group.first_id));
        group.entries.into_iter().for_each(|(lane, entry)| self.add_entry(lane, entry));
        group.removals.iter().for_each(|(lane, ids)| self.lanes.remove(*lane, ids, &mut self.log));
        group
            .receipts
            .into_iter()
            .for_each(|(receipt, segment)| self.receipts.add_one(receipt, segment, self.now));
    }

    /// Ends the prepared group, as its transaction has been decided.
    pub fn resolve(&mut self, commits: bool) {
        match self.group.take_if(|group| group.ending.is_none()) {
            Some(group) if commits => {
                self.commit(group, None);
                // The records and the decision are both synced, so a consumer need not wait.
                self.gates.pop_back();
            }
            Some(_) => drop(self.append(&Head::Abort, &[])),
            None => {}
        }
    }
}

fn schedule_of(message: &NewMessage) -> &[u8] {
    let is_message = message.holders.first() != Some(&Holder::Definitions);
    let envelope = Envelope::read(&message.bytes).ok().filter(|_| is_message);
    header::schedule(envelope.map_or(&[], |envelope| envelope.headers))
}
