//! The connection's producers: their shared window, their pauses, and what has been confirmed.
//! What may not be sent yet waits here, so a call that is cancelled loses and tears nothing.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;

use super::batch::{self, Batch, FRAME_BYTES, Output};
use super::ledger::Ledger;
use crate::client::Error;
use crate::message::{DeliveryMode, MessageId};
use crate::wire::codec::Reader;
use crate::wire::record::Record;
use crate::wire::{ClientFrame, ErrorCode, Refusal};

/// Past this many unreported refusals, the last one is stretched over those that follow.
const MAX_REFUSALS: usize = 65_536;

#[derive(Debug, Default)]
pub struct Producers {
    producers: HashMap<u32, Producer>,
    last_number: u32,
    window: usize,
    /// The producers that have something waiting, the next in turn first.
    waiting: VecDeque<u32>,
    pub(super) keep_ledgers: bool,
}

#[derive(Debug, Default)]
struct Producer {
    waiting: VecDeque<Waiting>,
    /// How many PAUSE frames of each alias no RESUME has answered.
    paused: HashMap<u32, u32>,
    is_transacted: bool,
    confirmed: u64,
    refusals: VecDeque<(Range<u64>, Refusal)>,
    ledger: Option<Box<Ledger>>,
}

#[derive(Debug)]
pub(super) enum Waiting {
    Batch(Batch),
    /// `batch.records` is one encoded message, to be cut into parts.
    Long {
        batch: Batch,
        alias: u32,
        offset: usize,
    },
    /// Aliases that an earlier broker knew.
    Names(Batch),
    Close,
}

impl Waiting {
    /// What the application has sent.
    pub fn batch(&self) -> Option<&Batch> {
        match self {
            Self::Batch(batch) | Self::Long { batch, .. } => Some(batch),
            Self::Names(_) | Self::Close => None,
        }
    }
}

impl Producers {
    /// A transacted producer's number is its transaction's too.
    pub fn open(
        &mut self,
        first: MessageId,
        mode: DeliveryMode,
        is_transacted: bool,
        out: &mut Vec<u8>,
    ) -> u32 {
        self.last_number = self.last_number.checked_add(1).unwrap_or(1);
        let ledger =
            self.keep_ledgers.then(|| Ledger::new(first.producer(), mode, is_transacted).into());
        self.producers.insert(
            self.last_number,
            Producer { is_transacted, confirmed: first.sequence(), ledger, ..Producer::default() },
        );
        let transaction = if is_transacted { self.last_number } else { 0 };
        ClientFrame::OpenProducer { producer: self.last_number, id: first.producer(), transaction }
            .write(out);
        self.last_number
    }

    /// Sends `batch`, or keeps it until it may be sent. Either way it is left empty.
    pub fn submit(&mut self, number: u32, batch: &mut Batch, out: &mut Vec<u8>) {
        let Some(producer) = self.producers.get_mut(&number) else { return };
        let mut output = Output { window: &mut self.window, out };
        if self.waiting.is_empty() && producer.try_send(number, batch, &mut output) {
            if let Some(ledger) = &mut producer.ledger {
                ledger.note_batch(batch);
            }
            batch.records.clear();
            (batch.wants_confirmation, batch.has_names) = (false, false);
        } else {
            self.enqueue(number, Waiting::Batch(std::mem::take(batch)), out);
        }
    }

    /// Sends the long message that `pieces` make, on the terms of the empty `batch`. It is copied
    /// only if it must wait, or may have to be sent again.
    pub fn submit_long(
        &mut self,
        number: u32,
        alias: u32,
        mut batch: Batch,
        pieces: [&[u8]; 2],
        out: &mut Vec<u8>,
    ) {
        let Some(producer) = self.producers.get_mut(&number) else { return };
        let may_leave =
            self.waiting.is_empty() && !producer.resends() && !producer.paused.contains_key(&alias);
        let mut output = Output { window: &mut self.window, out };
        if may_leave && output.try_write_parts(batch.frame(number), batch::parts(alias, 0, pieces))
        {
            // The batch lacks the message's bytes. Only a producer that resends would need them.
            producer.ledger.iter_mut().for_each(|ledger| ledger.note_batch(&batch));
        } else {
            batch.records = pieces.concat();
            self.enqueue(number, Waiting::Long { batch, alias, offset: 0 }, out);
        }
    }

    /// Closes the producer after all that it has submitted.
    pub fn close(&mut self, number: u32, out: &mut Vec<u8>) {
        self.enqueue(number, Waiting::Close, out);
    }

    fn enqueue(&mut self, number: u32, waiting: Waiting, out: &mut Vec<u8>) {
        let Some(producer) = self.producers.get_mut(&number) else { return };
        if producer.waiting.is_empty() {
            self.waiting.push_back(number);
        }
        producer.waiting.push_back(waiting);
        self.advance(out);
    }

    /// Sends a frame of each waiting producer in turn, until none of them can.
    pub fn advance(&mut self, out: &mut Vec<u8>) {
        let mut stuck = 0;
        while stuck < self.waiting.len()
            && let Some(number) = self.waiting.pop_front()
        {
            let Some(producer) = self.producers.get_mut(&number) else { continue };
            if matches!(producer.waiting.front(), Some(Waiting::Close))
                && !producer.has_unconfirmed()
            {
                if producer.is_transacted {
                    ClientFrame::RollBack { transaction: number }.write(out);
                }
                ClientFrame::CloseProducer { producer: number }.write(out);
                self.producers.remove(&number);
                continue;
            }
            let mut output = Output { window: &mut self.window, out };
            stuck = if producer.send_next(number, &mut output) { 0 } else { stuck + 1 };
            if !producer.waiting.is_empty() {
                self.waiting.push_back(number);
            }
        }
    }

    pub fn are_idle(&self) -> bool {
        self.waiting.is_empty() && !self.producers.values().any(Producer::has_unconfirmed)
    }

    /// Whether no message is still to be sent, or to be sent again.
    pub(super) fn have_delivered(&self) -> bool {
        self.producers.values().all(|producer| {
            !producer.has_unconfirmed() && producer.waiting.iter().all(|it| it.batch().is_none())
        })
    }

    /// The broker has been lost. Nothing is sent until the next one gives a window.
    pub(super) fn suspend(&mut self) {
        self.window = 0;
        self.producers.values_mut().for_each(Producer::rewind);
        let waiting = self.producers.iter().filter(|(_, producer)| !producer.waiting.is_empty());
        self.waiting = waiting.map(|(&number, _)| number).collect();
    }

    pub(super) fn reopen(&self, out: &mut Vec<u8>) {
        for (&producer, Producer { is_transacted, ledger, .. }) in &self.producers {
            let transaction = if *is_transacted { producer } else { 0 };
            if let Some(ledger) = ledger {
                ClientFrame::OpenProducer { producer, id: ledger.id, transaction }.write(out);
            }
        }
    }

    /// Whether some of the open transaction's messages have been lost with a broker.
    pub fn is_doomed(&self, number: u32) -> bool {
        let ledger = self.producers.get(&number).and_then(|producer| producer.ledger.as_ref());
        ledger.is_some_and(|ledger| ledger.is_doomed)
    }

    pub fn roll_back(&mut self, transaction: u32, out: &mut Vec<u8>) {
        self.end_transaction(transaction);
        ClientFrame::RollBack { transaction }.write(out);
    }

    pub(super) fn end_transaction(&mut self, number: u32) {
        if let Some(ledger) = self.producers.get_mut(&number).and_then(|it| it.ledger.as_mut()) {
            (ledger.has_sent, ledger.is_doomed) = (false, false);
        }
    }

    pub fn has_waiting(&self, number: u32) -> bool {
        self.producers.get(&number).is_some_and(|producer| !producer.waiting.is_empty())
    }

    /// The sequence number before which the broker has accepted or refused everything.
    pub fn confirmed(&self, number: u32) -> u64 {
        self.producers.get(&number).map_or(0, |producer| producer.confirmed)
    }

    /// Reports the oldest refusal that has not been reported yet.
    pub fn check_refusals(&mut self, number: u32) -> Result<(), Error> {
        match self.producers.get_mut(&number).and_then(Producer::take_refusal) {
            Some((sequences, refusal)) => Err(Error::SendRefused { sequences, refusal }),
            None => Ok(()),
        }
    }

    pub(super) fn widen_window(&mut self, bytes: u32) {
        self.window = self.window.saturating_add(bytes as usize);
    }

    pub(super) fn confirm(&mut self, number: u32, next_sequence: u64) {
        let Some(producer) = self.producers.get_mut(&number) else { return };
        producer.confirmed = next_sequence;
        if let Some(ledger) = &mut producer.ledger {
            ledger.confirm(next_sequence);
        }
    }

    pub(super) fn refuse(&mut self, number: u32, sequences: Range<u64>, refusal: Refusal) {
        if let Some(producer) = self.producers.get_mut(&number) {
            producer.refuse(sequences, refusal);
        }
    }

    pub(super) fn pause(&mut self, number: u32, alias: u32) {
        self.producers
            .entry(number)
            .and_modify(|producer| *producer.paused.entry(alias).or_default() += 1);
    }

    pub(super) fn resume(&mut self, number: u32, alias: u32) {
        let Some(Producer { paused, .. }) = self.producers.get_mut(&number) else { return };
        if let Some(pauses @ 2..) = paused.remove(&alias) {
            paused.insert(alias, pauses - 1);
        }
    }
}

impl Producer {
    fn has_unconfirmed(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.has_unconfirmed())
    }

    fn resends(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.resends)
    }

    fn refuse(&mut self, sequences: Range<u64>, refusal: Refusal) {
        let is_full = self.refusals.len() >= MAX_REFUSALS;
        match self.refusals.back_mut() {
            Some((last, reason))
                if is_full || (last.end == sequences.start && *reason == refusal) =>
            {
                *last = last.start.min(sequences.start)..last.end.max(sequences.end);
            }
            _ => self.refusals.push_back((sequences, refusal)),
        }
    }

    /// Until its confirmation, a refused message may yet be sent again and accepted.
    fn take_refusal(&mut self) -> Option<(Range<u64>, Refusal)> {
        if !self.resends() {
            return self.refusals.pop_front();
        }
        let index = self.refusals.iter().position(|(it, _)| it.start < self.confirmed)?;
        let (sequences, refusal) = &mut self.refusals[index];
        if sequences.end <= self.confirmed {
            return self.refusals.remove(index);
        }
        let start = std::mem::replace(&mut sequences.start, self.confirmed);
        Some((start..self.confirmed, refusal.clone()))
    }

    fn rewind(&mut self) {
        let Some(ledger) = &mut self.ledger else { return };
        self.paused.clear();
        ledger.rewind(&mut self.waiting);
        if ledger.resends {
            self.refusals.retain_mut(|(sequences, _)| {
                sequences.end = sequences.end.min(self.confirmed);
                !sequences.is_empty()
            });
        } else if ledger.asked > self.confirmed {
            let unanswered = std::mem::replace(&mut self.confirmed, ledger.asked)..ledger.asked;
            if ledger.mode != DeliveryMode::Reliable {
                let reason = "the broker was lost before it confirmed, and may not have delivered";
                self.refuse(unanswered, Refusal::new(ErrorCode::CONNECTION_LOST, reason));
            }
        }
    }

    fn try_send(&self, number: u32, batch: &Batch, output: &mut Output<'_>) -> bool {
        let frame = batch.frame(number);
        // The window is looked at first, since looking for pauses reads the whole batch.
        frame.cost() <= *output.window
            && !self.is_paused_for(frame.records)
            && output.try_write(frame)
    }

    /// Whether `records` begin a message for a paused destination.
    fn is_paused_for(&self, records: &[u8]) -> bool {
        let mut reader = Reader::new(records);
        let is_paused = |record| match record {
            Record::Message { alias, .. } => self.paused.contains_key(&alias),
            _ => false,
        };
        !self.paused.is_empty()
            && std::iter::from_fn(|| Record::read(&mut reader).ok()).any(is_paused)
    }

    /// Sends the next waiting frame if that is allowed, and says whether it was.
    fn send_next(&mut self, number: u32, output: &mut Output<'_>) -> bool {
        let (was_sent, next_offset) = match self.waiting.front() {
            Some(Waiting::Batch(batch) | Waiting::Names(batch)) => {
                (self.try_send(number, batch, output), None)
            }
            Some(&Waiting::Long { ref batch, alias, offset }) => {
                let parts = batch::parts(alias, offset, [&batch.records[offset..]]).take(1);
                let is_paused = offset == 0 && self.paused.contains_key(&alias);
                let was_sent = !is_paused && output.try_write_parts(batch.frame(number), parts);
                (was_sent, Some(offset + FRAME_BYTES).filter(|&next| next < batch.records.len()))
            }
            Some(Waiting::Close) | None => (false, None),
        };
        match (self.waiting.front_mut(), next_offset) {
            _ if !was_sent => {}
            (Some(Waiting::Long { offset, .. }), Some(next_offset)) => *offset = next_offset,
            _ => {
                if let (Some(sent), Some(ledger)) = (self.waiting.pop_front(), &mut self.ledger) {
                    ledger.note(sent);
                }
            }
        }
        was_sent
    }
}
