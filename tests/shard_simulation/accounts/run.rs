//! What a seed decides for these runs, and their stages: subscribe, churn, rest, sweep, audit.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use ringcast::wire::ClientFrame;

use super::book::{Book, Holder, Role, Visit};
use super::letter::LONGEST_TIMER;
use super::link::Link;
use super::party::{Party, Work};
use super::places::{ALL, CONFIG, Choice, ENDS, FIRST, Keeper, OTHERS, PLACES, Place};
use super::reader::Reader;
use super::sender::Sender;
use super::{audit, balance};
use crate::network::{MILLISECOND, NEVER};
use crate::scenario::{Scenario, one_in, pick};
use crate::world::{Statistics, World};

#[derive(Clone)]
pub struct Plan {
    pub scenario: Scenario,
    /// Where messages are sent.
    pub places: Vec<Place>,
    /// How many readers come and go at a time.
    pub readers: usize,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed ^ 0xb00c);
        let mut config = CONFIG.clone();
        config.max_msg_memory = pick(random, &[32 << 10, 1 << 20, 32 << 20]);
        config.max_subscriber_backlog = pick(random, &[64 << 10, 64 << 20]);
        config.stores.iter_mut().for_each(|store| store.segment_bytes = 1 << 20);
        let scenario = Scenario {
            config,
            shards: 1 + (seed % 4) as usize,
            clients: random.usize(1..=3),
            duration: pick(random, &[10, 100, 400]) * MILLISECOND,
            longest_stall: pick(random, &[50, MILLISECOND, 4 * MILLISECOND]),
            usual_body_bytes: pick(random, &[64, 2000, 2000, 40_000]),
            ..Scenario::new(seed)
        };
        let mut places = PLACES.to_vec();
        random.shuffle(&mut places);
        places.truncate(pick(random, &[1, 2, 4]));
        Self { scenario, places, readers: random.usize(..=5) }
    }

    /// Goes through every stage and check, and returns the broker's last statistics.
    pub fn run(self) -> Statistics {
        let world = World::new(self.scenario.clone());
        let mut run = Run { world, book: Rc::new(Book::new().into()), plan: self };
        run.subscribe();
        run.churn();
        run.come_to_rest();
        let at_rest = run.world.statistics();
        run.sweep();
        let statistics = run.world.statistics();
        let book = run.book.borrow();
        audit::check_deliveries(&book, &at_rest);
        balance::check_books(&book, &statistics);
        audit::check_nothing_is_left(&statistics, &run.plan.scenario);
        statistics
    }
}

struct Run {
    plan: Plan,
    world: World<Party>,
    book: Rc<RefCell<Book>>,
}

impl Run {
    /// Every subscription exists before the first message, so each message's copies are known.
    fn subscribe(&mut self) {
        let bridges = self.plan.places.iter().filter_map(|place| place.bridge);
        let targets: Vec<_> = bridges.map(|(target, _)| target).collect();
        let is_used =
            |name| targets.contains(&name) || self.plan.places.iter().any(|it| it.name == name);
        for place in PLACES.into_iter().filter(|it| is_used(it.name) && !it.is_temporary()) {
            for &(keeper, choice) in place.keepers {
                self.book.borrow_mut().add_holder(place, place.name, keeper, choice);
            }
        }
        self.world.context.is_calm = true;
        self.add_readers(Role::Resident, |it| {
            matches!(it.keeper, Keeper::Durable | Keeper::SharedDurable)
        });
        self.settle();
        self.leave();
        self.book.borrow_mut().holders.iter_mut().for_each(|holder| holder.visits.clear());
        self.add_readers(Role::Resident, |it| matches!(it.keeper, Keeper::Live | Keeper::Shared));
        self.world.run_until_quiet();
        self.world.context.is_calm = false;
    }

    fn churn(&mut self) {
        let (start, residents) = (self.world.context.now, self.world.clients.len());
        let Scenario { duration, clients: senders, .. } = self.plan.scenario;
        self.world.clients.iter_mut().for_each(|party| party.next_act = start);
        // Readers that start late find a backlog.
        let mut next_reader = start + pick(&mut self.world.context.random, &[0, 0, duration / 2]);
        while self.world.context.now < start + duration {
            let parties = &self.world.clients;
            let sending = parties.iter().filter(|it| matches!(it.work, Work::Send(_))).count();
            let has_room = parties.len() - sending - residents < self.plan.readers;
            if sending < senders {
                let places = self.plan.places.clone();
                self.add(|link, book, world| {
                    Work::Send(Sender::new(&places, link, book, &mut world.context))
                });
            } else if has_room && self.world.context.now >= next_reader {
                next_reader = self.world.context.now + duration / 20;
                self.add_any_reader();
            }
            self.world.step((self.world.context.now + duration / 20).min(start + duration));
        }
    }

    fn add_any_reader(&mut self) {
        let (random, book) = (&mut self.world.context.random, self.book.borrow());
        let choice = pick(random, &[ALL, ALL, ALL, FIRST, OTHERS, ENDS]);
        let lasting = (1..book.holders.len()).filter(|&it| !book.holders[it].place.is_temporary());
        let temporary = self.plan.places.iter().any(Place::is_temporary).then_some(None);
        let number = random.choice(lasting.map(Some).chain(temporary).collect::<Vec<_>>()).unwrap();
        let manner = match number.map(|number| &book.holders[number]) {
            Some(holder) if holder.place.has("lastValue") => (Role::Latecomer, choice),
            Some(Holder { keeper: Keeper::Live, .. }) => return,
            Some(Holder { keeper: Keeper::Queue, .. }) if one_in(random, 5) => {
                (Role::Browser, choice)
            }
            Some(Holder { keeper: Keeper::Queue, .. }) | None => (Role::Worker, choice),
            Some(_) => (Role::Worker, ALL),
        };
        drop(book);
        self.add_reader(number, manner);
    }

    /// Only a consumer can free the producers that `flowControl` holds back.
    fn come_to_rest(&mut self) {
        self.world.context.is_calm = true;
        let now = self.world.context.now;
        self.world.clients.iter_mut().for_each(|party| party.calm_down(now));
        self.world.run_until_quiet();
        self.add_readers(Role::Resident, |holder| {
            let has_reader = |visit: &Visit| !visit.has_left();
            holder.place.has("flowControl")
                && (holder.keeper == Keeper::Queue || !holder.visits.iter().any(has_reader))
        });
        self.world.run_until_quiet();
        // An expired message may wait as long again for the sweep that discards it.
        let end = self.world.context.now + 2 * LONGEST_TIMER;
        while self.world.context.now < end {
            self.world.step(end);
        }
        self.settle();
        self.leave();
    }

    /// Browses what is left and takes it, but for some subscriptions that are deleted with theirs.
    fn sweep(&mut self) {
        let is_durable = |it: &Holder| matches!(it.keeper, Keeper::Durable | Keeper::SharedDurable);
        for holder in self.book.borrow_mut().holders.iter_mut().filter(|it| is_durable(it)) {
            holder.is_deleted = one_in(&mut self.world.context.random, 4);
        }
        self.add_readers(Role::Browser, |it| {
            it.keeper == Keeper::Queue && it.place.name.starts_with(char::is_alphabetic)
        });
        self.settle();
        self.leave();
        self.add_readers(Role::Sweeper, |it| {
            !it.is_deleted && (it.keeper == Keeper::Queue || is_durable(it))
        });
        self.settle();
        self.leave();

        let mut link = Link::new(self.world.connect(), None);
        for (request, holder) in
            (0..).zip(self.book.borrow().holders.iter().filter(|it| is_durable(it)))
        {
            link.send(ClientFrame::DeleteDurable { request, name: &holder.subscription_name() });
        }
        self.world.run_until_quiet();
        link.vanish();
        self.world.run_until_quiet();
    }

    fn settle(&mut self) {
        self.world.run_until_quiet();
        self.world.clients.iter().for_each(Party::assert_settled);
    }

    fn leave(&mut self) {
        let now = self.world.context.now;
        self.world.clients.iter_mut().for_each(|party| party.leave(now));
        self.world.run_until_quiet();
        assert!(self.world.clients.is_empty(), "a client's orderly close has stalled");
    }

    fn add_readers(&mut self, role: Role, is_wanted: impl Fn(&Holder) -> bool) {
        let holders = self.book.borrow().holders.len();
        for number in 0..holders {
            if is_wanted(&self.book.borrow().holders[number]) {
                self.add_reader(Some(number), (role, ALL));
            }
        }
    }

    fn add_reader(&mut self, holder: Option<usize>, manner: (Role, Choice)) {
        self.add(|link, book, world| {
            Work::Read(Reader::new(holder, manner, link, book, &mut world.context).into())
        });
    }

    fn add(&mut self, make: impl FnOnce(&mut Link, &mut Book, &mut World<Party>) -> Work) {
        let mut link = Link::new(self.world.connect(), self.plan.scenario.fault);
        let work = make(&mut link, &mut self.book.borrow_mut(), &mut self.world);
        let next_act = if self.world.context.is_calm { NEVER } else { self.world.context.now };
        self.world.clients.push(Party { link, work, book: self.book.clone(), next_act });
    }
}
