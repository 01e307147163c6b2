//! A client's consumers: making and ending them, passing their credit and acks to whoever keeps
//! those, and sharing the connection fairly among them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::replies::Replies;
use super::violation;
use crate::broker::Denial;
use crate::broker::ids::{Asker, ConsumerKey, ShardId};
use crate::broker::mail::{DurableRequest, Listener, Parting, ToOwner};
use crate::broker::outlet::QUEUE_FEED_BYTES;
use crate::broker::switchboard::Switchboard;
use crate::config::Prefetch;
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::store::DurableName;
use crate::wire::{
    AckRanges, BrokerFrame, ErrorCode, MAX_DURABLE_NAME_BYTES, MAX_PREFETCH, PREFETCH_UNCOUNTED,
    Refusal, Subscribe,
};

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

#[derive(Debug)]
struct Consumer {
    key: ConsumerKey,
    source: Source,
    /// Bytes written since the queue was last told of the room that they left.
    room_made: usize,
}

/// Who a client is.
#[derive(Debug, Clone, Copy)]
pub struct Identity<'a> {
    pub label: &'a Arc<str>,
    pub client_id: &'a Arc<str>,
    pub token: u64,
}

#[derive(Debug, Clone, Copy)]
enum Source {
    /// A queue, or a durable subscription.
    Queue(ShardId),
    Topic(ShardId),
    /// Any shard may own a matching topic.
    Pattern,
}

impl Source {
    fn owners(self, board: &Switchboard) -> impl Iterator<Item = ShardId> + use<> {
        board.shards().filter(move |&shard| match self {
            Self::Queue(owner) | Self::Topic(owner) => shard == owner,
            Self::Pattern => true,
        })
    }
}

impl Consuming {
    /// Returns how many shards will answer `asker`, and the consumer's prefetch.
    pub fn subscribe(
        &mut self,
        asker: Asker,
        request: Subscribe<'_>,
        identity: Identity<'_>,
        board: &mut Switchboard,
    ) -> Result<(usize, u32), Refusal> {
        let limit = |reason| Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason));
        if self.consumers.contains_key(&request.consumer) {
            return Err(violation("a consumer has the number of another"));
        } else if self.consumers.len() >= MAX_CONSUMERS {
            return limit("the connection has 262,144 consumers");
        } else if request.prefetch > MAX_PREFETCH {
            return limit("a prefetch is at most 1,000,000");
        }
        let (key, source, prefetch) = match request.kind {
            DestinationKind::Queue if !request.name.is_empty() => {
                return Err(violation("only a topic subscription can be durable"));
            }
            DestinationKind::Queue => attach(asker, request, board)?,
            DestinationKind::Topic => subscribe(asker, request, identity, board)?,
        };
        self.consumers.insert(request.consumer, Consumer { key, source, room_made: 0 });
        Ok((source.owners(board).count(), prefetch))
    }

    /// Returns how many shards will answer the asker of `parting`.
    pub fn unsubscribe(
        &mut self,
        handle: u32,
        parting: Option<Parting>,
        replies: &mut Replies,
        board: &mut Switchboard,
    ) -> usize {
        let Some(consumer) = self.consumers.remove(&handle) else { return 0 };
        for request in consumer.end(parting, board) {
            replies.push(BrokerFrame::Done { request });
        }
        matches!(consumer.source, Source::Queue(_)).into()
    }

    pub fn close_all(self, board: &mut Switchboard) {
        for consumer in self.consumers.into_values() {
            consumer.end(None, board);
        }
    }

    // Credit and acks for an unknown consumer are ignored: they may have crossed a FAILED frame.
    pub fn credit(&self, handle: u32, messages: u32, bytes: u32, board: &mut Switchboard) {
        let Some(&Consumer { key, source, .. }) = self.consumers.get(&handle) else { return };
        board.context.outlets.grant(key, messages, bytes, board.context.now);
        if let (Source::Queue(owner), 1..) = (source, messages) {
            board.tell(owner, ToOwner::Credit { consumer: key, messages, bytes: 0 });
        }
    }

    pub fn acknowledge(
        &self,
        handle: u32,
        ranges: AckRanges<'_>,
        board: &mut Switchboard,
    ) -> Result<(), Refusal> {
        if let Some(&Consumer { key, source: Source::Queue(owner), .. }) =
            self.consumers.get(&handle)
        {
            for tags in ranges {
                board.tell(owner, ToOwner::Acknowledge { consumer: key, tags: tags? });
            }
        }
        Ok(())
    }

    pub fn drain(
        &self,
        handle: u32,
        request: u32,
        replies: &mut Replies,
        board: &mut Switchboard,
    ) -> Result<(), Refusal> {
        let &Consumer { key, source, .. } = self.get(handle)?;
        if !board.context.outlets.open_drain(key, request) {
            let reason = "the consumer has 64 DRAIN requests open";
            let refusal = Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason);
            replies.push(BrokerFrame::Failed { request, refusal });
        } else if let Source::Queue(owner) = source {
            board.tell(owner, ToOwner::Drain(key));
        } else {
            board.context.outlets.finish_drain(key);
        }
        Ok(())
    }

    /// The owner of a consumer's queue or durable subscription, and what that calls the consumer.
    pub fn queue_of(&self, handle: u32) -> Result<Option<(ShardId, ConsumerKey)>, Refusal> {
        Ok(match *self.get(handle)? {
            Consumer { key, source: Source::Queue(owner), .. } => Some((owner, key)),
            _ => None,
        })
    }

    pub fn recover(
        &self,
        handle: u32,
        first_unread: u64,
        board: &mut Switchboard,
    ) -> Result<(), Refusal> {
        let (owner, consumer) = self
            .queue_of(handle)?
            .ok_or_else(|| violation("a plain topic subscription has nothing to recover"))?;
        if !board.context.outlets.has_room_for_note(consumer) {
            return Err(Denial::RepliesUnread.into());
        }
        board.tell(owner, ToOwner::Recover { consumer, first_unread });
        Ok(())
    }

    pub fn move_to_tcp(
        &self,
        handle: u32,
        channel: u32,
        sequence: u64,
        board: &mut Switchboard,
    ) -> Result<(), Refusal> {
        let (consumer, (owner, channel)) = (self.get(handle)?.key, locate_channel(channel, board)?);
        board.tell(owner, ToOwner::MoveToTcp { consumer, channel, sequence });
        Ok(())
    }

    pub fn announce_names(channel: u32, board: &mut Switchboard) -> Result<(), Refusal> {
        let (owner, channel) = locate_channel(channel, board)?;
        board.tell(owner, ToOwner::AnnounceNames { channel });
        Ok(())
    }

    fn get(&self, handle: u32) -> Result<&Consumer, Refusal> {
        self.consumers
            .get(&handle)
            .ok_or_else(|| violation("a frame names a consumer that does not exist"))
    }

    pub fn report_backlog(&self, handle: u32, is_full: bool, board: &mut Switchboard) {
        if let Some(&Consumer { key, source, .. }) = self.consumers.get(&handle) {
            source
                .owners(board)
                .for_each(|owner| board.tell(owner, ToOwner::Backlog { consumer: key, is_full }));
        }
    }

    pub fn mark_ready(&mut self, handle: u32) {
        self.ready.push_back(handle);
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Takes a frame from each ready consumer in turn, until `out` holds a write's worth.
    pub fn write_output(&mut self, out: &mut Vec<u8>, board: &mut Switchboard) {
        while out.len() < WRITE_BYTES
            && let Some(handle) = self.ready.pop_front()
        {
            let Some(consumer) = self.consumers.get_mut(&handle) else { continue };
            let taken = board.context.outlets.write(consumer.key, out, board.context.now);
            if taken > 0 {
                consumer.made_room(taken, board);
                self.ready.push_back(handle);
            }
        }
    }
}

impl Consumer {
    /// Returns the DRAIN requests that this leaves unanswered.
    fn end(&self, parting: Option<Parting>, board: &mut Switchboard) -> Vec<u32> {
        for owner in self.source.owners(board) {
            let mail = match self.source {
                Source::Queue(_) => ToOwner::Detach { consumer: self.key, parting },
                Source::Topic(_) | Source::Pattern => ToOwner::Unsubscribe(self.key),
            };
            board.tell(owner, mail);
        }
        board.context.outlets.remove(self.key)
    }

    fn made_room(&mut self, bytes: usize, board: &mut Switchboard) {
        let Source::Queue(owner) = self.source else { return };
        self.room_made += bytes;
        if self.room_made >= QUEUE_FEED_BYTES / 4 {
            let bytes = std::mem::take(&mut self.room_made);
            // By mail even on this shard: the turn is over, and mail brings another.
            board
                .context
                .postbox
                .post(owner, ToOwner::Credit { consumer: self.key, messages: 0, bytes });
        }
    }
}

fn attach(
    asker: Asker,
    request: Subscribe<'_>,
    board: &mut Switchboard,
) -> Result<(ConsumerKey, Source, u32), Refusal> {
    let queue = Destination::queue(request.pattern)?;
    let (owner, properties) =
        board.locate(&queue).ok_or_else(|| Denial::NoSuchDestination.about(&queue))?;
    let prefetch = match (request.prefetch, properties.prefetch) {
        (0, Prefetch::OnDemand) => 0,
        (0, Prefetch::Messages(prefetch)) | (prefetch, _) => prefetch,
    };
    let consumer =
        board.context.outlets.add_queue_consumer(asker.client, request.consumer, Some(&queue));
    board.tell(
        owner,
        ToOwner::Attach {
            asker,
            consumer,
            queue,
            properties,
            no_acknowledge: request.no_acknowledge,
        },
    );
    Ok((consumer, Source::Queue(owner), prefetch))
}

fn subscribe(
    asker: Asker,
    request: Subscribe<'_>,
    identity: Identity<'_>,
    board: &mut Switchboard,
) -> Result<(ConsumerKey, Source, u32), Refusal> {
    let pattern = Pattern::new(request.pattern)?;
    let unknown = || Denial::NoSuchDestination.about(format_args!("topic {pattern}"));
    let properties =
        board.context.config.catalog.resolve_subscription(&pattern).ok_or_else(unknown)?;
    let source = match Destination::topic(request.pattern) {
        Ok(topic) => Source::Topic(board.locate(&topic).ok_or_else(unknown)?.0),
        Err(_has_wildcards) => Source::Pattern,
    };
    let prefetch = match request.prefetch {
        _ if request.no_acknowledge => PREFETCH_UNCOUNTED,
        0 => properties.prefetch,
        prefetch => prefetch,
    };
    if !request.name.is_empty() {
        return attach_durable(asker, request, pattern, identity, board)
            .map(|(consumer, home)| (consumer, Source::Queue(home), prefetch));
    }
    let listens =
        request.no_acknowledge && request.accepts_multicast && !properties.channels.is_empty();
    let listener = listens.then(|| {
        Box::new(Listener {
            channels: properties.channels,
            token: identity.token,
            label: identity.label.clone(),
        })
    });
    let consumer = board.context.outlets.add_subscriber(
        asker.client,
        request.consumer,
        !request.no_acknowledge,
    );
    for owner in source.owners(board) {
        board.tell(
            owner,
            ToOwner::Subscribe {
                asker,
                consumer,
                pattern: pattern.clone(),
                listener: listener.clone(),
            },
        );
    }
    Ok((consumer, source, prefetch))
}

fn attach_durable(
    asker: Asker,
    request: Subscribe<'_>,
    pattern: Pattern,
    identity: Identity<'_>,
    board: &mut Switchboard,
) -> Result<(ConsumerKey, ShardId), Refusal> {
    if request.no_acknowledge {
        return Err(violation("a durable subscriber must acknowledge"));
    } else if request.name.len() > MAX_DURABLE_NAME_BYTES || request.name.contains(char::is_control)
    {
        return Err(Refusal::new(
            ErrorCode::INVALID_NAME,
            "a durable's name has at most 255 bytes, and no control character",
        ));
    }
    let name = DurableName { client_id: identity.client_id.clone(), name: request.name.into() };
    let home = ShardId::of_durable(&name, board.context.shard_count);
    let consumer = board.context.outlets.add_queue_consumer(asker.client, request.consumer, None);
    let request = Box::new(DurableRequest {
        name,
        pattern,
        is_shared: request.is_shared,
        connection: identity.token,
    });
    board.tell(home, ToOwner::AttachDurable { asker, consumer, request });
    Ok((consumer, home))
}

fn locate_channel(channel: u32, board: &Switchboard) -> Result<(ShardId, usize), Refusal> {
    let channel = channel as usize;
    if channel >= board.context.config.channels.len() {
        return Err(violation("a frame names a channel that does not exist"));
    }
    Ok((ShardId::of_channel(channel, board.context.shard_count), channel))
}
