//! One core's loop. It works in turns: take all input, run the state machines, then flush each
//! socket and ring once. Batches come from load alone: a lone message leaves in the turn in which
//! it came.

use std::io;
use std::net::TcpListener;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tokio::sync::mpsc::UnboundedSender;

use super::channel_sockets::ChannelSockets;
use super::driver::{Driver, Event, WatchId};
use super::errands::Errands;
use super::idle::Idler;
use super::listeners::Acceptor;
use super::mesh::Node;
use super::shutdown::{self, Shutdown};
use super::sockets::Sockets;
use crate::broker::{ShardId, Station};
use crate::clock::wall_clock_ms;
use crate::session::{Petition, Sessions};

const DOORBELL: WatchId = WatchId(usize::MAX);
/// How soon a core tries a full ring again.
const FULL_RING_RETRY: Duration = Duration::from_micros(100);
/// No errand is begun once a turn has spent this long on them, and as long as on its input. Pipes
/// are read by errands, so busy sockets must leave them their share.
const ERRAND_TIME: Duration = Duration::from_micros(100);
/// A turn takes no more input once it has added this much to consumers' backlogs. The copies for
/// many subscribers then leave while they are in the CPU's cache.
const FAN_OUT_BYTES: usize = 512 * 1024;

/// All of a core but its driver, which must be made on the core's own thread.
#[derive(Debug)]
pub struct Core {
    pub sessions: Sessions,
    pub node: Node,
    pub channels: ChannelSockets,
    pub acceptor: Acceptor,
    pub idler: Idler,
    pub shutdown: Shutdown,
    pub sockets: Sockets,
    pub index: usize,
    pub errands: Errands<Self>,
    pub petitions: UnboundedSender<(usize, Petition)>,
}

impl Core {
    pub fn prepare(&self, driver: &mut impl Driver, listeners: Vec<TcpListener>) -> io::Result<()> {
        driver.watch(DOORBELL, self.node.doorbell.as_fd())?;
        self.channels.watch(driver)?;
        listeners.into_iter().try_for_each(|listener| driver.listen(listener))
    }

    /// Serves until the broker has stopped.
    pub fn run(mut self, mut driver: impl Driver) -> io::Result<()> {
        loop {
            let now = Instant::now();
            let traffic_before = self.sessions.shard().traffic();
            self.sessions.start_turn(now, wall_clock_ms());
            self.take_input(&mut driver, now)?;
            let chores_began = self.has_chores().then(|| self.do_chores(&mut driver, now));
            self.sessions.end_turn();
            for petition in self.sessions.take_petitions() {
                // With no control thread, the connection's timeout ends the wait.
                let _ = self.petitions.send((self.index, petition));
            }

            self.channels.transmit(self.sessions.shard());
            self.sockets.flush(&mut self.sessions, &mut driver);
            let shard = self.sessions.shard();
            if shard.has_mail(ShardId::STORAGE) || shard.awaits_storage() {
                self.idler.note_storage(now);
            }
            let has_unsent_mail = self.node.send_mail(self.sessions.shard());
            let has_mail_to_store = self.sessions.shard().has_mail(ShardId::STORAGE);

            if self.shutdown.check(&mut self.sessions, has_unsent_mail, has_mail_to_store, now) {
                return Ok(());
            }
            let had_traffic = self.sessions.shard().traffic() != traffic_before;
            if had_traffic {
                self.idler.note_traffic(now);
            }
            let meter = self.sessions.shard().meter();
            meter.note_turn(now.elapsed(), had_traffic);
            chores_began
                .into_iter()
                .for_each(|start| meter.note_chore(cpu_time().saturating_sub(start)));
            let deadline = [
                self.sessions.deadline(),
                self.acceptor.deadline(),
                self.channels.has_input().then_some(now),
                has_unsent_mail.then(|| now + FULL_RING_RETRY),
                self.shutdown.has_begun().then(|| now + shutdown::CHECK_INTERVAL),
            ];
            self.wait(&mut driver, deadline.into_iter().flatten().min())?;
        }
    }

    fn has_chores(&self) -> bool {
        !self.errands.is_empty() || self.sockets.has_arrivals()
    }

    /// Takes on a few connections, and runs a few errands. Returns the CPU time at its start.
    #[cold]
    fn do_chores(&mut self, driver: &mut impl Driver, turn_start: Instant) -> Duration {
        let (start, cpu_start) = (Instant::now(), cpu_time());
        if self.shutdown.has_begun() {
            self.sockets.turn_arrivals_away();
        }
        self.sockets.adopt(&mut self.sessions, driver);
        while let Ok(errand) = self.errands.try_recv() {
            errand(self);
            if start.elapsed() >= ERRAND_TIME.max(start - turn_start) {
                break;
            }
        }
        cpu_start
    }

    fn take_input(&mut self, driver: &mut impl Driver, now: Instant) -> io::Result<()> {
        let Self { sessions, node, channels, acceptor, shutdown, sockets, .. } = self;
        let next_stage_is_due = shutdown.is_due();
        let enough_bytes = sessions.shard().backlog_block_bytes() + FAN_OUT_BYTES;
        driver.reap(|event| {
            match event {
                Event::Received(key, bytes) => sockets.received(key, bytes, sessions),
                Event::Sent(key, buffer) => sockets.sent(key, buffer),
                Event::HungUp(key, error) => sessions.hang_up(key, error),
                Event::Readable(id) => channels.note_readable(id),
                Event::Accepted(stream) => acceptor
                    .deal(stream, &mut node.peers)
                    .into_iter()
                    .for_each(|it| sockets.arrive(it)),
                Event::AcceptFailed(listener, error) => acceptor.pause(listener, &error, now),
            }
            if sessions.shard().backlog_block_bytes() < enough_bytes {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        for peer in &mut node.peers {
            let from = peer.id;
            peer.receive(
                |batch| sessions.shard().receive_mail(from, batch),
                |stream| sockets.arrive(stream),
            );
        }
        channels.receive(sessions.shard());
        acceptor.resume(driver, now);
        if next_stage_is_due {
            shutdown.enter_next_stage(sessions, now);
        }
        Ok(())
    }

    /// Returns when there is input, or at `deadline`.
    fn wait(&mut self, driver: &mut impl Driver, deadline: Option<Instant>) -> io::Result<()> {
        let has_news = || {
            self.node.peers.iter().any(|peer| peer.has_cargo())
                || self.shutdown.is_due()
                || self.has_chores()
        };
        // This first call also starts the turn's sends.
        while !driver.wait(Some(Duration::ZERO))? && !has_news() {
            let now = Instant::now();
            let remaining = deadline.map(|deadline| deadline.saturating_duration_since(now));
            if remaining == Some(Duration::ZERO) {
                break;
            } else if self.idler.should_sleep(now) {
                self.node.doorbell.fall_asleep();
                if !has_news() {
                    driver.wait(remaining)?;
                }
                self.node.doorbell.wake_up();
                break;
            }
            self.idler.relax(now);
        }
        Ok(())
    }
}

/// This thread's. It takes a system call.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
