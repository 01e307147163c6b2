//! The multicast channels that the connection listens to. Each is received once, however many
//! subscribers share it, and is given up for TCP when it cannot be heard.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::net::SocketAddrV4;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::UNHEEDED;
use super::consumers::Consumers;
use crate::client::Fallback;
use crate::destination::{Destination, DestinationKind};
use crate::multicast::{Receiver, StreamEvent, StreamPosition};
use crate::wire::{ChannelInvite, ClientFrame, Statistic};

/// A sender that has listeners is heard at least four times a second.
const SILENCE_AT_FIRST: Duration = Duration::from_millis(400);
const SILENCE: Duration = Duration::from_millis(1500);
/// How long NAKs may go unanswered.
const STALL: Duration = Duration::from_secs(3);
/// How long a channel gets to recover once the broker has shown by TCP that it is running. Without
/// that proof, a pause of the broker would move every subscriber to TCP at once.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub enum SocketChange {
    Open(ChannelInvite),
    Close(u32),
}

#[derive(Debug, Default)]
pub struct Channels {
    channels: BTreeMap<u32, Channel>,
    changes: Vec<SocketChange>,
}

#[derive(Debug)]
struct Channel {
    name: String,
    /// Where the channel is listened for, in words.
    place: String,
    receiver: Receiver,
    dictionary: Dictionary,
    joined_at: Instant,
    health: Health,
    end_sequence: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Health {
    Good,
    /// The broker has been asked for a sign of life.
    Doubted,
    FailingSince(Instant),
}

/// Which consumers want which of a channel's topics.
#[derive(Debug, Default)]
struct Dictionary {
    /// Each consumer's first sequence number.
    listeners: BTreeMap<u32, u64>,
    topics: HashMap<u32, Topic, BuildHasherDefault<AliasHasher>>,
}

/// Keeps consecutive aliases in consecutive buckets. Scattered, thousands of topics miss the CPU's
/// cache on every message. The table picks a bucket by the low bits, and tells keys apart by the top.
#[derive(Debug, Default)]
struct AliasHasher(u64);

impl Hasher for AliasHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32((self.0 as u32) << 8 | u32::from(byte)));
    }

    #[inline]
    fn write_u32(&mut self, alias: u32) {
        self.0 = u64::from(alias) | u64::from(alias.wrapping_mul(0x9e37_79b9)) << 32;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Debug)]
struct Topic {
    stops: SmallVec<[Stop; 1]>,
    destination: Box<Destination>,
}

#[derive(Debug, Clone, Copy)]
struct Stop {
    consumer: u32,
    /// What that consumer calls the topic.
    alias: u32,
    first_sequence: u64,
}

impl Channels {
    /// What must be done to the sockets, in order.
    pub fn take_changes(&mut self) -> Vec<SocketChange> {
        std::mem::take(&mut self.changes)
    }

    pub(super) fn join(
        &mut self,
        consumer: u32,
        invite: ChannelInvite,
        consumers: &mut Consumers,
        now: Instant,
    ) {
        if consumers.get(consumer).is_none() {
            return;
        }
        let start =
            StreamPosition { datagram: invite.first_datagram, sequence: invite.first_sequence };
        let channel = self.channels.entry(invite.channel).or_insert_with(|| {
            self.changes.push(SocketChange::Open(invite.clone()));
            Channel {
                name: invite.name,
                place: invite.group.to_string(),
                receiver: Receiver::new(invite.stream_id, invite.token, start, now),
                dictionary: Dictionary::default(),
                joined_at: now,
                health: Health::Good,
                end_sequence: None,
            }
        });
        channel.dictionary.listeners.insert(consumer, start.sequence);
        channel
            .dictionary
            .topics
            .values_mut()
            .for_each(|topic| topic.offer(consumer, start.sequence, consumers));
    }

    pub(super) fn leave(&mut self, consumer: u32) {
        self.channels.retain(|&number, Channel { dictionary, .. }| {
            if dictionary.listeners.remove(&consumer).is_some() {
                dictionary
                    .topics
                    .values_mut()
                    .for_each(|topic| topic.stops.retain(|stop| stop.consumer != consumer));
            }
            if dictionary.listeners.is_empty() {
                self.changes.push(SocketChange::Close(number));
            }
            !dictionary.listeners.is_empty()
        });
    }

    /// Notes which interface the channel's socket is on, for messages about it.
    pub fn note_interface(&mut self, number: u32, interface: std::net::Ipv4Addr) {
        self.channels
            .entry(number)
            .and_modify(|channel| channel.place += &format!(" on interface {interface}"));
    }

    /// For each channel that `consumer` listens to, whether it has been heard.
    pub fn hearing_of(&self, consumer: u32) -> impl Iterator<Item = bool> {
        let channels = self
            .channels
            .values()
            .filter(move |channel| channel.dictionary.listeners.contains_key(&consumer));
        channels.map(|channel| channel.receiver.last_heard().is_some())
    }

    /// The counters of each channel's receiver.
    pub fn statistics(&self) -> Vec<Statistic> {
        let rows = self.channels.values().flat_map(|Channel { name, receiver, .. }| {
            let labels = [("channel", name.as_str())];
            receiver.counters().map(move |(name, value)| Statistic::new(name, &labels, value))
        });
        rows.collect()
    }

    /// What to feed the channel's datagrams to.
    pub fn sink<'a>(
        &'a mut self,
        number: u32,
        consumers: &'a mut Consumers,
        now: Instant,
    ) -> impl FnMut(SocketAddrV4, &[u8]) + 'a {
        let mut channel = self.channels.get_mut(&number);
        move |from, datagram| {
            if let Some(Channel { receiver, dictionary, .. }) = &mut channel {
                receiver.handle_datagram(from, datagram, now, &mut |event| {
                    dictionary.handle(event, consumers)
                });
            }
        }
    }

    /// Sends the NAKs that are due, and asks for names that were lost.
    pub fn poll_repairs(
        &mut self,
        now: Instant,
        out: &mut Vec<u8>,
        mut send: impl FnMut(u32, SocketAddrV4, &[u8]),
    ) {
        for (&channel, Channel { receiver, .. }) in &mut self.channels {
            while let Some((to, nak)) = receiver.poll_nak(now) {
                send(channel, to, nak);
            }
            if receiver.take_names_wanted() {
                ClientFrame::AnnounceNames { channel }.write(out);
            }
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.channels.values().filter_map(|channel| channel.receiver.deadline()).min()
    }

    pub(super) fn note_broker_alive(&mut self, now: Instant) {
        for channel in
            self.channels.values_mut().filter(|channel| channel.health == Health::Doubted)
        {
            channel.health = Health::FailingSince(now);
        }
    }

    pub(super) fn note_end(&mut self, number: u32, next_sequence: u64) {
        self.channels
            .entry(number)
            .and_modify(|channel| channel.end_sequence = Some(next_sequence));
    }

    pub(super) fn check_health(
        &mut self,
        consumers: &mut Consumers,
        out: &mut Vec<u8>,
        now: Instant,
    ) {
        let mut failed = Vec::new();
        for (&number, channel) in &mut self.channels {
            match (channel.trouble(now), channel.health) {
                (None, _) => channel.health = Health::Good,
                (Some(_), Health::Good) => {
                    // Any request will do: only the arrival of its answer matters.
                    ClientFrame::Lookup {
                        request: UNHEEDED,
                        kind: DestinationKind::Topic,
                        name: "ping",
                    }
                    .write(out);
                    channel.health = Health::Doubted;
                }
                (Some(trouble), Health::FailingSince(since)) if now - since >= GRACE => {
                    failed.push((number, format!("{trouble} {}", channel.place)));
                }
                (Some(_), _) => {}
            }
        }
        failed
            .into_iter()
            .for_each(|(number, reason)| self.give_up(number, reason, consumers, out));
    }

    /// Moves every listener of the channel to TCP, from the first message that it has not got.
    pub fn give_up(
        &mut self,
        number: u32,
        reason: String,
        consumers: &mut Consumers,
        out: &mut Vec<u8>,
    ) {
        let Some(mut channel) = self.channels.remove(&number) else { return };
        self.changes.push(SocketChange::Close(number));
        channel.dictionary.topics.drain().for_each(|(_, topic)| topic.forget(consumers));
        let fallback = Fallback { channel: channel.name, reason };
        for (consumer, first_sequence) in channel.dictionary.listeners {
            if consumers
                .get(consumer)
                .is_some_and(|listener| listener.lose_channel(fallback.clone()))
            {
                let sequence = first_sequence.max(channel.receiver.next_sequence());
                ClientFrame::MoveToTcp { consumer, channel: number, sequence }.write(out);
            }
        }
    }

    /// No more repairs will come: delivers what is held, with gaps for what is missing.
    pub(super) fn finish(&mut self, consumers: &mut Consumers) {
        for (number, mut channel) in std::mem::take(&mut self.channels) {
            channel.receiver.finish(channel.end_sequence, &mut |event| {
                channel.dictionary.handle(event, consumers)
            });
            self.changes.push(SocketChange::Close(number));
        }
    }
}

impl Channel {
    fn trouble(&self, now: Instant) -> Option<&'static str> {
        let heard_by = self
            .receiver
            .last_heard()
            .map_or(self.joined_at + SILENCE_AT_FIRST, |heard| heard + SILENCE);
        if now >= heard_by {
            Some("no multicast arrives from")
        } else if self.receiver.stalled_since().is_some_and(|since| now >= since + STALL) {
            Some("no repairs arrive for")
        } else {
            None
        }
    }
}

impl Dictionary {
    #[inline(always)]
    fn handle(&mut self, event: StreamEvent<'_>, consumers: &mut Consumers) {
        let StreamEvent::Message { alias, sequence, bytes } = event else {
            return self.handle_rare(event, consumers);
        };
        let Some(topic) = self.topics.get(&alias) else { return };
        for stop in topic.stops.iter().filter(|stop| sequence >= stop.first_sequence) {
            if let Some(consumer) = consumers.get(stop.consumer) {
                consumer.push_multicast(stop.alias, bytes);
            }
        }
    }

    #[cold]
    fn handle_rare(&mut self, event: StreamEvent<'_>, consumers: &mut Consumers) {
        match event {
            StreamEvent::Name { alias, name } if !self.topics.contains_key(&alias) => {
                let Ok(destination) = Destination::topic(name) else { return };
                let mut topic = Topic { stops: SmallVec::new(), destination: destination.into() };
                self.listeners
                    .iter()
                    .for_each(|(&consumer, &first)| topic.offer(consumer, first, consumers));
                self.topics.insert(alias, topic);
            }
            StreamEvent::Forget { alias } => {
                self.topics.remove(&alias).into_iter().for_each(|topic| topic.forget(consumers))
            }
            StreamEvent::Gap { first_sequence, messages } => {
                for (&consumer, &first) in &self.listeners {
                    let missed = messages.saturating_sub(first.saturating_sub(first_sequence));
                    consumers.get(consumer).into_iter().for_each(|consumer| consumer.miss(missed));
                }
            }
            StreamEvent::Name { .. } | StreamEvent::Message { .. } => {}
        }
    }
}

impl Topic {
    /// Adds `consumer` to the topic's stops if its pattern matches.
    fn offer(&mut self, consumer: u32, first_sequence: u64, consumers: &mut Consumers) {
        if let Some(listener) = consumers.get(consumer)
            && listener.subscription.pattern.matches(self.destination.name())
        {
            self.stops.push(Stop {
                consumer,
                alias: listener.name_topic(&self.destination),
                first_sequence,
            });
        }
    }

    fn forget(self, consumers: &mut Consumers) {
        for stop in self.stops {
            if let Some(consumer) = consumers.get(stop.consumer) {
                consumer.multicast_aliases.remove(stop.alias as usize);
            }
        }
    }
}
