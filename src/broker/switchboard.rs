//! The way from the edge to any destination's owner: a call on this shard, mail to another.

use super::context::Context;
use super::ids::{LinkId, Origin, ShardId};
use super::mail::{Content, Published, ToOwner};
use super::owner::Owner;
use crate::config::Properties;
use crate::destination::Destination;

#[derive(Debug)]
pub struct Switchboard {
    pub owner: Owner,
    pub context: Context,
    /// The links in use to each shard.
    links: Vec<slab::Slab<()>>,
}

impl Switchboard {
    pub fn new(context: Context) -> Self {
        let links = vec![slab::Slab::new(); context.shard_count];
        Self { owner: Owner::new(&context), context, links }
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        ShardId::all(self.context.shard_count)
    }

    /// The owner and the properties of `destination`, if the configuration allows it.
    pub fn locate(&self, destination: &Destination) -> Option<(ShardId, Properties)> {
        let properties = self.context.config.catalog.resolve(destination)?;
        Some((ShardId::owning(destination, properties, self.context.shard_count), properties))
    }

    pub fn tell(&mut self, to: ShardId, mail: ToOwner) {
        if to == self.context.shard {
            self.owner.handle(to, mail, &mut self.context);
        } else {
            self.context.postbox.post(to, mail);
        }
    }

    /// Links a producer to `destination`. The link can be used at once, since its messages
    /// follow it in the same mail.
    pub fn link(&mut self, origin: Origin, destination: Destination) -> Option<(ShardId, LinkId)> {
        let (owner, properties) = self.locate(&destination)?;
        let link = LinkId(self.links[owner.index()].insert(()) as u32);
        self.tell(owner, ToOwner::Link { link, origin, destination, properties });
        Some((owner, link))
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
            Content::Long(bytes) => {
                self.tell(to, ToOwner::PublishLong { link, receipt, message: bytes.clone() })
            }
        }
    }
}
