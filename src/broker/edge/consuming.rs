//! A client's consumers: making and ending them, passing their credit and acks to whoever keeps
//! those, and sharing the connection fairly among them.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::bus::Bus;
use super::consumer::Consumer;
use super::replies::Replies;
use super::rounds::Round;
use super::subscribing::{Application, Source, Terms};
use crate::broker::mail::{Parting, ToOwner};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ConsumerKey, ShardId};
use crate::destination::Destination;
use crate::wire::refusals::violation;
use crate::wire::{AckRanges, BrokerFrame, ErrorCode, Refusal};

const MAX_CONSUMERS: usize = 262_144;
/// What one socket write carries of deliveries: enough to spread the cost of the system call,
/// and little enough to stay in the cache.
const WRITE_BYTES: usize = 256 * 1024;

#[derive(Debug, Default)]
pub struct Consuming {
    consumers: BTreeMap<u32, Consumer>,
    /// The consumers that may have something to write, the next in turn first.
    ready: VecDeque<u32>,
}

impl Consuming {
    /// Returns how many shards will answer, and the consumer's key and terms.
    pub fn subscribe(
        &mut self,
        application: Application<'_>,
        bus: &mut Bus,
    ) -> Result<(usize, ConsumerKey, Terms), Refusal> {
        let handle = application.request.consumer;
        if self.consumers.contains_key(&handle) {
            return Err(violation("a consumer has the number of another"));
        } else if self.consumers.len() >= MAX_CONSUMERS {
            return Err(Refusal::new(
                ErrorCode::LIMIT_EXCEEDED,
                "the connection has 262,144 consumers",
            ));
        }
        let (consumer, terms) = application.submit(bus)?;
        let (owners, key) = (consumer.source.owners(bus).count(), consumer.key);
        consumer.announce("consumer.create", application.identity, bus);
        self.consumers.insert(handle, consumer);
        Ok((owners, key, terms))
    }

    pub fn has(&self, handle: u32, key: ConsumerKey) -> bool {
        self.consumers.get(&handle).is_some_and(|consumer| consumer.key == key)
    }

    pub fn len(&self) -> usize {
        self.consumers.len()
    }

    /// Goes on from where `round` is. Returns whether it has visited the last.
    pub fn visit(&mut self, round: &mut Round, mut visit: impl FnMut(u32, &mut Consumer)) -> bool {
        let Ok(first) = u32::try_from(round.cursor.consumer) else { return true };
        self.consumers.range_mut(first..).all(|(&handle, consumer)| {
            round.spend() && {
                visit(handle, consumer);
                round.cursor.consumer = u64::from(handle) + 1;
                true
            }
        })
    }

    pub fn cancel(
        &mut self,
        handle: u32,
        denial: Denial,
        identity: &Identity,
        replies: &mut Replies,
        bus: &mut Bus,
    ) {
        if let Some(consumer) = self.consumers.get_mut(&handle) {
            consumer.cancel(handle, denial, identity, replies, bus);
        }
    }

    pub fn reads(&self, destination: &Destination) -> bool {
        let wanted = (destination.kind(), destination.name());
        self.consumers.values().any(|consumer| (consumer.kind, consumer.pattern.as_str()) == wanted)
    }

    /// The request is ignored while a snapshot is open, and may have crossed a FAILED frame.
    pub fn snapshot(&self, handle: u32, bus: &mut Bus) -> Result<(), Refusal> {
        let Some(&Consumer { key, source, wants_snapshots, .. }) = self.consumers.get(&handle)
        else {
            return Ok(());
        };
        if !wants_snapshots {
            return Err(violation("a consumer asks for a snapshot, and did not subscribe for any"));
        } else if bus.context.outlets.open_listing(key, true, source.owners(bus).count()) {
            source.owners(bus).for_each(|owner| bus.tell(owner, ToOwner::Snapshot(key)));
        }
        Ok(())
    }

    /// Returns how many shards will answer the asker of `parting`.
    pub fn unsubscribe(
        &mut self,
        handle: u32,
        parting: Option<Parting>,
        identity: &Identity,
        replies: &mut Replies,
        bus: &mut Bus,
    ) -> usize {
        let Some(consumer) = self.consumers.remove(&handle) else { return 0 };
        for request in consumer.end(parting, identity, bus) {
            replies.push(BrokerFrame::Done { request });
        }
        matches!(consumer.source, Source::Queue(_)).into()
    }

    /// Returns how many shards will answer the asker of `parting`.
    pub fn release(&self, handle: u32, parting: Parting, bus: &mut Bus) -> Result<usize, Refusal> {
        let &Consumer { key: consumer, source: Source::Queue(owner), .. } = self.get(handle)?
        else {
            return Ok(0);
        };
        bus.tell(owner, ToOwner::Release { consumer, parting });
        Ok(1)
    }

    pub fn close_all(self, identity: &Identity, bus: &mut Bus) {
        for consumer in self.consumers.into_values() {
            consumer.end(None, identity, bus);
        }
    }

    // Credit and acks for an unknown consumer are ignored: they may have crossed a FAILED frame.
    pub fn credit(&self, handle: u32, messages: u32, bytes: u32, bus: &mut Bus) {
        let Some(&Consumer { key, source, .. }) = self.consumers.get(&handle) else { return };
        bus.context.outlets.grant(key, messages, bytes, bus.context.now);
        if let (Source::Queue(owner), 1..) = (source, messages) {
            bus.tell(owner, ToOwner::Credit { consumer: key, messages, bytes: 0 });
        }
    }

    pub fn acknowledge(
        &self,
        handle: u32,
        ranges: AckRanges<'_>,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        self.settle(handle, ranges, bus, |consumer, tags| ToOwner::Acknowledge { consumer, tags })
    }

    pub fn reject(&self, handle: u32, ranges: AckRanges<'_>, bus: &mut Bus) -> Result<(), Refusal> {
        self.settle(handle, ranges, bus, |consumer, tags| ToOwner::Reject { consumer, tags })
    }

    fn settle(
        &self,
        handle: u32,
        ranges: AckRanges<'_>,
        bus: &mut Bus,
        mail: impl Fn(ConsumerKey, Range<u64>) -> ToOwner,
    ) -> Result<(), Refusal> {
        if let Some(&Consumer { key, source: Source::Queue(owner), .. }) =
            self.consumers.get(&handle)
        {
            for tags in ranges {
                bus.tell(owner, mail(key, tags?));
            }
        }
        Ok(())
    }

    pub fn drain(
        &self,
        handle: u32,
        request: u32,
        replies: &mut Replies,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        let &Consumer { key, source, .. } = self.get(handle)?;
        let owners = source.owners(bus).count();
        if owners == 0 {
            replies.push(BrokerFrame::Done { request });
        } else if !bus.context.outlets.open_drain(key, request, owners) {
            let reason = "the consumer has 64 DRAIN requests open";
            let refusal = Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason);
            replies.push(BrokerFrame::Failed { request, refusal });
        } else {
            source.owners(bus).for_each(|owner| bus.tell(owner, ToOwner::Drain(key)));
        }
        Ok(())
    }

    /// A consumer's source, and what that calls it, if it has read anything since its last commit.
    pub fn commit(
        &mut self,
        handle: u32,
        tags: &Range<u64>,
    ) -> Result<Option<(Source, ConsumerKey)>, Refusal> {
        let consumer = self.consumers.get_mut(&handle).ok_or_else(unknown_consumer)?;
        let has_read =
            tags.start > 0 || std::mem::replace(&mut consumer.committed, tags.end) != tags.end;
        Ok(has_read.then_some((consumer.source, consumer.key)))
    }

    pub fn recover(&self, handle: u32, first_unread: u64, bus: &mut Bus) -> Result<(), Refusal> {
        let &Consumer { key: consumer, source, .. } = self.get(handle)?;
        match source {
            Source::Nowhere(_) => {}
            Source::Queue(_) if !bus.context.outlets.has_room_for_note(consumer) => {
                return Err(Denial::RepliesUnread.into());
            }
            Source::Queue(owner) => bus.tell(owner, ToOwner::Recover { consumer, first_unread }),
            _ => return Err(violation("a plain topic subscription has nothing to recover")),
        }
        Ok(())
    }

    pub fn move_to_tcp(
        &self,
        handle: u32,
        channel: u32,
        sequence: u64,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        let (consumer, (owner, channel)) = (self.get(handle)?.key, locate_channel(channel, bus)?);
        bus.tell(owner, ToOwner::MoveToTcp { consumer, channel, sequence });
        Ok(())
    }

    pub fn announce_names(channel: u32, bus: &mut Bus) -> Result<(), Refusal> {
        let (owner, channel) = locate_channel(channel, bus)?;
        bus.tell(owner, ToOwner::AnnounceNames { channel });
        Ok(())
    }

    fn get(&self, handle: u32) -> Result<&Consumer, Refusal> {
        self.consumers.get(&handle).ok_or_else(unknown_consumer)
    }

    pub fn report_backlog(&self, handle: u32, is_full: bool, bus: &mut Bus) {
        if let Some(&Consumer { key, source, .. }) = self.consumers.get(&handle) {
            source
                .owners(bus)
                .for_each(|owner| bus.tell(owner, ToOwner::Backlog { consumer: key, is_full }));
        }
    }

    pub fn mark_ready(&mut self, handle: u32) {
        self.ready.push_back(handle);
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Takes a frame from each ready consumer in turn, until `out` holds a write's worth.
    pub fn write_output(&mut self, out: &mut Vec<u8>, bus: &mut Bus) {
        while out.len() < WRITE_BYTES
            && let Some(handle) = self.ready.pop_front()
        {
            let Some(consumer) = self.consumers.get_mut(&handle) else { continue };
            let taken = bus.context.outlets.write(consumer.key, out, bus.context.now);
            if taken > 0 {
                consumer.made_room(taken, bus);
                self.ready.push_back(handle);
            }
        }
    }
}

fn unknown_consumer() -> Refusal {
    violation("a frame names a consumer that does not exist")
}

fn locate_channel(channel: u32, bus: &Bus) -> Result<(ShardId, usize), Refusal> {
    let channel = channel as usize;
    if channel >= bus.context.config.channels.len() {
        return Err(violation("a frame names a channel that does not exist"));
    }
    Ok((ShardId::of_channel(channel, bus.context.shard_count), channel))
}
