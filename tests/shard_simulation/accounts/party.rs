//! A sender or a reader with its connection, as an actor for the scheduler.

use std::cell::RefCell;
use std::rc::Rc;

use ringcast::wire::BrokerFrame;

use super::book::Book;
use super::link::Link;
use super::reader::Reader;
use super::sender::Sender;
use crate::network::{Micros, NEVER};
use crate::world::{Actor, Context};

/// About how many things a client does in a run.
const ACTS_PER_RUN: u64 = 30;

pub enum Work {
    Send(Sender),
    Read(Box<Reader>),
}

pub struct Party {
    pub link: Link,
    pub work: Work,
    pub book: Rc<RefCell<Book>>,
    pub next_act: Micros,
}

impl Party {
    /// Stops its churn: a sender commits what it has, and a reader takes all that it can.
    pub fn calm_down(&mut self, now: Micros) {
        self.next_act = NEVER;
        match &mut self.work {
            Work::Send(sender) => sender.commit(&mut self.link, &mut self.book.borrow_mut()),
            Work::Read(reader) => reader.hurry(&mut self.link, &mut self.book.borrow_mut(), now),
        }
    }

    pub fn assert_settled(&self) {
        self.link.assert_answered();
        match &self.work {
            Work::Send(sender) => sender.assert_settled(),
            Work::Read(reader) => reader.assert_settled(&mut self.book.borrow_mut()),
        }
    }

    pub fn leave(&mut self, now: Micros) {
        match &mut self.work {
            Work::Send(_) => self.link.close(),
            Work::Read(reader) => reader.leave(&mut self.link, &mut self.book.borrow_mut(), now),
        }
    }
}

impl Actor for Party {
    fn wakes_at(&self) -> Micros {
        self.link.readable_at().min(self.next_act)
    }

    fn step(&mut self, context: &mut Context) {
        let (link, book) = (&mut self.link, &mut *self.book.borrow_mut());
        for (frame_type, payload) in link.receive(context) {
            let frame = BrokerFrame::read(frame_type, &payload).unwrap();
            match &mut self.work {
                Work::Send(sender) => sender.handle(frame, link, book, context),
                Work::Read(reader) => reader.handle(frame, link, book, context),
            }
        }
        let acts = self.next_act <= context.now;
        if acts {
            let pause = context.random.u64(..2 * context.scenario.duration / ACTS_PER_RUN);
            self.next_act = context.now + pause;
        }
        match &mut self.work {
            Work::Read(reader) if context.is_calm => reader.hurry(link, book, context.now),
            Work::Read(reader) if acts => reader.act(link, book, context),
            Work::Send(sender) if acts => sender.act(link, book, context),
            _ => {}
        }
    }

    fn is_gone(&self) -> bool {
        self.link.is_gone
    }
}
