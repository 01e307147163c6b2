//! Runs the storage station on a thread of its own, so that no core waits for a disk.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_local};

use super::errands::Errands;
use super::file_pool::{FilePool, Finished};
use super::mesh::Node;
use super::tenure::Tenure;
use crate::broker::{Batch, Storage};
use crate::store::postgres::{Database, Volume};
use crate::store::{Op, StoreError};

const FULL_RING_RETRY: Duration = Duration::from_millis(1);
/// How long the last writes get. Only a disk that hangs, or has no room for an ack, needs it.
const CLOSE_TIME: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct StorageThread {
    pub storage: Storage,
    pub node: Node,
    pub errands: Errands<Storage>,
    /// Set once every core has exited.
    pub is_closing: Arc<AtomicBool>,
    pub tenure: Arc<Tenure>,
}

impl StorageThread {
    /// Serves until the broker has stopped. After a failure, which `fail` is told of, nothing more
    /// is written or confirmed.
    pub fn run(mut self, uses_uring: bool, fail: impl FnOnce(StoreError)) {
        let outcome = match uses_uring.then(|| tokio_uring::Runtime::new(&tokio_uring::builder())) {
            Some(Ok(runtime)) => runtime.block_on(self.serve(FilePool::new(true))),
            _ => match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => LocalSet::new().block_on(&runtime, self.serve(FilePool::new(false))),
                Err(cause) => Err(StoreError::io("start", "the storage thread")(cause)),
            },
        };
        if let Err(error) = outcome {
            fail(error);
            drop(self.errands);
            // The cores stop only once their mail has been taken.
            while !self.is_closing.load(Ordering::Acquire) {
                self.node
                    .peers
                    .iter_mut()
                    .for_each(|peer| peer.receive(|batch| *batch = Batch::default(), drop));
                std::thread::sleep(FULL_RING_RETRY);
            }
        }
    }

    async fn serve(&mut self, mut files: FilePool) -> Result<(), StoreError> {
        let doorbell = watch(self.node.doorbell.as_fd().try_clone_to_owned())
            .map_err(StoreError::io("start", "the storage thread"))?;
        let (report, mut reports) = mpsc::unbounded_channel::<Finished>();
        let (mut finished, mut in_flight, mut close_by) = (Vec::new(), 0, None);
        let (mut has_skipped_park, mut check_at) = (false, Instant::now());
        let tenure = self.tenure.clone();
        let homes = Vec::from_iter(self.storage.directories().map(|directory| {
            tenure.databases.iter().find(|database| directory.starts_with(database.root()))
        }));
        let (mut news, mut has_news) = (news_of(&tenure.databases), true);

        loop {
            let now = Instant::now();
            // Read before the mail, so that all that the cores sent is in that mail.
            let is_closing = self.is_closing.load(Ordering::Acquire);
            for peer in &mut self.node.peers {
                let from = peer.id;
                peer.receive(|batch| self.storage.receive_mail(from, batch), drop);
            }
            while let Ok(errand) = self.errands.try_recv() {
                errand(&mut self.storage);
            }
            if has_news {
                for (store, home) in homes.iter().enumerate() {
                    let is_out = home.is_some_and(|database| database.outage().is_some());
                    self.storage.set_outage(store, is_out, now);
                }
            }
            // After the writes and before their confirmations, so whoever takes over finds them.
            let is_checked =
                std::mem::take(&mut has_news) || !finished.is_empty() || now >= check_at;
            if is_checked {
                self.tenure.check()?;
                check_at = now + self.tenure.placed.failover.heartbeat;
            }
            in_flight -= finished.len();
            for (store, task, outcome) in finished.drain(..) {
                self.storage.complete(store, task, outcome, now)?;
            }
            if is_closing && close_by.is_none() {
                close_by = Some(now + CLOSE_TIME);
                self.storage.close();
            }
            self.storage.end_turn(now)?;
            let has_unsent_mail = self.node.send_mail(&mut self.storage) && !is_closing;
            let mut tasks = std::iter::from_fn(|| self.storage.poll_task()).peekable();
            if !is_checked && tasks.peek().is_some() {
                self.tenure.check()?;
            }
            while let Some((store, task)) = tasks.next() {
                in_flight += 1;
                let is_alone = in_flight == 1 && tasks.peek().is_none();
                if let Some(database) = homes[store] {
                    if task.op == Op::Sync {
                        // Its writes have committed.
                        finished.push((store, task, Ok(())));
                    } else {
                        let report = report.clone();
                        database.submit(task, move |task, outcome| {
                            drop(report.send((store, task, outcome)))
                        });
                    }
                } else if let Some(outcome) = files.try_inline(&task, is_alone) {
                    has_skipped_park &= task.op != Op::Sync;
                    finished.push((store, task, outcome));
                } else {
                    files.start(store, task, report.clone());
                }
            }
            // An inline write and its sync are followed up at once, unless mail has come as well: a
            // busy thread must still park.
            if !finished.is_empty()
                && !self.node.peers.iter().any(|peer| peer.has_cargo())
                && !std::mem::replace(&mut has_skipped_park, true)
            {
                continue;
            }
            has_skipped_park = false;
            if is_closing && in_flight == 0 && self.storage.is_flushed() {
                return Ok(());
            } else if is_closing
                && self.storage.is_flushed_but_for_outages()
                && let Some(outage) = tenure.databases.iter().find_map(Database::outage)
            {
                return if self.storage.is_flushed() { Ok(()) } else { Err(outage) };
            } else if close_by.is_some_and(|close_by| now >= close_by) {
                return Err(StoreError::io("flush", "the stores")(io::ErrorKind::TimedOut.into()));
            }

            let retry_at = has_unsent_mail.then(|| now + FULL_RING_RETRY);
            let deadlines = [self.storage.deadline(), close_by, retry_at];
            let deadline = deadlines.into_iter().flatten().fold(check_at, Instant::min);
            self.node.doorbell.fall_asleep();
            if !finished.is_empty()
                || !self.errands.is_empty()
                || self.node.peers.iter().any(|peer| peer.has_cargo())
                || self.is_closing.load(Ordering::Acquire) != is_closing
            {
                // tokio-uring submits only as its thread parks, so even a busy turn ends that way.
                self.node.doorbell.ring();
            }
            let mut timer = pin!(tokio::time::sleep_until(deadline.into()));
            poll_fn(|context| {
                let has_rung = doorbell
                    .poll_read_ready(context)
                    .map_ok(|mut ready| ready.clear_ready())
                    .is_ready();
                let has_finished =
                    reports.poll_recv_many(context, &mut finished, usize::MAX).is_ready();
                let is_due = timer.as_mut().poll(context).is_ready();
                has_news |= matches!(news.poll_recv(context), Poll::Ready(Some(())));
                if has_rung || has_finished || is_due || has_news {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .await;
            self.node.doorbell.wake_up();
        }
    }
}

/// Tells of each change in a database's condition.
fn news_of(databases: &[Database]) -> mpsc::Receiver<()> {
    let (tell, news) = mpsc::channel(1);
    for database in databases {
        let (mut condition, tell) = (database.watch(), tell.clone());
        spawn_local(async move {
            while condition.changed().await.is_ok() && tell.send(()).await.is_ok() {}
        });
    }
    news
}

#[allow(unsafe_code)]
fn watch(descriptor: io::Result<OwnedFd>) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` keeps one descriptor open for all its life.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor?, Interest::READABLE) }?)
}
