//! Runs the storage station on a thread of its own, so that no core waits for a disk. Its reads,
//! writes and syncs go through io_uring, or where the host refuses that, a pool of threads.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_blocking, spawn_local};
use tokio_uring::buf::BoundedBuf;

use super::mesh::{Cargo, Node};
use crate::broker::{Batch, Storage};
use crate::store::{Files, Op, StoreError, Task};

/// The files that io_uring keeps open.
const OPEN_FILES: usize = 64;
const FULL_RING_RETRY: Duration = Duration::from_millis(1);
/// How long the last writes get. Only a disk that hangs, or has no room for an ack, needs it.
const CLOSE_TIME: Duration = Duration::from_secs(30);

type Finished = (usize, Task, io::Result<()>);

#[derive(Debug)]
pub struct StorageThread {
    pub storage: Storage,
    pub node: Node,
    /// Set once every core has exited.
    pub is_closing: Arc<AtomicBool>,
}

impl StorageThread {
    /// Serves until the broker has stopped. After a failure, which `fail` is told of, nothing more
    /// is written or confirmed.
    pub fn run(mut self, uses_uring: bool, fail: impl FnOnce(StoreError)) {
        let outcome = match uses_uring.then(|| tokio_uring::Runtime::new(&tokio_uring::builder())) {
            Some(Ok(runtime)) => runtime.block_on(self.serve(Some(Ring::default()))),
            _ => match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => LocalSet::new().block_on(&runtime, self.serve(None)),
                Err(cause) => Err(StoreError::io("start", "the storage thread")(cause)),
            },
        };
        if let Err(error) = outcome {
            fail(error);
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

    async fn serve(&mut self, mut ring: Option<Ring>) -> Result<(), StoreError> {
        let doorbell = watch(self.node.doorbell.as_fd().try_clone_to_owned())
            .map_err(StoreError::io("start", "the storage thread"))?;
        let (report, mut reports) = mpsc::unbounded_channel::<Finished>();
        let (mut finished, mut in_flight, mut close_by) = (Vec::new(), 0, None);
        loop {
            let now = Instant::now();
            // Read before the mail, so that all that the cores sent is in that mail.
            let is_closing = self.is_closing.load(Ordering::Acquire);
            for peer in &mut self.node.peers {
                let from = peer.id;
                peer.receive(|batch| self.storage.receive_mail(from, batch), drop);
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
            let has_unsent_mail = self.send_mail() && !is_closing;
            while let Some((store, task)) = self.storage.poll_task() {
                in_flight += 1;
                start(store, task, ring.as_mut(), report.clone());
            }
            if is_closing && in_flight == 0 && self.storage.is_flushed() {
                return Ok(());
            } else if close_by.is_some_and(|close_by| now >= close_by) {
                return Err(StoreError::io("flush", "the stores")(io::ErrorKind::TimedOut.into()));
            }

            let deadline =
                [self.storage.deadline(), close_by, has_unsent_mail.then(|| now + FULL_RING_RETRY)]
                    .into_iter()
                    .flatten()
                    .min();
            self.node.doorbell.fall_asleep();
            if self.node.peers.iter().any(|peer| peer.has_cargo())
                || self.is_closing.load(Ordering::Acquire) != is_closing
            {
                // tokio-uring submits only as its thread parks, so even a busy turn ends that way.
                self.node.doorbell.ring();
            }
            let mut timer =
                pin!(deadline.map(|deadline| tokio::time::sleep_until(deadline.into())));
            poll_fn(|context| {
                let has_rung = doorbell
                    .poll_read_ready(context)
                    .map_ok(|mut ready| ready.clear_ready())
                    .is_ready();
                let has_finished =
                    reports.poll_recv_many(context, &mut finished, usize::MAX).is_ready();
                let is_due =
                    timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(context).is_ready());
                if has_rung || has_finished || is_due { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            self.node.doorbell.wake_up();
        }
    }

    /// Returns whether some mail has to wait for room in its ring.
    fn send_mail(&mut self) -> bool {
        let mut must_wait = false;
        for peer in &mut self.node.peers {
            if self.storage.has_mail(peer.id) && peer.has_room() {
                let mut batch = peer.spare_batch();
                self.storage.take_mail(peer.id, &mut batch);
                peer.send(Cargo::Mail(batch));
            }
            must_wait |= self.storage.has_mail(peer.id);
        }
        must_wait
    }
}

#[allow(unsafe_code)]
fn watch(descriptor: io::Result<OwnedFd>) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` keeps one descriptor open for all its life.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor?, Interest::READABLE) }?)
}

/// The files that are open for io_uring.
#[derive(Default)]
struct Ring(Rc<RefCell<HashMap<Arc<Path>, Rc<tokio_uring::fs::File>>>>);

impl Ring {
    fn open(&self, path: &Arc<Path>) -> io::Result<Rc<tokio_uring::fs::File>> {
        let mut files = self.0.borrow_mut();
        if let Some(file) = files.get(path) {
            return Ok(file.clone());
        } else if files.len() == OPEN_FILES {
            files.clear();
        }
        let file = Rc::new(tokio_uring::fs::File::from_std(
            File::options().read(true).write(true).open(path)?,
        ));
        files.insert(path.clone(), file.clone());
        Ok(file)
    }
}

fn start(
    store: usize,
    mut task: Task,
    ring: Option<&mut Ring>,
    report: mpsc::UnboundedSender<Finished>,
) {
    // The station has gone only if it has failed, and then it wants no reports.
    match (ring, task.op) {
        (Some(ring), Op::Write { .. } | Op::Sync | Op::Read { .. }) => {
            let file = ring.open(&task.path);
            spawn_local(async move {
                let outcome = perform(file, &mut task).await;
                let _ = report.send((store, task, outcome));
            });
        }
        (ring, op) => {
            // A file that is removed keeps its room for as long as it is open.
            ring.filter(|_| op == Op::Remove)
                .and_then(|ring| ring.0.borrow_mut().remove(&task.path));
            spawn_blocking(move || {
                let outcome = task.perform(&Files);
                let _ = report.send((store, task, outcome));
            });
        }
    }
}

async fn perform(file: io::Result<Rc<tokio_uring::fs::File>>, task: &mut Task) -> io::Result<()> {
    let file = file?;
    let outcome;
    match task.op {
        Op::Write { offset } => {
            (outcome, task.buffer) =
                file.write_all_at(std::mem::take(&mut task.buffer), offset).await
        }
        Op::Read { offset, length } => {
            let (read, slice) =
                file.read_exact_at(Vec::with_capacity(length).slice(..length), offset).await;
            task.buffer = slice.into_inner();
            // The journal sees for itself that the file is too short.
            outcome = read.or_else(|error| {
                if error.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(error) }
            });
        }
        _ => {
            // An open file that has been removed still syncs, and saves nothing.
            rustix::fs::access(&*task.path, rustix::fs::Access::EXISTS)?;
            outcome = file.sync_data().await;
        }
    }
    outcome
}
