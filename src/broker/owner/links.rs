//! The owner's end of producers' links: where each leads, and which are paused.

use std::collections::BTreeMap;

use super::queues::QueueId;
use crate::broker::context::Context;
use crate::broker::ids::{LinkId, Origin, ShardId, TopicId};
use crate::broker::mail::ToEdge;
use crate::broker::{Denial, WINDOW_BYTES};
use crate::wire::record::MAX_WHOLE_BYTES;

/// A client that honours PAUSE has at most one window in flight when it is sent.
const MAX_BYTES_AFTER_PAUSE: usize = 2 * WINDOW_BYTES;

#[derive(Debug, Clone, Copy)]
pub enum Target {
    Topic(TopicId),
    Queue(QueueId),
    /// The link's messages wait for a transaction to commit.
    Staged,
    /// The destination could not be made.
    None,
}

/// The links of one edge, by id. Targets are kept apart because every message reads one.
#[derive(Debug, Default, Clone)]
struct EdgeLinks {
    targets: Vec<Target>,
    /// With the real target, which is never `Staged`.
    origins: Vec<(Origin, Target)>,
}

#[derive(Debug)]
pub struct Links {
    edges: Vec<EdgeLinks>,
    /// The bytes that each paused link has brought since.
    paused: BTreeMap<(ShardId, u32), usize>,
}

impl Links {
    pub fn new(shard_count: usize) -> Self {
        Self { edges: vec![EdgeLinks::default(); shard_count], paused: BTreeMap::new() }
    }

    pub fn insert(&mut self, edge: ShardId, link: LinkId, origin: Origin, target: Target) {
        let EdgeLinks { targets, origins } = &mut self.edges[edge.index()];
        let index = link.0 as usize;
        let length = targets.len().max(index + 1);
        targets.resize(length, Target::None);
        origins.resize(length, (origin, target));
        origins[index] = (origin, target);
        targets[index] = if origin.transaction == 0 { target } else { Target::Staged };
    }

    pub fn remove(&mut self, edge: ShardId, link: LinkId, context: &mut Context) -> Target {
        if self.paused.remove(&(edge, link.0)).is_some() {
            context.postbox.post(edge, ToEdge::Resume(self.origin(edge, link)));
        }
        self.details(edge, link).1
    }

    #[inline(always)]
    pub fn target(&self, edge: ShardId, link: LinkId) -> Target {
        self.edges[edge.index()].targets[link.0 as usize]
    }

    pub fn origin(&self, edge: ShardId, link: LinkId) -> Origin {
        self.details(edge, link).0
    }

    pub fn details(&self, edge: ShardId, link: LinkId) -> (Origin, Target) {
        self.edges[edge.index()].origins[link.0 as usize]
    }

    /// Notes that the link has brought a message of `bytes` to a full destination.
    #[cold]
    pub fn pause(&mut self, edge: ShardId, link: LinkId, bytes: usize, context: &mut Context) {
        let origin = self.origin(edge, link);
        let brought = self.paused.entry((edge, link.0)).or_insert_with(|| {
            context.counters.producers_paused += 1;
            context.postbox.post(edge, ToEdge::Pause(origin));
            0
        });
        // A long message that was begun before the pause may finish.
        *brought += bytes.min(MAX_WHOLE_BYTES);
        if *brought > MAX_BYTES_AFTER_PAUSE {
            *brought = 0;
            context
                .postbox
                .post(edge, ToEdge::Expel { client: origin.client, denial: Denial::IgnoredPause });
        }
    }

    /// Resumes the paused links whose target `has_room`.
    pub fn resume(&mut self, has_room: impl Fn(Target) -> bool, context: &mut Context) {
        self.paused.retain(|&(edge, link), _| {
            let links = &self.edges[edge.index()];
            let resumes = has_room(links.targets[link as usize]);
            if resumes {
                context.postbox.post(edge, ToEdge::Resume(links.origins[link as usize].0));
            }
            !resumes
        });
    }
}
