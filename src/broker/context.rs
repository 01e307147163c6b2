//! What every station of a shard works with, and the way from an owner to any consumer's outlet.

use std::sync::Arc;
use std::time::Instant;

use super::Denial;
use super::counters::Counters;
use super::ids::{ShardId, TopicId};
use super::mail::{Content, Mail, ToEdge, ToOutlet};
use super::memory::{Account, Memory};
use super::outlet::Outlets;
use super::postbox::Postbox;
use super::storage::mail::{Caller, ToStorage};
use crate::config::Config;
use crate::wire::Statistic;
use crate::wire::record::MAX_MESSAGE_BYTES;

#[derive(Debug)]
pub struct Context {
    pub shard: ShardId,
    pub shard_count: usize,
    pub now: Instant,
    pub config: Arc<Config>,
    pub memory: Memory,
    pub account: Account,
    /// Frames and commits whose answer the storage station owes.
    pub awaiting_storage: usize,
    pub counters: Counters,
    pub postbox: Postbox,
    pub outlets: Outlets,
}

impl Context {
    pub fn new(
        shard: ShardId,
        shard_count: usize,
        config: Arc<Config>,
        memory: &Memory,
        now: Instant,
    ) -> Self {
        Self {
            shard,
            shard_count,
            now,
            memory: memory.clone(),
            account: Account::new(memory),
            awaiting_storage: 0,
            counters: Counters::default(),
            postbox: Postbox::new(shard_count),
            outlets: Outlets::new(&config, shard_count),
            config,
        }
    }

    /// Sends one copy of a topic's message to the shard `home`, for all its subscribers there.
    #[inline(always)]
    pub fn forward(&mut self, home: ShardId, topic: TopicId, content: Content<'_>) {
        match content {
            _ if home == self.shard => {
                self.outlets.fan_out(home, topic, content, &mut self.counters)
            }
            Content::Short(bytes) => self.postbox.forward(home, topic, bytes),
            Content::Long(_) => {
                self.postbox.post_with(home, ToOutlet::FanOut(topic), Some(content))
            }
        }
    }

    #[inline]
    pub fn tell_outlet(&mut self, home: ShardId, mail: ToOutlet, parcel: Option<Content<'_>>) {
        if home == self.shard {
            self.handle_outlet(home, mail, parcel);
        } else {
            self.postbox.post_with(home, mail, parcel);
        }
    }

    #[inline]
    pub fn handle_outlet(&mut self, from: ShardId, mail: ToOutlet, parcel: Option<Content<'_>>) {
        self.outlets.handle(from, mail, parcel, &mut self.counters);
    }

    pub fn tell_storage(&mut self, mail: ToStorage, parcel: Option<Content<'_>>) {
        self.postbox.post_with(ShardId::STORAGE, Mail::Storage(mail), parcel);
    }

    pub fn answer(&mut self, Caller { edge, asker }: Caller, result: Result<(), Denial>) {
        self.postbox.post(edge, ToEdge::Answer { asker, result });
    }

    /// How far past `max_msg_memory` messages in transit may go. With swapping on, queues may have
    /// filled it, and a long message or a transaction must still get through to the disk.
    pub fn headroom(&self) -> u64 {
        if self.config.msg_swapping { MAX_MESSAGE_BYTES as u64 } else { 0 }
    }

    pub fn statistics(&self) -> Vec<Statistic> {
        let mut rows = Vec::new();
        self.counters.statistics(&mut rows);
        self.outlets.statistics(&mut rows);
        if self.shard.index() == 0 {
            rows.push(Statistic::new("cores", &[], self.shard_count as u64));
            rows.push(Statistic::new("message_memory_bytes", &[], self.memory.used_bytes()));
        }
        rows
    }
}
