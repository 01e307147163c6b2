//! What every station of a shard works with, and the way from an owner to any consumer's outlet.

pub mod discard;
pub mod monitor;

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use self::discard::Discard;
use self::monitor::{Monitor, Step};
use super::buffers::memory::{Account, Memory, free_elsewhere};
use super::mail::postbox::Postbox;
use super::mail::routes::{News, Want};
use super::mail::storage::ToStorage;
use super::mail::{BacklogChange, Mail, ToEdge, ToOutlet, ToOwner};
use super::metrics::counters::Counters;
use super::metrics::meter::Meter;
use super::model::content::Content;
use super::model::denial::Denial;
use super::model::ids::{Caller, ConsumerId, ShardId, Subscriber, TopicId};
use super::model::load::{Load, Shift};
use super::model::profile::Profile;
use super::model::undelivered;
use super::outlet::{Outlets, Report};
use crate::config::{Config, Policy};
use crate::destination::{Destination, DestinationKind};
use crate::wire::Statistic;
use crate::wire::record::MAX_MESSAGE_BYTES;

/// Past this many, the profiles that are kept at hand are looked up afresh.
const PROFILES_KEPT: usize = 1 << 17;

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
    profiles: HashMap<Destination, Arc<Profile>>,
    /// The latest, while the next could still join it.
    backlog_change: Option<BacklogChange>,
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
            profiles: HashMap::default(),
            backlog_change: None,
            reports: Vec::new(),
            config,
        }
    }

    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.memory.set_limit(config.max_msg_memory);
        self.outlets.reconfigure(&config, self.shard_count);
        self.undelivered = undelivered_policy(&config);
        self.config = config;
        if !self.profiles.is_empty() {
            free_elsewhere(std::mem::take(&mut self.profiles));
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
                Report::Relieved { consumer: key, profile, length } => {
                    let subscriber = Subscriber::Live(ConsumerId { home: self.shard, key });
                    self.count_backlog(&profile, subscriber, Shift::Down, length);
                }
                Report::Fate { profile, handling, message, reason } => {
                    let content = message.as_ref().map(|message| message.content());
                    match reason {
                        Some(reason) => {
                            _ = self.discard(
                                Discard { profile: &profile, handling, content, stored: None },
                                reason,
                            )
                        }
                        None => self.observe(Step::Sent, &profile, handling, content),
                    }
                }
            }
        }
        self.reports = reports;
        self.post_backlog_change();
    }

    /// The profile for a new destination of this shard, which has `dynamic` others of its kind.
    pub fn create(
        &mut self,
        destination: Destination,
        dynamic: usize,
    ) -> Result<Arc<Profile>, Denial> {
        let profile = Profile::new(destination, &self.config, self.shard_count).at(self.shard);
        if !profile.is_static && dynamic >= self.config.max_destinations_per_core {
            return Err(Denial::TooManyDestinations);
        }
        let is_queue = profile.destination.kind() == DestinationKind::Queue;
        self.announce_about(
            if is_queue { "queue.create" } else { "topic.create" },
            &profile.destination,
        );
        Ok(profile.into())
    }

    /// The profile for a topic that may be another shard's.
    pub fn profile(&mut self, topic: &Destination) -> Arc<Profile> {
        if let Some(profile) = self.profiles.get(topic) {
            return profile.clone();
        } else if self.profiles.len() == PROFILES_KEPT {
            self.profiles.clear();
        }
        let profile = Arc::new(Profile::new(topic.clone(), &self.config, self.shard_count));
        self.profiles.insert(topic.clone(), profile.clone());
        profile
    }

    /// Tells a topic's owner, if it must know, that a subscriber's backlog has changed by a message.
    pub fn count_backlog(
        &mut self,
        topic: &Arc<Profile>,
        subscriber: Subscriber,
        shift: Shift,
        length: usize,
    ) {
        let load = Load::of(length);
        match &mut self.backlog_change {
            _ if !topic.counts_backlogs() => {}
            Some(last)
                if Arc::ptr_eq(&last.topic, topic)
                    && (last.subscriber, last.shift) == (subscriber, shift) =>
            {
                last.load = last.load.plus(load)
            }
            _ => {
                self.post_backlog_change();
                self.backlog_change =
                    Some(BacklogChange { topic: topic.clone(), subscriber, shift, load });
            }
        }
    }

    fn post_backlog_change(&mut self) {
        if let Some(backlog_change) = self.backlog_change.take() {
            self.postbox.post(backlog_change.topic.owner, ToOwner::BacklogChanged(backlog_change));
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

    /// `multicast` is how many messages this shard has put on its channels.
    pub fn statistics(&self, multicast: u64) -> Vec<Statistic> {
        let mut rows = Vec::new();
        self.counters.statistics(&mut rows);
        self.outlets.statistics(&mut rows);
        let messages =
            self.counters.messages_received + self.counters.messages_delivered + multicast;
        self.meter.statistics(self.shard.index(), messages, &mut rows);
        if self.shard.index() == 0 {
            rows.push(Statistic::new("cores", &[], self.shard_count as u64));
            rows.push(Statistic::new("message_memory_bytes", &[], self.memory.used_bytes()));
        }
        rows
    }
}

fn undelivered_policy(config: &Config) -> Arc<Policy> {
    config.catalog.policy(&undelivered::queue())
}
