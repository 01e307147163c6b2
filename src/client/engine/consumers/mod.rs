//! The connection's consumers: their inboxes, and the credit and acks that their progress earns.

mod restoring;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use restoring::Restart;
use restoring::Standing;
use slab::Slab;

use super::hold::{Hold, Move};
use super::inbox::{Inbox, Origin};
use super::listener::{Filter, Listener};
use crate::client::{Acknowledge, Error, Multicast, Result, Subscription};
use crate::wire::codec::Put;
use crate::wire::{AckRanges, ClientFrame, PREFETCH_UNCOUNTED, Refusal, Subscribe};

/// An ACK frame is sent once its ranges take this much.
const ACK_BYTES: usize = 16 * 1024;

/// How far the application has read. It writes these without the connection's lock, and the
/// engine reads them on its timer too, so a slow consumer is seen to be alive.
#[derive(Debug, Default)]
pub struct Progress {
    /// Messages read, which is the next delivery's tag.
    pub messages: AtomicU64,
    /// Of those, the ones that the broker had taken back, and that the application never saw.
    pub skipped: AtomicU64,
    /// Bytes read of the records that came by TCP.
    pub bytes: AtomicU64,
    /// Every delivery with a lower tag is acknowledged.
    pub acknowledged: AtomicU64,
    /// The broker has taken back what is unread, so it must not reach the application.
    pub is_void: AtomicBool,
}

/// What a consumer may hold unread, as the broker has said.
#[derive(Debug, Clone, Copy, Default)]
pub struct Allowance {
    pub prefetch: u32,
    /// Of what comes by TCP.
    pub window_bytes: u32,
}

#[derive(Debug, Default)]
pub struct Consumers {
    /// By the number that the broker knows.
    consumers: Slab<Consumer>,
}

#[derive(Debug)]
pub(super) struct Consumer {
    pub subscription: Subscription,
    progress: Arc<Progress>,
    pub listener: Listener,
    /// Known once subscribed; `None` again once unsubscribed.
    allowance: Option<Allowance>,
    is_stopped: bool,
    standing: Standing,
    /// The reader's tag for this broker's first delivery, once the reader has said.
    base: Option<u64>,
    /// Who still uses the number: the application, and the broker.
    holders: u8,
    failure: Option<Error>,
    granted_messages: u64,
    granted_bytes: u64,
    reported_acknowledged: u64,
    /// Single acks not yet sent: the encoded ranges, and the one that may still grow.
    acks: Vec<u8>,
    open_ack: Range<u64>,
}

impl Consumers {
    pub(super) fn add(
        &mut self,
        subscription: Subscription,
        filter: Filter,
        progress: Arc<Progress>,
    ) -> u32 {
        let mut listener = Listener::new(filter);
        if subscription.wants_snapshot {
            listener.begin_hold();
        }
        self.consumers.insert(Consumer {
            subscription,
            progress,
            listener,
            allowance: None,
            is_stopped: false,
            standing: Standing::default(),
            base: Some(0),
            holders: 2,
            failure: None,
            granted_messages: 0,
            granted_bytes: 0,
            reported_acknowledged: 0,
            acks: Vec::new(),
            open_ack: 0..0,
        }) as u32
    }

    /// The consumer, unless it has been stopped.
    #[inline(always)]
    pub(super) fn get(&mut self, number: u32) -> Option<&mut Consumer> {
        self.consumers.get_mut(number as usize).filter(|consumer| !consumer.is_stopped)
    }

    pub(super) fn numbers(&self) -> Vec<u32> {
        self.consumers.iter().map(|(number, _)| number as u32).collect()
    }

    pub(super) fn write_subscribe(&mut self, consumer: u32, request: u32, out: &mut Vec<u8>) {
        let Consumer { subscription, standing, .. } = &mut self.consumers[consumer as usize];
        standing.is_known = true;
        let subscribe = Subscribe {
            request,
            consumer,
            no_acknowledge: subscription.acknowledge == Acknowledge::None,
            accepts_multicast: subscription.accepts_multicast(),
            prefetch: subscription.prefetch,
            name: subscription.name.as_deref().unwrap_or_default(),
            is_shared: subscription.is_shared,
            is_transient: subscription.is_transient,
            is_leased: subscription.is_leased,
            no_local: subscription.no_local,
            browses: subscription.browses,
            wants_snapshot: subscription.wants_snapshot,
            selector: &subscription.selector,
            ..Subscribe::new(subscription.kind, subscription.pattern.as_str())
        };
        ClientFrame::Subscribe(subscribe).write(out);
    }

    /// The broker has confirmed the subscription.
    pub(super) fn start(
        &mut self,
        number: u32,
        allowance: Allowance,
        is_multicast: bool,
        out: &mut Vec<u8>,
    ) {
        if let Some(consumer) = self.get(number) {
            if consumer.subscription.multicast == Multicast::Require && !is_multicast {
                let reason = "the broker has no matching topic on a multicast channel";
                consumer.failure.get_or_insert(Error::NoMulticast(reason.into()));
            }
            consumer.allowance = Some(allowance);
            consumer.note_start();
            consumer.report(number, out);
        }
    }

    /// Sends the last acks, and returns how many messages were read, unless it was stopped before.
    pub(super) fn stop(&mut self, number: u32, out: &mut Vec<u8>) -> Option<u64> {
        let consumer = self.get(number)?;
        consumer.progress.is_void.store(true, Ordering::SeqCst);
        consumer.write_acks(number, out);
        (consumer.is_stopped, consumer.allowance) = (true, None);
        consumer.listener = Listener::new(Filter::default());
        Some(
            consumer
                .base
                .map_or(0, |base| consumer.progress.messages.load(Ordering::SeqCst) - base),
        )
    }

    /// The application, or the broker, is done with the consumer's number.
    pub fn release(&mut self, number: u32) {
        let consumer = &mut self.consumers[number as usize];
        consumer.holders -= 1;
        if consumer.holders == 0 {
            self.consumers.remove(number as usize);
        }
    }

    pub fn allowance(&self, number: u32) -> Option<Allowance> {
        self.consumers[number as usize].allowance
    }

    pub(super) fn deliver(&mut self, number: u32, records: &[u8]) {
        if let Some(consumer) = self.get(number) {
            consumer.listener.inbox.records_from(Origin::Tcp).put(records);
        }
    }

    /// What multicast has brought the consumer, if it has a snapshot open.
    pub(super) fn hold(&mut self, number: u32) -> Option<&mut Hold> {
        self.get(number)?.listener.hold()
    }

    /// Asks for a fresh snapshot. The last one must have ended.
    pub fn ask_for_snapshot(&mut self, number: u32, out: &mut Vec<u8>) {
        if let Some(consumer) = self.get(number).filter(|it| it.base.is_some()) {
            consumer.listener.begin_hold();
            ClientFrame::Snapshot { consumer: number }.write(out);
        }
    }

    /// A channel cannot be heard: TCP takes over, unless the consumer requires multicast.
    pub(super) fn lose_channel(&mut self, number: u32, to_tcp: Move, out: &mut Vec<u8>) {
        let Some(consumer) = self.get(number) else { return };
        if consumer.subscription.multicast == Multicast::Require {
            consumer.failure = Some(Error::NoMulticast(format!("it fails on {}", to_tcp.fallback)));
        } else {
            consumer.listener.move_to_tcp(number, to_tcp, out);
        }
    }

    /// Whether [`take_inbox`](Self::take_inbox) has something to say of a consumer by TCP.
    pub fn has_news(&mut self, number: u32) -> bool {
        self.get(number).is_none_or(|it| !it.listener.inbox.is_empty() || it.failure.is_some())
    }

    /// Exchanges the application's spent inbox for what has come, if anything has.
    pub fn take_inbox(&mut self, number: u32, spent: &mut Inbox) -> Option<Result<()>> {
        let Some(consumer) = self.get(number) else { return Some(Err(Error::Closed)) };
        consumer.listener.report_gap();
        if consumer.base.is_none() && consumer.is_taken_back() {
            // The reader finds that it is void, and restarts.
            spent.clear();
            return Some(Ok(()));
        } else if consumer.listener.inbox.is_empty() || consumer.standing.is_rejoining {
            return consumer.failure.clone().map(Err);
        }
        spent.clear();
        std::mem::swap(&mut consumer.listener.inbox, spent);
        Some(Ok(()))
    }

    pub fn failure(&self, number: u32) -> Option<&Error> {
        self.consumers[number as usize].failure.as_ref()
    }

    /// Notes single acks, to be sent with the next report.
    pub fn acknowledge(&mut self, number: u32, tag: u64, out: &mut Vec<u8>) {
        let Some(consumer) = self.get(number) else { return };
        // A lost broker's delivery comes again, with another tag.
        let Some(tag) = consumer.base.and_then(|base| tag.checked_sub(base)) else { return };
        if consumer.open_ack.end != tag {
            consumer.close_ack_range();
            consumer.open_ack = tag..tag;
        }
        consumer.open_ack.end += 1;
        if consumer.acks.len() >= ACK_BYTES {
            consumer.write_acks(number, out);
        }
    }

    /// Sends the acks and the credit that the consumer's progress has earned.
    pub fn report(&mut self, number: u32, out: &mut Vec<u8>) {
        if let Some(consumer) = self.get(number) {
            consumer.report(number, out);
        }
    }

    pub(super) fn report_all(&mut self, out: &mut Vec<u8>) {
        self.consumers
            .iter_mut()
            .for_each(|(number, consumer)| consumer.report(number as u32, out));
    }

    /// After the connection's end, a queue gives to others what it would have wanted acks for.
    pub(super) fn void_unacknowledged(&mut self) {
        self.consumers.iter_mut().for_each(|(_, consumer)| consumer.void_unacknowledged());
    }

    pub(super) fn cancel(&mut self, number: u32, refusal: Refusal) {
        if let Some(consumer) = self.get(number) {
            consumer.failure = Some(Error::Refused(refusal));
            consumer.void_unacknowledged();
        }
    }
}

impl Consumer {
    /// Whether its unacknowledged messages are delivered again if it vanishes.
    fn is_taken_back(&self) -> bool {
        self.subscription.is_held() && self.subscription.acknowledge != Acknowledge::None
    }

    fn void_unacknowledged(&mut self) {
        // No confirmation will come now.
        self.standing.is_rejoining = false;
        if self.is_taken_back() {
            self.progress.is_void.store(true, Ordering::Relaxed);
            self.listener.inbox.clear();
        }
    }

    fn report(&mut self, number: u32, out: &mut Vec<u8>) {
        let Some(Allowance { prefetch, window_bytes }) = self.base.and(self.allowance) else {
            return;
        };
        self.write_acks(number, out);
        let wanted_messages = match prefetch {
            0 => 0,
            // The broker does not count these, but they show progress within a long batch.
            PREFETCH_UNCOUNTED => self.progress.messages.load(Ordering::Relaxed),
            _ => self.progress.messages.load(Ordering::Relaxed) + u64::from(prefetch),
        };
        let messages = wanted_messages
            .min(
                self.subscription
                    .max_messages
                    .saturating_add(self.progress.skipped.load(Ordering::Relaxed)),
            )
            .saturating_sub(self.granted_messages);
        let bytes = self.progress.bytes.load(Ordering::Relaxed) + u64::from(window_bytes)
            - self.granted_bytes;
        if messages > 0 || bytes > 0 {
            ClientFrame::Credit {
                consumer: number,
                messages: messages as u32,
                bytes: bytes as u32,
            }
            .write(out);
            self.granted_messages += messages;
            self.granted_bytes += bytes;
        }
    }

    fn close_ack_range(&mut self) {
        if !self.open_ack.is_empty() {
            AckRanges::append(&mut self.acks, std::mem::take(&mut self.open_ack));
        }
    }

    fn write_acks(&mut self, number: u32, out: &mut Vec<u8>) {
        let Some(base) = self.base else { return };
        self.close_ack_range();
        let acknowledged = self.progress.acknowledged.load(Ordering::Relaxed).max(base);
        let reported = std::mem::replace(&mut self.reported_acknowledged, acknowledged);
        self.open_ack = reported - base..acknowledged - base;
        self.close_ack_range();
        // A plain topic subscription keeps nothing that an ack could release.
        if !self.acks.is_empty() && self.subscription.is_held() {
            ClientFrame::Ack { consumer: number, ranges: AckRanges(&self.acks) }.write(out);
        }
        self.acks.clear();
    }
}
