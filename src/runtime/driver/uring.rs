//! The io_uring driver: multishot accept, multishot receive into shared buffers, and all of a
//! turn's sends in one system call. While it spins with nothing to do, it makes no call at all.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::ControlFlow;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::time::Duration;

use io_uring::types::{CancelBuilder, Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};
use slab::Slab;

use super::buffer_ring::{BUFFERS, BufferRing, GROUP};
use super::{Driver, Event, SocketId, WatchId};
use crate::broker::ClientKey;

const SUBMISSION_ENTRIES: u32 = 512;
/// The kernel keeps completions that do not fit, so this is a matter of speed only.
const COMPLETION_ENTRIES: u32 = 4096;

/// Whether this host gives the broker a ring with all that it uses.
pub fn probe_uring() -> io::Result<()> {
    Uring::new().map(drop)
}

/// What a completion is for, packed into its user data with the index of its subject.
#[derive(Debug, Clone, Copy)]
enum Operation {
    Accept,
    Watch,
    Receive,
    Send,
}

impl Operation {
    fn tag(self, index: usize) -> u64 {
        (index as u64) << 2 | self as u64
    }

    fn untag(tag: u64) -> (Self, usize) {
        (
            [Self::Accept, Self::Watch, Self::Receive, Self::Send][tag as usize & 3],
            (tag >> 2) as usize,
        )
    }
}

pub struct Uring {
    ring: IoUring,
    buffers: BufferRing,
    /// Submissions that wait for room in the ring.
    queued: VecDeque<squeue::Entry>,
    listeners: Vec<TcpListener>,
    watched: Vec<(WatchId, RawFd)>,
    sockets: Slab<Socket>,
    /// Sockets whose receive has stopped, in the order in which they will start again. When the
    /// buffers run dry this shares them fairly, and no socket retries in vain.
    stopped: VecDeque<usize>,
    /// Receives that have completed, with their sockets. Each holds a buffer, or is its socket's last.
    unread: VecDeque<(usize, cqueue::Entry)>,
}

/// Stays, with its descriptor and its buffer, until the kernel has finished with both.
#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    /// `None` once closed.
    key: Option<ClientKey>,
    is_receiving: bool,
    /// The buffer in flight, and how much of it has been written.
    sending: Option<(Vec<u8>, usize)>,
}

impl Uring {
    /// The ring belongs to the calling thread. It needs Linux 6.1.
    pub fn new() -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_submit_all()
            .setup_cqsize(COMPLETION_ENTRIES)
            .build(SUBMISSION_ENTRIES)?;
        // SAFETY: `drop` cancels every receive before the buffers go.
        let buffers = unsafe { BufferRing::register(&ring.submitter()) }?;
        let (queued, stopped) = (VecDeque::new(), VecDeque::new());
        Ok(Self {
            ring,
            buffers,
            queued,
            listeners: Vec::new(),
            watched: Vec::new(),
            sockets: Slab::new(),
            stopped,
            unread: VecDeque::new(),
        })
    }

    fn queue(&mut self, entry: squeue::Entry, operation: Operation, index: usize) {
        self.queued.push_back(entry.user_data(operation.tag(index)));
    }

    fn start_watch(&mut self, index: usize) {
        let poll = opcode::PollAdd::new(Fd(self.watched[index].1), libc::POLLIN as u32).multi(true);
        self.queue(poll.build(), Operation::Watch, index);
    }

    fn start_send(&mut self, index: usize, bytes: Vec<u8>, written: usize) {
        let socket = &mut self.sockets[index];
        let rest = &socket.sending.insert((bytes, written)).0[written..];
        let send =
            opcode::Send::new(Fd(socket.stream.as_raw_fd()), rest.as_ptr(), rest.len() as u32);
        self.queue(send.flags(libc::MSG_NOSIGNAL).build(), Operation::Send, index);
    }

    /// Starts as many stopped receives as there are buffers.
    fn restart_receives(&mut self) {
        for _ in 0..BUFFERS {
            let Some(index) = self.stopped.pop_front() else { return };
            let socket = &mut self.sockets[index];
            if socket.key.is_some() {
                let receive = opcode::RecvMulti::new(Fd(socket.stream.as_raw_fd()), GROUP);
                self.queue(receive.build(), Operation::Receive, index);
            } else {
                socket.is_receiving = false;
                self.release_if_done(index);
            }
        }
    }

    fn release_if_done(&mut self, index: usize) {
        if let Socket { key: None, is_receiving: false, sending: None, .. } = self.sockets[index] {
            self.sockets.remove(index);
        }
    }

    fn accepted(&mut self, index: usize, done: &cqueue::Entry, handle: &mut impl FnMut(Event<'_>)) {
        let has_ended = !cqueue::more(done.flags());
        match outcome(done) {
            Ok(descriptor) => {
                // SAFETY: accept has just made this descriptor, and nothing else knows of it.
                handle(Event::Accepted(unsafe { TcpStream::from_raw_fd(descriptor as RawFd) }));
                if has_ended {
                    self.resume_accepting(index);
                }
            }
            Err(error) if has_ended => handle(Event::AcceptFailed(index, error)),
            Err(_) => {}
        }
    }

    fn received(&mut self, index: usize, done: &cqueue::Entry, handle: &mut impl FnMut(Event<'_>)) {
        let (key, outcome) = (self.sockets[index].key, outcome(done));
        if let Some(buffer) = cqueue::buffer_select(done.flags()) {
            let read = |bytes: &[u8]| {
                if let (Some(key), false) = (key, bytes.is_empty()) {
                    handle(Event::Received(key, bytes));
                }
            };
            // SAFETY: this completion names the buffer and its length.
            unsafe { self.buffers.consume(buffer, *outcome.as_ref().unwrap_or(&0), read) };
        }
        if cqueue::more(done.flags()) {
            return;
        }
        let error = match outcome {
            Ok(0) => None,
            Err(error) if !matches!(error.raw_os_error(), Some(libc::ENOBUFS | libc::EINTR)) => {
                Some(error)
            }
            Ok(_) | Err(_) => return self.stopped.push_back(index),
        };
        self.sockets[index].is_receiving = false;
        match key {
            Some(key) => handle(Event::HungUp(key, error)),
            None => self.release_if_done(index),
        }
    }

    fn sent(&mut self, index: usize, done: &cqueue::Entry, handle: &mut impl FnMut(Event<'_>)) {
        let socket = &mut self.sockets[index];
        let (bytes, written) = socket.sending.take().expect("a send was in flight");
        match (socket.key, outcome(done)) {
            (None, _) => self.release_if_done(index),
            (Some(_), Ok(more)) if written + more < bytes.len() => {
                self.start_send(index, bytes, written + more)
            }
            (Some(key), Ok(_)) => handle(Event::Sent(key, bytes)),
            (Some(key), Err(error)) => handle(Event::HungUp(key, Some(error))),
        }
    }

    /// Acts on all completions but those of receives, which it lines up.
    fn take_completions(&mut self, handle: &mut impl FnMut(Event<'_>)) -> io::Result<()> {
        let ready = self.ring.completion().len();
        for _ in 0..ready {
            let Some(done) = self.ring.completion().next() else { break };
            match Operation::untag(done.user_data()) {
                (Operation::Receive, index) => self.unread.push_back((index, done)),
                (Operation::Send, index) => self.sent(index, &done, handle),
                (Operation::Accept, index) => self.accepted(index, &done, handle),
                (Operation::Watch, index) => {
                    outcome(&done)?;
                    handle(Event::Readable(self.watched[index].0));
                    if !cqueue::more(done.flags()) {
                        self.start_watch(index);
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves queued submissions into the ring, as far as they fit.
    fn fill_ring(&mut self) {
        let mut submissions = self.ring.submission();
        // SAFETY: the descriptors and buffers that an entry names stay in `self` until it
        // completes, and those that are watched stay open by the contract of `watch`.
        while self.queued.front().is_some_and(|entry| unsafe { submissions.push(entry) }.is_ok()) {
            self.queued.pop_front();
        }
    }
}

fn outcome(done: &cqueue::Entry) -> io::Result<usize> {
    usize::try_from(done.result()).map_err(|_| io::Error::from_raw_os_error(-done.result()))
}

impl Driver for Uring {
    fn listen(&mut self, listener: TcpListener) -> io::Result<()> {
        self.listeners.push(listener);
        self.resume_accepting(self.listeners.len() - 1);
        Ok(())
    }

    fn resume_accepting(&mut self, listener: usize) {
        let accept = opcode::AcceptMulti::new(Fd(self.listeners[listener].as_raw_fd()));
        self.queue(accept.flags(libc::SOCK_CLOEXEC).build(), Operation::Accept, listener);
    }

    fn watch(&mut self, id: WatchId, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        self.watched.push((id, descriptor.as_raw_fd()));
        self.start_watch(self.watched.len() - 1);
        Ok(())
    }

    fn attach(&mut self, stream: TcpStream, key: ClientKey) -> io::Result<SocketId> {
        let index = self.sockets.insert(Socket {
            stream,
            key: Some(key),
            is_receiving: true,
            sending: None,
        });
        self.stopped.push_back(index);
        Ok(SocketId(index))
    }

    fn send(&mut self, socket: SocketId, bytes: Vec<u8>) {
        assert!(self.sockets[socket.0].sending.is_none(), "the kernel still reads the last buffer");
        self.start_send(socket.0, bytes, 0);
    }

    fn finish(&mut self, socket: SocketId) {
        // It fails only if the peer has gone, which the receive reports.
        let _ = self.sockets[socket.0].stream.shutdown(Shutdown::Write);
    }

    fn close(&mut self, SocketId(index): SocketId) {
        let socket = &mut self.sockets[index];
        socket.key = None;
        // Ends whatever is in flight. It fails only if that has ended already.
        let _ = socket.stream.shutdown(Shutdown::Both);
        self.release_if_done(index);
    }

    #[inline]
    fn wait(&mut self, timeout: Option<Duration>) -> io::Result<bool> {
        self.restart_receives();
        self.fill_ring();
        let has_backlog =
            !self.queued.is_empty() || !self.stopped.is_empty() || !self.unread.is_empty();
        let result = if timeout == Some(Duration::ZERO) || has_backlog {
            let submissions = self.ring.submission();
            let needs_kernel =
                !submissions.is_empty() || submissions.taskrun() || submissions.cq_overflow();
            drop(submissions);
            if needs_kernel { self.ring.submit() } else { Ok(0) }
        } else if let Some(timeout) = timeout {
            self.ring
                .submitter()
                .submit_with_args(1, &SubmitArgs::new().timespec(&Timespec::from(timeout)))
        } else {
            self.ring.submit_and_wait(1)
        };
        match result {
            Err(error)
                if !matches!(
                    error.raw_os_error(),
                    Some(libc::ETIME | libc::EINTR | libc::EBUSY | libc::EAGAIN)
                ) =>
            {
                Err(error)
            }
            _ => Ok(!self.ring.completion().is_empty() || !self.unread.is_empty()),
        }
    }

    fn reap(&mut self, mut handle: impl FnMut(Event<'_>) -> ControlFlow<()>) -> io::Result<()> {
        self.take_completions(&mut |event| _ = handle(event))?;
        let mut is_enough = false;
        while !is_enough && let Some((index, done)) = self.unread.pop_front() {
            self.received(index, &done, &mut |event| is_enough |= handle(event).is_break());
        }
        Ok(())
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        // The kernel must let go of the buffers before they are freed, and of the listeners before
        // another broker can have their ports. It is an error to have had nothing in flight.
        let _ = self.ring.submitter().register_sync_cancel(None, CancelBuilder::any());
        let _ = self.ring.submit();
    }
}
