//! Does the journals' tasks: reads, writes and syncs through io_uring, and the rest, or where the
//! host refuses io_uring all of them, on a pool of threads. What takes less time than handing it
//! over is done on the calling thread.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;
use tokio::task::{spawn_blocking, spawn_local};
use tokio_uring::buf::BoundedBuf;

use crate::store::{Files, Op, Task};

const OPEN_FILES: usize = 64;
/// A write this short is a copy into the page cache that takes a few microseconds. Most file systems
/// cannot do it within io_uring, and handing it to a worker and back takes ten times that.
const INLINE_WRITE_BYTES: usize = 64 * 1024;
/// The two handovers are a tenth or more of a sync this quick.
const INLINE_SYNC_TIME: Duration = Duration::from_micros(300);

/// A task, with the number of its store and its outcome.
pub type Finished = (usize, Task, io::Result<()>);

pub struct FilePool {
    uses_uring: bool,
    open: HashMap<Arc<Path>, OpenFile>,
}

struct OpenFile {
    plain: File,
    ring: Option<Rc<RingFile>>,
}

struct RingFile {
    file: tokio_uring::fs::File,
    /// Whether its last sync took less than [`INLINE_SYNC_TIME`].
    syncs_quickly: Cell<bool>,
}

impl RingFile {
    fn new(file: File) -> Self {
        Self { file: tokio_uring::fs::File::from_std(file), syncs_quickly: Cell::new(false) }
    }

    fn note_sync(&self, start: Instant) {
        self.syncs_quickly.set(start.elapsed() < INLINE_SYNC_TIME);
    }
}

impl FilePool {
    pub fn new(uses_uring: bool) -> Self {
        Self { uses_uring, open: HashMap::new() }
    }

    fn open(&mut self, path: &Arc<Path>) -> io::Result<&OpenFile> {
        if !self.open.contains_key(path) {
            if self.open.len() == OPEN_FILES {
                self.open.clear();
            }
            let plain = File::options().read(true).write(true).open(path)?;
            let ring = self.uses_uring.then(|| plain.try_clone()).transpose()?;
            let ring = ring.map(|file| RingFile::new(file).into());
            self.open.insert(path.clone(), OpenFile { plain, ring });
        }
        Ok(&self.open[path])
    }

    /// Does `task` on this thread, if it is a short write, or a quick sync that `is_alone` in flight.
    pub fn try_inline(&mut self, task: &Task, is_alone: bool) -> Option<io::Result<()>> {
        match task.op {
            Op::Write { offset } if task.buffer.len() <= INLINE_WRITE_BYTES => {
                let file = self.open(&task.path);
                Some(file.and_then(|file| file.plain.write_all_at(&task.buffer, offset)))
            }
            Op::Sync if is_alone => {
                let OpenFile { plain, ring } = self.open.get(&task.path)?;
                let ring = ring.as_ref().filter(|ring| ring.syncs_quickly.get())?;
                let start = Instant::now();
                let outcome = check_presence(&task.path).and_then(|()| plain.sync_data());
                ring.note_sync(start);
                Some(outcome)
            }
            _ => None,
        }
    }

    // The receiver of `report` has gone only after a failure, and then it wants no more.
    pub fn start(&mut self, store: usize, mut task: Task, report: UnboundedSender<Finished>) {
        if self.uses_uring && matches!(task.op, Op::Write { .. } | Op::Sync | Op::Read { .. }) {
            let file = self
                .open(&task.path)
                .and_then(|file| file.ring.clone().ok_or(io::ErrorKind::Unsupported.into()));
            spawn_local(async move {
                let outcome = perform_in_ring(file, &mut task).await;
                let _ = report.send((store, task, outcome));
            });
            return;
        }
        if task.op == Op::Remove {
            // A file that is removed keeps its room for as long as it is open.
            self.open.remove(&task.path);
        }
        spawn_blocking(move || {
            let outcome = task.perform(&Files);
            let _ = report.send((store, task, outcome));
        });
    }
}

async fn perform_in_ring(ring: io::Result<Rc<RingFile>>, task: &mut Task) -> io::Result<()> {
    let ring = ring?;
    let file = &ring.file;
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
            let start = Instant::now();
            check_presence(&task.path)?;
            outcome = file.sync_data().await;
            ring.note_sync(start);
        }
    }
    outcome
}

/// An open file that has been removed still syncs, and saves nothing.
fn check_presence(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::EXISTS)?)
}
