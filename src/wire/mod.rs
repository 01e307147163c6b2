//! The native protocol.

pub mod codec;
pub mod record;
