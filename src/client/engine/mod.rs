//! The client's side of the protocol, as a state machine: calls, bytes, datagrams and the time go
//! in; bytes and NAKs come out. It does no I/O and never waits.

mod batch;
mod channels;
mod consumers;
mod dictionary;
mod hold;
mod inbox;
mod ledger;
mod listener;
mod producers;
mod requests;
mod session;

use std::time::{Duration, Instant};

pub use batch::{Batch, FRAME_BYTES};
pub use channels::{Channels, SocketChange};
pub use consumers::{Allowance, Consumers, Progress, Restart};
use foldhash::HashMap;
pub use inbox::{Inbox, Mark, Origin};
use listener::Filter;
pub use producers::Producers;
pub use requests::Answer;
use requests::Request;
use session::Session;

use super::{ConnectOptions, Error, Result, Subscription};
use crate::selector::Selector;
use crate::wire::framing::{Deframer, MAX_HANDSHAKE_BYTES};
use crate::wire::{
    BrokerFrame, ClientFrame, ErrorCode, FAULT_TOLERANT, Hello, Refusal, VERSION, Welcome,
};

/// How often timers are checked, and a slow consumer's progress is reported. The broker drops a
/// subscriber that seems to take nothing for a second.
const TICK: Duration = Duration::from_millis(100);
/// The number of a request whose answer nobody waits for.
const UNHEEDED: u32 = 0;

#[derive(Debug)]
pub struct Engine {
    pub producers: Producers,
    pub consumers: Consumers,
    pub channels: Channels,
    /// Frames for the broker.
    pub out: Vec<u8>,
    welcome: Option<Welcome>,
    phase: Phase,
    /// Only if the connection is fault-tolerant.
    session: Option<Box<Session>>,
    deframer: Deframer,
    requests: HashMap<u32, Request>,
    last_request: u32,
    last_received: Instant,
    last_sent: Instant,
    tick: Duration,
    next_tick: Instant,
}

#[derive(Debug)]
enum Phase {
    Open,
    /// CLOSE follows once the producers have sent everything.
    Closing,
    AwaitingClose,
    Ended(Error),
}

impl Engine {
    /// `session_token` is empty, unless this is to be handed to [`Self::resume`].
    pub fn new(options: &ConnectOptions, session_token: &[u8], now: Instant) -> Result<Self> {
        let ConnectOptions { client_id, user, password, .. } = options;
        if client_id.len() + user.len() + password.len() > MAX_HANDSHAKE_BYTES - 64 {
            return Err(Error::Usage(
                "the client id, user and password may have 4,000 bytes together".into(),
            ));
        }
        let mut out = Vec::new();
        let hello = Hello {
            oldest_version: VERSION,
            newest_version: VERSION,
            client_id,
            user,
            password,
            features: if options.is_fault_tolerant() { FAULT_TOLERANT } else { 0 },
            session_token,
        };
        ClientFrame::Hello(hello).write(&mut out);
        Ok(Self {
            producers: Producers::default(),
            consumers: Consumers::default(),
            channels: Channels::default(),
            out,
            welcome: None,
            phase: Phase::Open,
            session: None,
            deframer: Deframer::default(),
            requests: HashMap::default(),
            last_request: UNHEEDED,
            last_received: now,
            last_sent: now,
            tick: TICK,
            next_tick: now + TICK,
        })
    }

    pub fn welcome(&self) -> Option<&Welcome> {
        self.welcome.as_ref()
    }

    /// Why the connection has ended, if it has.
    pub fn end(&self) -> Option<&Error> {
        match &self.phase {
            Phase::Ended(error) => Some(error),
            _ => None,
        }
    }

    /// Fails unless the connection takes new work.
    pub fn check_open(&self) -> Result<()> {
        match &self.phase {
            Phase::Open => Ok(()),
            Phase::Closing | Phase::AwaitingClose => Err(Error::Closed),
            Phase::Ended(error) => Err(error.clone()),
        }
    }

    /// Handles bytes from the broker. An error is the connection's end: pass it to [`Self::fail`].
    pub fn receive(&mut self, bytes: &[u8], now: Instant) -> Result<()> {
        self.last_received = now;
        self.channels.note_broker_alive(now);
        let mut deframer = std::mem::take(&mut self.deframer);
        let result = deframer.feed(bytes, |frame_type, payload| {
            self.handle(BrokerFrame::read(frame_type, payload)?, now)
        });
        self.deframer = deframer;
        self.advance();
        result.map_err(|refusal| match refusal.code() {
            ErrorCode::CLOSED => Error::Closed,
            ErrorCode::MALFORMED_FRAME | ErrorCode::FRAME_TOO_LARGE if self.welcome.is_none() => {
                Error::Disconnected(Refusal::new(
                    ErrorCode::BAD_HANDSHAKE,
                    "the server is not a Ringcast broker",
                ))
            }
            _ => Error::Disconnected(refusal),
        })
    }

    fn handle(&mut self, frame: BrokerFrame<'_>, now: Instant) -> Result<(), Refusal> {
        match frame {
            BrokerFrame::Deliver { consumer, records } => self.consumers.deliver(consumer, records),
            BrokerFrame::Welcome(Welcome { version, .. }) if version != VERSION => {
                let reason = format!(
                    "the broker chose protocol version {version}, and this client has only {VERSION}"
                );
                return Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, reason));
            }
            BrokerFrame::Welcome(welcome) => {
                if welcome.features & FAULT_TOLERANT != 0 {
                    self.session.get_or_insert_default();
                    self.producers.keep_ledgers = true;
                }
                self.accept(welcome, now);
            }
            BrokerFrame::Heartbeat => {}
            BrokerFrame::SnapshotAt { consumer, channel, sequence } => self
                .consumers
                .hold(consumer)
                .into_iter()
                .for_each(|hold| hold.cut(channel, sequence)),
            BrokerFrame::End { consumer } => self.pass_end(consumer),
            BrokerFrame::Close(reason) => return Err(reason),
            BrokerFrame::Done { request } => self.conclude(request, Ok(())),
            BrokerFrame::Failed { request, refusal } => self.conclude(request, Err(refusal)),
            BrokerFrame::Subscribed { request, prefetch, window_bytes } => {
                if let Some(consumer) =
                    self.requests.get_mut(&request).and_then(|open| open.consumer.take())
                {
                    self.channels.dismiss_guest(consumer, &mut self.consumers);
                    let allowance = Allowance { prefetch, window_bytes: window_bytes.max(1) };
                    let is_multicast = self.channels.hearing_of(consumer).next().is_some();
                    self.consumers.start(consumer, allowance, is_multicast, &mut self.out);
                }
                self.conclude(request, Ok(()));
            }
            BrokerFrame::Statistic { request, statistic } => {
                let open = self.requests.entry(request);
                open.and_modify(|open| open.answer.statistics.push(statistic));
            }
            BrokerFrame::Answer { request, bytes } => {
                self.requests.entry(request).and_modify(|open| open.answer.bytes.extend(bytes));
            }
            BrokerFrame::Cancel { consumer, refusal } => {
                self.channels.leave(consumer);
                self.consumers.cancel(consumer, refusal);
            }
            BrokerFrame::Window { bytes } => self.producers.widen_window(bytes),
            BrokerFrame::Confirm { producer, next_sequence } => {
                self.producers.confirm(producer, next_sequence)
            }
            BrokerFrame::Refuse { producer, sequence, count, refusal } => {
                self.producers.refuse(
                    producer,
                    sequence..sequence.saturating_add(count.into()),
                    refusal,
                );
            }
            BrokerFrame::Pause { producer, alias } => self.producers.pause(producer, alias),
            BrokerFrame::Resume { producer, alias } => self.producers.resume(producer, alias),
            BrokerFrame::Join { consumer, invite } => {
                self.channels.join(consumer, invite, &mut self.consumers, now)
            }
            BrokerFrame::StreamEnd { channel, next_sequence } => {
                self.channels.note_end(channel, next_sequence)
            }
        }
        Ok(())
    }

    fn accept(&mut self, welcome: Welcome, now: Instant) {
        self.producers.widen_window(welcome.window_bytes);
        self.tick =
            from_ms(welcome.heartbeat_interval_ms).map_or(TICK, |interval| TICK.min(interval / 2));
        self.next_tick = now + self.tick;
        self.welcome = Some(welcome);
    }

    fn pass_end(&mut self, number: u32) {
        self.channels.dismiss_guest(number, &mut self.consumers);
        let Some(consumer) = self.consumers.get(number) else { return };
        for (channel, sequence) in consumer.listener.end(number, &mut self.out) {
            self.channels.skip_to(number, channel, sequence);
        }
    }

    /// Sends what the producers may now send.
    pub fn advance(&mut self) {
        self.producers.advance(&mut self.out);
        if matches!(self.phase, Phase::Closing) && self.producers.are_idle() {
            ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, "")).write(&mut self.out);
            self.phase = Phase::AwaitingClose;
        }
    }

    /// Returns the consumer's number and that of the request.
    pub fn subscribe(
        &mut self,
        subscription: Subscription,
        selector: Option<Selector>,
        progress: std::sync::Arc<Progress>,
    ) -> (u32, u32) {
        let welcome = self.welcome.as_ref().filter(|_| subscription.no_local);
        let filter = Filter { selector, own_mark: welcome.map(|welcome| welcome.publisher_mark) };
        let is_guest = subscription.wants_snapshot && subscription.accepts_multicast();
        let consumer = self.consumers.add(subscription, filter, progress);
        if is_guest {
            self.channels.admit_guest(consumer, &mut self.consumers);
        }
        let request = self.open_request(Some(consumer));
        self.consumers.write_subscribe(consumer, request, &mut self.out);
        (consumer, request)
    }

    /// Ends a consumer in good order. Returns the request's number, unless no broker knows it.
    pub fn unsubscribe(&mut self, consumer: u32) -> Option<u32> {
        let read = self.consumers.stop(consumer, &mut self.out)?;
        self.channels.leave(consumer);
        if self.is_suspended() || !self.consumers.is_known(consumer) {
            self.let_go(consumer, Err(Error::Closed));
            return None;
        }
        let request = self.open_request(Some(consumer));
        ClientFrame::Unsubscribe { request, consumer, read }.write(&mut self.out);
        Some(request)
    }

    /// Begins an orderly close, which ends in [`Error::Closed`].
    pub fn close(&mut self) {
        if matches!(self.phase, Phase::Open) {
            for consumer in self.consumers.numbers() {
                self.unsubscribe(consumer);
            }
            self.phase = Phase::Closing;
            match self.absence().cloned() {
                Some(cause) => self.fail(self.end_of_closing(cause)),
                None => self.advance(),
            }
        }
    }

    /// Ends the connection. Topic subscribers can still read what has come.
    pub fn fail(&mut self, error: Error) {
        if self.end().is_none() {
            self.channels.finish(&mut self.consumers);
            self.consumers.void_unacknowledged();
            self.phase = Phase::Ended(error);
        }
    }

    pub fn note_sent(&mut self, now: Instant) {
        self.last_sent = now;
    }

    /// Runs the timers. Read the sockets first, or a pause of this process looks like silence.
    pub fn handle_time(&mut self, now: Instant) -> Result<()> {
        if now < self.next_tick {
            return Ok(());
        }
        self.next_tick = now + self.tick;
        let (Some(welcome), false) = (&self.welcome, self.is_suspended()) else { return Ok(()) };
        if let Some(timeout) =
            from_ms(welcome.timeout_ms).filter(|&timeout| now - self.last_received >= timeout)
        {
            let reason = format!("nothing came from the broker for {timeout:?}");
            return Err(Error::Disconnected(Refusal::new(ErrorCode::HEARTBEAT_TIMEOUT, reason)));
        }
        let is_due = from_ms(welcome.heartbeat_interval_ms)
            .is_some_and(|interval| now + self.tick - self.last_sent >= interval);
        if is_due && self.out.is_empty() {
            ClientFrame::Heartbeat.write(&mut self.out);
        }
        self.consumers.report_all(&mut self.out);
        if self.is_fault_tolerant() {
            self.resubscribe();
        }
        self.channels.check_health(&mut self.consumers, &mut self.out, now);
        Ok(())
    }

    pub fn tick(&self) -> Duration {
        self.tick
    }

    /// Whether the timers are overdue.
    pub fn is_neglected(&self, now: Instant) -> bool {
        now >= self.deadline()
    }

    /// When the engine next needs the time.
    pub fn deadline(&self) -> Instant {
        self.channels.deadline().map_or(self.next_tick, |nak| nak.min(self.next_tick))
    }
}

fn from_ms(milliseconds: u32) -> Option<Duration> {
    (milliseconds > 0).then(|| Duration::from_millis(milliseconds.into()))
}
