//! A model client: one connection with producers and consumers that come and go. It keeps the
//! protocol's rules, and checks that the broker's frames do.

mod consumer;
mod line;
mod producer;

use std::collections::BTreeMap;

use ringcast::ErrorCode;
use ringcast::broker::WINDOW_BYTES;
use ringcast::wire::framing::Deframer;
use ringcast::wire::{BrokerFrame, ClientFrame, Refusal};

use self::consumer::{Consumer, Habits};
pub use self::line::hello;
use self::line::{Line, Request};
use self::producer::Producer;
use crate::ledger::{Ledger, Moment, NOT_YET};
use crate::network::{MILLISECOND, Micros, NEVER, SharedSocket};
use crate::scenario::{UNLISTED, one_in};
use crate::world::{Actor, Context};

/// About how many things a client does in a run.
const ACTS_PER_RUN: u64 = 80;
const HEARTBEAT_INTERVAL: Micros = 200 * MILLISECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// It has sent CLOSE, and reads on until the broker's.
    Closing,
    /// Its host is down: it neither reads, writes nor hangs up.
    Silent,
    Gone,
}

pub struct Client {
    line: Line,
    deframer: Deframer,
    phase: Phase,
    /// By their numbers. A producer's is never used again, and a consumer's at once.
    producers: Vec<Producer>,
    consumers: BTreeMap<u32, Consumer>,
    next_act: Micros,
    next_heartbeat: Micros,
    /// When it first stopped taking messages, which lets the broker disconnect it.
    stopped_at: Moment,
}

impl Client {
    pub fn new(socket: SharedSocket, context: &mut Context) -> Self {
        Self {
            line: Line::new(socket, context.scenario.fault),
            deframer: Deframer::default(),
            phase: Phase::Open,
            producers: Vec::new(),
            consumers: BTreeMap::new(),
            next_act: if context.is_calm { NEVER } else { context.now },
            next_heartbeat: context.now + HEARTBEAT_INTERVAL,
            stopped_at: NOT_YET,
        }
    }

    /// Sends what may be sent. Slow consumers move only when the client `acts`.
    fn work(&mut self, acts: bool, context: &mut Context) {
        self.producers.iter_mut().for_each(|producer| producer.flush(&mut self.line, context));
        for consumer in self.consumers.values_mut() {
            consumer.work(acts, &mut self.line, context);
        }
    }

    fn act(&mut self, context: &mut Context) {
        let random = &mut context.random;
        let producer =
            random.choice(self.producers.iter_mut().filter(|it| it.is_open()).collect::<Vec<_>>());
        let consumer = random.choice(self.consumers.values_mut());
        match (random.u32(..200), producer, consumer) {
            (0..90, Some(producer), _) => producer.plan_burst(&mut self.line, context),
            (90..96, Some(producer), _) => producer.close(&mut self.line, context),
            (0..100, ..) => {
                let number = self.producers.len() as u32;
                self.producers.push(Producer::open(number, &mut self.line, context));
            }
            (100..122, ..) => drop(self.subscribe(Habits::draw(context), context)),
            (122..134, _, Some(consumer)) => consumer.unsubscribe(&mut self.line, context),
            (134..136, _, Some(consumer)) => {
                consumer.stop();
                self.stopped_at = self.stopped_at.min(context.ledger.moment());
            }
            (136, ..) => {
                let span = context.random.u64(..context.scenario.duration);
                self.line.socket.borrow_mut().to_client.stalled_until = context.now + span;
                self.stopped_at = self.stopped_at.min(context.ledger.moment());
            }
            (137, ..) => self.leave(context),
            (138, ..) => self.close(context),
            (139, ..) => self.vanish(context),
            (140, ..) if context.random.bool() => {
                self.begin_ending(Phase::Silent, context);
            }
            _ => {}
        }
    }

    /// Starts a plain consumer on `queue`, and returns its number in the ledger.
    pub fn consume(&mut self, queue: &'static str, context: &mut Context) -> usize {
        self.subscribe(Habits::plain(queue), context)
    }

    fn subscribe(&mut self, habits: Habits, context: &mut Context) -> usize {
        let number = (0..).find(|number| !self.consumers.contains_key(number)).unwrap();
        let consumer = Consumer::subscribe(number, habits, &mut self.line, context);
        self.consumers.entry(number).or_insert(consumer).entry
    }

    pub fn calm_down(&mut self, context: &mut Context) {
        self.next_act = NEVER;
        self.line.socket.borrow_mut().to_client.stalled_until = 0;
        match self.phase {
            Phase::Open => self.work(false, context),
            Phase::Silent => self.vanish(context),
            Phase::Closing | Phase::Gone => {}
        }
    }

    pub fn assert_settled(&self, ledger: &mut Ledger) {
        assert_eq!(self.phase, Phase::Open, "a close has stalled");
        assert!(self.line.requests.is_empty(), "unanswered: {:?}", self.line.requests);
        self.producers.iter().for_each(|producer| producer.assert_settled(ledger));
        for consumer in self.consumers.values() {
            ledger.consumer(consumer.entry).has_everything = true;
        }
    }

    /// Ends each consumer, then the connection.
    pub fn leave(&mut self, context: &mut Context) {
        for consumer in self.consumers.values_mut() {
            consumer.unsubscribe(&mut self.line, context);
        }
        self.close(context);
    }

    fn close(&mut self, context: &mut Context) {
        self.line.send(ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, "done")));
        self.begin_ending(Phase::Closing, context);
    }

    fn vanish(&mut self, context: &mut Context) {
        self.line.socket.borrow_mut().reset(&mut context.random);
        self.begin_ending(Phase::Gone, context);
    }

    fn begin_ending(&mut self, phase: Phase, context: &mut Context) {
        self.phase = phase;
        // A client that has stopped may have been disconnected long before it hears so.
        let moment = context.ledger.moment().min(self.stopped_at);
        self.consumers.values().for_each(|consumer| consumer.note_ending(moment, context));
    }

    fn read(&mut self, context: &mut Context) {
        let socket = self.line.socket.clone();
        if socket.borrow().to_client.readable_at() > context.now {
            return;
        }
        let bytes = socket.borrow_mut().to_client.read(&mut context.random);
        socket.borrow_mut().to_client.stalled_until = context.stall();
        let mut deframer = std::mem::take(&mut self.deframer);
        let result = deframer.feed(&bytes, |frame_type, payload| {
            assert_ne!(self.phase, Phase::Gone, "a frame came after CLOSE");
            self.handle(BrokerFrame::read(frame_type, payload)?, context);
            Ok(())
        });
        result.unwrap();
        self.deframer = deframer;
        let has_ended = socket.borrow().to_client.has_ended();
        assert!(!has_ended || self.is_gone(), "the broker hung up without a reason");
    }

    fn handle(&mut self, frame: BrokerFrame<'_>, context: &mut Context) {
        context.progress += u64::from(frame != BrokerFrame::Heartbeat);
        match frame {
            BrokerFrame::Heartbeat => {}
            BrokerFrame::Welcome(welcome) => self.line.window = welcome.window_bytes as usize,
            BrokerFrame::Window { bytes } => {
                self.line.window += bytes as usize;
                assert!(self.line.window <= WINDOW_BYTES, "the window has outgrown its size");
            }
            BrokerFrame::Confirm { producer, .. }
            | BrokerFrame::Refuse { producer, .. }
            | BrokerFrame::Pause { producer, .. }
            | BrokerFrame::Resume { producer, .. } => {
                self.producers[producer as usize].handle(frame, &mut context.ledger);
            }
            BrokerFrame::Deliver { consumer, .. } | BrokerFrame::Join { consumer, .. } => {
                let consumer = self.consumers.get_mut(&consumer).expect("the consumer has ended");
                consumer.handle(frame, &mut context.ledger);
            }
            BrokerFrame::Subscribed { request, .. }
            | BrokerFrame::Done { request }
            | BrokerFrame::Failed { request, .. } => {
                let request = self.line.requests.remove(&request).expect("the request is open");
                self.conclude(request, frame, &mut context.ledger);
            }
            BrokerFrame::Close(reason) => self.closed(&reason, context),
            _ => panic!("nothing asked for {frame:?}"),
        }
    }

    fn conclude(&mut self, request: Request, answer: BrokerFrame<'_>, ledger: &mut Ledger) {
        let (Request::Subscribe(entry) | Request::Unsubscribe(entry) | Request::Drain(entry)) =
            request;
        // An UNSUBSCRIBE may have been answered first.
        let consumer = self.consumers.values_mut().find(|consumer| consumer.entry == entry);
        let (now, record) = (ledger.moment(), ledger.consumer(entry));
        let is_listed = record.pattern.as_str() != UNLISTED;
        match (request, answer) {
            (Request::Subscribe(_), BrokerFrame::Subscribed { prefetch, .. }) if is_listed => {
                record.subscribed_at = now;
                consumer.into_iter().for_each(|consumer| consumer.start(prefetch));
            }
            (Request::Subscribe(_), BrokerFrame::Failed { refusal, .. }) if !is_listed => {
                assert_eq!(refusal.code(), ErrorCode::NO_SUCH_DESTINATION);
                self.consumers.retain(|_, consumer| consumer.entry != entry);
            }
            (Request::Unsubscribe(_), BrokerFrame::Done { .. }) => {
                record.was_heard_out = true;
                // Only a queue's owner is waited for.
                if record.kind == ringcast::DestinationKind::Queue {
                    record.gone_at = now;
                }
                self.consumers.retain(|_, consumer| consumer.entry != entry);
            }
            (Request::Drain(_), BrokerFrame::Done { .. }) => {
                consumer.into_iter().for_each(Consumer::drained)
            }
            (request, answer) => panic!("{request:?} drew {answer:?}"),
        }
    }

    fn closed(&mut self, reason: &Refusal, context: &mut Context) {
        match reason.code() {
            ErrorCode::CLOSED if self.phase == Phase::Closing => {
                for consumer in self.consumers.values() {
                    context.ledger.consumer(consumer.entry).was_heard_out = true;
                }
            }
            ErrorCode::SLOW_CONSUMER if self.stopped_at != NOT_YET => {}
            _ => panic!("a healthy client was disconnected: {reason}"),
        }
        self.begin_ending(Phase::Gone, context);
        let socket = &mut *self.line.socket.borrow_mut();
        socket.to_broker.is_shut = true;
        socket.is_reset = one_in(&mut context.random, 4);
    }
}

impl Actor for Client {
    fn is_gone(&self) -> bool {
        self.phase == Phase::Gone
    }

    fn wakes_at(&self) -> Micros {
        let readable_at = self.line.socket.borrow().to_client.readable_at();
        match self.phase {
            Phase::Open => readable_at.min(self.next_act).min(self.next_heartbeat),
            Phase::Closing => readable_at,
            Phase::Silent if self.line.socket.borrow().to_client.is_shut => 0,
            Phase::Silent | Phase::Gone => NEVER,
        }
    }

    fn step(&mut self, context: &mut Context) {
        if self.phase == Phase::Silent {
            return self.vanish(context);
        }
        self.read(context);
        if self.phase != Phase::Open {
            return;
        }
        if self.next_heartbeat <= context.now {
            self.next_heartbeat = context.now + HEARTBEAT_INTERVAL;
            self.line.send(ClientFrame::Heartbeat);
        }
        let acts = self.next_act <= context.now;
        self.work(acts, context);
        if acts {
            let pause = context.random.u64(..2 * context.scenario.duration / ACTS_PER_RUN);
            self.next_act = context.now + pause;
            self.act(context);
        }
    }
}
