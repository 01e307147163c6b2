//! Routes between brokers, served by a thread of this module's. `docs/routes.md` describes what
//! users see, and the frames.
//!
//! ```text
//! cores ◄─ a pipe ─► link ◄─ duct ─► a core's socket ◄─ TCP or TLS ─► the peer
//! ```
//!
//! A `link` is a privileged client of its own broker. It subscribes to what the peer wants
//! (`sending`), and publishes what the peer sends (`live`, `kept`). The shards decide which topics
//! cross, from the `interest` that the link gives them, and report their own subscriptions to the
//! `census`. The consumers of a queue that lives elsewhere are `borrowing`, and its owner `lending`.

mod borrowing;
mod census;
mod desk;
mod dialing;
pub mod frames;
mod greeting;
mod interest;
mod kept;
mod lending;
mod line;
mod link;
mod live;
mod outbound;
mod parts;
mod router;
mod sending;
mod stand_ins;
mod terms;
mod turns;
mod unpacking;

use std::io;
use std::sync::Arc;

use tokio::task::LocalSet;

use crate::admin::Hub;
use crate::runtime::SideThread;
use crate::wire::{ErrorCode, Refusal};

/// The running thread. Dropping this ends it, and every route.
#[derive(Debug)]
pub struct Routing {
    _thread: Option<SideThread>,
}

impl Routing {
    /// Does nothing unless `routing` is on. The new thread first calls `make_way`.
    pub fn start(hub: Arc<Hub>, make_way: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let Some(tidings) = hub.take_tidings().filter(|_| hub.config().routing) else {
            return Ok(Self { _thread: None });
        };
        let runtime = SideThread::runtime()?;
        let thread = SideThread::spawn("routing", move |stopped| {
            make_way();
            let tasks = LocalSet::new();
            tasks.spawn_local(router::serve(hub, tidings));
            let _ = tasks.block_on(&runtime, stopped);
            drop(tasks);
            // A dial may be waiting for a name server.
            runtime.shutdown_background();
        })?;
        Ok(Self { _thread: Some(thread) })
    }
}

/// The connection makes way for one on new terms.
fn changed(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::CLOSED, reason)
}

/// Two brokers understand each other, and cannot have this route.
fn not_permitted(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::NOT_PERMITTED, reason)
}
