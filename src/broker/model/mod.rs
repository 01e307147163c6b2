//! What every part of the broker speaks of: ids, clients and their rights, a destination's
//! properties, and what is read in a message. Nothing here has a shard's state.

pub mod attributes;
pub mod content;
pub mod denial;
pub mod headers;
pub mod identity;
pub mod ids;
pub mod limits;
pub mod load;
pub mod profile;
pub mod reason;
pub mod rights;
pub mod rows;
pub mod undelivered;
