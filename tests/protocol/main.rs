//! The codec and the client, held against their specification and against arbitrary input.

mod client;
#[cfg(feature = "server")]
mod commands;
mod messages;
mod properties;
mod script;
mod vectors;
