//! One producer: checks the records of its frames, and sends each message to its owner.

use std::sync::Arc;

use super::binding::{Binding, Fork, Plan};
use super::bridging::{BridgedMessage, Bridging};
use super::bus::Bus;
use super::preload::Preload;
use super::replies::Replies;
use super::transacting::Work;
use crate::broker::buffers::memory::Charge;
use crate::broker::mail::Published;
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{Origin, Ticket};
use crate::broker::model::limits::PRELOAD_TOPICS;
use crate::destination::Destination;
use crate::message::DeliveryMode;
use crate::message::envelope::{Envelope, MAX_OVERHEAD_BYTES};
use crate::wire::codec::Reader;
use crate::wire::joining::Assembler;
use crate::wire::record::{MAX_WHOLE_BYTES, Part, Record, read_message};
use crate::wire::refusals::violation;
use crate::wire::{Publish, Refusal};

#[derive(Debug)]
pub struct Producer {
    /// With an alias of 0.
    origin: Origin,
    publisher: Arc<Identity>,
    /// By alias.
    bindings: Vec<Binding>,
    destinations: Vec<Destination>,
    /// The aliases that were rebound while messages waited to cross a bridge.
    detours: Vec<usize>,
    next_sequence: u64,
    long: Option<Box<LongMessage>>,
}

/// A message whose parts are arriving.
#[derive(Debug)]
struct LongMessage {
    mode: DeliveryMode,
    /// Once it is denied, its remaining parts are skipped.
    state: Result<(Assembler, Charge), Denial>,
}

/// What the messages of one frame share.
struct Passage<'a> {
    wants_confirmation: bool,
    max_body_bytes: usize,
    ticket: Ticket,
    bridging: &'a mut Bridging,
    work: &'a mut Work,
    replies: &'a mut Replies,
    bus: &'a mut Bus,
}

impl Producer {
    pub fn new(origin: Origin, publisher: Arc<Identity>) -> Self {
        Self {
            origin,
            publisher,
            bindings: Vec::new(),
            destinations: Vec::new(),
            detours: Vec::new(),
            next_sequence: 0,
            long: None,
        }
    }

    pub fn transaction(&self) -> u32 {
        self.origin.transaction
    }

    pub fn alias_count(&self) -> usize {
        self.bindings.len()
    }

    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    pub fn close(self, bus: &mut Bus) {
        self.bindings.into_iter().for_each(|binding| binding.close(bus));
    }

    /// Notes in `work` where the frame's messages went, but for those that wait in `bridging`.
    pub fn publish(
        &mut self,
        (frame, ticket): (Publish<'_>, Ticket),
        bridging: &mut Bridging,
        work: &mut Work,
        replies: &mut Replies,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        if frame.first_sequence < self.next_sequence {
            return Err(violation("a producer's sequence numbers went backward"));
        }
        self.next_sequence = frame.first_sequence;
        let mut passage = Passage {
            wants_confirmation: frame.wants_confirmation,
            max_body_bytes: bus.context.config.max_client_msg_size,
            ticket,
            bridging,
            work,
            replies,
            bus,
        };
        let mut records = Reader::new(frame.records);
        if self.bindings.len() > PRELOAD_TOPICS {
            self.preload(records, passage.bus);
        }
        loop {
            records = self.pass_messages(records, &mut passage)?;
            if records.is_empty() {
                break;
            }
            self.handle_note(Record::read(&mut records)?, &mut passage)?;
        }
        passage.bus.context.counters.messages_received += self.next_sequence - frame.first_sequence;
        Ok(())
    }

    /// Reads what the messages up to the first note will need.
    #[inline(never)]
    fn preload(&self, mut records: Reader<'_>, bus: &mut Bus) {
        let Preload { aliases, links, .. } = &mut bus.preload;
        while let Ok(Some((alias, _))) = read_message(&mut records) {
            aliases.push(alias);
            // The processor sees for itself what a feed needs that goes through its topics in turn.
            if aliases.len() == 8 && aliases.is_sorted_by(|&a, &b| b.wrapping_sub(a) == 1) {
                return aliases.clear();
            }
        }
        for binding in aliases.drain(..).filter_map(|alias| self.bindings.get(alias as usize)) {
            if let Binding::Direct(owner, link) = *binding
                && owner == bus.context.shard
            {
                links.push(link);
            }
        }
        bus.preload_links(bus.context.shard);
    }

    /// Passes on the messages up to the next note, and returns what is left.
    #[inline(never)]
    fn pass_messages<'a>(
        &mut self,
        mut records: Reader<'a>,
        passage: &mut Passage<'_>,
    ) -> Result<Reader<'a>, Refusal> {
        while let Some((alias, bytes)) = read_message(&mut records)? {
            self.pass(alias, Content::Short(bytes), passage)?;
        }
        Ok(records)
    }

    #[inline(always)]
    fn pass(
        &mut self,
        alias: u32,
        content: Content<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), Refusal> {
        let envelope = Envelope::read(content.bytes())?;
        let mode = envelope.stamp.mode;
        let binding = self.bindings.get(alias as usize);
        match *binding.ok_or_else(|| violation("a message has an undefined alias"))? {
            Binding::Direct(owner, link) if envelope.body.len() <= passage.max_body_bytes => {
                let receipt = self.receipt(mode, passage);
                passage.work.owners.insert(owner);
                passage.bus.publish(owner, Published { link, receipt, content });
            }
            Binding::Bridged(ref fork) if envelope.body.len() <= passage.max_body_bytes => {
                self.cross(fork, content, passage)
            }
            Binding::Denied(denial) => self.refuse(mode, denial, passage),
            Binding::Direct(..) | Binding::Bridged(_) => {
                self.refuse(mode, Denial::TooLarge, passage)
            }
        }
        self.next_sequence += 1;
        Ok(())
    }

    /// Passes a message to a bridge's source, and copies to its targets. Outside a transaction,
    /// the producer hears only of what becomes of the original.
    #[inline(never)]
    fn cross(&self, fork: &Arc<Fork>, content: Content<'_>, passage: &mut Passage<'_>) {
        let envelope = envelope_of(content.bytes());
        let receipt = self.receipt(envelope.stamp.mode, passage);
        let must_wait =
            envelope.stamp.mode == DeliveryMode::Persistent || passage.bridging.len() > 0;
        if must_wait && self.origin.transaction == 0 {
            let (ticket, sequence) = (passage.ticket, self.next_sequence);
            let (fork, message) = (fork.clone(), content.to_shared());
            return passage.bridging.push(BridgedMessage {
                ticket,
                sequence,
                receipt,
                fork,
                message,
            });
        }
        fork.pass(content, receipt, &mut passage.work.owners, passage.bus);
    }

    /// The next message's sequence number, if its producer is to hear of a refusal.
    #[inline(always)]
    fn receipt(&self, mode: DeliveryMode, passage: &Passage<'_>) -> Option<u64> {
        let is_wanted = match mode {
            DeliveryMode::Persistent => true,
            DeliveryMode::NonPersistent => passage.wants_confirmation,
            DeliveryMode::Reliable => false,
        };
        is_wanted.then_some(self.next_sequence)
    }

    #[cold]
    fn refuse(&self, mode: DeliveryMode, denial: Denial, passage: &mut Passage<'_>) {
        passage.bus.context.count_refusal(denial);
        if self.origin.transaction != 0 {
            passage.work.veto = Some(denial);
        } else if let Some(sequence) = self.receipt(mode, passage) {
            passage.replies.refuse(self.origin.producer, sequence, denial);
        }
    }

    #[cold]
    fn handle_note(&mut self, note: Record<'_>, passage: &mut Passage<'_>) -> Result<(), Refusal> {
        match note {
            Record::Name { alias, kind, name } => {
                self.define(alias, Destination::new(kind, name)?, passage.bus)
            }
            Record::Part(part) => self.assemble(part, passage),
            Record::Unknown => Ok(()),
            _ => Err(violation("a PUBLISH frame holds a note that only brokers send")),
        }
    }

    fn define(
        &mut self,
        alias: u32,
        destination: Destination,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        if alias as usize > self.bindings.len() {
            return Err(violation("a new alias skips a number"));
        }
        if alias as usize == self.bindings.len() {
            self.bindings.push(Binding::Denied(Denial::NoSuchDestination));
            self.destinations.push(destination.clone());
        }
        let plan = Plan::new(&destination, &self.publisher, bus);
        self.destinations[alias as usize] = destination;
        self.rebind(alias as usize, plan, false, bus);
        Ok(())
    }

    /// Brings an alias's binding into line with the configuration.
    pub fn revise(&mut self, alias: usize, is_bridging: bool, bus: &mut Bus) {
        let plan = Plan::new(&self.destinations[alias], &self.publisher, bus);
        if !self.bindings[alias].follows(&plan) {
            self.rebind(alias, plan, is_bridging, bus);
            self.detours.extend(is_bridging.then_some(alias));
        }
    }

    /// No message waits to cross a bridge.
    pub fn end_detours(&mut self, bus: &mut Bus) {
        while let Some(alias) = self.detours.pop() {
            let plan = Plan::new(&self.destinations[alias], &self.publisher, bus);
            self.rebind(alias, plan, false, bus);
        }
    }

    fn rebind(&mut self, alias: usize, plan: Plan, must_queue: bool, bus: &mut Bus) {
        let origin = Origin { alias: alias as u32, ..self.origin };
        let binding = Binding::open(
            plan,
            must_queue,
            self.destinations[alias].clone(),
            origin,
            &self.publisher,
            bus,
        );
        std::mem::replace(&mut self.bindings[alias], binding).close(bus);
    }

    fn assemble(&mut self, part: Part<'_>, passage: &mut Passage<'_>) -> Result<(), Refusal> {
        let mut long = match self.long.take() {
            Some(long) => long,
            None => LongMessage::start(part, passage)?.into(),
        };
        let mut whole = None;
        if let Ok((assembler, charge)) = &mut long.state {
            if charge.grow(part.bytes.len() as u64, passage.bus.context.headroom()) {
                whole = assembler.push(part)?;
            } else {
                long.state = Err(Denial::OutOfMemory);
            }
        }
        match (long.state, whole) {
            (Ok((_, charge)), Some(message)) => {
                self.pass(part.alias, Content::Long(&charge.attach(message)), passage)?
            }
            (Err(denial), _) if part.is_last() => {
                self.refuse(long.mode, denial, passage);
                self.next_sequence += 1;
            }
            (state, _) => {
                long.state = state;
                self.long = Some(long);
            }
        }
        Ok(())
    }
}

impl LongMessage {
    fn start(first: Part<'_>, passage: &Passage<'_>) -> Result<Self, Refusal> {
        let total = first.total as usize;
        if first.offset != 0 || total <= MAX_WHOLE_BYTES {
            return Err(violation("a part does not begin a message longer than 64 KB"));
        }
        let state = if total > passage.max_body_bytes + MAX_OVERHEAD_BYTES {
            Err(Denial::TooLarge)
        } else {
            Ok((Assembler::default(), Charge::new(&passage.bus.context.memory)))
        };
        Ok(Self { mode: DeliveryMode::from_flags(first.bytes[0])?, state })
    }
}
