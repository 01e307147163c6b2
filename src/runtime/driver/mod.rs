//! What a core needs of the kernel, in the shape of completions: io_uring does it directly, and
//! epoll where the host refuses io_uring.

mod buffer_ring;
mod epoll;
mod uring;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::ops::ControlFlow;
use std::os::fd::BorrowedFd;
use std::time::Duration;

pub use epoll::Epoll;
pub use uring::{Uring, probe_uring};

use crate::broker::ClientKey;

/// The size of one read. A client's frames are a quarter of this, so most are decoded in place.
const READ_BYTES: usize = 64 * 1024;

/// An attached socket, to its driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SocketId(usize);

/// A descriptor that the core reads by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WatchId(pub usize);

#[derive(Debug)]
pub enum Event<'a> {
    Accepted(TcpStream),
    /// The listener with this index accepts nothing more until [`Driver::resume_accepting`].
    AcceptFailed(usize, io::Error),
    Received(ClientKey, &'a [u8]),
    /// All of a buffer has been written, and here it is back.
    Sent(ClientKey, Vec<u8>),
    /// The peer has stopped sending, or with an error, the socket has failed.
    HungUp(ClientKey, Option<io::Error>),
    /// A watched descriptor has new input. It is not reported again until it has more.
    Readable(WatchId),
}

pub trait Driver {
    fn listen(&mut self, listener: TcpListener) -> io::Result<()>;

    fn resume_accepting(&mut self, listener: usize);

    /// `descriptor` must stay open for as long as this driver is polled.
    fn watch(&mut self, id: WatchId, descriptor: BorrowedFd<'_>) -> io::Result<()>;

    /// Starts to receive from `stream`. Its events carry `key`.
    fn attach(&mut self, stream: TcpStream, key: ClientKey) -> io::Result<SocketId>;

    /// Writes all of `bytes`. A socket takes the next buffer only after [`Event::Sent`].
    fn send(&mut self, socket: SocketId, bytes: Vec<u8>);

    /// Tells the peer that nothing more will be sent.
    fn finish(&mut self, socket: SocketId);

    /// Closes the socket. No more events come for it.
    fn close(&mut self, socket: SocketId);

    /// Waits until there may be events, for at most `timeout`, and says whether there may be.
    fn wait(&mut self, timeout: Option<Duration>) -> io::Result<bool>;

    /// Hands out a turn's worth of events. Once `handle` has returned `Break`, what is left of the
    /// sockets' input waits for the next turn.
    fn reap(&mut self, handle: impl FnMut(Event<'_>) -> ControlFlow<()>) -> io::Result<()>;
}
