//! Holds the clients' histories against the guarantees. It does no I/O.

mod quotes;
mod sends;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use crate::history::{History, Time};

const EXAMPLES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Lost,
    Unmarked,
    Repeated,
    OutOfOrder,
    PartlyVisible,
    RolledBackVisible,
    RefusedVisible,
    NeverSent,
    QuotesMissing,
    QuoteRepeated,
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Lost => "confirmed and lost",
            Self::Unmarked => "delivered again and not marked as redelivered",
            Self::Repeated => "delivered again after a confirmed acknowledgement",
            Self::OutOfOrder => "out of its producer's order",
            Self::PartlyVisible => "a transaction is partly visible",
            Self::RolledBackVisible => "a rolled-back transaction is visible",
            Self::RefusedVisible => "refused and delivered",
            Self::NeverSent => "delivered and never sent",
            Self::QuotesMissing => "quotes are missing with no gap or reconnection",
            Self::QuoteRepeated => "a quote came twice",
        })
    }
}

/// How often each violation was found, with its first few cases.
#[derive(Debug, Default)]
pub struct Findings(BTreeMap<Violation, (u64, Vec<String>)>);

impl Findings {
    fn add(&mut self, violation: Violation, case: fmt::Arguments<'_>) {
        let (count, examples) = self.0.entry(violation).or_default();
        *count += 1;
        if examples.len() < EXAMPLES {
            examples.push(case.to_string());
        }
    }

    pub fn kinds(&self) -> Vec<Violation> {
        self.0.keys().copied().collect()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(violation, (count, examples))| {
            writeln!(out, "VIOLATION: {violation}: {count}\n  {}", examples.join("\n  "))
        })
    }
}

/// `histories` are in the order of the cast, and end with every queue and durable drained.
pub fn check(histories: &[History], crashes: &[Range<Time>]) -> Findings {
    let mut findings = Findings::default();
    stored::check(histories, crashes, &mut findings);
    quotes::check(histories, crashes, &mut findings);
    findings
}
