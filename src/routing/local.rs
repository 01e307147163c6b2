//! A link's native connection to its own broker: the socket, and the frames that wait for it.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::task::Context;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::line::heartbeat;
use super::lost;
use crate::broker::WINDOW_BYTES;
use crate::runtime::Remote;
use crate::wire::framing::Deframer;
use crate::wire::record::{MAX_WHOLE_BYTES, Part, Record};
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Hello, Publish, Refusal, VERSION};

const READ_BYTES: usize = 256 * 1024;
const CLOSE_TIME: Duration = Duration::from_secs(2);

/// What is to be written to the broker. It does no I/O.
#[derive(Debug)]
pub struct Outbound {
    /// Frames that may leave now.
    pub ready: Vec<u8>,
    /// Frames that keep their order, each with what it costs of the window.
    waiting: VecDeque<(usize, Vec<u8>)>,
    window: usize,
    /// While there are any, nothing that waits may leave.
    pub holds: usize,
    number: u32,
}

impl Outbound {
    pub fn new() -> Self {
        let (ready, waiting) = Default::default();
        Self { ready, waiting, window: WINDOW_BYTES, holds: 0, number: 1 }
    }

    /// For a request, a producer or a consumer. The lowest two are never given.
    pub fn next_number(&mut self) -> u32 {
        self.number = self.number.checked_add(1).unwrap_or(2);
        self.number
    }

    /// Sends a frame ahead of those that wait.
    pub fn send(&mut self, frame: &ClientFrame<'_>) {
        frame.write(&mut self.ready);
    }

    pub fn enqueue(&mut self, frame: &ClientFrame<'_>) {
        let cost = if let ClientFrame::Publish(publish) = frame { publish.cost() } else { 0 };
        if self.is_clear() && cost <= self.window {
            self.window -= cost;
            return self.send(frame);
        }
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.waiting.push_back((cost, bytes));
    }

    /// `first_sequence` is that of the first message that ends among the records.
    pub fn publish(&mut self, producer: u32, first_sequence: u64, records: &[u8]) {
        let publish = Publish { producer, wants_confirmation: false, first_sequence, records };
        self.enqueue(&ClientFrame::Publish(publish));
    }

    pub fn publish_one(&mut self, producer: u32, sequence: u64, alias: u32, bytes: &[u8]) {
        let mut records = Vec::with_capacity(bytes.len().min(MAX_WHOLE_BYTES) + 32);
        for offset in (0..bytes.len()).step_by(MAX_WHOLE_BYTES) {
            records.clear();
            match bytes.len() {
                ..=MAX_WHOLE_BYTES => Record::Message { alias, bytes }.write(&mut records),
                _ => Record::Part(Part::of(alias, bytes, offset)).write(&mut records),
            }
            self.publish(producer, sequence, &records);
        }
    }

    pub fn is_clear(&self) -> bool {
        self.waiting.is_empty() && self.holds == 0
    }

    pub fn widen(&mut self, bytes: u32) {
        self.window += bytes as usize;
    }

    /// Lets out what the window covers.
    pub fn release(&mut self) {
        while self.holds == 0
            && self.waiting.front().is_some_and(|&(cost, _)| cost <= self.window)
            && let Some((cost, frame)) = self.waiting.pop_front()
        {
            self.window -= cost;
            self.ready.extend(frame);
        }
    }
}

#[derive(Debug)]
pub struct Socket {
    stream: UnixStream,
    deframer: Deframer,
    input: Vec<u8>,
    heartbeat_interval: Option<Duration>,
    last_sent: Instant,
}

impl Socket {
    /// Only a connection with a client id is privileged.
    pub async fn open(remote: &Remote, user: &str, client_id: &str) -> Result<Self, Refusal> {
        let mut socket = Self {
            stream: remote.connect(user, !client_id.is_empty()).await?,
            deframer: Deframer::default(),
            input: vec![0; READ_BYTES],
            heartbeat_interval: None,
            last_sent: Instant::now(),
        };
        let (mut bytes, mut interval_ms) = (Vec::new(), None);
        let hello = Hello {
            oldest_version: VERSION,
            newest_version: VERSION,
            client_id,
            ..Hello::default()
        };
        ClientFrame::Hello(hello).write(&mut bytes);
        socket.stream.write_all(&bytes).await.map_err(lost)?;
        while interval_ms.is_none() {
            socket.stream.readable().await.map_err(lost)?;
            socket.receive(|_, _, frame| {
                if let BrokerFrame::Welcome(welcome) = frame {
                    interval_ms = Some(welcome.heartbeat_interval_ms);
                }
                Ok(())
            })?;
        }
        let interval_ms = interval_ms.filter(|&interval| interval > 0);
        socket.heartbeat_interval = interval_ms.map(|it| Duration::from_millis(it.into()));
        Ok(socket)
    }

    pub fn heartbeat_interval(&self) -> Option<Duration> {
        self.heartbeat_interval
    }

    /// Reads once, and shows `handle` each frame, both as it came and decoded.
    pub fn receive(
        &mut self,
        mut handle: impl FnMut(u8, &[u8], BrokerFrame<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let length = match self.stream.try_read(&mut self.input) {
            Ok(0) => return Err(lost("the broker has ended the route's connection")),
            Ok(length) => length,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) => return Err(lost(error)),
        };
        self.deframer.feed(&self.input[..length], |frame_type, payload| {
            match BrokerFrame::read(frame_type, payload)? {
                BrokerFrame::Heartbeat => Ok(()),
                BrokerFrame::Close(reason) => Err(reason),
                frame => handle(frame_type, payload, frame),
            }
        })
    }

    /// Takes from `frames` what the socket has room for.
    pub fn send(&mut self, frames: &mut Vec<u8>, now: Instant) -> Result<(), Refusal> {
        if frames.is_empty() {
            if self.heartbeat_interval.is_none_or(|it| now - self.last_sent < it / 2) {
                return Ok(());
            }
            heartbeat(frames);
        }
        match self.stream.try_write(frames) {
            Ok(length) => drop(frames.drain(..length)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(lost(error)),
        }
        self.last_sent = now;
        Ok(())
    }

    pub fn is_ready(&self, reads: bool, writes: bool, context: &mut Context<'_>) -> bool {
        (reads && self.stream.poll_read_ready(context).is_ready())
            || (writes && self.stream.poll_write_ready(context).is_ready())
    }

    /// Returns once the broker has acted on `frames`, and has let go of the client id.
    pub async fn close(mut self, mut frames: Vec<u8>) {
        ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, "")).write(&mut frames);
        let closing = async {
            self.stream.write_all(&frames).await?;
            while self.stream.read(&mut self.input).await? > 0 {}
            std::io::Result::Ok(())
        };
        // The connection ends in any case.
        let _ = tokio::time::timeout(CLOSE_TIME, closing).await;
    }
}
