//! Moves a listener from multicast to TCP, by replaying the channel's history to it.

use bytes::Bytes;

use super::Channels;
use super::channel::TRANSMIT_BYTES_PER_TURN;
use crate::broker::context::Context;
use crate::broker::mail::ToOutlet;
use crate::broker::model::content::Content;
use crate::broker::model::ids::ConsumerId;
use crate::destination::Pattern;
use crate::multicast::Replayed;
use crate::wire::record::MAX_WHOLE_BYTES;

/// What a replay reads in a turn: more than a turn adds, so that it catches up.
const REPLAY_BYTES_PER_TURN: usize = 2 * TRANSMIT_BYTES_PER_TURN;

#[derive(Debug)]
pub struct Replay {
    pub channel: usize,
    pub consumer: ConsumerId,
    pattern: Pattern,
    next_sequence: u64,
}

impl Channels {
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
                        let profile = context.profile(destination);
                        let mail = ToOutlet::Offer { consumer: key, profile };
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
}
