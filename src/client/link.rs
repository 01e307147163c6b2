//! Joins an engine to its sockets. Only connecting blocks.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::RecvFlags;

use super::engine::{Engine, SocketChange};
use super::poller::{Poller, Ready, Source};
use super::search::{Found, Redial, Search};
use super::socket::BrokerSocket;
use super::{ConnectOptions, Error, Result, url};
use crate::multicast::ReceiveSockets;
use crate::wire::ChannelInvite;

const READ_BYTES: usize = 256 * 1024;
/// Bounds the last reading of a socket, which others may go on filling.
const FINAL_READS: usize = 4096;
/// Reconnects begin at least this far apart, in case each new connection ends at once.
const RECONNECT_SPACING: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub struct Link {
    pub engine: Engine,
    pub poller: Arc<Poller>,
    /// The first warning about this host's settings.
    pub warning: Option<String>,
    socket: BrokerSocket,
    awaits_room: bool,
    input: Vec<u8>,
    channels: BTreeMap<u32, ReceiveSockets>,
    interface: Option<Ipv4Addr>,
    failover: Option<Box<Failover>>,
    /// It stands in for `socket` in the poller, while there is no broker.
    redial: Option<Redial>,
}

/// What a fault-tolerant connection needs to find its next broker.
#[derive(Debug)]
struct Failover {
    options: ConnectOptions,
    /// The position of the broker's URL.
    place: usize,
    connected_at: Instant,
}

impl Link {
    /// With one URL, the handshake is still to come.
    pub fn connect(options: &ConnectOptions) -> Result<Self> {
        if !url::is_list(&options.url) {
            let socket = url::dial(&options.url, options)?;
            return Self::new(socket, Engine::new(options, &[], Instant::now())?, options);
        }
        let (place, mut link) = Search::first(options)?;
        let failover = Failover { options: options.clone(), place, connected_at: Instant::now() };
        link.failover = link.engine.is_fault_tolerant().then(|| failover.into());
        Ok(*link)
    }

    pub fn new(socket: BrokerSocket, engine: Engine, options: &ConnectOptions) -> Result<Self> {
        let tcp = &socket.tcp;
        let prepare = || -> io::Result<_> {
            tcp.set_nodelay(true)?;
            tcp.set_nonblocking(true)?;
            let poller = Poller::new()?;
            poller.add(tcp.as_fd(), Source::Tcp)?;
            Ok(Arc::new(poller))
        };
        Ok(Self {
            engine,
            poller: prepare().map_err(|cause| Error::connect(&options.url, cause))?,
            warning: None,
            socket,
            awaits_room: false,
            input: Vec::with_capacity(READ_BYTES),
            channels: BTreeMap::new(),
            interface: options.interface,
            failover: None,
            redial: None,
        })
    }

    /// Reads whatever is ready now, as [`pump`](Self::pump) does.
    pub fn poll(&mut self) -> bool {
        // With one socket, reading it is the cheapest way to ask.
        let ready = if self.channels.is_empty() {
            Ready::from_elem(Source::Tcp, 1)
        } else {
            self.poller.wait(Default::default())
        };
        self.pump(&ready)
    }

    /// Reads each `ready` socket once, runs the timers, and writes. Returns whether anything came.
    pub fn pump(&mut self, ready: &[Source]) -> bool {
        if self.engine.end().is_some() {
            return false;
        }
        let (now, mut has_read) = (Instant::now(), false);
        for &source in ready {
            has_read |= match source {
                Source::Tcp => self.read_tcp(now),
                Source::Channel { number, socket } => self.read_channel(number, socket, now),
            };
        }
        if let Err(error) = self.engine.handle_time(now) {
            self.lose(error);
        }
        self.engine.channels.poll_repairs(now, &mut self.engine.out, |number, to, nak| {
            // A NAK that cannot be sent is as good as lost, and the receiver asks again.
            let _ = self.channels.get(&number).map(|sockets| sockets.send_nak(to, nak));
        });
        self.flush();
        // Only here, so that a thread that waits for room is woken even if another writes for it.
        self.await_room(!self.engine.out.is_empty());
        has_read
    }

    fn read_tcp(&mut self, now: Instant) -> bool {
        if let Some(redial) = &self.redial {
            return redial.take_outcome().map(|outcome| self.resume(outcome, now)).is_some();
        }
        self.input.clear();
        let room = spare_capacity(&mut self.input);
        let outcome = match rustix::net::recv(&self.socket.tcp, room, RecvFlags::empty()) {
            Err(Errno::AGAIN | Errno::INTR) => return false,
            Err(error) => Err(Error::lost(error)),
            Ok((0, _)) => Err(Error::hung_up()),
            Ok(_) => self.socket.deliver(&self.input, &mut self.engine, now),
        };
        if let Err(error) = outcome {
            self.lose(error);
        }
        true
    }

    fn read_channel(&mut self, number: u32, socket: usize, now: Instant) -> bool {
        let Some(sockets) = self.channels.get_mut(&number) else { return false };
        let sink = self.engine.channels.sink(number, &mut self.engine.consumers, now);
        // A socket that keeps failing is a silent channel, and the engine gives that up.
        sockets.receive(socket, sink).is_ok_and(|count| count > 0)
    }

    /// Carries out what the engine wants of the sockets, as far as they take it.
    pub fn flush(&mut self) {
        self.change_sockets();
        if self.engine.end().is_some() {
            self.redial.iter().for_each(Redial::call_off);
            return self.engine.out.clear();
        } else if self.redial.is_some() {
            return self.engine.out.clear();
        }
        if !self.engine.out.is_empty() {
            match self.socket.send(&self.engine.out) {
                Ok(written) => {
                    self.engine.out.drain(..written);
                    self.engine.note_sent(Instant::now());
                }
                Err(error) => match error.kind() {
                    // The socket has ended. Reading it finds that too, after the broker's reason.
                    ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {}
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => {}
                    _ => return self.lose(Error::lost(error)),
                },
            }
        }
        if !self.engine.out.is_empty() {
            self.await_room(true);
        }
    }

    fn await_room(&mut self, is_wanted: bool) {
        if std::mem::replace(&mut self.awaits_room, is_wanted) != is_wanted
            && let Err(error) = self.poller.watch_writable(&self.socket.tcp, is_wanted)
        {
            self.fail(Error::lost(error));
        }
    }

    /// Ends the connection, and wakes whoever waits on its sockets.
    pub fn fail(&mut self, error: Error) {
        self.drain_channels();
        self.engine.fail(error);
        self.change_sockets();
        self.socket.shut_down();
        self.redial.iter().for_each(Redial::call_off);
    }

    /// The broker is gone: looks for the next one if that may help, and else ends the connection.
    #[cold]
    fn lose(&mut self, error: Error) {
        let (Some(failover), Some(welcome), true) =
            (&self.failover, self.engine.welcome(), error.may_pass())
        else {
            return self.fail(error);
        };
        if self.engine.check_open().is_err() {
            return self.fail(self.engine.end_of_closing(error));
        }
        // Before the search begins, so that a broker that is still there sees this end first.
        self.socket.shut_down();
        let delay = RECONNECT_SPACING.saturating_sub(failover.connected_at.elapsed());
        let redial = Redial::start(&failover.options, welcome, failover.place + 1, delay).and_then(
            |redial| {
                self.poller.add(redial.as_fd(), Source::Tcp)?;
                self.poller.remove(&self.socket.tcp).map(|()| redial)
            },
        );
        match redial {
            Ok(redial) => (self.redial, self.awaits_room) = (Some(redial), false),
            Err(cause) => return self.fail(Error::lost(format!("cannot reconnect: {cause}"))),
        }
        self.drain_channels();
        self.engine.suspend(error);
        self.flush();
    }

    #[cold]
    fn resume(&mut self, outcome: Result<Found>, now: Instant) {
        let (place, fresh) = match outcome {
            Ok(found) => found,
            Err(error) => return self.fail(error),
        };
        let Self { socket, engine, .. } = *fresh;
        let watched = self
            .poller
            .add(socket.tcp.as_fd(), Source::Tcp)
            .and_then(|()| self.redial.take().map_or(Ok(()), |redial| self.poller.remove(&redial)));
        self.socket = socket;
        if let Some(failover) = &mut self.failover {
            (failover.place, failover.connected_at) = (place, now);
        }
        match watched {
            Ok(()) => self.engine.resume(engine, now),
            Err(cause) => self.fail(Error::lost(cause)),
        }
    }

    fn drain_channels(&mut self) {
        let now = Instant::now();
        for number in self.channels.keys().copied().collect::<Vec<_>>() {
            for socket in 0..2 {
                (0..FINAL_READS).all(|_| self.read_channel(number, socket, now));
            }
        }
    }

    fn change_sockets(&mut self) {
        for change in self.engine.channels.take_changes() {
            match change {
                SocketChange::Close(number) => drop(self.channels.remove(&number)),
                SocketChange::Open(invite) => {
                    if let Err(error) = self.open_channel(&invite) {
                        let Engine { channels, consumers, out, .. } = &mut self.engine;
                        channels.give_up(invite.channel, error.to_string(), consumers, out);
                    }
                }
            }
        }
    }

    fn open_channel(&mut self, invite: &ChannelInvite) -> io::Result<()> {
        let (number, interface) = (invite.channel, self.interface_for(invite)?);
        let sockets = ReceiveSockets::open(invite.group, interface)?;
        for (socket, descriptor) in sockets.fds().into_iter().enumerate() {
            self.poller.add(descriptor, Source::Channel { number, socket })?;
        }
        if let Some((wanted, granted)) = sockets.receive_buffer_shortfall() {
            self.warning.get_or_insert(format!(
                "the multicast receive buffer is capped at {granted} bytes, so bursts will need more repairs; \
                 raise it with `sysctl -w net.core.rmem_max={wanted}`"
            ));
        }
        self.engine.channels.note_interface(number, interface);
        self.channels.insert(number, sockets);
        Ok(())
    }

    fn interface_for(&self, invite: &ChannelInvite) -> io::Result<Ipv4Addr> {
        let tcp = &self.socket.tcp;
        let (local, broker) = (tcp.local_addr()?.ip(), tcp.peer_addr()?.ip());
        Ok(self.interface.unwrap_or(match local {
            // On the broker's own host, datagrams come back on the interface that they leave by.
            _ if local == broker || local.is_loopback() => invite.interface,
            IpAddr::V4(local) => local,
            IpAddr::V6(_) => Ipv4Addr::UNSPECIFIED,
        }))
    }
}
