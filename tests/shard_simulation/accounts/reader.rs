//! A connection with one consumer, of any kind. It reads at its own pace, and acknowledges, commits,
//! rejects, recovers, drains, releases, closes or vanishes.

use ringcast::destination::temporary_prefix;
use ringcast::wire::{AckRanges, BrokerFrame, ClientFrame, Consumed, Subscribe, TagRanges};
use ringcast::{DestinationKind, ErrorCode, MessageId};

use super::book::{Book, Role, Visit};
use super::inbox::Inbox;
use super::link::{Link, Request};
use super::places::{ALL, Choice, Keeper, TEMPORARY};
use crate::network::Micros;
use crate::scenario::{name_on_shard, one_in, pick};
use crate::world::Context;

/// The stalls between a client's vanishing and its queue's hearing of it are fewer than this.
const STALLS_TO_NOTICE: Micros = 40;

pub struct Reader {
    role: Role,
    choice: Choice,
    prefetch: usize,
    is_transacted: bool,
    /// `None` until it has made its temporary queue.
    inbox: Option<Inbox>,
    is_reading: bool,
    /// With their tags.
    unacknowledged: Vec<(u64, MessageId)>,
    /// Which of its holder's `returns` it has begun and not ended.
    returns: Vec<usize>,
    awaits_end: bool,
}

impl Reader {
    /// With no `holder`, it makes a temporary queue.
    pub fn new(
        holder: Option<usize>,
        (role, choice): (Role, Choice),
        link: &mut Link,
        book: &mut Book,
        context: &mut Context,
    ) -> Self {
        let mut reader = Self {
            role,
            choice,
            prefetch: pick(&mut context.random, &[1, 5, 5, 100]),
            is_transacted: role == Role::Worker && one_in(&mut context.random, 4),
            inbox: None,
            is_reading: false,
            unacknowledged: Vec::new(),
            returns: Vec::new(),
            awaits_end: matches!(role, Role::Browser | Role::Latecomer),
        };
        holder.into_iter().for_each(|holder| reader.subscribe(holder, link, book, context));
        reader
    }

    fn subscribe(
        &mut self,
        number: usize,
        link: &mut Link,
        book: &mut Book,
        context: &mut Context,
    ) {
        let holder = &mut book.holders[number];
        let (is_queue, name) = (holder.keeper == Keeper::Queue, holder.subscription_name());
        let no_acknowledge = is_queue
            && self.role == Role::Worker
            && !self.is_transacted
            && one_in(&mut context.random, 6);
        let subscribe = Subscribe {
            name: if is_queue || holder.keeper == Keeper::Live { "" } else { &name },
            is_shared: matches!(holder.keeper, Keeper::Shared | Keeper::SharedDurable),
            is_transient: holder.keeper == Keeper::Shared,
            selector: if holder.choice == ALL { self.choice.0 } else { holder.choice.0 },
            browses: self.role == Role::Browser,
            wants_snapshot: self.role == Role::Latecomer,
            no_acknowledge,
            prefetch: self.prefetch as u32,
            ..Subscribe::new(holder.place.kind, &holder.destination)
        };
        link.ask(Request::Subscribe, |request| {
            ClientFrame::Subscribe(Subscribe { request, ..subscribe })
        });
        self.inbox = Some(Inbox::new((number, holder.visits.len())));
        holder.visits.push(Visit::new(self.role, self.choice, no_acknowledge, context.now));
    }

    fn visit<'a>(&self, book: &'a mut Book) -> &'a mut Visit {
        let (holder, visit) = self.inbox.as_ref().unwrap().seat;
        &mut book.holders[holder].visits[visit]
    }

    pub fn act(&mut self, link: &mut Link, book: &mut Book, context: &mut Context) {
        let is_restarting = self.inbox.as_ref().is_some_and(|inbox| inbox.is_dropping);
        if !self.is_reading || is_restarting {
            return;
        }
        self.read(pick(&mut context.random, &[0, 1, 3, 100]), book);
        let (comes_and_goes, takes) =
            (matches!(self.role, Role::Worker | Role::Browser), self.role == Role::Worker);
        match context.random.u32(..26) {
            0 if comes_and_goes => return self.leave(link, book, context.now),
            1 if comes_and_goes => return self.vanish(link, book, context),
            2..7 if takes && !self.visit(book).no_acknowledge => {
                self.recover(link, book, context.now)
            }
            7..9 if takes && !link.awaits(Request::Drain) => {
                self.grant(link, context.now);
                link.ask(Request::Drain, |request| ClientFrame::Drain { request, consumer: 0 });
            }
            9..12 => {}
            12 if takes => return self.release(link, book, context.now),
            13..18 if takes && !self.visit(book).no_acknowledge => {
                self.settle_one(link, book, context)
            }
            13..16 if takes => return self.vanish(link, book, context),
            _ => self.acknowledge(link, book),
        }
        self.grant(link, context.now);
    }

    /// Takes all that it can.
    pub fn hurry(&mut self, link: &mut Link, book: &mut Book, now: Micros) {
        if self.is_reading {
            self.read(usize::MAX, book);
            self.acknowledge(link, book);
            self.grant(link, now);
        }
    }

    fn read(&mut self, most: usize, book: &mut Book) {
        let inbox = self.inbox.as_mut().unwrap();
        for (id, count) in inbox.unread.drain(..most.min(inbox.unread.len())) {
            if !matches!(self.role, Role::Browser | Role::Latecomer) {
                book.read(inbox.seat.0, id, count);
                self.unacknowledged.push((inbox.read, id));
            }
            inbox.read += 1;
        }
    }

    fn grant(&mut self, link: &Link, now: Micros) {
        let inbox = self.inbox.as_mut().unwrap();
        let messages = self.prefetch - inbox.credits.len() - inbox.unread.len();
        if messages > 0 && !link.awaits(Request::Drain) {
            inbox.credits.extend(std::iter::repeat_n(now, messages));
            link.send(ClientFrame::Credit {
                consumer: 0,
                messages: messages as u32,
                bytes: u32::MAX,
            });
        }
    }

    fn acknowledge(&mut self, link: &mut Link, book: &mut Book) {
        let Some(&(first, _)) = self.unacknowledged.first() else { return };
        let (inbox, mut bytes) = (self.inbox.as_ref().unwrap(), Vec::new());
        if self.is_transacted {
            Consumed::append(&mut bytes, 0, inbox.read);
            let consumed = Consumed(&bytes);
            link.ask(Request::Commit, |request| ClientFrame::Commit {
                request,
                transaction: 1,
                consumed,
            });
        } else {
            AckRanges::append(&mut bytes, first..inbox.read);
            link.send(ClientFrame::Ack { consumer: 0, ranges: AckRanges(&bytes) });
        }
        self.unacknowledged.drain(..).for_each(|(_, id)| book.consume(inbox.seat.0, id));
    }

    /// Rejects any one of the messages that it has read, or commits that alone.
    fn settle_one(&mut self, link: &mut Link, book: &mut Book, context: &mut Context) {
        let Some(index) = context.random.choice(0..self.unacknowledged.len()) else { return };
        let ((tag, id), mut bytes) = (self.unacknowledged.remove(index), Vec::new());
        let holder = self.inbox.as_ref().unwrap().seat.0;
        if context.random.bool() {
            AckRanges::append(&mut bytes, tag..tag + 1);
            link.send(ClientFrame::Reject { consumer: 0, ranges: AckRanges(&bytes) });
            book.fail(holder, id, true, context.now);
        } else {
            TagRanges::append(&mut bytes, 0, tag..tag + 1);
            let acks = TagRanges(&bytes);
            link.ask(Request::Commit, |request| ClientFrame::CommitTags {
                request,
                transaction: 1,
                acks,
            });
            book.consume(holder, id);
        }
    }

    /// Gives back what it has not read. It acknowledges the rest afterwards, and then leaves.
    fn release(&mut self, link: &mut Link, book: &mut Book, now: Micros) {
        let kept = std::mem::take(&mut self.unacknowledged);
        let read = self.give_back(false, book, now);
        (self.unacknowledged, self.is_reading, self.visit(book).leaving_at) = (kept, false, now);
        link.ask(Request::Release, |request| ClientFrame::Release { request, consumer: 0, read });
    }

    /// Notes that all it holds goes back, and returns how many deliveries it has read.
    fn give_back(&mut self, counts: bool, book: &mut Book, now: Micros) -> u64 {
        let inbox = self.inbox.as_mut().unwrap();
        self.unacknowledged.drain(..).for_each(|(_, id)| book.fail(inbox.seat.0, id, counts, now));
        inbox.unread.clear();
        if self.role == Role::Worker {
            let returns = &mut book.holders[inbox.seat.0].returns;
            self.returns.push(returns.len());
            returns.push((now, Micros::MAX));
        }
        inbox.read
    }

    fn end_return(&mut self, book: &mut Book, end: Micros) {
        if !self.returns.is_empty() {
            let holder = &mut book.holders[self.inbox.as_ref().unwrap().seat.0];
            holder.returns[self.returns.remove(0)].1 = end;
        }
    }

    fn recover(&mut self, link: &Link, book: &mut Book, now: Micros) {
        let read = self.give_back(true, book, now);
        self.inbox.as_mut().unwrap().is_dropping = true;
        link.send(ClientFrame::Recover { consumer: 0, read });
    }

    pub fn leave(&mut self, link: &mut Link, book: &mut Book, now: Micros) {
        if std::mem::take(&mut self.is_reading) {
            if self.visit(book).no_acknowledge {
                self.acknowledge(link, book);
            }
            self.visit(book).leaving_at = now;
            self.unsubscribe(link, book, now);
        }
    }

    fn unsubscribe(&mut self, link: &mut Link, book: &mut Book, now: Micros) {
        let read = self.give_back(true, book, now);
        link.ask(Request::Unsubscribe, |request| ClientFrame::Unsubscribe {
            request,
            consumer: 0,
            read,
        });
    }

    fn vanish(&mut self, link: &mut Link, book: &mut Book, context: &Context) {
        self.give_back(false, book, context.now);
        self.end_return(
            book,
            context.now + STALLS_TO_NOTICE * context.scenario.longest_stall.max(100),
        );
        let visit = self.visit(book);
        (visit.leaving_at, visit.has_vanished) = (context.now, true);
        link.vanish();
    }

    pub fn handle(
        &mut self,
        frame: BrokerFrame<'_>,
        link: &mut Link,
        book: &mut Book,
        context: &mut Context,
    ) {
        match frame {
            BrokerFrame::Welcome(welcome) if self.inbox.is_none() => {
                let (stem, shards) =
                    (temporary_prefix(welcome.connection_id), context.scenario.shards);
                let name = name_on_shard(&stem, context.random.usize(..shards), shards);
                let kind = DestinationKind::Queue;
                link.ask(Request::Create, |request| ClientFrame::CreateTemporary {
                    request,
                    kind,
                    name: &name,
                });
                let holder = book.add_holder(TEMPORARY, &name, Keeper::Queue, ALL);
                self.subscribe(holder, link, book, context);
            }
            BrokerFrame::Welcome(_) => {}
            BrokerFrame::Subscribed { request, .. } => {
                link.answer(request);
                (self.is_reading, self.visit(book).subscribed_at) = (true, context.now);
                self.grant(link, context.now);
            }
            BrokerFrame::Failed { request, refusal } => {
                let holder = &book.holders[self.inbox.as_ref().unwrap().seat.0];
                let may_be_taken = holder.keeper == Keeper::Durable && self.role == Role::Worker;
                let is_due = may_be_taken && refusal.code() == ErrorCode::DURABLE_IN_USE;
                assert!(
                    link.answer(request) == Request::Subscribe && is_due,
                    "a reader drew {refusal}"
                );
                self.visit(book).leaving_at = context.now;
                link.close();
            }
            BrokerFrame::Deliver { records, .. } => {
                if self.inbox.as_mut().unwrap().decode(records, book, context.now) {
                    self.end_return(book, context.now);
                }
            }
            BrokerFrame::End { .. } => {
                assert!(std::mem::take(&mut self.awaits_end), "an END too many")
            }
            BrokerFrame::Done { request } => {
                self.conclude(link.answer(request), link, book, context)
            }
            _ => panic!("a reader did not ask for {frame:?}"),
        }
    }

    fn conclude(
        &mut self,
        request: Request,
        link: &mut Link,
        book: &mut Book,
        context: &mut Context,
    ) {
        match request {
            Request::Drain if self.is_reading => self.inbox.as_mut().unwrap().credits.clear(),
            Request::Release => {
                self.acknowledge(link, book);
                self.unsubscribe(link, book, context.now);
            }
            Request::Unsubscribe => {
                while !self.returns.is_empty() {
                    self.end_return(book, context.now);
                }
                let holder = &book.holders[self.inbox.as_ref().unwrap().seat.0];
                if holder.place.is_temporary() && context.random.bool() {
                    let (kind, name) = (DestinationKind::Queue, &holder.destination);
                    link.ask(Request::Delete, |request| ClientFrame::DeleteTemporary {
                        request,
                        kind,
                        name,
                    });
                } else {
                    link.close();
                }
            }
            Request::Delete => link.close(),
            _ => {}
        }
    }

    pub fn assert_settled(&self, book: &mut Book) {
        let is_restarting = self.inbox.as_ref().unwrap().is_dropping;
        assert!(self.is_reading && !is_restarting, "a close or a recover has stalled");
        assert!(!self.awaits_end, "a snapshot or a browse never ends");
        self.visit(book).has_stayed = true;
    }
}
