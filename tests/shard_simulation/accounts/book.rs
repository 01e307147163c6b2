//! What the clients know together: each message, each copy that the broker owes of it, and what has
//! become of that copy. Checks that need only the past are made here, as a delivery comes.

use std::collections::BTreeMap;

use ringcast::{Message, MessageId};

use super::letter::{Letter, Status};
use super::places::{ALL, Choice, Keeper, Place, UNDELIVERED};
use crate::network::{MILLISECOND, Micros, NEVER};

/// A queue, a subscription or a live subscriber.
#[derive(Debug)]
pub struct Holder {
    pub place: Place,
    pub destination: String,
    pub keeper: Keeper,
    pub choice: Choice,
    pub copies: BTreeMap<MessageId, Copy>,
    pub visits: Vec<Visit>,
    /// From when until when a consumer may have been giving messages back.
    pub returns: Vec<(Micros, Micros)>,
    /// Whether it ends, or may end, with messages in it.
    pub is_deleted: bool,
}

impl Holder {
    pub fn subscription_name(&self) -> String {
        format!("{}-{:?}", self.destination, self.keeper)
    }
}

#[derive(Debug, Default)]
pub struct Copy {
    /// The delivery count with which it was last read.
    pub count: u32,
    /// The failed deliveries that surely count toward `maxRedelivery`.
    pub strikes: u64,
    pub failed_at: Option<Micros>,
    pub is_consumed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Comes and goes during the churn.
    Worker,
    /// Stays from before the first message until all is at rest.
    Resident,
    /// Takes what is left at the end.
    Sweeper,
    Browser,
    /// Joins a topic late, with a snapshot.
    Latecomer,
}

/// One consumer's time at a holder.
#[derive(Debug)]
pub struct Visit {
    pub role: Role,
    pub choice: Choice,
    pub no_acknowledge: bool,
    pub asked_at: Micros,
    pub subscribed_at: Micros,
    pub leaving_at: Micros,
    pub has_vanished: bool,
    /// Whether it was still taking all that it could when the run came to rest.
    pub has_stayed: bool,
    pub snapshot: Vec<MessageId>,
    pub received: Vec<MessageId>,
    /// The sum of the gaps reported.
    pub missed: u64,
}

impl Visit {
    pub fn new(role: Role, choice: Choice, no_acknowledge: bool, asked_at: Micros) -> Self {
        Self {
            role,
            choice,
            no_acknowledge,
            asked_at,
            subscribed_at: NEVER,
            leaving_at: NEVER,
            has_vanished: false,
            has_stayed: false,
            snapshot: Vec::new(),
            received: Vec::new(),
            missed: 0,
        }
    }

    pub fn has_left(&self) -> bool {
        self.leaving_at != NEVER
    }
}

#[derive(Debug, Default)]
pub struct Book {
    /// By sender, then by sequence number.
    pub letters: Vec<Vec<Letter>>,
    /// The first is `$sys.undelivered`.
    pub holders: Vec<Holder>,
    /// Each message that was found there, with its origin and the reason.
    pub undelivered: Vec<(MessageId, String, String)>,
    /// The sends and commits that senders were told had failed.
    pub refusals: u64,
    pub acknowledged: u64,
}

impl Book {
    pub fn new() -> Self {
        let mut book = Self::default();
        book.add_holder(UNDELIVERED, UNDELIVERED.name, Keeper::Queue, ALL);
        book
    }

    pub fn add_holder(
        &mut self,
        place: Place,
        name: &str,
        keeper: Keeper,
        choice: Choice,
    ) -> usize {
        let (copies, visits, returns) = Default::default();
        let (destination, is_deleted) = (name.to_owned(), place.is_temporary());
        let holder =
            Holder { place, destination, keeper, choice, copies, visits, returns, is_deleted };
        self.holders.push(holder);
        self.holders.len() - 1
    }

    pub fn letter(&self, id: MessageId) -> &Letter {
        &self.letters[id.producer() as usize][id.sequence() as usize]
    }

    /// Enters a copy for each holder that must get one.
    pub fn send(&mut self, letter: Letter, destination: &str) {
        let bridge = letter.place.bridge.filter(|(_, choice)| choice.picks(letter.key));
        for holder in self.holders.iter_mut().filter(|holder| holder.choice.picks(letter.key)) {
            let name = holder.destination.as_str();
            if name == destination || bridge.is_some_and(|(target, _)| target == name) {
                holder.copies.insert(letter.id, Copy::default());
            }
        }
        self.letters[letter.id.producer() as usize].push(letter);
    }

    /// Judges a delivery that came at `now`, on credit that was given at `granted_at`.
    pub fn check_delivery(
        &self,
        (holder, visit): (usize, usize),
        message: &Message<'_>,
        granted_at: Micros,
        now: Micros,
    ) {
        let (holder, id) = (&self.holders[holder], message.id().unwrap());
        let (letter, visit, name) = (self.letter(id), &holder.visits[visit], &holder.destination);
        assert!(message.body() == letter.body(), "{id} arrived damaged");
        assert_ne!(letter.status, Status::Uncommitted, "{id} came before its commit");
        let is_picked = holder.choice.picks(letter.key) && visit.choice.picks(letter.key);
        assert!(is_picked, "{name} gave {id} to a selector that does not pick it");
        if holder.place.name == UNDELIVERED.name {
            return;
        }
        let copy = holder.copies.get(&id).unwrap_or_else(|| panic!("{id} strayed to {name}"));
        let due_at = letter.due_ms.unwrap_or(0) * MILLISECOND;
        assert!(now >= due_at, "{name} gave {id} before its time");
        let earliest = granted_at.max(due_at).max(letter.sent_at);
        let expires_at = letter.expires_at(&holder.place);
        assert!(earliest < expires_at, "{name} dispatched {id} after its expiry");
        if matches!(visit.role, Role::Browser | Role::Latecomer) {
            return;
        }

        assert!(!copy.is_consumed, "{name} gave {id} again, consumed");
        if let Some(failed_at) = copy.failed_at {
            let pause = holder.place.number("redeliveryDelay").unwrap_or(0) * MILLISECOND;
            assert!(now >= failed_at + pause, "{name} redelivered {id} too soon");
            assert!(failed_at + pause < expires_at, "{name} redelivered {id} after its expiry");
        }
        let limit = holder.place.number("maxRedelivery").unwrap_or(u64::MAX);
        assert!(copy.strikes < limit, "{name} gave {id} more than maxRedelivery times");
        let is_senior = |other: &Visit| {
            other.role != Role::Browser && other.subscribed_at < visit.asked_at && !other.has_left()
        };
        let passes = holder.place.has("exclusive") && holder.visits.iter().any(is_senior);
        assert!(!passes, "{id} passed the senior consumer of {name}");
    }

    /// Notes that the application has read delivery number `count` of a copy.
    pub fn read(&mut self, holder: usize, id: MessageId, count: u32) {
        // `$sys.undelivered` has no copies on the books: it may hold one for each subscriber.
        if let Some(copy) = self.holders[holder].copies.get_mut(&id) {
            assert!(count > copy.count, "{id} came twice, and not marked as redelivered");
            copy.count = count;
        }
    }

    pub fn consume(&mut self, holder: usize, id: MessageId) {
        let holder = &mut self.holders[holder];
        self.acknowledged += u64::from(holder.keeper != Keeper::Live);
        holder.copies.entry(id).and_modify(|copy| copy.is_consumed = true);
    }

    pub fn fail(&mut self, holder: usize, id: MessageId, counts: bool, now: Micros) {
        self.holders[holder].copies.entry(id).and_modify(|copy| {
            copy.strikes += u64::from(counts);
            copy.failed_at = Some(now);
        });
    }
}
