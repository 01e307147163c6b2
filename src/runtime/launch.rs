//! Starts one core's thread, and chooses its driver there.

use std::io;
use std::net::TcpListener;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use core_affinity::CoreId;

use super::StartError;
use super::core::Core;
use super::driver::{Driver, Epoll, Uring};
use super::mesh::Doorbell;
use crate::config::Io;

/// A core's thread, which has its driver and waits for the word. It exits if this is dropped.
pub(super) struct Launch {
    doorbell: Arc<Doorbell>,
    thread: JoinHandle<()>,
    word: mpsc::Sender<()>,
    pub driver: Io,
    /// Why the core fell back to epoll.
    pub uring_error: Option<io::Error>,
}

type Report = Result<(Io, Option<io::Error>), StartError>;

impl Launch {
    pub fn new(
        index: usize,
        core: Core,
        cpu: CoreId,
        io: Io,
        listeners: Vec<TcpListener>,
    ) -> Result<Self, StartError> {
        let doorbell = core.node.doorbell.clone();
        let ((report, reported), (word, awaited)) = (mpsc::channel(), mpsc::channel());
        let start = Start { core, listeners, report, awaited };
        let thread = thread::Builder::new().name(format!("core-{index}")).spawn(move || {
            if !core_affinity::set_for_current(cpu) {
                tracing::warn!("cannot pin core {index} to CPU {}; it runs unpinned", cpu.id);
            }
            // The other cores would wait for this one's mail for ever.
            match panic::catch_unwind(AssertUnwindSafe(|| start.choose_driver(io))) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => tracing::error!("core {index} has failed: {error}"),
                Err(_reported_by_the_hook) => {}
            }
            std::process::exit(1);
        });
        let thread = thread.map_err(StartError::Core)?;
        let (driver, uring_error) =
            reported.recv().map_err(|error| StartError::Core(io::Error::other(error)))??;
        Ok(Self { doorbell, thread, word, driver, uring_error })
    }

    pub fn release(self) -> (Arc<Doorbell>, JoinHandle<()>) {
        // The thread is waiting, so this cannot fail.
        let _ = self.word.send(());
        (self.doorbell, self.thread)
    }
}

/// The thread's side of a [`Launch`].
struct Start {
    core: Core,
    listeners: Vec<TcpListener>,
    report: mpsc::Sender<Report>,
    awaited: mpsc::Receiver<()>,
}

impl Start {
    fn choose_driver(self, io: Io) -> io::Result<()> {
        let epoll = || Epoll::new().map_err(StartError::Core);
        match (io, (io != Io::Epoll).then(Uring::new)) {
            (Io::Auto, Some(Err(error))) => self.run(epoll(), Io::Epoll, Some(error)),
            (_, Some(uring)) => self.run(uring.map_err(StartError::Uring), Io::Uring, None),
            (_, None) => self.run(epoll(), Io::Epoll, None),
        }
    }

    fn run(
        self,
        driver: Result<impl Driver, StartError>,
        kind: Io,
        uring_error: Option<io::Error>,
    ) -> io::Result<()> {
        let Self { core, listeners, report, awaited } = self;
        let prepared = driver.and_then(|mut driver| {
            core.prepare(&mut driver, listeners).map_err(StartError::Core)?;
            Ok(driver)
        });
        match prepared {
            Ok(driver)
                if report.send(Ok((kind, uring_error))).is_ok() && awaited.recv().is_ok() =>
            {
                core.run(driver)
            }
            Ok(_) => Ok(()),
            Err(error) => report.send(Err(error)).map_err(io::Error::other),
        }
    }
}
