//! How the async client waits: a task reads the sockets, and wakes the calls that wait.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use tokio::time::timeout_at;

use crate::client::Error;
use crate::client::calls::{CLOSE_TIME, Wait};
use crate::client::link::Link;
use crate::client::poller::Poller;

/// The connection closes when the last of these is dropped.
#[derive(Debug, Clone)]
pub struct Yielding(Arc<Owner>);

#[derive(Debug)]
struct Owner(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    link: Mutex<Link>,
    changed: Notify,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Link> {
        // No code of the application runs under the lock, so a poisoned one is still sound.
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Yielding {
    pub fn start(link: Link) -> io::Result<Self> {
        // SAFETY: a `Poller` owns one descriptor for all its life, and the `Arc` keeps it alive.
        #[allow(unsafe_code)]
        let sockets =
            unsafe { AsyncFd::register_with_interest(link.poller.clone(), Interest::READABLE) }?;
        let shared = Arc::new(Shared { link: Mutex::new(link), changed: Notify::new() });
        tokio::spawn(Task(shared.clone()).run(sockets));
        Ok(Self(Arc::new(Owner(shared))))
    }
}

struct Task(Arc<Shared>);

impl Task {
    async fn run(self, sockets: AsyncFd<Arc<Poller>>) {
        let mut give_up_at = None;
        let mut deadline = Instant::now();
        loop {
            let readiness = timeout_at(deadline.into(), sockets.readable()).await;
            let has_read = {
                let mut link = self.0.lock();
                let has_read = link.poll();
                if Arc::strong_count(&self.0) == 1
                    && Instant::now()
                        >= *give_up_at.get_or_insert_with(|| Instant::now() + CLOSE_TIME)
                {
                    return;
                }
                if link.engine.end().is_some() {
                    return;
                }
                deadline = link.engine.deadline();
                has_read
            };
            self.0.changed.notify_waiters();
            match readiness {
                Ok(Ok(mut readiness)) if !has_read => readiness.clear_ready(),
                Ok(Err(_runtime_is_gone)) => return,
                _ => tokio::task::yield_now().await,
            }
        }
    }
}

impl Drop for Task {
    // However the task ends, its runtime's shutdown included, no call may be left waiting.
    fn drop(&mut self) {
        self.0.lock().fail(Error::lost("the connection's tokio runtime has shut down"));
        self.0.changed.notify_waiters();
    }
}

impl Wait for Yielding {
    fn with<T>(&self, act: impl FnOnce(&mut Link) -> T) -> T {
        act(&mut self.0.0.lock())
    }

    async fn until<T>(
        &self,
        deadline: Option<Instant>,
        mut check: impl FnMut(&mut Link) -> Option<T>,
    ) -> Option<T> {
        // A loop of calls that never have to wait must still let the connection's task run.
        consume_budget().await;
        loop {
            // Made before the check, so that a change just after it is not missed.
            let changed = pin!(self.0.0.changed.notified());
            if let Some(result) = self.with(&mut check) {
                return Some(result);
            }
            match deadline {
                None => changed.await,
                Some(deadline) if Instant::now() >= deadline => return None,
                Some(deadline) => drop(timeout_at(deadline.into(), changed).await),
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut link = self.0.lock();
        link.engine.close();
        link.flush();
    }
}
