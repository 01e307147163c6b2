//! Transports: topics and queues `import` messages from NATS, and topics `export` to it. A thread
//! of this module's is a client of both systems, so nothing here touches a shard.
//!
//! ```text
//! broker ─► exporter ─► outbox ─► mapping ─► NATS
//! broker ◄─ importer ◄─ inbox  ◄─ mapping ◄─ NATS
//!   `local` drives these two      `nats` drives these
//! ```
//!
//! Both boxes are bounded and drop what does not fit, so neither system ever waits for the other.
//! Only this file, `local` and `nats` do I/O. `docs/transports.md` describes what users see.

mod backlog;
mod coverage;
mod exporter;
mod importer;
mod local;
mod mapping;
mod nats;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::timeout;

use self::backlog::Backlog;
use self::nats::Nats;
use crate::admin::Hub;
use crate::config::NatsTransport;
use crate::peers::{Peer, PeerKind};
use crate::runtime::SideThread;

/// How long a start or a change waits for its subscriptions, and a stop for the outboxes.
const PATIENCE: Duration = Duration::from_secs(1);

/// The running thread. Dropping this ends it.
#[derive(Debug)]
pub struct Transports {
    _thread: Option<SideThread>,
}

/// What the tasks of one transport share.
struct Transport {
    settings: NatsTransport,
    hub: Arc<Hub>,
    peer: Arc<Peer>,
    inbox: RefCell<Backlog>,
    outbox: RefCell<Backlog>,
    /// The inbox has something, or the configuration has changed.
    local_work: Notify,
    /// The outbox has something, or the server is back.
    nats_work: Notify,
    /// Whether it is connected to the broker, with the subscriptions that the configuration wants.
    is_aligned: watch::Sender<bool>,
}

impl Transports {
    /// Starts no thread unless a transport is defined. The new one first calls `make_way`. Returns
    /// once exports are being collected, whether or not any server can be reached.
    pub fn start(hub: Arc<Hub>, make_way: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        if hub.config().nats_transports.is_empty() {
            return Ok(Self { _thread: None });
        }
        let runtime = SideThread::runtime()?;
        let (ready, is_ready) = mpsc::channel();
        let thread = SideThread::spawn("transports", move |stopped| {
            make_way();
            LocalSet::new().block_on(&runtime, run(hub, ready, stopped));
            // A name's lookup must not hold up the stop.
            runtime.shutdown_background();
        })?;
        // The sender's end is the signal.
        let _ = is_ready.recv();
        Ok(Self { _thread: Some(thread) })
    }
}

async fn run(hub: Arc<Hub>, ready: mpsc::Sender<()>, stopped: oneshot::Receiver<()>) {
    let mut changes = hub.follow_changes();
    let start = |settings: &NatsTransport| {
        let transport = Rc::new(Transport::new(settings.clone(), hub.clone()));
        spawn_local(local::serve(transport.clone()));
        Nats::start(transport)
    };
    let all: Rc<[_]> = hub.config().nats_transports.iter().map(start).collect();
    align(&all).await;
    drop(ready);
    let followers = all.clone();
    spawn_local(async move {
        while let Some(_done) = changes.recv().await {
            align(&followers).await;
        }
    });
    let _ = stopped.await;
    let _ = timeout(PATIENCE, join_all(all.iter().map(|nats| nats.finish()))).await;
}

/// Brings the subscriptions on both sides into line with the configuration.
async fn align(all: &[Rc<Nats>]) {
    let steps = all.iter().map(async |nats| {
        let Transport { is_aligned, local_work, .. } = &*nats.transport;
        is_aligned.send_replace(false);
        local_work.notify_one();
        nats.align().await;
        let _ = is_aligned.subscribe().wait_for(|&is_aligned| is_aligned).await;
    });
    let _ = timeout(PATIENCE, join_all(steps)).await;
}

impl Transport {
    fn new(settings: NatsTransport, hub: Arc<Hub>) -> Self {
        let peer = hub.peers.add(PeerKind::Transport, &settings.name, &settings.urls.join(","));
        let backlog = |what| RefCell::new(Backlog::new(what, settings.max_backlog, peer.clone()));
        Self {
            inbox: backlog("imports that wait for the broker"),
            outbox: backlog("exports that wait for NATS"),
            settings,
            hub,
            peer,
            local_work: Notify::new(),
            nats_work: Notify::new(),
            is_aligned: watch::Sender::new(false),
        }
    }
}
