//! The receiving end of a stream: datagrams in, messages out, in order and once each, with NAKs for
//! what is missing and gaps for what is gone. No I/O and no clock.

mod delivery;
mod holes;
mod reorder;

use std::net::SocketAddrV4;
use std::time::Instant;

use self::delivery::Delivery;
pub use self::delivery::StreamEvent;
use self::holes::Holes;
use self::reorder::ReorderBuffer;
use super::StreamPosition;
use super::counters::counters;
use super::datagram::{self, Data, Datagram, Rejected};

counters! {
    struct Counters {
        datagrams_received,
        heartbeats_received,
        foreign_datagrams,
        damaged_datagrams,
        /// Already received or given up, or from before this receiver joined.
        duplicate_datagrams,
        /// Dropped, to be asked for later, because the reorder buffer was full.
        overflowed_datagrams,
        naks_sent,
        /// Were missing, and then arrived.
        datagrams_repaired,
        datagrams_lost,
    }
}

#[derive(Debug)]
pub struct Receiver {
    stream_id: u64,
    token: u64,
    /// Where the first datagram of the stream came from, and so where NAKs go.
    sender: Option<SocketAddrV4>,
    last_heard: Option<Instant>,
    /// The datagram to decode next.
    next_datagram: u64,
    /// Every datagram from `next_datagram` up to this one is in `holes` or in `early`.
    known_end: u64,
    /// The highest sequence number that the sender is known to have reached.
    known_sequence: u64,
    holes: Holes,
    early: ReorderBuffer,
    /// Whether `early` has overflowed since there was last no hole.
    is_far_behind: bool,
    delivery: Delivery,
    nak: Vec<u8>,
    counters: Counters,
}

impl Receiver {
    pub fn new(stream_id: u64, token: u64, start: StreamPosition, now: Instant) -> Self {
        Self {
            stream_id,
            token,
            sender: None,
            last_heard: None,
            next_datagram: start.datagram,
            known_end: start.datagram,
            known_sequence: start.sequence,
            holes: Holes::new(now),
            early: ReorderBuffer::default(),
            is_far_behind: false,
            delivery: Delivery::new(start.sequence),
            nak: Vec::new(),
            counters: Counters::default(),
        }
    }

    /// Takes one datagram, from either socket, and emits all that it makes deliverable.
    pub fn handle_datagram(
        &mut self,
        from: SocketAddrV4,
        datagram: &[u8],
        now: Instant,
        emit: &mut impl FnMut(StreamEvent<'_>),
    ) {
        match Datagram::read(datagram, self.stream_id) {
            Ok(Datagram::Data(data)) => self.handle_data(data, now, emit),
            Ok(Datagram::Heartbeat { next, oldest }) => self.handle_heartbeat(next, oldest, emit),
            Ok(Datagram::Gone { oldest }) => self.handle_gone(oldest, emit),
            Ok(Datagram::Nak { .. }) | Err(Rejected::Foreign) => {
                self.counters.foreign_datagrams += 1;
                return;
            }
            Err(Rejected::Damaged) => {
                self.counters.damaged_datagrams += 1;
                return;
            }
        }
        self.sender.get_or_insert(from);
        self.last_heard = Some(now);
    }

    fn handle_data(
        &mut self,
        data: Data<'_>,
        now: Instant,
        emit: &mut impl FnMut(StreamEvent<'_>),
    ) {
        let number = data.header.number;
        self.counters.datagrams_received += 1;
        self.known_sequence = self.known_sequence.max(data.header.sequence);
        if number < self.known_end && !self.holes.contains(number) {
            self.counters.duplicate_datagrams += 1;
            return;
        }
        if number != self.next_datagram && !self.early.insert(data, number < self.known_end) {
            self.counters.overflowed_datagrams += 1;
            self.is_far_behind = true;
            self.learn_of(number + 1);
            return;
        }
        if number < self.known_end {
            self.holes.fill(number, now);
            self.counters.datagrams_repaired += 1;
        } else {
            self.learn_of(number);
            self.known_end = number + 1;
        }
        if number == self.next_datagram {
            self.delivery.deliver(data, emit);
            self.next_datagram += 1;
            self.deliver_early(emit);
        }
    }

    fn handle_heartbeat(
        &mut self,
        next: StreamPosition,
        oldest: u64,
        emit: &mut impl FnMut(StreamEvent<'_>),
    ) {
        self.counters.heartbeats_received += 1;
        self.known_sequence = self.known_sequence.max(next.sequence);
        self.learn_of(next.datagram);
        self.handle_gone(oldest, emit);
        if self.next_datagram == next.datagram {
            self.delivery.report_losses_at_pause(next.sequence, emit);
        }
    }

    fn handle_gone(&mut self, oldest: u64, emit: &mut impl FnMut(StreamEvent<'_>)) {
        // What lies past `known_end` is not missing yet: it may be waiting in the group's socket.
        let gone_end = oldest.min(self.known_end);
        if gone_end > self.next_datagram {
            // A receiver that repair could not keep within the history would trail along its edge
            // for ever, so it goes on from the newest datagram instead.
            self.give_up_before(if self.is_far_behind { self.known_end } else { gone_end }, emit);
        }
    }

    /// Notes that every datagram before `end` has been sent.
    #[inline]
    fn learn_of(&mut self, end: u64) {
        if end > self.known_end {
            self.holes.add(self.known_end..end);
            self.known_end = end;
        }
    }

    #[inline]
    fn deliver_early(&mut self, emit: &mut impl FnMut(StreamEvent<'_>)) {
        while let Some(data) = self.early.first()
            && data.header.number == self.next_datagram
        {
            self.delivery.deliver(data, emit);
            self.early.remove_first();
            self.next_datagram += 1;
        }
        self.is_far_behind &= self.next_datagram < self.known_end;
    }

    fn give_up_before(&mut self, end: u64, emit: &mut impl FnMut(StreamEvent<'_>)) {
        self.holes.remove_before(end);
        while self.next_datagram < end {
            let resume = self.early.first().map_or(end, |data| data.header.number.min(end));
            self.counters.datagrams_lost += resume - self.next_datagram;
            self.next_datagram = resume;
            self.delivery.interrupt();
            self.deliver_early(emit);
        }
    }

    /// The next NAK to send, and its address. Call it until it returns `None`, best after reading
    /// all that has arrived.
    #[inline]
    pub fn poll_nak(&mut self, now: Instant) -> Option<(SocketAddrV4, &[u8])> {
        let sender = self.sender?;
        let ranges = self.holes.take_due(now);
        if ranges.is_empty() {
            return None;
        }
        datagram::write_nak(&mut self.nak, self.stream_id, self.token, ranges);
        self.counters.naks_sent += 1;
        Some((sender, &self.nak))
    }

    /// When [`Self::poll_nak`] next has a NAK. It may have passed.
    pub fn deadline(&self) -> Option<Instant> {
        self.holes.deadline()
    }

    /// When the last valid datagram of this stream arrived.
    pub fn last_heard(&self) -> Option<Instant> {
        self.last_heard
    }

    /// Since when the hole that holds up delivery has been asked for without any answer.
    pub fn stalled_since(&self) -> Option<Instant> {
        self.holes.first_unanswered_since()
    }

    /// The first message that has been neither emitted nor reported lost.
    pub fn next_sequence(&self) -> u64 {
        self.delivery.next_sequence()
    }

    /// Whether names may have been lost since the last call, so that the sender should announce
    /// them again.
    pub fn take_names_wanted(&mut self) -> bool {
        self.delivery.take_names_wanted()
    }

    /// Ends the stream: emits what is buffered, with gaps for the holes and for the messages known
    /// to be missing at the end. `end_sequence` is the sender's next sequence number, if it told.
    pub fn finish(&mut self, end_sequence: Option<u64>, emit: &mut impl FnMut(StreamEvent<'_>)) {
        self.give_up_before(self.known_end, emit);
        self.delivery.finish(end_sequence.unwrap_or(0).max(self.known_sequence), emit);
    }

    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        self.counters.list().chain(self.delivery.counters())
    }
}
