//! Two stores on one simulated disk, with their models. Tasks start and end in any order.

mod restarting;

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fastrand::Rng;
use ringcast::Destination;
use ringcast::store::{
    Ack, Changes, Ending, Event, Holder, Job, Journal, Keeping, NewMessage, Next, Receipt,
    Settings, StoreError, Task,
};

use crate::disk::SimulatedDisk;
use crate::model::{Effect, Model, key};

pub const SEGMENT_BYTES: usize = 4096;
/// Two queues, then three durable subscriptions.
pub const LANES: usize = 5;
pub const FAILSAFE: usize = 0;
pub const NON_FAILSAFE: usize = 1;

pub fn holder(lane: usize) -> Holder {
    match lane {
        0 | 1 => Holder::Queue(Destination::queue(&format!("queue{lane}")).unwrap()),
        _ => Holder::Durable(lane as u64),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Crash {
    /// The page cache survives.
    Kill,
    /// Each unsynced sector survives with this chance in 100.
    PowerCut(u32),
}

/// A persistent message that has been read, and not acknowledged.
#[derive(Debug, Clone)]
pub struct Delivered {
    pub lane: usize,
    pub number: usize,
    pub ids: Range<u64>,
    pub deliveries: u32,
}

/// A job's token is its index in the model.
pub struct Store {
    pub settings: Settings,
    pub model: Model,
    pub delivered: Vec<Delivered>,
    journal: Option<Journal<usize>>,
    /// The numbers of the messages that each lane has yet to give, each with its job.
    unread: [VecDeque<(usize, usize)>; LANES],
    /// The jobs that must be answered, each with the deliveries that it acknowledges.
    awaited: Vec<(usize, Vec<Delivered>)>,
}

#[derive(Default)]
pub struct Share {
    pub messages: Vec<(Vec<usize>, usize, Keeping)>,
    pub acks: Vec<Delivered>,
}

/// The transaction over both stores that is under way.
struct Transaction {
    receipt: Receipt,
    /// The store and the job of each share that has been submitted.
    prepare: (usize, usize),
    decide: Result<usize, Share>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub refused: usize,
    pub duplicates: usize,
    pub torn: usize,
    pub committed_in_doubt: usize,
    pub aborted_in_doubt: usize,
}

pub struct World {
    pub random: Rng,
    pub disk: SimulatedDisk,
    pub stores: [Store; 2],
    pub tally: Tally,
    seed: u64,
    now: Instant,
    bodies: Vec<Bytes>,
    receipts: BTreeSet<(u64, u64)>,
    /// Each with its store, and its outcome once it has been done.
    tasks: Vec<(usize, Task, Option<io::Result<()>>)>,
    transaction: Option<Transaction>,
    was_power_cut: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let store = |name: &str, is_failsafe| Store {
            settings: Settings {
                name: name.into(),
                directory: name.into(),
                is_failsafe,
                keeps_index: seed & 1 != 0,
                segment_bytes: SEGMENT_BYTES as u32,
                minimum_bytes: 0,
                shrinks: seed % 8 < 6,
            },
            model: Model::default(),
            delivered: Vec::new(),
            journal: None,
            unread: Default::default(),
            awaited: Vec::new(),
        };
        let mut world = Self {
            random: Rng::with_seed(seed),
            disk: SimulatedDisk::new(seed),
            stores: [store("failsafe", true), store("non-failsafe", false)],
            tally: Tally::default(),
            seed,
            now: Instant::now(),
            bodies: Vec::new(),
            receipts: BTreeSet::new(),
            tasks: Vec::new(),
            transaction: None,
            was_power_cut: false,
        };
        world.start().unwrap();
        world
    }

    pub fn is_up(&self) -> bool {
        self.stores[0].journal.is_some()
    }

    fn submit(
        &mut self,
        store: usize,
        effect: Effect,
        job: impl FnOnce(usize) -> Job<usize>,
    ) -> usize {
        let Store { model, journal, .. } = &mut self.stores[store];
        model.effects.push(effect);
        journal.as_mut().unwrap().submit(job(model.effects.len() - 1));
        model.effects.len() - 1
    }

    fn message(
        &mut self,
        store: usize,
        lanes: &[usize],
        length: usize,
        keeping: Keeping,
        effect: &mut Effect,
    ) -> NewMessage {
        let (number, store) = (self.bodies.len(), &mut self.stores[store]);
        let mut body = number.to_le_bytes().repeat(length / 8 + 2);
        body.truncate(length.max(8));
        self.bodies.push(body.into());
        lanes
            .iter()
            .for_each(|&lane| store.unread[lane].push_back((number, store.model.effects.len())));
        effect.puts.extend(
            lanes.iter().filter(|_| keeping == Keeping::Persistent).map(|&lane| (lane, number)),
        );
        let holders = lanes.iter().map(|&lane| holder(lane)).collect();
        NewMessage {
            holders,
            topic: topic(lanes[0]),
            bytes: self.bodies[number].clone(),
            keeping,
            receipt: effect.receipt,
        }
    }

    pub fn put(
        &mut self,
        store: usize,
        lanes: &[usize],
        length: usize,
        keeping: Keeping,
        receipt: Option<Receipt>,
    ) {
        self.receipts.extend(receipt.map(key));
        let mut effect = Effect { receipt, ..Effect::default() };
        let message = self.message(store, lanes, length, keeping, &mut effect);
        self.submit(store, effect, |job| Job::Put(message, job));
    }

    pub fn barrier(&mut self, store: usize) {
        let job = self.submit(store, Effect::default(), Job::Barrier);
        self.stores[store].awaited.push((job, Vec::new()));
    }

    /// Acknowledges a delivery, and with it those that follow it in its lane without a gap.
    pub fn ack(&mut self, store: usize, index: usize) {
        let delivered = &mut self.stores[store].delivered;
        let Delivered { lane, number, mut ids, .. } = delivered.remove(index);
        let mut acks = vec![(lane, number)];
        while delivered
            .get(index)
            .is_some_and(|next| next.lane == lane && next.ids.start == ids.end)
        {
            let next = delivered.remove(index);
            acks.push((lane, next.number));
            ids.end = next.ids.end;
        }
        self.submit(store, Effect { acks, ..Effect::default() }, |_| {
            Job::Ack(Ack { holder: holder(lane), ids })
        });
    }

    pub fn count(&mut self, store: usize, index: usize) {
        self.stores[store].delivered[index].deliveries += 1;
        let Delivered { lane, number, ids, deliveries } =
            self.stores[store].delivered[index].clone();
        let effect = Effect { count: Some(((lane, number), deliveries)), ..Effect::default() };
        self.submit(store, effect, |_| Job::Count(Ack { holder: holder(lane), ids }, deliveries));
    }

    pub fn transact(&mut self, store: usize, share: Share, ending: Ending) -> usize {
        let mut effect = Effect {
            acks: share.acks.iter().map(|ack| (ack.lane, ack.number)).collect(),
            ..Effect::default()
        };
        let messages = share
            .messages
            .iter()
            .map(|(lanes, length, keeping)| {
                self.message(store, lanes, *length, *keeping, &mut effect)
            })
            .collect();
        let acks = share
            .acks
            .iter()
            .map(|ack| Ack { holder: holder(ack.lane), ids: ack.ids.clone() })
            .collect();
        match ending {
            Ending::Commit => {}
            Ending::Prepare(receipt) => effect.prepared_for = Some(receipt),
            Ending::Decide(receipt) => effect.receipt = Some(receipt),
        }
        let job = self
            .submit(store, effect, |job| Job::Transact(Changes { messages, acks }, ending, job));
        self.stores[store].awaited.push((job, share.acks));
        job
    }

    pub fn can_transact_over_both(&self) -> bool {
        self.transaction.is_none()
    }

    /// Prepares `first` in `store`, and once that is synced, decides with `second` in the other.
    pub fn transact_over_both(&mut self, store: usize, first: Share, second: Share) {
        let receipt = self.new_receipt(u64::MAX);
        self.receipts.insert(key(receipt));
        let job = self.transact(store, first, Ending::Prepare(receipt));
        self.transaction =
            Some(Transaction { receipt, prepare: (store, job), decide: Err(second) });
    }

    pub fn new_receipt(&self, source: u64) -> Receipt {
        let last = self.receipts.range((source, 0)..=(source, u64::MAX)).next_back();
        Receipt { source, sequence: last.map_or(0, |&(_, sequence)| sequence + 1) }
    }

    /// Reads a lane's next message, if it is ready, and checks that it is the right one.
    pub fn read(&mut self, store: usize, lane: usize) -> bool {
        let Store { journal, unread, delivered, model, settings, .. } = &mut self.stores[store];
        let Next::Message(kept) = journal.as_mut().unwrap().next(&holder(lane)).unwrap() else {
            return false;
        };
        let (number, job) =
            unread[lane].pop_front().expect("a lane gave a message that it does not have");
        assert_eq!(
            (number_of(&kept.bytes), kept.topic.as_deref()),
            (number, topic(lane).as_ref()),
            "lane {lane} is out of order"
        );
        assert!(kept.bytes == self.bodies[number], "message {number} has changed");
        if let Some(ids) = kept.ids {
            delivered.push(Delivered { lane, number, ids, deliveries: kept.deliveries });
            // What a consumer has seen is as safe as what is confirmed.
            model.written = model.written.max(job.wrapping_add(1));
            model.synced = if settings.is_failsafe { model.written } else { model.synced };
        }
        true
    }

    /// Reads and acknowledges all that these lanes have.
    pub fn consume(&mut self, store: usize, lanes: &[usize]) {
        self.settle();
        for &lane in lanes {
            while !self.stores[store].unread[lane].is_empty() {
                // A long message takes a read of the disk for each of its segments.
                let is_read = (0..100)
                    .any(|_| self.read(store, lane) || (self.step() && self.read(store, lane)));
                assert!(is_read, "lane {lane} has stalled");
            }
        }
        while !self.stores[store].delivered.is_empty() {
            self.ack(store, 0);
        }
        self.barrier(store);
        self.settle();
    }

    fn hear(&mut self, index: usize, event: Event<usize>) {
        let store = &mut self.stores[index];
        let (job, is_done) = match event {
            Event::Grew(_) => return,
            Event::Done(job) => (job, true),
            Event::Duplicate(job) => {
                let receipt = store.model.effects[job].receipt.unwrap();
                assert!(
                    store.model.has_receipt_before(receipt, job),
                    "a new message was taken for a resend"
                );
                self.tally.duplicates += 1;
                (job, false)
            }
            Event::Full(job, cause) => {
                let disk = self.disk.state();
                assert!(
                    cause == io::ErrorKind::StorageFull || disk.has_failed(),
                    "refused for {cause}"
                );
                self.tally.refused += 1;
                (job, false)
            }
        };
        let acks = store
            .awaited
            .iter()
            .position(|awaited| awaited.0 == job)
            .map(|awaited| store.awaited.remove(awaited).1);
        let (prepared, decided) = self.transaction.as_ref().map_or(
            (false, false),
            |Transaction { prepare, decide, .. }| {
                (*prepare == (index, job), prepare.0 != index && decide.as_ref().ok() == Some(&job))
            },
        );
        if is_done {
            store.model.written = store.model.written.max(job + 1);
            if store.settings.is_failsafe || prepared || decided {
                store.model.synced = store.model.synced.max(job + 1);
            }
        } else {
            store.undo(job);
            store.delivered.extend(acks.into_iter().flatten());
        }
        match self.transaction.take_if(|_| prepared || decided) {
            Some(Transaction { receipt, prepare, decide: Err(share) }) if is_done => {
                let decide = Ok(self.transact(1 - index, share, Ending::Decide(receipt)));
                self.transaction = Some(Transaction { receipt, prepare, decide });
            }
            Some(Transaction { decide: Err(share), .. }) => {
                self.stores[1 - index].delivered.extend(share.acks)
            }
            Some(Transaction { prepare: (store, job), .. }) => {
                self.stores[store].journal.as_mut().unwrap().resolve(is_done);
                if !is_done {
                    self.stores[store].undo(job);
                }
            }
            None => {}
        }
    }

    /// Lets the journals do all that they can without the disk.
    fn work(&mut self) {
        let mut has_news = true;
        while std::mem::take(&mut has_news) {
            for index in 0..2 {
                self.stores[index].journal.as_mut().unwrap().work(self.now).unwrap();
                while let Some(event) = self.stores[index].journal.as_mut().unwrap().poll_event() {
                    has_news = true;
                    self.hear(index, event);
                }
            }
        }
        for (index, store) in self.stores.iter_mut().enumerate() {
            let journal = store.journal.as_mut().unwrap();
            self.tasks
                .extend(std::iter::from_fn(|| journal.poll_task()).map(|task| (index, task, None)));
        }
    }

    /// Does one task, or tells its journal that it is done. Returns whether there was one.
    pub fn step(&mut self) -> bool {
        if !self.is_up() {
            return false;
        }
        self.work();
        if self.tasks.is_empty() {
            return false;
        }
        let (store, mut task, outcome) =
            self.tasks.swap_remove(self.random.usize(..self.tasks.len()));
        let has_stopped = match outcome {
            None => {
                let outcome = task.perform(&self.disk);
                self.tasks.push((store, task, Some(outcome)));
                self.disk.state().is_dead()
            }
            Some(outcome) => {
                match self.stores[store].journal.as_mut().unwrap().complete(task, outcome, self.now)
                {
                    Err(StoreError::Io { cause, .. })
                        if cause.raw_os_error() == Some(libc::EIO) =>
                    {
                        true
                    }
                    completed => completed.map(|()| false).unwrap(),
                }
            }
        };
        if has_stopped {
            self.crash(Crash::Kill);
        }
        true
    }

    pub fn pass(&mut self, milliseconds: u64) {
        self.now += Duration::from_millis(milliseconds);
    }

    /// Runs until there is nothing to do without a timer.
    pub fn run(&mut self) {
        assert!((0..50_000).any(|_| !self.step()), "the journals never come to rest");
    }

    /// Runs through the timers too. By then every job must have been answered, and be synced.
    pub fn settle(&mut self) {
        for milliseconds in [0, 260, 11, 11, 11] {
            self.pass(milliseconds);
            self.run();
        }
        if self.is_up() && !self.disk.state().has_failed() {
            assert!(self.stores.iter().all(|store| store.awaited.is_empty()), "a job has stalled");
            self.stores.iter_mut().for_each(|store| store.model.synced = store.model.written);
        }
    }
}

impl Store {
    /// Takes back a job that was refused.
    fn undo(&mut self, job: usize) {
        self.model.effects[job] = Effect::default();
        self.unread.iter_mut().for_each(|unread| unread.retain(|&(_, other)| other != job));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("seed {}, after {} calls of the disk", self.seed, self.disk.state().steps);
        }
    }
}

fn topic(lane: usize) -> Option<Destination> {
    (lane >= 2).then(|| Destination::topic("news").unwrap())
}

fn number_of(body: &[u8]) -> usize {
    usize::from_le_bytes(*body.first_chunk().unwrap())
}
