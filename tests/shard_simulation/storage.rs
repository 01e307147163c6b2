//! The storage station, over real files whose tasks end late and in any order. Crashes are the
//! store simulation's business, so syncs here take their time and do nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ringcast::broker::{Batch, Memory, ShardId, Station as _, Storage};
use ringcast::config::Config;
use ringcast::store::{Files, Op, Task};

use crate::network::{Micros, NEVER, Ring};
use crate::world::Context;

const FULL_RING_RETRY: Micros = 1000;

pub struct Station {
    storage: Storage,
    epoch: Instant,
    /// Each with the time at which it ends.
    tasks: Vec<(Micros, usize, Task)>,
    deadline: Micros,
}

impl Station {
    pub fn new(config: Arc<Config>, memory: &Memory, shards: usize, epoch: Instant) -> Self {
        let stores = Storage::find_stores(&Files, &config).unwrap();
        let storage =
            Storage::open(&Files, stores, config, memory, shards, epoch, |_, _, _| {}).unwrap();
        Self { storage, epoch, tasks: Vec::new(), deadline: NEVER }
    }

    /// The station's rings are the last, both as a receiver and as a sender.
    pub fn wakes_at(&self, rings: &[Vec<Ring>]) -> Micros {
        let mail = rings[rings.len() - 1].iter().map(Ring::readable_at);
        mail.chain(self.tasks.iter().map(|&(ends_at, ..)| ends_at)).fold(self.deadline, Micros::min)
    }

    pub fn turn(&mut self, rings: &mut [Vec<Ring>], context: &mut Context) {
        let (own, now) = (rings.len() - 1, self.epoch + Duration::from_micros(context.now));
        for (from, ring) in ShardId::all(own).zip(&mut rings[own]) {
            while let Some(mut batch) = ring.receive(context.now) {
                self.storage.receive_mail(from, &mut batch);
            }
        }
        for (_, store, mut task) in
            self.tasks.extract_if(.., |&mut (ends_at, ..)| ends_at <= context.now)
        {
            let outcome = if task.op == Op::Sync { Ok(()) } else { task.perform(&Files) };
            self.storage.complete(store, task, outcome, now).unwrap();
            context.progress += 1;
        }
        self.storage.end_turn(now).unwrap();
        while let Some((store, task)) = self.storage.poll_task() {
            self.tasks.push((context.stall() + context.random.u64(..200), store, task));
        }
        let deadline =
            self.storage.deadline().map(|deadline| deadline.saturating_duration_since(self.epoch));
        self.deadline =
            deadline.map_or(NEVER, |deadline| deadline.as_nanos().div_ceil(1000) as Micros);
        for to in ShardId::all(own) {
            let ring = &mut rings[to.index()][own];
            if self.storage.has_mail(to) && ring.has_room() {
                let mut batch = Batch::default();
                self.storage.take_mail(to, &mut batch);
                ring.send(batch, context.stall());
            } else if self.storage.has_mail(to) {
                self.deadline = self.deadline.min(context.now + FULL_RING_RETRY);
            }
        }
    }
}
