//! One multicast channel: its stream, its listeners, and its backlog.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::intake::Intake;
use crate::broker::context::Context;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::ConsumerId;
use crate::config::ChannelConfig;
use crate::multicast::{Sender, SenderSettings, Transmit};
use crate::random::random_u64;
use crate::wire::record::MAX_MESSAGE_BYTES;

/// What a shard's channels may send in a turn, the most urgent channel first. It is more than a
/// few publishers' windows, so that only a real shortage makes a channel fall behind.
pub const TRANSMIT_BYTES_PER_TURN: usize = 4 << 20;

/// Publishers wait once the unsent data would take this long at `maxrate`.
const BACKLOG_TIME: Duration = Duration::from_millis(20);

/// Paused publishers may each have a window in flight. Past this, messages are refused.
const MAX_BACKLOG_BYTES: usize = MAX_MESSAGE_BYTES + (256 << 20);

/// How long a full socket is left alone: about 10 datagrams at a gigabit.
const BLOCKED_RETRY: Duration = Duration::from_micros(100);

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
pub struct Channel {
    pub config: ChannelConfig,
    pub intake: Intake,
    pub sender: Sender,
    pub listeners: BTreeMap<ConsumerId, Arc<Identity>>,
    pub is_full: bool,
    pub is_overrun: bool,
    pub blocked_until: Option<Instant>,
    send_failures: u64,
    /// How far `Channels::revise` has come.
    pub revised: u64,
}

impl Channel {
    pub fn new(config: &ChannelConfig, now: Instant) -> Self {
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
    pub fn next_sequence(&self) -> u64 {
        self.sender.next_sequence() + self.intake.messages()
    }

    pub fn leave(&mut self, consumer: ConsumerId, status: &str, context: &mut Context) {
        if let Some(identity) = self.listeners.remove(&consumer) {
            self.sender.leave(identity.token);
            self.announce(status, &identity, context);
        }
    }

    pub fn announce(&self, status: &str, listener: &Identity, context: &mut Context) {
        context.announce("multicast.status", |details| {
            details
                .add_connection(listener)
                .add("channel", self.config.name.as_str())
                .add("status", status);
        });
    }

    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let own =
            [("subscribers", self.listeners.len() as u64), ("send_failures", self.send_failures)];
        own.into_iter().chain(self.sender.counters())
    }

    pub fn transmit(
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

    pub fn check_backlog(&mut self) {
        let at_rate = |rate| (rate as f64 * BACKLOG_TIME.as_secs_f64()) as usize;
        let limit = self.config.max_rate.map_or(usize::MAX, at_rate).min(TRANSMIT_BYTES_PER_TURN);
        let backlog = self.sender.backlog_bytes() + self.intake.bytes();
        self.is_full = backlog > if self.is_full { limit / 2 } else { limit };
        self.is_overrun = backlog > MAX_BACKLOG_BYTES;
    }
}
