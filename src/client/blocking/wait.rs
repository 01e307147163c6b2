//! How the blocking client waits. A thread that needs input reads the sockets itself, so a message
//! crosses no thread. When several wait, one of them reads for all. A keeper thread stands in
//! while none does, to keep heartbeats and repairs going.

use std::os::fd::{AsFd, BorrowedFd};
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::Idle;
use crate::client::calls::{CLOSE_TIME, Wait};
use crate::client::link::Link;
use crate::client::poller::{Poller, Ready};

/// Longer than a round trip through a broker on the same host or rack.
const ADAPTIVE_SPIN: Duration = Duration::from_micros(60);
/// How many times the keeper reads in one visit.
const KEEPER_READS: usize = 64;

/// Runs an operation whose only waits are [`Blocking`]'s.
#[inline(always)]
pub fn finish<T>(operation: impl Future<Output = T>) -> T {
    match pin!(operation).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("a blocking wait does not yield"),
    }
}

/// The connection closes when the last of these is dropped.
#[derive(Debug, Clone)]
pub struct Blocking(Arc<Owner>);

#[derive(Debug)]
struct Owner(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    poller: Arc<Poller>,
    idle: Idle,
}

#[derive(Debug)]
struct State {
    link: Link,
    /// A thread waits on the sockets. No other may read them, or it would miss its wake-up.
    has_leader: bool,
    followers: usize,
}

impl Blocking {
    pub fn start(link: Link, idle: Idle) -> io::Result<Self> {
        let poller = link.poller.clone();
        let state = Mutex::new(State { link, has_leader: false, followers: 0 });
        let shared = Arc::new(Shared { state, changed: Condvar::new(), poller, idle });
        let kept = Arc::downgrade(&shared);
        thread::Builder::new().name("ringcast-keeper".into()).spawn(move || {
            while let Some(pause) = keep(&kept) {
                thread::sleep(pause);
            }
        })?;
        Ok(Self(Arc::new(Owner(shared))))
    }
}

impl AsFd for Blocking {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.0.poller.as_fd()
    }
}

/// Returns how long to sleep before the next visit, unless the connection has ended.
fn keep(shared: &Weak<Shared>) -> Option<Duration> {
    let shared = shared.upgrade()?;
    let mut state = shared.lock();
    // An application that is reading runs the timers itself, and should not find its lock taken.
    if !state.has_leader && state.link.engine.is_neglected(Instant::now()) {
        (0..KEEPER_READS).all(|_| state.link.poll());
        shared.notify(&state);
    }
    state.link.engine.end().is_none().then(|| state.link.engine.tick() / 2)
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        // No code of the application runs under the lock, so a poisoned one is still sound.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn notify(&self, state: &State) {
        if state.followers > 0 {
            self.changed.notify_all();
        }
    }

    fn until<T>(
        &self,
        deadline: Option<Instant>,
        mut check: impl FnMut(&mut Link) -> Option<T>,
    ) -> Option<T> {
        let mut state = self.lock();
        let (mut started, mut has_looked) = (None, false);
        loop {
            if let Some(result) = check(&mut state.link) {
                return Some(result);
            }
            let now = Instant::now();
            let started = *started.get_or_insert(now);
            if deadline.is_some_and(|deadline| now >= deadline) {
                if has_looked || state.has_leader {
                    return None;
                }
                state.link.poll();
                self.notify(&state);
            } else if state.has_leader {
                state.followers += 1;
                let timeout = deadline.map_or(Duration::MAX, |deadline| deadline - now);
                state = self
                    .changed
                    .wait_timeout(state, timeout)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                state.followers -= 1;
            } else {
                let timer = state.link.engine.deadline();
                state.has_leader = true;
                drop(state);
                let ready = self
                    .await_sockets(started, deadline.map_or(timer, |deadline| deadline.min(timer)));
                state = self.lock();
                state.has_leader = false;
                state.link.pump(&ready);
                self.notify(&state);
            }
            has_looked = true;
        }
    }

    fn await_sockets(&self, started: Instant, until: Instant) -> Ready {
        loop {
            let now = Instant::now();
            let spins = match self.idle {
                Idle::Spin => true,
                Idle::Adaptive => now < started + ADAPTIVE_SPIN,
                Idle::Sleep => false,
            };
            let ready = self.poller.wait(if spins {
                Duration::ZERO
            } else {
                until.saturating_duration_since(now)
            });
            if !ready.is_empty() || !spins || now >= until {
                return ready;
            }
        }
    }
}

impl Wait for Blocking {
    fn with<T>(&self, act: impl FnOnce(&mut Link) -> T) -> T {
        act(&mut self.0.0.lock().link)
    }

    async fn until<T>(
        &self,
        deadline: Option<Instant>,
        check: impl FnMut(&mut Link) -> Option<T>,
    ) -> Option<T> {
        self.0.0.until(deadline, check)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.until(Some(Instant::now() + CLOSE_TIME), |link| {
            link.engine.close();
            link.flush();
            link.engine.end().map(drop)
        });
    }
}
