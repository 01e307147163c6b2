//! Brings what a batch of messages will need into the cache, before the first is handled.
//!
//! A message's path reads four tables, each at a place that the one before gives. With very many
//! topics in no order, each read waits for memory. Made for a whole batch at once, a table at a
//! time, those waits overlap.

use super::ids::{LinkId, ShardId, TopicId};
use super::postbox::{Batch, Item};
use super::switchboard::Switchboard;

/// With fewer topics than this the tables stay in the cache, and warming is not worth its cost.
pub const CROWD: usize = 16_384;

/// Room for the ids of one batch.
#[derive(Debug, Default)]
pub struct Warming {
    pub aliases: Vec<u32>,
    pub links: Vec<LinkId>,
    topics: Vec<TopicId>,
}

impl Switchboard {
    /// For the links from `edge` that have been put in `warming`.
    pub fn warm_links(&mut self, edge: ShardId) {
        let Warming { links, topics, .. } = &mut self.warming;
        self.owner.warm(edge, links, topics);
        self.context.outlets.warm(self.context.shard, topics);
        links.clear();
        topics.clear();
    }

    pub fn warm_mail(&mut self, from: ShardId, batch: &Batch) {
        if !self.owner.is_crowded() && !self.context.outlets.is_crowded(from) {
            return;
        }
        let Warming { links, topics, .. } = &mut self.warming;
        batch.preview(|item| match item {
            Item::Published(message) => links.push(message.link),
            Item::Forwarded { topic, .. } => topics.push(topic),
            Item::Mail(..) => {}
        });
        self.context.outlets.warm(from, topics);
        topics.clear();
        self.warm_links(from);
    }
}
