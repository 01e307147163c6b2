//! What every station of a shard works with, and the way from an owner to any consumer's outlet.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::Denial;
use super::counters::Counters;
use super::discard::Doomed;
use super::ids::{ConsumerId, ShardId, TopicId};
use super::mail::{Content, Mail, Shift, Subscriber, ToEdge, ToOutlet, ToOwner, Weighing};
use super::memory::{Account, Memory, free_elsewhere};
use super::meter::Meter;
use super::monitor::{Monitor, Step};
use super::outlet::{Outlets, Report};
use super::postbox::Postbox;
use super::routes::{News, Want};
use super::storage::mail::{Caller, ToStorage};
use super::subject::{Load, Subject};
use crate::config::{Config, Policy};
use crate::destination::{Destination, DestinationKind, UNDELIVERED};
use crate::wire::Statistic;
use crate::wire::record::MAX_MESSAGE_BYTES;

/// Past this many, the subjects that are kept at hand are looked up afresh.
const SUBJECTS_KEPT: usize = 1 << 17;

#[derive(Debug)]
pub struct Context {
    pub shard: ShardId,
    pub shard_count: usize,
    pub now: Instant,
    /// The same moment by the wall clock, in milliseconds since 1970.
    pub now_ms: u64,
    pub config: Arc<Config>,
    pub memory: Memory,
    pub account: Account,
    /// Frames and commits whose answer the storage station owes.
    pub awaiting_storage: usize,
    pub counters: Counters,
    pub meter: Meter,
    pub postbox: Postbox,
    pub outlets: Outlets,
    pub monitor: Monitor,
    /// For the routing thread.
    pub news: Vec<News>,
    /// The policy of `$sys.undelivered`.
    pub undelivered: Arc<Policy>,
    /// How many polls the queues have sent to the storage station.
    pub polls: u64,
    subjects: HashMap<Destination, Arc<Subject>>,
    /// The latest, while the next could still join it.
    weighing: Option<Weighing>,
    reports: Vec<Report>,
}

impl Context {
    pub fn new(
        shard: ShardId,
        shard_count: usize,
        config: Arc<Config>,
        memory: &Memory,
        now: Instant,
    ) -> Self {
        Self {
            shard,
            shard_count,
            now,
            now_ms: 0,
            memory: memory.clone(),
            account: Account::new(memory),
            awaiting_storage: 0,
            counters: Counters::default(),
            meter: Meter::default(),
            postbox: Postbox::new(shard_count),
            outlets: Outlets::new(&config, shard_count),
            monitor: Monitor::default(),
            news: Vec::new(),
            undelivered: undelivered_policy(&config),
            polls: 0,
            subjects: HashMap::default(),
            weighing: None,
            reports: Vec::new(),
            config,
        }
    }

    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.memory.set_limit(config.max_msg_memory);
        self.outlets.reconfigure(&config, self.shard_count);
        self.undelivered = undelivered_policy(&config);
        self.config = config;
        if !self.subjects.is_empty() {
            free_elsewhere(std::mem::take(&mut self.subjects));
        }
    }

    pub fn start_turn(&mut self, now: Instant, now_ms: u64) {
        (self.now, self.now_ms) = (now, now_ms);
        self.outlets.set_conditions(now_ms, self.monitor.watches_messages());
    }

    /// Acts on what the outlets have reported.
    pub fn end_turn(&mut self) {
        let mut reports = std::mem::take(&mut self.reports);
        self.outlets.take_reports(&mut reports);
        for report in reports.drain(..) {
            match report {
                Report::Relieved { consumer: key, subject, length } => {
                    let subscriber = Subscriber::Live(ConsumerId { home: self.shard, key });
                    self.weigh(&subject, subscriber, Shift::Down, length);
                }
                Report::Fate { subject, wishes, message, reason } => {
                    let content = message.as_ref().map(|message| message.content());
                    match reason {
                        Some(reason) => {
                            _ = self.discard(
                                Doomed { subject: &subject, wishes, content, stored: None },
                                reason,
                            )
                        }
                        None => self.observe(Step::Sent, &subject, wishes, content),
                    }
                }
            }
        }
        self.reports = reports;
        self.post_weighing();
    }

    /// The subject for a new destination of this shard, which has `dynamic` others of its kind.
    pub fn create(
        &mut self,
        destination: Destination,
        dynamic: usize,
    ) -> Result<Arc<Subject>, Denial> {
        let subject = Subject::new(destination, &self.config, self.shard_count).at(self.shard);
        if !subject.is_static && dynamic >= self.config.max_destinations_per_core {
            return Err(Denial::TooManyDestinations);
        }
        let is_queue = subject.destination.kind() == DestinationKind::Queue;
        self.announce_about(
            if is_queue { "queue.create" } else { "topic.create" },
            &subject.destination,
        );
        Ok(subject.into())
    }

    /// The subject for a topic that may be another shard's.
    pub fn subject(&mut self, topic: &Destination) -> Arc<Subject> {
        if let Some(subject) = self.subjects.get(topic) {
            return subject.clone();
        } else if self.subjects.len() == SUBJECTS_KEPT {
            self.subjects.clear();
        }
        let subject = Arc::new(Subject::new(topic.clone(), &self.config, self.shard_count));
        self.subjects.insert(topic.clone(), subject.clone());
        subject
    }

    /// Tells a topic's owner, if it must know, that a subscriber's backlog has changed by a message.
    pub fn weigh(
        &mut self,
        topic: &Arc<Subject>,
        subscriber: Subscriber,
        shift: Shift,
        length: usize,
    ) {
        let load = Load::of(length);
        match &mut self.weighing {
            _ if !topic.is_weighed() => {}
            Some(last)
                if Arc::ptr_eq(&last.topic, topic)
                    && (last.subscriber, last.shift) == (subscriber, shift) =>
            {
                last.load = last.load.plus(load)
            }
            _ => {
                self.post_weighing();
                self.weighing = Some(Weighing { topic: topic.clone(), subscriber, shift, load });
            }
        }
    }

    fn post_weighing(&mut self) {
        if let Some(weighing) = self.weighing.take() {
            self.postbox.post(weighing.topic.owner, ToOwner::Weigh(weighing));
        }
    }

    /// Sends one copy of a topic's message to the shard `home`, for all its subscribers there.
    #[inline(always)]
    pub fn forward(&mut self, home: ShardId, topic: TopicId, content: Content<'_>) {
        match content {
            Content::Short(bytes) if home == self.shard => {
                self.outlets.fan_out(home, topic, bytes, &mut self.counters)
            }
            Content::Short(bytes) => self.postbox.forward(home, topic, bytes),
            Content::Long(_) => self.tell_outlet(home, ToOutlet::FanOut(topic), Some(content)),
        }
    }

    #[inline]
    pub fn tell_outlet(&mut self, home: ShardId, mail: ToOutlet, parcel: Option<Content<'_>>) {
        if home == self.shard {
            self.handle_outlet(home, mail, parcel);
        } else {
            self.postbox.post_with(home, mail, parcel);
        }
    }

    #[inline]
    pub fn handle_outlet(&mut self, from: ShardId, mail: ToOutlet, parcel: Option<Content<'_>>) {
        self.outlets.handle(from, mail, parcel, &mut self.counters);
    }

    /// Tells the routing thread that a subscription has come or gone.
    pub fn report_want(&mut self, want: &Want, is_new: bool) {
        if self.config.routing {
            self.news.push(News::Want(want.clone(), is_new));
        }
    }

    /// The same, for one that every shard knows.
    pub fn report_common_want(&mut self, want: &Want, is_new: bool) {
        if self.shard.index() == 0 {
            self.report_want(want, is_new);
        }
    }

    pub fn tell_storage(&mut self, mail: ToStorage, parcel: Option<Content<'_>>) {
        self.postbox.post_with(ShardId::STORAGE, Mail::Storage(mail), parcel);
    }

    pub fn answer(&mut self, Caller { edge, asker }: Caller, result: Result<(), Denial>) {
        self.postbox.post(edge, ToEdge::Answer { asker, result });
    }

    /// How far past `max_msg_memory` messages in transit may go. With swapping on, queues may have
    /// filled it, and a long message or a transaction must still get through to the disk.
    pub fn headroom(&self) -> u64 {
        if self.config.msg_swapping { MAX_MESSAGE_BYTES as u64 } else { 0 }
    }

    pub fn statistics(&self) -> Vec<Statistic> {
        let mut rows = Vec::new();
        self.counters.statistics(&mut rows);
        self.outlets.statistics(&mut rows);
        let messages = self.counters.messages_received + self.counters.messages_delivered;
        self.meter.statistics(self.shard.index(), messages, &mut rows);
        if self.shard.index() == 0 {
            rows.push(Statistic::new("cores", &[], self.shard_count as u64));
            rows.push(Statistic::new("message_memory_bytes", &[], self.memory.used_bytes()));
        }
        rows
    }
}

fn undelivered_policy(config: &Config) -> Arc<Policy> {
    config.catalog.policy(&Destination::queue(UNDELIVERED).expect("the name is valid"))
}
