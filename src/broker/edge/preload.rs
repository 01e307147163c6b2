//! Brings what a batch of messages will need into the cache, before the first is handled.
//!
//! A message's path reads four tables, each at a place that the one before gives. With very many
//! topics in no order, each read waits for memory. Made for a whole batch at once, a table at a
//! time, those waits overlap.

use super::bus::Bus;
use crate::broker::mail::postbox::{Batch, Item};
use crate::broker::model::ids::{LinkId, ShardId, TopicId};

/// Room for the ids of one batch.
#[derive(Debug, Default)]
pub struct Preload {
    pub aliases: Vec<u32>,
    pub links: Vec<LinkId>,
    topics: Vec<TopicId>,
}

impl Bus {
    /// For the links from `edge` that have been put in `preload`.
    pub fn preload_links(&mut self, edge: ShardId) {
        let Preload { links, topics, .. } = &mut self.preload;
        self.owner.preload(edge, links, topics);
        self.context.outlets.preload(self.context.shard, topics);
        links.clear();
        topics.clear();
    }

    pub fn preload_mail(&mut self, from: ShardId, batch: &Batch) {
        if !self.owner.needs_preload() && !self.context.outlets.needs_preload(from) {
            return;
        }
        let Preload { links, topics, .. } = &mut self.preload;
        batch.preview(|item| match item {
            Item::Published(message) => links.push(message.link),
            Item::Forwarded { topic, .. } => topics.push(topic),
            Item::Mail(..) => {}
        });
        self.context.outlets.preload(from, topics);
        topics.clear();
        self.preload_links(from);
    }
}
