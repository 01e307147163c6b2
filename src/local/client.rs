//! A side thread's native connection to its own broker: the handshake, heartbeats and closing.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::timeout;

use super::{hello, write_close};
use crate::runtime::{Pipe, Remote};
use crate::wire::framing::Deframer;
use crate::wire::refusals::lost;
use crate::wire::{BrokerFrame, ClientFrame, Hello, Refusal};

/// The longest that [`Client::wait`] takes.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const CLOSE_TIME: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Client {
    pipe: Pipe,
    deframer: Deframer,
    input: Vec<u8>,
    /// What it may publish at the start.
    pub window_bytes: u32,
    pub heartbeat_interval: Option<Duration>,
    last_sent: Instant,
}

impl Client {
    /// With the rights of `user`, who needs no password.
    pub async fn connect(remote: &Remote, user: &str) -> Result<Self, Refusal> {
        Self::greet(remote.connect(user, false).await?, "").await
    }

    /// With every right. What it sends is neither bridged nor stamped anew. `client_id` may be empty.
    pub async fn connect_privileged(
        remote: &Remote,
        user: &str,
        client_id: &str,
    ) -> Result<Self, Refusal> {
        Self::greet(remote.connect(user, true).await?, client_id).await
    }

    async fn greet(pipe: Pipe, client_id: &str) -> Result<Self, Refusal> {
        let (deframer, input, window_bytes, heartbeat_interval) = Default::default();
        let last_sent = Instant::now();
        let mut client =
            Self { pipe, deframer, input, window_bytes, heartbeat_interval, last_sent };
        let (mut output, mut welcome) = (Vec::new(), None);
        ClientFrame::Hello(Hello { client_id, ..hello() }).write(&mut output);
        loop {
            let take = |frame: BrokerFrame<'_>| {
                if let BrokerFrame::Welcome(it) = frame {
                    welcome = Some((it.window_bytes, it.heartbeat_interval_ms));
                }
                Ok(())
            };
            client.exchange(&mut output, take).await?;
            if let Some((window_bytes, interval_ms)) = welcome {
                let interval = (interval_ms > 0).then(|| Duration::from_millis(interval_ms.into()));
                return Ok(Self { window_bytes, heartbeat_interval: interval, ..client });
            }
        }
    }

    /// Takes all of `frames` if there is room. With none, it sends a heartbeat if one is due.
    pub fn send(&mut self, frames: &mut Vec<u8>, now: Instant) {
        let is_due = |interval| now.saturating_duration_since(self.last_sent) >= interval / 2;
        if frames.is_empty() && self.heartbeat_interval.is_some_and(is_due) {
            ClientFrame::Heartbeat.write(frames);
        }
        if self.pipe.send(frames) {
            self.last_sent = now;
        }
    }

    /// Shows `handle` each frame that has come, but for heartbeats. The broker's CLOSE is an error.
    pub fn receive(
        &mut self,
        mut handle: impl FnMut(BrokerFrame<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.receive_encoded(|frame, _, _| handle(frame))
    }

    /// The same, with each frame's type and payload as they came.
    pub fn receive_encoded(
        &mut self,
        mut handle: impl FnMut(BrokerFrame<'_>, u8, &[u8]) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.input.clear();
        let length = self.pipe.receive(&mut self.input);
        length.ok_or_else(|| lost("the broker has ended its own client's connection"))?;
        self.deframer.feed(&self.input, |frame_type, payload| {
            match BrokerFrame::read(frame_type, payload)? {
                BrokerFrame::Heartbeat => Ok(()),
                BrokerFrame::Close(reason) => Err(reason),
                frame => handle(frame, frame_type, payload),
            }
        })
    }

    /// As [`Pipe::is_ready`].
    pub fn is_ready(&self, reads: bool, writes: bool, context: &mut Context<'_>) -> bool {
        self.pipe.is_ready(reads, writes, context)
    }

    /// Returns once there is input, or room if it `writes`, or a heartbeat may be due.
    pub async fn wait(&self, writes: bool) {
        // Being ready takes nothing of a task's budget, and other tasks share this thread.
        yield_now().await;
        let ready = poll_fn(|context| match self.is_ready(true, writes, context) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        });
        let time = self.heartbeat_interval.map_or(LONGEST_WAIT, |it| LONGEST_WAIT.min(it / 2));
        let _ = timeout(time, ready).await;
    }

    /// Sends, waits and receives, once. It may be cancelled.
    pub async fn exchange(
        &mut self,
        frames: &mut Vec<u8>,
        handle: impl FnMut(BrokerFrame<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.send(frames, Instant::now());
        self.wait(!frames.is_empty()).await;
        self.receive(handle)
    }

    /// Returns once the broker has acted on `frames`, and has let go of the client id.
    pub async fn close(mut self, mut frames: Vec<u8>) {
        write_close(&mut frames);
        let closing = async { while self.exchange(&mut frames, |_| Ok(())).await.is_ok() {} };
        // The connection ends in any case.
        let _ = timeout(CLOSE_TIME, closing).await;
    }
}
