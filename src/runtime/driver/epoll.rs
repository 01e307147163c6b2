//! The epoll driver: turns readiness into the completions that a core expects.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::ControlFlow;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::SendFlags;
use slab::Slab;

use super::{Driver, Event, READ_BYTES, SocketId, WatchId};
use crate::broker::ClientKey;

const EVENTS_PER_TURN: usize = 1024;
const ACCEPTS_PER_TURN: usize = 64;
/// For each socket, so that a firehose cannot starve the rest.
const READS_PER_TURN: usize = 4;

#[derive(Debug)]
pub struct Epoll {
    poll: Poll,
    events: Events,
    sources: Slab<Source>,
    /// The index in `sources` of each listener.
    listeners: Vec<usize>,
    /// Sources with input left. Epoll is edge-triggered, and will not name them again.
    unread: VecDeque<usize>,
    /// Sends that have ended since the last turn.
    completed: Vec<(ClientKey, io::Result<Vec<u8>>)>,
    buffer: Box<[u8]>,
}

#[derive(Debug)]
enum Source {
    Listener(TcpListener, usize),
    Watched(WatchId),
    Socket(Socket),
}

#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    key: ClientKey,
    input: Input,
    /// The peer's end has been signalled, so a short read does not mean that all has been read.
    end_is_pending: bool,
    /// The buffer being written, and how much of it has been.
    sending: Option<(Vec<u8>, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Input {
    Awaited,
    Unread,
    Ended,
}

impl Epoll {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            events: Events::with_capacity(EVENTS_PER_TURN),
            sources: Slab::new(),
            listeners: Vec::new(),
            unread: VecDeque::new(),
            completed: Vec::new(),
            buffer: vec![0; READ_BYTES].into(),
        })
    }

    /// Registers `descriptor` for the source that is inserted next.
    fn register(&self, descriptor: BorrowedFd<'_>, interest: Interest) -> io::Result<()> {
        let token = Token(self.sources.vacant_key());
        self.poll.registry().register(&mut SourceFd(&descriptor.as_raw_fd()), token, interest)
    }

    /// Returns whether the source has input left.
    fn read(&mut self, index: usize, handle: &mut impl FnMut(Event<'_>)) -> bool {
        match self.sources.get_mut(index) {
            Some(Source::Socket(socket)) if socket.input == Input::Unread => {
                socket.input = socket.read(&mut self.buffer, handle);
                socket.input == Input::Unread
            }
            Some(Source::Listener(listener, number)) => (0..ACCEPTS_PER_TURN).all(|_| {
                match listener.accept() {
                    Ok((stream, _)) => handle(Event::Accepted(stream)),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                    Err(error) => {
                        handle(Event::AcceptFailed(*number, error));
                        return false;
                    }
                }
                true
            }),
            Some(&mut Source::Watched(id)) => {
                handle(Event::Readable(id));
                false
            }
            _ => false,
        }
    }
}

impl Socket {
    fn read(&mut self, buffer: &mut [u8], handle: &mut impl FnMut(Event<'_>)) -> Input {
        for _ in 0..READS_PER_TURN {
            match self.stream.read(buffer) {
                Ok(length @ 1..) => {
                    handle(Event::Received(self.key, &buffer[..length]));
                    if length < buffer.len() && !self.end_is_pending {
                        return Input::Awaited;
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Input::Awaited,
                end => {
                    handle(Event::HungUp(self.key, end.err()));
                    return Input::Ended;
                }
            }
        }
        Input::Unread
    }

    /// Writes what the socket takes, and returns the outcome if the send has ended.
    fn write(&mut self) -> Option<(ClientKey, io::Result<Vec<u8>>)> {
        let (bytes, mut written) = self.sending.take()?;
        while written < bytes.len() {
            match rustix::net::send(&self.stream, &bytes[written..], SendFlags::NOSIGNAL) {
                Ok(more) => written += more,
                Err(rustix::io::Errno::AGAIN) => {
                    self.sending = Some((bytes, written));
                    return None;
                }
                Err(error) => return Some((self.key, Err(error.into()))),
            }
        }
        Some((self.key, Ok(bytes)))
    }
}

impl Driver for Epoll {
    fn listen(&mut self, listener: TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        self.register(listener.as_fd(), Interest::READABLE)?;
        self.listeners.push(self.sources.insert(Source::Listener(listener, self.listeners.len())));
        Ok(())
    }

    fn resume_accepting(&mut self, listener: usize) {
        self.unread.push_back(self.listeners[listener]);
    }

    fn watch(&mut self, id: WatchId, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        self.register(descriptor, Interest::READABLE)?;
        self.sources.insert(Source::Watched(id));
        Ok(())
    }

    fn attach(&mut self, stream: TcpStream, key: ClientKey) -> io::Result<SocketId> {
        stream.set_nonblocking(true)?;
        self.register(stream.as_fd(), Interest::READABLE | Interest::WRITABLE)?;
        let socket =
            Socket { stream, key, input: Input::Awaited, end_is_pending: false, sending: None };
        Ok(SocketId(self.sources.insert(Source::Socket(socket))))
    }

    fn send(&mut self, socket: SocketId, bytes: Vec<u8>) {
        if let Source::Socket(socket) = &mut self.sources[socket.0] {
            socket.sending = Some((bytes, 0));
            self.completed.extend(socket.write());
        }
    }

    fn finish(&mut self, socket: SocketId) {
        if let Source::Socket(socket) = &self.sources[socket.0] {
            // It fails only if the peer has gone, which a read reports.
            let _ = socket.stream.shutdown(Shutdown::Write);
        }
    }

    fn close(&mut self, socket: SocketId) {
        if let Source::Socket(Socket { key, .. }) = self.sources.remove(socket.0) {
            self.completed.retain(|&(other, _)| other != key);
        }
    }

    fn wait(&mut self, mut timeout: Option<Duration>) -> io::Result<bool> {
        let has_backlog = !self.unread.is_empty() || !self.completed.is_empty();
        if has_backlog {
            timeout = Some(Duration::ZERO);
        } else if let Some(short) =
            timeout.filter(|timeout| (1..1_000_000).contains(&timeout.as_nanos()))
        {
            // epoll_wait counts whole milliseconds, too coarse for pacing a channel.
            let short = Timespec { tv_sec: 0, tv_nsec: short.subsec_nanos().into() };
            let _ = rustix::event::poll(
                &mut [PollFd::new(self.poll.registry(), PollFlags::IN)],
                Some(&short),
            );
            timeout = Some(Duration::ZERO);
        }
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for event in &self.events {
            let index = event.token().0;
            if let Some(Source::Socket(socket)) = self.sources.get_mut(index) {
                self.completed.extend(socket.write());
                socket.end_is_pending |= event.is_read_closed() || event.is_error();
                if socket.input != Input::Awaited || !(event.is_readable() || socket.end_is_pending)
                {
                    continue;
                }
                socket.input = Input::Unread;
            }
            self.unread.push_back(index);
        }
        Ok(!self.unread.is_empty() || !self.completed.is_empty())
    }

    fn reap(&mut self, mut handle: impl FnMut(Event<'_>) -> ControlFlow<()>) -> io::Result<()> {
        for (key, outcome) in self.completed.drain(..) {
            _ = handle(outcome.map_or_else(
                |error| Event::HungUp(key, Some(error)),
                |bytes| Event::Sent(key, bytes),
            ));
        }
        for _ in 0..self.unread.len().min(EVENTS_PER_TURN) {
            let Some(index) = self.unread.pop_front() else { break };
            let mut is_enough = false;
            if self.read(index, &mut |event| is_enough |= handle(event).is_break()) {
                self.unread.push_back(index);
            }
            if is_enough {
                break;
            }
        }
        Ok(())
    }
}
