//! A thread that serves beside the cores for as long as its owner keeps it.

use std::io;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// Dropping it tells the thread to stop, and waits for that.
#[derive(Debug)]
pub struct SideThread(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl SideThread {
    /// One for a side thread to run.
    pub fn runtime() -> io::Result<Runtime> {
        Builder::new_current_thread().enable_all().build()
    }

    /// Calls `prepare` on a new thread, and then runs the tasks of `runtime` there.
    pub fn serve(
        name: &str,
        runtime: Runtime,
        prepare: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        Self::spawn(name, move |stopped| {
            prepare();
            let _ = runtime.block_on(stopped);
        })
    }

    /// `serve` must return once the future that it is given is ready.
    pub fn spawn(
        name: &str,
        serve: impl FnOnce(oneshot::Receiver<()>) + Send + 'static,
    ) -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name(name.into()).spawn(move || serve(stopped))?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for SideThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
