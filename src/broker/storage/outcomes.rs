//! Tells a session what became of a commit whose answer it has lost. A commit that took effect has
//! its receipt in a store. Once one is reported as rolled back, it is barred from taking effect.

use foldhash::HashMap;

use super::StorageContext;
use crate::broker::buffers::recent::Recent;
use crate::broker::mail::ToEdge;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::Caller;
use crate::store::Receipt;

/// A bar matters only while a closed connection's last mail is on its way here.
const MAX_BARRED: usize = 65_536;

#[derive(Debug, Default)]
pub struct Outcomes {
    /// The commits that are being written, and who waits to hear of each.
    under_way: HashMap<Receipt, Vec<Caller>>,
    barred: Recent<Receipt, MAX_BARRED>,
}

impl Outcomes {
    /// Returns whether the commit may be written. If so, [`Self::end`] must follow.
    pub(super) fn begin(&mut self, receipt: Receipt, context: &StorageContext) -> bool {
        let is_used = self.under_way.contains_key(&receipt) || is_stored(receipt, context);
        !is_used
            && !self.barred.contains(receipt)
            && self.under_way.insert(receipt, Vec::new()).is_none()
    }

    pub(super) fn end(
        &mut self,
        receipt: Receipt,
        has_committed: bool,
        context: &mut StorageContext,
    ) {
        for caller in self.under_way.remove(&receipt).unwrap_or_default() {
            answer(caller, has_committed.then_some(()).ok_or(Denial::RolledBack), context);
        }
    }

    /// Those who wait to hear of the commit with this receipt.
    pub(super) fn askers(&self, receipt: Receipt) -> &[Caller] {
        self.under_way.get(&receipt).map_or(&[], Vec::as_slice)
    }

    /// Returns whether the commit is unknown here. Then it is barred, and `caller` is yet to be told.
    #[must_use]
    pub(super) fn ask(
        &mut self,
        receipt: Receipt,
        caller: Caller,
        context: &mut StorageContext,
    ) -> bool {
        if let Some(waiting) = self.under_way.get_mut(&receipt) {
            waiting.push(caller);
            return false;
        }
        if is_stored(receipt, context) {
            answer(caller, Ok(()), context);
            return false;
        }
        self.barred.insert(receipt);
        true
    }
}

fn is_stored(receipt: Receipt, context: &StorageContext) -> bool {
    context.stores.iter().any(|store| store.has_receipt(receipt))
}

pub(super) fn answer(
    Caller { edge, asker }: Caller,
    result: Result<(), Denial>,
    context: &mut StorageContext,
) {
    context.postbox.post(edge, ToEdge::Answer { asker, result });
}
