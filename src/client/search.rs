//! Finds which of several brokers is active, on threads of its own.
//!
//! The URLs are tried in turn. One that neither refuses nor answers, as a frozen broker does, has
//! only a head start, and the others are then tried beside it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};

use super::engine::Engine;
use super::link::Link;
use super::{ConnectOptions, Error, Result, url};
use crate::random::random_u64;
use crate::wire::{ErrorCode, Refusal, Welcome};

/// How long a first connection goes on trying, so that it outlasts a takeover.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const HEAD_START: Duration = Duration::from_millis(250);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How soon a thread sees that it is no longer wanted.
const GLANCE: Duration = Duration::from_millis(100);

/// A link that has been welcomed, and the position of its URL.
pub type Found = (usize, Box<Link>);

#[derive(Debug)]
pub struct Search {
    options: ConnectOptions,
    /// That of the session to resume.
    earlier: Option<Welcome>,
    patience: Duration,
    is_over: AtomicBool,
}

/// How far the search has come with one URL.
#[derive(Debug)]
struct Candidate {
    url: String,
    /// When to try it. `None` while it is being tried.
    due: Option<Instant>,
    failure: Option<Error>,
}

impl Search {
    /// Opens a new session.
    pub fn first(options: &ConnectOptions) -> Result<Found> {
        let search = Self::new(options, None, FIRST_PATIENCE);
        search.run(0, Duration::ZERO)
    }

    fn new(options: &ConnectOptions, earlier: Option<Welcome>, patience: Duration) -> Arc<Self> {
        Arc::new(Self { options: options.clone(), earlier, patience, is_over: false.into() })
    }

    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    fn run(self: &Arc<Self>, first: usize, delay: Duration) -> Result<Found> {
        let found = self.take_turns(first, delay);
        self.is_over.store(true, Ordering::Relaxed);
        found
    }

    fn take_turns(self: &Arc<Self>, mut next: usize, delay: Duration) -> Result<Found> {
        let started = Instant::now();
        let candidate =
            |url: &str| Candidate { url: url.into(), due: Some(started), failure: None };
        let mut candidates: Vec<_> =
            url::distinct(&self.options.url)?.into_iter().map(candidate).collect();
        let (sender, outcomes) = mpsc::channel();
        let mut not_before = started + delay;
        while !self.is_over() {
            let now = Instant::now();
            let is_late = now - started >= self.patience;
            // A first connection hears every URL out once, however long that takes.
            let is_open = |it: &Candidate| !is_late || it.failure.is_none() || it.due.is_none();
            if is_late && (self.earlier.is_some() || !candidates.iter().any(is_open)) {
                return Err(self.verdict(candidates));
            }
            let turns = (next..next + candidates.len()).map(|turn| turn % candidates.len());
            let soonest = turns
                .filter(|&place| is_open(&candidates[place]))
                .filter_map(|place| Some((candidates[place].due?.max(not_before), place)))
                .min_by_key(|&(due, _)| due);
            if let Some((_, place)) = soonest.filter(|&(due, _)| due <= now) {
                self.spawn_attempt(place, &candidates[place].url, sender.clone())?;
                (candidates[place].due, next) = (None, place + 1);
                not_before = now + HEAD_START + pause(now - started);
                continue;
            }
            match outcomes.recv_timeout(soonest.map_or(GLANCE, |(due, _)| GLANCE.min(due - now))) {
                Ok((place, Ok(link))) => return Ok((place, link)),
                Ok((place, Err(error))) if error.may_pass() => {
                    not_before = Instant::now();
                    candidates[place].due = Some(not_before + pause(not_before - started));
                    candidates[place].failure = Some(error);
                }
                Ok((_, Err(error))) => return Err(error),
                Err(_nothing_yet) => {}
            }
        }
        Err(Error::Closed)
    }

    /// What a broker has said tells more than a port that is closed.
    fn verdict(&self, candidates: Vec<Candidate>) -> Error {
        let failures = candidates.into_iter().filter_map(|candidate| candidate.failure);
        match failures.max_by_key(|error| error.code().is_some()) {
            Some(error) if self.earlier.is_none() => error,
            failure => Error::lost(format!(
                "could not reconnect within {:?}: {}",
                self.patience,
                failure.map_or("no broker answered".into(), |error| error.to_string())
            )),
        }
    }

    fn spawn_attempt(
        self: &Arc<Self>,
        place: usize,
        url: &str,
        outcomes: Sender<(usize, Result<Box<Link>>)>,
    ) -> Result<()> {
        let (search, own_url) = (self.clone(), url.to_owned());
        let attempt = move || drop(outcomes.send((place, search.attempt(&own_url))));
        spawn(attempt).map_err(|cause| Error::connect(url, cause))
    }

    fn attempt(&self, url: &str) -> Result<Box<Link>> {
        let Self { options, earlier, .. } = self;
        let socket = url::dial(url, options)?;
        let token = earlier.as_ref().map_or(&[][..], |earlier| &earlier.session_token);
        let engine = Engine::new(options, token, Instant::now())?;
        let mut link = Box::new(Link::new(socket, engine, options)?);
        let started = Instant::now();
        // Checked before HELLO leaves too, since that would end the link that has won.
        while !self.is_over() {
            link.poll();
            if let Some(error) = link.engine.end() {
                return Err(error.clone());
            } else if let Some(welcome) = link.engine.welcome() {
                return self.check_partner(url, welcome).map(|()| link);
            }
            let left = options.timeout.checked_sub(started.elapsed());
            link.poller.wait(GLANCE.min(left.ok_or_else(|| Error::unanswered(options.timeout))?));
        }
        Err(Error::Closed)
    }

    /// A stranger would know nothing of the session's messages and commits.
    fn check_partner(&self, url: &str, welcome: &Welcome) -> Result<()> {
        let reason = match &self.earlier {
            Some(earlier) if earlier.server_name != welcome.server_name => format!(
                "{url} is the server {:?}, and the session was with {:?}",
                welcome.server_name, earlier.server_name
            ),
            Some(earlier) if earlier.connection_id != welcome.connection_id => {
                format!("{url} cannot resume the session")
            }
            _ => return Ok(()),
        };
        Err(Error::Disconnected(Refusal::new(ErrorCode::CONNECTION_LOST, reason)))
    }
}

/// Up to an eighth of the time so far, so that pauses grow and yet add little to an outage.
fn pause(elapsed: Duration) -> Duration {
    let longest = (elapsed / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    longest / 2 + longest / 2 * (random_u64() % 1024) as u32 / 1024
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("ringcast-search".into()).spawn(work).map(drop)
}

/// A search for a broker to resume a session with. It is readable once it has an outcome, and
/// dropping it calls it off.
#[derive(Debug)]
pub struct Redial {
    search: Arc<Search>,
    outcome: Receiver<Result<Found>>,
    bell: Arc<OwnedFd>,
}

impl Redial {
    /// Begins with the URL at position `first`, after `delay`.
    pub fn start(
        options: &ConnectOptions,
        earlier: &Welcome,
        first: usize,
        delay: Duration,
    ) -> io::Result<Self> {
        let granted = Duration::from_millis(earlier.reconnect_timeout_ms.into());
        let search =
            Search::new(options, Some(earlier.clone()), granted.min(options.reconnect_timeout));
        let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let (sender, outcome) = mpsc::channel();
        let redial = Self { search: search.clone(), outcome, bell: bell.clone() };
        spawn(move || {
            let _ = sender.send(search.run(first, delay));
            ring(&bell);
        })?;
        Ok(redial)
    }

    pub fn take_outcome(&self) -> Option<Result<Found>> {
        match self.outcome.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(Error::lost("reconnecting has failed"))),
        }
    }

    /// Ends the search, and wakes whoever waits for it.
    pub fn call_off(&self) {
        self.search.is_over.store(true, Ordering::Relaxed);
        ring(&self.bell);
    }
}

fn ring(bell: &OwnedFd) {
    // It fails only if the count is so high that it is readable anyway.
    let _ = rustix::io::write(bell, &1u64.to_ne_bytes());
}

impl AsFd for Redial {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

impl Drop for Redial {
    fn drop(&mut self) {
        self.call_off();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_bound_and_vary() {
        for (elapsed_ms, longest_ms) in [(0, 10), (800, 100), (3_600_000, 1000)] {
            let pauses = Vec::from_iter((0..50).map(|_| pause(Duration::from_millis(elapsed_ms))));
            let longest = Duration::from_millis(longest_ms);
            assert!(pauses.iter().all(|pause| (longest / 2..=longest).contains(pause)));
            assert!(pauses.iter().any(|&pause| pause != pauses[0]));
        }
    }
}
