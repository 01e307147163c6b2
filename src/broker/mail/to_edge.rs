//! What owners and the storage station answer to the shard of a client.

use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{Asker, ClientKey, ConsumerKey, Origin, Ticket};
use crate::wire::{ChannelInvite, Statistic};

/// From an owner, to the shard of a client.
#[derive(Debug)]
pub enum ToEdge {
    Settled(Ticket),
    Refused { origin: Origin, sequence: u64, denial: Denial },
    Bridged { client: ClientKey, producer: u32, result: Result<(), Denial> },
    Pause(Origin),
    Resume(Origin),
    Expel { client: ClientKey, denial: Denial },
    Cancel { consumer: ConsumerKey, denial: Denial },
    Invite { consumer: ConsumerKey, invite: Box<ChannelInvite> },
    StreamEnd { consumer: ConsumerKey, channel: usize, next_sequence: u64 },
    Answer { asker: Asker, result: Result<(), Denial> },
    Statistics { asker: Asker, rows: Vec<Statistic> },
}
