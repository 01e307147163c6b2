//! Gives the broker's state machines threads, sockets and a clock: one pinned thread for each
//! core, each with its own I/O driver, and one for the stores, all joined by rings.

mod channel_sockets;
mod core;
mod data_directory;
mod driver;
mod errands;
mod file_pool;
mod handshakes;
mod idle;
mod launch;
mod listeners;
pub mod mesh;
mod pipes;
mod recovery;
mod remote;
mod server;
mod shutdown;
mod side_thread;
mod sockets;
mod storage_thread;
mod tenure;

pub use data_directory::DataLock;
pub use driver::probe_uring;
pub(crate) use listeners::{AcceptWarning, accept, open_port};
pub(crate) use pipes::Pipe;
pub(crate) use remote::{Petitions, Remote};
pub(crate) use server::{Server, StartError};
pub(crate) use side_thread::SideThread;
pub(crate) use tenure::{Claimant, Tenure};
