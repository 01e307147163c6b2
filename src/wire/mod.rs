//! The native protocol.

pub mod codec;
