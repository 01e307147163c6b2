//! What a shard counts and times, for its statistics.

pub mod counters;
pub mod meter;
