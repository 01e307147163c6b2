//! Turns datagrams that are already in order into the application's events, and accounts for every
//! sequence number: each is emitted once, as a message or within a gap.

use foldhash::HashSet;

use crate::multicast::counters::counters;
use crate::multicast::datagram::Data;
use crate::multicast::decoder::{Decoder, Sink};

/// A lost `Forget` leaves its alias behind. At this many the dictionary starts afresh.
const MAX_ALIASES: usize = 1 << 24;

/// What a stream delivers, in order.
///
/// The caller keeps the dictionary of names. A message whose `Name` was lost is not emitted but
/// counted into a `Gap`. That check begins with the first loss, because until then a sender that
/// keeps the rules has named every alias; so look an alias up without assuming that it is there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamEvent<'a> {
    /// `alias` stands for this topic. A name may be announced many times.
    Name {
        alias: u32,
        name: &'a str,
    },
    Forget {
        alias: u32,
    },
    Message {
        alias: u32,
        sequence: u64,
        bytes: &'a [u8],
    },
    /// A run of lost messages, reported just before the next message or when the stream pauses.
    Gap {
        first_sequence: u64,
        messages: u64,
    },
}

counters! {
    struct Counters {
        gaps,
        messages_lost,
        /// Of the lost, those that arrived but whose topic's name had not.
        messages_unnamed,
        malformed_records,
    }
}

#[derive(Debug)]
pub struct Delivery {
    decoder: Decoder,
    ledger: Ledger,
}

#[derive(Debug)]
struct Ledger {
    next_sequence: u64,
    aliases: HashSet<u32>,
    may_lack_names: bool,
    names_wanted: bool,
    counters: Counters,
}

impl Delivery {
    pub fn new(next_sequence: u64) -> Self {
        let ledger = Ledger {
            next_sequence,
            aliases: HashSet::default(),
            may_lack_names: false,
            names_wanted: false,
            counters: Counters::default(),
        };
        Self { decoder: Decoder::default(), ledger }
    }

    pub fn deliver(&mut self, data: Data<'_>, emit: &mut impl FnMut(StreamEvent<'_>)) {
        if self.decoder.decode(data, &mut Emitter { ledger: &mut self.ledger, emit }).is_err() {
            self.ledger.counters.malformed_records += 1;
            self.ledger.want_names();
        }
    }

    /// Notes that datagrams were lost at this point.
    pub fn interrupt(&mut self) {
        self.decoder.interrupt();
        self.ledger.want_names();
    }

    /// Reports what is lost, now that all that was sent is decoded and the next datagram will
    /// carry `next_sequence`.
    pub fn report_losses_at_pause(
        &mut self,
        next_sequence: u64,
        emit: &mut impl FnMut(StreamEvent<'_>),
    ) {
        self.ledger.report_gap_before(self.decoder.first_open_sequence(next_sequence), emit);
    }

    /// Reports as lost all that is known of and has not been emitted.
    pub fn finish(&mut self, end_sequence: u64, emit: &mut impl FnMut(StreamEvent<'_>)) {
        self.ledger.report_gap_before(end_sequence.max(self.decoder.end_sequence()), emit);
        self.decoder.interrupt();
    }

    pub fn next_sequence(&self) -> u64 {
        self.ledger.next_sequence
    }

    pub fn take_names_wanted(&mut self) -> bool {
        std::mem::take(&mut self.ledger.names_wanted)
    }

    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        self.ledger.counters.list()
    }
}

impl Ledger {
    fn want_names(&mut self) {
        self.may_lack_names = true;
        self.names_wanted = true;
    }

    #[cold]
    fn report_gap_before(&mut self, end: u64, emit: &mut impl FnMut(StreamEvent<'_>)) {
        if end > self.next_sequence {
            let messages = end - self.next_sequence;
            emit(StreamEvent::Gap { first_sequence: self.next_sequence, messages });
            self.next_sequence = end;
            self.counters.gaps += 1;
            self.counters.messages_lost += messages;
        }
    }
}

struct Emitter<'a, F> {
    ledger: &'a mut Ledger,
    emit: &'a mut F,
}

impl<F: FnMut(StreamEvent<'_>)> Sink for Emitter<'_, F> {
    #[inline(always)]
    fn message(&mut self, alias: u32, sequence: u64, bytes: &[u8]) {
        let ledger = &mut *self.ledger;
        if ledger.may_lack_names && !ledger.aliases.contains(&alias) {
            ledger.counters.messages_unnamed += 1;
            return;
        }
        if sequence != ledger.next_sequence {
            if sequence < ledger.next_sequence {
                ledger.counters.malformed_records += 1;
                return;
            }
            ledger.report_gap_before(sequence, self.emit);
        }
        ledger.next_sequence = sequence + 1;
        (self.emit)(StreamEvent::Message { alias, sequence, bytes });
    }

    fn name(&mut self, alias: u32, name: &str) {
        if self.ledger.aliases.len() == MAX_ALIASES {
            self.ledger
                .aliases
                .drain()
                .for_each(|alias| (self.emit)(StreamEvent::Forget { alias }));
            self.ledger.want_names();
        }
        self.ledger.aliases.insert(alias);
        (self.emit)(StreamEvent::Name { alias, name });
    }

    fn forget(&mut self, alias: u32) {
        if self.ledger.aliases.remove(&alias) {
            (self.emit)(StreamEvent::Forget { alias });
        }
    }
}
