//! The native protocol's connections on one core, as a state machine over one shard: handshake,
//! heartbeats, timeouts and closing. Bytes and the time go in, bytes come out. It does no I/O.

mod admission;
mod connection;
mod duct;
mod handshake;
mod login;
mod token;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use admission::Admission;
pub(crate) use duct::{Duct, RouteEnd, Tiding};
pub(crate) use login::{LOGIN_TIME, Login, Petition, TRANSPORT_USER_PREFIX};
use slotmap::SlotMap;

use self::connection::{Connection, Host};
use self::login::Credentials;
use crate::broker::{ClientKey, Shard};
use crate::config::Config;
use crate::wire::Refusal;

/// How often timeouts are checked, unless heartbeats are faster.
const SWEEP_INTERVAL: Duration = Duration::from_millis(200);

/// What the runtime must do with a connection's socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Call [`Sessions::write_output`] as soon as the socket is free.
    Write,
    /// Close the socket. The connection is forgotten.
    Drop,
}

/// What is left after [`Sessions::write_output`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// The connection has said all that it ever will.
    Finished,
}

#[derive(Debug)]
pub struct Sessions {
    host: Host,
    connections: SlotMap<ClientKey, Connection>,
    sweep_interval: Duration,
    next_sweep: Instant,
}

impl Sessions {
    pub fn new(shard: Shard, config: Arc<Config>, admission: Admission, now: Instant) -> Self {
        let heartbeats = [config.heartbeats.broker_interval, config.heartbeats.client_timeout];
        let shortest =
            heartbeats.into_iter().flatten().fold(config.handshake_timeout, Duration::min);
        Self {
            sweep_interval: (shortest / 4).clamp(Duration::from_millis(1), SWEEP_INTERVAL),
            host: Host {
                shard,
                config,
                admission,
                now,
                actions: VecDeque::new(),
                petitions: Vec::new(),
                takes_messages: true,
            },
            connections: SlotMap::with_key(),
            next_sweep: now,
        }
    }

    pub fn shard(&mut self) -> &mut Shard {
        &mut self.host.shard
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    /// `now_ms` is the wall clock's time, since 1970.
    pub fn start_turn(&mut self, now: Instant, now_ms: u64) {
        self.host.now = now;
        self.host.shard.start_turn(now, now_ms);
    }

    /// Takes on a new connection. `peer` names it in logs and statistics.
    pub fn accept(&mut self, peer: String) -> ClientKey {
        self.add(peer, Credentials::Awaited)
    }

    /// Takes on a connection from within this process, which is `user`'s whatever its HELLO says.
    pub fn accept_internal(&mut self, user: String, is_privileged: bool) -> ClientKey {
        self.add("broker".into(), Credentials::Internal { user, is_privileged })
    }

    /// Takes on a connection that this broker has made to a peer.
    pub fn accept_dialed(&mut self, address: String) -> RouteEnd {
        let client = self.add(address, Credentials::Awaited);
        self.connections[client].become_route(None)
    }

    /// A side thread has put something in the connection's duct, or made room in its pipe.
    pub fn flush(&mut self, key: ClientKey) {
        self.host.actions.push_back((key, Action::Write));
    }

    fn add(&mut self, peer: String, credentials: Credentials) -> ClientKey {
        self.connections
            .insert_with_key(|key| Connection::new(key, peer, credentials, self.host.now))
    }

    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.host.shard.reconfigure(config.clone());
        self.host.config = config;
    }

    /// What the connections have asked of the control thread since the last call.
    pub fn take_petitions(&mut self) -> impl Iterator<Item = Petition> {
        self.host.petitions.drain(..)
    }

    pub fn judge(&mut self, key: ClientKey, verdict: Result<(), Refusal>) {
        if let Some(connection) = self.connections.get_mut(key) {
            connection.judge(verdict, &mut self.host);
        }
    }

    /// `is_verified` says that the connection's login has been found good.
    pub fn reply(&mut self, key: ClientKey, is_verified: bool, frames: Vec<Vec<u8>>) {
        if let Some(connection) = self.connections.get_mut(key) {
            connection.reply(is_verified, frames, &mut self.host);
        }
    }

    pub fn keys(&self) -> Vec<ClientKey> {
        self.connections.keys().collect()
    }

    /// Closes those of these connections whose user is gone, and returns the logins that must be
    /// checked now that authorization is on.
    pub fn call_roll(&mut self, keys: &[ClientKey]) -> Vec<(ClientKey, Login)> {
        let call = |&key: &ClientKey| {
            Some((key, self.connections.get_mut(key)?.call_roll(&mut self.host)?))
        };
        keys.iter().filter_map(call).collect()
    }

    pub fn receive(&mut self, key: ClientKey, bytes: &[u8]) {
        if let Some(connection) = self.connections.get_mut(key) {
            connection.receive(bytes, &mut self.host);
        }
    }

    /// The peer has stopped sending, or with an `error`, the socket has failed.
    pub fn hang_up(&mut self, key: ClientKey, error: Option<io::Error>) {
        if let Some(connection) = self.connections.get_mut(key) {
            connection.hang_up(error, &mut self.host);
        }
    }

    /// Runs the timers and finishes the turn's work. Actions are ready after this.
    pub fn end_turn(&mut self) {
        if self.host.now >= self.next_sweep {
            self.next_sweep = self.host.now + self.sweep_interval;
            self.connections
                .values_mut()
                .for_each(|connection| connection.check_timers(&mut self.host));
        }
        self.host.shard.end_turn();
        while let Some((key, denial)) = self.host.shard.poll_expelled() {
            if let Some(connection) = self.connections.get_mut(key) {
                connection.close(denial.into(), &mut self.host);
                self.host.shard.end_turn();
            }
        }
        if let Some(news) = self.host.shard.take_news() {
            self.host.petitions.push(Petition::Routing(Tiding::News(news)));
        }
    }

    pub fn poll_action(&mut self) -> Option<(ClientKey, Action)> {
        let ready = |shard: &mut Shard| Some((shard.poll_ready()?, Action::Write));
        let (key, action) =
            self.host.actions.pop_front().or_else(|| ready(&mut self.host.shard))?;
        if action == Action::Drop {
            self.connections.remove(key);
        }
        Some((key, action))
    }

    /// Appends a write's worth of the connection's output to the empty `out`. Call it again once
    /// that is written, until it appends nothing.
    pub fn write_output(&mut self, key: ClientKey, out: &mut Vec<u8>) -> Flow {
        self.connections
            .get_mut(key)
            .map_or(Flow::Open, |connection| connection.write_output(out, &mut self.host))
    }

    /// When a turn is next needed even if no input comes.
    pub fn deadline(&self) -> Option<Instant> {
        let sweep = (!self.connections.is_empty()).then_some(self.next_sweep);
        sweep.into_iter().chain(self.host.shard.deadline()).min()
    }

    /// From here on, messages and commits are neither accepted nor confirmed.
    pub fn stop_taking_messages(&mut self) {
        self.host.takes_messages = false;
    }

    pub fn close_all(&mut self, reason: &Refusal) {
        self.connections
            .values_mut()
            .for_each(|connection| connection.close(reason.clone(), &mut self.host));
    }
}
