//! Merges the requests of all receivers into resends: about one for each lost datagram, to the
//! group when several lack it and to the receiver alone when one does.

use std::collections::VecDeque;
use std::net::SocketAddrV4;
use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Recipient;
use super::history::{History, MAX_RUN_DATAGRAMS};

/// How long a request waits for other receivers that lack the same datagram.
pub const GATHER_TIME: Duration = Duration::from_micros(250);
/// A retry this soon after a resend to its asker crossed that resend, as a first request did.
/// With `GATHER_TIME`, it is less than a receiver's shortest retry.
const CROSSING_TIME: Duration = Duration::from_micros(500);
/// How long a resend is remembered, so that a second asker makes the next one a multicast.
const MEMORY_TIME: Duration = Duration::from_millis(20);
/// A full window from each of 512 receivers, all different.
const MAX_REQUESTS: usize = 1 << 17;
/// The bound of `Repairs::sharing`, and the level from which loss counts as shared.
const MAX_SHARING: u8 = 8;
const SHARED_LOSS: u8 = 4;

#[derive(Debug, Clone, Copy)]
struct Request {
    /// Who asked first.
    asker: SocketAddrV4,
    has_other_askers: bool,
    to: Recipient,
    sent: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Repairs {
    requests: HashMap<u64, Request>,
    /// The requests not yet sent, each with the time when it is due.
    waiting: VecDeque<(Instant, u64)>,
    /// The resends still remembered, each with the time when it left.
    sent: VecDeque<(Instant, u64)>,
    /// Rises while gaps turn out to be shared and falls while they do not. Receivers on busy hosts
    /// report one gap further apart than `GATHER_TIME`; this spares the unicast to the first.
    sharing: u8,
}

/// What became of a request for one datagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// It causes a resend.
    Queued,
    /// A resend that is waiting, or has only just left, serves it.
    Merged,
    Refused,
}

/// The requests of one NAK.
#[derive(Debug)]
pub struct Requests<'a> {
    repairs: &'a mut Repairs,
    asker: SocketAddrV4,
    now: Instant,
    due: Instant,
    found_new_loss: bool,
    found_shared_loss: bool,
}

impl Repairs {
    pub fn requests_from(
        &mut self,
        asker: SocketAddrV4,
        now: Instant,
        due: Instant,
    ) -> Requests<'_> {
        while let Some(&(sent, number)) = self.sent.front()
            && sent + MEMORY_TIME <= now
        {
            self.sent.pop_front();
            if self.requests.get(&number).is_some_and(|request| request.sent == Some(sent)) {
                self.requests.remove(&number);
            }
        }
        Requests { repairs: self, asker, now, due, found_new_loss: false, found_shared_loss: false }
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.front().map(|&(due, _)| due)
    }

    /// The next run to resend, which is then counted as sent.
    pub fn take_due(&mut self, history: &History, now: Instant) -> Option<(Recipient, Range<u64>)> {
        // The asker of a datagram that was evicted meanwhile learns that when it asks again.
        while let Some(&(_, number)) = self.waiting.front()
            && number < history.oldest()
        {
            self.waiting.pop_front();
            self.requests.remove(&number);
        }
        let &(_, first) = self.waiting.front().filter(|&&(due, _)| due <= now)?;
        let recipient = |number| self.requests.get(&number).map(|request| request.to);
        let to = recipient(first)?;
        let alike = (self.waiting.iter().zip(first..).take(MAX_RUN_DATAGRAMS))
            .take_while(|&(&(due, number), next)| {
                due <= now && number == next && recipient(number) == Some(to)
            })
            .count();
        let run = history.run(first..first + alike as u64, usize::MAX);
        for number in run.clone() {
            self.waiting.pop_front();
            self.requests.entry(number).and_modify(|request| request.sent = Some(now));
            self.sent.push_back((now, number));
        }
        Some((to, run))
    }
}

impl Requests<'_> {
    /// Asks for a datagram. `may_resend` is false when the asker has used up its allowance.
    pub fn ask(&mut self, number: u64, is_retry: bool, may_resend: bool) -> Answer {
        let Self { asker, now, .. } = *self;
        let repairs = &mut *self.repairs;
        let alone = Recipient::Receiver(asker);
        let has_room = repairs.requests.len() < MAX_REQUESTS;
        match repairs.requests.get_mut(&number) {
            None if may_resend && has_room => {
                let to = if repairs.sharing >= SHARED_LOSS { Recipient::Group } else { alone };
                let request = Request { asker, has_other_askers: false, to, sent: None };
                repairs.requests.insert(number, request);
                self.found_new_loss = true;
            }
            None => return Answer::Refused,
            Some(request) => {
                if request.asker != asker && !request.has_other_askers {
                    (request.has_other_askers, self.found_shared_loss) = (true, true);
                }
                let reaches_asker = request.to == Recipient::Group || request.to == alone;
                let Some(sent) = request.sent else {
                    if !reaches_asker {
                        request.to = Recipient::Group;
                    }
                    return Answer::Merged;
                };
                if reaches_asker && (!is_retry || now < sent + CROSSING_TIME) {
                    return Answer::Merged;
                }
                if !may_resend {
                    return Answer::Refused;
                }
                // Either the asker alone lost the resend too, or it is the second to lack this.
                request.to = if reaches_asker { alone } else { Recipient::Group };
                request.sent = None;
            }
        }
        repairs.waiting.push_back((self.due, number));
        Answer::Queued
    }

    pub fn finish(self) {
        let raised = self.repairs.sharing + 2 * u8::from(self.found_shared_loss);
        self.repairs.sharing = raised.saturating_sub(self.found_new_loss.into()).min(MAX_SHARING);
    }
}
