//! The multicast channels that the connection listens to. Each is received once, however many
//! subscribers share it, and is given up for TCP when it cannot be heard.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddrV4;
use std::time::{Duration, Instant};

use super::UNHEEDED;
use super::consumers::Consumers;
use super::dictionary::Dictionary;
use super::hold::Move;
use crate::client::Fallback;
use crate::destination::DestinationKind;
use crate::multicast::{Receiver, StreamPosition};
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
    /// The consumers that listen in case they are invited.
    guests: BTreeSet<u32>,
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
        let Some(invited) = consumers.get(consumer) else { return };
        invited.note_invite();
        let number = invite.channel;
        let start =
            StreamPosition { datagram: invite.first_datagram, sequence: invite.first_sequence };
        let channel = self.channels.entry(number).or_insert_with(|| {
            self.changes.push(SocketChange::Open(invite.clone()));
            Channel {
                name: invite.name,
                place: invite.group.to_string(),
                receiver: Receiver::new(invite.stream_id, invite.token, start, now),
                dictionary: Dictionary::new(number),
                guests: BTreeSet::new(),
                joined_at: now,
                health: Health::Good,
                end_sequence: None,
            }
        });
        let is_guest = channel.guests.remove(&consumer);
        if let Some(hold) = invited.listener.hold() {
            hold.cut(number, start.sequence);
            if !is_guest {
                // What the connection's receiver has passed already may be newer than the snapshot.
                invited.listener.miss(number, start.sequence..channel.receiver.next_sequence());
            }
        }
        if is_guest {
            channel.dictionary.skip_to(consumer, start.sequence);
        } else {
            channel.dictionary.add(consumer, start.sequence, consumers);
        }
    }

    /// Lets a new snapshot subscriber listen to the channels that are open already. Their datagrams
    /// may overtake its JOIN, and it needs all that follow its snapshot.
    pub(super) fn admit_guest(&mut self, consumer: u32, consumers: &mut Consumers) {
        for channel in self.channels.values_mut() {
            channel.guests.insert(consumer);
            channel.dictionary.add(consumer, channel.receiver.next_sequence(), consumers);
        }
    }

    /// Every JOIN for `consumer` has come: takes it off the channels that it was not invited to.
    pub(super) fn dismiss_guest(&mut self, consumer: u32, consumers: &mut Consumers) {
        for (&number, channel) in &mut self.channels {
            if channel.guests.remove(&consumer) {
                channel.dictionary.remove(consumer);
                consumers.hold(consumer).into_iter().for_each(|hold| hold.discard(number));
            }
        }
        self.close_unused();
    }

    /// Keeps from `consumer` the channel's messages that its snapshot has covered.
    pub(super) fn skip_to(&mut self, consumer: u32, number: u32, sequence: u64) {
        if let Some(channel) = self.channels.get_mut(&number) {
            channel.dictionary.skip_to(consumer, sequence);
        }
    }

    pub(super) fn leave(&mut self, consumer: u32) {
        for channel in self.channels.values_mut() {
            channel.guests.remove(&consumer);
            channel.dictionary.remove(consumer);
        }
        self.close_unused();
    }

    fn close_unused(&mut self) {
        self.channels.retain(|&number, Channel { dictionary, .. }| {
            if dictionary.is_empty() {
                self.changes.push(SocketChange::Close(number));
            }
            !dictionary.is_empty()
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
        let channels =
            self.channels.values().filter(move |channel| channel.dictionary.has(consumer));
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
        let Some(channel) = self.channels.remove(&number) else { return };
        self.changes.push(SocketChange::Close(number));
        let fallback = Fallback { channel: channel.name, reason };
        for (consumer, first_sequence) in channel.dictionary.close(consumers) {
            if channel.guests.contains(&consumer) {
                consumers.hold(consumer).into_iter().for_each(|hold| hold.discard(number));
            } else {
                let sequence = first_sequence.max(channel.receiver.next_sequence());
                let to_tcp = Move { channel: number, sequence, fallback: fallback.clone() };
                consumers.lose_channel(consumer, to_tcp, out);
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
