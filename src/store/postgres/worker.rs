//! The owner's side of a database: does the stores' tasks over one connection, renews the lease, and
//! after a failure connects again and repeats whatever had no answer.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout_at};

use super::files::{Listed, Place, Stamp};
use super::ownership::Term;
use super::session::{Fault, Session, within};
use super::{Condition, DatabaseUrl, Terms};
use crate::peers::Peer;
use crate::store::disk::Purpose;
use crate::store::{Op, Task};

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// How many stores' batches share a commit. A batch has about a megabyte at most.
const MAX_BATCHES: usize = 16;

pub type Reply = Box<dyn FnOnce(Task, io::Result<()>) + Send>;

/// A journal has a few of these in flight at most, which bounds every queue here.
pub enum Request {
    Task(Task, Reply),
    List(std::sync::mpsc::Sender<Vec<Listed>>),
}

pub struct Worker {
    pub url: Arc<DatabaseUrl>,
    pub terms: Terms,
    pub peer: Arc<Peer>,
    pub term: Term,
    pub requests: mpsc::UnboundedReceiver<Request>,
    pub condition: watch::Sender<Condition>,
}

/// What has yet to be answered. It outlasts a connection.
#[derive(Default)]
struct Backlog {
    appends: VecDeque<(Task, Reply)>,
    others: VecDeque<Request>,
}

impl Backlog {
    fn push(&mut self, request: Request) {
        match request {
            Request::Task(task, reply) if matches!(task.purpose, Purpose::Append(_)) => {
                self.appends.push_back((task, reply))
            }
            other => self.others.push_back(other),
        }
    }

    fn is_empty(&self) -> bool {
        self.appends.is_empty() && self.others.is_empty()
    }
}

impl Worker {
    /// Returns once the database is lost for good. What is unanswered then stays so.
    pub async fn run(mut self, mut session: Session) {
        let mut backlog = Backlog::default();
        let cause = loop {
            let Err(fault) = self.serve(&mut session, &mut backlog).await;
            match fault {
                Fault::Final(cause) => break cause,
                Fault::Exhausted(problem) => {
                    self.mark_down(problem);
                    sleep(RETRY_INTERVAL).await;
                }
                Fault::Unreachable(problem) | Fault::Rejected(problem) => {
                    // A fault that comes again on each new connection must not make a busy loop.
                    let pause = if self.is_up() { Duration::ZERO } else { RETRY_INTERVAL };
                    self.mark_down(problem);
                    drop(session);
                    sleep(pause).await;
                    match self.reconnect().await {
                        Ok(next) => session = next,
                        Err(cause) => break cause,
                    }
                }
            }
        };
        self.peer.mark_down(&cause);
        self.condition.send_replace(Condition::Lost(cause));
    }

    fn is_up(&self) -> bool {
        *self.condition.borrow() == Condition::Up
    }

    fn mark_down(&self, problem: String) {
        self.peer.mark_down(&problem);
        self.condition.send_replace(Condition::Down(problem));
    }

    async fn serve(
        &mut self,
        session: &mut Session,
        backlog: &mut Backlog,
    ) -> Result<Infallible, Fault> {
        let (patience, mut renew_at) = (self.terms.patience(), Instant::now());
        loop {
            if Instant::now() >= renew_at {
                renew_at = Instant::now() + self.terms.heartbeat;
                within(patience, session.renew(&self.term)).await?;
            }
            while let Ok(request) = self.requests.try_recv() {
                backlog.push(request);
            }
            within(patience, self.append(session, &mut backlog.appends)).await?;
            within(patience, self.answer_next(session, &mut backlog.others)).await?;
            if !self.is_up() {
                self.peer.mark_up(&self.url.address);
                self.condition.send_replace(Condition::Up);
            }
            if backlog.is_empty() {
                let (request, ended) = (pin!(self.requests.recv()), pin!(session.ended()));
                match timeout_at(renew_at.into(), select(request, ended)).await {
                    Ok(Either::Left((Some(request), _))) => backlog.push(request),
                    Ok(Either::Left((None, _))) => std::future::pending().await,
                    Ok(Either::Right((fault, _))) => return Err(fault),
                    Err(_) => {}
                }
            }
        }
    }

    fn next_stamp(&self) -> Stamp {
        Stamp { epoch: self.term.epoch, change: self.term.change + 1 }
    }

    async fn append(
        &mut self,
        session: &Session,
        appends: &mut VecDeque<(Task, Reply)>,
    ) -> Result<(), Fault> {
        let tasks = Vec::from_iter(appends.iter().take(MAX_BATCHES).map(|(task, _)| task));
        let (Some(first), stamp) = (tasks.first(), self.next_stamp()) else { return Ok(()) };
        if !session.append(stamp, &tasks).await? {
            return Err(session.explain_fence(&self.term).await);
        }
        (self.term.change, self.term.last_append) = (stamp.change, Place::of(first));
        let count = tasks.len();
        appends.drain(..count).for_each(|(task, reply)| reply(task, Ok(())));
        Ok(())
    }

    async fn answer_next(
        &mut self,
        session: &Session,
        others: &mut VecDeque<Request>,
    ) -> Result<(), Fault> {
        let (stamp, mut outcome) = (self.next_stamp(), Ok(()));
        match others.front_mut() {
            None => {}
            Some(Request::List(reply)) => drop(reply.send(session.list().await?)),
            Some(Request::Task(task, _)) => {
                let Some(done) = session.perform(stamp, task).await? else {
                    return Err(session.explain_fence(&self.term).await);
                };
                outcome = done;
                if !matches!(task.op, Op::Read { .. } | Op::Sync) {
                    self.term.change = stamp.change;
                }
            }
        }
        if let Some(Request::Task(task, reply)) = others.pop_front() {
            reply(task, outcome);
        }
        Ok(())
    }

    /// Tries until it has a connection with the lock, or knows that it never will.
    async fn reconnect(&mut self) -> Result<Session, String> {
        let mut ask_at = Instant::now() + self.terms.heartbeat;
        loop {
            let attempt = within(self.terms.patience(), async {
                let session = Session::connect(&self.url, false).await?;
                while !session.resume(&mut self.term).await? {
                    sleep(LOCK_RETRY_INTERVAL).await;
                }
                Ok(session)
            });
            match attempt.await {
                Ok(session) => return Ok(session),
                Err(Fault::Final(cause)) => return Err(cause),
                Err(fault) => self.mark_down(fault.to_string()),
            }
            if let Some(partner) = self.terms.partner.as_ref().filter(|_| Instant::now() >= ask_at)
            {
                if partner.is_serving().await {
                    let url = &partner.url;
                    return Err(format!("it is out of reach, and {url} has taken over"));
                }
                ask_at = Instant::now() + self.terms.heartbeat;
            }
            sleep(RETRY_INTERVAL).await;
        }
    }
}
