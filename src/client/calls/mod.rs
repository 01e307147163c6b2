//! The client's operations, written once as async functions over a way to [`Wait`]. The tokio
//! client awaits them. The blocking client's wait never yields, so it polls each just once.

mod aliases;
mod connection;
mod consumer;
mod course;
#[cfg(test)]
mod multicast_tests;
mod producer;
mod reader;
mod requester;
mod stream;
mod terms;
mod transaction;

use std::time::{Duration, Instant};

pub use connection::{
    administer, close, create_temporary, delete_durable, delete_temporary, handshake, look_up,
    multicast_statistics, statistics,
};
pub use consumer::Consumer;
pub use producer::{Producer, Role};
pub use requester::Requester;
pub use transaction::Transaction;

use super::engine::Answer;
use super::link::Link;
use super::{Error, Result};

/// How long a dropped connection waits for the broker to take what was sent.
pub const CLOSE_TIME: Duration = Duration::from_secs(5);

/// A shared handle to a connection's link.
pub trait Wait: Clone {
    /// Lets `act` use the link. What it leaves in the engine is not written.
    fn with<T>(&self, act: impl FnOnce(&mut Link) -> T) -> T;

    /// Keeps the link going until `check` returns something, or until `deadline`.
    async fn until<T>(
        &self,
        deadline: Option<Instant>,
        check: impl FnMut(&mut Link) -> Option<T>,
    ) -> Option<T>;

    /// Lets `act` use the link, and writes what it leaves in the engine.
    fn act<T>(&self, act: impl FnOnce(&mut Link) -> T) -> T {
        self.with(|link| {
            let result = act(link);
            link.flush();
            result
        })
    }

    /// As [`until`](Self::until), but the end of the connection ends the wait too.
    async fn until_or_end<T>(
        &self,
        deadline: Option<Instant>,
        mut check: impl FnMut(&mut Link) -> Option<Result<T>>,
    ) -> Result<Option<T>> {
        self.until(deadline, |link| check(link).or_else(|| link.engine.end().cloned().map(Err)))
            .await
            .transpose()
    }

    /// Waits for as long as the connection lasts. Heartbeats end it if the broker is dead.
    async fn wait_for<T>(&self, check: impl FnMut(&mut Link) -> Option<Result<T>>) -> Result<T> {
        self.until_or_end(None, check).await?.ok_or(Error::Closed)
    }
}

/// A request that the broker will answer. Dropping it leaves nothing behind.
struct Pending<'a, W: Wait> {
    wait: &'a W,
    request: u32,
}

impl<W: Wait> Pending<'_, W> {
    async fn answer(self) -> Result<Answer> {
        self.wait.wait_for(|link| link.engine.take_answer(self.request)).await
    }
}

impl<W: Wait> Drop for Pending<'_, W> {
    fn drop(&mut self) {
        self.wait.with(|link| link.engine.abandon(self.request));
    }
}
