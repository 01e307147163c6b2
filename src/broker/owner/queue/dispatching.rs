//! What a queue does at the end of a turn in which it has changed, or its timer has come.

use super::Queue;
use super::backing::Demand;
use super::message::{Body, Message};
use super::scanner::Find;
use crate::broker::context::Context;
use crate::broker::mail::storage::Reach;
use crate::broker::mail::{ConsumerMode, ToOutlet};
use crate::broker::model::content::Content;
use crate::broker::model::reason::Reason;
use crate::message::header::NEVER;

/// How many messages each step may look at in a turn without delivering them: about a
/// millisecond's work.
const LOOKS_PER_TURN: usize = 16_384;
/// The least that each of these may take, whatever `max_msg_memory` is: the messages that consumers
/// hold of a queue's stored ones, and its summaries of the others.
const LEAST_ALLOWANCE_BYTES: u64 = 64 << 20;

impl Queue {
    /// Returns when it must be called again even if nothing happens.
    pub fn dispatch(&mut self, context: &mut Context) -> u64 {
        let mut is_finished = self.keep_time(context);
        if !self.accounting.backing.is_sorting || !self.takes_summaries(context) {
            is_finished &= self.deal(context);
        }
        is_finished &= self.trim(context);
        self.accounting.backing.flush(context);
        self.accounting.backing.read_ahead(self.demand(context), context);
        is_finished &= self.answer_waits(context);
        if is_finished { self.backlog.timer_ms() } else { 0 }
    }

    // Each of the steps returns whether it has finished within its budget.

    fn keep_time(&mut self, context: &mut Context) -> bool {
        let mut budget = LOOKS_PER_TURN;
        while budget > 0
            && let Some(message) = self.backlog.pop_due(context.now_ms)
        {
            budget -= 1;
            if message.expires_ms <= context.now_ms {
                self.accounting.discard(&message, Reason::Expired, context);
            } else {
                self.reinstate(message);
            }
        }
        while let Some(message) = self.backlog.pop_expired(context.now_ms, &mut budget) {
            self.accounting.discard(&message, Reason::Expired, context);
        }
        budget > 0
    }

    /// Deals messages to the consumers that have credit, one each in turn.
    fn deal(&mut self, context: &mut Context) -> bool {
        let mut budget = LOOKS_PER_TURN;
        let may_fetch = self.may_hold_more(context);
        let has_scanners = self.consumers.has_scanners();
        let Self { accounting, backlog, consumers, awaits_acks, .. } = self;
        if std::mem::replace(awaits_acks, !may_fetch) && may_fetch {
            consumers.wake();
        }
        while let Some(consumer) = consumers.next() {
            let message = match &mut consumer.scanner {
                None if backlog
                    .line()
                    .first()
                    .is_some_and(|first| may_fetch || !first.is_away()) =>
                {
                    backlog.pop_first()
                }
                None => None,
                Some(_) if !may_fetch && consumer.mode.is_recipient() => None,
                Some(scanner) => {
                    let fetch =
                        |away: &Message| accounting.backing.fetch(away, consumer.id, context);
                    match scanner.next(backlog, &mut budget, fetch) {
                        Find::Nothing => None,
                        Find::Unfinished => {
                            consumers.pass();
                            return false;
                        }
                        Find::Match(place, _) if consumer.mode == ConsumerMode::Purges => {
                            if let Some((message, progress)) =
                                backlog.remove(place).zip(consumer.purge.as_mut())
                            {
                                accounting.discard(&message, Reason::Purged, context);
                                progress.discarded += 1;
                            }
                            continue;
                        }
                        Find::Match(place, fetched) if consumer.mode == ConsumerMode::Browses => {
                            if let Some(message) = backlog.line().get(place)
                                && let Some(bytes) = fetched.as_ref().or(message.bytes())
                                && message.expires_ms > context.now_ms
                            {
                                consumer.show(message, Content::of(bytes), accounting, context);
                            }
                            consumers.pass();
                            continue;
                        }
                        Find::Match(place, fetched) => backlog.remove(place).map(|message| {
                            Message { body: fetched.map_or(message.body, Body::Here), ..message }
                        }),
                    }
                }
            };
            match message {
                // The others keep their turns, unless they must learn that there is nothing.
                None if consumer.scanner.is_none() && !has_scanners => break,
                None => consumers.rest(),
                Some(message) if message.expires_ms <= context.now_ms => {
                    accounting.discard(&message, Reason::Expired, context);
                    budget = budget.saturating_sub(1);
                    if budget == 0 {
                        return false;
                    }
                }
                Some(message) => {
                    consumer.give(message, accounting, context);
                    consumers.pass();
                }
            }
        }
        true
    }

    /// Discards what a deleted queue has, and under `discardOld`, what is over the limits. The
    /// newest message stays even if consumers hold all the others.
    fn trim(&mut self, context: &mut Context) -> bool {
        let Self { accounting, backlog, is_deleted, .. } = self;
        if !*is_deleted && !accounting.profile.discards_old() {
            return true;
        }
        for _ in 0..LOOKS_PER_TURN {
            let (discard, reason) = if *is_deleted {
                (backlog.pop_first().or_else(|| backlog.pop_due(NEVER)), Reason::Deleted)
            } else if accounting.profile.is_exceeded_by(accounting.load) && backlog.len() > 1 {
                (backlog.pop_oldest(), Reason::Overflow)
            } else {
                return true;
            };
            let Some(message) = discard else { return true };
            accounting.discard(&message, reason, context);
        }
        false
    }

    fn may_hold_more(&self, context: &Context) -> bool {
        self.accounting.load.bytes - self.backlog.idle_bytes() <= allowance(context)
    }

    fn takes_summaries(&self, context: &Context) -> bool {
        ((self.backlog.len() * size_of::<Message>()) as u64) < allowance(context)
    }

    fn demand(&self, context: &Context) -> Demand {
        let profile = &self.accounting.profile;
        // Those that wait for a redelivery must be at hand, to be browsed.
        let wants_attempted = !profile.policy.redelivery_delay.is_zero();
        let lists_all = self.is_deleted
            || self.has_quotas
            || profile.discards_old()
            || self.consumers.resting().any(|scanner| scanner.is_exhausted(&self.backlog));
        Demand {
            ready_bytes: (!self.consumers.is_empty() && self.may_hold_more(context))
                .then(|| self.backlog.ready_bytes()),
            takes_summaries: self.takes_summaries(context),
            reach: Reach {
                lists_all,
                has_low_priority: self.accounting.low_priority > 0,
                wants_attempted,
            },
        }
    }

    /// Ends each drain, browse and purge that has had all that there is for it.
    fn answer_waits(&mut self, context: &mut Context) -> bool {
        let (mut waits, mut is_finished) = (std::mem::take(&mut self.waits), true);
        waits.retain_mut(|wait| {
            let (consumer, backing) = (&self.consumers[wait.slot], &self.accounting.backing);
            let is_blocked = !consumer.can_take()
                || !self.consumers.is_entitled(wait.slot)
                || self.consumers.is_retired(wait.slot)
                || !self.may_hold_more(context);
            let is_exhausted = match &consumer.scanner {
                Some(scanner) => {
                    self.consumers.is_resting(wait.slot) && scanner.is_exhausted(&self.backlog)
                }
                None => self.backlog.line().is_empty(),
            };
            let is_over = if consumer.has_claims() {
                false
            } else if wait.is_drain && is_blocked {
                true
            } else if !is_exhausted || !consumer.can_take() {
                wait.poll = None;
                false
            } else if backing.may_have_more() && self.takes_summaries(context) {
                backing.polled >= *wait.poll.get_or_insert_with(|| backing.poll(context))
            } else {
                true
            };
            let (id, mode) = (consumer.id, consumer.mode);
            if is_over && wait.is_drain {
                self.consumers.leave(wait.slot);
                self.consumers[wait.slot].credit = 0;
                context.tell_outlet(id.home, ToOutlet::Drained(id.key), None);
            } else if is_over && mode == ConsumerMode::Purges {
                if !self.purge_delayed(wait.slot, context) {
                    is_finished = false;
                    return true;
                }
                self.consumers.retire(wait.slot);
                self.accounting.backing.flush(context);
            } else if is_over {
                self.consumers.retire(wait.slot);
                context.tell_outlet(id.home, ToOutlet::End(id.key), None);
            }
            !is_over
        });
        self.waits = waits;
        is_finished
    }
}

fn allowance(context: &Context) -> u64 {
    LEAST_ALLOWANCE_BYTES.max(context.config.max_msg_memory)
}
