//! Why a message is discarded.

use crate::wire::Statistic;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Expired,
    MaxRedelivery,
    /// `maxmsgs` or `maxbytes` was reached.
    Overflow,
    /// A newer message took its place.
    Conflated,
    /// Its temporary queue, or its subscription, has ended.
    Deleted,
    /// An administrator has removed it.
    Purged,
}

impl Reason {
    pub const ALL: [Self; 6] = [
        Self::Expired,
        Self::MaxRedelivery,
        Self::Overflow,
        Self::Conflated,
        Self::Deleted,
        Self::Purged,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::MaxRedelivery => "max_redelivery",
            Self::Overflow => "overflow",
            Self::Conflated => "conflated",
            Self::Deleted => "deleted",
            Self::Purged => "purged",
        }
    }

    pub fn statistic(self, count: u64) -> Statistic {
        Statistic::new("messages_discarded", &[("reason", self.name())], count)
    }
}
