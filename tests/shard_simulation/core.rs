//! One core, driven as `runtime::core` drives it, over simulated sockets and rings. It takes a turn
//! only for input, mail or its deadline.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use ringcast::broker::{Batch, ClientKey, Sent, ShardId, Station};
use ringcast::session::{Action, Flow, Sessions};

use crate::faults::Fault;
use crate::network::{MILLISECOND, Micros, NEVER, Ring, SharedSocket, stations};
use crate::scenario::one_in;
use crate::world::Context;

const FULL_RING_RETRY: Micros = 100;
/// Longer than any ring stalls.
const LONGEST_SPIN: Micros = 100 * MILLISECOND;
/// A datagram that is longer than this is no heartbeat.
const HEARTBEAT_BYTES: usize = 128;

pub struct Core {
    id: ShardId,
    sessions: Sessions,
    epoch: Instant,
    connections: BTreeMap<ClientKey, Connection>,
    arrivals: Vec<SharedSocket>,
    deadline: Micros,
    stalled_until: Micros,
    /// Since when each turn has asked for another at once, and sent no datagram.
    spinning_since: Option<Micros>,
}

struct Connection {
    socket: SharedSocket,
    is_writing: bool,
    has_hung_up: bool,
}

impl Connection {
    fn write_has_ended(&self) -> bool {
        let socket = self.socket.borrow();
        self.is_writing && socket.to_client.unread_bytes() <= socket.buffer_bytes
    }

    fn readable_at(&self) -> Micros {
        if self.has_hung_up { NEVER } else { self.socket.borrow().to_broker.readable_at() }
    }
}

impl Core {
    pub fn new(id: ShardId, sessions: Sessions, epoch: Instant) -> Self {
        Self {
            id,
            sessions,
            epoch,
            connections: BTreeMap::new(),
            arrivals: Vec::new(),
            deadline: NEVER,
            stalled_until: 0,
            spinning_since: None,
        }
    }

    pub fn accept(&mut self, socket: SharedSocket) {
        self.arrivals.push(socket);
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.connections.is_empty()
    }

    /// When the real loop would next stop waiting. `rings` are by receiver, then by sender.
    pub fn wakes_at(&self, rings: &[Vec<Ring>]) -> Micros {
        let mut time = if self.arrivals.is_empty() { self.deadline } else { 0 };
        for connection in self.connections.values() {
            time =
                time.min(if connection.write_has_ended() { 0 } else { connection.readable_at() });
        }
        for ring in &rings[self.id.index()] {
            time = time.min(ring.readable_at());
        }
        time.max(self.stalled_until)
    }

    pub fn turn(&mut self, rings: &mut [Vec<Ring>], context: &mut Context) {
        let (now, progress) = (context.now, context.progress);
        self.sessions.start_turn(self.epoch + Duration::from_micros(now), now / 1000);
        let freed = self.take_input(context);
        for (from, ring) in stations(rings.len()).zip(&mut rings[self.id.index()]) {
            while let Some(mut batch) = ring.receive(now) {
                self.sessions.shard().receive_mail(from, &mut batch);
            }
        }
        self.sessions.end_turn();

        self.transmit(context);
        self.flush(freed, context);
        let has_unsent_mail = self.send_mail(rings, context);

        self.deadline = self.sessions.deadline().map_or(NEVER, |deadline| {
            deadline.saturating_duration_since(self.epoch).as_nanos().div_ceil(1000) as Micros
        });
        if context.scenario.fault == Some(Fault::Oversleep) {
            self.deadline = self.deadline.max(now + 200 * MILLISECOND);
        }
        let is_spinning = self.deadline <= now && context.progress == progress;
        self.spinning_since = is_spinning.then(|| self.spinning_since.unwrap_or(now));
        let spin = now - self.spinning_since.unwrap_or(now);
        assert!(spin < LONGEST_SPIN, "{:?} spins with nothing to do", self.id);
        if has_unsent_mail {
            self.deadline = self.deadline.min(now + FULL_RING_RETRY);
        } else if self.deadline > now && one_in(&mut context.random, 4) {
            self.assert_no_work_is_left(rings.len());
        }
        self.stalled_until = context.stall();
    }

    /// Returns the connections whose write has ended.
    fn take_input(&mut self, context: &mut Context) -> Vec<ClientKey> {
        let mut freed = Vec::new();
        for (&key, connection) in &mut self.connections {
            if connection.write_has_ended() {
                connection.is_writing = false;
                freed.push(key);
            }
            if connection.readable_at() <= context.now {
                let socket = &mut *connection.socket.borrow_mut();
                let bytes = socket.to_broker.read(&mut context.random);
                if !bytes.is_empty() {
                    self.sessions.receive(key, &bytes);
                }
                socket.to_broker.stalled_until = context.stall();
                if socket.to_broker.has_ended() {
                    connection.has_hung_up = true;
                    let error = socket.is_reset.then(|| io::ErrorKind::ConnectionReset.into());
                    self.sessions.hang_up(key, error);
                }
            }
        }
        for socket in self.arrivals.drain(..) {
            let key = self.sessions.accept("a model client".into());
            let connection = Connection { socket, is_writing: false, has_hung_up: false };
            self.connections.insert(key, connection);
        }
        freed
    }

    /// Nobody hears the datagrams: listeners get their messages by moving to TCP.
    fn transmit(&mut self, context: &mut Context) {
        self.sessions.shard().transmit(|_, transmit| {
            context.progress += u64::from(transmit.bytes.len() > HEARTBEAT_BYTES);
            if one_in(&mut context.random, 10) { Sent::Blocked } else { Sent::Taken }
        });
    }

    fn flush(&mut self, mut freed: Vec<ClientKey>, context: &mut Context) {
        while let Some((key, action)) =
            freed.pop().map(|key| (key, Action::Write)).or_else(|| self.sessions.poll_action())
        {
            let Some(connection) = self.connections.get_mut(&key) else { continue };
            match action {
                Action::Write if connection.is_writing => {}
                Action::Write => {
                    let (mut out, pipe) =
                        (Vec::new(), &mut connection.socket.borrow_mut().to_client);
                    pipe.is_shut |= self.sessions.write_output(key, &mut out) == Flow::Finished;
                    connection.is_writing = !out.is_empty();
                    if let Some(fault) = context.scenario.fault {
                        out = fault.spoil_output(&out);
                    }
                    pipe.write(&out);
                }
                Action::Drop => {
                    connection.socket.borrow_mut().to_client.is_shut = true;
                    self.connections.remove(&key);
                }
            }
        }
    }

    /// Returns whether some mail has to wait for room in its ring.
    fn send_mail(&mut self, rings: &mut [Vec<Ring>], context: &mut Context) -> bool {
        let (shard, mut must_wait) = (self.sessions.shard(), false);
        for (index, to) in stations(rings.len()).enumerate().filter(|&(_, to)| to != self.id) {
            let ring = &mut rings[index][self.id.index()];
            if shard.has_mail(to) && ring.has_room() {
                let mut batch = Batch::default();
                shard.take_mail(to, &mut batch);
                ring.send(batch, context.stall());
            }
            must_wait |= shard.has_mail(to);
        }
        must_wait
    }

    /// Timers and other traffic would soon hide a lost wake-up, so look for it at once: a core
    /// that is about to sleep must find nothing to do in one more turn.
    fn assert_no_work_is_left(&mut self, rings: usize) {
        self.sessions.end_turn();
        let mut out = Vec::new();
        for (&key, connection) in &self.connections {
            if !connection.is_writing && !connection.socket.borrow().to_client.is_shut {
                self.sessions.write_output(key, &mut out);
            }
        }
        let has_mail = stations(rings).any(|to| self.sessions.shard().has_mail(to));
        assert!(out.is_empty() && !has_mail, "{:?} sleeps with work left", self.id);
    }
}
