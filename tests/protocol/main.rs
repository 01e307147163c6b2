//! The codec and the client, held against their specification and against arbitrary input.

mod client;
mod messages;
mod properties;
mod script;
mod vectors;
