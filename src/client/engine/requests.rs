//! The requests that the broker has yet to answer, and what becomes of each if the connection is
//! lost and restored.

use std::time::{Duration, Instant};

use super::{Engine, UNHEEDED};
use crate::client::{Error, Result};
use crate::destination::DestinationKind;
use crate::wire::{ClientFrame, ErrorCode, Refusal, Statistic};

#[derive(Debug, Default)]
pub struct Request {
    /// The consumer that this subscribes or unsubscribes.
    pub consumer: Option<u32>,
    pub is_abandoned: bool,
    pub answer: Answer,
    pub outcome: Option<Result<()>>,
    /// Only on a fault-tolerant connection.
    pub errand: Option<Box<Errand>>,
}

/// What has come for a request ahead of its DONE.
#[derive(Debug, Default)]
pub struct Answer {
    pub statistics: Vec<Statistic>,
    pub bytes: Vec<u8>,
}

/// A request as the next broker is to get it.
#[derive(Debug)]
pub struct Errand {
    frame: Vec<u8>,
    pub purpose: Purpose,
    /// Whether an earlier broker may have carried it out.
    is_in_doubt: bool,
    asked_at: Instant,
    /// Whether the brokers may have forgotten that since.
    is_stale: bool,
}

#[derive(Debug)]
pub enum Purpose {
    CreateTemporary(DestinationKind, String),
    DeleteTemporary(DestinationKind, String),
    DeleteDurable,
    Commit {
        number: u64,
    },
    Drain,
    Admin,
    /// It changes nothing.
    Inquiry,
}

impl Engine {
    /// Sends the request that `frame` makes of its number, and returns that number.
    pub fn ask<'a>(&mut self, frame: impl FnOnce(u32) -> ClientFrame<'a>) -> u32 {
        let request = self.open_request(None);
        let frame = frame(request);
        frame.write(&mut self.out);
        if self.is_fault_tolerant() {
            let last_tick = self.next_tick - self.tick;
            let errand = Some(Errand::of(&frame, last_tick).into());
            self.requests.entry(request).and_modify(|open| open.errand = errand);
        }
        request
    }

    pub(super) fn open_request(&mut self, consumer: Option<u32>) -> u32 {
        self.last_request = self.last_request.checked_add(1).unwrap_or(UNHEEDED + 1);
        self.requests.insert(self.last_request, Request { consumer, ..Request::default() });
        self.last_request
    }

    pub(super) fn conclude(&mut self, request: u32, outcome: Result<(), Refusal>) {
        let Some(open) = self.requests.get_mut(&request) else { return };
        let (consumer, errand) = (open.consumer.take(), open.errand.take());
        if let Some(consumer) = consumer {
            if outcome.as_ref().is_err_and(|it| self.consumers.refuse_again(consumer, it)) {
                self.channels.leave(consumer);
            // Unless an UNSUBSCRIBE is under way, a refused subscription frees its number itself.
            } else if outcome.is_ok() || self.consumers.stop(consumer, &mut self.out).is_some() {
                self.channels.leave(consumer);
                self.consumers.release(consumer);
            }
        }
        let outcome = match (outcome, errand, &mut self.session) {
            (Ok(()), Some(errand), Some(session)) => {
                session.note_done(errand.purpose);
                Ok(())
            }
            (Err(refusal), Some(errand), _) => errand.judge(refusal),
            (outcome, ..) => outcome.map_err(Error::Refused),
        };
        self.settle(request, outcome);
    }

    pub(super) fn settle(&mut self, request: u32, outcome: Result<()>) {
        let Some(open) = self.requests.get_mut(&request) else { return };
        open.outcome = Some(outcome);
        if open.is_abandoned {
            self.requests.remove(&request);
        }
    }

    /// The answer to a request, once it has come.
    pub fn take_answer(&mut self, request: u32) -> Option<Result<Answer>> {
        self.requests.get(&request)?.outcome.as_ref()?;
        let Request { outcome, answer, .. } = self.requests.remove(&request)?;
        Some(outcome?.map(|()| answer))
    }

    /// Says that nobody will take the answer to a request.
    pub fn abandon(&mut self, request: u32) {
        if self.take_answer(request).is_none() {
            self.requests.entry(request).and_modify(|open| open.is_abandoned = true);
        }
    }
}

impl Errand {
    pub fn of(request: &ClientFrame<'_>, asked_at: Instant) -> Self {
        let purpose = match *request {
            ClientFrame::CreateTemporary { kind, name, .. } => {
                Purpose::CreateTemporary(kind, name.into())
            }
            ClientFrame::DeleteTemporary { kind, name, .. } => {
                Purpose::DeleteTemporary(kind, name.into())
            }
            ClientFrame::DeleteDurable { .. } => Purpose::DeleteDurable,
            ClientFrame::NumberedCommit { number, .. } => Purpose::Commit { number },
            ClientFrame::Drain { .. } => Purpose::Drain,
            ClientFrame::Admin { .. } => Purpose::Admin,
            _ => Purpose::Inquiry,
        };
        let mut frame = Vec::new();
        request.write(&mut frame);
        Self { frame, purpose, is_in_doubt: false, asked_at, is_stale: false }
    }

    /// It goes to a broker that vouches for the session's commits of the last `memory`.
    pub fn repeat(&mut self, now: Instant, memory: Duration, out: &mut Vec<u8>) {
        self.is_stale = now - self.asked_at >= memory;
        out.extend(&self.frame);
    }

    /// The answer has been lost. Returns the outcome, unless the next broker is to give it.
    pub fn interrupt(&mut self, request: u32) -> Option<Result<()>> {
        self.is_in_doubt = true;
        match self.purpose {
            Purpose::Drain => return Some(Ok(())),
            Purpose::Admin => {
                return Some(Err(Error::Interrupted(
                    "the command may or may not have been run".into(),
                )));
            }
            Purpose::Commit { number } => {
                self.frame.clear();
                ClientFrame::Outcome { request, number }.write(&mut self.frame);
            }
            _ => {}
        }
        None
    }

    /// What the broker's refusal means to the caller.
    pub fn judge(&self, refusal: Refusal) -> Result<()> {
        match (&self.purpose, refusal.code()) {
            (Purpose::DeleteDurable, ErrorCode::NO_SUCH_DURABLE) if self.is_in_doubt => Ok(()),
            (Purpose::Commit { .. }, code)
                if self.is_in_doubt && (code != ErrorCode::ROLLED_BACK || self.is_stale) =>
            {
                Err(Error::CommitUnknown(Error::Refused(refusal).into()))
            }
            _ => Err(Error::Refused(refusal)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Consumed;

    #[test]
    fn a_commit_in_doubt_is_rolled_back_only_on_the_word_of_a_broker_that_would_remember_it() {
        let (start, memory) = (Instant::now(), Duration::from_secs(60));
        for (waited, code, is_known) in [
            (memory / 2, ErrorCode::ROLLED_BACK, true),
            (memory / 2, ErrorCode::STORE_FULL, false),
            (memory, ErrorCode::ROLLED_BACK, false),
        ] {
            let consumed = Consumed(&[]);
            let commit =
                ClientFrame::NumberedCommit { request: 1, transaction: 1, number: 1, consumed };
            let mut errand = Errand::of(&commit, start);
            assert!(errand.interrupt(1).is_none());
            errand.repeat(start + waited, memory, &mut Vec::new());
            let error = errand.judge(Refusal::new(code, "")).unwrap_err();
            assert_eq!(matches!(error, Error::Refused(_)), is_known, "{error}");
        }
    }
}
