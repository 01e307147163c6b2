//! What owners send to the shards of their consumers.

use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::broker::buffers::memory::Charge;
use crate::broker::model::ids::{ConsumerKey, TopicId};
use crate::broker::model::profile::Profile;
use crate::destination::Destination;

/// From an owner, to the shard of the consumers. Those that carry a message get it as a parcel.
#[derive(Debug)]
pub enum ToOutlet {
    /// From here on, the topic's messages go to these consumers, which are sorted.
    Subscribers {
        topic: TopicId,
        profile: Arc<Profile>,
        consumers: Vec<ConsumerKey>,
    },
    /// A message that is long or not ordinary, or whose topic is not ordinary.
    FanOut(TopicId),
    /// A message that some routes' subscribers are not to have.
    FanOutBut {
        topic: TopicId,
        skipped: SmallVec<[ConsumerKey; 2]>,
        is_ordinary: bool,
    },
    /// A queue's message for its `count`th time, with its destination if that is not the queue.
    Deliver {
        consumer: ConsumerKey,
        count: u32,
        destination: Option<Destination>,
    },
    /// What was delivered before this has been taken back.
    Restart(ConsumerKey),
    /// A topic's message for one subscriber: replayed, delayed, or a monitor's event.
    Offer {
        consumer: ConsumerKey,
        profile: Arc<Profile>,
    },
    /// The sender's part of a listing.
    Listing {
        consumer: ConsumerKey,
        part: Box<ListingPart>,
    },
    Gap {
        consumer: ConsumerKey,
        messages: u64,
    },
    /// The sender has delivered all that it could.
    Drained(ConsumerKey),
    /// The browser has seen all that there is.
    End(ConsumerKey),
}

#[derive(Debug)]
pub struct ListingPart {
    pub messages: Vec<Listed>,
    /// Where it cuts each of the sender's channels.
    pub cuts: Vec<(u32, u64)>,
    pub charge: Charge,
}

/// A copy of a message that stays where it is, for its `count`th delivery.
#[derive(Debug)]
pub struct Listed {
    pub profile: Arc<Profile>,
    pub count: u32,
    pub message: Bytes,
}
