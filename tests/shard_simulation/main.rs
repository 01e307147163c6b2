//! One to eight shards and their clients, in virtual time, under a seeded scheduler.
//!
//! | Module | Job |
//! | --- | --- |
//! | `scenario` | What a seed decides before a run: configuration, destinations, load |
//! | `world` | The scheduler, and the stages of a run |
//! | `core`, `storage`, `network` | Stand in for the runtime: turns, sockets, rings and the disk |
//! | `client` | Model clients. They check each frame as it comes, and tell the ledger what they saw |
//! | `ledger` | Judges the whole history once the run is over |
//! | `faults` | Planted faults, which show that the checks can fail |
//! | `accounts` | A second family of runs, over the whole message model, whose books must balance |
//! | `bad_input` | Strangers who send arbitrary frames |
//! | `scripted` | Exact sequences, on bare shards |
//!
//! A failure prints its seed. `SHARD_SEED=N` replays that one, and `SHARD_SEED=N..M` runs a range.

mod accounts;
mod bad_input;
mod client;
mod core;
mod delivery;
mod faults;
mod ledger;
mod network;
mod scenario;
mod scripted;
mod storage;
mod world;
