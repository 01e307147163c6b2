//! What the stations tell each other. Mail from one shard to another arrives in the order posted.

pub mod postbox;
pub mod routes;
pub mod storage;
mod to_edge;
mod to_outlet;
mod to_owner;

use self::storage::{FromStorage, ToStorage};
pub use self::to_edge::ToEdge;
pub use self::to_outlet::{Listed, ListingPart, ToOutlet};
pub use self::to_owner::{
    AttachRequest, BacklogChange, Committer, ConsumerMode, DurableRequest, Parting, Preparation,
    Published, Role, SubscribeRequest, ToOwner,
};
use super::model::ids::Asker;

#[derive(Debug)]
pub enum Mail {
    Owner(ToOwner),
    Outlet(ToOutlet),
    Edge(ToEdge),
    Storage(ToStorage),
    Stored(FromStorage),
    /// Asks a whole shard for its statistics.
    Statistics(Asker),
}

impl From<ToOwner> for Mail {
    fn from(mail: ToOwner) -> Self {
        Self::Owner(mail)
    }
}

impl From<ToOutlet> for Mail {
    fn from(mail: ToOutlet) -> Self {
        Self::Outlet(mail)
    }
}

impl From<ToEdge> for Mail {
    fn from(mail: ToEdge) -> Self {
        Self::Edge(mail)
    }
}

impl From<FromStorage> for Mail {
    fn from(mail: FromStorage) -> Self {
        Self::Stored(mail)
    }
}
