//! Loading configuration folders: what takes effect, what draws a warning, and what stops a start.
#![cfg(feature = "server")]

mod bridges;
mod channels;
mod destinations;
mod durables;
mod folders;
mod main_file;
mod policies;
mod sample;
mod stores;
mod support;
mod system_names;
