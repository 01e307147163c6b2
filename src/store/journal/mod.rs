//! One store as an append-only journal: does its jobs in order, and answers for each once the
//! disk has.

mod compaction;
mod lanes;
mod outage;
mod reading;
mod writing;

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use self::compaction::Compaction;
pub(super) use self::lanes::Lanes;
use self::reading::Cache;
use self::writing::Group;
use super::disk::{Purpose, Task};
use super::format::{Head, Position};
use super::log::{Claim, Log};
use super::receipts::Receipts;
use super::{Event, Holder, Job, Receipt, Settings, StoreError};

/// More than any record without a body or a name.
const SMALL_RECORD_BYTES: usize = 64;
const BUSY_JOBS: usize = 256;

#[derive(Debug)]
pub struct Journal<T> {
    log: Log,
    lanes: Lanes,
    receipts: Receipts,
    next_id: u64,
    /// Messages with lower ids were there when the store was opened.
    first_new_id: u64,
    now: Instant,
    jobs: VecDeque<Job<T>>,
    /// The group of records that is being written, or is prepared. No other job runs meanwhile.
    group: Option<Group<T>>,
    /// How the group that a crash left open must end, until that is appended.
    recovered_ending: Option<Head<'static>>,
    /// Messages from this id on are in a group, and unseen until the journal is safe this far.
    gates: VecDeque<(Position, u64)>,
    /// Who waits for the journal to be safe, or synced, this far.
    awaiting_safe: VecDeque<(Position, T)>,
    awaiting_sync: VecDeque<(Position, T)>,
    events: VecDeque<Event<T>>,
    cache: Cache,
    compaction: Compaction,
    /// While an ack waits for room: the segment that was the last when it began to.
    sweep_end: Option<u32>,
    /// An administrator wants the segments before this one compacted.
    compacts_before: u32,
    is_closing: bool,
    /// For encoding a head, and the shares in it.
    head: Vec<u8>,
    shares: Vec<u8>,
}

/// What recovery has found.
#[derive(Debug)]
pub(super) struct Contents {
    pub log: Log,
    pub lanes: Lanes,
    pub receipts: Receipts,
    pub next_id: u64,
    pub ending: Option<Head<'static>>,
}

impl<T> Journal<T> {
    pub(super) fn new(contents: Contents, now: Instant) -> Self {
        let Contents { log, lanes, receipts, next_id, ending } = contents;
        Self {
            log,
            lanes,
            receipts,
            next_id,
            first_new_id: next_id,
            now,
            jobs: VecDeque::new(),
            group: None,
            recovered_ending: ending,
            gates: VecDeque::new(),
            awaiting_safe: VecDeque::new(),
            awaiting_sync: VecDeque::new(),
            events: VecDeque::new(),
            cache: Cache::default(),
            compaction: Compaction::Idle,
            sweep_end: None,
            compacts_before: 0,
            is_closing: false,
            head: Vec::new(),
            shares: Vec::new(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.log.settings
    }

    pub fn submit(&mut self, job: Job<T>) {
        self.jobs.push_back(job);
    }

    /// Does the jobs that can be done now.
    pub fn work(&mut self, now: Instant) -> Result<(), StoreError> {
        self.now = now;
        if let Some(ending) = self.recovered_ending.clone() {
            if !self.log.reserve(SMALL_RECORD_BYTES, Claim::Compaction) {
                return Ok(());
            }
            self.append(&ending, &[]);
            self.recovered_ending = None;
        }
        loop {
            self.continue_group();
            if self.group.is_some() {
                break;
            }
            self.compact()?;
            let before = self.sweep_end;
            if !self.start_jobs() && self.sweep_end == before {
                break;
            }
        }
        self.answer();
        Ok(())
    }

    /// Does jobs until one must wait, or opens a group. Returns whether it was the second.
    fn start_jobs(&mut self) -> bool {
        while !self.log.is_backed_up()
            && let Some(job) = self.jobs.pop_front()
        {
            if let Err(job) = self.start(job) {
                self.jobs.push_front(job);
                break;
            } else if self.group.is_some() {
                return true;
            }
        }
        false
    }

    /// Hands the job back if it must wait for room.
    fn start(&mut self, job: Job<T>) -> Result<(), Job<T>> {
        match job {
            Job::Ack(_) | Job::Count(..) if !self.reserve(SMALL_RECORD_BYTES, Claim::Ack) => {
                return Err(job);
            }
            Job::Ack(ack) => {
                if let Some(lane) = self.lanes.number(&ack.holder) {
                    self.append(&Head::Ack { grouped: false, lane, ids: ack.ids.clone() }, &[]);
                    self.lanes.remove(lane, &ack.ids, &mut self.log);
                }
            }
            Job::Forget(ack) => {
                if let Some(lane) = self.lanes.number(&ack.holder) {
                    self.lanes.remove(lane, &ack.ids, &mut self.log);
                }
            }
            Job::Count(ack, deliveries) => {
                if let Some(lane) = self.lanes.number(&ack.holder) {
                    self.lanes
                        .get(lane)
                        .into_iter()
                        .for_each(|lane| lane.set_deliveries(&ack.ids, deliveries));
                    self.append(&Head::Count { lane, ids: ack.ids, deliveries }, &[]);
                }
            }
            Job::Put(message, token) => return self.start_put(message, token),
            Job::Transact(changes, ending, token) => {
                return self.start_transaction(changes, ending, token);
            }
            Job::Barrier(token) => self.await_safety(token),
            Job::Mark(token) => self.events.push_back(Event::Done(token)),
            Job::DropLane(holder) => {
                if let Some(lane) = self.lanes.number(&holder) {
                    self.lanes.remove(lane, &(0..u64::MAX), &mut self.log);
                    self.lanes.forget(lane);
                }
            }
        }
        Ok(())
    }

    fn reserve(&mut self, bytes: usize, claim: Claim) -> bool {
        let has_room = self.log.reserve(bytes, claim);
        let is_starved = claim == Claim::Ack && !has_room;
        self.sweep_end = is_starved.then(|| self.sweep_end.unwrap_or(self.log.end().segment));
        has_room
    }

    fn append(&mut self, head: &Head<'_>, body: &[u8]) -> (Position, u32) {
        self.head.clear();
        head.encode(&mut self.head);
        let record = super::format::Record { head: &self.head, body };
        (self.log.append(record), record.length() as u32)
    }

    fn await_safety(&mut self, token: T) {
        let end = self.hurry();
        self.awaiting_safe.push_back((end, token));
    }

    /// Has all that is appended made safe as soon as may be, and returns its end.
    fn hurry(&mut self) -> Position {
        if self.log.settings.is_failsafe { self.log.want_sync() } else { self.log.end() }
    }

    fn answer(&mut self) {
        let (safe, synced) = (self.log.safe(), self.log.synced());
        while self.gates.front().is_some_and(|&(end, _)| end <= safe) {
            self.gates.pop_front();
        }
        for (waiting, reached) in
            [(&mut self.awaiting_safe, safe), (&mut self.awaiting_sync, synced)]
        {
            let answered = waiting.partition_point(|&(end, _)| end <= reached);
            self.events.extend(waiting.drain(..answered).map(|(_, token)| Event::Done(token)));
        }
    }

    pub fn poll_event(&mut self) -> Option<Event<T>> {
        self.events.pop_front()
    }

    /// The next I/O to start. Tasks may be done at the same time, and end in any order.
    pub fn poll_task(&mut self) -> Option<Task> {
        if self.is_closing && self.jobs.is_empty() {
            self.log.flush();
            self.log.want_sync();
        }
        let is_done = self.is_closing && self.jobs.is_empty() && self.group.is_none();
        self.log
            .poll_task(is_done, self.now)
            .or_else(|| self.cache.poll_task())
            .or_else(|| self.compaction.poll_task())
    }

    /// Takes a task's outcome. After an error the journal must not be used again.
    pub fn complete(
        &mut self,
        task: Task,
        outcome: io::Result<()>,
        now: Instant,
    ) -> Result<(), StoreError> {
        // A segment that was compacted while it was being read may be gone, and is not missed.
        let is_stale = matches!(task.purpose, Purpose::Feed { start, .. } if self.log.segment(start.segment).is_none());
        if !is_stale {
            self.log
                .complete(&task, outcome, now)
                .map_err(StoreError::io(task.op.verb(), &*task.path))?;
        }
        match task.purpose {
            Purpose::Append(start) => self.cache.keep_written(start, task.buffer),
            Purpose::Feed { lane, start } => self.finish_reading(lane, start, task, is_stale)?,
            Purpose::Compact => self.compaction = Compaction::Loaded(task.buffer),
            Purpose::Sync | Purpose::Spare(_) | Purpose::Retire(_) | Purpose::Housekeeping => {}
        }
        Ok(())
    }

    /// When [`work`](Self::work) and [`poll_task`](Self::poll_task) are next needed regardless.
    pub fn deadline(&self) -> Option<Instant> {
        self.log.deadline()
    }

    /// From here on the journal syncs what it has, and starts no work of its own.
    pub fn close(&mut self) {
        self.is_closing = true;
    }

    /// Whether every job is done and synced.
    pub fn is_flushed(&self) -> bool {
        self.jobs.is_empty() && self.group.is_none() && self.log.is_flushed()
    }

    /// Whether so many jobs wait that whoever can should hold more back.
    pub fn is_busy(&self) -> bool {
        self.jobs.len() >= BUSY_JOBS || self.log.is_backed_up()
    }

    /// Whether a message with this receipt has been stored.
    pub fn has_receipt(&self, receipt: Receipt) -> bool {
        self.receipts.contains(receipt)
    }

    /// Whether anything has ever been stored.
    pub fn has_files(&self) -> bool {
        self.log.end().segment > 0
    }

    /// Each holder that has a lane, with its unread messages and their bytes.
    pub fn lanes(&self) -> impl Iterator<Item = (&Holder, u64, u64)> {
        self.lanes.iter().map(|lane| (&lane.holder, lane.unread().messages, lane.unread().bytes))
    }

    /// The holder's unread messages, and their bytes.
    pub fn unread(&mut self, holder: &Holder) -> (u64, u64) {
        let lane = self.lanes.number(holder).and_then(|number| self.lanes.get(number));
        lane.map_or((0, 0), |lane| (lane.unread().messages, lane.unread().bytes))
    }

    /// The bytes of the messages on disk that are still needed.
    pub fn live_bytes(&self) -> u64 {
        self.lanes.live_bytes().0
    }

    pub fn gauges(&self) -> [(&'static str, u64); 5] {
        [
            ("store_live_bytes", self.live_bytes()),
            ("store_file_bytes", self.log.file_bytes()),
            ("store_read_bytes", self.cache.read_bytes),
            ("store_syncs", self.log.syncs),
            ("store_full", self.log.spares.shortage().is_some().into()),
        ]
    }
}
