//! One epoll set for all of a connection's sockets. A thread waits on it without the connection's
//! lock, and tokio watches it as a single descriptor.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec};
use smallvec::SmallVec;

const EVENTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Tcp,
    /// One of a channel's two sockets.
    Channel {
        number: u32,
        socket: usize,
    },
}

impl Source {
    fn pack(self) -> EventData {
        EventData::new_u64(match self {
            Self::Tcp => u64::MAX,
            Self::Channel { number, socket } => u64::from(number) << 1 | socket as u64,
        })
    }

    fn unpack(data: EventData) -> Self {
        match data.u64() {
            u64::MAX => Self::Tcp,
            packed => Self::Channel { number: (packed >> 1) as u32, socket: packed as usize & 1 },
        }
    }
}

pub type Ready = SmallVec<[Source; EVENTS]>;

#[derive(Debug)]
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    /// A socket leaves the set when it is closed.
    pub fn add(&self, socket: BorrowedFd<'_>, source: Source) -> io::Result<()> {
        Ok(epoll::add(&self.0, socket, source.pack(), EventFlags::IN)?)
    }

    pub fn remove(&self, socket: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.0, socket)?)
    }

    /// Sets whether room to write on the TCP socket ends a wait.
    pub fn watch_writable(&self, socket: impl AsFd, is_wanted: bool) -> io::Result<()> {
        let flags = if is_wanted { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
        Ok(epoll::modify(&self.0, socket, Source::Tcp.pack(), flags)?)
    }

    /// The sockets that are ready within `timeout`. It may return early with none.
    pub fn wait(&self, timeout: Duration) -> Ready {
        let timespec = |time: Duration| Timespec {
            tv_sec: time.as_secs() as i64,
            tv_nsec: time.subsec_nanos().into(),
        };
        // epoll counts whole milliseconds, and a NAK cannot wait for the next one.
        let whole = Duration::from_millis(timeout.as_millis() as u64);
        if whole.is_zero() && !timeout.is_zero() {
            let _ = rustix::event::poll(
                &mut [PollFd::new(&self.0, PollFlags::IN)],
                Some(&timespec(timeout)),
            );
        }
        let mut events = [MaybeUninit::uninit(); EVENTS];
        // The only possible error is an interruption by a signal.
        let ready =
            epoll::wait(&self.0, &mut events, Some(&timespec(whole))).map(|(ready, _)| ready);
        ready.into_iter().flatten().map(|event| Source::unpack(event.data)).collect()
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Poller {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
