//! A connection with one producer, which may be transacted.

use std::ops::Range;

use ringcast::wire::record::{self, MAX_WHOLE_BYTES, Part, Record};
use ringcast::wire::{BrokerFrame, ClientFrame, Consumed, Publish};
use ringcast::{ErrorCode, MessageId};

use super::book::Book;
use super::letter::{Letter, Status, Style};
use super::link::{Link, Request};
use super::places::Place;
use crate::scenario::{one_in, pick};
use crate::world::Context;

/// More than a frame of this sender's can cost.
const FRAME_BYTES: usize = 3 * MAX_WHOLE_BYTES;

pub struct Sender {
    /// Its number in the book, and its producer's id.
    number: usize,
    style: Style,
    places: Vec<Place>,
    /// Each alias's destination, and the PAUSE frames that no RESUME has answered.
    aliases: Vec<(String, u32)>,
    window: usize,
    sent: usize,
    confirmed: usize,
    /// The first message of the open transaction.
    decided: usize,
}

impl Sender {
    pub fn new(places: &[Place], link: &Link, book: &mut Book, context: &mut Context) -> Self {
        let (number, style) = (book.letters.len(), Style::draw(&mut context.random));
        let mut places = places.to_vec();
        context.random.shuffle(&mut places);
        if style.is_transacted {
            // Each shard that fails a commit counts a refusal, so let only one be able to.
            let risky = places.iter().find(|place| place.may_be_full()).map(|place| place.name);
            places.retain(|it| !it.is_temporary() && (!it.may_be_full() || Some(it.name) == risky));
        }
        book.letters.push(Vec::new());
        let transaction = style.is_transacted.into();
        link.send(ClientFrame::OpenProducer { producer: 0, id: number as u64, transaction });
        let (aliases, window, sent, confirmed, decided) = Default::default();
        Self { number, style, places, aliases, window, sent, confirmed, decided }
    }

    pub fn act(&mut self, link: &mut Link, book: &mut Book, context: &mut Context) {
        match context.random.u32(..30) {
            _ if link.awaits(Request::Commit) => {}
            0 if self.confirmed == self.sent => {
                self.decide(Status::Void, book);
                link.vanish();
            }
            1..3 if self.style.is_transacted => {
                link.send(ClientFrame::RollBack { transaction: 1 });
                self.decide(Status::Void, book);
            }
            3..14 if self.style.is_transacted => self.commit(link, book),
            _ => self.send_burst(link, book, context),
        }
    }

    pub fn commit(&mut self, link: &mut Link, book: &mut Book) {
        if self.style.is_transacted && !link.awaits(Request::Commit) {
            let consumed = Consumed(&[]);
            link.ask(Request::Commit, |request| ClientFrame::Commit {
                request,
                transaction: 1,
                consumed,
            });
            self.mark(self.decided..self.sent, Status::Offered, book);
        }
    }

    fn decide(&mut self, status: Status, book: &mut Book) {
        if self.style.is_transacted {
            self.mark(self.decided..self.sent, status, book);
            self.decided = self.sent;
        }
    }

    fn mark(&self, letters: Range<usize>, status: Status, book: &mut Book) {
        book.letters[self.number][letters].iter_mut().for_each(|letter| letter.status = status);
    }

    fn send_burst(&mut self, link: &Link, book: &mut Book, context: &mut Context) {
        let Some(&place) = context.random.choice(&self.places) else { return };
        // A temporary queue that is among the latest may have gone already.
        let holders = book.holders.iter().rev().filter(|holder| holder.place.name == place.name);
        let Some(holder) = context.random.choice(holders.take(2).collect::<Vec<_>>()) else {
            return;
        };
        let (name, mut left) =
            (holder.destination.clone(), pick(&mut context.random, &[1, 3, 10, 30]));
        let known = self.aliases.iter().position(|(other, _)| *other == name);
        let alias = known.unwrap_or(self.aliases.len());
        while left > 0
            && self.window >= FRAME_BYTES
            && known.is_none_or(|it| self.aliases[it].1 == 0)
        {
            let (first_sequence, mut records) = (self.sent as u64, Vec::new());
            if alias == self.aliases.len() {
                self.aliases.push((name.clone(), 0));
                Record::Name { alias: alias as u32, kind: place.kind, name: &name }
                    .write(&mut records);
            }
            while left > 0 && records.len() < MAX_WHOLE_BYTES && !one_in(&mut context.random, 10) {
                let id = MessageId::new(self.number as u64, self.sent as u64);
                let letter = Letter::draw(id, place, self.style, context);
                write_message(&mut records, alias as u32, &letter.encode(context.scenario.fault));
                book.send(letter, &name);
                (self.sent, left) = (self.sent + 1, left - 1);
            }
            let frame = Publish {
                producer: 0,
                wants_confirmation: true,
                first_sequence,
                records: &records,
            };
            self.window -= frame.cost();
            link.send(ClientFrame::Publish(frame));
        }
    }

    pub fn handle(
        &mut self,
        frame: BrokerFrame<'_>,
        link: &mut Link,
        book: &mut Book,
        context: &Context,
    ) {
        match frame {
            BrokerFrame::Welcome(welcome) => self.window = welcome.window_bytes as usize,
            BrokerFrame::Window { bytes } => self.window += bytes as usize,
            BrokerFrame::Pause { alias, .. } => self.aliases[alias as usize].1 += 1,
            BrokerFrame::Resume { alias, .. } => self.aliases[alias as usize].1 -= 1,
            BrokerFrame::Confirm { next_sequence, .. } => {
                let letters =
                    &mut book.letters[self.number][self.confirmed..next_sequence as usize];
                letters.iter_mut().for_each(|letter| letter.confirmed_at = context.now);
                self.confirmed = next_sequence as usize;
            }
            BrokerFrame::Refuse { sequence, count, refusal, .. } => {
                assert!(sequence as usize >= self.confirmed, "a confirmation overtook a refusal");
                for letter in &mut book.letters[self.number][sequence as usize..][..count as usize]
                {
                    assert!(may_refuse(letter, refusal.code()), "{letter:?} drew {refusal}");
                    letter.status = Status::Void;
                    book.refusals += 1;
                }
            }
            BrokerFrame::Done { request } => {
                link.answer(request);
                self.decide(Status::Offered, book);
            }
            BrokerFrame::Failed { request, refusal } => {
                link.answer(request);
                let mut letters = book.letters[self.number][self.decided..].iter();
                assert!(
                    letters.any(|it| may_refuse(it, refusal.code())),
                    "a commit drew {refusal}"
                );
                book.refusals += 1;
                self.decide(Status::Void, book);
            }
            _ => panic!("a sender did not ask for {frame:?}"),
        }
    }

    pub fn assert_settled(&self) {
        assert!(self.aliases.iter().all(|&(_, pauses)| pauses == 0), "a producer stays paused");
        assert_eq!(self.confirmed, self.sent, "a producer gets no confirmation");
    }
}

fn may_refuse(letter: &Letter, code: ErrorCode) -> bool {
    letter.status == Status::Offered
        && match code {
            ErrorCode::DESTINATION_FULL => letter.place.may_be_full(),
            ErrorCode::NO_SUCH_DESTINATION => letter.place.is_temporary(),
            ErrorCode::OUT_OF_MEMORY => {
                letter.place.has_live_subscriber() && letter.due_ms.is_some()
            }
            _ => false,
        }
}

fn write_message(records: &mut Vec<u8>, alias: u32, message: &[u8]) {
    if message.len() <= MAX_WHOLE_BYTES {
        return record::write_message(records, alias, message);
    }
    for offset in (0..message.len()).step_by(MAX_WHOLE_BYTES) {
        Record::Part(Part::of(alias, message, offset)).write(records);
    }
}
