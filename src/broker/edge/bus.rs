//! The way from the edge to any destination's owner: a call on this shard, mail to another.

use std::sync::Arc;

use super::preload::Preload;
use crate::broker::context::Context;
use crate::broker::mail::{Published, Role, ToOwner};
use crate::broker::model::content::Content;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{LinkId, Origin, ShardId};
use crate::broker::owner::Owner;
use crate::config::Properties;
use crate::destination::Destination;

#[derive(Debug)]
pub struct Bus {
    pub owner: Owner,
    pub context: Context,
    pub preload: Preload,
    /// The links in use to each shard.
    links: Vec<slab::Slab<()>>,
}

impl Bus {
    pub fn new(mut context: Context) -> Self {
        let links = vec![slab::Slab::new(); context.shard_count];
        Self { owner: Owner::new(&mut context), context, preload: Preload::default(), links }
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        ShardId::all(self.context.shard_count)
    }

    /// The owner and the properties of `destination`, if the configuration allows it.
    pub fn locate(&self, destination: &Destination) -> Option<(ShardId, Properties)> {
        let config = &self.context.config;
        let properties = config
            .catalog
            .resolve(destination)
            .filter(|_| !config.condemned.contains(destination))?;
        Some((
            ShardId::owning(destination, properties.channel, self.context.shard_count),
            properties,
        ))
    }

    /// The owner of a destination that is on no channel.
    pub fn owner_of(&self, destination: &Destination) -> ShardId {
        ShardId::owning(destination, None, self.context.shard_count)
    }

    pub fn tell(&mut self, to: ShardId, mail: ToOwner) {
        self.tell_with(to, mail, None);
    }

    pub fn tell_with(&mut self, to: ShardId, mail: ToOwner, parcel: Option<Content<'_>>) {
        if to == self.context.shard {
            self.owner.handle(to, mail, parcel, &mut self.context);
        } else {
            self.context.postbox.post_with(to, mail, parcel);
        }
    }

    /// Links a producer to `destination`. The link can be used at once, since its messages
    /// follow it in the same mail.
    pub fn link(
        &mut self,
        owner: ShardId,
        origin: Origin,
        destination: Destination,
        publisher: Arc<Identity>,
        role: Role,
    ) -> LinkId {
        let link = LinkId(self.links[owner.index()].insert(()) as u32);
        self.tell(owner, ToOwner::Link { link, origin, destination, publisher, role });
        link
    }

    pub fn unlink(&mut self, owner: ShardId, link: LinkId) {
        self.links[owner.index()].remove(link.0 as usize);
        self.tell(owner, ToOwner::Unlink(link));
    }

    #[inline(always)]
    pub fn publish(&mut self, to: ShardId, message: Published<'_>) {
        let Published { link, receipt, content } = message;
        match content {
            _ if to == self.context.shard => self.owner.publish(to, message, &mut self.context),
            Content::Short(bytes) => self.context.postbox.publish(to, link, receipt, bytes),
            Content::Long(_) => {
                self.tell_with(to, ToOwner::Publish { link, receipt }, Some(content))
            }
        }
    }
}
