//! The names by which shards refer to each other and to each other's things.

use crate::destination::Destination;
use crate::store::DurableName;

pub const MAX_SHARDS: usize = 255;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ShardId(u8);

impl ShardId {
    /// The storage station, which gets and sends mail as a shard does.
    pub const STORAGE: Self = Self(u8::MAX);

    /// The first `count` shards, at most [`MAX_SHARDS`].
    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (0..u8::MAX).take(count).map(Self)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The shard, of `count`, that sends the channel with this index.
    pub fn of_channel(channel: usize, count: usize) -> Self {
        Self((channel % count) as u8)
    }

    /// The shard, of `count`, that is the home of a durable subscription.
    pub(in crate::broker) fn of_durable(name: &DurableName, count: usize) -> Self {
        let hash = crc32fast::hash(name.client_id.as_bytes())
            ^ crc32fast::hash(name.name.as_bytes()).rotate_left(7);
        Self((hash as usize % count) as u8)
    }

    /// The shard, of `count`, that owns `destination`.
    pub(in crate::broker) fn owning(
        destination: &Destination,
        channel: Option<usize>,
        count: usize,
    ) -> Self {
        // Unseeded, so that a destination is on the same core in every run.
        let by_name = || crc32fast::hash(destination.name().as_bytes()) as usize;
        Self((channel.unwrap_or_else(by_name) % count) as u8)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ShardSet([u64; MAX_SHARDS.div_ceil(64)]);

impl ShardSet {
    #[inline(always)]
    pub fn insert(&mut self, shard: ShardId) {
        self.0[shard.index() / 64] |= 1 << (shard.index() % 64);
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn iter(mut self) -> impl Iterator<Item = ShardId> {
        std::iter::from_fn(move || {
            let (index, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
            let bit = word.trailing_zeros() as usize;
            *word &= *word - 1;
            Some(ShardId((index * 64 + bit) as u8))
        })
    }
}

slotmap::new_key_type! {
    /// A connection, on the shard that serves it.
    pub struct ClientKey;
    /// A consumer, on the shard that serves its connection.
    pub struct ConsumerKey;
}

/// A consumer, anywhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConsumerId {
    pub home: ShardId,
    pub key: ConsumerKey,
}

/// A producer's tie to one destination. The edge numbers its links to each owner densely, so that
/// the owner finds the destination by index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(pub u32);

/// A topic, on the shard that owns it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicId(pub u32);

/// Whom a link belongs to, on the edge that made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub client: ClientKey,
    pub producer: u32,
    pub alias: u32,
    /// What the producer calls itself, on any connection.
    pub producer_id: u64,
    /// The client's number for the transaction that the producer sends in, or 0.
    pub transaction: u32,
}

/// A client's request that waits for other shards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Asker {
    pub client: ClientKey,
    pub request: u32,
}

/// A PUBLISH frame whose messages are on their way to their owners.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticket {
    pub client: ClientKey,
    pub producer: u32,
    pub number: u64,
}

/// One commit of one client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TransactionId {
    pub edge: ShardId,
    pub client: ClientKey,
    pub commit: u64,
}

/// One who has a backlog of a topic's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subscriber {
    Live(ConsumerId),
    /// A durable or shared subscription, by its id.
    Durable(u64),
}

/// A request of a client on `edge`.
#[derive(Debug, Clone, Copy)]
pub struct Caller {
    pub edge: ShardId,
    pub asker: Asker,
}
