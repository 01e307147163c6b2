//! The multicast channels that this shard sends: who listens, when publishers must wait, and the
//! replay that moves a listener to TCP. The stream itself is `multicast::Sender`'s business.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::Room;
use super::intake::Intake;
use crate::broker::Denial;
use crate::broker::context::Context;
use crate::broker::identity::Identity;
use crate::broker::ids::{ConsumerId, ShardId};
use crate::broker::mail::{Content, ToEdge, ToOutlet};
use crate::broker::subject::is_hidden;
use crate::config::ChannelConfig;
use crate::destination::{Destination, Pattern};
use crate::message::header::NEVER;
use crate::multicast::{Replayed, Sender, SenderSettings, TopicHandle, Transmit};
use crate::random::random_u64;
use crate::wire::record::{MAX_MESSAGE_BYTES, MAX_WHOLE_BYTES};
use crate::wire::{ChannelInvite, Statistic};

/// What a shard's channels may send in a turn, the most urgent channel first. It is more than a
/// few publishers' windows, so that only a real shortage makes a channel fall behind.
const TRANSMIT_BYTES_PER_TURN: usize = 4 << 20;
/// What a replay reads in a turn: more than a turn adds, so that it catches up.
const REPLAY_BYTES_PER_TURN: usize = 2 * TRANSMIT_BYTES_PER_TURN;
/// Publishers wait once the unsent data would take this long at `maxrate`.
const BACKLOG_TIME: Duration = Duration::from_millis(20);
/// Paused publishers may each have a window in flight. Past this, messages are refused.
const MAX_BACKLOG_BYTES: usize = MAX_MESSAGE_BYTES + (256 << 20);
/// How long a full socket is left alone: about 10 datagrams at a gigabit.
const BLOCKED_RETRY: Duration = Duration::from_micros(100);
const REPORT_INTERVAL_MS: u64 = 1000;

/// What became of datagrams that were offered to a socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sent {
    Taken,
    /// The socket is full: offer them again.
    Blocked,
    /// They are lost, as if on the wire.
    Failed,
}

#[derive(Debug)]
pub struct Channels {
    /// By index in the configuration; `None` for those of other shards.
    channels: Vec<Option<Box<Channel>>>,
    /// The indexes of this shard's channels, the highest priority first.
    by_priority: Vec<usize>,
    replays: Vec<Replay>,
    next_report_ms: u64,
}

#[derive(Debug)]
struct Channel {
    config: ChannelConfig,
    intake: Intake,
    sender: Sender,
    listeners: BTreeMap<ConsumerId, Arc<Identity>>,
    is_full: bool,
    is_overrun: bool,
    blocked_until: Option<Instant>,
    send_failures: u64,
    /// How far [`Channels::revise`] has come.
    revised: u64,
}

#[derive(Debug)]
struct Replay {
    channel: usize,
    consumer: ConsumerId,
    pattern: Pattern,
    next_sequence: u64,
}

impl Channels {
    pub fn new(context: &Context) -> Self {
        let configs = &context.config.channels;
        let is_ours =
            |&index: &usize| ShardId::of_channel(index, context.shard_count) == context.shard;
        let mut by_priority: Vec<_> = (0..configs.len()).filter(is_ours).collect();
        by_priority.sort_by_key(|&index| configs[index].priority);
        let open =
            |index| is_ours(&index).then(|| Channel::new(&configs[index], context.now).into());
        Self {
            channels: (0..configs.len()).map(open).collect(),
            by_priority,
            replays: Vec::new(),
            next_report_ms: 0,
        }
    }

    #[inline(always)]
    fn get(&mut self, index: usize) -> &mut Channel {
        self.channels[index].as_mut().expect("mail about a channel goes to its shard")
    }

    fn iter(&self) -> impl Iterator<Item = &Channel> {
        self.by_priority.iter().filter_map(|&index| self.channels[index].as_deref())
    }

    pub fn open_topic(&mut self, channel: usize, topic: Destination) -> TopicHandle {
        self.get(channel).sender.open_topic(topic)
    }

    pub fn close_topic(&mut self, channel: usize, topic: TopicHandle) {
        let Channel { intake, sender, .. } = self.get(channel);
        intake.close_topic(topic, sender);
    }

    #[inline(always)]
    pub(super) fn publish(
        &mut self,
        channel: usize,
        topic: &mut TopicHandle,
        content: Content<'_>,
    ) -> Result<Room, Denial> {
        let channel = self.get(channel);
        if channel.is_overrun {
            return Err(Denial::ChannelOverrun);
        }
        channel.intake.publish(topic, content, &mut channel.sender);
        Ok(if channel.is_full { Room::Full } else { Room::Ample })
    }

    pub fn is_full(&self, channel: usize) -> bool {
        self.channels[channel].as_ref().is_some_and(|channel| channel.is_full)
    }

    pub fn has_listener(&self, channel: usize, consumer: ConsumerId) -> bool {
        self.channels[channel]
            .as_ref()
            .is_some_and(|channel| channel.listeners.contains_key(&consumer))
    }

    /// Invites `consumer` to those of its channels that this shard sends.
    pub fn join(
        &mut self,
        consumer: ConsumerId,
        indexes: &[usize],
        identity: &Arc<Identity>,
        context: &mut Context,
    ) {
        for &index in indexes {
            let Some(channel) = &mut self.channels[index] else { continue };
            channel.listeners.insert(consumer, identity.clone());
            channel.announce("joined", identity, context);
            let start = channel.sender.join(identity.token, &identity.label, context.now);
            let invite = Box::new(ChannelInvite {
                channel: index as u32,
                name: channel.config.name.clone(),
                group: channel.config.group,
                interface: channel.config.interface,
                stream_id: channel.sender.stream_id(),
                token: identity.token,
                first_datagram: start.datagram,
                // What waits in the intake was published before it subscribed.
                first_sequence: start.sequence + channel.intake.messages(),
            });
            context.postbox.post(consumer.home, ToEdge::Invite { consumer: consumer.key, invite });
        }
    }

    /// Each channel that `consumer` listens to, with the number of its next message.
    pub fn positions(&self, consumer: ConsumerId) -> Vec<(u32, u64)> {
        let channels =
            (0..).zip(&self.channels).filter_map(|(index, it)| Some((index, it.as_deref()?)));
        let heard = channels.filter(|(_, channel)| channel.listeners.contains_key(&consumer));
        heard.map(|(index, channel)| (index, channel.next_sequence())).collect()
    }

    pub fn leave(&mut self, consumer: ConsumerId, context: &mut Context) {
        self.channels
            .iter_mut()
            .flatten()
            .for_each(|channel| channel.leave(consumer, "left", context));
        self.replays.retain(|replay| replay.consumer != consumer);
    }

    pub fn is_replaying_for(&self, consumer: ConsumerId) -> bool {
        self.replays.iter().any(|replay| replay.consumer == consumer)
    }

    /// Looks at one more of the topics that have gone off the air, and if that must now be hidden,
    /// gives up its channel's history. Returns false once it has seen them all.
    pub fn revise(&mut self, step: usize, context: &Context) -> bool {
        if step == 0 {
            self.channels.iter_mut().flatten().for_each(|channel| channel.revised = 0);
        }
        self.channels.iter_mut().flatten().any(|channel| {
            let Some(topic) = channel.sender.next_closed_topic(&mut channel.revised) else {
                return false;
            };
            if is_hidden(topic, &context.config) {
                channel.sender.forget(context.now);
            }
            true
        })
    }

    pub fn announce_names(&mut self, channel: usize) {
        self.get(channel).sender.announce_names();
    }

    pub fn receive(&mut self, channel: usize, from: SocketAddrV4, datagram: &[u8], now: Instant) {
        self.get(channel).sender.handle_datagram(from, datagram, now);
    }

    /// Sends what is due.
    pub fn transmit(&mut self, now: Instant, mut send: impl FnMut(usize, &Transmit<'_>) -> Sent) {
        let mut budget = TRANSMIT_BYTES_PER_TURN;
        for &index in &self.by_priority {
            let Some(channel) = &mut self.channels[index] else { continue };
            channel.transmit(now, &mut budget, |transmit| send(index, transmit));
        }
    }

    /// Decides which channels hold publishers back. Returns whether one has stopped doing so.
    pub fn weigh_backlogs(&mut self) -> bool {
        let mut gained_room = false;
        for &index in &self.by_priority {
            let Some(channel) = &mut self.channels[index] else { continue };
            let was_full = channel.is_full;
            channel.weigh_backlog();
            gained_room |= was_full && !channel.is_full;
        }
        gained_room
    }

    /// Starts to send a listener by TCP what it has not heard. It stays a listener meanwhile, so
    /// that the channel goes on recording its topics.
    pub fn start_replay(
        &mut self,
        channel: usize,
        consumer: ConsumerId,
        pattern: &Pattern,
        sequence: u64,
    ) {
        let is_replaying = self
            .replays
            .iter()
            .any(|replay| (replay.channel, replay.consumer) == (channel, consumer));
        if self.has_listener(channel, consumer) && !is_replaying {
            let next_sequence = sequence.min(self.get(channel).sender.next_sequence());
            self.replays.push(Replay {
                channel,
                consumer,
                pattern: pattern.clone(),
                next_sequence,
            });
        }
    }

    /// Advances the oldest replay, and calls `caught_up` if it ends: the very next message of
    /// that consumer's topics must then reach it by TCP.
    pub fn replay(&mut self, context: &mut Context, caught_up: impl FnOnce(ConsumerId)) {
        let Some(Replay { channel, consumer, pattern, next_sequence }) = self.replays.first_mut()
        else {
            return;
        };
        if context.postbox.is_congested() {
            return;
        }
        // What waits in the intake was meant for multicast too, so the replay must see it first.
        let Some(channel) =
            self.channels[*channel].as_mut().filter(|channel| channel.intake.is_empty())
        else {
            return;
        };
        let ConsumerId { home, key } = *consumer;
        let is_done =
            channel.sender.replay(
                next_sequence,
                REPLAY_BYTES_PER_TURN,
                |replayed| match replayed {
                    Replayed::Message { destination, bytes }
                        if pattern.matches(destination.name()) =>
                    {
                        let long =
                            (bytes.len() > MAX_WHOLE_BYTES).then(|| Bytes::copy_from_slice(bytes));
                        let content = long.as_ref().map_or(Content::Short(bytes), Content::Long);
                        let subject = context.subject(destination);
                        let mail = ToOutlet::Offer { consumer: key, subject };
                        context.tell_outlet(home, mail, Some(content));
                    }
                    Replayed::Message { .. } => {}
                    Replayed::Gap { messages } => {
                        context.tell_outlet(home, ToOutlet::Gap { consumer: key, messages }, None)
                    }
                },
            );
        if is_done {
            channel.leave(*consumer, "moved_to_tcp", context);
            caught_up(*consumer);
            self.replays.remove(0);
        }
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let can_replay = |replay: &Replay| {
            self.channels[replay.channel].as_ref().is_some_and(|channel| channel.intake.is_empty())
        };
        if self.replays.first().is_some_and(can_replay)
            || self.iter().any(|channel| channel.intake.can_advance(&channel.sender))
        {
            return Some(now);
        }
        self.iter()
            .filter_map(|channel| channel.blocked_until.or_else(|| channel.sender.deadline()))
            .min()
    }

    pub fn stop(&mut self, context: &mut Context) {
        for (index, channel) in self.channels.iter_mut().enumerate() {
            let Some(channel) = channel else { continue };
            channel.sender.begin_shutdown(context.now);
            let next_sequence = channel.next_sequence();
            for listener in channel.listeners.keys() {
                let end =
                    ToEdge::StreamEnd { consumer: listener.key, channel: index, next_sequence };
                context.postbox.post(listener.home, end);
            }
        }
    }

    pub fn are_settled(&self, now: Instant) -> bool {
        self.replays.is_empty()
            && self
                .iter()
                .all(|channel| channel.intake.is_empty() && channel.sender.is_settled(now))
    }

    /// When `$sys.monitor.multicast.stats` is next due.
    pub fn timer_ms(&self, context: &Context) -> u64 {
        let is_wanted = context.monitor.watches_channels() && !self.by_priority.is_empty();
        if is_wanted { self.next_report_ms } else { NEVER }
    }

    pub fn report(&mut self, context: &mut Context) {
        if self.timer_ms(context) > context.now_ms {
            return;
        }
        self.next_report_ms = context.now_ms + REPORT_INTERVAL_MS;
        for channel in self.iter() {
            context.announce("multicast.stats", |details| {
                details.add("channel", channel.config.name.as_str());
                channel.counters().for_each(|(name, value)| _ = details.add(name, value as i64));
            });
        }
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        for own @ Channel { config, sender, .. } in self.iter() {
            let channel = ("channel", config.name.as_str());
            for (name, value) in own.counters() {
                rows.push(Statistic::new(format!("channel_{name}"), &[channel], value));
            }
            for (receiver, counters) in sender.receivers() {
                let labels = [channel, ("receiver", receiver)];
                rows.extend(counters.map(|(name, value)| {
                    Statistic::new(format!("receiver_{name}"), &labels, value)
                }));
            }
        }
    }
}

impl Channel {
    fn new(config: &ChannelConfig, now: Instant) -> Self {
        let settings = SenderSettings {
            payload_bytes: config.payload_bytes,
            max_rate: config.max_rate,
            history_time: config.history_time,
            history_bytes: config.history_bytes,
        };
        Self {
            config: config.clone(),
            intake: Intake::default(),
            sender: Sender::new(settings, random_u64(), now),
            listeners: BTreeMap::new(),
            is_full: false,
            is_overrun: false,
            blocked_until: None,
            send_failures: 0,
            revised: 0,
        }
    }

    /// The number that the next message to be published will have.
    fn next_sequence(&self) -> u64 {
        self.sender.next_sequence() + self.intake.messages()
    }

    fn leave(&mut self, consumer: ConsumerId, status: &str, context: &mut Context) {
        if let Some(identity) = self.listeners.remove(&consumer) {
            self.sender.leave(identity.token);
            self.announce(status, &identity, context);
        }
    }

    fn announce(&self, status: &str, listener: &Identity, context: &mut Context) {
        context.announce("multicast.status", |details| {
            details
                .add_connection(listener)
                .add("channel", self.config.name.as_str())
                .add("status", status);
        });
    }

    fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let own =
            [("subscribers", self.listeners.len() as u64), ("send_failures", self.send_failures)];
        own.into_iter().chain(self.sender.counters())
    }

    fn transmit(
        &mut self,
        now: Instant,
        budget: &mut usize,
        mut send: impl FnMut(&Transmit<'_>) -> Sent,
    ) {
        self.intake.advance(&mut self.sender);
        self.blocked_until.take_if(|until| *until <= now);
        // Even with the budget spent a channel sends once, so that its heartbeats go on.
        while self.blocked_until.is_none()
            && let Some(transmit) = self.sender.poll_transmit(now)
        {
            *budget = budget.saturating_sub(transmit.bytes.len());
            match send(&transmit) {
                Sent::Blocked => self.blocked_until = Some(now + BLOCKED_RETRY),
                sent => {
                    self.send_failures += u64::from(sent == Sent::Failed);
                    self.sender.transmitted(now);
                }
            }
            if *budget == 0 {
                break;
            }
        }
    }

    fn weigh_backlog(&mut self) {
        let at_rate = |rate| (rate as f64 * BACKLOG_TIME.as_secs_f64()) as usize;
        let limit = self.config.max_rate.map_or(usize::MAX, at_rate).min(TRANSMIT_BYTES_PER_TURN);
        let backlog = self.sender.backlog_bytes() + self.intake.bytes();
        self.is_full = backlog > if self.is_full { limit / 2 } else { limit };
        self.is_overrun = backlog > MAX_BACKLOG_BYTES;
    }
}
