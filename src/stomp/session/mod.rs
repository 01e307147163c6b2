//! One STOMP connection as a state machine. Bytes from the client and from the broker go in, with
//! the time, and bytes for each come out. It does no I/O.
//!
//! The client's frames take effect in order. While one waits for the broker's answer, or for room,
//! the later ones stay in the socket.

mod commands;
mod message_frame;
mod output;
mod pulse;
mod receipts;
mod replies;
mod subscription;
mod subscriptions;
mod temporaries;
mod transactions;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use self::output::Output;
use self::pulse::Pulse;
use self::receipts::{Last, Receipts};
use self::subscriptions::{Pick, Subscriptions};
use self::temporaries::Temporaries;
use self::transactions::Transactions;
use super::buffer::{self, Buffer};
use super::codec::{self, Decoder, Rules};
use crate::clock::wall_clock_ms;
use crate::local::{Publisher, write_close};
use crate::textual::incoming::Composer;
use crate::wire::{ClientFrame, ErrorCode, Refusal};

/// How far a client is read ahead of a frame that has to wait.
const READ_AHEAD_BYTES: usize = 64 * 1024;
/// With this much unsent to the broker, the client's frames wait.
const TO_BROKER_BYTES: usize = 256 * 1024;
/// How long the frames before the end may take to have their effect.
const ENDING_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// CONNECT is awaited.
    Greeting,
    /// WELCOME is awaited.
    LoggingIn,
    Open,
    /// No more frames are taken. Those before the last are getting their receipts.
    Finishing,
    /// The subscriptions are ending.
    Parting,
    /// The broker's CLOSE is awaited, after which the client id is free.
    Closing,
    Over,
}

/// What has become of a client's frame.
#[derive(Debug, PartialEq, Eq)]
enum Step {
    Taken,
    /// It is to be tried again once the broker has answered, or made room.
    Waits,
}

/// The native requests that are open, all on behalf of one frame.
#[derive(Debug, Default)]
struct Requests {
    last_number: u32,
    open: usize,
    /// The frame's `receipt`, for the error if one fails.
    receipt: Option<Box<str>>,
    /// What a COMMIT is to give back if it succeeds.
    rejections: Vec<Pick>,
}

impl Requests {
    fn next(&mut self) -> u32 {
        self.open += 1;
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }
}

#[derive(Debug)]
pub struct Session {
    pub from_client: Buffer,
    pub to_client: Output,
    pub from_broker: Buffer,
    pub to_broker: Vec<u8>,
    pub pulse: Pulse,
    peer: SocketAddr,
    phase: Phase,
    is_stranger: bool,
    handshake_timeout: Duration,
    /// When the handshake, or the ending, has taken too long.
    deadline: Option<Instant>,
    rules: Rules,
    decoder: Decoder,
    /// Whether `from_client` holds no whole frame.
    needs_input: bool,
    /// Once no more will come from the client: the fault that ended it, if any.
    input_end: Option<Option<Refusal>>,
    /// The consumer whose DELIVER frame is being read, and the bytes that are left of it.
    delivering: (u32, usize),
    requests: Requests,
    receipts: Receipts,
    composer: Composer,
    publisher: Publisher,
    subscriptions: Subscriptions,
    temporaries: Temporaries,
    transactions: Transactions,
}

impl Session {
    pub fn new(peer: SocketAddr, handshake_timeout: Duration, now: Instant) -> Self {
        Self {
            from_client: Buffer::default(),
            to_client: Output::default(),
            from_broker: Buffer::default(),
            to_broker: Vec::new(),
            pulse: Pulse::new(handshake_timeout, now),
            peer,
            phase: Phase::Greeting,
            is_stranger: true,
            handshake_timeout,
            deadline: Some(now + handshake_timeout),
            rules: Rules::STRANGER,
            decoder: Decoder::default(),
            needs_input: true,
            input_end: None,
            delivering: (0, 0),
            requests: Requests::default(),
            receipts: Receipts::default(),
            composer: Composer::default(),
            publisher: Publisher::default(),
            subscriptions: Subscriptions::default(),
            temporaries: Temporaries::default(),
            transactions: Transactions::default(),
        }
    }

    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// Whether the client has not logged in.
    pub fn is_stranger(&self) -> bool {
        self.is_stranger
    }

    /// Whether all that is left is to send what waits in `to_client`.
    pub fn is_over(&self) -> bool {
        self.phase == Phase::Over
    }

    /// What it holds in the places where a long message may be.
    pub fn held_bytes(&self) -> usize {
        let inward = self.from_client.len() + self.publisher.window.held_bytes();
        inward + self.subscriptions.unfinished_bytes + self.to_client.bytes.len()
    }

    /// Whether `from_client` may grow.
    pub fn takes_input(&self) -> bool {
        let waiting = self.from_client.len();
        match self.phase {
            _ if self.input_end.is_some() => false,
            Phase::Greeting => waiting == 0 || self.needs_input && self.decoder.has_seen(waiting),
            Phase::Open => {
                waiting < READ_AHEAD_BYTES || self.needs_input && self.decoder.has_seen(waiting)
            }
            _ => false,
        }
    }

    /// Whether `from_broker` may grow. It is called between calls of [`Self::advance`].
    pub fn takes_replies(&self) -> bool {
        !self.to_client.is_full() && !self.is_over() && !self.has_reply()
    }

    /// Nothing follows what is in `from_client`.
    pub fn end_input(&mut self, fault: Option<Refusal>) {
        self.input_end.get_or_insert(fault);
    }

    /// Nothing reaches the client any more, though its last frames may still be coming.
    pub fn stop_delivering(&mut self) {
        self.subscriptions.is_muted = true;
    }

    /// Translates what it can. Returns whether it has done anything.
    pub fn advance(&mut self, now: Instant) -> bool {
        let before = (self.from_client.len(), self.from_broker.len(), self.phase);
        if let Err(refusal) = self.read_replies(now) {
            self.abort(refusal);
        }
        self.read_frames(now);
        if self.phase < Phase::Closing {
            self.publisher.flush(&mut self.to_broker);
            self.subscriptions.report(&mut self.to_broker);
        }
        self.answer();
        self.wind_up();
        before != (self.from_client.len(), self.from_broker.len(), self.phase)
    }

    fn read_frames(&mut self, now: Instant) {
        let (mut input, now_ms) = (std::mem::take(&mut self.from_client), wall_clock_ms());
        while self.takes_frames() {
            input.take(codec::heartbeats(input.waiting()));
            let Some(length) = self.read_frame(input.waiting(), now, now_ms) else { break };
            input.take(length);
        }
        if self.phase <= Phase::Open {
            self.from_client = input;
        }
    }

    /// Returns the length of the frame that starts `input`, if that has been taken.
    fn read_frame(&mut self, input: &[u8], now: Instant, now_ms: u64) -> Option<usize> {
        let read = self.decoder.read(input, self.rules);
        self.needs_input = matches!(read, Ok(None));
        match &read {
            Ok(Some(frame)) => match self.handle(frame, now, now_ms) {
                Ok(step) => return (step == Step::Taken).then_some(frame.length),
                Err(refusal) => self.fail(refusal, frame.header("receipt")),
            },
            Ok(None) => self.see_to_the_end(!input.is_empty()),
            Err(refusal) => self.fail(refusal.clone(), None),
        }
        None
    }

    fn takes_frames(&self) -> bool {
        matches!(self.phase, Phase::Greeting | Phase::Open)
            && self.requests.open == 0
            && !self.publisher.is_held()
            && !self.receipts.is_full()
            && !self.to_client.is_full()
            && self.to_broker.len() < TO_BROKER_BYTES
    }

    /// Every whole frame has been taken.
    fn see_to_the_end(&mut self, is_mid_frame: bool) {
        let Some(fault) = self.input_end.clone() else { return };
        match fault {
            Some(refusal) => self.fail(refusal, None),
            None if is_mid_frame => {
                let reason = "the connection ended in the middle of a frame";
                self.fail(Refusal::new(ErrorCode::TRUNCATED_FRAME, reason), None)
            }
            None => self.finish(Last::Nothing),
        }
    }

    /// Ends with an ERROR frame, once the frames before this one have had their receipts.
    fn fail(&mut self, refusal: Refusal, receipt: Option<&str>) {
        self.finish(Last::Error(refusal, receipt.map(Box::from)));
    }

    fn finish(&mut self, last: Last) {
        self.receipts.end_with(last, self.publisher.sent());
        self.leave_off();
    }

    fn leave_off(&mut self) {
        match self.phase {
            Phase::Greeting | Phase::LoggingIn => self.close(),
            Phase::Open => (self.phase, self.deadline) = (Phase::Finishing, None),
            _ => {}
        }
        self.stop_delivering();
    }

    /// Ends at once. The broker takes it as it does a client that vanishes.
    pub fn abort(&mut self, refusal: Refusal) {
        if !self.is_over() {
            self.receipts.abort(refusal, self.requests.receipt.take());
            self.close();
        }
    }

    fn answer(&mut self) {
        if self.requests.open == 0 && !self.is_over() {
            self.receipts.write_due(self.publisher.confirmed, &mut self.to_client);
        }
    }

    fn wind_up(&mut self) {
        let out = &mut self.to_broker;
        if self.phase == Phase::Finishing
            && self.requests.open == 0
            && self.receipts.is_last_due(self.publisher.confirmed)
        {
            self.subscriptions.part(&mut self.requests, out);
            self.phase = Phase::Parting;
        }
        if self.phase == Phase::Parting && self.requests.open == 0 {
            write_close(out);
            self.phase = Phase::Closing;
        }
    }

    fn close(&mut self) {
        self.phase = Phase::Over;
        // The broker logs the reasons that are its own.
        if let Some(refusal) = self.receipts.write_last(&mut self.to_client)
            && !self.receipts.is_brokers_doing
        {
            let (peer, reason) = (self.peer, refusal.code());
            tracing::warn!(%peer, %reason, "STOMP client disconnected: {}", refusal.reason());
        }
    }

    /// Runs the timers. Call it as often as [`Pulse::tick_interval`] says.
    pub fn tick(&mut self, now: Instant) {
        if self.phase > Phase::Open || self.input_end.is_some() {
            self.deadline.get_or_insert(now + ENDING_TIME);
        }
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            return self.abort(match self.phase {
                Phase::Greeting => Refusal::new(
                    ErrorCode::HANDSHAKE_TIMEOUT,
                    format!("no CONNECT frame came within {:?}", self.handshake_timeout),
                ),
                _ => Refusal::new(
                    ErrorCode::CONNECTION_LOST,
                    format!("the last frames took no effect within {ENDING_TIME:?}"),
                ),
            });
        }
        if self.phase == Phase::Open && self.input_end.is_none() {
            let is_mid_frame = self.needs_input && !self.from_client.is_empty();
            if let Err(refusal) = self.pulse.check_silence(is_mid_frame, now) {
                return self.abort(refusal);
            }
        }
        if (Phase::Open..Phase::Closing).contains(&self.phase) {
            if self.pulse.is_client_due(now) && self.to_client.bytes.is_empty() {
                self.to_client.heartbeat();
            }
            if self.pulse.take_broker_turn(now) && self.to_broker.is_empty() {
                ClientFrame::Heartbeat.write(&mut self.to_broker);
            }
        }
        let Self { from_client, to_client, from_broker, to_broker, .. } = self;
        [from_client, &mut to_client.bytes, from_broker].into_iter().for_each(Buffer::trim);
        buffer::trim(to_broker);
    }
}
