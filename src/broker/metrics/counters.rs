//! What one shard has counted. Shards share no counter; a reader adds them up.

use std::collections::BTreeMap;

use crate::broker::model::denial::Denial;
use crate::broker::model::reason::Reason;
use crate::wire::{ErrorCode, Statistic};

#[derive(Debug, Default)]
pub struct Counters {
    /// Messages that producers sent, refused ones included.
    pub messages_received: u64,
    /// Copies put in consumers' backlogs.
    pub messages_delivered: u64,
    /// RELIABLE messages that a lagging subscriber missed.
    pub messages_missed: u64,
    /// Messages that a vanished NO_ACKNOWLEDGE queue consumer held.
    pub messages_abandoned: u64,
    pub messages_acknowledged: u64,
    pub messages_redelivered: u64,
    /// Discarded messages that were sent on to `$sys.undelivered`.
    pub messages_preserved: u64,
    pub producers_paused: u64,
    /// Batches of mail from other shards.
    pub batches_received: u64,
    discards: [u64; Reason::ALL.len()],
    refusals: BTreeMap<ErrorCode, u64>,
    disconnects: BTreeMap<ErrorCode, u64>,
}

impl Counters {
    pub fn count_refusal(&mut self, denial: Denial) {
        let count = self.refusals.entry(denial.code()).or_default();
        *count += 1;
        // Most refusals reach no producer, so the log tells of them, ever more seldom.
        if 10u64.pow(count.ilog10()) == *count {
            tracing::warn!(code = %denial.code(), so_far = *count, "message refused: {}", denial.reason());
        }
    }

    pub fn count_discards(&mut self, reason: Reason, messages: u64) {
        self.discards[reason as usize] += messages;
    }

    pub fn count_disconnect(&mut self, reason: ErrorCode) {
        *self.disconnects.entry(reason).or_default() += 1;
    }

    pub fn statistics(&self, rows: &mut Vec<Statistic>) {
        let plain = [
            ("messages_received", self.messages_received),
            ("messages_delivered", self.messages_delivered),
            ("messages_missed", self.messages_missed),
            ("messages_abandoned", self.messages_abandoned),
            ("messages_acknowledged", self.messages_acknowledged),
            ("messages_redelivered", self.messages_redelivered),
            ("messages_preserved", self.messages_preserved),
            ("producers_paused", self.producers_paused),
            ("batches_between_cores", self.batches_received),
        ];
        rows.extend(plain.map(|(name, value)| Statistic::new(name, &[], value)));
        rows.extend(Reason::ALL.map(|reason| reason.statistic(self.discards[reason as usize])));
        for (name, counts) in
            [("messages_refused", &self.refusals), ("disconnects", &self.disconnects)]
        {
            let row = |(code, &count): (&ErrorCode, _)| {
                Statistic::new(name, &[("reason", code.name())], count)
            };
            rows.extend(counts.iter().map(row));
        }
    }
}
