//! A purge of one queue. It sits among the consumers, and so meets the stored messages as a browser
//! would.

use super::consumer::Consumer;
use super::{Queue, Taste};
use crate::broker::context::Context;
use crate::broker::discard::Reason;
use crate::broker::ids::ConsumerId;
use crate::broker::line::Place;
use crate::broker::mail::Manner;

/// How many delayed messages it looks at in a turn.
const LOOKS_PER_TURN: usize = 4096;

#[derive(Debug, Default)]
pub struct Progress {
    pub discarded: u64,
    /// The first of the delayed messages that it has yet to look at.
    next_delayed: (u64, Place),
}

impl Queue {
    pub fn attach_purger(&mut self, id: ConsumerId, taste: Taste) -> usize {
        let slot = self.seat(Consumer::new(id, Manner::Purges, taste, None));
        self.credit(slot, 1, 0);
        slot
    }

    /// How many messages it has discarded, once it has ended.
    pub fn purged_by(&self, slot: usize) -> Option<u64> {
        let progress = self.rota[slot].purge.as_ref().filter(|_| self.rota.is_retired(slot))?;
        Some(progress.discarded)
    }

    /// A purge's last step. Returns whether it has finished within its budget.
    pub(super) fn purge_delayed(&mut self, slot: usize, context: &mut Context) -> bool {
        let Consumer { seeker: Some(seeker), purge: Some(progress), .. } = &mut self.rota[slot]
        else {
            return true;
        };
        for _ in 0..LOOKS_PER_TURN {
            let Some((key, message)) = self.backlog.delayed_from(progress.next_delayed) else {
                return true;
            };
            progress.next_delayed = (key.0, Place::in_rank(key.1.rank(), key.1.arrival() + 1));
            if seeker.picks_outright(message)
                && let Some(message) = self.backlog.remove_delayed(key)
            {
                self.books.discard(&message, Reason::Purged, context);
                progress.discarded += 1;
            }
        }
        false
    }
}
