//! Fault-tolerant connections of the Rust client and the commands, against real pairs and links
//! that are cut.

mod async_client;
mod commands;
mod connecting;
mod consuming;
mod rig;
mod sending;
mod transactions;
