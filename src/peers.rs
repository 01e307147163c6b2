//! The other servers that a broker depends on, and how each is doing. Whoever talks to one reports
//! here; statistics, listings and the console read it.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::clock::wall_clock_ms;
use crate::wire::Statistic;

/// The log tells of this many of a peer's drops in a minute.
const DROP_LINES: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PeerKind {
    Route,
    Transport,
    Database,
}

impl PeerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Route => "route",
            Self::Transport => "transport",
            Self::Database => "database",
        }
    }
}

/// All of a broker's peers. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Peers(Arc<Mutex<Vec<Weak<Peer>>>>);

/// One peer, which is listed for as long as someone holds it.
#[derive(Debug)]
pub struct Peer {
    kind: PeerKind,
    name: String,
    condition: Mutex<Condition>,
    sent: AtomicU64,
    received: AtomicU64,
    dropped: AtomicU64,
    drops: Mutex<Drops>,
}

#[derive(Debug, Default)]
struct Drops {
    last_cause: Option<String>,
    /// When the minute began, and the lines that have been logged in it.
    minute: Option<(Instant, u32)>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Condition {
    /// Never has a password.
    pub address: String,
    pub is_up: bool,
    pub since_ms: u64,
    /// Why it is down, or while it is up, why messages wait.
    pub problem: Option<String>,
    pub connects: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct PeerRow {
    pub kind: PeerKind,
    pub name: String,
    #[serde(flatten)]
    pub condition: Condition,
    pub messages_sent: u64,
    pub messages_received: u64,
    pub messages_dropped: u64,
    /// The cause of the latest drop that had one.
    pub last_drop: Option<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Peers {
    /// It starts down, with no problem.
    pub fn add(&self, kind: PeerKind, name: &str, address: &str) -> Arc<Peer> {
        let peer = Arc::new(Peer {
            kind,
            name: name.into(),
            condition: Mutex::new(Condition {
                address: address.into(),
                is_up: false,
                since_ms: wall_clock_ms(),
                problem: None,
                connects: 0,
            }),
            sent: AtomicU64::new(0),
            received: AtomicU64::new(0),
            dropped: AtomicU64::new(0),
            drops: Mutex::default(),
        });
        let mut peers = lock(&self.0);
        peers.retain(|peer| peer.strong_count() > 0);
        peers.push(Arc::downgrade(&peer));
        peer
    }

    /// By kind and name.
    pub fn rows(&self) -> Vec<PeerRow> {
        let peers = Vec::from_iter(lock(&self.0).iter().filter_map(Weak::upgrade));
        let mut rows = Vec::from_iter(peers.iter().map(|peer| peer.row()));
        rows.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        rows
    }

    /// The name of a database that is down, if any is.
    pub fn down_database(&self) -> Option<String> {
        let is_down = |row: &PeerRow| row.kind == PeerKind::Database && !row.condition.is_up;
        self.rows().into_iter().find(is_down).map(|row| row.name)
    }

    pub fn statistics(&self) -> impl Iterator<Item = Statistic> {
        self.rows().into_iter().flat_map(|row| {
            let labels = [("kind", row.kind.name()), ("peer", &row.name)];
            [
                ("peer_up", row.condition.is_up.into()),
                ("peer_connects", row.condition.connects),
                ("peer_messages_sent", row.messages_sent),
                ("peer_messages_received", row.messages_received),
                ("peer_messages_dropped", row.messages_dropped),
            ]
            .map(|(name, value)| Statistic::new(name, &labels, value))
        })
    }
}

impl Peer {
    pub fn mark_up(&self, address: &str) {
        let mut condition = lock(&self.condition);
        if !condition.is_up {
            tracing::info!("{} {:?} is connected, at {address}", self.kind.name(), self.name);
            *condition = Condition {
                address: address.into(),
                is_up: true,
                since_ms: wall_clock_ms(),
                problem: None,
                connects: condition.connects + 1,
            };
        }
    }

    /// Logs the problem and returns true, unless it is the same as the last, so that retries do not
    /// fill the log.
    pub fn mark_down(&self, problem: impl ToString) -> bool {
        let (mut condition, problem) = (lock(&self.condition), problem.to_string());
        if std::mem::take(&mut condition.is_up) {
            condition.since_ms = wall_clock_ms();
        }
        let is_news = condition.problem.as_ref() != Some(&problem);
        if is_news {
            // Escaped, since a peer's own words may be part of it.
            let (kind, shown) = (self.kind.name(), problem.escape_debug());
            tracing::warn!("{kind} {:?} is down: {shown}", self.name);
            condition.problem = Some(problem);
        }
        is_news
    }

    /// Says why messages wait although it is up, or with `None` that they no longer do.
    pub fn mark_waiting(&self, cause: Option<&str>) {
        let mut condition = lock(&self.condition);
        if condition.is_up {
            condition.problem = cause.map(str::to_owned);
        }
    }

    pub fn count_sent(&self, messages: u64) {
        self.sent.fetch_add(messages, Ordering::Relaxed);
    }

    pub fn count_received(&self, messages: u64) {
        self.received.fetch_add(messages, Ordering::Relaxed);
    }

    /// Messages that should have crossed, in either direction, and never will.
    pub fn count_dropped(&self, messages: u64) {
        self.dropped.fetch_add(messages, Ordering::Relaxed);
    }

    /// Counts them, and keeps the cause. A cause other than the last is logged, up to a rate.
    pub fn note_dropped(&self, messages: u64, cause: impl Display) {
        let (mut drops, cause, now) = (lock(&self.drops), cause.to_string(), Instant::now());
        let minute = drops.minute.filter(|&(began, _)| now - began < MINUTE);
        let (began, lines) = minute.unwrap_or((now, 0));
        if lines == 0 || (lines < DROP_LINES && drops.last_cause.as_ref() != Some(&cause)) {
            tracing::warn!("{} {:?} drops messages: {cause}", self.kind.name(), self.name);
            drops.minute = Some((began, lines + 1));
        }
        drops.last_cause = Some(cause);
        self.count_dropped(messages);
    }

    fn row(&self) -> PeerRow {
        PeerRow {
            kind: self.kind,
            name: self.name.clone(),
            condition: lock(&self.condition).clone(),
            messages_sent: self.sent.load(Ordering::Relaxed),
            messages_received: self.received.load(Ordering::Relaxed),
            messages_dropped: self.dropped.load(Ordering::Relaxed),
            last_drop: lock(&self.drops).last_cause.clone(),
        }
    }
}
