//! The engine's part in a fault-tolerant connection: it is suspended when the broker is lost, and
//! then restores everything with the next one.
//!
//! Calls go on changing the engine meanwhile. What they write is thrown away, and the next broker
//! is told how things then stand.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::requests::{Answer, Purpose};
use super::{Engine, Phase, UNHEEDED};
use crate::client::{Error, Result, Subscription};
use crate::destination::DestinationKind;
use crate::wire::{ClientFrame, Consumed};

#[derive(Debug, Default)]
pub struct Session {
    /// Why there is no broker, while there is none.
    absence: Option<Error>,
    losses: u64,
    commits: u64,
    leases: u64,
    /// Names, each with whether it is a topic's.
    temporaries: BTreeSet<(bool, String)>,
}

impl Session {
    /// Notes what a request has brought about.
    pub fn note_done(&mut self, purpose: Purpose) {
        match purpose {
            Purpose::CreateTemporary(kind, name) => {
                self.temporaries.insert((kind == DestinationKind::Topic, name));
            }
            Purpose::DeleteTemporary(kind, name) => {
                self.temporaries.remove(&(kind == DestinationKind::Topic, name));
            }
            _ => {}
        }
    }
}

impl Engine {
    pub fn is_fault_tolerant(&self) -> bool {
        self.session.is_some()
    }

    /// Whether the connection is between brokers.
    pub fn is_suspended(&self) -> bool {
        self.absence().is_some()
    }

    pub(super) fn absence(&self) -> Option<&Error> {
        self.session.as_ref()?.absence.as_ref()
    }

    /// How often the broker has been lost.
    pub fn losses(&self) -> u64 {
        self.session.as_ref().map_or(0, |session| session.losses)
    }

    /// Has the broker keep a plain topic subscriber's messages during a reconnect, if it can.
    pub fn lease(&mut self, subscription: &mut Subscription) {
        if let (Some(session), Some(welcome)) = (&mut self.session, &self.welcome)
            && subscription.may_be_leased()
        {
            session.leases += 1;
            subscription.name = Some(format!("{:016x}.{}", welcome.connection_id, session.leases));
            subscription.is_leased = true;
        }
    }

    /// Sends a commit, under a number if its outcome may have to be asked for.
    pub fn commit(&mut self, transaction: u32, consumed: Consumed<'_>) -> u32 {
        self.producers.end_transaction(transaction);
        let Some(session) = &mut self.session else {
            return self.ask(|request| ClientFrame::Commit { request, transaction, consumed });
        };
        session.commits += 1;
        let number = session.commits;
        self.ask(|request| ClientFrame::NumberedCommit { request, transaction, number, consumed })
    }

    /// How a connection ends that was being closed, and has no broker because of `cause`.
    pub fn end_of_closing(&self, cause: Error) -> Error {
        let is_closing = matches!(self.phase, Phase::Closing | Phase::AwaitingClose);
        if is_closing && self.producers.have_delivered() { Error::Closed } else { cause }
    }

    /// The broker has been lost.
    pub fn suspend(&mut self, cause: Error) {
        let Some(session) = &mut self.session else { return };
        (session.absence, session.losses) = (Some(cause), session.losses + 1);
        self.channels.finish(&mut self.consumers);
        self.producers.suspend();
        self.consumers.suspend();
        for request in self.open_requests() {
            let Some(open) = self.requests.get_mut(&request) else { continue };
            open.answer = Answer::default();
            if let Some(outcome) = open.errand.as_mut().and_then(|it| it.interrupt(request)) {
                self.settle(request, outcome);
            } else if let Some(consumer) = open.consumer
                && self.consumers.get(consumer).is_none()
            {
                let outcome = self.consumers.outcome_of_lost_close(consumer);
                self.let_go(consumer, outcome);
            }
        }
    }

    /// Frees the number of a consumer that has been stopped, and that no broker knows.
    pub(super) fn let_go(&mut self, consumer: u32, outcome: Result<()>) {
        for request in self.open_requests() {
            let open = self.requests.get_mut(&request);
            if open.and_then(|open| open.consumer.take_if(|it| *it == consumer)).is_some() {
                self.settle(request, outcome.clone());
            }
        }
        self.consumers.release(consumer);
    }

    /// In the order in which they were made.
    fn open_requests(&self) -> Vec<u32> {
        let open = self.requests.iter().filter(|(_, request)| request.outcome.is_none());
        let mut numbers: Vec<_> = open.map(|(&number, _)| number).collect();
        numbers.sort_by_key(|number| number.wrapping_sub(self.last_request).wrapping_sub(1));
        numbers
    }

    /// Goes on with the broker that has just welcomed `fresh`.
    pub fn resume(&mut self, fresh: Self, now: Instant) {
        let (Some(session), Some(welcome)) = (&mut self.session, fresh.welcome) else { return };
        session.absence = None;
        // The broker may have given the client up as soon as it was last heard from.
        let lease = Duration::from_millis(welcome.reconnect_timeout_ms.into());
        self.consumers.resume(welcome.publisher_mark, now - self.last_received >= lease);
        (self.deframer, self.out, self.last_received) = (fresh.deframer, fresh.out, now);
        for &(is_topic, ref name) in &session.temporaries {
            let kind = if is_topic { DestinationKind::Topic } else { DestinationKind::Queue };
            ClientFrame::CreateTemporary { request: UNHEEDED, kind, name }.write(&mut self.out);
        }
        self.accept(welcome, now);
        self.producers.reopen(&mut self.out);
        let open = self.open_requests();
        for &request in &open {
            if let Some(consumer) = self.requests[&request].consumer {
                self.consumers.write_subscribe(consumer, request, &mut self.out);
            }
        }
        self.resubscribe();
        for request in &open {
            if let Some(errand) = self.requests.get_mut(request).and_then(|it| it.errand.as_mut()) {
                errand.repeat(now, lease, &mut self.out);
            }
        }
        self.advance();
    }

    /// Subscribes the consumers that the broker does not know.
    pub(super) fn resubscribe(&mut self) {
        for consumer in self.consumers.strangers() {
            let request = self.open_request(Some(consumer));
            self.abandon(request);
            self.consumers.write_subscribe(consumer, request, &mut self.out);
        }
    }
}
