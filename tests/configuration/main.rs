//! Loading configuration folders: what takes effect, what draws a warning, and what stops a start.
#![cfg(feature = "server")]

mod access;
mod bridges;
mod changes;
mod channels;
mod commands;
mod destinations;
mod durables;
mod folders;
mod main_file;
mod policies;
mod rewriting;
mod sample;
mod security;
mod stores;
mod support;
mod system_names;
mod transports;
