//! The load engine behind `ringcast perf`: it sends, receives, checks and times messages.
//!
//! It knows a broker only through [`Transport`], so the same loop can drive Ringcast and the
//! systems that Ringcast is compared with. One thread does all of a process's work: a second would
//! compete with it wherever the load has one CPU. Clocks and histograms are touched once a batch.

mod check;
mod client;
mod clock;
mod control;
mod feed;
mod idle;
mod latency;
mod options;
mod plan;
mod plot;
mod progress;
mod publish;
mod remote;
mod report;
mod sink;
mod stamp;
mod subscribe;
#[cfg(test)]
mod tests;

use std::os::fd::BorrowedFd;

use anyhow::{Result, bail};

pub(crate) use client::Ringcast;
pub use options::{Options, Output, Role};
pub use plan::Route;
pub(crate) use report::{Report, grouped};

/// Makes the connections to a broker, one for each publisher and subscriber.
pub trait Transport {
    type Publisher: Publisher;
    type Subscriber: Subscriber;

    /// A publisher for the route's [`Route::names`].
    fn publisher(&mut self, route: &Route) -> Result<Self::Publisher>;

    /// A subscriber to the route's [`Route::pattern`], live by the time it is returned.
    fn subscriber(&mut self, route: &Route) -> Result<Self::Subscriber>;
}

pub trait Publisher {
    /// Buffers a message for the route's name at the index `topic`.
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()>;

    /// Writes all that is buffered.
    fn flush(&mut self) -> Result<()>;

    /// Answers heartbeats and reports refusals, without waiting. Called several times a second.
    fn maintain(&mut self) -> Result<()>;

    /// How many messages the broker has yet to confirm, without waiting.
    fn unconfirmed(&mut self) -> Result<u64> {
        bail!("--unconfirmed needs a broker that confirms sends")
    }

    /// The socket on which confirmations come.
    fn socket(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

pub trait Subscriber {
    /// Hands over about one read's worth of bodies, without waiting.
    fn poll(&mut self, on_body: impl FnMut(&[u8])) -> Result<()>;

    /// The sockets to wait on after a poll that found nothing.
    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>>;

    /// How the messages arrive, for the report.
    fn path(&self) -> &'static str {
        "tcp"
    }
}

/// Runs this process's part of a load on `route`.
pub fn run(transport: &mut impl Transport, route: Route, options: &Options) -> Result<Report> {
    match options.role {
        Role::Both => publish::to_local(transport, route, options),
        Role::Publish => publish::to_remote(transport, route, options),
        Role::Subscribe => subscribe::run(transport, route, options, &clock::identity()),
    }
}
