//! The owner's end of producers' links: where each leads, and which are paused.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::destinations::{Destinations, Target};
use crate::broker::context::Context;
use crate::broker::mail::{Role, ToEdge};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{LinkId, Origin, ShardId, TopicId};
use crate::broker::model::limits::WINDOW_BYTES;
use crate::destination::{Destination, is_temporary};
use crate::wire::record::MAX_WHOLE_BYTES;

/// A client that honours PAUSE has at most one window in flight when it is sent.
const MAX_BYTES_AFTER_PAUSE: usize = 2 * WINDOW_BYTES;

#[derive(Debug, Clone)]
pub struct Link {
    pub origin: Origin,
    pub destination: Destination,
    /// It is pinned. There is none for a temporary destination, which ends whoever is linked to it,
    /// or for one that could not be made.
    pub target: Option<Target>,
    pub publisher: Arc<Identity>,
    pub role: Role,
}

impl Link {
    pub fn announce(&self, event: &str, context: &mut Context) {
        if self.role == Role::Originals {
            context.announce(event, |details| {
                _ = details.add_connection(&self.publisher).add_destination(&self.destination)
            });
        }
    }
}

/// The links of one edge, by id.
#[derive(Debug, Default, Clone)]
struct EdgeLinks {
    /// Of the links that lead straight to a topic. Kept apart, because every quote reads one.
    topics: Vec<Option<TopicId>>,
    links: Vec<Option<Link>>,
}

#[derive(Debug)]
pub struct Links {
    edges: Vec<EdgeLinks>,
    /// The bytes that each paused link has brought since.
    paused: BTreeMap<(ShardId, LinkId), usize>,
}

impl Links {
    pub fn new(shard_count: usize) -> Self {
        Self { edges: vec![EdgeLinks::default(); shard_count], paused: BTreeMap::new() }
    }

    pub fn insert(&mut self, edge: ShardId, id: LinkId, link: Link) {
        let EdgeLinks { topics, links } = &mut self.edges[edge.index()];
        let index = id.0 as usize;
        let length = links.len().max(index + 1);
        topics.resize(length, None);
        links.resize(length, None);
        topics[index] = match link.target {
            Some(Target::Topic(topic)) if link.origin.transaction == 0 => Some(topic),
            _ => None,
        };
        links[index] = Some(link);
    }

    pub fn remove(&mut self, edge: ShardId, id: LinkId, context: &mut Context) -> Link {
        if self.paused.remove(&(edge, id)).is_some() {
            context.postbox.post(edge, ToEdge::Resume(self.get(edge, id).origin));
        }
        self.edges[edge.index()].links[id.0 as usize].take().expect("a link is removed once")
    }

    #[inline(always)]
    pub fn topic(&self, edge: ShardId, id: LinkId) -> Option<TopicId> {
        self.edges[edge.index()].topics[id.0 as usize]
    }

    /// As [`Self::topic`], for a link that may be yet to come, or may have gone.
    #[inline]
    pub fn find_topic(&self, edge: ShardId, id: LinkId) -> Option<TopicId> {
        *self.edges.get(edge.index())?.topics.get(id.0 as usize)?
    }

    #[inline]
    pub fn get(&self, edge: ShardId, id: LinkId) -> &Link {
        self.find(edge, id).expect("a link's messages come before its removal")
    }

    #[inline]
    pub fn find(&self, edge: ShardId, id: LinkId) -> Option<&Link> {
        self.edges[edge.index()].links[id.0 as usize].as_ref()
    }

    /// Where the link leads now.
    #[inline]
    pub fn follow(
        &mut self,
        edge: ShardId,
        id: LinkId,
        destinations: &mut Destinations,
        context: &mut Context,
    ) -> Result<Target, Denial> {
        let link = self.get(edge, id);
        match link.target {
            Some(target) => Ok(target),
            None if link.role == Role::ForbiddenCopies => Err(Denial::NotAuthorized),
            None if is_temporary(link.destination.name()) => {
                destinations.temporary(&link.destination).ok_or(Denial::NoSuchTemporary)
            }
            None => {
                let target = destinations.open(link.destination.clone(), context)?;
                *destinations.producers(target) += u32::from(link.role == Role::Originals);
                self.insert(edge, id, Link { target: Some(target), ..link.clone() });
                Ok(target)
            }
        }
    }

    /// Notes that the link has brought a message of `bytes` to a full destination.
    #[cold]
    pub fn pause(&mut self, edge: ShardId, id: LinkId, bytes: usize, context: &mut Context) {
        let origin = self.get(edge, id).origin;
        let brought = self.paused.entry((edge, id)).or_insert_with(|| {
            context.counters.producers_paused += 1;
            context.postbox.post(edge, ToEdge::Pause(origin));
            0
        });
        // A long message that was begun before the pause may finish.
        *brought += bytes.min(MAX_WHOLE_BYTES);
        if *brought > MAX_BYTES_AFTER_PAUSE {
            *brought = 0;
            let denial = Denial::IgnoredPause;
            context.postbox.post(edge, ToEdge::Expel { client: origin.client, denial });
        }
    }

    /// Resumes the paused links whose destination has room.
    pub fn resume(&mut self, destinations: &Destinations, context: &mut Context) {
        self.paused.retain(|&(edge, id), _| {
            let link = self.edges[edge.index()].links[id.0 as usize].as_ref();
            let resumed = link.filter(|link| {
                let target = link.target.or(destinations.temporary(&link.destination));
                target.is_none_or(|target| destinations.has_room(target))
            });
            resumed
                .inspect(|link| context.postbox.post(edge, ToEdge::Resume(link.origin)))
                .is_none()
        });
    }
}
