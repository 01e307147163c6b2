//! The control thread: logins, admin commands and HTTP. It may wait and may take its time, and it
//! reaches the cores only by short errands.

pub mod commands;
mod courier;
pub mod http;
mod hub;
pub mod language;
mod logins;
mod petitions;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use hub::{Hub, Tidings};
use tokio::sync::oneshot;

use crate::config::{Config, Folder};
use crate::runtime::Server;

/// How long a file that is being written, or a password that is being hashed, gets at the end.
const CLOSE_TIME: Duration = Duration::from_secs(5);

/// Dropping it ends the thread.
#[derive(Debug)]
pub struct Control {
    pub hub: Arc<Hub>,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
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
        let (stop, stopped) = oneshot::channel();
        let make_way = server.way_maker();
        let thread = thread::Builder::new().name("control".into()).spawn(move || {
            make_way();
            // The sender's end is the signal.
            let _ = runtime.block_on(stopped);
            runtime.shutdown_timeout(CLOSE_TIME);
        })?;
        Ok(Self { hub, thread: Some((stop, thread)) })
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
