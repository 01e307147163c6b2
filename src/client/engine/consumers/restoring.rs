//! What a reconnect does to consumers.
//!
//! The next broker counts a consumer's tags and bytes from 0, while its reader counts on. So the
//! reader says where it stood when it had done with the last broker's deliveries. Until then the
//! consumer grants no credit and acknowledges nothing.

use std::sync::atomic::Ordering;

use super::{Consumer, Consumers};
use crate::client::engine::inbox::Mark;
use crate::client::{Error, Result};
use crate::destination::is_temporary;
use crate::wire::{ErrorCode, Refusal};

/// How many ticks a subscription may take to be free of this connection's earlier consumer.
const MAX_RETRIES: u8 = 50;

/// How a consumer stands with the broker.
#[derive(Debug, Default)]
pub struct Standing {
    /// Whether the broker has had a SUBSCRIBE, and not refused it.
    pub is_known: bool,
    /// Whether any broker has confirmed the subscription.
    has_started: bool,
    /// Whether the reader is to be told of the next confirmation.
    is_interrupted: bool,
    may_have_missed: bool,
    /// Whether it listens to a channel of a broker that has yet to confirm it. The reader is kept
    /// waiting meanwhile, so that it is not told of a subscription that is only partly live.
    pub is_rejoining: bool,
    retries: u8,
    /// How many brokers it has lost.
    epoch: u64,
}

/// Where a reader stood when it had done with a broker.
#[derive(Debug, Clone, Copy)]
pub struct Restart {
    pub epoch: u64,
    pub tag: u64,
    pub bytes: u64,
}

impl Consumers {
    pub(in crate::client::engine) fn suspend(&mut self) {
        let running = self.consumers.iter_mut().filter(|(_, consumer)| !consumer.is_stopped);
        running.for_each(|(_, consumer)| consumer.suspend());
    }

    /// `has_lapsed` says that leases may have run out.
    pub(in crate::client::engine) fn resume(&mut self, publisher_mark: u64, has_lapsed: bool) {
        for (_, consumer) in &mut self.consumers {
            consumer.listener.change_own_mark(publisher_mark);
            let standing = &mut consumer.standing;
            standing.is_known = false;
            standing.may_have_missed |=
                has_lapsed && standing.has_started && consumer.subscription.is_leased;
        }
    }

    /// The consumers that are to be subscribed again.
    pub(in crate::client::engine) fn strangers(&self) -> Vec<u32> {
        let is_stranger =
            |it: &Consumer| !it.standing.is_known && !it.is_stopped && it.failure.is_none();
        let strangers = self.consumers.iter().filter(|(_, consumer)| is_stranger(consumer));
        strangers.map(|(number, _)| number as u32).collect()
    }

    pub(in crate::client::engine) fn is_known(&self, number: u32) -> bool {
        self.consumers[number as usize].standing.is_known
    }

    /// Takes the refusal of a consumer that the application has already. Says whether it is one.
    pub(in crate::client::engine) fn refuse_again(
        &mut self,
        number: u32,
        refusal: &Refusal,
    ) -> bool {
        let Some(Consumer { standing, .. }) = self.get(number).filter(|it| it.standing.has_started)
        else {
            return false;
        };
        standing.is_known = false;
        if refusal.code() == ErrorCode::DURABLE_IN_USE && standing.retries < MAX_RETRIES {
            standing.retries += 1;
        } else {
            self.cancel(number, refusal.clone());
        }
        true
    }

    /// What closing a consumer comes to if no broker answers it.
    pub fn outcome_of_lost_close(&self, number: u32) -> Result<()> {
        if self.consumers[number as usize].is_taken_back() {
            return Err(Error::Interrupted(
                "messages that were acknowledged last may come again".into(),
            ));
        }
        Ok(())
    }

    /// If what the consumer's reader has in hand is void only because a broker was lost: the epoch
    /// to restart in, once it has dropped that.
    pub fn take_interruption(&mut self, number: u32) -> Option<u64> {
        let consumer = self.get(number).filter(|it| it.base.is_none() && it.failure.is_none())?;
        consumer.is_taken_back().then(|| {
            consumer.progress.is_void.store(false, Ordering::Relaxed);
            consumer.standing.epoch
        })
    }

    /// Lets the consumer go on from `restart`, unless another broker has been lost since.
    pub fn rebase(&mut self, number: u32, restart: Restart, out: &mut Vec<u8>) {
        if let Some(consumer) = self.get(number).filter(|it| it.standing.epoch == restart.epoch) {
            let Restart { tag, bytes, .. } = restart;
            (consumer.base, consumer.reported_acknowledged) = (Some(tag), tag);
            (consumer.granted_messages, consumer.granted_bytes) = (tag, bytes);
            consumer.report(number, out);
        }
    }

    /// The reader's tag for the broker's first delivery, unless the reader has yet to restart.
    pub fn base(&self, number: u32) -> Option<u64> {
        self.consumers[number as usize].base
    }

    /// The same, but only while frames may name the consumer.
    pub fn live_base(&self, number: u32) -> Option<u64> {
        self.allowance(number).and(self.base(number))
    }
}

impl Consumer {
    fn suspend(&mut self) {
        let Self { subscription, standing, .. } = self;
        (standing.is_known, standing.is_interrupted, standing.retries) = (false, true, 0);
        (standing.epoch, standing.is_rejoining) = (standing.epoch + 1, false);
        standing.may_have_missed |= standing.has_started
            && (!subscription.is_held()
                || subscription.is_transient
                || is_temporary(subscription.pattern.as_str()));
        if subscription.browses && standing.has_started {
            self.failure.get_or_insert(Error::Interrupted("browsing has ended early".into()));
        }
        (self.allowance, self.base, self.open_ack) = (None, None, 0..0);
        self.acks.clear();
        self.listener.restart(self.subscription.wants_snapshot);
        if self.is_taken_back() {
            self.void_unacknowledged();
        } else {
            self.listener.inbox.mark(Mark::Restart { epoch: self.standing.epoch });
        }
    }

    /// A broker has invited the consumer to a channel, whose messages may overtake its confirmation.
    pub(in crate::client::engine) fn note_invite(&mut self) {
        self.standing.is_rejoining |= self.standing.may_have_missed;
        self.mark_missed();
    }

    /// A broker has confirmed the subscription.
    pub(super) fn note_start(&mut self) {
        (self.standing.has_started, self.standing.is_rejoining) = (true, false);
        if let Some(allowance) = self.allowance.filter(|_| self.standing.is_interrupted) {
            self.listener.inbox.mark(Mark::Allowance(allowance));
            self.standing.is_interrupted = false;
            self.mark_missed();
        }
    }

    fn mark_missed(&mut self) {
        if std::mem::take(&mut self.standing.may_have_missed) {
            self.listener.inbox.mark(Mark::Resubscribed);
        }
    }
}
