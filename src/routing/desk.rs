//! What the parts of a link share.

use std::time::Instant;

use super::outbound::Outbound;
use super::stand_ins::StandIns;
use super::terms::Terms;

#[derive(Debug)]
pub struct Desk {
    /// For the link's own broker.
    pub own: Outbound,
    pub to_peer: Vec<u8>,
    pub terms: Terms,
    pub stand_ins: StandIns,
    pub now: Instant,
}
