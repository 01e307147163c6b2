//! The control thread: logins, admin commands and HTTP. It may wait and may take its time, and it
//! reaches the cores only by short errands.

mod browse;
pub(crate) mod commands;
mod courier;
pub(crate) mod http;
mod hub;
pub mod language;
mod logins;
mod outages;
mod petitions;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use hub::{Hub, Tidings};

use crate::config::{Config, Folder};
use crate::runtime::{Server, SideThread};

/// How long a file that is being written, or a password that is being hashed, gets at the end.
const CLOSE_TIME: Duration = Duration::from_secs(5);

/// Dropping it ends the thread.
#[derive(Debug)]
pub struct Control {
    pub hub: Arc<Hub>,
    _thread: SideThread,
}

impl Control {
    /// `config` is what `server` was started with, and `folder` its files.
    pub fn start(
        server: &mut Server,
        config: Config,
        folder: Folder,
        ports: http::Ports,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_name("control-worker")
            .build()?;
        let hub = Arc::new(Hub::new(server.remote(), server.peers(), config, folder));
        if let Some(petitions) = server.take_petitions() {
            runtime.spawn(petitions::serve(hub.clone(), petitions));
        }
        ports.serve(&hub, runtime.handle())?;
        let make_way = server.way_maker();
        let thread = SideThread::spawn("control", move |stopped| {
            make_way();
            let _ = runtime.block_on(stopped);
            runtime.shutdown_timeout(CLOSE_TIME);
        })?;
        Ok(Self { hub, _thread: thread })
    }
}
