//! The sending end of a stream: messages and NAKs in, runs of datagrams out. No I/O and no clock.

mod bucket;
mod history;
mod members;
mod pacing;
mod repair;
mod replay;
mod topics;

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddrV4;
use std::ops::Range;
use std::time::{Duration, Instant};

use self::history::History;
pub(super) use self::history::MAX_RUN_DATAGRAMS;
use self::members::Member;
use self::pacing::{HeartbeatTimer, RateLimit};
use self::repair::{GATHER_TIME, Repairs};
pub use self::replay::Replayed;
pub use self::topics::TopicHandle;
use self::topics::Topics;
use super::StreamPosition;
use super::counters::counters;
use super::datagram::{self, Datagram, HEADER_BYTES, PAYLOAD_BYTES, Ranges, Rejected};
use crate::destination::Destination;
use crate::wire::record::{MAX_MESSAGE_BYTES, MAX_WHOLE_BYTES, Part, Record};

/// How long a stopping sender must hear no NAK: 20 heartbeats, and 8 of a receiver's retries.
const SETTLE_TIME: Duration = Duration::from_millis(400);
/// A receiver that finds this many answers waiting gets its own when it asks again.
const MAX_GONE_ANSWERS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SenderSettings {
    /// The stream's bytes in a full datagram, after its header. Held within [`PAYLOAD_BYTES`].
    pub payload_bytes: usize,
    /// Bytes a second of new datagrams, with their headers. Repairs have caps of their own.
    pub max_rate: Option<u64>,
    /// How long a datagram is kept for repair after it was sent…
    pub history_time: Duration,
    /// …unless the sent ones take more than this.
    pub history_bytes: usize,
}

impl SenderSettings {
    fn datagram_bytes(&self) -> usize {
        HEADER_BYTES + self.payload_bytes.clamp(*PAYLOAD_BYTES.start(), *PAYLOAD_BYTES.end())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    Group,
    Receiver(SocketAddrV4),
}

/// Datagrams for one send: each is `segment_bytes` long, except that the last may be shorter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transmit<'a> {
    pub to: Recipient,
    pub bytes: &'a [u8],
    pub segment_bytes: usize,
}

#[derive(Debug, Clone)]
enum Work {
    Data(Range<u64>),
    Repair(Recipient, Range<u64>),
    Heartbeat,
    Gone(SocketAddrV4),
}

counters! {
    struct Counters {
        datagrams_sent,
        heartbeats_sent,
        names_announced,
        naks_received,
        /// Datagrams resent to the group, and to one receiver.
        multicast_repairs,
        unicast_repairs,
        repair_bytes,
        /// Datagrams asked for beyond a receiver's cap.
        repairs_refused,
        gone_answers,
        /// NAKs with no live receiver's token, and with another host's.
        naks_unknown_token,
        naks_wrong_address,
        foreign_datagrams,
        damaged_datagrams,
    }
}

#[derive(Debug)]
pub struct Sender {
    history: History,
    topics: Topics,
    members: BTreeMap<u64, Member>,
    repairs: Repairs,
    gone_answers: VecDeque<SocketAddrV4>,
    rate_limit: Option<RateLimit>,
    heartbeat: HeartbeatTimer,
    /// What `poll_transmit` offered and the socket has not taken. Nothing is evicted meanwhile.
    offered: Option<Work>,
    /// The bytes of an offered heartbeat or "gone".
    control: Vec<u8>,
    /// Repairs and new data take turns when both wait, so that neither starves the other.
    is_datas_turn: bool,
    /// The last data, repair, NAK or start of shutdown. Being past, it also stands for "at once".
    last_activity: Instant,
    settings: SenderSettings,
    stream_id: u64,
    counters: Counters,
}

impl Sender {
    pub fn new(settings: SenderSettings, stream_id: u64, now: Instant) -> Self {
        let limit = |rate| RateLimit::new(rate, settings.datagram_bytes(), now);
        Self {
            history: History::new(&settings, stream_id),
            topics: Topics::new(now),
            members: BTreeMap::new(),
            repairs: Repairs::default(),
            gone_answers: VecDeque::new(),
            rate_limit: settings.max_rate.map(limit),
            heartbeat: HeartbeatTimer::stopped(),
            offered: None,
            control: Vec::new(),
            is_datas_turn: false,
            last_activity: now,
            settings,
            stream_id,
            counters: Counters::default(),
        }
    }

    pub fn stream_id(&self) -> u64 {
        self.stream_id
    }

    pub fn open_topic(&mut self, destination: Destination) -> TopicHandle {
        self.topics.open(destination)
    }

    pub fn close_topic(&mut self, topic: TopicHandle) {
        if topic.was_announced() && !self.members.is_empty() {
            self.history.append_note(Record::Forget { alias: topic.alias });
            self.topics.remove_after(topic.alias, self.history.end());
        } else {
            self.topics.remove(topic.alias);
        }
    }

    /// Appends a message of 1 to [`MAX_MESSAGE_BYTES`] bytes. While there is no receiver, it is
    /// numbered but not kept.
    #[inline]
    pub fn publish(&mut self, topic: &mut TopicHandle, message: &[u8]) {
        debug_assert!((1..=MAX_MESSAGE_BYTES).contains(&message.len()));
        // No topic is announced in an epoch without receivers, so one test covers both.
        if topic.announced_epoch != self.topics.epoch() {
            if self.members.is_empty() {
                return self.history.skip_message();
            }
            self.announce(topic);
        }
        self.history.append_message(topic.alias, message);
    }

    /// Appends one record of a message: all of it, or if it is long, the part at `offset`. Returns
    /// where that ends. Nothing else may be published until the message is complete. `topic` is a
    /// copy of a handle that has been through [`Self::name`].
    pub fn publish_from(&mut self, mut topic: TopicHandle, message: &[u8], offset: usize) -> usize {
        if message.len() <= MAX_WHOLE_BYTES || self.members.is_empty() {
            self.publish(&mut topic, message);
            return message.len();
        } else if offset == 0 {
            self.name(&mut topic);
        }
        let part = Part::of(topic.alias, message, offset);
        self.history.append_part(part);
        part.end()
    }

    /// Announces the topic's name, if receivers may lack it.
    pub fn name(&mut self, topic: &mut TopicHandle) {
        if topic.announced_epoch != self.topics.epoch() && !self.members.is_empty() {
            self.announce(topic);
        }
    }

    #[cold]
    fn announce(&mut self, topic: &mut TopicHandle) {
        topic.announced_epoch = self.topics.epoch();
        if let Some(destination) = self.topics.destination(topic.alias) {
            let (kind, name) = (destination.kind(), destination.name());
            self.history.append_note(Record::Name { alias: topic.alias, kind, name });
            self.counters.names_announced += 1;
        }
    }

    /// Admits a receiver, or counts one more join with its token. It starts at the next message.
    pub fn join(&mut self, token: u64, label: &str, now: Instant) -> StreamPosition {
        self.history.seal();
        self.topics.start_epoch();
        self.heartbeat.hasten(now);
        let new = || Member::new(label, &self.settings, &self.history, now);
        self.members.entry(token).or_insert_with(new).joins += 1;
        StreamPosition { datagram: self.history.end(), sequence: self.history.next_sequence() }
    }

    /// Undoes one join. The history goes with the last receiver, so one that is moving to TCP
    /// leaves only when [`Self::replay`] has finished.
    pub fn leave(&mut self, token: u64) {
        let Some(member) = self.members.get_mut(&token) else { return };
        member.joins -= 1;
        if member.joins == 0 {
            self.members.remove(&token);
        }
        if self.members.is_empty() {
            self.clear_history();
            self.heartbeat.stop();
        }
    }

    /// Gives up all that has been published. What receivers lack of it is a gap to them.
    pub fn forget(&mut self, now: Instant) {
        self.clear_history();
        self.heartbeat.hasten(now);
    }

    fn clear_history(&mut self) {
        self.history.clear();
        self.topics.history_begins_at(self.history.oldest());
        self.topics.start_epoch();
        (self.repairs, self.gone_answers, self.offered) = Default::default();
    }

    /// The next of the closed topics whose messages the history may hold. `cursor` starts at 0.
    pub fn next_closed_topic(&self, cursor: &mut u64) -> Option<&Destination> {
        self.topics.next_closed(cursor)
    }

    /// Has every name announced again, from the next [`Self::poll_transmit`] or within 50 ms.
    pub fn announce_names(&mut self) {
        self.topics.want_epoch();
    }

    /// The number that the next message will get.
    #[inline]
    pub fn next_sequence(&self) -> u64 {
        self.history.next_sequence()
    }

    /// What has been published and not yet sent.
    #[inline]
    pub fn backlog_bytes(&self) -> usize {
        self.history.backlog_bytes()
    }

    /// Takes a datagram that arrived on the sending socket.
    pub fn handle_datagram(&mut self, from: SocketAddrV4, datagram: &[u8], now: Instant) {
        match Datagram::read(datagram, self.stream_id) {
            Ok(Datagram::Nak { token, ranges }) => self.handle_nak(from, token, ranges, now),
            Ok(_) | Err(Rejected::Foreign) => self.counters.foreign_datagrams += 1,
            Err(Rejected::Damaged) => self.counters.damaged_datagrams += 1,
        }
    }

    fn handle_nak(&mut self, from: SocketAddrV4, token: u64, ranges: Ranges<'_>, now: Instant) {
        let due = if self.members.len() > 1 { now + GATHER_TIME } else { now };
        let Some(member) = self.members.get_mut(&token) else {
            self.counters.naks_unknown_token += 1;
            return;
        };
        if !member.accepts(*from.ip()) {
            self.counters.naks_wrong_address += 1;
            return;
        }
        self.counters.naks_received += 1;
        self.last_activity = now;
        let refused_before = member.counters.datagrams_refused;
        let mut requests = self.repairs.requests_from(from, now, due);
        let is_some_gone = member.ask(ranges, &self.history, &mut requests, now);
        requests.finish();
        self.counters.repairs_refused += member.counters.datagrams_refused - refused_before;
        let answers = &mut self.gone_answers;
        if is_some_gone && answers.len() < MAX_GONE_ANSWERS && !answers.contains(&from) {
            answers.push_back(from);
        }
    }

    /// Runs the timers and offers the next send, the same one until [`Self::transmitted`].
    #[inline]
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit<'_>> {
        self.topics.run_timer(now);
        if self.offered.is_none() {
            if self.history.next_expiry().is_some_and(|due| due <= now) {
                self.expire(now);
            }
            self.offered = Some(self.choose_work(now)?);
        }
        self.offered.as_ref().map(|work| self.describe(work))
    }

    fn expire(&mut self, now: Instant) {
        self.history.expire(now);
        self.topics.history_begins_at(self.history.oldest());
        if self.history.memory_bytes() == 0 {
            self.repairs = Repairs::default();
        }
    }

    #[inline]
    fn choose_work(&mut self, now: Instant) -> Option<Work> {
        if let Some(address) = self.gone_answers.pop_front() {
            datagram::write_gone(&mut self.control, self.stream_id, self.history.oldest());
            return Some(Work::Gone(address));
        }
        let work = if self.is_datas_turn {
            self.choose_data(now).or_else(|| self.choose_repair(now))
        } else {
            self.choose_repair(now).or_else(|| self.choose_data(now))
        };
        work.or_else(|| self.choose_heartbeat(now))
    }

    #[inline]
    fn choose_data(&mut self, now: Instant) -> Option<Work> {
        let backlog_bytes = self.history.backlog_bytes();
        if backlog_bytes == 0 {
            return None;
        }
        let allowed_bytes = match &mut self.rate_limit {
            Some(limit) => limit.allowance(backlog_bytes, now)?,
            None => usize::MAX,
        };
        // The open datagram goes on filling for as long as it could not leave anyway.
        if backlog_bytes <= allowed_bytes.min(self.history.run_bytes()) {
            self.history.seal();
        }
        let sealed = self.history.unsent()..self.history.sealed_end();
        Some(Work::Data(self.history.run(sealed, allowed_bytes)))
    }

    #[inline]
    fn choose_repair(&mut self, now: Instant) -> Option<Work> {
        self.repairs.deadline().filter(|&due| due <= now)?;
        let (to, run) = self.repairs.take_due(&self.history, now)?;
        Some(Work::Repair(to, run))
    }

    #[inline]
    fn choose_heartbeat(&mut self, now: Instant) -> Option<Work> {
        self.heartbeat.due().filter(|&due| due <= now)?;
        let (next, oldest) = (self.history.unsent_position(), self.history.oldest());
        datagram::write_heartbeat(&mut self.control, self.stream_id, next, oldest);
        Some(Work::Heartbeat)
    }

    fn describe(&self, work: &Work) -> Transmit<'_> {
        let control = |to| Transmit { to, bytes: &self.control, segment_bytes: self.control.len() };
        let datagrams = |to, run: &Range<u64>| Transmit {
            to,
            bytes: self.history.bytes(run.clone()),
            segment_bytes: self.history.bytes(run.start..run.start + 1).len(),
        };
        match work {
            Work::Data(run) => datagrams(Recipient::Group, run),
            Work::Repair(to, run) => datagrams(*to, run),
            Work::Heartbeat => control(Recipient::Group),
            Work::Gone(address) => control(Recipient::Receiver(*address)),
        }
    }

    /// Notes that the socket took the last offer. Call it too when the socket refused it for
    /// good: to receivers that is loss, which they repair.
    pub fn transmitted(&mut self, now: Instant) {
        let Some(work) = self.offered.take() else { return };
        match work {
            Work::Data(run) => {
                self.counters.datagrams_sent += run.end - run.start;
                if let Some(limit) = &mut self.rate_limit {
                    limit.spend(self.history.bytes(run.clone()).len());
                }
                self.history.mark_sent(run, now);
                self.topics.history_begins_at(self.history.oldest());
                self.heartbeat.restart(now);
                (self.is_datas_turn, self.last_activity) = (false, now);
            }
            Work::Repair(to, run) => {
                match to {
                    Recipient::Group => self.counters.multicast_repairs += run.end - run.start,
                    Recipient::Receiver(_) => self.counters.unicast_repairs += run.end - run.start,
                }
                self.counters.repair_bytes += self.history.bytes(run).len() as u64;
                (self.is_datas_turn, self.last_activity) = (true, now);
            }
            Work::Heartbeat => {
                self.counters.heartbeats_sent += 1;
                self.heartbeat.back_off(now);
            }
            Work::Gone(_) => self.counters.gone_answers += 1,
        }
    }

    /// When [`Self::poll_transmit`] next has something to do. That is in the past while an offer
    /// stands, so after `WouldBlock` wait for the socket instead.
    pub fn deadline(&self) -> Option<Instant> {
        if self.offered.is_some() || !self.gone_answers.is_empty() {
            return Some(self.last_activity);
        }
        let data = match (self.backlog_bytes(), &self.rate_limit) {
            (0, _) => None,
            (backlog_bytes, Some(limit)) => Some(limit.ready_at(backlog_bytes)),
            (_, None) => Some(self.last_activity),
        };
        let (expiry, names) = (self.history.next_expiry(), self.topics.deadline());
        [data, self.repairs.deadline(), self.heartbeat.due(), expiry, names]
            .into_iter()
            .flatten()
            .min()
    }

    /// Keeps heartbeats quick from now on, so that receivers find what they lack at the end.
    pub fn begin_shutdown(&mut self, now: Instant) {
        self.last_activity = now;
        self.heartbeat.stay_quick();
        if !self.members.is_empty() {
            self.heartbeat.hasten(now);
        }
    }

    /// Whether all is sent and no receiver seems to lack any of it.
    pub fn is_settled(&self, now: Instant) -> bool {
        let has_nothing_to_repair = self.members.is_empty() || self.history.sent_bytes() == 0;
        let is_quiet = self.repairs.deadline().is_none() && now >= self.last_activity + SETTLE_TIME;
        self.backlog_bytes() == 0 && (has_nothing_to_repair || is_quiet)
    }

    /// Hands out the history from message `cursor` on, sent or not, and advances the cursor: about
    /// `budget_bytes` a call, and at least one message. True once it has reached the next message.
    pub fn replay(
        &mut self,
        cursor: &mut u64,
        budget_bytes: usize,
        visit: impl FnMut(Replayed<'_>),
    ) -> bool {
        if *cursor < self.next_sequence() {
            self.history.seal();
            replay::replay(&self.history, &self.topics, cursor, budget_bytes, visit);
        }
        *cursor >= self.next_sequence()
    }

    /// Totals since the start, except the last two, which are levels.
    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        self.counters.list().chain([
            ("messages_published", self.next_sequence()),
            ("bytes_sent", self.history.sent_bytes()),
            ("backlog_bytes", self.backlog_bytes() as u64),
            ("history_bytes", self.history.memory_bytes() as u64),
        ])
    }

    /// The label and the counters of each receiver.
    pub fn receivers(
        &self,
    ) -> impl Iterator<Item = (&str, impl Iterator<Item = (&'static str, u64)>)> {
        self.members.values().map(|member| (member.label.as_str(), member.counters.list()))
    }
}
