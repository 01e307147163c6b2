//! What a session does with each of the client's frames.

use std::time::Instant;

use super::receipts::Last;
use super::subscription::{AckMode, Terms};
use super::subscriptions::Subscriptions;
use super::transactions::{MAX_ACKS, SPARE_NUMBER};
use super::{Phase, Session, Step};
use crate::destination::{DestinationKind, Pattern};
use crate::local::hello;
use crate::stomp::codec::{Frame, Version};
use crate::textual::incoming::Postmark;
use crate::textual::names::Address;
use crate::textual::number;
use crate::textual::quoted;
use crate::wire::refusals::{malformed, violation};
use crate::wire::{ClientFrame, ErrorCode, Hello, MAX_PREFETCH, Refusal, Subscribe};

/// A client cannot see a destination's prefetch, and many acknowledge only now and then.
const DEFAULT_PREFETCH: u32 = 1000;

type Outcome = Result<Step, Refusal>;

impl Session {
    pub(super) fn handle(&mut self, frame: &Frame<'_>, now: Instant, now_ms: u64) -> Outcome {
        let (command, receipt) = (frame.command, frame.header("receipt"));
        if command != "SEND" && !frame.body.is_empty() {
            return Err(malformed("only SEND may have a body"));
        }
        // Whatever is not gathered as well must not overtake the messages that are.
        if !matches!(command, "SEND" | "ACK" | "BEGIN") || (command != "SEND" && receipt.is_some())
        {
            self.publisher.flush(&mut self.to_broker);
            if self.publisher.is_held() {
                return Ok(Step::Waits);
            }
        }
        let sent = self.publisher.sent();
        let step = match command {
            "CONNECT" | "STOMP" if self.phase == Phase::Greeting => self.connect(frame, now),
            _ if self.phase == Phase::Greeting => {
                let reason = format!("the first frame is {}, and must be CONNECT", quoted(command));
                Err(Refusal::new(ErrorCode::BAD_HANDSHAKE, reason))
            }
            "SEND" => self.send(frame, now_ms),
            "ACK" => self.settle(frame, true),
            "NACK" => self.settle(frame, false),
            "SUBSCRIBE" => self.subscribe(frame),
            "UNSUBSCRIBE" => self.unsubscribe(frame),
            "BEGIN" => {
                self.transactions.begin(frame.required("transaction")?).map(|()| Step::Taken)
            }
            "COMMIT" => self.commit(frame),
            "ABORT" => self.roll_back(frame),
            "DISCONNECT" => {
                self.finish(receipt.map_or(Last::Nothing, |id| Last::Receipt(id.into())));
                Ok(Step::Taken)
            }
            "CONNECT" | "STOMP" => Err(violation("the client has connected already")),
            _ => Err(malformed(format!("{} is not a command that clients send", quoted(command)))),
        }?;
        if self.requests.open > 0 {
            self.requests.receipt = receipt.map(Box::from);
        }
        if let Some(id) = receipt.filter(|_| step == Step::Taken && self.phase == Phase::Open) {
            self.receipts.push(id, self.publisher.sent(), self.publisher.sent() > sent);
        }
        Ok(step)
    }

    fn connect(&mut self, frame: &Frame<'_>, now: Instant) -> Outcome {
        let offers = frame.header("accept-version").unwrap_or("1.0");
        let is_offered =
            |version: &Version| offers.split(',').any(|it| it.trim() == version.name());
        let version = Version::ALL.into_iter().rfind(is_offered).ok_or_else(|| {
            let reason =
                format!("accept-version is {}, and has no 1.0, 1.1 or 1.2", quoted(offers));
            Refusal::new(ErrorCode::UNSUPPORTED_VERSION, reason)
        })?;
        if let Some(offer) = frame.header("heart-beat").filter(|_| version > Version::V1_0) {
            self.pulse.negotiate(offer)?;
        }
        let text = |name| {
            let text = frame.header(name).unwrap_or_default();
            if version == Version::V1_0 { text.trim_matches(' ') } else { text }
        };
        let hello = Hello {
            client_id: text("client-id"),
            user: text("login"),
            password: text("passcode"),
            ..hello()
        };
        ClientFrame::Hello(hello).write(&mut self.to_broker);
        // From here the broker limits the time.
        (self.phase, self.deadline, self.rules.version) = (Phase::LoggingIn, None, version);
        self.pulse.spoken = now;
        Ok(Step::Taken)
    }

    fn send(&mut self, frame: &Frame<'_>, now_ms: u64) -> Outcome {
        let Self { publisher, temporaries, requests, composer, .. } = self;
        let (spelling, out) = (frame.required("destination")?, &mut self.to_broker);
        let transaction = frame.header("transaction");
        let producer = transaction.map_or(Ok(0), |name| self.transactions.number(name))?;
        let reply_to = match frame.header("reply-to") {
            Some(spelling) => match temporaries.resolve(spelling, requests, out)? {
                None => return Ok(Step::Waits),
                destination => destination,
            },
            None => None,
        };
        publisher.select(producer, out);
        let alias = match publisher.alias(spelling) {
            Some(alias) => alias,
            None => match temporaries.resolve(spelling, requests, out)? {
                Some(destination) => publisher.define(spelling, &destination),
                None => return Ok(Step::Waits),
            },
        };
        if publisher.is_paused(producer, alias) {
            return Ok(Step::Waits);
        }
        let postmark = Postmark { id: publisher.next_id(), now_ms, reply_to: reply_to.as_ref() };
        publisher.send(alias, &composer.compose(&frame.headers, frame.body, postmark)?, out);
        composer.release();
        Ok(Step::Taken)
    }

    fn subscribe(&mut self, frame: &Frame<'_>) -> Outcome {
        // So that its receipt comes before its first message.
        if self.publisher.confirmed < self.publisher.sent() {
            return Ok(Step::Waits);
        }
        let (spelling, out) = (frame.required("destination")?, &mut self.to_broker);
        let id = subscription_id(frame, self.rules.version)?;
        let Address { kind, name, is_private } = Address::parse(spelling)?;
        let pattern = if !is_private {
            Pattern::new(name)?
        } else if let Some(made) = self.temporaries.resolve(spelling, &mut self.requests, out)? {
            Pattern::new(made.name())?
        } else {
            return Ok(Step::Waits);
        };
        let mode = ack_mode(frame)?;
        let (durable, shared) = (durable_name(frame), frame.header("shared-subscription-name"));
        if durable.is_some() && shared.is_some() {
            return Err(malformed(
                "a subscription has one name; `shared:true` shares a durable one",
            ));
        } else if durable.or(shared) == Some("") {
            return Err(malformed("the subscription's name is empty"));
        }
        let is_kept = kind == DestinationKind::Queue || durable.or(shared).is_some();
        let prefetch = frame.header("prefetch-count").or(frame.header("activemq.prefetchSize"));
        let prefetch = prefetch.map(|text| number("prefetch-count", text, MAX_PREFETCH.into()));
        let mut request = Subscribe {
            no_acknowledge: mode == AckMode::Auto && !is_kept,
            prefetch: prefetch.transpose()?.map_or(DEFAULT_PREFETCH, |count| count as u32),
            name: durable.or(shared).unwrap_or_default(),
            is_shared: shared.is_some() || (durable.is_some() && frame.flag("shared")?),
            is_transient: shared.is_some(),
            no_local: frame.flag("no-local")?,
            wants_snapshot: frame.flag("snapshot")?,
            selector: frame.header("selector").unwrap_or_default(),
            ..Subscribe::new(kind, pattern.as_str())
        };
        request.consumer = self.subscriptions.add(Terms {
            id: id.into(),
            mode,
            is_kept,
            wants_snapshots: request.wants_snapshot,
            private_name: is_private.then(|| spelling.into()),
        })?;
        request.request = self.requests.next();
        ClientFrame::Subscribe(request).write(out);
        Ok(Step::Taken)
    }

    fn unsubscribe(&mut self, frame: &Frame<'_>) -> Outcome {
        let Self { subscriptions, requests, .. } = self;
        let (id, out) = (subscription_id(frame, self.rules.version)?, &mut self.to_broker);
        match (subscriptions.remove(id, requests, out), durable_name(frame)) {
            // It can be deleted once its consumer has gone.
            (Some(_), Some(_)) => return Ok(Step::Waits),
            (None, Some(name)) => {
                ClientFrame::DeleteDurable { request: requests.next(), name }.write(out)
            }
            (Some(Terms { private_name: Some(name), .. }), None) if !subscriptions.reads(&name) => {
                self.temporaries.delete(&name, requests, out);
                self.publisher.forget(&name);
            }
            (Some(_), None) => {}
            (None, None) => {
                return Err(violation(format!("no subscription has the id {}", quoted(id))));
            }
        }
        Ok(Step::Taken)
    }

    /// ACK or NACK.
    fn settle(&mut self, frame: &Frame<'_>, is_ack: bool) -> Outcome {
        let transaction = frame.header("transaction").map(|name| self.transactions.number(name));
        let (transaction, out) = (transaction.transpose()?, &mut self.to_broker);
        let picks = self.subscriptions.pick(frame)?;
        if let Some(number) = transaction {
            self.transactions.note(number, picks, is_ack)?;
        } else if !is_ack {
            Subscriptions::reject(&picks, out);
            // Before the credit, so that what was given back is the next to come.
            self.subscriptions.report(out);
        } else if frame.header("receipt").is_some() {
            // Only a commit is answered, once its acks are safe.
            for picks in picks.chunks(MAX_ACKS) {
                self.subscriptions.commit(SPARE_NUMBER, picks, &mut self.requests, out)?;
            }
        } else {
            self.subscriptions.acknowledge(&picks, out);
        }
        Ok(Step::Taken)
    }

    fn commit(&mut self, frame: &Frame<'_>) -> Outcome {
        let (number, transaction) = self.transactions.end(frame.required("transaction")?)?;
        let out = &mut self.to_broker;
        self.subscriptions.commit(number, &transaction.acks, &mut self.requests, out)?;
        self.requests.rejections = transaction.nacks;
        Ok(Step::Taken)
    }

    fn roll_back(&mut self, frame: &Frame<'_>) -> Outcome {
        let (number, transaction) = self.transactions.end(frame.required("transaction")?)?;
        ClientFrame::RollBack { transaction: number }.write(&mut self.to_broker);
        self.subscriptions.restore(&transaction.acks);
        self.subscriptions.restore(&transaction.nacks);
        Ok(Step::Taken)
    }
}

/// In 1.0 the destination may stand in for it.
fn subscription_id<'a>(frame: &'a Frame<'_>, version: Version) -> Result<&'a str, Refusal> {
    match (frame.header("id"), frame.header("destination")) {
        (None, Some(destination)) if version == Version::V1_0 => Ok(destination),
        _ => frame.required("id"),
    }
}

fn durable_name<'a>(frame: &'a Frame<'_>) -> Option<&'a str> {
    frame.header("durable-subscription-name").or(frame.header("activemq.subscriptionName"))
}

fn ack_mode(frame: &Frame<'_>) -> Result<AckMode, Refusal> {
    match frame.header("ack") {
        None | Some("auto") => Ok(AckMode::Auto),
        Some("client") => Ok(AckMode::Client),
        Some("client-individual") => Ok(AckMode::ClientIndividual),
        Some(other) => Err(malformed(format!(
            "ack is {}, and must be auto, client or client-individual",
            quoted(other)
        ))),
    }
}
