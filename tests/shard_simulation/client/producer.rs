//! A model producer. It keeps within the window, holds back what is paused, cuts long messages into
//! parts, and redefines its aliases when it has too few.

use std::collections::VecDeque;

use ringcast::wire::record::{self, MAX_RECORD_BYTES, MAX_WHOLE_BYTES, Part, Record};
use ringcast::wire::{BrokerFrame, ClientFrame, Publish};
use ringcast::{DeliveryMode, Destination};

use super::line::Line;
use crate::ledger::{Draft, Ledger};
use crate::scenario::{one_in, pick};
use crate::world::Context;

/// Room for a record of any length, after the note that names its destination.
const ROOM_BYTES: usize = MAX_RECORD_BYTES + 256;
const MAX_WAITING: usize = 200;

pub struct Producer {
    number: u32,
    /// Its number in the ledger.
    entry: usize,
    modes: &'static [DeliveryMode],
    wants_confirmation: bool,
    max_aliases: usize,
    aliases: Vec<Alias>,
    waiting: VecDeque<Draft>,
    /// A long message that is begun: its alias, its bytes, and how many of them are sent.
    long: Option<(u32, Vec<u8>, usize)>,
    next_sequence: u64,
    /// Whether messages have been sent since a confirmation was last asked for.
    has_unasked: bool,
    is_closing: bool,
    is_closed: bool,
}

struct Alias {
    destination: Destination,
    /// PAUSE frames that no RESUME has answered.
    pauses: u32,
}

impl Producer {
    pub fn open(number: u32, line: &mut Line, context: &mut Context) -> Self {
        use DeliveryMode::{NonPersistent, Persistent, Reliable};
        let (entry, random) = (context.ledger.add_producer(), &mut context.random);
        line.send(ClientFrame::OpenProducer { producer: number, id: entry as u64, transaction: 0 });
        let mixed = &[Reliable, Reliable, NonPersistent, NonPersistent, Persistent];
        Self {
            number,
            entry,
            modes: pick(random, &[&[Reliable], &[NonPersistent], mixed]),
            wants_confirmation: !one_in(random, 3),
            max_aliases: pick(random, &[1, 3, 100]),
            aliases: Vec::new(),
            waiting: VecDeque::new(),
            long: None,
            next_sequence: 0,
            has_unasked: false,
            is_closing: false,
            is_closed: false,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.is_closing
    }

    pub fn plan_burst(&mut self, line: &mut Line, context: &mut Context) {
        let Context { scenario, random, .. } = context;
        let mut destination = scenario.destination(random);
        for _ in 0..pick(random, &[1, 2, 5, 40]).min(MAX_WAITING - self.waiting.len()) {
            if one_in(random, 4) {
                destination = scenario.destination(random);
            }
            self.waiting.push_back(Draft {
                destination: destination.clone(),
                mode: pick(random, self.modes),
                body_bytes: scenario.body_bytes(random),
            });
        }
        self.flush(line, context);
    }

    /// Closes after all that waits has been sent.
    pub fn close(&mut self, line: &mut Line, context: &mut Context) {
        self.is_closing = true;
        self.flush(line, context);
    }

    pub fn flush(&mut self, line: &mut Line, context: &mut Context) {
        while self.long.is_some() || !self.waiting.is_empty() {
            let (first_sequence, mut records) = (self.next_sequence, Vec::new());
            let room = line.window.min(context.random.usize(ROOM_BYTES..3 * ROOM_BYTES));
            while records.len() + ROOM_BYTES <= room && self.write_record(&mut records, context) {}
            if records.is_empty() {
                return;
            }
            self.publish(self.wants_confirmation, first_sequence, &records, line);
        }
        // An empty frame has the rest confirmed, so that the ledger can demand their delivery.
        let asks = self.is_closing || context.is_calm || one_in(&mut context.random, 8);
        if self.has_unasked && asks && line.window >= ROOM_BYTES {
            self.publish(true, self.next_sequence, &[], line);
        }
        if self.is_closing && !self.has_unasked && !std::mem::replace(&mut self.is_closed, true) {
            line.send(ClientFrame::CloseProducer { producer: self.number });
        }
    }

    fn publish(&mut self, asks: bool, first_sequence: u64, records: &[u8], line: &mut Line) {
        let frame =
            Publish { producer: self.number, wants_confirmation: asks, first_sequence, records };
        line.window -= frame.cost();
        line.send(ClientFrame::Publish(frame));
        self.has_unasked = !asks;
    }

    /// Appends the next message or part, and says whether there was one that may be sent.
    fn write_record(&mut self, records: &mut Vec<u8>, context: &mut Context) -> bool {
        if self.long.is_none() {
            let Some(alias) = self.next_alias(records, context) else { return false };
            let draft = self.waiting.pop_front().unwrap();
            let message = context.ledger.send(self.entry, draft, self.wants_confirmation);
            if message.len() <= MAX_WHOLE_BYTES {
                record::write_message(records, alias, &message);
                self.next_sequence += 1;
            } else {
                self.long = Some((alias, message, 0));
            }
        }
        if let Some((alias, message, offset)) = self.long.take() {
            let part = Part::of(alias, &message, offset);
            Record::Part(part).write(records);
            let (is_last, end) = (part.is_last(), part.end());
            self.next_sequence += u64::from(is_last);
            self.long = (!is_last).then_some((alias, message, end));
        }
        true
    }

    /// The alias for the first waiting message, unless that is paused.
    fn next_alias(&mut self, records: &mut Vec<u8>, context: &mut Context) -> Option<u32> {
        let destination = &self.waiting.front()?.destination;
        let known = self.aliases.iter().position(|alias| alias.destination == *destination);
        let index = known.unwrap_or_else(|| {
            if self.aliases.len() == self.max_aliases {
                return context.random.usize(..self.max_aliases);
            }
            self.aliases.push(Alias { destination: destination.clone(), pauses: 0 });
            self.aliases.len() - 1
        });
        // A paused alias may be redefined too, upon which the broker resumes it.
        if known.is_none() {
            self.aliases[index].destination = destination.clone();
            let (kind, name) = (destination.kind(), destination.name());
            Record::Name { alias: index as u32, kind, name }.write(records);
        }
        (self.aliases[index].pauses == 0).then_some(index as u32)
    }

    pub fn handle(&mut self, frame: BrokerFrame<'_>, ledger: &mut Ledger) {
        match frame {
            BrokerFrame::Confirm { next_sequence, .. } => ledger.confirm(self.entry, next_sequence),
            BrokerFrame::Refuse { sequence, count, refusal, .. } => {
                ledger.refuse(self.entry, sequence..sequence + u64::from(count), refusal.code());
            }
            BrokerFrame::Pause { alias, .. } => self.aliases[alias as usize].pauses += 1,
            BrokerFrame::Resume { alias, .. } => {
                let pauses = &mut self.aliases[alias as usize].pauses;
                *pauses = pauses.checked_sub(1).expect("a RESUME answers a PAUSE");
            }
            _ => unreachable!("{frame:?} is not a producer's"),
        }
    }

    pub fn assert_settled(&self, ledger: &Ledger) {
        assert!(self.aliases.iter().all(|alias| alias.pauses == 0), "a producer stays paused");
        assert!(self.waiting.is_empty() && self.long.is_none(), "a producer gets no window");
        assert!(ledger.is_confirmed(self.entry), "a producer gets no confirmation");
    }
}
