//! A purge of one queue. It sits among the consumers, and so meets the stored messages as a browser
//! would.

use super::consumer::Consumer;
use super::{Queue, Selection};
use crate::broker::buffers::line::Place;
use crate::broker::context::Context;
use crate::broker::mail::ConsumerMode;
use crate::broker::model::ids::ConsumerId;
use crate::broker::model::reason::Reason;

/// How many delayed messages it looks at in a turn.
const LOOKS_PER_TURN: usize = 4096;

#[derive(Debug, Default)]
pub struct Progress {
    pub discarded: u64,
    /// The first of the delayed messages that it has yet to look at.
    next_delayed: (u64, Place),
}

impl Queue {
    pub fn attach_purger(&mut self, id: ConsumerId, selection: Selection) -> usize {
        let slot = self.add_consumer(Consumer::new(id, ConsumerMode::Purges, selection, None));
        self.credit(slot, 1, 0);
        slot
    }

    /// How many messages it has discarded, once it has ended.
    pub fn purged_by(&self, slot: usize) -> Option<u64> {
        let progress =
            self.consumers[slot].purge.as_ref().filter(|_| self.consumers.is_retired(slot))?;
        Some(progress.discarded)
    }

    /// A purge's last step. Returns whether it has finished within its budget.
    pub(super) fn purge_delayed(&mut self, slot: usize, context: &mut Context) -> bool {
        let Consumer { scanner: Some(scanner), purge: Some(progress), .. } =
            &mut self.consumers[slot]
        else {
            return true;
        };
        for _ in 0..LOOKS_PER_TURN {
            let Some((key, message)) = self.backlog.delayed_from(progress.next_delayed) else {
                return true;
            };
            progress.next_delayed = (key.0, Place::in_rank(key.1.rank(), key.1.arrival() + 1));
            if scanner.picks_outright(message)
                && let Some(message) = self.backlog.remove_delayed(key)
            {
                self.accounting.discard(&message, Reason::Purged, context);
                progress.discarded += 1;
            }
        }
        false
    }
}
