//! The multicast sender and receivers, joined by a simulated network in virtual time.
//!
//! Every run is decided by its seed, which a failure prints. `MULTICAST_SEED=N` runs the randomised
//! tests with that seed alone.

#![cfg(feature = "server")]

mod bad_input;
mod host;
mod loss;
mod protocol_doc;
mod repair;
mod replay;
mod stream;
mod world;
