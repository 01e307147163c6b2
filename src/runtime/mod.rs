//! Gives the broker's state machines threads, sockets and a clock: one pinned thread for each
//! core, each with its own I/O driver, joined by rings.

mod channel_sockets;
mod core;
mod data_directory;
mod driver;
mod idle;
mod listeners;
pub mod mesh;
mod server;
mod shutdown;
mod sockets;

pub use driver::probe_uring;
pub use server::{Server, StartError};
