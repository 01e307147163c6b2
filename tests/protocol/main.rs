//! The codec and the client, held against their specification and against arbitrary input.

#[cfg(feature = "tokio")]
mod api;
mod client;
#[cfg(feature = "server")]
mod commands;
mod growth;
mod messages;
mod properties;
mod script;
mod vectors;
