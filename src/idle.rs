//! The choice between latency and CPU time, which the broker and its clients both offer.

use std::fmt;

/// What a thread does while it waits for the network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Idle {
    /// Spin briefly, then sleep.
    #[default]
    Adaptive,
    /// Never sleep: the lowest latency, at the cost of a whole CPU.
    Spin,
    /// Sleep at once.
    Sleep,
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Adaptive => "adaptive",
            Self::Spin => "spin",
            Self::Sleep => "sleep",
        })
    }
}
