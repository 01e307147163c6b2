//! Keeps journals in PostgreSQL: `type=dbstore`. `docs/postgresql.md` describes the tables.
//!
//! A journal hands out the same [`Task`]s as for files. A [`Candidate`] tries to become a database's
//! owner, and yields a [`Database`], whose thread does those tasks. A write is done once it has
//! committed, so there is nothing to sync.

mod candidate;
mod files;
mod ownership;
mod partner;
mod session;
mod snapshot;
mod tls;
mod url;
mod volume;
mod worker;

use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use candidate::{Candidate, ClaimError};
use futures_util::future::select;
pub use partner::Partner;
pub use snapshot::Snapshot;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot, watch};
pub use url::DatabaseUrl;
pub use volume::{Disks, Volume};

use self::files::Listed;
use self::ownership::Term;
use self::session::Session;
use self::worker::{Request, Worker};
use super::{StoreError, Task};
use crate::peers::Peer;

/// A short lease must not make a slow commit look like a lost connection.
const MIN_PATIENCE: Duration = Duration::from_secs(2);
/// How long a broker that is starting waits for one answer, through any reconnections.
const RECOVERY_PATIENCE: Duration = Duration::from_secs(30);

/// Who asks for a database, and how it keeps it.
#[derive(Debug, Clone)]
pub struct Terms {
    pub server: String,
    /// How often the lease is renewed, and how long it lasts.
    pub heartbeat: Duration,
    pub activation: Duration,
    pub partner: Option<Partner>,
}

impl Terms {
    /// How long a connection or a statement may take.
    fn patience(&self) -> Duration {
        self.activation.max(MIN_PATIENCE)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Condition {
    Up,
    /// Tasks wait until it is back.
    Down(String),
    /// No task will be answered again.
    Lost(String),
}

/// A database that this broker owns. Dropping it hangs up, which frees the database.
#[derive(Debug)]
pub struct Database {
    url: Arc<DatabaseUrl>,
    /// What the owner's row knows this broker by.
    token: i64,
    requests: mpsc::UnboundedSender<Request>,
    condition: watch::Receiver<Condition>,
    /// The thread ends as the sender is dropped.
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Database {
    fn start(
        url: Arc<DatabaseUrl>,
        terms: Terms,
        peer: Arc<Peer>,
        (session, runtime): (Session, Runtime),
        term: Term,
    ) -> Result<Self, StoreError> {
        let ((requests, requested), (stop, stopped)) =
            (mpsc::unbounded_channel(), oneshot::channel());
        let (condition, watched) = watch::channel(Condition::Up);
        let token = term.token;
        let worker = Worker { url: url.clone(), terms, peer, term, requests: requested, condition };
        let thread = thread::Builder::new().name("database".into()).spawn(move || {
            runtime.block_on(async { drop(select(stopped, pin!(worker.run(session))).await) });
            // A name lookup that hangs must not hold the broker up.
            runtime.shutdown_background();
        });
        let thread = Some((stop, thread.map_err(|cause| url.error(cause))?));
        Ok(Self { url, token, requests, condition: watched, thread })
    }

    /// Starts a task. `reply` is called on another thread, or never if the database is lost.
    pub fn submit(&self, task: Task, reply: impl FnOnce(Task, io::Result<()>) + Send + 'static) {
        let _ = self.requests.send(Request::Task(task, Box::new(reply)));
    }

    pub fn watch(&self) -> watch::Receiver<Condition> {
        self.condition.clone()
    }

    /// Fails once the database is no longer this broker's.
    pub fn check(&self) -> Result<(), StoreError> {
        match &*self.condition.borrow() {
            Condition::Lost(cause) => Err(self.url.error(cause)),
            Condition::Up | Condition::Down(_) => Ok(()),
        }
    }

    /// Why tasks wait, if they do.
    pub fn outage(&self) -> Option<StoreError> {
        match &*self.condition.borrow() {
            Condition::Down(problem) | Condition::Lost(problem) => Some(self.url.error(problem)),
            Condition::Up => None,
        }
    }

    fn wait<T>(&self, answer: Receiver<T>) -> io::Result<T> {
        let failure = |_| self.outage().map_or(io::ErrorKind::TimedOut.into(), io::Error::other);
        answer.recv_timeout(RECOVERY_PATIENCE).map_err(failure)
    }
}

impl Volume for Database {
    fn root(&self) -> &Path {
        Path::new(&self.url.address)
    }

    fn files(&self) -> io::Result<Vec<Listed>> {
        let (reply, answer) = channel();
        let _ = self.requests.send(Request::List(reply));
        self.wait(answer)
    }

    fn perform(&self, task: Task) -> io::Result<Task> {
        let (reply, answer) = channel();
        self.submit(task, move |task, outcome| drop(reply.send(outcome.map(|()| task))));
        self.wait(answer)?
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl DatabaseUrl {
    fn error(&self, problem: impl ToString) -> StoreError {
        StoreError::Database { address: self.address.clone(), problem: problem.to_string() }
    }
}

fn start_runtime(url: &DatabaseUrl) -> Result<Runtime, StoreError> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|it| url.error(it))
}
