//! The words for an idle strategy, in flags and files. They are not derived on [`Idle`] itself, which
//! would make clap a part of the client's API.

use clap::ValueEnum;
use clap::builder::{EnumValueParser, TypedValueParser};

use crate::Idle;

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(super) enum IdleWord {
    /// Spin briefly, then sleep
    Adaptive,
    /// Never sleep: the lowest latency, at the cost of a whole CPU
    Spin,
    /// Sleep at once
    Sleep,
}

impl From<IdleWord> for Idle {
    fn from(word: IdleWord) -> Self {
        match word {
            IdleWord::Adaptive => Self::Adaptive,
            IdleWord::Spin => Self::Spin,
            IdleWord::Sleep => Self::Sleep,
        }
    }
}

/// Reads the value of an `--idle` flag.
pub fn idle_parser() -> impl TypedValueParser<Value = Idle> {
    EnumValueParser::<IdleWord>::new().map(Idle::from)
}
