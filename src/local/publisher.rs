//! A connection's producers: it gathers messages into PUBLISH frames, and keeps to the window.
//!
//! Producer 0 sends outside transactions. Each other has the number of the transaction it sends in.

use foldhash::HashMap;

use super::{Window, records_of};
use crate::destination::Destination;
use crate::message::MessageId;
use crate::message::envelope::Envelope;
use crate::random::random_u64;
use crate::wire::record::{MAX_WHOLE_BYTES, Record, write_message_prefix};
use crate::wire::{ClientFrame, Publish};

const BATCH_BYTES: usize = 32 * 1024;
/// Past these, a producer starts over with its first alias.
const MAX_ALIASES: usize = 65_536;
const MAX_ALIASES_IN_TRANSACTION: usize = 1024;

#[derive(Debug, Default)]
pub struct Publisher {
    /// How many of producer 0's messages the broker has confirmed.
    pub confirmed: u64,
    producers: Vec<Producer>,
    batch: Batch,
    pub window: Window,
    /// By producer and alias: how many more PAUSE frames have come than RESUME frames.
    pauses: HashMap<(u32, u32), u32>,
}

/// The frame that is being gathered.
#[derive(Debug, Default)]
struct Batch {
    producer: u32,
    first_sequence: u64,
    records: Vec<u8>,
}

#[derive(Debug)]
struct Producer {
    id: u64,
    next_sequence: u64,
    /// By the destination as its user spells it.
    aliases: HashMap<Box<str>, u32>,
    next_alias: u32,
}

impl Publisher {
    /// How many messages producer 0 has taken.
    pub fn sent(&self) -> u64 {
        self.producers.first().map_or(0, |producer| producer.next_sequence)
    }

    pub fn is_held(&self) -> bool {
        self.window.is_holding()
    }

    pub fn widen(&mut self, bytes: u32, out: &mut Vec<u8>) {
        self.window.widen(bytes);
        self.window.release(out);
    }

    pub fn pause(&mut self, producer: u32, alias: u32) {
        *self.pauses.entry((producer, alias)).or_default() += 1;
    }

    pub fn resume(&mut self, producer: u32, alias: u32) {
        if let Some(count @ 2..) = self.pauses.remove(&(producer, alias)) {
            self.pauses.insert((producer, alias), count - 1);
        }
    }

    pub fn is_paused(&self, producer: u32, alias: u32) -> bool {
        !self.pauses.is_empty() && self.pauses.contains_key(&(producer, alias))
    }

    /// Makes `producer` the one that the calls below are for.
    pub fn select(&mut self, producer: u32, out: &mut Vec<u8>) {
        while self.producers.len() <= producer as usize {
            let (number, id) = (self.producers.len() as u32, random_u64());
            ClientFrame::OpenProducer { producer: number, id, transaction: number }.write(out);
            let aliases = HashMap::default();
            self.producers.push(Producer { id, next_sequence: 0, aliases, next_alias: 0 });
        }
        if self.batch.producer != producer {
            self.flush(out);
            (self.batch.producer, self.batch.first_sequence) =
                (producer, self.producers[producer as usize].next_sequence);
        }
    }

    pub fn next_id(&self) -> MessageId {
        let producer = &self.producers[self.batch.producer as usize];
        MessageId::new(producer.id, producer.next_sequence)
    }

    pub fn alias(&self, spelling: &str) -> Option<u32> {
        self.producers[self.batch.producer as usize].aliases.get(spelling).copied()
    }

    pub fn define(&mut self, spelling: &str, destination: &Destination) -> u32 {
        let producer = &mut self.producers[self.batch.producer as usize];
        let most = if self.batch.producer == 0 { MAX_ALIASES } else { MAX_ALIASES_IN_TRANSACTION };
        if producer.next_alias as usize == most {
            producer.aliases.clear();
            producer.next_alias = 0;
        }
        let alias = producer.next_alias;
        producer.next_alias += 1;
        producer.aliases.insert(spelling.into(), alias);
        Record::Name { alias, kind: destination.kind(), name: destination.name() }
            .write(&mut self.batch.records);
        alias
    }

    /// `spelling` may stand for another destination from here on.
    pub fn forget(&mut self, spelling: &str) {
        for producer in &mut self.producers {
            producer.aliases.remove(spelling);
        }
    }

    pub fn send(&mut self, alias: u32, message: &Envelope<'_>, out: &mut Vec<u8>) {
        let length = message.length();
        if length <= MAX_WHOLE_BYTES {
            write_message_prefix(&mut self.batch.records, alias, length);
            message.write(&mut self.batch.records);
        } else {
            for part in records_of(alias, &message.to_vec()) {
                self.flush(out);
                part.write(&mut self.batch.records);
            }
        }
        self.producers[self.batch.producer as usize].next_sequence += 1;
        if self.batch.records.len() >= BATCH_BYTES {
            self.flush(out);
        }
    }

    /// Ends the frame that is being gathered.
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        let Batch { producer, first_sequence, ref records } = self.batch;
        if records.is_empty() {
            return;
        }
        // Always confirmed, so that a refusal is heard of whatever `npsend_check_mode` is.
        let publish =
            Publish { producer, wants_confirmation: producer == 0, first_sequence, records };
        self.window.send(&ClientFrame::Publish(publish), out);
        self.batch.first_sequence = self.producers[producer as usize].next_sequence;
        self.batch.records.clear();
    }
}
