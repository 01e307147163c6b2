//! Does the journals' tasks: reads, writes and syncs through io_uring, and the rest, or where the
//! host refuses io_uring all of them, on a pool of threads.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use tokio::task::{spawn_blocking, spawn_local};
use tokio_uring::buf::BoundedBuf;

use crate::store::{Files, Op, Task};

const OPEN_FILES: usize = 64;

/// A task, with the number of its store and its outcome.
pub type Finished = (usize, Task, io::Result<()>);

pub struct FilePool {
    uses_uring: bool,
    open: HashMap<Arc<Path>, OpenFile>,
}

struct OpenFile {
    plain: File,
    ring: Option<Rc<tokio_uring::fs::File>>,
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
            let ring = ring.map(|file| tokio_uring::fs::File::from_std(file).into());
            self.open.insert(path.clone(), OpenFile { plain, ring });
        }
        Ok(&self.open[path])
    }

    /// Writes on this thread.
    pub fn write(&mut self, path: &Arc<Path>, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.open(path)?.plain.write_all_at(bytes, offset)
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

async fn perform_in_ring(
    file: io::Result<Rc<tokio_uring::fs::File>>,
    task: &mut Task,
) -> io::Result<()> {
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
