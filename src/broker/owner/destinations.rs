//! This shard's queues and topics, for what is done alike to both: making them, pinning them,
//! stamping their messages, and `flowControl`.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::Room;
use super::channels::Channels;
use super::queues::{QueueId, Queues};
use super::stamping::Stamper;
use super::topics::Topics;
use crate::broker::context::Context;
use crate::broker::mail::storage::Placement;
use crate::broker::model::content::Content;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ShardId, TopicId};
use crate::broker::model::load::Shift;
use crate::broker::model::profile::Profile;
use crate::broker::model::undelivered;
use crate::destination::{Destination, DestinationKind, is_temporary};
use crate::message::DeliveryMode;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Topic(TopicId),
    Queue(QueueId),
}

#[derive(Debug)]
pub struct Destinations {
    pub topics: Topics,
    pub queues: Queues,
    pub channels: Channels,
    stamper: Stamper,
    /// The temporary destinations that exist. Each is pinned, and has a count of the connections
    /// that have made it: a session's new one may do so before the end of its last is known here.
    temporaries: HashMap<Destination, (Target, u32)>,
    /// Those whose `flowControl` holds producers back. Each is pinned.
    engaged: BTreeSet<Target>,
}

impl Destinations {
    pub fn new(context: &mut Context) -> Self {
        let mut all = Self {
            topics: Topics::default(),
            queues: Queues::default(),
            channels: Channels::new(context),
            stamper: Stamper::default(),
            temporaries: HashMap::default(),
            engaged: BTreeSet::new(),
        };
        all.establish(&undelivered::queue(), context);
        for index in 0.. {
            if !all.make_static(index, context) {
                break;
            }
        }
        all
    }

    /// Makes the configuration's static destination with this index, if it is this shard's.
    /// Returns whether there is one.
    pub fn make_static(&mut self, index: usize, context: &mut Context) -> bool {
        let destination = context.config.catalog.static_destinations().nth(index).cloned();
        destination.map(|destination| self.establish(&destination, context)).is_some()
    }

    fn establish(&mut self, destination: &Destination, context: &mut Context) {
        let channel = context.config.catalog.resolve(destination).and_then(|it| it.channel);
        if ShardId::owning(destination, channel, context.shard_count) == context.shard {
            let target = self.make(destination.clone(), context);
            self.unpin(target.expect("static destinations have no limit"), context);
        }
    }

    /// How many producers are linked to `target`.
    pub fn producers(&mut self, target: Target) -> &mut u32 {
        match target {
            Target::Queue(queue) => &mut self.queues.touch(queue).producers,
            Target::Topic(topic) => self.topics.producers(topic),
        }
    }

    /// `destination`, pinned. Any but a temporary one is made if need be.
    pub fn open(
        &mut self,
        destination: Destination,
        context: &mut Context,
    ) -> Result<Target, Denial> {
        self.look_up(&destination)?;
        self.make(destination, context)
    }

    pub fn temporary(&self, name: &Destination) -> Option<Target> {
        self.temporaries.get(name).map(|&(target, _)| target)
    }

    pub fn look_up(&self, destination: &Destination) -> Result<(), Denial> {
        let exists =
            !is_temporary(destination.name()) || self.temporaries.contains_key(destination);
        exists.then_some(()).ok_or(Denial::NoSuchTemporary)
    }

    fn make(&mut self, destination: Destination, context: &mut Context) -> Result<Target, Denial> {
        match destination.kind() {
            DestinationKind::Queue => self.queues.open(destination, context).map(Target::Queue),
            DestinationKind::Topic => self.topics.open(destination, context).map(Target::Topic),
        }
    }

    pub fn pin(&mut self, target: Target) {
        match target {
            Target::Queue(queue) => self.queues.pin(queue),
            Target::Topic(topic) => self.topics.pin(topic),
        }
    }

    pub fn unpin(&mut self, target: Target, context: &mut Context) {
        match target {
            Target::Queue(queue) => self.queues.unpin(queue),
            Target::Topic(topic) => self.topics.unpin(topic, &mut self.channels, context),
        }
    }

    pub fn create_temporary(
        &mut self,
        name: Destination,
        context: &mut Context,
    ) -> Result<(), Denial> {
        if let Some((_, makers)) = self.temporaries.get_mut(&name) {
            *makers += 1;
            return Ok(());
        }
        let target = self.make(name.clone(), context)?;
        self.set_deleted(target, false);
        self.temporaries.insert(name, (target, 1));
        Ok(())
    }

    pub fn delete_temporary(&mut self, name: &Destination, context: &mut Context) {
        if let Some((_, makers @ 2..)) = self.temporaries.get_mut(name) {
            *makers -= 1;
        } else if let Some((target, _)) = self.temporaries.remove(name) {
            self.set_deleted(target, true);
            self.unpin(target, context);
        }
    }

    fn set_deleted(&mut self, target: Target, is_deleted: bool) {
        match target {
            Target::Queue(queue) => self.queues.set_deleted(queue, is_deleted),
            Target::Topic(topic) => self.topics.set_deleted(topic, is_deleted),
        }
    }

    #[inline]
    pub fn profile(&self, target: Target) -> &Arc<Profile> {
        profile(&self.queues, &self.topics, target)
    }

    /// The message as `target` takes it, unless that is as it was sent.
    #[inline]
    pub fn stamp(
        &mut self,
        target: Target,
        content: Content<'_>,
        publisher: &Identity,
        context: &mut Context,
    ) -> Result<Option<Bytes>, Denial> {
        let is_marked = matches!(target, Target::Topic(topic)
            if self.topics.excludes(topic, publisher.mark, &mut self.channels, context));
        let profile = profile(&self.queues, &self.topics, target);
        let stamped =
            self.stamper.stamp(content, &profile.policy, publisher, is_marked, context)?;
        if profile.is_global && content.mode() == DeliveryMode::Persistent {
            return Ok(self
                .stamper
                .identify(stamped.as_deref().unwrap_or(content.bytes()))
                .or(stamped));
        }
        Ok(stamped)
    }

    /// Takes a stamped message, and returns where it must be kept, if anywhere.
    #[inline]
    pub fn publish(
        &mut self,
        target: Target,
        content: Content<'_>,
        publisher: &Identity,
        context: &mut Context,
    ) -> Result<(Room, Option<Placement>), Denial> {
        let (room, placement) = match target {
            Target::Queue(queue) => {
                (Room::Ample, self.queues.touch(queue).accept(content, context)?)
            }
            Target::Topic(topic) => {
                let Self { topics, channels, .. } = self;
                let placement = topics.accept(topic, content, publisher, channels, context)?;
                let room = topics.release(topic, content, publisher.mark, channels, context);
                if let (Err(_), Some(placement)) = (room, &placement) {
                    self.write_off(placement, content.bytes().len());
                }
                (room?, placement)
            }
        };
        Ok((if self.engage(target, context) { Room::Full } else { room }, placement))
    }

    /// A message that was counted for its holders will not reach them.
    pub fn write_off(&mut self, placement: &Placement, length: usize) {
        if placement.topic.is_some() {
            self.topics.count_placed(placement, Shift::Down, length);
        } else if let Some(queue) = self.queues.touch_holder(&placement.holders[0]) {
            queue.backing_mut().write_off(length);
        }
    }

    #[inline]
    pub fn is_held_back(&self, target: Target) -> bool {
        match target {
            Target::Queue(queue) => self.queues.get(queue).is_held_back(),
            Target::Topic(topic) => self.topics.is_held_back(topic),
        }
    }

    /// Returns whether `flowControl` holds the target's producers back, and if so watches it.
    #[inline]
    pub fn engage(&mut self, target: Target, context: &mut Context) -> bool {
        let is_held_back = self.is_held_back(target);
        if is_held_back && self.engaged.insert(target) {
            self.pin(target);
            context.announce_about("flow.engaged", &self.profile(target).destination);
        }
        is_held_back
    }

    /// Returns whether some destination has stopped holding its producers back.
    pub fn disengage(&mut self, context: &mut Context) -> bool {
        let eased: Vec<_> =
            self.engaged.iter().copied().filter(|&it| !self.is_held_back(it)).collect();
        for &target in &eased {
            self.engaged.remove(&target);
            context.announce_about("flow.disengaged", &self.profile(target).destination);
            self.unpin(target, context);
        }
        !eased.is_empty()
    }

    pub fn has_room(&self, target: Target) -> bool {
        !self.engaged.contains(&target)
            && !matches!(target, Target::Topic(topic) if !self.topics.has_room(topic, &self.channels))
    }
}

#[inline]
fn profile<'a>(queues: &'a Queues, topics: &'a Topics, target: Target) -> &'a Arc<Profile> {
    match target {
        Target::Queue(queue) => queues.get(queue).profile(),
        Target::Topic(topic) => topics.profile(topic),
    }
}
