//! What a store must hold after a crash: the effect of its jobs up to some point, in order, and
//! that point no earlier than what it has promised.

use std::collections::{BTreeMap, BTreeSet};

use ringcast::store::Receipt;

/// The deliveries of each persistent message, by lane and message number. Messages are numbered in
/// the order that they are submitted.
pub type Messages = BTreeMap<(usize, usize), u32>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Contents {
    pub messages: Messages,
    pub receipts: BTreeSet<(u64, u64)>,
}

/// What one job does, all at once.
#[derive(Debug, Clone, Default)]
pub struct Effect {
    pub puts: Vec<(usize, usize)>,
    pub acks: Vec<(usize, usize)>,
    pub count: Option<((usize, usize), u32)>,
    pub receipt: Option<Receipt>,
    /// It happens if, and only if, another store decides this transaction.
    pub prepared_for: Option<Receipt>,
}

#[derive(Debug, Clone, Default)]
pub struct Model {
    /// As the last recovery found it.
    pub base: Contents,
    /// Since then. That of a refused job is empty.
    pub effects: Vec<Effect>,
    /// How many of them must survive the process, and how many a power cut.
    pub written: usize,
    pub synced: usize,
}

pub fn key(receipt: Receipt) -> (u64, u64) {
    (receipt.source, receipt.sequence)
}

impl Contents {
    /// Returns false for a resend, which must not have been stored.
    fn apply(&mut self, effect: &Effect) -> bool {
        self.messages.extend(effect.puts.iter().map(|&message| (message, 0)));
        for message in &effect.acks {
            self.messages.remove(message);
        }
        self.messages.extend(effect.count);
        effect.receipt.is_none_or(|receipt| self.receipts.insert(key(receipt)))
    }
}

impl Model {
    pub fn has_receipt_before(&self, receipt: Receipt, job: usize) -> bool {
        self.base.receipts.contains(&key(receipt))
            || self.effects[..job].iter().any(|effect| effect.receipt == Some(receipt))
    }

    /// Checks what a recovery has found, and starts again from that.
    pub fn check(
        &mut self,
        found: Contents,
        was_power_cut: bool,
        is_decided: impl Fn(Receipt) -> bool,
    ) {
        let is_committed = |effect: &Effect| effect.prepared_for.is_some_and(&is_decided);
        let promised = if was_power_cut { self.synced } else { self.written };
        let promised =
            promised.max(self.effects.iter().rposition(is_committed).map_or(0, |job| job + 1));
        let mut effects = self.effects.iter().map(|effect| {
            Some(effect).filter(|effect| effect.prepared_for.is_none_or(&is_decided))
        });
        let mut expected = self.base.clone();
        for effect in effects.by_ref().take(promised).flatten() {
            assert!(expected.apply(effect), "a resend was stored: {effect:?}");
        }
        let least = expected.clone();
        while expected != found {
            let is_possible = effects
                .next()
                .is_some_and(|effect| effect.is_none_or(|effect| expected.apply(effect)));
            assert!(
                is_possible,
                "the store has broken a promise: against what it confirmed, it lacks {:?}, adds {:?}, and differs in receipts {:?}",
                difference(&least.messages, &found.messages),
                difference(&found.messages, &least.messages),
                least.receipts.symmetric_difference(&found.receipts),
            );
        }
        *self = Self { base: found, ..Self::default() };
    }
}

fn difference(left: &Messages, right: &Messages) -> Messages {
    left.iter()
        .filter(|&(message, count)| right.get(message) != Some(count))
        .map(|(&message, &count)| (message, count))
        .collect()
}
