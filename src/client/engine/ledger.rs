//! What a producer of a fault-tolerant connection needs to go on with another broker: its aliases,
//! and its unconfirmed PERSISTENT messages. The window bounds those, but for one long message.

use std::collections::VecDeque;

use super::batch::Batch;
use super::producers::Waiting;
use crate::destination::DestinationKind;
use crate::message::DeliveryMode;
use crate::wire::codec::Reader;
use crate::wire::record::Record;

/// Aliases are defined again in frames of about this size.
const NAMES_BYTES: usize = 16 * 1024;

#[derive(Debug)]
pub struct Ledger {
    pub id: u64,
    pub mode: DeliveryMode,
    pub resends: bool,
    /// By alias, as they stood before the first of `kept`.
    names: Vec<(DestinationKind, Box<str>)>,
    /// Sent and not confirmed, oldest first.
    kept: VecDeque<Waiting>,
    /// The sequence number up to which the broker has been asked to confirm.
    pub asked: u64,
    /// Whether the broker has messages of the open transaction.
    pub has_sent: bool,
    /// Whether it had, when the connection was lost.
    pub is_doomed: bool,
}

impl Ledger {
    pub fn new(id: u64, mode: DeliveryMode, is_transacted: bool) -> Self {
        let resends = mode == DeliveryMode::Persistent && !is_transacted;
        let (names, kept, asked, has_sent, is_doomed) = Default::default();
        Self { id, mode, resends, names, kept, asked, has_sent, is_doomed }
    }

    /// Notes a batch that has left without waiting.
    pub fn note_batch(&mut self, batch: &Batch) {
        if self.resends {
            self.kept.push_back(Waiting::Batch(batch.clone()));
        } else {
            self.pass(batch);
        }
    }

    /// Notes something that has waited, and has now left whole.
    pub fn note(&mut self, sent: Waiting) {
        match sent.batch() {
            Some(_) if self.resends => self.kept.push_back(sent),
            Some(batch) => self.pass(batch),
            None => {}
        }
    }

    pub fn confirm(&mut self, next_sequence: u64) {
        let is_confirmed =
            |kept: &Waiting| kept.batch().is_none_or(|batch| batch.end_sequence <= next_sequence);
        while self.kept.front().is_some_and(is_confirmed)
            && let Some(confirmed) = self.kept.pop_front()
        {
            confirmed.batch().into_iter().for_each(|batch| self.pass(batch));
        }
    }

    /// Takes from a batch that will not be sent again all that later ones rely on.
    fn pass(&mut self, batch: &Batch) {
        self.has_sent |= batch.end_sequence > batch.first_sequence;
        if batch.wants_confirmation {
            self.asked = batch.end_sequence;
        }
        let mut records = Reader::new(if batch.has_names { &batch.records } else { &[] });
        while let Ok(record) = Record::read(&mut records) {
            if let Record::Name { alias, kind, name } = record {
                match self.names.get_mut(alias as usize) {
                    Some(known) => *known = (kind, name.into()),
                    None => self.names.push((kind, name.into())),
                }
            }
        }
    }

    pub fn has_unconfirmed(&self) -> bool {
        !self.kept.is_empty()
    }

    /// Puts ahead of `waiting` what the next broker must have first.
    pub fn rewind(&mut self, waiting: &mut VecDeque<Waiting>) {
        self.is_doomed |= self.has_sent;
        let mut again = VecDeque::new();
        let mut names = (0..).zip(&self.names).peekable();
        while names.peek().is_some() {
            let mut batch = Batch::default();
            while batch.records.len() < NAMES_BYTES
                && let Some((alias, &(kind, ref name))) = names.next()
            {
                Record::Name { alias, kind, name }.write(&mut batch.records);
            }
            again.push_back(Waiting::Names(batch));
        }
        for mut next in self.kept.drain(..).chain(waiting.drain(..)) {
            match &mut next {
                Waiting::Names(_) => continue,
                Waiting::Long { offset, .. } => *offset = 0,
                Waiting::Batch(_) | Waiting::Close => {}
            }
            again.push_back(next);
        }
        *waiting = again;
    }
}
