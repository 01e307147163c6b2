//! The multicast channels that this shard sends: who listens, when publishers must wait, and the
//! replay that moves a listener to TCP. The stream itself is `multicast::Sender`'s business.

mod channel;
mod intake;
mod replay;

use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::Instant;

pub use self::channel::Sent;
use self::channel::{Channel, TRANSMIT_BYTES_PER_TURN};
use self::replay::Replay;
use super::Room;
use crate::broker::context::Context;
use crate::broker::mail::ToEdge;
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ConsumerId, ShardId};
use crate::broker::model::profile::is_hidden;
use crate::destination::Destination;
use crate::message::header::NEVER;
use crate::multicast::{TopicHandle, Transmit};
use crate::wire::{ChannelInvite, Statistic};

const REPORT_INTERVAL_MS: u64 = 1000;

#[derive(Debug)]
pub struct Channels {
    /// By index in the configuration; `None` for those of other shards.
    channels: Vec<Option<Box<Channel>>>,
    /// The indexes of this shard's channels, the highest priority first.
    by_priority: Vec<usize>,
    replays: Vec<Replay>,
    next_report_ms: u64,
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

    /// How many have been published to them.
    pub fn messages(&self) -> u64 {
        self.iter().map(Channel::next_sequence).sum()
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
    pub fn check_backlogs(&mut self) -> bool {
        let mut gained_room = false;
        for &index in &self.by_priority {
            let Some(channel) = &mut self.channels[index] else { continue };
            let was_full = channel.is_full;
            channel.check_backlog();
            gained_room |= was_full && !channel.is_full;
        }
        gained_room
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
